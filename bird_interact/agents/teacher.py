"""The `teacher` knows the solution, and reaches it as a good agent would, so that a model can learn from it."""

import json
import zlib
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from bird_interact.agents.scripted import ScriptedAgent
from bird_interact.core.actions import TOOLS, ToolCall
from bird_interact.core.ports import AgentSession, Seat
from bird_interact.core.settings import Settings
from bird_interact.core.task import Ambiguity, Phase, Task
from bird_interact.episodes.modes import MODES
from bird_interact.episodes.state import EpisodeState
from bird_interact.prompts import Prompts
from bird_interact.users.understanding import MOST_PARTS

# The details that change a result. Rounding does not, and a term that can be looked up is not worth a question.
_DETAILS = {"sort_ambiguity": "ask_order", "null_ambiguity": "ask_missing", "join_ambiguity": "ask_unmatched"}


class _Need(IntEnum):
    """When the budget is short, the last of these goes first."""

    SUBMIT = 0
    ASK = 1
    SCHEMA = 2
    ASK_LATER = 3
    KNOWLEDGE = 4
    TRY = 5


class Step(NamedTuple):
    need: _Need
    call: ToolCall
    reason: str


def _rounds(task: Task, phase: Phase) -> list[list[Ambiguity]]:
    """What to ask in each message. A link of a chain is known to be missing only once the chain's head is known."""
    listed = phase.user_query_ambiguity
    first = [item for item in listed.critical_ambiguity if item.term.strip()]
    has_a_loose_term = any(item.type == "knowledge_linking_ambiguity" for item in first)
    second: list[Ambiguity] = []
    for item in task.knowledge_ambiguity if phase is task else ():
        definition = item.answer.removeprefix(f"{item.term}: ")
        if item.term.strip() and not (definition and any(definition in other.answer for other in first)):
            is_named = item.term.partition(" (")[0].lower() in task.amb_user_query.lower()
            is_a_link = any(item.term in other.answer for other in task.knowledge_ambiguity if other is not item)
            (second if (has_a_loose_term or is_a_link) and not is_named else first).append(item)
    details = [item for item in listed.non_critical_ambiguity if item.type in _DETAILS and item.answer]
    while details and (len(first) % MOST_PARTS or not second):
        first.append(details.pop(0))
    rounds = [list({item.term: item for item in items}.values()) for items in (first, second + details)]
    return [items[at : at + MOST_PARTS] for items in rounds for at in range(0, len(items), MOST_PARTS)]


def _every_step(task: Task, prompts: Prompts) -> list[Step]:
    steps: list[Step] = []

    def say(name: str, place: int = 0, **values: object) -> str:
        seed = zlib.crc32(f"{task.instance_id} {len(steps)} {place} {name}".encode(errors="replace")) >> 8
        return prompts.render_one_of(f"teacher/{name}", seed, **values)

    def add(need: _Need, tool: str, **arguments: str) -> None:
        steps.append(Step(need, ToolCall(tool, arguments), say(f"why_{tool}")))

    hidden = {entry for item in task.knowledge_ambiguity for entry in item.deleted_knowledge}
    add(_Need.SCHEMA, "get_schema")
    for phase in task.phases:
        if set(phase.external_knowledge) - hidden and all(step.need != _Need.KNOWLEDGE for step in steps):
            add(_Need.KNOWLEDGE, "get_all_knowledge_definitions")
        for items in _rounds(task, phase):
            parts = [say(_DETAILS.get(item.type, "ask_term"), at, term=item.term) for at, item in enumerate(items)]
            numbered = "\n".join(f"{at}. {part}" for at, part in enumerate(parts, 1))
            question = say("ask_several", questions=numbered) if parts[1:] else parts[0]
            add(_Need.ASK if phase is task else _Need.ASK_LATER, "ask", question=question)
        if phase.category == "Query":
            add(_Need.TRY, "execute", sql=phase.solution)
        add(_Need.SUBMIT, "submit", sql=phase.solution)
    return steps


def _fits(calls: list[ToolCall], state: EpisodeState, may_overdraw: bool) -> bool:
    """Whether every call would be played. The last submission is taken even without the coins for it."""
    if len(calls) > state.max_turns:
        return False
    if not state.mode.has_tools:
        names = [call.name for call in calls]
        return set(names) <= {"ask", "submit"} and names.count("ask") <= state.questions_left
    for call in calls[:-1]:
        if not state.affords(TOOLS[call.name]):
            return False
        state = state.charged(TOOLS[call.name])
        if call.name == "submit" and state.mode.stop_after_submission(True, 1, state.coins_left):
            return False
    return may_overdraw or TOOLS["submit"].coins <= state.coins_left


def lesson(task: Task, settings: Settings, prompts: Prompts) -> list[Step]:
    """As much as the budget allows."""
    state, steps = (
        EpisodeState.open(task, settings.mode, settings.patience, settings.max_turns),
        _every_step(task, prompts),
    )
    kept: list[int] = []
    for index, step in sorted(enumerate(steps), key=lambda pair: pair[1].need):
        wider = sorted([*kept, index])
        if step.need == _Need.SUBMIT or _fits([steps[place].call for place in wider], state, step.need != _Need.TRY):
            kept = wider
    return [steps[place] for place in kept]


class Teacher:
    def __init__(self, tasks: Iterable[Task], settings: Settings) -> None:
        self._tasks, self._settings = {task.instance_id: task for task in tasks}, settings
        self._prompts = Prompts(settings.prompts)

    def session(self, seat: Seat) -> AgentSession:
        task, settings = self._tasks.get(seat.task_id), self._settings.model_copy(update={"mode": seat.mode})
        steps = lesson(task, settings, self._prompts) if task else []
        if MODES[seat.mode].has_tools:
            return _Session(seat, steps)
        return ScriptedAgent({seat.task_id: [[step.call for step in steps]]}).session(seat)

    async def close(self) -> None:
        """It holds nothing."""


class _Session:
    """It reports its reasons as a model's messages, up to its last call."""

    def __init__(self, seat: Seat, steps: list[Step]) -> None:
        self._seat, self._steps = seat, steps

    async def start(self) -> None:
        """There is nothing to set up."""

    async def turn(self, message: str) -> str:
        seat, heard = self._seat, {"role": "user", "content": message}
        for number, (_, call, reason) in enumerate(self._steps, 1):
            if seat.is_over():
                break
            function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
            calls = [{"id": f"call_{number}", "type": "function", "function": function}]
            seat.report.messages += heard, {"role": "assistant", "content": reason, "tool_calls": calls}
            output = await seat.call_tool(call.name, call.arguments)
            heard = {"role": "tool", "tool_call_id": f"call_{number}", "content": output.text}
        return ""

    async def close(self) -> None:
        """There is nothing to free."""
