"""What graders share: verdicts, the states that they grade in, and the check of a task's own solution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from bird_interact.core.actions import MAX_SQL_CHARACTERS
from bird_interact.core.ports import CaseOutcome, Sandbox, Session
from bird_interact.core.record import SolutionError
from bird_interact.core.results import Result
from bird_interact.core.task import Phase, Task
from bird_interact.grading.test_cases import run_cases, run_in_order
from bird_interact.sandboxes.workspace import State, Workspace


@dataclass(frozen=True)
class Verdict:
    reason: str
    detail: str = ""  # never shown to the agent
    error: str | None = None  # the answer's own error: the only part that the agent sees
    answer_wrote: bool = False
    solution_wrote: bool = False

    @property
    def passed(self) -> bool:
        return self.reason == "passed"

    @classmethod
    def did_not_run(cls, result: Result) -> "Verdict":
        return cls("timeout" if result.timed_out else "sql_error", result.error or "", result.error)

    @classmethod
    def of_cases(cls, outcome: CaseOutcome, answer_wrote: bool) -> "Verdict":
        reason = {"passed": "passed", "failed": "test_failed", "broken": "test_case_broken"}[outcome.status]
        return cls(reason, outcome.message, answer_wrote=answer_wrote)

    def task_fault(self, phase_number: int) -> SolutionError | None:
        kinds: dict[str, Literal["solution", "test_case"]] = {
            "solution_broken": "solution",
            "test_case_broken": "test_case",
        }
        kind = kinds.get(self.reason)
        return kind and SolutionError(phase=phase_number, kind=kind, message=self.detail)


@dataclass(frozen=True)
class Stage:
    """Where a phase starts, for the answer and for the solution."""

    answer: State
    solution: State

    @classmethod
    def first(cls, task: Task) -> "Stage":
        return cls(State(task.preprocess_sql), State(task.preprocess_sql))

    def next(self, phase: Phase, accepted: str, verdict: Verdict) -> "Stage":
        answer = self.answer.after(accepted, by_agent=True) if verdict.answer_wrote else self.answer
        if phase.category == "Management":
            return Stage(answer, answer)
        # Writes smuggled into a Query answer must not shape what the follow-up's solution sees.
        solution = self.solution.after(*phase.sol_sql, by_agent=False) if verdict.solution_wrote else self.solution
        return Stage(answer, solution)


async def judge_by_tests(workspace: Workspace, stage: Stage, phase: Phase, sql: str, allow_imports: bool) -> Verdict:
    async def judge(sandbox: Sandbox, session: Session) -> Verdict:
        result = await run_in_order(session, [sql])
        if result.error is not None:
            return Verdict.did_not_run(result)
        wrote = session.may_have_written
        outcome = await run_cases(sandbox, session, workspace.database, phase, sql, result, allow_imports)
        return Verdict.of_cases(outcome, wrote)

    return await workspace.use(stage.answer, lambda sandbox: sandbox.trial(partial(judge, sandbox)))


class Grader(ABC):
    async def grade(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        if len(sql) > MAX_SQL_CHARACTERS:
            return Verdict.did_not_run(Result.failure(f"the SQL is longer than {MAX_SQL_CHARACTERS:,} characters"))
        return await self._grade(workspace, stage, phase, sql)

    @abstractmethod
    async def _grade(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict: ...

    async def check_task(self, workspace: Workspace, task: Task) -> list[SolutionError]:
        """Submit the task's own solutions, and list what is broken."""
        errors = []
        if task.preprocess_sql:

            async def preprocess(session: Session) -> Result:
                return await run_in_order(session, task.preprocess_sql)

            result = await workspace.use(State(()), lambda sandbox: sandbox.trial(preprocess))
            if result.error is not None:
                errors.append(SolutionError(phase=1, kind="preprocess", message=result.error))
        stage = Stage.first(task)
        for number, phase in enumerate(task.phases, 1):
            verdict = await self.grade(workspace, stage, phase, phase.solution)
            if verdict.error is not None:
                errors.append(SolutionError(phase=number, kind="solution", message=verdict.error))
                break  # the next phase would be judged in the wrong state
            if not verdict.passed:
                message = f"the solution fails as its own answer ({verdict.reason}) {verdict.detail}".strip()
                errors.append(
                    verdict.task_fault(number) or SolutionError(phase=number, kind="rejected", message=message)
                )
                verdict = replace(verdict, answer_wrote=True)
            stage = stage.next(phase, phase.solution, verdict)
        return errors
