"""A run over several databases and processes."""

import asyncio
import json
import signal

import psutil
import pytest
from support.helpers import (
    EXAMPLE,
    SCRIPT,
    Watched,
    cli,
    comparable,
    environment,
    execute,
    holding,
    of_each,
    play,
    read_lines,
    row,
    task,
    wait_for,
    write_lines,
)  # fmt: skip

from bird_interact import InputError, ToolCall
from bird_interact.runs import player_pool
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.player import Player
from bird_interact.sandboxes.neighbours import Neighbours
from bird_interact.sandboxes.scheduler import Scheduler


def test_workers_give_the_same_records(tmp_path):
    flags = "--tasks", EXAMPLE, "--agent", f"script:{SCRIPT}", "--engine", "sqlite", "--repeats", 4
    for workers in (1, 3):
        cli("run", *flags, "--workers", workers, "--out", tmp_path / str(workers))
    one, three = (comparable(read_lines(tmp_path / name / "rollouts.jsonl")) for name in "13")
    assert one == three and len(one) == 20


SLOW_AGENT = """
import asyncio, os
async def play(episode):
    await asyncio.sleep(0.2)
    episode.report.observations = os.getpid()
"""


@pytest.mark.parametrize("victim", ["worker", "run"])
def test_a_killed_process_costs_no_episode_and_leaves_no_process(tmp_path, victim):
    (tmp_path / "agent.py").write_text(SLOW_AGENT)
    flags = "--tasks", EXAMPLE, "--agent", f"{tmp_path / 'agent.py'}:play", "--engine", "sqlite", "--repeats", 12
    rollouts = tmp_path / "r" / "rollouts.jsonl"
    with Watched("run", *flags, "--workers", 2, "--concurrency", 4, "--out", tmp_path / "r") as command:
        wait_for(lambda: rollouts.exists() and rollouts.read_text().count("\n") >= 8)
        [worker] = holding("bird-interact player", command.descendants())
        (worker if victim == "worker" else psutil.Process(command.process.pid)).kill()
        status = command.process.wait(120)
        wait_for(lambda: not command.survivors())
        if victim == "worker":
            assert (status, command.output.count("a worker process was lost"), command.files()) == (0, 1, [])
        else:
            cli("resume", tmp_path / "r", "--concurrency", 30, "--workers", 1)
    records = read_lines(rollouts)
    assert len({(record["task_id"], record["repeat"]) for record in records}) == len(records) == 60
    assert worker.pid in {record["agent"]["observations"] for record in records}


@pytest.mark.parametrize(("cpu_share", "hired"), [(1.0, [1, 2, 4]), (0.1, [])])
async def test_processes_are_added_only_while_those_at_work_are_busy(monkeypatch, cpu_share, hired):
    """On a machine of eight cores, as the run sees it."""
    monkeypatch.setattr(player_pool, "usable_cores", lambda: 8)
    monkeypatch.setattr(player_pool, "_LOOK_SECONDS", 0.01)
    monkeypatch.setattr(psutil, "cpu_percent", lambda: 0)
    counts, clock = [], asyncio.get_running_loop().time

    class Observed(player_pool.PlayerPool):
        def _cpu_seconds(self):
            self._left -= 1
            return clock() * cpu_share * (1 + len(self._members))

        async def hire(self, count):
            counts.append(count)
            self._members += [None] * count

    growing = Observed(
        player_pool.Assignment(RunSettings(tasks=EXAMPLE, concurrency=32), [], {}), Player(None, None), 10**9, print
    ).grow()
    await asyncio.wait([growth := asyncio.create_task(growing)], timeout=30 if hired else 0.2)
    growth.cancel()
    assert counts == hired


async def test_gates_of_several_processes_make_room_for_each_other(tmp_path):
    schedulers, inside, seen = [Scheduler(cores=3) for _ in range(3)], [], {"shared": [], "uncrowded": [], "alone": []}
    for place, scheduler in enumerate(schedulers):
        scheduler.join(Neighbours(str(tmp_path / "board"), place))

    async def command(scheduler, kind, delay):
        await asyncio.sleep(delay)
        async with getattr(scheduler, kind)():
            inside.append(kind)
            for _ in range(3):
                seen[kind].append(len(inside))
                await asyncio.sleep(0.01)
            inside.remove(kind)

    kinds = ["shared"] * 4 + ["uncrowded", "shared", "alone", "shared"]
    await asyncio.gather(
        *(command(scheduler, kind, at / 200) for scheduler in schedulers for at, kind in enumerate(kinds))
    )
    assert max(seen["alone"]) == 1 and max(seen["uncrowded"]) <= 3 < max(seen["shared"])


def two_databases(folder, second):
    for name, sql in (("quick", "CREATE TABLE t (a int);"), ("late", second)):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / f"{name}.sql").write_text(sql)
    rows = [row("SELECT count(*) FROM t", instance_id=name, selected_database=name) for name in ("late", "quick")]
    return write_lines(folder / "tasks.jsonl", rows)


@pytest.mark.postgres
def test_episodes_do_not_wait_for_another_database_and_outlast_its_fault(tmp_path):
    # The second dump goes on only once the first database's episode is on disk.
    flag = tmp_path / "r" / "rollouts.jsonl"
    waiting = """DO $$ BEGIN
        PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN NULL;
    END $$; CREATE TABEL t (a int);"""
    tasks = two_databases(tmp_path, waiting)
    with Watched("run", "--tasks", tasks, "--agent", "oracle", "--engine", "postgres", "--out", flag.parent) as command:
        wait_for(lambda: flag.exists() and flag.read_text())

        def has_ended():
            of_each(holding("[local] DO", command.descendants()), lambda backend: backend.send_signal(signal.SIGINT))
            return command.process.poll() is not None

        wait_for(has_ended)
        assert command.process.returncode == 2
        assert "late.sql, line 3" in command.output and "Finished episodes are kept" in command.output
    two_databases(tmp_path, "CREATE TABLE t (a int);")
    assert json.loads(cli("resume", flag.parent, "--json").stdout)["scored"] == 2
    assert json.loads((flag.parent / "run.json").read_text())["engines"].keys() == {"quick", "late"}
    two_databases(tmp_path, "CREATE TABLE t (b int);")
    assert "database late has changed" in cli("resume", flag.parent, expect=2).stderr


def inserts(table, rows):
    return "".join(f"INSERT INTO {table} VALUES ({values});\n" for values in rows)


TWENTY = [f"{number}, 'it''s; {number})'" for number in range(20)]
COUNTING = """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE n SET n = n + 1; RETURN NULL; END';
    CREATE TRIGGER c AFTER INSERT ON t EXECUTE FUNCTION f();"""
MANY_INSERTS = {
    "plain": ("CREATE TABLE t (a numeric(5, 1), b varchar(20));", TWENTY,
              "SELECT sum(a) || min(b) FROM t", "190.0it's; 0)"),
    "of mixed types": ("CREATE TABLE t (a text, b int);", ["1.50, 1.6", "'x', '2'", "true, NULL"] * 4,
                       "SELECT min(a) || sum(b) FROM t", "1.5016"),
    "counted": (f"CREATE TABLE t (a int, b text); CREATE TABLE n AS SELECT 0 n; {COUNTING}", TWENTY, "TABLE n", "20"),
    "timed": ("CREATE TABLE t (a int, b text, at timestamp DEFAULT CURRENT_TIMESTAMP);", TWENTY,
              "SELECT count(DISTINCT at) FROM t", "20"),
    "numbered": ("CREATE TABLE t (a int, b text, n serial);", TWENTY, "SELECT sum(n - a) FROM t", "20"),
}  # fmt: skip


@pytest.mark.postgres
async def test_inserts_that_are_sent_together_load_as_they_would_singly(tmp_path):
    async with environment(tmp_path, engine="postgres") as env:
        for name, (schema, rows, query, expected) in MANY_INSERTS.items():
            (folder := tmp_path / name.replace(" ", "_")).mkdir()
            (folder / f"{folder.name}.sql").write_text(f"{schema}\n{inserts('t', rows)}")
            record = await play(env, task("SELECT 1", selected_database=folder.name), execute(query))
            assert record.tool_calls[0].output.splitlines()[2] == expected
        (tmp_path / "bad").mkdir()
        (tmp_path / "bad" / "bad.sql").write_text(
            "CREATE TABLE t (a int, b text);\n" + inserts("t", [*TWENTY, "'x', 1"])
        )
        with pytest.raises(InputError, match="bad.sql, line 22: invalid input"):
            await env.database("bad")


async def test_a_database_that_changes_before_it_is_loaded_is_refused(tmp_path):
    two_databases(tmp_path, "CREATE TABLE t (a int);")
    async with environment(tmp_path, engine="sqlite") as env:
        await env.locate("late")
        two_databases(tmp_path, "CREATE TABLE t (b int);")
        with pytest.raises(InputError, match="database late has changed since"):
            await env.database("late")


async def test_a_second_try_waits_for_a_load_without_holding_up_the_others():
    scheduler, order = Scheduler(cores=2), []

    async def command(kind):
        async with getattr(scheduler, kind)():
            order.append(kind)

    async with scheduler.loading(), scheduler.loading():
        second_try = asyncio.create_task(command("uncrowded"))
        await asyncio.sleep(0.01)
        await asyncio.wait_for(command("shared"), 10)
    await second_try
    assert order == ["shared", "uncrowded"]


@pytest.mark.postgres
async def test_rows_that_come_in_chunks_meet_the_same_limits():
    wide = "SELECT g, repeat('x', 4000) FROM generate_series(1, 250) g"
    unneeded = "SELECT CASE WHEN g <= 10000 THEN 'x' ELSE repeat('y', 80000) END FROM generate_series(1, 10260) g"
    async with environment(engine="postgres", limits={"result_megabytes": 2}) as env:
        for solution, sql in ((wide, wide), ("SELECT 'x'", unneeded)):
            record = await play(env, task(solution), execute(sql), ToolCall("submit", {"sql": sql}))
            assert (record.reward, record.tool_calls[0].is_error) == (1, False)
