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


def _condition_of(node: Node) -> Node | None:
    """With its NOT."""
    if not isinstance(node, exp.Predicate | exp.Or) or is_an_assignment(node):
        return None
    return node.parent if isinstance(node.parent, exp.Not) else node


def _asks_if_blank(node: Node | None) -> bool:
    return isinstance(node, exp.Is) or (isinstance(node, exp.EQ) and node.expression == exp.Literal.string(""))


def _only_provides_for_a_case(condition: Node) -> bool:
    """As in `n = 0 OR n IS NULL`, or `CASE WHEN n IS NULL THEN 0 ELSE n END`."""
    case = condition.parent.parent if isinstance(condition.parent, exp.If) else None
    otherwise = case.args.get("default") if case else None
    if isinstance(condition.parent, exp.Or) and _asks_if_blank(condition):
        column = condition.find(exp.Column)
        return sum(other == column for other in condition.parent.find_all(exp.Column)) > 1
    return bool(otherwise and otherwise.find(exp.Column))


def _is_a_cleaning_call(node: Node) -> bool:
    is_a_cap = isinstance(node, exp.Min | exp.Max) and bool(node.expressions)
    is_plain = isinstance(node, exp.Func) and not isinstance(node, _CHANGING_NO_FAULT)
    return (is_a_cap or is_plain) and node.find(exp.Column) is not None


def _is_its_purpose(call: Node) -> bool:
    """As in `SET email = lower(trim(email))`, or `trim(phone) = ''`."""
    if isinstance(call, exp.Trim) and _asks_if_blank(call.parent) and not is_an_assignment(call.parent or call):
        return True
    outer = call
    while outer.parent and _is_a_cleaning_call(outer.parent):
        outer = outer.parent
    if not (outer.parent and is_an_assignment(outer.parent)):
        return False
    return len({column.name.lower() for column in outer.parent.find_all(exp.Column)}) == 1


def _first_with_a_column(call: Node) -> Node:
    return next(argument for argument in call.iter_expressions() if argument.find(exp.Column))


def _without_searches(node: Node) -> Iterator[tuple[str, Node, Change]]:
    if (condition := _condition_of(node)) and not _only_provides_for_a_case(condition):
        yield "never met", condition, lambda _: exp.false()
    elif isinstance(node, exp.Sub) and all(isinstance(side, exp.Count) for side in node.iter_expressions()):
        yield "none counted", node, lambda _: exp.Literal.number(0)
    elif _is_a_cleaning_call(node) and _is_its_purpose(node):
        yield "dropped function", node, _first_with_a_column


def _without_precautions(node: Node) -> Iterator[tuple[str, Node, Change]]:
    if condition := _condition_of(node):
        yield "always met", condition, lambda _: exp.true()
        if _only_provides_for_a_case(condition):
            yield "never met", condition, lambda _: exp.false()
    if isinstance(node, exp.Distinct) and len(node.expressions) == 1:
        yield "dropped DISTINCT", node, lambda old: old.expressions[0]
    elif isinstance(node, exp.Count) and isinstance(node.this, exp.Column):
        yield "count of rows", node, lambda _: exp.Count(this=exp.Star())
    elif isinstance(node, exp.ILike):
        yield "same capitals", node, lambda old: exp.Like(**old.args)
    elif _is_a_cleaning_call(node) and not _is_its_purpose(node):
        yield "dropped function", node, _first_with_a_column


def oversights(solution: str, dialect: Dialect) -> Oversights:
    found = Oversights([], [])
    for part in parts_of(solution, dialect):
        if first_word(part.text) in ("update", "delete", "insert") and (part.before or part.after):
            found.of_searches.append(part.replaced(""))
        for sqls, changes in zip(found, (_without_searches, _without_precautions), strict=True):
            sqls += [part.replaced(mutant.sql) for mutant in changed_by(changes, part.text, dialect)]
    return found
