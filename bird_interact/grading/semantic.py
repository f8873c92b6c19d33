"""A grader that judges what an answer returns, not how it is written."""

from bird_interact.core.database import EngineName
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.task import Phase
from bird_interact.grading.comparison import Expectation, states_precision
from bird_interact.grading.grader import Grader
from bird_interact.grading.solutions import Solutions
from bird_interact.grading.test_cases import run_in_order
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.ranking import ranking
from bird_interact.sql.rounding import without_formatting


class SemanticGrader(Grader):
    def __init__(self) -> None:
        self.solutions = Solutions(_evaluate)

    async def _compare(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        database = workspace.database
        expected = await self.solutions.expect(workspace, stage.solution, phase)

        def mismatch(result: Result) -> tuple[str, str] | None:
            found = [expectation.mismatch(result) for expectation in expected.value]
            return found[0] if all(found) else None

        async def judge(session: Session) -> Verdict:
            result = await session.run(sql)
            if result.error is not None:
                return Verdict.did_not_run(result)
            if not expected.value:
                return Verdict(
                    "solution_broken", expected.error or "the solution returns no table and has no test cases"
                )
            wrote, problem = session.may_have_written, mismatch(result)
            if (
                problem
                and problem[0] in ("wrong_rows", "wrong_order")
                and (bare := _bare(sql, database.source.engine, phase))
            ):
                unrounded = await session.run(bare)
                problem = problem if unrounded.error is not None or mismatch(unrounded) else None
            return Verdict(*(problem or ("passed", "")), answer_wrote=wrote, solution_wrote=expected.wrote)

        return await workspace.use(stage.answer, lambda sandbox: sandbox.trial(judge))


def _bare(sql: str, engine: EngineName, phase: Phase) -> str | None:
    return None if states_precision(phase.conditions) else without_formatting(sql, engine)


async def _evaluate(session: Session, workspace: Workspace, phase: Phase) -> tuple[Result, list[Expectation]]:
    """What the solution returns as written and, where no precision is asked for, without its formatting."""
    engine = workspace.database.source.engine

    async def expectation(sql: str, result: Result) -> Expectation:
        matters = phase.conditions.order or any(word in sql.lower() for word in ("limit", "fetch", "offset"))
        if matters and (ranked := ranking(sql, engine, result.columns or ())):
            return Expectation.of(result, phase.conditions, await session.run(ranked.sql), ranked.offset)
        return Expectation.of(result, phase.conditions)

    result = await run_in_order(session, phase.sol_sql, whole=True)
    if result.columns is None:
        return result, []
    expectations = [await expectation(phase.solution, result)]
    if (bare := _bare(phase.solution, engine, phase)) and (unrounded := await session.run(bare)).error is None:
        expectations.append(await expectation(bare, unrounded))
    return result, expectations
