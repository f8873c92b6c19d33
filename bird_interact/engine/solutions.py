"""Results of solutions, each computed apart from any answer and remembered where that is safe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.sql import is_volatile
from bird_interact.engine.cache import Memo
from bird_interact.engine.cases import run_in_order
from bird_interact.engine.recovery import State, Workspace

T = TypeVar("T")

_CACHE_BYTES = 512 * 2**20
_BYTES_PER_CELL = 100  # Python's overhead


@dataclass(frozen=True)
class Expected(Generic[T]):
    value: T
    error: str | None
    wrote: bool
    weight: int | None  # None: do not remember


class Solutions(Generic[T]):
    def __init__(self, digest: Callable[[Result], T], whole: bool) -> None:
        self._digest = digest
        self._whole = whole
        self._memo: Memo[Expected[T]] = Memo(_CACHE_BYTES, lambda expected: expected.weight)

    async def expect(self, workspace: Workspace, state: State, sqls: tuple[str, ...]) -> Expected[T]:
        database = workspace.database

        async def run(session: Session) -> Expected[T]:
            result = await run_in_order(session, sqls, self._whole)
            repeatable = not result.timed_out and not any(
                is_volatile(sql, database.facts.volatile_names) for sql in state.history + sqls
            )
            weight = 1000 + result.size + _BYTES_PER_CELL * len(result.rows) * len(result.columns or ())
            return Expected(
                self._digest(result), result.error, session.may_have_written, weight if repeatable else None
            )

        async def compute() -> Expected[T]:
            return await workspace.use(state, lambda sandbox: sandbox.trial(run))

        if state.shaped_by_agent:
            return await compute()
        return await self._memo.get((database.source.engine, database.source.digest, state.history, sqls), compute)
