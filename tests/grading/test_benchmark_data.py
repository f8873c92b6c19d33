"""The benchmark's own tasks, and the cases whose official verdicts are known."""

import json
from collections import Counter

import pytest
from support.helpers import ALIEN, SHARED, cli, environment, play, read_lines, rewards, submit, task

pytestmark = pytest.mark.shared
CASES = SHARED / "cases"


@pytest.mark.postgres
@pytest.mark.parametrize("mode", ["a", "c"])
def test_the_oracle_and_nop_on_the_alien_tasks(tmp_path, mode):
    done = cli("run", "--tasks", ALIEN, "--agent", "oracle", "--mode", mode, "--out", tmp_path / "oracle")
    records = read_lines(tmp_path / "oracle" / "rollouts.jsonl")
    assert len(records) == 14
    for record in records:
        broken = record["task_id"] in ("alien_8", "alien_M_2")
        assert (record["reward"], [error["phase"] for error in record["solution_errors"]]) == (
            (0.7, [2]) if broken else (1, [])
        )
    assert "alien_8, phase 2" in done.stderr
    cli("run", "--tasks", ALIEN, "--agent", "nop", "--mode", mode, "--out", tmp_path / "nop")
    assert list(rewards(tmp_path / "nop").values()) == [0] * 14


def test_the_alien_tasks_on_sqlite(tmp_path):
    done = cli("run", "--tasks", ALIEN, "--agent", "oracle", "--engine", "sqlite", "--out", tmp_path)
    assert {name for name, reward in rewards(tmp_path).items() if reward == 1} == {
        "alien_3",
        "alien_4",
        "alien_6",
        "alien_M_1",
    }
    assert "use --engine postgres" in done.stderr


@pytest.mark.postgres
@pytest.mark.parametrize("reuse_copies", [True, False])
@pytest.mark.parametrize("grader", ["official", "semantic"])
def test_grader_cases(tmp_path, grader, reuse_copies):
    (tmp_path / "c.yaml").write_text(f"reuse_copies: {reuse_copies}")
    arguments = "--agent", f"script:{CASES / 'script.jsonl'}", "--grader", grader, "--config", tmp_path / "c.yaml"
    cli("run", "--tasks", CASES / "tasks.jsonl", *arguments, "--out", tmp_path / "r")
    assert rewards(tmp_path / "r") == {
        line["task_id"]: float(line[grader]) for line in read_lines(CASES / "expected.jsonl")
    }


@pytest.mark.postgres
def test_regrading_the_cases_gives_the_semantic_verdicts(tmp_path):
    flags = "--agent", f"script:{CASES / 'script.jsonl'}", "--grader", "official"
    cli("run", "--tasks", CASES / "tasks.jsonl", *flags, "--out", tmp_path / "r")
    changes = json.loads(cli("regrade", tmp_path / "r", "--grader", "semantic", "--json").stdout)["changes"]
    expected = read_lines(CASES / "expected.jsonl")
    assert rewards(tmp_path / "r-semantic") == {line["task_id"]: float(line["semantic"]) for line in expected}
    assert {change["task_id"] for change in changes} == {
        line["task_id"] for line in expected if line["official"] != line["semantic"]
    }


def paid_by_label(folder, out):
    script = f"script:{folder / 'script.jsonl'}"
    cli("run", "--tasks", folder / "tasks.jsonl", "--agent", script, "--grader", "strict", "--out", out)
    phases = {(line["task_id"], line["repeat"]): line["phases"] for line in read_lines(out / "rollouts.jsonl")}
    paid = Counter()
    for line in read_lines(folder / "expected.jsonl"):
        if line.get("cause") != "distinct_unstated":
            paid[line["label"]] += phases[line["task_id"], line["repeat"]][line.get("phases", 1) - 1]["passed"]
    return paid


@pytest.mark.parametrize(("folder", "right"), [("spider", 606), ("more/spider", 403)])
def test_the_strict_grader_on_published_answers_to_spider(tmp_path, folder, right):
    paid = paid_by_label(SHARED / "data" / folder, tmp_path)
    assert (paid["copied"], paid["fair"], paid["right"]) == (0, 6, right)
    assert paid["wrong"] <= 2


@pytest.mark.postgres
def test_the_strict_grader_on_answers_to_bird_and_defog(tmp_path):
    paid = paid_by_label(SHARED / "data" / "answers", tmp_path)
    assert paid["fair"] >= 20
    assert paid["wrong"] <= 12
    assert paid["right"] >= 0.995 * 1289


@pytest.mark.postgres
def test_the_strict_grader_on_the_alien_tasks(tmp_path):
    flags = "--tasks", ALIEN, "--grader", "strict"
    done = cli("validate", *flags, "--json", expect=1)
    audits = json.loads(done.stdout)["tasks"]
    findings = [item | {"task": audit["task_id"]} for audit in audits for item in audit["findings"]]
    broken = {item["task"] for item in findings if item["check"] in ("solution", "test_case")}
    assert broken == set(json.loads(done.stdout)["unsound"]) == {"alien_8", "alien_M_2"}
    assert any(item["task"] == "alien_6" and "needs 3.5" in item["message"] for item in findings)
    assert sum(audit["mutants"] for audit in audits) == 373
    assert sum(item["check"] == "mutant" for item in findings) <= 15
    cli("run", *flags, "--agent", "oracle", "--out", tmp_path / "oracle")
    short = {name: reward for name, reward in rewards(tmp_path / "oracle").items() if reward != 1}
    assert short == {"alien_8": 0.7, "alien_M_2": 0.7}
    cli("run", *flags, "--agent", f"script:{ALIEN.parent / 'wrong_management.jsonl'}", "--out", tmp_path / "wrong")
    assert [line["reward"] for line in read_lines(tmp_path / "wrong" / "rollouts.jsonl")] == [0] * 5


@pytest.mark.postgres
async def test_twins_of_a_database_with_circular_references_and_views():
    pairs = {
        "SELECT count(*) FROM staff JOIN store USING (store_id) JOIN customer USING (store_id)": "SELECT 599",
        "SELECT count(*) FROM customer_list WHERE country = 'Spain'": "SELECT 5",
    }
    async with environment(SHARED / "data" / "samples", grader="strict") as env:
        for solution, copied in pairs.items():
            record = await play(env, task(solution, selected_database="sakila"), submit(copied), submit(solution))
            assert [item.reason for item in record.phases[0].submissions] == ["wrong_on_twin", "passed"]


async def test_a_named_row_gets_new_descendants_in_a_table_that_is_only_sampled():
    solution = (
        "SELECT t.Name FROM Track t JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) WHERE a.Name = 'AC/DC'"
    )
    async with environment(SHARED / "data" / "samples", engine="sqlite", grader="strict") as env:
        record = await play(
            env, task(solution, selected_database="chinook"), submit("SELECT Name FROM Track WHERE AlbumId IN (1, 4)")
        )
    assert record.phases[0].submissions[0].reason == "wrong_on_twin"
