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


class Generators:
    def __init__(self, children: list[Child]) -> None:
        self.count = len(children)
        self._idle: asyncio.Queue[Child] = asyncio.Queue()  # a generator makes one task at a time
        for child in children:
            self._idle.put_nowait(child)

    async def call(self, method: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """`method` is one of `TaskGenerator`'s."""
        child = await self._idle.get()
        try:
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
    children = [Child("generator") for _ in range(count)]
    try:
        await start_all(child.start(partial(_open_generator, settings)) for child in children)
        yield Generators(children)
    finally:
        await asyncio.gather(*(child.stop() for child in children))
