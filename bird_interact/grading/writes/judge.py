"""The verdict on a write: by the state that it leaves on the real data, and then on twins."""

from dataclasses import replace
from functools import partial

from bird_interact.core.schema import Inspection
from bird_interact.core.task import Phase
from bird_interact.grading.deliverables import aims_at_rows, defines_only_helpers, dropping, helpers
from bird_interact.grading.twins.judge import TwinJudge
from bird_interact.grading.twins.making import Case
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.grading.writes.examiner import StateExaminer
from bird_interact.grading.writes.trials import StateMemory
from bird_interact.processes.compute import Compute
from bird_interact.processes.memo import Memo
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import is_volatile_history

_REMEMBERED_PHASES = 128  # each may hold the rows of the tables that it writes


class WriteJudge:
    def __init__(self, compute: Compute, twins: TwinJudge) -> None:
        self._compute, self._twins = compute, twins
        self._memories: Memo[StateMemory] = Memo(_REMEMBERED_PHASES)
        self._questions: Memo[list[Phase]] = Memo(_REMEMBERED_PHASES)

    async def examiner(self, workspace: Workspace, stage: Stage, phase: Phase) -> StateExaminer:
        async def empty() -> StateMemory:
            return StateMemory()

        database, history = workspace.database, stage.solution.history
        key = database.source.engine, database.source.digest, history, phase.sol_sql
        varies = is_volatile_history(history + phase.sol_sql, database)
        memory = StateMemory() if varies else await self._memories.get(key, empty)
        return StateExaminer(
            self._compute, workspace, phase, stage, memory, partial(self._twins.maker.sample, workspace)
        )

    async def judge(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        examiner = await self.examiner(workspace, stage, phase)
        if not (verdict := await examiner.judge(sql)).passed:
            return verdict
        case = Case(workspace, stage, phase, matches=examiner.matches, effect=examiner.memory.effects[None])
        return await self._twins.confirm(case, sql, verdict)

    async def shows_something(self, workspace: Workspace, stage: Stage, phase: Phase) -> bool:
        """Whether the state tells the solution from doing nothing."""
        if await self._twins.shows_something(Case(workspace, stage, phase)):
            return True
        return await (await self.examiner(workspace, stage, phase)).does_something(None)

    async def judge_side_effects(
        self, workspace: Workspace, stage: Stage, phase: Phase, sql: str, left: Inspection
    ) -> Verdict:
        """Of an answer that has passed its test cases, and `left` this before they ran."""
        examiner = replace(await self.examiner(workspace, stage, phase), is_demanding=False)
        if found := await examiner.writes_only_as_asked(left):
            return Verdict(
                "passed", answer_wrote=True, renames=found.renames, left=replace(left, catalog=found.catalog)
            )
        verdict = await examiner.judge(sql)
        if verdict.reason == "solution_broken":  # there is nothing to hold it to, and the test cases decide
            return Verdict("passed", answer_wrote=True)
        return replace(verdict, is_exact=False)

    async def judge_what_lasts(
        self, workspace: Workspace, stage: Stage, phase: Phase, sql: str, as_a_query: Verdict
    ) -> Verdict:
        """An answer to a question leaves what the solution leaves, with or without its helpers."""
        verdict = Verdict("passed")
        if as_a_query.solution_wrote and (writes := await self._as_writes(workspace, stage, phase)):
            verdict = await self.judge(workspace, stage, writes[0], sql)
            if writes[1:] and not verdict.passed:
                again = await self.judge(workspace, stage, writes[1], sql)
                # What is asked for may rest on a helper, which then cannot be dropped.
                verdict = again if again.passed or verdict.reason == "solution_broken" else verdict
        elif as_a_query.answer_wrote:
            idle = phase.model_copy(update={"sol_sql": ()})
            verdict = await (await self.examiner(workspace, stage, idle)).judge(sql)
            if as_a_query.solution_wrote and not verdict.passed:
                verdict = await (await self.examiner(workspace, stage, phase)).judge(sql)
        return verdict

    async def _as_writes(self, workspace: Workspace, stage: Stage, phase: Phase) -> list[Phase]:
        """A question whose solution leaves more than helpers, without those and with them. Else nothing."""
        database = workspace.database

        async def find_out() -> list[Phase]:
            examiner = await self.examiner(workspace, stage.tasks_own, phase)
            change = await examiner.change()
            catalog = change.start if stage.follows_a_write or not stage.earlier_request else database.facts.catalog
            kept = {table.name for table in catalog.tables} | {routine.name for routine in catalog.routines}
            may_only_help = defines_only_helpers(phase, change, kept) and not aims_at_rows(
                phase, kept, database.dialect
            )
            if may_only_help and not await examiner.changes_data(kept):
                return []
            drops = tuple(map(dropping, reversed(helpers(phase, change, kept))))
            solutions = dict.fromkeys((phase.sol_sql + drops, phase.sol_sql))
            return [phase.model_copy(update={"category": "Management", "sol_sql": sqls}) for sqls in solutions]

        key = database.source.engine, database.source.digest, stage.solution.history, stage.follows_a_write
        return await self._questions.get((*key, phase), find_out, share_errors=False)
