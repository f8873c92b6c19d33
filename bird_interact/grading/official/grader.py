"""The benchmark's verdicts, except that on a Query task the solution never sees the answer's writes."""

from functools import partial

from bird_interact.core.dialect import Dialect
from bird_interact.core.errors import TooHeavyError
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.task import Phase
from bird_interact.grading.compare.comparison import too_many_rows, wrong_shape
from bird_interact.grading.compare.diffs import diff, order_diff
from bird_interact.grading.compare.quick import surely_passes_official
from bird_interact.grading.grader import Grader
from bird_interact.grading.official import comparison as official
from bird_interact.grading.solutions import Solutions
from bird_interact.grading.test_cases import run_in_order
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.processes.compute import Compute, split_aside
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import essence


def _mismatch(answer: Result, solution: Result, ordered: bool) -> tuple[str, str] | None:
    rows, expected = official.normalise(answer.rows), official.normalise(solution.rows)
    if not (reason := official.mismatch(rows, expected, ordered)):
        return None
    if rows is None or expected is None:
        return reason, ""
    if reason == "wrong_order":
        return reason, order_diff(rows, expected, 0)
    if not ordered:
        rows, expected = list(dict.fromkeys(rows)), list(dict.fromkeys(expected))
    return reason, diff(rows, expected)


def _cleaned(sql: str, dialect: Dialect) -> tuple[str, bool]:
    """The cleaned text, and whether it means the same."""
    cleaned = official.clean(sql)
    return cleaned, cleaned == sql or essence(cleaned, dialect) == essence(sql, dialect)


class OfficialGrader(Grader):
    # Both as in the benchmark.
    tests_see_their_imports = False
    takes_order_from_solution = False

    def __init__(self, compute: Compute) -> None:
        super().__init__(compute)
        self._solutions = Solutions(self._evaluate)

    async def _run_solution(self, session: Session, phase: Phase) -> Result:
        return await run_in_order(session, [await self.compute.on_text(official.clean, sql) for sql in phase.sol_sql])

    async def _evaluate(
        self, session: Session, _: Workspace, phase: Phase
    ) -> tuple[Result, tuple[Result, tuple[str, str] | None]]:
        """The result, and how it fares against itself: even the same bytes fail if they are empty or NaN."""
        result = await self._run_solution(session, phase)
        return result, (result, await self._mismatch(result, result, phase))

    async def _mismatch(self, answer: Result, solution: Result, phase: Phase) -> tuple[str, str] | None:
        try:
            return await self.compute.on_rows(
                [answer, solution], _mismatch, answer, solution, phase.conditions.is_ordered
            )
        except TooHeavyError as error:
            return "not_comparable", str(error)

    async def _compare(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        dialect = workspace.database.dialect
        if phase.category == "Management":
            manage = partial(self._manage, dialect, phase, sql)
            return await workspace.use(stage.answer, lambda sandbox: sandbox.trial(manage))
        # After a Management phase, the benchmark runs the follow-up's solution on what the answer left.
        expected = await self._solutions.expect(
            workspace, stage.answer if stage.follows_a_write else stage.solution, phase
        )
        solution, against_itself = expected.value
        # Only lists are settled by their length. As sets, any number of rows may equal the solution's.
        enough_rows = len(solution.rows) + 1 if phase.conditions.is_ordered else None

        async def answer(session: Session) -> tuple[Verdict | Result, bool]:
            return await self._run_answer(session, dialect, sql, enough_rows), session.may_have_written

        result, wrote = await workspace.use(stage.answer, lambda sandbox: sandbox.trial(answer))
        if isinstance(result, Verdict):
            return result
        if expected.error is not None:
            return Verdict("solution_broken", expected.error)
        if result.fingerprint and result.fingerprint == solution.fingerprint:
            problem = against_itself
        elif result.truncated and solution.rows and len(result.rows) == enough_rows:
            problem = too_many_rows(len(solution.rows))
        elif result.rows and not against_itself and (shape := wrong_shape(result, len(solution.columns or ()))):
            problem = "wrong_rows", shape[1]
        elif not against_itself and surely_passes_official(result, solution, phase.conditions.is_ordered):
            problem = None
        else:
            problem = await self._mismatch(result, solution, phase)
        return Verdict(*(problem or ("passed", "")), answer_wrote=wrote, solution_wrote=expected.wrote)

    async def _run_answer(
        self, session: Session, dialect: Dialect, sql: str, enough_rows: int | None = None
    ) -> Verdict | Result:
        """Run the answer as written, then cleaned. The second run is saved where it could only repeat the first."""
        try:
            cleaned, same = await self.compute.on_text(_cleaned, sql, dialect)
        except TooHeavyError as error:
            return Verdict("not_comparable", str(error))
        kept = min(filter(None, (official.compared_rows(cleaned), enough_rows)), default=None)
        await split_aside(sql, dialect)
        first = await session.run(sql, kept if same else 0)
        if first.error is not None:
            return Verdict.did_not_run(first)
        if same and not session.may_have_written:
            return first
        await split_aside(cleaned, dialect)
        second = await session.run(cleaned, kept) if cleaned.strip() else Result()
        return second if second.error is None else Verdict("second_run_failed", second.error)

    async def _manage(self, dialect: Dialect, phase: Phase, sql: str, session: Session) -> Verdict:
        """A Management task without test cases: the solution runs after the answer, on what it left."""
        answer = await self._run_answer(session, dialect, sql)
        if isinstance(answer, Verdict):
            return answer
        wrote = session.may_have_written
        solution = await self._run_solution(session, phase)
        if solution.error is not None:  # it ran after the answer, which may be the cause
            return Verdict("solution_failed_after_answer", solution.error)
        problem = await self._mismatch(answer, solution, phase)
        return Verdict(*(problem or ("passed", "")), answer_wrote=wrote)
