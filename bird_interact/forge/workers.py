"""Task generators in processes of their own, one for each core."""

import asyncio
import contextlib
import gc
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from bird_interact.core.errors import InfrastructureError
from bird_interact.forge.generator import ForgeSettings, TaskGenerator
from bird_interact.processes.supervisor import Child, ChildLostError, start_all

T = TypeVar("T")
_CALLS_FOR_A_PROCESS = 150


class Generators:
    """A process is replaced after some tasks, as it remembers results and twins that no later task needs."""

    def __init__(self, settings: ForgeSettings, count: int) -> None:
        self.count, self._opener = count, partial(_open_generator, settings)
        self._calls = {Child("generator"): 0 for _ in range(count)}
        self._idle: asyncio.Queue[Child] = asyncio.Queue()  # a generator makes one task at a time

    async def start(self) -> None:
        await start_all(child.start(self._opener) for child in self._calls)
        for child in self._calls:
            self._idle.put_nowait(child)

    async def stop(self) -> None:
        await asyncio.gather(*(child.stop() for child in self._calls))

    async def call(self, method: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """`method` is one of `TaskGenerator`'s."""
        child = await self._idle.get()
        try:
            if self._calls[child] >= _CALLS_FOR_A_PROCESS:
                await child.stop()
                del self._calls[child]
                self._calls[child := Child("generator")] = 0
                await child.start(self._opener)
            self._calls[child] += 1
            return await child.call(method, *arguments)
        except ChildLostError:
            raise InfrastructureError("a process of the forge was killed; is there enough memory?") from None
        finally:
            self._idle.put_nowait(child)


@contextlib.asynccontextmanager
async def _open_generator(settings: ForgeSettings) -> AsyncIterator[TaskGenerator]:
    gc.set_threshold(50_000)  # drafts make many small objects, and samples keep many alive
    generator = TaskGenerator(settings)
    yield generator
    await generator.close()


@contextlib.asynccontextmanager
async def open_generators(settings: ForgeSettings, count: int) -> AsyncIterator[Generators]:
    generators = Generators(settings, count)
    try:
        await generators.start()
        yield generators
    finally:
        await generators.stop()
