"""The tests in SQL that no single row can meet, as they take a group of rows.

HAVING count(*) >= 8                      a size
HAVING avg(late) > 0.1                    a share
WHERE later.day - earlier.day <= 90       a gap
"""

import itertools
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from sqlglot import exp

from bird_interact.core.schema import NUMERIC
from bird_interact.sql.constants import as_number, constants_in, constants_of, whole_numbers_of
from bird_interact.sql.lineage import ColumnRef, Lineage
from bird_interact.sql.rewriting import Node

ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_MEASURED = (*NUMERIC, "date", "timestamp")
_NUMBERING = re.compile(r"(id|no|nr|num|number|code|key|phone)$", re.IGNORECASE)
_WIDEST_TAIL = Decimal("0.2")


@dataclass(frozen=True)
class GroupTest:
    """A `share` is of a group's rows that count, and a `share of all` is a group's part of all rows.

    A `gap` lies between two rows' values of a column. A `tie` is of rows that agree in the first key of an order.
    """

    kind: Literal["size", "share", "share of all", "gap", "tie"]
    sign: str  # such as "gte". Of a tie, the keys and their directions
    bound: Decimal = Decimal(0)
    place: ColumnRef | None = None  # of a gap or a tie
    tables: tuple[str, ...] = field(default=(), compare=False)  # those whose rows a subquery counts


def sizes_with_a_tail(percentile: Node) -> list[GroupTest]:
    """In a smaller group, a high percentile is the largest value."""
    tails = [min(share, 1 - share) for share in map(as_number, constants_of(percentile)) if share and 0 < share < 1]
    return [GroupTest("size", "percentile", 2 // tail) for tail in tails if tail < _WIDEST_TAIL]


def window_sizes(window: Node) -> list[GroupTest]:
    reaches = [int(part.name) for part in window.iter_expressions() if part.is_int and part.name.isdecimal()]
    return [GroupTest("size", window.key, Decimal(reach + 1)) for reach in reaches if reach > 1]


def is_a_count(node: Node) -> bool:
    """As `sum(CASE WHEN late THEN 1 ELSE 0 END)` is too, and such a mean."""
    if not isinstance(node, exp.Sum | exp.Avg):
        return isinstance(node, exp.Count)
    value = node.this.unnest()
    value = value.this.unnest() if isinstance(value, exp.Cast) else value
    ones = [as_number(branch.args["true"].sql()) in (1, 100) for branch in value.find_all(exp.If)]
    return isinstance(value, exp.Predicate | exp.Connector) or (isinstance(value, exp.Case | exp.If) and all(ones))


def _share(test: Node) -> Decimal | None:
    """The bound of a test such as `100.0 * late / count(*) > 10`, or `late > 0.1 * count(*)`."""
    numbers = [
        as_number(item.name) for item in test.find_all(exp.Literal) if not item.find_ancestor(exp.If, exp.Filter)
    ]
    if not (test.find(exp.Avg, exp.Div) or any(number and number < 1 for number in numbers)):
        return None
    is_per_cent = any(as_number(text) == 100 for text in constants_of(test.this))
    if is_per_cent and (bound := as_number(test.expression and test.expression.sql())) and bound <= 100:
        return bound / 100
    return next((number for number in numbers if number and number < 1), None)


def _number(node: Node | None) -> Decimal | None:
    return as_number(node.name) if isinstance(node, exp.Literal) and node.is_number else None


def _undone(formula: Node, result: Decimal) -> Decimal:
    """What its innermost part must be: 100, for `count(*) * 10` to give 1,000."""
    formula = formula.unnest()
    if not isinstance(formula, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return result
    first, second = _number(formula.left), _number(formula.right)
    inner, number = (formula.right, first) if first else (formula.left, second)
    if not number or (first and isinstance(formula, exp.Div)):
        return result
    if isinstance(formula, exp.Sub):
        return _undone(inner, number - result if first else result + number)
    before = {exp.Add: result - number, exp.Mul: result / number, exp.Div: result * number}
    return _undone(inner, before[type(formula)])


def held_against(test: Node) -> list[int]:
    """The bound of a count or a rank, if it has one, whatever numbers stand in what it counts or ranks by."""
    sides = [side.unnest() for side in test.iter_expressions()] if isinstance(test, exp.Binary) else []
    for formula, other in itertools.permutations(sides, 2):
        if (bound := _number(other)) is not None and bound != (size := _undone(formula, bound)) and 0 < size < 10**9:
            return [int(size)]
    return whole_numbers_of(test.expression if isinstance(test.expression, exp.Literal) else test)[-1:]


def count_tests(test: Node, counts: list[Node], counts_only_some: bool, lineage: Lineage) -> list[GroupTest]:
    if (share := _share(test)) and counts_only_some:
        found = [GroupTest("share", test.key, share)]
    elif share and len(counts) > 1 and test.find(exp.Subquery, exp.Window):
        found = [GroupTest("share of all", test.key, share)]
    else:
        read = [lineage.table(source) for source in test.find_all(exp.Table)]
        tables = tuple(table.sql_name for table in read if table)
        found = [GroupTest("size", test.key, Decimal(size), tables=tables) for size in held_against(test)]
    return found + (sizes_with_a_tail(test) if test.find(exp.CumeDist, exp.PercentRank) else [])


def tie_tests(order: exp.Order, lineage: Lineage) -> list[GroupTest]:
    places = [lineage.place_of(lineage.traced(key.this)) for key in order.expressions if key.this]
    directions = [bool(key.args.get("desc")) for key in order.expressions]
    is_a_rank = isinstance(order.parent, exp.Window) and isinstance(order.parent.this, exp.Rank | exp.DenseRank)
    is_by_peers = _takes_peers_together(order.parent)
    if not (places and places[0] and (len(places) > 1 or is_a_rank or is_by_peers)):
        return []
    return [GroupTest("tie", str((places, directions, is_by_peers)), place=places[0])]


def ranked_columns(node: Node, lineage: Lineage) -> list[ColumnRef]:
    """Those in which equal values would matter here. Texts and ids seldom differ by mere chance."""
    if isinstance(node, exp.Order):
        values = [key.this for key in node.expressions[:1] if key.this]
    elif isinstance(node, exp.Min | exp.Max):
        values = [node.this]
    elif isinstance(node, exp.Distinct):
        values = node.parent.expressions if isinstance(node.parent, exp.Select) else node.expressions
    else:
        return []
    places = (place for value in values for place in lineage.places_in(lineage.traced(value)))
    return [place for place in places if lineage.kind_of(place) in _MEASURED and not _NUMBERING.search(place[1])]


def _takes_peers_together(window: Node | None) -> bool:
    """A running total does, unless its frame counts rows."""
    if not (isinstance(window, exp.Window) and isinstance(window.this, exp.Sum | exp.Count | exp.Avg)):
        return False
    return not (frame := window.args.get("spec")) or str(frame.args.get("kind")).upper() != "ROWS"


def gap_tests(test: Node, lineage: Lineage) -> list[GroupTest]:
    """Where both ends are one stand-in."""
    if not isinstance(test, ORDERINGS):
        return []
    columns = [column for column in test.find_all(exp.Column) if not column.find_ancestor(exp.Order, exp.Where)]
    places = [place for column in columns if (place := lineage.place_of(column))]
    numbers = [text for constant in constants_of(test) for text in constants_in(constant)[0]]
    gaps = [gap for gap in map(as_number, numbers[:2]) if gap]
    return [GroupTest("gap", test.key, gap, place) for place in places if places.count(place) == 2 for gap in gaps]


def correlated_by(test: Node, lineage: Lineage) -> list[ColumnRef]:
    """What the rows share that its subqueries add up, as `buyer` in `WHERE buyer = NEW.buyer` or `= p_buyer`."""
    found = []
    for equality in test.find_all(exp.EQ):
        select, sides = equality.parent_select, list(equality.iter_expressions())
        adds_up = select is not None and any(output.find(exp.AggFunc) for output in select.expressions)
        if adds_up and all(isinstance(each, exp.Column) for each in sides):
            places = {place for place in map(lineage.place_of, sides) if place}
            found += list(places) if len(places) == 1 else []
    return found
