"""python -m benchmarks [--tasks FILE]: every figure in docs/performance.md. Run it on an otherwise idle machine."""

import argparse
import asyncio
import json
from pathlib import Path
from statistics import median

from benchmarks import forged, loading, rate_limits, reading, scale, strict, throughput, training, user
from bird_interact import example_folder
from bird_interact.runs.plan import RunSettings

PARTS = (
    "throughput", "forged", "loading", "tenfold", "strict", "training", "opening", "waiting", "memory", "startup",
    "reading", "rate_limits", "user",
)  # fmt: skip


def print_rates(rows):
    print("| engine | tasks | answers | runner | episodes/s | of the floor | CPU ms each | MB | whole command |")
    print("|---" * 9 + "|")
    for row in rows:
        cells = [row[name] for name in ("engine", "tasks", "answers", "runner")]
        shares = row["shares"]
        spread = f" ({min(shares):.0%} to {max(shares):.0%})" if min(shares) < max(shares) else ""
        cells += [f"{row['per_second']:.1f}", f"{median(shares):.0%}{spread}", f"{row['cpu_ms']:.1f}"]
        cells += [f"{row['mb']:.0f}", "{episodes} in {seconds:.1f} s".format(**row)] if "mb" in row else ["", ""]
        print("| " + " | ".join(cells) + " |", flush=True)


def show(part, result):
    print(f"{part}: {json.dumps(result)}", flush=True)


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=Path, default=example_folder() / "tasks.jsonl")
    parser.add_argument("--gold", type=Path)
    parser.add_argument("--questions", type=Path, help="for the offline user [default: questions.jsonl beside --tasks]")
    parser.add_argument("--dumps", type=Path, help="a folder of PostgreSQL dumps, for loading and tenfold")
    parser.add_argument("--engines", nargs="+", choices=["postgres", "sqlite"], default=["postgres", "sqlite"])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--groups", nargs="+", choices=["all", "Query", "Management"])
    parser.add_argument("--seconds", type=float, default=8, help="for each turn")
    parser.add_argument("--passes", type=int, default=3, help="turns for each rate")
    parser.add_argument("--forged", type=int, default=1000, help="distinct tasks")
    parser.add_argument("--forge-from", type=Path, default=example_folder() / "bikeshare", help="their database")
    parser.add_argument("--forged-folder", type=Path, help="keeps them for the next time")
    parser.add_argument("--loads", type=int, default=27, help="databases to load")
    parser.add_argument("--waiting", type=int, default=2000, help="episodes at once")
    parser.add_argument("--memory", type=int, default=20_000, help="episodes in all")
    parser.add_argument("--limited", type=int, default=600, help="episodes under a rate limit")
    parser.add_argument("--rate", type=float, default=40, help="requests a second that the limit allows")
    return parser.parse_args()


def on_an_engine(engine, options):
    settings = RunSettings(tasks=options.tasks, gold=options.gold, engine=engine, grader="official")
    workload = asyncio.run(throughput.Workload.load(settings))
    if "throughput" in options.only:
        print_rates(throughput.measure(workload, options.seconds, options.passes, options.groups))
    if "forged" in options.only:
        print_rates(forged.measure(options.forge_from, engine, options.forged, options.forged_folder))
    if "strict" in options.only:
        show(f"strict, {engine}", asyncio.run(strict.measure(options.tasks, engine, options.gold)))
        with strict.million_rows(engine) as tasks:
            show(f"strict on a million rows, {engine}", asyncio.run(strict.measure(tasks, engine)))
    if "training" in options.only:
        show(f"training, {engine}", asyncio.run(training.measure(workload, options.seconds / 2, options.passes)))
    if "opening" in options.only:
        show(f"opening, {engine}", asyncio.run(scale.opening(engine)))
    if "waiting" in options.only and engine == options.engines[0]:
        show(f"waiting, {engine}", asyncio.run(scale.waiting(workload, options.waiting)))
    if "memory" in options.only and engine == options.engines[0]:
        show(f"memory, {engine}", asyncio.run(scale.memory(workload, options.memory)))


def main():
    options = read_options()
    if "user" in options.only:
        questions = options.questions or options.tasks.with_name("questions.jsonl")
        show("offline user", asyncio.run(user.measure(options.tasks, questions)))
    for engine in options.engines if set(options.only) != {"user"} else ():
        on_an_engine(engine, options)
    dumps = sorted((options.dumps or example_folder() / "bikeshare").glob("*.sql"))
    if "loading" in options.only:
        show("loading", loading.against_psql(dumps, options.loads))
    if "tenfold" in options.only:
        show("tenfold", loading.tenfold(dumps))
    if "startup" in options.only:
        show("startup", scale.startup())
    if "reading" in options.only:
        show(f"reading {reading.EPISODES:,} episodes", reading.measure())
    for case in rate_limits.CASES if "rate_limits" in options.only else ():
        show(f"rate limit, delay {case}", asyncio.run(rate_limits.measure(case, options.limited, options.rate)))


if __name__ == "__main__":  # the floor's processes import this file
    main()
