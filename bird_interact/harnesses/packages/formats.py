"""The formats of task packages: how to know one, and where its parts lie."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from bird_interact.core.errors import InputError
from bird_interact.datasets.config import read_config
from bird_interact.datasets.files import read_text

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Layout:
    """A package whose environment is an image, and whose oracle and verifier are scripts."""

    instruction: str
    environment: Path
    verifier: Path
    oracle: Path
    image: str | None = None
    timeouts: dict[str, float] = field(default_factory=dict)
    cannot_run: str | None = None


@dataclass(frozen=True)
class Format:
    name: str
    marker: str
    read: Callable[[Path], Layout | str]  # a string says why the format has no such parts
    own_check: Callable[[Path], list[str]]  # by the format's own package; raises ImportError without it
    needs_oracle: bool = False


def _section(config: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(section := config.get(name) or {}, dict):
        raise InputError(f"`{name}` must be a section of settings")
    return section


def _layout(root: Path, config: dict[str, Any], instruction: str, verifier: str, oracle: str) -> Layout:
    checker = _section(config, "verifier")
    environment = _section(config, "environment") | _section(config, "sandbox")
    obstacles = {
        "it has several steps": config.get("steps"),
        "its environment is several containers": any((root / "environment").glob("docker-compose.y*ml")),
        "its verifier needs a model or a container of its own": checker.get("type", "test-script") != "test-script"
        or checker.get("environment")
        or checker.get("environment_mode") == "separate",
        "it needs variables, a GPU or Windows": checker.get("env")
        or environment.get("gpus")
        or environment.get("os") == "windows",
    }
    timeouts = {part: _section(config, part).get("timeout_sec") or 600 for part in ("agent", "verifier")}
    if not all(isinstance(seconds, int | float) and seconds > 0 for seconds in timeouts.values()):
        raise InputError("timeout_sec must be a positive number")
    cannot_run = next((reason for reason, applies in obstacles.items() if applies), None)
    return Layout(
        instruction,
        root / "environment",
        root / verifier,
        root / oracle,
        environment.get("docker_image"),
        timeouts,
        cannot_run,
    )


def _read_benchflow(root: Path) -> Layout:
    if not (parts := _FRONT_MATTER.match(read_text(root / "task.md"))):
        raise InputError("task.md must begin with YAML settings between two lines of ---")
    try:
        config = yaml.safe_load(parts[1]) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"task.md: its settings are not valid YAML ({error})") from None
    # BenchFlow also takes Harbor's names for these folders.
    verifier, oracle = (
        other if (root / other).is_dir() and not (root / own).is_dir() else own
        for own, other in (("verifier", "tests"), ("oracle", "solution"))
    )
    return _layout(root, _section({"task.md": config}, "task.md"), parts[2].replace("## prompt", ""), verifier, oracle)


def _read_harbor(root: Path) -> Layout | str:
    try:
        config = tomllib.loads(read_text(root / "task.toml"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"task.toml: not valid TOML ({error})") from None
    if config.get("steps"):
        return "each step of the task has its own"
    instruction = read_text(root / "instruction.md") if (root / "instruction.md").is_file() else ""
    return _layout(root, config, instruction, "tests", "solution")


def _read_openenv(root: Path) -> str:
    manifest = read_config(root / "openenv.yaml")
    module = str(manifest.get("app", "")).partition(":")[0].replace(".", "/")
    if not manifest.get("name") or not (root / f"{module}.py").is_file():
        raise InputError("openenv.yaml must have a `name`, and an `app` that names a module of the package")
    return "an OpenEnv package is a server that pays rewards as it goes; `openenv validate --url` tries a running one"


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


FORMATS = (
    Format("benchflow", "task.md", _read_benchflow, _benchflow_says, needs_oracle=True),
    Format("harbor", "task.toml", _read_harbor, _harbor_says),
    Format("openenv", "openenv.yaml", _read_openenv, _openenv_says),
)
OUR_MARKERS = ("tasks.jsonl", "bird_interact_data.jsonl")


def format_of(folder: Path) -> Format | None:
    return next((format for format in FORMATS if (folder / format.marker).is_file()), None)


def find_packages(path: Path) -> Path | list[tuple[Path, Format]]:
    """Our own task file; or else the package at `path`, or the packages directly inside it."""
    if path.is_file():
        if not any(path.name == format.marker for format in FORMATS):
            return path
        path = path.parent
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder")
    if format := format_of(path):
        return [(path, format)]
    if ours := next((path / name for name in OUR_MARKERS if (path / name).is_file()), None):
        return ours
    if inside := [(child, format) for child in sorted(path.iterdir()) if (format := format_of(child))]:
        return inside
    markers = ", ".join([*(format.marker for format in FORMATS), *OUR_MARKERS])
    raise InputError(f"{path} is not a task package: it holds none of {markers}")
