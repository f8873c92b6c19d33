"""The benchmark's task files, with their solutions merged in."""

import difflib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from bird_interact.core.errors import InputError
from bird_interact.core.task import MAY_BE_UNSOLVED, Id, Lenient, Split, Task
from bird_interact.datasets.files import read_objects, read_text, validated


class _Identified(Lenient):
    instance_id: Id


class _InSplit(Lenient):
    split: Split = ""


def _by_id(path: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    found: dict[str, tuple[str, dict[str, Any]]] = {}
    for place, row in read_objects(path):
        task_id = validated(_Identified, row, place).instance_id
        if task_id in found:
            raise InputError(f"{place}: duplicate instance_id {task_id} (also at {found[task_id][0]}); remove one")
        found[task_id] = place, row
    if not found:
        raise InputError(f"{path} holds no tasks; each line must be one JSON object")
    return found


def _merged(public: dict[str, Any], gold: dict[str, Any]) -> dict[str, Any]:
    merged = dict(public)
    for key, value in gold.items():
        if isinstance(value, dict) and isinstance(public.get(key), dict):
            merged[key] = _merged(public[key], value)
        elif value not in (None, "", [], {}):
            merged[key] = value
    return merged


def load_tasks(
    path: str | PathLike[str],
    gold: str | PathLike[str] | None = None,
    only: Sequence[str] = (),
    split: str | None = None,
) -> list[Task]:
    """Read a task file. `gold` holds the solutions if the file does not; `only` selects by id, and `split` by split."""
    return _read_tasks(Path(path), gold, only, split, None)


def list_tasks(path: Path, gold: Path | None = None, only: Sequence[str] = (), split: str | None = None) -> list[Task]:
    """The same, for looking and not for playing: the tasks may lack their solutions, as the public files do."""
    return _read_tasks(path, gold, only, split, MAY_BE_UNSOLVED)


def _read_tasks(
    path: Path, gold: str | PathLike[str] | None, only: Sequence[str], split: str | None, context: str | None
) -> list[Task]:
    rows = _by_id(path)
    solutions = _by_id(Path(gold)) if gold else {}
    wanted = set(only)
    for task_id in sorted(wanted - rows.keys()):
        close = difflib.get_close_matches(task_id, rows, n=3)
        hint = f"did you mean {' or '.join(close)}?" if close else "`bird-interact tasks` lists them"
        raise InputError(f"{path} has no task {task_id}; {hint}")
    tasks, splits = [], set()
    for task_id, (place, row) in rows.items():
        if wanted and task_id not in wanted:
            continue
        if task_id in solutions:
            place, row = f"{place} with {solutions[task_id][0]}", _merged(row, solutions[task_id][1])
        # Before the whole task is checked, as another split may come without its solutions.
        splits.add(own_split := validated(_InSplit, row, place).split)
        if split not in (None, own_split):
            continue
        if gold and task_id not in solutions and not row.get("sol_sql"):
            raise InputError(f"{place}: task {task_id} has no solution in {gold}; use the gold file for this task set")
        tasks.append(validated(Task, row, place, context))
    if not tasks:
        names = ", ".join(sorted(splits - {""}))
        cure = f"their splits are: {names}" if names else "none has a `split`, so drop --split"
        raise InputError(f"{path}: none of the {'selected ' if wanted else ''}tasks is in the split {split!r}; {cure}")
    return tasks


def rows_as_written(path: Path, gold: Path | None) -> dict[str, dict[str, Any]]:
    """Each task by its id, with the fields that `Task` ignores."""
    solutions = _by_id(gold) if gold else {}
    return {name: _merged(row, solutions.get(name, ("", {}))[1]) for name, (_, row) in _by_id(path).items()}


def read_task_list(path: Path) -> tuple[str, ...]:
    """Task ids, one to a line."""
    ids = tuple(filter(None, map(str.strip, read_text(path).split("\n"))))
    if not ids:
        raise InputError(f"{path} lists no tasks; write one id to a line")
    return ids
