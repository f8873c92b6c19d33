import json
import os
import random
import resource
import shutil
import signal
import time

import pytest
from support.helpers import EXAMPLE, ROOT, SCRIPT, Watched, cli, comparable, read_lines, wait_for, write_lines
from support.model_server import Raw

from bird_interact import example_folder

SCRIPTED = "run", "--tasks", EXAMPLE, "--agent", f"script:{SCRIPT}"


def episodes(folder):
    return comparable(read_lines(folder / "rollouts.jsonl"))


def size(folder):
    return (folder / "rollouts.jsonl").stat().st_size if (folder / "run.json").exists() else 0


def test_a_run_killed_at_20_random_moments_has_each_episode_once(tmp_path):
    chance, out = random.Random(20), tmp_path / "killed"
    run = *SCRIPTED, "--grader", "official", "--repeats", 200
    cli(*run, "--out", tmp_path / "whole")
    for number in range(20):
        arguments = ("resume", out) if number else (*run, "--out", out)
        target = size(out) + chance.randrange(1, 100_000)
        with Watched(*arguments) as command:
            if number % 4 == 3:  # while it starts, and sets damaged lines aside
                time.sleep(chance.uniform(0.1, 0.7))
            else:
                wait_for(lambda target=target: size(out) >= target)
            command.descendants()
            command.process.kill()
            assert command.process.wait() == -signal.SIGKILL
        if number % 2:
            os.truncate(out / "rollouts.jsonl", size(out) - chance.choice([1, 2, 700]))
    cli("resume", out)
    assert episodes(out) == episodes(tmp_path / "whole")


def test_a_disk_that_fills_up(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    done = cli(*SCRIPTED, "--repeats", 20, "--out", tmp_path, expect=1, own_process=True, preexec_fn=small_disk)
    assert "cannot write" in done.stderr
    assert f"bird-interact resume {tmp_path}" in done.stderr
    assert 0 < len(episodes(tmp_path)) < 100
    cli("resume", tmp_path)
    assert [line["reward"] for line in episodes(tmp_path)] == [1] * 100


def test_changes_are_refused_by_name(tmp_path):
    shutil.copytree(example_folder(), tmp_path / "data")
    tasks, out = tmp_path / "data" / "tasks.jsonl", tmp_path / "r"
    cli("run", "--tasks", tasks, "--agent", "nop", "--out", out)
    rows, manifest = read_lines(tasks), (out / "run.json").read_text()
    tasks.write_text(json.dumps(rows, indent=1))  # saved another way, but the same tasks
    cli("resume", out, "--concurrency", 2)
    (tmp_path / "c.yaml").write_text("patience: 5\nuser_model: {name: m, base_url: 'http://127.0.0.1:1'}")
    refusal = cli("resume", out, "--config", tmp_path / "c.yaml", expect=2).stderr
    assert 'patience is 5, not 3; user_model is "m", not null' in refusal
    (out / "run.json").write_text(manifest.replace('"mode": "a"', '"mode": "c"'))
    write_lines(tasks, [rows[0] | {"sol_sql": "SELECT 1"}, *rows[1:4]])
    (tmp_path / "data" / "bikeshare" / "bikeshare_kb.jsonl").write_text("")
    refusal = cli("resume", out, expect=2).stderr
    for change in (
        "mode was edited",
        "task bikeshare_1 has changed",
        "task bikeshare_5 is gone",
        "documentation bikeshare",
    ):
        assert change in refusal


def test_two_processes_cannot_write_to_one_run(tmp_path):
    with Watched(*SCRIPTED, "--repeats", 10_000, "--out", tmp_path):
        wait_for(lambda: size(tmp_path))
        assert "another process is writing" in cli("resume", tmp_path, expect=2).stderr


@pytest.mark.parametrize(("status", "most"), [(401, 1), (503, 5)])
def test_a_dead_endpoint_stops_the_run_early_and_resume_finishes_it(tmp_path, model_server, status, most):
    model_server.policy = lambda request: Raw(status, "{}")
    flags = "--model", "m", "--base-url", model_server.url, "--repeats", 4, "--concurrency", 1
    done = cli("run", "--tasks", EXAMPLE, *flags, "--out", tmp_path, expect=1)
    assert "Stopped early: the agent's model failed" in done.stderr
    assert (f"HTTP {status}" in done.stderr, len(episodes(tmp_path))) == (True, most)
    model_server.policy = lambda request: "Done."
    assert "39 tokens are spent" in cli("resume", tmp_path, "--max-tokens-spent", 30, expect=1).stderr
    assert len(episodes(tmp_path)) == 3
    before = len(model_server.requests)
    cli("resume", tmp_path)
    assert (len(model_server.requests) - before, [line["outcome"] for line in episodes(tmp_path)]) == (
        17,
        ["scored"] * 20,
    )
    assert len(read_lines(tmp_path / "retried.jsonl")) == most


def test_a_run_stored_in_format_1_is_reported_viewed_and_regraded(tmp_path):
    sample = ROOT / "tests" / "samples" / "run-v1"
    assert json.loads(cli("report", sample, "--json").stdout)["mean_reward"] == 0.7
    cli("view", sample, "--export", tmp_path / "page.html")
    done = cli(
        "regrade", sample, "--grader", "semantic", "--out", tmp_path / "r", "--tasks", EXAMPLE, "--json", expect=1
    )
    assert (json.loads(done.stdout)["mean_reward"], "changed" in done.stderr) == (0.7, False)
