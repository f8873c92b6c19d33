"""The sandboxes of one episode, and the one place that decides whose doing a failed command is.

- An outage: the command runs again on a fresh sandbox, and if that fails too there is no reward.
- A failure that the SQL may have caused: it runs again alone. If it fails so again, and a harmless command then
  succeeds, it was the SQL's doing.
- A timeout in a trial: it runs again with a core to itself, and that second result stands.
- An answer that takes long over many statements: it goes on with a core to itself, until its allowance is spent.
"""

import asyncio
import contextlib
import copy
import logging
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from bird_interact.core.database import Database, State
from bird_interact.core.errors import EpisodeError, InputError, SandboxError, ShortageError, SuspectError
from bird_interact.core.ports import Provider, Sandbox, Session
from bird_interact.core.settings import Settings
from bird_interact.engines.refusing import Refusing
from bird_interact.sandboxes.allowance import Allowance
from bird_interact.sandboxes.faults import Faults
from bird_interact.sandboxes.scheduler import Scheduler
from bird_interact.sandboxes.watched import Watched

T = TypeVar("T")
Command = Callable[[Sandbox], Awaitable[T]]

log = logging.getLogger(__name__)
_HARMLESS = "CREATE TABLE bird_interact_harmless (a int); INSERT INTO bird_interact_harmless VALUES (1)"


@dataclass
class _Held:
    """Forks of one episode hold a sandbox together. Nothing changes it, so only its turns and its end matter."""

    sandbox: Sandbox
    holders: int = 1
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # a database cannot be copied while someone reads it


class Workspace:
    """Any of its sandboxes can be rebuilt from its state."""

    def __init__(
        self,
        provider: Provider,
        scheduler: Scheduler,
        database: Database,
        settings: Settings,
        faults: Faults | None = None,
    ) -> None:
        self.database = database
        self.faults = faults or Faults()
        self.recoveries: list[str] = []
        self.blames = 0  # how many failures were found to be the SQL's doing
        self.timeouts = 0  # how many commands ran out of time even with a core to themselves
        self._provider, self._scheduler, self._settings = provider, scheduler, settings
        self.allowance: Allowance | None = None  # of the submission that is being judged
        self._sandboxes: dict[State, _Held] = {}
        self._to_keep: tuple[State, str] | None = None

    def fork(self) -> "Workspace":
        """It shares what an accepted answer left, since running that again might leave something else."""
        other = Workspace(self._provider, self._scheduler, self.database, self._settings, copy.deepcopy(self.faults))
        other.recoveries, other.blames = list(self.recoveries), self.blames
        for state, held in self._sandboxes.items():
            if state.history:
                held.holders += 1
                other._sandboxes[state] = held
        return other

    def keep_after(self, state: State, answer: str) -> None:
        """Keep what `answer` leaves when it is next tried in `state`: running it again might leave something else."""
        self._to_keep = state, answer

    async def settle(self, is_accepted: bool) -> None:
        """The answer of `keep_after` has its verdict."""
        if self._to_keep and not is_accepted:
            state, answer = self._to_keep
            await self._drop(state.after(answer, by_agent=True))
        self._to_keep = None

    @contextlib.contextmanager
    def one_submission(self) -> Iterator[None]:
        """Meanwhile, all that goes through `try_answer` shares one allowance of time."""
        self.allowance = Allowance(self._settings.limits.statement_timeout_seconds)
        try:
            yield
        finally:
            self.allowance = None

    async def try_answer(self, state: State, command: Command[T]) -> T:
        return await self.use(state, command, self.allowance)

    async def use(self, state: State, command: Command[T], allowance: Allowance | None = None) -> T:
        """Never call this from inside a command, which may be running alone."""
        failures: list[SandboxError] = []
        timeouts: set[int] = set()
        while True:
            is_on_trial = bool(failures) and isinstance(failures[-1], SuspectError)
            if allowance and (timeouts or allowance.is_spent):
                allowance.leave_the_crowd()
            is_crowded = allowance.is_crowded if allowance else not timeouts
            turn = self._scheduler.shared if is_crowded else self._scheduler.uncrowded
            if is_on_trial:
                turn = self._scheduler.alone
            async with turn():
                try:
                    outcome, timed_out = await self._attempt(state, command, allowance)
                    if timed_out <= timeouts or (allowance and not is_crowded):
                        self.timeouts += bool(timed_out)
                        return outcome
                    timeouts |= timed_out
                    continue
                except SandboxError as error:
                    failure = error
                if not isinstance(failure, ShortageError):
                    await self.close()  # what broke one sandbox has probably broken the others
                is_suspect = isinstance(failure, SuspectError)
                if is_on_trial and isinstance(failure, SuspectError) and failure.shown and await self._is_healthy():
                    self.recoveries.pop()  # there was no outage
                    self.blames += 1
                    return await command(Refusing(failure.shown))
            # A suspect is owed its trial, even if an outage has used up the retries.
            is_owed_a_trial = is_suspect and not any(isinstance(earlier, SuspectError) for earlier in failures)
            if len(failures) >= self._settings.sandbox_retries and not is_owed_a_trial:
                raise failure
            failures.append(failure)
            self.recoveries.append(str(failure))

    async def _attempt(self, state: State, command: Command[T], allowance: Allowance | None) -> tuple[T, set[int]]:
        if state not in self._sandboxes:
            self._sandboxes[state] = _Held(self._provider.open(self.database.source, state))
        held = self._sandboxes[state]
        answer = self._to_keep[1] if self._to_keep and self._to_keep[0] == state else None
        watched = Watched(held.sandbox, answer, allowance)
        try:
            self.faults.strike("before_command")
            async with held.turn if state.history else contextlib.nullcontext():
                outcome = await command(watched)
            self.faults.strike("after_command")
            if answer and watched.kept:
                after = state.after(answer, by_agent=True)
                await self._drop(after)
                self._sandboxes[after], watched.kept = _Held(watched.kept), None
            return outcome, watched.timed_out
        except (EpisodeError, InputError):
            raise
        except Exception as error:  # our own fault, but one that SQL may have brought on
            log.exception("a command crashed")
            raise SuspectError(repr(error), shown="its result could not be read") from error
        finally:
            await watched.close()

    async def _is_healthy(self) -> bool:
        """Whether the database as it was loaded takes a write."""

        async def write(session: Session) -> bool:
            return (await session.run(_HARMLESS)).error is None

        sandbox = self._provider.open(self.database.source, State(()))
        try:
            return await sandbox.trial(write)
        except SandboxError:
            return False
        finally:
            await sandbox.close()

    async def _drop(self, state: State) -> None:
        if held := self._sandboxes.pop(state, None):
            held.holders -= 1
            if not held.holders:
                await held.sandbox.close()

    async def close(self) -> None:
        while self._sandboxes:
            await self._drop(next(iter(self._sandboxes)))
