"""Script files: the actions that a scripted agent plays, one episode to a line."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from bird_interact.core.actions import ToolCall
from bird_interact.core.errors import InputError
from bird_interact.core.task import Id
from bird_interact.datasets.files import read_objects, validated


class _Action(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: str
    arguments: Any = {}


class _Line(BaseModel):
    task_id: Id
    actions: list[_Action]


def read_script(path: Path) -> dict[str, list[list[ToolCall]]]:
    """For each task, the actions of its repeats 0, 1 and so on."""
    episodes: dict[str, list[list[ToolCall]]] = {}
    for place, row in read_objects(path):
        line = validated(_Line, row, place)
        episodes.setdefault(line.task_id, []).append([ToolCall(item.tool, item.arguments) for item in line.actions])
    if not episodes:
        raise InputError(f'{path} holds no episodes; each line must be {{"task_id": ..., "actions": [...]}}')
    return episodes
