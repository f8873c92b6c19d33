"""The specs that come with this project."""

import re
from importlib import import_module
from pathlib import Path

from bird_interact.core.errors import InputError
from bird_interact.datasets.config import read_config
from bird_interact.datasets.files import read_text
from bird_interact.harnesses.packages.benchflow import read_benchflow
from bird_interact.harnesses.packages.layouts import layout_from
from bird_interact.harnesses.packages.spec import Layout, Spec


def _read_harbor(root: Path) -> Layout | str:
    config = read_config(root / "task.toml")
    if config.get("steps"):
        return "each step of the task has its own"
    instruction = read_text(root / "instruction.md") if (root / "instruction.md").is_file() else ""
    return layout_from(root, config, instruction, "tests", "solution")


def _read_openenv(root: Path) -> str:
    manifest = read_config(root / "openenv.yaml")
    module = str(manifest.get("app", "")).partition(":")[0].replace(".", "/")
    if not manifest.get("name") or not (root / f"{module}.py").is_file():
        raise InputError("openenv.yaml must have a `name`, and an `app` that names a module of the package")
    return "an OpenEnv package is a server that pays rewards as it goes; `openenv validate --url` tries a running one"


def _needs_verifiers(root: Path) -> bool:
    project = read_config(root / "pyproject.toml").get("project")
    needs = project.get("dependencies", ()) if isinstance(project, dict) else ()
    return any(re.match(r"\s*verifiers(?![\w.-])", str(need), re.IGNORECASE) for need in needs)


def _read_verifiers(root: Path) -> str:
    if not _needs_verifiers(root):
        raise InputError("pyproject.toml must list `verifiers` in project.dependencies")
    return "a Verifiers environment is Python code that needs a model, and has no oracle script; `vf-eval` tries one"


def _benchflow_says(root: Path) -> list[str]:
    problems: list[str] = import_module("benchflow._utils.task_authoring").check_task(root)
    return problems


def _harbor_says(root: Path) -> list[str]:
    import_module("harbor.models.task.task").Task(root)
    return []


def _openenv_says(root: Path) -> list[str]:
    static = import_module("openenv.validation.types").Level.STATIC
    report = import_module("openenv.validation.runner").run_validation(root, max_level=static)
    return [
        f"{result.check_id}: {result.evidence}" for result in report.results if result.status.value in ("fail", "error")
    ]


BUILT_IN = (
    Spec("benchflow", "task.md", read_benchflow, _benchflow_says, needs_oracle=True),
    Spec("harbor", "task.toml", _read_harbor, _harbor_says),
    Spec("openenv", "openenv.yaml", _read_openenv, _openenv_says),
)
VERIFIERS = Spec("verifiers", "pyproject.toml", _read_verifiers, applies=_needs_verifiers)
