"""A sandbox, and its session, in which every statement fails with one error."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome, Session
from bird_interact.core.results import Result
from bird_interact.core.schema import Inspection
from bird_interact.core.twin import Twin

T = TypeVar("T")


@dataclass(frozen=True)
class Refusing:
    """A command that broke its sandbox gets its verdict from this."""

    message: str
    may_have_written = False

    async def read(self, sql: str) -> Result:
        return Result.failure(self.message)

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        return Result.failure(self.message)

    async def try_each(self, statements: Sequence[str]) -> list[Result]:
        return [await self.run(statement) for statement in statements]

    async def try_apart(self, runs: Sequence[Sequence[str]]) -> Result:
        return Result.failure(self.message)

    async def keep(self, sql: str) -> None:
        return None

    async def trial(self, work: Callable[[Session], Awaitable[T]]) -> T:
        return await work(self)

    async def start_afresh(self) -> None:
        """It has no state."""

    async def rewind(self) -> bool:
        return False

    async def inspect(self, with_catalog: bool) -> Inspection:
        return Inspection(error=self.message)

    async def read_twins(self, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        return [Result.failure(self.message) for _ in jobs]

    async def trial_on_twin(self, twin: Twin, work: Callable[[Session], Awaitable[T]]) -> T:
        return await work(self)

    async def run_case(self, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        return CaseOutcome("failed", self.message)

    async def close(self) -> None:
        """It holds nothing."""
