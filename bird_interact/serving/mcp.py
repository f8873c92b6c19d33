"""The Model Context Protocol's messages, for a server that has tools and no state of its own.

The SDK's server is ASGI, and its interface differs between 1.x and 2.x; this much of the protocol suits both clients.
"""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from bird_interact.core.actions import Observation
from bird_interact.core.protocol import EPISODE_OVER_META, MCP_VERSIONS
from bird_interact.core.text import storable
from bird_interact.version import __version__

Json = dict[str, Any]

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602


def error(request_id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


async def answer(
    raw: bytes, tools: list[Json], call: Callable[[str, Any], Awaitable[Observation]], instructions: str | None = None
) -> Json | None:
    """The reply to one message, or None if it needs none. `tools` are in the form of the Responses API."""
    try:
        message = storable(json.loads(raw))
    except (ValueError, RecursionError):
        return error(None, PARSE_ERROR, "not valid JSON")
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        return error(None, INVALID_REQUEST, "send one JSON-RPC 2.0 message")
    if "id" not in message or "method" not in message:
        return None
    request_id, params = message["id"], message.get("params") or {}
    if not isinstance(params, dict):
        return error(request_id, INVALID_PARAMS, "params must be an object")
    result: Json
    match message["method"]:
        case "initialize":
            wanted = params.get("protocolVersion")
            result = {
                "protocolVersion": wanted if wanted in MCP_VERSIONS else MCP_VERSIONS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "bird-interact", "version": __version__},
                **({"instructions": instructions} if instructions else {}),
            }
        case "ping":
            result = {}
        case "tools/list":
            result = {"tools": [_listed(tool) for tool in tools]}
        case "tools/call" if isinstance(params.get("name"), str):
            arguments = params.get("arguments")
            observation = await call(params["name"], {} if arguments is None else arguments)
            result = {"content": [{"type": "text", "text": observation.text}], "isError": observation.is_error}
            if observation.done:
                result["_meta"] = {EPISODE_OVER_META: True}
        case "tools/call":
            return error(request_id, INVALID_PARAMS, "name the tool")
        case _:
            return error(request_id, NO_SUCH_METHOD, "this server has only tools")
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def _listed(tool: Json) -> Json:
    return {"name": tool["name"], "description": tool["description"], "inputSchema": tool["parameters"]}
