"""Timing `bird-interact run` from outside, as a user starts it."""

import contextlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.reference import CORES, Meter, in_new_words, private_megabytes

CONCURRENCY = max(8, 4 * CORES)


@contextlib.contextmanager
def empty_cache():
    """The variables under which a command finds no server, template or twin."""
    with tempfile.TemporaryDirectory(dir="/tmp") as cache:
        os.chmod(cache, 0o755)
        yield {"BIRD_INTERACT_CACHE": cache}


def _script_line(task_id, actions, number):
    calls = [{"tool": call.name, "arguments": in_new_words(call, number).arguments or {}} for call in actions]
    return json.dumps({"task_id": task_id, "actions": calls}) + "\n"


def timed_run(flags, actions, repeats=1, variables=None):
    """The rate is from the start of the first episode to the last record. `seconds` is the whole command."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        script, out = Path(folder, "script.jsonl"), Path(folder, "run")
        lines = [_script_line(*task, f"{repeat} of {task[0]}") for task in actions.items() for repeat in range(repeats)]
        script.write_text("".join(lines))
        command = [sys.executable, "-m", "bird_interact", "run", "--agent", f"script:{script}", "--out", out]
        command += ["--concurrency", CONCURRENCY, *flags]
        with Meter() as whole:
            process = psutil.Popen(list(map(str, command)), env=os.environ | (variables or {}), stdout=log, stderr=log)
            result = _watch(process, out, len(lines))
            process.wait()
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
        metrics = json.loads((out / "metrics.json").read_text())
        assert (metrics["scored"], metrics["mean_reward"]) == (len(lines), 1), metrics
    return result | {"episodes": len(lines), "seconds": whole.seconds, "cpu_seconds": whole.cpu_seconds}


def _watch(process, out, episodes):
    started = time.perf_counter()
    while process.poll() is None and not (out / "run.json").exists():
        time.sleep(0.005)
    if process.poll() is not None:
        return {}
    result, written = {"seconds_to_start": time.perf_counter() - started, "mb": 0}, 0
    with Meter() as playing, (out / "rollouts.jsonl").open("rb") as records:
        while process.poll() is None and (written := written + records.read().count(b"\n")) < episodes:
            if written > episodes * 0.8 and not result["mb"]:
                with contextlib.suppress(psutil.Error):
                    result["mb"] = private_megabytes([process, *process.children(recursive=True)])
            time.sleep(0.01)
    return result | playing.rate(episodes)
