"""A grader that pays an answer only if it is also right on data that its author has not seen."""

from collections.abc import Sequence

from bird_interact.core.task import Phase
from bird_interact.grading.grader import Grader
from bird_interact.grading.semantic import SemanticGrader
from bird_interact.grading.twins.judge import Case
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.sandboxes.workspace import Workspace


class StrictGrader(SemanticGrader):
    async def _judge(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        verdict = await super()._judge(workspace, stage, phase, sql)
        if not verdict.passed:
            return verdict
        if phase.category == "Query":
            case = Case(workspace, stage, phase, verdict.solution_wrote, verdict.answer_wrote)
            return await self.twins.confirm(case, sql, verdict)
        if phase.judged_by_tests:
            return await self.writes.judge(workspace, stage, phase, sql, is_only_check=False)
        return verdict  # the semantic grader has judged its state

    async def passing(self, workspace: Workspace, stage: Stage, phase: Phase, sqls: Sequence[str]) -> list[str]:
        """Twins are asked first, as they are small and need give no evidence here."""
        writes = phase.category == "Query" and (await self.solutions.expect(workspace, stage.solution, phase)).wrote
        survivors = await self.twins.survivors(Case(workspace, stage, phase, writes, writes), sqls)
        return await Grader.passing(self, workspace, stage, phase, survivors)
