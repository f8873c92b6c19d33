"""Playing many episodes at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from bird_interact.agents.registry import as_agent
from bird_interact.core.errors import InputError
from bird_interact.core.ports import Agent
from bird_interact.core.record import Record
from bird_interact.core.task import Task
from bird_interact.environment import Environment
from bird_interact.runs.player import Player

T = TypeVar("T")


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """Work through `items`, some at a time. The first error stops the rest, and is raised once they have stopped."""
    queue = iter(items)

    async def worker(first: T) -> None:
        await work(first)
        for item in queue:
            await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _, first in zip(range(concurrency), queue, strict=False):
                group.create_task(worker(first))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def run_many(
    environment: Environment,
    tasks: Iterable[Task],
    agent: Agent | Callable[[Any], Any],
    *,
    repeats: int = 1,
    concurrency: int = 8,
) -> list[Record]:
    """Play every task `repeats` times. The records come in the order of the tasks."""
    if repeats < 1 or concurrency < 1:
        raise InputError("repeats and concurrency must be at least 1")
    jobs = [(task, repeat) for task in tasks for repeat in range(repeats)]
    player = Player(environment, as_agent(agent, environment.settings))
    records: dict[int, Record] = {}

    async def one(index: int) -> None:
        records[index] = await player.play(*jobs[index])

    await for_each(range(len(jobs)), one, concurrency)
    return [records[index] for index in range(len(jobs))]
