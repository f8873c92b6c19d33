"""Results of solutions, each computed apart from any answer and remembered where that is safe."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from bird_interact.core.database import State
from bird_interact.core.errors import SolutionTroubleError
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.task import Phase
from bird_interact.processes.memo import Memo
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import is_volatile_history

T = TypeVar("T")

TOO_SLOW = "the task's solution ran out of time twice; raise limits.statement_timeout_seconds"
_CACHE_BYTES = 512 * 2**20
_BYTES_PER_CELL = 100  # Python's overhead


@dataclass(frozen=True)
class Expected(Generic[T]):
    value: T
    error: str | None
    wrote: bool
    weight: int | None  # None: do not remember


class Solutions(Generic[T]):
    def __init__(self, evaluate: Callable[[Session, Workspace, Phase], Awaitable[tuple[Result, T]]]) -> None:
        """`evaluate` runs a phase's solution, and returns its result and what a grader keeps of it."""
        self._evaluate = evaluate
        self._memo: Memo[Expected[T]] = Memo(_CACHE_BYTES, lambda expected: expected.weight)

    async def expect(self, workspace: Workspace, state: State, phase: Phase) -> Expected[T]:
        source = workspace.database.source

        async def run(session: Session) -> tuple[Result, T, bool]:
            return *await self._evaluate(session, workspace, phase), session.may_have_written

        async def compute() -> Expected[T]:
            blames, timeouts = workspace.blames, workspace.timeouts
            result, value, wrote = await workspace.use(state, lambda sandbox: sandbox.trial(run))
            # A grader may run more than the solution, to learn its ties. If that timed out, it has not learnt all.
            timed_out = workspace.timeouts > timeouts
            if workspace.blames > blames and not state.shaped_by_agent:
                raise SolutionTroubleError(f"the task's solution broke its sandbox twice: {result.error}")
            if timed_out and not state.shaped_by_agent:
                raise SolutionTroubleError(TOO_SLOW)
            volatile = is_volatile_history(state.history + phase.sol_sql, workspace.database)
            weight = 1000 + result.size + _BYTES_PER_CELL * len(result.rows) * len(result.columns or ())
            return Expected(value, result.error, wrote, None if volatile or timed_out else weight)

        if state.shaped_by_agent:
            return await compute()
        key = source.engine, source.digest, state.history, phase.sol_sql, phase.conditions
        return await self._memo.get(key, compute, share_errors=False)  # each episode has its own retries
