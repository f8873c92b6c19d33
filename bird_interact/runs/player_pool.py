"""A run on every core: its own process plays, and others join it once it is the bottleneck. It alone records."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path

import psutil

from bird_interact.core.errors import InfrastructureError, InputError
from bird_interact.core.record import Record
from bird_interact.core.settings import is_import_path
from bird_interact.core.task import Task
from bird_interact.llm.rate_limits import share_paces
from bird_interact.processes.paths import Scratch
from bird_interact.processes.supervisor import Child, ChildLostError, start_all
from bird_interact.runs.dispatch import Dispatcher
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.player import Player
from bird_interact.runs.remote import Assignment, RemotePlayer, open_remote_player, remove_what_was_lost
from bird_interact.sandboxes.neighbours import Neighbours
from bird_interact.sandboxes.scheduler import usable_cores

_LOOK_SECONDS = 1.0
_BUSY = 0.7  # of a core, for each process
_IDLE_CORES = 0.4  # for another process to gain anything
_WORTH_SECONDS = 10  # of episodes left: a process takes a second or two to start, and may have to load the databases


@contextlib.asynccontextmanager
async def _open_neighbour(assignment: Assignment, board: str, place: int) -> AsyncIterator[RemotePlayer]:
    async with open_remote_player(assignment) as player:
        player.environment.scheduler.join(Neighbours(board, place))
        share_paces(Path(board).parent)
        yield player


def _may_spread(settings: RunSettings) -> bool:
    """Unasked, no user's code runs twice, and no more servers are started or burdened than on this machine."""
    has_own_code = any(is_import_path(name or "") for name in (settings.agent, settings.grader, settings.user))
    return not (has_own_code or settings.dsn or settings.provider == "docker")


class PlayerPool:
    def __init__(self, assignment: Assignment, own: Player, episodes: int, warn: Callable[[str], None]) -> None:
        self._assignment, self._own, self._left, self._warn = assignment, own, episodes, warn
        self._members: list[Child] = []
        self._board: tuple[Scratch, Neighbours] | None = None
        self._dispatcher = Dispatcher(lambda: warn("a worker process was lost; its episodes are played again"))
        self._dispatcher.add(own.play)

    async def play(self, task: Task, repeat: int, attempt: str, calls_are_parsed: bool) -> Record:
        self._left -= 1
        return await self._dispatcher.play(task, repeat, attempt, calls_are_parsed)

    async def _add_member(self, board: str) -> None:
        self._members.append(member := Child("player"))
        await member.start(partial(_open_neighbour, self._assignment, board, len(self._members)))
        self._dispatcher.add(lambda task, *job: member.call(RemotePlayer.play, task.instance_id, *job))

    async def hire(self, count: int) -> None:
        if not self._board:
            scratch = Scratch()
            self._board = scratch, Neighbours(str(scratch.path / "board"), 0)
            self._own.environment.scheduler.join(self._board[1])
            share_paces(scratch.path)
        try:
            await start_all(self._add_member(self._board[1].path) for _ in range(count))
        except ChildLostError:
            raise InfrastructureError("a worker process could not be started; use --workers 1") from None

    def _cpu_seconds(self) -> float:
        seconds = time.process_time()
        for pid in filter(None, (member.pid for member in self._members)):
            with contextlib.suppress(psutil.Error):
                seconds += sum(psutil.Process(pid).cpu_times()[:2])
        return seconds

    async def grow(self) -> None:
        """Add processes while those that there are cannot keep up, and cores stand idle."""
        cores, most = usable_cores(), min(usable_cores(), self._assignment.settings.concurrency // 2)
        while (processes := 1 + len(self._members)) < most:
            started, cpu, left = time.monotonic(), self._cpu_seconds(), self._left
            psutil.cpu_percent()
            await asyncio.sleep(_LOOK_SECONDS)
            seconds, idle = time.monotonic() - started, cores - (os.cpu_count() or 1) * psutil.cpu_percent() / 100
            is_busy = self._cpu_seconds() - cpu > _BUSY * seconds * processes
            if is_busy and idle > _IDLE_CORES and self._left * seconds > _WORTH_SECONDS * (left - self._left) > 0:
                try:
                    await self.hire(min(most - processes, processes, max(1, int(idle))))
                except (InputError, InfrastructureError) as error:
                    self._warn(f"the run goes on without more processes: {error}")
                    return

    async def close(self) -> None:
        ended_well = await asyncio.gather(*(member.stop() for member in self._members))
        if self._board:
            self._own.environment.scheduler.join(None)
            share_paces(None)
            self._board[1].close()
            self._board[0].remove()
        if not all(ended_well):
            await remove_what_was_lost(self._assignment.settings)


@contextlib.asynccontextmanager
async def open_player_pool(
    assignment: Assignment, own: Player, episodes: int, warn: Callable[[str], None]
) -> AsyncIterator[PlayerPool]:
    settings, pool = assignment.settings, PlayerPool(assignment, own, episodes, warn)
    growing = None
    try:
        if settings.workers is None and _may_spread(settings):
            growing = asyncio.create_task(pool.grow())
        elif (others := min(settings.workers or 1, settings.concurrency, episodes) - 1) > 0:
            await pool.hire(others)
        yield pool
    finally:
        if growing:
            growing.cancel()
            await asyncio.gather(growing, return_exceptions=True)
        await pool.close()
