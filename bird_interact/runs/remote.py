"""Playing a run's episodes in another process, be it a Ray worker or one of our own."""

import contextlib
from collections.abc import AsyncIterator
from typing import NamedTuple

from bird_interact.core.database import Documentation
from bird_interact.core.errors import InputError
from bird_interact.core.record import Record
from bird_interact.core.task import Task
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.player import Player, open_player
from bird_interact.sandboxes.leftovers import remove_leftovers


class Assignment(NamedTuple):
    settings: RunSettings
    tasks: list[Task]
    databases: dict[str, tuple[str, Documentation]]  # each one's digest, as the run found it; a ready one first


async def remove_what_was_lost(settings: RunSettings) -> None:
    dsn = settings.dsn.get_secret_value() if settings.dsn else None
    await remove_leftovers(dsn, containers=settings.provider == "docker")


class RemotePlayer:
    """Lives for the whole run, so that its templates and solution results stay warm."""

    def __init__(self, player: Player, tasks: list[Task]) -> None:
        self.environment, self._player = player.environment, player
        self._tasks = {task.instance_id: task for task in tasks}
        self._loaded: set[str] = set()

    async def load(self, name: str) -> None:
        if name not in self._loaded:
            async with self.environment.scheduler.loading():
                await self.environment.database(name)
            self._loaded.add(name)

    async def play(self, task_id: str, repeat: int, attempt: str, calls_are_parsed: bool) -> Record:
        task = self._tasks[task_id]
        await self.load(task.selected_database)
        return await self._player.play(task, repeat, attempt, calls_are_parsed)


@contextlib.asynccontextmanager
async def open_remote_player(assignment: Assignment) -> AsyncIterator[RemotePlayer]:
    settings, tasks, databases = assignment
    async with open_player(settings, tasks) as player:
        for name, expected in databases.items():
            source, docs = await player.environment.locate(name)
            if (source.digest, docs) != expected:
                where = "on a Ray node" if settings.executor == "ray" else "for a worker"
                raise InputError(f"database {name} differs {where}; give each the same files at the same path")
        remote = RemotePlayer(player, tasks)
        for name in list(databases)[: None if settings.interaction_timeout_seconds else 1]:
            await remote.load(name)
        yield remote
