"""The task's twins, with some of their rows moved to a bound, into a class or into a tie. No I/O here.

    SELECT buyer FROM orders WHERE total > 100 GROUP BY buyer HAVING sum(total) > 300

A lone order of 100 decides nothing here. The task's twins have rows that do decide, so those are given that value.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from random import Random

from bird_interact.core.twin import Cell, StoredRow
from bird_interact.grading.twins.boundary_values import WantedValues
from bird_interact.grading.twins.departures import disputed_columns
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.profiling.domains import day_of
from bird_interact.profiling.table_sample import Sample, TableSample, is_in_order
from bird_interact.sql.constants import as_number
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates

_MOST_VALUES, _MOST_TWINS, _MOST_SINGLE_ROWS = 6, 2, 4
_OF_COMPANY = ("exists", "except", "intersect", "having", "limit", "over", "left")

_Move = dict[TableSample, dict[int, Cell]]


def needs_company(solution: Predicates) -> bool:
    """Else one row at a bound, with a row of each table that it joins, decides by itself."""
    is_nested = "in" in solution.words and bool(solution.joins)
    joins_itself = any(one[0] == other[0] for one, other in solution.joins)
    return solution.tests_groups or is_nested or joins_itself or not solution.words.isdisjoint(_OF_COMPANY)


def _splits(side: Predicates, place: ColumnRef, classes: frozenset[Cell]) -> set[frozenset[frozenset[Cell]]]:
    """How each of its tests parts the classes. `= 'yes'` and `<> 'no'` may do so alike."""
    named = (classes.intersection(test.constants) for test in side.tests if test.places == (place,))
    return {frozenset((some, classes - some)) for some in named}


def disputed_classes(sample: Sample, solution: Predicates, answer: Predicates) -> list[WantedValues]:
    """All values of each small set of texts that the solution tests, and the answer otherwise or not at all."""
    found: list[WantedValues] = []
    for place in disputed_columns(solution, answer):
        if place in solution.tested and (column := sample.column(place)):
            domain = column[0].domains[column[1]]
            ours, theirs = (_splits(side, place, frozenset(domain.seen)) for side in (solution, answer))
            if domain.is_fixed and domain.shape != "number" and ours != theirs:
                found += [{place: cell} for cell in domain.seen]
    return found


def _is_loose(sample: Sample, sampled: TableSample, at: int) -> bool:
    """No key or other column has a say in it, but for the order of two days."""
    tied = [*sampled.declared_keys, *((total.whole, *total.parts) for total in sampled.totals)]
    return at not in sample.key_columns(sampled).union(sampled.dependent, *tied)


def _with_values(sampled: TableSample, row: StoredRow, values: dict[int, Cell]) -> StoredRow | None:
    """A day takes along those that it would pass. None if the row cannot have these values."""
    if any(row[at] is None for at in values):
        return None
    cells = [values.get(at, cell) for at, cell in enumerate(row)]
    for span in (span for span in sampled.spans if not is_in_order(cells, *span)):
        moved, other = span if span[0] in values else span[::-1]
        days = [day.toordinal() for day in map(day_of, (row[other], cells[moved], row[moved])) if day]
        if other not in values and len(days) == 3 and 0 < (day := days[0] + days[1] - days[2]) <= date.max.toordinal():
            cells[other] = sampled.domains[other].with_day(date.fromordinal(day), row[other])
    keeps_its_gaps = all(gap.holds(cells) or not gap.holds(row) for gap in sampled.gaps)
    return tuple(cells) if keeps_its_gaps and all(is_in_order(cells, *span) for span in sampled.spans) else None


def _moved(draft: Draft, cells: dict[Row, StoredRow]) -> Draft:
    moved = draft.with_cells(lambda row: cells.get(row, row.cells))
    for row, copy in zip(draft.rows, moved.rows, strict=True):
        copy.is_kept &= row not in cells
    return moved


def _shares(draft: Draft, move: _Move, stays_unique: bool) -> Iterator[Draft]:
    """All rows that can take the values, and then each half of them. Or else some single rows."""
    changed = [
        (row, cells)
        for sampled, values in move.items()
        for row in draft.by_table().get(sampled.name, ())
        if (cells := _with_values(sampled, row.cells, values))
    ]
    holders = [row for row, cells in changed if cells == row.cells]
    changed = [(row, cells) for row, cells in changed if not row.is_pinned]
    Random(0).shuffle(changed)
    if not stays_unique:
        shares = [changed, changed[::2], changed[1::2]] if len(changed) > 1 else []
        yield from (_moved(draft, dict(some)) for some in shares)
    elif not any(row.is_pinned for row in holders):
        for row, cells in [pair for pair in changed if pair[0] not in holders][:_MOST_SINGLE_ROWS]:
            yield _moved(draft, {row: cells} | _in_its_place(row, holders, move))


def _in_its_place(row: Row, holders: list[Row], move: _Move) -> dict[Row, StoredRow]:
    """A row that has the values already takes this one's old ones."""
    found = {}
    for sampled, values in move.items():
        for holder in (holder for holder in holders if holder.table == row.table == sampled.name):
            found[holder] = _with_values(sampled, holder.cells, {at: row.cells[at] for at in values}) or holder.cells
    return found


def _move(sample: Sample, wanted: WantedValues) -> _Move:
    """Empty unless each of its columns may change."""
    move: _Move = {}
    for place, cell in wanted.items():
        if not ((column := sample.column(place)) and _is_loose(sample, *column)):
            return {}
        move.setdefault(column[0], {})[column[1]] = cell
    return move


def tying_values(drafter: Drafter) -> list[WantedValues]:
    """Of the columns in which the request expects equal values: a high, a middling and a low one."""
    places = [place for place in drafter.purpose.repeating if _move(drafter.sample, {place: None})]
    found = {place: sorted(drafter.likely_values(place), key=_size) for place in places}
    found = {place: cells for place, cells in found.items() if cells}
    ways = [{place: cells[(len(cells) - 1) * half // 2] for place, cells in found.items()} for half in (2, 1, 0)]
    return ways if found else [{}] if drafter.purpose.expects_ties else []


def _size(cell: Cell) -> tuple[Decimal, str]:
    return as_number(cell) or Decimal(0), str(cell)


def with_rows_moved(
    drafter: Drafter, drafts: Sequence[Draft], values: Sequence[WantedValues], ties_matter: bool
) -> Iterator[Draft]:
    """Rows that break a CHECK are still in them."""
    moves = [move for wanted in values if (move := _move(drafter.sample, wanted))]
    telling = [draft for draft in drafts if not (draft.is_idle or draft.spares)][:_MOST_TWINS]
    for move in moves[:_MOST_VALUES]:
        read = [(sampled, at) for sampled in move for at in move[sampled] if at in drafter.rules[sampled].read]
        is_unique = any((at,) in drafter.rules[sampled].keys for sampled, at in read)  # nothing ranks by the others
        for draft in telling:
            yield from _shares(draft, move, is_unique and ties_matter)
