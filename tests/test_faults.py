"""The shared inputs that once gave a wrong result."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.helpers import SHARED


@pytest.mark.shared
@pytest.mark.postgres
@pytest.mark.parametrize("folder", ["", "new"], ids=["earlier", "new"])
def test_every_fault_case_holds(folder):
    command = {"BIRD_INTERACT": str(Path(sys.executable).with_name("bird-interact"))}
    folders = [case.parent for case in sorted((SHARED / "faults" / folder).glob("*/case.json"))]
    assert folders
    done = subprocess.run(
        [sys.executable, SHARED / "faults" / "try", *folders], capture_output=True, env=os.environ | command
    )
    assert done.returncode == 0, done.stdout.decode()
