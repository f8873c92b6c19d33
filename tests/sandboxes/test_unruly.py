"""A slice of `python -m benchmarks.unruly`, in a process of its own so that a stalled loop cannot hang the tests."""

import subprocess
import sys

import pytest
from support.helpers import ENGINES, ROOT


@pytest.mark.parametrize(
    ("grader", "seed"), [("official", 1), ("semantic", 2), pytest.param("strict", 3, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("engine", ENGINES)
def test_unruly_episodes_are_scored_and_harm_no_other(engine, grader, seed):
    flags = f"--engine {engine} --grader {grader} --episodes 40 --seed {seed}"
    command = [sys.executable, "-m", "benchmarks.unruly", *flags.split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("40 unruly and ")
    assert "kinds not played: 0\n" in done.stdout
