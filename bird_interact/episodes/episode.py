"""One episode. Every action, from any door, goes through `Episode.step`."""

import asyncio
import copy
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from bird_interact.core import actions
from bird_interact.core.actions import TOOLS, Action, Message, NoArguments, Observation, Tool, ToolCall
from bird_interact.core.clocks import CLOCKS, Clock
from bird_interact.core.errors import (
    EpisodeError,
    InfrastructureError,
    InputError,
    InterruptedEpisodeError,
    describe_invalid,
)
from bird_interact.core.loops import OneLoop
from bird_interact.core.ports import Question, User
from bird_interact.core.record import AgentReport, Failure, Record, SolutionError, StopReason, ToolCallRecord
from bird_interact.core.replies import sql_block, without_thinking
from bird_interact.core.settings import Settings
from bird_interact.core.task import Task
from bird_interact.core.text import shorten, storable, valid_unicode
from bird_interact.episodes import agent_text, shaping, snapshots
from bird_interact.episodes.conversation import rebuilt_messages
from bird_interact.episodes.records import record_of
from bird_interact.episodes.state import EpisodeState
from bird_interact.grading.grader import Grader
from bird_interact.llm.formats import chat_tools
from bird_interact.prompts import Prompts
from bird_interact.sandboxes.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Surroundings:
    """What an episode is played with."""

    settings: Settings
    prompts: Prompts
    workspace: Workspace
    grader: Grader
    user: User
    check_task: Callable[[], Awaitable[list[SolutionError]]]
    home: OneLoop
    at_work: "set[Episode]"  # those with a step under way, which must stop before their engine does


class Episode:
    """Made by `Environment.open`. Read `opening`, call `step` until it is `done`, then `finish`."""

    def __init__(self, task: Task, repeat: int, surroundings: Surroundings) -> None:
        settings, workspace = surroundings.settings, surroundings.workspace
        self._around, self._repeat, self._database = surroundings, repeat, workspace.database
        self.prompts, self.faults = surroundings.prompts, workspace.faults
        state = EpisodeState.open(task, settings.mode, settings.patience, settings.max_turns)
        self.request = agent_text.request(self.prompts, task, self._database, settings)
        self.opening = agent_text.opening(self.prompts, state, self._database, settings, self.request)
        self._state = state.said("user", self.opening)
        self._started = time.monotonic()
        self._actions: tuple[Action, ...] = ()
        self._stand_by()

    def _stand_by(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self._running: set[asyncio.Task[Observation]] = set()
        self._stop_wanted: StopReason | None = None  # it waits for the step that is under way
        self.clocks: list[Clock] = []  # of the time limits on its agent
        self.on_overrun: Callable[[], None] | None = None  # for an agent that will not stop calling tools
        self.on_work: Callable[[bool], None] | None = None  # told when steps begin to be under way, and cease to

    @property
    def done(self) -> bool:
        return self._state.ending is not None

    @property
    def failure(self) -> Failure | None:
        """Why it can have no reward, once that is so."""
        return self._state.ending.failure if self._state.ending else None

    @property
    def phase(self) -> int:
        """How many phases have passed."""
        return self._state.phase

    @property
    def is_at_work(self) -> bool:
        return bool(self._running)

    @property
    def has_begun(self) -> bool:
        """Whether the agent has done anything."""
        return self._state.actions_taken > 0

    @property
    def tools(self) -> list[dict[str, Any]]:
        """As the Responses API declares them. A conversation has none."""
        declared: list[dict[str, Any]] = from_json(to_json(self.prompts.tools))  # a copy, as callers edit them
        return declared if self._state.mode.has_tools else []

    @property
    def chat_tools(self) -> list[dict[str, Any]]:
        """As Chat Completions and chat templates take them."""
        return chat_tools(self.tools)

    @property
    def prices(self) -> dict[str, float]:
        """Of each tool, in coins."""
        return {name: tool.coins for name, tool in TOOLS.items()} if self._state.mode.has_tools else {}

    @property
    def messages(self) -> list[dict[str, Any]]:
        """So far, in chat form."""
        return rebuilt_messages(self._state)

    def fork(self) -> "Episode":
        """An independent episode in the same state. It must be finished or closed like any other."""
        self._check_at_rest("forked")
        other = copy.copy(self)
        other._around = replace(self._around, workspace=self._around.workspace.fork())
        other.faults = other._around.workspace.faults
        other._stand_by()
        other._stop_wanted = self._stop_wanted
        return other

    def snapshot(self) -> str:
        """JSON for `Environment.restore`. It holds nothing that the agent has not seen."""
        self._check_at_rest("saved")
        if self.failure:
            raise InputError("an episode that has lost its reward cannot be saved; open it again")
        ending = (Message(),) if self.done else ()  # `finish` is no action, and an empty message does the same
        return snapshots.write(self._state, self._actions + ending, self._repeat, self._around.settings)

    def _check_at_rest(self, verb: str) -> None:
        if any(not running.done() for running in self._running):
            raise InputError(f"an episode cannot be {verb} during a step; wait for the step first")

    async def catch_up(self, snapshot: snapshots.Snapshot) -> None:
        """Play a snapshot's actions. What the agent saw then stands, though a query may give other rows now."""
        snapshots.check_task(snapshot, self._state)
        for action in snapshot.actions:
            await self.step(action.played())
        if self.failure:
            raise InfrastructureError(f"the snapshot could not be restored: {self.failure.message}")
        played, saved = (
            [(call.name, call.coins) for call in calls] for calls in (self._state.tool_calls, snapshot.tool_calls)
        )
        if (self.phase, played) != (snapshot.phases_passed, saved):
            raise InputError("the snapshot's actions now end otherwise; its task or database has changed")
        self._state = replace(self._state, tool_calls=tuple(snapshot.tool_calls))

    async def step(self, action: Action) -> Observation:
        """Play one action. Steps run one at a time, and a caller that goes away does not leave one half done."""
        self._around.home.check(asyncio.get_running_loop())
        if not isinstance(action, ToolCall | Message):
            raise TypeError(f"an action is a ToolCall or a Message, not {type(action).__name__}")
        if isinstance(action, Message) and not isinstance(action.text, str):
            raise TypeError(f"a Message holds a string, not {type(action.text).__name__}")
        running = asyncio.create_task(self._step(action))
        self._running.add(running)
        self._around.at_work.add(self)
        running.add_done_callback(self._step_ended)
        if self.on_work and len(self._running) == 1:
            self.on_work(True)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if running.cancelled() and caller and not caller.cancelling():  # it is the episode that was closed
                return replace(self._refusal("interrupted"), done=True, reward=None)
            raise

    def _step_ended(self, running: "asyncio.Task[Observation]") -> None:
        self._running.discard(running)
        if not self._running:
            self._around.at_work.discard(self)
            if self.on_work:
                self.on_work(False)

    def fail(self, error: EpisodeError, stage: str) -> None:
        """End without a reward. An episode that is already over keeps its outcome."""
        self._state = self._state.lost(error, stage)

    def interrupted(self, reason: str, report: AgentReport) -> Record:
        """The record so far, as a failure, for a caller that has to give up on the episode."""
        self._state = self._state.voided(InterruptedEpisodeError(reason), "agent_turn")
        return self._record(report, [])

    def stop_after_this_step(self, reason: StopReason) -> None:
        """Take no further action. One that is under way still counts."""
        self._stop_wanted = reason

    async def finish(self, report: AgentReport | None = None) -> Record:
        """End the episode if it has not ended, free its sandboxes and return its record."""
        self._around.home.check(asyncio.get_running_loop())
        try:
            # A step under way counts: it may be a right answer, or an outage that must not become a zero.
            async with self._one_at_a_time:
                self._stop_if_wanted()
                self._state = self._state.agent_finished()
                known_faults = await self._known_faults()
        finally:
            await self.close()
        return self._record(report or AgentReport(), known_faults)

    async def close(self) -> None:
        """Stop whatever is running and free the sandboxes."""
        under_way = [running for running in self._running if not running.done()]
        if under_way:  # nobody knows what it would have earned
            self.fail(InterruptedEpisodeError("the episode was closed during a step"), "close")
        self._stop_if_wanted()
        self._state = self._state.agent_finished()
        for running in under_way:
            running.cancel()
        await asyncio.gather(*under_way, return_exceptions=True)
        await self._around.workspace.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _stop_if_wanted(self) -> None:
        if self._stop_wanted:
            self._state = self._state.stopped(self._stop_wanted)

    def _refusal(self, prompt: str, **values: object) -> Observation:
        return Observation(self.prompts.render(prompt, **values), is_error=True)

    async def _step(self, action: Action) -> Observation:
        CLOCKS.set(self.clocks)  # a step is a task of its own, and may have come through a server
        async with self._one_at_a_time:
            self._stop_if_wanted()
            before = self._state
            if isinstance(action, Message):
                action = Message(valid_unicode(action.text))
                reply = await self._take_message(action.text)
            else:
                action = ToolCall(valid_unicode(str(action.name)), storable(action.arguments))
                reply = await self._take_call(action)
            self._actions += () if before.is_overrun else (action,)
            reward = shaping.earned(before, self._state, self._around.settings.rewards)
            return replace(reply, done=self.done, reward=reward)

    async def _guarded(self, stage: str, work: Callable[[], Awaitable[Observation]]) -> Observation:
        """Do one action's work. Here, and only here, an outage becomes the episode's outcome."""
        if self.done:
            return self._refusal("already_over")
        try:
            reply = await work()
        except EpisodeError as error:
            self.fail(error, stage)
        except InputError as error:
            self._state = self._state.voided(InfrastructureError(str(error), is_setup_error=True), stage)
        except Exception as error:
            log.exception("internal error in task %s", self._state.task.instance_id)
            self.fail(InfrastructureError(repr(error)), stage)
        else:
            self._state = self._state.after_action()
            return reply
        return self._refusal("interrupted")

    async def _take_message(self, text: str) -> Observation:
        if text.strip():
            self._state = self._state.said("assistant", text)
        words = without_thinking(text)
        if self.done or self._state.mode.has_tools or not words:
            self._state = self._state.agent_finished()
            return Observation(self.prompts.render("already_over"))
        if (sql := sql_block(text)) is None:
            reply = await self._guarded("ask", lambda: self._ask_if_allowed(words))
        else:
            reply = await self._guarded("submit", lambda: self._submit(sql))
        self._state = self._state.said("user", reply.text)
        return reply

    async def _take_call(self, call: ToolCall) -> Observation:
        started, spent = time.perf_counter(), self._state.coins_spent
        reply = await self._guarded(call.name, lambda: self._check_and_call(call))
        state = self._state.slipped() if reply.refusal else self._state
        if state.mode.has_tools:
            left, budget = f"{state.coins_left:g}", f"{state.budget:g}"
            reply = replace(reply, text=self.prompts.render("coins_left", text=reply.text, left=left, budget=budget))
        if state.is_overrun and self.on_overrun:
            self.on_overrun()
        self._state = state.called(
            ToolCallRecord(
                name=shorten(call.name, 200),
                arguments=call.arguments,
                output=reply.text,
                is_error=reply.is_error,
                duration_seconds=round(time.perf_counter() - started, 6),
                coins=state.coins_spent - spent,
            )
        )
        return reply

    async def _check_and_call(self, call: ToolCall) -> Observation:
        if not self._state.mode.has_tools:
            return self._refusal("no_tools")
        if not (tool := TOOLS.get(call.name)):
            reply = self._refusal("unknown_tool", tool=repr(shorten(call.name, 100)), tools=", ".join(TOOLS))
            return replace(reply, refusal="unknown_tool")
        try:
            arguments = tool.arguments.model_validate({} if call.arguments is None else call.arguments)
        except ValidationError as error:
            fields = ", ".join(tool.arguments.model_fields) or "no fields"
            problem = describe_invalid(error) if isinstance(call.arguments, dict) else "not a JSON object"
            reply = self._refusal("bad_arguments", tool=tool.name, problem=problem, fields=fields)
            return replace(reply, refusal="bad_arguments")
        if not self._state.affords(tool):
            return self._refusal("cannot_afford", tool=tool.name, coins=f"{tool.coins:g}")
        self._state = self._state.charged(tool)
        return await self._call(tool, arguments)

    async def _call(self, tool: Tool, arguments: NoArguments) -> Observation:
        if isinstance(arguments, actions.QuestionArguments):
            return await self._ask(arguments.question)
        if not isinstance(arguments, actions.SqlArguments):
            return Observation(agent_text.look_up(tool.name, arguments, self._database, self._state.task, self.prompts))
        if tool.name == "submit":
            return await self._submit(arguments.sql)
        result = await self._around.workspace.use(self._state.stage.answer, lambda sandbox: sandbox.read(arguments.sql))
        return Observation(agent_text.show(result, self.prompts), is_error=result.error is not None)

    async def _ask_if_allowed(self, text: str) -> Observation:
        if self._state.questions_left <= 0:
            return Observation(self.prompts.render("no_questions_left"))
        return await self._ask(shorten(text, actions.MAX_QUESTION_CHARACTERS))

    async def _ask(self, text: str) -> Observation:
        state = self._state = self._state.asked()
        self.faults.strike("ask")
        hidden = self._database.docs.hidden_knowledge(state.task)
        dialect, schema = self._database.dialect, self._database.schema
        question = Question(text, state.task, state.phase, dialect, hidden, state.exchanges, schema, self._repeat)
        exchange = await self._around.user.answer(question)
        self._state = self._state.answered(exchange)
        return Observation(exchange.reply)

    async def _submit(self, sql: str) -> Observation:
        task, index = self._state.task, self._state.phase
        verdict = await self._around.grader.submit(self._around.workspace, task, index, self._state.stage, sql)
        state = self._state = self._state.judged(sql, verdict)
        if verdict.passed:
            follow_up = "" if self.done else task.phases[index + 1].query
            return Observation(self.prompts.render("accepted", follow_up=follow_up))
        is_last_attempt_next = not (self.done or state.mode.has_tools)
        text = self.prompts.render("rejected", error=verdict.error, is_last_attempt_next=is_last_attempt_next)
        return Observation(text, is_error=verdict.error is not None)

    async def _known_faults(self) -> list[SolutionError]:
        if self.failure and not self.failure.is_final:
            return []
        try:
            faults = await self._around.check_task()
            return [fault for fault in faults if not (fault.may_pass and fault.phase <= self.phase)]
        except InfrastructureError:  # the reward is settled; only this note on the task is lost
            return []

    def _record(self, report: AgentReport, known_faults: list[SolutionError]) -> Record:
        return record_of(
            self._state,
            known_faults,
            repeat=self._repeat,
            request=self.request,
            engine=self._database.source.engine,
            grader=self._around.settings.grader_of(self._state.task),
            user=self._around.user.name,
            recoveries=self._around.workspace.recoveries,
            agent=report,
            injected_faults=self.faults.struck,
            duration_seconds=round(time.monotonic() - self._started, 6),
            **shaping.for_the_record(self._state, self._around.settings.rewards),
        )
