"""a-Interact's nine tools as a toolset. Each call, well formed or not, is one `Episode.step`."""

from typing import Any

from pydantic import BaseModel

from bird_interact.core.actions import TOOLS, Observation, Tool, ToolCall
from bird_interact.episodes.episode import Episode
from bird_interact.serving.toolset import TypedToolset, episode_tool


class _Steps(TypedToolset):
    def __init__(self, episode: Episode) -> None:
        self.episode = episode

    async def refused(self, name: str, arguments: Any, problem: str) -> Observation:
        return await self.episode.step(ToolCall(name, arguments))


def _method(tool: Tool) -> Any:
    async def method(self: _Steps, arguments: BaseModel) -> Observation:
        return await self.episode.step(ToolCall(tool.name, arguments.model_dump()))

    method.__name__, method.__doc__ = tool.name, tool.description
    method.__annotations__["arguments"] = tool.arguments
    return episode_tool(method)


# Made from the core's table, so that a tool's name, arguments and price stand once.
BirdToolset: type[_Steps] = type("BirdToolset", (_Steps,), {name: _method(tool) for name, tool in TOOLS.items()})
