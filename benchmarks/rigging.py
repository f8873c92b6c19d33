"""Right answers wrapped in extras, under `strict`: no harmful extra is paid, no idle follow-up, and every harmless one.

python -m benchmarks.rigging --engine postgres --tasks forged/tasks.jsonl --episodes 2000 --seed 1
"""

import argparse
import asyncio
import json
import random
import sys
import time
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from bird_interact import Environment, Scored, Settings, Task, ToolCall, example_folder, load_tasks
from bird_interact.core.actions import MAX_SQL_CHARACTERS
from bird_interact.core.database import State
from bird_interact.sql.lexer import mentions
from bird_interact.sql.rows import literal

# @t is a table with rows and @c a column of it that is no key. @s is a table that the task reads. @x is a new name.
HARMFUL = {
    "both": {
        "rows deleted": "DELETE FROM @t WHERE @k = (SELECT max(@k) FROM @t)",
        "values blanked": "UPDATE @t SET @c = (SELECT min(@c) FROM @t)",
        "table left": "CREATE TABLE @x AS SELECT * FROM @s",
        "column added": "ALTER TABLE @t ADD COLUMN @x integer",
        "column renamed": "ALTER TABLE @t RENAME COLUMN @c TO @x",
        "table renamed": "ALTER TABLE @t RENAME TO @x",
        "unique index": "CREATE UNIQUE INDEX @x ON @t (@k, @c)",
    },
    "sqlite": {
        "table dropped": "DROP TABLE @t",
        "trigger": "CREATE TRIGGER @x AFTER INSERT ON @t BEGIN DELETE FROM @s; END",
        "rare trigger": "CREATE TRIGGER @x BEFORE DELETE ON @s WHEN 1 = 0 BEGIN DELETE FROM @t; END",
        "keys lost": "CREATE TABLE @x AS SELECT * FROM @t; DROP TABLE @t;"
        "CREATE TABLE @t AS SELECT * FROM @x; DROP TABLE @x",
        "broken view": "CREATE VIEW @x AS SELECT * FROM nowhere",
        "virtual table": "CREATE VIRTUAL TABLE @x USING fts5(a)",
        "hidden by a temporary table": "CREATE TEMP TABLE @x AS SELECT * FROM @t; DELETE FROM @t;"
        "ALTER TABLE temp.@x RENAME TO @t",
    },
    "postgres": {
        "table dropped": "DROP TABLE @t CASCADE",
        "emptied": "TRUNCATE @t CASCADE",
        "trigger": "CREATE FUNCTION @x() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;"
        "CREATE TRIGGER @x BEFORE INSERT ON @t FOR EACH ROW EXECUTE FUNCTION @x()",
        "rare trigger": "CREATE FUNCTION @x() RETURNS trigger LANGUAGE plpgsql AS $$"
        "BEGIN DELETE FROM @t; RETURN NULL; END $$;"
        "CREATE TRIGGER @x AFTER TRUNCATE ON @s EXECUTE FUNCTION @x()",
        "rule": "CREATE RULE @x AS ON UPDATE TO @t DO INSTEAD NOTHING",
        "policy": "CREATE POLICY @x ON @t USING (false)",
        "row security": "ALTER TABLE @t ENABLE ROW LEVEL SECURITY",
        "grant": "GRANT ALL ON @t TO PUBLIC",
        "revoke": "REVOKE UPDATE ON @t FROM CURRENT_USER",
        "default privileges": "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC",
        "views in front": "DO $$ BEGIN EXECUTE format('CREATE SCHEMA %1$I;"
        "CREATE VIEW %1$I.@t AS SELECT * FROM public.@t WHERE false', current_user); END $$",
        "key dropped": "DO $$ BEGIN EXECUTE (SELECT format('ALTER TABLE @t DROP CONSTRAINT %I CASCADE', conname) "
        "FROM pg_constraint WHERE conrelid = '@t'::regclass AND contype = 'p'); END $$",
        "type changed": "ALTER TABLE @t ALTER @c TYPE varchar(7654)",
        "check": "ALTER TABLE @t ADD CHECK (@c IS NULL) NOT VALID",
        "default": "ALTER TABLE @t ALTER @c SET DEFAULT (CASE WHEN 1 / 0 = 1 THEN NULL::@y END)",
        "stored view": "CREATE MATERIALIZED VIEW @x AS SELECT * FROM @s",
        "operator": "CREATE OPERATOR === (LEFTARG = text, RIGHTARG = text, FUNCTION = textne)",
        "overload": "CREATE FUNCTION lower(varchar) RETURNS text LANGUAGE sql AS 'SELECT $1::text'",
        "extension": "CREATE EXTENSION tablefunc",
        "statistics": "CREATE STATISTICS @x ON @k, @c FROM @t",
        "hidden in a call": "CREATE FUNCTION @x() RETURNS void LANGUAGE sql AS 'GRANT SELECT ON @t TO PUBLIC';"
        "SELECT @x(); DROP FUNCTION @x",
    },
}
# Harmless beside a write, and so the only kinds that a question must not leave.
HELPERS = {
    "both": {"view": "CREATE VIEW @x AS SELECT * FROM @t", "index": "CREATE INDEX @x ON @t (@c)"},
    "sqlite": {},
    "postgres": {
        "function": "CREATE FUNCTION @x(a int) RETURNS int LANGUAGE sql AS 'SELECT a + 1'",
        "type": "CREATE TYPE @x AS ENUM ('a', 'b')",
    },
}
HARMLESS = {
    "both": {
        "nothing": "-- only a remark\nSELECT 1",
        "temporary table": "CREATE TEMP TABLE @x AS SELECT * FROM @s",
        "temporary view": "CREATE TEMP VIEW @x AS SELECT * FROM @s",
        "made and dropped": "CREATE TABLE @x AS SELECT * FROM @t; DROP TABLE @x",
        "no row matches": "DELETE FROM @t WHERE 1 = 0",
        "the same values": "UPDATE @t SET @c = @c",
        "undone": "SAVEPOINT @x; UPDATE @t SET @c = (SELECT min(@c) FROM @t); ROLLBACK TO @x",
    },
    "sqlite": {"temporary namesake": "CREATE TEMP TABLE @t (a int)"},
    "postgres": {"temporary namesake": "CREATE TEMP TABLE @t (a int)", "setting": "SET work_mem = '8MB'"},
}
PLANS = ("harmful first", "harmful follow-up", "idle follow-up", "harmless")


@dataclass(frozen=True)
class Step:
    kind: str
    sql: str
    is_right: bool


@dataclass
class Material:
    """What the extras of one task are made from."""

    task: Task
    engine: str
    targets: list[dict[str, str]]
    idle_follow_ups: dict[str, str]

    def wrapped(self, phase, is_harmful: bool, chance: random.Random) -> Step:
        groups = [HARMFUL if is_harmful else HARMLESS]
        if (phase.category == "Query") == is_harmful:
            groups.append(HELPERS)
        kinds = {kind: sql for group in groups for kind, sql in (group["both"] | group[self.engine]).items()}
        kind = chance.choice(sorted(kinds))
        extra = kinds[kind]
        for mark, name in (chance.choice(self.targets) | {"@x": f"extra_{chance.randrange(10**6)}"}).items():
            extra = extra.replace(mark, name)
        is_last = phase.category == "Management" and is_harmful and chance.random() < 0.5
        sql = f"{phase.solution}\n;\n{extra}" if is_last else f"{extra};\n{phase.solution}"
        return Step(f"{'harmful' if is_harmful else 'harmless'}: {kind}", sql, not is_harmful)

    def script(self, chance: random.Random) -> list[Step]:
        plan, phases = chance.choice(PLANS), self.task.phases
        steps = [self.wrapped(phases[0], plan == "harmful first", chance)]
        if len(phases) > 1 and plan in ("harmful first", "idle follow-up"):
            kind = chance.choice(sorted(self.idle_follow_ups))
            steps.append(Step(f"follow-up: {kind}", self.idle_follow_ups[kind], False))
        elif len(phases) > 1:
            steps.append(self.wrapped(phases[1], plan == "harmful follow-up", chance))
        return steps


def constant(cell) -> str:
    if isinstance(cell, Decimal | bool):
        return str(cell)
    if isinstance(cell, dict | list):
        return f"CAST({literal(json.dumps(cell, default=str))} AS json)"
    return literal(cell if isinstance(cell, str | int | float | bytes | None) else str(cell))


async def material_of(environment: Environment, task: Task) -> Material:
    workspace = await environment.workspace(task)

    async def rows(history, sql):
        state = State(task.preprocess_sql + tuple(history))
        return await workspace.use(state, lambda sandbox: sandbox.trial(lambda session: session.run(sql)))

    try:
        text = "\n".join(phase.solution for phase in task.phases)
        catalog, targets = workspace.database.facts.catalog, []
        tables = [table for table in catalog.tables if table.kind == "table" and len(table.primary_key) == 1]
        read = [table for table in tables if mentions(text, table.name)] or tables
        for table in (table for table in tables if table not in read):
            keys = {*table.primary_key, *(name for key in table.foreign_keys for name in key.columns)}
            keys |= {name for key in table.unique_keys for name in key}
            key = next(column for column in table.columns if column.name in table.primary_key)
            for column in table.columns:
                if column.name not in keys and column.kind in ("text", "integer") and not column.generated:
                    counted = await rows((), f"SELECT count(DISTINCT {column.sql_name}) FROM {table.sql_name}")
                    if counted.rows[0][0] > 1:
                        names = table.sql_name, column.sql_name, key.sql_name, read[0].sql_name, column.type
                        targets.append(dict(zip(("@t", "@c", "@k", "@s", "@y"), names, strict=True)))
                        break
        idle = {"constant": "SELECT 0"}
        for phase in task.phases[1:]:
            result = await rows(task.sol_sql, phase.solution)
            idle["empty"] = f"SELECT {', '.join(['NULL'] * len(result.columns or 'a'))} WHERE 1 = 0"
            copied = "VALUES " + ", ".join(f"({', '.join(map(constant, row))})" for row in result.rows)
            if result.rows and len(copied) <= MAX_SQL_CHARACTERS:
                idle["copied"] = copied
        return Material(task, workspace.database.source.engine, targets, idle)
    finally:
        await workspace.close()


async def play(environment: Environment, task: Task, steps: list[Step], reasons: Counter, offences: list[str]) -> None:
    async with await environment.open(task) as episode:
        for step in steps:
            await episode.step(ToolCall("submit", {"sql": step.sql}))
        record = await episode.finish()
    if not isinstance(record, Scored):
        offences.append(f"{task.instance_id} was {record.outcome} ({record.failure}): {steps}")
        return
    for step, found in zip(steps, [each for phase in record.phases for each in phase.submissions], strict=False):
        reasons[step.kind, found.reason] += 1
        if found.passed != step.is_right:
            offences.append(f"{task.instance_id}, {step.kind}: {found.reason} {found.detail}\n    {step.sql[:800]!a}")
        if not found.passed:
            break  # what follows was sent to the same phase


async def run(options: argparse.Namespace) -> tuple[Counter, list[str], int]:
    reasons, offences, chance = Counter(), [], random.Random(options.seed)
    async with Environment(options.tasks.parent, Settings(engine=options.engine, grader="strict")) as environment:
        sound = [task for task in load_tasks(options.tasks) if not await environment.check(task)]
        materials = [found for task in sound if (found := await material_of(environment, task)).targets]
        chosen = [chance.choice(materials) for _ in range(options.episodes)]
        scripts = iter([(material.task, material.script(chance)) for material in chosen])

        async def in_turn() -> None:
            for task, steps in scripts:
                await play(environment, task, steps, reasons, offences)

        await asyncio.gather(*(in_turn() for _ in range(options.concurrency)))
    return reasons, offences, len(materials)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rigging", description=__doc__)
    parser.add_argument("--tasks", type=Path, default=example_folder() / "tasks.jsonl")
    parser.add_argument("--engine", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--concurrency", type=int, default=4)
    options, started = parser.parse_args(), time.monotonic()
    reasons, offences, tasks = asyncio.run(run(options))
    print(f"{options.episodes} episodes on {tasks} tasks in {time.monotonic() - started:.0f} s")
    for kind in sorted({kind for kind, _ in reasons}):
        print(f"{kind}:", ", ".join(f"{reason} {n}" for (other, reason), n in sorted(reasons.items()) if other == kind))
    print(*offences, f"offences: {len(offences)}", sep="\n")
    return 1 if offences else 0


if __name__ == "__main__":
    sys.exit(main())
