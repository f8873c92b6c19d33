"""The run folder: run.json, rollouts.jsonl and metrics.json."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from bird_interact.core.errors import InfrastructureError, InputError, describe_invalid
from bird_interact.core.record import FORMAT_VERSION, RECORD, Record
from bird_interact.datasets.files import read_objects, validated
from bird_interact.sandboxes.places import try_lock

MANIFEST, ROLLOUTS, METRICS = "run.json", "rollouts.jsonl", "metrics.json"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    package_version: str
    created: str
    episodes: int
    user: str
    settings: dict[str, Any]
    hashes: dict[str, str]
    engines: dict[str, str]


class StorageError(InfrastructureError):
    """The run folder cannot be written to."""


def refuse_used_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --out a new folder")
    if (folder / MANIFEST).exists() or ((folder / ROLLOUTS).exists() and (folder / ROLLOUTS).stat().st_size):
        raise InputError(f"{folder} already holds a run; give --out a new folder")


class RunWriter:
    """The one process that may write to a run folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = try_lock(folder / ROLLOUTS, mode=0o666)
        except OSError as error:
            raise InputError(f"cannot write to {folder} ({error.strerror}); choose another folder") from None
        if lock is None:
            raise InputError(f"another process is writing to {folder}; wait for it, or choose another folder")
        self._rollouts = lock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._rollouts)

    def begin(self, manifest: Manifest) -> None:
        refuse_used_folder(self.folder)
        self.write_json(MANIFEST, manifest.model_dump())

    def append(self, record: Record) -> None:
        line = memoryview(record.model_dump_json().encode() + b"\n")
        end = os.lseek(self._rollouts, 0, os.SEEK_END)
        try:
            while line:
                line = line[os.write(self._rollouts, line) :]
        except OSError as error:
            os.ftruncate(self._rollouts, end)
            raise StorageError(f"cannot write to {self.folder / ROLLOUTS}: {error.strerror}") from None

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        draft = self.folder / f".{name}.draft"
        try:
            draft.write_text(json.dumps(content, indent=2) + "\n")
            draft.replace(self.folder / name)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise StorageError(f"cannot write {self.folder / name}: {error.strerror}") from None


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder (it has no {MANIFEST}); give the folder that --out named")
    place, content = next(read_objects(folder / MANIFEST), (str(folder / MANIFEST), {}))
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{place}: format version {version} is newer than this release reads; upgrade bird-interact")
    return validated(Manifest, content, place)


def read_records(folder: Path) -> Iterator[Record]:
    """The episodes of a run, in the order in which they ended."""
    folder = Path(folder)
    read_manifest(folder)
    with (folder / ROLLOUTS).open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield RECORD.validate_json(line)
            except ValidationError as error:
                if line.endswith(b"\n"):  # otherwise it is still being written, or its writer was killed
                    raise InputError(f"{folder / ROLLOUTS}, line {number}: {describe_invalid(error)}") from None
