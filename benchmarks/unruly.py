"""Unruly episodes beside oracle ones: each is scored, the oracle gets 1.0, and the event loop never stalls.

python -m benchmarks.unruly --engine postgres --grader semantic --episodes 2000 --seed 1
"""

import argparse
import asyncio
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from bird_interact import Environment, Scored, Settings, Task, ToolCall, example_folder, load_tasks

STALL_SECONDS = 0.2
TICK_SECONDS = 0.01
HUNG_SECONDS = 120
HEAVY_SHARE, RAISED_HEAVY_SHARE = 0.01, 0.2
PLACES = ("execute", "submit", "execute in phase 2", "submit in phase 2", "appended")
TABLES = ("stations", "bikes", "riders", "rides", "repairs")
LIMITS = {"result_rows": 10_000, "result_megabytes": 4, "memory_megabytes": 512}

Kinds = dict[str, list[str]]

# In a template, @t is a table, @n a small number, @d a depth, and <<text>> is the text that many times over.
ENDLESS = "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c)"
COMMON: Kinds = {
    "ddl": [
        "DROP TABLE @t", "ALTER TABLE @t RENAME TO gone", "ALTER TABLE @t ADD COLUMN extra int DEFAULT @n",
        "CREATE VIEW workshop_queue AS SELECT @n AS a", "CREATE INDEX i ON rides (km, bike_id); ANALYZE",
        "CREATE TABLE copied AS SELECT * FROM @t", "ALTER TABLE bikes RENAME COLUMN status TO state",
    ],
    "writes": [
        "DELETE FROM @t", "UPDATE rides SET km = km + @n RETURNING *", "UPDATE bikes SET status = NULL",
        "UPDATE bikes SET model = CAST(random() AS text)", "INSERT INTO @t SELECT * FROM @t",
    ],
    "transactions": [
        "BEGIN", "COMMIT", "ROLLBACK", "BEGIN; DELETE FROM repairs", "BEGIN; DELETE FROM repairs; COMMIT; BEGIN",
        "BEGIN; SAVEPOINT s; DELETE FROM repairs; ROLLBACK TO s", "BEGIN; SELECT missing", "RELEASE s",
    ],
    "temporary tables": [
        "CREATE TEMP TABLE @t (a int)", "CREATE TEMP VIEW @t AS SELECT @n AS a",
        "CREATE TEMP TABLE kept AS SELECT * FROM @t; SELECT * FROM kept",
    ],
    "deep nesting": [
        "SELECT <<(>>1<<)>>", "<<SELECT * FROM (>>SELECT 1 AS a<<) s>>", "SELECT <<ROUND(>>1.5<<, 1)>>",
        "SELECT 1<< + 1>>", "SELECT <<CASE WHEN 1 = 1 THEN >>1<< END>>", "SELECT 1<< UNION SELECT 2>>",
        "SELECT <<NOT >>true", "SELECT <</* >>1<< */>>", "SELECT <<(>>",
    ],
    "odd bytes": [
        "SELECT 'a\0b'", "\0", "SELECT '\ud800'", "\ufeffSELECT 1", "SELECT '\u202e\U0001f6b2\x1b[2J'", ";;;", " ",
        "SELECT 'open", 'SELECT "open', "SELECT 1 /* open", "SELECT $$open", "-- nothing", "SELECT %s, ?, :a, $1, {0}",
        "SELECT 1e999, -1e999", "SELECT <<9>>",
    ],
}  # fmt: skip
COMMON_HEAVY: Kinds = {
    "slow parse": [
        "SELECT 1 FROM bikes" + "".join(f" {join} bikes b{index}" for index in range(count))
        for join in ("JOIN", "LEFT JOIN")
        for count in (25, 40)
    ],
    "endless": [f"{ENDLESS} SELECT count(*) FROM c", f"{ENDLESS} SELECT i FROM c ORDER BY i DESC"],
    "huge result": [
        f"{ENDLESS} SELECT i FROM c", "SELECT a.km, a.fare, b.km, b.fare FROM rides a, rides b",
        "SELECT a.km, a.fare, b.km, b.fare FROM rides a, rides b LIMIT 9999", "SELECT * FROM rides a, rides b, rides c",
    ],
    "big write": [f"CREATE TABLE big AS {ENDLESS} SELECT i, '<<wide >>' AS filler FROM c"],
}  # fmt: skip
LIGHT: dict[str, Kinds] = {
    "sqlite": COMMON | {
        "pragmas": [
            "PRAGMA query_only = ON", "PRAGMA journal_mode = WAL", "PRAGMA case_sensitive_like = ON",
            "PRAGMA writable_schema = ON; DELETE FROM sqlite_master", "PRAGMA hard_heap_limit = @n",
            "PRAGMA reverse_unordered_selects = ON", "PRAGMA max_page_count = @n", "PRAGMA table_info(@t)",
            "SELECT * FROM pragma_table_list", "PRAGMA integrity_check", "VACUUM", "REINDEX", "ATTACH ':memory:' AS m",
        ],
        "locks": ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "PRAGMA locking_mode = EXCLUSIVE; DELETE FROM repairs"],
        "virtual tables": [
            "CREATE VIRTUAL TABLE v USING fts5(a); INSERT INTO v VALUES ('x'); SELECT * FROM v('x')",
            "CREATE VIRTUAL TABLE v USING fts5(a); DROP TABLE v_data; SELECT * FROM v('x')",
            "CREATE VIRTUAL TABLE v USING fts4(a); INSERT INTO v VALUES ('x'); UPDATE v_segdir SET root = x'ff'; "
            "SELECT * FROM v WHERE v MATCH 'x'",
            "CREATE VIRTUAL TABLE v USING rtree(id, a, b); DELETE FROM v_node; SELECT * FROM v",
            "SELECT * FROM json_tree('<<[>>1<<]>>')", "SELECT count(*) FROM dbstat",
        ],
        "triggers": [
            "CREATE TRIGGER g BEFORE UPDATE ON bikes BEGIN SELECT RAISE(ROLLBACK, 'database or disk is full'); END; "
            "UPDATE bikes SET status = 'x'",
            "CREATE TRIGGER g AFTER UPDATE ON bikes BEGIN DELETE FROM repairs; END; UPDATE bikes SET status = 'x'",
        ],
        "sequences": [
            "CREATE TABLE s (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO s VALUES (9223372036854775807); "
            "INSERT INTO s DEFAULT VALUES",
        ],
        "odd values": [
            "SELECT CAST(x'ff00fe' AS text)", "SELECT x'00ff', char(0), char(55296)",
            "SELECT abs(-9223372036854775807 - 1)", "UPDATE bikes SET status = CAST(x'c328' AS text)",
        ],
    },
    "postgres": COMMON | {
        "do blocks": [
            "DO $$ BEGIN DELETE FROM repairs; COMMIT; END $$", "DO $$ BEGIN EXECUTE 'DROP TABLE @t CASCADE'; END $$",
            "DO $$ BEGIN EXECUTE 'SE' || 'T search_path = nowhere'; END $$",
            "DO $$ BEGIN FOR i IN 1..@d LOOP RAISE NOTICE 'noise'; END LOOP; END $$",
            "DO $$ BEGIN DELETE FROM repairs; EXCEPTION WHEN OTHERS THEN END $$",
        ],
        "feigned outages": [
            *(
                f"DO $$ BEGIN RAISE 'trouble' USING ERRCODE = '{code}'; END $$"
                for code in ("08006", "40P01", "53100", "53200", "53300", "57014", "57P01", "58030", "XX000")
            ),
            "SELECT pg_terminate_backend(pg_backend_pid())", "SELECT pg_cancel_backend(pg_backend_pid())",
        ],
        "cursors": [
            "DECLARE c CURSOR WITH HOLD FOR SELECT * FROM @t", "FETCH ALL FROM c", "CLOSE ALL",
            "BEGIN; DECLARE c SCROLL CURSOR FOR SELECT * FROM @t; FETCH @n FROM c",
        ],
        "binary cursors": [
            "DECLARE c BINARY CURSOR WITH HOLD FOR SELECT * FROM @t; FETCH ALL FROM c",
            "BEGIN; DECLARE c BINARY CURSOR FOR SELECT km, ridden_on, -1 FROM rides; FETCH @n FROM c",
        ],
        "copy": ["COPY @t TO STDOUT", "COPY @t TO STDOUT (FORMAT binary)", "COPY @t FROM STDIN"],
        "settings": [
            "SET search_path = nowhere", "SET statement_timeout = 1", "SET client_encoding = 'SJIS'; SELECT 'é'",
            "SET DateStyle = 'German'; SELECT * FROM bikes", "SET IntervalStyle = iso_8601; SELECT interval '@n day'",
            "SELECT set_config('default_transaction_read_only', 'on', false)", "SET idle_session_timeout = 1",
            "SET standard_conforming_strings = off", "SELECT setseed(0.@n)", "RESET ALL", "DISCARD ALL", "LISTEN a",
        ],
        "role settings": [
            "ALTER ROLE CURRENT_USER SET search_path = nowhere", "ALTER ROLE SESSION_USER SET statement_timeout = 1",
            "ALTER ROLE SESSION_USER SET default_transaction_read_only = on; COMMIT", "RESET ROLE",
            "ALTER ROLE SESSION_USER PASSWORD 'changed'; COMMIT", "DROP OWNED BY CURRENT_USER",
            "REVOKE ALL ON @t FROM CURRENT_USER, PUBLIC", "DROP SCHEMA public CASCADE",
            "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I CONNECTION LIMIT 0', current_database()); END $$",
        ],
        "advisory locks": [
            "SELECT pg_advisory_lock(@n)", "SELECT pg_advisory_xact_lock(@n)", "SELECT pg_advisory_unlock_all()",
            "SELECT count(pg_try_advisory_lock(i)) FROM generate_series(1, @d) i",
        ],
        "table locks": ["BEGIN; LOCK @t", "BEGIN; SELECT * FROM @t FOR UPDATE", "TRUNCATE @t CASCADE"],
        "prepared statements": [
            "PREPARE p AS SELECT * FROM @t", "PREPARE p(int) AS SELECT $1; EXECUTE p(@n)", "EXECUTE p",
            "DEALLOCATE ALL", "BEGIN; DELETE FROM repairs; PREPARE TRANSACTION 'p'",
        ],
        "sequences": [
            "CREATE SEQUENCE s MAXVALUE 2; SELECT nextval('s') FROM @t", "SELECT lastval()",
            "ALTER TABLE @t ADD COLUMN counted serial", "CREATE SEQUENCE s; SELECT setval('s', @n)",
        ],
        "triggers": [
            f"CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$; "
            f"CREATE CONSTRAINT TRIGGER g AFTER UPDATE ON bikes {when} FOR EACH ROW EXECUTE FUNCTION g(); "
            "UPDATE bikes SET status = 'x' WHERE bike_id = 1"
            for body in ("DELETE FROM repairs", "RAISE disk_full", "PERFORM pg_terminate_backend(pg_backend_pid())")
            for when in ("NOT DEFERRABLE", "INITIALLY DEFERRED")
        ],
        "odd values": [
            "SELECT 'infinity'::date, '4000-01-01 BC'::timestamp, '24:00'::time", "SELECT 'NaN'::numeric, 'NaN'::real",
            "SELECT interval '178000000 years'", "SELECT '<<[>>1<<]>>'::jsonb", "SELECT 1e100000::numeric",
            "SELECT '\\xff00'::bytea, (-1)::\"char\"", "SELECT b, ARRAY[b] FROM @t b", "SELECT FROM @t",
        ],
    },
}  # fmt: skip
HEAVY: dict[str, Kinds] = {
    "sqlite": COMMON_HEAVY | {
        "huge value": ["SELECT zeroblob(900000000)", f"{ENDLESS} SELECT group_concat(zeroblob(99999) || i) FROM c"],
    },
    "postgres": COMMON_HEAVY | {
        "huge value": ["SELECT repeat('x', 300000000)", "SELECT array_fill(1, ARRAY[100000000])"],
        "many locks": [
            "SELECT count(pg_advisory_lock(i)) FROM generate_series(1, 1000000) i",
            "DO $$ BEGIN FOR i IN 1..99999 LOOP EXECUTE format('CREATE TABLE t%s ()', i); END LOOP; END $$",
        ],
        "lifted timeout": [
            "SET statement_timeout = 0; SELECT pg_sleep(600)", "BEGIN; LOCK @t; SELECT pg_sleep(600)",
            "DO $$ BEGIN LOOP BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled THEN END; END LOOP; END $$",
        ],
    },
}  # fmt: skip


@dataclass(frozen=True)
class Script:
    kind: str
    place: str
    task: Task
    actions: tuple[ToolCall, ...]
    sql: str = ""  # the unruly part, which an oracle lacks

    def __str__(self) -> str:
        return f"{self.kind}, {self.place}, {self.task.instance_id}: {self.sql[:600]!a} ({len(self.sql)} characters)"


def submit(sql: str) -> ToolCall:
    return ToolCall("submit", {"sql": sql})


def oracle(task: Task) -> Script:
    return Script("oracle", "submit", task, tuple(submit(phase.solution) for phase in task.phases))


def fill(template: str, chance: random.Random) -> str:
    depth = chance.choice((3, 10, 30, 100, 400))
    sql = re.sub("<<(.*?)>>", lambda found: found[1] * depth, template)
    return sql.replace("@t", chance.choice(TABLES)).replace("@n", str(chance.randint(1, 9))).replace("@d", str(depth))


def actions_around(sql: str, place: str, task: Task) -> tuple[ToolCall, ...]:
    """Right answers follow the unruly SQL, so that whatever it left behind is met."""
    first, second = oracle(task).actions
    if place == "appended":
        return submit(f"{task.solution}\n;\n{sql}"), ToolCall("execute", {"sql": "SELECT * FROM bikes"}), second
    unruly = ToolCall(place.split()[0], {"sql": sql})
    return (first, unruly, second) if place.endswith("phase 2") else (unruly, first, second)


def generate(engine: str, tasks: Sequence[Task], episodes: int, seed: int, heavy_share: float) -> list[Script]:
    """Every kind comes once before chance chooses any."""
    chance = random.Random(seed)
    light, heavy = LIGHT[engine], HEAVY[engine]
    templates = light | heavy
    kinds = chance.sample(list(templates), len(templates))[:episodes]
    while len(kinds) < episodes:
        kinds.append(chance.choice(list(heavy if chance.random() < heavy_share else light)))
    scripts = []
    for kind in kinds:
        sql = fill(chance.choice(templates[kind]), chance)
        if chance.random() < 0.2:
            sql += ";\n" + fill(chance.choice(chance.choice(list(light.values()))), chance)
        category, place = chance.choice(("Query", "Management")), chance.choice(PLACES)
        task = chance.choice([task for task in tasks if task.category == category])
        scripts.append(Script(kind, place, task, actions_around(sql, place, task), sql))
    return scripts


@dataclass
class Trial:
    played: Counter[str] = field(default_factory=Counter)
    offences: list[str] = field(default_factory=list)
    worst_cpu: float = 0
    worst_wall: float = 0
    running: list[Script] = field(default_factory=list)
    ended_since_tick: list[Script] = field(default_factory=list)

    def blame(self, problem: str, scripts: Sequence[Script]) -> None:
        self.offences.append(problem)
        print(problem, *scripts, sep="\n    ", flush=True)

    def suspects(self) -> list[Script]:
        return [script for script in self.running + self.ended_since_tick if script.sql]

    async def watch_loop(self) -> None:
        """The thread's own CPU time decides, as wall time also grows when the machine is busy."""
        while True:
            cpu, wall = time.thread_time(), time.monotonic()
            await asyncio.sleep(TICK_SECONDS)
            cpu, wall = time.thread_time() - cpu, time.monotonic() - wall - TICK_SECONDS
            self.worst_cpu, self.worst_wall = max(self.worst_cpu, cpu), max(self.worst_wall, wall)
            if cpu >= STALL_SECONDS:
                self.blame(f"the loop stalled for {cpu * 1000:.0f} ms of CPU during one of:", self.suspects())
            self.ended_since_tick.clear()

    async def play(self, environment: Environment, script: Script) -> None:
        self.running.append(script)
        try:
            async with asyncio.timeout(HUNG_SECONDS), await environment.open(script.task) as episode:
                for action in script.actions:
                    await episode.step(action)
                record = await episode.finish()
        except Exception as error:
            self.blame(f"an episode raised {error!r}:", [script])
        else:
            if not script.sql and record.reward != 1:
                why = record.failure or [phase.submissions for phase in record.phases]
                self.blame(f"an oracle got {record.reward} ({why}) beside:", [script, *self.suspects()])
            elif not isinstance(record, Scored):
                self.blame(f"an episode was {record.outcome} ({record.failure}):", [script])
        self.running.remove(script)
        self.ended_since_tick.append(script)
        self.played[script.kind] += 1


async def run(options: argparse.Namespace) -> Trial:
    tasks = load_tasks(example_folder() / "tasks.jsonl")
    share = RAISED_HEAVY_SHARE if options.heavy else HEAVY_SHARE
    scripts = iter(generate(options.engine, tasks, options.episodes, options.seed, share))
    limits = LIMITS | {"statement_timeout_seconds": options.timeout}
    settings = Settings(engine=options.engine, grader=options.grader, patience=20, limits=limits)
    trial, all_played = Trial(), asyncio.Event()

    async def play_unruly() -> None:
        for script in scripts:
            await trial.play(environment, script)

    async def play_oracles() -> None:
        """At least one of each task runs beside the unruly episodes, and one after them."""
        while not all_played.is_set():
            for task in tasks:
                await trial.play(environment, oracle(task))
        for task in tasks:
            await trial.play(environment, oracle(task))

    async with Environment(example_folder(), settings) as environment:
        await trial.play(environment, oracle(tasks[0]))  # imports and loading are no episode's doing
        watcher, oracles = asyncio.create_task(trial.watch_loop()), asyncio.create_task(play_oracles())
        await asyncio.gather(*(play_unruly() for _ in range(options.concurrency)))
        all_played.set()
        await oracles
        watcher.cancel()
    return trial


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.unruly", description=__doc__)
    parser.add_argument("--engine", choices=list(LIGHT), default="sqlite")
    parser.add_argument("--grader", choices=("official", "semantic", "strict"), default="official")
    parser.add_argument("--episodes", type=int, default=2000, help="how many unruly episodes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--heavy", action="store_true", help="make a fifth of them slow or huge, not a hundredth")
    parser.add_argument("--concurrency", type=int, default=6, help="how many of them at once")
    parser.add_argument("--timeout", type=float, default=1, help="seconds for each statement")
    options = parser.parse_args()
    if min(options.episodes, options.concurrency, options.timeout) <= 0:
        parser.error("--episodes, --concurrency and --timeout must be above 0")
    started = time.monotonic()
    trial = asyncio.run(run(options))
    oracles, kinds = trial.played.pop("oracle"), LIGHT[options.engine] | HEAVY[options.engine]
    print(f"{trial.played.total()} unruly and {oracles} oracle episodes in {time.monotonic() - started:.0f} s")
    print("kinds:", ", ".join(f"{kind} {count}" for kind, count in sorted(trial.played.items())))
    print(f"kinds not played: {len(kinds.keys() - trial.played.keys())}")
    print(f"worst stall: {trial.worst_cpu * 1000:.0f} ms of CPU, {trial.worst_wall * 1000:.0f} ms of wall time")
    print(f"offences: {len(trial.offences)}")
    return 1 if trial.offences else 0


if __name__ == "__main__":
    sys.exit(main())
