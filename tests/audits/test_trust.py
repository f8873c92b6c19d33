"""Audits, regrading, the user's guard, the clarified baseline and injected faults."""

import json
import shutil
from collections import Counter

import pytest
from support.helpers import (
    ENGINES,
    EXAMPLE,
    SCRIPT,
    TASKS,
    Watched,
    ask,
    case,
    cli,
    comparable,
    environment,
    play,
    read_lines,
    rewards,
    row,
    wait_for,
    write_lines,
)
from support.model_server import in_order

from bird_interact import example_folder
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.prompts import Prompts
from bird_interact.users import leaks

REFUSAL = Prompts().render("user/refusal")

DATABASES = "--databases", example_folder()


@pytest.mark.parametrize("grader", ["official", "semantic"])
@pytest.mark.parametrize("engine", ENGINES)
def test_the_example_tasks_pass_clean(engine, grader):
    result = json.loads(
        cli("validate", "--tasks", EXAMPLE, "--engine", engine, "--grader", grader, "--strict", "--json").stdout
    )
    assert [(audit["findings"], audit["mutants"] >= 2) for audit in result["tasks"]] == [([], True)] * 5


def test_validate_finds_each_kind_of_fault_and_run_takes_its_list(tmp_path):
    shutil.copytree(example_folder() / "bikeshare", tmp_path / "bikeshare")
    with (tmp_path / "bikeshare" / "bikeshare_kb.jsonl").open("a") as knowledge:
        knowledge.write(
            '{"id": 9, "knowledge": "Mileage", "definition": '
            '"Take total kilometres ridden divided by 10, plus 2 points for each repair"}'
        )
    faulty = {
        "solution": row("SELECT absent"),
        "trivial_answer": row("DELETE FROM repairs", category="Management", test_cases=[case("pass")]),
        "repeatable": row("SELECT date('now')"),
        "open_ties": row("SELECT name FROM stations ORDER BY district LIMIT 1"),
        "hidden_knowledge": row(knowledge_ambiguity=[{"term": "x", "deleted_knowledge": 99}]),
        "hidden_knowledge 2": row(knowledge_ambiguity=[{"term": "x", "deleted_knowledge": 0}]),
        "mutant": row("SELECT name FROM stations WHERE docks > 0"),
    }
    tasks = write_lines(tmp_path / "t.jsonl", [item | {"instance_id": name} for name, item in faulty.items()])
    flags = "--tasks", tasks, "--grader", "official", "--json", "--out", tmp_path / "sound.txt"
    result = json.loads(cli("validate", *flags, expect=1).stdout)
    for audit in result["tasks"]:
        assert {finding["check"] for finding in audit["findings"]} == {audit["task_id"].split()[0]}
    assert result["tasks"][-1]["findings"][0]["message"] == "dropped filter survives: docks > 0"
    cli(
        "run", "--tasks", tasks, "--task-list", tmp_path / "sound.txt", "--agent", "oracle", "--out", tmp_path / "sound"
    )
    assert rewards(tmp_path / "sound") == {"mutant": 1}
    cli("run", "--tasks", tasks, "--mask-broken-tasks", "--agent", "oracle", "--out", tmp_path / "masked")
    [masked] = [line for line in read_lines(tmp_path / "masked" / "rollouts.jsonl") if line["outcome"] == "masked"]
    assert (masked["task_id"], masked["tool_calls"], len(masked["solution_errors"])) == ("solution", [], 1)


@pytest.mark.parametrize("mode", ["a", "c"])
def test_regrading(tmp_path, mode):
    solution, follow_up = "SELECT district FROM stations", {"query": "More.", "sol_sql": "SELECT 2"}
    lossy, right = f"{solution} GROUP BY 1", f"{solution} WHERE name <> ' distinct ' AND round(docks / 100.0) = 0"
    scripts = {"loses": [lossy, "SELECT 2"], "gains": [right, solution, "SELECT 2"], "same": ["SELECT 0", solution]}
    tasks = write_lines(
        tmp_path / "t.jsonl", [row(solution, instance_id=name, follow_up=follow_up) for name in scripts]
    )
    question = {"tool": "ask", "arguments": {"question": "Why?"}}
    lines = [
        {"task_id": name, "actions": [question] + [{"tool": "submit", "arguments": {"sql": sql}} for sql in sqls]}
        for name, sqls in scripts.items()
    ]
    script = write_lines(tmp_path / "s.jsonl", lines)
    flags = "--agent", f"script:{script}", "--mode", mode, "--grader", "official"
    cli("run", "--tasks", tasks, *DATABASES, *flags, "--out", tmp_path / "r")
    before = (tmp_path / "r" / "rollouts.jsonl").read_text()
    assert "Verdicts changed: 0" in cli("regrade", tmp_path / "r", "--grader", "official").stdout
    assert comparable(read_lines(tmp_path / "r-official" / "rollouts.jsonl")) == comparable(
        record | {"reward_before_regrade": record["reward"]} for record in map(json.loads, before.splitlines())
    )
    changes = json.loads(cli("regrade", tmp_path / "r", "--grader", "semantic", "--json").stdout)["changes"]
    assert [(item["task_id"], item["passed"], item["conversation_would_differ"]) for item in changes] == [
        ("gains", True, True),
        ("loses", False, True),
    ]
    assert rewards(tmp_path / "r-semantic") == {"loses": 0, "gains": 1, "same": rewards(tmp_path / "r")["same"]}
    assert (tmp_path / "r" / "rollouts.jsonl").read_text() == before


@pytest.mark.parametrize(
    ("name", "action", "reply", "reason"),
    [
        ("bikeshare_1", "labeled(regulars)", "Use SELECT card_no FROM riders.", "sql"),
        ("bikeshare_1", "labeled(regulars)", "just add having count (*) >= 13", "sql"),
        (
            "bikeshare_1",
            "labeled(regulars)",
            "Select those from the riders having at least 13 rides, in any order.",
            None,
        ),
        (
            "bikeshare_2",
            "labeled(bad shape)",
            "Take the kilometres over 10 and add 2 for every repair; over 12 is bad.",
            "hidden_knowledge",
        ),
        ("bikeshare_2", "labeled(bad shape)", "A Worn Bike: one whose Wear Score is above 12.", None),
        ("bikeshare_2", "labeled(Wear Score)", "Take the kilometres over 10 and add 2 for every repair.", None),
        ("bikeshare_5", "labeled(Overtime Rate)", "The percentage of rides over 45 minutes.", "fraction_as_percentage"),
        ("bikeshare_5", "labeled(Overtime Rate)", "A fraction, not a percentage, of rides over 45 minutes.", None),
    ],
)
async def test_a_bad_reply_is_tried_again_then_refused_and_recorded(model_server, name, action, reply, reason):
    model_server.policy = in_order(action, reply, "Fine.", action, reply)
    async with environment(user_model=model_server.settings()) as env:
        record = await play(env, TASKS[name], *[ask("Please explain.")] * (2 if reason else 1))
    seen = [
        (exchange.reply, [item.reason for item in exchange.rejected], exchange.fell_back)
        for exchange in record.exchanges
    ]
    assert seen == ([("Fine.", [reason], False), (REFUSAL, [reason] * 2, True)] if reason else [(reply, [], False)])
    assert not reason or all(reply not in call.output for call in record.tool_calls)
    assert not reason or "correction" in model_server.requests[2]["messages"][1]["content"]


@pytest.mark.parametrize(
    ("reply", "solution", "misleads"),
    [
        ("As a percentage.", "SELECT a * 1.0 / b -- percent", True),
        ("As a percentage.", "SELECT 100.0 * a / b", False),
        ("As a percentage.", "SELECT (a / b) * 100", False),
        ("Above 80%.", "SELECT id FROM t WHERE a / b > 0.8", False),
        ("In percent.", "SELECT avg(humidity_pct)", False),
    ],
)
def test_fractions_and_percentages(reply, solution, misleads):
    assert leaks.calls_a_fraction_a_percentage(reply, solution, POSTGRES) == misleads


def test_scoring_a_user_model(model_server):
    labels = {item["question"]: item for item in read_lines(example_folder() / "questions.jsonl")}

    def perfect(request):
        material = json.loads(request["messages"][1]["content"])
        label = labels[material["question"]]
        return (
            f"Well: {' '.join(label.get('mentions', []))}"
            if "decision" in material
            else f"{label['action']}({label.get('term', 1)})"
        )

    flags = "score-user", "--user-model", "m", "--base-url", model_server.url, "--json"
    model_server.policy = perfect
    best = json.loads(cli(*flags).stdout)
    assert (best["questions"] >= 60, best["right_action"], best["informative"], best["misses"]) == (True, 1, 1, [])
    model_server.policy = lambda request: "SELECT x FROM y"
    worst = json.loads(cli(*flags).stdout)
    assert (worst["right_when_labeled"], worst["fell_back_to_refusal"]) == (0, worst["questions"])


def test_an_empty_question_file_is_refused(tmp_path):
    (empty := tmp_path / "questions.jsonl").touch()
    refused = cli("score-user", "--questions", empty, "--tasks", example_folder() / "tasks.jsonl", expect=2)
    assert "holds no questions" in refused.stderr


async def test_clarified_and_which_ambiguities_were_asked():
    hidden = TASKS["bikeshare_2"]
    async with environment(clarified=True) as env:
        record = await play(env, hidden, ask("What is the wear score?"))
    assert hidden.query in record.turns[0].content
    assert "divided by 10" in record.turns[0].content
    assert (record.critical_ambiguities, record.ambiguities_asked) == (["bad shape", "Wear Score"], ["Wear Score"])


@pytest.mark.parametrize(
    ("engine", "mode"), [("sqlite", "c"), pytest.param("postgres", "a", marks=pytest.mark.postgres)]
)
def test_1000_episodes_with_faults_in_a_fifth(tmp_path, engine, mode):
    flags = "run", "--tasks", EXAMPLE, "--agent", f"script:{SCRIPT}", "--engine", engine, "--mode", mode
    cli(*flags, "--out", tmp_path / "clean")
    (tmp_path / "c.yaml").write_text("faults: {rate: 0.2, seed: 1}")
    with Watched(*flags, "--repeats", 200, "--config", tmp_path / "c.yaml", "--out", tmp_path / "r") as command:
        wait_for(lambda: command.descendants() is None or command.process.poll() is not None, 300)
        assert (command.process.returncode, command.survivors(), command.files()) == (1, [], [])
    records, truth = read_lines(tmp_path / "r" / "rollouts.jsonl"), rewards(tmp_path / "clean")
    struck = Counter((line["injected_faults"][0], line["outcome"]) for line in records if line["injected_faults"])
    assert (len(records), 160 < struck.total() < 240, len({stage for stage, _ in struck})) == (1000, True, 7)
    assert struck["sandbox:after_command", "scored"]
    for line in records:
        if line["outcome"] == "scored":
            assert line["reward"] == truth[line["task_id"]]
        else:
            assert (line["reward"], line["injected_faults"][0].partition(":")[2] in line["failure"]["message"]) == (
                None,
                True,
            )
