"""The task's twins, with some of their rows moved to a bound. No I/O here.

    SELECT buyer FROM orders WHERE total > 100 GROUP BY buyer HAVING sum(total) > 300

A lone order of 100 decides nothing here. The task's twins have rows that do decide, so those are given that value.
"""

from collections.abc import Iterator, Sequence
from random import Random

from bird_interact.core.twin import Cell, StoredRow
from bird_interact.grading.twins.boundary_values import WantedValues
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.profiling.table_sample import Sample, TableSample, is_in_order

_MOST_VALUES, _MOST_TWINS = 4, 2


def _is_loose(sample: Sample, sampled: TableSample, at: int) -> bool:
    """No key or other column has a say in it, but for the order of two days."""
    tied = [*sampled.declared_keys, *((total.whole, *total.parts) for total in sampled.totals)]
    tied += [(leader, *others) for leader, others in sampled.followers.items() if others]
    return at not in sample.key_columns(sampled).union(*tied)


def _moved(draft: Draft, cells: dict[Row, StoredRow]) -> Draft:
    moved = draft.with_cells(lambda row: cells.get(row, row.cells))
    for row, copy in zip(draft.rows, moved.rows, strict=True):
        copy.is_kept &= row not in cells
    return moved


def _at(draft: Draft, sampled: TableSample, at: int, cell: Cell) -> Iterator[Draft]:
    """All rows that can take the value, and then each half of them."""
    rows = [row for row in draft.rows if row.table == sampled.name and not row.is_pinned and row.cells[at] is not None]
    changed = [(row, (*row.cells[:at], cell, *row.cells[at + 1 :])) for row in rows]
    changed = [(row, cells) for row, cells in changed if all(is_in_order(cells, *span) for span in sampled.spans)]
    Random(0).shuffle(changed)
    for some in (changed, changed[::2], changed[1::2]) if len(changed) > 1 else ():
        yield _moved(draft, dict(some))


def with_rows_moved(drafter: Drafter, drafts: Sequence[Draft], values: Sequence[WantedValues]) -> Iterator[Draft]:
    """Rows that break a CHECK are still in them."""
    telling = [draft for draft in drafts if not (draft.is_idle or draft.spares)][:_MOST_TWINS]
    cells = [(drafter.sample.column(place), cell) for wanted in values for place, cell in wanted.items()]
    loose = [(column, cell) for column, cell in cells if column and _is_loose(drafter.sample, *column)]
    for column, cell in loose[:_MOST_VALUES]:
        for draft in telling:
            yield from _at(draft, *column, cell)
