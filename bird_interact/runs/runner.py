"""A whole run, from its settings to its folder; and the rest of one that was cut short."""

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from bird_interact.core.errors import InfrastructureError, InputError
from bird_interact.core.ports import Agent
from bird_interact.runs.brief import Brief, is_settled
from bird_interact.runs.collect import for_each
from bird_interact.runs.manifest import make_manifest, refusals_to_resume
from bird_interact.runs.model_warnings import model_warnings
from bird_interact.runs.plan import Job, RunSettings, make_plan
from bird_interact.runs.player import open_player
from bird_interact.runs.preflight import check_solutions, load_databases
from bird_interact.runs.store import METRICS, RunWriter, StorageError, read_manifest, refuse_used_folder
from bird_interact.runs.watchdog import Watchdog

_EARLY_EPISODES = 20

Reporter = Callable[[Path], dict[str, Any]]  # from a run folder to its metrics


class Progress(Protocol):
    def begin(self, activity: str, total: int | None = None) -> None: ...

    def advance(self, status: str = "") -> None: ...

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
    if agent and settings.executor == "ray" and settings.agent.startswith("<"):
        raise InputError("Ray's workers load the agent themselves; name it as package.module:Name or file.py:Name")
    async with contextlib.AsyncExitStack() as stack:
        if resume:
            writer = stack.enter_context(RunWriter(out))
        else:
            refuse_used_folder(out)
        plan = make_plan(settings)
        player = await stack.enter_async_context(open_player(settings, plan.tasks, agent))
        environment, jobs, watchdog = player.environment, plan.jobs, Watchdog(settings.max_tokens_spent)
        progress.begin("Loading databases")
        databases = await load_databases(environment, plan.tasks, progress.warn)
        manifest = make_manifest(settings, plan.tasks, databases, len(jobs), environment.user.name)
        attempts: Counter[tuple[str, int]] = Counter()
        if resume:
            if refusals := refusals_to_resume(read_manifest(out), manifest):
                raise InputError(
                    f"cannot resume {out}: {'; '.join(refusals)}. Undo that, or start a new run. (A database also "
                    "counts as changed if this release loads files that the run's release passed over.)"
                )
            settled = set()
            for record, kept in writer.set_aside(lambda record: not is_settled(record)):
                watchdog.count_tokens(record)
                attempts[record.task_id, record.repeat] += 1
                if kept:
                    settled.add((record.task_id, record.repeat))
            jobs = [(task, repeat) for task, repeat in jobs if (task.instance_id, repeat) not in settled]
        else:
            progress.begin("Checking solutions", len(plan.tasks))
            await check_solutions(environment, plan.tasks, progress.warn, progress.advance)
        play = player.play
        if settings.executor == "ray" and jobs:
            if not settings.ray_cluster:  # read as Ray is imported; without it, a local cluster listens on the network
                os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
            from bird_interact.runs.ray_executor import open_ray

            progress.begin("Starting Ray")
            expected = {database.source.name: (database.source.digest, database.docs) for database in databases}
            play = (await stack.enter_async_context(open_ray(settings, plan.tasks, expected))).play
        if not resume:
            writer = stack.enter_context(RunWriter(out))
            writer.begin(manifest)
        rewards: Counter[float | None] = Counter()
        early: list[Brief] = []

        async def one(job: Job) -> None:
            task, repeat = job
            record = await play(task, repeat, str(attempts[task.instance_id, repeat] or ""))
            writer.append(record)
            watchdog.observe(record)
            rewards[record.reward] += 1
            if rewards.total() <= _EARLY_EPISODES < len(jobs):  # early enough to stop and mend the server
                early.append(Brief.of(record))
                if len(early) == _EARLY_EPISODES:
                    for warning in model_warnings(early):
                        progress.warn(warning)
            progress.advance(_status(rewards))

        progress.begin("Playing episodes", len(jobs))
        try:
            await for_each(itertools.takewhile(lambda _: not watchdog.reason, jobs), one, settings.concurrency)
        except InfrastructureError as error:
            watchdog.reason = str(error)
        finally:
            metrics = write_metrics(writer, report)
    return metrics | ({"stopped_early": watchdog.reason} if metrics["episodes"] < metrics["planned"] else {})


def _status(rewards: Counter[float | None]) -> str:
    scored = rewards.total() - rewards[None]
    parts = []
    if scored:
        parts.append(f"mean {sum((reward or 0) * count for reward, count in rewards.items()) / scored:.3f}")
    if rewards[None]:
        parts.append(f"{rewards[None]} without a reward")
    return ", ".join(parts)
