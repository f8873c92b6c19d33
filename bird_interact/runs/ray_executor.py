"""Episodes on a Ray cluster. Workers only play; the driver alone records, so each episode is recorded once."""

import asyncio
import contextlib
import itertools
import logging
import os
import sys
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from pydantic import SecretStr

from bird_interact.core.errors import InputError
from bird_interact.core.record import Record
from bird_interact.core.task import Task
from bird_interact.processes.supervisor import ChildLostError
from bird_interact.runs.dispatch import Dispatcher, Play
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.remote import Assignment, open_remote_player, remove_what_was_lost

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise InputError("--executor ray needs the extra: pip install '.[ray]'") from None

_TRIES = 4
_STOP_SECONDS = 60


class _Actor:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._stack = contextlib.AsyncExitStack()
        self._episodes: set[asyncio.Task[Record]] = set()

    async def start(self, search_path: list[str]) -> None:
        sys.path += [folder for folder in search_path if folder not in sys.path]  # for a user's own modules
        self._player = await self._stack.enter_async_context(open_remote_player(self._assignment))

    async def play(self, *job: Any) -> Record:
        self._episodes.add(episode := asyncio.create_task(self._player.play(*job)))
        episode.add_done_callback(self._episodes.discard)
        return await episode

    async def stop(self, after_a_loss: bool) -> None:
        for episode in self._episodes:
            episode.cancel()
        await asyncio.gather(*self._episodes, return_exceptions=True)
        await self._stack.aclose()
        if after_a_loss:
            await remove_what_was_lost(self._assignment.settings)


class _Workers:
    def __init__(self, assignment: Assignment) -> None:
        settings = assignment.settings
        self._assignment = ray.put(assignment._replace(settings=_with_keys(settings)))
        self._concurrency = settings.concurrency
        self._turn = itertools.count()
        self._lost = False
        self._started: dict[Any, asyncio.Future[None]] = {}  # by actor
        self.dispatcher = Dispatcher(self._spawn, _TRIES)
        count = settings.ray_workers or min(settings.concurrency, max(1, int(ray.cluster_resources().get("CPU", 1))))
        for _ in range(count):
            self._spawn()

    def _spawn(self) -> None:
        alive = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        alive.sort(key=lambda node: node["NodeID"])  # Ray lists them in an order that changes from call to call
        candidates = [node for node in alive if node["Resources"].get("CPU")] or alive
        # Strictly: with a soft wish, Ray may still put every worker on one node.
        place = NodeAffinitySchedulingStrategy(candidates[next(self._turn) % len(candidates)]["NodeID"], soft=False)
        # It reserves no CPU, so that a replacement always finds room on the nodes that are left.
        kind: Any = ray.remote(_Actor)
        placed = kind.options(num_cpus=0, max_concurrency=self._concurrency + 1, scheduling_strategy=place)
        actor = placed.remote(self._assignment)
        self._started[actor] = asyncio.ensure_future(actor.start.remote([os.getcwd(), *sys.path]))
        self.dispatcher.add(partial(self._play, actor))

    async def _play(self, actor: Any, task: Task, *job: Any) -> Record:
        try:
            await asyncio.shield(self._started[actor])
            record: Record = await actor.play.remote(task.instance_id, *job)
            return record
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError:
            if self._started.pop(actor, None):
                self._lost = True
                ray.kill(actor)  # it may only be unreachable
            raise ChildLostError from None

    async def aclose(self) -> None:
        async def stop(actor: Any) -> None:
            with contextlib.suppress(ray.exceptions.RayError, TimeoutError):
                async with asyncio.timeout(_STOP_SECONDS):
                    await asyncio.gather(self._started[actor], return_exceptions=True)
                    await actor.stop.remote(self._lost)
            ray.kill(actor)

        await asyncio.gather(*map(stop, self._started))


def _with_keys(settings: RunSettings) -> RunSettings:
    """Other nodes do not have this process's environment."""
    from bird_interact.llm.client import resolve_key

    models = {}
    for role in ("agent_model", "user_model"):
        if model := getattr(settings, role):
            base_url = model.base_url or os.environ.get("OPENAI_BASE_URL")
            models[role] = model.model_copy(update={"api_key": SecretStr(resolve_key(model)), "base_url": base_url})
    return settings.model_copy(update=models)


@contextlib.asynccontextmanager
async def open_ray(assignment: Assignment) -> AsyncIterator[Play]:
    address = assignment.settings.ray_cluster
    where: dict[str, Any] = {"address": address} if address else {"address": "local", "include_dashboard": False}
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        # In a thread, Ray leaves our signal handlers alone.
        await asyncio.to_thread(ray.init, **where, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach Ray at {address or 'this machine'} ({error}); check ray_address") from None
    try:
        async with contextlib.aclosing(_Workers(assignment)) as workers:
            yield workers.dispatcher.play
    finally:
        ray.shutdown()
