"""An episode's state as one immutable value, and every transition. Budgets, phases and rewards exist nowhere else."""

from dataclasses import dataclass
from typing import Literal, Self

from bird_interact.core.actions import Tool
from bird_interact.core.errors import BrokenTaskError, EpisodeError, SandboxError, UserSimulatorError
from bird_interact.core.record import (
    Exchange,
    Failure,
    Mode,
    PhaseRecord,
    SolutionError,
    StopReason,
    Submission,
    ToolCallRecord,
    Turn,
)
from bird_interact.core.task import Task
from bird_interact.core.text import shorten, valid_unicode
from bird_interact.episodes.modes import MODES, ModeRules
from bird_interact.grading.verdicts import Stage, Verdict


@dataclass(frozen=True)
class Ending:
    outcome: Literal["scored", "masked", "failed"]
    stop_reason: str
    failure: Failure | None = None


@dataclass(frozen=True)
class EpisodeState:
    task: Task
    mode: ModeRules
    budget: float
    question_allowance: int
    max_turns: int
    stage: Stage  # the database states from which the open phase starts
    phase: int = 0  # the index of the open phase; the number of phases once all have passed
    coins_spent: float = 0
    questions_asked: int = 0
    actions_taken: int = 0
    malformed_calls: int = 0
    tenths: int = 0
    submissions: tuple[tuple[int, Submission], ...] = ()  # each with the index of its phase
    turns: tuple[Turn, ...] = ()
    tool_calls: tuple[ToolCallRecord, ...] = ()
    exchanges: tuple[Exchange, ...] = ()
    task_faults: tuple[SolutionError, ...] = ()
    ending: Ending | None = None

    @classmethod
    def open(cls, task: Task, mode: Mode, patience: int, max_turns: int) -> Self:
        allowance = len(task.critical_ambiguities) + patience
        return cls(task, MODES[mode], 6 + 2 * allowance, allowance, max_turns, Stage.first(task))

    @property
    def reward(self) -> float:
        return self.tenths / 10

    @property
    def coins_left(self) -> float:
        return max(0.0, self.budget - self.coins_spent)

    @property
    def questions_left(self) -> int:
        return self.question_allowance - self.questions_asked

    @property
    def is_overrun(self) -> bool:
        """Whether the agent has gone on calling tools long after the end."""
        return len(self.tool_calls) >= 2 * self.max_turns

    def submissions_for(self, phase: int) -> list[Submission]:
        return [submission for index, submission in self.submissions if index == phase]

    def phase_records(self) -> list[PhaseRecord]:
        return [
            PhaseRecord(passed=index < self.phase, submissions=self.submissions_for(index))
            for index in range(len(self.task.phases))
        ]

    def affords(self, tool: Tool) -> bool:
        return tool.name == "submit" or tool.coins <= self.coins_left

    def _with(self, **changes: object) -> Self:
        """As `dataclasses.replace`, which takes ten times as long, and is needed several times a step."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed

    # The transitions.

    def charged(self, tool: Tool) -> Self:
        return self._with(coins_spent=self.coins_spent + tool.coins)

    def said(self, role: Literal["user", "assistant"], text: str) -> Self:
        return self._with(turns=(*self.turns, Turn(role=role, content=text)))

    def called(self, call: ToolCallRecord) -> Self:
        return self if self.is_overrun else self._with(tool_calls=(*self.tool_calls, call))

    def slipped(self) -> Self:
        return self._with(malformed_calls=self.malformed_calls + 1)

    def asked(self) -> Self:
        return self._with(questions_asked=self.questions_asked + 1)

    def answered(self, exchange: Exchange) -> Self:
        return self._with(exchanges=(*self.exchanges, exchange))

    def judged(self, sql: str, verdict: Verdict) -> Self:
        """Book a submission. With tools, it has been charged already."""
        phases, attempt = self.task.phases, len(self.submissions_for(self.phase)) + 1
        state = self._with(submissions=(*self.submissions, (self.phase, verdict.submission(sql))))
        if fault := verdict.task_fault(self.phase + 1):
            state = state._with(task_faults=(*self.task_faults, fault))
        if verdict.passed:
            state = state._with(
                phase=self.phase + 1,
                tenths=self.tenths + self.mode.tenths(len(phases), self.phase, attempt),
                stage=self.stage.next(phases[self.phase], sql, verdict),
            )
        if state.phase == len(phases):
            return state.stopped("solved")
        reason = self.mode.stop_after_submission(verdict.passed, attempt, self.coins_left)
        return state.stopped(reason) if reason else state

    @property
    def stop_reason(self) -> str | None:
        return self.ending.stop_reason if self.ending else None

    def after_action(self) -> Self:
        state = self._with(actions_taken=self.actions_taken + 1)
        return state.stopped("max_turns") if state.actions_taken >= self.max_turns else state

    def agent_finished(self) -> Self:
        return self.stopped("agent_finished" if self.submissions else "no_sql_submitted")

    def stopped(self, reason: StopReason) -> Self:
        """End with the reward as it stands. The first ending holds."""
        return self if self.ending else self._with(ending=Ending("scored", reason))

    def lost(self, error: EpisodeError, stage: str) -> Self:
        """End without a reward. The first ending holds."""
        return self if self.ending else self.voided(error, stage)

    def voided(self, error: EpisodeError, stage: str) -> Self:
        """End without a reward, whatever came before."""
        message = shorten(valid_unicode(str(error)), 1500)
        failure = Failure(kind=error.kind, stage=stage, message=message, is_setup_error=error.is_setup_error)
        is_maskable = self.mode.masks_outages and isinstance(error, SandboxError | UserSimulatorError)
        is_masked = is_maskable or isinstance(error, BrokenTaskError)
        return self._with(ending=Ending("masked" if is_masked else "failed", error.kind.partition(":")[2], failure))
