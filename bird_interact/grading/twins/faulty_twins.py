"""Twins with the faults that a task looks for. Others keep the real data's rules, and so show nothing of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bird_interact.grading.twins.choosing import Choice, Chosen
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import NOTHING
from bird_interact.grading.twins.faults import (
    Fault,
    hints_at,
    is_named,
    possible_faults,
    speaks_of_any_fault,
    with_faults,
)
from bird_interact.profiling.sampling import Sampler
from bird_interact.sql.fault_checks import Oversights

_MOST_FAULTS_TRIED = 60
_DRAFTS_FOR_A_TRY, _DRAFTS = 2, 10
_FEWEST_TWINS, _MOST_TWINS = 3, 6  # mutants foresee few of the ways to mistake a fault


def faults_to_try(drafter: Drafter, chosen: Chosen, request: str) -> list[Fault]:
    """Those that the request hints at come first, and again last, as they may show only on top of another."""
    faults = possible_faults(drafter)
    named = [fault for fault in faults if hints_at(fault, request)]
    others = faults if chosen.is_idle or speaks_of_any_fault(request) else []
    return list(dict.fromkeys(named + others))[:_MOST_FAULTS_TRIED] + (named if others else [])


@dataclass
class FaultyTwins:
    sampler: Sampler
    drafter: Drafter
    choice: Choice  # nothing is chosen yet, and the mutants are alive
    request: str

    async def added_to(self, chosen: Chosen, faults: list[Fault], oversights: Oversights) -> Chosen:
        """A fault stays only if it alone shows one of the oversights."""
        unseen = await self._survivors(chosen.drafts, [*oversights.of_searches, *oversights.of_precautions])
        if not (unseen or chosen.is_idle):
            return chosen
        clean = [await self._clean(seed) for seed in range(_DRAFTS_FOR_A_TRY)]
        unseen, found, shown = await self._survivors(clean, unseen), list[Fault](), list[str]()
        for fault in faults:
            is_new = all(other.table != fault.table or other.columns != fault.columns for other in found)
            counts_precautions = chosen.is_idle or is_named(self.drafter, fault, self.request)
            asked = [sql for sql in unseen if counts_precautions or sql in oversights.of_searches]
            is_anything_welcome = chosen.is_idle and not found  # its search may stand in a view that it reads
            if fault in found or not ((asked or is_anything_welcome) and (is_new or hints_at(fault, self.request))):
                continue
            drafts = [await self._faulty(draft, [*found, fault], seed) for seed, draft in enumerate(clean)]
            left = await self._survivors(drafts, asked)
            if len(left) < len(asked) or (is_anything_welcome and await self._show_something(drafts)):
                found.append(fault)
                shown += [sql for sql in asked if sql not in left]
                unseen = [sql for sql in unseen if sql not in shown]
        return await self._with_twins(chosen, found, shown, clean) if found else chosen

    async def _with_twins(self, chosen: Chosen, faults: list[Fault], shown: list[str], clean: list[Draft]) -> Chosen:
        choice = self.choice
        choice.alive = shown + await self._survivors(chosen.drafts, choice.alive)
        choice.results = {await choice.examiner.signature(draft) for draft in chosen.drafts} - {None} or {NOTHING}
        choice.shows_added_rows = True  # not worth asking: no real row has such a fault
        for seed in range(_DRAFTS):
            draft = await self._faulty(clean[seed] if seed < len(clean) else await self._clean(seed), faults, seed)
            if (signature := await choice.examiner.signature(draft)) in (None, NOTHING):
                continue
            if not await choice.consider(draft, signature) and len(choice.kills) < _FEWEST_TWINS:
                await choice.take_if_fair(draft, signature)
            if len(choice.kills) >= (_MOST_TWINS if choice.alive else _FEWEST_TWINS):
                break
        if not (drafts := [draft for draft, _ in choice.kills]):
            return chosen
        return replace(
            chosen, drafts=chosen.drafts + drafts, is_varied=choice.is_varied, shows_added_rows=True, faults=faults
        )

    async def _show_something(self, drafts: list[Draft]) -> bool:
        return any([await self.choice.examiner.signature(draft) not in (None, NOTHING) for draft in drafts])

    async def _clean(self, seed: int) -> Draft:
        return await self.drafter.made(self.sampler, self.drafter.draft, seed + 1)

    async def _faulty(self, draft: Draft, faults: list[Fault], seed: int) -> Draft:
        return await self.drafter.made(self.sampler, with_faults, self.drafter, draft, faults, seed)

    async def _survivors(self, drafts: Sequence[Draft], mutants: list[str]) -> list[str]:
        for draft in drafts:
            if mutants and await self.choice.examiner.signature(draft) is not None:
                mutants = await self.choice.survivors(draft, mutants)
        return mutants
