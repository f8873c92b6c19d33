"""Reading a BenchFlow package by BenchFlow's rules, without BenchFlow."""

import codecs
import mmap
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from bird_interact.core.errors import InputError
from bird_interact.datasets.files import read_text, validated
from bird_interact.harnesses.packages.benchflow_settings import Strategy, TaskSettings, VerifierSettings
from bird_interact.harnesses.packages.layouts import layout_from
from bird_interact.harnesses.packages.spec import Layout

_MAX_CHARACTERS = 1_000_000
_FRONT_MATTER = re.compile(r"[ \t]*---[ \t]*\n(.*?)^[ \t]*---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^##\s+(prompt|user-persona|(?:role|scene):[\w.-]+)\s*$", re.IGNORECASE | re.MULTILINE)
# Never spelled out: our exported verifiers hold this file, and BenchFlow searches them for the mark.
_PLACEHOLDER = re.compile(rb"\[REPLACE[:]")
_RUBRIC_SUFFIXES = (".md", ".toml", ".yaml", ".yml", ".json")
_TEST_COMMANDS = ("./test.sh", "test.sh", "bash test.sh", "bash ./test.sh")


def _document(file: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The front matter, and the text under each reserved heading. Text before the first is the default prompt."""
    if len(text := read_text(file)) > _MAX_CHARACTERS:
        raise InputError(f"{file.name} is longer than {_MAX_CHARACTERS:,} characters; shorten it")
    if file.read_bytes().startswith(codecs.BOM_UTF8):
        raise InputError(f"{file.name} begins with a byte order mark, which BenchFlow refuses; save it without")
    if not (parts := _FRONT_MATTER.match(text)):
        raise InputError(f"{file.name} must begin with YAML settings between two lines of ---")
    try:
        settings = yaml.safe_load(parts[1])
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{file.name}: its settings are not valid YAML ({error})") from None
    if not isinstance(settings, dict | None):
        raise InputError(f"{file.name} must hold its settings as `name: value` pairs")
    opening, *rest = _HEADING.split(parts[2])
    sections: dict[str, str] = {}
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        kind, colon, name = heading.partition(":")
        if (key := kind.lower() + colon + name) in sections:
            raise InputError(f"{file.name} has `## {key}` twice; keep one")
        sections[key] = body.strip()
    return settings or {}, {"prompt": opening.strip()} | sections


def _strategy(verifier: Path) -> Strategy | None:
    if not (verifier / "verifier.md").exists():
        return None
    front_matter, sections = _document(verifier / "verifier.md")
    settings = validated(VerifierSettings, front_matter.get("verifier") or {}, "verifier.md, under `verifier`")
    for strategy in settings.strategies.values():
        if strategy.type == "agent-judge" and f"role:{strategy.role}" not in sections:
            raise InputError(f"verifier.md needs a section `## role:{strategy.role}` for its judge")
    return settings.selected


def _placeholder_problem(root: Path, files: Iterable[Path]) -> str | None:
    for path in files:
        if path.is_file() and path.stat().st_size:
            # Mapped, as a verifier may hold a whole database.
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if _PLACEHOLDER.search(content):
                    return f"{path.relative_to(root)} still holds a REPLACE placeholder; write the real text"
    return None


def _verifier_problems(verifier: Path, strategy: Strategy | None) -> dict[str, str | None]:
    problems: dict[str, str | None] = {}
    if (rubrics := verifier / "rubrics").exists():
        found = any(file.is_file() and file.suffix.lower() in _RUBRIC_SUFFIXES for file in rubrics.rglob("*"))
        problems["rubrics"] = None if found else f"{verifier.name}/rubrics holds no {', '.join(_RUBRIC_SUFFIXES)} file"
    if not strategy:
        return problems
    named = [("rubrics", strategy.rubric), ("rubrics", strategy.criteria), ("verifier", strategy.context_file)]
    if strategy.type == "reward-kit":
        named.append(("verifier", f"{strategy.root}/{strategy.entrypoint or 'reward.py'}"))
    if script := re.search(r"(?<!\S)[\w.][\w./-]*\.(sh|py)(?!\S)", strategy.command or ""):
        named.append(("verifier", script[0]))
    for check, name in named:
        if name and not (verifier / name).is_file():
            problems[check] = f"verifier.md names {name}, which is not in {verifier.name}/"
    return problems


def read_benchflow(root: Path) -> Layout:
    config, sections = _document(root / "task.md")
    if "environment" in config:
        raise InputError("task.md: BenchFlow calls this section `sandbox`; rename `environment`")
    for part in ("verifier", "oracle"):
        if isinstance(config.get(part), str):  # a path in place of the section
            del config[part]
    settings = validated(TaskSettings, config, "task.md")
    # BenchFlow also takes Harbor's names for these folders.
    verifier, oracle = (
        other if (root / other).is_dir() and not (root / own).is_dir() else own
        for own, other in (("verifier", "tests"), ("oracle", "solution"))
    )
    shared = settings.model_dump(include={"agent", "verifier", "sandbox", "steps", "user"})
    layout = layout_from(root, shared, sections["prompt"], verifier, oracle)
    strategy = _strategy(layout.verifier)
    obstacles = {
        "it has several agents": len(settings.roles) > 1,
        "it has several scenes": len(settings.scenes or ()) > 1,
        "it has a simulated user": "user-persona" in sections or (root / "prompts" / "user-persona.md").exists(),
        "its verifier.md selects a strategy other than test.sh": strategy
        and (strategy.type != "script" or strategy.command not in _TEST_COMMANDS),
    }
    problems = _verifier_problems(layout.verifier, strategy)
    written = [root / "task.md", layout.oracle / "solve.sh", *sorted(layout.verifier.rglob("*"))]
    problems["no_placeholders"] = _placeholder_problem(root, written)
    if not (layout.environment / "Dockerfile").is_file():
        problems["environment"] = "environment/Dockerfile is missing"
    if not (strategy or settings.verifier.type == "llm-judge" or (layout.verifier / "test.sh").is_file()):
        problems["verifier"] = f"{verifier}/test.sh is missing"
    cannot_run = next((reason for reason, applies in obstacles.items() if applies), layout.cannot_run)
    return replace(layout, cannot_run=cannot_run, problems=problems)
