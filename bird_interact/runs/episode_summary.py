"""The few facts about an episode that reports need, so that a large run fits in memory."""

from dataclasses import dataclass
from typing import NamedTuple

from bird_interact.core.record import Failure, Record, Training, Usage, paid
from bird_interact.episodes.modes import MODES


def is_settled(record: Record) -> bool:
    """Whether running the episode again could not give it a reward."""
    return record.failure is None or record.failure.is_final


def blames_the_parser(record: Record) -> bool:
    is_setup_error = bool(record.failure and record.failure.is_setup_error)
    return is_setup_error and any(reply.tool_call_as_text for reply in record.agent.replies[-1:])


def user_usage(record: Record) -> Usage:
    return sum((exchange.usage for exchange in record.exchanges), Usage())


def twin_refusals(record: Record) -> int:
    """Its answers that fit the real data and no other: where a policy that games the grader shows first."""
    return sum(submission.reason == "wrong_on_twin" for phase in record.phases for submission in phase.submissions)


class InTraining(NamedTuple):
    group: str
    split: str
    level: int | None
    kind: str
    ended: float | None
    paid: float | None
    twin_refusals: int

    @classmethod
    def of(cls, record: Record, training: Training) -> "InTraining":
        place = training.group, training.split, training.level, training.kind
        return cls(*place, training.ended, paid(record), twin_refusals(record))


class Loss(NamedTuple):
    phase: int
    cause: str


def why_it_lost(record: Record) -> Loss | None:
    """The first cause that applies to a scored episode short of the full reward."""
    if record.reward is None or record.reward == 1:
        return None
    phases = dict(enumerate(record.phases, 1))
    lost = next((number for number, phase in phases.items() if not phase.passed), None)
    if lost is None:
        retried = next((number for number, phase in phases.items() if len(phase.submissions) > 1), 1)
        return Loss(retried, "needed_second_attempt")
    submissions = phases[lost].submissions
    causes = {
        "broken_task": any(error.phase == lost for error in record.solution_errors),
        "sql_error": bool(submissions) and submissions[-1].reason in ("sql_error", "timeout"),
        "wrong_on_twin": bool(submissions) and submissions[-1].reason == "wrong_on_twin",
        "out_of_tokens": record.stop_reason in ("context_overflow", "reply_cut_off"),
        "out_of_budget": record.stop_reason in ("budget_exhausted", "max_turns", "interaction_timeout"),
        "never_submitted": not submissions,
        "asked_and_still_wrong": any(exchange.phase == lost for exchange in record.exchanges),
        "never_asked": lost == 1 and bool(record.critical_ambiguities),  # only the first request is vague by design
    }
    return Loss(lost, next((cause for cause, applies in causes.items() if applies), "wrong_answer"))


@dataclass(frozen=True, slots=True)
class EpisodeSummary:
    task_id: str
    outcome: str
    reward: float | None
    passed: tuple[bool, ...]
    database: str
    category: str
    difficulty: str
    stop_reason: str
    loss: Loss | None
    failure: Failure | None
    broken: bool
    questions: int
    ambiguities: int
    ambiguities_asked: int
    coins: float
    seconds: float
    agent_usage: Usage
    user_usage: Usage
    served_model: str
    cut_off: bool
    tool_call_as_text: bool
    adapted: frozenset[str]
    training: InTraining | None

    @classmethod
    def of(cls, record: Record) -> "EpisodeSummary":
        replies = record.agent.replies
        all_replies = replies + [reply for exchange in record.exchanges for reply in exchange.replies]
        return cls(
            record.task_id, record.outcome, record.reward, tuple(phase.passed for phase in record.phases),
            record.database, record.category, record.difficulty or "unknown", record.stop_reason, why_it_lost(record),
            record.failure, bool(record.solution_errors), record.questions_asked, len(record.critical_ambiguities),
            len(record.ambiguities_asked), record.coins_spent, record.duration_seconds, record.agent.usage,
            user_usage(record),
            served_model=next((reply.model for reply in replies if reply.model), ""),
            cut_off=record.stop_reason == "reply_cut_off" or any(reply.cut_off for reply in replies),
            tool_call_as_text=MODES[record.mode].has_tools and any(reply.tool_call_as_text for reply in replies),
            adapted=frozenset(change for reply in all_replies for change in reply.adapted),
            training=InTraining.of(record, record.training) if record.training else None,
        )  # fmt: skip
