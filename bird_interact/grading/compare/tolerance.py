"""What the comparer forgives on twins and in written rows, where the real data has settled matters of form.

Small and odd data brings out differences in a right answer: noise in the last digit, another order inside an
aggregate, and different ways of returning nothing. Nothing here does I/O.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from bird_interact.core.results import Result
from bird_interact.grading.compare.comparison import canonical

NOISE = 1e-6  # of a number's size: a sum of reals has no more digits


class Tolerance(Enum):
    NONE = auto()
    NOISE = auto()  # and any way of returning nothing
    INNER_ORDER = auto()  # those, and the order inside an array or a text


def is_nothing(result: Result) -> bool:
    """No rows, or the one row that aggregates give for none."""
    return len(result.rows) <= 1 and all(cell is None or cell == 0 for row in result.rows for cell in row)


def without_inner_order(result: Result) -> Result:
    return replace(result, rows=[tuple(map(_sorted_inside, row)) for row in result.rows])


def _sorted_inside(value: Any) -> Any:
    if isinstance(value, list):
        return sorted(map(_sorted_inside, value), key=lambda item: repr(canonical(item, 1)))
    if isinstance(value, dict):
        return {key: _sorted_inside(item) for key, item in value.items()}
    return " ".join(sorted(re.findall(r"[\w.-]+", value))) if isinstance(value, str) else value


def without_noise(answer: Result, solution: Result, places: Sequence[int]) -> Result:
    """Each number becomes the nearest in the solution's column, if it is within half of the last place that counts."""
    known = [sorted(numbers_in([row[at] for row in solution.rows])) for at in range(len(places))]
    return replace(answer, rows=[tuple(map(_nearest, row, known, places)) for row in answer.rows])


def _nearest(value: Any, known: list[float], places: int) -> Any:
    if isinstance(value, list):
        return [_nearest(item, known, places) for item in value]
    if isinstance(value, dict):
        return {key: _nearest(item, known, places) for key, item in value.items()}
    for number in numbers_in(value) if known else ():
        at = bisect_left(known, number)
        nearest = min(known[max(0, at - 1) : at + 1], key=lambda other: abs(other - number))
        are_whole = number.is_integer() and nearest.is_integer() and abs(number) < 1e15
        if not are_whole and abs(number - nearest) <= 0.5001 * 10**-places + NOISE * abs(nearest):
            return nearest
    return value


def numbers_in(value: Any) -> Iterator[float]:
    """The finite ones, in arrays and objects too."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)
    elif type(value) in (int, float, Decimal) and math.isfinite(number := float(Decimal(value))):
        yield number
