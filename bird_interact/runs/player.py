"""An environment and an agent, joined directly or through the tool routes."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from bird_interact.agents.registry import load_agent, routed, transport_for
from bird_interact.core.errors import InputError
from bird_interact.core.ports import Agent
from bird_interact.core.record import Record
from bird_interact.core.task import Task
from bird_interact.environment import Environment
from bird_interact.episodes.modes import MODES
from bird_interact.episodes.turns import PlayEpisode, direct_seat, play
from bird_interact.plugins import contained, describe_crash
from bird_interact.runs.plan import RunSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Player:
    environment: Environment
    agent: Agent
    play_episode: PlayEpisode = play

    async def play(self, task: Task, repeat: int, attempt: str = "", calls_are_parsed: bool = False) -> Record:
        settings = self.environment.settings
        episode = await self.environment.open(task, repeat, attempt=attempt)
        seat = replace(direct_seat(episode, task.instance_id, repeat, settings), calls_are_parsed=calls_are_parsed)
        return await self.play_episode(episode, self.agent, seat, settings)


async def _close(agent: Agent) -> None:
    try:
        with contained():
            await agent.close()
    except Exception as error:  # the episodes stand
        log.warning("could not close the agent: %s", describe_crash(error))


@asynccontextmanager
async def open_player(settings: RunSettings, tasks: list[Task], agent: Agent | None = None) -> AsyncIterator[Player]:
    usual = transport_for(settings.agent)
    if usual and settings.transport == "in_process":
        raise InputError(f"the agent {settings.agent} runs in another process; use --transport {usual}")
    transport = settings.transport or usual or "in_process"
    async with AsyncExitStack() as stack:
        agent = agent or load_agent(settings.agent, tasks, settings)
        play_episode: PlayEpisode = play
        if transport != "in_process" and MODES[settings.mode].has_tools:
            from bird_interact.serving.door import open_door

            agent, play_episode = routed(settings.agent, agent), await stack.enter_async_context(open_door(transport))
        stack.push_async_callback(_close, agent)
        environment = await stack.enter_async_context(Environment(settings.database_folder, settings))
        yield Player(environment, agent, play_episode)
