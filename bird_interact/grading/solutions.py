"""Results of solutions, each computed apart from any answer and remembered where that is safe."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from bird_interact.core.database import State
from bird_interact.core.errors import SolutionTroubleError
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.schema import Catalog, Inspection
from bird_interact.core.task import Phase
from bird_interact.processes.memo import Memo
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import is_volatile_history

T = TypeVar("T")

_CACHE_BYTES = 512 * 2**20
_BYTES_PER_CELL = 100  # Python's overhead


@dataclass(frozen=True)
class Expected(Generic[T]):
    value: T
    error: str | None
    wrote: bool
    weight: int | None  # None: do not remember


@dataclass
class _Troubles:
    """A grader may run more than the solution, to learn its ties. If that timed out, what it learnt is not whole."""

    session: Session
    timed_out: bool = False

    @property
    def may_have_written(self) -> bool:
        return self.session.may_have_written

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        result = await self.session.run(sql, keep_rows, commit)
        self.timed_out |= result.timed_out
        return result

    async def keep(self, sql: str) -> None:
        return None

    async def inspect(self, known: Catalog | None = None) -> Inspection:
        return await self.session.inspect(known)


class Solutions(Generic[T]):
    def __init__(self, evaluate: Callable[[Session, Workspace, Phase], Awaitable[tuple[Result, T]]]) -> None:
        """`evaluate` runs a phase's solution, and returns its result and what a grader keeps of it."""
        self._evaluate = evaluate
        self._memo: Memo[Expected[T]] = Memo(_CACHE_BYTES, lambda expected: expected.weight)

    async def expect(self, workspace: Workspace, state: State, phase: Phase) -> Expected[T]:
        source = workspace.database.source

        timed_out = False

        async def run(session: Session) -> Expected[T]:
            watched = _Troubles(session)
            result, value = await self._evaluate(watched, workspace, phase)
            nonlocal timed_out
            timed_out = watched.timed_out
            volatile = is_volatile_history(state.history + phase.sol_sql, workspace.database)
            weight = 1000 + result.size + _BYTES_PER_CELL * len(result.rows) * len(result.columns or ())
            return Expected(value, result.error, session.may_have_written, None if volatile or timed_out else weight)

        async def compute() -> Expected[T]:
            blames = workspace.blames
            expected = await workspace.use(state, lambda sandbox: sandbox.trial(run))
            if workspace.blames > blames and not state.shaped_by_agent:
                raise SolutionTroubleError(f"the task's solution broke its sandbox twice: {expected.error}")
            if timed_out and not state.shaped_by_agent:
                raise SolutionTroubleError(
                    "the task's solution ran out of time twice; raise limits.statement_timeout_seconds"
                )
            return expected

        if state.shaped_by_agent:
            return await compute()
        key = source.engine, source.digest, state.history, phase.sol_sql, phase.conditions
        return await self._memo.get(key, compute, share_errors=False)  # each episode has its own retries
