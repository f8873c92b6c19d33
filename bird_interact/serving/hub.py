"""The tool routes: they find an episode by its token, and hand it calls over direct HTTP or MCP."""

import asyncio
import json
import logging
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from bird_interact.core.actions import Observation
from bird_interact.core.protocol import EPISODE_OVER_HEADER, TOKEN_HEADER, TOOL_ERROR_HEADER
from bird_interact.core.text import storable
from bird_interact.serving import mcp
from bird_interact.serving.bodies import EpisodeId
from bird_interact.serving.http import Refusal, json_reply, read_bytes
from bird_interact.serving.metrics import Metrics
from bird_interact.serving.settings import ServerSettings
from bird_interact.serving.tokens import Claims, Tokens
from bird_interact.serving.toolset import UNKNOWN_TOOL, ToolReply, Toolset

log = logging.getLogger(__name__)


@dataclass
class ServedTools:
    """One episode's tools, and what its agent needs to reach them."""

    grants: list[dict[str, Any]]
    function_tools: list[dict[str, Any]]  # to declare on each turn; with MCP alone the agent lists them itself
    toolset: Toolset
    claims: Claims
    fault: str | None = None  # why the agent could not use its tools; then no reward is true
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    calls: set[asyncio.Task[ToolReply]] = field(default_factory=set)


def add_tool_routes(app: web.Application, over_mcp: Handler, direct: Handler) -> None:
    """Add these last: any other POST is taken for a tool."""
    for prefix in ("/ng-rollout/{rollout}", ""):
        app.router.add_route("*", f"{prefix}/mcp", over_mcp)
        app.router.add_post(prefix + "/{tool:.*}", direct)


def claims_of(request: web.Request, tokens: Tokens) -> Claims:
    if not (claims := tokens.read(request.headers.get(TOKEN_HEADER, ""))):
        raise Refusal(401, f"send the episode's token in {TOKEN_HEADER}")
    return claims


class ToolHub:
    def __init__(self, settings: ServerSettings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._tokens = Tokens(settings.token_secret)
        self._live: dict[str, ServedTools] = {}
        self.url = ""
        self.worker = ""

    def add_routes(self, app: web.Application) -> None:
        add_tool_routes(app, self._over_mcp, self._direct)

    def serve(self, episode: EpisodeId, toolset: Toolset) -> ServedTools:
        expires = time.time() + self._settings.token_ttl_seconds
        claims = Claims(secrets.token_urlsafe(12), episode.rollout_id, episode.capture_key, self.worker, expires)
        base_url, headers = f"{self.url}/ng-rollout/{episode.capture_key}", {TOKEN_HEADER: self._tokens.sign(claims)}
        ways = {
            "direct_http": {"name": "episode_http", "base_url": base_url, "cookies": {}, "headers": headers},
            "mcp": {
                "name": "episode",
                "connection": {"transport": "streamable_http", "url": f"{base_url}/mcp", "headers": headers},
            },
        }
        transports = set(self._settings.tool_transports)
        # An agent that is offered both may take either.
        grants = [{"kind": kind, "required": len(transports) == 1, **ways[kind]} for kind in sorted(transports)]
        declared = toolset.function_tools() if "direct_http" in transports else []
        self._live[claims.run] = ServedTools(grants, declared, toolset, claims)
        return self._live[claims.run]

    async def revoke(self, served: ServedTools) -> None:
        self._live.pop(served.claims.run, None)
        for call in served.calls:
            call.cancel()
        await asyncio.gather(*served.calls, return_exceptions=True)

    def _find(self, request: web.Request, transport: str) -> ServedTools:
        claims = claims_of(request, self._tokens)
        served = self._live.get(claims.run)
        if claims.expired:
            if served:
                served.fault = "the episode's token expired while it was in use; raise token_ttl_seconds"
            raise Refusal(401, "the token has expired")
        if request.match_info.get("rollout", claims.rollout_id) not in (claims.rollout_id, claims.capture_key):
            raise Refusal(403, "the token is for another episode, or another run of this one")
        if not served:
            if any(other.claims.rollout_id == claims.rollout_id for other in self._live.values()):
                raise Refusal(403, "the token is for another run of this episode")
            raise Refusal(410, "the episode has ended")
        if transport not in self._settings.tool_transports:
            raise Refusal(404, f"this server does not serve tools over {transport}")
        return served

    async def _call(self, served: ServedTools, name: str, arguments: Any) -> ToolReply:
        async def in_turn() -> ToolReply:
            async with served.lock:
                started = time.perf_counter()
                try:
                    reply = await served.toolset.call(name, arguments)
                except Exception as error:
                    log.exception("a tool crashed")
                    served.fault = f"a tool crashed: {error!r}"
                    return ToolReply(Observation("The tool failed, through no fault of yours.", True, True), 500)
                label = "unknown" if reply.status == UNKNOWN_TOOL else name
                self._metrics.tool_seconds.labels(label).observe(time.perf_counter() - started)
                return reply

        if served.claims.run in self._live:
            # A caller that hangs up does not leave a call half done.
            call = asyncio.create_task(in_turn())
            served.calls.add(call)
            call.add_done_callback(served.calls.discard)
            await asyncio.wait([call])
            if not call.cancelled():
                return call.result()
        raise Refusal(410, "the episode has ended")

    async def _direct(self, request: web.Request) -> web.Response:
        served = self._find(request, "direct_http")
        body = await read_bytes(request)
        try:
            arguments = storable(json.loads(body)) if body.strip() else None
        except (ValueError, RecursionError):
            arguments = body.decode(errors="replace")
        reply = await self._call(served, request.match_info["tool"], {} if arguments is None else arguments)
        flags = {TOOL_ERROR_HEADER: reply.observation.is_error, EPISODE_OVER_HEADER: reply.observation.done}
        headers = {name: "true" for name, raised in flags.items() if raised}
        return web.Response(text=reply.observation.text, status=reply.status, headers=headers)

    async def _over_mcp(self, request: web.Request) -> web.Response:
        served = self._find(request, "mcp")
        if request.method != "POST":  # there is no stream to open and no session to end
            return web.Response(status=405, headers={"Allow": "POST"})

        async def call(name: str, arguments: Any) -> Observation:
            return (await self._call(served, name, arguments)).observation

        exchange = mcp.Exchange(served.toolset.function_tools(), call, headers=request.headers)
        reply = await exchange.answer(await read_bytes(request))
        if reply.body is None:
            return web.Response(status=reply.status)
        return json_reply(reply.body, reply.status)
