"""A task file as every trainer sees it: rows that hold no solution, and rollouts opened from them."""

import contextlib
import json
import os
import socket
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from bird_interact.agents.registry import anchored
from bird_interact.core.errors import InputError
from bird_interact.core.record import Record, Training
from bird_interact.core.settings import Section, Settings
from bird_interact.core.task import Task
from bird_interact.datasets.config import read_config
from bird_interact.datasets.files import validated
from bird_interact.datasets.tasks import load_tasks, rows_as_written
from bird_interact.runs.manifest import task_hash
from bird_interact.runs.records_file import append_line, make_records_file
from bird_interact.sync import SyncEnvironment, SyncEpisode
from bird_interact.trainers.curriculum import Place
from bird_interact.trainers.curriculum_file import SharedCurriculum, make_curriculum_file
from bird_interact.trainers.fitness import openings, unfitness
from bird_interact.trainers.rollout import Rollout

AnyPath = str | PathLike[str]
Row = dict[str, Any]


class _Options(Section):
    tasks: Path
    gold: Path | None = None
    databases: Path | None = None
    records: Path | None = None
    curriculum: Path | None = None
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


def _place(row: Mapping[str, Any]) -> Place:
    """Forged tasks have both. Level 0 stands for none."""
    level, kind = row.get("level"), row.get("kind")
    return Place(level if isinstance(level, int) else 0, kind if isinstance(kind, str) else "")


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
        curriculum: AnyPath | None = None,
        retries: int = 3,
    ) -> None:
        paths = {"tasks": tasks, "gold": gold, "databases": databases, "records": records, "curriculum": curriculum}
        for name, path in paths.items():
            if not isinstance(path, str | PathLike | None):
                raise InputError(f"TaskSource: {name} must be a path, not {type(path).__name__}")
        given = {name: Path(path).expanduser().absolute() for name, path in paths.items() if path is not None}
        self.__setstate__((validated(_Options, given | {"retries": retries}, "TaskSource"), _for_training(settings)))
        # Now, so that a file that cannot be written shows before any training.
        if self._options.records and self._options.records == self._options.curriculum:
            raise InputError("TaskSource: records and curriculum need a file each")
        if self._options.records:
            make_records_file(self._options.records, [self._options.tasks, self._options.gold or self._options.tasks])
        if self._options.curriculum:
            make_curriculum_file(self._options.curriculum)

    def __getstate__(self) -> tuple[_Options, Settings]:
        return self._options, self.settings

    def __setstate__(self, state: tuple[_Options, Settings]) -> None:
        self._options, self.settings = state
        self.environment = SyncEnvironment(self._options.databases or self._options.tasks.parent, self.settings)
        self._splits: dict[str, dict[str, Task]] = {}
        self._opened: Counter[str] = Counter()
        self._places: dict[str, Place] = {}
        self._curricula: dict[str, SharedCurriculum] = {}
        self._lock = threading.RLock()

    @property
    def has_curriculum(self) -> bool:
        return self._options.curriculum is not None

    def rows(self, split: str | None) -> list[Row]:
        """One for each task. This loads the databases, so that a fault of the setup shows before any training."""
        runner, tasks = self.environment.runner, self._tasks(split)
        found = runner.call(partial(openings, runner.environment, list(tasks.values())))
        if not found:
            raise self._nothing_fits()
        prompts = {name: [{"role": "user", "content": opening}] for name, opening in found.items()}
        return [{"prompt": prompt, "task_id": name, "split": split or ""} for name, prompt in prompts.items()]

    def curriculum(self, split: str | None = None) -> SharedCurriculum:
        if not self._options.curriculum:
            raise InputError("this TaskSource has no curriculum; name a file for it with curriculum=")
        with self._lock:
            if (split or "") not in self._curricula:
                places = {name: self._places[name] for name in self._tasks(split)}
                self._curricula[split or ""] = SharedCurriculum(self._options.curriculum, places)
            return self._curricula[split or ""]

    def draw(self, split: str | None = None, group: str | int | None = None) -> Row:
        """The curriculum's task for a new group of rollouts. Processes that name the same `group` get the same."""
        runner, tasks = self.environment.runner, self._tasks(split)
        group = uuid.uuid4().hex if group is None or group == "" else group

        def is_usable(name: str) -> bool:
            return runner.call(partial(unfitness, runner.environment, tasks[name])) is None

        if (name := self.curriculum(split).draw(str(group), is_usable)) is None:
            raise self._nothing_fits()
        return {"task_id": name, "split": split or "", "group": str(group), "is_drawn": True}

    def rollout(self, row: Mapping[str, Any]) -> Rollout:
        task, repeat = self._next_of(row)
        keep = partial(self._keep, task, row, time.time())
        return Rollout(self.environment.runner, task, repeat, self._options.retries, keep)

    @contextlib.contextmanager
    def open(self, row: Mapping[str, Any]) -> Iterator[SyncEpisode]:
        """For a loop of one's own. At the block's end it is finished, and goes to the records and the curriculum."""
        (task, repeat), started = self._next_of(row), time.time()
        with self.environment.open(task, repeat) as episode:
            yield episode
            self._keep(task, row, started, episode.finish())

    def close(self) -> None:
        self.environment.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _nothing_fits(self) -> InputError:
        return InputError(
            f"every task is broken or has no twin; run: bird-interact validate --tasks {self._options.tasks}"
        )

    def _tasks(self, split: str | None) -> dict[str, Task]:
        if not isinstance(split, str | None):
            raise InputError(f"a split is one name, such as 'train', not {type(split).__name__}")
        with self._lock:
            if (key := split or "") not in self._splits:
                files = self._options.tasks, self._options.gold
                self._splits[key] = {task.instance_id: task for task in load_tasks(*files, split=split or None)}
                self._places |= {name: _place(row) for name, row in rows_as_written(*files).items()}
            return self._splits[key]

    def _next_of(self, row: Mapping[str, Any]) -> tuple[Task, int]:
        if not isinstance(row, Mapping) or "task_id" not in row:
            raise InputError("this row of the dataset has no task_id; keep the columns task_id and split")
        task_id = str(row["task_id"])
        if not (task := self._tasks(row.get("split")).get(task_id)):
            raise InputError(f"{self._options.tasks} has no task {task_id} in that split; make the dataset again")
        with self._lock:
            self._opened[task_id] += 1
            return task, self._opened[task_id] - 1

    def _keep(self, task: Task, row: Mapping[str, Any], started: float, record: Record) -> None:
        options, place = self._options, self._places[task.instance_id]
        group = "" if row.get("group") is None else str(row["group"])
        if row.get("is_drawn") and record.reward is not None:
            self.curriculum(row.get("split")).note_reward(group, record.reward)
        if options.records:
            record.training = Training(
                group=group, split=task.split, level=place.level or None, kind=place.kind,
                process=f"{socket.gethostname()}:{os.getpid()}", started=started, ended=time.time(),
                tasks=str(options.tasks), gold=str(options.gold) if options.gold else None,
                task_hash=task_hash(task), clarified=self.settings.clarified,
            )  # fmt: skip
            append_line(options.records, record.model_dump_json(), "the records")


def check_source(source: object) -> None:
    if not isinstance(source, TaskSource):
        raise InputError(f"give a TaskSource, as in TaskSource('tasks.jsonl'), not {type(source).__name__}")


def shared_source(options: Mapping[str, Any]) -> TaskSource:
    """For trainers that build their environment from a configuration again and again: one source a process."""
    return _source_of(json.dumps(options, sort_keys=True, default=str))


@cache
def _source_of(options: str) -> TaskSource:
    return TaskSource(**json.loads(options))
