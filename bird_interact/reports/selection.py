"""The tasks that a policy solved at some rate in an earlier run, as a task file for any trainer."""

import re
from pathlib import Path
from statistics import fmean

from bird_interact.core.errors import InputError
from bird_interact.core.task import Task
from bird_interact.datasets.files import validated
from bird_interact.datasets.tasks import rows_as_written
from bird_interact.reports.exports import write_rows
from bird_interact.reports.metrics import Run, scored_by_task
from bird_interact.runs.manifest import task_hash


def _bounds(text: str) -> tuple[float, float]:
    found = re.fullmatch(r"\s*(\d*\.?\d+)\s*-\s*(\d*\.?\d+)\s*", text)
    if not found or not float(found[1]) <= float(found[2]) <= 1:
        raise InputError(f"--pass-rate takes two shares from 0 to 1, as in 0.1-0.9, not {text}")
    return float(found[1]), float(found[2])


def write_selected_tasks(source: Path, pass_rate: str, tasks: Path | None, gold: Path | None, out: Path) -> int:
    (low, high), run = _bounds(pass_rate), Run.read(source)
    if not tasks:
        tasks, gold = run.manifest.task_files
    if not tasks:
        raise InputError(f"{source} does not name its task file; give that with --tasks")
    played = scored_by_task(run.summaries)
    rates = {name: fmean(all(summary.passed) for summary in tries) for name, tries in played.items()}
    rows = [row for name, row in rows_as_written(tasks, gold).items() if low <= rates.get(name, -1) <= high]
    if not rows:
        cure = "widen --pass-rate" if any(tries[1:] for tries in played.values()) else "play each with --repeats 8"
        raise InputError(f"no task of {tasks} has a pass rate of {pass_rate} in {source}; {cure}")
    for row in rows:
        task = validated(Task, row, str(tasks))
        if run.manifest.hashes.get(f"task:{task.instance_id}") not in (None, task_hash(task)):
            raise InputError(f"{tasks} has another task {task.instance_id} than {source} played; give its own file")
    return write_rows(out, rows, [tasks, gold or tasks])
