"""What a model thought and said beside its actions, taken from the conversation that its agent kept."""

from collections import defaultdict
from typing import Any, Literal, NamedTuple

from bird_interact.core.record import Record
from bird_interact.core.replies import split_thinking
from bird_interact.llm.formats import attached_reasoning, text_of

Place = tuple[Literal["call", "turn", "end"], int]
END: Place = ("end", 0)


class Thought(NamedTuple):
    text: str
    is_reasoning: bool


def _parts(message: dict[str, Any]) -> tuple[str, str, str, list[str]]:
    """Its attached reasoning, the reasoning within its text, its words, and the tools that it calls."""
    try:
        names = [str(call["function"]["name"]) for call in message.get("tool_calls") or ()]
        return attached_reasoning(message), *split_thinking(text_of(message.get("content"))), names
    except (AttributeError, LookupError, TypeError):  # a user's own agent may keep anything there
        return "", "", "", []


def thoughts_by_place(record: Record) -> dict[Place, list[Thought]]:
    """Each goes with the next tool call or turn that reached the episode."""
    found: dict[Place, list[Thought]] = defaultdict(list)
    if not record.agent.messages:
        return found
    calls = list(enumerate(call.name for call in record.tool_calls))
    turns = [(at, *split_thinking(turn.content)) for at, turn in enumerate(record.turns) if turn.role == "assistant"]
    pending: list[Thought] = []
    for message in record.agent.messages:
        if message.get("role") != "assistant":
            continue
        attached, inline, words, names = _parts(message)
        places: list[Place] = []
        for name in names:
            if calls and name.endswith(calls[0][1]):  # an agent may prefix our tools, and have others
                places.append(("call", calls.pop(0)[0]))
        if not places and turns and words and words in turns[0][2]:
            at, in_turn, _ = turns.pop(0)
            places.append(("turn", at))
            inline, words = "" if in_turn else inline, ""  # the turn shows these itself
        said = [Thought(attached, True), Thought(inline, True), Thought(words, False)]
        pending += [thought for thought in said if thought.text]
        if places:
            found[places[0]], pending = pending, []
    found[END] = pending
    return found
