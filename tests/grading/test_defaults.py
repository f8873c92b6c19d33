"""Which grader a task gets when none is named, and tasks as teams write them."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import (
    ALIEN,
    ENGINES,
    EXAMPLE,
    ROOT,
    SHARED,
    cli,
    default_environment,
    play,
    read_lines,
    row,
    submit,
    task,
    write_lines,
)

from bird_interact import InputError, Settings, load_tasks
from bird_interact.audits.tasks import Auditor
from bird_interact.datasets.tasks import list_tasks
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.lexer import has_outer_order
from bird_interact.trainers import TaskSource

FORGED = ROOT / "tests" / "samples" / "forged-v1" / "tasks.jsonl"
DATA = "--databases", EXAMPLE.parent, "--engine", "sqlite"
LABELLED = {"critical_ambiguity": [{"term": "big", "type": "semantic_ambiguity"}]}
ANSWERED = {"critical_ambiguity": [{"term": "big", "type": "semantic_ambiguity", "answer": "Over 3."}]}
BY_MODEL = "SELECT model, sum(bike_id) FROM bikes GROUP BY model"


@pytest.mark.parametrize(
    ("fields", "named", "grader"),
    [
        ({}, None, "strict"),
        ({"selected_database": "alien", "high_level": False}, None, "official"),
        ({"selected_database": "solar_panel", "user_query_ambiguity": LABELLED}, None, "official"),
        ({"selected_database": "alien"}, None, "strict"),
        ({"selected_database": "alien", "user_query_ambiguity": ANSWERED}, None, "strict"),
        ({"high_level": True, "user_query_ambiguity": LABELLED}, None, "strict"),
        ({"grader": "Semantic"}, None, "semantic"),
        ({"selected_database": "alien", "high_level": True, "grader": "strict"}, None, "strict"),
        ({"grader": "semantic"}, "official", "official"),
    ],
)
def test_the_rule(fields, named, grader):
    assert Settings(grader=named).grader_of(task(**fields)) == grader


@pytest.mark.shared
def test_every_published_task_gets_the_official_grader_and_no_other_does():
    data = SHARED / "data"
    published = [ALIEN, *data.glob("**/mini_interact.jsonl")]
    others = [EXAMPLE, FORGED, SHARED / "cases" / "tasks.jsonl", *data.glob("**/tasks.jsonl")]
    for files, grader in ((published, "official"), (others, "strict")):
        assert {Settings().grader_of(each) for file in files for each in list_tasks(file)} == {grader}


def test_a_task_file_cannot_name_code_as_its_grader(tmp_path):
    with pytest.raises(InputError, match="line 1: grader: must be one of official, semantic, strict"):
        load_tasks(write_lines(tmp_path / "t.jsonl", [row(grader="theirs.py:grade")]))


def test_the_teacher_earns_everything_on_a_stored_forged_set(tmp_path):
    done = cli("run", "--tasks", FORGED, "--agent", "teacher", "--out", tmp_path / "r")
    assert {(line["grader"], line["reward"]) for line in read_lines(tmp_path / "r" / "rollouts.jsonl")} == {
        ("strict", 1)
    }
    assert json.loads((tmp_path / "r" / "run.json").read_text())["settings"]["grader"] == "strict"
    assert "Grader strict" in " ".join(done.stdout.split())


def test_tasks_of_one_run_may_have_different_graders(tmp_path):
    rows = [row(instance_id="a"), row(instance_id="b", grader="semantic")]
    copied = [{"task_id": name, "actions": [{"tool": "submit", "arguments": {"sql": "SELECT 24"}}]} for name in "ab"]
    tasks, script = write_lines(tmp_path / "t.jsonl", rows), write_lines(tmp_path / "s.jsonl", copied)
    done = cli("run", "--tasks", tasks, *DATA, "--agent", f"script:{script}", "--out", tmp_path / "r", "--json")
    assert json.loads(done.stdout)["grader"] == "semantic and strict"
    lines = read_lines(tmp_path / "r" / "rollouts.jsonl")
    assert {line["task_id"]: (line["grader"], line["reward"]) for line in lines} == {
        "a": ("strict", 0),
        "b": ("semantic", 1),
    }
    cli("resume", tmp_path / "r")
    assert "grader" in cli("resume", tmp_path / "r", "--grader", "strict", expect=2).stderr


def test_a_stored_run_goes_on_under_its_grader(tmp_path, model_server):
    run = shutil.copytree(ROOT / "tests" / "samples" / "run-v1", tmp_path / "r")
    manifest = json.loads((run / "run.json").read_text())
    write_lines(run / "rollouts.jsonl", read_lines(run / "rollouts.jsonl")[:1])
    model_server.policy = lambda _: "I give up."
    models = "--base-url", model_server.url, "--user-base-url", model_server.url
    cli("resume", run, "--tasks", EXAMPLE, "--databases", EXAMPLE.parent, *models)
    lines = read_lines(run / "rollouts.jsonl")
    assert (len(lines), {line["grader"] for line in lines}) == (manifest["episodes"], {"official"})


async def test_a_snapshot_goes_on_under_its_grader_but_cannot_name_code():
    async with default_environment(engine="sqlite", grader="semantic") as env, await env.open(task()) as episode:
        snapshot = episode.snapshot()
    async with default_environment(engine="sqlite") as env:
        async with await env.restore(snapshot, task()) as episode:
            await episode.step(submit("SELECT 24"))
            record = await episode.finish()
        assert (record.grader, record.reward) == ("semantic", 1)
        with pytest.raises(InputError, match="use that setting"):
            await env.restore(snapshot.replace('"semantic"', '"theirs.py:grade"'), task())


@pytest.mark.parametrize("settings", [None, Settings(grader=None), {"patience": 1}])
def test_trainers_keep_strict_whatever_a_task_names(tmp_path, settings):
    tasks = write_lines(tmp_path / "t.jsonl", [row(grader="official")])
    with TaskSource(tasks, settings, databases=EXAMPLE.parent) as source:
        assert source.settings.grader_of(load_tasks(tasks)[0]) == "strict"


@pytest.mark.parametrize(
    ("sql", "is_ordered"),
    [
        ("SELECT a FROM t ORDER BY a", True),
        ("select a from t\norder /* best first */\n by 1 desc limit 3", True),
        ("WITH c AS (SELECT a FROM t) SELECT a FROM c UNION SELECT 1 ORDER BY(a)", True),
        ("((SELECT a FROM t ORDER BY a))", True),
        ("(SELECT a FROM t) ORDER BY a", True),
        ("(SELECT a FROM t ORDER BY a) LIMIT 3", True),
        ("SELECT a FROM t ORDER BY a FOR UPDATE", True),
        ("(SELECT a FROM t ORDER BY a LIMIT 1) UNION (SELECT 1)", False),
        ("SELECT rank() OVER (ORDER BY a), string_agg(b, ',' ORDER BY b) FROM t", False),
        ("WITH c AS (SELECT a FROM t ORDER BY a) SELECT a FROM c", False),
        ("SELECT 'order by', \"order by\", $$ order by $$ FROM t -- order by a", False),
        ("CREATE VIEW v AS SELECT a FROM t ORDER BY a", False),
        ("INSERT INTO u SELECT a FROM t ORDER BY a RETURNING a", False),
    ],
)
def test_only_a_querys_outer_order_counts(sql, is_ordered):
    assert has_outer_order(sql, POSTGRES) == is_ordered


@given(st.lists(st.sampled_from(["(", ")", "order by", "'", "a", "--", "\n", "select"]), max_size=12))
def test_any_text_has_an_order_or_none_and_a_subquery_hides_it(parts):
    text = " ".join(parts)
    assert has_outer_order(text, SQLITE) <= ("order by" in text)
    if not {"(", ")", "'", "--"} & set(parts):
        assert not has_outer_order(f"SELECT * FROM ({text}) s", SQLITE)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("grader", "conditions", "reward"),
    [(None, {}, 0), ("semantic", {"decimal": 2}, 0), (None, {"order": False}, 1), ("official", {}, 1)],
)
async def test_order_that_is_left_unsaid_is_the_solutions(engine, grader, conditions, reward):
    best_first = {"query": "Best first.", "sol_sql": f"{BY_MODEL} ORDER BY 2 DESC", "conditions": conditions}
    async with default_environment(engine=engine, grader=grader) as env:
        first = task(best_first["sol_sql"], conditions=conditions)
        assert (await play(env, first, submit(f"{BY_MODEL} ORDER BY 2"))).reward == reward
        assert (await play(env, first, submit(f"{BY_MODEL} ORDER BY -sum(bike_id)"))).reward == 1
        later = task(follow_up=best_first)
        record = await play(env, later, submit(later.solution), submit(f"{BY_MODEL} ORDER BY 2"))
        assert record.phases[1].passed == bool(reward)


async def test_a_snapshot_from_before_order_was_inferred_opens_and_keeps_its_rule():
    best_first = task(f"{BY_MODEL} ORDER BY 2 DESC", follow_up={"query": "More.", "sol_sql": "SELECT 1"})
    async with default_environment(engine="sqlite", grader="semantic") as env:
        async with await env.open(best_first.unordered_unless_said()) as episode:
            await episode.step(submit(f"{BY_MODEL} ORDER BY 2"))
            stored = json.loads(episode.snapshot())
        del stored["order_from_solution"]
        snapshot = json.dumps(stored)
        for _ in range(2):
            async with await env.restore(snapshot, best_first) as restored:
                assert restored.phase == 1
                snapshot = restored.snapshot()
        async with await env.open(best_first) as episode, await env.restore(episode.snapshot(), best_first) as new:
            await new.step(submit(f"{BY_MODEL} ORDER BY 2"))
            assert new.phase == 0


@pytest.mark.parametrize(("is_earlier", "reward"), [(True, 1), (False, 0)])
def test_a_run_from_before_order_was_inferred_keeps_its_rule(tmp_path, is_earlier, reward):
    tasks, run = write_lines(tmp_path / "t.jsonl", [row(f"{BY_MODEL} ORDER BY 2 DESC")]), tmp_path / "r"
    actions = [{"tool": "submit", "arguments": {"sql": f"{BY_MODEL} ORDER BY 2"}}]
    script = write_lines(tmp_path / "s.jsonl", [{"task_id": "t", "actions": actions}])
    cli("run", "--tasks", tasks, *DATA, "--grader", "semantic", "--agent", f"script:{script}", "--out", run)
    manifest = json.loads((run / "run.json").read_text())
    if is_earlier:
        del manifest["settings"]["trust_test_cases"]
    (run / "run.json").write_text(json.dumps(manifest))
    (run / "rollouts.jsonl").write_text("")
    assert json.loads(cli("resume", run, "--json").stdout)["mean_reward"] == reward


@pytest.mark.parametrize("grader", [None, "semantic", "official"])
async def test_any_listed_solution_is_right(grader):
    others = ["SELECT bike_id, model FROM bikes WHERE bike_id > 20", ["SELECT count(*) FROM bikes WHERE bike_id > 20"]]
    several = task("SELECT bike_id FROM bikes WHERE bike_id > 20", other_solutions=others)
    answers = {
        "SELECT bike_id FROM bikes WHERE NOT bike_id <= 20": 1,
        "SELECT bike_id, model FROM bikes WHERE NOT bike_id <= 20": 1,
        "SELECT count(bike_id) FROM bikes WHERE NOT bike_id <= 20": 1,
        "SELECT model FROM bikes WHERE bike_id > 20": 0,
        "SELECT 4": 1 if grader else 0,
    }
    async with default_environment(engine="sqlite", grader=grader) as env:
        assert {sql: (await play(env, several, submit(sql))).reward for sql in answers} == answers


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("status", ["retired", "workshop"])
async def test_a_follow_up_starts_from_whichever_right_write_was_made(engine, status):
    write = "UPDATE bikes SET status = '{}' WHERE bike_id > 20"
    count = "SELECT status, count(*) FROM bikes GROUP BY status"
    either = task(
        write.format("retired"),
        category="Management",
        other_solutions=write.format("workshop"),
        follow_up={"query": "Count them.", "sol_sql": "SELECT 0", "other_solutions": [count]},
    )
    async with default_environment(engine=engine) as env:
        assert (await play(env, either, submit(write.format(status)), submit(count))).reward == 1
        assert (await play(env, either, submit(write.format("active")))).reward == 0


async def test_a_broken_or_trivial_other_solution_is_named():
    async with default_environment(engine="sqlite") as env:
        [error] = await env.check(task(other_solutions=["SELECT count(bike_id) FROM bikes", "SELECT nothing_here"]))
        assert (error.kind, error.message.partition(":")[0]) == ("solution", "other solution 2")
        findings = (await Auditor(env, task(other_solutions=["SELECT 1"])).audit()).findings
        assert "other solution 1: `SELECT 1` passes" in [finding.message for finding in findings]
