"""Queries derived from a query, always on sqlglot's tree. Each function returns None where it cannot be sure."""

import logging
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import exp

from bird_interact.core.database import EngineName
from bird_interact.sql.lexer import split

# sqlglot warns, quoting the SQL, about statements that it does not know. They may be solutions.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

Node = exp.Expr

_ALIAS = "bird_ranked"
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


def parse(statement: str, engine: EngineName) -> Node | None:
    try:
        return sqlglot.parse_one(statement, read=engine)
    except Exception:  # the text is anyone's, and the parser raises more than its own errors
        return None


def write(tree: Node, engine: EngineName) -> str | None:
    try:
        return tree.sql(engine, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except Exception:
        return None


def last_query(sql: str, engine: EngineName) -> exp.Query | None:
    """The last statement, if it is a query that writes nothing."""
    statements = split(sql, engine)
    tree = parse(statements[-1], engine) if statements else None
    while isinstance(tree, exp.Subquery) and not (tree.args.get("order") or tree.args.get("limit")):
        tree = tree.this
    if isinstance(tree, exp.Query) and not tree.find(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into):
        return tree
    return None


def _carried(node: Node) -> list[Node]:
    """The ROUNDs and the innermost expressions whose values `node` only passes on."""
    parts: list[Node] = [node]
    if isinstance(node, exp.Round | exp.Order | exp.Filter):
        parts = [node.this]
    elif isinstance(node, exp.Case):
        parts = [branch.args["true"] for branch in node.args["ifs"]] + [node.args.get("default")]
    elif isinstance(node, _CARRIERS) or (isinstance(node, exp.Anonymous) and node.name.lower() in _JSON_CARRIERS):
        parts = list(node.iter_expressions())
    else:
        return parts
    leaves = [leaf for part in parts if part for leaf in _carried(part)]
    return [node, *leaves] if isinstance(node, exp.Round) else leaves


def _is_group_key(select: exp.Select, position: int, column: Node) -> bool:
    if not (group := select.args.get("group")) or column.find(exp.AggFunc):
        return False
    by_position = any(isinstance(key, exp.Literal) and key.name == str(position) for key in group.expressions)
    return by_position or any(key in group.find_all(exp.Round) for key in column.find_all(exp.Round))


def _source(select: exp.Select, column: exp.Column | None) -> list[exp.Query]:
    """The subqueries and once-used CTEs that `column`, or with None a star, may come from."""
    root, found = select.root(), []
    for clause in select.iter_expressions():
        table = clause.this if isinstance(clause, exp.From | exp.Join) else None
        if table is None or (
            column is not None and column.table and column.table.lower() != table.alias_or_name.lower()
        ):
            continue
        if isinstance(table, exp.Table):
            uses = [other for other in root.find_all(exp.Table) if other.name.lower() == table.name.lower()]
            named = [cte for cte in root.find_all(exp.CTE) if cte.alias.lower() == table.name.lower()]
            table = named[0] if len(named) == len(uses) == 1 and not table.alias_column_names else None
        if (
            isinstance(table, exp.CTE | exp.Subquery)
            and not table.alias_column_names
            and isinstance(table.this, exp.Query)
        ):
            found.append(table.this)
    return found


def _formatting_rounds(query: Node, pinned: frozenset[str], shown: frozenset[str] | None) -> list[exp.Round]:
    """The ROUNDs that only format the columns `shown` (None: all), of which those `pinned` are also computed with."""
    if isinstance(query, exp.Subquery):
        return _formatting_rounds(query.this, pinned, shown)
    if isinstance(query, exp.Union) and not query.args.get("distinct") and shown is None and not pinned:
        return _formatting_rounds(query.left, pinned, None) + _formatting_rounds(query.right, pinned, None)
    if not isinstance(query, exp.Select) or (query.args.get("distinct") and not query.args["distinct"].args.get("on")):
        return []
    deciding = [c for c in query.iter_expressions() if c.arg_key in ("where", "having", "group", "joins", "distinct")]
    named = {name.name.lower() for clause in deciding for name in clause.find_all(exp.Identifier)}
    leaves: list[Node] = []
    for position, column in enumerate(query.expressions, 1):
        name = column.alias_or_name.lower()
        wanted = column.is_star or ((shown is None or name in shown) and name not in pinned)
        # A filter or grouping may name the alias, unless the name is that of the column being rounded.
        reused = column.alias and name in named and name not in {c.name.lower() for c in column.find_all(exp.Column)}
        if wanted and not reused and not _is_group_key(query, position, column):
            leaves += _carried(column)
    rounds = [leaf for leaf in leaves if isinstance(leaf, exp.Round)]
    passed_on = [leaf for leaf in leaves if isinstance(leaf, exp.Column) and not leaf.is_star]
    mentioned = [
        c
        for column in query.expressions
        for c in column.find_all(exp.Column)
        if not any(c is leaf for leaf in passed_on)
    ]
    inner_pinned = frozenset(named | {column.name.lower() for column in mentioned})
    if any(leaf.is_star for leaf in leaves):
        sources, inner_shown, inner_pinned = _source(query, None), shown, (inner_pinned | pinned) - {"*"}
    else:
        sources = list({id(source): source for column in passed_on for source in _source(query, column)}.values())
        inner_shown = frozenset(column.name.lower() for column in passed_on)
    return rounds + [found for source in sources for found in _formatting_rounds(source, inner_pinned, inner_shown)]


@lru_cache(maxsize=256)
def without_formatting(sql: str, engine: EngineName) -> str | None:
    """The last statement without the ROUNDs that only format its output. None if it has none."""
    query = last_query(sql, engine) if "round" in sql.lower() else None
    try:
        rounds = _formatting_rounds(query, frozenset(), None) if query else []
    except RecursionError:
        return None
    for call in rounds:
        call.replace(exp.Paren(this=call.this))
    return write(query, engine) if query and rounds else None


@dataclass(frozen=True)
class Ranking:
    sql: str  # the query's rows up to and including all that tie at its LIMIT, each with its rank last
    offset: int


def _count(node: Node | None) -> int | None:
    value = node.args.get("expression") or node.args.get("count") if node else None
    return int(value.name) if isinstance(value, exp.Literal) and value.is_int else None


def ranking(sql: str, engine: EngineName, columns: tuple[str, ...]) -> Ranking | None:
    """Let the database say which rows of the last statement tie, as only it knows its collations."""
    query = last_query(sql, engine)
    if query is None or not columns:
        return None
    query = _unwrapped(query)
    order, limit, offset = (query.args.get(name) for name in ("order", "limit", "offset"))
    skipped = _count(offset) if offset else 0
    if skipped is None or (not order and any(inner.args.get("order") for inner in query.find_all(exp.Select))):
        return None
    names, keys, extra = [name.lower() for name in columns], [], 0
    for ordered in order.expressions if order else ():
        key = ordered.copy()
        target = key.this.this if isinstance(key.this, exp.Collate) else key.this
        if isinstance(target, exp.Literal) and target.is_int:
            position = int(target.name) - 1
        elif isinstance(target, exp.Column) and not target.table and target.name.lower() in names:
            position = names.index(target.name.lower())
        elif isinstance(query, exp.Select):
            query.append("expressions", target.copy())
            position, extra = len(columns) + extra, extra + 1
        else:
            return None
        target.replace(exp.column(f"c{position}"))
        keys.append(key)
    taken = _count(limit)
    query.set("limit", None)
    query.set("offset", None)
    rank = exp.Window(this=exp.Anonymous(this="rank"), order=exp.Order(expressions=keys) if keys else None, over="OVER")
    ranked = exp.select(*(f"c{index}" for index in range(len(columns))), exp.alias_(rank, "r")).from_(_ALIAS)
    outer = exp.select("*").from_(ranked.subquery("t")).order_by("r")
    if taken is not None:
        outer = outer.where(exp.LTE(this=exp.column("r"), expression=exp.Literal.number(skipped + taken)))
    alias = exp.TableAlias(
        this=exp.to_identifier(_ALIAS),
        columns=[exp.to_identifier(f"c{index}") for index in range(len(columns) + extra)],
    )
    text = write(outer.with_(alias, as_=query), engine)
    return Ranking(text, skipped) if text else None


def _unwrapped(query: exp.Query) -> exp.Query:
    """A plain selection of columns from one ordered subquery or CTE, as that query's order and limit made its own."""
    if not isinstance(query, exp.Select) or not all(
        isinstance(c.unalias(), exp.Column | exp.Star) for c in query.expressions
    ):
        return query
    sources = _source(query, None)
    if len(sources) != 1 or any(
        child.arg_key not in ("expressions", "from_", "with_") for child in query.iter_expressions()
    ):
        return query
    inner = sources[0]
    if not (isinstance(inner, exp.Select) and (order := inner.args.get("order"))):
        return query
    outputs = [column.alias_or_name.lower() for column in inner.expressions]
    keys = [ordered.copy() for ordered in order.expressions]
    for key in keys:
        if not (isinstance(key.this, exp.Column) and (key.this.name.lower() in outputs or "*" in outputs)):
            return query
        key.this.set("table", None)
    for name in ("limit", "offset"):
        query.set(name, inner.args.get(name))
        inner.set(name, None)
    query.set("order", exp.Order(expressions=keys))
    return query
