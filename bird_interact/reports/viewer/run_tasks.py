"""The tasks that graded a run, as far as the files still hold them."""

import contextlib
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from bird_interact.core.errors import InputError
from bird_interact.core.record import Record
from bird_interact.core.task import Task
from bird_interact.datasets.files import digest
from bird_interact.datasets.tasks import rows_as_written
from bird_interact.runs.manifest import task_hash
from bird_interact.runs.store import Manifest

_IN_WORDS = {"tasks": "the task file", "gold": "the solution file"}


class TaskFiles(NamedTuple):
    """Where the user says that the files are now."""

    tasks: Path | None = None
    gold: Path | None = None


class RunTasks:
    def __init__(self, manifest: Manifest, given: TaskFiles) -> None:
        self._manifest = manifest
        recorded = TaskFiles(*manifest.task_files)
        self._files: list[dict[str, dict[str, Any]]] = []
        self._problem = ""
        self._originals: dict[tuple[str, str], Task | None] = {}  # by id and hash
        self.missing: list[str] = []  # of those asked for so far
        if given.tasks:
            self._files.append(rows_as_written(given.tasks, given.gold))
        elif given.gold:
            rows_as_written(given.gold, None)  # so that a mistake in the flag is an error
        self._now = moved = TaskFiles(given.tasks or recorded.tasks, given.gold or recorded.gold)
        for tasks, gold in dict.fromkeys([moved, recorded]):
            try:
                if tasks and (tasks, gold) != given:
                    self._files.append(rows_as_written(tasks, gold))
            except InputError as error:
                self._problem = self._problem or str(error)

    def _original(self, record: Record, hash: str) -> Task | None:
        """A file may hold the task as it was, or corrected. The first trainers' records have only its request."""
        for rows in self._files:
            with contextlib.suppress(ValidationError):  # it is gone, or was edited into something else
                task = Task.model_validate(rows.get(record.task_id))
                if task_hash(task) == hash if hash or not record.training else task.amb_user_query in record.request:
                    return task
        self.missing.append(record.task_id)
        return None

    def solutions(self, record: Record) -> list[str]:
        hash = record.training.task_hash if record.training else self._manifest.hashes.get(f"task:{record.task_id}", "")
        if (key := (record.task_id, hash)) not in self._originals:
            self._originals[key] = self._original(record, hash)
        task = self._originals[key]
        phases = task.phases if task else ()
        return ["\n\n-- or\n".join(variant.solution for variant in phase.variants) for phase in phases]

    @cached_property
    def _changed(self) -> dict[str, Path]:
        """Both files, where the run kept no digest of them."""
        files = {name: path for name, path in self._now._asdict().items() if path and path.is_file()}
        changed = {name: path for name, path in files.items() if digest([path]) != self._manifest.files.get(name)}
        return changed or files

    def warning(self, with_paths: bool = True) -> str | None:
        if not self.missing:
            return None
        more = f" and {len(self.missing) - 3} more" if len(self.missing) > 3 else ""
        if self._files:
            names = [str(path) if with_paths else _IN_WORDS[name] for name, path in self._changed.items()]
            cause = f"{' or '.join(names) or 'a file'} has changed since the run"
        elif not self._now.tasks:
            cause = "the records name no task file"
        else:
            cause = self._problem if with_paths else "the task file cannot be read"
        return (
            f"the solutions that graded {', '.join(self.missing[:3])}{more} are not shown: {cause}. "
            "Give the files that the run had with --tasks and --gold"
        )
