"""The typed task input: one row of the benchmark, with its solutions merged in."""

import sys
from pathlib import Path

from pydantic import ConfigDict

# Gym's data tools load this file without installing the server. The task's model needs only pydantic.
sys.path.append(str(Path(__file__).resolve().parents[2]))

from bird_interact import Task


class TaskData(Task):
    model_config = ConfigDict(extra="allow")  # Gym reports unknown fields, and wants none dropped in silence
