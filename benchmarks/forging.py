"""python -m benchmarks.forging DATABASE: the figures in docs/forge.md."""

import argparse
import asyncio
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from sqlglot import exp, parse

from bird_interact import Environment, Settings, ToolCall, load_tasks
from bird_interact.datasets.documentation import documentation_files
from bird_interact.datasets.files import read_objects
from bird_interact.forge import plans
from bird_interact.forge.generator import ForgeSettings, TaskGenerator
from bird_interact.forge.sql_writing import statements

_TIERS = ("Easy", "Medium", "Medium", "Hard", "Hard")
_SUBMISSIONS = 8  # more than any budget pays for


def shape(sql, engine):
    """With every name and constant blanked."""

    def blank(node):
        if isinstance(node, exp.Identifier):
            return exp.to_identifier("x")
        if isinstance(node, exp.In) and node.expressions:
            return exp.In(this=node.this.transform(blank), expressions=[exp.Placeholder()])
        return exp.Placeholder() if isinstance(node, exp.Literal) else node

    return ";".join(tree.transform(blank).sql() for tree in parse(sql, engine))


async def guessing(folder, seed, grader):
    """The mean reward of an agent that never asks, and is told the plan and all the readings of each vague point."""
    tasks, chance, earned = load_tasks(folder / "tasks.jsonl"), Random(0), 0
    with tempfile.TemporaryDirectory() as bare:  # as the forge found it, so that the same plans are drawn
        name = tasks[0].selected_database
        shutil.copytree(folder / name, Path(bare, name))
        documentation_files(Path(bare), name)[-1].unlink()
        generator = TaskGenerator(ForgeSettings(Path(bare), seed, _TIERS))
        async with Environment(folder, Settings(grader=grader)) as environment:
            dialect = (await environment.database(name)).dialect
            for task in tasks:
                drawn = await generator.draw(name, int(task.instance_id.rpartition("_")[2]))
                assert statements(drawn.plan, dialect) == list(task.sol_sql), task.instance_id
                async with await environment.open(task) as episode:
                    for _ in range(_SUBMISSIONS):
                        if not episode.phase:
                            points = plans.vague_points(drawn.plan)
                            readings = {point: chance.choice((point.meant, *point.others)) for point in points}
                        plan = drawn.follow_up.plan if episode.phase else drawn.plan
                        for point in plans.vague_points(plan):
                            reading = readings.get(point) or chance.choice((point.meant, *point.others))
                            plan = plans.read_as(plan, point, reading)
                        await episode.step(ToolCall("submit", {"sql": ";".join(statements(plan, dialect))}))
                    earned += (await episode.finish()).reward
        await generator.close()
    return round(earned / len(tasks), 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database")
    parser.add_argument("--engine", default="sqlite")
    parser.add_argument("--count", default="1000")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, required=True, help="a set that is there already is measured as it is")
    options = parser.parse_args()
    if not options.out.exists():
        flags = "--engine", options.engine, "--count", options.count, "--seed", str(options.seed), "--out", options.out
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "bird_interact", "forge", options.database, *flags], check=True)
        print(f"seconds: {time.monotonic() - started:.0f}")
    shapes = {shape(";".join(row["sol_sql"]), options.engine) for _, row in read_objects(options.out / "tasks.jsonl")}
    print(f"shapes of solution: {len(shapes)}", flush=True)
    print(f"guessing, under semantic: {asyncio.run(guessing(options.out, options.seed, 'semantic'))}")


if __name__ == "__main__":
    main()
