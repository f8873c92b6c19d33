"""What NeMo Gym and its trainers read from a rollout, for every agent and transport."""

import contextlib
import time
import uuid
from collections import deque
from collections.abc import Iterator
from typing import Any

from bird_interact.core.ports import Seat
from bird_interact.core.record import Record, ToolCallRecord, Usage
from bird_interact.episodes.conversation import rebuilt_messages
from bird_interact.llm.formats import as_items

Json = dict[str, Any]
_INVOCATION = "root"


def response_body(output: list[Json], usage: Usage, model: str = "") -> Json:
    """In the format of the OpenAI Responses API."""
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "model": model or "agent",
        "status": "completed",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def _items(record: Record, seat: Seat) -> list[Json]:
    if seat.items:  # as the agent's own server sent them, token ids included
        return seat.items
    with contextlib.suppress(LookupError, TypeError, AttributeError):  # a user's own agent may log what it likes
        if record.agent.messages:
            return as_items(record.agent.messages)
    return as_items(rebuilt_messages(record))


def _paired(items: list[Json], record: Record) -> Iterator[tuple[Json, ToolCallRecord]]:
    """Each call that reached the episode, with its request. An agent may also call tools of its own."""
    calls = deque(record.tool_calls)
    for item in items:
        if calls and item.get("type") == "function_call" and str(item.get("name")).endswith(calls[0].name):
            yield item, calls.popleft()


def _observations(record: Record, items: list[Json]) -> Json:
    """The agent's own if they are in Gym's form, and otherwise ours. Gym makes the trajectory of them."""
    own = record.agent.observations
    if isinstance(own, dict) and own.get("records"):
        return own
    invocation = {
        "kind": "agent_invocation",
        "invocation_id": _INVOCATION,
        "status": "failed" if record.failure else "completed",
        "duration_ms": 1000 * record.duration_seconds,
        "conversation": items,
    }
    calls = [
        {
            "kind": "tool_call",
            "invocation_id": _INVOCATION,
            "tool_call_id": request.get("call_id"),
            "tool_name": call.name,
            "duration_ms": 1000 * call.duration_seconds,
            "timing_source": "executor",
            "status": "failed" if call.is_error else "completed",
        }
        for request, call in _paired(items, record)
    ]
    return {"source": "bird_interact", "records": [invocation, *calls]}


def rollout_fields(record: Record, seat: Seat, tools: list[Json]) -> Json:
    items = _items(record, seat)
    is_prompt = [item.get("role") in ("system", "user") for item in items]
    prompt_length = is_prompt.index(False) if False in is_prompt else len(items)
    model = record.agent.replies[-1].model if record.agent.replies else ""
    return {
        "responses_create_params": {"input": items[:prompt_length], "tools": tools},
        "response": response_body(items[prompt_length:], record.agent.usage, model),
        "ng_agent_observations": _observations(record, items),
    }
