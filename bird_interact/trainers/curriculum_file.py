"""A curriculum that several processes share. Each adds its draws and rewards to one file, and reads the others'."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from random import Random
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from bird_interact.core.errors import InputError
from bird_interact.datasets.files import validated
from bird_interact.runs.records_file import append_line, begins_with
from bird_interact.trainers.curriculum import Curriculum, Place

_LINE_START = b'{"curriculum_version":1,'


class _State(BaseModel):
    format_version: Literal[1] = 1
    level: int
    groups: list[tuple[str, str, list[float]]]


class _Line(BaseModel):
    """A draw, a reward, a task that is unfit, or a state to go on from."""

    curriculum_version: Literal[1] = 1
    group: str | None = None
    task: str | None = None
    reward: float | None = None
    unfit: str | None = None
    state: _State | None = None


def make_curriculum_file(path: Path) -> None:
    if not begins_with(path, _LINE_START):
        raise InputError(f"{path} holds no curriculum that this release reads; name another file for it")
    append_line(path, "", "the curriculum")


class SharedCurriculum:
    def __init__(self, path: Path, places: Mapping[str, Place]) -> None:
        self._path, self._curriculum = path, Curriculum(places)
        self._read_to = 0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def _up_to_date(self) -> Iterator[Curriculum]:
        with self._lock:
            with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
                file.seek(self._read_to)
                for text in file:
                    if not text.endswith(b"\n"):  # it is still being written
                        break
                    self._read_to += len(text)
                    with contextlib.suppress(ValidationError):  # its writer was killed
                        self._take(_Line.model_validate_json(text))
            yield self._curriculum

    def _take(self, line: _Line) -> None:
        if line.state:
            self._curriculum.restore(line.state.model_dump())
        elif line.unfit:
            self._curriculum.leave_out(line.unfit)
        elif line.group and line.task:
            self._curriculum.note_draw(line.group, line.task)
        elif line.group and line.reward is not None:
            self._curriculum.note_reward(line.group, line.reward)

    def _add(self, line: _Line) -> None:
        append_line(self._path, line.model_dump_json(exclude_none=True), "the curriculum")

    def draw(self, group: str, is_usable: Callable[[str], bool]) -> str | None:
        """Every process gets the same task for a group: the one whose draw stands first in the file."""
        is_added = False
        while True:
            with self._up_to_date() as curriculum:
                if drawn := curriculum.task_of(group):
                    return drawn
                # The name of the job stands before the last slash, and must not change what is drawn.
                task = curriculum.pick(Random(f"{curriculum.draws}/{group.rpartition('/')[2]}"))
            if is_added:
                raise InputError(f"{self._path} was cut or replaced while it was in use; start the job again")
            if task is None:
                return None
            if is_added := is_usable(task):
                self._add(_Line(group=group, task=task))
            else:
                self._add(_Line(unfit=task))
                with self._lock:
                    curriculum.leave_out(task)

    def note_reward(self, group: str, reward: float) -> None:
        self._add(_Line(group=group, reward=reward))

    @property
    def level(self) -> int:
        with self._up_to_date() as curriculum:
            return curriculum.level

    def state_dict(self) -> dict[str, Any]:
        with self._up_to_date() as curriculum:
            return {"format_version": 1, **curriculum.state()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """It holds for every process, so one calls it, before the others draw."""
        if not isinstance(state, Mapping):
            raise InputError(f"give load_state_dict what state_dict returned, not {type(state).__name__}")
        self._add(_Line(state=validated(_State, state, "the curriculum's state")))
