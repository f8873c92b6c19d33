"""Tools defined once, for every transport."""

import inspect
import typing
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from bird_interact.core.actions import Observation, function_tool
from bird_interact.core.errors import describe_invalid
from bird_interact.core.text import shorten

Method = TypeVar("Method", bound=Callable[..., Any])

UNKNOWN_TOOL, BAD_ARGUMENTS = 404, 422

_MARK = "_episode_tool_arguments"
_ROUTE_NAMES = frozenset({"run", "mcp", "aggregate_metrics"})


def episode_tool(method: Method) -> Method:
    """Make a tool of a method that takes one pydantic model. Its docstring is what the agent is told."""
    names = list(inspect.signature(method).parameters)[1:]
    model = typing.get_type_hints(method).get(names[0]) if len(names) == 1 else None
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise TypeError(f"the tool {method.__name__} must take exactly one argument, annotated with a pydantic model")
    if not method.__doc__:
        raise TypeError(f"the tool {method.__name__} needs a docstring, which is its description")
    if method.__name__ in _ROUTE_NAMES:
        raise TypeError(f"a tool cannot be called {method.__name__}, which is a route of the server")
    setattr(method, _MARK, model)
    return method


@dataclass(frozen=True)
class ToolReply:
    observation: Observation
    status: int = 200


class Toolset(Protocol):
    def function_tools(self) -> list[dict[str, Any]]: ...

    async def call(self, name: str, arguments: Any) -> ToolReply: ...


class TypedToolset:
    """Subclass it and mark methods with `@episode_tool`. One instance serves one episode."""

    _tools: ClassVar[dict[str, Callable[..., Any]]] = {}

    def __init_subclass__(cls) -> None:
        cls._tools = cls._tools | {name: member for name, member in vars(cls).items() if hasattr(member, _MARK)}

    @classmethod
    @cache
    def function_tools(cls) -> list[dict[str, Any]]:
        """The tools as strict functions of the Responses API."""
        return [
            function_tool(name, inspect.getdoc(tool) or "", getattr(tool, _MARK)) for name, tool in cls._tools.items()
        ]

    async def call(self, name: str, arguments: Any) -> ToolReply:
        if name not in self._tools:
            problem = f"There is no tool named {shorten(name, 100)!r}."
            return ToolReply(Observation(problem, is_error=True), UNKNOWN_TOOL)
        try:
            checked = getattr(self._tools[name], _MARK).model_validate(arguments)
        except ValidationError as error:
            return ToolReply(Observation(f"Bad arguments: {describe_invalid(error)}", is_error=True), BAD_ARGUMENTS)
        value = getattr(self, name)(checked)
        if isinstance(value, Awaitable):
            value = await value
        if not isinstance(value, Observation):
            value = Observation(value if isinstance(value, str) else to_json(value).decode())
        return ToolReply(value)
