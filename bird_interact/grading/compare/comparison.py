"""Comparing whole results by value, as multisets, with the freedom that ties leave."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_HALF_UP, Context, Decimal
from itertools import groupby
from typing import Any

from bird_interact.core.results import Result, Row
from bird_interact.core.task import Conditions
from bird_interact.grading.compare.diffs import diff, order_diff

_DEFAULT_PLACES = 2
_MOST_PLACES = 30
_NOISE_PLACES = 7  # this far past the precision lies only the noise of arithmetic, which must not tip a half
_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, rounding=ROUND_HALF_UP)


def _stated(conditions: Conditions) -> tuple[int, ...]:
    return conditions.decimal if isinstance(conditions.decimal, tuple) else (conditions.decimal,)


def states_precision(conditions: Conditions) -> bool:
    return any(places >= 0 for places in _stated(conditions))


def fewest_places(conditions: Conditions) -> int:
    return min(_MOST_PLACES, min((count for count in _stated(conditions) if count >= 0), default=_DEFAULT_PLACES))


def places_by_column(conditions: Conditions, solution: Result) -> tuple[int, ...]:
    """A list gives a precision for each column, or for each column of fractions. Failing both, its smallest holds."""
    stated = _stated(conditions)
    every_column = range(len(solution.columns or ()))
    fractional = [column for column in every_column if _holds_fractions(solution, column)] if len(stated) > 1 else []
    by_column: dict[int, int] = {}
    if len(stated) == len(every_column):
        by_column = dict(enumerate(stated))
    elif len(stated) == len(fractional):
        by_column = dict(zip(fractional, stated, strict=True))
    smallest = fewest_places(conditions)
    places = [by_column.get(column, smallest) for column in every_column]
    return tuple(_DEFAULT_PLACES if count < 0 else min(count, _MOST_PLACES) for count in places)


def _holds_fractions(result: Result, column: int) -> bool:
    return any(isinstance(row[column], float | Decimal) for row in result.rows)


def _number(value: float | Decimal, places: int) -> Hashable:
    if isinstance(value, float):
        value = Decimal(repr(value) if abs(value) >= 1e12 else f"{value:.15g}")
    if not value.is_finite():
        return ("number", str(value))
    steady = _EXACT.quantize(value, Decimal(1).scaleb(-places - _NOISE_PLACES))
    return _EXACT.quantize(steady, Decimal(1).scaleb(-places))


def canonical(value: Any, places: int, padded: bool = False) -> Hashable:
    match value:
        case str():
            return value.rstrip(" ") if padded else value
        case bool():
            return ("boolean", value)  # Python would take True for 1
        case float() | Decimal():
            return _number(value, places)
        case list():
            return ("array", tuple(canonical(item, places, padded) for item in value))
        case dict():
            return ("object", tuple((key, canonical(value[key], places)) for key in sorted(value)))
        case datetime():
            if value.tzinfo and date.min < value.date() < date.max:
                value = value.astimezone(UTC).replace(tzinfo=None)
            return str(value.date() if value.time() == time.min else value)
        case date() | time():
            return str(value)
    hashable: Hashable = value
    return hashable


def canonical_rows(rows: Iterable[Row], places: Sequence[int], padded: frozenset[int]) -> list[Row]:
    rules = [(count, column in padded) for column, count in enumerate(places)]
    return [tuple([canonical(cell, *rule) for cell, rule in zip(row, rules, strict=False)]) for row in rows]


@dataclass(frozen=True)
class Tie:
    """Rows that rank alike, of which a right answer holds `taken`, in any order."""

    rows: Counter[Row]
    taken: int

    @property
    def cut(self) -> bool:
        return self.taken < self.rows.total()


def _ties(ranks: list[int], candidates: list[Row], wanted: range) -> list[Tie]:
    """The groups of candidates with one rank, as far as they reach into the positions `wanted`."""
    ties = []
    start = 0
    for _, group in groupby(ranks):
        end = start + len(list(group))
        taken = min(end, wanted.stop) - max(start, wanted.start)
        if taken > 0:
            ties.append(Tie(Counter(candidates[start:end]), taken))
        start = end
    return ties


def _divides_between(rows: Counter[Row], first: Tie, last: Tie) -> bool:
    """Whether `first` can supply exactly its share of the rows, and `last` the others."""
    fewest_from_first = most_from_first = 0
    for row, count in rows.items():
        if count < 0 or count > first.rows[row] + last.rows[row]:
            return False
        fewest_from_first += max(0, count - last.rows[row])
        most_from_first += min(count, first.rows[row])
    return fewest_from_first <= first.taken <= most_from_first


@dataclass(frozen=True)
class Expectation:
    places: tuple[int, ...]
    padded: frozenset[int]
    ordered: bool
    rows: list[Row]
    ties: list[Tie]

    @classmethod
    def of(
        cls, solution: Result, conditions: Conditions, ranked: Result | None = None, offset: int = 0
    ) -> "Expectation":
        """`ranked` holds the solution's rows without its OFFSET and LIMIT, each with its rank last."""
        places = places_by_column(conditions, solution)
        rows = canonical_rows(solution.rows, places, solution.padded)
        if ranked is not None and ranked.error is None:
            candidates = canonical_rows(ranked.rows, places, solution.padded)
            ranks = [row[-1] for row in ranked.rows]
            ties = _ties(ranks, candidates, range(offset, offset + len(rows)))
            lenient = cls(places, solution.padded, conditions.is_ordered, rows, ties)
            # A ranking that does not fit the solution's own rows is of something else.
            if sum(tie.taken for tie in ties) == len(rows) and lenient._accepts(rows):
                return lenient
        ties = [Tie(Counter([row]), 1) for row in rows] if conditions.is_ordered else [Tie(Counter(rows), len(rows))]
        return cls(places, solution.padded, conditions.is_ordered, rows, ties)

    @property
    def has_open_ties(self) -> bool:
        """Whether the solution could as well have returned something else."""
        return any(len(tie.rows) > 1 and (tie.cut or self.ordered) for tie in self.ties)

    def _same_rows(self, rows: list[Row]) -> bool:
        rest = Counter(rows)
        for tie in self.ties:
            if not tie.cut:
                rest.subtract(tie.rows)
        # Only the first and the last tie can be cut. What is left over must divide between them.
        cut = [tie for tie in self.ties if tie.cut]
        no_tie = Tie(Counter(), 0)
        first = cut[0] if cut else no_tie
        last = cut[1] if len(cut) > 1 else no_tie
        return _divides_between(rest, first, last)

    def _first_out_of_order(self, rows: list[Row]) -> int | None:
        start = 0
        for tie in self.ties:
            if Counter(rows[start : start + tie.taken]) - tie.rows:
                return start
            start += tie.taken
        return None

    def _accepts(self, rows: list[Row]) -> bool:
        if len(rows) != len(self.rows):
            return False
        return self._first_out_of_order(rows) is None if self.ordered else self._same_rows(rows)

    def mismatch(self, answer: Result) -> tuple[str, str] | None:
        """The reason and a small diff, or None if the answer is right."""
        if problem := wrong_shape(answer, len(self.places)):
            return problem
        try:
            rows = canonical_rows(answer.rows, self.places, self.padded | answer.padded)
            if self._accepts(rows):
                return None
            if len(rows) == len(self.rows) and self._same_rows(rows):
                return "wrong_order", order_diff(rows, self.rows, self._first_out_of_order(rows) or 0)
            return "wrong_rows", diff(rows, self.rows)
        except RecursionError:
            return "not_comparable", "a value is nested too deeply"


def wrong_shape(answer: Result, columns: int) -> tuple[str, str] | None:
    if answer.columns is None:
        return "no_result", "the answer's last statement returns no table"
    if len(answer.columns) != columns:
        return "wrong_columns", f"expected {columns} columns, got {len(answer.columns)}"
    return None


def too_many_rows(expected: int) -> tuple[str, str]:
    return "wrong_rows", f"expected {expected} rows, got more than {expected + 1}"
