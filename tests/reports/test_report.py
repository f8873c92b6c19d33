import csv
import io
import itertools
import json
import random

import numpy
import pytest
from scipy import stats
from support.helpers import EXAMPLE, SCRIPT, cli, read_lines, row, write_lines
from support.viewer import act

from bird_interact import example_folder
from bird_interact.reports.statistics import t_95


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 11, 599, 9999])
def test_the_t_quantile(freedom):
    assert t_95(freedom) == pytest.approx(stats.t.ppf(0.975, freedom))


def random_run(folder, seed, *flags):
    """Twelve tasks with uneven repeats and uneven odds, and some episodes without a reward."""
    chance, root = random.Random(seed), folder.parent
    follow_up = {"query": "More.", "sol_sql": "SELECT 2"}
    rows = [
        row("SELECT 1", instance_id=n, follow_up=follow_up, difficulty_tier=["=1+1", "a|<b>"][n % 2]) for n in range(12)
    ]
    right = [{"tool": "submit", "arguments": {"sql": f"SELECT {n}"}} for n in (1, 2)]
    lines = [
        {"task_id": n, "actions": right[: chance.choices([0, 1, 2], [n, 3, 12 - n])[0]]}
        for n in range(12)
        for _ in range(chance.randint(3, 6))
    ]
    (root / "c.yaml").write_text("faults: {rate: 0.2}")
    files = (
        "--tasks",
        write_lines(root / "t.jsonl", rows),
        "--agent",
        f"script:{write_lines(root / f'{seed}.jsonl', lines)}",
    )
    cli("run", *files, "--databases", example_folder(), "--config", root / "c.yaml", "--out", folder, *flags, expect=1)
    by_task = {}
    for line in read_lines(folder / "rollouts.jsonl"):
        if line["outcome"] == "scored":
            by_task.setdefault(line["task_id"], []).append(line["reward"])
    return by_task


def test_the_statistics_agree_with_an_independent_calculation(tmp_path):
    a, b = random_run(tmp_path / "a", 1), random_run(tmp_path / "b", 2, "--grader", "semantic")
    report = json.loads(cli("report", tmp_path / "a", "--json").stdout)
    # A regression on a constant, with the sandwich estimator over a block matrix of tasks.
    values = numpy.concatenate(list(a.values()))
    tasks = numpy.repeat(range(len(a)), list(map(len, a.values())))
    residuals = values - values.mean()
    variance = residuals @ (tasks[:, None] == tasks) @ residuals / len(values) ** 2 * len(a) / (len(a) - 1)
    assert report["reward_interval"] == pytest.approx(
        stats.t.interval(0.95, len(a) - 1, values.mean(), variance**0.5), abs=1e-5
    )
    expected = values.mean(), (values >= 0.7).mean(), (values == 1).mean()
    assert (report["mean_reward"], report["phase_1_success"], report["phase_2_success"]) == pytest.approx(
        expected, abs=1e-5
    )
    assert (
        report["scored"] == len(values) < report["episodes"] == report["scored"] + report["masked"] + report["failed"]
    )
    for k, (name, rule) in itertools.product((1, 2, 3), (("pass_at_k", max), ("pass_all_k", min))):
        draws = [
            [rule(draw) == 1 for draw in itertools.combinations(tries, k)] for tries in a.values() if len(tries) >= k
        ]
        assert report[name][str(k)] == pytest.approx(numpy.mean(list(map(numpy.mean, draws))), abs=1e-5)
    odd = numpy.concatenate([tries for name, tries in a.items() if int(name) % 2])
    assert report["by_difficulty"]["a|<b>"]["mean_reward"] == pytest.approx(odd.mean(), abs=1e-5)

    comparison = json.loads(cli("report", tmp_path / "a", tmp_path / "b", "--json").stdout)
    means = {name: (numpy.mean(a[name]), numpy.mean(b[name])) for name in a.keys() & b.keys()}
    paired = stats.ttest_rel(*list(zip(*means.values(), strict=True))[::-1])
    assert comparison["difference_interval"] == pytest.approx(paired.confidence_interval(), abs=1e-5)
    assert {flip["task_id"] for flip in comparison["flipped"]} == {
        name for name, (x, y) in means.items() if abs(x - y) > 1e-9
    }
    assert comparison["warnings"] == ['grader is "semantic", not "strict"']

    cells = list(csv.DictReader(io.StringIO(cli("report", tmp_path / "a", "--format", "csv").stdout)))
    assert "'=1+1" in [cell["name"] for cell in cells]
    assert float(cells[0]["reward"]) == report["mean_reward"]
    assert r"a\|\<b\>" in cli("report", tmp_path / "a", "--format", "markdown").stdout
    assert "Tasks that flipped" in cli("report", tmp_path / "a", tmp_path / "b").stdout


def test_why_episodes_lost(tmp_path):
    scripts = {
        "never_asked": [act("submit", "SELECT 0")],
        "asked_and_still_wrong": [act("ask", "Why?"), act("submit", "SELECT 0")],
        "sql_error": [act("submit", "SELEC")],
        "out_of_budget": [act("ask", "Why?")] * 5 + [act("submit", "SELECT 0")],
        "never_submitted": [],
        "broken_task": [act("submit", "SELECT 0")],
    }
    rows = [row("SELECT absent" if name == "broken_task" else "SELECT 1", instance_id=name) for name in scripts]
    rows[0]["user_query_ambiguity"] = {"critical_ambiguity": [{"term": "busy", "sql_snippet": "1"}]}
    rows.append(row("SELECT 1", instance_id="wrong_answer", follow_up={"query": "More.", "sol_sql": "SELECT 2"}))
    scripts["wrong_answer"] = [act("submit", "SELECT 1")] * 2
    script = write_lines(
        tmp_path / "s.jsonl", [{"task_id": name, "actions": actions} for name, actions in scripts.items()]
    )
    files = (
        "--tasks",
        write_lines(tmp_path / "t.jsonl", rows),
        "--databases",
        example_folder(),
        "--agent",
        f"script:{script}",
    )
    cli("run", *files, "--out", tmp_path / "r")
    report = json.loads(cli("report", tmp_path / "r", "--json").stdout)
    assert report["losses"] == dict.fromkeys(scripts, 1)
    assert report["losses_by_phase"][-1] == {"phase": 2, "cause": "wrong_answer", "episodes": 1}


@pytest.mark.parametrize("mode", ["a", "c"])
def test_episodes_as_messages(tmp_path, mode):
    cli("run", "--tasks", EXAMPLE, "--agent", f"script:{SCRIPT}", "--mode", mode, "--out", tmp_path / "r")
    cli("export", tmp_path / "r", "--format", "messages", "--min-reward", 0.9, "--out", tmp_path / "m.jsonl")
    rows = {item["task_id"]: item for item in read_lines(tmp_path / "m.jsonl")}
    assert len(rows) == {"a": 5, "c": 3}[mode]
    messages = rows["bikeshare_5"]["messages"]
    assert [message["role"] for message in messages] == [
        "user",
        *["assistant", "tool" if mode == "a" else "user"] * 3,
        "assistant",
    ]
    if mode == "a":
        [call] = messages[1]["tool_calls"]
        assert (call["id"], json.loads(call["function"]["arguments"])) == (
            messages[2]["tool_call_id"],
            {"question": "How do you define the overtime rate?"},
        )
        assert len(rows["bikeshare_5"]["tools"]) == 9
    assert (
        "name a new file"
        in cli("export", tmp_path / "r", "--format", "messages", "--out", tmp_path / "m.jsonl", expect=2).stderr
    )
