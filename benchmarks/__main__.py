"""python -m benchmarks [--tasks FILE]: every figure in docs/performance.md. Run it on an otherwise idle machine."""

import argparse
import asyncio
import json
from pathlib import Path

from benchmarks import reading, scale, strict, throughput, training
from bird_interact import example_folder
from bird_interact.runs.plan import RunSettings

PARTS = ("throughput", "strict", "training", "opening", "waiting", "memory", "task_count", "startup", "reading")


def print_rates(rows):
    print("| engine | tasks | runner | cache | episodes/s | CPU ms/episode | peak MB | get_schema | execute | submit |")
    print("|---" * 10 + "|")
    for row in rows:
        tools = [row["tools"].get(name) for name in ("get_schema", "execute", "submit")]
        cells = [
            row[name] for name in ("engine", "tasks", "runner", "cache", "per_second", "cpu_ms_per_episode", "peak_mb")
        ]
        cells += ["{p50_ms:g} / {p99_ms:g}".format(**tool) if tool else "" for tool in tools]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=Path, default=example_folder() / "tasks.jsonl")
    parser.add_argument("--gold", type=Path)
    parser.add_argument("--engines", nargs="+", choices=["postgres", "sqlite"], default=["postgres", "sqlite"])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--groups", nargs="+", choices=["all", "Query", "Management"])
    parser.add_argument("--seconds", type=float, default=2, help="for each turn")
    parser.add_argument("--passes", type=int, default=3, help="turns for each warm rate")
    parser.add_argument("--waiting", type=int, default=2000, help="episodes at once")
    parser.add_argument("--memory", type=int, default=20_000, help="episodes in all")
    options = parser.parse_args()

    def show(part, result):
        print(f"{part}: {json.dumps(result)}", flush=True)

    for engine in options.engines:
        workload = await throughput.Workload.load(RunSettings(tasks=options.tasks, gold=options.gold, engine=engine))
        if "throughput" in options.only:
            print_rates(await throughput.measure(workload, options.seconds, options.passes, options.groups))
        if "strict" in options.only:
            show(f"strict, {engine}", await strict.measure(options.tasks, engine, options.gold))
            with strict.million_rows(engine) as tasks:
                show(f"strict on a million rows, {engine}", await strict.measure(tasks, engine))
        if "training" in options.only:
            show(f"training, {engine}", await training.measure(workload, options.seconds, options.passes))
        if "opening" in options.only:
            show(f"opening, {engine}", await scale.opening(engine))
        if engine != options.engines[0]:
            continue
        if "waiting" in options.only:
            show(f"waiting, {engine}", await scale.waiting(workload, options.waiting))
        if "memory" in options.only:
            show(f"memory, {engine}", await scale.memory(workload, options.memory))
        if "task_count" in options.only:
            show(f"task_count, {engine}", scale.task_count(workload))
    if "startup" in options.only:
        show("startup", scale.startup())
    if "reading" in options.only:
        show(f"reading {reading.EPISODES:,} episodes", await asyncio.to_thread(reading.measure))


asyncio.run(main())
