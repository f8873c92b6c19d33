"""python -m benchmarks.forging DATABASE... --out DIR: the figures in docs/forge.md."""

import argparse
import asyncio
import re
import resource
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import mean, median

from bird_interact import Environment, Settings, ToolCall, load_agent, load_tasks, run_many
from bird_interact.datasets.files import read_objects
from bird_interact.forge import expressions
from bird_interact.forge.generator import ATTEMPTS, ForgeSettings, Slot, TaskGenerator
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.sql_writing import statements

_SUBMISSIONS = 10  # more than any budget pays for
_REQUESTS = 40
_IN_SQL = {
    "with a CTE": r"\bWITH \w+ AS",
    "two or more joins": r"\bJOIN\b.*\bJOIN\b",
    "outer join": r"\bLEFT JOIN\b",
    "ROUND": r"\bROUND\(",
    "CASE": r"\bCASE\b",
    "ABS, SQRT, POWER or LN": r"\b(ABS|SQRT|POWER|LN)\(",
    "a function or a trigger": r"\bCREATE (FUNCTION|TRIGGER)\b",
}
_DETAILS = {f"{kind}_ambiguity" for kind in ("sort", "decimal", "null", "join")}


def tokens(row):
    return len(re.findall(r"\w+|[^\w\s]", " ".join(row["sol_sql"])))


def distinct_triples(rows):
    requests = [re.findall(r"\w+", row["amb_user_query"].lower()) for row in rows[:_REQUESTS]]
    triples = [tuple(words[at : at + 3]) for words in requests for at in range(len(words) - 2)]
    return len(set(triples)) / len(triples)


def make_up(rows):
    def share(test):
        return f"{mean(bool(test(row)) for row in rows):.0%}"

    def listed(row, which):
        return row["user_query_ambiguity"][f"{which}_ambiguity"]

    hardest = [tokens(row) for row in rows if row["level"] == 10]
    return {
        "tasks": len(rows),
        "SQL tokens, median": median(map(tokens, rows)),
        "the same at level 10": median(hardest) if hardest else "",
        **{
            name: share(lambda row, it=it: re.search(it, " ".join(row["sol_sql"]), re.S))
            for name, it in _IN_SQL.items()
        },
        "uses the knowledge base": share(lambda row: row["external_knowledge"]),
        "has a hidden entry": share(lambda row: row["knowledge_ambiguity"]),
        "definitions that build on others": share(
            lambda row: len(row["external_knowledge"]) > 1 and "terms_1_deep" not in row["parts"]
        ),
        "critical and knowledge ambiguities": round(
            mean(len(listed(row, "critical") + row["knowledge_ambiguity"]) for row in rows), 1
        ),
        "leaves a detail unstated": share(
            lambda row: _DETAILS & {item["type"] for item in listed(row, "non_critical")}
        ),
        "Management": share(lambda row: row["category"] == "Management"),
        "a follow-up that writes": share(lambda row: row["follow_up"]["category"] == "Management"),
        f"distinct word triples in {_REQUESTS} requests": f"{distinct_triples(rows):.0%}",
    }


async def design_of(generator, task, dialect):
    slot = Slot(int(task.instance_id.rpartition("_")[2]), task.selected_database, task.split)
    for attempt in range(ATTEMPTS):
        design, _ = await generator.draw(slot, attempt)
        if statements(design.first.plan, dialect) == list(task.sol_sql):
            return design
    raise AssertionError(f"{task.instance_id} was not forged with this seed and the default flags")


def guess(plan, readings, chance):
    """The plan with a reading drawn for each doubt that has none yet."""
    for doubt in expressions.found_in(plan, expressions.Doubt):
        if doubt.others:
            readings.setdefault(doubt.term, chance.randrange(1 + len(doubt.others)))
    for term, at in readings.items():
        doubts = [doubt for doubt in expressions.found_in(plan, expressions.Doubt) if doubt.term == term and at]
        plan = expressions.replaced(plan, {doubt: doubt.others[at - 1] for doubt in doubts})
    return plan


async def guessing(folder, seed, tasks):
    """Of an agent that never asks. It is told each plan and its details, and all the readings of each vague point."""
    generator, chance, rewards = TaskGenerator(ForgeSettings(folder, seed)), Random(0), {}
    try:
        async with Environment(folder, Settings(grader="semantic")) as environment:
            for task in tasks:
                dialect = (await environment.database(task.selected_database)).dialect
                design, readings = await design_of(generator, task, dialect), {}
                first = {doubt.term for doubt in design.first.answers}
                async with await environment.open(task) as episode:
                    for _ in range(_SUBMISSIONS):
                        # In the follow-up it keeps the readings that passed.
                        readings = {term: at for term, at in readings.items() if episode.phase and term in first}
                        plan = guess((design.follow_up if episode.phase else design.first).plan, readings, chance)
                        try:
                            await episode.step(ToolCall("submit", {"sql": ";".join(statements(plan, dialect))}))
                        except NoPlanError:
                            continue
                    rewards[task.instance_id] = (await episode.finish()).reward
    finally:
        await generator.close()
    return rewards


async def teaching(folder, tasks):
    async with Environment(folder) as environment:
        return {
            record.task_id: record.reward for record in await run_many(environment, tasks, load_agent("teacher", tasks))
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*")
    parser.add_argument("--engine")
    parser.add_argument("--count", default="1000")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--play", type=int, default=100, help="tasks of each database for the teacher and the guesser")
    parser.add_argument("--out", type=Path, required=True, help="a set that is there already is measured as it is")
    options = parser.parse_args()
    if not (options.out / "tasks.jsonl").exists():
        flags = ["--count", options.count, "--seed", str(options.seed), "--out", options.out]
        flags += ["--engine", options.engine] if options.engine else []
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "bird_interact", "forge", *options.databases, *flags], check=True)
        largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
        print(f"seconds: {time.monotonic() - started:.0f}; largest process: {largest} MB")
    by_database, columns = defaultdict(list), {}
    for _, row in read_objects(options.out / "tasks.jsonl"):
        by_database[row["selected_database"]].append(row)
    for name, rows in by_database.items():
        columns[name] = make_up(rows)
        if tasks := options.play and load_tasks(
            options.out / "tasks.jsonl", only=[row["instance_id"] for row in rows[: options.play]]
        ):
            columns[name]["teacher"] = round(mean(asyncio.run(teaching(options.out, tasks)).values()), 3)
            columns[name]["never asking"] = round(
                mean(asyncio.run(guessing(options.out, options.seed, tasks)).values()), 3
            )
    print(f"| | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for figure in next(iter(columns.values())):
        print(f"| {figure} | {' | '.join(str(column[figure]) for column in columns.values())} |")


if __name__ == "__main__":
    main()
