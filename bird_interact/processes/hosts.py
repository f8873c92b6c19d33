"""A host is where worker processes run and private copies lie: this machine, or a container."""

import asyncio
import contextlib
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bird_interact.core.errors import SandboxError
from bird_interact.processes.paths import Scratch


class Reader(Protocol):
    def at_eof(self) -> bool: ...

    async def readexactly(self, n: int) -> bytes: ...


class Process(Protocol):
    writer: asyncio.StreamWriter

    @property
    def reader(self) -> Reader: ...

    async def end(self, pid: int | None) -> int | None:
        """Kill the process if it still runs. Returns its exit status, negative for a signal."""


class Host(Protocol):
    folder: str

    async def python(self, *arguments: str) -> Process:
        """Start Python in `folder`, with none of our environment."""

    async def share(self, file: Path) -> str:
        """Make a file readable on the host, and return its path there."""

    async def check(self) -> None:
        """Raise `SandboxError` unless the host is healthy."""


@dataclass
class _LocalProcess:
    process: asyncio.subprocess.Process
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def end(self, pid: int | None) -> int | None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.writer.close()
        await self.reader.read()
        return await self.process.wait()


class LocalHost:
    def __init__(self) -> None:
        self._scratch = Scratch()
        self.folder = str(self._scratch.path)

    async def python(self, *arguments: str) -> Process:
        pipe = asyncio.subprocess.PIPE
        environment = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        try:
            process = await asyncio.create_subprocess_exec(
                sys.executable, *arguments, stdin=pipe, stdout=pipe, env=environment, cwd=self.folder,
                start_new_session=True,  # Ctrl-C is ours to handle
            )  # fmt: skip
        except OSError as error:
            raise SandboxError(f"could not start a worker process: {error}") from error
        assert process.stdout and process.stdin
        return _LocalProcess(process, process.stdout, process.stdin)

    async def share(self, file: Path) -> str:
        return str(file)

    async def check(self) -> None:
        if not self._scratch.path.is_dir():
            raise SandboxError(f"the scratch folder {self.folder} is gone")

    def close(self) -> None:
        self._scratch.remove()
