"""The shared inputs that once gave a wrong result."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.helpers import SHARED


@pytest.mark.shared
@pytest.mark.postgres
def test_every_fault_case_holds():
    command = {"BIRD_INTERACT": str(Path(sys.executable).with_name("bird-interact"))}
    done = subprocess.run([sys.executable, SHARED / "faults" / "try"], capture_output=True, env=os.environ | command)
    assert done.returncode == 0, done.stdout.decode()
