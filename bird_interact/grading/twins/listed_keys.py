"""Twins on which a list of rows does no work: its keys belong to other rows, and its names have few relatives."""

from collections.abc import AsyncIterator, Sequence
from random import Random

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.departures import tests_only_in
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.key_swaps import Position, kin_of, named_keys, with_keys
from bird_interact.grading.twins.populating import RelatedRows
from bird_interact.profiling.domains import Domain
from bird_interact.profiling.sampling import Sampler
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates

_MOST_KEYS = 24


def _could_be_a_key(constant: str, domain: Domain) -> bool:
    if domain.shape != "number":
        return constant in domain.seen
    return constant.isdecimal() and len(constant) < 19 and domain.numbers[0] <= int(constant) <= domain.last_key


def _own_keys(drafter: Drafter, answer: Predicates) -> dict[frozenset[Position], list[Cell]]:
    """By the columns that hold such keys."""
    sample, found = drafter.sample, dict[frozenset[Position], dict[Cell, None]]()
    for test in (answer.tests[at] for at in tests_only_in(answer, drafter.predicates)):
        for sampled, at in filter(None, map(sample.column, test.places)):
            kin = frozenset(kin_of((sampled, at), sample))
            is_a_key = len(kin) > 1 or (at,) == sampled.at(sampled.table.primary_key)
            if is_a_key and not sampled.domains[at].is_time:
                keys = [constant for constant in test.constants if _could_be_a_key(constant, sampled.domains[at])]
                found.setdefault(kin, {}).update(dict.fromkeys(keys))
    return {kin: list(keys) for kin, keys in found.items() if keys}


async def with_its_keys(
    sampler: Sampler, drafter: Drafter, answer: Predicates, drafts: Sequence[Draft]
) -> AsyncIterator[Draft]:
    """Each key goes to a row that passes, and all at once to rows of these drafts."""
    if not (listed := _own_keys(drafter, answer)):
        return
    alone = await drafter.made(sampler, drafter.around, {}, 1, False)
    for kin, keys in listed.items():
        tests = [
            test for test in drafter.predicates.tests if not kin.isdisjoint(map(drafter.sample.column, test.places))
        ]
        steady = named_keys(alone, kin).union(*(test.constants for test in tests))
        keys = [key for key in keys if key not in steady][:_MOST_KEYS]
        for draft, some in [*((alone, [key]) for key in keys), *((draft, keys) for draft in drafts)]:
            if changed := with_keys(draft, kin, some, steady):
                yield changed


def _with_row(drafter: Drafter, place: ColumnRef, name: str) -> Draft:
    chance = Random(0)
    population = drafter.with_pinned_rows(chance, is_extreme=False)
    wanted = drafter.passing(population, chance) | {place: name}
    related = RelatedRows(wanted, frozenset([place]), anchors=frozenset([drafter.sample.tables[place[0]]]))
    drafter.add_to_leaves(population, related, chance)
    return drafter.finished(population)


async def with_its_names(sampler: Sampler, drafter: Drafter, answer: Predicates) -> AsyncIterator[Draft]:
    """Each real row that only the answer names, with one row that refers to it."""
    named = []
    for test in (answer.tests[at] for at in tests_only_in(answer, drafter.predicates)):
        place = test.places[0]
        if place not in drafter.predicates.tested and (column := drafter.sample.column(place)):
            domain = column[0].domains[column[1]]
            named += [(place, text) for text in test.constants if domain.is_naming and text in domain.seen]
    for place, name in list(dict.fromkeys(named))[:_MOST_KEYS]:
        yield await drafter.made(sampler, _with_row, drafter, place, name)
