"""The benchmark's two modes: all that differs between them."""

from dataclasses import dataclass

from bird_interact.core.actions import Action, Message, ToolCall
from bird_interact.core.record import Mode, StopReason
from bird_interact.core.replies import sql_block


def _full_tenths(phase_count: int, phase: int) -> int:
    return 10 if phase_count == 1 else (7, 3)[phase]


@dataclass(frozen=True)
class ToolMode:
    """a-Interact: the agent leads, on a budget."""

    name: Mode = "a"
    has_tools: bool = True  # with tools, the agent spends coins and a message ends the episode; without, it converses
    masks_outages: bool = True  # an outage of the sandbox or the user is masked, and not failed for a retry

    def tenths(self, phase_count: int, phase: int, attempt: int) -> int:
        """What passing a phase pays. In tenths, so that sums are exact."""
        return _full_tenths(phase_count, phase)

    def stop_after_submission(self, passed: bool, attempt: int, coins_left: float) -> StopReason | None:
        """For a submission that leaves a phase open."""
        return "budget_exhausted" if coins_left <= 0 else None

    def is_submission(self, action: Action) -> bool:
        return isinstance(action, ToolCall) and action.name == "submit"


@dataclass(frozen=True)
class ConversationMode:
    """c-Interact: questions, and two attempts at each phase."""

    name: Mode = "c"
    has_tools: bool = False
    masks_outages: bool = False

    def tenths(self, phase_count: int, phase: int, attempt: int) -> int:
        if attempt == 1:
            return _full_tenths(phase_count, phase)
        return (5, 2)[phase]

    def stop_after_submission(self, passed: bool, attempt: int, coins_left: float) -> StopReason | None:
        return "failed" if not passed and attempt >= 2 else None

    def is_submission(self, action: Action) -> bool:
        return isinstance(action, Message) and sql_block(action.text) is not None


ModeRules = ToolMode | ConversationMode
MODES: dict[Mode, ModeRules] = {"a": ToolMode(), "c": ConversationMode()}
