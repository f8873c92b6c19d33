"""Choosing, from many drafts, the few twins that tell a solution from its mutants. Only counts bound the search."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

from bird_interact.core.twin import Twin
from bird_interact.grading.twins.contests import contest
from bird_interact.grading.twins.cut_drafts import in_one_family
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import NOTHING, Examiner
from bird_interact.grading.twins.faults import Fault
from bird_interact.grading.twins.guards import with_other_guards
from bird_interact.profiling.sampling import Sampler

_MOST_DRAFTS = 40
_MOST_FAILURES = 6
_PATIENCE = 9  # drafts in a row that tell nothing new
_SHORT_PATIENCE = 4  # where each draft costs much
_LONG_PATIENCE = 24  # where each draft shows one winner, and so tells little
_LEAST_PATIENCE = 2  # once only finer mutants are left, most of which are the same query
_MILD_PATIENCE = 2  # after so many, every other draft has extreme numbers
_MOST_TWINS = 8
_FAILING_DRAFTS = 4
_CONTESTS, _MOST_UPSETS = 60, 6
_SLOW_CONTESTS, _SLOW_MEASURES = 15, 8
_OF_A_MIDDLE = ("avg", "median", "percentile_cont", "percentile_disc")
_REAL_SHARES = (0.98, 0.8, 0.5)
_DIFFERENT_RESULTS = 2  # then no constant answer can pass


@dataclass(frozen=True)
class Chosen:
    drafts: list[Draft]
    is_varied: bool = False  # the solution's results on them differ, so no constant passes
    keeps_children: bool = True
    shows_added_rows: bool = True  # else the real rows' keys could be listed
    is_filled: bool = True  # else the solution fails once the task's blank tables and columns have values
    unmet_rule: str = ""  # one of the solution's that they do not tell from a stub
    faults: Sequence[Fault] = ()  # that some of them have, though no real row does
    refuted: frozenset[str] = frozenset()  # mutants that they are known to refuse; it only saves time

    @property
    def is_idle(self) -> bool:
        return all(draft.is_idle for draft in self.drafts)


@dataclass
class Choice:
    examiner: Examiner
    is_loadable: Callable[[Draft], Awaitable[bool]]
    alive: list[str]
    rivals: Sequence[str]
    kills: list[tuple[Draft, list[str]]] = field(default_factory=list)
    results: set[Hashable] = field(default_factory=set)
    shows_added_rows: bool = False  # so no list of the real rows' keys passes
    refuted: dict[Twin, set[str]] = field(default_factory=dict)

    @classmethod
    def among(
        cls,
        mutants: tuple[list[str], list[str]],
        rivals: Sequence[str],
        examiner: Examiner,
        is_loadable: Callable[[Draft], Awaitable[bool]],
    ) -> "Choice":
        alive = [sql for sql in dict.fromkeys(mutants[0] + mutants[1]) if sql not in rivals]
        return cls(examiner, is_loadable, alive, rivals)

    @property
    def is_varied(self) -> bool:
        return len(self.results) >= _DIFFERENT_RESULTS

    async def survivors(self, draft: Draft, mutants: Sequence[str]) -> list[str]:
        found = await self.examiner.differences([(draft, sql) for sql in mutants], is_hasty=True)
        sure = [sql for sql, each in zip(mutants, found, strict=True) if each and each.is_sure and not each.timed_out]
        self.refuted.setdefault(draft.twin, set()).update(sure)
        return [sql for sql, difference in zip(mutants, found, strict=True) if difference is None]

    async def spares_rivals(self, draft: Draft) -> bool:
        return len(await self.survivors(draft, self.rivals)) == len(self.rivals)

    async def can_judge(self, draft: Draft) -> bool:
        return await self.examiner.is_decided(draft) and await self.is_loadable(draft)

    async def consider(self, draft: Draft, signature: Hashable) -> bool:
        """Take the draft if it tells something new."""
        if not await self.spares_rivals(draft):
            return False
        alive = await self.survivors(draft, self.alive)
        real = draft.without(row for row in draft.rows if not row.is_kept)
        shows_added_rows = self.shows_added_rows or await self.examiner.signature(real) != signature
        is_wanted = len(alive) < len(self.alive) or not (self.is_varied or signature in self.results)
        is_wanted |= shows_added_rows != self.shows_added_rows
        if not (is_wanted and await self.can_judge(draft)):
            return False
        self.kills.append(
            (replace(draft, is_idle=signature == NOTHING), [sql for sql in self.alive if sql not in alive])
        )
        self.alive, self.shows_added_rows = alive, shows_added_rows
        self.results.add(signature)
        return True

    async def take_if_fair(self, draft: Draft, signature: Hashable) -> bool:
        """Whether or not it refutes a mutant."""
        if not (await self.spares_rivals(draft) and await self.can_judge(draft)):
            return False
        self.kills.append((replace(draft, is_idle=signature == NOTHING), []))
        self.results.add(signature)
        return True

    async def take_if_it_runs(self, draft: Draft) -> bool:
        signature = await self.examiner.signature(draft)
        return signature is not None and await self.take_if_fair(draft, signature)

    async def take_one_changed(self, change: Callable[[Draft], Draft | None]) -> None:
        for draft in filter(None, (change(each) for each, _ in self.kills[:_DIFFERENT_RESULTS])):
            if await self.take_if_it_runs(draft):
                return

    async def take_a_lone_row(self, sampler: Sampler, drafter: Drafter) -> None:
        """Among several rows, none is just at the mean or the median. One row is, and so tells `>` from `>=`."""
        predicates = drafter.predicates
        if self.alive and self.kills and predicates.tests_groups and not predicates.words.isdisjoint(_OF_A_MIDDLE):
            draft = await drafter.made(sampler, drafter.around, {}, 1, False)
            if (signature := await self.examiner.signature(draft)) is not None:
                await self.consider(draft, signature)

    async def take_a_family(self, sampler: Sampler, drafter: Drafter) -> None:
        if drafter.predicates.cuts_in_a_routine and self.kills:
            await self.take_if_it_runs(await drafter.made(sampler, in_one_family, drafter, drafter.predicates.cut))

    async def take_guards(self, sampler: Sampler, drafter: Drafter) -> None:
        for unchecked in await asyncio.to_thread(with_other_guards, drafter):
            await self.take_if_it_runs(await drafter.checked(sampler, unchecked))

    async def take_turning_points(self, sampler: Sampler, drafter: Drafter) -> None:
        """A yes hides every slip beside the row that makes it. So one twin has that row alone, and two lack it."""
        alone = await drafter.made(sampler, drafter.around, {}, 1, False)
        if (passing := await self.examiner.signature(alone)) is None:
            return
        taken = [(alone, passing)]
        for seed in range(_FAILING_DRAFTS):
            draft = await drafter.made(sampler, drafter.near_misses, seed)
            if (signature := await self.examiner.signature(draft)) not in (None, passing):
                taken.append((draft, signature))
        for draft, signature in taken[:3]:
            await self.take_if_fair(draft, signature)

    async def take_upsets(self, sampler: Sampler, drafter: Drafter, measures: Sequence[str]) -> None:
        """The contests whose winner would lose by the most other measures. Those refute unforeseen ones too."""
        is_slow = self.examiner.is_slow
        measures = measures[:_SLOW_MEASURES] if is_slow else measures
        upsets: list[tuple[Draft, set[str]]] = []
        for seed in range(_SLOW_CONTESTS if is_slow else _CONTESTS):
            draft = await drafter.made(sampler, contest, drafter, seed)
            if await self.examiner.signature(draft) in (None, NOTHING) or not await self.can_judge(draft):
                continue
            killed = set(measures) - set(await self.survivors(draft, measures))
            if killed and await self.spares_rivals(draft):
                upsets.append((draft, killed))
        times_killed: Counter[str] = Counter()
        for _ in range(min(_MOST_UPSETS, len(upsets))):
            best = max(upsets, key=lambda upset: sum(0.1 ** times_killed[sql] for sql in sorted(upset[1])))
            upsets.remove(best)
            times_killed.update(best[1])
            self.kills.append((best[0], []))
            self.results.add(await self.examiner.signature(best[0]))

    async def take_real_rows(self, drafter: Drafter) -> None:
        """What no draft could make happen, they may show. One result alone would tell no constant from the solution."""
        found: dict[Hashable, Draft] = {}
        for share in _REAL_SHARES:
            draft = await asyncio.to_thread(drafter.thinned, share)
            if (signature := await self.examiner.signature(draft)) in (None, NOTHING):
                break
            if signature not in found and await self.can_judge(draft):
                found[signature] = draft
        if len(self.results) + len(found) >= _DIFFERENT_RESULTS:
            self.kills += [(draft, []) for draft in found.values()]
            self.results |= found.keys()

    async def drop_the_needless(self) -> None:
        """A later twin may do an earlier one's work. The first two differ in their results, and stay."""
        for draft, killed in self.kills[_DIFFERENT_RESULTS:-1]:
            at = next(at for at, (other, _) in enumerate(self.kills) if other is draft)
            left = killed
            for later, _ in self.kills[at + 1 :]:
                left = await self.survivors(later, left)
            if killed and not left:
                del self.kills[at]
                self.kills[at][1].extend(killed)


async def choose(
    sampler: Sampler,
    drafter: Drafter,
    examiner: Examiner,
    mutants: tuple[list[str], list[str]],
    rivals: Sequence[str],
    is_loadable: Callable[[Draft], Awaitable[bool]],
    measures: Sequence[str] = (),
) -> Chosen:
    """`rivals` follow the request where the solution does not. No twin may tell them from it.

    `measures` rank by other figures than the one that the solution hides.
    """
    choice = Choice.among(mutants, rivals, examiner, is_loadable)
    choice.shows_added_rows = examiner.is_slow  # not worth asking, where each draft costs much
    empty: list[Draft] = []
    seen: set[Hashable] = set()
    idle = failures = 0
    keen_patience = (
        _SHORT_PATIENCE if examiner.is_slow else _LONG_PATIENCE if drafter.predicates.cut == 1 else _PATIENCE
    )
    for seed in range(_MOST_DRAFTS):
        is_extreme = seed % 2 == 1 and (idle >= _MILD_PATIENCE or len(empty) > 2 * _MILD_PATIENCE)
        # A table that the solution does not read may be what the schema refuses.
        draft = await drafter.made(sampler, drafter.draft, seed, is_extreme, failures % 2 == 0)
        signature = await examiner.signature(draft)
        seen.add(signature)
        if signature is None:
            failures += 1
        elif signature == NOTHING:
            empty.append(draft)
        elif await choice.consider(draft, signature):
            idle = 0
        elif choice.is_varied or await examiner.is_decided(draft):
            idle += 1
        is_telling = choice.is_varied and (choice.shows_added_rows or bool(drafter.boundaries.pinned))
        is_keen = not is_telling or not set(mutants[0]).isdisjoint(choice.alive)
        patience = keen_patience if is_keen else _LEAST_PATIENCE
        is_done = is_telling and not choice.alive
        if is_done or idle >= patience or len(choice.kills) == _MOST_TWINS or (failures >= _MOST_FAILURES and not idle):
            break
    # A solution that looks up one row gives the same on every twin that has it, as a copied answer does.
    lacking = [draft.without(row for row in draft.rows if row.is_pinned) for draft, _ in choice.kills[:1]]
    # A yes or no may turn only when there are few rows, or none.
    fewer = [
        draft.without(draft.rows[len(draft.rows) * eighths // 8 :])
        for draft, _ in choice.kills[:1]
        for eighths in (4, 2, 1, 0)
    ]
    seeds = range(_FAILING_DRAFTS if choice.kills and not choice.is_varied else 0)
    failing = [await drafter.made(sampler, drafter.failing, seed) for seed in seeds]
    for draft in [*empty[:_PATIENCE], *lacking, *failing, *fewer]:
        if not choice.is_varied and (signature := await examiner.signature(draft)) is not None:
            await choice.consider(draft, signature)
    await choice.drop_the_needless()
    await choice.take_a_lone_row(sampler, drafter)
    await choice.take_one_changed(drafter.with_other_facts)
    await choice.take_one_changed(drafter.with_a_conflict)
    await choice.take_a_family(sampler, drafter)
    await choice.take_guards(sampler, drafter)
    if len(seen - {None}) <= _DIFFERENT_RESULTS and drafter.predicates.is_yes_or_no:
        await choice.take_turning_points(sampler, drafter)
    if measures:
        await choice.take_upsets(sampler, drafter, measures)
    if choice.results <= {NOTHING}:
        await choice.take_real_rows(drafter)
    drafts = [draft for draft, _ in choice.kills]
    if all(draft.is_extreme or draft.is_idle for draft in drafts):  # or an overflow would excuse any answer
        drafts = [replace(draft, is_extreme=False) for draft in drafts]
    refuted = frozenset(sql for draft in drafts for sql in choice.refuted.get(draft.twin, ()))
    shows_added_rows = choice.shows_added_rows or bool(drafter.boundaries.pinned)  # one row may be looked up by its key
    return Chosen(drafts, choice.is_varied, shows_added_rows=shows_added_rows, refuted=refuted)
