"""The way in to `/run`: the key, the body, and the wait for a place."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from bird_interact.serving.bodies import EpisodeFailedError, RunRequest
from bird_interact.serving.http import application, json_reply, read_body, require_key
from bird_interact.serving.metrics import Metrics
from bird_interact.serving.settings import ServerSettings

SHUTTING_DOWN = "the server is shutting down; try again"


class Admission:
    def __init__(
        self, settings: ServerSettings, metrics: Metrics, run: Callable[[RunRequest], Awaitable[web.Response]]
    ) -> None:
        self._settings, self._metrics, self._run = settings, metrics, run
        self._places = asyncio.Semaphore(settings.max_concurrent_episodes)
        self.closed = False

    def application(self, *, aggregate: Handler, health: Handler, metrics: Handler) -> web.Application:
        """The four routes of an environment server, be it one process or the front of several."""
        app = application(self._settings)
        app.router.add_post("/run", self._handle)
        app.router.add_post("/aggregate_metrics", aggregate)
        app.router.add_get("/health", health)
        app.router.add_get("/metrics", metrics)
        return app

    async def _handle(self, http_request: web.Request) -> web.Response:
        require_key(http_request, self._settings)
        request = await read_body(http_request, RunRequest)
        try:
            await self._wait_for_a_place()
            try:
                if self.closed:
                    raise EpisodeFailedError(SHUTTING_DOWN, stage="admission")
                return await self._run(request)
            finally:
                self._places.release()
        except EpisodeFailedError as failure:
            self._metrics.episodes.labels("refused" if failure.stage == "admission" else "failed").inc()
            return json_reply(request.reply(failure=failure.body()))

    async def _wait_for_a_place(self) -> None:
        settings = self._settings
        try:
            with self._metrics.queued.track_inprogress():
                async with asyncio.timeout(settings.queue_timeout_seconds):
                    await self._places.acquire()
        except TimeoutError:
            raise EpisodeFailedError(
                f"the server stayed at max_concurrent_episodes ({settings.max_concurrent_episodes}) "
                f"for {settings.queue_timeout_seconds:g} seconds; try again",
                stage="admission",
            ) from None
