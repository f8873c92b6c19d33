"""Episodes as an OpenEnv environment. Sessions, capacity and the wire are OpenEnv's own."""

import asyncio
import contextlib
import os
import random
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from bird_interact.core.errors import InfrastructureError, InputError
from bird_interact.core.settings import DataPaths, Settings
from bird_interact.core.task import Task
from bird_interact.core.text import shorten
from bird_interact.datasets.tasks import load_tasks
from bird_interact.environment import Environment
from bird_interact.episodes.episode import Episode
from bird_interact.serving.bird_tools import call_or_end_turn, end_turn_tool
from bird_interact.version import __version__

try:
    from openenv.core.env_server import http_server, interfaces, mcp_types, types
except ImportError:
    raise InputError("OpenEnv needs the extra: pip install '.[openenv]'") from None

NAME = "bird_interact"


class OpenEnvSettings(Settings, DataPaths):
    tasks: Path  # required here
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65_535)
    max_concurrent_envs: int = Field(
        default_factory=lambda: os.environ.get("MAX_CONCURRENT_ENVS", 8), gt=0, validate_default=True
    )
    session_timeout_seconds: float = Field(3600, gt=0)


class _Shared:
    """What the sessions of one server share."""

    def __init__(self, settings: OpenEnvSettings) -> None:
        tasks = load_tasks(settings.tasks, settings.gold, split=settings.split)
        self.splits = {"all": list(tasks)}
        for task in tasks:
            for name in sorted({task.selected_database, task.split} - {"all", ""}):
                self.splits.setdefault(name, []).append(task)
        self.environment = Environment(settings.database_folder, settings)
        self.episodes: set[Episode] = set()

    @contextlib.asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        self.loop = asyncio.get_running_loop()
        async with self.environment:
            for task in self.splits["all"]:
                await self.environment.database(task.selected_database)
            yield
            await asyncio.gather(*map(self.drop, list(self.episodes)))

    async def drop(self, episode: Episode) -> None:
        await episode.close()
        self.episodes.discard(episode)


class BirdInteractEnvironment(interfaces.Environment):  # type: ignore[misc]
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, shared: _Shared) -> None:
        super().__init__()
        self._shared = shared
        self._episode: Episode | None = None
        self._state = types.State()

    def list_splits(self) -> list[str]:
        return list(self._shared.splits)

    def _split(self, split: str) -> list[Task]:
        if split not in self._shared.splits:
            raise IndexError(f"there is no split {split!r}; the splits are {', '.join(self._shared.splits)}")
        return self._shared.splits[split]

    def _task(self, split: str, index: int) -> Task:
        if not (isinstance(index, int) and 0 <= index < self.num_tasks(split)):
            raise IndexError(f"the index must be from 0 to {self.num_tasks(split) - 1}")
        return self._split(split)[index]

    def num_tasks(self, split: str) -> int:
        return len(self._split(split))

    def get_task(self, split: str, index: int) -> dict[str, Any]:
        return self._task(split, index).public_view() | {"index": index}

    def get_task_range(self, split: str, start: int | None = None, stop: int | None = None) -> list[dict[str, Any]]:
        return [self.get_task(split, index) for index in range(self.num_tasks(split))[start:stop]]

    def list_tasks(self, split: str) -> list[dict[str, Any]]:
        return self.get_task_range(split)

    def _index(self, split: str, index: int | None, task_id: object, seed: int | None) -> int:
        """The one that is named; else the one that the seed draws; else the first."""
        if task_id is None:
            drawn = 0 if seed is None else random.Random(seed).randrange(self.num_tasks(split))
            return drawn if index is None else index
        ids = [task.instance_id for task in self._split(split)]
        if str(task_id) not in ids:
            raise IndexError(f"the split {split!r} has no task {shorten(str(task_id), 100)!r}")
        if index not in (None, ids.index(str(task_id))):
            raise ValueError("task_id and index name different tasks; give one")
        return ids.index(str(task_id))

    async def reset_async(
        self,
        seed: int | None = None,
        episode_id: str | None = None,
        split: str = "all",
        index: int | None = None,
        task_id: str | None = None,
        **unknown: Any,
    ) -> Any:
        if unknown:
            names = shorten(", ".join(unknown), 200)
            raise ValueError(f"reset does not take {names}; it takes task_id, split, index, seed and episode_id")
        index = self._index(split, index, task_id, seed)
        task = self._task(split, index)
        if previous := self._take_episode():
            await self._shared.drop(previous)
        self._state = types.State(episode_id=episode_id or os.urandom(8).hex())
        try:
            self._episode = episode = await self._shared.environment.open(task, attempt=self._state.episode_id)
        except InfrastructureError as error:
            return types.Observation(done=True, reward=None, metadata={"outcome": "failed", "error": str(error)})
        self._shared.episodes.add(episode)
        return types.Observation(
            **await self._standing(episode, prompt=episode.opening, task=self.get_task(split, index))
        )

    async def step_async(self, action: Any, timeout_s: float | None = None, **_: Any) -> Any:
        if isinstance(action, mcp_types.ListToolsAction):
            environment = self._shared.environment
            offered = [*environment.tools, end_turn_tool(environment.prompts)]
            tools = [
                mcp_types.Tool(name=t["name"], description=t["description"], input_schema=t["parameters"])
                for t in offered
            ]
            return mcp_types.ListToolsObservation(tools=tools)
        if not (episode := self._episode):
            raise RuntimeError("no episode is under way; call reset first")
        self._state.step_count += 1
        observation = await call_or_end_turn(episode, action.tool_name, action.arguments)
        text = observation.text
        result = {"content": [{"type": "text", "text": text}], "data": text, "is_error": observation.is_error}
        return mcp_types.CallToolObservation(tool_name=action.tool_name, result=result, **await self._standing(episode))

    async def _standing(self, episode: Episode, **metadata: Any) -> dict[str, Any]:
        """The whole reward comes with the last step, so None means one thing only: there is none."""
        if not episode.done:
            return {"done": False, "reward": 0.0, "metadata": metadata}
        self._take_episode()
        record = await episode.finish()
        self._shared.episodes.discard(episode)
        ending = record.model_dump(include={"outcome", "stop_reason", "failure", "questions_asked", "coins_spent"})
        return {
            "done": True,
            "reward": record.reward,
            "metadata": metadata | ending | {"broken_task": bool(record.solution_errors)},
        }

    def _take_episode(self) -> Episode | None:
        episode, self._episode = self._episode, None
        return episode

    def reset(self, *arguments: Any, **options: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(self.reset_async(*arguments, **options), self._shared.loop).result()

    def step(self, *arguments: Any, **options: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(self.step_async(*arguments, **options), self._shared.loop).result()

    @property
    def state(self) -> Any:
        return self._state

    def get_metadata(self) -> Any:
        return types.EnvironmentMetadata(
            name=NAME, description="Interactive text-to-SQL episodes.", version=__version__
        )

    def close(self) -> None:
        """OpenEnv calls this from any thread when a session ends, or is abandoned."""
        if episode := self._take_episode():
            asyncio.run_coroutine_threadsafe(self._shared.drop(episode), self._shared.loop)


def build_app(settings: OpenEnvSettings) -> Any:
    shared = _Shared(settings)
    limits = types.ConcurrencyConfig(
        max_concurrent_envs=settings.max_concurrent_envs, session_timeout=settings.session_timeout_seconds
    )
    app = http_server.create_fastapi_app(
        partial(BirdInteractEnvironment, shared), mcp_types.CallToolAction, mcp_types.CallToolObservation,
        concurrency_config=limits, env_name=NAME, reset_observation_cls=types.Observation,
    )  # fmt: skip
    app.state.inner_lifespan = app.router.lifespan_context

    @contextlib.asynccontextmanager
    async def lifespan(_: Any) -> AsyncIterator[None]:
        async with shared.lifespan(), app.state.inner_lifespan(app):
            yield

    app.router.lifespan_context = lifespan
    return app


@contextlib.asynccontextmanager
async def serving(settings: OpenEnvSettings) -> AsyncIterator[str]:
    import uvicorn

    from bird_interact.serving.http import bind
    from bird_interact.serving.settings import ServerSettings

    app = build_app(settings)
    # No API key: OpenEnv's protocol has none, and its callers cannot bring test cases of their own.
    listener, url = bind(ServerSettings.model_construct(host=settings.host, port=settings.port))
    # We enter the lifespan, so that bad data is our plain error, and we keep the signals.
    server: Any = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="warning", timeout_graceful_shutdown=5))
    server.capture_signals = contextlib.nullcontext
    async with app.router.lifespan_context(app):
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            server.should_exit = True
            await running
