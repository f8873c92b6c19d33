"""The tool routes alone, on a loopback port, for a run whose agent should use them."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from bird_interact.core.ports import Seat
from bird_interact.core.protocol import Transport
from bird_interact.core.record import Record
from bird_interact.episodes.episode import Episode
from bird_interact.serving import http
from bird_interact.serving.bird_tools import BirdToolset
from bird_interact.serving.bodies import EpisodeId
from bird_interact.serving.hub import ToolHub
from bird_interact.serving.metrics import Metrics
from bird_interact.serving.settings import ServerSettings


class Door:
    def __init__(self, hub: ToolHub) -> None:
        self._hub = hub

    async def play(self, episode: Episode, seat: Seat, play: Callable[[Seat], Awaitable[Record]]) -> Record:
        served = self._hub.serve(EpisodeId(rollout_id=seat.rollout_id), BirdToolset(episode))
        try:
            record = await play(replace(seat, grants=served.grants, tools=list(served.function_tools)))
        finally:
            await self._hub.revoke(served)
        return episode.interrupted(served.fault, seat.report) if served.fault else record


@contextlib.asynccontextmanager
async def open_door(transport: Transport) -> AsyncIterator[Door]:
    settings = ServerSettings(port=0, tool_transports=(transport,))
    hub, app = ToolHub(settings, Metrics()), http.application(settings)
    hub.add_routes(app)
    listener, hub.url = http.bind(settings)
    async with http.listening(app, listener):
        yield Door(hub)
