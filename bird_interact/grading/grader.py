"""What graders share: test cases, and the check of a task's own solution."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from functools import partial

from bird_interact.core.actions import MAX_SQL_CHARACTERS
from bird_interact.core.database import State
from bird_interact.core.dialect import Dialect
from bird_interact.core.errors import SolutionTroubleError
from bird_interact.core.ports import Sandbox, Session, inspect_lazily
from bird_interact.core.record import SolutionError
from bird_interact.core.results import Result
from bird_interact.core.schema import Inspection
from bird_interact.core.task import Phase, Task
from bird_interact.grading.task_checks import Checked
from bird_interact.grading.test_cases import run_cases, run_for_cases, run_in_order
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.processes.compute import Compute, split_aside
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import has_outer_order, split

# Of the refusals by several solutions, the record keeps that of the one which the answer came closest to.
_CLOSENESS = {"solution_broken": -2, "cannot_tell": -2, "wrong_columns": -1, "wrong_order": 1, "wrong_on_twin": 2}


async def _unless_troubled(grading: Awaitable[Verdict]) -> Verdict:
    try:
        return await grading
    except SolutionTroubleError as error:
        return Verdict("timeout", error=str(error), timed_out=True)


def _fault(phase: int, verdict: Verdict) -> SolutionError | None:
    """What the verdict on a task's own solution shows to be broken."""
    if verdict.passed:
        return None
    if verdict.error is not None:
        return SolutionError(phase=phase, kind="solution", message=verdict.error, may_pass=verdict.timed_out)
    message = f"the solution fails as its own answer ({verdict.reason}) {verdict.detail}".strip()
    rejected = SolutionError(phase=phase, kind="rejected", message=message, may_pass=verdict.timed_out)
    return verdict.task_fault(phase) or rejected


class Grader(ABC):
    tests_see_their_imports = True
    takes_order_from_solution = True

    def __init__(self, compute: Compute) -> None:
        self.compute = compute

    async def submit(self, workspace: Workspace, task: Task, index: int, stage: Stage, sql: str) -> Verdict:
        """Grade an answer. If it passes, the next phase starts from the very state that it was graded on."""
        if index + 1 < len(task.phases):
            workspace.keep_after(stage.answer, sql)
        verdict = await self.grade(workspace, stage, task.phases[index], sql)
        await workspace.settle(verdict.passed)
        return verdict

    async def grade(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        """An answer is right if it is right by one of the phase's solutions."""
        if len(sql) > MAX_SQL_CHARACTERS:
            return Verdict.did_not_run(Result.failure(f"the SQL is longer than {MAX_SQL_CHARACTERS:,} characters"))
        dialect, refusals = workspace.database.dialect, []
        for number, variant in enumerate(self.variants(phase, dialect)):
            verdict = await self._judge(workspace, stage, variant, sql)
            if verdict.passed or verdict.error is not None:
                return replace(verdict, variant=number)
            refusals.append(verdict)
        return max(refusals, key=lambda verdict: _CLOSENESS.get(verdict.reason, 0))

    def variants(self, phase: Phase, dialect: Dialect) -> list[Phase]:
        """The phase as it is judged, once for each solution. Where it does not say if order counts, that one does."""
        if phase.conditions.order is not None:
            return phase.variants
        variants = []
        for variant in phase.variants:
            last = split(variant.solution, dialect)[-1:]
            is_ordered = self.takes_order_from_solution and any(has_outer_order(sql, dialect) for sql in last)
            conditions = variant.conditions.model_copy(update={"order": is_ordered})
            variants.append(variant.model_copy(update={"conditions": conditions}))
        return variants

    async def passing(self, workspace: Workspace, stage: Stage, phase: Phase, sqls: Sequence[str]) -> list[str]:
        """Those of many answers that pass. `phase` is one of `variants`."""
        return [sql for sql in sqls if (await self.grade(workspace, stage, phase, sql)).passed]

    async def _judge(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        if phase.judged_by_tests:
            return (await self._run_tests(workspace, stage, phase, sql))[0]
        return await self._compare(workspace, stage, phase, sql)

    async def _run_tests(
        self, workspace: Workspace, stage: Stage, phase: Phase, sql: str, inspects: bool = False
    ) -> tuple[Verdict, Inspection | None]:
        """With `inspects`, also what the answer left, before any test case has run."""

        async def judge(sandbox: Sandbox, session: Session) -> tuple[Verdict, Inspection | None]:
            await split_aside(sql, workspace.database.dialect)
            result = await run_for_cases(session, phase, sql)
            if result.error is not None:
                return Verdict.did_not_run(result), None
            wrote, left = session.may_have_written, await inspect_lazily(session) if inspects else None
            database, may_import = workspace.database, self.tests_see_their_imports
            outcome = await run_cases(self.compute, sandbox, session, database, phase, sql, result, may_import)
            return Verdict.of_cases(outcome, wrote), left

        return await workspace.try_answer(stage.answer, lambda sandbox: sandbox.trial(partial(judge, sandbox)))

    @abstractmethod
    async def _compare(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict: ...

    async def check_task(self, workspace: Workspace, task: Task) -> Checked:
        """Submit the task's own solutions, and list what is broken."""
        errors, lacks_twins = [], False
        if task.preprocess_sql:

            async def preprocess(session: Session) -> Result:
                return await run_in_order(session, task.preprocess_sql)

            result = await workspace.use(State(()), lambda sandbox: sandbox.trial(preprocess))
            if result.error is not None:
                errors.append(
                    SolutionError(phase=1, kind="preprocess", message=result.error, may_pass=result.timed_out)
                )
        stage = Stage.first(task)
        for number, phase in enumerate(task.phases, 1):
            for other, variant in enumerate(phase.variants[1:], 1):
                verdict = await _unless_troubled(self.grade(workspace, stage, variant, variant.solution))
                if error := _fault(number, verdict):
                    errors.append(error.model_copy(update={"message": f"other solution {other}: {error.message}"}))
            if number < len(task.phases):
                workspace.keep_after(stage.answer, phase.solution)
            verdict = await _unless_troubled(self.grade(workspace, stage, phase.variants[0], phase.solution))
            await workspace.settle(verdict.passed)
            lacks_twins |= verdict.lacks_twins
            if error := _fault(number, verdict):
                errors.append(error)
                verdict = replace(verdict, answer_wrote=True)
            if verdict.error is not None:
                break  # the next phase would be judged in the wrong state
            stage = stage.next(phase, phase.solution, verdict)
        if workspace.blames:
            errors = [error.model_copy(update={"may_pass": True}) for error in errors]
        return Checked(errors, lacks_twins)
