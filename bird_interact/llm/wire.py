"""The two OpenAI wire formats. Conversations are kept in chat form and converted here."""

import json
from collections.abc import Sequence
from typing import Any

from bird_interact.core.ports import Completion, ModelToolCall
from bird_interact.core.record import Usage

Json = dict[str, Any]

_ITEMS = "output_items"  # a Responses reply as it came, so that reasoning items can be sent back


def chat_tools(tools: Sequence[Json]) -> list[Json]:
    return [{"type": "function", "function": {k: v for k, v in tool.items() if k != "type"}} for tool in tools]


def chat_request(messages: Sequence[Json], tools: Sequence[Json], max_tokens: int | None) -> Json:
    return {"messages": list(messages), "tools": chat_tools(tools) or None, "max_tokens": max_tokens}


def responses_request(messages: Sequence[Json], tools: Sequence[Json], max_tokens: int | None) -> Json:
    items: list[Json] = []
    for message in messages:
        if _ITEMS in message:
            items += message[_ITEMS]
        elif message["role"] == "tool":
            items.append(
                {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
            )
        else:
            items.append({"role": message["role"], "content": message["content"]})
    return {"input": items, "tools": list(tools) or None, "max_output_tokens": max_tokens}


def _call(call_id: Any, number: int, function: Json) -> ModelToolCall:
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ModelToolCall(str(call_id or f"call_{number}"), str(function.get("name") or ""), text)


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content)
    return str(content or "")


def usage_of(reply: Json) -> Usage:
    usage = reply.get("usage") or {}
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    return Usage(
        calls=1,
        input_tokens=usage.get("prompt_tokens") or usage.get("input_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or usage.get("output_tokens") or 0,
        cached_tokens=details.get("cached_tokens") or 0,
    )


def chat_completion(reply: Json) -> Completion:
    choice = reply["choices"][0]
    if choice.get("finish_reason") in ("error", "abort"):
        raise ValueError("the server gave up")
    text = text_of(choice["message"].get("content"))
    raw_calls = choice["message"].get("tool_calls") or []
    calls = tuple(_call(call.get("id"), number, call["function"]) for number, call in enumerate(raw_calls))
    message: Json = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _sendable(call.arguments)}}
            for call in calls
        ]
    return Completion(text, calls, usage_of(reply), message)


def _sendable(arguments: str) -> str:
    """Many servers refuse a history whose arguments are not a JSON object, which would turn a slip into an outage."""
    return arguments if isinstance(parse_arguments(arguments), dict) else json.dumps({"malformed": arguments})


def parse_arguments(text: str) -> Any:
    """The JSON value, or the text itself for the episode to refuse."""
    try:
        return json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError):
        return text


def responses_completion(reply: Json) -> Completion:
    if reply.get("error") or reply.get("status") in ("failed", "cancelled"):
        raise ValueError("the server gave up")
    output = reply["output"]
    text = "\n".join(text_of(item.get("content")) for item in output if item.get("type") == "message")
    calls, items = [], []
    for number, item in enumerate(output):
        if item.get("type") == "function_call":
            calls.append(_call(item.get("call_id"), number, item))
            item = item | {"call_id": calls[-1].id, "arguments": _sendable(calls[-1].arguments)}
        items.append(item)
    return Completion(text, tuple(calls), usage_of(reply), {"role": "assistant", "content": text, _ITEMS: items})
