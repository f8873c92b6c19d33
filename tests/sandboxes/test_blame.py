"""No episode harms another, no agent escapes its zero, and passing trouble is never a verdict."""

import asyncio
import contextlib
import time

import psutil
import pytest
from support.helpers import ENGINES, case, environment, execute, holding, our_processes, play, submit, task, wait_for

from bird_interact import run_many
from bird_interact.core.database import State
from bird_interact.core.errors import SandboxError, ShortageError, SuspectError
from bird_interact.sandboxes.scheduler import Scheduler

postgres = pytest.mark.postgres
COUNT = "SELECT count(*) FROM repairs"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def two_phases(check="pass", then=COUNT):
    follow_up = {"query": "More.", "sol_sql": then}
    return task("SELECT 1", category="Management", test_cases=[case(check)], follow_up=follow_up)


def cell(call):
    assert not call.is_error, call.output
    return call.output.splitlines()[2]


@pytest.fixture(scope="module")
async def pg():
    async with environment(engine="postgres", patience=50, limits={"disk_megabytes": 8}) as env:
        yield env


@pytest.fixture(scope="module", params=ENGINES)
async def env(request):
    async with environment(engine=request.param, patience=50, limits={"disk_megabytes": 8}) as opened:
        yield opened


@pytest.mark.parametrize(
    ("errors", "is_healthy", "outcome"),
    [
        ([SuspectError("crash", shown="yours")], True, "ran"),
        ([SuspectError("crash", shown="yours")] * 2, True, "yours"),
        ([ShortageError("locks", shown="yours")] * 2, True, "yours"),
        ([SandboxError("down"), *[SuspectError("crash", shown="yours")] * 2], True, "yours"),
        ([ValueError("unreadable")] * 2, True, "its result could not be read"),
        ([SuspectError("crash", shown="yours")] * 2, False, "no reward"),
        ([ShortageError("no connections")] * 2, True, "no reward"),
        ([SandboxError("the disk is full")] * 2, True, "no reward"),
    ],
)
async def test_blame_needs_a_second_failure_and_a_healthy_sandbox(monkeypatch, errors, is_healthy, outcome):
    async def command(sandbox):
        if errors:
            raise errors.pop(0)
        return (await sandbox.read("SELECT 1")).error or "ran"

    async with environment() as env:
        workspace = await env.workspace(task())
        if not is_healthy:
            monkeypatch.setattr("bird_interact.sandboxes.workspace._HARMLESS", "nonsense")
        try:
            found = await workspace.use(State(()), command)
        except SandboxError:
            found = "no reward"
    assert found == outcome


async def test_a_command_that_runs_alone_has_no_company():
    scheduler, inside, seen = Scheduler(cores=3), [], {"shared": [], "uncrowded": [], "alone": []}

    async def enter(kind):
        async with getattr(scheduler, kind)():
            inside.append(kind)
            for _ in range(3):
                seen[kind].append(len(inside))
                await asyncio.sleep(0)
            inside.remove(kind)

    await asyncio.gather(*map(enter, (["shared"] * 6 + ["uncrowded", "alone", "uncrowded"]) * 5))
    assert (max(seen["alone"]), max(seen["uncrowded"]) <= 3, max(seen["shared"]) > 3) == (1, True, True)


async def test_corrupting_ones_own_copy_is_scored():
    sql = (
        "CREATE VIRTUAL TABLE f USING fts4(a); INSERT INTO f VALUES ('x'); DELETE FROM f_content; SELECT * FROM f('x')"
    )
    async with environment() as env:
        record = await play(env, task(), submit(sql.replace("f('x')", "f WHERE f MATCH 'x'")))
    assert (record.reward, record.recoveries, record.phases[0].submissions[0].reason) == (0, [], "sql_error")


async def test_time_in_our_tools_is_not_the_agents():
    def slow_sql(episode):
        for _ in range(3):
            episode.step(execute(ENDLESS + "SELECT max(i) FROM n"))

    async def slow_agent(episode):
        await episode.step(execute("SELECT 1"))
        await asyncio.Event().wait()

    async with environment(turn_timeout_seconds=2, limits={"statement_timeout_seconds": 1}) as env:
        records = await asyncio.gather(*(run_many(env, [task()], agent) for agent in (slow_sql, slow_agent)))
    assert [record.stop_reason for [record] in records] == ["no_sql_submitted", "turn_timeout"]


@pytest.mark.parametrize("phase", [0, 1])
async def test_a_paused_worker_costs_no_reward(phase):
    two, earlier = two_phases(), set(our_processes("bird-interact worker"))
    actions = submit("DELETE FROM repairs"), submit("SELECT 0")
    async with environment(limits={"statement_timeout_seconds": 1, "test_timeout_seconds": 1}) as env:
        await env.check(two)
        async with await env.open(two) as episode:
            for number, action in enumerate(actions):
                for worker in set(our_processes("bird-interact worker")) - earlier if number == phase else ():
                    with contextlib.suppress(psutil.Error):
                        worker.suspend()
                await episode.step(action)
            record = await episode.finish()
    assert (record.reward, record.solution_errors) == (1, [])


async def test_a_timeout_does_not_mark_a_task_for_good(tmp_path):
    slow = tmp_path / "slow"
    slow.touch()
    flaky = two_phases(f"import os, time; time.sleep(60 * os.path.exists({str(slow)!r}))")
    async with environment(mask_broken_tasks=True, trust_test_cases=True, limits={"test_timeout_seconds": 1}) as env:
        record = await play(env, flaky)
        assert (record.reward, record.failure.is_final) == (None, False)
        slow.unlink()
        assert (await play(env, flaky, submit("SELECT 1"), submit(COUNT))).reward == 1


async def test_a_solution_that_runs_out_of_time_is_no_verdict():
    async with environment(limits={"statement_timeout_seconds": 0.3}) as env:
        record = await play(env, task(ENDLESS + "SELECT max(i) FROM n"), submit("SELECT 1"))
    assert (record.reward, "statement_timeout_seconds" in record.failure.message) == (None, True)


async def test_closing_during_a_submission_is_not_a_zero(tmp_path):
    begun = tmp_path / "begun"
    waiting = two_phases(f"import signal; open({str(begun)!r}, 'w'); signal.pause()")
    async with environment(trust_test_cases=True) as env:
        episode = await env.open(waiting)
        step = asyncio.create_task(episode.step(submit("SELECT 1")))
        await asyncio.to_thread(wait_for, begun.exists)
        await episode.close()
        record = await episode.finish()
    assert (record.reward, record.stop_reason, (await step).done) == (None, "interrupted", True)


async def test_many_episodes_that_close_at_once_start_no_more_workers():
    earlier = set(our_processes("bird-interact worker"))
    async with environment(limits={"parallel_statements": 2}) as env:
        episodes = [await env.open(task("SELECT 1", follow_up={"query": "More.", "sol_sql": COUNT})) for _ in range(24)]
        for episode in episodes:
            await episode.step(submit("CREATE TABLE IF NOT EXISTS t (a); SELECT 1"))
        await asyncio.gather(*(episode.close() for episode in episodes))
        assert 1 <= len(set(our_processes("bird-interact worker")) - earlier) <= 2


async def test_a_copy_cannot_grow_without_end(env):
    record = await play(env, task(), submit(f"CREATE TABLE big AS {ENDLESS} SELECT i, '{'x' * 500}' AS t FROM n"))
    assert (record.reward, record.phases[0].submissions[0].reason) == (0, "sql_error")


@pytest.mark.parametrize("test_writes", ["", "; execute_queries('DELETE FROM t', db_name, conn)"])
async def test_phase_two_sees_what_phase_one_was_graded_on(env, tmp_path, test_writes):
    seen = tmp_path / "seen"
    check = f"open({str(seen)!r}, 'w').write(str(execute_queries('SELECT r FROM t', db_name, conn)[0][0][0]))"
    answer = "CREATE TABLE t AS SELECT CAST(random() AS text) AS r"
    trusting = environment(engine=env.settings.engine, trust_test_cases=True)
    async with trusting, await trusting.open(two_phases(check + test_writes)) as episode:
        await episode.step(submit(answer))
        assert (await episode.step(execute("SELECT r FROM t"))).text.splitlines()[2] == seen.read_text()


@postgres
@pytest.mark.parametrize(
    ("sql", "error"),
    [
        (
            "DO $$ BEGIN FOR i IN 1..900000 LOOP EXECUTE 'CREATE VIEW v' || i || ' AS SELECT'; END LOOP; END $$",
            "may not",
        ),
        ("SELECT count(*) FROM (SELECT g FROM generate_series(1, 90000000) g ORDER BY 1 DESC) s", "temp_file_limit"),
    ],
)
async def test_locks_and_temporary_files_are_bounded(pg, sql, error):
    hog, other = await asyncio.gather(play(pg, task(), submit(sql)), play(pg, task(COUNT), submit(COUNT)))
    assert (hog.reward, error in hog.tool_calls[0].output, other.reward) == (0, True, 1)


@postgres
async def test_advisory_locks_are_always_free_and_take_no_room(pg):
    many = (
        "SELECT count(pg_advisory_lock(g)), bool_and(pg_try_advisory_xact_lock(1, g)) FROM generate_series(1, 99999) g"
    )
    assert cell((await play(pg, task(), execute(many))).tool_calls[0]) == "99999 | True"


@postgres
@pytest.mark.parametrize(
    ("sql", "probe"),
    [
        ("ALTER ROLE CURRENT_USER SET application_name = 'note'; COMMIT", "SELECT count(rolconfig) FROM pg_roles"),
        ("DO $$ BEGIN EXECUTE 'SET a.' || 'b = 1'; END $$", "SELECT current_setting('a.b', true) IS NULL"),
        ("SELECT U&\"set\\005fconfig\"('a.c', '1', false)", "SELECT current_setting('a.c', true) IS NULL"),
        ("SELECT setseed(0.5)", "SELECT random() IN (0.9851677175347999, 0.2499104186659835)"),
        (
            "INSERT INTO repairs SELECT r.repair_id + 100 * g, bike_id, repaired_on, part, cost "
            "FROM repairs r, generate_series(1, 200) g; CREATE INDEX ON repairs (part)",
            "SELECT reltuples, relpages, pg_table_size(oid) / 32768 FROM pg_class WHERE relname = 'repairs'",
        ),
    ],
)
async def test_nothing_is_left_behind(pg, sql, probe):
    async def look():
        record = await play(pg, two_phases(), execute(probe), submit("DELETE FROM repairs WHERE false"), execute(probe))
        return cell(record.tool_calls[0]), cell(record.tool_calls[2])

    before = await look()
    record = await play(pg, task(), execute(sql), submit(sql))
    assert "does not exist" not in record.tool_calls[1].output
    assert await look() == before


@postgres
async def test_a_timeout_that_fires_late_is_still_the_answers_own(pg):
    cursor = "DECLARE c CURSOR FOR SELECT md5(repeat('x', 20000000) || random())"
    sql = f"SELECT pg_sleep(1.1); {cursor}; SET statement_timeout = 5; MOVE 1 IN c; SELECT 1"
    assert (await play(pg, task(), submit(sql))).reward == 0


@pytest.mark.postgres
async def test_sql_cannot_pass_its_own_timeout_off_as_a_cancellation(pg):
    sql = "SET statement_timeout = 1200; DO $$ BEGIN PERFORM pg_sleep(5), 'user request'; END $$"
    assert (await play(pg, task(), execute(sql))).outcome == "scored"


@postgres
async def test_a_solution_whose_backend_is_killed_twice_is_no_verdict_and_is_not_remembered():
    def running_it():
        return holding("SELECT", our_processes("postgres:"))

    def kill_twice():
        for _ in range(2):
            wait_for(lambda: running_it() and time.sleep(0.3) is None and running_it())[0].kill()

    slow = task("SELECT 7 FROM pg_sleep(2)")
    async with environment(engine="postgres") as env:
        await env.database("bikeshare")
        record, _ = await asyncio.gather(play(env, slow, submit("SELECT 7")), asyncio.to_thread(kill_twice))
        assert record.reward is None
        assert (await play(env, slow, submit("SELECT 7"))).reward == 1


@pytest.mark.parametrize("values", ["(0.7), (0.8), (0.9)", "(1000), (0.1), (0.2), (0.3)"])
async def test_rounding_that_loses_most_values_is_no_formatting(values):
    query = f"WITH t(v) AS (VALUES {values}) SELECT {{}} FROM t"
    async with environment(grader="semantic") as env:
        assert (await play(env, task(query.format("v")), submit(query.format("round(v)")))).reward == 0
