"""One episode over MCP on standard input and output, for a desktop client."""

import asyncio
import json
import os
import sys
import threading
from typing import Any

from pydantic import BaseModel

from bird_interact.core.actions import FUNCTION_TOOLS, Message, NoArguments, Observation, ToolCall
from bird_interact.core.record import Mode
from bird_interact.episodes.episode import Episode
from bird_interact.serving import mcp
from bird_interact.serving.toolset import TypedToolset, episode_tool


class _Words(BaseModel):
    message: str


class _Frame(TypedToolset):
    """What a chat would carry as messages. A client may not show its model the server's instructions."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode

    @episode_tool
    def get_request(self, arguments: NoArguments) -> str:
        """Read the user's request and the rules. Call this first. It is free."""
        return self._episode.opening

    @episode_tool
    async def end_turn(self, arguments: _Words) -> Observation:
        """Send the user a message and get their reply. If you have other tools, this ends the episode."""
        return await self._episode.step(Message(arguments.message))

    async def refused(self, name: str, arguments: Any, problem: str) -> Observation:
        if name in self._tools:
            return await super().refused(name, arguments, problem)
        return await self._episode.step(ToolCall(name, arguments))


async def serve_stdio(episode: Episode, mode: Mode) -> None:
    """Serve until the client closes its end."""
    frame, loop = _Frame(episode), asyncio.get_running_loop()
    tools = frame.function_tools() + (FUNCTION_TOOLS if mode == "a" else [])
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:  # a thread, as stdin may be a file, which an event loop cannot watch
        with os.fdopen(os.dup(0), "rb") as stdin:
            for line in stdin:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")

    async def call(name: str, arguments: Any) -> Observation:
        return (await frame.call(name, arguments)).observation

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if line.strip() and (reply := await mcp.answer(line, tools, call, episode.opening)):
            sys.stdout.write(json.dumps(reply) + "\n")
            sys.stdout.flush()
