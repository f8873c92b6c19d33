"""Wrong variants of a solution. A task whose grading accepts one cannot tell it from the right answer.

    SELECT SUM(price) FROM books WHERE pages > 100

has these mutants, among others:

    SELECT AVG(price) FROM books WHERE pages > 100
    SELECT SUM(price) FROM books WHERE pages <= 100
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Table
from bird_interact.core.text import shorten
from bird_interact.sql.lexer import split
from bird_interact.sql.rewriting import Node, is_an_assignment, parse, write

_FLIPPED: dict[type, type[exp.Binary]] = {
    exp.GT: exp.LTE, exp.GTE: exp.LT, exp.LT: exp.GTE, exp.LTE: exp.GT, exp.EQ: exp.NEQ, exp.NEQ: exp.EQ,
}  # fmt: skip
_OTHER_AGGREGATE: dict[type, type[exp.AggFunc]] = {
    exp.Sum: exp.Avg,
    exp.Avg: exp.Max,
    exp.Max: exp.Min,
    exp.Min: exp.Max,
}

_NOT_VALUES = (exp.Round, exp.Ordered, exp.Group, exp.DataTypeParam, exp.Count)  # digits and positions

_OTHER_EDGE: dict[type, type[exp.Binary]] = {exp.GT: exp.GTE, exp.GTE: exp.GT, exp.LT: exp.LTE, exp.LTE: exp.LT}
_EDGE_WORDS: dict[type, str] = {
    exp.GT: r"(?<!no )(?<!not )\b(more than|greater than|over|above|exceed\w*) {0}(?![.,]?\d)",
    exp.GTE: r"\b(at least|no (less|fewer) than|minimum of) {0}(?![.,]?\d)|\b{0} or (more|above|higher|greater)",
    exp.LT: r"(?<!no )(?<!not )\b(less than|fewer than|under|below) {0}(?![.,]?\d)",
    exp.LTE: r"\b(at most|no more than|up to|maximum of) {0}(?![.,]?\d)|\b{0} or (less|fewer|below|lower)",
}
_READERS = (exp.Predicate, exp.AggFunc, exp.Ordered)
MOST_MUTANTS = 30

Change = Callable[[Node], Node]
Changes = Callable[[Node], Iterator[tuple[str, Node, Change]]]


@dataclass(frozen=True)
class Mutant:
    kind: str
    place: str
    sql: str
    # For a changed join: queries that count its rows before and after. If they agree, the data makes it the same join.
    row_counts: tuple[str, str] | None = None


def is_value(node: Node) -> bool:
    """Whether it is a number that a query computes with, and not a count of digits or the position of a column."""
    return isinstance(node, exp.Literal) and node.is_number and not isinstance(node.parent, _NOT_VALUES)


def _conjuncts(node: Node) -> list[Node]:
    return _conjuncts(node.this) + _conjuncts(node.expression) if isinstance(node, exp.And) else [node]


def _other_join(join: Node) -> Node:
    side = None if join.args.get("side") else "LEFT"
    return exp.Join(**(join.args | {"side": side, "kind": None}))


def _changes(node: Node) -> Iterator[tuple[str, Node, Change]]:
    if isinstance(node, exp.Where | exp.Having):
        for condition in _conjuncts(node.this):
            if not _joins_tables(condition):
                yield "dropped filter", condition, lambda _: exp.true()
    elif type(node) in _FLIPPED and not _joins_tables(node) and not is_an_assignment(node):
        yield "flipped comparison", node, lambda old: _FLIPPED[type(old)](**old.args)
    elif type(node) in _OTHER_AGGREGATE:
        yield "other aggregate", node, lambda old: _OTHER_AGGREGATE[type(old)](this=old.this)
    elif isinstance(node, exp.Join) and (node.args.get("on") or node.args.get("using")):
        yield "other join", node, _other_join
    elif is_value(node):
        yield "changed constant", node, lambda old: exp.Literal.number(old.to_py() * 2 + 1)


def _joins_tables(condition: Node) -> bool:
    """Breaking a join's condition makes a cross product, which is slow and proves little."""
    return isinstance(condition, exp.EQ) and all(isinstance(side, exp.Column) for side in condition.iter_expressions())


def _row_count(join: Node, dialect: Dialect) -> str | None:
    select = join.parent
    if not (isinstance(join, exp.Join) and isinstance(select, exp.Select) and (start := select.args.get("from_"))):
        return None
    count = exp.select("count(*)").from_(start.this.copy())
    count.set("joins", [earlier.copy() for earlier in select.args["joins"][: (join.index or 0) + 1]])
    for cte in join.root().find_all(exp.CTE):
        count.with_(cte.args["alias"].copy(), as_=cte.this.copy(), copy=False)
    return write(count, dialect, is_spent=True)


def _closer_changes(node: Node, siblings: dict[str, str]) -> Iterator[tuple[str, Node, Change]]:
    """Slips that real data seldom shows."""
    if type(node) in _OTHER_EDGE:
        yield "other edge", node, lambda old: _OTHER_EDGE[type(old)](**old.args)
        if isinstance(node, exp.GTE | exp.LTE) and node.find(exp.Count):
            yield "only the edge", node, lambda old: exp.EQ(**old.args)
    elif isinstance(node, exp.Between):
        yield "other edge", node, lambda old: exp.Paren(this=exp.and_(old.copy(), old.this.neq(old.args["low"])))
        yield "other edge", node, lambda old: exp.Paren(this=exp.and_(old.copy(), old.this.neq(old.args["high"])))
    elif isinstance(node, exp.And) and not any(map(_joins_tables, _conjuncts(node))):
        yield "OR for AND", node, lambda old: exp.Paren(this=exp.Or(**old.args))
    elif isinstance(node, exp.Or):
        yield "AND for OR", node, lambda old: exp.And(**old.args)
        yield "dropped choice", node, lambda old: old.this
        yield "dropped choice", node, lambda old: old.expression
    elif isinstance(node, exp.In) and len(node.expressions) > 1:
        yield "dropped choice", node, lambda old: exp.In(this=old.this, expressions=old.expressions[:-1])
    elif isinstance(node, exp.Distinct) and len(node.expressions) == 1:
        yield "dropped DISTINCT", node, lambda old: old.expressions[0]
    elif isinstance(node, exp.Select | exp.Union) and node.args.get("distinct") and node.parent:
        yield "dropped DISTINCT", node, lambda old: type(old)(**(old.args | {"distinct": None}))
    elif isinstance(node, exp.Count) and isinstance(node.this, exp.Column):
        yield "count of rows", node, lambda _: exp.Count(this=exp.Star())
    elif isinstance(node, exp.Rank | exp.DenseRank):
        yield "other rank", node, lambda old: exp.DenseRank() if isinstance(old, exp.Rank) else exp.Rank()
        yield "other rank", node, lambda _: exp.RowNumber()
    elif isinstance(node, exp.Ordered) and (order := node.parent) and node.index == len(order.expressions) - 1:
        yield "other direction", node, lambda old: exp.Ordered(**(old.args | {"desc": not old.args.get("desc")}))
    elif isinstance(node, exp.Column) and node.name.lower() in siblings and isinstance(node.parent, _READERS):
        other = exp.to_identifier(siblings[node.name.lower()], quoted=True)
        if not _joins_tables(node.parent):
            yield "swapped column", node, lambda old: exp.Column(**(old.args | {"this": other}))


def _siblings(tables: tuple[Table, ...]) -> dict[str, str]:
    """For each column's name, the nearest column of its kind in its table."""
    found = {}
    for table in tables:
        for at, column in enumerate(table.columns):
            near = [*table.columns[at + 1 : at + 2], *table.columns[:at][::-1], *table.columns[at + 2 :]]
            if other := next((other for other in near if other.kind == column.kind), None):
                found[column.name.lower()] = other.name
    return found


def _unique_part(node: Node, whole: str, dialect: Dialect) -> tuple[Node, str]:
    """The least part around it whose text stands once in the whole. Only that need be written anew."""
    while node.parent:
        if not isinstance(node, exp.Literal | exp.Column) and (text := write(node, dialect)) and whole.count(text) == 1:
            return node, text
        node = node.parent
    return node, whole


def _still_ends(kind: str, place: Node) -> bool:
    """A series or a recursion might not, once changed. But it may lose a filter on a table that it joins."""
    if place.find_ancestor(exp.GenerateSeries):
        return False
    cte = place.find_ancestor(exp.CTE)
    own = [table for table in cte.this.find_all(exp.Table) if table.name.lower() == cte.alias.lower()] if cte else []
    if not own:
        return True
    tables = {column.table.lower() for column in place.find_all(exp.Column)}
    return (
        kind == "dropped filter" and bool(tables) and tables.isdisjoint(["", *(t.alias_or_name.lower() for t in own)])
    )


def _mutants(solution: str, dialect: Dialect, most: int, changes: Changes, is_described: bool) -> list[Mutant]:
    statements = split(solution, dialect)
    sites, texts = [], {}
    for index, statement in enumerate(statements):
        if tree := parse(statement, dialect):
            texts[index] = write(tree, dialect) or ""
            sites += [(index, *site) for node in tree.walk() for site in changes(node) if _still_ends(*site[:2])]
    found = []
    stride = max(1, math.ceil(len(sites) / most))
    for index, kind, old, change in sites[::stride]:
        context = old.parent if kind == "changed constant" and old.parent else old
        place = shorten(write(context, dialect) or "", 100).strip() if is_described else ""
        before = _row_count(old, dialect) if is_described else None
        part, was = _unique_part(old, texts[index], dialect)
        new = old.replace(change(old.copy()))
        counts = (before, after) if before and (after := _row_count(new, dialect)) else None
        if was and (now := write(new if part is old else part, dialect)):
            text = texts[index].replace(was, now)
            sql = "\n;\n".join([*statements[:index], text, *statements[index + 1 :]])
            found.append(Mutant(kind, place, sql, counts))
        new.replace(old)
    return found


@lru_cache(maxsize=8)  # an audit asks just after the twins were chosen
def mutants(solution: str, dialect: Dialect, most: int = MOST_MUTANTS) -> list[Mutant]:
    """Up to `most`, spread over the solution. Bodies of functions are strings to the parser, and are left alone."""
    return _mutants(solution, dialect, most, _changes, True)


def close_mutants(solution: str, dialect: Dialect, tables: tuple[Table, ...]) -> tuple[list[str], list[str]]:
    """The mutants, and finer ones, that twins are chosen against."""
    siblings = _siblings(tables)

    def finer(node: Node) -> Iterator[tuple[str, Node, Change]]:
        return _closer_changes(node, siblings)

    coarse, fine = mutants(solution, dialect), _mutants(solution, dialect, MOST_MUTANTS, finer, False)
    joins = [mutant for mutant in coarse if mutant.kind == "other join"]  # along a key, most often the same query
    return [mutant.sql for mutant in coarse if mutant not in joins], [mutant.sql for mutant in joins + fine]


def contested_edges(solution: str, dialect: Dialect, request: str) -> list[Mutant]:
    """The solution as the request words it, where the one says "at least 10" and the other `> 10`."""

    def changes(node: Node) -> Iterator[tuple[str, Node, Change]]:
        if type(node) in _OTHER_EDGE and node.expression.is_number:
            kinds, number = (type(node), _OTHER_EDGE[type(node)]), re.escape(node.expression.name)
            as_solved, otherwise = (re.search(_EDGE_WORDS[kind].format(number), request, re.I) for kind in kinds)
            if otherwise and not as_solved:
                yield otherwise[0], node, lambda old: _OTHER_EDGE[type(old)](**old.args)

    return _mutants(solution, dialect, MOST_MUTANTS, changes, True) if re.search(r"\d", request) else []


def without_conditions(solution: str, dialect: Dialect, is_picked: Callable[[Node], bool]) -> list[Mutant]:
    """With each picked condition always true, and never."""

    def changes(node: Node) -> Iterator[tuple[str, Node, Change]]:
        if isinstance(node, exp.Predicate) and not is_an_assignment(node) and is_picked(node):
            yield "dropped filter", node, lambda _: exp.true()
            yield "dropped choice", node, lambda _: exp.false()

    return _mutants(solution, dialect, MOST_MUTANTS, changes, True)


def changed_by(changes: Changes, sql: str, dialect: Dialect) -> list[Mutant]:
    return _mutants(sql, dialect, MOST_MUTANTS, changes, False)
