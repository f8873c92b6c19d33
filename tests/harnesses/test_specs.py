"""`validate-task`: the registry of specs, and our reading of `task.md` against BenchFlow's."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.helpers import EXAMPLE, IN_DOCKER, ROOT, cli

SAMPLE = ROOT / "examples" / "busiest-station"
ROLE = "agents: {roles: {a: {agent: x}}}\n"
JUDGE = "{type: llm-judge, rubric: rubrics/r.toml}"


def task(settings="", body="## prompt\nDo it."):
    return {"task.md": f"---\n{settings}\n---\n{body}\n"}


def verifier(strategy, more=""):
    return {"verifier/verifier.md": f"---\nverifier:\n  strategies: {{s: {strategy}}}\n  {more}\n---\n"}


SOUND = [
    {},
    task(body="No heading."),
    task(body="## PROMPT\nDo it.\n## notes\nMore."),
    task(body="Do it.\n## role:a\nCarefully."),
    {"task.md": "---\r\n---\r\n## prompt\r\nDo it.\r\n"},
    task("name: short\nimage: debian\nprofile: harbor-compatible\nverifier: verifier/\noracle: oracle/"),
    task("version: '1.3'\ntask: {name: org/name}\nagent: {timeout_sec: '30'}\nsolution: {env: {A: b}}"),
    task("sandbox: {network_mode: allowlist, allowed_hosts: [example.com], os: Linux}"),
    task(ROLE + "scenes: [{turns: [a]}]"),
    verifier("{type: script, command: ./test.sh}") | {"verifier/rubrics/deep/r.md": "Right."},
]
UNSUPPORTED = [
    ("several agents", task("agents: {roles: {a: {agent: x}, b: {agent: y}}}")),
    ("several agents", task("profile: multi-agent")),
    ("several scenes", task(ROLE + "scenes: [{name: one}, {name: two}]")),
    ("simulated user", task("user: {model: m}")),
    ("simulated user", task(body="Do it.\n## user-persona\nBusy.")),
    ("simulated user", {"prompts/user-persona.md": "Busy."}),
    ("TPU", task("sandbox: {tpu: {type: v4, topology: 2x2}}")),
    ("container of its own", task("verifier: {sandbox_mode: separate}")),
    ("strategy", verifier(JUDGE) | {"verifier/rubrics/r.toml": "", "verifier/test.sh": None}),
]
BROKEN = [
    {"task.md": "\n---\n---\nDo it."},
    *map(task, [
        "- a", "[]", "agnet: {}", "agent: {timeout: 3}", "agent: {timeout_sec: 0}", "verifier: {timeout_sec: .inf}",
        "verifier: {type: guess}", "schema_version: '2.0'", "schema_version: 1.0", "environment: {cpus: 1}",
        "sandbox: {cpus: many}", "sandbox: {network_mode: allowlist}", "sandbox: {tpu: {type: v4, topology: big}}",
        "task: {name: plain}", "task: {description: d}", "profile: unknown", "oracle: {}\nsolution: {}", "user: busy",
        "agents: {roles: {a: {}}}", "scenes: one", "scenes: [{turns: [nobody]}]", "metadata: {day: 2026-13-45}",
        ROLE + "scenes: [{roles: [], turns: [a]}]",
    ]),
    task(body="Not the prompt.\n## prompt\n"),
    task(body="## prompt\n## role:a\nNot the prompt."),
    task(body="## prompt\nOne.\n## Prompt\nTwo."),
    task(body="[REPLACE: the prompt]"),
    {"verifier/rubrics/r.md": "[REPLACE: the rubric]"},
    {"oracle/solve.sh": "# [REPLACE: the solution]"},
    {"verifier/test.sh": None},
    task("sandbox: {docker_image: debian}") | {"environment/Dockerfile": None},
    task("sandbox: {gpus: 1}") | {"verifier/test.sh": None},
    {"verifier/verifier.md": "No settings."},
    verifier("{type: guess}"),
    verifier("{type: llm-judge}"),
    verifier("{type: reward-kit, root: ../kit}"),
    verifier("{type: agent-judge, role: j, isolation: verifier-only, inputs: [a]}"),
    verifier("{type: script, command: ./test.sh}", "default_strategy: other"),
    verifier("{type: script, command: ./other.sh}") | {"verifier/test.sh": None},
    verifier(JUDGE) | {"verifier/test.sh": None},
    verifier("{type: script, command: ./test.sh}") | {"verifier/rubrics/r.txt": "Not a rubric's suffix."},
]  # fmt: skip
CASES = [*SOUND, *(files for _, files in UNSUPPORTED), *BROKEN]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (folder / name).unlink()
        else:
            (folder / name).write_bytes(content.encode())
    return folder


def variants(folder, cases):
    return [write(shutil.copytree(SAMPLE, folder / f"{index:03}"), files) for index, files in enumerate(cases)]


def packages(*arguments, **options):
    return json.loads(cli("validate-task", *arguments, "--json", **options).stdout)["packages"]


def check(package, name):
    return next(check for check in package["checks"] if check["name"] == name)


def test_sound_packages_pass_and_broken_ones_fail_with_a_reason(tmp_path):
    variants(tmp_path, SOUND + BROKEN)
    for files, package in zip(SOUND + BROKEN, packages(tmp_path, expect=1), strict=True):
        assert package["verdict"] == ("failed" if files in BROKEN else "passed as far as checked"), (files, package)
        assert "could not read" not in check(package, "manifest")["detail"]


def test_what_cannot_be_tried_is_unsupported_with_the_reason(tmp_path):
    variants(tmp_path, [files for _, files in UNSUPPORTED])
    write(tmp_path / "v", {"pyproject.toml": '[project]\nname = "v"\ndependencies = ["verifiers>=0.1"]'})
    write(tmp_path / "w", {"pyproject.toml": '[project]\nname = "w"\ndependencies = ["verifiers-lookalike"]'})
    reasons = [*(reason for reason, _ in UNSUPPORTED), "Verifiers environment"]
    for reason, package in zip(reasons, packages(tmp_path, "--runtime"), strict=True):
        trial = check(package, "oracle_scores_full")
        assert (package["verdict"], trial["status"], reason in trial["detail"]) == ("unsupported", "unsupported", True)


@pytest.mark.harness
def test_our_checks_agree_with_benchflow(tmp_path):
    program = """
import json, pathlib, sys
from benchflow._utils.task_authoring import check_task

def problems(root):
    strict = check_task(root, validation_level="publication-grade") if (root / "verifier/rubrics").exists() else []
    return check_task(root) + [problem for problem in strict if "verifier/rubrics/ " in problem]

print(json.dumps([problems(pathlib.Path(name)) for name in sys.argv[1:]]))
"""
    python = Path(os.environ["HARNESS_HOME"], "benchflow", "bin", "python")
    theirs = json.loads(subprocess.check_output([python, "-c", program, *variants(tmp_path, CASES)]))
    disagreements = []
    for files, problems, package in zip(CASES, theirs, packages(tmp_path, expect=1), strict=True):
        ours = [one for one in package["checks"] if one["status"] == "failed" and one["name"] != "benchflow_loader"]
        if not bool(ours) == bool(problems) == (files in BROKEN):
            disagreements.append((files, ours, problems))
    assert disagreements == []


def test_a_spec_can_be_chosen(tmp_path):
    [both] = variants(tmp_path, [{"task.toml": "steps = [{}]"}])
    assert packages(both, "--spec", "harbor")[0]["format"] == "harbor"
    assert "benchflow, harbor" in cli("validate-task", both, "--spec", "other", expect=2).stderr
    assert "openenv.yaml" in cli("validate-task", both, "--spec", "openenv", expect=2).stderr
    assert "5 of 5 tasks are sound" in cli("validate-task", EXAMPLE.parent, "--spec", "bird-interact").stdout


@pytest.fixture
def plugins(tmp_path):
    """The manual's spec and some broken ones, laid out as an installed distribution."""
    manual = (ROOT / "docs" / "packages.md").read_text()
    entries = "quiz = quiz_spec:SPEC\nabsent = nowhere:SPEC\nexits = exits:SPEC\nwrong = quiz_spec:read\n"
    site = {
        "quiz_spec.py": re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1],
        "exits.py": "print('noise')\nraise SystemExit(3)",
        "bad.py": "from quiz_spec import Spec\nTAKEN = Spec('harbor', 'x', str)\nCRASH = Spec('crash', 'crash', int)",
        "quiz-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: quiz\nVersion: 1\n",
        "quiz-1.dist-info/entry_points.txt": "[bird_interact.task_specs]\n"
        + entries
        + "harbor = bad:TAKEN\ncrash = bad:CRASH\n",
    }
    return {"PYTHONPATH": os.pathsep.join([str(write(tmp_path / "site", site)), str(ROOT)])}


def test_a_third_partys_spec_is_found_and_used_beside_broken_ones(tmp_path, plugins):
    cases = [
        {"task.md": None, "quiz.txt": "Which?"},
        {"task.md": None, "quiz.txt": "No."},
        {"task.md": None, "crash": ""},
    ]
    good, *_ = variants(tmp_path / "all", [*cases, {}])
    cli("validate-task", good, expect=2)
    done = cli("validate-task", tmp_path / "all", "--json", env=plugins, own_process=True, expect=1)
    found = json.loads(done.stdout)["packages"]
    assert [(package["format"], package["verdict"].split()[0]) for package in found] == [
        ("quiz", "passed"),
        ("quiz", "failed"),
        ("crash", "failed"),
        ("benchflow", "passed"),
    ]
    assert check(found[1], "is_a_question")["detail"] == "quiz.txt asks nothing"
    assert re.findall(r"warning: the spec (\w+)", done.stderr) == ["absent", "exits", "harbor", "wrong"]
    assert packages(good, "--spec", "quiz", env=plugins, own_process=True)[0]["format"] == "quiz"


@pytest.mark.docker
def test_a_third_partys_packages_get_trials(tmp_path, plugins):
    [quiz] = variants(tmp_path, [{"task.md": None, "quiz.txt": "Which?"}])
    assert (
        packages(quiz, "--runtime", "--image", IN_DOCKER["docker"]["image"], env=plugins, own_process=True)[0][
            "verdict"
        ]
        == "passed"
    )
