"""A run folder or a trainer's records, read as it grows."""

import codecs
import contextlib
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from bird_interact.core.errors import InputError
from bird_interact.core.record import Record
from bird_interact.reports.metrics import Json
from bird_interact.reports.viewer.rows import row
from bird_interact.reports.viewer.run_tasks import RunTasks, TaskFiles
from bird_interact.runs.records_file import Numbering, episodes_file, manifest_of
from bird_interact.runs.store import MANIFEST, is_being_written, parse_record, read_folder, read_manifest

_NAMED_LINES = 5


def _status(path: Path) -> os.stat_result | None:
    with contextlib.suppress(OSError):
        return path.stat()
    return None


def _version(path: Path) -> tuple[int, int] | None:
    status = _status(path)
    return status and (status.st_ino, status.st_mtime_ns)


class FollowedRun:
    def __init__(self, folder: Path, name: str, files: TaskFiles) -> None:
        self.folder, self.name, self.path = folder, name, episodes_file(folder)
        self._numbering = Numbering() if folder.is_file() else None
        self._manifest_path = folder if self._numbering else folder / MANIFEST
        self._manifest_version = _version(self._manifest_path)
        self.manifest = manifest_of(folder)
        self.tasks = RunTasks(self.manifest, files)
        self.rows: list[Json] = []
        self.is_read_up = False
        self._offsets: list[int] = []
        self._damaged_lines: list[int] = []
        self._served_model = ""
        self._seen: os.stat_result | None = None
        self._is_live = False
        self._read_to, self._last_line, self._lines = 0, b"", 0

    def was_replaced(self) -> bool:
        """Whether what has been read no longer holds, as after `resume`, an edit, or a new run in the folder."""
        if (version := _version(self._manifest_path)) != self._manifest_version:
            if manifest_of(self.folder).model_copy(update={"engines": self.manifest.engines}) != self.manifest:
                return True
            self._manifest_version = version
        if not (seen := self._seen):
            return False
        if not (now := _status(self.path)) or now.st_ino != seen.st_ino:
            return True
        if now.st_size == seen.st_size and now.st_mtime_ns != seen.st_mtime_ns and not self._is_live:
            return True
        with self.path.open("rb") as file:
            file.seek(self._read_to - len(self._last_line))
            return file.read(len(self._last_line)) != self._last_line

    def read_on(self) -> Iterator[Record]:
        """The new episodes, each already in `rows`. The caller may stop at any of them."""
        # Asked before the lines are read, so that a run that has just ended is not taken for one cut short.
        self._is_live, self.is_read_up = bool(self._numbering) or is_being_written(self.folder), False
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            self._seen = os.fstat(file.fileno())
            file.seek(self._read_to)
            for line in file:
                record, offset = parse_record(line), self._read_to
                if not (record or line.endswith(b"\n")):  # it is still being written, or its writer was killed
                    break
                if not record and line.removeprefix(codecs.BOM_UTF8).strip():
                    self._damaged_lines.append(self._lines + 1)
                self._read_to, self._last_line = offset + len(line), line
                self._lines += line.endswith(b"\n")
                if record:
                    self._add(self._numbering.numbered(record) if self._numbering else record, offset)
                    yield record
        self.is_read_up = True

    def _add(self, record: Record, offset: int) -> None:
        before = record.reward_before_regrade
        if self.manifest.regraded_from and "reward_before_regrade" not in record.model_fields_set:
            before = self._original_rewards.get((record.task_id, record.repeat))
        self.rows.append(row(record, before))
        self._offsets.append(offset)
        self._served_model = self._served_model or next((reply.model for reply in record.agent.replies), "")

    @cached_property
    def _original_rewards(self) -> dict[tuple[str, int], float | None]:
        """In the run that this was regraded from. Earlier releases noted nothing about it but its folder."""
        original = Path(self.manifest.regraded_from or "")
        for folder in (original, self.folder.resolve().parent / original.name):
            with contextlib.suppress(InputError, OSError):
                if read_manifest(folder).created <= self.manifest.created:  # or it is a later run
                    return {(record.task_id, record.repeat): record.reward for record in read_folder(folder)}
        return {}

    def record(self, number: int) -> Record | None:
        if number >= len(self._offsets):
            return None
        with self.path.open("rb") as file:
            file.seek(self._offsets[number])
            return parse_record(file.readline())

    def is_clarified(self, record: Record) -> bool:
        """Whether its request may tell what is otherwise hidden."""
        return (
            record.training.clarified is not False if record.training else bool(self.manifest.settings.get("clarified"))
        )

    def warnings(self, with_paths: bool = True) -> list[str]:
        found, damaged = [self.tasks.warning(with_paths)], self._damaged_lines
        if damaged:
            more = f" and {len(damaged) - _NAMED_LINES} more" if len(damaged) > _NAMED_LINES else ""
            lines = ("line " if len(damaged) == 1 else "lines ") + ", ".join(map(str, damaged[:_NAMED_LINES]))
            cure = "" if self._numbering else ". `bird-interact resume` plays those episodes again"
            found.append(f"{self.path.name} is damaged at {lines}{more}{cure}")
        if self.is_read_up and not self._is_live and len(self.rows) + len(damaged) < self.manifest.episodes:
            found.append(
                f"the run has stopped, with {len(self.rows)} of its {self.manifest.episodes} episodes. "
                "`bird-interact resume` plays the rest"
            )
        if vars(self).get("_original_rewards") == {}:
            found.append("the run that it was regraded from is gone, so its flips cannot be marked")
        return [warning for warning in found if warning]

    def about(self, with_paths: bool = True) -> Json:
        manifest, settings = self.manifest, self.manifest.settings
        return {
            "name": self.name,
            "model": manifest.model or self._served_model or manifest.agent,
            "facts": f"mode {settings.get('mode')} · grader {manifest.grader} · user {manifest.user}",
            "regradedFrom": manifest.regraded_from and Path(manifest.regraded_from).name,
            "toCome": max(0, manifest.episodes - len(self.rows)) if self._is_live and self.is_read_up else 0,
            "isTraining": bool(self._numbering),
            "warnings": self.warnings(with_paths),
        }
