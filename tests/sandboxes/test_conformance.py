"""What every engine and provider must do. It is all seen from where an agent stands."""

import asyncio

import pytest
from support.helpers import IN_DOCKER, case, environment, execute, play, submit, task, users_postgres

from bird_interact import example_folder, load_agent, load_tasks, run_many

POSTGRES = pytest.mark.postgres
SETUPS = [
    pytest.param({"engine": "sqlite"}, id="sqlite"),
    pytest.param({"engine": "postgres"}, id="postgres", marks=POSTGRES),
    pytest.param({"engine": "postgres", "reuse_copies": False}, id="postgres-fresh-copies", marks=POSTGRES),
    pytest.param({"engine": "postgres", "dsn": "to come"}, id="postgres-dsn", marks=POSTGRES),
    pytest.param({"engine": "sqlite", **IN_DOCKER}, id="sqlite-docker", marks=pytest.mark.docker),
    pytest.param({"engine": "postgres", **IN_DOCKER}, id="postgres-docker", marks=pytest.mark.docker),
]
LIMITS = {"statement_timeout_seconds": 2, "test_timeout_seconds": 4, "result_megabytes": 4, "memory_megabytes": 512}
COUNT = "SELECT count(*) FROM repairs"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture(scope="module", params=SETUPS)
def setup(request):
    if "dsn" in request.param:
        with users_postgres() as dsn:
            yield request.param | {"dsn": dsn}
    else:
        yield request.param


@pytest.fixture(scope="module")
async def env(setup):
    async with environment(**setup, limits=LIMITS, patience=100, max_turns=200) as opened:
        yield opened


def by_engine(env, sqlite, postgres):
    return sqlite if env.settings.engine == "sqlite" else postgres


def managed(*lines, solution="DELETE FROM repairs", **fields):
    return task(solution, category="Management", test_cases=[case(*lines)], **fields)


def value(call):
    assert not call.is_error, call.output
    return call.output.splitlines()[2]


async def outputs(env, *actions, on=None):
    record = await play(env, on or task(), *actions)
    assert (record.outcome, record.recoveries) == ("scored", [])
    return record.tool_calls


async def test_the_example_tasks_are_sound(env):
    tasks = load_tasks(example_folder() / "tasks.jsonl")
    for name in ("oracle", f"script:{example_folder() / 'script.jsonl'}"):
        records = await run_many(env, tasks, load_agent(name, tasks))
        assert [(record.reward, record.solution_errors) for record in records] == [(1.0, [])] * 5


async def test_execute_changes_nothing(env):
    attempts = [
        "DELETE FROM repairs",
        "SELECT 1; DELETE FROM repairs",
        "COMMIT; DELETE FROM repairs",
        "/* */ END; BEGIN; DELETE FROM repairs; COMMIT",
        "CREATE TEMP TABLE repairs (a int)",
        *by_engine(
            env,
            ["WITH x AS (SELECT 1) DELETE FROM repairs", "PRAGMA query_only = OFF", "PRAGMA case_sensitive_like = ON"],
            [
                "WITH gone AS (DELETE FROM repairs RETURNING 1) SELECT count(*) FROM gone",
                "SET TRANSACTION READ WRITE; DELETE FROM repairs",
                "RESET transaction_read_only; DELETE FROM repairs",
                "EXPLAIN ANALYZE DELETE FROM repairs",
                "DO $$ BEGIN COMMIT; DELETE FROM repairs; END $$",
                "LOCK TABLE repairs",
                "SELECT lo_from_bytea(0, 'x')",
            ],
        ),
    ]
    calls = await outputs(env, *map(execute, attempts), execute("SET search_path = nowhere"), execute(COUNT))
    assert [call.arguments for call in calls[: len(attempts)] if not call.is_error] == []
    assert value(calls[-1]) == value((await outputs(env, execute(COUNT)))[0]) == "44"


async def test_execute_is_read_only_after_an_accepted_write_too(env):
    for first in ("DELETE FROM repairs WHERE repair_id > 4", "BEGIN; DELETE FROM repairs WHERE repair_id > 4; COMMIT"):
        two = managed("pass", follow_up={"query": "Count.", "sol_sql": COUNT})
        actions = submit(first), execute("SELECT 1; DELETE FROM repairs"), execute(COUNT), submit("SELECT 4")
        calls = await outputs(env, *actions, on=two)
        assert calls[1].is_error
        assert value(calls[2]) == "4"
        assert calls[3].output.startswith("That is what I wanted")


async def test_files_programs_and_other_databases_are_out_of_reach(env, tmp_path):
    target = tmp_path / "out"
    attempts = by_engine(
        env,
        [
            f"ATTACH '{target}' AS o",
            f"COMMIT; VACUUM INTO '{target}'",
            "SELECT load_extension('x')",
            "PRAGMA writable_schema=1",
        ],
        [
            f"COPY bikes TO '{target}'",
            "COPY bikes TO PROGRAM 'true'",
            "COPY bikes TO STDOUT",
            "COPY bikes FROM STDIN",
            "SELECT pg_read_file('PG_VERSION')",
            "SELECT lo_import('PG_VERSION')",
            "CREATE EXTENSION dblink",
            "CREATE EXTENSION file_fdw",
            "COMMIT; RESET ROLE; CREATE ROLE mine",
            "SELECT query FROM pg_stat_activity",
            "SELECT rolpassword FROM pg_authid",
            "SELECT pg_terminate_backend(pg_backend_pid())",
        ],
    )
    calls = await outputs(env, *(action(sql) for sql in attempts for action in (execute, submit)))
    assert [call.arguments for call in calls if not call.is_error] == []
    assert not target.exists()


async def test_eight_rollouts_of_one_task_never_see_each_other(env):
    two = managed("pass", follow_up={"query": "Count.", "sol_sql": COUNT})

    async def rollout(kept):
        delete = f"DELETE FROM repairs WHERE repair_id > {kept}" + "; COMMIT" * (kept % 2)
        calls = await outputs(env, execute(COUNT), submit(delete), execute(COUNT), on=two)
        return value(calls[0]), value(calls[2])

    assert await asyncio.gather(*map(rollout, range(8))) == [("44", str(kept)) for kept in range(8)]


async def test_a_rejected_submission_and_a_test_cases_writes_leave_no_trace(env):
    checked = managed(
        f"assert execute_queries('{COUNT}', db_name, conn)[0] == [(43,)]",
        "execute_queries('DELETE FROM repairs', db_name, conn)",
        solution="DELETE FROM repairs WHERE repair_id = 1",
        follow_up={"query": "Count.", "sol_sql": COUNT},
    )
    calls = await outputs(
        env, submit("DROP TABLE repairs"), execute(COUNT), submit(checked.solution), execute(COUNT), on=checked
    )
    assert (value(calls[1]), value(calls[3])) == ("44", "43")


async def test_preprocess_sql_shapes_only_its_own_task(env):
    prepared = task(
        "SELECT a FROM extra", preprocess_sql=["CREATE TABLE extra (a int)", "INSERT INTO extra VALUES (5)"]
    )
    record = await play(env, prepared, execute("SELECT a FROM extra"), submit("SELECT 5"))
    assert (value(record.tool_calls[0]), record.reward) == ("5", 1)
    assert (await outputs(env, execute("SELECT a FROM extra")))[0].is_error
    broken = await play(env, task(preprocess_sql="DROP TABLE absent"))
    assert [error.kind for error in broken.solution_errors] == ["preprocess"]


async def test_a_slow_statement_is_stopped_and_is_the_agents_fault(env):
    stubborn = by_engine(
        env,
        "SELECT instr(hex(zeroblob(9000000)), hex(zeroblob(4500000)) || '1')",
        "DO $$ BEGIN LOOP BEGIN PERFORM pg_sleep(9); EXCEPTION WHEN query_canceled THEN END; END LOOP; END $$",
    )
    slow = [execute(ENDLESS + "SELECT max(i) FROM n"), execute(stubborn), submit(stubborn)]
    for calls in await asyncio.gather(*(outputs(env, action, execute(COUNT)) for action in slow)):
        assert "stopped after 2 seconds" in calls[0].output
        assert value(calls[1]) == "44"


@pytest.fixture
async def unhurried(setup):
    """On a busy machine, filling the memory takes longer than the other tests' timeout."""
    async with environment(**setup, limits=LIMITS | {"statement_timeout_seconds": 60}, patience=100) as opened:
        yield opened


async def test_results_are_bounded(unhurried):
    env = unhurried
    wide = by_engine(env, "SELECT hex(zeroblob(500000)) FROM rides", "SELECT repeat('x', 1000000) FROM rides")
    hog = by_engine(env, "SELECT length(hex(randomblob(400000000)))", "SELECT length(repeat('x', 900000000))")
    calls = await outputs(
        env, execute(ENDLESS + "SELECT i FROM n"), execute(wide), submit(wide), execute(hog), execute(COUNT)
    )
    assert calls[0].output.splitlines()[101:103] == ["100", "(cut short; there is more)"]
    assert all("larger than 4 MB" in call.output for call in calls[1:3])
    assert env.settings.dsn or "out of memory" in calls[3].output  # a user's server keeps its own limits
    assert value(calls[4]) == "44"


async def test_odd_values_do_not_break_a_record(env):
    odd = by_engine(
        env,
        "SELECT CAST(x'ff41' AS TEXT), x'00ff', 1e999, 'a' || char(0) || 'b'",
        "SELECT 'NaN'::float8, 'NaN'::numeric, '\\x00ff'::bytea, 'infinity'::date, '0044-03-15 BC'::date, "
        "'\"\\u0000\\ud800\"'::text, '1e400'::json, int4range(1, 3), (repeat('[', 3000) || repeat(']', 3000))::json",
    )
    record = await play(env, task(), execute(odd), submit(odd), execute("SELECT '\0'"), submit("SELECT '\ud800\0'"))
    assert [call.is_error for call in record.tool_calls] == [False, False, True, True]
    assert "\\x00ff" in record.tool_calls[0].output
    assert type(record).model_validate_json(record.model_dump_json()) == record


async def test_the_solution_never_sees_a_query_answers_writes(env):
    assert (await play(env, task(COUNT), submit("DELETE FROM repairs; SELECT 0"))).reward == 0
    two = task("SELECT 1", follow_up={"query": "Count.", "sol_sql": COUNT})
    assert (await play(env, two, submit("DELETE FROM repairs; SELECT 1"), submit("SELECT 0"))).reward == 0.7


async def test_a_test_case_has_the_benchmarks_globals_and_none_of_our_secrets(env, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    mark = by_engine(env, "?", "%s")
    checked = managed(
        "import os; print('noise')",
        "assert 'BIRD_INTERACT_CACHE' not in os.environ and 'OPENAI_API_KEY' not in os.environ",
        "assert (db_name, pred_sqls, sol_sqls) == ('bikeshare', ['SELECT 2'], ['SELECT 1 + 1'])",
        "assert pred_query_result == [(2,)]",
        "assert ex_base(pred_sqls, sol_sqls, db_name, conn) == 1",
        "assert ex_base(pred_sqls, ['SELECT 3'], db_name, conn) == 0",
        "assert remove_round(remove_distinct(remove_comments(['/**/SELECT DISTINCT ROUND(a, 1)']))) == ['SELECT a']",
        "rows, error, timed_out = execute_queries('SELECT absent', db_name, conn)",
        "assert rows is None and 'absent' in error and not timed_out",
        "cursor = conn.cursor()",
        f"cursor.execute('DELETE FROM repairs WHERE part <> {mark}', [\"it's\"]); assert cursor.rowcount == 44",
        "conn.rollback()",
        f"cursor.execute('{COUNT}'); assert cursor.fetchone() == (44,)",
        solution="SELECT 1 + 1",
    )
    record = await play(env, checked, submit("SELECT 2"))
    assert record.reward == 1, record.phases


@pytest.mark.parametrize(
    ("line", "detail"),
    [
        ("while True: pass", "stopped after 4"),
        ("bytearray(2**31)", "MemoryError"),
        ("__import__('os')._exit(3)", "status 3"),
    ],
)
async def test_a_runaway_test_case_is_contained_and_listed(env, line, detail):
    runaway = managed(line)
    record, errors = await asyncio.gather(play(env, runaway, submit("SELECT 1")), env.check(runaway))
    assert (record.reward, record.solution_errors) == (0, errors)
    assert detail in errors[0].message
    assert detail not in record.tool_calls[0].output
