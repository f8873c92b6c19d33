"""Many socket connections over one pipe. Both ends run this code."""

import asyncio
import contextlib
import struct
from collections.abc import Awaitable, Callable

_HEADER = struct.Struct("!QI")  # the connection's number and a length; a length of 0 closes it


class Tunnel:
    def __init__(self, read: Callable[[int], Awaitable[bytes]], pipe: asyncio.StreamWriter) -> None:
        self._read, self._pipe = read, pipe
        self._sockets: dict[int, asyncio.StreamWriter] = {}
        self._carriers: set[asyncio.Task[None]] = set()

    def attach(self, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._sockets[number] = writer
        carrier = asyncio.create_task(self._carry(number, reader))
        self._carriers.add(carrier)
        carrier.add_done_callback(self._carriers.discard)

    async def _carry(self, number: int, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                self._pipe.write(_HEADER.pack(number, len(data)) + data)
                await self._pipe.drain()
        if writer := self._sockets.pop(number, None):
            writer.close()
            self._pipe.write(_HEADER.pack(number, 0))

    async def run(self, target: str | None = None) -> None:
        """Deliver what arrives until the pipe ends. With `target`, a new number opens a connection to that socket."""
        seen: set[int] = set()
        try:
            while True:
                number, length = _HEADER.unpack(await self._read(_HEADER.size))
                data = await self._read(length)
                if target and data and number not in seen:
                    seen.add(number)
                    self.attach(number, *await asyncio.open_unix_connection(target))
                if not (writer := self._sockets.get(number)):
                    continue
                if not data:
                    self._sockets.pop(number).close()
                    continue
                writer.write(data)
                if not target:  # results can be endless; queries are ours, and must not wait behind a busy session
                    with contextlib.suppress(OSError):
                        await writer.drain()
        except (EOFError, OSError):
            pass
        finally:
            while self._sockets:
                self._sockets.popitem()[1].close()
