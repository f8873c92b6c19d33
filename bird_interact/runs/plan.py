"""What a run is to do: its settings, its tasks, its agent and its list of episodes."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field

from bird_interact.agents.registry import script_path
from bird_interact.core.errors import InputError
from bird_interact.core.settings import DataPaths, Settings
from bird_interact.core.task import Task
from bird_interact.datasets.scripts import read_script
from bird_interact.datasets.tasks import load_tasks, read_task_list

Job = tuple[Task, int]  # a task and its repeat


class RunSettings(Settings, DataPaths):
    tasks: Path
    agent: str = "simple"
    transport: Literal["in_process", "direct_http", "mcp"] | None = None
    executor: Literal["local", "ray"] = "local"
    ray_address: str | None = None
    ray_workers: int | None = Field(None, gt=0)
    workers: int | None = Field(None, gt=0, le=256)
    only: tuple[str, ...] = ()
    task_list: Path | None = None
    limit: int | None = Field(None, gt=0)
    max_tokens_spent: int | None = Field(None, gt=0)
    repeats: int = Field(1, gt=0, le=100_000)
    concurrency: int = Field(8, gt=0, le=100_000)

    @property
    def ray_cluster(self) -> str | None:
        return self.ray_address or os.environ.get("RAY_ADDRESS")

    def selected(self) -> tuple[str, ...]:
        """The ids asked for; none means all."""
        return self.only + (read_task_list(self.task_list) if self.task_list else ())


def make_plan(settings: RunSettings) -> tuple[RunSettings, list[Task], dict[str, int]]:
    """The settings to record, the tasks, and the number of episodes of each by its id."""
    path = script_path(settings.agent)
    script = read_script(path) if path else {}
    selected = settings.selected()
    if path and (unscripted := [task_id for task_id in selected if task_id not in script]):
        raise InputError(f"{path} has no line for task {unscripted[0]}; add one, or drop that --task")
    tasks = load_tasks(settings.tasks, settings.gold, selected or list(script), settings.split)[: settings.limit]
    repeats = {task.instance_id: settings.repeats * (len(script[task.instance_id]) if path else 1) for task in tasks}
    graders = {settings.grader_of(task) for task in tasks}
    if len(graders) == 1:  # recorded by name, so that the run goes on under it whatever a later release would choose
        settings = settings.model_copy(update={"grader": graders.pop()})
    return settings, tasks, repeats
