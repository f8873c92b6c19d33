"""An episode as chat messages, holding only what the agent saw and said."""

import json
from typing import Any

from bird_interact.core.record import Record
from bird_interact.episodes.state import EpisodeState


def rebuilt_messages(record: Record | EpisodeState) -> list[dict[str, Any]]:
    """For an agent that keeps no conversation of its own. Each tool call is one message."""
    opening, *later = (turn.model_dump() for turn in record.turns)
    messages = [opening]
    for number, call in enumerate(record.tool_calls, 1):
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        request = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [request]})
        messages.append({"role": "tool", "tool_call_id": request["id"], "content": call.output})
    return messages + later
