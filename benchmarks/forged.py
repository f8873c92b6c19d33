"""Many distinct tasks, each played once, so that no solution's result is remembered."""

import asyncio
import tempfile
from pathlib import Path

from benchmarks import baselines
from benchmarks.command import empty_cache, timed_run
from benchmarks.scale import seconds_of
from benchmarks.throughput import GRADERS, Workload
from bird_interact import example_folder
from bird_interact.runs.plan import RunSettings


def measure(engine, count, folder=None):
    """`folder` keeps the forged tasks for the next time. Cold, there is no server, template or twin yet."""
    with tempfile.TemporaryDirectory() as scratch:
        tasks = Path(folder or scratch, f"{engine}-{count}", "tasks.jsonl")
        if not tasks.exists():
            database = example_folder() / "bikeshare"
            seconds_of("forge", database, "--engine", engine, "--count", count, "--out", tasks.parent)
        workload = asyncio.run(Workload.load(RunSettings(tasks=tasks, engine=engine)))
        with baselines.SERVERS[engine](workload.source) as server:
            actions = workload.reworded_actions(server)
            results = {"floor": baselines.floor(server, list(actions.values()), 1)}
        for grader in GRADERS:
            with empty_cache() as variables:
                for cache in ("cold", "warm"):
                    result = timed_run([*workload.flags, "--grader", grader], actions, variables=variables)
                    # By the whole command, as the solutions are checked before the episodes start.
                    rate = {"per_second": count / result["seconds"], "cpu_ms": 1000 * result["cpu_seconds"] / count}
                    results[f"{grader}, {cache}"] = result | rate
    for name, result in results.items():
        case = {"engine": engine, "tasks": f"forged ({count})", "answers": "reworded", "runner": name}
        yield case | {"shares": [result["per_second"] / results["floor"]["per_second"]]} | result
