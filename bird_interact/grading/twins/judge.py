"""The twins of each phase, made once, and the verdicts that they give."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bird_interact.core.database import State
from bird_interact.core.ports import Session
from bird_interact.core.task import Phase
from bird_interact.grading.twins import store
from bird_interact.grading.twins.boundary_values import Purpose
from bird_interact.grading.twins.choosing import choose
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.evidence import script, shrink
from bird_interact.grading.twins.examiner import NOTHING, Difference, Examiner
from bird_interact.grading.twins.queries import QueryExaminer, QueryMemory, Side
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.grading.writes.examiner import Matches, StateExaminer, StateMemory
from bird_interact.processes.compute import Compute
from bird_interact.processes.memo import Memo
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.table_sample import Sample
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import is_volatile_history
from bird_interact.sql.mutants import close_mutants, contested_edges
from bird_interact.sql.predicates import Predicates, constants_in, find_predicates

_REMEMBERED_CELLS = 5_000_000
_REMEMBERED_SAMPLES = 64
_TRIES_TO_SHRINK_QUERIES, _TRIES_TO_SHRINK_WRITES = 120, 14
_NO_TWIN = "judged on the real data alone: no twin with other rows decides the solution"


@dataclass(frozen=True)
class _Twins:
    drafts: list[Draft]
    queries: QueryMemory
    states: StateMemory
    is_volatile: bool

    @property
    def cells(self) -> int:
        return 100 + sum(len(row.cells) for draft in self.drafts for row in draft.rows)


@dataclass(frozen=True)
class Case:
    """One phase as an episode has reached it."""

    workspace: Workspace
    stage: Stage
    phase: Phase
    solution_writes: bool = False
    answer_writes: bool = False
    matches: Matches = field(default_factory=dict)  # how an answer's definitions were paired on the real data


class TwinJudge:
    def __init__(self, compute: Compute) -> None:
        self._compute = compute
        self._samples: Memo[Sample] = Memo(_REMEMBERED_SAMPLES)
        self._twins: Memo[_Twins] = Memo(_REMEMBERED_CELLS, lambda twins: twins.cells)
        self._refusals: Memo[tuple[str, str]] = Memo(1_000)

    async def sample(self, workspace: Workspace) -> Sample:
        database = workspace.database

        async def read() -> Sample:
            return await Sampler.of(workspace).sample(database.facts.catalog)

        return await self._samples.get((database.source.engine, database.source.digest), read, share_errors=False)

    async def shows_something(self, case: Case) -> bool:
        """Whether the solution returns or changes anything on a twin."""
        twins = await self._twins_of(case)
        drafts = [draft for draft in twins.drafts if not draft.is_idle]
        if not twins.is_volatile:
            return bool(drafts)
        examiner = self._examiner(replace(case, stage=case.stage.tasks_own), twins, False)  # the clock has moved on
        return any([await examiner.signature(draft) not in (None, NOTHING) for draft in drafts])

    async def drafts(self, case: Case) -> list[Draft]:
        return (await self._twins_of(case)).drafts

    async def _twins_of(self, case: Case) -> _Twins:
        database, phase = case.workspace.database, case.phase
        facts = case.stage.solution.history, phase.sol_sql, phase.conditions, phase.category, phase.request
        key = database.source.engine, database.source.digest, database.facts.version, *facts

        async def make() -> _Twins:
            volatile = is_volatile_history(case.stage.solution.history + phase.sol_sql, database)
            twins = _Twins([], QueryMemory(), StateMemory(), volatile)
            if (drafts := await asyncio.to_thread(store.load, key)) is None:
                drafts = await self._choose(case, twins)
                await asyncio.to_thread(store.save, key, drafts)
            chosen = [draft.twin for draft in drafts]
            return replace(twins, drafts=drafts, queries=twins.queries.only(chosen), states=twins.states.only(chosen))

        return await self._twins.get(key, make, share_errors=False)

    async def _choose(self, case: Case, twins: _Twins) -> list[Draft]:
        workspace, phase, reference = case.workspace, case.phase, case.stage.solution
        dialect, tables = workspace.database.dialect, workspace.database.facts.catalog.tables
        sqls = (*reference.history, *phase.sol_sql)
        studied = await self._compute.parse(find_predicates, sqls, tables, dialect) or Predicates(
            [table.sql_name for table in tables]
        )
        read = tuple(table for table in tables if table.sql_name in studied.tables)
        mutants = await self._compute.parse(close_mutants, phase.solution, dialect, read) or ([], [])
        rivals = await self._compute.parse(contested_edges, phase.solution, dialect, phase.request) or []
        contested = frozenset(float(number) for rival in rivals for number in constants_in(rival.kind)[0])
        sampler, sample, purpose = Sampler.of(workspace), await self.sample(workspace), Purpose(studied, contested)
        own = Case(workspace, case.stage.tasks_own, phase, case.solution_writes, case.solution_writes)

        async def takes_it(session: Session) -> bool:
            return (await session.run("SELECT 1")).error is None

        async def is_loadable(draft: Draft) -> bool:
            return await workspace.use(State(()), lambda sandbox: sandbox.trial_on_twin(draft.twin, takes_it))

        examiner, drafter = (
            self._examiner(own, twins, True, is_answers=False),
            await Drafter.prepare(sampler, sample, purpose),
        )
        drafts = await choose(drafter, examiner, mutants, [rival.sql for rival in rivals], is_loadable)
        if (misspelt := tuple(drafter.boundaries.misspelt)) and all(draft.is_idle for draft in drafts):
            # The solution finds nothing in any database like this one. An answer must at least look for the same.
            drafter = await Drafter.prepare(sampler, sample, replace(purpose, takes_misspelt=True))
            drafts += [
                replace(draft, spares=misspelt) for draft in await choose(drafter, examiner, ([], []), [], is_loadable)
            ]
        return drafts

    def _examiner(self, case: Case, twins: _Twins, may_remember: bool, is_answers: bool = True) -> Examiner:
        workspace, stage, phase = case.workspace, case.stage, case.phase
        if phase.category == "Management":
            memory = twins.states if may_remember else twins.states.only([])
            return StateExaminer(self._compute, workspace, phase, stage, memory, case.matches, is_answers)
        sides = Side(stage.solution.history, case.solution_writes), Side(stage.answer.history, case.answer_writes)
        results = twins.queries if may_remember else QueryMemory()
        return QueryExaminer(self._compute, workspace, phase, *sides, results, is_answers)

    def _examiner_for_answers(self, case: Case, twins: _Twins) -> Examiner:
        return self._examiner(case, twins, not twins.is_volatile)

    async def survivors(self, case: Case, sqls: Sequence[str]) -> list[str]:
        """Those that no twin tells from the solution."""
        twins = await self._twins_of(case)
        examiner = self._examiner_for_answers(case, twins)
        for draft in twins.drafts:
            asked = [sql for sql in sqls if draft.judges(sql, case.workspace.database.dialect)]
            found = dict(zip(asked, await examiner.differences([(draft, sql) for sql in asked]), strict=True))
            sqls = [sql for sql in sqls if found.get(sql) is None]
        return list(sqls)

    async def confirm(self, case: Case, sql: str, verdict: Verdict) -> Verdict:
        """The verdict on an answer that is right on the real data."""
        twins = await self._twins_of(case)
        # On real rows alone, an answer that lists the keys of the right ones would pass.
        if all(draft.is_idle or all(row.is_kept for row in draft.rows) for draft in twins.drafts):
            verdict = replace(verdict, detail=_NO_TWIN, lacks_twins=True)
        examiner = self._examiner_for_answers(case, twins)
        drafts = [draft for draft in twins.drafts if draft.judges(sql, case.workspace.database.dialect)]
        for batch in [[draft] for draft in drafts] if examiner.is_slow else [drafts]:
            differences = await examiner.differences([(draft, sql) for draft in batch])
            for draft, difference in zip(batch, differences, strict=True):
                if difference is not None:
                    detail, evidence = await self._explain(case, twins, draft, sql, difference)
                    return Verdict("wrong_on_twin", detail, evidence=evidence, may_be_inherited=True)
        return verdict

    async def _explain(
        self, case: Case, twins: _Twins, draft: Draft, sql: str, difference: Difference
    ) -> tuple[str, str]:
        async def explain() -> tuple[str, str]:
            examiner = self._examiner(case, twins, False)  # what it learns of smaller twins is of no further use
            tries = _TRIES_TO_SHRINK_WRITES if examiner.is_slow else _TRIES_TO_SHRINK_QUERIES
            seconds = case.workspace.allowance.statement_seconds if case.workspace.allowance else math.inf
            is_stopped = difference.timed_out  # each try would wait as long again
            small, found = await shrink(examiner, draft, sql, difference, 0 if is_stopped else tries, seconds)
            small, checks = (small, ()) if is_stopped else await examiner.checks(small, sql)
            text = script(case.workspace.database, small, case.stage, case.phase.solution, sql, checks)
            return f"on a twin of {len(small.rows)} {'row' if len(small.rows) == 1 else 'rows'}: {found.text}", text

        return await self._refusals.get((draft.twin, case.stage, case.phase.sol_sql, sql), explain, share_errors=False)
