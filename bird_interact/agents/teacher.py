"""The `teacher` knows the solution, and reaches it as a good agent would, so that a model can learn from it."""

from collections.abc import Iterable
from enum import IntEnum

from bird_interact.agents.scripted import ScriptedAgent
from bird_interact.core.actions import TOOLS, ToolCall
from bird_interact.core.ports import AgentSession, Seat
from bird_interact.core.settings import Settings
from bird_interact.core.task import Task
from bird_interact.episodes.state import EpisodeState


class _Need(IntEnum):
    """When the budget is short, the last of these goes first."""

    SUBMIT = 0
    ASK = 1
    SCHEMA = 2
    ASK_LATER = 3
    KNOWLEDGE = 4
    TRY = 5


def _every_step(task: Task) -> list[tuple[_Need, ToolCall]]:
    hidden = {entry for item in task.knowledge_ambiguity for entry in item.deleted_knowledge}
    steps, knowledge = [(_Need.SCHEMA, ToolCall("get_schema"))], ToolCall("get_all_knowledge_definitions")
    for phase in task.phases:
        if set(phase.external_knowledge) - hidden and (_Need.KNOWLEDGE, knowledge) not in steps:
            steps.append((_Need.KNOWLEDGE, knowledge))
        vague = task.critical_ambiguities if phase is task else phase.user_query_ambiguity.critical_ambiguity
        for term in dict.fromkeys(item.term for item in vague if item.term.strip()):
            question = ToolCall("ask", {"question": f'What do you mean by "{term}"?'})
            steps.append((_Need.ASK if phase is task else _Need.ASK_LATER, question))
        if phase.category == "Query":
            steps.append((_Need.TRY, ToolCall("execute", {"sql": phase.solution})))
        steps.append((_Need.SUBMIT, ToolCall("submit", {"sql": phase.solution})))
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


def _lesson(state: EpisodeState) -> list[ToolCall]:
    steps = _every_step(state.task)
    kept: list[int] = []
    for index, (need, _) in sorted(enumerate(steps), key=lambda step: step[1][0]):
        wider = sorted([*kept, index])
        if need == _Need.SUBMIT or _fits([steps[place][1] for place in wider], state, need != _Need.TRY):
            kept = wider
    return [steps[place][1] for place in kept]


class Teacher:
    def __init__(self, tasks: Iterable[Task], settings: Settings) -> None:
        self._tasks, self._settings = {task.instance_id: task for task in tasks}, settings

    def session(self, seat: Seat) -> AgentSession:
        task, settings = self._tasks.get(seat.task_id), self._settings
        calls = _lesson(EpisodeState.open(task, seat.mode, settings.patience, settings.max_turns)) if task else []
        return ScriptedAgent({seat.task_id: [calls]}).session(seat)

    async def close(self) -> None:
        """It holds nothing."""
