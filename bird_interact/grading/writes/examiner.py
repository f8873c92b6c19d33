"""Examining the answers to a Management phase by the state that they leave, on the real data and on twins."""

import contextlib
import re
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

from bird_interact.core.database import State
from bird_interact.core.errors import SolutionTroubleError, TooHeavyError
from bird_interact.core.ports import Session, inspect_lazily
from bird_interact.core.results import Result
from bird_interact.core.schema import Catalog, Inspection
from bird_interact.core.task import Phase
from bird_interact.core.twin import Twin
from bird_interact.grading.solutions import TOO_SLOW
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import NOTHING, Difference, failure_on, replay_on_twin
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.grading.writes.contents import Contents, read_contents
from bird_interact.grading.writes.findings import Comparer, Finding, Starts, varying_columns
from bird_interact.grading.writes.matching import Change, Match, MismatchError, Terms
from bird_interact.grading.writes.own_work import OwnWork, has_work_to_show
from bird_interact.grading.writes.plans import Plan, Planner, Readback, Seen, Varying, look
from bird_interact.grading.writes.probes import Probe, Prober
from bird_interact.grading.writes.side_effects import check_counters, match_and_check
from bird_interact.processes.compute import Compute
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import first_word, is_volatile, is_volatile_history, split, without_comments, words

T = TypeVar("T")
Matches = dict[tuple[str, ...], Match]  # by the answer, so that its definitions are paired once and not on each twin

_ROW_CHANGES = ("insert", "update", "delete", "merge", "truncate", "replace", "with", "do", "call", "select")
_PROCEDURAL = re.compile(r"do\b|create\s+(or\s+replace\s+)?(function|procedure)\b", re.IGNORECASE)
_NEW_TRIGGER = re.compile(r"create\s+(or\s+replace\s+|constraint\s+)*trigger\b", re.IGNORECASE)
# With the ways in which a quoted body can spell such a word unseen.
_MAY_DEFINE = re.compile(r"\b(create|alter|drop|execute|grant|revoke|comment)\b|\\|u&|'\s*[\r\n]\s*'", re.IGNORECASE)
_REMEMBERED_READINGS = 8
_LIGHT = 10_000  # characters that an answer defines beyond the solution; past them, pairing leaves the event loop


@dataclass(frozen=True)
class _Effect:
    """The solution's, on one twin or on the real data. Only there are the catalogs read."""

    error: str | None
    start: Inspection
    end: Inspection

    @cached_property
    def change(self) -> Change:
        return Change(self.start.catalog, self.end.catalog if self.end.may_have_defined else self.start.catalog)

    @cached_property
    def has_volatile_code(self) -> bool:
        return is_volatile(self.change.end.code)


@dataclass(frozen=True)
class _Observed:
    planner: Planner
    probes: list[Probe]
    plans: tuple[Plan, Plan]
    seen: Seen
    wrote: bool
    left: Inspection


Observer = Callable[[tuple[str, ...], Session], Awaitable[_Observed | Finding]]


@dataclass
class StateMemory:
    """What the solution does on each twin. None stands for the real data."""

    effects: dict[Twin | None, _Effect] = field(default_factory=dict)
    seen: dict[Twin | None, dict[tuple[Plan, bool], Seen]] = field(default_factory=dict)
    starts: dict[Twin, Draft] = field(default_factory=dict)
    decided: dict[Twin, bool] = field(default_factory=dict)
    probes: dict[Twin, dict[Hashable, list[Probe]]] = field(default_factory=dict)

    def only(self, twins: Sequence[Twin]) -> "StateMemory":
        starts = {twin: self.starts[twin] for twin in twins if twin in self.starts}
        kept = {*twins, *(start.twin for start in starts.values())}
        return StateMemory(
            {twin: effect for twin, effect in self.effects.items() if twin in kept or twin is None},
            {twin: seen for twin, seen in self.seen.items() if twin in kept},
            starts,
            {twin: is_decided for twin, is_decided in self.decided.items() if twin in kept},
        )


def _ran_out_of_time(found: _Observed | Finding) -> bool:
    if isinstance(found, _Observed):
        return found.seen.timed_out
    return found.failure is not None and found.failure.timed_out


def _size(catalog: Catalog) -> int:
    things = len(catalog.routines) + len(catalog.definitions) + sum(len(table.columns) for table in catalog.tables)
    return len(catalog.code) + 50 * things


async def _run(session: Session, sqls: Sequence[str]) -> Result:
    """What is read afterwards is what any later connection would find."""
    result = Result()
    for sql in sqls:
        if (result := await session.run(sql, 0)).error is not None:
            return result
    await session.start_afresh()
    return result


@dataclass
class StateExaminer:
    compute: Compute
    workspace: Workspace
    phase: Phase
    stage: Stage
    memory: StateMemory
    matches: Matches = field(default_factory=dict)
    is_answers: bool = True  # else it tries the task's own SQL, whose time is nobody's
    is_demanding: bool = True
    needs_evidence: bool = False

    is_slow = True

    async def _trial(self, twin: Twin | None, work: Callable[[Session], Awaitable[T]], for_answer: bool) -> T:
        state = self.stage.answer if for_answer else self.stage.solution
        use = self.workspace.try_answer if for_answer and self.is_answers else self.workspace.use
        if twin is None:
            return await use(state, lambda sandbox: sandbox.trial(work))

        async def after_history(session: Session) -> T:
            await replay_on_twin(session, state.history)
            return await work(session)

        return await use(State(()), lambda sandbox: sandbox.trial_on_twin(twin, after_history))

    async def _solution_trial(self, twin: Twin | None, work: Callable[[Session], Awaitable[T]]) -> T:
        blames, timeouts = self.workspace.blames, self.workspace.timeouts
        outcome = await self._trial(twin, work, for_answer=False)
        if twin is None and self.workspace.timeouts > timeouts:
            raise SolutionTroubleError(TOO_SLOW)
        if twin is None and self.workspace.blames > blames:
            raise SolutionTroubleError("the task's solution broke its sandbox twice")
        return outcome

    async def _effect(self, twin: Twin | None) -> _Effect:
        async def work(session: Session) -> _Effect:
            start = Inspection() if twin else await session.inspect(True)
            result = await _run(session, self.phase.sol_sql)
            end = await session.inspect(False) if twin else await inspect_lazily(session)
            return _Effect(result.error or start.error or end.error, start, end)

        if twin not in self.memory.effects:
            self.memory.effects[twin] = await self._solution_trial(twin, work)
        return self.memory.effects[twin]

    async def _solution_seen(self, twin: Twin | None, plan: Plan, runs: bool = True, is_fresh: bool = False) -> Seen:
        async def work(session: Session) -> Seen:
            await _run(session, self.phase.sol_sql if runs else ())
            return await look(session, self.workspace.database.dialect, plan)

        known = self.memory.seen.setdefault(twin, {})
        if (plan, runs) in known and not is_fresh:
            return known[plan, runs]
        seen = await self._solution_trial(twin, work)
        if len(known) < _REMEMBERED_READINGS:
            known.setdefault((plan, runs), seen)
        return seen

    async def _read_start(self, each: Readback) -> Contents:
        return (await self._solution_seen(None, Plan((each,), (), (), (), (), False), runs=False)).first[0]

    def _known_start(self, real: _Effect) -> Inspection | None:
        """What the answer's state defines, if that need not be read."""
        return real.start if self.stage.answer.history == self.stage.solution.history else self.stage.answer_start

    async def _read_own_start(self, each: Readback) -> Contents:
        async def work(session: Session) -> Contents:
            await session.start_afresh()
            return await read_contents(session, self.workspace.database.dialect, each.table, each.hashing, False)

        return await self._trial(None, work, for_answer=True)

    def _prober(self, draft: Draft, real: _Effect) -> Prober:
        database = self.workspace.database
        return Prober(
            draft, database.facts.catalog, database.dialect, self.phase.solution, self.phase.request, real.change
        )

    def _probes(self, draft: Draft, start: Draft, real: _Effect, found: Match) -> list[Probe]:
        """They depend on an answer only by what it calls things."""
        columns = [(mine.sql_name, theirs.sql_name, theirs.columns) for mine, theirs in found.tables]
        names = (
            tuple(columns),
            tuple(map(tuple, found.columns.values())),
            tuple(found.routines),
            frozenset(found.redefined),
        )
        known = self.memory.probes.setdefault(draft.twin, {})
        probes = known.get(names) or self._prober(draft, real).probes(start, found)
        if len(known) < _REMEMBERED_READINGS:
            known[names] = probes
        return probes

    async def _start(self, draft: Draft) -> Draft:
        if draft.twin not in self.memory.starts:
            self.memory.starts[draft.twin] = self._prober(draft, await self._effect(None)).start()
        return self.memory.starts[draft.twin]

    async def _match(self, real: _Effect, start: Inspection, end: Inspection) -> Match:
        """Raises `MismatchError`."""
        if (error := start.error or end.error) is not None:
            raise MismatchError(f"what the answer left cannot be read: {error}")
        answer = Change(start.catalog, end.catalog if end.may_have_defined else start.catalog)
        statements = split(self.phase.solution, self.workspace.database.dialect)
        changes_rows = any(first_word(statement) in _ROW_CHANGES for statement in statements)
        terms = Terms(
            self.phase.request,
            self.workspace.database.dialect,
            changes_rows,
            self.stage.renames,
            self._made_in_phase_1(real),
            self.needs_evidence,
            self.is_demanding,
        )
        allows_helpers = real.change.changes_behaviour or (
            self.phase.category == "Management" and bool(self.phase.sol_sql)
        )
        work = partial(match_and_check, real.change, answer, terms, allows_helpers)
        try:
            found = await self.compute.call(work) if _size(answer.end) > _size(real.change.end) + _LIGHT else work()
        except TooHeavyError as error:
            found = f"what the answer defines cannot be compared: {error}"
        if isinstance(found, str):
            raise MismatchError(found)
        return found

    def _made_in_phase_1(self, real: _Effect) -> frozenset[tuple[str, str]]:
        if self.stage.solution == self.stage.answer:
            return frozenset()
        tables = self.workspace.database.facts.catalog.tables
        old = {(table.name, column.name) for table in tables for column in table.columns}
        written = [
            table for table in real.start.catalog.tables if real.end.written is None or table.name in real.end.written
        ]
        return frozenset({(table.name, column.name) for table in written for column in table.columns} - old)

    def _may_branch(self, sqls: tuple[str, ...]) -> bool:
        """Whether what they define may depend on the rows. Only procedural code that defines something can do that."""
        database = self.workspace.database
        for sql in (*self.stage.answer.history, *sqls):
            for statement in split(without_comments(sql, database.dialect), database.dialect):
                head = _PROCEDURAL.match(statement)
                if head and _MAY_DEFINE.search(statement, head.end()):
                    return True
        return any("execute" in words(each.definition) for each in database.facts.catalog.routines)

    async def _observer(
        self, draft: Draft | None, varying: Varying | None, untouched: dict[Readback, Contents] | None = None
    ) -> Observer:
        """It runs an answer, pairs what that defined with the solution's, and reads and probes what it left."""
        start = draft and await self._start(draft)
        real, effect = await self._effect(None), await self._effect(start.twin if start else None)
        dialect, planned = self.workspace.database.dialect, dict[object, tuple[Plan, Plan]]()

        async def observe(sqls: tuple[str, ...], session: Session) -> _Observed | Finding:
            found = self.matches.get(sqls) if draft else None
            before = self._known_start(real) or (real.start if found else await session.inspect(True))
            if (result := await _run(session, sqls)).error is not None:
                return Finding(failure=result)
            wrote = session.may_have_written
            is_reread = bool(sqls) and (not found or self._may_branch(sqls))
            left = await inspect_lazily(session) if is_reread else await session.inspect(False)
            left = left if sqls else replace(left, may_have_defined=False)  # only its history did
            if found and is_reread and left.may_have_defined and not found.is_of(left.catalog):
                return Finding("the answer defines something else than it did on other rows")
            try:
                found = self.matches[sqls] = found or await self._match(real, before, left)
                if not draft:
                    check_counters(real.start, real.end, before, left, self.phase, self.is_demanding)
            except MismatchError as error:
                return Finding(str(error))
            probes = self._probes(draft, start, real, found) if draft and start else []
            planner = Planner(self.phase, dialect, real.change, effect.end.written, found)
            alike = id(found), left.written  # mutants share the solution's match
            if alike not in planned:
                planned[alike] = planner.plans(probes, left.written, varying, draft is not None)
            plans = planned[alike]
            seen = await look(session, dialect, plans[1], untouched)
            return _Observed(planner, probes, plans, seen, wrote, replace(left, catalog=found.catalog))

        return observe

    async def _observe(
        self, draft: Draft | None, sqls: tuple[str, ...], varying: Varying | None, is_backwards: bool = False
    ) -> _Observed | Finding:
        twin = (await self._start(draft)).twin if draft else None
        if twin and is_backwards:
            twin = replace(twin, backwards=True)
        return await self._trial(twin, partial(await self._observer(draft, varying), sqls), for_answer=True)

    async def _observe_each(
        self, draft: Draft, answers: list[tuple[str, ...]], varying: Varying | None
    ) -> list[_Observed | Finding]:
        """The task's own SQL, on one load of the twin for as long as the engine can rewind it."""
        observe, twin = await self._observer(draft, varying, {}), (await self._start(draft)).twin
        found: list[_Observed | Finding] = []

        async def work(session: Session) -> None:
            while len(found) < len(answers):
                await replay_on_twin(session, self.stage.answer.history)
                found.append(await observe(answers[len(found)], session))
                if len(found) < len(answers) and not await session.rewind():
                    return

        while len(found) < len(answers):
            await self.workspace.use(State(()), lambda sandbox: sandbox.trial_on_twin(twin, work))
        return found

    def _may_vary(self, real: _Effect, is_on_a_twin: bool) -> bool:
        # On the real data the history ran once. On a twin it runs anew each time.
        sql = (*(self.stage.solution.history if is_on_a_twin else ()), *self.phase.sol_sql)
        return is_volatile_history(sql, self.workspace.database) or real.has_volatile_code

    async def _compare(
        self, is_on_a_twin: bool, theirs: _Observed, mine: Seen, again: Seen | None, other: _Observed | None = None
    ) -> Finding:
        """`again` is a second run of the solution, and `other` one of the answer."""
        is_apart = self.stage.answer != self.stage.solution
        starts = None if is_on_a_twin else Starts(self._read_start, self._read_own_start if is_apart else None)
        comparer = Comparer(
            self.compute,
            theirs.planner,
            self.is_demanding,
            starts,
            other.seen if other and other.plans[1].steps == theirs.plans[1].steps else None,
        )
        finding = await comparer.finding(theirs.probes, theirs.plans, mine, again, theirs.seen)
        return replace(finding, wrote=theirs.wrote, renames=theirs.planner.found.renames, left=theirs.left)

    async def _examine_mutants(self, draft: Draft, mutants: list[tuple[str, ...]]) -> list[Finding]:
        """All in one go. If the clock may play a part, the solution runs before the first and after the last."""
        real, twin = await self._effect(None), (await self._start(draft)).twin
        if real.error is not None or (await self._effect(twin)).error is not None:
            return [Finding() for _ in mutants]
        if not self._may_branch(self.phase.sol_sql):
            await self._take_as_the_solution(mutants)
        own = [self.phase.sol_sql] if self._may_vary(real, True) else []
        found = await self._observe_each(draft, own + mutants + own, frozenset() if own else None)
        first, last, findings = found[0], found[-1], []
        for sqls, theirs in zip(mutants, found[len(own) :], strict=False):
            if _ran_out_of_time(theirs):
                findings.append(await self._examine(draft, sqls))  # it may have been crowded out
            elif isinstance(theirs, Finding):
                findings.append(theirs)
            elif not own:
                findings.append(
                    await self._compare(True, theirs, await self._solution_seen(twin, theirs.plans[0]), None)
                )
            elif (
                isinstance(first, _Observed)
                and isinstance(last, _Observed)
                and first.plans == theirs.plans == last.plans
            ):
                findings.append(await self._compare(True, theirs, first.seen, last.seen))
            else:
                findings.append(await self._examine(draft, sqls))
        return findings

    async def _examine(self, draft: Draft | None, sqls: tuple[str, ...], is_backwards: bool = False) -> Finding:
        """Compare what `sqls` leave with what the solution leaves, on a twin or on the real data."""
        real = await self._effect(None)
        twin = (await self._start(draft)).twin if draft else None
        if real.error is not None or (await self._effect(twin)).error is not None:
            return Finding()

        compare, may_vary = partial(self._compare, twin is not None), self._may_vary(real, twin is not None)
        varying: Varying | None = frozenset() if may_vary else None
        if isinstance(theirs := await self._observe(draft, sqls, varying, is_backwards), Finding):
            return theirs
        plan = theirs.plans[0]
        finding = await compare(theirs, await self._solution_seen(twin, plan), None)
        if not (finding.difference and may_vary) or finding.timed_out:
            return finding
        # Once before the answer and once after it, so that the answer's clock lies between the two.
        mine = await self._solution_seen(twin, plan, is_fresh=True)
        if isinstance(between := await self._observe(draft, sqls, varying), Finding):
            return between
        again = await self._solution_seen(twin, plan, is_fresh=True)
        if varying := varying_columns(plan, mine, again):  # their digests must be taken anew, without those columns
            if isinstance(between := await self._observe(draft, sqls, varying), Finding):
                return between
            mine = await self._solution_seen(twin, between.plans[0], is_fresh=True)
            return await compare(between, mine, again if between.plans[0].steps == plan.steps else None)
        if between.plans == theirs.plans and not is_backwards:
            return await compare(between, mine, again, other=theirs)
        return await compare(theirs, mine, again, other=between)

    async def judge(self, sql: str) -> Verdict:
        """On the real data."""
        if (error := (await self._effect(None)).error) is not None:
            result = await self._trial(None, lambda session: session.run(sql, 0), for_answer=True)
            return Verdict("solution_broken", error) if result.error is None else Verdict.did_not_run(result)
        finding = await self._examine(None, (sql,))
        if finding.failure:
            return Verdict.did_not_run(finding.failure)
        if finding.difference:
            may_be_inherited = finding.may_be_inherited and not self.stage.is_exact
            return Verdict("wrong_state", finding.difference, may_be_inherited=may_be_inherited)
        return Verdict(
            "passed", answer_wrote=finding.wrote, renames=finding.renames, is_exact=finding.is_exact, left=finding.left
        )

    async def writes_only_as_asked(self, left: Inspection) -> Match | None:
        """The quick look at a session that has already run an answer: None unless it surely did nothing more."""
        real = await self._effect(None)
        if real.error is not None or not (start := self._known_start(real)):
            return None
        try:
            found = await self._match(real, start, left)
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
        if not await self._of_the_task._shows_its_work(draft):
            return False
        examiner = replace(self._of_the_task, needs_evidence=True)
        return all([await examiner._is_wrong(draft, sqls) for sqls in await self._idle_answers()])

    async def _is_wrong(self, draft: Draft | None, sqls: tuple[str, ...]) -> bool:
        finding = await self._examine(draft, sqls)
        return bool(finding.difference or (sqls and finding.failure))

    async def _idle_answers(self) -> list[tuple[str, ...]]:
        """Nothing at all and, where the solution does more than to add a trigger, all but that."""
        change, statements = (
            (await self._effect(None)).change,
            split(self.phase.solution, self.workspace.database.dialect),
        )
        rest = tuple(statement for statement in statements if not _NEW_TRIGGER.match(statement))
        columns = [sum(len(table.columns) for table in side.tables) for side in (change.start, change.end)]
        does_more = columns[0] != columns[1] or any(first_word(statement) in _ROW_CHANGES for statement in rest)
        return [(), rest] if does_more and len(rest) < len(statements) else [()]

    async def _shows_its_work(self, draft: Draft | None) -> bool:
        change = (await self._effect(None)).change
        if not (has_work_to_show(change) and (own := await self._own_work(draft))):
            return True
        twin = (await self._start(draft)).twin if draft else None
        uncalled = await self._solution_seen(twin, replace(own.plan, calls=())) if own.may_write else None
        if not own.works(uncalled):
            return False
        real = await self._own_work(None) if draft and own.is_blank else None
        return not real or real.is_blank  # a table may be meant to be empty

    async def _own_work(self, draft: Draft | None) -> OwnWork | None:
        await self._take_as_the_solution([])
        real, found = await self._effect(None), self.matches.get(self.phase.sol_sql)
        if not found:
            return None
        start = draft and await self._start(draft)
        twin, probes = start.twin if start else None, self._probes(draft, start, real, found) if draft and start else []
        written, varying = (
            (await self._effect(twin)).end.written,
            Varying() if self._may_vary(real, bool(twin)) else None,
        )
        planner = Planner(self.phase, self.workspace.database.dialect, real.change, written, found)
        plan = planner.plans(probes, written, varying, bool(twin))[0]
        return OwnWork(real.change, found, probes, plan, await self._solution_seen(twin, plan))

    async def signature(self, draft: Draft) -> Hashable | None:
        if (await self._effect(None)).error or (await self._effect((await self._start(draft)).twin)).error:
            return None
        return draft.twin if await self.does_something(draft) else NOTHING

    async def _take_as_the_solution(self, answers: list[tuple[str, ...]]) -> None:
        """They call all things as it does, so what they define need not be read."""
        real, own = await self._effect(None), self.phase.sol_sql
        with contextlib.suppress(MismatchError):  # then it is found again, as a difference
            self.matches[own] = self.matches.get(own) or await self._match(real, real.start, real.end)
            self.matches.update(dict.fromkeys(answers, self.matches[own]))

    async def is_decided(self, draft: Draft) -> bool:
        if draft.twin not in self.memory.decided:
            examiner = self._of_the_task
            await examiner._take_as_the_solution([])
            finding = await examiner._examine(draft, self.phase.sol_sql, is_backwards=True)
            self.memory.decided[draft.twin] = not (finding.difference or finding.failure)
        return self.memory.decided[draft.twin]

    async def differences(self, jobs: Sequence[tuple[Draft, str]], is_hasty: bool = False) -> list[Difference | None]:
        found: list[Difference | None] = []
        if is_hasty and not self.is_answers and len({draft.twin for draft, _ in jobs}) == 1:
            findings = await self._examine_mutants(jobs[0][0], [(sql,) for _, sql in jobs])
        else:
            findings = [await self._examine(draft, (sql,)) for draft, sql in jobs]
        for (draft, _), finding in zip(jobs, findings, strict=True):
            problem = finding.failure and failure_on(draft, finding.failure)
            if finding.difference:
                problem = Difference(finding.difference, finding.timed_out, finding.checks)
            problem = problem and problem._replace(start=await self._start(draft))
            found.append(problem if problem and await self.is_decided(draft) else None)
        return found
