"""Management test cases, and the helpers that the benchmark promises them."""

import pickle
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bird_interact.core.database import Database
from bird_interact.core.errors import TooHeavyError
from bird_interact.core.ports import CaseJob, CaseOutcome, Sandbox, Session
from bird_interact.core.results import KEPT_NOTICES, NO_STATEMENT, Result
from bird_interact.core.task import Phase
from bird_interact.grading.official import comparison as official
from bird_interact.processes.compute import Compute, is_light

_TEXT_HELPERS = {
    "remove_comments": official.drop_comments,
    "remove_distinct": official.drop_distinct,
    "remove_round": official.drop_round,
}
_CURSOR_FACTS = ("columns", "column_facts", "affected", "status", "error", "diagnostics", "timed_out")


async def run_in_order(session: "Session | _Conn", sqls: Sequence[str], whole: bool = False) -> Result:
    """Run each text as its own transaction, up to the first error, and return the last result."""
    result = Result()
    for sql in sqls:
        if sql.strip():
            result = await session.run(sql, None if whole else official.compared_rows(sql))
            if result.error is not None:
                break
    return result


async def run_for_cases(session: Session, phase: Phase, sql: str) -> Result:
    """Run an answer, keeping its rows only if a test case reads them."""
    if not sql.strip() or any("pred_query_result" in case for case in phase.test_cases):
        return await run_in_order(session, [sql])
    return await session.run(sql, 0)


@dataclass(frozen=True)
class _Pickled:
    """Arrives in the test case's process as the value that was pickled."""

    value: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.value,)


async def _rows_to_send(compute: Compute, result: Result) -> Any:
    return list(result.rows) if is_light(result) else _Pickled(await compute.pickled(list, result.rows))


class _Conn:
    """The session behind `conn`, which the test cases of a phase share."""

    def __init__(self, compute: Compute, session: Session, answer: Result) -> None:
        self._compute, self._session = compute, session
        self._notices = deque(answer.notices, maxlen=KEPT_NOTICES)  # not yet handed over
        self._transaction = answer.transaction
        self._left_by_last_case: Any = None

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        result = await self._session.run(sql, keep_rows, commit)
        self._notices.extend(result.notices)
        self._transaction = result.transaction
        return result

    async def help(self, name: str, arguments: Sequence[Any]) -> Any:
        value = await self._answer(name, arguments)
        notices = list(self._notices)
        self._notices.clear()
        return value, notices, self._transaction

    async def _answer(self, name: str, arguments: Sequence[Any]) -> Any:
        if name in _TEXT_HELPERS:
            return [await self._compute.on_text(_TEXT_HELPERS[name], sql) for sql in arguments]
        if name == "hand_over":
            earlier, self._left_by_last_case = self._left_by_last_case, arguments
            return earlier
        if name == "ex_base":
            return int(await self._agree(*arguments))
        if name == "execute_queries":
            result = await run_in_order(self, arguments)
            rows = None if result.columns is None else await _rows_to_send(self._compute, result)
            return rows, None if result.timed_out else result.error, result.timed_out
        result = await self.run(arguments[0], commit=False)  # a cursor of `conn`
        facts = {fact: getattr(result, fact) for fact in _CURSOR_FACTS}
        return facts | {"rows": await _rows_to_send(self._compute, result), "empty": result.error == NO_STATEMENT}

    async def _agree(self, answer: Sequence[str], solution: Sequence[str], ordered: bool) -> bool:
        results = [await run_in_order(self, sqls) for sqls in (answer, solution)]
        return await self._compute.on_rows(results, official.compare, results[0].rows, results[1].rows, ordered) is None


async def run_cases(
    compute: Compute,
    sandbox: Sandbox,
    session: Session,
    database: Database,
    phase: Phase,
    sql: str,
    result: Result,
    allow_imports: bool,
) -> CaseOutcome:
    """Run the phase's test cases on what `sql` left in `session`, up to the first that does not pass."""
    source = database.source
    shared = _Conn(compute, session, result)
    for number, case in enumerate(phase.test_cases, 1):
        try:
            rows = None if result.columns is None else await _rows_to_send(compute, result)
            job = CaseJob(case, sql, phase.sol_sql, source.name, rows, allow_imports)
            outcome = await sandbox.run_case(job, shared.help)
        except TooHeavyError as error:
            outcome = CaseOutcome("failed", f"a result could not be read: {error}")
        if outcome.status != "passed":
            return CaseOutcome(outcome.status, f"test case {number}: {outcome.message}", outcome.timed_out)
    return CaseOutcome("passed")
