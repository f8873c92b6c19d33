"""Running a command again on a fresh sandbox when infrastructure fails under it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from bird_interact.core.database import Database
from bird_interact.core.errors import SandboxError
from bird_interact.core.ports import Provider, Sandbox
from bird_interact.sandboxes.faults import Faults

T = TypeVar("T")


@dataclass(frozen=True)
class State:
    """A database state, as the SQL that leads to it from the template."""

    history: tuple[str, ...]
    shaped_by_agent: bool = False

    def after(self, *sql: str, by_agent: bool) -> "State":
        return State(self.history + sql, self.shaped_by_agent or by_agent)


class Workspace:
    """The sandboxes of one episode. Any of them can be rebuilt from its state."""

    def __init__(self, provider: Provider, database: Database, retries: int, faults: Faults | None = None) -> None:
        self.database = database
        self.faults = faults or Faults()
        self.recoveries: list[str] = []
        self._provider = provider
        self._retries = retries
        self._sandboxes: dict[tuple[str, ...], Sandbox] = {}

    async def use(self, state: State, command: Callable[[Sandbox], Awaitable[T]]) -> T:
        retries_left = self._retries
        while True:
            if state.history not in self._sandboxes:
                self._sandboxes[state.history] = self._provider.open(self.database.source, state.history)
            try:
                self.faults.strike("before_command")
                outcome = await command(self._sandboxes[state.history])
                self.faults.strike("after_command")
                return outcome
            except SandboxError as error:
                await self.close()  # what broke one sandbox has probably broken the others
                if not retries_left:
                    raise
                retries_left -= 1
                self.recoveries.append(str(error))

    async def close(self) -> None:
        while self._sandboxes:
            await self._sandboxes.popitem()[1].close()
