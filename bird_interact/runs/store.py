"""The run folder: run.json, rollouts.jsonl and metrics.json."""

import codecs
import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from bird_interact.core.database import DataSource
from bird_interact.core.errors import InfrastructureError, InputError, describe_invalid
from bird_interact.core.record import FORMAT_VERSION, RECORD, Record
from bird_interact.core.settings import is_import_path
from bird_interact.datasets.files import read_objects, validated
from bird_interact.datasets.privacy import close_to_others, is_closed, is_private
from bird_interact.processes.paths import try_lock
from bird_interact.runs.episode_summary import is_settled
from bird_interact.runs.upgrades import upgraded_record

MANIFEST, ROLLOUTS, METRICS, RETRIED = "run.json", "rollouts.jsonl", "metrics.json", "retried.jsonl"
_LOCK = ".lock"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    package_version: str
    created: str
    episodes: int
    user: str
    settings: dict[str, Any]
    setting_hashes: dict[str, str] = {}
    hashes: dict[str, str]
    engines: dict[str, str]
    files: dict[str, str] = {}  # digests of `tasks` and `gold`, which tell which of the two was edited
    graders: dict[str, str] = {}  # by task, where the settings name none for all
    regraded_from: str | None = None
    corrected_tasks: list[str] = []  # in a regraded run: those that have changed since they were played

    @property
    def task_ids(self) -> list[str]:
        return [name.removeprefix("task:") for name in self.hashes if name.startswith("task:")]

    @property
    def task_files(self) -> tuple[Path | None, Path | None]:
        """The task file and the solution file, where they lay."""
        tasks, gold = (Path(path) if (path := self.settings.get(name)) else None for name in ("tasks", "gold"))
        return tasks, gold

    @property
    def grader(self) -> str:
        """Its name; or, where the tasks have different ones, all their names."""
        return self.settings.get("grader") or " and ".join(sorted(set(self.graders.values())))

    @property
    def model(self) -> str | None:
        name: str | None = (self.settings.get("agent_model") or {}).get("name")
        return name

    @property
    def agent(self) -> str:
        """Without its file or address."""
        name = str(self.settings.get("agent"))
        return name.rpartition(":")[2] if is_import_path(name) else name.partition(":")[0]


class StorageError(InfrastructureError):
    """The run folder cannot be written to."""


def refuse_used_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --out a new folder")
    if (folder / MANIFEST).exists() or ((folder / ROLLOUTS).exists() and (folder / ROLLOUTS).stat().st_size):
        raise InputError(f"{folder} already holds a run; give --out a new folder, or use `bird-interact resume`")


def _lines(path: Path) -> Iterator[bytes]:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        yield from file


def parse_record(line: bytes) -> Record | None:
    try:
        return upgraded_record(RECORD.validate_json(line.removeprefix(codecs.BOM_UTF8)))
    except ValidationError:
        return None


def is_being_written(folder: Path) -> bool:
    try:
        with (folder / _LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def played_databases(folder: Path) -> set[str]:
    records = filter(None, map(parse_record, _lines(folder / ROLLOUTS)))
    return {record.database for record in records if is_settled(record)}


class RunWriter:
    """The one process that may write to a run folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if (lock := try_lock(folder / _LOCK, mode=0o666)) is None:
                time.sleep(0.1)  # a viewer may have held it for a moment
                lock = try_lock(folder / _LOCK, mode=0o666)
        except OSError as error:
            raise InputError(f"cannot write to {folder} ({error.strerror}); choose another folder") from None
        if lock is None:
            raise InputError(f"another process is writing to {folder}; wait for it, or choose another folder")
        self._lock = lock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    @contextlib.contextmanager
    def _writing(self, name: str) -> Iterator[Path]:
        try:
            yield self.folder / name
        except OSError as error:
            raise StorageError(f"cannot write {self.folder / name}: {error.strerror}") from None

    def _replace(self, name: str, content: Iterable[bytes]) -> None:
        draft = self.folder / f".{name}.draft"
        with self._writing(name) as path:
            try:
                with draft.open("wb") as file:
                    if name in (ROLLOUTS, RETRIED) and is_closed(self.folder / ROLLOUTS):
                        close_to_others(draft)
                    file.writelines(content)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self._replace(name, [json.dumps(content, indent=2).encode(), b"\n"])

    def begin(self, manifest: Manifest, sources: Iterable[DataSource]) -> None:
        """Episodes hold rows of their databases, and so are no more readable than those."""
        refuse_used_folder(self.folder)
        with self._writing(ROLLOUTS) as path:
            path.touch()
            if any(map(is_private, sources)):
                close_to_others(path)
        self.write_json(MANIFEST, manifest.model_dump())

    def append(self, record: Record) -> None:
        line = memoryview(record.model_dump_json().encode() + b"\n")
        with self._writing(ROLLOUTS) as path, path.open("ab", buffering=0) as file:
            end = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(end)
                raise

    def set_aside(self) -> Iterator[tuple[Record, bool]]:
        """Move unsettled, repeated and damaged lines to retried.jsonl. Yields every attempt, and whether it stays."""
        rollouts, seen = self.folder / ROLLOUTS, set()
        moved: dict[int, bytes] = {}
        line = b"\n"
        for number, line in enumerate(_lines(rollouts)):
            record = parse_record(line)
            if record and is_settled(record) and (record.task_id, record.repeat) not in seen:
                seen.add((record.task_id, record.repeat))
                yield record, True
            else:
                moved[number] = line.rstrip(b"\n") + b"\n"
        # Written first, and without repeats, so that being killed between the two files loses and doubles nothing.
        retried = dict.fromkeys([*_lines(self.folder / RETRIED), *moved.values()])
        if moved:
            self._replace(RETRIED, retried)
        if moved or not line.endswith(b"\n"):
            kept = (text.rstrip(b"\n") + b"\n" for number, text in enumerate(_lines(rollouts)) if number not in moved)
            self._replace(ROLLOUTS, kept)
        yield from ((record, False) for record in map(parse_record, retried) if record)


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        why = f"it has no {MANIFEST}" if folder.is_dir() else "it is a file" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a run folder ({why}); give the folder that --out named")
    place, content = next(read_objects(folder / MANIFEST), (str(folder / MANIFEST), {}))
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{place}: format version {version} is newer than this release reads; upgrade bird-interact")
    return validated(Manifest, content, place)


def read_folder(folder: Path) -> Iterator[Record]:
    read_manifest(folder)
    for number, line in enumerate(_lines(folder / ROLLOUTS), 1):
        try:
            if text := line.removeprefix(codecs.BOM_UTF8).strip():
                yield upgraded_record(RECORD.validate_json(text))
        except ValidationError as error:
            if line.endswith(b"\n"):  # otherwise it is still being written, or its writer was killed
                raise InputError(
                    f"{folder / ROLLOUTS}, line {number} is damaged ({describe_invalid(error)}); "
                    "`bird-interact resume` sets it aside and plays that episode again"
                ) from None
