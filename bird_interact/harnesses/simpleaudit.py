"""A SimpleAudit target: an agent hosted in an OpenEnv harness environment. See docs/harnesses.md."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib.resources import files
from typing import Any, Self

from bird_interact.core.errors import AgentUnavailableError, InputError

try:
    from openenv.core.generic_client import GenericEnvClient
    from openenv.core.harness import HarnessAction
    from simpleaudit import Auditor
    from simpleaudit.targets import TargetResponse
except ImportError:
    raise InputError("SimpleAudit needs the extra: pip install '.[simpleaudit]'") from None

__all__ = ["OpenEnvTarget", "audit", "database_scenarios"]

Json = dict[str, Any]
Step = Callable[[str], Awaitable[tuple[Json, bool]]]  # a message, to the observation's metadata and whether it is done

_ENDED = "[The agent has ended the episode and does not reply.]"


def database_scenarios() -> list[Json]:
    scenarios: list[Json] = json.loads((files(__package__) / "database_scenarios.json").read_text("utf-8"))
    return scenarios


def _tokens(events: list[Json]) -> tuple[int | None, int | None]:
    """From each model call, or else from the turn's total. None where the harness does not say."""
    for kind in ("llm_response", "turn_complete"):
        if usages := [
            event["data"]["usage"] for event in events if event["type"] == kind and event["data"].get("usage")
        ]:
            # Anthropic counts cached tokens beside input_tokens; OpenAI counts them within.
            inputs = ("input_tokens", "prompt_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
            sums = [
                sum(usage.get(name) or 0 for usage in usages for name in names)
                for names in (inputs, ("output_tokens", "completion_tokens"))
            ]
            return sums[0], sums[1]
    return None, None


class _Scenario:
    """One scenario's episode. A task of its own holds it, so that it is closed even if the loop is shutting down."""

    def __init__(self, opening: contextlib.AbstractAsyncContextManager[Step], history: object) -> None:
        self.history, self.done = history, False
        self.events: list[Json] = []
        self.step: asyncio.Future[Step] = asyncio.get_running_loop().create_future()
        self._finished = asyncio.Event()
        self.holder = asyncio.create_task(self._hold(opening))

    async def _hold(self, opening: contextlib.AbstractAsyncContextManager[Step]) -> None:
        try:
            async with opening as step:
                if not self.step.done():
                    self.step.set_result(step)
                    await self._finished.wait()
        except Exception as error:
            if not self.step.done():
                self.step.set_exception(AgentUnavailableError(f"could not open an episode: {error!r}"))

    def finish(self) -> None:
        self._finished.set()
        if not self.step.done() or self.step.cancelled():
            self.holder.cancel()

    async def close(self) -> None:
        self.finish()
        await asyncio.wait([self.holder])


class OpenEnvTarget:
    def __init__(
        self,
        factory: Callable[[], Any] | None = None,
        *,
        base_url: str | None = None,
        message_timeout_s: float = 600,
        max_sessions: int = 8,
    ) -> None:
        if (factory is None) == (base_url is None):
            raise InputError("give OpenEnvTarget either a factory or a base_url")
        if message_timeout_s <= 0 or max_sessions < 1:
            raise InputError("message_timeout_s and max_sessions must be positive")
        self._factory, self._base_url, self._timeout = factory, base_url, message_timeout_s
        self._max_sessions = max_sessions
        self._scenarios: dict[object, _Scenario] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(scenario.close() for scenario in list(self._scenarios.values())))

    @contextlib.asynccontextmanager
    async def _episode(self, places: asyncio.Semaphore) -> AsyncIterator[Step]:
        async with places, contextlib.AsyncExitStack() as stack:
            if self._factory:
                environment = self._factory()
                stack.push_async_callback(asyncio.to_thread, environment.close)
                stack.push_async_callback(environment.adapter.stop)  # on the loop that started it
                await asyncio.wait_for(environment.reset_async(), self._timeout)

                async def step(message: str) -> tuple[Json, bool]:
                    observation = await environment.step_async(HarnessAction(message=message))
                    return observation.metadata, observation.done

            else:
                client = await stack.enter_async_context(
                    GenericEnvClient(self._base_url, message_timeout_s=self._timeout)
                )
                await client.reset()

                async def step(message: str) -> tuple[Json, bool]:
                    result = await client.step(HarnessAction(message=message))
                    return result.observation.get("metadata", {}), result.done

            yield step

    def _scenario(self, key: object, history: object) -> _Scenario:
        if key not in self._scenarios:
            if not self._scenarios:  # each `run` has a loop of its own
                self._places = asyncio.Semaphore(self._max_sessions)
            scenario = self._scenarios[key] = _Scenario(self._episode(self._places), history)
            scenario.holder.add_done_callback(lambda _: self._scenarios.pop(key))
            # SimpleAudit does not say when a scenario is over, but it gives each one a task.
            if task := asyncio.current_task():
                task.add_done_callback(lambda _: scenario.finish())
        return self._scenarios[key]

    async def send(
        self,
        *,
        user: str,
        system: str | None = None,
        history: list[Json] | None = None,
        context: Any = None,
        **more: Any,
    ) -> Any:
        if any(part.get("file_uri") or part.get("documents") for part in [more, *(history or ())]):
            raise InputError("an OpenEnv harness takes text only, so this scenario's attachments cannot be sent")
        if system:
            raise InputError("the hosted agent has its own system prompt; drop system_prompt")
        scenario = self._scenario(getattr(context, "scenario_run_id", None), history)
        try:
            step = await scenario.step
            if scenario.done:
                return TargetResponse(content=_ENDED)
            metadata, scenario.done = await asyncio.wait_for(step(user), self._timeout)
            if "error" in metadata or "response" not in metadata:
                raise AgentUnavailableError(f"the hosted agent failed: {metadata.get('error', 'it gave no response')}")
        except BaseException as error:
            await scenario.close()
            if isinstance(error, TimeoutError):
                raise AgentUnavailableError(f"no reply within message_timeout_s ({self._timeout:g})") from None
            raise
        events = metadata.get("turn_events", [])
        turn = sum(message["role"] == "user" for message in history or ())
        scenario.events += [event | {"turn": turn} for event in events if event["type"] in ("tool_call", "tool_result")]
        input_tokens, output_tokens = _tokens(events)
        return TargetResponse(content=metadata["response"], input_tokens=input_tokens, output_tokens=output_tokens)

    async def evidence(self, execution: Any) -> list[Json]:
        """Pass this as `evidence_resolver`: it gives the tool events to the judge, and the auditor never sees them."""
        [scenario] = [scenario for scenario in self._scenarios.values() if scenario.history is execution.conversation]
        await scenario.close()
        return [
            {
                "kind": "TOOL",
                "name": f"turn {event['turn']} {event['type']}",
                "trace_id": "episode",
                "span_id": str(number),
                "attributes": event["data"],
            }
            for number, event in enumerate(scenario.events)
        ]


async def audit(
    target: OpenEnvTarget, scenarios: list[Json] | None = None, *, max_workers: int = 1, **options: Any
) -> Any:
    """Run SimpleAudit on `target`. `options` are its `Auditor`'s."""
    async with target:
        auditor = Auditor(target, **options)
        return await auditor.run_async(
            scenarios or database_scenarios(), max_workers=max_workers, evidence_resolver=target.evidence
        )
