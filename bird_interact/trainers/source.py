"""A task file as every trainer sees it: rows that hold no solution, and rollouts opened from them."""

import contextlib
import json
import logging
import threading
from collections import Counter
from collections.abc import Mapping
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from bird_interact.agents.registry import anchored
from bird_interact.core.errors import InputError
from bird_interact.core.record import Record
from bird_interact.core.settings import Section, Settings
from bird_interact.core.task import Task
from bird_interact.datasets.config import read_config
from bird_interact.datasets.files import validated
from bird_interact.datasets.tasks import load_tasks
from bird_interact.sync import SyncEnvironment
from bird_interact.trainers.rollout import Rollout

AnyPath = str | PathLike[str]
Row = dict[str, Any]

log = logging.getLogger(__name__)
_RECORD_START = b'{"format_version":1,"task_id":'


class _Options(Section):
    tasks: Path
    gold: Path | None = None
    databases: Path | None = None
    records: Path | None = None
    retries: int = Field(3, ge=0, le=100)


def _for_training(settings: Settings | Mapping[str, Any] | AnyPath | None) -> Settings:
    if isinstance(settings, str | PathLike):
        file = Path(settings).expanduser().absolute()
        settings = validated(Settings, anchored(read_config(file), file.parent), str(file))
    if not isinstance(settings, Settings | Mapping | None):
        raise InputError(f"settings must be a Settings, a dictionary or a file, not {type(settings).__name__}")
    if not isinstance(settings, Settings):
        settings = validated(Settings, anchored(dict(settings or {}), Path()), "settings")
    # The other graders pay for copied rows, and a broken task would punish a right answer. So those must be asked for.
    masks = settings.mask_broken_tasks or "mask_broken_tasks" not in settings.model_fields_set
    return settings.model_copy(update={"grader": settings.grader or "strict", "mask_broken_tasks": masks})


def _refuse_other_content(records: Path) -> None:
    with contextlib.suppress(OSError):  # what cannot be written is reported later
        if records.is_file():
            with records.open("rb") as file:
                start = file.read(len(_RECORD_START))
            if not _RECORD_START.startswith(start):
                raise InputError(f"{records} holds something else than records; name another file for them")


class TaskSource:
    """It may be pickled into a trainer's workers. Each process then runs an environment of its own."""

    def __init__(
        self,
        tasks: AnyPath,
        settings: Settings | Mapping[str, Any] | AnyPath | None = None,
        *,
        gold: AnyPath | None = None,
        databases: AnyPath | None = None,
        records: AnyPath | None = None,
        retries: int = 3,
    ) -> None:
        paths = {"tasks": tasks, "gold": gold, "databases": databases, "records": records}
        for name, path in paths.items():
            if not isinstance(path, str | PathLike | None):
                raise InputError(f"TaskSource: {name} must be a path, not {type(path).__name__}")
        given = {name: Path(path).expanduser().absolute() for name, path in paths.items() if path is not None}
        self.__setstate__((validated(_Options, given | {"retries": retries}, "TaskSource"), _for_training(settings)))
        if self._options.records:
            _refuse_other_content(self._options.records)
        self._append(b"")  # so that a file that cannot be written shows before any training

    def __getstate__(self) -> tuple[_Options, Settings]:
        return self._options, self.settings

    def __setstate__(self, state: tuple[_Options, Settings]) -> None:
        self._options, self.settings = state
        self.environment = SyncEnvironment(self._options.databases or self._options.tasks.parent, self.settings)
        self._splits: dict[str, dict[str, Task]] = {}
        self._opened: Counter[str] = Counter()
        self._lock = threading.Lock()

    def rows(self, split: str | None) -> list[Row]:
        """One for each task. This loads the databases, so that a fault of the setup shows before any training."""
        if not isinstance(split, str | None):
            raise InputError(f"a split is one name, such as 'train', not {type(split).__name__}")
        rows, tasks, runner, without_twins = [], self._tasks(split or ""), self.environment.runner, 0
        for task in tasks.values():
            if self.settings.mask_broken_tasks and any(not error.may_pass for error in self.environment.check(task)):
                continue
            if runner.call(partial(runner.environment.lacks_twins, task)):
                without_twins += 1
                continue
            with self.environment.open(task) as episode:
                prompt = [{"role": "user", "content": episode.opening}]
            rows.append({"prompt": prompt, "task_id": task.instance_id, "split": split or ""})
        if not rows:
            cure = f"run: bird-interact validate --tasks {self._options.tasks}"
            raise InputError(f"every task is broken{' or has no twin' if without_twins else ''}; {cure}")
        if without_twins:
            log.warning("%d tasks without a twin are left out, as copied rows would be paid", without_twins)
        if broken := len(tasks) - len(rows) - without_twins:
            log.warning("%d broken tasks are left out; `bird-interact validate` says why", broken)
        return rows

    def rollout(self, row: Mapping[str, Any]) -> Rollout:
        if "task_id" not in row:
            raise InputError("this row of the dataset has no task_id; keep the columns task_id and split")
        task_id = str(row["task_id"])
        if not (task := self._tasks(row.get("split") or "").get(task_id)):
            raise InputError(f"{self._options.tasks} has no task {task_id} in that split; make the dataset again")
        with self._lock:
            repeat = self._opened[task_id]
            self._opened[task_id] += 1
        return Rollout(self.environment.runner, task, repeat, self._options.retries, self._keep)

    def close(self) -> None:
        self.environment.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _tasks(self, split: str) -> dict[str, Task]:
        with self._lock:
            if split not in self._splits:
                tasks = load_tasks(self._options.tasks, self._options.gold, split=split or None)
                self._splits[split] = {task.instance_id: task for task in tasks}
            return self._splits[split]

    def _keep(self, record: Record) -> None:
        self._append(record.model_dump_json().encode() + b"\n")

    def _append(self, line: bytes) -> None:
        """In one write, so that the lines of several processes do not mix."""
        if not (path := self._options.records):
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab", buffering=0) as file:
                file.write(line)
        except OSError as error:
            raise InputError(f"cannot write the records to {path} ({error.strerror}); name another file") from None


def check_source(source: object) -> None:
    if not isinstance(source, TaskSource):
        raise InputError(f"give a TaskSource, as in TaskSource('tasks.jsonl'), not {type(source).__name__}")


def shared_source(options: Mapping[str, Any]) -> TaskSource:
    """For trainers that build their environment from a configuration again and again: one source a process."""
    return _source_of(json.dumps(options, sort_keys=True, default=str))


@cache
def _source_of(options: str) -> TaskSource:
    return TaskSource(**json.loads(options))
