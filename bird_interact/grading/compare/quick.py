"""Quick looks that spare the comparer most of its work. What they cannot vouch for goes to it.

A right answer is seen by columns, in floats, and exactly only where a rounding is close.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from bird_interact.core.results import PackedRows, RawColumn, Result
from bird_interact.core.task import Conditions
from bird_interact.grading.compare.accepted_results import shortened
from bird_interact.grading.compare.comparison import canonical, places_by_column
from bird_interact.grading.compare.tolerance import NOISE, is_nothing
from bird_interact.grading.official import comparison as official

# Up to these sizes it takes a few milliseconds.
_MOST_CELLS, _MOST_BYTES = 20_000, 2**20
_MOST_PLACES = 8
_WHOLE = 1.5 * 2**52  # adding this to a float, and taking it away, rounds to a whole number
_LARGEST = 1e10  # in units of the last place. Below it, the noise of floats is far less than `_CLOSE`
_CLOSE = 1e-4
_REAL_NOISE = 2e-7  # of its size: how far a number may move when it is read as a real
_NUMBERS = frozenset({"integer", "float", "decimal"})
_Kind = tuple[str, Callable[[Any], Any]]  # and its decoder


class _Rule(NamedTuple):
    """How a column is compared."""

    is_official: bool
    places: int = 2
    is_padded: bool = False
    is_beside_reals: bool = False


def _exact(value: Any, rule: _Rule, is_real: bool) -> Any:
    if rule.is_official:
        return official.comparable(value)
    return canonical(shortened(value, is_real) if rule.is_beside_reals else value, rule.places, rule.is_padded)


def _keys(column: RawColumn, rule: _Rule, is_real: bool) -> Sequence[Hashable]:
    """Cells with equal keys are equal to the grader."""

    def exact(cell: Any) -> Any:
        return None if cell is None else _exact(column.decode(cell), rule, is_real)

    cells = column.cells
    if column.kind not in _NUMBERS:
        return cells  # where they differ, if only in padding or form, the grader decides
    if column.kind == "integer":
        return [cell and int(cell) for cell in cells]
    return _rounded(cells, rule, exact)


def _rounded(cells: Sequence[Any], rule: _Rule, exact: Callable[[Any], Any]) -> list[Any]:
    """Each number as the float nearest to its rounded value."""
    scale, whole, largest = 10.0**rule.places, _WHOLE, _LARGEST
    far = 0.5 - _CLOSE
    if rule.is_beside_reals:
        largest, far = 0.1 / _REAL_NOISE, far - 0.1

    def closely(cell: Any) -> Any:
        value = exact(cell)
        return float(value) if isinstance(value, Decimal) and abs(value) < _LARGEST / scale else value

    near, lowest = -far, -largest
    return [
        nearest / scale
        if cell is not None
        and lowest < (scaled := float(cell) * scale) < largest
        and near < scaled - (nearest := scaled + whole - whole) < far
        else closely(cell)
        for cell in cells
    ]


class _Keyed:
    def __init__(self, result: Result, rules: tuple[_Rule, ...]) -> None:
        assert isinstance(result.rows, PackedRows)
        columns = result.rows.by_column()
        self.kinds = [(column.kind, column.decode) for column in columns]
        self.columns = [list(_keys(column, rules[at], at in result.reals)) for at, column in enumerate(columns)]

    @cached_property
    def rows(self) -> dict[tuple[Hashable, ...], int]:
        return dict(Counter(zip(*self.columns, strict=True)))


def _go_together(first: _Kind, second: _Kind, is_official: bool) -> bool:
    names = {first[0], second[0]}
    if is_official and names == {"float", "decimal"}:  # there 0.1 is not the decimal 0.10
        return False
    return first == second or names <= _NUMBERS


def _agree(answer: Result, solution: Result, rules: tuple[_Rule, ...], is_ordered: bool) -> bool:
    if not (isinstance(answer.rows, PackedRows) and isinstance(solution.rows, PackedRows)):
        return False
    shapes = {(len(result.rows), len(result.columns or ())) for result in (answer, solution)}
    if shapes != {(len(solution.rows), len(rules))} or not 0 < len(solution.rows) * len(rules) <= _MOST_CELLS:
        return False
    if max(answer.size, solution.size) > _MOST_BYTES or any(rule.places > _MOST_PLACES for rule in rules):
        return False
    try:
        if (expected := solution.rows.derived.get(rules)) is None:
            solution.rows.derived.clear()
            expected = solution.rows.derived[rules] = _Keyed(solution, rules)
        given = _Keyed(answer, rules)
        kinds = zip(given.kinds, expected.kinds, strict=True)
        if not all(_go_together(*pair, rules[0].is_official) for pair in kinds):
            return False
        return bool(given.columns == expected.columns or (not is_ordered and given.rows == expected.rows))
    except (TypeError, ValueError, ArithmeticError, RecursionError):
        return False


def surely_passes_official(answer: Result, solution: Result, is_ordered: bool) -> bool:
    """For a solution that passes as its own answer."""
    return _agree(answer, solution, (_Rule(is_official=True),) * len(solution.columns or ()), is_ordered)


def surely_passes_semantic(answer: Result, solution: Result, conditions: Conditions) -> bool:
    if len(solution.rows) * len(solution.columns or ()) > _MOST_CELLS or solution.size > _MOST_BYTES:
        return False
    padded, reals = solution.padded | answer.padded, solution.reals | answer.reals
    if answer.padded - solution.padded:  # the grader then trims only one side
        return False
    places = enumerate(places_by_column(conditions, solution))
    rules = tuple(_Rule(False, count, at in padded, at in reals) for at, count in places)
    return _agree(answer, solution, rules, conditions.is_ordered)


def is_same(first: Result, second: Result, is_ordered: bool) -> bool:
    """The quick look that settles most right answers."""
    if first.error is not None or second.error is not None or first.truncated or second.truncated:
        return False
    if first.fingerprint and first.fingerprint == second.fingerprint:
        return True
    if len(first.rows) != len(second.rows) or len(first.columns or ()) != len(second.columns or ()):
        return False
    with contextlib.suppress(TypeError):  # an array or an object
        return list(first.rows) == list(second.rows) if is_ordered else Counter(first.rows) == Counter(second.rows)
    return False


def are_far_apart(first: Result, second: Result, conditions: Conditions) -> bool:
    """The quick look that settles most wrong answers: no rounding or order could make a column agree."""
    if len(first.rows) != len(second.rows) or len(first.columns or ()) != len(second.columns or ()):
        return not (is_nothing(first) and is_nothing(second))
    slack = len(first.rows) * 10.0 ** -min(places_by_column(conditions, first), default=0)
    for mine, theirs in zip(zip(*first.rows, strict=True), zip(*second.rows, strict=True), strict=False):
        if {*map(type, mine), *map(type, theirs)} <= {int, float, Decimal}:
            sums, size = [sum(map(float, column)) for column in (mine, theirs)], sum(map(abs, map(float, mine)))
            if abs(sums[0] - sums[1]) > slack + NOISE * size:
                return True
        elif {*map(type, mine), *map(type, theirs)} == {str}:  # sorted letters, as an aggregate's order may be open
            letters = [Counter("".join(sorted(text.rstrip())) for text in column) for column in (mine, theirs)]
            if letters[0] != letters[1]:
                return True
    return False
