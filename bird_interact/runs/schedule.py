"""The order of a run's episodes: as planned, among those whose database is ready."""

import asyncio
import contextlib
import heapq
from collections.abc import AsyncIterator

from bird_interact.core.database import Database
from bird_interact.runs.plan import Job
from bird_interact.runs.preflight import Preflight


class Schedule:
    def __init__(self, jobs: list[Job]) -> None:
        self._jobs = jobs
        self._waiting: dict[str, list[int]] = {}
        for number, (task, _) in enumerate(jobs):
            self._waiting.setdefault(task.selected_database, []).append(number)
        self._ready: list[int] = []
        self._news = asyncio.Event()
        self.databases: list[Database] = []  # those that are ready
        self.error: Exception | None = None  # why no more will be
        self._is_preparing = True

    def _release(self, database: Database) -> None:
        self.databases.append(database)
        self._ready += self._waiting.pop(database.source.name, ())
        heapq.heapify(self._ready)
        self._news.set()

    @contextlib.asynccontextmanager
    async def preparing(self, preflight: Preflight, waits_for_all: bool) -> AsyncIterator[None]:
        """The block begins when the first database is ready, or all are. A fault found before that is raised."""

        async def prepare() -> None:
            try:
                await preflight.run(self._release)
            except Exception as error:
                self.error = error
            finally:
                self._is_preparing = False
                self._news.set()

        preparation = asyncio.create_task(prepare())
        try:
            await (asyncio.wait([preparation]) if waits_for_all else self._news.wait())
            if self.error:
                raise self.error
            yield
        finally:
            preparation.cancel()
            await asyncio.gather(preparation, return_exceptions=True)

    async def next(self) -> Job | None:
        while not self._ready and self._is_preparing:
            self._news.clear()
            await self._news.wait()
        return self._jobs[heapq.heappop(self._ready)] if self._ready and not self.error else None
