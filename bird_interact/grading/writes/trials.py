"""Running SQL in the state of either side, on the real data or on a twin, and remembering what the solution did."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeVar

from bird_interact.core.database import State
from bird_interact.core.errors import SolutionTroubleError
from bird_interact.core.ports import Session, inspect_lazily
from bird_interact.core.results import Result
from bird_interact.core.schema import Inspection
from bird_interact.core.task import Phase
from bird_interact.core.twin import Twin
from bird_interact.grading.solutions import TOO_SLOW
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.twins.examiner import replay_on_twin
from bird_interact.grading.verdicts import Stage
from bird_interact.grading.writes.contents import Contents, read_contents
from bird_interact.grading.writes.fitting import Fits, fitting_values
from bird_interact.grading.writes.matching import Change, Match
from bird_interact.grading.writes.plans import Plan, Readback, Seen, look
from bird_interact.grading.writes.prober import Prober
from bird_interact.grading.writes.probes import Probe
from bird_interact.grading.writes.searching import Script, Search, play
from bird_interact.grading.writes.varying import Gap
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.table_sample import Sample
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import VOLATILE_WORDS, WORDS_OF_CHANCE, is_volatile, is_volatile_history, words

T = TypeVar("T")

_REMEMBERED_READINGS, _REMEMBERED_SCRIPTS = 8, 2
_OF_HOURS = re.compile(r"\b(hours?|minutes?|seconds)\b|(\b|\d)(hrs?|mins?|secs?)\b|\d ?h\b", re.IGNORECASE)
_AN_INTERVAL_OF_HOURS = re.compile(r"['\d]\s*(hour|min|sec|h\b)|\b(hours|mins|secs)\s*=>", re.IGNORECASE)
_ADDS_A_CONSTRAINT = re.compile(r"\b(check|unique|references|constraint|key|null)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Effect:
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


@dataclass
class StateMemory:
    """What the solution does on each twin. None stands for the real data."""

    effects: dict[Twin | None, Effect] = field(default_factory=dict)
    seen: dict[Twin | None, dict[tuple[Plan, bool], Seen]] = field(default_factory=dict)
    starts: dict[Twin, Draft] = field(default_factory=dict)
    decided: dict[Twin, bool] = field(default_factory=dict)
    probes: dict[Twin, dict[Hashable, list[Probe]]] = field(default_factory=dict)
    played: dict[Twin, dict[Script, Result]] = field(default_factory=dict)
    fits: dict[str, Fits] = field(default_factory=dict)

    def only(self, twins: Sequence[Twin]) -> "StateMemory":
        starts = {twin: self.starts[twin] for twin in twins if twin in self.starts}
        kept = {*twins, *(start.twin for start in starts.values())}
        return StateMemory(
            {twin: effect for twin, effect in self.effects.items() if twin in kept or twin is None},
            {twin: seen for twin, seen in self.seen.items() if twin in kept},
            starts,
            {twin: is_decided for twin, is_decided in self.decided.items() if twin in kept},
            fits=self.fits,
        )


async def run_and_leave(session: Session, sqls: Sequence[str]) -> Result:
    """What is read afterwards is what any later connection would find."""
    result = Result()
    for sql in sqls:
        if (result := await session.run(sql, 0)).error is not None:
            return result
    await session.start_afresh()
    return result


@dataclass(frozen=True)
class Trials:
    workspace: Workspace
    phase: Phase
    stage: Stage
    memory: StateMemory
    is_answers: bool  # else it tries the task's own SQL, whose time is nobody's
    sample: Callable[[], Awaitable[Sample]]  # of the real rows

    async def run(self, twin: Twin | None, work: Callable[[Session], Awaitable[T]], for_answer: bool) -> T:
        state = self.stage.answer if for_answer else self.stage.solution
        use = self.workspace.try_answer if for_answer and self.is_answers else self.workspace.use
        if twin is None:
            return await use(state, lambda sandbox: sandbox.trial(work))

        async def after_history(session: Session) -> T:
            await replay_on_twin(session, self.stage.on_twins(for_answer))
            return await work(session)

        return await use(State(()), lambda sandbox: sandbox.trial_on_twin(twin, after_history))

    async def _solution_trial(self, twin: Twin | None, work: Callable[[Session], Awaitable[T]]) -> T:
        blames, timeouts = self.workspace.blames, self.workspace.timeouts
        outcome = await self.run(twin, work, for_answer=False)
        if twin is None and self.workspace.timeouts > timeouts:
            raise SolutionTroubleError(TOO_SLOW)
        if twin is None and self.workspace.blames > blames:
            raise SolutionTroubleError("the task's solution broke its sandbox twice")
        return outcome

    async def effect(self, twin: Twin | None) -> Effect:
        async def work(session: Session) -> Effect:
            start = Inspection() if twin else await session.inspect(True)
            result = await run_and_leave(session, self.phase.sol_sql)
            end = await session.inspect(False) if twin else await inspect_lazily(session)
            return Effect(result.error or start.error or end.error, start, end)

        if twin not in self.memory.effects:
            error = twin and await self._history_error(twin)
            failed = Effect(error, Inspection(), Inspection()) if error else None
            self.memory.effects[twin] = failed or await self._solution_trial(twin, work)
        return self.memory.effects[twin]

    async def _history_error(self, twin: Twin) -> str | None:
        """Rules can be changed only where they are. Rows that refuse phase 1's would pay for leaving it as it was."""
        history, change = self.stage.solution.history, (await self.effect(None)).change
        if not (_ADDS_A_CONSTRAINT.search(" ".join(history)) and any(map(change.rules_changed, change.end.tables))):
            return None
        replay = partial(replay_on_twin, history=history)
        return await self.workspace.use(State(()), lambda sandbox: sandbox.trial_on_twin(twin, replay))

    async def solution_seen(self, twin: Twin | None, plan: Plan, runs: bool = True, is_fresh: bool = False) -> Seen:
        async def work(session: Session) -> Seen:
            await run_and_leave(session, self.phase.sol_sql if runs else ())
            return await look(session, self.workspace.database.dialect, plan)

        known = self.memory.seen.setdefault(twin, {})
        if (plan, runs) in known and not is_fresh:
            return known[plan, runs]
        seen = await self._solution_trial(twin, work)
        if len(known) < _REMEMBERED_READINGS:
            known.setdefault((plan, runs), seen)
        return seen

    async def read_start(self, each: Readback) -> Contents:
        return (await self.solution_seen(None, Plan((each,), (), (), (), (), False), runs=False)).first[0]

    def known_start(self, real: Effect) -> Inspection | None:
        """What the answer's state defines, if that need not be read."""
        return real.start if self.stage.answer.history == self.stage.solution.history else self.stage.answer_start

    async def read_own_start(self, each: Readback) -> Contents:
        async def work(session: Session) -> Contents:
            await session.start_afresh()
            return await read_contents(session, self.workspace.database.dialect, each.table, each.hashing, False)

        return await self.run(None, work, for_answer=True)

    async def _prober(self, draft: Draft) -> Prober:
        database, phase, change = self.workspace.database, self.phase, (await self.effect(None)).change
        return Prober(
            draft,
            await self.sample(),
            database.facts.catalog,
            database.dialect,
            phase.solution,
            phase.request,
            change,
            self.stage.on_twins(for_answer=False),
        )

    async def probes(self, draft: Draft, start: Draft, real: Effect, found: Match) -> list[Probe]:
        """They depend on an answer only by what it calls things."""
        columns = [(mine.sql_name, theirs.sql_name, theirs.columns) for mine, theirs in found.tables]
        names = (
            tuple(columns),
            tuple(map(tuple, found.columns.values())),
            tuple(found.routines),
            frozenset(found.redefined),
        )
        known = self.memory.probes.setdefault(draft.twin, {})
        probes = known.get(names) or (await self._prober(draft)).probes(start, found, await self._fits(real))
        if len(known) < _REMEMBERED_READINGS:
            known[names] = probes
        return probes

    async def search(self, draft: Draft, found: Match) -> Search:
        real = await self.effect(None)
        return await asyncio.to_thread((await self._prober(draft)).search, found, await self._fits(real))

    async def played(self, twin: Twin, sqls: Sequence[str], script: Script, for_answer: bool) -> Result:
        async def work(session: Session) -> Result:
            result = await run_and_leave(session, sqls)
            return result if result.error is not None else await play(session, script)

        return await self.run(twin, work, for_answer)

    async def solution_played(self, twin: Twin, script: Script) -> Result:
        known = self.memory.played.setdefault(twin, {})
        result = known.get(script) or await self.played(twin, self.phase.sol_sql, script, for_answer=False)
        if result.error is None and len(known) < _REMEMBERED_SCRIPTS:
            known[script] = result
        return result

    async def _fits(self, real: Effect) -> dict[str, Fits]:
        database, fits = self.workspace.database, self.memory.fits
        known = {table.name for table in database.facts.catalog.tables}
        for table in real.change.end.tables:
            is_new = table.kind == "table" and table.name not in known and table.name not in fits
            if is_new and real.change.redefines(table):
                fits[table.name] = await fitting_values(table, database.dialect, Sampler(self.workspace).rows)
        return fits

    async def start(self, draft: Draft) -> Draft:
        if draft.twin not in self.memory.starts:
            prober = await self._prober(draft)
            self.memory.starts[draft.twin] = prober.start(await self._refused(draft, prober.guarded_rows()))
        return self.memory.starts[draft.twin]

    async def _refused(self, draft: Draft, inserts: dict[Row, str]) -> list[Row]:
        """Those of its rows that the solution would not take."""

        async def work(session: Session) -> list[Row]:
            if (await run_and_leave(session, self.phase.sol_sql)).error is not None:
                return []
            results = await session.try_each(list(inserts.values()))
            return [row for row, result in zip(inserts, results, strict=True) if result.error is not None]

        return await self._solution_trial(draft.without(inserts).twin, work) if inserts else []

    def may_vary(self, real: Effect, with_history: bool) -> bool:
        # On the real data the history ran once. On a twin it runs anew each time.
        sql = (*(self.stage.solution.history if with_history else ()), *self.phase.sol_sql)
        return is_volatile_history(sql, self.workspace.database) or real.has_volatile_code

    async def gap(self, once: Seen, again: Seen) -> Gap:
        code = "\n".join((*self.stage.solution.history, *self.phase.sol_sql, (await self.effect(None)).change.end.code))
        drawing = words(code) & WORDS_OF_CHANCE
        reads_the_clock = not drawing or not words(code).isdisjoint(VOLATILE_WORDS - WORDS_OF_CHANCE)
        counts_hours = bool(_OF_HOURS.search(self.phase.request) and _AN_INTERVAL_OF_HOURS.search(self.phase.solution))
        return Gap(abs(again.at - once.at) if reads_the_clock else 0, bool(drawing), counts_hours)
