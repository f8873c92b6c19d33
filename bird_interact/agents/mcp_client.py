"""Tools over MCP, through the SDK's client, version 1 or 2."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator, Awaitable
from typing import Any, TypeVar

import aiohttp
import mcp
from mcp import ClientSession, types
from mcp.client.streamable_http import streamable_http_client
from yarl import URL

from bird_interact.agents.web import WebClient
from bird_interact.core.actions import Observation
from bird_interact.core.errors import AgentUnavailableError
from bird_interact.core.protocol import EPISODE_OVER_META, MAX_TOOL_NAME
from bird_interact.core.text import storable

Json = dict[str, Any]
Result = TypeVar("Result")

_IS_SDK_2 = hasattr(mcp, "Client")
_httpx: Any = importlib.import_module("httpx2" if _IS_SDK_2 else "httpx")
# `call_tool` refuses arguments that are no object, but a model's slip must reach the episode and be recorded.
_UncheckedRequest: Any = types.Request[Json, str]


def _unavailable(reason: str) -> AgentUnavailableError:
    return AgentUnavailableError(f"the agent cannot use its tools over MCP: {reason}")


def _safe_to_show(error: BaseException) -> AgentUnavailableError:
    """A library's own message may quote the token, so only the error's type is kept."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error if isinstance(error, AgentUnavailableError) else _unavailable(type(error).__name__)


class _SharedConnections(_httpx.AsyncBaseTransport):  # type: ignore[misc]
    """Carries the SDK's requests, so that an episode needs no pool or TLS context, and the SDK never sees the token."""

    def __init__(self, web: WebClient, secret_headers: dict[str, str]) -> None:
        self._web, self._secret_headers = web, secret_headers

    async def handle_async_request(self, request: Any) -> Any:
        url, headers = URL(str(request.url), encoded=True), {**request.headers, **self._secret_headers}
        try:
            async with self._web.session.request(
                request.method, url, data=request.content, headers=headers, allow_redirects=False
            ) as reply:
                body = await reply.read()
        except (aiohttp.ClientError, ValueError) as error:
            raise _safe_to_show(error) from None
        # With a 400, an older server tells the SDK to try an older revision.
        if reply.status not in (200, 202, 400):
            raise _unavailable(f"HTTP {reply.status}")
        return _httpx.Response(reply.status, headers={"Content-Type": reply.content_type}, content=body)


class McpTools:
    """The SDK must be entered and left by one task, so a task of our own holds it and any other may call."""

    def __init__(self, connection: Json, web: WebClient) -> None:
        self._url, self._transport = connection["url"], _SharedConnections(web, connection["headers"])
        loop = asyncio.get_running_loop()
        self._session: asyncio.Future[ClientSession] = loop.create_future()
        self._broken: asyncio.Future[AgentUnavailableError] = loop.create_future()
        self._holder = asyncio.create_task(self._hold())

    async def connect(self) -> list[Json]:
        """The server's tools, in the form of the Responses API."""
        try:
            session = await self._unless_broken(self._session)
            listed = await self._unless_broken(session.list_tools())
        except BaseException:
            await self.close()
            raise
        return [
            {
                "type": "function",
                "name": tool["name"],
                "description": tool["description"],
                "parameters": tool["inputSchema"],
                "strict": True,
            }
            for tool in listed.model_dump(by_alias=True)["tools"]
        ]

    async def call(self, name: str, arguments: Any) -> Observation:
        params = storable({"name": name[:MAX_TOOL_NAME], "arguments": arguments})
        request = _UncheckedRequest(method="tools/call", params=params)
        reply = await self._unless_broken(self._session.result().send_request(request, types.CallToolResult))
        result = reply.model_dump(by_alias=True)
        text = "".join(part.get("text", "") for part in result["content"])
        return Observation(text, result["isError"], bool((result["_meta"] or {}).get(EPISODE_OVER_META)))

    async def close(self) -> None:
        self._holder.cancel()
        await asyncio.wait([self._holder])

    async def _hold(self) -> None:
        try:
            async with self._open() as session:
                self._session.set_result(session)
                await asyncio.wait([self._broken])
        except Exception as error:
            self._break(_safe_to_show(error))
        finally:
            self._break(_unavailable("the connection is closed"))

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[ClientSession]:
        async with _httpx.AsyncClient(transport=self._transport, trust_env=False) as http:
            transport = streamable_http_client(self._url, http_client=http)
            if _IS_SDK_2:
                async with mcp.Client(transport) as client:
                    yield client.session
            else:
                async with transport as streams, ClientSession(*streams[:2], message_handler=self._notice) as session:
                    await session.initialize()
                    yield session

    async def _notice(self, message: object) -> None:
        """Version 1 hands a reply that it cannot read to this, and would leave its request waiting for ever."""
        if isinstance(message, Exception):
            self._break(_safe_to_show(message))

    def _break(self, error: AgentUnavailableError) -> None:
        if not self._broken.done():
            self._broken.set_result(error)

    async def _unless_broken(self, work: Awaitable[Result]) -> Result:
        working = asyncio.ensure_future(work)
        either: list[asyncio.Future[Any]] = [working, self._broken]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()  # nothing happens if it has finished
        if working.done() and not working.cancelled():
            if not (error := working.exception()):
                return working.result()
            await self.close()  # as it ends, the holder may learn a better reason
            raise _safe_to_show(error) if self._holder.cancelled() else self._broken.result()
        raise self._broken.result()
