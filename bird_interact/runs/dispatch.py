"""Handing each episode to the least busy of several players, and to another if that one is lost."""

import itertools
from collections.abc import Awaitable, Callable

from bird_interact.core.errors import InfrastructureError
from bird_interact.core.record import Record
from bird_interact.core.task import Task
from bird_interact.processes.supervisor import ChildLostError

Play = Callable[[Task, int, str, bool], Awaitable[Record]]  # as `Player.play`


class Dispatcher:
    """`on_loss` is called once for each player that is lost, and must leave at least one."""

    def __init__(self, on_loss: Callable[[], None], most_tries: int | None = None) -> None:
        self._on_loss, self._most_tries = on_loss, most_tries
        self._loads: dict[Play, int] = {}

    def add(self, player: Play) -> None:
        self._loads[player] = 0

    async def play(self, task: Task, repeat: int, attempt: str, calls_are_parsed: bool) -> Record:
        for _ in itertools.islice(itertools.count(), self._most_tries):
            player = min(reversed(self._loads), key=self._loads.__getitem__)  # the first may have a run to record
            self._loads[player] += 1
            try:
                return await player(task, repeat, attempt, calls_are_parsed)
            except ChildLostError:
                if player in self._loads:
                    del self._loads[player]
                    self._on_loss()
            finally:
                if player in self._loads:
                    self._loads[player] -= 1
        raise InfrastructureError(f"{self._most_tries} workers in a row were lost while playing {task.instance_id}")
