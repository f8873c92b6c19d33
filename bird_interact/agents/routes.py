"""Sending a built-in agent's tool calls through the routes that it was granted."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from bird_interact.agents.web import WebClient
from bird_interact.core.actions import Observation
from bird_interact.core.errors import AgentUnavailableError
from bird_interact.core.ports import Agent, AgentSession, Seat
from bird_interact.core.protocol import EPISODE_OVER_HEADER, MAX_TOOL_NAME, TOOL_ERROR_HEADER

if TYPE_CHECKING:
    from bird_interact.agents.mcp_client import McpTools


class ThroughRoutes:
    def __init__(self, agent: Agent) -> None:
        self._agent, self._web = agent, WebClient()

    def session(self, seat: Seat) -> AgentSession:
        return _Session(self._agent, seat, self._web) if seat.grants else self._agent.session(seat)

    async def close(self) -> None:
        await self._web.close()
        await self._agent.close()


class _Session:
    def __init__(self, agent: Agent, seat: Seat, web: WebClient) -> None:
        self._seat, self._web = seat, web
        self._grant = min(seat.grants, key=lambda grant: grant["kind"] != "direct_http")
        self._mcp: McpTools | None = None
        self._over = False
        self._inner = agent.session(replace(seat, call_tool=self._call, is_over=lambda: self._over or seat.is_over()))

    async def start(self) -> None:
        if self._grant["kind"] == "mcp":
            from bird_interact.agents.mcp_client import McpTools

            self._mcp = McpTools(self._grant["connection"], self._web)
            self._seat.tools[:] = await self._mcp.connect()
        await self._inner.start()

    async def turn(self, message: str) -> str:
        return await self._inner.turn(message)

    async def close(self) -> None:
        try:
            await self._inner.close()
        finally:
            if self._mcp:
                await self._mcp.close()

    async def _call(self, name: str, arguments: Any) -> Observation:
        observation = await (self._mcp.call(name, arguments) if self._mcp else self._post(name, arguments))
        self._over = observation.done
        return observation

    async def _post(self, name: str, arguments: Any) -> Observation:
        # The name is the model's, so none of it may steer the URL, nor reach the MCP route.
        escaped = (
            "mcp%20" if name == "mcp" else quote(name[:MAX_TOOL_NAME], safe="", errors="replace").replace(".", "%2E")
        )
        url = URL(f"{self._grant['base_url'].rstrip('/')}/{escaped}", encoded=True)
        headers = {"Content-Type": "application/json", **self._grant["headers"]}
        try:
            post = self._web.session.post(
                url, data=json.dumps(arguments), headers=headers, cookies=self._grant["cookies"]
            )
            async with post as reply:
                text = await reply.text()
        except aiohttp.ClientError as error:
            raise AgentUnavailableError(f"the agent cannot reach its tools: {error}") from None
        if reply.status not in (200, 404, 413, 422):
            raise AgentUnavailableError(f"the agent cannot use its tools: HTTP {reply.status} {text[:200]}")
        return Observation(
            text, TOOL_ERROR_HEADER in reply.headers or reply.status != 200, EPISODE_OVER_HEADER in reply.headers
        )
