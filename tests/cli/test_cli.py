import json
import os
import re
import resource
import signal
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pytest
from support.helpers import ENGINES, EXAMPLE, ROOT, Watched, cli, named, of_each, read_lines, row, wait_for, write_lines

import bird_interact
from bird_interact.runs.records_file import read_records
from bird_interact.runs.store import read_manifest

SAMPLES = ROOT / "tests" / "samples"


@pytest.mark.parametrize("mode", ["a", "c"])
def test_demo(mode):
    shown = cli("demo", "--mode", mode).stdout
    assert "scripted" in shown
    assert "A regular is a rider who has taken at least 13 rides." in shown
    assert "5 scored, 0 masked, 0 failed" in shown


def test_a_run_folder(tmp_path):
    lines = [{"task_id": "bikeshare_3", "actions": actions} for actions in ([], [{"tool": "get_schema"}])]
    write_lines(tmp_path / "s.jsonl", lines)
    (tmp_path / "c.yaml").write_text(f"tasks: {EXAMPLE}\nagent: script:s.jsonl\nmode: c\n")
    arguments = "run", "--config", tmp_path / "c.yaml", "--mode", "a", "--out", tmp_path / "r", "--json"
    metrics = json.loads(cli(*arguments).stdout)
    assert metrics == json.loads((tmp_path / "r" / "metrics.json").read_text())
    records = sorted(read_lines(tmp_path / "r" / "rollouts.jsonl"), key=lambda line: line["repeat"])
    assert [(line["repeat"], line["mode"], line["coins_spent"]) for line in records] == [(0, "a", 0), (1, "a", 1)]
    manifest = read_manifest(tmp_path / "r")
    assert (manifest.format_version, manifest.user, manifest.engines["bikeshare"][:6]) == (1, "offline", "SQLite")
    assert "already holds a run" in cli(*arguments, expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "--tasks"),
        (["--tasks", "absent.jsonl"], "absent.jsonl: No such file"),
        (["--tasks", EXAMPLE], "needs a model"),
        (["--tasks", EXAMPLE, "--agent", "clever"], "choose oracle"),
        (["--tasks", EXAMPLE, "--agent", "nop", "--task", "bikeshare1"], "did you mean bikeshare_1"),
        (["--tasks", EXAMPLE, "--agent", "nop", "--databases", "."], "--databases"),
        (["--tasks", EXAMPLE, "--model", "m"], "OPENAI_API_KEY"),
        (["--tasks", EXAMPLE, "--model", "m", "--base-url", "localhost:1"], "must be a URL"),
        (["--tasks", EXAMPLE, "--mode", "b"], "--mode"),
    ],
)
def test_bad_usage_is_explained_before_anything_is_written(tmp_path, arguments, advice):
    assert advice in cli("run", "--out", "r", *arguments, expect=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_run_in_which_no_solution_runs_is_refused(tmp_path):
    tasks = write_lines(tmp_path / "t.jsonl", [row("SELECT 1::numeric")])
    done = cli(
        "run", "--tasks", tasks, "--databases", EXAMPLE.parent, "--agent", "nop", "--out", tmp_path / "r", expect=2
    )
    assert re.search("no task's solution runs.*--engine postgres", done.stderr)


def test_tasks_and_doctor(model_server):
    listed = cli("tasks", "--json").stdout
    assert [item["budget"] for item in json.loads(listed)] == [14, 16, 14, 16, 16]
    assert "SELECT" not in listed
    arguments = "doctor", "--json", "--model", "m", "--base-url", model_server.url
    assert json.loads(cli(*arguments).stdout)["checks"][-1]["detail"] == "m answers"
    model_server.stop()
    no_postgres = {"BIRD_INTERACT_POSTGRES_BIN": "/nowhere"}  # it is slow to check, and need not be there
    assert json.loads(cli(*arguments, expect=1, env=no_postgres).stdout)["ok"] is False


def busy_run(tmp_path, engine):
    slow = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    quick = {"tool": "submit", "arguments": {"sql": "DELETE FROM repairs; COMMIT"}}
    stuck = {"tool": "submit", "arguments": {"sql": f"DELETE FROM repairs; COMMIT; {slow}"}}
    lines = [{"task_id": "bikeshare_4", "actions": [action]} for action in [stuck] * 2 + [quick] * 3]
    script = write_lines(tmp_path / "s.jsonl", lines)
    return Watched(
        "run", "--tasks", EXAMPLE, "--agent", f"script:{script}", "--engine", engine, "--out", tmp_path / "r"
    )


def wait_for_episodes(folder, count):
    wait_for(
        lambda: (folder / "rollouts.jsonl").exists() and (folder / "rollouts.jsonl").read_text().count("\n") >= count
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_keeps_finished_episodes_and_leaves_nothing(tmp_path, engine):
    with busy_run(tmp_path, engine) as run:
        wait_for_episodes(tmp_path / "r", 3)
        started = run.descendants()
        data = list(of_each(named("postgres", started), lambda process: Path(process.cwd())).values())
        assert started
        assert cli("clean", env=run.env).stdout.count(str(run.temporary)) == 0
        for _ in range(2):
            os.killpg(run.process.pid, signal.SIGINT)
        assert run.process.wait(60) == 130
        assert (run.survivors(), run.files(), "Traceback" in run.output) == ([], [], False)
    assert (
        len(list(read_records(tmp_path / "r"))) == json.loads((tmp_path / "r/metrics.json").read_text())["scored"] == 3
    )
    if engine == "postgres":
        catalog = subprocess.run(
            [Path(server_binaries()) / "postgres", "--single", "-D", data[0], "postgres"], cwd="/", text=True,
            input="SELECT datname FROM pg_database", capture_output=True, user=data[0].stat().st_uid, check=True,
        ).stdout  # fmt: skip
        assert all("template" in name or name == "postgres" for name in re.findall(r'datname = "(\w+)"', catalog))
        assert "bird_interact_template" in catalog


def server_binaries():
    from bird_interact.engines.postgres.binaries import find_binaries

    return find_binaries().folder


def test_a_run_stored_in_format_1_opens_whole():
    stored = read_lines(SAMPLES / "run-v1" / "rollouts.jsonl")
    records = list(read_records(SAMPLES / "run-v1"))
    assert {record.outcome for record in records} == {"scored", "masked", "failed"}
    assert [record.model_dump(mode="json", exclude_unset=True) for record in records] == stored


def test_the_public_names_are_documented_and_the_example_runs():
    manual = (ROOT / "docs" / "python.md").read_text()
    assert [
        name for name in bird_interact.__all__ if f"`{name}" not in manual or not getattr(bird_interact, name)
    ] == []
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL).group(1)
    assert subprocess.run([sys.executable, "-c", example], capture_output=True, text=True).stdout.endswith(
        "scored 0.7\n"
    )


@pytest.mark.packaging
@pytest.mark.parametrize("source", ["wheel", "git", "lowest bounds"])
def test_demo_runs_outside_the_checkout(tmp_path, source):
    def run(*command):
        return subprocess.run(command, check=True, cwd=tmp_path, capture_output=True, text=True).stdout

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--installer", "uv", "--outdir", "dist", ROOT)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    requirements = [requirement]
    if source == "lowest bounds":
        declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        requirements = ["--resolution", "lowest-direct", *declared, ROOT]
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(sys.executable, "-m", "uv", "pip", "install", "--python", "venv/bin/python", *requirements)
    assert json.loads(run(tmp_path / "venv/bin/bird-interact", "demo", "--json"))["mean_reward"] == 1
    for command in ("run", "forge", "serve", "export", "import"):
        assert "--help" in run(tmp_path / "venv/bin/bird-interact", command, "--help")


def test_many_episodes_at_once_fit_where_few_files_may_be_open(tmp_path, model_server):
    def as_on_macos():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    everyone = threading.Barrier(300, timeout=60)
    model_server.policy = lambda _: f"I am number {everyone.wait()}."
    data = "--tasks", write_lines(tmp_path / "t.jsonl", [row()]), "--databases", EXAMPLE.parent, "--engine", "sqlite"
    flags = "--model", "m", "--base-url", model_server.url, "--repeats", 300, "--concurrency", 300, "--workers", 1
    done = cli("run", *data, *flags, "--out", tmp_path / "r", "--json", own_process=True, preexec_fn=as_on_macos)
    assert json.loads(done.stdout)["scored"] == 300


@pytest.mark.parametrize("grader", ["official", "semantic"])
def test_a_solution_that_only_the_official_grader_refuses_is_named_with_the_cure(tmp_path, grader):
    rows = [row(), row("CREATE VIEW all_bikes AS SELECT * FROM bikes", instance_id="view", category="Management")]
    tasks = write_lines(tmp_path / "tasks.jsonl", rows)
    data = "--tasks", tasks, "--databases", bird_interact.example_folder(), "--engine", "sqlite"
    done = cli("run", *data, "--agent", "oracle", "--grader", grader, "--out", tmp_path / "run")
    is_refused = grader == "official"
    assert ("refuses the solutions of 1 of 2 tasks" in done.stderr) == is_refused
    rewards = {line["task_id"]: line["reward"] for line in read_lines(tmp_path / "run" / "rollouts.jsonl")}
    assert rewards == {"t": 1, "view": 0 if is_refused else 1}
