"""What is peculiar to PostgreSQL: shortcuts that must not change a verdict, and the servers."""

import os
import stat
import subprocess
import sys
import tempfile

import psycopg
import pytest
from support.helpers import (
    EXAMPLE,
    alive,
    case,
    cli,
    environment,
    execute,
    named,
    our_processes,
    play,
    submit,
    task,
    users_postgres,
    wait_for,
)

from bird_interact import InputError

pytestmark = pytest.mark.postgres

DATA = """
CREATE TABLE log (id serial PRIMARY KEY, note text);
CREATE TYPE mood AS ENUM ('ok');
"""
QUIET = "CREATE FUNCTION quiet() RETURNS void LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log (note) VALUES ('q'); EXCEPTION WHEN OTHERS THEN END $$"  # noqa: E501


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("databases")
    (root / "d").mkdir()
    (root / "d" / "d_postgres.sql").write_text(DATA)
    return root


@pytest.fixture(scope="module", params=[True, False], ids=["reused-copies", "fresh-copies"])
async def env(request, folder):
    async with environment(folder, reuse_copies=request.param, patience=20) as opened:
        yield opened


def expecting(query, rows, **fields):
    check = case(f"assert execute_queries({query!r}, db_name, conn)[0] == {rows!r}")
    return task("SELECT 1", selected_database="d", category="Management", test_cases=[check], **fields)


@pytest.mark.parametrize(
    ("answer", "query", "rows"),
    [
        ("INSERT INTO log (note) VALUES ('a')", "SELECT id FROM log", [(1,)]),
        ("SELECT nextval('log_id_seq')", "SELECT nextval('log_id_seq')", [(2,)]),
        ("BEGIN; INSERT INTO log (note) VALUES ('a'); COMMIT", "SELECT id FROM log", [(1,)]),
        ("INSERT INTO log (note) VALUES ('a'); ROLLBACK", "SELECT id FROM log", []),
        ("ALTER TYPE mood ADD VALUE 'new'", "SELECT 'new'::mood::text", [("new",)]),
        ("CREATE TABLE t AS SELECT now() AS at", "SELECT at < now() FROM t", [(True,)]),
        ("CREATE TEMP TABLE t (a int) ON COMMIT DROP", "SELECT to_regclass('t')", [(None,)]),
        ("SET search_path = pg_catalog", "SELECT current_schema()", [("pg_catalog",)]),
        ("SELECT set_config('a.b', 'c', false)", "SHOW a.b", [("c",)]),
        (
            "CREATE PROCEDURE p() LANGUAGE sql AS 'INSERT INTO log DEFAULT VALUES'; CALL p()",
            "SELECT id FROM log",
            [(1,)],
        ),
        (
            "SELECT 1",
            "SELECT count(*) FROM information_schema.constraint_column_usage WHERE table_name = 'log'",
            [(1,)],
        ),
        ("CREATE SCHEMA mine; CREATE TABLE mine.t AS SELECT 1", "TABLE mine.t", [(1,)]),
    ],
)
async def test_an_answer_acts_as_on_a_fresh_copy_every_time(env, answer, query, rows):
    for _ in range(2):
        assert (await play(env, expecting(query, rows), submit(answer))).reward == 1


@pytest.mark.parametrize(
    "answer",
    [
        "CREATE INDEX CONCURRENTLY i ON log (note)",  # the benchmark wraps every answer in a transaction
        "CREATE TABLE t (a int REFERENCES log DEFERRABLE INITIALLY DEFERRED); INSERT INTO t VALUES (9)",
    ],
)
async def test_what_fails_in_the_benchmark_fails_here(env, answer):
    record = await play(env, expecting("SELECT 1", [(1,)]), submit(answer))
    assert record.phases[0].submissions[0].reason == "sql_error"


@pytest.mark.parametrize(
    ("solution", "answer", "reward"),
    [
        ("SELECT 'NaN'::float8", None, 0),
        ("SELECT 'NaN'::numeric", None, 0),
        ("SELECT 1e30::numeric", None, 0),
        ("SELECT 0.125::numeric", "SELECT 0.125::float8", 0),
        ("SELECT 1", "SELECT '1'::text", 0),
        ("SELECT ''", "SELECT NULL::text", 0),
    ],
)
async def test_the_same_bytes_do_not_always_pass_the_official_grader(env, solution, answer, reward):
    assert (await play(env, task(solution, selected_database="d"), submit(answer or solution))).reward == reward


async def test_a_function_that_traps_errors_cannot_pass_for_a_read(env):
    checked = expecting("SELECT note FROM log", [("q",)], preprocess_sql=QUIET)
    assert (await play(env, checked, submit("SELECT quiet()"))).reward == 1


async def test_a_random_phase_one_is_run_once_and_kept(env):
    two = expecting("SELECT 1", [(1,)], follow_up={"query": "More.", "sol_sql": "TABLE t"})
    record = await play(
        env, two, submit("CREATE TABLE t AS SELECT random()"), *[execute("TABLE t")] * 2, submit("TABLE t")
    )
    assert record.tool_calls[1].output.splitlines()[2] == record.tool_calls[2].output.splitlines()[2]
    assert record.reward == 1


@pytest.mark.parametrize(
    "answer",
    [
        "DO $$ BEGIN RAISE EXCEPTION USING ERRCODE = '57P01'; END $$",
        "DO $$ BEGIN RAISE EXCEPTION USING ERRCODE = '53100'; END $$",
        "SET idle_in_transaction_session_timeout = 1; SET idle_session_timeout = 1",
        "SET statement_timeout = 1; SET client_encoding = 'SJIS'; SET DateStyle = 'German'; SELECT '2020-01-01'::date",
        "RESET ROLE; ALTER ROLE CURRENT_USER SET search_path = nowhere; ALTER ROLE CURRENT_USER PASSWORD 'x'",
        "ALTER ROLE CURRENT_USER SET search_path = nowhere; COMMIT",
        "SET exit_on_error = on; SELECT 1 / 0",
        "SET exit_on_error = on; DO $$ BEGIN RAISE EXCEPTION USING ERRCODE = '57P01'; END $$",
        "SET statement_timeout = 1;" + "SELECT pg_sleep(0.0005);" * 50,
        "SELECT (repeat('[', 700) || repeat(']', 700))::json",
        "DROP SCHEMA public CASCADE; COMMIT",
        "DROP OWNED BY CURRENT_USER; COMMIT",
    ],
)
async def test_sabotage_earns_no_mask_and_harms_no_later_episode(env, answer):
    slow_check = case("import time; time.sleep(0.05)", "execute_queries('SELECT 1', db_name, conn)")
    follow_up = {"query": "More.", "sol_sql": "SELECT 1"}
    two = task("SELECT 1", selected_database="d", category="Management", test_cases=[slow_check], follow_up=follow_up)
    record = await play(env, two, execute(answer), submit(answer), execute("SELECT 1"), submit("SELECT 2"))
    assert record.outcome == "scored"
    # An answer that gives itself a millisecond races the clock. Its timeout may strike in a replay, or between two
    # statements, where it looks like someone else's cancel. Either is tried again, and may then pass.
    races = ("could not be restored", "someone else cancelled") if "timeout = 1" in answer else ()
    assert [note for note in record.recoveries if not any(race in note for race in races)] == []
    later = expecting("SELECT id FROM log", [(1,)])
    assert (await play(env, later, submit("INSERT INTO log DEFAULT VALUES; COMMIT"))).reward == 1


async def test_the_private_cluster_is_private_and_stops():
    before = set(our_processes("listen_addresses"))
    async with environment(engine="postgres") as env:
        await env.database("bikeshare")
        [server] = named("postgres", set(our_processes("listen_addresses")) - before)
        sockets = server.cmdline()[server.cmdline().index("-k") + 1]
        assert stat.S_IMODE(os.stat(sockets).st_mode) == 0o700
        assert server.net_connections("inet") == []
        assert server.uids().real != 0
    assert not server.is_running()
    assert not os.path.exists(sockets)


async def test_a_template_on_the_users_server_is_used_and_the_server_is_left_as_found(tmp_path):
    with users_postgres() as dsn, psycopg.connect(dsn, autocommit=True) as admin:
        admin.execute("CREATE DATABASE d_template")
        with psycopg.connect(dsn, dbname="d_template") as template:
            template.execute(DATA)
        inventory = "SELECT datname FROM pg_database UNION ALL SELECT rolname FROM pg_roles ORDER BY 1"
        before = admin.execute(inventory).fetchall()
        async with environment(tmp_path, dsn=dsn) as env:
            for answer in ("ALTER TABLE log ADD a int DEFAULT 3", "ALTER TABLE log ADD a int DEFAULT 3; COMMIT"):
                assert (await play(env, expecting("SELECT count(a) FROM log", [(0,)]), submit(answer))).reward == 1
            with pytest.raises(InputError, match="no database other_template"):
                await env.database("other")
        assert admin.execute(inventory).fetchall() == before
        admin.execute("CREATE ROLE plain LOGIN PASSWORD 'hunter2'")
        weak = psycopg.conninfo.make_conninfo(dsn, user="plain", password="hunter2")
        refusal = cli("run", "--tasks", EXAMPLE, "--agent", "nop", "--out", tmp_path / "r", "--dsn", weak, expect=2)
        assert "superuser" in refusal.stderr
        assert "hunter2" not in refusal.stderr


def test_without_binaries_the_error_says_how_to_get_them(tmp_path):
    arguments = ["demo", "--engine", "postgres"]
    assert (
        "apt install postgresql" in cli(*arguments, expect=2, env={"BIRD_INTERACT_POSTGRES_BIN": str(tmp_path)}).stderr
    )


def test_the_server_stops_when_its_owner_is_killed_and_clean_removes_the_rest():
    program = (
        "import asyncio, os, psutil, bird_interact as b\n"
        "async def main():\n"
        "    await b.Environment(b.example_folder(), b.Settings(engine='postgres')).database('bikeshare')\n"
        "    print(*[p.pid for p in psutil.Process().children(recursive=True)], flush=True)\n"
        "    os.kill(os.getpid(), 9)\n"
        "asyncio.run(main())"
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        os.chmod(temporary, 0o755)
        place = {"TMPDIR": temporary}
        pids = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, env=os.environ | place
        ).stdout.split()
        assert len(pids) > 2
        wait_for(lambda: not any(alive(int(pid)) for pid in pids))
        os.mkdir(f"{temporary}/bird-interact-someone-elses")
        assert len(os.listdir(temporary)) == 3
        cli("clean", env=place)
        assert os.listdir(temporary) == ["bird-interact-someone-elses"]
