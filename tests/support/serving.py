import asyncio
import contextlib
import json
import re

import aiohttp
import mcp
from aiohttp import web
from mcp.client import streamable_http

from bird_interact import example_folder
from bird_interact.serving import BirdInteractEnvironmentServer, ServeSettings
from support.helpers import TASKS, Watched, wait_for


def run_body(task="bikeshare_1", rollout="r1", attempt=0, task_input=None):
    task_input = TASKS[task].model_dump(mode="json") if task_input is None else task_input
    return {
        "episode_id": {"rollout_id": rollout, "attempt": attempt},
        "task": {"task_id": {"taskset": "tests", "task_id": task}, "task_input": task_input},
    }


async def send(url, body=None, method="POST", **options):
    """The status, and the body as JSON if it is JSON."""
    async with aiohttp.ClientSession() as client, client.request(method, url, json=body, **options) as reply:
        return reply.status, await (reply.json() if reply.content_type == "application/json" else reply.text())


async def run(url, *arguments, **options):
    status, reply = await send(f"{url}/run", run_body(*arguments, **options))
    assert status == 200, reply
    assert len(reply.keys() & {"result", "failure"}) == 1
    return reply


def server(**settings):
    return BirdInteractEnvironmentServer(
        ServeSettings(**{"databases": example_folder(), "port": 0} | settings)
    ).running()


@contextlib.contextmanager
def served(tmp_path, *flags, **settings):
    """`bird-interact serve` in a process of its own. Yields it and its URL."""
    config = tmp_path / f"serve-{len(list(tmp_path.iterdir()))}.json"
    config.write_text(json.dumps({"port": 0} | settings, default=str))
    with Watched("serve", "--config", config, *flags) as command:
        wait_for(lambda: "Serving at" in command.output or command.process.poll() is not None)
        assert command.process.poll() is None, command.output
        yield command, re.search(r"Serving at (\S+)", command.output).group(1)


class Turn:
    def __init__(self, seed, body, path):
        self.seed, self.body, self.path = seed, body, path
        self.grants = {grant["kind"]: grant for grant in seed["tool_accesses"]}
        self.answer = asyncio.get_running_loop().create_future()

    def reply(self, text="Done."):
        self.answer.set_result(text)

    async def call(self, tool, **arguments):
        grant = self.grants["direct_http"]
        return await send(f"{grant['base_url']}/{tool}", arguments, headers=grant["headers"])


class Puppet:
    """An agent server whose turns the test plays by hand."""

    def __init__(self, continues=True):
        self.continues, self.seeds, self.closed, self._turns = continues, {}, [], asyncio.Queue()

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/v1/agent_sessions", self._seed)
        app.router.add_post("/v1/agent_sessions/close", self._close)
        app.router.add_post("/ng-rollout/{rest:.*}", self._turn)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.name = f"gym:http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def next_turn(self):
        return await asyncio.wait_for(self._turns.get(), 60)

    async def _seed(self, request):
        seed = await request.json()
        self.seeds[seed["agent_session_id"]] = seed
        reply = web.json_response({"agent_session_id": seed["agent_session_id"]})
        reply.set_cookie("session", seed["agent_session_id"])
        if self.continues:
            reply.headers["X-Agent-Continues-Conversation"] = "true"
        return reply

    async def _turn(self, request):
        turn = Turn(self.seeds[request.cookies["session"]], await request.json(), request.path)
        self._turns.put_nowait(turn)
        if isinstance(text := await turn.answer, web.Response):
            return text
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return web.json_response({"output": [message], "usage": {"input_tokens": 7, "output_tokens": 2}})

    async def _close(self, request):
        self.closed.append((await request.json())["agent_session_id"])
        return web.json_response({"agent_observations": {"source": "puppet"}})


async def eventually(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.05)


@contextlib.asynccontextmanager
async def official_client(connection):
    """The SDK as it comes. In 2.x, its client first probes for a newer protocol."""
    async with streamable_http.create_mcp_http_client(connection["headers"]) as http:
        transport = streamable_http.streamable_http_client(connection["url"], http_client=http)
        if hasattr(mcp, "Client"):
            async with mcp.Client(transport) as client:
                yield client
        else:
            async with transport as streams, mcp.ClientSession(*streams[:2]) as client:
                await client.initialize()
                yield client
