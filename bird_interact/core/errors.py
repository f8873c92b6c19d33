"""Errors, typed by whose fault they are.

An agent's own mistakes are never exceptions: they are observations and verdicts.
"""

from typing import Literal

from pydantic import ValidationError


class InputError(Exception):
    """The user's files, flags or settings are wrong. The message names the place and the cure."""


class SetupError(InputError):
    """This machine lacks something, such as Docker or PostgreSQL. No task is at fault."""


class TooHeavyError(Exception):
    """The work passed a limit. That is the doing of its input, so it is no outage."""


class EpisodeError(Exception):
    """A reason why an episode has no reward. The subclass says whose fault it is."""

    kind = "bird_interact:internal_error"

    def __init__(self, *arguments: object, is_setup_error: bool = False) -> None:
        """With `is_setup_error`, no retry will help until someone changes the setup."""
        super().__init__(*arguments)
        self.is_setup_error = is_setup_error


class BrokenTaskError(EpisodeError):
    """The task's fault: its own solution does not pass. It is no outage, and no retry will help."""

    kind = "bird_interact:broken_task"


class InfrastructureError(EpisodeError):
    """Something broke that is neither the agent's nor the task's doing. It never becomes a reward."""


class GraderError(InfrastructureError):
    kind = "bird_interact:grader_failed"


class SandboxError(InfrastructureError):
    kind = "bird_interact:sandbox_failed"


class SuspectError(SandboxError):
    """It looks like an outage, but the SQL under way may have caused it. If it did, the agent is `shown` this."""

    def __init__(self, *arguments: object, shown: str | None = None) -> None:
        super().__init__(*arguments)
        self.shown = shown


class ShortageError(SuspectError):
    """Something that all sandboxes share ran out. This one is unharmed."""


class SolutionTroubleError(SandboxError):
    """A task's own solution ran out of time or broke its sandbox, so there is nothing to judge an answer by."""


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


class InterruptedEpisodeError(InfrastructureError):
    kind = "bird_interact:interrupted"


class ModelError(Exception):
    """A model call gave no usable reply. The subclass says whose doing that is; the caller knows whose model it was."""

    def __init__(self, problem: str, cure: str = "") -> None:
        super().__init__(problem, cure)
        self.problem, self.cure = problem, cure

    def __str__(self) -> str:
        return f"{self.problem}; {self.cure}" if self.cure else self.problem


class ModelOutageError(ModelError):
    """The provider failed, filtered the reply or broke it off."""

    seconds: float | None = None  # after which to come back, if it says


class RateLimitError(ModelOutageError):
    """The endpoint will take the request later."""


class ModelSetupError(ModelError):
    """The key, the address, a setting or the server's flags are wrong."""


class MaxTokensError(ModelSetupError):
    def __init__(self, problem: str) -> None:
        super().__init__(problem, "lower --max-tokens (the model's max_tokens), or leave it out")


class ModelStoppedError(ModelError):
    """The model's own doing. An agent is scored as it stands, under this stop reason."""

    stop_reason: Literal["context_overflow", "reply_cut_off", "malformed_reply"]


class ContextOverflowError(ModelStoppedError):
    stop_reason = "context_overflow"


class ReplyCutOffError(ModelStoppedError):
    stop_reason = "reply_cut_off"


class MalformedReplyError(ModelStoppedError):
    """The server could not read the model's tool call, and sent an error in its place."""

    stop_reason = "malformed_reply"


def describe_invalid(error: ValidationError) -> str:
    """Name each bad field, without echoing values: they may be secrets or solutions."""
    problems = []
    for item in error.errors()[:5]:
        field = ".".join(str(part) for part in item["loc"])
        message = {"extra_forbidden": "unknown field; remove it or check its spelling", "missing": "missing; add it"}
        text = message.get(item["type"], item["msg"].removeprefix("Value error, "))
        problems.append(f"{field[:100]}: {text}" if field else text)
    return "; ".join(problems)
