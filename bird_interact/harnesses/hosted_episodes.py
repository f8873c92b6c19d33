"""One episode of an agent in an OpenEnv harness environment, in this process or on a server."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from bird_interact.core.errors import AgentUnavailableError
from bird_interact.harnesses.thread_limit import ThreadLimit

Json = dict[str, Any]
Turn = tuple[Json, bool]  # the observation's metadata, and whether the episode is done
Step = Callable[[str], Awaitable[Turn]]
Opening = contextlib.AbstractAsyncContextManager[Step]

_FULL_SERVER_PAUSE_S = 0.2


@contextlib.asynccontextmanager
async def in_process(factory: Callable[[], Any], reset: Mapping[str, Any], timeout: float) -> AsyncIterator[Step]:
    from openenv.core.harness import HarnessAction

    environment = factory()

    async def step(message: str) -> Turn:
        observation = await environment.step_async(HarnessAction(message=message))
        return observation.metadata, observation.done

    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(asyncio.to_thread, environment.close)
        stack.push_async_callback(environment.adapter.stop)  # on the loop that started it
        await asyncio.wait_for(environment.reset_async(**reset), timeout)
        yield step


@contextlib.asynccontextmanager
async def on_server(base_url: str, reset: Mapping[str, Any], timeout: float) -> AsyncIterator[Step]:
    from openenv.core.generic_client import GenericEnvClient
    from openenv.core.harness import HarnessAction

    async def step(message: str) -> Turn:
        result = await client.step(HarnessAction(message=message))
        return result.observation.get("metadata", {}), result.done

    clock = asyncio.get_running_loop().time
    deadline = clock() + timeout
    while True:
        async with GenericEnvClient(base_url, message_timeout_s=timeout) as client:
            try:
                await client.reset(**reset)
            except RuntimeError as error:
                # A server frees a session only some time after its socket has closed.
                if "CAPACITY_REACHED" not in str(error) or clock() >= deadline:
                    raise
            else:
                yield step
                return
        await asyncio.sleep(_FULL_SERVER_PAUSE_S)


class HostedEpisode:
    """A task of its own holds the episode, so that it is closed even if the loop is shutting down."""

    def __init__(self, opening: Opening, limit: ThreadLimit, timeout: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._requests: asyncio.Queue[tuple[str, asyncio.Future[Turn]]] = asyncio.Queue()
        self._closing = False
        self._failure = "the episode was closed before the scenario was over"
        self._holder = asyncio.create_task(self._hold(opening, limit, timeout))

    async def _hold(self, opening: Opening, limit: ThreadLimit, timeout: float) -> None:
        trouble = "could not open an episode"
        try:
            async with limit.take(), opening as step:
                trouble = "the hosted agent failed"
                try:
                    while True:
                        message, reply = await self._requests.get()
                        reply.set_result(await asyncio.wait_for(step(message), timeout))
                finally:
                    self._closing = True
        except TimeoutError:
            self._failure = f"{trouble}: no reply within message_timeout_s ({timeout:g})"
        except Exception as error:
            self._failure = f"{trouble}: {error!r}"

    async def say(self, message: str) -> Turn:
        reply: asyncio.Future[Turn] = self._loop.create_future()
        self._requests.put_nowait((message, reply))
        either: list[asyncio.Future[Any]] = [reply, self._holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            raise AgentUnavailableError(self._failure)
        return reply.result()

    def start_closing(self) -> None:
        if not self._closing:  # a second cancellation would cut the clean-up short
            self._closing = True
            self._holder.cancel()

    @property
    def closed(self) -> bool:
        return self._holder.done()

    def when_closed(self, callback: Callable[[], object]) -> None:
        self._holder.add_done_callback(lambda _: callback())

    async def close(self) -> None:
        """May be awaited on any thread's loop."""
        if self._loop is asyncio.get_running_loop():
            self.start_closing()
            await asyncio.wait([self._holder])
        elif not self.closed:
            with contextlib.suppress(RuntimeError):  # its loop has just ended, and the episode with it
                self._loop.call_soon_threadsafe(self.start_closing)
            # Polled, because a loop that stops meanwhile would never call back.
            while not self.closed and self._loop.is_running():
                await asyncio.sleep(0.01)
