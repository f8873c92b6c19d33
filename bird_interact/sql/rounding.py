"""Removing the ROUNDs that only format a query's output. One that decides which rows there are must stay.

    SELECT ROUND(price, 1) FROM books WHERE ROUND(price) = 2

becomes

    SELECT (price) FROM books WHERE ROUND(price) = 2
"""

from itertools import pairwise

from sqlglot import TokenType, exp, tokenize

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import split
from bird_interact.sql.rewriting import Node, inner_queries, last_query

# Around a ROUND, these only pass its value on. Anything else computes with it.
_CARRIERS = (
    exp.Alias,
    exp.Paren,
    exp.Cast,
    exp.Coalesce,
    exp.Array,
    exp.ArrayAgg,
    exp.JSONArrayAgg,
    exp.JSONObject,
    exp.JSONKeyValue,
)
_JSON_CARRIERS = frozenset(
    {"json_build_object", "jsonb_build_object", "json_build_array", "jsonb_build_array", "jsonb_agg"}
)
_CLAUSES_THAT_DECIDE_ROWS = ("where", "having", "group", "joins", "distinct")


def without_formatting(sql: str, dialect: Dialect) -> str | None:
    """The last statement without the ROUNDs that only format its output. None if it has none."""
    if "round" not in sql.lower():
        return None
    query = last_query(sql, dialect)
    if query is None:
        return None
    try:
        rounds = _formatting_rounds(query, shown=None, pinned=frozenset())
    except RecursionError:
        return None
    if not rounds:
        return None
    return _cut_out(split(sql, dialect)[-1], dialect, {call.meta["start"] for call in rounds if "start" in call.meta})


def _cut_out(statement: str, dialect: Dialect, starts: set[int]) -> str:
    """Without the name and the places of the calls that start there. Writing the tree back would change more."""
    cuts: list[tuple[int, int]] = []
    groups: list[tuple[bool, int | None]] = []  # for each open bracket: whether it is such a call's, and its comma
    tokens = tokenize(statement, read=dialect.name)
    for before, token in pairwise([tokens[0], *tokens]):
        if token.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET):
            groups.append((before.start in starts, None))
            if before.start in starts:
                cuts.append((before.start, token.start))
        elif token.token_type == TokenType.COMMA and groups:
            groups[-1] = groups[-1][0], groups[-1][1] or token.start
        elif token.token_type in (TokenType.R_PAREN, TokenType.R_BRACKET):
            is_call, comma = groups.pop()
            if is_call and comma:
                cuts.append((comma, token.start))
    kept, position = [], 0
    for start, end in sorted(cuts):
        kept.append(statement[position:start])
        position = max(position, end)
    return "".join(kept) + statement[position:]


def _formatting_rounds(query: Node, shown: frozenset[str] | None, pinned: frozenset[str]) -> list[exp.Round]:
    """The ROUNDs that only format the columns of `query`.

    `shown` names the columns that reach the output (None: all). `pinned` names those that an outer query computes with.
    """
    if isinstance(query, exp.Subquery):
        return _formatting_rounds(query.this, shown, pinned)
    if isinstance(query, exp.Select) and not _merges_equal_rows(query):
        return _rounds_of_select(query, shown, pinned)
    is_union_all = isinstance(query, exp.Union) and not query.args.get("distinct")
    # The branches of a union may name their columns differently, so they can only be taken whole.
    if is_union_all and shown is None and not pinned:
        return _formatting_rounds(query.this, shown, pinned) + _formatting_rounds(query.expression, shown, pinned)
    return []


def _rounds_of_select(select: exp.Select, shown: frozenset[str] | None, pinned: frozenset[str]) -> list[exp.Round]:
    deciding = _names_that_decide_rows(select)
    values: list[Node] = []
    for position, column in enumerate(select.expressions, 1):
        name = column.alias_or_name.lower()
        only_shown = (shown is None or name in shown) and name not in pinned
        decides_rows = _alias_is_among(column, deciding) or _is_group_key(select, position, column)
        if (only_shown or column.is_star) and not decides_rows:
            values += _carried(column)
    rounds = [value for value in values if isinstance(value, exp.Round) and _keeps_whole_part(value)]

    if any(join.method == "NATURAL" for join in select.args.get("joins") or ()):  # it may join on any column
        return rounds
    # A column that is passed on unchanged may have been rounded further in.
    passed_on = [value for value in values if isinstance(value, exp.Column) and not value.is_star]
    inner_pinned = deciding | _names_computed_with(select, passed_on)
    if any(value.is_star for value in values):
        sources = inner_queries(select)
        inner_shown = shown
        inner_pinned = (inner_pinned | pinned) - {"*"}
    else:
        sources = _sources_of(select, passed_on)
        inner_shown = frozenset(column.name.lower() for column in passed_on)
    for source in sources:
        rounds += _formatting_rounds(source, inner_shown, inner_pinned)
    return rounds


def _keeps_whole_part(node: exp.Round) -> bool:
    """A ROUND to tens or more, or to places that are computed, does more than format."""
    places = node.args.get("decimals")
    while isinstance(places, exp.Paren | exp.Cast):
        places = places.this
    return places is None or (isinstance(places, exp.Literal) and places.name.isdecimal())


def _merges_equal_rows(select: exp.Select) -> bool:
    """DISTINCT does. DISTINCT ON looks only at the expressions that it names."""
    distinct = select.args.get("distinct")
    return distinct is not None and not distinct.args.get("on")


def _names_that_decide_rows(select: exp.Select) -> frozenset[str]:
    clauses = [clause for clause in select.iter_expressions() if clause.arg_key in _CLAUSES_THAT_DECIDE_ROWS]
    return frozenset(name.name.lower() for clause in clauses for name in clause.find_all(exp.Identifier))


def _names_computed_with(select: exp.Select, passed_on: list[exp.Column]) -> frozenset[str]:
    unchanged = {id(column) for column in passed_on}  # by identity: equal nodes may stand in other places
    mentions = [mention for column in select.expressions for mention in column.find_all(exp.Column)]
    return frozenset(mention.name.lower() for mention in mentions if id(mention) not in unchanged)


def _sources_of(select: exp.Select, columns: list[exp.Column]) -> list[exp.Query]:
    by_identity = {id(source): source for column in columns for source in inner_queries(select, column.table)}
    return list(by_identity.values())


def _alias_is_among(column: Node, names: frozenset[str]) -> bool:
    """In ROUND(price) AS price, a filter on `price` means the table's column, not the alias."""
    alias = column.alias.lower()
    own_names = {mention.name.lower() for mention in column.find_all(exp.Column)}
    return bool(alias) and alias in names and alias not in own_names


def _is_group_key(select: exp.Select, position: int, column: Node) -> bool:
    group = select.args.get("group")
    if not group or column.find(exp.AggFunc):
        return False
    by_position = any(isinstance(key, exp.Literal) and key.name == str(position) for key in group.expressions)
    by_expression = any(call in group.find_all(exp.Round) for call in column.find_all(exp.Round))
    return by_position or by_expression


def _carried(node: Node) -> list[Node]:
    """The ROUNDs and the innermost expressions whose values `node` only passes on."""
    if isinstance(node, exp.Round):
        return [node, *_carried(node.this)]
    if isinstance(node, exp.Order | exp.Filter):
        parts = [node.this]
    elif isinstance(node, exp.Case):
        parts = [branch.args["true"] for branch in node.args["ifs"]] + [node.args.get("default")]
    elif isinstance(node, _CARRIERS) or (isinstance(node, exp.Anonymous) and node.name.lower() in _JSON_CARRIERS):
        parts = list(node.iter_expressions())
    else:
        return [node]
    return [value for part in parts if part for value in _carried(part)]
