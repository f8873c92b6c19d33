"""Importing bundles, and validating and exporting packages. None of this needs the other harnesses installed."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pexpect
import pytest
from support.helpers import COMMAND, EXAMPLE, IN_DOCKER, ROOT, TASKS, cli

IMAGE = IN_DOCKER["docker"]["image"]
OURS = "agentenv-framework[openenv]>=0.9.1366"


def bundle(folder, requirements=None):
    (folder / "tasks").mkdir(parents=True)
    (folder / "tasks" / "t.json").write_text('[{"id": "a", "type": "deploy_agent"}]')
    (folder / "__init__.py").write_text("raise SystemExit('its code was run')")
    if requirements:
        (folder / "requirements.txt").write_text(requirements)
    return folder


def test_only_the_chosen_bundle_is_copied_and_no_link_is_followed_out(tmp_path):
    one, _ = bundle(tmp_path / "repo" / "one"), bundle(tmp_path / "repo" / "two")
    (tmp_path / "repo" / "other" / "tasks").mkdir(parents=True)
    (tmp_path / "repo" / "other" / "tasks" / "t.json").write_text('[{"id": "a"}]')
    (tmp_path / "secret").write_text("secret")
    (one / ".env").write_text("secret")
    for name, target in {
        "out": tmp_path / "secret",
        "sibling": "../two",
        "loop": ".",
        "self": "self",
        "in": "tasks/t.json",
    }.items():
        (one / name).symlink_to(target)
    refusal = cli("import", tmp_path / "repo", "--out", tmp_path / "env", expect=2).stderr
    assert refusal.endswith("--bundle: one, two\n")
    terminal = pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], "import", str(tmp_path / "repo"), "--out", str(tmp_path / "env")]
    )
    terminal.expect("Which one")
    terminal.sendline("one")
    terminal.expect("Wrote")
    copied = tmp_path / "env" / "bundle"
    assert sorted(str(path.relative_to(copied)) for path in copied.rglob("*") if not path.is_dir()) == [
        "one/__init__.py",
        "one/in",
        "one/tasks/t.json",
    ]


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        (None, [OURS]),
        (
            "rich>=13  # tables\r\nAgentEnv_Framework[aws]<2\r\n",
            ["agentenv-framework[aws,openenv]<2,>=0.9.1366", "rich>=13"],
        ),
        ("agentenv-framework @ git+https://example.com/framework", "required by URL"),
        ("git+https://example.com/framework#egg=agentenv-framework", "bare URL"),
        ("agentenv-framework==0.9.1", "rules out"),
    ],
)
def test_requirements_are_merged(tmp_path, requirements, expected):
    refused = isinstance(expected, str)
    done = cli("import", bundle(tmp_path / "b", requirements), "--out", tmp_path / "env", expect=2 * refused)
    if refused:
        assert (expected in done.stderr, os.listdir(tmp_path)) == (True, ["b"])
    else:
        listed = tomllib.loads((tmp_path / "env" / "pyproject.toml").read_text())["project"]["dependencies"]
        assert [line for line in listed if not line.startswith("openenv")] == expected


def statuses(path, *flags, expect):
    packages = json.loads(cli("validate", path, "--json", *flags, expect=expect).stdout)["packages"]
    return [{check["name"]: check["status"] for check in package["checks"]} for package in packages]


def changed_example(tmp_path, file, content):
    package = shutil.copytree(ROOT / "examples" / "busiest-station", tmp_path / "package")
    (package / file).write_bytes(content.encode())
    return package


@pytest.mark.parametrize(
    ("file", "content", "check", "status"),
    [
        ("task.md", "No settings.", "manifest", "failed"),
        ("task.md", "---\nagent: [\n---\nDo it.", "manifest", "failed"),
        ("task.md", "---\n---\n## prompt\n", "instruction", "failed"),
        ("oracle/solve.sh", "", "oracle", "failed"),
        ("verifier/test.sh", "true\r\n", "verifier", "failed"),
        (
            "environment/hint",
            (ROOT / "examples/busiest-station/oracle/solve.sh").read_text(),
            "scripts_out_of_reach",
            "failed",
        ),
        ("environment/docker-compose.yaml", "", "oracle_scores_full", "unsupported"),
    ],
)
def test_static_checks_come_first(tmp_path, file, content, check, status):
    [found] = statuses(changed_example(tmp_path, file, content), "--runtime", expect=int(status == "failed"))
    assert found[check] == status
    assert found.get("oracle_scores_full") != "passed"


def test_our_own_format_is_audited_and_other_folders_are_refused(tmp_path):
    assert "5 of 5 tasks are sound" in cli("validate", EXAMPLE.parent).stdout
    assert "task.toml" in cli("validate", tmp_path, expect=2).stderr


@pytest.mark.docker
@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("README.md", "Unchanged.", ("passed", "passed")),
        ("verifier/test.sh", "echo 1 > /logs/verifier/reward.txt", ("passed", "failed")),
        ("verifier/test.sh", "true", ("failed", "failed")),
        ("oracle/solve.sh", "echo 'SELECT 1' > /app/answer.sql", ("failed", "passed")),
        ("oracle/solve.sh", "exit 3", ("failed", "passed")),
    ],
)
def test_trials(tmp_path, file, content, expected):
    [found] = statuses(
        changed_example(tmp_path, file, content), "--runtime", "--image", IMAGE, expect=int("failed" in expected)
    )
    assert (found["oracle_scores_full"], found["empty_trial_does_not"]) == expected


@pytest.mark.docker
@pytest.mark.parametrize(("format", "engine"), [("harbor", "sqlite"), ("benchflow", "postgres")])
def test_our_exports_pass_at_runtime_with_the_solutions_out_of_reach(tmp_path, format, engine):
    flags = "--task", "bikeshare_2", "--task", "bikeshare_4", "--engine", engine, "--image", IMAGE
    cli("export", "--format", format, "--tasks", EXAMPLE, *flags, "--out", tmp_path / "out")
    package = tmp_path / "out" / "bikeshare_4"
    visible = b"".join(
        file.read_bytes() for file in [*package.glob("environment/**/*"), *package.glob("*.*")] if file.is_file()
    )
    assert TASKS["bikeshare_4"].query.encode() in visible
    assert not any(secret in visible for secret in (b"HAVING COUNT", b"SUM(p.cost)", b"test_case"))
    with next(package.glob("*/solve.sh")).open("a") as oracle:  # the agent's own copy works, and is not the verifier's
        oracle.write('/app/sql "SELECT count(*) FROM rides" | grep 260\n/app/sql "DELETE FROM repairs"\n')
    for found in statuses(tmp_path / "out", "--runtime", expect=0):
        assert (found["oracle_scores_full"], found["empty_trial_does_not"]) == ("passed", "passed")


def test_the_base_install_imports_none_of_the_other_harnesses():
    # Every module but the adapters themselves is imported while those packages are made to fail.
    program = """
import importlib, pkgutil, sys, bird_interact
sys.modules.update(dict.fromkeys(["openenv", "agent_env", "simpleaudit", "harbor", "benchflow", "ray", "nemo_gym"]))
for module in pkgutil.walk_packages(bird_interact.__path__, "bird_interact."):
    try:
        module.name.endswith("__main__") or importlib.import_module(module.name)
    except bird_interact.InputError as error:
        print("_".join(module.name.split(".")[2:]), "pip install" in str(error))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    refused = set(done.stdout.splitlines()) - {"plots True"}  # whose extra may be installed
    adapters = "openenv_server", "simpleaudit", "ray_executor", "skyrl", "trl", "verifiers", "verl"
    assert (done.returncode, refused) == (0, {f"{name} True" for name in adapters}), done.stderr
