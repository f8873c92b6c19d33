"""The benchmark command works. Its figures are not judged here."""

import subprocess
import sys

from support.helpers import ROOT


def test_the_benchmarks_run():
    flags = "--engines sqlite --groups Management --seconds 0.01 --passes 1 --waiting 5 --memory 10"
    command = [sys.executable, "-m", "benchmarks", *flags.split(), "--only", "throughput", "waiting", "memory"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    runners = {line.split(" | ")[3] for line in done.stdout.splitlines() if line.startswith("| sqlite")}
    assert runners == {"floor", "official", "semantic", "strict"}
    assert '"episodes_scored_in_full": 5' in done.stdout
