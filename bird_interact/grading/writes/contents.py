"""Reading what a table or a view holds, and comparing two of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain, tee
from operator import ne

from bird_interact.core.dialect import Dialect
from bird_interact.core.ports import Session
from bird_interact.core.results import Result, Row
from bird_interact.core.schema import Table
from bird_interact.core.task import Conditions
from bird_interact.core.text import shorten
from bird_interact.grading.compare.accepted_results import Reading, mismatch
from bird_interact.grading.compare.comparison import canonical
from bird_interact.grading.compare.diffs import diff
from bird_interact.grading.compare.quick import are_far_apart, is_same
from bird_interact.grading.compare.tolerance import Tolerance
from bird_interact.grading.writes.digests import Digest, Hashed, read_digest
from bird_interact.grading.writes.varying import (
    Gap,
    is_as_random,
    is_like,
    keeps_more,
    shared_by_a_tick,
    surely_varying,
)

MOST_ROWS = 50_000
_SHOWN_ROWS = 3
_VARIES = "(differs from run to run)"


Contents = Result | Digest


async def read_contents(
    session: Session, dialect: Dialect, table: Table, hashing: Sequence[Hashed], with_columns: bool
) -> Contents:
    """Its rows or, if there are too many, their digest."""
    result = await session.run(f"SELECT * FROM {table.sql_name} LIMIT {MOST_ROWS + 1}")
    if len(result.rows) <= MOST_ROWS and not result.is_too_large:
        return result
    return await read_digest(session, dialect, table, hashing, with_columns)


@dataclass(frozen=True)
class Layout:
    pairs: tuple[tuple[int, int], ...]  # the positions of each column, the solution's first
    open: tuple[int, ...] = ()  # the solution's columns that were paired by position alone
    numbered: tuple[int, ...] = ()  # those that the engine numbers, in whatever order rows were inserted
    unsaid: tuple[int, ...] = ()  # those whose values are not judged in rows that are written later
    old: tuple[tuple[int, int], ...] = ()  # the solution's columns that were there before, each with its place then


def _column(rows: Sequence[Row], at: int) -> Counter[object]:
    return Counter(canonical(row[at], 1, True) for row in rows)


def _lined_up(expected: list[Row], answer: Result, layout: Layout) -> Result:
    """The answer's columns in the solution's order. Where names do not say which is which, contents do."""
    rows, sources = list(answer.rows), dict(layout.pairs)
    for at in layout.open:
        wanted = _column(expected, at)
        for other in (at, *(other for other in layout.open if other > at)):
            if _column(rows, sources[other]) == wanted:
                sources[at], sources[other] = sources[other], sources[at]
                break
    order = [sources[at] for at in sorted(sources)]
    padded, reals = (
        frozenset(at for at, source in enumerate(order) if source in marked) for marked in (answer.padded, answer.reals)
    )
    if order != list(range(len(answer.columns or ()))):
        rows = [tuple([row[at] for at in order]) for row in rows]
    return replace(answer, rows=rows, padded=padded, reals=reals, fingerprint=None)


def _exact(row: Row) -> Row:
    """As a key. NaN is not equal to itself, and arrays and objects have no hash."""
    return tuple([repr(cell) if cell != cell or isinstance(cell, list | dict) else cell for cell in row])


def _counted(rows: Iterable[Row], columns: Iterable[int] | None = None) -> Counter[Row]:
    if columns is not None:
        places = list(columns)
        rows = [tuple([row[at] for at in places]) for row in rows]
    return Counter(_keys(rows))


def _keys(rows: Iterable[Row]) -> list[Row]:
    """Most tables hold nothing that needs `_exact`, which would be most of a comparison's time."""
    rows = list(rows)
    kinds = set(map(type, chain.from_iterable(rows)))
    has_nan = not kinds.isdisjoint((float, Decimal)) and any(map(ne, *tee(chain.from_iterable(rows))))
    return list(map(_exact, rows)) if has_nan or any(issubclass(kind, list | dict) for kind in kinds) else rows


def _left_over(result: Result, other: Result) -> Result:
    unmatched, rows = _counted(other.rows), []
    for row, exact in zip(result.rows, _keys(result.rows), strict=True):
        if unmatched.get(exact):
            unmatched[exact] -= 1
        else:
            rows.append(row)
    return replace(result, rows=rows, fingerprint=None)


def has_same_rows(first: Result, second: Result) -> bool:
    return _counted(first.rows) == _counted(second.rows)


def disturbance(start: Result, expected: Result, answer: Result, layout: Layout) -> str | None:
    """No tolerance covers what the solution leaves alone: a row, or a whole column."""
    rows, old = list(expected.rows), list(start.rows)
    given = _lined_up(rows, answer, layout).rows
    kept = [pair for pair in layout.old if pair[0] not in layout.numbered]
    for group in [layout.old, *([pair] for pair in kept)] if layout.old else ():
        now, then = zip(*group, strict=True)
        before, after = _counted(old, then), _counted(rows, now)
        untouched = before & after if len(group) == len(layout.old) or before == after else Counter()
        if lost := untouched - _counted(given, now):
            return f"the answer changes what the solution leaves as it was: {shorten(str(next(iter(lost))), 200)}"
    return None


def _blanked(result: Result, columns: tuple[int, ...]) -> Result:
    rows = [tuple([None if at in columns else cell for at, cell in enumerate(row)]) for row in result.rows]
    return replace(result, rows=rows, fingerprint=None)


def _masked(result: Result, steady: dict[int, set[object]]) -> Result:
    def shown(at: int, cell: object) -> object:
        return _VARIES if at in steady and cell is not None and canonical(cell, 9) not in steady[at] else cell

    rows = [tuple([shown(at, cell) for at, cell in enumerate(row)]) for row in result.rows]
    return replace(result, rows=rows, fingerprint=None)


def steady_for_random(
    expected: Result, again: Result, answer: Result, answer_again: Result, layout: Layout
) -> str | None:
    """What the solution leaves to chance, the answer may not keep as it was, or fill with a constant."""
    rows = list(expected.rows)
    sides = [rows, list(again.rows), *(_lined_up(rows, each, layout).rows for each in (answer, answer_again))]
    for at in range(len(layout.pairs)):
        runs = [[row[at] for row in side] for side in sides]
        if at not in layout.unsaid and (not is_as_random(*runs) or keeps_more(*runs)):
            return f"column {at + 1} should be left to chance, and is in part the same in each run"
    return None


def difference(
    expected: Result,
    again: Result | None,
    answer: Result,
    layout: Layout,
    conditions: Conditions,
    tolerance: Tolerance,
    gap: Gap,
) -> tuple[str | None, bool]:
    """How they differ, and whether they are the very same.

    `again` is what the solution left when run once more, after the answer: it shows what the clock decides.
    """
    conditions = conditions.model_copy(update={"order": False})
    expected = replace(expected, rows=list(expected.rows))
    answer = _lined_up(list(expected.rows), answer, layout)
    if layout.unsaid:
        expected, answer = (_blanked(result, layout.unsaid) for result in (expected, answer))
    if is_same(expected, answer, False):
        return None, True
    mine, theirs = _left_over(expected, answer), _left_over(answer, expected)
    if not (mine.rows or theirs.rows):
        return None, True
    if len(mine.rows) != len(theirs.rows):
        return _first_rows(expected, answer, mine, theirs), False
    if again or layout.numbered:
        return _loose_difference(expected, again, answer, layout, conditions, tolerance, gap), False
    if are_far_apart(mine, theirs, conditions):
        return _first_rows(expected, answer, mine, theirs), False
    return _loose_difference(mine, None, theirs, layout, conditions, tolerance, gap), False


def _first_rows(expected: Result, answer: Result, missing: Result, extra: Result) -> str:
    lines = diff(*([_exact(row) for row in side.rows[:_SHOWN_ROWS]] for side in (extra, missing))).split("\n")[1:]
    return "\n".join([f"expected {len(expected.rows)} rows, got {len(answer.rows)}", *lines])


def steady_difference(
    expected: Result, again: Result, answer: Result, conditions: Conditions, tolerance: Tolerance
) -> str | None:
    """Of a call whose result varies: in the columns that neither the clock nor chance fills, taken together."""
    if not (varying := surely_varying(expected, again)):
        return None
    found = mismatch([Reading(_blanked(expected, varying))], conditions, _blanked(answer, varying), tolerance)
    return found and found[1]


def _loose_difference(
    expected: Result,
    again: Result | None,
    answer: Result,
    layout: Layout,
    conditions: Conditions,
    tolerance: Tolerance,
    gap: Gap,
) -> str | None:
    rows = list(expected.rows)
    steady: dict[int, set[object]] = {}
    for at in range(len(layout.pairs) if again else 0):
        values = {canonical(row[at], 9) for row in rows}
        if again and again.error is None and (later := {canonical(row[at], 9) for row in again.rows}) != values:
            once, twice, given = ([row[at] for row in side.rows] for side in (expected, again, answer))
            steady[at] = (values & later) - {canonical(cell, 9) for cell in shared_by_a_tick(once, twice)}
            if not is_like(once, twice, given, gap):
                return f"column {at + 1} differs by more than the clock or chance explains"
    attempts = [steady]
    if layout.numbered and all(_column(rows, at) == _column(answer.rows, at) for at in layout.numbered):
        attempts.append(steady | {at: set() for at in layout.numbered})
    problems = []
    for masks in attempts:
        mine, theirs = _masked(expected, masks), _masked(answer, masks)
        if not (problem := mismatch([Reading(mine)], conditions, theirs, tolerance)):
            return None
        problems.append(problem[1])
    return problems[0]
