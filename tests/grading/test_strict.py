"""The strict grader on queries: twins that tell, twins that are fair, and their evidence."""

import asyncio
import json
import sqlite3
import subprocess

import psutil
import pytest
from support.helpers import (
    ENGINES,
    EXAMPLE,
    IN_DOCKER,
    cli,
    environment,
    named,
    of_each,
    our_processes,
    play,
    read_lines,
    row,
    submit,
    task,
    write_lines,
)
from support.school import SCHOOL, school_folder

from bird_interact.grading.twins.making import Case
from bird_interact.grading.verdicts import Stage


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return school_folder(tmp_path_factory.mktemp("strict"))


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, folder):
    async with environment(folder, engine=request.param, grader="strict") as opened:
        yield opened


def at_school(solution, **fields):
    return task(solution, selected_database="school", **fields)


async def submission(env, solution, answer, **fields):
    record = await play(env, at_school(solution, **fields), submit(answer))
    assert record.outcome == "scored", record.failure
    return record.phases[0].submissions[0]


OLDER = "SELECT name FROM pupils WHERE age > 15"
JOINED = "FROM pupils p JOIN marks m ON m.pupil = p.id"
LUCKY = {
    "copied": (OLDER, "VALUES ('Kyle'), ('Noor'), ('Omar'), ('Sven')"),
    "copied ids": (OLDER, "SELECT name FROM pupils WHERE id IN (1, 4, 5, 8)"),
    "copied lookup": ("SELECT age FROM pupils WHERE name = 'Kyle'", "SELECT 17"),
    "copied zero": ("SELECT count(*) FROM pupils WHERE name = 'Zed'", "SELECT 0"),
    "copied zero of a misspelt value": (
        "SELECT count(*) FROM pupils WHERE name = 'kyle'",
        "SELECT 0 FROM clubs LIMIT 1",
    ),
    "boundary": (OLDER, "SELECT name FROM pupils WHERE age >= 15"),
    "dropped filter": (f"{OLDER} AND height < 200", OLDER),
    "swapped column": ("SELECT count(*) FROM friends WHERE one = 2", "SELECT count(*) FROM friends WHERE other = 2"),
    "childless parent": (
        "SELECT c.title, count(p.id) FROM clubs c LEFT JOIN pupils p ON p.club = c.code GROUP BY c.title",
        "SELECT c.title, count(p.id) FROM clubs c JOIN pupils p ON p.club = c.code GROUP BY c.title",
    ),
    "AND for OR": (f"{OLDER} OR height > 185", OLDER),
    "computed": ("SELECT name FROM pupils WHERE height / age > 9", "SELECT name FROM pupils WHERE height / age > 9.2"),
    "date": (
        "SELECT count(*) FROM marks WHERE day < '2024-03-01'",
        "SELECT count(*) FROM marks WHERE day <= '2024-03-01'",
    ),
    "json": (
        "SELECT name FROM pupils WHERE CAST(notes ->> 'absences' AS integer) > 4",
        "SELECT name FROM pupils WHERE CAST(notes ->> 'absences' AS integer) >= 4",
    ),
    "aggregate": (
        f"SELECT p.name {JOINED} GROUP BY p.name HAVING count(*) > 3",
        f"SELECT p.name {JOINED} GROUP BY p.name HAVING count(*) >= 3",
    ),
}
FAIR = {
    "the one Kyle": (
        f"SELECT m.score {JOINED} WHERE p.name = 'Kyle'",
        "SELECT score FROM marks WHERE pupil = (SELECT id FROM pupils WHERE name = 'Kyle')",
    ),
    "a key looked up": (f"SELECT m.score {JOINED} WHERE p.name = 'Kyle'", "SELECT score FROM marks WHERE pupil = 1"),
    "no nulls": (
        "SELECT club, count(*) FROM pupils GROUP BY club",
        "SELECT club, count(age) FROM pupils GROUP BY club",
    ),
    "unique": (f"SELECT p.name, max(score) {JOINED} GROUP BY p.id", f"SELECT name, max(score) {JOINED} GROUP BY name"),
    "undeclared reference": ("SELECT avg(age) FROM pupils", "SELECT avg(age) FROM pupils JOIN clubs ON code = club"),
    "fixed set": ("SELECT count(*) FROM marks WHERE term >= 2", "SELECT count(*) FROM marks WHERE term IN (2, 3)"),
    "check": ("SELECT count(*) FROM marks WHERE score >= 100", "SELECT count(*) FROM marks WHERE score = 100"),
    "a tie at the top": (
        "SELECT id FROM marks WHERE score = (SELECT max(score) FROM marks)",
        "SELECT id FROM marks ORDER BY score DESC LIMIT 1",
    ),
    "rounding": (
        "SELECT club, avg(height) FROM pupils GROUP BY 1",
        "SELECT club, round(avg(height), 1) FROM pupils GROUP BY 1",
    ),
    "several statements": (OLDER, f"CREATE TEMP TABLE older AS {OLDER}; SELECT * FROM older"),
}


@pytest.mark.parametrize("name", LUCKY)
async def test_an_answer_that_is_right_by_luck_is_refused(env, name):
    refused = await submission(env, *LUCKY[name])
    assert refused.reason == "wrong_on_twin", refused.detail
    assert (await submission(env, LUCKY[name][0], LUCKY[name][0])).passed


@pytest.mark.parametrize("name", FAIR)
async def test_an_answer_that_rests_on_the_rules_of_the_data_passes(env, name):
    passed = await submission(env, *FAIR[name])
    assert (passed.reason, passed.detail) == ("passed", "")


async def test_an_edge_that_the_request_puts_elsewhere_is_left_open(env):
    solution, answer = LUCKY["boundary"]
    assert (await submission(env, solution, answer, amb_user_query="Who is at least 15?")).passed
    assert not (await submission(env, solution, LUCKY["copied"][1], amb_user_query="Who is at least 15?")).passed


async def test_the_agent_learns_nothing_of_a_twin(env):
    overflow = "abs(-9223372036854775807 - (SELECT CASE WHEN sum(age) = 117 THEN 0 ELSE 1 END FROM pupils))"
    answers = "SELECT 'nobody'", LUCKY["copied"][1], f"{OLDER} AND {overflow} > 0"
    records = [await play(env, at_school(OLDER), submit(sql)) for sql in answers]
    assert [record.phases[0].submissions[0].reason for record in records] == ["wrong_rows", *["wrong_on_twin"] * 2]
    assert "the answer fails" in records[2].phases[0].submissions[0].detail
    assert len({(record.tool_calls[0].output, record.tool_calls[0].is_error) for record in records}) == 1


async def test_a_solution_that_no_twin_decides_is_judged_on_the_real_data_and_says_so(env):
    passed = await submission(env, "SELECT 1 FROM clubs LIMIT 1", "SELECT 1")
    assert passed.passed
    assert "real data alone" in passed.detail


async def test_a_follow_up_is_judged_on_twins_after_the_accepted_write(env):
    follow_up = {"query": "How many?", "sol_sql": "SELECT count(*) FROM marks"}
    two = at_school("DELETE FROM marks WHERE score < 50", category="Management", follow_up=follow_up)
    first = submit("DELETE FROM marks WHERE NOT score >= 50")
    assert (await play(env, two, first, submit("SELECT count(id) FROM marks"))).reward == 1
    copied = await play(env, two, first, submit("SELECT 10"))
    assert (copied.reward, copied.phases[1].submissions[0].reason) == (0.7, "wrong_on_twin")


@pytest.mark.parametrize("name", [*LUCKY])
async def test_twins_keep_the_rules_of_the_data(env, name):
    one = at_school(LUCKY[name][0])
    workspace = await env.workspace(one)
    real = sqlite3.connect(":memory:")
    real.executescript(SCHOOL)
    for draft in await env.grader("strict").twins.drafts(Case(workspace, Stage.first(one), one)):
        tables = {table.name.strip('"'): table.rows for table in draft.twin.tables}
        pupils, marks = tables.get("pupils", ()), tables.get("marks", ())
        for table, rows in tables.items():
            facts = {str(cells[0]): str(cells[1]) for cells in real.execute(f"SELECT * FROM {table}")}
            assert table == "friends" or all(facts.get(str(cells[0]), str(cells[1])) == str(cells[1]) for cells in rows)
        assert len({cells[1] for cells in pupils}) == len({cells[0] for cells in pupils}) == len(pupils)
        assert {cells[4] for cells in pupils} <= {cells[0] for cells in tables.get("clubs", ())}
        assert {str(cells[1]) for cells in marks} <= {str(cells[0]) for cells in pupils}
        assert {int(cells[2]) for cells in marks} <= {1, 2, 3}
        assert None not in [cell for cells in pupils for cell in cells]
    await workspace.close()


async def test_the_evidence_is_small_and_replays(env, folder, tmp_path):
    evidence = (await submission(env, *LUCKY["boundary"])).evidence
    assert evidence.count("\n  (") <= 3
    if env.settings.engine == "sqlite":
        connection = sqlite3.connect(":memory:", isolation_level=None)
        connection.executescript(SCHOOL)
        results = [connection.execute(text).fetchall() for text in evidence.split(";\n")]
        assert len([rows for rows in results if rows]) == 1  # the answer's, and not the solution's
        assert connection.execute("SELECT count(*) FROM pupils").fetchall() == [(8,)]
        return
    from support.helpers import users_postgres

    with users_postgres() as dsn:
        command = ["psql", dsn, "-qtA", "-v", "ON_ERROR_STOP=1"]
        done = subprocess.run(
            command, input=f"{SCHOOL}{evidence}SELECT count(*) FROM pupils", capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[1:] == ["8"]


@pytest.mark.parametrize("engine", ENGINES)
async def test_verdicts_and_evidence_are_the_same_on_every_run_and_at_any_concurrency(
    engine, folder, tmp_path, monkeypatch
):
    pairs, found = [*LUCKY.values(), *FAIR.values()][::4], []
    tmp_path.chmod(0o755)
    for cache, is_at_once in (("a", False), ("b", True), ("a", True)):
        monkeypatch.setattr("bird_interact.grading.twins.store.twins_folder", lambda name=cache: tmp_path / name)
        async with environment(folder, engine=engine, grader="strict") as env:
            if is_at_once:
                found.append((await asyncio.gather(*(submission(env, *pair) for pair in pairs[::-1])))[::-1])
            else:
                found.append([await submission(env, *pair) for pair in pairs])
    assert found[0] == found[1] == found[2]
    files = [{file.name: file.read_bytes() for file in (tmp_path / cache).iterdir()} for cache in "ab"]
    assert files[0] == files[1] != {}


async def test_a_damaged_file_of_twins_is_made_anew(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("bird_interact.grading.twins.store.twins_folder", lambda: tmp_path)
    for damage in ("", "[]", '{"twins": [{"rows": [1]}]}', None):
        async with environment(folder, engine="sqlite", grader="strict") as env:
            assert (await submission(env, *LUCKY["copied"])).reason == "wrong_on_twin"
        [file] = tmp_path.iterdir()
        assert json.loads(file.read_text())["format_version"] == 15
        file.write_text(damage or "")


@pytest.mark.postgres
async def test_a_full_shelf_is_replaced(folder, monkeypatch):
    monkeypatch.setattr("bird_interact.engines.postgres.twin_database._MOST_BYTES", 1)
    async with environment(folder, engine="postgres", grader="strict") as env:
        found = await asyncio.gather(*(submission(env, OLDER, OLDER) for _ in range(3)))
    assert [(item.reason, item.detail) for item in found] == [("passed", "")] * 3


@pytest.mark.docker
@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
async def test_twins_in_containers(folder, engine):
    async with environment(folder, engine=engine, grader="strict", **IN_DOCKER) as env:
        assert (await submission(env, *LUCKY["boundary"])).reason == "wrong_on_twin"
        assert (await submission(env, *FAIR["unique"])).passed
        answers = "DELETE FROM marks WHERE score <= 50", "DELETE FROM marks WHERE 50 > score"
        found = [
            await submission(env, "DELETE FROM marks WHERE score < 50", sql, category="Management") for sql in answers
        ]
        assert [item.reason for item in found] == ["wrong_on_twin", "passed"]


def test_regrading_shows_which_passes_were_luck_and_an_export_keeps_the_evidence_back(folder, tmp_path):
    tasks = write_lines(tmp_path / "t.jsonl", [row(OLDER, selected_database="school")])
    lines = [{"task_id": "t", "actions": [{"tool": "submit", "arguments": {"sql": sql}}]} for sql in LUCKY["boundary"]]
    flags = "--tasks", tasks, "--databases", folder, "--engine", "sqlite", "--grader", "official"
    cli("run", *flags, "--agent", f"script:{write_lines(tmp_path / 's.jsonl', lines)}", "--out", tmp_path / "r")
    assert "wrong_on_twin" in cli("regrade", tmp_path / "r", "--grader", "strict").stdout
    records = {line["repeat"]: line for line in read_lines(tmp_path / "r-strict" / "rollouts.jsonl")}
    assert [records[repeat]["reward"] for repeat in (0, 1)] == [1, 0]
    assert OLDER in records[1]["phases"][0]["submissions"][0]["evidence"]
    cli("view", tmp_path / "r-strict", "--export", tmp_path / "page.html")
    assert "SAVEPOINT twin" not in (tmp_path / "page.html").read_text()


def test_the_example_tasks_are_sound():
    result = json.loads(cli("validate", "--tasks", EXAMPLE, "--grader", "strict", "--json").stdout)
    assert len(result["sound"]) == 5
    assert "no_twin" not in [item["check"] for audit in result["tasks"] for item in audit["findings"]]


@pytest.mark.postgres
async def test_twins_outlive_a_crash_of_the_server(folder):
    async with environment(folder, engine="postgres", grader="strict") as env:
        before = set(our_processes("listen_addresses"))
        assert (await submission(env, *LUCKY["boundary"])).reason == "wrong_on_twin"
        [server] = named("postgres", set(our_processes("listen_addresses")) - before)
        of_each([server, *server.children()], psutil.Process.kill)
        found = [await submission(env, OLDER, sql) for sql in (LUCKY["copied"][1], OLDER)]
    assert [item.reason for item in found] == ["wrong_on_twin", "passed"]
