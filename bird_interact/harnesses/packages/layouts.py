"""The settings that Harbor and BenchFlow share, and which of them rule out a trial here."""

import math
from pathlib import Path
from typing import Any

from bird_interact.core.errors import InputError
from bird_interact.harnesses.packages.spec import DEFAULT_SECONDS, Layout


def _section(config: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(section := config.get(name) or {}, dict):
        raise InputError(f"`{name}` must be a section of settings")
    return section


def layout_from(root: Path, config: dict[str, Any], instruction: str, verifier: str, oracle: str) -> Layout:
    checker = _section(config, "verifier")
    environment = _section(config, "environment") | _section(config, "sandbox")
    obstacles = {
        "it has several steps": config.get("steps"),
        "it has a simulated user": config.get("user"),
        "its environment is several containers": any((root / "environment").glob("docker-compose.y*ml")),
        "its verifier needs a model": checker.get("type", "test-script") != "test-script",
        "its verifier needs a container of its own": checker.get("environment")
        or checker.get("sandbox")
        or "separate" in (checker.get("environment_mode"), checker.get("sandbox_mode")),
        "its verifier needs variables": checker.get("env"),
        "it needs a GPU": environment.get("gpus"),
        "it needs a TPU": environment.get("tpu"),
        "it needs Windows": str(environment.get("os")).lower() == "windows",
        "its environment has setup commands": environment.get("setup_commands"),
    }
    timeouts = {part: _section(config, part).get("timeout_sec") or DEFAULT_SECONDS for part in ("agent", "verifier")}
    if not all(isinstance(seconds, int | float) and 0 < seconds < math.inf for seconds in timeouts.values()):
        raise InputError("timeout_sec must be a positive number")
    cannot_run = next((reason for reason, applies in obstacles.items() if applies), None)
    return Layout(
        instruction, root / "environment", root / verifier, root / oracle, environment.get("docker_image"), timeouts,
        cannot_run,
    )  # fmt: skip
