"""Management test cases, and the helpers that the benchmark promises them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from bird_interact.core import official
from bird_interact.core.database import Database
from bird_interact.core.ports import CaseJob, CaseOutcome, Sandbox, Session
from bird_interact.core.results import Result
from bird_interact.core.task import Phase

_TEXT_HELPERS = {
    "remove_comments": official.drop_comments,
    "remove_distinct": official.drop_distinct,
    "remove_round": official.drop_round,
}


async def run_in_order(session: Session, sqls: Sequence[str], whole: bool = False) -> Result:
    """Run each text as its own transaction, up to the first error, and return the last result."""
    result = Result()
    for sql in sqls:
        if sql.strip():
            result = await session.run(sql, None if whole else official.compared_rows(sql))
            if result.error is not None:
                break
    return result


async def compare_officially(session: Session, answer: Sequence[str], solution: Sequence[str], ordered: bool) -> bool:
    results = [await run_in_order(session, sqls) for sqls in (answer, solution)]
    answer_rows, solution_rows = (official.normalise(result.rows) for result in results)
    return official.mismatch(answer_rows, solution_rows, ordered) is None


async def _help(session: Session, name: str, arguments: Sequence[Any]) -> Any:
    if name in _TEXT_HELPERS:
        return [_TEXT_HELPERS[name](sql) for sql in arguments]
    if name == "ex_base":
        return int(await compare_officially(session, *arguments))
    if name == "execute_queries":
        result = await run_in_order(session, arguments)
        rows = None if result.columns is None else list(result.rows)
        return rows, None if result.timed_out else result.error, result.timed_out
    result = await session.run(arguments[0], commit=False)  # a cursor of `conn`
    return result.columns, list(result.rows), result.affected, result.error


async def run_cases(
    sandbox: Sandbox, session: Session, database: Database, phase: Phase, sql: str, result: Result, allow_imports: bool
) -> CaseOutcome:
    """Run the phase's test cases on what `sql` left in `session`, up to the first that does not pass."""
    source = database.source
    rows = None if result.columns is None else list(result.rows)
    for number, case in enumerate(phase.test_cases, 1):
        job = CaseJob(case, sql, phase.sol_sql, source.name, source.engine, rows, allow_imports)
        outcome = await sandbox.run_case(job, partial(_help, session))
        if outcome.status != "passed":
            return CaseOutcome(outcome.status, f"test case {number}: {outcome.message}")
    return CaseOutcome("passed")
