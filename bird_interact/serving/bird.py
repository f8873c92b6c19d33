"""The BIRD-Interact environment server: one request plays one whole episode."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from statistics import fmean
from typing import Any, Self

from pydantic import model_validator

from bird_interact.agents.registry import KNOW_SOLUTIONS, load_agent, routed, transport_for
from bird_interact.core.errors import AgentIncompatibleError, InfrastructureError, InputError, SandboxError, SetupError
from bird_interact.core.record import Record, phase_success
from bird_interact.core.settings import DataPaths, Settings
from bird_interact.core.task import Task
from bird_interact.datasets.files import validated
from bird_interact.datasets.tasks import load_tasks
from bird_interact.environment import Environment
from bird_interact.episodes.turns import direct_seat, play
from bird_interact.sandboxes.leftovers import remove_leftovers
from bird_interact.serving.base import BaseEnvironmentServerWithTools, Cleanup
from bird_interact.serving.bird_tools import BirdToolset
from bird_interact.serving.bodies import EpisodeFailedError, FailureStage, RunRequest
from bird_interact.serving.rollouts import rollout_fields
from bird_interact.serving.settings import ServerSettings

_WIRE_STAGES: dict[str, FailureStage] = {"seed": "seed", "submit": "verification"}


class ServeSettings(Settings, DataPaths, ServerSettings):
    """With `tasks`, a request may name a task instead of carrying it."""

    agent: str = "simple"
    retry_sandbox_outages: bool = False  # answer with a failure where mode a would mask

    @model_validator(mode="after")
    def _has_databases(self) -> Self:
        if not (self.databases or self.tasks):
            raise ValueError("set `databases` to the folder that holds the databases, or `tasks` to a task file")
        return self


class BirdInteractEnvironmentServer(BaseEnvironmentServerWithTools):
    settings: ServeSettings

    def __init__(self, settings: ServeSettings) -> None:
        if "tool_transports" not in settings.model_fields_set:
            settings = settings.model_copy(
                update={"tool_transports": (transport_for(settings.agent) or "direct_http",)}
            )
        super().__init__(settings)

    @contextlib.asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        settings = self.settings
        if not settings.dsn and not settings.database_folder.is_dir():
            raise InputError(f"databases: there is no folder {settings.database_folder}")
        tasks = load_tasks(settings.tasks, settings.gold, split=settings.split) if settings.tasks else []
        self._tasks = {task.instance_id: task for task in tasks}
        self._agent = routed(settings.agent, load_agent(settings.agent, (), settings))
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._agent.close)
            self._environment = await stack.enter_async_context(Environment(settings.database_folder, settings))
            for task in tasks:
                await self._environment.database(task.selected_database)
            if not tasks:
                await self._environment.start()
            yield

    async def after_worker_died(self) -> None:
        dsn = self.settings.dsn
        await remove_leftovers(dsn.get_secret_value() if dsn else None, containers=self.settings.provider == "docker")

    def _task(self, request: RunRequest) -> Task:
        task_id, given = request.task.task_id.task_id, request.task.task_input
        if given.keys() - {"instance_id"}:
            return validated(Task, {"instance_id": task_id} | given, "task_input")
        if task_id not in self._tasks:
            within = f" in the split {self.settings.split}" if self.settings.split else ""
            raise InputError(f"task_input is empty and the server's `tasks` file has no task {task_id}{within}")
        return self._tasks[task_id]

    async def run_episode(self, request: RunRequest, cleanup: Cleanup) -> dict[str, Any]:
        try:
            task = self._task(request)
            episode = await self._environment.open(task, attempt=request.episode_id.capture_key)
        except SetupError as error:
            raise EpisodeFailedError(str(error), kind=SandboxError.kind, stage="seed") from None
        except InputError as error:
            raise EpisodeFailedError(str(error), terminal=True, kind="bird_interact:bad_task", stage="seed") from None
        except InfrastructureError as error:
            raise EpisodeFailedError(str(error), kind=error.kind, stage="seed") from None
        cleanup.push(episode.close)
        seat = direct_seat(episode, request.task.task_id.task_id, 0, self.settings)
        seat = replace(seat, taskset=request.task.task_id.taskset, **request.episode_id.model_dump())
        if seat.tools:
            served = self.serve_tools(request, BirdToolset(episode), cleanup)
            seat = replace(seat, grants=served.grants, tools=list(served.function_tools))
        cleanup.evidence = lambda reason: episode.interrupted(reason, seat.report).model_dump(mode="json")
        agent = self._agent
        if self.settings.agent in KNOW_SOLUTIONS:  # it finds the task by the id on its seat
            known = task.model_copy(update={"instance_id": seat.task_id})
            agent = load_agent(self.settings.agent, [known], self.settings)
        record = await play(episode, agent, seat, self.settings)
        return _result(record, self.settings.retry_sandbox_outages) | rollout_fields(record, seat, episode.tools)

    def more_metrics(self, scored: list[dict[str, Any]]) -> dict[str, Any]:
        with contextlib.suppress(LookupError, TypeError, ValueError):  # no results, or not ours
            passed = [[phase["passed"] for phase in result["phases"]] for result in scored]
            counts = ("questions_asked", "coins_spent")
            return {f"mean/phase_{index + 1}_success": phase_success(passed, index) for index in (0, 1)} | {
                f"mean/{name}": fmean(result[name] for result in scored) for name in counts
            }
        return {}


def _result(record: Record, retry_sandbox_outages: bool) -> dict[str, Any]:
    result = record.model_dump(mode="json")
    is_sandbox_outage = record.failure is not None and record.failure.kind == SandboxError.kind
    if record.failure and (record.outcome == "failed" or (is_sandbox_outage and retry_sandbox_outages)):
        raise EpisodeFailedError(
            record.failure.message,
            terminal=record.failure.kind == AgentIncompatibleError.kind,
            kind=record.failure.kind,
            stage=_WIRE_STAGES.get(record.failure.stage, "agent"),
            evidence=result,
        )
    result["mask_sample"] = record.outcome == "masked"
    if record.failure:
        result |= {"failure_kind": record.failure.kind, "failure_reason": record.failure.message}
    return result
