"""Examining the answers to a Query phase on twins."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from bird_interact.core.database import State
from bird_interact.core.errors import TooHeavyError
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.task import Conditions, Phase
from bird_interact.core.twin import TWIN_RESULT_ROWS, Twin
from bird_interact.grading.compare.accepted_results import Reading, is_a_rounding, mismatch
from bird_interact.grading.compare.comparison import canonical_rows, places_by_column
from bird_interact.grading.compare.quick import are_far_apart, is_same, surely_passes_semantic
from bird_interact.grading.compare.rerunning import CUTTING_WORDS, ranked_reading, unrounded
from bird_interact.grading.compare.tolerance import Tolerance, is_nothing
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import NOTHING, Difference, failure_on, replay_on_twin
from bird_interact.grading.twins.tie_words import keeps_ties
from bird_interact.processes.compute import Compute, is_light
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import split, words
from bird_interact.sql.ranking import has_fair_limit, inner_cut_queries, inner_tie_breaks, sorted_cut

_LOADED = State(())


@dataclass(frozen=True)
class Side:
    """How the answer, or the solution, is to be run."""

    history: tuple[str, ...] = ()
    writes: bool = False


@dataclass(frozen=True)
class _Decided:
    readings: list[Reading]
    tolerance: Tolerance


@dataclass
class QueryMemory:
    """What the solution gives on each twin."""

    results: dict[Twin, Result] = field(default_factory=dict)
    decided: dict[Twin, _Decided | None] = field(default_factory=dict)

    def only(self, twins: Sequence[Twin]) -> "QueryMemory":
        return QueryMemory(
            {twin: self.results[twin] for twin in twins if twin in self.results},
            {twin: self.decided[twin] for twin in twins if twin in self.decided},
        )


@dataclass
class QueryExaminer:
    compute: Compute
    workspace: Workspace
    phase: Phase
    solution: Side
    answer: Side
    memory: QueryMemory
    is_answers: bool = True  # else it tries the task's own mutants, whose time is nobody's
    drafts: Sequence[Draft] = ()  # the task's
    _holds_unrounded: dict[str, bool] = field(default_factory=dict)

    @property
    def is_slow(self) -> bool:
        return self.answer != Side() or self.solution != Side()

    async def _run(self, side: Side, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        if not jobs:
            return []
        use = self.workspace.try_answer if self.is_answers and side is self.answer else self.workspace.use
        if not (side.history or side.writes):
            return await use(_LOADED, lambda sandbox: sandbox.read_twins(jobs))

        async def work(sqls: list[str], session: Session) -> list[Result]:
            await replay_on_twin(session, side.history)
            return [await session.run(sql, TWIN_RESULT_ROWS) for sql in sqls]

        async def trial(twin: Twin, sqls: list[str]) -> list[Result]:
            return await use(_LOADED, lambda sandbox: sandbox.trial_on_twin(twin, partial(work, sqls)))

        if not side.writes and len({twin for twin, _ in jobs}) == 1:
            return await trial(jobs[0][0], [sql for _, sql in jobs])
        return [(await trial(twin, [sql]))[0] for twin, sql in jobs]

    async def _derived(self, side: Side, twin: Twin, original: str, query: str) -> Result:
        """Run a variant of the last statement of `original`, after its other statements."""
        earlier = split(original, self.workspace.database.dialect)[:-1]
        return (await self._run(side, [(twin, "\n;\n".join([*earlier, query]))]))[0]

    async def _results(self, twins: Sequence[Twin]) -> list[Result]:
        known = self.memory.results
        missing = [twin for twin in dict.fromkeys(twins) if twin not in known]
        found = dict(
            zip(missing, await self._run(self.solution, [(t, self.phase.solution) for t in missing]), strict=True)
        )
        known |= {twin: result for twin, result in found.items() if not result.timed_out}
        return [found.get(twin) or known[twin] for twin in twins]

    async def signature(self, draft: Draft) -> Hashable | None:
        [result] = await self._results([draft.twin])
        if result.columns is None or result.truncated:
            return None
        if is_nothing(result):
            return NOTHING
        rows = canonical_rows(result.rows, places_by_column(self.phase.conditions, result), result.padded)
        return tuple(sorted(map(repr, rows)))

    async def is_decided(self, draft: Draft) -> bool:
        return await self._decided(draft.twin) is not None

    async def _decided(self, twin: Twin) -> _Decided | None:
        if twin not in self.memory.decided:
            self.memory.decided[twin] = await self._decide(twin)
        return self.memory.decided[twin]

    async def _ranked(
        self, side: Side, twin: Twin, original: str, sql: str, result: Result, is_ordered: bool
    ) -> Reading:
        dialect, run = self.workspace.database.dialect, partial(self._derived, side, twin, original)
        return await ranked_reading(self.compute, run, dialect, sql, result, is_ordered)

    async def _unrounded(self, side: Side, twin: Twin, sql: str) -> tuple[str, Result] | None:
        run = partial(self._derived, side, twin, sql)
        return await unrounded(self.compute, run, self.workspace.database.dialect, sql)

    async def _decide(self, twin: Twin) -> _Decided | None:
        sql, side, conditions = self.phase.solution, self.solution, self.phase.conditions
        [result] = await self._results([twin])
        if result.columns is None or result.truncated:
            return None
        forms = [(sql, result), *filter(None, [await self._unrounded(side, twin, sql)])]
        readings = [await self._ranked(side, twin, sql, *form, conditions.is_ordered) for form in forms]
        if any(map(_is_cut_among_ties, readings)) or await self._has_inner_ties(twin, result):
            return None
        [backwards] = await self._run(side, [(replace(twin, backwards=True), sql)])
        for tolerance in (Tolerance.NOISE, Tolerance.NOISE | Tolerance.INNER_ORDER):
            decided = _Decided(readings, tolerance)
            if is_same(result, backwards, conditions.is_ordered) or not await self._problem(decided, backwards):
                return decided
        return None

    async def _has_inner_ties(self, twin: Twin, result: Result) -> bool:
        sql, dialect = self.phase.solution, self.workspace.database.dialect
        if words(sql).isdisjoint(CUTTING_WORDS):
            return False
        for inner in await self.compute.parse(inner_cut_queries, sql, dialect) or ():
            alone = await self._derived(self.solution, twin, sql, inner)
            if alone.error is None and _is_cut_among_ties(
                await self._ranked(self.solution, twin, sql, inner, alone, True)
            ):
                return True
        for other in await self.compute.parse(inner_tie_breaks, sql, dialect) or ():  # those that do not run alone
            broken_otherwise = await self._derived(self.solution, twin, sql, other)
            if broken_otherwise.error is None and not is_same(result, broken_otherwise, False):
                return True
        return False

    async def _problem(self, decided: _Decided, answer: Result, conditions: Conditions | None = None) -> str | None:
        if answer.error is not None:
            return answer.error
        arguments = decided.readings, conditions or self.phase.conditions, answer, decided.tolerance
        try:
            problem = await self.compute.on_rows([decided.readings[0].result, answer], mismatch, *arguments)
        except TooHeavyError as error:
            return f"the results cannot be compared: {error}"
        return problem and problem[1]

    async def differences(self, jobs: Sequence[tuple[Draft, str]], is_hasty: bool = False) -> list[Difference | None]:
        expected = await self._results([draft.twin for draft, _ in jobs])
        results = await self._run(self.answer, [(draft.twin, sql) for draft, sql in jobs])
        return [
            None if self._surely_agrees(solution, result) else await self._differ(*job, solution, result, is_hasty)
            for job, solution, result in zip(jobs, expected, results, strict=True)
        ]

    def _surely_agrees(self, solution: Result, result: Result) -> bool:
        """Then it need not be found out whether the solution is decided there, which takes several queries."""
        conditions = self.phase.conditions
        if not is_light(result) or result.error is not None or result.truncated:
            return False
        return is_same(solution, result, conditions.is_ordered) or surely_passes_semantic(result, solution, conditions)

    async def _differ(
        self, draft: Draft, sql: str, solution: Result, result: Result, is_hasty: bool
    ) -> Difference | None:
        are_tables = solution.columns is not None and result.columns is not None
        if is_hasty and are_tables and is_light(result):
            with contextlib.suppress(TooHeavyError):  # the full comparison says so
                if await self.compute.on_rows([result], are_far_apart, solution, result, self.phase.conditions):
                    return Difference("other rows")
        if not (decided := await self._decided(draft.twin)):
            return None
        if result.error is not None:
            return failure_on(draft, result)
        problem = await self._problem(decided, result)
        if problem is None:
            return None
        if is_hasty:
            return Difference(problem, is_sure=False)
        if self.solution == Side() and self.answer != Side():
            # The two ran in different places, where the engine may plan otherwise and so fill an aggregate otherwise.
            [there] = await self._run(Side(writes=True), [(draft.twin, self.phase.solution)])
            if await self._problem(decided, there):
                decided = replace(decided, tolerance=Tolerance.NOISE | Tolerance.INNER_ORDER)
                if not await self._problem(decided, result):
                    return None
        if await self._only_cuts_ties(decided, draft.twin, sql, sql, result):
            return None
        bare = await self._unrounded(self.answer, draft.twin, sql)
        if not (bare and await self._agrees_unrounded(decided, draft.twin, sql, bare)):
            return Difference(problem)
        is_excused = await self._is_a_rounding(sql, result, bare[1]) and await self._is_right_unrounded(sql)
        return None if is_excused else Difference(problem)

    async def _is_a_rounding(self, sql: str, result: Result, bare: Result) -> bool:
        """Of its unrounded form. Where a LIMIT cuts, rounding may make ties, and so keep other rows."""
        if await self.compute.parse(sorted_cut, sql, self.workspace.database.dialect) == len(result.rows):
            return True
        try:
            return await self.compute.on_rows([result, bare], is_a_rounding, result, bare)
        except TooHeavyError:
            return False

    async def _only_cuts_ties(self, decided: _Decided, twin: Twin, original: str, sql: str, result: Result) -> bool:
        """`ORDER BY x LIMIT 1` for `x = max(x)`: they differ only where rows tie, as the real ones do not."""
        if not (0 < len(result.rows) < len(decided.readings[0].result.rows) and await self._has_fair_limit(sql)):
            return False
        ranked = (await self._ranked(self.answer, twin, original, sql, result, False)).ranked
        if not (ranked and ranked.error is None and is_light(result, ranked)):
            return False
        with_ties = replace(result, rows=[row[:-1] for row in ranked.rows], fingerprint=None)
        # The ranking is our rewrite, which must not mend what the answer itself returned.
        is_its_own = not Counter(map(repr, result.rows)) - Counter(map(repr, with_ties.rows))
        unordered = self.phase.conditions.model_copy(update={"order": False})
        return is_its_own and not await self._problem(decided, with_ties, unordered)

    async def _agrees_unrounded(self, decided: _Decided, twin: Twin, sql: str, bare: tuple[str, Result]) -> bool:
        return not await self._problem(decided, bare[1]) or await self._only_cuts_ties(decided, twin, sql, *bare)

    async def _is_right_unrounded(self, sql: str) -> bool:
        """On all the task's twins. With one form here and another there, an answer would have two guesses on each."""
        if sql not in self._holds_unrounded:
            self._holds_unrounded[sql] = True
            for draft in [draft for draft in self.drafts if draft.judges(sql, self.workspace.database.dialect)]:
                if not (decided := await self._decided(draft.twin)):
                    continue
                bare = await self._unrounded(self.answer, draft.twin, sql)
                # On extreme numbers it may overflow, and so have no such form.
                if not (await self._agrees_unrounded(decided, draft.twin, sql, bare) if bare else draft.is_extreme):
                    self._holds_unrounded[sql] = False
                    break
        return self._holds_unrounded[sql]

    async def _has_fair_limit(self, sql: str) -> bool:
        dialect, phase = self.workspace.database.dialect, self.phase
        if keeps_ties(phase.request):
            return False
        return bool(await self.compute.parse(has_fair_limit, sql, dialect, phase.request, phase.solution))


def _is_cut_among_ties(reading: Reading) -> bool:
    if not reading.ranked or reading.ranked.error is not None:
        return False
    ranks = [row[-1] for row in reading.ranked.rows]
    edges = (reading.offset, reading.offset + len(reading.result.rows))
    return any(0 < edge < len(ranks) and ranks[edge - 1] == ranks[edge] for edge in edges)
