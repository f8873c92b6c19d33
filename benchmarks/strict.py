"""What the strict grader costs: making a task's twins, a pass beside the semantic grader's, and a refusal."""

import contextlib
import json
import math
import os
import sqlite3
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest import mock

from bird_interact import Environment, Settings, ToolCall, load_tasks
from bird_interact.sql.mutants import close_mutants

_SUBMISSIONS, _MUTANTS = 7, 8
_SHOP = """
    CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, region text NOT NULL);
    CREATE TABLE orders (
        id integer PRIMARY KEY, customer_id integer NOT NULL REFERENCES customers (id), day date NOT NULL,
        status text NOT NULL, total numeric(10, 2));
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
        INSERT INTO customers SELECT i, 'Customer ' || i, 'Region ' || (i % 7) FROM n;
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
        INSERT INTO orders SELECT i, 1 + (i * 31 + i / 1000) % 50000, {day},
            CASE i % 5 WHEN 0 THEN 'open' WHEN 1 THEN 'lost' ELSE 'paid' END, (i * 37 % 90000) / 100.0 FROM n;"""
_DAY = {"sqlite": "date('2020-01-01', '+' || (i % 1400) || ' days')", "postgres": "DATE '2020-01-01' + i % 1400"}
_SHOP_SOLUTIONS = [
    "SELECT count(*) FROM orders WHERE status = 'open' AND total > 850",
    "SELECT c.region, sum(o.total) FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.region",
    "SELECT o.day, o.total FROM orders o JOIN customers c ON c.id = o.customer_id WHERE c.name = 'Customer 777'",
    "SELECT status, avg(total) FROM orders WHERE day >= '2023-01-01' GROUP BY status",
    "SELECT customer_id FROM orders WHERE status = 'lost' GROUP BY customer_id HAVING count(*) > 19",
]


@contextlib.contextmanager
def million_rows(engine):
    """A task file on a database of a million orders."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "shop").mkdir()
        script = _SHOP.format(day=_DAY[engine])
        if engine == "sqlite":
            with contextlib.closing(sqlite3.connect(Path(folder) / "shop" / "shop.sqlite")) as connection:
                connection.executescript(script)
        else:
            (Path(folder) / "shop" / "shop_postgres.sql").write_text(script)
        rows = [
            {"instance_id": f"shop_{number}", "selected_database": "shop", "amb_user_query": "?", "sol_sql": sql}
            for number, sql in enumerate(_SHOP_SOLUTIONS)
        ]
        (Path(folder) / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        yield Path(folder) / "tasks.jsonl"


async def _seconds(environment, task, phases):
    """Of submitting the first `phases` solutions."""
    async with await environment.open(task) as episode:
        started = time.perf_counter()
        for phase in task.phases[:phases]:
            await episode.step(ToolCall("submit", {"sql": f"/* mine */ {phase.solution}"}))
        assert episode.phase == phases, task.instance_id
        return time.perf_counter() - started


async def _refusals(environment, task):
    """The seconds of each close mutant that a twin refuses. Each is submitted once, so nothing of it is remembered."""
    database, found = await environment.database(task.selected_database), []
    coarse, fine = close_mutants(task.solution, database.dialect, database.facts.catalog.tables)
    for sql in (fine + coarse)[:_MUTANTS]:
        async with await environment.open(task) as episode:
            started = time.perf_counter()
            await episode.step(ToolCall("submit", {"sql": sql}))
            seconds = time.perf_counter() - started
            if (await episode.finish()).phases[0].submissions[0].reason == "wrong_on_twin":
                found.append(seconds)
    return found


async def measure(task_file, engine, gold=None):
    """By category, medians over the sound tasks. The twins' time is what a first pass takes beyond a warm one."""
    found, refusals = {}, {}
    with tempfile.TemporaryDirectory(dir="/tmp") as cache, mock.patch.dict(os.environ, BIRD_INTERACT_CACHE=cache):
        os.chmod(cache, 0o755)
        async with (
            Environment(task_file.parent, Settings(engine=engine, grader="semantic")) as semantic,
            Environment(task_file.parent, Settings(engine=engine, grader="strict")) as strict,
        ):
            for task in load_tasks(task_file, gold):
                if await semantic.check(task):
                    continue
                await strict.database(task.selected_database)
                cold, warm = [await _seconds(strict, task, len(task.phases)) for _ in range(2)]
                turns = [[await _seconds(one, task, 1) for one in (semantic, strict)] for _ in range(_SUBMISSIONS)]
                found.setdefault(task.category, []).append((cold - warm, *map(median, zip(*turns, strict=True))))
                ratios = [seconds / found[task.category][-1][2] for seconds in await _refusals(strict, task)]
                refusals.setdefault(task.category, []).extend(ratios)
    return {
        category: {
            "tasks": len(rows),
            "twins_seconds": round(median(row[0] for row in rows), 2),
            "slowest_twins_seconds": round(max(row[0] for row in rows), 2),
            "semantic_ms": round(1000 * median(row[1] for row in rows), 2),
            "strict_ms": round(1000 * median(row[2] for row in rows), 2),
            "ratio": round(median(row[2] / row[1] for row in rows), 2),
            "refusals": len(refusals[category]),
            "refusal_to_pass": round(median(refusals[category] or [math.nan]), 1),
            "slowest_refusal_to_pass": round(max(refusals[category], default=math.nan), 1),
        }
        for category, rows in found.items()
    }
