"""Lets a command run with little or no company, so that what then happens to it is its own doing."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator


class Gate:
    def __init__(self, cores: int | None = None) -> None:
        self._cores = max(2, cores or os.cpu_count() or 2)
        self._running = 0
        self._caps: list[int] = []  # on `_running`, one for each command that wants room
        self._waiting: list[asyncio.Future[None]] = []
        self._places = asyncio.Semaphore(self._cores - 1)  # for those commands; one core stays for the rest
        self._taking_all_places = asyncio.Lock()

    async def _change(self) -> None:
        self._waiting.append(asyncio.get_running_loop().create_future())
        await self._waiting[-1]

    def _leave(self) -> None:
        self._running -= 1
        waiting, self._waiting = self._waiting, []
        for waiter in waiting:
            if not waiter.done():
                waiter.set_result(None)

    @contextlib.asynccontextmanager
    async def shared(self) -> AsyncIterator[None]:
        while self._caps and self._running >= min(self._caps):
            await self._change()
        self._running += 1
        try:
            yield
        finally:
            self._leave()

    @contextlib.asynccontextmanager
    async def _capped(self, cap: int) -> AsyncIterator[None]:
        self._caps.append(cap)
        self._running += 1
        try:
            while self._running > cap:
                await self._change()
            yield
        finally:
            self._caps.remove(cap)
            self._leave()

    @contextlib.asynccontextmanager
    async def uncrowded(self) -> AsyncIterator[None]:
        """With a core to itself."""
        async with self._places, self._capped(self._cores):
            yield

    @contextlib.asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            async with self._taking_all_places:
                for _ in range(self._cores - 1):
                    await stack.enter_async_context(self._places)
            async with self._capped(1):
                yield
