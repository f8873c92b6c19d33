"""The few facts about an episode that reports need, so that a large run fits in memory."""

from dataclasses import dataclass

from bird_interact.core.record import Failure, Record, Usage
from bird_interact.episodes.modes import MODES


def is_settled(record: Record) -> bool:
    """Whether running the episode again could not give it a reward."""
    return record.failure is None or record.failure.is_final


def user_usage(record: Record) -> Usage:
    return sum((exchange.usage for exchange in record.exchanges), Usage())


def tokens_spent(record: Record) -> int:
    usages = [record.agent.usage, *(exchange.usage for exchange in record.exchanges)]
    return sum(usage.tokens for usage in usages)


def why_it_lost(record: Record) -> str | None:
    """The first cause that applies to a scored episode short of the full reward."""
    if record.reward is None or record.reward == 1:
        return None
    lost = next((index for index, phase in enumerate(record.phases) if not phase.passed), None)
    if lost is None:
        return "needed_second_attempt"
    submissions = record.phases[lost].submissions
    causes = {
        "broken_task": any(error.phase == lost + 1 for error in record.solution_errors),
        "sql_error": bool(submissions) and submissions[-1].reason in ("sql_error", "timeout"),
        "out_of_tokens": record.stop_reason in ("context_overflow", "reply_cut_off"),
        "out_of_budget": record.stop_reason in ("budget_exhausted", "max_turns", "interaction_timeout"),
        "never_submitted": not submissions,
        "never_asked": not any(exchange.phase == lost + 1 for exchange in record.exchanges),
    }
    return next((cause for cause, applies in causes.items() if applies), "asked_and_still_wrong")


@dataclass(frozen=True, slots=True)
class Brief:
    task_id: str
    outcome: str
    reward: float | None
    passed: tuple[bool, ...]
    database: str
    category: str
    difficulty: str
    stop_reason: str
    loss: str | None
    failure: Failure | None
    broken: bool
    questions: int
    ambiguities: int
    ambiguities_asked: int
    coins: float
    seconds: float
    agent_usage: Usage
    user_usage: Usage
    cut_off: bool
    tool_call_as_text: bool
    adapted: frozenset[str]

    @classmethod
    def of(cls, record: Record) -> "Brief":
        replies = record.agent.replies
        all_replies = replies + [reply for exchange in record.exchanges for reply in exchange.replies]
        return cls(
            record.task_id, record.outcome, record.reward, tuple(phase.passed for phase in record.phases),
            record.database, record.category, record.difficulty or "unknown", record.stop_reason, why_it_lost(record),
            record.failure, bool(record.solution_errors), record.questions_asked, len(record.critical_ambiguities),
            len(record.ambiguities_asked), record.coins_spent, record.duration_seconds, record.agent.usage,
            user_usage(record),
            cut_off=record.stop_reason == "reply_cut_off" or any(reply.cut_off for reply in replies),
            tool_call_as_text=MODES[record.mode].has_tools and any(reply.tool_call_as_text for reply in replies),
            adapted=frozenset(change for reply in all_replies for change in reply.adapted),
        )  # fmt: skip
