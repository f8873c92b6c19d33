"""What the comparer forgives on twins and in written rows, where the real data has settled matters of form.

Small and odd data brings out differences in a right answer: noise in the last digit, another order inside an
aggregate, and different ways of returning nothing. Nothing here does I/O.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from enum import Flag, auto
from itertools import starmap
from typing import Any

from bird_interact.core.results import Result, Row
from bird_interact.grading.compare.comparison import canonical

NOISE = 1e-6  # of a number's size: a sum of reals has no more digits
_DOUBLE_NOISE = 1e-9


class Tolerance(Flag):
    NONE = 0
    LAST_PLACE = auto()  # half of the last one that counts
    MILLIONTH = auto()
    NOTHING = auto()  # any way of returning it
    INNER_ORDER = auto()  # inside an array or a text
    NOISE = LAST_PLACE | MILLIONTH | NOTHING


def is_nothing(result: Result) -> bool:
    """No rows, or the one row that aggregates give for none."""
    return len(result.rows) <= 1 and all(cell is None or cell == 0 for row in result.rows for cell in row)


def without_inner_order(result: Result) -> Result:
    return replace(result, rows=[tuple(map(_sorted_inside, row)) for row in result.rows])


def with_sorted_lists(result: Result, separators: Mapping[int, str]) -> Result:
    """In these columns: an array's items, or those between the separators."""

    def cell(at: int, value: Any) -> Any:
        if at in separators and isinstance(value, list):
            return sorted(value, key=lambda item: repr(canonical(item, 1)))
        separator = isinstance(value, str) and separators.get(at)
        return separator.join(sorted(value.split(separator))) if separator else value

    return replace(result, rows=[tuple(starmap(cell, enumerate(row))) for row in result.rows], fingerprint=None)


def _sorted_inside(value: Any) -> Any:
    if isinstance(value, list):
        return sorted(map(_sorted_inside, value), key=lambda item: repr(canonical(item, 1)))
    if isinstance(value, dict):
        return {key: _sorted_inside(item) for key, item in value.items()}
    return " ".join(sorted(re.findall(r"[\w.-]+", value))) if isinstance(value, str) else value


def without_noise(answer: Result, solution: Result, places: Sequence[int], tolerance: Tolerance) -> Result:
    """Each number becomes that of the solution's like row, if it is within half of the last place that counts."""
    padded = solution.padded | answer.padded
    reals = range(len(places)) if Tolerance.MILLIONTH in tolerance else solution.reals | answer.reals
    shares = [NOISE if at in reals else _DOUBLE_NOISE for at in range(len(places))]

    def likeness(row: Row) -> tuple[list[str], list[float]]:
        numbers = [round(number, places[at]) for at, cell in enumerate(row) for number in numbers_in(cell)]
        others = [canonical(cell, 0, at in padded) for at, cell in enumerate(row) if not [*numbers_in(cell)]]
        return list(map(repr, others)), numbers

    rows = list(answer.rows)
    order = sorted(range(len(rows)), key=lambda at: likeness(rows[at]))
    for at, like in zip(order, sorted(solution.rows, key=likeness), strict=True):
        rows[at] = tuple(map(_if_close, shares, rows[at], like, places))
    return replace(answer, rows=rows)


def _if_close(share: float, value: Any, wanted: Any, places: int) -> Any:
    if isinstance(value, list) and isinstance(wanted, list) and len(value) == len(wanted):
        return [_if_close(share, item, other, places) for item, other in zip(value, wanted, strict=True)]
    if isinstance(value, dict) and isinstance(wanted, dict):
        return {key: _if_close(share, item, wanted.get(key), places) for key, item in value.items()}
    if isinstance(value, list | dict) or isinstance(wanted, list | dict):
        return value
    for number, other in zip(numbers_in(value), numbers_in(wanted), strict=False):
        are_whole = number.is_integer() and other.is_integer() and abs(number) < 1e15
        if not are_whole and abs(number - other) <= 0.5001 * 10**-places + share * abs(other):
            return wanted
    return value


def numbers_in(value: Any) -> Iterator[float]:
    """The finite ones, in arrays and objects too."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)
    elif type(value) in (int, float, Decimal) and math.isfinite(number := float(Decimal(value))):
        yield number
