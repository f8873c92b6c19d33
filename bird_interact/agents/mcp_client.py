"""Tools over MCP, through the official SDK, 1.x or 2.x."""

import asyncio
from importlib import import_module
from typing import Any

import aiohttp
from mcp import ClientSession
from mcp.client import streamable_http

from bird_interact.agents.web import WebClient
from bird_interact.core.actions import Observation
from bird_interact.core.errors import AgentUnavailableError
from bird_interact.core.text import storable
from bird_interact.core.wire import EPISODE_OVER_META

_httpx = import_module("httpx2" if hasattr(streamable_http, "httpx2") else "httpx")


class _SharedConnections(_httpx.AsyncBaseTransport):  # type: ignore[misc, name-defined]
    """The SDK's requests over the pool that all episodes share. A pool of its own costs as much as an episode."""

    def __init__(self, web: WebClient) -> None:
        self._web = web

    async def handle_async_request(self, request: Any) -> Any:
        try:
            sent = self._web.session.request(
                request.method,
                str(request.url),
                data=await request.aread(),
                headers=dict(request.headers),
                auto_decompress=False,
            )
            async with sent as reply:
                return _httpx.Response(reply.status, headers=reply.raw_headers, content=await reply.read())
        except aiohttp.ClientError as error:
            raise _httpx.TransportError(str(error)) from error


class McpTools:
    def __init__(self, connection: dict[str, Any], web: WebClient) -> None:
        self._connection, self._transport = connection, _SharedConnections(web)
        self._closing = asyncio.Event()
        self._holder: asyncio.Task[None] | None = None

    async def connect(self) -> list[dict[str, Any]]:
        """The server's tools, in the form of the Responses API."""
        ready: asyncio.Future[ClientSession] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold(ready))
        self._session = await self._while_connected(ready)
        listed = await self._while_connected(asyncio.ensure_future(self._session.list_tools()))
        return [
            {
                "type": "function",
                "name": t["name"],
                "description": t["description"],
                "parameters": t["inputSchema"],
                "strict": True,
            }
            for t in listed.model_dump(by_alias=True)["tools"]
        ]

    async def _hold(self, ready: "asyncio.Future[ClientSession]") -> None:
        # The SDK must be entered and left in one task, and a session's turns come in many.
        url, headers = self._connection["url"], self._connection["headers"]
        async with (
            _httpx.AsyncClient(headers=headers, timeout=None, transport=self._transport, trust_env=False) as client,
            streamable_http.streamable_http_client(url, http_client=client) as streams,
            ClientSession(streams[0], streams[1]) as session,
        ):
            await session.initialize()
            ready.set_result(session)
            await self._closing.wait()

    async def _while_connected(self, work: "asyncio.Future[Any]") -> Any:
        assert self._holder
        try:
            await asyncio.wait([work, self._holder], return_when=asyncio.FIRST_COMPLETED)
            return (work if work.done() else self._holder).result()
        except Exception as error:
            raise AgentUnavailableError(f"the agent cannot use its tools over MCP: {error!r}") from None
        finally:
            work.cancel()

    async def call(self, name: str, arguments: Any) -> Observation:
        # MCP can carry only an object. Anything else goes as one that the episode will refuse.
        sendable = storable(arguments if isinstance(arguments, dict | None) else {"malformed": arguments})
        reply = await self._while_connected(asyncio.ensure_future(self._session.call_tool(name, sendable)))
        result = reply.model_dump(by_alias=True)
        text = "".join(part.get("text", "") for part in result["content"])
        return Observation(text, result["isError"], bool((result["_meta"] or {}).get(EPISODE_OVER_META)))

    async def close(self) -> None:
        self._closing.set()
        if self._holder:
            if not hasattr(self, "_session"):
                self._holder.cancel()
            await asyncio.gather(self._holder, return_exceptions=True)
