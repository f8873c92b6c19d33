"""Checking task packages, for `validate` and `validate-task`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import typer

from bird_interact.cli.terminal import note, print_json, print_table, say
from bird_interact.harnesses.packages import Spec
from bird_interact.harnesses.packages.checks import check_package, verdict_of
from bird_interact.harnesses.packages.registry import Registry


def find_packages(path: Path, spec: str | None = None) -> Path | list[tuple[Path, Spec]]:
    with redirect_stdout(sys.stderr):  # a third party's spec may print, and stdout is for results
        return Registry(lambda problem: note(f"warning: {problem}")).find(path, spec)


def validate_packages(
    packages: list[tuple[Path, Spec]], runtime: bool, image: str | None, network: bool, as_json: bool
) -> None:
    results, failed = [], False
    for path, spec in packages:
        with redirect_stdout(sys.stderr):
            checks = check_package(path, spec, runtime, image, network)
        verdict = verdict_of(checks)
        failed |= verdict == "failed"
        results.append({"path": str(path), "format": spec.name, "verdict": verdict, "checks": list(map(vars, checks))})
        if not as_json:
            say(f"{path} ({spec.name}): {verdict}", "bold")
            print_table(
                ["", "", ""], [(f"  {check.name}", check.status.replace("_", " "), check.detail) for check in checks]
            )
    if as_json:
        print_json({"ok": not failed, "packages": results})
    raise typer.Exit(int(failed))
