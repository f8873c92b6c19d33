"""Copies of a solution that each overlook something which only faulty rows may show.

    SELECT sum(price < 0), sum(coalesce(qty, 1)) FROM items

looks for negative prices, which `sum(FALSE)` overlooks. It also provides for missing quantities, unlike `sum(qty)`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.sql.bodies import parts_of
from bird_interact.sql.lexer import first_word
from bird_interact.sql.mutants import Change, changed_by
from bird_interact.sql.rewriting import Node, is_an_assignment

_CHANGING_NO_FAULT = (exp.AggFunc, exp.Cast, exp.Case, exp.If, exp.Round, exp.Predicate, exp.Connector)


class Oversights(NamedTuple):
    of_searches: list[str]
    of_precautions: list[str]  # a solution may take these in passing


def _conditions(node: Node) -> Iterator[Node]:
    if isinstance(node, exp.Predicate) and not is_an_assignment(node):
        yield node.parent if isinstance(node.parent, exp.Not) else node


def _without_searches(node: Node) -> Iterator[tuple[str, Node, Change]]:
    for condition in _conditions(node):
        yield "never met", condition, lambda _: exp.false()


def _first_with_a_column(call: Node) -> Node:
    return next(argument for argument in call.iter_expressions() if argument.find(exp.Column))


def _without_precautions(node: Node) -> Iterator[tuple[str, Node, Change]]:
    for condition in _conditions(node):
        yield "always met", condition, lambda _: exp.true()
    if isinstance(node, exp.Distinct) and len(node.expressions) == 1:
        yield "dropped DISTINCT", node, lambda old: old.expressions[0]
    elif isinstance(node, exp.Count) and isinstance(node.this, exp.Column):
        yield "count of rows", node, lambda _: exp.Count(this=exp.Star())
    elif isinstance(node, exp.ILike):
        yield "same capitals", node, lambda old: exp.Like(**old.args)
    elif isinstance(node, exp.Func) and node.find(exp.Column):
        is_a_cap = isinstance(node, exp.Min | exp.Max) and node.expressions
        if is_a_cap or not isinstance(node, _CHANGING_NO_FAULT):
            yield "dropped function", node, _first_with_a_column


def oversights(solution: str, dialect: Dialect) -> Oversights:
    found = Oversights([], [])
    for part in parts_of(solution, dialect):
        if first_word(part.text) in ("update", "delete", "insert") and (part.before or part.after):
            found.of_searches.append(part.replaced(""))
        for sqls, changes in zip(found, (_without_searches, _without_precautions), strict=True):
            sqls += [part.replaced(mutant.sql) for mutant in changed_by(changes, part.text, dialect)]
    return found
