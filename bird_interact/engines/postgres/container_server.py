"""PostgreSQL inside a container, reached through a local socket that is tunnelled over `docker exec`."""

import asyncio
import itertools
from typing import Any

from bird_interact.core.errors import SandboxError
from bird_interact.engines.postgres.server import ADMIN_USER, INITDB_OPTIONS, LOCALE_CHOICES, SERVER_OPTIONS
from bird_interact.engines.postgres.tunnel import Tunnel
from bird_interact.processes.hosts import Host
from bird_interact.processes.paths import Scratch
from bird_interact.processes.worker_pool import Worker, start_worker

_MODULES = ["engines.postgres.tunnel", "engines.postgres.container_worker"]
_NO_LIMIT_MEGABYTES = 2**30  # the server inherits the worker's limits, and sets its own


class ContainerServer:
    private = True

    def __init__(self, host: Host, memory_megabytes: int) -> None:
        self._host, self._memory = host, memory_megabytes
        self._sockets = Scratch(for_socket=True)
        self._launching = asyncio.Lock()
        self._worker: Worker | None = None
        self._listener: asyncio.Server | None = None
        self._tunnel: asyncio.Task[None] | None = None

    async def _launch(self) -> None:
        self._worker = worker = await start_worker(self._host, _MODULES, _NO_LIMIT_MEGABYTES)
        choices = [INITDB_OPTIONS + locale for locale in LOCALE_CHOICES]
        if problem := await worker.exchange((choices, SERVER_OPTIONS, self._memory)):
            raise SandboxError(f"PostgreSQL did not start in the container: {problem}")
        tunnel, numbers = Tunnel(worker.process.reader.readexactly, worker.process.writer), itertools.count()
        self._listener = listener = await asyncio.start_unix_server(
            lambda reader, writer: tunnel.attach(next(numbers), reader, writer), self._sockets.path / ".s.PGSQL.5432"
        )
        self._tunnel = asyncio.create_task(tunnel.run())
        self._tunnel.add_done_callback(lambda _: listener.close())

    async def start(self) -> dict[str, Any]:
        async with self._launching:
            if not self._worker:
                await self._launch()
        if not self._tunnel or self._tunnel.done():  # the pool replaces the whole container
            raise SandboxError("PostgreSQL has stopped in its container")
        return {"host": str(self._sockets.path), "port": 5432, "user": ADMIN_USER, "dbname": "postgres"}

    async def stop(self) -> None:
        if self._worker:
            await self._worker.end()
        if self._tunnel:
            self._tunnel.cancel()
            await asyncio.gather(self._tunnel, return_exceptions=True)
        self._sockets.remove()
