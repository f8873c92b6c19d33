"""MCP's revisions and batches, and our agents' use of the SDK's client."""

import asyncio
import contextlib
import json
import logging
import os
import subprocess

import mcp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from support.helpers import COMMAND, TASKS
from support.serving import Puppet, official_client, run, send, server

from bird_interact.agents.mcp_client import McpTools
from bird_interact.agents.web import WebClient
from bird_interact.core.errors import AgentUnavailableError
from bird_interact.core.protocol import EPISODE_OVER_META, TOKEN_HEADER

TASK = TASKS["bikeshare_1"]
NEWEST = "2026-07-28"


@contextlib.asynccontextmanager
async def an_episode(**settings):
    """Yields the MCP connection, and a dict that holds the result afterwards."""
    async with Puppet() as puppet, server(agent=puppet.name, tool_transports=["mcp"], **settings) as url:
        episode, result = asyncio.create_task(run(url)), {}
        turn = await puppet.next_turn()
        yield turn.grants["mcp"]["connection"], result
        turn.reply()
        result.update((await episode)["result"])


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def envelope(revision=NEWEST):
    return {"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}}


async def solve(client):
    for phase in TASK.phases:
        reply = await client.call_tool("submit", {"sql": phase.solution})
    return reply.meta[EPISODE_OVER_META]


@pytest.mark.parametrize("workers", [1, 2])
async def test_the_sdk_negotiates_the_newest_revision_over_http(workers):
    async with an_episode(workers=workers) as (connection, result), official_client(connection) as client:
        assert (client.protocol_version, client.server_info.name) == (NEWEST, "bird-interact")
        assert len((await client.list_tools()).tools) == 9
        assert "Zürich" in (await client.call_tool("Zürich", {})).content[0].text
        assert await solve(client)
    assert result["reward"] == 1


async def test_the_sdk_negotiates_the_newest_revision_over_stdio():
    command = mcp.StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "play", "--mcp"], env=dict(os.environ))
    async with mcp.stdio_client(command, subprocess.DEVNULL) as streams, mcp.ClientSession(*streams) as client:
        await client.send_ping()  # waits for the server to start; discovery has a short timeout
        await client.discover()
        assert client.protocol_version == NEWEST
        assert len((await client.list_tools()).tools) == 11
        assert TASK.amb_user_query in client.instructions
        assert (await client.call_tool("end_turn", {"message": 1})).is_error
        assert await solve(client)


async def test_requests_that_break_the_newest_revision_are_refused_and_cost_nothing():
    call = request(1, "tools/call", name="get_schema", _meta=envelope())
    right = {"MCP-Protocol-Version": NEWEST, "Mcp-Method": "tools/call", "Mcp-Name": "get_schema"}
    async with an_episode() as (connection, result):
        for body, headers, expected in [
            (call, {}, (400, -32020)),
            (call, right | {"Mcp-Method": "tools/list"}, (400, -32020)),
            (call, right | {"Mcp-Name": "=?base64?!?="}, (400, -32020)),
            (request(1, "tools/call", name="get_schema"), right, (400, -32602)),
            (request(1, "ping", _meta=envelope()), right | {"Mcp-Method": "ping"}, (404, -32601)),
            ([call], right, (400, -32600)),
            (request(1, "ping", _meta=envelope("2099-01-01")), {"MCP-Protocol-Version": "2099-01-01"}, (400, -32022)),
        ]:
            status, reply = await send(connection["url"], body, headers=connection["headers"] | headers)
            assert (status, reply["error"]["code"]) == expected
    assert NEWEST in reply["error"]["data"]["supported"]
    assert result["tool_calls"] == []


async def test_batches_over_http():
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    calls = [request(number, "tools/call", name="execute", arguments={"sql": f"SELECT {number}"}) for number in (1, 2)]
    async with an_episode() as (connection, result):

        async def post(batch, revision="2025-03-26"):
            headers = connection["headers"] | {"MCP-Protocol-Version": revision}
            return await send(connection["url"], batch, headers=headers)

        status, replies = await post([notice, *calls, 7])
        assert (status, [reply["id"] for reply in replies], replies[2]["error"]["code"]) == (200, [1, 2, None], -32600)
        assert await post([notice]) == (202, "")
        for refused in (
            post([]),
            post(calls * 51),
            post([*calls, request(3, "initialize")]),
            post(calls, "2025-06-18"),
        ):
            assert (await refused)[0] == 400
    assert [call["output"] for call in result["tool_calls"]] == [
        reply["result"]["content"][0]["text"] for reply in replies[:2]
    ]


def test_over_stdio_the_handshake_decides_on_batches():
    batch = [request(2, "ping"), request(3, "ping")]
    hellos = [request(1, "initialize", protocolVersion=revision) for revision in ("2025-03-26", "2025-11-25")]
    lines = "".join(json.dumps(message) + "\n" for message in (hellos[0], batch, hellos[1], batch))
    done = subprocess.run([*COMMAND, "play", "--mcp"], input=lines, capture_output=True, text=True)
    _, taken, _, refused = map(json.loads, done.stdout.splitlines())
    assert ([reply["id"] for reply in taken], refused["error"]["code"]) == ([2, 3], -32600)


async def test_our_client_carries_a_models_slips_and_may_be_used_from_any_task():
    nested = json.loads("[" * 400 + "]" * 400)
    slips = [("execute", "{not json"), ("execute", [1]), ("execute", {"sql": float("nan")}), ("execute", nested)]
    slips += [("x" * 20_000, {}), ("a\nb\ud800", {"sql": "\ud800"}), ("", {})]
    async with an_episode() as (connection, result), contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((client := WebClient()).close)
        tools = McpTools(connection, client)
        assert len(await asyncio.create_task(tools.connect())) == 9
        replies = [await asyncio.create_task(tools.call(*slip)) for slip in slips]
        await asyncio.create_task(tools.close())
    assert all(reply.is_error for reply in replies)
    assert [call["output"] for call in result["tool_calls"]] == [reply.text for reply in replies]


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("fault, reason", [("gone", "HTTP 410"), ("garbage", "over MCP"), ("hang_up", "over MCP")])
async def test_an_outage_is_reported_without_the_token(caplog, at_once, fault, reason):
    caplog.set_level(logging.DEBUG)
    async with an_episode() as (connection, _), contextlib.AsyncExitStack() as stack:

        async def proxy(incoming):
            body = await incoming.json()
            if not at_once and body["method"] != "tools/call":
                headers = {name: value for name, value in incoming.headers.items() if name.lower().startswith("mcp")}
                status, reply = await send(connection["url"], body, headers=headers | connection["headers"])
                return web.json_response(reply, status=status)
            if fault == "hang_up":
                incoming.transport.close()
            return web.json_response(text="{", status=410 if fault == "gone" else 200)

        app = web.Application()
        app.router.add_post("/mcp", proxy)
        front = await stack.enter_async_context(TestServer(app))
        stack.push_async_callback((client := WebClient()).close)
        tools = McpTools(connection | {"url": str(front.make_url("/mcp"))}, client)
        stack.push_async_callback(tools.close)
        if not at_once:
            await tools.connect()
        with pytest.raises(AgentUnavailableError, match=reason) as raised:
            await asyncio.wait_for(tools.connect() if at_once else tools.call("get_schema", {}), 30)
    assert connection["headers"][TOKEN_HEADER] not in caplog.text + str(raised.value)
