"""The two OpenAI wire formats. Conversations are kept in chat form and converted here."""

import json
import uuid
from collections.abc import Sequence
from typing import Any

from bird_interact.core.ports import Completion, ModelToolCall
from bird_interact.core.record import ModelReply, Usage
from bird_interact.core.replies import split_thinking
from bird_interact.llm import classify
from bird_interact.llm.classify import History, Json

_ITEMS = "output_items"  # a Responses reply as it came, so that reasoning items can be sent back
_THINKING_PARTS = ("thinking", "reasoning", "reasoning_text", "redacted_thinking")


def chat_tools(tools: Sequence[Json]) -> list[Json]:
    return [{"type": "function", "function": {k: v for k, v in tool.items() if k != "type"}} for tool in tools]


def message_item(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    identity = f"msg_{uuid.uuid4().hex}"
    return {"type": "message", "id": identity, "role": "assistant", "status": "completed", "content": content}


def as_items(messages: Sequence[Json]) -> list[Json]:
    """Chat messages as the items of the Responses API."""
    items: list[Json] = []
    for message in messages:
        if _ITEMS in message:
            items += message[_ITEMS]
        elif message["role"] == "assistant":
            items += _assistant_items(message)
        elif message["role"] == "tool":
            items.append(
                {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
            )
        else:
            items.append({"type": "message", "role": message["role"], "content": message["content"]})
    return items


def _assistant_items(message: Json) -> list[Json]:
    items, calls, text = [], message.get("tool_calls", ()), text_of(message.get("content"))
    if reasoning := attached_reasoning(message):
        summary = [{"type": "summary_text", "text": reasoning}]
        items.append({"type": "reasoning", "id": f"rs_{uuid.uuid4().hex}", "summary": summary})
    if text or not calls:
        items.append(message_item(text))
    for call in calls:
        function = {name: call["function"][name] for name in ("name", "arguments")}
        items.append({"type": "function_call", "call_id": call["id"], **function})
    return items


def as_messages(items: Sequence[Json]) -> list[Json]:
    """What an agent did in a turn, in chat form. The items between two results are one message."""
    messages: list[Json] = []
    pending: list[Json] = []
    for item in items:
        if item.get("type") == "function_call_output":
            other = {"role": "tool", "tool_call_id": item.get("call_id"), "content": text_of(item.get("output"))}
        elif item.get("role", "assistant") != "assistant":
            other = {"role": item["role"], "content": text_of(item.get("content"))}
        else:
            pending.append(item)
            continue
        if pending:
            messages.append(_assistant_message(pending))
        messages.append(other)
        pending = []
    return [*messages, _assistant_message(pending)] if pending else messages


def _assistant_message(items: Sequence[Json]) -> Json:
    texts = [text_of(item.get("content")) for item in items if item.get("type") == "message"]
    message: Json = {"role": "assistant", "content": "\n".join(texts)}
    thoughts = [item.get("content") or item.get("summary") or () for item in items if item.get("type") == "reasoning"]
    if reasoning := "\n".join(part.get("text") or "" for parts in thoughts for part in parts):
        message["reasoning_content"] = reasoning
    calls = [_call(item.get("call_id"), item) for item in items if item.get("type") == "function_call"]
    if calls:
        message["tool_calls"] = [_as_sent({}, call) for call in calls]
    return message


def _call(call_id: Any, function: Json) -> ModelToolCall:
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ModelToolCall(str(call_id or f"call_{uuid.uuid4().hex[:12]}"), str(function.get("name") or ""), text)


def _as_sent(raw: Json, call: ModelToolCall) -> Json:
    function = (raw.get("function") or {}) | {"name": call.name, "arguments": _sendable(call.arguments)}
    return _without_blanks(raw) | {"id": call.id, "type": "function", "function": _without_blanks(function)}


def _without_blanks(fields: Json) -> Json:
    """Servers fill a reply with empty fields that they refuse in a request."""
    return {name: value for name, value in fields.items() if value is not None and value != []}


def _sendable(arguments: str) -> str:
    """Many servers refuse a history whose arguments are not a JSON object, which would turn a slip into an outage."""
    return arguments if isinstance(parse_arguments(arguments), dict) else json.dumps({"malformed": arguments})


def parse_arguments(text: str) -> Any:
    """The JSON value, or the text itself for the episode to refuse."""
    try:
        return json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError):
        return text


def _is_thinking(part: Json) -> bool:
    return part.get("type") in _THINKING_PARTS or part.get("thought") is True


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content if not _is_thinking(part))
    return str(content or "")


def attached_reasoning(message: Json) -> str:
    if isinstance(content := message.get("content"), list):
        return "".join(text_of(part.get("thinking") or part.get("text")) for part in content if _is_thinking(part))
    return str(message.get("reasoning_content") or message.get("reasoning") or "")


def usage_of(reply: Json) -> Usage:
    usage = reply.get("usage") or {}
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    read = usage.get("prompt_tokens") or usage.get("input_tokens") or 0
    written = usage.get("completion_tokens") or usage.get("output_tokens") or 0
    total = usage.get("total_tokens") or 0
    from_cache = usage.get("cache_read_input_tokens") or 0
    left_out = from_cache + (usage.get("cache_creation_input_tokens") or 0)
    if left_out <= total - read - written:  # Anthropic's way, where the input is only what was not cached
        read += left_out
    return Usage(
        calls=1,
        input_tokens=read,
        output_tokens=max(written, total - read),  # thinking may show only in the total
        cached_tokens=details.get("cached_tokens") or from_cache,
    )


def completion_of(message: Json, calls: Sequence[ModelToolCall], finish_reason: str, reply: Json) -> Completion:
    inline, text = split_thinking(text_of(message.get("content")) or str(message.get("refusal") or ""))
    facts = ModelReply(
        model=str(reply.get("model") or ""),
        finish_reason=finish_reason,
        usage=usage_of(reply),
        cut_off=classify.is_cut_off(finish_reason),
        tool_call_as_text=not calls and classify.holds_call_as_text(text),
    )
    return Completion(text, attached_reasoning(message) or inline, tuple(calls), message, facts)


def _raise_inner_error(part: Json, history: History) -> None:
    if part.get("error"):
        raise classify.refusal(None, classify.provider_message(part["error"]), history)


def chat_completion(reply: Json, history: History) -> Completion:
    _raise_inner_error(reply[0] if isinstance(reply, list) else reply, history)
    choice = reply["choices"][0]
    _raise_inner_error(choice, history)
    came = dict(choice.get("message") or {})
    older_call = came.pop("function_call", None)
    raw_calls = came.get("tool_calls") or ([{"function": older_call}] if older_call else [])
    calls = [_call(call.get("id"), call["function"]) for call in raw_calls]
    message = {"role": "assistant", "content": None if calls else ""} | _without_blanks(came)
    if calls:
        message["tool_calls"] = list(map(_as_sent, raw_calls, calls))
    reason = choice.get("finish_reason", "")
    return completion_of(message, calls, classify.NEVER_FINISHED if reason is None else str(reason), reply)


def responses_ending(reply: Json, history: History) -> str:
    """How a response ended, as a finish reason."""
    _raise_inner_error(reply, history)
    if (reply.get("metadata") or {}).get("ng_termination_reason") in ("incomplete_reasoning", "empty_output"):
        return "completed"  # NeMo Gym calls it incomplete when a model chooses to stop without a word
    return str((reply.get("incomplete_details") or {}).get("reason") or reply.get("status") or "")


def responses_completion(reply: Json, history: History) -> Completion:
    ending, calls, items = responses_ending(reply, history), [], []
    for item in reply["output"]:
        if item.get("type") == "function_call":
            calls.append(_call(item.get("call_id"), item))
            item = item | {"call_id": calls[-1].id, "arguments": _sendable(calls[-1].arguments)}
        items.append(item)
    return completion_of(_assistant_message(items) | {_ITEMS: items}, calls, ending, reply)
