"""A forge's work so far, in `.unfinished` inside its folder. The same command goes on from there.

journal.jsonl    a line that says what is being forged, then one for each slot that is done
set/             the databases' folders
knowledge/       the knowledge bases that they came with
"""

import contextlib
import fcntl
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from bird_interact.core.errors import InputError
from bird_interact.forge.definitions import Json

FORMAT_VERSION = 1
_UNFINISHED = ".unfinished"


class Journal:
    def __init__(self, out: Path, file: BinaryIO, command: str) -> None:
        self._out, self._file, self._command = out, file, command
        self.folder = out / _UNFINISHED
        self.draft, self.own_knowledge = self.folder / "set", self.folder / "knowledge"
        head = next(self._lines(), None)
        if head and (head.get("format_version"), head.get("command")) != (FORMAT_VERSION, command):
            raise InputError(
                f"{out} holds the unfinished work of another forge command or release; "
                f"repeat that command, name a new folder, or remove {self.folder}"
            )
        self.databases: list[str] = head["databases"] if head else []  # none until they are all copied
        for name in self.databases:  # it may have been killed while it moved them out
            if (out / name).exists():
                (out / name).rename(self.draft / name)
        for folder in () if head else (self.draft, self.own_knowledge):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()

    def _lines(self) -> Iterator[Json]:
        self._file.seek(0)
        while line := self._file.readline():
            if not line.endswith(b"\n"):  # cut short by a kill
                self._file.truncate(self._file.tell() - len(line))
                return
            try:
                yield json.loads(line)
            except ValueError:
                raise InputError(f"{self._file.name} is damaged; remove {self.folder}, and forge again") from None

    def begin(self, databases: list[str]) -> None:
        self.databases = databases
        self.append({"format_version": FORMAT_VERSION, "command": self._command, "databases": databases})

    def append(self, line: Json) -> None:
        self._file.write(json.dumps(line).encode() + b"\n")
        self._file.flush()

    def slots(self) -> Iterator[Json]:
        return (line for line in self._lines() if "slot" in line)

    def finish(self) -> None:
        """The task file comes last, so a folder that has one is whole."""
        for name in (*self.databases, "tasks.jsonl"):
            (self.draft / name).rename(self._out / name)


@contextlib.contextmanager
def open_journal(out: Path, command: str) -> Iterator[Journal]:
    """`command` stands for all that decides what is forged. If the block fails, the work is kept once it has a task."""
    folder = out / _UNFINISHED
    is_new = not out.exists() or (out.is_dir() and not any(out.iterdir()))
    if not is_new and (not folder.is_dir() or (out / "tasks.jsonl").exists()):
        raise InputError(f"{out} exists; name a new folder")
    made = [place for place in (out, *out.resolve().parents) if not place.exists()]
    out.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "journal.jsonl").open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another forge is writing {out}; wait for it, or name a new folder") from None
        journal = Journal(out, file, command)
        try:
            yield journal
        finally:
            if (out / "tasks.jsonl").exists() or not any(line["task"] for line in journal.slots()):
                shutil.rmtree(folder)
                with contextlib.suppress(OSError):  # they are empty only after a failure
                    for place in made:
                        place.rmdir()
