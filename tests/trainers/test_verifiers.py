"""Through `vf-eval`, with a scripted model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.helpers import EXAMPLE, read_lines
from support.model_server import Call, Raw
from support.training import (
    ACTIONS,
    FAULTY,
    SHAPED,
    assert_no_solution_in,
    first_records,
    records_of_run,
    spoken,
    task_in,
)  # fmt: skip

pytestmark = pytest.mark.verifiers


def scripted(request):
    actions = ACTIONS[task_in(request["messages"][0]["content"])]
    replies = (
        [Call(action["tool"], action["arguments"]) for action in actions] if request.get("tools") else spoken(actions)
    )
    turn = sum(message["role"] == "assistant" for message in request["messages"])
    return replies[turn] if turn < len(replies) else ""


def evaluate(folder, server, settings, *flags):
    """Each trace by its task's id, and all that verifiers wrote."""
    (folder / "settings.json").write_text(json.dumps(settings))
    ours = {"tasks": EXAMPLE, "settings": folder / "settings.json", "records": folder / "records.jsonl"}
    done = subprocess.run(
        [
            Path(sys.executable).with_name("vf-eval"), "bird-interact-verifiers", "--model", "scripted", "--no-push",
            "--no-rich", "--client.base-url", server.url, "--output-dir", folder / "out", *flags,
            *(word for name, value in ours.items() for word in (f"--env.taskset.{name}", value)),
        ],
        capture_output=True, text=True, cwd=folder, timeout=300,
    )  # fmt: skip
    files = [file for file in (folder / "out").rglob("*") if file.is_file()]
    [episodes] = [read_lines(file) for file in files if file.suffix == ".jsonl"] or [pytest.fail(done.stderr)]
    written = done.stdout + done.stderr + "".join(file.read_text() for file in files)
    return {episode["task"]["data"]["id"]: episode["traces"][0] for episode in episodes}, written


def outcome(trace):
    return trace["ok"], [reward["score"] for reward in trace.get("rewards", {}).values()]


@pytest.mark.parametrize("mode", ["a", "c"])
def test_it_gives_the_record_of_the_other_doors_through_passing_outages(tmp_path, model_server, mode):
    model_server.policy = scripted
    traces, written = evaluate(tmp_path, model_server, FAULTY | {"mode": mode}, "--env.taskset.retries", "20")
    assert "trying again" in written
    expected = records_of_run(tmp_path, SHAPED | {"mode": mode})
    assert first_records(tmp_path / "records.jsonl") == expected
    assert {name: outcome(trace) for name, trace in traces.items()} == {
        record["task_id"]: (True, [record["shaped_reward"]]) for record in expected
    }
    assert_no_solution_in(written)


def test_an_outage_is_an_errored_trace_without_a_reward(tmp_path, model_server):
    model_server.policy = scripted
    traces, written = evaluate(tmp_path, model_server, FAULTY, "--env.taskset.retries", "0")
    lost = {record["task_id"]: record["reward"] is None for record in read_lines(tmp_path / "records.jsonl")}
    assert set(lost.values()) == {True, False}
    assert {name: outcome(trace) for name, trace in traces.items()} == {
        name: (False, []) if is_lost else (True, [0.75]) for name, is_lost in lost.items()
    }
    assert_no_solution_in(written)


def test_a_policy_cannot_escape_its_score_by_running_out_of_room(tmp_path, model_server):
    full = Raw(400, json.dumps({"error": {"message": "This model's maximum context length is 9 tokens."}}))
    refused = Raw(401, json.dumps({"error": {"message": "Bad key."}}))
    ends = {"bikeshare_1": (1, full), "bikeshare_2": (0, full), "bikeshare_3": (1, refused)}

    def policy(request):
        turn, reply = ends.get(task_in(request["messages"][0]["content"]), (None, None))
        return reply if turn == len(request["messages"]) // 2 else scripted(request)

    model_server.policy = policy
    traces, _ = evaluate(tmp_path, model_server, SHAPED, "--env.agent.max-turns", "2")
    assert [outcome(traces[name]) for name in sorted(traces)] == [
        (True, [-0.25]), (False, []), (False, []), (True, [-0.25]), (True, [-0.25]),
    ]  # fmt: skip
