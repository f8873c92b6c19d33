"""The tasks that graded a run, as far as the files still hold them."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from bird_interact.core.errors import InputError
from bird_interact.core.task import Task
from bird_interact.datasets.tasks import rows_as_written
from bird_interact.runs.manifest import was_run_on
from bird_interact.runs.store import Manifest


class TaskFiles(NamedTuple):
    """Where the user says that the files are now."""

    tasks: Path | None = None
    gold: Path | None = None


class RunTasks:
    def __init__(self, manifest: Manifest, given: TaskFiles) -> None:
        self._manifest = manifest
        recorded = TaskFiles(*(Path(path) if (path := manifest.settings.get(name)) else None for name in given._fields))
        self._file = given.tasks or recorded.tasks
        self._files: list[dict[str, dict[str, Any]]] = []
        self._problem = ""
        self._originals: dict[str, Task | None] = {}
        self.missing: list[str] = []  # of those asked for so far
        if given.tasks:
            self._files.append(rows_as_written(given.tasks, given.gold))
        elif given.gold:
            rows_as_written(given.gold, None)  # so that a mistake in the flag is an error
        moved = TaskFiles(given.tasks or recorded.tasks, given.gold or recorded.gold)
        for tasks, gold in dict.fromkeys([moved, recorded]):
            try:
                if tasks and (tasks, gold) != given:
                    self._files.append(rows_as_written(tasks, gold))
            except InputError as error:
                self._problem = self._problem or str(error)

    def _original(self, task_id: str) -> Task | None:
        """A file may hold the task as it was, or corrected."""
        for rows in self._files:
            with contextlib.suppress(ValidationError):  # it is gone, or was edited into something else
                if was_run_on(self._manifest, task := Task.model_validate(rows.get(task_id))):
                    return task
        self.missing.append(task_id)
        return None

    def solutions(self, task_id: str) -> list[str]:
        if task_id not in self._originals:
            self._originals[task_id] = self._original(task_id)
        task = self._originals[task_id]
        phases = task.phases if task else ()
        return ["\n\n-- or\n".join(variant.solution for variant in phase.variants) for phase in phases]

    def warning(self, with_paths: bool = True) -> str | None:
        if not self.missing:
            return None
        more = f" and {len(self.missing) - 3} more" if len(self.missing) > 3 else ""
        file = self._file if with_paths else "the task file"
        if self._files:
            cause = f"{file} has changed since the run"
        else:
            cause = self._problem if with_paths else "the task file cannot be read"
        return (
            f"the solutions that graded {', '.join(self.missing[:3])}{more} are not shown: {cause}. "
            "Give the files that the run had with --tasks and --gold"
        )
