"""An environment server for any kind of episode. It knows nothing of SQL."""

import asyncio
import contextlib
import logging
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from bird_interact.serving import http
from bird_interact.serving.admission import SHUTTING_DOWN, Admission
from bird_interact.serving.bodies import EpisodeFailedError, RunRequest
from bird_interact.serving.hub import ServedTools, ToolHub
from bird_interact.serving.metrics import Metrics, aggregate, is_scored, metrics_reply
from bird_interact.serving.settings import ServerSettings
from bird_interact.serving.toolset import Toolset
from bird_interact.serving.workers import Front

log = logging.getLogger(__name__)

_AGGREGATE_BYTES = 2**30  # a whole run's results come in one body


class Cleanup:
    """What to undo when an episode ends, however it ends. Callbacks run last in, first out."""

    def __init__(self) -> None:
        self._callbacks: list[Callable[[], Awaitable[object]]] = []
        self.tools: list[ServedTools] = []
        # Given why the episode was cut short, returns what to keep of it.
        self.evidence: Callable[[str], Any] = lambda reason: None

    def push(self, callback: Callable[[], Awaitable[object]]) -> None:
        self._callbacks.append(callback)

    async def run(self, seconds: float) -> None:
        while self._callbacks:
            try:
                async with asyncio.timeout(seconds):
                    await self._callbacks.pop()()
            except Exception:
                log.exception("an episode's clean-up failed")


class _Results(BaseModel):
    verify_responses: list[dict[str, Any]]


class BaseEnvironmentServerWithTools(ABC):
    """Implement `run_episode`. With several workers, each process makes its own instance from the settings."""

    def __init__(self, settings: ServerSettings | None = None) -> None:
        self.settings = settings or ServerSettings()
        self._metrics = Metrics()
        self._hub = ToolHub(self.settings, self._metrics)
        self._admission = Admission(self.settings, self._metrics, self._run)
        self._episodes: dict[asyncio.Task[dict[str, Any]], asyncio.Timeout] = {}

    @abstractmethod
    async def run_episode(self, request: RunRequest, cleanup: Cleanup) -> dict[str, Any]:
        """Return the result, with a `reward` or else `mask_sample`, or raise `EpisodeFailedError`."""

    @contextlib.asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Override it to hold what episodes share."""
        yield

    async def after_worker_died(self) -> None:  # noqa: B027
        """Override it to remove what a killed worker left behind."""

    def more_metrics(self, scored: list[dict[str, Any]]) -> dict[str, Any]:
        """Override it to add to `/aggregate_metrics`. Masked results are already left out."""
        return {}

    def serve_tools(self, request: RunRequest, toolset: Toolset, cleanup: Cleanup) -> ServedTools:
        """Serve `toolset` until the episode ends. Hand the agent the result's `grants` and `function_tools`."""
        served = self._hub.serve(request.episode_id, toolset)
        cleanup.tools.append(served)
        cleanup.push(lambda: self._hub.revoke(served))
        return served

    def run_forever(self, on_ready: Callable[[str], None] = print) -> None:
        asyncio.run(http.until_stopped(self.running(), on_ready))

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        """Serve for the length of the block, which is given the server's URL."""
        listener, url = http.bind(self.settings)
        with listener:
            if self.settings.workers == 1:
                async with self._serving(listener, url, worker=""):
                    yield url
            else:
                front = Front(self.settings, url, self._serve_as_worker, self._aggregate, self.after_worker_died)
                async with front.running(listener):
                    yield url

    @classmethod
    @contextlib.asynccontextmanager
    async def _serve_as_worker(cls, settings: ServerSettings, path: str, url: str, worker: str) -> AsyncIterator[None]:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            async with cls(settings)._serving(listener, url, worker):
                yield

    @contextlib.asynccontextmanager
    async def _serving(self, listener: socket.socket, url: str, worker: str) -> AsyncIterator[None]:
        self._hub.url, self._hub.worker = url, worker
        app = self._admission.application(aggregate=self._aggregate, health=self._health, metrics=self._show_metrics)
        self._hub.add_routes(app)
        async with self.lifespan(), http.listening(app, listener):
            try:
                yield
            finally:
                self._admission.closed = True
                await asyncio.sleep(0)  # so that each episode has begun, and can be cut short
                for deadline in self._episodes.values():
                    _cut_short(deadline)
                await asyncio.gather(*self._episodes, return_exceptions=True)

    async def _health(self, _: web.Request) -> web.Response:
        return http.json_reply({"status": "ok", "episodes": len(self._episodes)})

    async def _show_metrics(self, _: web.Request) -> web.Response:
        return metrics_reply(self._metrics.text())

    async def _aggregate(self, request: web.Request) -> web.Response:
        http.require_key(request, self.settings)
        results = (await http.read_body(request.clone(client_max_size=_AGGREGATE_BYTES), _Results)).verify_responses
        return http.json_reply(aggregate(results, self.more_metrics(list(filter(is_scored, results)))))

    async def _run(self, request: RunRequest) -> web.Response:
        # The episode has a task of its own, and is stopped only through its deadline, so its clean-up always finishes.
        deadline = asyncio.timeout(self.settings.default_episode_timeout_seconds)
        episode = asyncio.create_task(self._play(request, deadline))
        self._episodes[episode] = deadline
        episode.add_done_callback(self._episodes.pop)
        try:
            result = await asyncio.shield(episode)
        except asyncio.CancelledError:  # the client has gone
            _cut_short(deadline)
            await asyncio.gather(episode, return_exceptions=True)
            self._metrics.episodes.labels("abandoned").inc()
            raise
        self._metrics.episodes.labels("scored" if is_scored(result) else "masked").inc()
        self._metrics.rewards.inc(max(0, result["reward"]) if is_scored(result) else 0)
        return http.json_reply(request.reply(result=result))

    async def _play(self, request: RunRequest, deadline: asyncio.Timeout) -> dict[str, Any]:
        cleanup = Cleanup()
        self._metrics.running.inc()
        try:
            async with deadline:
                result = await self.run_episode(request, cleanup)
            if fault := next((served.fault for served in cleanup.tools if served.fault), None):
                raise EpisodeFailedError(fault, stage="agent", evidence=cleanup.evidence(fault))
            return result
        except EpisodeFailedError:
            raise
        except Exception as error:
            if deadline.expired():
                reason = (
                    SHUTTING_DOWN if self._admission.closed else "the episode passed default_episode_timeout_seconds"
                )
            else:
                log.exception("episode %s crashed", request.episode_id.capture_key)
                reason = f"the environment crashed: {error!r}"
            raise EpisodeFailedError(reason, evidence=cleanup.evidence(reason)) from None
        finally:
            await cleanup.run(self.settings.cleanup_timeout_seconds)
            self._metrics.running.dec()


def _cut_short(deadline: asyncio.Timeout) -> None:
    with contextlib.suppress(RuntimeError):  # it has passed, or the episode is already cleaning up
        deadline.reschedule(0)
