"""Tasks and episodes as rows for other tools."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bird_interact.core.errors import InputError
from bird_interact.core.task import Task

Json = dict[str, Any]


def gym_rows(tasks: Iterable[Task], taskset: str | None) -> Iterator[Json]:
    """Rows for `gym eval run`; without a taskset, the flat rows that `gym dataset collate` wraps itself."""
    for task in tasks:
        flat = task.model_dump(mode="json")
        yield {"task_id": {"taskset": taskset, "task_id": task.instance_id}, "task_input": flat} if taskset else flat


def write_new(path: Path, lines: Iterable[str]) -> int:
    """Write a file that must not exist yet, whole or not at all. Returns the number of lines."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("x", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}); name a new file") from None
    try:
        with file:
            return sum(bool(file.write(line + "\n")) for line in lines)
    except BaseException:
        path.unlink()
        raise


def write_rows(path: Path, rows: Iterable[Json]) -> int:
    return write_new(path, map(json.dumps, rows))
