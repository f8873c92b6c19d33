"""One episode. Every action, from any door, goes through `Episode.step`."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, Self

from pydantic import ValidationError

from bird_interact.core import actions
from bird_interact.core.actions import TOOLS, Action, Message, NoArguments, Observation, Tool, ToolCall
from bird_interact.core.errors import (
    BrokenTaskError,
    InfrastructureError,
    InterruptedEpisodeError,
    SandboxError,
    UserSimulatorError,
    describe_invalid,
)
from bird_interact.core.ports import Question, User
from bird_interact.core.record import (
    AgentReport,
    Exchange,
    Failed,
    Failure,
    Masked,
    PhaseRecord,
    Record,
    Scored,
    SolutionError,
    Submission,
    ToolCallRecord,
    Turn,
)
from bird_interact.core.replies import UserAction, sql_block, without_thinking
from bird_interact.core.results import show
from bird_interact.core.settings import Settings
from bird_interact.core.task import Task
from bird_interact.core.text import shorten, storable, valid_unicode
from bird_interact.episodes.lookups import look_up, show_knowledge
from bird_interact.episodes.state import Ledger, StopReason
from bird_interact.grading.grader import Grader, Stage
from bird_interact.prompts import texts as prompts
from bird_interact.sandboxes.workspace import Workspace

log = logging.getLogger(__name__)


class Episode:
    """Made by `Environment.open`. Read `opening`, call `step` until it is `done`, then `finish`."""

    def __init__(
        self,
        task: Task,
        repeat: int,
        settings: Settings,
        workspace: Workspace,
        grader: Grader,
        user: User,
        check_task: Callable[[], Awaitable[list[SolutionError]]],
    ) -> None:
        self._task, self._repeat, self._settings = task, repeat, settings
        self._workspace, self._grader, self._user, self._check_task = workspace, grader, user, check_task
        self._database, self.faults = workspace.database, workspace.faults
        self._ledger = Ledger.open(task, settings.mode, settings.patience, settings.max_turns)
        self._stage = Stage.first(task)
        self._started = time.monotonic()
        self._one_at_a_time = asyncio.Lock()
        self._running: set[asyncio.Task[Observation]] = set()
        self._closed = False
        self._failure: Failure | None = None
        self._retry = False
        self._cut_short: StopReason | None = None
        self._tool_calls: list[ToolCallRecord] = []
        self._exchanges: list[Exchange] = []
        self._phases = [PhaseRecord() for _ in task.phases]
        self._faults_met: list[SolutionError] = []
        self.on_overrun: Callable[[], None] | None = None  # for an agent that will not stop calling tools
        self.opening = self._opening()
        self._turns = [Turn(role="user", content=self.opening)]

    @property
    def done(self) -> bool:
        return self._closed or self._failure is not None or self._ledger.stop_reason is not None

    @property
    def phase(self) -> int:
        """How many phases have passed."""
        return self._ledger.phase

    @property
    def has_begun(self) -> bool:
        """Whether the agent has done anything."""
        return self._ledger.turns > 0

    async def step(self, action: Action) -> Observation:
        """Play one action. Steps run one at a time, and a caller that goes away does not leave one half done."""
        running = asyncio.create_task(self._step(action))
        self._running.add(running)
        running.add_done_callback(self._running.discard)
        return await asyncio.shield(running)

    def fail(self, error: InfrastructureError, stage: str) -> None:
        """End without a reward. An episode that is already over keeps its outcome."""
        if not self.done:
            self._set_failure(error, stage)

    def _set_failure(self, error: InfrastructureError, stage: str) -> None:
        message = shorten(valid_unicode(str(error)), 1500)
        self._failure = Failure(kind=error.kind, stage=stage, message=message, is_setup_error=error.is_setup_error)
        maskable = isinstance(error, SandboxError | UserSimulatorError) and self._settings.mode == "a"
        self._retry = not (maskable or isinstance(error, BrokenTaskError))

    def interrupted(self, reason: str, report: AgentReport) -> Record:
        """The record so far, as a failure, for a caller that has to give up on the episode."""
        self._set_failure(InterruptedEpisodeError(reason), "agent_turn")
        return self._record(report, self._faults_met)

    def stop_after_this_step(self, reason: StopReason) -> None:
        """Take no further action. One that is under way still counts."""
        self._cut_short = reason

    async def finish(self, report: AgentReport | None = None) -> Record:
        """End the episode if it has not ended, free its sandboxes and return its record."""
        try:
            # A step under way counts: it may be a right answer, or an outage that must not become a zero.
            async with self._one_at_a_time:
                self._apply_cut()
                self._ledger.agent_finished()
                solution_errors = await self._solution_errors()
        finally:
            await self.close()
        return self._record(report or AgentReport(), solution_errors)

    async def close(self) -> None:
        """Stop whatever is running and free the sandboxes."""
        self._closed = True
        for running in self._running:
            running.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._workspace.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _opening(self) -> str:
        database, request = self._database, self._task.amb_user_query
        if self._settings.clarified:
            hidden = show_knowledge(database.docs.hidden_knowledge(self._task))
            request = prompts.CLARIFIED.substitute(request=request, clear=self._task.query or request, hidden=hidden)
        self.request = request
        common = {"dialect": database.dialect, "database": database.source.name, "request": request}
        if self._settings.mode == "a":
            return prompts.TOOL_OPENING.substitute(common, budget=f"{self._ledger.budget:g}")
        meanings = prompts.MEANINGS.substitute(meanings=database.docs.meanings_text)
        return prompts.CONVERSATION_OPENING.substitute(
            common,
            questions=self._ledger.question_allowance,
            schema=database.schema,
            meanings=meanings if self._settings.column_meanings_in_conversation else "",
            knowledge=show_knowledge(database.docs.visible_knowledge(self._task)),
        )

    def _apply_cut(self) -> None:
        if self._cut_short:
            self._ledger.stop(self._cut_short)

    async def _step(self, action: Action) -> Observation:
        async with self._one_at_a_time:
            self._apply_cut()
            if isinstance(action, Message):
                text, is_error = await self._take_message(valid_unicode(action.text))
            else:
                text, is_error = await self._take_call(
                    ToolCall(valid_unicode(str(action.name)), storable(action.arguments))
                )
            return Observation(text, is_error, self.done)

    async def _guarded(self, stage: str, work: Callable[[], Awaitable[tuple[str, bool]]]) -> tuple[str, bool]:
        """Do one turn's work. Here, and only here, an outage becomes the episode's outcome."""
        if self.done:
            return prompts.ALREADY_OVER, True
        try:
            reply = await work()
        except Exception as error:
            if not isinstance(error, InfrastructureError):
                log.exception("internal error in task %s", self._task.instance_id)
                error = InfrastructureError(repr(error))
            self.fail(error, stage)
            return prompts.INTERRUPTED, True
        self._ledger.count_turn()
        return reply

    async def _take_message(self, text: str) -> tuple[str, bool]:
        if text.strip():
            self._turns.append(Turn(role="assistant", content=text))
        words = without_thinking(text)
        if self.done or self._settings.mode == "a" or not words:
            self._ledger.agent_finished()
            return prompts.ALREADY_OVER, False
        sql = sql_block(text)

        async def converse() -> tuple[str, bool]:
            if sql is not None:
                return await self._submit(sql)
            if self._ledger.questions_left <= 0:
                return prompts.NO_QUESTIONS_LEFT, False
            return await self._ask(shorten(words, actions.MAX_QUESTION_CHARACTERS)), False

        reply, is_error = await self._guarded("ask" if sql is None else "submit", converse)
        self._turns.append(Turn(role="user", content=reply))
        return reply, is_error

    async def _take_call(self, call: ToolCall) -> tuple[str, bool]:
        ledger, started, spent = self._ledger, time.perf_counter(), self._ledger.coins_spent
        text, is_error = await self._guarded(call.name, lambda: self._check_and_call(call))
        if self._settings.mode == "a":
            text = prompts.COINS_LEFT.substitute(text=text, left=f"{ledger.coins_left:g}", budget=f"{ledger.budget:g}")
        if len(self._tool_calls) < 2 * ledger.max_turns:  # an agent may go on calling after the end
            self._tool_calls.append(
                ToolCallRecord(
                    name=shorten(call.name, 200),
                    arguments=call.arguments,
                    output=text,
                    is_error=is_error,
                    duration_seconds=round(time.perf_counter() - started, 6),
                    coins=ledger.coins_spent - spent,
                )
            )
        elif self.on_overrun:
            self.on_overrun()
        return text, is_error

    async def _check_and_call(self, call: ToolCall) -> tuple[str, bool]:
        if self._settings.mode == "c":
            return prompts.NO_TOOLS, True
        if not (tool := TOOLS.get(call.name)):
            return prompts.UNKNOWN_TOOL.substitute(tool=repr(shorten(call.name, 100)), tools=", ".join(TOOLS)), True
        try:
            arguments = tool.arguments.model_validate({} if call.arguments is None else call.arguments)
        except ValidationError as error:
            fields = ", ".join(tool.arguments.model_fields) or "no fields"
            problem = describe_invalid(error) if isinstance(call.arguments, dict) else "not a JSON object"
            return prompts.BAD_ARGUMENTS.substitute(tool=tool.name, problem=problem, fields=fields), True
        if not self._ledger.affords(tool):
            return prompts.CANNOT_AFFORD.substitute(tool=tool.name, coins=f"{tool.coins:g}"), True
        self._ledger.charge(tool)
        return await self._call(tool, arguments)

    async def _call(self, tool: Tool, arguments: NoArguments) -> tuple[str, bool]:
        if isinstance(arguments, actions.QuestionArguments):
            return await self._ask(arguments.question), False
        if not isinstance(arguments, actions.SqlArguments):
            return look_up(tool.name, arguments, self._database, self._task), False
        if tool.name == "submit":
            return await self._submit(arguments.sql)
        result = await self._workspace.use(self._stage.answer, lambda sandbox: sandbox.read(arguments.sql))
        return show(result), result.error is not None

    async def _ask(self, text: str) -> str:
        self._ledger.questions_asked += 1
        self.faults.strike("ask")
        hidden = self._database.docs.hidden_knowledge(self._task)
        engine = self._database.source.engine
        question = Question(text, self._task, self._ledger.phase, engine, hidden, tuple(self._exchanges))
        self._exchanges.append(await self._user.answer(question))
        return self._exchanges[-1].reply

    async def _submit(self, sql: str) -> tuple[str, bool]:
        index = self._ledger.phase
        phase, record = self._task.phases[index], self._phases[index]
        verdict = await self._grader.grade(self._workspace, self._stage, phase, sql)
        record.passed = verdict.passed
        record.submissions.append(
            Submission(sql=sql, passed=verdict.passed, reason=verdict.reason, detail=verdict.detail)
        )
        if fault := verdict.task_fault(index + 1):
            self._faults_met.append(fault)
        self._ledger.settle_submission(verdict.passed)
        if not verdict.passed:
            text = prompts.REJECTED if verdict.error is None else prompts.DID_NOT_RUN.substitute(error=verdict.error)
            if self._settings.mode == "c" and not self.done:
                text += f"\n\n{prompts.ONE_MORE_ATTEMPT}"
            return text, verdict.error is not None
        if self.done:
            return prompts.ACCEPTED, False
        self._stage = self._stage.next(phase, sql, verdict)
        return prompts.FOLLOW_UP.substitute(request=self._task.phases[index + 1].query), False

    async def _solution_errors(self) -> list[SolutionError]:
        try:
            known = [] if self._failure and self._failure.kind != BrokenTaskError.kind else await self._check_task()
        except SandboxError:  # the reward is settled; only this note on the task is lost
            known = []
        by_place = {(error.phase, error.kind): error for error in self._faults_met + known}
        return [by_place[place] for place in sorted(by_place)]

    def _record(self, report: AgentReport, solution_errors: list[SolutionError]) -> Record:
        task, ledger = self._task, self._ledger
        critical = list(dict.fromkeys(item.term for item in task.critical_ambiguities))
        actions_taken = {exchange.action for exchange in self._exchanges}
        evidence: dict[str, Any] = {
            "task_id": task.instance_id,
            "repeat": self._repeat,
            "mode": ledger.mode,
            "stop_reason": self._failure.kind.partition(":")[2] if self._failure else ledger.stop_reason,
            "database": task.selected_database,
            "engine": self._database.source.engine,
            "category": task.category,
            "difficulty": task.difficulty_tier,
            "grader": self._settings.grader,
            "user": self._user.name,
            "turns": self._turns,
            "tool_calls": self._tool_calls,
            "phases": self._phases,
            "exchanges": self._exchanges,
            "questions_asked": ledger.questions_asked,
            "coins_spent": ledger.coins_spent,
            "budget": ledger.budget if ledger.mode == "a" else None,
            "solution_errors": solution_errors,
            "recoveries": self._workspace.recoveries,
            "agent": report,
            "critical_ambiguities": critical,
            "ambiguities_asked": [term for term in critical if str(UserAction("labeled", term)) in actions_taken],
            "injected_faults": self.faults.struck,
            "duration_seconds": round(time.monotonic() - self._started, 6),
        }
        if self._failure is None:
            return Scored(reward=ledger.reward, **evidence)
        return (Failed if self._retry else Masked)(failure=self._failure, **evidence)
