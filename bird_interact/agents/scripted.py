"""Agents that play fixed actions: `oracle`, `nop` and `script:FILE`."""

import json
from collections import deque
from collections.abc import Iterable, Mapping, Sequence

from bird_interact.core.actions import ToolCall
from bird_interact.core.ports import AgentSession, Seat
from bird_interact.core.replies import fenced
from bird_interact.core.task import Task
from bird_interact.episodes.modes import MODES


class ScriptedAgent:
    def __init__(self, episodes: Mapping[str, Sequence[Sequence[ToolCall]]]) -> None:
        """`episodes` gives each task's actions by repeat. Past its last entry, a task's entries are reused."""
        self._episodes = episodes

    def session(self, seat: Seat) -> AgentSession:
        repeats = self._episodes.get(seat.task_id) or [[]]
        return _Session(seat, repeats[seat.repeat % len(repeats)])

    async def close(self) -> None:
        """It holds nothing."""


def oracle(tasks: Iterable[Task]) -> ScriptedAgent:
    """Submits each phase's solution."""
    return ScriptedAgent(
        {task.instance_id: [[ToolCall("submit", {"sql": phase.solution}) for phase in task.phases]] for task in tasks}
    )


def _as_message(call: ToolCall) -> str | None:
    """In a conversation there are only questions and submissions."""
    field = {"ask": "question", "submit": "sql"}.get(call.name)
    if field is None:
        return None
    value = call.arguments.get(field) if isinstance(call.arguments, dict) else None
    if not isinstance(value, str) or not value.strip():
        return json.dumps(call.arguments)
    return fenced(value) if call.name == "submit" else value


class _Session:
    def __init__(self, seat: Seat, actions: Sequence[ToolCall]) -> None:
        self._seat, self._actions = seat, deque(actions)

    async def start(self) -> None:
        """There is nothing to set up."""

    async def turn(self, message: str) -> str:
        while self._actions and not self._seat.is_over():
            call = self._actions.popleft()
            if MODES[self._seat.mode].has_tools:
                await self._seat.call_tool(call.name, call.arguments)
            elif reply := _as_message(call):
                return reply
        return ""

    async def close(self) -> None:
        """There is nothing to free."""
