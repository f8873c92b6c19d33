"""The released NeMo Gym, with a scripted model. GYM_HOME is the folder that .ci/install-gym fills."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from support.helpers import (
    EXAMPLE,
    IN_DOCKER,
    ROOT,
    SCRIPT,
    SHARED,
    TASKS,
    alive,
    cli,
    free_port,
    of_each,
    read_lines,
    rewards,
    wait_for,
    write_lines,
)
from support.model_server import ModelServer
from support.script_model import play_the_script

from bird_interact.sandboxes.docker.daemon import OWNER_LABEL

pytestmark = pytest.mark.gym

SERVER = "environment_servers/bird_interact"
CONFIG = f"{SERVER}/configs/bird_interact.yaml"
ROUTES = f"{SERVER}/configs/routes.yaml"


def is_our_server(process):
    with contextlib.suppress(psutil.Error):
        return process.cwd().endswith(SERVER) and "app.py" in process.cmdline()
    return False


class Gym:
    def __init__(self, checkout, temporary):
        home = Path(os.environ["GYM_HOME"])
        self.checkout = checkout
        self.env = os.environ | {"PATH": f"{home}/python/bin:{os.environ['PATH']}", "UV_CACHE_DIR": str(home / "uv")}
        self.env["RAY_ADDRESS"] = "local"  # or Gym would join any cluster that is running
        self.temporary, self.env["TMPDIR"] = temporary, str(temporary)
        self.env.pop("VIRTUAL_ENV", None)
        self.common = [f"+uv_cache_dir={home}/uv", f"+head_server.port={free_port()}", "+head_server.host=127.0.0.1"]

    def __call__(self, *command, ok=True):
        done = subprocess.run(
            [*map(str, command), *self.common], cwd=self.checkout, env=self.env, text=True, timeout=500,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
        assert ok is None or (done.returncode == 0) == ok, done.stdout[-6000:]
        return done.stdout

    @contextlib.contextmanager
    def servers(self, model, *configs):
        log = self.checkout / "servers.log"
        command = ["gym", "env", "start", *(f"--config={config}" for config in configs), "--model-type", "openai_model"]
        command += ["--model", "scripted", "--model-url", model.url, "--model-api-key", "none", *self.common]
        with log.open("w") as file:
            head = subprocess.Popen(
                command,
                cwd=self.checkout,
                env=self.env | {"PYTHONUNBUFFERED": "1"},
                stdout=file,
                stderr=file,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
            )
        try:
            wait_for(lambda: "servers ready!" in log.read_text() or head.poll() is not None, 400)
            assert head.poll() is None, log.read_text()[-6000:]
            yield
        finally:
            started = psutil.Process(head.pid).children(recursive=True) if head.poll() is None else []
            servers = [process for process in started if is_our_server(process)]
            ours = servers + [child for server in servers for child in server.children(recursive=True)]
            head.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                head.wait(60)
            head.kill()
            try:
                wait_for(lambda: not any(process.is_running() and alive(process.pid) for process in ours), 90)
                assert list(self.temporary.glob("bird-interact-*")) == []
            finally:
                of_each(started, psutil.Process.kill)

    def collect(self, rows, out, *flags, ok=True):
        self("gym", "eval", "run", "--no-serve", "--config", ROUTES, "--input", rows, "--output", out, *flags, ok=ok)
        return read_lines(out)


@pytest.fixture(scope="module")
def gym(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("gym") / "checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "__pycache__", "node_modules"))
    with tempfile.TemporaryDirectory(prefix="g", dir="/tmp") as temporary:  # short, as it holds sockets
        os.chmod(temporary, 0o755)
        yield Gym(checkout, Path(temporary))


def exported(tmp_path, *modes):
    for mode in modes:
        cli("export", "--format", "gym", "--tasks", EXAMPLE, "--mode", mode, "--out", tmp_path / f"{mode}.jsonl")
    return write_lines(
        tmp_path / "rows.jsonl", [row for mode in modes for row in read_lines(tmp_path / f"{mode}.jsonl")]
    )


def test_ng_test(gym):
    assert " passed" in gym("ng_test", f"+entrypoint={SERVER}", "+should_validate_data=true")


def test_collation_passes_and_fails_on_a_broken_row(gym, tmp_path):
    collate = (
        "gym",
        "dataset",
        "collate",
        f"+config_paths=[{CONFIG}]",
        "--mode",
        "example_validation",
        "--output-dir",
        tmp_path,
    )
    gym(*collate)
    tasksets = [row["task_id"]["taskset"] for row in read_lines(tmp_path / "example.jsonl")]
    assert tasksets == ["bird_interact_a"] * 5 + ["bird_interact_c"] * 5
    data = gym.checkout / SERVER / "data"
    rows = read_lines(data / "example.jsonl")
    write_lines(data / "example.jsonl", [*rows[:4], rows[4] | {"sol_sql": []}])
    for metrics in (data / "example_metrics.json", tmp_path / "example_metrics.json"):
        metrics.unlink()  # so that it is the row that fails, and not a changed count
    assert "bikeshare_5 has no solution" in gym(*collate, ok=False)
    shutil.copytree(ROOT / SERVER / "data", data, dirs_exist_ok=True)


USER_MODEL = """
bird_interact_settings:
  user_model: {type: responses_api_models, name: user_model}
  user_model_options: {timeout_seconds: 4, retries: 0}
user_model:
  responses_api_models:
    openai_model: {entrypoint: app.py, openai_base_url: "%s", openai_api_key: none, openai_model: scripted}
"""


def test_rollouts_in_both_modes_and_an_outage_of_the_user(gym, tmp_path):
    expected = {}
    for mode in "ac":
        cli("run", "--tasks", EXAMPLE, "--agent", f"script:{SCRIPT}", "--mode", mode, "--out", tmp_path / mode)
        expected |= {(mode, name): reward for name, reward in rewards(tmp_path / mode).items()}
    rows, out = exported(tmp_path, "a", "c"), tmp_path / "outage.jsonl"
    with ModelServer(play_the_script) as model, ModelServer(lambda request: "I see.") as user:
        (tmp_path / "user.yaml").write_text(USER_MODEL % user.url)
        with gym.servers(model, CONFIG, tmp_path / "user.yaml"):
            rollouts = gym.collect(rows, tmp_path / "rollouts.jsonl")
            assert {(row["mode"], row["task_id"]): row["reward"] for row in rollouts} == expected
            assert all(row["exchanges"][0]["reply"] == "I see." for row in rollouts)
            assert "scored AS" not in json.dumps(model.requests)

            # The user's model serves the first episode's two stages, and then stops.
            served = len(user.requests)
            user.policy = lambda request: (len(user.requests) == served + 2 and user.stop()) or "I see."
            mixed = write_lines(tmp_path / "mixed.jsonl", [read_lines(rows)[index] for index in (0, 2, 5, 7)])
            during = gym.collect(mixed, out, "--concurrency", 1, ok=None)
            assert [(row["mode"], row["reward"], row["mask_sample"]) for row in during] == [
                ("a", 1, False),
                ("a", None, True),
            ]
            [metrics] = json.loads((tmp_path / "outage_aggregate_metrics.json").read_text())
            assert (metrics["key_metrics"]["mean/reward"], metrics["key_metrics"]["count/masked"]) == (1, 1)
            failures = read_lines(tmp_path / "outage_failures.jsonl")
            assert [(row["_ng_task_id"]["taskset"], row.get("reward")) for row in failures] == [
                ("bird_interact_c", None)
            ] * 2

            with ModelServer(lambda request: "I see.", user.server_port):
                after = [row for row in gym.collect(mixed, out, "--resume") if row["mode"] == "c"]
    assert {row["task_id"]: row["reward"] for row in after} == {
        name: expected["c", name] for name in ("bikeshare_1", "bikeshare_3")
    }
    assert all(row["agent"]["capture_key"].endswith("-a1") for row in after)


def variant_config(name):
    return f"{SERVER}/configs/bird_interact_{name}.yaml"


def assert_whole(rollouts):
    for row in rollouts:
        assert row["reward"] == 1
        assert row["responses_create_params"]["input"]
        assert "submit" in [item.get("name") for item in row["response"]["output"]]
        trajectory = row["ng_trajectory"]
        assert not [gap for gap in trajectory["gaps"] if "invalid" in gap["code"]]
        assert trajectory["invocations"]
        assert "submit" in [call["tool_name"] for call in trajectory["tool_calls"]]


@pytest.mark.parametrize("variant", ["codex", "mcp", "postgres"])
def test_a_variant_collects_rollouts(gym, tmp_path, variant):
    (tmp_path / "more.yaml").write_text("bird_interact_settings: {grader: semantic, patience: 4}")
    with ModelServer(play_the_script) as model, gym.servers(model, variant_config(variant), tmp_path / "more.yaml"):
        rollouts = gym.collect(exported(tmp_path, "a"), tmp_path / "rollouts.jsonl")
    assert_whole(rollouts)
    assert sorted((row["grader"], row["budget"]) for row in rollouts) == [("semantic", n) for n in (16, 16, 18, 18, 18)]


def docker_engine(action):
    subprocess.run([SHARED / "tools" / "docker-engine", action], check=True, stdout=subprocess.DEVNULL)


def docker_is_down():
    return not Path(os.environ["DOCKER_HOST"].removeprefix("unix://")).with_name("pid").exists()


@pytest.mark.docker
@pytest.mark.shared
def test_four_docker_workers_outlast_an_outage_of_docker(gym, tmp_path, monkeypatch):
    image = f"bird-interact-test-{os.getpid()}"
    build = "build", "--network=none", f"--build-arg=BASE_IMAGE={IN_DOCKER['docker']['image']}", f"--tag={image}"
    subprocess.run(["docker", *build, ROOT / "configs"], check=True, capture_output=True)
    monkeypatch.setitem(gym.env, "BIRD_INTERACT_IMAGE", image)
    (tmp_path / "more.yaml").write_text("bird_interact_settings: {num_workers: 4}")
    rows, out, is_stopped = exported(tmp_path, "a"), tmp_path / "rollouts.jsonl", []

    def stop_docker_during_the_third_row(request):
        if not is_stopped and TASKS["bikeshare_3"].amb_user_query in json.dumps(request, ensure_ascii=False):
            is_stopped.append(docker_engine("stop"))
            wait_for(docker_is_down)
        return play_the_script(request)

    with ModelServer(stop_docker_during_the_third_row) as model:
        with gym.servers(model, variant_config("docker"), tmp_path / "more.yaml"):
            assert len(containers()) == 8
            try:
                assert len(gym.collect(rows, out, "--concurrency", 1, ok=None)) == 2
            finally:
                docker_engine("start")
            rollouts = gym.collect(rows, out, "--resume")
        assert len(rollouts) == 5
        assert_whole(rollouts)
    assert containers() == []
    subprocess.run(["docker", "rmi", image], check=True, capture_output=True)


def containers():
    listed = subprocess.run(["docker", "ps", "-aq", f"--filter=label={OWNER_LABEL}"], check=True, capture_output=True)
    return listed.stdout.split()
