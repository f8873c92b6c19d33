"""A whole run, from its settings to its folder."""

import hashlib
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from bird_interact.agents.registry import script_path
from bird_interact.core.database import Database
from bird_interact.datasets.databases import documentation_files
from bird_interact.datasets.files import digest
from bird_interact.runs.collect import for_each
from bird_interact.runs.metrics import Tally
from bird_interact.runs.plan import Job, Plan, RunSettings, make_plan
from bird_interact.runs.player import open_player
from bird_interact.runs.preflight import check_solutions, load_databases
from bird_interact.runs.store import METRICS, Manifest, RunWriter, refuse_used_folder
from bird_interact.version import __version__


class Progress(Protocol):
    def begin(self, activity: str, total: int | None = None) -> None: ...

    def advance(self, status: str = "") -> None: ...

    def warn(self, message: str) -> None: ...


def _manifest(plan: Plan, databases: list[Database], user: str) -> Manifest:
    settings = plan.settings
    hashes = {"tasks": hashlib.sha256("\n".join(task.model_dump_json() for task in plan.tasks).encode()).hexdigest()}
    if script := script_path(settings.agent):
        hashes["script"] = digest([script])
    for database in databases:
        name = database.source.name
        hashes[f"database:{name}"] = database.source.digest
        hashes[f"documentation:{name}"] = digest(
            filter(Path.exists, documentation_files(settings.database_folder, name))
        )
    return Manifest(
        package_version=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        episodes=sum(plan.repeats.values()),
        user=user,
        settings=settings.model_dump(mode="json"),
        hashes=hashes,
        engines={database.source.name: database.facts.version for database in databases},
    )


async def run(settings: RunSettings, out: Path, progress: Progress) -> dict[str, Any]:
    """Play the run into `out` and return its metrics."""
    refuse_used_folder(out)
    plan = make_plan(settings)
    async with AsyncExitStack() as stack:
        player = await stack.enter_async_context(open_player(settings, plan.tasks))
        environment = player.environment
        progress.begin("Loading databases")
        databases = await load_databases(environment, plan.tasks, progress.warn)
        progress.begin("Checking solutions", len(plan.tasks))
        await check_solutions(environment, plan.tasks, progress.warn, progress.advance)
        play = player.play
        if settings.executor == "ray":
            from bird_interact.runs.ray_executor import open_ray

            progress.begin("Starting Ray")
            expected = {database.source.name: (database.source.digest, database.docs) for database in databases}
            play = (await stack.enter_async_context(open_ray(settings, plan.tasks, expected))).play
        writer = stack.enter_context(RunWriter(out))
        manifest = _manifest(plan, databases, environment.user.name)
        writer.begin(manifest)
        tally = Tally()

        async def one(job: Job) -> None:
            record = await play(*job)
            writer.append(record)
            tally.add(record)
            lost = tally.outcomes["masked"] + tally.outcomes["failed"]
            progress.advance(f"mean {tally.mean_reward or 0:.3f}" + f", {lost} without a reward" * bool(lost))

        progress.begin("Playing episodes", manifest.episodes)
        try:
            await for_each(plan.jobs, one, settings.concurrency)
        finally:
            metrics = tally.summary() | {"planned": manifest.episodes, "user": manifest.user}
            writer.write_json(METRICS, metrics)
    return metrics
