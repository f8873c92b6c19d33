"""Checking a task package: its files first, then its oracle and an empty trial."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bird_interact.core.errors import InputError
from bird_interact.core.text import shorten
from bird_interact.harnesses.folders import is_inside
from bird_interact.harnesses.packages.spec import Layout, Spec
from bird_interact.plugins import describe_crash

_IMAGE_FILES = ("Dockerfile", "docker-compose.yaml", "docker-compose.yml")
_RUNTIME_CHECKS = ("oracle_scores_full", "empty_trial_does_not")


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["passed", "failed", "unsupported", "not_run"]
    detail: str = ""


def _check(name: str, problem: object) -> Check:
    return Check(name, "failed", shorten(str(problem), 600)) if problem else Check(name, "passed")


def _script_problem(script: Path) -> str | None:
    content = script.read_bytes() if script.is_file() else b""
    if not content.strip():
        return f"{script.parent.name}/{script.name} is missing or empty"
    return f"{script.name} has Windows line endings, which the shell cannot run" if b"\r\n" in content else None


def _layout_checks(root: Path, layout: Layout, spec: Spec) -> Iterator[Check]:
    yield _check("instruction", not layout.instruction.strip() and "the task has no instruction")
    defined = layout.image or any((layout.environment / name).is_file() for name in _IMAGE_FILES)
    yield _check("environment", not defined and "environment/Dockerfile is missing")
    if layout.cannot_run and not (layout.verifier / "test.sh").exists():
        yield Check("verifier", "unsupported", layout.cannot_run)
    else:
        yield _check("verifier", _script_problem(layout.verifier / "test.sh"))
    if layout.oracle.exists() or spec.needs_oracle:
        yield _check("oracle", _script_problem(layout.oracle / "solve.sh"))
    else:
        yield Check("oracle", "unsupported", "the package has no solution, which its format allows")
    outside = [path for path in root.rglob("*") if not is_inside(path, root)]
    yield _check("self_contained", outside and f"{outside[0].relative_to(root)} links out of the package")
    secrets = {
        script.read_bytes() for script in (layout.oracle / "solve.sh", layout.verifier / "test.sh") if script.is_file()
    }
    sizes = set(map(len, secrets)) - {0}
    shown = [
        path
        for path in layout.environment.rglob("*")
        if path.is_file() and path.stat().st_size in sizes and path.read_bytes() in secrets
    ]
    yield _check(
        "scripts_out_of_reach", shown and f"{shown[0].relative_to(root)} is a copy of the oracle or the verifier"
    )


def _own_checks(root: Path, spec: Spec) -> list[Check]:
    if not spec.own_check:
        return []
    name = f"{spec.name}_loader"
    try:
        problems = spec.own_check(root)
        return [_check(name, problems if isinstance(problems, str) else "; ".join(problems))]
    except ImportError as error:
        return [Check(name, "not_run", f"{error.name} is not installed")]
    except (Exception, SystemExit) as error:  # its loader raises what it likes
        return [_check(name, repr(error))]


def _static_checks(root: Path, layout: Layout, spec: Spec) -> list[Check]:
    checks = {check.name: check for check in _layout_checks(root, layout, spec)}
    for name, problem in layout.problems.items():
        if problem or name not in checks:  # a spec can fail one of our checks, but cannot pass it
            checks[name] = _check(name, problem)
    return list(checks.values())


def verdict_of(checks: list[Check]) -> str:
    statuses = {check.status for check in checks}
    if "failed" in statuses:
        return "failed"
    if all(check.status == "unsupported" for check in checks if check.name in _RUNTIME_CHECKS):
        return "unsupported"
    return "passed" if statuses == {"passed"} else "passed as far as checked"


def check_package(root: Path, spec: Spec, runtime: bool, base_image: str | None, network: bool) -> list[Check]:
    try:
        layout = spec.read(root)
        static = [] if isinstance(layout, str) else _static_checks(root, layout, spec)
    except (InputError, OSError) as error:
        return [_check("manifest", error)]
    except (Exception, SystemExit) as error:  # a third party's code
        return [_check("manifest", f"the spec {spec.name} could not read it: {describe_crash(error)}")]
    checks = [Check("manifest", "passed"), *_own_checks(root, spec), *static]
    if isinstance(layout, str):
        return checks + [Check(name, "unsupported", layout) for name in ("verifier", "oracle", *_RUNTIME_CHECKS)]
    if layout.cannot_run:
        return checks + [Check(name, "unsupported", layout.cannot_run) for name in _RUNTIME_CHECKS]
    if not runtime or any(check.status == "failed" for check in checks):
        return checks + [
            Check(name, "not_run", "a static check failed" if runtime else "needs --runtime")
            for name in _RUNTIME_CHECKS
        ]
    return checks + list(_runtime_checks(layout, base_image, network))


def _runtime_checks(layout: Layout, base_image: str | None, network: bool) -> Iterator[Check]:
    from bird_interact.harnesses.packages.trials import TrialError, built, reward_of

    try:
        with built(layout, base_image, network) as (api, image):
            for name, with_oracle in zip(_RUNTIME_CHECKS, (True, False), strict=True):
                if with_oracle and not layout.oracle.exists():
                    yield Check(name, "unsupported", "the package has no solution")
                    continue
                try:
                    reward = reward_of(api, image, layout, with_oracle, network)
                    as_it_should = reward == 1 if with_oracle else reward < 1
                    yield Check(name, "passed" if as_it_should else "failed", f"reward {reward}")
                except TrialError as error:
                    yield _check(name, error)
    except TrialError as error:
        yield _check("image_builds", error)
