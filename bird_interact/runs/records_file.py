"""The file to which a trainer's processes add their rollouts, read as one run."""

import contextlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path

from bird_interact.core.errors import InputError
from bird_interact.core.record import FORMAT_VERSION, Record, Training
from bird_interact.datasets.privacy import close_to_others, others_can_read_all
from bird_interact.runs.store import ROLLOUTS, Manifest, parse_record, read_folder, read_manifest

log = logging.getLogger(__name__)
_RECORD_START = b'{"format_version":%d,"task_id":' % FORMAT_VERSION
_MOST_DAMAGED_AT_FIRST = 10


def append_line(path: Path, text: str, what: str) -> None:
    """In one write, so that the lines of several processes do not mix. An empty text only makes the file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b", buffering=0) as file:
            is_torn = file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            if text:
                file.write((b"\n" if is_torn else b"") + text.encode() + b"\n")
    except OSError as error:
        raise InputError(f"cannot write {what} to {path} ({error.strerror}); name another file") from None


def begins_with(path: Path, start: bytes) -> bool:
    """An empty or missing file does."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return start.startswith(file.read(len(start)))
    return True


def make_records_file(path: Path, sources: Iterable[Path]) -> None:
    """It can quote the `sources`, so a new one is no more readable than they are."""
    if path.is_file() and not _holds_records(path):
        raise InputError(f"{path} holds something else than records; name another file for them")
    is_new = not path.exists()
    append_line(path, "", "the records")
    if is_new and not others_can_read_all(sources):
        close_to_others(path)


def _first_record(path: Path) -> Record | None:
    with path.open("rb") as file:
        return next(filter(None, map(parse_record, islice(file, _MOST_DAMAGED_AT_FIRST))), None)


def _holds_records(path: Path) -> bool:
    return begins_with(path, _RECORD_START) or _first_record(path) is not None


class Numbering:
    """Each process counts a task's rollouts from 0, and few trainers name their groups. This settles both."""

    def __init__(self) -> None:
        self._repeats: Counter[str] = Counter()
        self._last_groups: dict[tuple[str, bool], tuple[str, float]] = {}  # each with its latest end
        self._count = 0

    def numbered(self, record: Record) -> Record:
        """Rollouts of a task that were open at the same time are a group; without times, those on adjacent lines."""
        self._count += 1
        record.repeat = self._repeats[record.task_id]
        self._repeats[record.task_id] += 1
        training = record.training = record.training or Training()
        if not training.group:
            key, started = (record.task_id, training.ended is None), training.started or self._count
            group, end = self._last_groups.get(key, ("", -1))
            training.group = group if started <= end else f"{record.task_id} from line {self._count}"
            self._last_groups[key] = training.group, max(end, training.ended or self._count + 1)
        return record


def episodes_file(run: Path) -> Path:
    return run if run.is_file() else run / ROLLOUTS


def manifest_of(run: Path) -> Manifest:
    """Of a run folder, or made from the first record of a records file."""
    if not run.is_file():
        return read_manifest(run)
    if not _holds_records(run):
        raise InputError(f"{run} holds no records that this release reads; give a run folder or a trainer's records")
    first = _first_record(run)
    settings = {"agent": "the policy"} | (first.model_dump(include={"mode", "grader", "user"}) if first else {})
    if first and first.training:
        settings |= first.training.model_dump(include={"tasks", "gold", "clarified"})
    user = first.user if first else ""
    return Manifest(package_version="", created="", episodes=0, user=user, settings=settings, hashes={}, engines={})


def read_records(folder: str | PathLike[str]) -> Iterator[Record]:
    """The episodes of a run folder or of a trainer's records file, in the order in which they ended."""
    if not (path := Path(folder)).is_file():
        yield from read_folder(path)
        return
    manifest_of(path)
    numbering = Numbering()
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if record := parse_record(line):
                yield numbering.numbered(record)
            elif line.strip() and line.endswith(b"\n"):  # a worker was killed, and the training went on
                log.warning("%s, line %d is damaged, and is left out", path, number)
