"""The benchmark command works. Its figures are not judged here."""

import subprocess
import sys

import pytest
from support.helpers import ROOT

pytestmark = pytest.mark.slow


def test_the_benchmarks_run():
    flags = "--engines sqlite --groups Management --seconds 0.01 --passes 1 --waiting 5 --memory 10"
    command = [sys.executable, "-m", "benchmarks", *flags.split(), "--only", "throughput", "waiting", "memory", "user"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    runners = {line.split(" | ")[3] for line in done.stdout.splitlines() if line.startswith("| sqlite")}
    assert runners == {"floor", "with the grader's SQL", "official", "semantic", "strict"}
    assert '"episodes_scored_in_full": 5' in done.stdout
    assert 'offline user: {"questions": 65' in done.stdout


def test_every_grader_plays_the_same_forged_tasks():
    command = [sys.executable, "-m", "benchmarks", "--engines", "sqlite", "--only", "forged", "--forged", "2"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = [line.split(" | ") for line in done.stdout.splitlines() if line.startswith("| sqlite")]
    assert {row[1] for row in rows} == {"forged (2)"}
    assert {"official, cold", "semantic, warm", "strict, cold"} < {row[3] for row in rows}


def test_every_episode_is_scored_under_each_rate_limit():
    command = [sys.executable, "-m", "benchmarks", "--engines", "sqlite", "--only", "rate_limits", "--limited", "2"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.count('"scored": 2, "mean_reward": 1.0') == 6, done.stderr
