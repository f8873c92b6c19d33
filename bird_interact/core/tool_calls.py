"""Tool calls that a model wrote as text, for trainers whose server parses none."""

import json
import re
from collections.abc import Iterator
from typing import Any

from bird_interact.core.actions import ToolCall
from bird_interact.core.replies import without_thinking

_OPENING = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|<function=")
_XML_NAME = re.compile(r"\s*(?:<function=)?([\w.-]{1,100})>")
_MISTRAL_NAME = re.compile(r"\s*([\w.-]{1,100})\[ARGS\]")
_PARAMETER = re.compile(r"<parameter=([\w.-]{1,100})>")
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)  # models put bare line breaks into SQL strings
_MOST_CALLS = 100
_UNREADABLE = "unreadable_call"


def parse_tool_calls(text: str) -> list[ToolCall]:
    """The calls in a reply, outside its thinking. One that cannot be read becomes a call that an episode refuses."""
    text = without_thinking(text)
    if text.startswith("{"):  # Llama's format has no markup
        value, end = _json_at(text, 0)
        if isinstance(value, dict) and "name" in value and not text[end:].strip():
            return list(_from_json(value))
    calls: list[ToolCall] = []
    position = 0
    while len(calls) < _MOST_CALLS and (opening := _OPENING.search(text, position)):
        found, position = _call_at(text, opening.end())
        calls += found
    return calls[:_MOST_CALLS]


def _json_at(text: str, position: int) -> tuple[Any, int]:
    space = _SPACE.match(text, position)
    try:
        return _DECODER.raw_decode(text, space.end() if space else position)
    except (ValueError, RecursionError):
        return None, position


def _call_at(text: str, position: int) -> tuple[list[ToolCall], int]:
    if named := _MISTRAL_NAME.match(text, position):
        arguments, end = _json_at(text, named.end())
        return [ToolCall(named[1], "" if arguments is None else arguments)], end
    if named := _XML_NAME.match(text, position):
        arguments, end = _json_at(text, named.end())
        if arguments is not None:
            return [ToolCall(named[1], arguments)], end
        end = text.find("</function>", named.end())
        if end < 0:  # it was cut off, and half a statement must not run
            return [ToolCall(named[1], "")], len(text)
        _, *pairs = _PARAMETER.split(text[named.end() : end])
        values = [value.strip().removesuffix("</parameter>").strip() for value in pairs[1::2]]
        return [ToolCall(named[1], dict(zip(pairs[::2], values, strict=True)))], end
    value, end = _json_at(text, position)
    return list(_from_json(value)), end


def _from_json(value: Any) -> Iterator[ToolCall]:
    for call in value if isinstance(value, list) and value else [value]:
        if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
            yield ToolCall(_UNREADABLE)
            continue
        arguments = call.get("arguments", call.get("parameters", {}))
        if isinstance(arguments, str) and isinstance(inner := _json_at(arguments, 0)[0], dict):
            arguments = inner
        yield ToolCall(call["name"], arguments)
