"""Runs our own parsing and comparing, where it can be limited and stopped. It never runs foreign code."""

import gc
import os
import pickle
import select
import signal
import sys
import threading

from bird_interact.processes.frames import Parent


def _end_with(parent: Parent) -> None:
    hang_up = select.poll()
    hang_up.register(parent.incoming, select.POLLHUP)
    hang_up.poll()
    os._exit(0)


def _work(job: bytes, cpu_seconds: float) -> tuple[str, bytes | str]:
    try:
        function, arguments = pickle.loads(job)
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # processor time, so that a busy machine changes nothing
        return "done", pickle.dumps(function(*arguments))
    except MemoryError:
        return "limit", "it takes too much memory"
    except RecursionError:
        return "limit", "it is nested too deeply"
    except Exception as error:
        if type(error).__name__ == "TooHeavyError":  # this program starts with nothing of ours but its frames
            return "limit", str(error)
        return "crashed", f"{type(error).__name__}: {error}"[:1000]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    parent = Parent()
    gc.set_threshold(20_000)  # trees and rows are many small objects
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    while True:
        job = b"".join(iter(parent.receive, None))
        sys.path[:], cpu_seconds = parent.receive()
        parent.send(_work(job, cpu_seconds))
        del job
