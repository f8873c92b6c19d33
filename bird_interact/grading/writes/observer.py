"""Running an answer, pairing what it defined with the solution's, and reading and probing what it left."""

import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bird_interact.core.database import State
from bird_interact.core.errors import TooHeavyError
from bird_interact.core.ports import Session, inspect_lazily
from bird_interact.core.schema import Catalog, Inspection
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import replay_on_twin
from bird_interact.grading.writes.closed_columns import closed_column
from bird_interact.grading.writes.contents import Contents
from bird_interact.grading.writes.counters import check_counters
from bird_interact.grading.writes.findings import Finding
from bird_interact.grading.writes.matching import Change, Match, MismatchError, Terms
from bird_interact.grading.writes.plans import Plan, Planner, Readback, Seen, Varying, look
from bird_interact.grading.writes.probes import Probe
from bird_interact.grading.writes.side_effects import match_and_check
from bird_interact.grading.writes.trials import Effect, Trials, run_and_leave
from bird_interact.processes.compute import Compute
from bird_interact.sql.lexer import first_word, split, without_comments, words

Matches = dict[tuple[str, ...], Match]  # by the answer, so that its definitions are paired once and not on each twin

ROW_CHANGES = ("insert", "update", "delete", "merge", "truncate", "replace", "with", "do", "call", "select")
_RENAMES = re.compile(r"\b(rename|set\s+schema)\b", re.IGNORECASE)
_PROCEDURAL = re.compile(r"do\b|create\s+(or\s+replace\s+)?(function|procedure)\b", re.IGNORECASE)
# With the ways in which a quoted body can spell such a word unseen.
_MAY_DEFINE = re.compile(r"\b(create|alter|drop|execute|grant|revoke|comment)\b|\\|u&|'\s*[\r\n]\s*'", re.IGNORECASE)
_LIGHT = 10_000  # characters that an answer defines beyond the solution; past them, pairing leaves the event loop


@dataclass(frozen=True)
class Observed:
    planner: Planner
    probes: list[Probe]
    plans: tuple[Plan, Plan]
    seen: Seen
    wrote: bool
    left: Inspection


Observing = Callable[[tuple[str, ...], Session], Awaitable[Observed | Finding]]


def _size(catalog: Catalog) -> int:
    things = len(catalog.routines) + len(catalog.definitions) + sum(len(table.columns) for table in catalog.tables)
    return len(catalog.code) + 50 * things


@dataclass
class Observer:
    compute: Compute
    trials: Trials
    matches: Matches
    is_demanding: bool
    needs_evidence: bool
    only: Sequence[Probe] = ()  # in place of the twin's usual probes

    def __post_init__(self) -> None:
        self.workspace, self.phase, self.stage = self.trials.workspace, self.trials.phase, self.trials.stage

    async def match(self, real: Effect, start: Inspection, end: Inspection) -> Match:
        """Raises `MismatchError`."""
        if (error := start.error or end.error) is not None:
            raise MismatchError(f"what the answer left cannot be read: {error}")
        answer = Change(start.catalog, end.catalog if end.may_have_defined else start.catalog)
        statements = split(self.phase.solution, self.workspace.database.dialect)
        changes_rows = any(first_word(statement) in ROW_CHANGES for statement in statements)
        terms = Terms(
            self.phase.request,
            self.workspace.database.dialect,
            changes_rows,
            self.stage.renames,
            self._made_in_phase_1(real),
            self.needs_evidence,
            self.is_demanding,
            _RENAMES.search(self.phase.solution) is not None,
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

    def _made_in_phase_1(self, real: Effect) -> frozenset[tuple[str, str]]:
        if self.stage.solution == self.stage.answer:
            return frozenset()
        tables = self.workspace.database.facts.catalog.tables
        old = {(table.name, column.name) for table in tables for column in table.columns}
        written = [
            table for table in real.start.catalog.tables if real.end.written is None or table.name in real.end.written
        ]
        return frozenset({(table.name, column.name) for table in written for column in table.columns} - old)

    def may_branch(self, sqls: tuple[str, ...]) -> bool:
        """Whether what they define may depend on the rows. Only procedural code that defines something can do that."""
        database = self.workspace.database
        for sql in (*self.stage.answer.history, *sqls):
            for statement in split(without_comments(sql, database.dialect), database.dialect):
                head = _PROCEDURAL.match(statement)
                if head and _MAY_DEFINE.search(statement, head.end()):
                    return True
        return any("execute" in words(each.definition) for each in database.facts.catalog.routines)

    async def _observing(
        self, draft: Draft | None, varying: Varying | None, untouched: dict[Readback, Contents] | None = None
    ) -> Observing:
        start = draft and await self.trials.start(draft)
        real, effect = await self.trials.effect(None), await self.trials.effect(start.twin if start else None)
        dialect, planned = self.workspace.database.dialect, dict[object, tuple[Plan, Plan]]()

        async def observe(sqls: tuple[str, ...], session: Session) -> Observed | Finding:
            found = self.matches.get(sqls) if draft else None
            before = self.trials.known_start(real) or (real.start if found else await session.inspect(True))
            if (result := await run_and_leave(session, sqls)).error is not None:
                return Finding(failure=result)
            wrote = session.may_have_written
            is_reread = bool(sqls) and (not found or self.may_branch(sqls))
            left = await inspect_lazily(session) if is_reread else await session.inspect(False)
            left = left if sqls else replace(left, may_have_defined=False)  # only its history did
            if found and is_reread and left.may_have_defined and not found.is_of(left.catalog):
                return Finding("the answer defines something else than it did on other rows")
            try:
                found = self.matches[sqls] = found or await self.match(real, before, left)
                if not draft:
                    whole = replace(left, catalog=found.catalog)
                    check_counters(real.start, real.end, before, whole, self.phase, self.is_demanding)
            except MismatchError as error:
                return Finding(str(error))
            if not draft and (problem := await closed_column(session, dialect, real.change, before.catalog, found)):
                return Finding(problem)
            probes = list(self.only) or (await self.trials.probes(draft, start, real, found) if draft and start else [])
            planner = Planner(self.phase, dialect, real.change, effect.end.written, found)
            alike = id(found), left.written  # mutants share the solution's match
            if alike not in planned:
                planned[alike] = planner.plans(probes, left.written, varying, draft is not None)
            plans = planned[alike]
            seen = await look(session, dialect, plans[1], untouched)
            return Observed(planner, probes, plans, seen, wrote, replace(left, catalog=found.catalog))

        return observe

    async def observe(
        self, draft: Draft | None, sqls: tuple[str, ...], varying: Varying | None, is_backwards: bool = False
    ) -> Observed | Finding:
        twin = (await self.trials.start(draft)).twin if draft else None
        if twin and is_backwards:
            twin = replace(twin, backwards=True)
        return await self.trials.run(twin, partial(await self._observing(draft, varying), sqls), for_answer=True)

    async def observe_each(
        self, draft: Draft, answers: list[tuple[str, ...]], varying: Varying | None
    ) -> list[Observed | Finding]:
        """The task's own SQL, on one load of the twin for as long as the engine can rewind it."""
        observe, twin = await self._observing(draft, varying, {}), (await self.trials.start(draft)).twin
        found: list[Observed | Finding] = []

        async def work(session: Session) -> None:
            while len(found) < len(answers):
                await replay_on_twin(session, self.stage.on_twins(for_answer=True))
                found.append(await observe(answers[len(found)], session))
                if len(found) < len(answers) and not await session.rewind():
                    return

        while len(found) < len(answers):
            await self.workspace.use(State(()), lambda sandbox: sandbox.trial_on_twin(twin, work))
        return found

    async def take_as_the_solution(self, answers: list[tuple[str, ...]]) -> None:
        """They call all things as it does, so what they define need not be read."""
        real, own = await self.trials.effect(None), self.phase.sol_sql
        with contextlib.suppress(MismatchError):  # then it is found again, as a difference
            self.matches[own] = self.matches.get(own) or await self.match(real, real.start, real.end)
            self.matches.update(dict.fromkeys(answers, self.matches[own]))
