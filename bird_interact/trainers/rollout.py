"""One episode for a trainer. After an outage it is restored and the step is played again, unseen by the policy."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from bird_interact.core.actions import Action, Message, Observation
from bird_interact.core.errors import InfrastructureError, InputError
from bird_interact.core.record import Failure, Record, paid
from bird_interact.core.task import Task
from bird_interact.core.tool_calls import parse_tool_calls
from bird_interact.episodes.episode import Episode
from bird_interact.sync import Runner

T = TypeVar("T")

log = logging.getLogger(__name__)
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.1, 30


class Rollout:
    """Its work runs on the environment's own loop, in the order asked for. Wait for a future, or wrap it to await."""

    def __init__(self, runner: Runner, task: Task, repeat: int, retries: int, keep: Callable[[Record], None]) -> None:
        self._runner, self._environment = runner, runner.environment
        self._task, self._repeat, self._retries, self._keep = task, repeat, retries, keep
        self._attempts = 0
        self._recoveries: list[str] = []  # and `_injected_faults`: of the episodes that were given up
        self._injected_faults: list[str] = []
        self._in_turn = asyncio.Lock()
        self._record: Record | None = None
        self._opened: Episode | None = None
        self.prompts = self._environment.prompts
        self.tools = self._environment.tools  # none in a conversation

    @property
    def _episode(self) -> Episode:
        if self._opened is None:
            raise InfrastructureError(f"task {self._task.instance_id} was never opened, so it has no reward")
        return self._opened

    @property
    def has_begun(self) -> bool:
        return self._opened is not None

    @property
    def done(self) -> bool:
        return self._episode.done

    @property
    def chat_tools(self) -> list[dict[str, Any]]:
        return self._episode.chat_tools

    def actions_in(self, reply: str) -> Sequence[Action]:
        """What a model meant by its raw text."""
        return (parse_tool_calls(reply) if self.tools else []) or [Message(reply)]

    def begin(self) -> Future[str]:
        """The opening."""
        return self._submit(self._begin)

    def play(self, actions: Sequence[Action]) -> Future[list[Observation]]:
        """One observation for each action, up to the one that ends the episode."""

        async def in_order() -> list[Observation]:
            observations = []
            for action in actions:
                observations.append(await self._step(action))
                if self.done:
                    break
            return observations

        return self._submit(in_order)

    def finish(self) -> Future[float | None]:
        """The reward, shaped if the settings shape it. None if an outage outlasted the retries."""
        return self._submit(self._finish)

    def abandon(self) -> None:
        """Free the sandboxes of a rollout that may never be finished. It leaves no record."""

        async def close() -> None:
            if self._opened:
                await self._opened.close()

        if self._record is None and self._runner.is_open:
            self._submit(close)

    def outage(self) -> InfrastructureError | None:
        """What to raise where a trainer cannot mask. A failure's own words may quote the solution, so they stay out."""
        if not (self._opened and (failure := self._opened.failure)):
            return None
        cure = failure.message if failure.is_setup_error else "give TaskSource `records`, and the cause is kept there"
        problem = f"task {self._task.instance_id} has no reward ({failure.kind} at {failure.stage}); {cure}"
        return InfrastructureError(problem, is_setup_error=failure.is_setup_error)

    def _submit(self, work: Callable[[], Awaitable[T]]) -> Future[T]:
        async def in_turn() -> T:
            async with self._in_turn:
                return await work()

        # A trainer that stops waiting must not cut a retry short: `finish` would then see an outage that had passed.
        return self._runner.submit(lambda: asyncio.shield(self._runner.tracked(in_turn)))

    async def _wait_to_retry(self, tries: int, what: str) -> str:
        log.warning("task %s: %s; trying again (%d of %d)", self._task.instance_id, what, tries, self._retries)
        await asyncio.sleep(min(_FIRST_WAIT_SECONDS * 4 ** (tries - 1), _LONGEST_WAIT_SECONDS))
        self._attempts += 1
        return str(self._attempts)

    async def _begin(self) -> str:
        attempt = ""
        for tries in range(1, self._retries + 2):
            is_last = tries > self._retries
            try:
                self._opened = await self._environment.open(self._task, self._repeat, attempt=attempt)
            except InfrastructureError as error:
                if is_last or error.is_setup_error:
                    raise
            else:
                if is_last or not _may_pass(self._episode.failure):
                    break
                await self._episode.close()
            attempt = await self._wait_to_retry(tries, "it could not be opened")
        return self._episode.opening

    async def _step(self, action: Action) -> Observation:
        if self.done:
            return await self._episode.step(action)
        before = self._episode.snapshot()
        observation = await self._episode.step(action)
        for tries in range(1, self._retries + 1):
            failure = self._episode.failure
            if not (failure and _may_pass(failure)):
                break
            attempt = await self._wait_to_retry(tries, failure.kind)
            try:
                restored = await self._environment.restore(before, self._task, attempt=attempt)
            except (InfrastructureError, InputError):  # the outage lasts, or the replay met another one
                continue
            self._recoveries.append(f"{failure.kind} at {failure.stage}; the step was played again")
            self._injected_faults += self._episode.faults.struck
            await self._episode.close()
            self._opened = restored
            observation = await restored.step(action)
        return observation

    async def _finish(self) -> float | None:
        if self._record is None:
            self._record = await self._episode.finish()
            self._record.recoveries[:0] = self._recoveries
            self._record.injected_faults[:0] = self._injected_faults
            self._keep(self._record)
        return paid(self._record)


def _may_pass(failure: Failure | None) -> bool:
    return failure is not None and not (failure.is_final or failure.is_setup_error)
