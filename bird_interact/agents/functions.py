"""A plain function, sync or async, as an agent: it takes the episode and steps it."""

import asyncio
import contextlib
import inspect
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any

from bird_interact.core.actions import Action, Message, Observation, ToolCall
from bird_interact.core.errors import AgentUnavailableError, InputError
from bird_interact.core.ports import AgentSession, Seat
from bird_interact.plugins import contained, describe_crash, is_async

log = logging.getLogger(__name__)

_WIND_DOWN_SECONDS = 5  # for what a function does after its last step


class FunctionAgent:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InputError(f"the agent {function.__name__} is a generator; call `episode.step` without `yield`")
        self._function = function

    def session(self, seat: Seat) -> AgentSession:
        return _Session(self._function, seat)

    async def close(self) -> None:
        """It holds nothing."""


class _EpisodeView:
    """What the function is handed. Like a seat, it holds nothing hidden."""

    def __init__(self, seat: Seat, opening: str, step: Callable[[Action], Any], is_done: Callable[[], bool]) -> None:
        self.task_id, self.repeat, self.mode = seat.task_id, seat.repeat, seat.mode
        self.tools, self.report, self.request = seat.tools, seat.report, seat.request or opening
        self.opening, self.step, self._is_done = opening, step, is_done

    @property
    def done(self) -> bool:
        return self._is_done()


class _Session:
    """The function runs beside the turns. A message that it sends ends one turn, and the next brings the reply."""

    def __init__(self, function: Callable[[Any], Any], seat: Seat) -> None:
        self._function, self._seat = function, seat
        self._playing: asyncio.Task[None] | None = None
        self._said: asyncio.Future[str] | None = None
        self._reply: asyncio.Future[Observation] | None = None
        self._is_closed = self._was_over = False
        self._steps_after_the_end = 0

    async def start(self) -> None:
        """There is nothing to set up."""

    async def turn(self, message: str) -> str:
        self._said = asyncio.get_running_loop().create_future()
        if self._playing is None:
            self._playing = asyncio.create_task(self._play(message))
        self._deliver(message)
        awaited: list[asyncio.Future[Any]] = [self._said, self._playing]
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        if self._said.done():
            return self._said.result()
        self._playing.result()
        return ""

    async def close(self) -> None:
        self._is_closed, self._was_over = True, self._seat.is_over()
        if self._playing:
            self._deliver("")
            try:
                await asyncio.wait([self._playing], timeout=_WIND_DOWN_SECONDS if self._seat.is_over() else 0)
            finally:
                self._playing.cancel()
                self._playing.add_done_callback(self._tell_of_a_late_crash)

    def _tell_of_a_late_crash(self, playing: "asyncio.Task[None]") -> None:
        if not playing.cancelled() and (error := playing.exception()) and self._was_over:
            log.warning("the agent crashed after the end of %s: %s", self._seat.task_id, describe_crash(error))

    def _deliver(self, text: str) -> None:
        if self._reply and not self._reply.done():
            # An agent server is told only the words.
            reply = self._seat.replies[-1] if self._seat.replies else Observation(text, done=self._is_closed)
            self._reply.set_result(reply)

    def _is_done(self) -> bool:
        return self._is_closed or self._seat.is_over()

    async def _step(self, action: Action) -> Observation:
        if not isinstance(action, ToolCall | Message):
            raise TypeError(f"an action is a ToolCall or a Message, not {type(action).__name__}")
        if self._is_closed:
            self._steps_after_the_end += 1
            if self._steps_after_the_end > 100:  # a thread cannot be cancelled
                raise RuntimeError("the episode is over")
            return Observation("", is_error=True, done=True)
        if isinstance(action, ToolCall):
            return await self._seat.call_tool(action.name, action.arguments)
        assert self._said, "the function runs only during turns"
        self._reply = asyncio.get_running_loop().create_future()
        self._said.set_result(action.text)
        return await self._reply

    async def _play(self, opening: str) -> None:
        with contained():
            if is_async(self._function):
                await self._play_here(opening)
            else:
                await self._play_in_a_thread(opening)

    async def _play_here(self, opening: str) -> None:
        steps: list[Coroutine[Any, Any, Observation]] = []

        def step(action: Action) -> Coroutine[Any, Any, Observation]:
            steps.append(self._step(action))
            return steps[-1]

        await self._function(_EpisodeView(self._seat, opening, step, self._is_done))
        forgotten = [step for step in steps if inspect.getcoroutinestate(step) == inspect.CORO_CREATED]
        for unplayed in forgotten:
            unplayed.close()
        if forgotten:
            raise AgentUnavailableError("in an `async def`, write `await episode.step(...)`", is_setup_error=True)

    async def _play_in_a_thread(self, opening: str) -> None:
        """A thread of its own: a shared pool would cap how many episodes are played at once."""
        loop, outcome = asyncio.get_running_loop(), Future[Any]()

        def step(action: Action) -> Observation:
            return asyncio.run_coroutine_threadsafe(self._step(action), loop).result()

        def play() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    with contained():
                        outcome.set_result(self._function(_EpisodeView(self._seat, opening, step, self._is_done)))
                except Exception as error:
                    outcome.set_exception(error)

        threading.Thread(target=play, daemon=True).start()
        if inspect.iscoroutine(value := await asyncio.wrap_future(outcome)):
            with contextlib.closing(value):
                raise TypeError("the function returned a coroutine; define it with `async def`")
