"""The tool routes alone, on a loopback port, for a run whose agent should use them."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from bird_interact.core.ports import Agent, Seat
from bird_interact.core.protocol import Transport
from bird_interact.core.record import Record
from bird_interact.core.settings import Settings
from bird_interact.episodes.episode import Episode
from bird_interact.episodes.turns import PlayEpisode, play
from bird_interact.serving import http
from bird_interact.serving.bird_tools import BirdToolset
from bird_interact.serving.bodies import EpisodeId
from bird_interact.serving.hub import ToolHub
from bird_interact.serving.metrics import Metrics
from bird_interact.serving.settings import ServerSettings


@contextlib.asynccontextmanager
async def open_door(transport: Transport) -> AsyncIterator[PlayEpisode]:
    server = ServerSettings(port=0, tool_transports=(transport,))
    hub, app = ToolHub(server, Metrics()), http.application(server)
    hub.add_routes(app)

    async def play_through(episode: Episode, agent: Agent, seat: Seat, settings: Settings) -> Record:
        served = hub.serve(EpisodeId(rollout_id=seat.rollout_id), BirdToolset(episode))
        try:
            granted = replace(seat, grants=served.grants, tools=list(served.function_tools))
            record = await play(episode, agent, granted, settings)
        finally:
            await hub.revoke(served)
        return episode.interrupted(served.fault, seat.report) if served.fault else record

    listener, hub.url = http.bind(server)
    async with http.listening(app, listener):
        yield play_through
