"""An episode's tools as toolsets. Each call, well formed or not, is one `Episode.step`, which checks it."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from bird_interact.core.actions import Message, Observation, ToolCall, function_tool
from bird_interact.episodes.episode import Episode
from bird_interact.prompts import Prompts
from bird_interact.serving.toolset import BAD_ARGUMENTS, UNKNOWN_TOOL, ToolReply

END_TURN = "end_turn"

_STATUSES = {None: 200, "unknown_tool": UNKNOWN_TOOL, "bad_arguments": BAD_ARGUMENTS}


class BirdToolset:
    def __init__(self, episode: Episode) -> None:
        self.episode = episode

    def function_tools(self) -> list[dict[str, Any]]:
        return self.episode.tools

    async def call(self, name: str, arguments: Any) -> ToolReply:
        observation = await self.episode.step(ToolCall(name, arguments))
        return ToolReply(observation, _STATUSES[observation.refusal])


class _Words(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    message: str = ""


def end_turn_tool(prompts: Prompts) -> dict[str, Any]:
    """For a client that can only call tools, the tool that stands for a message to the user."""
    return function_tool(END_TURN, prompts.render("tools/end_turn"), _Words)


async def call_or_end_turn(episode: Episode, name: str, arguments: Any) -> Observation:
    if name != END_TURN:
        return await episode.step(ToolCall(name, arguments))
    try:
        words = _Words.model_validate(arguments)
    except ValidationError:
        return Observation(episode.prompts.render("bad_end_turn"), is_error=True)
    return await episode.step(Message(words.message))
