"""A whole run, from its settings to its folder; and the rest of one that was cut short."""

import asyncio
import contextlib
import os
import shlex
from collections import Counter
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any, Protocol

from bird_interact.core.database import Database, DataSource
from bird_interact.core.errors import InfrastructureError, InputError
from bird_interact.core.ports import Agent
from bird_interact.llm.rate_limits import waiting_status
from bird_interact.llm.tool_parser import ToolParser
from bird_interact.runs.collect import for_each
from bird_interact.runs.dispatch import Play
from bird_interact.runs.episode_summary import EpisodeSummary, blames_the_parser
from bird_interact.runs.manifest import make_manifest, resumed_manifest
from bird_interact.runs.model_warnings import model_warnings
from bird_interact.runs.plan import Job, RunSettings, make_plan
from bird_interact.runs.player import Player, open_player
from bird_interact.runs.player_pool import open_player_pool
from bird_interact.runs.preflight import Preflight
from bird_interact.runs.remote import Assignment
from bird_interact.runs.schedule import Schedule
from bird_interact.runs.store import (
    MANIFEST,
    METRICS,
    Manifest,
    RunWriter,
    StorageError,
    read_manifest,
    refuse_used_folder,
)
from bird_interact.runs.upgrades import tasks_as_judged
from bird_interact.runs.watchdog import Watchdog

_EARLY_EPISODES = 20
_STATUS_SECONDS = 0.5

Reporter = Callable[[Path], dict[str, Any]]  # from a run folder to its metrics


class Progress(Protocol):
    def begin(self, activity: str, total: int | None = None) -> None: ...

    def advance(self, status: str = "") -> None: ...

    def show(self, status: str, is_news: bool = False) -> None: ...

    def warn(self, message: str) -> None: ...


def write_metrics(writer: RunWriter, report: Reporter) -> dict[str, Any]:
    metrics = report(writer.folder)
    with contextlib.suppress(StorageError):  # `report` can always work them out again
        writer.write_json(METRICS, metrics)
    return metrics


async def run(
    settings: RunSettings,
    out: Path,
    progress: Progress,
    report: Reporter,
    resume: bool = False,
    agent: Agent | None = None,
) -> dict[str, Any]:
    """Play the run into `out` and return its metrics, with `stopped_early` if it had to stop.

    `agent` plays in place of the one that the settings name.
    """
    if agent and (settings.executor == "ray" or (settings.workers or 1) > 1) and settings.agent.startswith("<"):
        raise InputError("workers load the agent themselves; name it as package.module:Name or file.py:Name")
    async with contextlib.AsyncExitStack() as stack:
        if resume:
            writer = stack.enter_context(RunWriter(out))
        else:
            refuse_used_folder(out)
        settings, tasks, repeats = make_plan(settings)
        if resume:
            tasks = tasks_as_judged(read_manifest(out).settings, tasks)
        jobs = [(task, repeat) for task in tasks for repeat in range(repeats[task.instance_id])]
        player = await stack.enter_async_context(open_player(settings, tasks, agent))
        environment, watchdog = player.environment, Watchdog(settings.max_tokens_spent)
        progress.begin("Loading databases" if resume else "Loading databases and checking solutions")
        names = dict.fromkeys(task.selected_database for task in tasks)
        located = {name: await environment.locate(name) for name in names}
        sources = [source for source, _ in located.values()]
        manifest = make_manifest(settings, tasks, sources, len(jobs), environment.user.name)
        attempts: Counter[tuple[str, int]] = Counter()
        parser = ToolParser()  # episodes in other processes cannot see each other's replies, so the run tells them
        if resume:
            is_same_server = _agent_address(read_manifest(out)) == _agent_address(manifest)
            manifest = resumed_manifest(out, manifest)
            settled, doubted = set(), set()
            for record, kept in writer.set_aside():
                watchdog.count_tokens(record)
                attempts[record.task_id, record.repeat] += 1
                parser.is_known |= is_same_server and bool(record.tool_calls)
                if blames_the_parser(record):
                    doubted.add(record.task_id)
                if kept:
                    settled.add((record.task_id, record.repeat))
            jobs = [(task, repeat) for task, repeat in jobs if (task.instance_id, repeat) not in settled]
            jobs.sort(key=lambda job: job[0].instance_id in doubted)  # or they would stop the run again at once
        schedule, to_play = Schedule(jobs), list({task.instance_id: task for task, _ in jobs}.values())
        preflight = Preflight(environment, to_play, progress.warn, checks=not resume)
        # An episode on the clock must not lose time to the loading of other databases.
        await stack.enter_async_context(schedule.preparing(preflight, bool(settings.interaction_timeout_seconds)))
        needed = [database.source.name for database in schedule.databases]
        needed += [task.selected_database for task in to_play]
        expected = {name: (located[name][0].digest, located[name][1]) for name in needed}
        pool = _players(
            Assignment(settings, to_play, expected), player, len(jobs), progress, is_given_agent=bool(agent)
        )
        play = await stack.enter_async_context(pool)
        manifest = _with_engines(manifest, sources, schedule.databases)
        if not resume:
            writer = stack.enter_context(RunWriter(out))
            writer.begin(manifest, sources)
        rewards: Counter[float | None] = Counter()
        early: list[EpisodeSummary] = []

        async def one(job: Job) -> None:
            task, repeat = job
            attempt = str(attempts[task.instance_id, repeat] or "")
            record = await parser.watching(play(task, repeat, attempt, parser.is_known))
            if blames_the_parser(record) and await parser.is_cleared():  # then the call as text was the model's slip
                record = await play(task, repeat, attempt, True)
            writer.append(record)
            watchdog.observe(record)
            rewards[record.reward] += 1
            if rewards.total() <= _EARLY_EPISODES < len(jobs):  # early enough to stop and mend the server
                early.append(EpisodeSummary.of(record))
                if len(early) == _EARLY_EPISODES:
                    for warning in model_warnings(early):
                        progress.warn(warning)
            progress.advance(_status(rewards))

        async def in_turn(_: int) -> None:
            while not watchdog.reason and (job := await schedule.next()) and not watchdog.reason:
                await one(job)

        def keep_manifest() -> None:
            whole = _with_engines(manifest, sources, schedule.databases)
            if whole != read_manifest(out):
                writer.write_json(MANIFEST, whole.model_dump())

        progress.begin("Playing episodes", len(jobs))
        showing = asyncio.create_task(_show_waiting(progress, rewards))
        stack.callback(showing.cancel)
        try:
            keep_manifest()
            players = min(settings.concurrency, len(jobs))
            await for_each(range(players), in_turn, players)
            keep_manifest()
        except InfrastructureError as error:
            watchdog.reason = str(error)
        finally:
            metrics = write_metrics(writer, report)
        if isinstance(schedule.error, InputError):
            cure = f"Finished episodes are kept. Once that is mended: bird-interact resume {shlex.quote(str(out))}"
            raise InputError(f"{schedule.error}\n{cure}")
        if schedule.error and not isinstance(schedule.error, InfrastructureError):
            raise schedule.error
    reason = watchdog.reason or str(schedule.error)
    return metrics | ({"stopped_early": reason} if metrics["episodes"] < metrics["planned"] else {})


def _agent_address(manifest: Manifest) -> tuple[str, str | None]:
    return manifest.settings["agent"], (manifest.settings.get("agent_model") or {}).get("base_url")


def _with_engines(manifest: Manifest, sources: list[DataSource], ready: list[Database]) -> Manifest:
    versions = {database.source.engine: database.facts.version for database in ready}
    engines = {source.name: versions[source.engine] for source in sources if source.engine in versions}
    return manifest.model_copy(update={"engines": engines | manifest.engines})


@contextlib.asynccontextmanager
async def _players(
    assignment: Assignment, player: Player, episodes: int, progress: Progress, is_given_agent: bool
) -> AsyncIterator[Play]:
    settings = assignment.settings
    if settings.executor == "ray" and episodes:
        if not settings.ray_cluster:  # read as Ray is imported; without it, a local cluster listens on the network
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        from bird_interact.runs.ray_executor import open_ray

        progress.begin("Starting Ray")
        async with open_ray(assignment) as play:
            yield play
    elif is_given_agent and not settings.workers:
        yield player.play
    else:
        async with open_player_pool(assignment, player, episodes, progress.warn) as pool:
            yield pool.play


async def _show_waiting(progress: Progress, rewards: Counter[float | None]) -> None:
    """While a rate limit holds episodes back, none ends, and the bar would stand still without a word."""
    was_waiting = False
    while True:
        await asyncio.sleep(_STATUS_SECONDS)
        if (is_waiting := bool(waiting_status())) or was_waiting:
            progress.show(_status(rewards), is_news=not was_waiting)
        was_waiting = is_waiting


def _status(rewards: Counter[float | None]) -> str:
    scored = rewards.total() - rewards[None]
    parts = []
    if scored:
        parts.append(f"mean {sum((reward or 0) * count for reward, count in rewards.items()) / scored:.3f}")
    if rewards[None]:
        parts.append(f"{rewards[None]} without a reward")
    return ", ".join(filter(None, [*parts, waiting_status()]))
