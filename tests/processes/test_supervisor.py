"""Real child processes, and real parents that are killed."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from support.helpers import alive, wait_for

from bird_interact.core.errors import InfrastructureError, InputError, ModelError, ModelSetupError
from bird_interact.processes.supervisor import Child, ChildLostError


class Hosted:
    def __init__(self):
        self.meeting = asyncio.Barrier(2)

    async def meet(self, word):
        await self.meeting.wait()
        return word

    async def fail(self, error):
        raise error

    async def block(self):
        time.sleep(600)


@contextlib.asynccontextmanager
async def open_hosted(folder, start_seconds=0):
    try:
        (folder / "starting").touch()
        await asyncio.sleep(start_seconds)
        yield Hosted()
        (folder / "closed").touch()
    finally:
        (folder / "left").touch()


@pytest.fixture
async def child(tmp_path):
    child = Child("test", patience=5)
    await child.start(partial(open_hosted, tmp_path))
    yield child
    await child.stop()


async def test_calls_run_at_once_and_a_stop_closes_the_object(child, tmp_path):
    assert await asyncio.gather(child.call(Hosted.meet, "a"), child.call(Hosted.meet, "b")) == ["a", "b"]
    assert os.getsid(child.pid) != os.getsid(0)  # out of the terminal's reach
    unanswered = asyncio.create_task(child.call(Hosted.meet, "c"))
    await asyncio.sleep(0)
    assert await child.stop()
    assert (tmp_path / "closed").exists() and not alive(child.pid)
    with pytest.raises(ChildLostError):
        await unanswered


async def test_an_error_keeps_its_words_and_whose_fault_it_is(child):
    for error, kind, words in (
        (InputError("mend it"), InputError, "mend it"),
        (ModelSetupError("no key", "set one"), ModelError, "no key; set one"),
        (KeyError("x"), InfrastructureError, "KeyError('x')"),
    ):
        with pytest.raises(kind) as raised:
            await child.call(Hosted.fail, error)
        assert str(raised.value) == words


async def test_a_killed_child_is_lost_to_present_and_later_calls(child):
    waiting = asyncio.create_task(child.call(Hosted.meet, "a"))
    await asyncio.sleep(0)
    os.kill(child.pid, signal.SIGKILL)
    for call in (waiting, child.call(Hosted.meet, "b")):
        with pytest.raises(ChildLostError):
            await call
    assert child.ended.is_set() and not await child.stop()


async def test_a_blocked_child_is_killed_when_patience_ends(child):
    blocked = asyncio.create_task(child.call(Hosted.block))
    await asyncio.sleep(0.5)
    assert not await child.stop()
    with pytest.raises(ChildLostError):
        await blocked


async def test_a_stop_cuts_a_start_short(tmp_path):
    child = Child("test")
    starting = asyncio.create_task(child.start(partial(open_hosted, tmp_path, 600)))
    await asyncio.to_thread(wait_for, (tmp_path / "starting").exists)
    assert await child.stop() and (tmp_path / "left").exists()
    with pytest.raises(ChildLostError):
        await starting


SCRIPT = """
import asyncio, functools, pathlib, sys
sys.path[:0] = {path!r}
from bird_interact.processes.supervisor import Child
from test_supervisor import Hosted, open_hosted

def own():
    return open_hosted(pathlib.Path())

async def main():
    child = Child("test", patience=2)
    await child.start({arguments})
    call = asyncio.create_task(child.call({call}))
    await asyncio.sleep(0.5)
    print(child.pid, flush=True)
    await call

if {guard}:
    asyncio.run(main())
"""


def script(folder, arguments, call="Hosted.meet, 1", guard="True"):
    path = [os.path.dirname(__file__), *sys.path]
    (folder / "script.py").write_text(SCRIPT.format(path=path, arguments=arguments, call=call, guard=guard))
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "script.py"], cwd=folder, stdout=pipe, stderr=pipe, text=True)


@pytest.mark.parametrize("call", ["Hosted.meet, 1", "Hosted.block"])
def test_a_child_ends_with_a_killed_script_that_has_no_guard(tmp_path, call):
    with script(tmp_path, "functools.partial(open_hosted, pathlib.Path())", call) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
        wait_for(lambda: not alive(pid), 20)
    assert (tmp_path / "closed").exists() == (call != "Hosted.block")


def test_a_child_can_host_what_a_guarded_script_defines(tmp_path):
    with script(tmp_path, "own, imports_script=True", guard="__name__ == '__main__'") as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
        wait_for(lambda: not alive(pid), 20)


def test_an_imported_script_without_a_guard_starts_no_grandchild(tmp_path):
    with script(tmp_path, "own, imports_script=True") as parent:
        assert "workers import your script" in parent.communicate(timeout=60)[1]
