"""Errors, typed by whose fault they are.

An agent's own mistakes are never exceptions: they are observations and verdicts.
"""

from pydantic import ValidationError


class InputError(Exception):
    """The user's files, flags or settings are wrong. The message names the place and the cure."""


class InfrastructureError(Exception):
    """Something broke that is neither the agent's nor the task's doing. It never becomes a reward."""

    kind = "bird_interact:internal_error"


class SandboxError(InfrastructureError):
    kind = "bird_interact:sandbox_failed"


class UserSimulatorError(InfrastructureError):
    kind = "bird_interact:user_simulator_failed"


class AgentUnavailableError(InfrastructureError):
    """The agent, or the model behind it, could not be reached or broke its protocol."""

    kind = "bird_interact:agent_failed"


class TurnTimeoutError(AgentUnavailableError):
    kind = "bird_interact:turn_timeout"


class AgentIncompatibleError(AgentUnavailableError):
    """Trying again will not help."""

    kind = "bird_interact:agent_incompatible"


class BrokenTaskError(InfrastructureError):
    """The task's own solution does not pass, and the run was told to mask such tasks."""

    kind = "bird_interact:broken_task"


class InterruptedEpisodeError(InfrastructureError):
    kind = "bird_interact:interrupted"


class ModelError(Exception):
    """A model call failed for good. The caller knows whose model it was, and classifies it."""


class ContextOverflowError(ModelError):
    """The conversation no longer fits the model."""


def describe_invalid(error: ValidationError) -> str:
    """Name each bad field, without echoing values: they may be secrets or solutions."""
    problems = []
    for item in error.errors()[:5]:
        field = ".".join(str(part) for part in item["loc"])
        message = {"extra_forbidden": "unknown field; remove it or check its spelling", "missing": "missing; add it"}
        text = message.get(item["type"], item["msg"].removeprefix("Value error, "))
        problems.append(f"{field[:100]}: {text}" if field else text)
    return "; ".join(problems)
