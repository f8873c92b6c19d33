"""Reading what a table or a view holds, and comparing two of them."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bird_interact.core.ports import Session
from bird_interact.core.results import Result, Row
from bird_interact.core.schema import Table
from bird_interact.core.task import Conditions
from bird_interact.grading.compare.accepted_results import Reading, mismatch
from bird_interact.grading.compare.comparison import canonical
from bird_interact.grading.compare.diffs import diff
from bird_interact.grading.compare.quick import are_far_apart, is_same
from bird_interact.grading.compare.tolerance import Tolerance

MOST_ROWS = 50_000
_SHOWN_ROWS = 3
_VARIES = "(differs from run to run)"


def reading_query(relation: Table) -> str:
    return f"SELECT * FROM {relation.sql_name} LIMIT {MOST_ROWS + 1}"


async def read_contents(session: Session, relation: Table) -> Result:
    """Its rows. If there are too many, three rows that sum up each column, and one that counts."""
    result = await session.run(reading_query(relation))
    if len(result.rows) <= MOST_ROWS and not result.is_too_large:
        return result
    sums = []
    for column in relation.columns:
        name, text = column.sql_name, f"CAST({column.sql_name} AS text)"
        is_number = column.kind in ("integer", "real", "decimal")
        sums += [f"count({name})", f"sum({name} * 1.0)" if is_number else f"sum(length({text}))"]
        sums += [f"max({name})" if is_number else f"max({text})"]
    summed = await session.run(f"SELECT count(*), {', '.join(sums)} FROM {relation.sql_name}")
    if summed.error is not None:
        return summed
    count, *cells = summed.rows[0]
    rows = [(count,) * len(relation.columns), *(tuple(cells[at::3]) for at in range(3))]
    return Result(tuple(column.name for column in relation.columns), rows, size=summed.size)


@dataclass(frozen=True)
class Layout:
    pairs: tuple[tuple[int, int], ...]  # the positions of each column, the solution's first
    open: tuple[int, ...] = ()  # the solution's columns that were paired by position alone
    numbered: tuple[int, ...] = ()  # those that the engine numbers, in whatever order rows were inserted
    unsaid: tuple[int, ...] = ()  # new columns, where the request does not say what they hold in rows written later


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
    return replace(
        answer, rows=[tuple(row[at] for at in order) for row in rows], padded=padded, reals=reals, fingerprint=None
    )


def _left_over(result: Result, other: Result) -> Result:
    return replace(result, rows=list((Counter(result.rows) - Counter(other.rows)).elements()), fingerprint=None)


def _blanked(result: Result, columns: tuple[int, ...]) -> Result:
    rows = [tuple([None if at in columns else cell for at, cell in enumerate(row)]) for row in result.rows]
    return replace(result, rows=rows, fingerprint=None)


def _masked(result: Result, steady: dict[int, set[object]]) -> Result:
    def shown(at: int, cell: object) -> object:
        return _VARIES if at in steady and cell is not None and canonical(cell, 9) not in steady[at] else cell

    rows = [tuple([shown(at, cell) for at, cell in enumerate(row)]) for row in result.rows]
    return replace(result, rows=rows, fingerprint=None)


def difference(
    expected: Result, again: Result | None, answer: Result, layout: Layout, conditions: Conditions
) -> str | None:
    """`again` is what the solution left when run once more, after the answer: it shows what the clock decides."""
    rows, conditions = list(expected.rows), conditions.model_copy(update={"order": False})
    answer = _lined_up(rows, answer, layout)
    if layout.unsaid:
        expected, answer = (_blanked(result, layout.unsaid) for result in (expected, answer))
        rows = list(expected.rows)
    if is_same(expected, answer, False):
        return None
    if again is None and not layout.numbered:  # rows that are the same on both sides need no closer look
        with contextlib.suppress(TypeError):  # an array or an object
            mine, theirs = _left_over(expected, answer), _left_over(answer, expected)
            some = [replace(side, rows=side.rows[:_SHOWN_ROWS]) for side in (mine, theirs)]
            if len(rows) != len(answer.rows) or are_far_apart(mine, theirs, conditions):
                lines = diff(*(list(side.rows) for side in some[::-1])).split("\n")[1:]
                return "\n".join([f"expected {len(rows)} rows, got {len(answer.rows)}", *lines])
            expected, answer, rows = mine, theirs, list(mine.rows)
    steady: dict[int, set[object]] = {}
    for at in range(len(layout.pairs) if again else 0):
        values = {canonical(row[at], 9) for row in rows}
        if again and again.error is None and (later := {canonical(row[at], 9) for row in again.rows}) != values:
            steady[at] = values & later
    attempts = [steady]
    if layout.numbered and all(_column(rows, at) == _column(answer.rows, at) for at in layout.numbered):
        attempts.append(steady | {at: set() for at in layout.numbered})
    problems = []
    for masks in attempts:
        mine, theirs = _masked(expected, masks), _masked(answer, masks)
        if len(rows) != len(answer.rows) and not (rows and answer.rows):
            return f"expected {len(rows)} rows, got {len(answer.rows)}"
        if not (problem := mismatch([Reading(mine)], conditions, theirs, Tolerance.NOISE)):
            return None
        problems.append(problem[1])
    return problems[0]
