"""Tools over MCP, in the SDK's types, from a server that answers in JSON as ours do.

The SDK's own client spends as much CPU on an episode as the episode does, so it is used only to test the server.
"""

import itertools
from typing import Any

import aiohttp
from mcp import types
from pydantic import BaseModel

from bird_interact.agents.web import WebClient
from bird_interact.core.actions import Observation
from bird_interact.core.errors import AgentUnavailableError
from bird_interact.core.protocol import EPISODE_OVER_META, MCP_VERSIONS
from bird_interact.version import __version__

Json = dict[str, Any]


class McpTools:
    def __init__(self, connection: Json, web: WebClient) -> None:
        self._url, self._web = connection["url"], web
        self._headers = {"Accept": "application/json, text/event-stream", **connection["headers"]}
        self._ids = itertools.count(1)

    async def connect(self) -> list[Json]:
        """The server's tools, in the form of the Responses API."""
        client = {"name": "bird-interact", "version": __version__}
        hello = {"protocolVersion": MCP_VERSIONS[0], "capabilities": {}, "clientInfo": client}
        agreed = await self._send("initialize", hello, types.InitializeResult)
        self._headers["MCP-Protocol-Version"] = agreed["protocolVersion"]
        await self._send("notifications/initialized", {}, None)
        return [
            {
                "type": "function",
                "name": tool["name"],
                "description": tool["description"],
                "parameters": tool["inputSchema"],
                "strict": True,
            }
            for tool in (await self._send("tools/list", {}, types.ListToolsResult))["tools"]
        ]

    async def call(self, name: str, arguments: Any) -> Observation:
        result = await self._send("tools/call", {"name": name, "arguments": arguments}, types.CallToolResult)
        text = "".join(part.get("text", "") for part in result["content"])
        return Observation(text, result["isError"], bool((result["_meta"] or {}).get(EPISODE_OVER_META)))

    async def _send(self, method: str, params: Json, result: type[BaseModel] | None) -> Json:
        message = {"jsonrpc": "2.0", "method": method, "params": params, **({"id": next(self._ids)} if result else {})}
        try:
            async with self._web.session.post(self._url, json=message, headers=self._headers) as reply:
                if reply.status not in (200, 202):
                    raise AgentUnavailableError(f"the agent cannot use its tools over MCP: HTTP {reply.status}")
                return result.model_validate((await reply.json())["result"]).model_dump(by_alias=True) if result else {}
        except (aiohttp.ClientError, ValueError, KeyError) as error:  # its text would quote the token
            raise AgentUnavailableError(f"the agent cannot use its tools over MCP: {type(error).__name__}") from None
