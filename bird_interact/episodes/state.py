"""Budgets, phases and rewards. They exist nowhere else."""

from dataclasses import dataclass, field
from typing import Literal

from bird_interact.core.actions import Tool
from bird_interact.core.record import Mode
from bird_interact.core.task import Task

StopReason = Literal[
    "solved", "failed", "no_sql_submitted", "agent_finished", "max_turns", "interaction_timeout", "budget_exhausted",
    "context_overflow", "reply_cut_off", "malformed_reply",
]  # fmt: skip

# In tenths, so that sums are exact: (first attempt, c-Interact's second attempt) for each phase.
_PAY = {1: ((10, 5),), 2: ((7, 5), (3, 2))}
_ATTEMPTS_IN_CONVERSATION = 2


@dataclass
class Ledger:
    """The account of one episode."""

    mode: Mode
    phase_count: int
    budget: float
    question_allowance: int
    max_turns: int
    phase: int = 0  # the index of the open phase; `phase_count` once all have passed
    coins_spent: float = 0
    questions_asked: int = 0
    turns: int = 0
    attempts: list[int] = field(default_factory=lambda: [0, 0])
    stop_reason: StopReason | None = None
    _tenths: int = 0

    @classmethod
    def open(cls, task: Task, mode: Mode, patience: int, max_turns: int) -> "Ledger":
        allowance = len(task.critical_ambiguities) + patience
        return cls(mode, len(task.phases), 6 + 2 * allowance, allowance, max_turns)

    @property
    def reward(self) -> float:
        return self._tenths / 10

    @property
    def coins_left(self) -> float:
        return max(0.0, self.budget - self.coins_spent)

    @property
    def questions_left(self) -> int:
        return self.question_allowance - self.questions_asked

    def affords(self, tool: Tool) -> bool:
        return tool.name == "submit" or tool.coins <= self.coins_left

    def charge(self, tool: Tool) -> None:
        self.coins_spent += tool.coins

    def settle_submission(self, passed: bool) -> None:
        """Book a verdict. In a-Interact, the submission has been charged already."""
        self.attempts[self.phase] += 1
        attempt = self.attempts[self.phase]
        if passed:
            self._tenths += _PAY[self.phase_count][self.phase][self.mode == "c" and attempt > 1]
            self.phase += 1
        if self.phase == self.phase_count:
            self.stop("solved")
        elif self.mode == "a" and self.coins_left <= 0:
            self.stop("budget_exhausted")
        elif self.mode == "c" and not passed and attempt >= _ATTEMPTS_IN_CONVERSATION:
            self.stop("failed")

    def count_turn(self) -> None:
        self.turns += 1
        if self.turns >= self.max_turns:
            self.stop("max_turns")

    def agent_finished(self) -> None:
        self.stop("agent_finished" if any(self.attempts) else "no_sql_submitted")

    def stop(self, reason: StopReason) -> None:
        self.stop_reason = self.stop_reason or reason
