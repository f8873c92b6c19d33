"""One episode over MCP on standard input and output, for a desktop client."""

import asyncio
import json
import os
import sys
import threading
from typing import Any

from bird_interact.core.actions import NoArguments, Observation, function_tool
from bird_interact.episodes.episode import Episode
from bird_interact.serving import mcp
from bird_interact.serving.bird_tools import call_or_end_turn, end_turn_tool

_GET_REQUEST = "get_request"  # a client may not show its model the server's instructions


async def serve_stdio(episode: Episode) -> None:
    """Serve until the client closes its end."""
    loop = asyncio.get_running_loop()
    get_request = function_tool(_GET_REQUEST, episode.prompts.render("tools/get_request"), NoArguments)
    tools = [get_request, end_turn_tool(episode.prompts), *episode.tools]
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:  # a thread, as stdin may be a file, which an event loop cannot watch
        with os.fdopen(os.dup(0), "rb") as stdin:
            for line in stdin:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")

    async def call(name: str, arguments: Any) -> Observation:
        if name == _GET_REQUEST:
            return Observation(episode.opening)
        return await call_or_end_turn(episode, name, arguments)

    exchange = mcp.Exchange(tools, call, instructions=episode.opening)
    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if line.strip() and (reply := (await exchange.answer(line)).body):
            sys.stdout.write(json.dumps(reply) + "\n")
            sys.stdout.flush()
