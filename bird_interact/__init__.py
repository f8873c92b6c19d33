"""Interactive text-to-SQL episodes. The names here are the whole public API; see docs/python.md."""

from typing import TYPE_CHECKING

from bird_interact.core.lazy import lazy_names
from bird_interact.version import __version__

if TYPE_CHECKING:
    from bird_interact.agents.registry import load_agent
    from bird_interact.core.actions import Message, Observation, ToolCall
    from bird_interact.core.errors import AgentUnavailableError, InfrastructureError, InputError
    from bird_interact.core.ports import Agent, AgentSession, Question, Seat
    from bird_interact.core.record import Failed, Masked, Record, Scored
    from bird_interact.core.settings import Settings
    from bird_interact.core.task import Task
    from bird_interact.core.tool_calls import parse_tool_calls
    from bird_interact.datasets.example import example_folder
    from bird_interact.datasets.tasks import load_tasks
    from bird_interact.environment import Environment
    from bird_interact.episodes.episode import Episode
    from bird_interact.evaluation import run_to_folder
    from bird_interact.grading.own import Attempt
    from bird_interact.runs.collect import run_many
    from bird_interact.runs.records_file import read_records
    from bird_interact.sync import SyncEnvironment, SyncEpisode

__all__ = [
    "Agent",
    "AgentSession",
    "AgentUnavailableError",
    "Attempt",
    "Environment",
    "Episode",
    "Failed",
    "InfrastructureError",
    "InputError",
    "Masked",
    "Message",
    "Observation",
    "Question",
    "Record",
    "Scored",
    "Seat",
    "Settings",
    "SyncEnvironment",
    "SyncEpisode",
    "Task",
    "ToolCall",
    "__version__",
    "example_folder",
    "load_agent",
    "load_tasks",
    "parse_tool_calls",
    "read_records",
    "run_many",
    "run_to_folder",
]  # fmt: skip

_HOMES = {
    "agents.registry": ["load_agent"],
    "core.actions": ["Message", "Observation", "ToolCall"],
    "core.errors": ["AgentUnavailableError", "InfrastructureError", "InputError"],
    "core.ports": ["Agent", "AgentSession", "Question", "Seat"],
    "core.record": ["Failed", "Masked", "Record", "Scored"],
    "core.settings": ["Settings"],
    "core.task": ["Task"],
    "datasets.example": ["example_folder"],
    "datasets.tasks": ["load_tasks"],
    "episodes.episode": ["Episode"],
    "environment": ["Environment"],
    "evaluation": ["run_to_folder"],
    "grading.own": ["Attempt"],
    "runs.collect": ["run_many"],
    "runs.records_file": ["read_records"],
    "core.tool_calls": ["parse_tool_calls"],
    "sync": ["SyncEnvironment", "SyncEpisode"],
}
__getattr__ = lazy_names(__name__, _HOMES)
