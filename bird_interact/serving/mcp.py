"""The Model Context Protocol's messages, for a server that has only tools. docs/server.md says why it is our own."""

import base64
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bird_interact.core.actions import Observation
from bird_interact.core.protocol import EPISODE_OVER_META
from bird_interact.core.text import storable
from bird_interact.version import __version__

Json = dict[str, Any]

# In these a client begins with `initialize`.
_HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
# In this one there is no handshake: each request names its revision in `_meta`.
_PER_REQUEST_REVISION = "2026-07-28"
REVISIONS = (_PER_REQUEST_REVISION, *_HANDSHAKE_REVISIONS)
_ASSUMED_REVISION = "2025-03-26"  # of a client that names none
_BATCH_REVISION = "2025-03-26"  # the only one that has batches
MAX_BATCH = 100

_REVISION_HEADER, _METHOD_HEADER, _NAME_HEADER = HEADERS = ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name")
_REVISION_META = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_META = "io.modelcontextprotocol/clientCapabilities"
_SERVER_META = "io.modelcontextprotocol/serverInfo"
_SERVER = {"name": "bird-interact", "version": __version__}
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}  # one URL may serve many episodes

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
HEADER_MISMATCH, UNSUPPORTED_REVISION = -32020, -32022


@dataclass(frozen=True)
class Reply:
    body: Json | list[Json] | None  # None if the message needs no answer
    status: int = 200  # over HTTP


class _RpcError(Exception):
    def __init__(self, code: int, message: str, status: int = 400, data: Json | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.error: Json = {"code": code, "message": message}
        if data:
            self.error["data"] = data

    def body(self, request_id: Any = None) -> Json:
        return {"jsonrpc": "2.0", "id": request_id, "error": self.error}


class Exchange:
    """One HTTP request, with its `headers`, or all of standard input. `tools` are in the form of the Responses API."""

    def __init__(
        self,
        tools: list[Json],
        call: Callable[[str, Any], Awaitable[Observation]],
        *,
        instructions: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._tools, self._call, self._headers = tools, call, headers
        self._revision = (headers or {}).get(_REVISION_HEADER, _ASSUMED_REVISION)
        self._introduction: Json = {"capabilities": {"tools": {}}}
        if instructions:
            self._introduction["instructions"] = instructions

    async def answer(self, raw: bytes) -> Reply:
        try:
            message = _parse(raw)
            _check_revision(self._revision)
            if isinstance(message, list):
                return await self._answer_batch(message)
        except _RpcError as error:
            return Reply(error.body(), error.status)
        return await self._answer_one(message)

    async def _answer_batch(self, messages: list[Any]) -> Reply:
        if self._revision != _BATCH_REVISION:
            raise _RpcError(INVALID_REQUEST, f"revision {self._revision} has no batches; send one message at a time")
        if not 1 <= len(messages) <= MAX_BATCH:
            raise _RpcError(INVALID_REQUEST, f"a batch holds from 1 to {MAX_BATCH} messages")
        for message in messages:
            if isinstance(message, dict) and (message.get("method") == "initialize" or _names_its_revision(message)):
                raise _RpcError(INVALID_REQUEST, "send `initialize`, or a request that names its revision, alone")
        replies = [await self._answer_one(message) for message in messages]
        bodies = [reply.body for reply in replies if isinstance(reply.body, dict)]
        return Reply(bodies) if bodies else Reply(None, 202)

    async def _answer_one(self, message: Any) -> Reply:
        if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
            return Reply(_RpcError(INVALID_REQUEST, "send a JSON-RPC 2.0 message").body(), 400)
        if "id" not in message or "method" not in message:
            return Reply(None, 202)
        method, params = message["method"], message.get("params") or {}
        try:
            if not isinstance(params, dict):
                raise _RpcError(INVALID_PARAMS, "params must be an object")
            if self._revision == _PER_REQUEST_REVISION or _names_its_revision(message):
                result = await self._without_handshake(method, params)
            else:
                result = await self._with_handshake(method, params)
        except _RpcError as error:
            return Reply(error.body(message["id"]), error.status)
        return Reply({"jsonrpc": "2.0", "id": message["id"], "result": result})

    async def _with_handshake(self, method: Any, params: Json) -> Json:
        match method:
            case "initialize":
                wanted = params.get("protocolVersion")
                self._revision = wanted if wanted in _HANDSHAKE_REVISIONS else _HANDSHAKE_REVISIONS[0]
                return {"protocolVersion": self._revision, "serverInfo": _SERVER, **self._introduction}
            case "ping":
                return {}
            case "tools/list":
                return self._list_tools()
            case "tools/call":
                return await self._call_tool(params)
        # To these clients, a 404 would mean that their session is lost.
        raise _RpcError(NO_SUCH_METHOD, "this server has only tools", 200)

    async def _without_handshake(self, method: Any, params: Json) -> Json:
        meta = params.get("_meta")
        if not isinstance(meta, dict) or not isinstance(meta.get(_REVISION_META), str):
            raise _RpcError(INVALID_PARAMS, f"params._meta must hold the text {_REVISION_META}")
        if not isinstance(meta.get(_CAPABILITIES_META), dict):
            raise _RpcError(INVALID_PARAMS, f"params._meta must hold the object {_CAPABILITIES_META}")
        self._check_header(_REVISION_HEADER, meta[_REVISION_META])
        self._check_header(_METHOD_HEADER, method)
        _check_revision(meta[_REVISION_META])
        match method:
            case "server/discover":
                result = {"supportedVersions": list(REVISIONS), **self._introduction, **_NOT_CACHED}
            case "tools/list":
                result = self._list_tools() | _NOT_CACHED
            case "tools/call":
                self._check_header(_NAME_HEADER, params.get("name"))
                result = await self._call_tool(params)
            case _:
                raise _RpcError(NO_SUCH_METHOD, "this server has only tools", 404)
        return result | {"resultType": "complete", "_meta": {_SERVER_META: _SERVER, **result.get("_meta", {})}}

    def _check_header(self, name: str, in_body: Any) -> None:
        if self._headers is not None and _decoded(self._headers.get(name)) != in_body:
            raise _RpcError(HEADER_MISMATCH, f"the header {name} must repeat what the body says")

    def _list_tools(self) -> Json:
        return {"tools": [_listed(tool) for tool in self._tools]}

    async def _call_tool(self, params: Json) -> Json:
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str):
            raise _RpcError(INVALID_PARAMS, "name the tool", 200)
        observation = await self._call(name, {} if arguments is None else arguments)
        result: Json = {"content": [{"type": "text", "text": observation.text}], "isError": observation.is_error}
        if observation.done:
            result["_meta"] = {EPISODE_OVER_META: True}
        return result


def _parse(raw: bytes) -> Any:
    try:
        return storable(json.loads(raw))
    except (ValueError, RecursionError):
        raise _RpcError(PARSE_ERROR, "not valid JSON") from None


def _check_revision(revision: str) -> None:
    if revision not in REVISIONS:
        data = {"supported": list(REVISIONS), "requested": storable(revision)}
        raise _RpcError(UNSUPPORTED_REVISION, f"supported protocol versions: {', '.join(REVISIONS)}", data=data)


def _names_its_revision(message: Json) -> bool:
    match message:
        case {"params": {"_meta": dict(meta)}}:
            return _REVISION_META in meta and meta[_REVISION_META] not in _HANDSHAKE_REVISIONS
    return False


def _decoded(header: str | None) -> str | None:
    """Text that a header cannot hold as it is comes as `=?base64?...?=`."""
    if header is None or not (header.startswith("=?base64?") and header.endswith("?=")):
        return header
    try:
        return base64.b64decode(header.removeprefix("=?base64?").removesuffix("?="), validate=True).decode()
    except ValueError:
        return None


def _listed(tool: Json) -> Json:
    return {"name": tool["name"], "description": tool["description"], "inputSchema": tool["parameters"]}
