"""The benchmark's verdicts, except that on a Query task the solution never sees the answer's writes."""

from dataclasses import dataclass
from functools import partial

from bird_interact.core.database import Database
from bird_interact.core.ports import Session
from bird_interact.core.results import Result, Row
from bird_interact.core.task import Phase
from bird_interact.grading import official_comparison as official
from bird_interact.grading.comparison import diff
from bird_interact.grading.grader import Grader
from bird_interact.grading.solutions import Solutions
from bird_interact.grading.test_cases import run_in_order
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import essence


@dataclass(frozen=True)
class _Solution:
    rows: list[Row] | None
    fingerprint: bytes | None
    against_itself: str | None  # even the same bytes fail if they are empty, NaN or not comparable

    def mismatch(self, answer: Result, ordered: bool) -> tuple[str, str] | None:
        if answer.fingerprint and answer.fingerprint == self.fingerprint:
            return (self.against_itself, "") if self.against_itself else None
        rows = official.normalise(answer.rows)
        if not (reason := official.mismatch(rows, self.rows, ordered)):
            return None
        if reason != "wrong_rows" or not (rows and self.rows):
            return reason, ""
        return reason, diff(rows, self.rows) if ordered else diff(
            list(dict.fromkeys(rows)), list(dict.fromkeys(self.rows))
        )


async def _evaluate(session: Session, _: Workspace, phase: Phase) -> tuple[Result, _Solution]:
    result = await run_in_order(session, [official.clean(sql) for sql in phase.sol_sql])
    rows, again = official.normalise(result.rows), official.normalise(result.rows)
    return result, _Solution(rows, result.fingerprint, official.mismatch(again, rows, phase.conditions.order))


class OfficialGrader(Grader):
    tests_see_their_imports = False  # as in the benchmark

    def __init__(self) -> None:
        self._solutions = Solutions(_evaluate)

    async def _compare(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        database = workspace.database
        if phase.category == "Management":
            return await workspace.use(
                stage.answer, lambda sandbox: sandbox.trial(partial(_manage, database, phase, sql))
            )

        async def answer(session: Session) -> tuple[Verdict | Result, bool]:
            return await _cleaned_answer(session, database, sql), session.may_have_written

        result, wrote = await workspace.use(stage.answer, lambda sandbox: sandbox.trial(answer))
        if isinstance(result, Verdict):
            return result
        expected = await self._solutions.expect(workspace, stage.solution, phase)
        if expected.error is not None:
            return Verdict("solution_broken", expected.error)
        problem = expected.value.mismatch(result, phase.conditions.order)
        return Verdict(*(problem or ("passed", "")), answer_wrote=wrote, solution_wrote=expected.wrote)


async def _cleaned_answer(session: Session, database: Database, sql: str) -> Verdict | Result:
    """Run the answer as written, then cleaned. The second run is saved where it could only repeat the first."""
    cleaned, engine = official.clean(sql), database.source.engine
    same = cleaned == sql or essence(cleaned, engine) == essence(sql, engine)
    first = await session.run(sql, official.compared_rows(cleaned) if same else 0)
    if first.error is not None:
        return Verdict.did_not_run(first)
    if same and not session.may_have_written:
        return first
    second = await run_in_order(session, [cleaned])
    return second if second.error is None else Verdict("second_run_failed", second.error)


async def _manage(database: Database, phase: Phase, sql: str, session: Session) -> Verdict:
    """A Management task without test cases: the solution runs after the answer, on what it left."""
    answer = await _cleaned_answer(session, database, sql)
    if isinstance(answer, Verdict):
        return answer
    wrote = session.may_have_written
    solution = await run_in_order(session, [official.clean(text) for text in phase.sol_sql])
    if solution.error is not None:  # it ran after the answer, which may be the cause
        return Verdict("solution_failed_after_answer", solution.error)
    rows = official.normalise(answer.rows), official.normalise(solution.rows)
    return Verdict(official.mismatch(*rows, phase.conditions.order) or "passed", answer_wrote=wrote)
