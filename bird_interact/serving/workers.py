"""Several worker processes behind one port. The front process admits episodes and routes tool calls by token."""

import asyncio
import contextlib
import itertools
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import SecretStr
from yarl import URL

from bird_interact.core.errors import InfrastructureError, InputError
from bird_interact.core.protocol import EPISODE_OVER_HEADER, TOKEN_HEADER, TOOL_ERROR_HEADER
from bird_interact.processes.paths import Scratch
from bird_interact.processes.supervisor import Child, start_all
from bird_interact.serving import http, mcp
from bird_interact.serving.admission import Admission
from bird_interact.serving.bodies import EpisodeFailedError, RunRequest
from bird_interact.serving.hub import add_tool_routes, claims_of
from bird_interact.serving.metrics import Metrics, merged, metrics_reply
from bird_interact.serving.settings import ServerSettings
from bird_interact.serving.tokens import Tokens

# Serves with these settings, at this socket's path, behind this URL, under this name. It is pickled for the worker.
Serve = Callable[[ServerSettings, str, str, str], contextlib.AbstractAsyncContextManager[None]]

log = logging.getLogger(__name__)

_PASSED_ON = (TOKEN_HEADER, *mcp.HEADERS)
_PASSED_BACK = ("Content-Type", "Allow", TOOL_ERROR_HEADER, EPISODE_OVER_HEADER)
_SETTLE_SECONDS = 1  # for a dead worker's own children to notice and stop


class _Worker:
    def __init__(self, serve: Serve, settings: ServerSettings, path: str, url: str, name: str) -> None:
        self.name, self.episodes, self.ready = name, 0, False
        self.child = Child("server", patience=2 * settings.cleanup_timeout_seconds)
        self._opener = partial(serve, settings, path, url, name)
        self.client = aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(path, limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def start(self) -> None:
        await self.child.start(self._opener, imports_script=True)  # which may define the server's class
        self.ready = True

    async def forward(self, method: str, path: str, body: bytes, headers: dict[str, str]) -> web.Response:
        url = URL(f"http://localhost{path}", encoded=True)
        async with self.client.request(method, url, data=body, headers=headers) as reply:
            passed = {name: reply.headers[name] for name in _PASSED_BACK if name in reply.headers}
            return web.Response(body=await reply.read(), status=reply.status, headers=passed)

    async def stop(self) -> bool:
        """Returns whether it ended in good order."""
        self.ready = False
        ended_well = await self.child.stop()
        await asyncio.sleep(0.1)  # its last replies are on their way
        await self.client.close()
        return ended_well


class Front:
    def __init__(
        self,
        settings: ServerSettings,
        url: str,
        serve: Serve,
        aggregate: Handler,
        after_worker_died: Callable[[], Awaitable[None]],
    ) -> None:
        self._settings, self._url, self._serve = settings, url, serve
        self._aggregate, self._after_worker_died = aggregate, after_worker_died
        secret = settings.token_secret or SecretStr(secrets.token_hex(32))
        self._tokens = Tokens(secret)
        # Only this user can reach a worker's socket, so the key and the queue stay at the front.
        self._worker_settings = settings.model_copy(update={"workers": 1, "token_secret": secret, "api_key": None})
        self._metrics = Metrics()
        self._admission = Admission(settings, self._metrics, self._run)
        self._workers: dict[str, _Worker] = {}
        self._names = map(str, itertools.count())
        self._left_a_mess = False

    @contextlib.asynccontextmanager
    async def running(self, listener: socket.socket) -> AsyncIterator[None]:
        app = self._admission.application(aggregate=self._aggregate, health=self._health, metrics=self._show_metrics)
        add_tool_routes(app, self._tool, self._tool)
        self._sockets = Scratch(for_socket=True)
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._sockets.remove)
            stack.push_async_callback(self._stop_workers, [])
            await start_all(self._new_worker().start() for _ in range(self._settings.workers))
            await stack.enter_async_context(http.listening(app, listener))
            stack.push_async_callback(self._stop_workers, [asyncio.create_task(self._keep(w)) for w in self._ready()])
            yield

    def _new_worker(self) -> _Worker:
        name = next(self._names)
        path = str(self._sockets.path / f"{name}.sock")
        self._workers[name] = _Worker(self._serve, self._worker_settings, path, self._url, name)
        return self._workers[name]

    def _ready(self) -> list[_Worker]:
        return [worker for worker in self._workers.values() if worker.ready]

    async def _keep(self, worker: _Worker) -> None:
        while True:
            await worker.child.ended.wait()
            log.warning("worker %s died; starting another", worker.name)
            self._metrics.restarts.inc()
            self._left_a_mess = True
            await worker.stop()
            del self._workers[worker.name]
            await self._tidy()
            worker = self._new_worker()
            try:
                await worker.start()
            except (InputError, InfrastructureError) as error:
                log.error("the new worker did not start: %s", error)

    async def _tidy(self) -> None:
        await asyncio.sleep(_SETTLE_SECONDS)
        try:
            await self._after_worker_died()
        except Exception:
            log.exception("could not clean up after a dead worker")

    async def _stop_workers(self, keepers: list[asyncio.Task[None]]) -> None:
        self._admission.closed = True
        for keeper in keepers:
            keeper.cancel()
        await asyncio.gather(*keepers, return_exceptions=True)
        workers, self._workers = self._workers.values(), {}
        if not all(await asyncio.gather(*(worker.stop() for worker in workers))) or self._left_a_mess:
            self._left_a_mess = False
            await self._tidy()

    async def _run(self, request: RunRequest) -> web.Response:
        worker = min(self._ready(), key=lambda worker: worker.episodes, default=None)
        if not worker:
            raise EpisodeFailedError("no worker is ready; try again", stage="admission")
        worker.episodes += 1
        try:
            return await worker.forward("POST", "/run", request.model_dump_json().encode(), {})
        except aiohttp.ClientError:
            raise EpisodeFailedError("the worker that ran the episode died", kind="bird_interact:worker_died") from None
        finally:
            worker.episodes -= 1

    async def _tool(self, request: web.Request) -> web.Response:
        claims = claims_of(request, self._tokens)
        body = await http.read_bytes(request)
        if (worker := self._workers.get(claims.worker)) and worker.ready:
            with contextlib.suppress(aiohttp.ClientError):
                headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
                return await worker.forward(request.method, request.rel_url.raw_path, body, headers)
        raise http.Refusal(410, "the episode has ended")

    async def _health(self, _: web.Request) -> web.Response:
        ready = self._ready()
        status = "ok" if len(ready) == self._settings.workers else "degraded"
        content = {"status": status, "episodes": sum(worker.episodes for worker in ready), "workers": len(ready)}
        return http.json_reply(content, 200 if ready else 503)

    async def _show_metrics(self, _: web.Request) -> web.Response:
        texts = {"front": self._metrics.text()}
        for worker in self._ready():
            with contextlib.suppress(aiohttp.ClientError):
                texts[worker.name] = (await worker.forward("GET", "/metrics", b"", {})).text or ""
        return metrics_reply(merged(texts))
