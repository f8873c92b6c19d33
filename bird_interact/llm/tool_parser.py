"""Whether a model's server reads tool calls. One that it has read settles that for all conversations."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import TypeVar

from bird_interact.core.clocks import clocks_stopped
from bird_interact.core.errors import ModelSetupError
from bird_interact.core.ports import Completion
from bird_interact.core.record import Record
from bird_interact.llm.classify import History, Json, last_words

Reply = TypeVar("Reply", Completion, Record)  # a run watches whole episodes


class ToolParser:
    def __init__(self) -> None:
        self.is_known = False
        self._under_way: set[asyncio.Event] = set()

    async def watching(self, under_way: Awaitable[Reply]) -> Reply:
        self._under_way.add(ended := asyncio.Event())
        try:
            reply = await under_way
            self.is_known |= bool(reply.tool_calls)
            return reply
        finally:
            self._under_way.remove(ended)
            ended.set()

    async def is_cleared(self) -> bool:
        """Before a call as text is blamed on the server, the replies that are under way may clear it."""
        with clocks_stopped():
            for ended in list(self._under_way):
                if not self.is_known:
                    await ended.wait()
        return self.is_known

    async def last_words(self, completion: Completion, tools: Sequence[Json], history: History) -> str:
        self.is_known |= history.called_tools
        try:
            return last_words(completion, tools, replace(history, called_tools=self.is_known))
        except ModelSetupError:
            if not await self.is_cleared():
                raise
        return completion.text
