"""The results that a solution may stand for, and whether an answer is one of them. Nothing here does I/O."""

import math
import re
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

from bird_interact.core.results import Result
from bird_interact.core.task import Conditions
from bird_interact.grading.compare.comparison import Expectation
from bird_interact.grading.compare.tolerance import (
    Tolerance,
    is_nothing,
    numbers_in,
    with_sorted_lists,
    without_inner_order,
    without_noise,
)

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*|", re.IGNORECASE)
_IN_A_TEXT = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)

Problem = tuple[str, str]  # a reason and a small diff

_REAL_DIGITS = 9
_LARGEST_REAL = 3.4028235e38


@dataclass(frozen=True)
class Reading:
    """One result that the solution could return, with the ranks of its rows where they are known."""

    result: Result
    ranked: Result | None = None
    offset: int = 0

    @property
    def results(self) -> list[Result]:
        return [self.result, self.ranked] if self.ranked else [self.result]


def mismatch(
    readings: Sequence[Reading], conditions: Conditions, answer: Result, tolerance: Tolerance = Tolerance.NONE
) -> Problem | None:
    """How the answer differs from the first reading, or None if it agrees with any."""
    is_empty = Tolerance.NOTHING in tolerance and is_nothing(readings[0].result) and is_nothing(answer)
    if is_empty and answer.columns is not None:
        return None

    def prepared(result: Result, reals: frozenset[int]) -> Result:
        result = _as_reals(result, reals)
        return without_inner_order(result) if Tolerance.INNER_ORDER in tolerance else result

    problems = []
    for reading in readings:
        reals = reading.result.reals | answer.reals
        solution, given = prepared(reading.result, reals), prepared(answer, reals)
        ranked = reading.ranked and prepared(reading.ranked, reals)
        expectation = Expectation.of(solution, conditions, ranked, reading.offset)
        if not (problem := expectation.mismatch(given)):
            return None
        is_as_long = problem[0] == "wrong_rows" and len(given.rows) == len(solution.rows)
        may_be_noise = is_as_long and Tolerance.LAST_PLACE in tolerance
        if may_be_noise and not expectation.mismatch(without_noise(given, solution, expectation.places, tolerance)):
            return None
        problems.append(problem)
    return problems[0]


def agrees_but_for_lists(
    readings: Sequence[Reading], conditions: Conditions, answer: Result, separators: Mapping[int, str]
) -> bool:
    """Whatever the order inside them."""
    in_order = partial(with_sorted_lists, separators=separators)
    ours = [Reading(in_order(each.result), each.ranked and in_order(each.ranked), each.offset) for each in readings]
    return not mismatch(ours, conditions, in_order(answer))


def has_open_ties(reading: Reading, conditions: Conditions) -> bool:
    return Expectation.of(reading.result, conditions, reading.ranked, reading.offset).has_open_ties


def _as_reals(result: Result, columns: frozenset[int]) -> Result:
    """The real 2.675 widens to 2.674999952316284. Beside a column of reals, both are written the short way."""
    if not columns:
        return result
    rows = [
        tuple([shortened(cell, at in result.reals) if at in columns else cell for at, cell in enumerate(row)])
        for row in result.rows
    ]
    return replace(result, rows=rows)


def shortened(value: Any, is_real: bool) -> Any:
    if isinstance(value, list):
        return [shortened(item, is_real) for item in value]
    if not isinstance(value, float | Decimal):
        return value
    real = _nearest_real(float(value))
    if not math.isfinite(real) or not (is_real or f"{real:.15g}" == f"{float(value):.15g}"):
        return value
    spellings = (float(f"{real:.{digits}g}") for digits in range(1, _REAL_DIGITS + 1))
    return next(spelling for spelling in spellings if _nearest_real(spelling) == real)


def _nearest_real(value: float) -> float:
    if abs(value) > _LARGEST_REAL:
        return math.inf
    real: float = struct.unpack("f", struct.pack("f", value))[0]
    return real


def _reads_as_a_number(value: Any) -> bool:
    return not isinstance(value, str) or _NUMBER.fullmatch(value) is not None


def is_a_rounding(rounded: Result, unrounded: Result) -> bool:
    """Whether they differ only in numbers, and by little. Or a ROUND could switch between two queries."""

    def parts(result: Result, column: int) -> tuple[Counter[str], list[float]]:
        texts = [str(row[column]) for row in result.rows]
        numbers = sorted(float(number) for text in texts for number in _IN_A_TEXT.findall(text))
        return Counter(_IN_A_TEXT.sub("0", text) for text in texts), numbers

    for column in range(min(len(rounded.columns or ()), len(unrounded.columns or ()))):
        (words, after), (same_words, before) = parts(rounded, column), parts(unrounded, column)
        are_near = (math.isclose(new, old, abs_tol=1, rel_tol=1e-5) for new, old in zip(after, before, strict=False))
        if words != same_words or not all(are_near):
            return False
    return True


def rounding_destroys(rounded: Result, unrounded: Result) -> bool:
    """Whether, in a column, the sum or most of the numbers moved by over a third, or three or more became one.

    Keeping a leading digit never moves a number so far.
    """
    for column in range(min(len(rounded.columns or ()), len(unrounded.columns or ()))):
        after, before = (sorted(numbers_in([row[column] for row in result.rows])) for result in (rounded, unrounded))
        are_numbers = [all(_reads_as_a_number(row[column]) for row in result.rows) for result in (rounded, unrounded)]
        if are_numbers == [True, False]:
            return True  # SQLite rounds a word to 0, and a date to its year
        moves = [abs(new - old) for new, old in zip(after, before, strict=False)]
        far_moves = sum(3 * move > abs(old) for move, old in zip(moves, before, strict=False))
        has_collapsed = len(set(after)) == 1 and len({round(number, 2) for number in before}) >= 3
        if 3 * sum(moves) > sum(map(abs, before)) or 2 * far_moves > len(before) or has_collapsed:
            return True
    return False
