"""Episodes a second: the floor, the official-style baseline, and us through each door."""

import asyncio
import contextlib
import os
import re
import tempfile
from dataclasses import dataclass
from unittest import mock

from benchmarks import baselines
from benchmarks.reference import Meter, ReferenceAgent, Timings, reference_actions, rounds
from bird_interact import Environment, load_tasks
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.player import open_player

CONCURRENCY = 4
DOORS = ("in_process", "direct_http", "mcp")


@dataclass
class Workload:
    settings: RunSettings
    tasks: list
    actions: dict
    source: object

    @classmethod
    async def load(cls, settings):
        """The tasks of the file's first database whose solutions are sound on this engine."""
        tasks = load_tasks(settings.tasks, settings.gold)
        async with Environment(settings.database_folder, settings) as environment:
            database = await environment.database(tasks[0].selected_database)
            tasks = [t for t in tasks if t.selected_database == database.source.name and not await environment.check(t)]
        table = re.search(r"CREATE TABLE (\S+)", database.facts.schema).group(1)
        return cls(
            settings, tasks, {task.instance_id: reference_actions(task, table) for task in tasks}, database.source
        )

    @contextlib.asynccontextmanager
    async def playing(self, door="in_process", wait=0.0):
        agent = ReferenceAgent(self.actions, wait)
        async with open_player(self.settings.model_copy(update={"transport": door}), self.tasks, agent) as player:

            async def episode(task):
                record = await player.play(task, 0)
                assert record.reward == 1, (record.task_id, record.failure, record.phases)

            yield episode, agent

    def groups(self):
        kinds = {kind: [task for task in self.tasks if task.category == kind] for kind in ("Query", "Management")}
        return {name: tasks for name, tasks in ({"all": self.tasks} | kinds).items() if tasks}


async def _floor(workload, server, tasks, seconds):
    timings = Timings()
    with server.connect("floor") as connection:

        async def episode(task):
            baselines.floor_episode(server, connection, workload.actions[task.instance_id], timings)

        await rounds(tasks, episode, 1, 0)
        with Meter() as meter:
            played = await rounds(tasks, episode, 1, seconds)
    return meter.summary(played) | {"tools": timings.summary()}


async def _official_style(workload, server, tasks, seconds):
    timings = Timings()

    async def episode(task):
        await asyncio.to_thread(
            baselines.official_style_episode, server, task, workload.actions[task.instance_id], timings
        )

    with Meter() as meter:
        played = await rounds(tasks, episode, CONCURRENCY, seconds)
    return meter.summary(played) | {"tools": timings.summary()}


async def _warm(workload, door, tasks, seconds):
    async with workload.playing(door) as (episode, agent):
        await rounds(tasks, episode, CONCURRENCY, seconds / 3)
        agent.timings = Timings()
        with Meter() as meter:
            played = await rounds(tasks, episode, CONCURRENCY, seconds)
    return meter.summary(played) | {"tools": agent.timings.summary()}


async def _cold(workload, door, tasks):
    """One round with an empty cache: the server is made and the data is loaded on the clock."""
    with tempfile.TemporaryDirectory(dir="/tmp") as cache, mock.patch.dict(os.environ, BIRD_INTERACT_CACHE=cache):
        os.chmod(cache, 0o755)
        async with workload.playing(door) as (episode, agent):
            with Meter() as meter:
                played = await rounds(tasks, episode, CONCURRENCY, 0)
    return meter.summary(played) | {"tools": agent.timings.summary()}


async def measure(workload, seconds, passes, groups=None):
    rows = []
    engine = workload.settings.engine
    with (baselines.Postgres if engine == "postgres" else baselines.Sqlite)(workload.source) as server:
        for group, tasks in workload.groups().items():
            if groups and group not in groups:
                continue
            server.recreate("floor", "template")
            # A shared machine's speed drifts, so the runners take turns and each keeps its median.
            turns = {runner: [] for runner in ("floor", *DOORS)}
            for _ in range(passes):
                turns["floor"].append(await _floor(workload, server, tasks, seconds))
                for door in DOORS:
                    turns[door].append(await _warm(workload, door, tasks, seconds))
            median = {
                name: sorted(runs, key=lambda run: run["per_second"])[passes // 2] for name, runs in turns.items()
            }
            results = {("floor", "warm"): median["floor"]}
            results["official_style", "warm"] = await _official_style(workload, server, tasks, seconds)
            for door in DOORS:
                results[door, "warm"], results[door, "cold"] = median[door], await _cold(workload, door, tasks)
            context = {"engine": engine, "tasks": f"{group} ({len(tasks)})"}
            rows += [
                context | {"runner": runner, "cache": cache} | result for (runner, cache), result in results.items()
            ]
    return rows
