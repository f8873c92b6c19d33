"""Gym looks for the schema of an agent's datasets here, and not beside the environment server that reads the rows.

This folder has no requirements.txt, so Gym still starts its own simple_agent.
"""

import runpy
from pathlib import Path

_SERVER = Path(__file__).parents[2] / "environment_servers" / "bird_interact"
TaskData = runpy.run_path(str(_SERVER / "task_data.py"))["TaskData"]
