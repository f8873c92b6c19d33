"""Wrong variants of a solution. A task whose grading accepts one cannot tell it from the right answer."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from bird_interact.core.database import EngineName
from bird_interact.core.text import shorten
from bird_interact.sql.lexer import split
from bird_interact.sql.rewriting import Node, parse, write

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

Change = Callable[[Node], Node]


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
    elif (
        type(node) in _FLIPPED and not _joins_tables(node) and not isinstance(node.parent, exp.Update | exp.OnConflict)
    ):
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


def _row_count(join: Node, engine: EngineName) -> str | None:
    select = join.parent
    if not (isinstance(join, exp.Join) and isinstance(select, exp.Select) and (start := select.args.get("from_"))):
        return None
    count = exp.select("count(*)").from_(start.this.copy())
    count.set("joins", [earlier.copy() for earlier in select.args["joins"][: (join.index or 0) + 1]])
    for cte in join.root().find_all(exp.CTE):
        count = count.with_(cte.args["alias"].copy(), as_=cte.this.copy())
    return write(count, engine)


def mutants(solution: str, engine: EngineName, most: int) -> list[Mutant]:
    """Up to `most`, spread over the solution. Bodies of functions are strings to the parser, and are left alone."""
    statements = split(solution, engine)
    sites = []
    for index, statement in enumerate(statements):
        if tree := parse(statement, engine):
            order = {id(node): number for number, node in enumerate(tree.walk())}
            sites += [
                (index, tree, order[id(target)], kind, change)
                for node in tree.walk()
                for kind, target, change in _changes(node)
            ]
    found = []
    stride = max(1, math.ceil(len(sites) / most))
    for index, tree, number, kind, change in sites[::stride]:
        copy = tree.copy()
        old = list(copy.walk())[number]
        context = old.parent if kind == "changed constant" and old.parent else old
        place, before = shorten(write(context, engine) or "", 100).strip(), _row_count(old, engine)
        new = old.replace(change(old))
        counts = (before, after) if before and (after := _row_count(new, engine)) else None
        if text := write(copy, engine):
            found.append(
                Mutant(kind, place, "\n;\n".join([*statements[:index], text, *statements[index + 1 :]]), counts)
            )
    return found
