"""Examining the answers to a Management phase by the state that they leave, on the real data and on twins."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from bird_interact.core.schema import Inspection
from bird_interact.core.task import Phase
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import NOTHING, Difference, failure_on
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.grading.writes.checked_domains import checked_domains, each_takes_a_value
from bird_interact.grading.writes.counters import check_counters
from bird_interact.grading.writes.findings import Comparer, Finding, Starts, are_same, varying_columns
from bird_interact.grading.writes.ladders import imitated_tables, ruled_tables
from bird_interact.grading.writes.matching import Change, Match, MismatchError
from bird_interact.grading.writes.observer import Matches, Observed, Observer
from bird_interact.grading.writes.own_work import OwnWork, has_work_to_show
from bird_interact.grading.writes.plans import Planner, Seen, Varying
from bird_interact.grading.writes.probes import Probe
from bird_interact.grading.writes.scenarios import called_routines
from bird_interact.grading.writes.searching import Sign
from bird_interact.grading.writes.trials import StateMemory, Trials
from bird_interact.grading.writes.varying import Gap
from bird_interact.processes.compute import Compute
from bird_interact.profiling.table_sample import Sample
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import is_volatile

_MOST_SUSPECTS = 4  # on one twin


def _ran_out_of_time(found: Observed | Finding) -> bool:
    if isinstance(found, Observed):
        return found.seen.timed_out
    return found.failure is not None and found.failure.timed_out


@dataclass
class StateExaminer:
    compute: Compute
    workspace: Workspace
    phase: Phase
    stage: Stage
    memory: StateMemory
    sample: Callable[[], Awaitable[Sample]]  # of the real rows; it is read only for twins
    matches: Matches = field(default_factory=dict)
    is_answers: bool = True  # else it tries the task's own SQL, whose time is nobody's
    is_demanding: bool = True
    needs_evidence: bool = False
    with_scenarios: bool = True
    only: Sequence[Probe] = ()  # in place of a twin's usual probes

    is_slow = True

    def __post_init__(self) -> None:
        self._trials = Trials(self.workspace, self.phase, self.stage, self.memory, self.is_answers, self.sample)
        self._observer = Observer(
            self.compute, self._trials, self.matches, self.is_demanding, self.needs_evidence, self.only
        )
        self._false_alarms: Counter[Sign] = Counter()

    async def _compare(
        self, is_on_a_twin: bool, theirs: Observed, mine: Seen, again: Seen | None, other: Observed | None = None
    ) -> Finding:
        """`again` is a second run of the solution, and `other` one of the answer."""
        is_apart = self.stage.answer != self.stage.solution
        starts = (
            None if is_on_a_twin else Starts(self._trials.read_start, self._trials.read_own_start if is_apart else None)
        )
        comparer = Comparer(
            self.compute,
            theirs.planner,
            self.is_demanding,
            starts,
            self.stage.is_exact,
            other.seen if other and other.plans[1].steps == theirs.plans[1].steps else None,
            await self._trials.gap(mine, again) if again else Gap(),
        )
        finding = await comparer.finding(theirs.probes, theirs.plans, mine, again, theirs.seen)
        return replace(finding, wrote=theirs.wrote, renames=theirs.planner.found.renames, left=theirs.left)

    async def _examine_mutants(self, draft: Draft, mutants: list[tuple[str, ...]]) -> list[Finding]:
        """All in one go. If the clock may play a part, the solution runs before the first and after the last."""
        real, twin = await self._trials.effect(None), (await self._trials.start(draft)).twin
        if real.error is not None or (await self._trials.effect(twin)).error is not None:
            return [Finding() for _ in mutants]
        if not self._observer.may_branch(self.phase.sol_sql):
            await self._observer.take_as_the_solution(mutants)
        own = [self.phase.sol_sql] if self._trials.may_vary(real, True) else []
        found = await self._observer.observe_each(draft, own + mutants + own, frozenset() if own else None)
        first, last, findings = found[0], found[-1], []
        for sqls, theirs in zip(mutants, found[len(own) :], strict=False):
            if _ran_out_of_time(theirs):
                findings.append(await self._examine(draft, sqls))  # it may have been crowded out
            elif isinstance(theirs, Finding):
                findings.append(theirs)
            elif not own:
                findings.append(
                    await self._compare(True, theirs, await self._trials.solution_seen(twin, theirs.plans[0]), None)
                )
            elif (
                isinstance(first, Observed) and isinstance(last, Observed) and first.plans == theirs.plans == last.plans
            ):
                findings.append(await self._compare(True, theirs, first.seen, last.seen))
            else:
                findings.append(await self._examine(draft, sqls))
        return findings

    async def _examine(self, draft: Draft | None, sqls: tuple[str, ...], is_backwards: bool = False) -> Finding:
        """Compare what `sqls` leave with what the solution leaves, on a twin or on the real data."""
        real = await self._trials.effect(None)
        twin = (await self._trials.start(draft)).twin if draft else None
        if real.error is not None or (await self._trials.effect(twin)).error is not None:
            return Finding()

        compare, may_vary = partial(self._compare, twin is not None), self._trials.may_vary(real, twin is not None)
        varying: Varying | None = frozenset() if may_vary else None
        if isinstance(theirs := await self._observer.observe(draft, sqls, varying, is_backwards), Finding):
            return theirs
        plan = theirs.plans[0]
        finding = await compare(theirs, await self._trials.solution_seen(twin, plan), None)
        if not (finding.difference and may_vary) or finding.timed_out:
            return finding
        # Once before the answer and once after it, so that the answer's clock lies between the two.
        mine = await self._trials.solution_seen(twin, plan, is_fresh=True)
        if isinstance(between := await self._observer.observe(draft, sqls, varying), Finding):
            return between
        again = await self._trials.solution_seen(twin, plan, is_fresh=True)
        are_timed = self.is_answers and all(map(is_volatile, (self.phase.solution, "\n".join(sqls))))
        if are_timed and await asyncio.to_thread(mine.has_same_rows, again):
            await asyncio.sleep(mine.at + 1 - time.monotonic())  # a clock of whole seconds must show as one
            again = await self._trials.solution_seen(twin, plan, is_fresh=True)
        if varying := varying_columns(plan, mine, again):  # their digests must be taken anew, without those columns
            if isinstance(between := await self._observer.observe(draft, sqls, varying), Finding):
                return between
            mine = await self._trials.solution_seen(twin, between.plans[0], is_fresh=True)
            return await compare(between, mine, again if between.plans[0].steps == plan.steps else None)
        if between.plans == theirs.plans and not is_backwards:
            return await compare(between, mine, again, other=theirs)
        return await compare(theirs, mine, again, other=between)

    async def _examine_closely(self, draft: Draft, sqls: tuple[str, ...]) -> Finding:
        """Where the usual probes show no difference between rules or routines, scenarios look for one."""
        finding, real, found = await self._examine(draft, sqls), await self._trials.effect(None), self.matches.get(sqls)
        if finding.difference or finding.failure or not (finding.left and found and self.with_scenarios):
            return finding
        is_the_same = self.is_answers and found.is_of(real.change.end)  # a mutant borrows the solution's match
        has_code = not is_the_same and (
            ruled_tables(real.change, found) or imitated_tables(real.change, found) or called_routines(found)
        )
        # Catalogs are equal whatever their domains are called.
        if not (has_code or checked_domains(real.change, self.workspace.database.dialect)):
            return finding
        search = await self._trials.search(draft, found)
        twin = (await self._trials.start(draft)).twin
        if (mine := await self._trials.solution_played(twin, search.scripts[0])).error is not None:
            return finding
        if (theirs := await self._trials.played(twin, sqls, search.scripts[1], for_answer=True)).error is not None:
            return Finding(f"what the answer left cannot be tried: {theirs.error}", timed_out=theirs.timed_out)
        for suspect in itertools.islice(search.suspects(mine, theirs, self._false_alarms), _MOST_SUSPECTS):
            closer = await replace(self, only=suspect.probes)._examine(draft, sqls)
            own = [replace(probe, answer=probe.solution) for probe in suspect.probes]
            if closer.difference and await replace(self._of_the_task, only=own)._agrees_with_itself(draft):
                readings = [sql for sql in closer.checks if sql not in (probe.solution for probe in own)]
                return replace(closer, checks=(*(probe.solution for probe in own), *readings))
            self._false_alarms.update(suspect.signs)
        return finding

    async def judge(self, sql: str) -> Verdict:
        """On the real data."""
        if (error := (await self._trials.effect(None)).error) is not None:
            result = await self._trials.run(None, lambda session: session.run(sql, 0), for_answer=True)
            return Verdict("solution_broken", error) if result.error is None else Verdict.did_not_run(result)
        finding = await self._examine(None, (sql,))
        if finding.failure:
            return Verdict.did_not_run(finding.failure)
        if finding.difference:
            may_be_inherited = finding.may_be_inherited and not self.stage.is_exact
            return Verdict("wrong_state", finding.difference, may_be_inherited=may_be_inherited)
        # For a follow-up the solution and its history run anew, and the clock has then moved on.
        is_exact = finding.is_exact and not self._trials.may_vary(await self._trials.effect(None), with_history=True)
        return Verdict(
            "passed", answer_wrote=finding.wrote, renames=finding.renames, is_exact=is_exact, left=finding.left
        )

    async def change(self) -> Change:
        """The solution's, on the real data."""
        return (await self._trials.effect(None)).change

    async def changes_data(self, tables: set[str]) -> bool:
        """Whether the solution changes rows of these tables, or sets a counter, by whatever call."""
        real, own = await self._trials.effect(None), await self._of_the_task._own_work(None)
        try:
            check_counters(real.start, real.end, real.start, real.start, self.phase, True)
        except MismatchError:
            return True
        for each, left in zip(own.plan.first, own.seen.first, strict=True) if own else ():
            if each.table.name in tables and not await are_same(
                self.compute, await self._trials.read_start(each), left
            ):
                return True
        return False

    async def writes_only_as_asked(self, left: Inspection) -> Match | None:
        """The quick look at a session that has already run an answer: None unless it surely did nothing more."""
        real = await self._trials.effect(None)
        if real.error is not None or not (start := self._trials.known_start(real)):
            return None
        try:
            found = await self._observer.match(real, start, left)
            check_counters(real.start, real.end, start, left, self.phase, self.is_demanding)
        except MismatchError:
            return None
        if left.written is None or real.end.written is None:
            return None
        asked = {theirs.name for mine, theirs in found.tables if mine.name in real.end.written}
        return found if all(table.name in asked for _, table in found.tables if table.name in left.written) else None

    @property
    def _of_the_task(self) -> "StateExaminer":
        return replace(self, stage=self.stage.tasks_own, matches={}, is_answers=False)

    async def does_something(self, draft: Draft | None) -> bool:
        """Whether it shows here. A rule must refuse or fire, and a view or routine must work, or any would pass."""
        if not (await self._of_the_task._shows_its_work(draft) and await self._of_the_task._fills_its_domains(draft)):
            return False
        return await replace(self._of_the_task, needs_evidence=True)._refutes_doing_nothing(draft)

    async def _refutes_doing_nothing(self, draft: Draft | None) -> bool:
        real = await self._trials.effect(None)
        try:  # no twin need be loaded to see that it lacks a table
            await self._observer.match(real, real.start, replace(real.start, may_have_defined=False))
        except MismatchError:
            return True
        return bool((await (self._examine_closely(draft, ()) if draft else self._examine(None, ()))).difference)

    async def _fills_its_domains(self, draft: Draft | None) -> bool:
        dialect = self.workspace.database.dialect
        if not (domains := checked_domains((await self._trials.effect(None)).change, dialect)):
            return True
        if not (draft and (own := await self._own_work(draft))):
            return False
        search = await self._trials.search(draft, own.found)
        played = await self._trials.solution_played((await self._trials.start(draft)).twin, search.scripts[0])
        return played.error is None and each_takes_a_value(domains, search.taken(played), dialect)

    async def _shows_its_work(self, draft: Draft | None) -> bool:
        change = (await self._trials.effect(None)).change
        if not (has_work_to_show(change) and (own := await self._own_work(draft))):
            return True
        twin = (await self._trials.start(draft)).twin if draft else None
        uncalled = await self._trials.solution_seen(twin, replace(own.plan, calls=())) if own.may_write else None
        works = own.works(uncalled)
        if draft and twin and own.plan.calls and not works:  # as a refresh has nothing to do until rows change
            search = await self._trials.search(draft, own.found)
            played = await self._trials.solution_played(twin, search.scripts[0])
            works = played.error is None and own.works(uncalled, search.at_work(played))
        if not (works and own.takes_a_row(self.phase.request)):
            return False
        real = await self._own_work(None) if draft and (own.is_blank or own.blank_views) else own
        if real and not real.blank_views.isdisjoint(own.blank_views):
            return False
        return not (real and own.is_blank) or real.is_blank  # a table may be meant to be empty

    async def _own_work(self, draft: Draft | None) -> OwnWork | None:
        await self._observer.take_as_the_solution([])
        real, found = await self._trials.effect(None), self.matches.get(self.phase.sol_sql)
        if not found:
            return None
        start = draft and await self._trials.start(draft)
        twin, probes = (
            start.twin if start else None,
            await self._trials.probes(draft, start, real, found) if draft and start else [],
        )
        written, varying = (
            (await self._trials.effect(twin)).end.written,
            Varying() if self._trials.may_vary(real, bool(twin)) else None,
        )
        planner = Planner(self.phase, self.workspace.database.dialect, real.change, written, found)
        plan = planner.plans(probes, written, varying, bool(twin))[0]
        return OwnWork(real.change, found, probes, plan, await self._trials.solution_seen(twin, plan))

    async def signature(self, draft: Draft) -> Hashable | None:
        if (await self._trials.effect(None)).error or (
            await self._trials.effect((await self._trials.start(draft)).twin)
        ).error:
            return None
        return draft.twin if await self.does_something(draft) else NOTHING

    async def is_decided(self, draft: Draft) -> bool:
        if draft.twin not in self.memory.decided:
            self.memory.decided[draft.twin] = await self._of_the_task._agrees_with_itself(draft)
        return self.memory.decided[draft.twin]

    async def _agrees_with_itself(self, draft: Draft) -> bool:
        """The solution does, when it meets the rows in the opposite order."""
        await self._observer.take_as_the_solution([])
        finding = await self._examine(draft, self.phase.sol_sql, is_backwards=True)
        return not (finding.difference or finding.failure)

    async def differences(self, jobs: Sequence[tuple[Draft, str]], is_hasty: bool = False) -> list[Difference | None]:
        found: list[Difference | None] = []
        if is_hasty and not self.is_answers and len({draft.twin for draft, _ in jobs}) == 1:
            findings = await self._examine_mutants(jobs[0][0], [(sql,) for _, sql in jobs])
        else:
            findings = [await self._examine_closely(draft, (sql,)) for draft, sql in jobs]
        for (draft, _), finding in zip(jobs, findings, strict=True):
            problem = finding.failure and failure_on(draft, finding.failure)
            if finding.difference:
                problem = Difference(
                    finding.difference, finding.timed_out, finding.checks, may_be_inherited=finding.may_be_inherited
                )
            problem = problem and problem._replace(start=await self._trials.start(draft))
            found.append(problem if problem and await self.is_decided(draft) else None)
        return found
