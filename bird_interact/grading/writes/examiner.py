"""Examining the answers to a Management phase by the state that they leave, on the real data and on twins."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from bird_interact.core.database import State
from bird_interact.core.errors import SolutionTroubleError
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.schema import Catalog, Inspection, Table
from bird_interact.core.task import Phase
from bird_interact.core.twin import TWIN_RESULT_ROWS, Twin
from bird_interact.grading.compare.accepted_results import Reading, mismatch
from bird_interact.grading.compare.quick import is_same
from bird_interact.grading.compare.tolerance import Tolerance
from bird_interact.grading.solutions import TOO_SLOW
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import NOTHING, Difference, failure_on, replay_on_twin
from bird_interact.grading.verdicts import Verdict
from bird_interact.grading.writes.contents import Layout, difference, read_contents
from bird_interact.grading.writes.matching import Match, MismatchError, match, paired_columns, renames
from bird_interact.grading.writes.probes import Probe, Prober, speaks_of_later_rows
from bird_interact.processes.compute import Compute, TooHeavyError, split_aside
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import first_word, is_volatile, words

T = TypeVar("T")

_ROW_CHANGES = ("insert", "update", "delete", "merge", "truncate", "replace", "with", "do", "call", "select")
_PLAIN_WRITES = ("insert", "update", "delete", "merge", "begin", "commit")
_DEFINING = {"execute", "alter", "drop", "table", "view", "index"}
_RAISED = "P0001"
_REMEMBERED_PLANS = 8


@dataclass(frozen=True)
class _Plan:
    """What one side is asked once its SQL has run."""

    first: tuple[Table, ...]
    probes: tuple[str, ...]
    last: tuple[Table, ...]
    odd: tuple[str, ...]


@dataclass(frozen=True)
class _Seen:
    first: list[Result]
    probes: list[Result]
    last: list[Result]
    odd: list[Result]


@dataclass(frozen=True)
class _Effect:
    result: Result
    before: Inspection
    after: Inspection


@dataclass(frozen=True)
class _Finding:
    difference: str | None = None
    failure: Result | None = None  # the answer's own error
    wrote: bool = True
    renames: tuple[tuple[str, str], ...] = ()
    checks: tuple[str, ...] = ()  # the statements that show the difference
    timed_out: bool = False  # a read or a probe did, on the answer's side


@dataclass
class StateMemory:
    """What the solution does on each twin. None stands for the real data."""

    effects: dict[Twin | None, _Effect] = field(default_factory=dict)
    seen: dict[Twin | None, dict[_Plan, _Seen]] = field(default_factory=dict)
    starts: dict[Twin, Draft] = field(default_factory=dict)
    decided: dict[Twin, bool] = field(default_factory=dict)

    def only(self, twins: Sequence[Twin]) -> "StateMemory":
        starts = {twin: self.starts[twin] for twin in twins if twin in self.starts}
        kept = {*twins, *(start.twin for start in starts.values())}
        return StateMemory(
            {twin: effect for twin, effect in self.effects.items() if twin in kept},
            {twin: seen for twin, seen in self.seen.items() if twin in kept},
            starts,
            {twin: is_decided for twin, is_decided in self.decided.items() if twin in kept},
        )


async def _run(session: Session, sqls: Sequence[str]) -> Result:
    result = Result()
    for sql in sqls:
        if (result := await session.run(sql, 0)).error is not None:
            break
    return result


async def _look(session: Session, plan: _Plan) -> _Seen:
    return _Seen(
        [await read_contents(session, relation) for relation in plan.first],
        [await session.run(sql, TWIN_RESULT_ROWS) for sql in plan.probes],
        [await read_contents(session, relation) for relation in plan.last],
        [await session.run(sql, 0) for sql in plan.odd],
    )


@dataclass
class StateExaminer:
    compute: Compute
    workspace: Workspace
    phase: Phase
    state: State
    memory: StateMemory
    is_slow = True

    async def _trial(self, twin: Twin | None, work: Callable[[Session], Awaitable[T]]) -> T:
        if twin is None:
            return await self.workspace.use(self.state, lambda sandbox: sandbox.trial(work))

        async def after_history(session: Session) -> T:
            await replay_on_twin(session, self.state.history)
            return await work(session)

        return await self.workspace.use(State(()), lambda sandbox: sandbox.trial_on_twin(twin, after_history))

    async def _effect(self, twin: Twin | None) -> _Effect:
        async def work(session: Session) -> _Effect:
            # Every twin starts with the same definitions, unless a step of the history fails on one.
            others = [] if self.state.history or not twin else [e for other, e in self.memory.effects.items() if other]
            before = others[0].before if others and others[0].before.error is None else await session.inspect()
            result = await _run(session, self.phase.sol_sql)
            return _Effect(result, before, await self._inspect(session, self.phase.sol_sql, before))

        if twin not in self.memory.effects:
            effect = await self._trial(twin, work)
            self._check_in_time(twin, [effect.result])
            self.memory.effects[twin] = effect
        return self.memory.effects[twin]

    async def _inspect(self, session: Session, sqls: Sequence[str], before: Inspection) -> Inspection:
        """Reading definitions costs more than most writes, and plain changes of rows cannot alter them."""
        statements = await split_aside("\n;\n".join(sqls), self.workspace.database.dialect)
        only_changes_rows = all(first_word(statement) in _PLAIN_WRITES for statement in statements)
        may_define = any(words(function.definition) & _DEFINING for function in before.catalog.routines)
        return await session.inspect(
            before.catalog if only_changes_rows and not may_define and not before.error else None
        )

    def _check_in_time(self, twin: Twin | None, results: Sequence[Result]) -> None:
        if twin is None and not self.state.shaped_by_agent and any(result.timed_out for result in results):
            raise SolutionTroubleError(TOO_SLOW)

    async def _solution_seen(self, twin: Twin | None, plan: _Plan, is_fresh: bool = False) -> _Seen:
        async def work(session: Session) -> _Seen:
            await _run(session, self.phase.sol_sql)
            return await _look(session, plan)

        known = self.memory.seen.setdefault(twin, {})
        if plan in known and not is_fresh:
            return known[plan]
        seen = await self._trial(twin, work)
        self._check_in_time(twin, seen.first)
        if len(known) < _REMEMBERED_PLANS:
            known.setdefault(plan, seen)
        return seen

    def _prober(self, draft: Draft) -> Prober:
        database = self.workspace.database
        dialect = database.dialect
        return Prober(draft, database.facts.catalog, dialect, self.phase.solution, self.phase.request)

    async def _start(self, draft: Draft) -> Draft:
        if draft.twin not in self.memory.starts:
            effect = await self._effect(draft.twin)
            self.memory.starts[draft.twin] = self._prober(draft).start(effect.before.catalog, effect.after.catalog)
        return self.memory.starts[draft.twin]

    async def _examine(self, draft: Draft | None, sqls: Sequence[str], is_backwards: bool = False) -> _Finding:
        """Compare what `sqls` leave with what the solution leaves, on a twin or on the real data."""
        start = draft and await self._start(draft)
        twin = start.twin if start else None
        effect, dialect = await self._effect(twin), self.workspace.database.dialect
        if effect.result.error is not None or effect.after.error is not None:
            return _Finding()
        statements = await split_aside(self.phase.solution, dialect)
        before = effect.before.catalog
        changes_rows = any(first_word(statement) in _ROW_CHANGES for statement in statements)

        async def work(session: Session) -> _Finding | tuple[Match, list[Probe], list[_Plan], _Seen, bool]:
            if (result := await _run(session, sqls)).error is not None:
                return _Finding(failure=result)
            wrote, after = session.may_have_written, await self._inspect(session, sqls, effect.before)
            if after.error is not None:
                return _Finding(f"what the answer left cannot be read: {after.error}")
            try:
                found = match(before, effect.after.catalog, after.catalog, self.phase.request, changes_rows)
            except MismatchError as error:
                return _Finding(str(error))
            probes = self._prober(draft).probes(start, before, found) if draft and start else []
            plans = _plans(found, probes, effect.after.written, after.written)
            return found, probes, plans, await _look(session, plans[1]), wrote

        outcome = await self._trial(replace(twin, backwards=True) if twin and is_backwards else twin, work)
        if isinstance(outcome, _Finding):
            return outcome
        found, probes, plans, theirs, wrote = outcome
        mine = await self._solution_seen(twin, plans[0])
        finding = await self._compare(before, found, probes, plans, (mine, None, theirs))
        if finding.difference and self._may_vary(effect.after.catalog):
            # Once before the answer and once after it, so that the answer's clock lies between the two.
            mine = await self._solution_seen(twin, plans[0], is_fresh=True)
            if isinstance(outcome := await self._trial(twin, work), _Finding):
                return outcome
            again = await self._solution_seen(twin, plans[0], is_fresh=True)
            if outcome[2] == plans and not is_backwards:
                theirs = outcome[3]
            finding = await self._compare(before, found, probes, plans, (mine, again, theirs))
        timed_out = any(result.timed_out for result in (*theirs.first, *theirs.probes, *theirs.last, *theirs.odd))
        return replace(finding, wrote=wrote, renames=renames(before, found, self.phase.request), timed_out=timed_out)

    def _may_vary(self, catalog: Catalog) -> bool:
        return is_volatile(" ".join([*self.state.history, self.phase.solution, catalog.code]))

    async def _compare(
        self,
        before: Catalog,
        found: Match,
        probes: list[Probe],
        plans: list[_Plan],
        sides: tuple[_Seen, _Seen | None, _Seen],
    ) -> _Finding:
        mine, again, theirs = sides
        early, odd = _in_turn(probes)
        pairs, old = dict(found.tables), {relation.sql_name: relation for relation in before.tables}

        async def contents(
            relation: Table, expected: Result, later: Result | None, given: Result, is_probed: bool = False
        ) -> str | None:
            if expected.error is not None:
                return None
            if given.error is not None:
                return f"{relation.name} cannot be read: {given.error}"
            layout = self._layout(old.get(relation.sql_name), relation, pairs[relation], is_probed)
            if (
                all(at == other for at, other in layout.pairs)
                and expected.fingerprint
                and expected.fingerprint == given.fingerprint
            ):
                return None
            try:
                arguments = expected, later, given, layout, self.phase.conditions
                problem = await self.compute.on_rows([expected, given], difference, *arguments)
            except TooHeavyError as error:
                problem = f"it cannot be compared: {error}"
            return problem and f"in {relation.name}, {problem}"

        for at, relation in enumerate(plans[0].first):
            if problem := await contents(
                relation, mine.first[at], again.first[at] if again else None, theirs.first[at]
            ):
                return _Finding(problem, checks=(f"SELECT * FROM {relation.sql_name}",))
        for at, probe in enumerate(early):
            is_steady = not again or is_same(mine.probes[at], again.probes[at], False) or probe.kind != "call"
            if is_steady and (problem := self._outcome(probe, mine.probes[at], theirs.probes[at])):
                return _Finding(problem, checks=_needed(early[: at + 1]))
        for at, relation in enumerate(plans[0].last):
            if problem := await contents(
                relation, mine.last[at], again.last[at] if again else None, theirs.last[at], True
            ):
                checks = (*(probe.solution for probe in early), f"SELECT * FROM {relation.sql_name}")
                return _Finding(f"after sampled calls and writes, {problem}", checks=checks)
        for at, probe in enumerate(odd):
            if problem := self._outcome(probe, mine.odd[at], theirs.odd[at]):
                return _Finding(problem, checks=(probe.solution,))
        return _Finding()

    def _layout(self, before: Table | None, mine: Table, theirs: Table, was_probed: bool) -> Layout:
        pairs = paired_columns(before, mine, theirs, self.phase.request)
        renamed = [at for at, other in pairs if mine.columns[at].name.lower() != theirs.columns[other].name.lower()]
        inserts = was_probed or "insert" in words(self.phase.solution)
        numbered = tuple(at for at, _ in pairs if inserts and mine.columns[at].is_numbered)
        old = {column.name for column in (before or mine).columns}
        is_open = was_probed and not speaks_of_later_rows(self.phase.request, self.phase.solution)
        unsaid = tuple(at for at, _ in pairs if is_open and mine.columns[at].name not in old)
        return Layout(tuple(pairs), tuple(renamed), numbered, unsaid)

    def _outcome(self, probe: Probe, mine: Result, theirs: Result) -> str | None:
        if mine.error is not None:
            is_meant = probe.kind != "call" or (mine.diagnostics or {}).get("sqlstate") == _RAISED
            is_by_type = str((mine.diagnostics or {}).get("sqlstate")).startswith("22") and probe.kind != "odd"
            if is_meant and not is_by_type and theirs.error is None:
                return f"`{probe.answer}` should fail, as in: {mine.error}"
            return None
        if theirs.error is not None:
            return None if probe.kind == "limit" else f"`{probe.answer}` fails: {theirs.error}"
        if probe.kind != "call" or mine.columns is None or is_same(mine, theirs, False):
            return None
        conditions = self.phase.conditions.model_copy(update={"order": False})
        problem = mismatch([Reading(mine)], conditions, theirs, Tolerance.NOISE)
        return problem and f"for `{probe.answer}`, {problem[1]}"

    async def judge(self, sql: str) -> Verdict:
        """On the real data."""
        effect = await self._effect(None)
        if (error := effect.result.error or effect.after.error) is not None:
            result = await self._trial(None, lambda session: session.run(sql, 0))
            return Verdict("solution_broken", error) if result.error is None else Verdict.did_not_run(result)
        finding = await self._examine(None, [sql])
        if finding.failure:
            return Verdict.did_not_run(finding.failure)
        if finding.difference:
            return Verdict("wrong_state", finding.difference)
        return Verdict("passed", answer_wrote=finding.wrote, renames=finding.renames)

    async def does_something(self, draft: Draft | None) -> bool:
        return (await self._examine(draft, [])).difference is not None

    async def signature(self, draft: Draft) -> Hashable | None:
        effect = await self._effect((await self._start(draft)).twin)
        if effect.result.error is not None or effect.after.error is not None:
            return None
        return draft.twin if await self.does_something(draft) else NOTHING

    async def is_decided(self, draft: Draft) -> bool:
        if draft.twin not in self.memory.decided:
            finding = await self._examine(draft, self.phase.sol_sql, is_backwards=True)
            self.memory.decided[draft.twin] = not (finding.difference or finding.failure)
        return self.memory.decided[draft.twin]

    async def differences(self, jobs: Sequence[tuple[Draft, str]], is_hasty: bool = False) -> list[Difference | None]:
        found = []
        for draft, sql in jobs:
            finding = await self._examine(draft, [sql])
            if finding.failure:
                problem = failure_on(draft, finding.failure)
            else:
                problem = Difference(finding.difference, finding.timed_out) if finding.difference else None
            found.append(problem if problem and await self.is_decided(draft) else None)
        return found

    async def checks(self, draft: Draft, sql: str) -> tuple[Draft, Sequence[str]]:
        return await self._start(draft), (await self._examine(draft, [sql])).checks


def _in_turn(probes: list[Probe]) -> tuple[list[Probe], list[Probe]]:
    early = [probe for probe in probes if probe.kind in ("call", "write")]
    return early, [probe for probe in probes if probe.kind in ("odd", "limit")]


def _needed(probes: list[Probe]) -> tuple[str, ...]:
    """The last of them, after the writes that lead up to it."""
    return tuple(probe.solution for probe in probes if probe.kind == "write" or probe is probes[-1])


def _plans(found: Match, probes: list[Probe], *written: frozenset[str] | None) -> list[_Plan]:
    """For the solution, and for the answer."""
    first = [
        pair
        for pair in found.tables
        if pair[0].sql_name in found.redefined
        or (pair[0].kind != "view" and any(names is None or pair[0].name in names for names in written))
    ]
    early, odd = _in_turn(probes)
    last = [pair for pair in found.tables if pair[0].kind == "table"] if early else []
    return [
        _Plan(
            tuple(pair[side] for pair in first),
            tuple((probe.solution, probe.answer)[side] for probe in early),
            tuple(pair[side] for pair in last),
            tuple((probe.solution, probe.answer)[side] for probe in odd),
        )
        for side in (0, 1)
    ]
