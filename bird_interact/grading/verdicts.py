"""What a grader decides, and the database states that it decides in."""

from dataclasses import dataclass
from typing import Literal

from bird_interact.core.database import State
from bird_interact.core.dialect import Dialect
from bird_interact.core.ports import CaseOutcome
from bird_interact.core.record import SolutionError, Submission
from bird_interact.core.results import Result
from bird_interact.core.task import Phase, Task
from bird_interact.sql.lexer import renamed


@dataclass(frozen=True)
class Verdict:
    reason: str
    detail: str = ""  # never shown to the agent
    error: str | None = None  # the answer's own error: the only part that the agent sees
    answer_wrote: bool = False
    solution_wrote: bool = False
    timed_out: bool = False
    renames: tuple[tuple[str, str], ...] = ()  # of what the solution made, where the answer was free to choose
    variant: int = 0  # which of the phase's solutions it was judged by
    lacks_twins: bool = False  # it was judged on the real data alone
    evidence: str = ""  # a script that shows why a twin refused the answer

    @property
    def passed(self) -> bool:
        return self.reason == "passed"

    @classmethod
    def did_not_run(cls, result: Result) -> "Verdict":
        return cls(
            "timeout" if result.timed_out else "sql_error", result.error or "", result.error, timed_out=result.timed_out
        )

    @classmethod
    def of_cases(cls, outcome: CaseOutcome, answer_wrote: bool) -> "Verdict":
        reason = {"passed": "passed", "failed": "test_failed", "broken": "test_case_broken"}[outcome.status]
        return cls(reason, outcome.message, answer_wrote=answer_wrote, timed_out=outcome.timed_out)

    def submission(self, sql: str) -> Submission:
        return Submission(sql=sql, passed=self.passed, reason=self.reason, detail=self.detail, evidence=self.evidence)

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
    reference: tuple[str, ...] = ()  # the history, had the task's own solutions been submitted
    renames: tuple[tuple[str, str], ...] = ()

    @classmethod
    def first(cls, task: Task) -> "Stage":
        return cls(State(task.preprocess_sql), State(task.preprocess_sql), task.preprocess_sql)

    def adapted(self, phase: Phase, dialect: Dialect) -> Phase:
        """The phase, with the accepted answer's names in its solution."""
        if not self.renames:
            return phase
        return phase.model_copy(update={"sol_sql": tuple(renamed(sql, dialect, self.renames) for sql in phase.sol_sql)})

    def next(self, phase: Phase, accepted: str, verdict: Verdict) -> "Stage":
        phase = phase.variants[verdict.variant]
        answer = self.answer.after(accepted, by_agent=True) if verdict.answer_wrote else self.answer
        if phase.category == "Management":
            reference = answer.history if verdict.renames else self.reference + phase.sol_sql
            return Stage(answer, answer, reference, verdict.renames)
        # Writes smuggled into a Query answer must not shape what the follow-up's solution sees.
        solution = self.solution.after(*phase.sol_sql, by_agent=False) if verdict.solution_wrote else self.solution
        return Stage(answer, solution, solution.history)
