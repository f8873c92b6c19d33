"""A command that runs in the tests' process hides no traceback, and leaves nothing for the next."""

import asyncio
import logging
import os
import signal
import sys
import threading

import pytest
from support import in_process
from support.helpers import EXAMPLE, cli, read_lines


def crash():
    raise ValueError("a bug")


def crash_in_a_log():
    try:
        crash()
    except ValueError:
        logging.getLogger("bird_interact").exception("It went on")


def crash_in_a_thread():
    thread = threading.Thread(target=crash)
    thread.start()
    thread.join()


def crash_in_a_finalizer():
    type("Litter", (), {"__del__": lambda self: crash()})()


def crash_in_a_child():
    os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-c", "raise ValueError('a bug')")


@pytest.mark.parametrize("main", [crash, crash_in_a_log, crash_in_a_thread, crash_in_a_finalizer, crash_in_a_child])
def test_a_traceback_fails_the_test(monkeypatch, main):
    monkeypatch.setattr(in_process, "main", main)
    with pytest.raises(AssertionError, match="(?s)Traceback.*a bug"):
        cli(expect=int(main is crash))


async def test_a_command_leaves_the_process_as_it_was(tmp_path):
    def state():
        return os.getcwd(), dict(os.environ), list(sys.path), signal.getsignal(signal.SIGINT), asyncio.get_event_loop()

    before = state()
    for word in ("first", "second"):
        (folder := tmp_path / word).mkdir()
        (folder / "mine.py").write_text(f"def agent(episode):\n    episode.report.observations = {word!r}")
        flags = "--tasks", EXAMPLE, "--limit", 1, "--grader", "official", "--agent", "mine:agent", "--out", "r"
        cli("run", *flags, cwd=folder, env={"WORD": word})
        assert read_lines(folder / "r" / "rollouts.jsonl")[0]["agent"]["observations"] == word
        assert state() == before
