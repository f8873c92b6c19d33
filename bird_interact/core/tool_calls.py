"""Tool calls that a model wrote as text, for trainers whose server parses none."""

import json
import re
from collections.abc import Iterator
from typing import Any

from bird_interact.core.actions import ToolCall
from bird_interact.core.replies import without_thinking

_OPENING = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|<function=")
_XML_NAME = re.compile(r"\s*(?:<function=)?([\w.-]{1,100})>")
_MISTRAL_NAME = re.compile(r"\s*([\w.-]{1,100})(?:\[CALL_ID\]\w{0,100})?\[ARGS\]")
_XML_END = re.compile(r"</function>|<function=")
_BARE_CALL = re.compile(r'\s*\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"(?:name|arguments|parameters)"\s*:')
_BEFORE_ANOTHER = re.compile(r"[\s;,]*(?=\{)")
_NO_WORDS = re.compile(r"(?:[\s;]|<\|\w+\|>)*")
_PARAMETER = re.compile(r"<parameter=([\w.-]{1,100})>")
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)  # models put bare line breaks into SQL strings
_MOST_CALLS = 100
_UNREADABLE = "unreadable_call"


def parse_tool_calls(text: str) -> list[ToolCall]:
    """The calls in a reply, outside its thinking. One that cannot be read becomes a call that an episode refuses."""
    if not isinstance(text, str):
        raise TypeError(f"parse_tool_calls takes a reply's text, not {type(text).__name__}")
    text = without_thinking(text, data=_whole_calls(text))
    if _BARE_CALL.match(text):  # Llama's format has no markup
        found, end = _calls_at(text, 0)
        if found == [ToolCall(_UNREADABLE)] or _NO_WORDS.fullmatch(text, end):
            return found[:_MOST_CALLS]
    return [call for found, _ in _marked_calls(text) for call in found][:_MOST_CALLS]


def _marked_calls(text: str) -> Iterator[tuple[list[ToolCall], range]]:
    position = 0
    for _ in range(_MOST_CALLS):
        if not (opening := _OPENING.search(text, position)):
            return
        found, position = _calls_at(text, opening.end())
        yield found, range(opening.start(), position)


def _whole_calls(text: str) -> list[range]:
    """Where calls stand that can be read. What looks like a tag of thinking in one is part of an argument."""
    marked = [place for found, place in _marked_calls(text) if all(isinstance(call.arguments, dict) for call in found)]
    return [*marked, range(_calls_at(text, 0)[1])] if _BARE_CALL.match(text) else marked


def _json_at(text: str, position: int) -> tuple[Any, int]:
    space = _SPACE.match(text, position)
    try:
        return _DECODER.raw_decode(text, space.end() if space else position)
    except (ValueError, RecursionError):
        return None, position


def _calls_at(text: str, position: int) -> tuple[list[ToolCall], int]:
    if named := _MISTRAL_NAME.match(text, position):
        arguments, end = _json_at(text, named.end())
        return [ToolCall(named[1], "" if arguments is None else arguments)], end
    if named := _XML_NAME.match(text, position):
        arguments, end = _json_at(text, named.end())
        if arguments is not None:
            return [ToolCall(named[1], arguments)], end
        closing = _XML_END.search(text, named.end())
        if not closing or closing[0] != "</function>":  # it was cut off, and half a statement must not run
            return [ToolCall(named[1], "")], closing.start() if closing else len(text)
        _, *pairs = _PARAMETER.split(text[named.end() : closing.start()])
        values = [value.strip().removesuffix("</parameter>").strip() for value in pairs[1::2]]
        return [ToolCall(named[1], dict(zip(pairs[::2], values, strict=True)))], closing.start()
    value, end = _json_at(text, position)
    calls = list(_from_json(value))
    while value is not None and len(calls) < _MOST_CALLS and (gap := _BEFORE_ANOTHER.match(text, end)):
        value, end = _json_at(text, gap.end())
        calls += _from_json(value)
    return calls, end


def _from_json(value: Any) -> Iterator[ToolCall]:
    for call in value if isinstance(value, list) and value else [value]:
        if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
            yield ToolCall(_UNREADABLE)
            continue
        arguments = call.get("arguments", call.get("parameters", {}))
        if isinstance(arguments, str) and isinstance(inner := _json_at(arguments, 0)[0], dict):
            arguments = inner
        yield ToolCall(call["name"], arguments)
