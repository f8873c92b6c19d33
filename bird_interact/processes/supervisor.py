"""A child process that hosts one async object for its parent. It ends when their connection does.

`multiprocessing` would not do: it runs the user's script again in every child, and a script may have no guard.
"""

import asyncio
import contextlib
import itertools
import os
import pickle
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterable
from multiprocessing import spawn
from typing import Any, TypeVar

from bird_interact.core.errors import InfrastructureError, InputError, ModelError
from bird_interact.processes.frames import HEADER, pack

T = TypeVar("T")
Opener = Callable[[], contextlib.AbstractAsyncContextManager[Any]]

_PROGRAM = """\
import sys  # bird-interact {role}
sys.path[:] = sys.argv[2:]
from bird_interact.processes.supervisor import main
main()"""
_START = 0  # the number of the first reply, which says that the object is open

_importing_script = threading.Event()


class ChildLostError(InfrastructureError):
    """It could not be started, or ended before it replied."""


async def _receive(reader: asyncio.StreamReader) -> Any:
    (size,) = HEADER.unpack(await reader.readexactly(HEADER.size))
    return pickle.loads(await reader.readexactly(size))


class Child:
    """`role` shows in its command line. Once it is stopped, or we die, it has `patience` seconds to clean up."""

    def __init__(self, role: str, patience: float = 60) -> None:
        self._role, self._patience = role, patience
        self._process: asyncio.subprocess.Process | None = None
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._numbers = itertools.count(_START + 1)
        self.ended = asyncio.Event()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def start(self, opener: Opener, imports_script: bool = False) -> None:
        """The child hosts what `async with opener()` gives. Call `stop` even if this fails.

        `opener` is pickled, so it needs `imports_script` if it may use a class of the user's main script.
        """
        if _importing_script.is_set():  # or each child would start children, without end
            raise InputError('workers import your script, so start them under `if __name__ == "__main__":`')
        script = spawn.get_preparation_data(self._role) | {"authkey": os.urandom(32)} if imports_script else {}
        greeting = pickle.dumps((os.getpid(), self._patience, script)) + pickle.dumps(opener)
        try:
            ours, theirs = socket.socketpair()
            with theirs:
                reader, self._writer = await asyncio.open_connection(sock=ours)
                self._listening = asyncio.create_task(self._listen(reader))
                self._process = await asyncio.create_subprocess_exec(
                    sys.executable, "-c", _PROGRAM.format(role=self._role), str(theirs.fileno()),
                    *map(os.path.abspath, sys.path), stdin=asyncio.subprocess.DEVNULL, pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is ours to handle
                )  # fmt: skip
        except OSError as error:
            self.ended.set()
            raise ChildLostError(f"a {self._role} process could not be started: {error}") from None
        await self._ask(_START, greeting)

    async def call(self, method: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """`method` is of the hosted object's class. Calls run at once, and go on if their caller is cancelled."""
        number = next(self._numbers)
        value: T = await self._ask(number, pack((number, method, arguments)))
        return value

    async def stop(self) -> bool:
        """Cancel its calls, close its object and wait for its end. Returns whether that came in good order."""
        if not self._process:
            return True
        self._writer.transport.abort()
        try:
            await asyncio.wait_for(self._process.wait(), self._patience)
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return await self._process.wait() == 0

    async def _ask(self, number: int, message: bytes) -> Any:
        if self.ended.is_set():
            raise self._loss()
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        self._writer.write(message)
        if isinstance(value := await reply, Exception):
            raise value
        return value

    def _loss(self) -> ChildLostError:
        return ChildLostError(f"a {self._role} process died")

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    number, value = await _receive(reader)
                    if not (reply := self._replies.pop(number)).done():
                        reply.set_result(value)
        finally:
            self._writer.close()
            self.ended.set()
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result(self._loss())


async def start_all(starts: Iterable[Awaitable[None]]) -> None:
    """Side by side. The first error is raised once all have ended, so that no child comes after its `stop`."""
    for error in await asyncio.gather(*starts, return_exceptions=True):
        if error:
            raise error


# The rest runs in the child.


def _sendable(error: Exception) -> Exception:
    """Not every error can be pickled, so it keeps only its words and whose fault it is."""
    if isinstance(error, InputError):
        return InputError(str(error))
    if isinstance(error, ModelError):
        return ModelError(error.problem, error.cure)
    sendable = InfrastructureError(str(error) if isinstance(error, InfrastructureError) else repr(error))
    sendable.add_note("".join(traceback.format_exception(error)))
    return sendable


async def _answer_calls(hosted: Any, connection: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=connection)
    calls: set[asyncio.Task[None]] = set()

    async def answer(number: int, method: Callable[..., Awaitable[Any]], arguments: tuple[Any, ...]) -> None:
        try:
            writer.write(pack((number, await method(hosted, *arguments))))
        except Exception as error:
            writer.write(pack((number, _sendable(error))))

    writer.write(pack((_START, None)))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            calls.add(call := asyncio.create_task(answer(*await _receive(reader))))
            call.add_done_callback(calls.discard)
    for call in calls:
        call.cancel()
    await asyncio.gather(*calls, return_exceptions=True)


async def _host(opener: Opener, connection: socket.socket) -> None:
    loop, hosting = asyncio.get_running_loop(), asyncio.current_task()
    assert hosting

    def give_up() -> None:
        loop.remove_reader(connection)
        hosting.cancel()

    loop.add_reader(connection, give_up)  # until the object is open, the parent can only hang up
    async with contextlib.AsyncExitStack() as stack:
        try:
            hosted = await stack.enter_async_context(opener())
        except Exception as error:
            with contextlib.suppress(ConnectionError):
                connection.sendall(pack((_START, _sendable(error))))
            return
        finally:
            loop.remove_reader(connection)
        await _answer_calls(hosted, connection)


def _end_after(parent: int, patience: float) -> None:
    """A parent that was killed cannot kill a child whose loop is blocked, or whose clean-up hangs."""
    while os.getppid() == parent:
        time.sleep(1)
    time.sleep(patience)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    with connection.makefile("rb") as greeting:
        try:
            parent, patience, script = pickle.load(greeting)
            threading.Thread(target=_end_after, args=(parent, patience), daemon=True).start()
            _importing_script.set()
            spawn.prepare(script)
            _importing_script.clear()
            opener = pickle.load(greeting)
        except (EOFError, pickle.UnpicklingError):  # the parent has hung up already
            return
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(_host(opener, connection))
