"""Asking the database which rows of a query tie, as only it knows its collations.

    SELECT name FROM t ORDER BY score LIMIT 3

becomes

    WITH bird_ranked(c0, c1) AS (SELECT name, score FROM t ORDER BY score)
    SELECT * FROM (SELECT c0, rank() OVER (ORDER BY c1) AS r FROM bird_ranked) AS t WHERE r <= 3 ORDER BY r
"""

import re
from dataclasses import dataclass

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.text import NUMBER_WORDS
from bird_interact.sql.lexer import words
from bird_interact.sql.rewriting import Node, inner_queries, last_query, write

_ALIAS = "bird_ranked"
_MOST_INNER_CUTS = 4
_TAKES_THE_BEST = ("max", "min", "rank", "dense_rank", "first_value", "limit", "fetch")
_TAKES_SO_MANY = ("rank", "dense_rank", "row_number", "limit", "fetch")
_MAY_TAKE_THE_UNBEATEN = ("exists", "all", "any", "except", "left", "row_number")
_SUPERLATIVE = re.compile(r"\b(\w{2,}est|best|worst|top|(first|last)(?! ?name)|(?<!at )(most|least))\b", re.IGNORECASE)


@dataclass(frozen=True)
class Ranking:
    sql: str  # the query's rows up to and including all that tie at its LIMIT, each with its rank last
    offset: int


def ranking(
    sql: str, dialect: Dialect, columns: tuple[str, ...], aliases: frozenset[str] = frozenset()
) -> Ranking | None:
    """For the last statement, whose result has `columns`. None where its order cannot be told for sure.

    `aliases` are the names from `alias_probes` that no table has as a column.
    """
    query = last_query(sql, dialect)
    if query is None or not columns:
        return None
    for mention, value in _aliases_computed_with(query):
        if mention.name.lower() in aliases:
            mention.replace(exp.Paren(this=value.copy()))
    _lift_inner_order(query)
    offset = _row_count(query.args["offset"]) if query.args.get("offset") else 0
    if offset is None or _is_ordered_only_further_in(query):
        return None
    sorting = _sort_keys(query, columns)
    if sorting is None:
        return None
    keys, width = sorting
    limit = _row_count(query.args.get("limit"))
    query.set("limit", None)
    query.set("offset", None)

    ranked = _ranked_rows(len(columns), keys)
    if limit is not None:
        ranked = ranked.where(exp.LTE(this=exp.column("r"), expression=exp.Literal.number(offset + limit)))
    names = [exp.to_identifier(f"c{position}") for position in range(width)]
    text = write(ranked.with_(exp.TableAlias(this=exp.to_identifier(_ALIAS), columns=names), as_=query), dialect)
    return Ranking(text, offset) if text else None


def _aliases_computed_with(query: exp.Query) -> list[tuple[exp.Column, Node]]:
    """Names inside an expression of ORDER BY that may be aliases, each with what it would stand for."""
    if not isinstance(query, exp.Select) or not query.args.get("order"):
        return []
    values = {column.alias.lower(): column.this for column in reversed(query.expressions) if column.alias}
    found = []
    for mention in query.args["order"].find_all(exp.Column):
        key = mention.parent if isinstance(mention.parent, exp.Collate) else mention
        is_whole_key = isinstance(key.parent, exp.Ordered) and key.parent.parent is query.args["order"]
        if not (is_whole_key or mention.table) and mention.parent_select is query and mention.name.lower() in values:
            found.append((mention, values[mention.name.lower()]))
    return found


def alias_probes(sql: str, dialect: Dialect) -> dict[str, str]:
    """For each such name, a query that returns a column of that name if a table has one: it wins over the alias."""
    query = last_query(sql, dialect)
    if query is None:
        return {}
    probes = {}
    for mention, _ in _aliases_computed_with(query):
        probe = exp.select(mention.copy()).limit(0)
        for clause in ("with_", "from_", "joins"):
            probe.set(clause, query.copy().args.get(clause))
        if text := write(probe, dialect):
            probes[mention.name.lower()] = text
    return probes


def _inner_cuts(query: exp.Query) -> list[exp.Query]:
    """The queries inside `query` whose LIMIT or OFFSET may fall among rows that tie."""
    return [
        inner
        for inner in query.find_all(exp.Select, exp.SetOperation)
        if inner is not query
        and (inner.args.get("limit") or inner.args.get("offset"))
        and (inner.args.get("order") or (isinstance(inner, exp.Select) and not _is_ordered_only_further_in(inner)))
    ]


def inner_cut_queries(sql: str, dialect: Dialect) -> list[str]:
    """Each inner query that has a LIMIT, to be run by itself."""
    query = last_query(sql, dialect)
    if query is None:
        return []
    found = []
    for inner in _inner_cuts(query)[:_MOST_INNER_CUTS]:
        alone = inner.copy()
        if query.args.get("with_") and not alone.args.get("with_"):
            alone.set("with_", query.args["with_"].copy())
        found.append(write(alone, dialect))
    return list(filter(None, found))


def inner_tie_breaks(sql: str, dialect: Dialect) -> list[str]:
    """The last query with the ties at one inner LIMIT broken by that query's columns, upwards or downwards."""
    query = last_query(sql, dialect)
    if query is None:
        return []
    found = []
    for number in range(min(len(_inner_cuts(query)), _MOST_INNER_CUTS)):
        for direction in ("ASC", "DESC"):
            copy = query.copy()
            inner = _inner_cuts(copy)[number]
            keys = [f"{position} {direction}" for position in range(1, len(inner.selects) + 1)]
            inner.order_by(*keys, dialect=dialect.name, copy=False)
            if text := write(copy, dialect):
                found.append(text)
    return found


def _ranked_rows(shown: int, keys: list[Node]) -> exp.Select:
    order = exp.Order(expressions=keys) if keys else None
    rank = exp.Window(this=exp.Anonymous(this="rank"), order=order, over="OVER")
    columns = [f"c{position}" for position in range(shown)]
    rows = exp.select(*columns, exp.alias_(rank, "r")).from_(_ALIAS)
    return exp.select("*").from_(rows.subquery("t")).order_by("r")


def _row_count(clause: Node | None) -> int | None:
    """Of a LIMIT, FETCH or OFFSET, if it is a plain number."""
    if clause is None:
        return None
    value = clause.args.get("expression") or clause.args.get("count")
    return int(value.name) if isinstance(value, exp.Literal) and value.is_int else None


def _is_ordered_only_further_in(query: exp.Query) -> bool:
    return not query.args.get("order") and any(inner.args.get("order") for inner in query.find_all(exp.Select))


def _sort_keys(query: exp.Query, columns: tuple[str, ...]) -> tuple[list[Node], int] | None:
    """The keys of ORDER BY in terms of c0, c1..., and the width of `query` once the keys that it lacked are added."""
    order = query.args.get("order")
    names = [name.lower() for name in columns]
    keys: list[Node] = []
    width = len(columns)
    for ordered in order.expressions if order else ():
        key = ordered.copy()
        value = key.this.this if isinstance(key.this, exp.Collate) else key.this
        if isinstance(value, exp.Literal) and value.is_int:
            position = int(value.name) - 1
        elif isinstance(value, exp.Column) and not value.table and value.name.lower() in names:
            position = names.index(value.name.lower())
        elif isinstance(query, exp.Select):
            query.append("expressions", value.copy())
            position = width
            width += 1
        else:
            return None
        value.replace(exp.column(f"c{position}"))
        keys.append(key)
    return keys, width


def _only_source(query: exp.Query) -> exp.Query | None:
    """The one subquery or CTE from which `query` does nothing but pick columns."""
    if not isinstance(query, exp.Select):
        return None
    picks_columns = all(isinstance(column.unalias(), exp.Column | exp.Star) for column in query.expressions)
    has_no_other_clause = all(part.arg_key in ("expressions", "from_", "with_") for part in query.iter_expressions())
    sources = inner_queries(query)
    return sources[0] if picks_columns and has_no_other_clause and len(sources) == 1 else None


def _lift_inner_order(query: exp.Query) -> None:
    """Turn SELECT a FROM (... ORDER BY b LIMIT 3) into SELECT a FROM (...) ORDER BY b LIMIT 3, where that is safe."""
    inner = _only_source(query)
    if not isinstance(inner, exp.Select) or not inner.args.get("order"):
        return
    outputs = [column.alias_or_name.lower() for column in inner.expressions]
    keys = [ordered.copy() for ordered in inner.args["order"].expressions]
    for key in keys:
        is_output = isinstance(key.this, exp.Column) and (key.this.name.lower() in outputs or "*" in outputs)
        if not is_output:
            return
        key.this.set("table", None)
    for clause in ("limit", "offset"):
        query.set(clause, inner.args.get(clause))
        inner.set(clause, None)
    query.set("order", exp.Order(expressions=keys))


def _limit(query: exp.Query | None) -> int | None:
    if not (query and (limit := query.args.get("limit"))):
        return None
    count = (limit.args.get("count") or exp.Literal.number(1)) if isinstance(limit, exp.Fetch) else limit.expression
    return int(count.name) if isinstance(count, exp.Literal) and count.name.isdecimal() else None


def sorted_cut(sql: str, dialect: Dialect) -> int | None:
    """How many rows the last query takes of its own order."""
    query = last_query(sql, dialect)
    return _limit(query) if query and query.args.get("order") else None


def has_fair_limit(sql: str, dialect: Dialect, request: str, solution: str) -> bool:
    """Whether the last query takes the first row where the best is asked for, or as many as the request names."""
    if (count := _limit(last_query(sql, dialect))) is None:
        return False
    is_named = not words(request).isdisjoint([str(count), *NUMBER_WORDS[count : count + 1]])
    used = words(solution)
    is_a_bound = str(count) in used and used.isdisjoint(_TAKES_SO_MANY)  # and no number of rows
    takes_the_unbeaten = not used.isdisjoint(_MAY_TAKE_THE_UNBEATEN) and bool(_SUPERLATIVE.search(request))
    takes_the_best = takes_the_unbeaten or not used.isdisjoint(_TAKES_THE_BEST)
    return (is_named and not is_a_bound) or (takes_the_best and sorted_cut(sql, dialect) == 1)
