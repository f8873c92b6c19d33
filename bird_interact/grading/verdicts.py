"""What a grader decides, and the database states that it decides in."""

from dataclasses import dataclass, field, replace
from typing import Literal

from bird_interact.core.database import State
from bird_interact.core.ports import CaseOutcome
from bird_interact.core.record import SolutionError, Submission
from bird_interact.core.results import Result
from bird_interact.core.schema import Inspection
from bird_interact.core.task import Phase, Task

# Names that the solution gave, each with the one that an answer was free to choose in its place.
Renames = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Verdict:
    reason: str
    detail: str = ""  # never shown to the agent
    error: str | None = None  # the answer's own error: the only part that the agent sees
    answer_wrote: bool = False
    solution_wrote: bool = False
    timed_out: bool = False
    renames: Renames = ()
    left: Inspection | None = field(default=None, compare=False, repr=False)  # what a write that passed defined
    is_exact: bool = False  # a write left the very rows that the solution leaves, and needed no tolerance
    may_be_inherited: bool = False  # the difference may be one that the accepted answer to phase 1 was allowed
    variant: int = 0  # which of the phase's solutions it was judged by
    is_empty: bool = False  # the solution returns nothing on the real data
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
        kinds: dict[str, Literal["solution", "test_case", "rejected"]] = {
            "solution_broken": "solution",
            "test_case_broken": "test_case",
            "cannot_tell": "rejected",
        }
        kind = kinds.get(self.reason)
        return kind and SolutionError(phase=phase_number, kind=kind, message=self.detail)


@dataclass(frozen=True)
class Stage:
    """Where a phase starts, for the answer and for the solution. Only the task's own SQL leads to the solution's."""

    answer: State
    solution: State
    renames: Renames = ()
    is_exact: bool = True  # the two hold the same rows
    follows_a_write: bool = False
    answer_start: Inspection | None = field(default=None, compare=False, repr=False)  # where it is known
    earlier_request: str = ""  # of phase 1, which may say what a new column holds
    # On twins, these follow either side's history, and fill the tables and columns that it leaves blank.
    answer_filling: tuple[str, ...] = ()
    solution_filling: tuple[str, ...] = ()

    @classmethod
    def first(cls, task: Task) -> "Stage":
        return cls(State(task.preprocess_sql), State(task.preprocess_sql))

    @property
    def tasks_own(self) -> "Stage":
        """Had the task's own solutions been submitted."""
        filling = self.solution_filling
        own = Stage(self.solution, self.solution, earlier_request=self.earlier_request)
        return replace(own, answer_filling=filling, solution_filling=filling)

    def on_twins(self, for_answer: bool) -> tuple[str, ...]:
        """What runs on a twin before the phase."""
        return (
            self.answer.history + self.answer_filling if for_answer else self.solution.history + self.solution_filling
        )

    def next(self, phase: Phase, accepted: str, verdict: Verdict) -> "Stage":
        phase = phase.variants[verdict.variant]
        is_write = phase.category == "Management"
        answer = self.answer.after(accepted, by_agent=True) if verdict.answer_wrote else self.answer
        solution = self.solution
        if is_write or verdict.solution_wrote:
            solution = solution.after(*phase.sol_sql, by_agent=False)
        return Stage(answer, solution, verdict.renames, verdict.is_exact, is_write, verdict.left, phase.request)
