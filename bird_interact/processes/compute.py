"""Parsing, rewriting, decoding and comparing, away from the event loop and within limits of time and memory."""

import asyncio
import logging
import os
import pickle
import signal
import sys
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

from bird_interact.core.dialect import Dialect
from bird_interact.core.errors import SandboxError, TooHeavyError
from bird_interact.core.results import Result
from bird_interact.processes.frames import pack
from bird_interact.processes.hosts import LocalHost
from bird_interact.processes.memo import Memo
from bird_interact.processes.worker_pool import Worker, WorkerDiedError, WorkerPool
from bird_interact.sql.lexer import split

T = TypeVar("T")

log = logging.getLogger(__name__)
_PARSE_SECONDS = 3.0
_WORK_SECONDS = 60.0
_FROZEN_AFTER = 20  # times the processor time allowed, by the clock
_MOST_WORKERS = 8
_PIECE_BYTES = 2**20
_REMEMBERED_PARSES = 1024
# Up to these sizes, work takes a few milliseconds at worst, and stays on the loop.
_LIGHT_CHARACTERS = 5_000
_LIGHT_CELLS = 2_000
_LIGHT_BYTES = 32_000
_OWN_ENDINGS = {
    -signal.SIGPROF: "it takes too long",
    -signal.SIGSEGV: "it is nested too deeply",
    -signal.SIGABRT: "it takes too much memory",
}


def is_light(*results: Result) -> bool:
    cells = sum(len(result.rows) * max(1, len(result.columns or ())) for result in results)
    return cells <= _LIGHT_CELLS and sum(result.size for result in results) <= _LIGHT_BYTES


def _on_any_values(function: Callable[..., T], *arguments: Any) -> T:
    """SQL can return a number too large to compute with, such as 1e400 inside JSON. Any other error is ours."""
    try:
        return function(*arguments)
    except (ArithmeticError, RecursionError) as error:
        raise TooHeavyError(f"a value cannot be read ({type(error).__name__})") from None


async def split_aside(sql: str, dialect: Dialect) -> list[str]:
    """`split`, which remembers its last answers. It takes linear time, so a thread will do for a long text."""
    return split(sql, dialect) if len(sql) <= _LIGHT_CHARACTERS else await asyncio.to_thread(split, sql, dialect)


class _Pieces(list[bytes]):
    """A file for pickle, which hands large values over without copying them."""

    def write(self, piece: bytes) -> None:
        self.append(piece)


class Compute:
    """Workers start on first use. A function must be importable by its name, and raises `TooHeavyError` at a limit."""

    def __init__(self, memory_megabytes: int) -> None:
        self._memory = memory_megabytes
        self._host: LocalHost | None = None
        self._slots = asyncio.Semaphore(min(max(2, os.cpu_count() or 1), _MOST_WORKERS))
        self._workers: WorkerPool | None = None
        self._busy: set[Worker] = set()
        self._parses: Memo[Any] = Memo(_REMEMBERED_PARSES)

    async def parse(self, function: Callable[..., T], *arguments: Hashable) -> T | None:
        """For work on sqlglot's trees, which no length of text makes safe. None if it cannot be done."""

        async def attempt() -> T | None:
            try:
                return await self.call(function, *arguments, seconds=_PARSE_SECONDS)
            except TooHeavyError:
                return None
            except RuntimeError as error:  # the text is anyone's, and must not be able to void its episode
                log.warning("SQL could not be read by %s: %s", function.__name__, error)
                return None

        value: T | None = await self._parses.get((function, arguments), attempt, share_errors=False)
        return value

    async def on_text(self, function: Callable[..., T], text: str, *arguments: Any) -> T:
        if len(text) <= _LIGHT_CHARACTERS:
            return function(text, *arguments)
        return await self.call(function, text, *arguments)

    async def on_rows(self, results: list[Result], function: Callable[..., T], *arguments: Any) -> T:
        """`results` are those that `function` reads."""
        work = partial(_on_any_values, function, *arguments)
        return work() if is_light(*results) else await self.call(work)

    async def call(self, function: Callable[..., T], *arguments: Any, seconds: float = _WORK_SECONDS) -> T:
        value: T = pickle.loads(await self.pickled(function, *arguments, seconds=seconds))
        return value

    async def pickled(self, function: Callable[..., Any], *arguments: Any, seconds: float = _WORK_SECONDS) -> bytes:
        """The function's value as a pickle, for a value too large to unpickle here."""
        job = _Pieces()
        pickle.dump((function, arguments), job)
        async with self._slots:
            try:
                return await self._attempt(job, seconds)
            except SandboxError:
                return await self._attempt(job, seconds)

    async def _attempt(self, job: _Pieces, seconds: float) -> bytes:
        if not self._workers:
            self._host = LocalHost()
            self._workers = WorkerPool(self._host, ["processes.compute_worker"], self._memory)
        kind = ""
        async with self._workers.lease() as worker:
            self._busy.add(worker)
            try:
                async with asyncio.timeout(seconds * _FROZEN_AFTER):
                    await _send(worker, job)
                    kind, value = await worker.exchange((list(map(os.path.abspath, sys.path)), seconds))
            except WorkerDiedError as error:
                if error.status in _OWN_ENDINGS:
                    raise TooHeavyError(_OWN_ENDINGS[error.status]) from None
                raise
            except OSError as error:  # a timeout too
                raise SandboxError("a worker process stopped answering") from error
            finally:
                self._busy.remove(worker)
                if kind != "done":
                    await worker.end()
        if kind == "limit":
            raise TooHeavyError(value)
        if kind == "crashed":
            raise RuntimeError(value)
        pickled: bytes = value
        return pickled

    async def close(self) -> None:
        if self._workers and self._host:
            await self._workers.close()
            for worker in self._busy:  # its caller reads its last words
                worker.process.writer.close()
            self._host.close()
            self._workers = self._host = None


async def _send(worker: Worker, job: _Pieces) -> None:
    writer = worker.process.writer
    for piece in job:
        for start in range(0, len(piece), _PIECE_BYTES):
            writer.write(pack(piece[start : start + _PIECE_BYTES]))
            await writer.drain()
    writer.write(pack(None))
