"""Giving rows each other's keys, everywhere alike. An answer that lists the right rows' keys then lists other rows."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.drafts import Draft
from bird_interact.profiling.domains import same
from bird_interact.profiling.sampling import stored_as
from bird_interact.profiling.table_sample import Sample, TableSample

Position = tuple[TableSample, int]


def kin_of(position: Position, sample: Sample) -> set[Position]:
    """The columns that hold the same keys as this one."""
    pairs = [
        {(link.child, at), (link.parent, target)}
        for link in sample.links
        for at, target in zip(link.columns, link.targets, strict=True)
    ]
    kin = {position}
    while more := {end for pair in pairs if pair & kin for end in pair} - kin:
        kin |= more
    return kin


def keys_in(draft: Draft, kin: Collection[Position]) -> Counter[Cell]:
    cells = (same(row.cells[at]) for row in draft.rows for sampled, at in kin if row.table == sampled.name)
    return Counter(cell for cell in cells if cell is not None)


def named_keys(draft: Draft, kin: Collection[Position]) -> set[Cell]:
    """Those in the rows that the solution names. An answer may look them up."""
    return set(keys_in(replace(draft, rows=tuple(row for row in draft.rows if row.is_pinned)), kin))


def swapped(draft: Draft, kin: Collection[Position], swaps: Mapping[Cell, Cell]) -> Draft:
    def swapping(sampled: TableSample, at: int) -> Callable[[Cell], Cell]:
        return lambda cell: stored_as(sampled, at, swaps[same(cell)]) if same(cell) in swaps else cell

    return draft.changed({(sampled.name, at): swapping(sampled, at) for sampled, at in kin})


def with_keys(draft: Draft, kin: Collection[Position], keys: Sequence[Cell], steady: Collection[Cell]) -> Draft | None:
    """The rows that are most referred to get these keys. None if no row can."""
    counts = keys_in(draft, kin)
    others = sorted(counts.keys() - {*keys, *steady}, key=lambda key: (-counts[key], str(key)))
    swaps = dict(zip(keys, others, strict=False))
    return swapped(draft, kin, swaps | {other: key for key, other in swaps.items()}) if swaps else None
