"""Drafts on which a row that the solution names has other facts, so that its other tests go each way.

UPDATE orders SET state = 'cancelled' WHERE id = 10 AND state = 'open'      order 10 is open, and then paid
"""

from random import Random

from bird_interact.core.twin import StoredRow
from bird_interact.grading.twins.boundary_values import WantedValues
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.sql.predicates import Test

_MOST_DRAFTS, _TRIES = 6, 12


def _is_a_guard(drafter: Drafter, test: Test) -> bool:
    """Not a second name, or a year, which only helps to say which row is meant."""
    named = {table for table, _ in drafter.boundaries.once}
    columns = [column for place in test.places if place[0] in named and (column := drafter.sample.column(place))]
    return len(columns) == len(test.places) and all(
        at not in drafter.sample.key_columns(sampled)
        and (sampled.name, sampled.columns[at].name) not in drafter.boundaries.once
        and (test.kind in ("order", "other") or sampled.domains[at].is_fixed)
        for sampled, at in columns
    )


def _with_facts(drafter: Drafter, draft: Draft, wanted: WantedValues) -> Draft:
    def cells(row: Row) -> StoredRow:
        columns = zip(drafter.sample.tables[row.table].columns, row.cells, strict=True)
        return (
            tuple(wanted.get((row.table, column.name), cell) for column, cell in columns)
            if row.is_pinned
            else row.cells
        )

    changed = draft.with_cells(cells)
    for old, new in zip(draft.rows, changed.rows, strict=True):
        new.is_kept &= old.cells == new.cells
    return changed


def with_other_guards(drafter: Drafter) -> list[Draft]:
    tests, chance = drafter.predicates.tests, Random(0)
    guards = {at for at, test in enumerate(tests) if _is_a_guard(drafter, test)}
    if not drafter.purpose.states_a_condition:
        guards -= {at for formula in drafter.predicates.filters for at in formula.tests}
    if not guards:
        return []
    places, start = {place for at in guards for place in tests[at].places}, drafter.around({}, 1, False)
    drafts = []
    for goal in [goal for goal in drafter.boundaries.goals(chance) if goal[0][0] in guards][:_MOST_DRAFTS]:
        # A row that already has the value that the solution sets would show nothing.
        tries = [drafter.boundaries.wanted(goal, chance, False, at_the_edge=True) for _ in range(_TRIES)]
        wanted = min(tries, key=lambda values: sum(cell in drafter.predicates.texts for cell in values.values()))
        drafts.append(_with_facts(drafter, start, {place: cell for place, cell in wanted.items() if place in places}))
    return drafts
