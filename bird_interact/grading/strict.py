"""A grader that pays an answer only if it is also right on data that its author has not seen."""

from collections.abc import Sequence
from dataclasses import replace

from bird_interact.core.task import Phase
from bird_interact.grading.grader import Grader
from bird_interact.grading.semantic import SemanticGrader
from bird_interact.grading.twins.judge import Case
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.sandboxes.workspace import Workspace

_CANNOT_TELL = (
    "neither the real data nor a twin tells the solution from no answer; "
    "correct its conditions, or give it a date in place of the clock"
)


class StrictGrader(SemanticGrader):
    async def _judge_in(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        if phase.judged_by_tests:
            verdict, _ = await self._run_tests(workspace, stage, phase, sql)
            if verdict.passed:
                verdict = await self.writes.judge(workspace, stage, phase, sql)
        else:
            verdict = await super()._judge_in(workspace, stage, phase, sql)
        if not verdict.passed:
            return verdict
        if phase.category == "Query":
            return await self._confirm_rows(workspace, stage, phase, sql, verdict)
        if await self.writes.shows_something(workspace, stage, phase):
            return verdict
        if not phase.judged_by_tests:  # all that the solution does is return a table
            as_query = phase.model_copy(update={"category": "Query"})
            return await self._confirm_rows(workspace, stage, as_query, sql, replace(verdict, solution_wrote=True))
        idle, _ = await self._run_tests(workspace, stage.tasks_own, phase, "SELECT 1")
        return Verdict("cannot_tell", _CANNOT_TELL) if idle.passed else verdict

    async def _confirm_rows(
        self, workspace: Workspace, stage: Stage, phase: Phase, sql: str, verdict: Verdict
    ) -> Verdict:
        case = Case(workspace, stage, phase, verdict.solution_wrote, verdict.answer_wrote)
        if verdict.is_empty and not await self.twins.shows_something(case):
            return Verdict("cannot_tell", _CANNOT_TELL)
        return await self.twins.confirm(case, sql, verdict)

    async def passing(self, workspace: Workspace, stage: Stage, phase: Phase, sqls: Sequence[str]) -> list[str]:
        """Twins are asked first, as they are small and need give no evidence here."""
        writes = phase.category == "Query" and (await self.solutions.expect(workspace, stage.solution, phase)).wrote
        survivors = await self.twins.survivors(Case(workspace, stage, phase, writes, writes), sqls)
        return await Grader.passing(self, workspace, stage, phase, survivors)
