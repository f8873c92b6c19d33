"""A grader that pays an answer only if it is also right on data that its author has not seen."""

from collections.abc import Sequence
from dataclasses import replace

from bird_interact.core.task import Phase
from bird_interact.grading.deliverables import asks_for_rows, shows_rows_early
from bird_interact.grading.grader import Grader
from bird_interact.grading.semantic import SemanticGrader
from bird_interact.grading.twins.making import Case
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.sandboxes.workspace import Workspace

_CANNOT_TELL = (
    "neither the real data nor a twin tells the solution from no answer; "
    "correct its conditions, or give it a date in place of the clock"
)
_EARLY_ROWS = (
    "the solution shows rows before its last statement, and only that one's are compared; "
    "end it with one query, and no COMMIT after that"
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
        if await self._loses_rows(workspace, stage, phase, verdict):
            return Verdict("cannot_tell", _EARLY_ROWS)
        if phase.category == "Query":
            return await self._confirm_rows(workspace, stage, phase, sql, verdict, must_show=True)
        shows = await self.writes.shows_something(workspace, stage, phase)
        as_query, wrote = phase.model_copy(update={"category": "Query"}), replace(verdict, solution_wrote=True)
        if not phase.judged_by_tests:
            if not await self.returns_a_table(workspace, stage, phase):
                return verdict
            return await self._confirm_rows(workspace, stage, as_query, sql, wrote, must_show=not shows)
        if not shows and (await self._run_tests(workspace, stage.tasks_own, phase, "SELECT 1"))[0].passed:
            return Verdict("cannot_tell", _CANNOT_TELL)
        are_asked_for = not shows or asks_for_rows(phase)
        if not (are_asked_for and await self.returns_a_table(workspace, stage, phase)):
            return verdict
        # Test cases see the real data alone, from which rows can be copied.
        if not (compared := await self._compare(workspace, stage, phase, sql)).passed:
            return replace(compared, may_be_inherited=not stage.is_exact)
        return await self._confirm_rows(workspace, stage, as_query, sql, wrote, must_show=False)

    async def _loses_rows(self, workspace: Workspace, stage: Stage, phase: Phase, verdict: Verdict) -> bool:
        """Some that the request asks for. Beside a write, an early query may be there for what it calls."""
        if not shows_rows_early(phase, workspace.database.dialect):
            return False
        if phase.category == "Query":
            return not verdict.solution_wrote
        return asks_for_rows(phase) and not await self.returns_a_table(workspace, stage, phase)

    async def _confirm_rows(
        self, workspace: Workspace, stage: Stage, phase: Phase, sql: str, verdict: Verdict, must_show: bool
    ) -> Verdict:
        """With `must_show`, nothing but the rows could tell the solution from no answer."""
        case = Case(workspace, stage, phase, verdict.solution_wrote, verdict.answer_wrote)
        if must_show and verdict.is_empty and not await self.twins.shows_something(case):
            return Verdict("cannot_tell", _CANNOT_TELL)
        confirmed = await self.twins.confirm(case, sql, verdict)
        return verdict if confirmed.passed and not must_show else confirmed

    async def passing(self, workspace: Workspace, stage: Stage, phase: Phase, sqls: Sequence[str]) -> list[str]:
        """Twins are asked first, as they are small and need give no evidence here."""
        writes = phase.category == "Query" and (await self.solutions.expect(workspace, stage.solution, phase)).wrote
        survivors = await self.twins.survivors(Case(workspace, stage, phase, writes, writes), sqls)
        return await Grader.passing(self, workspace, stage, phase, survivors)
