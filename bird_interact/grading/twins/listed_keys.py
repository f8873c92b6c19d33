"""Twins on which the keys that only an answer names belong to other rows, so that a list of keys does no work."""

from collections.abc import AsyncIterator, Sequence

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.departures import tests_only_in
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.key_swaps import Position, kin_of, named_keys, with_keys
from bird_interact.profiling.domains import Domain
from bird_interact.profiling.sampling import Sampler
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
            if at in sample.key_columns(sampled) and not sampled.domains[at].is_time:
                keys = [constant for constant in test.constants if _could_be_a_key(constant, sampled.domains[at])]
                found.setdefault(frozenset(kin_of((sampled, at), sample)), {}).update(dict.fromkeys(keys))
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
