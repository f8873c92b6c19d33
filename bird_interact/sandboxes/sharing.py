"""A sandbox that forks of one episode hold together. Nothing changes it, so only its turns and its end matter."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Self, TypeVar

from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome, Sandbox, Session
from bird_interact.core.results import Result
from bird_interact.core.twin import Twin

T = TypeVar("T")


class SharedSandbox:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._holders = sandbox, 1
        self._turn = asyncio.Lock()  # a database cannot be copied while someone reads it

    def held_again(self) -> Self:
        self._holders += 1
        return self

    async def read(self, sql: str) -> Result:
        async with self._turn:
            return await self._sandbox.read(sql)

    async def trial(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async with self._turn:
            return await self._sandbox.trial(work)

    async def read_twins(self, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        return await self._sandbox.read_twins(jobs)

    async def trial_on_twin(self, twin: Twin, work: Callable[[Session], Awaitable[T]]) -> T:
        return await self._sandbox.trial_on_twin(twin, work)

    async def run_case(self, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        return await self._sandbox.run_case(job, helper)

    async def close(self) -> None:
        self._holders -= 1
        if not self._holders:
            await self._sandbox.close()
