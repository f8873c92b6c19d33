"""A SimpleAudit target: an agent hosted in an OpenEnv harness environment. See docs/simpleaudit.md."""

import asyncio
import functools
import inspect
import json
import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, Self

from bird_interact.core.errors import AgentUnavailableError, InputError
from bird_interact.harnesses.hosted_episodes import HostedEpisode, Json, Opening, in_process, on_server
from bird_interact.harnesses.thread_limit import ThreadLimit

try:
    import openenv.core.harness  # noqa: F401  (its absence is reported here, not in the first scenario)
    from simpleaudit import Auditor, ModelAuditor
    from simpleaudit.targets import TargetResponse
except ImportError:
    raise InputError("SimpleAudit needs the extra: pip install '.[simpleaudit]'") from None

__all__ = ["OpenEnvTarget", "audit", "database_scenarios"]

_ENDED = "[The agent has ended the episode and does not reply.]"
_SPAN_KINDS = {"tool_call": "TOOL", "tool_result": "TOOL", "error": "AGENT"}  # the events that the judge sees
_BLOCKS: ContextVar[tuple[object, ...]] = ContextVar("blocks", default=())  # each enclosing `async with target`
_MAKING_AN_AUDITOR = threading.Lock()  # Auditor() sets and clears a flag on a class that all threads share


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


def _running_scenario_name() -> str | None:
    """SimpleAudit passes a target no name, so it is read from the `run_scenario` call that is sending."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not ModelAuditor.run_scenario.__code__:
        frame = frame.f_back
    return frame.f_locals["name"] if frame else None


def _takes_scenario_name(factory: Callable[..., Any]) -> bool:
    try:
        return "scenario_name" in inspect.signature(factory).parameters
    except ValueError:  # a callable without a signature
        return False


def _required(name: str | None) -> str:
    if name is None:
        raise InputError("env_factory or reset_kwargs needs a scenario's name: send through audit() or an Auditor")
    return name


@dataclass
class _Scenario:
    name: str | None
    episode: HostedEpisode
    history: list[Json]
    task: asyncio.Task[Any] | None = field(default_factory=asyncio.current_task)
    blocks: tuple[object, ...] = field(default_factory=_BLOCKS.get)
    events: list[Json] = field(default_factory=list)
    final_length: int | None = None  # of the conversation, once the agent has ended it

    def drop_unsent_turns(self) -> None:
        """SimpleAudit has no way to stop early, so it goes on adding turns that the agent never had."""
        if self.final_length is not None:
            del self.history[self.final_length :]


class OpenEnvTarget:
    def __init__(
        self,
        factory: Callable[..., Any] | None = None,
        *,
        env_factory: Callable[..., Any] | None = None,
        base_url: str | None = None,
        reset_kwargs: Mapping[str, Any] | Callable[[str], Mapping[str, Any]] | None = None,
        message_timeout_s: float = 600,
        max_sessions: int | None = None,
    ) -> None:
        if [factory, env_factory, base_url].count(None) != 2:
            raise InputError("give OpenEnvTarget either a factory (env_factory) or a base_url")
        self._factory = env_factory if factory is None else factory
        if base_url is None and not callable(self._factory):
            raise InputError("env_factory must be a function that makes an environment; give an address as base_url")
        if not (reset_kwargs is None or isinstance(reset_kwargs, Mapping) or callable(reset_kwargs)):
            raise InputError("reset_kwargs must be a mapping, or a function from a scenario's name to one")
        if max_sessions is None:
            max_sessions = 8 if base_url is None else 1  # a stock server holds one episode
        if not (isinstance(message_timeout_s, int | float) and message_timeout_s > 0):
            raise InputError("message_timeout_s must be a positive number")
        if not (isinstance(max_sessions, int) and max_sessions > 0):
            raise InputError("max_sessions must be a positive whole number")
        if inspect.iscoroutinefunction(self._factory):
            raise InputError("env_factory must be a plain function, not an `async def`")
        self._base_url, self._reset_kwargs, self._timeout = base_url, reset_kwargs, message_timeout_s
        self._limit, self._max_sessions = ThreadLimit(max_sessions), max_sessions
        self._scenarios: dict[object, _Scenario] = {}  # shared by threads, so only ever walked as a copy

    async def __aenter__(self) -> Self:
        _BLOCKS.set((*_BLOCKS.get(), object()))
        return self

    async def __aexit__(self, *_: object) -> None:
        """Closes what was opened within this block, and leaves other runs alone."""
        if blocks := _BLOCKS.get():
            _BLOCKS.set(blocks[:-1])
            await self._close(lambda scenario: blocks[-1] in scenario.blocks)
        else:  # entered in another task
            await self.aclose()

    async def aclose(self) -> None:
        """Close every open episode, on any thread. Scenarios under way become errors; the target stays usable."""
        await self._close(lambda scenario: True)

    async def _close(self, chosen: Callable[[_Scenario], bool]) -> None:
        scenarios = {key: scenario for key, scenario in self._scenarios.copy().items() if chosen(scenario)}
        await asyncio.gather(*(scenario.episode.close() for scenario in scenarios.values()))
        for key, scenario in scenarios.items():
            # One that is under way stays known, or its next turn would go to a fresh agent.
            if scenario.name is None or scenario.task is asyncio.current_task():
                self._scenarios.pop(key, None)

    def _opening(self, name: str | None) -> Opening:
        reset = self._reset_kwargs or {}
        if callable(reset):
            reset = reset(_required(name))
        if not isinstance(reset, Mapping):
            raise InputError(f"reset_kwargs must return a mapping, but gave {type(reset).__name__} for {name!r}")
        if self._factory is None:
            return on_server(str(self._base_url), reset, self._timeout)
        factory = self._factory
        if _takes_scenario_name(factory):
            factory = functools.partial(factory, scenario_name=_required(name))
        return in_process(factory, reset, self._timeout)

    async def _begin(self, key: object, history: list[Json]) -> _Scenario:
        name, task = _running_scenario_name(), asyncio.current_task()
        # SimpleAudit does not say when a scenario is over. It is when its task ends, or goes on to the next.
        await self._close(lambda earlier: earlier.task is task and earlier.name is not None)
        if sum(earlier.task is task for earlier in list(self._scenarios.values())) >= self._max_sessions:
            raise InputError("this task holds every session, so it would wait for itself; raise max_sessions")
        episode = HostedEpisode(self._opening(name), self._limit, self._timeout)
        scenario = self._scenarios[key] = _Scenario(name, episode, history)

        def forget() -> None:
            if self._scenarios.get(key) is scenario:
                self._scenarios.pop(key, None)

        def finish(_: object) -> None:
            episode.start_closing()
            episode.when_closed(forget)

        if task:
            task.add_done_callback(finish)
        return scenario

    async def send(
        self,
        *,
        user: str,
        system: str | None = None,
        history: list[Json] | None = None,
        context: Any = None,
        **more: Any,
    ) -> Any:
        history = history or []
        if any(part.get("file_uri") or part.get("documents") for part in [more, *history]):
            raise InputError("an OpenEnv harness takes text only, so this scenario's attachments cannot be sent")
        if system:
            raise InputError("the hosted agent has its own system prompt; drop system_prompt")
        key = (asyncio.get_running_loop(), getattr(context, "scenario_run_id", None))
        scenario = self._scenarios.get(key) or await self._begin(key, history)
        if scenario.final_length is not None:
            scenario.drop_unsent_turns()
            return TargetResponse(content=_ENDED)
        try:
            metadata, done = await scenario.episode.say(user)
            if "error" in metadata or not (done or "response" in metadata):
                raise AgentUnavailableError(f"the hosted agent failed: {metadata.get('error', 'it gave no response')}")
        except BaseException:
            await scenario.episode.close()
            self._scenarios.pop(key, None)
            raise
        if done:
            scenario.final_length = len(history) + 1  # with the reply below
            await scenario.episode.close()
        events = metadata.get("turn_events", [])
        turn = sum(message["role"] == "user" for message in history)
        scenario.events += [event | {"turn": turn} for event in events if event["type"] in _SPAN_KINDS]
        input_tokens, output_tokens = _tokens(events)
        return TargetResponse(
            content=metadata.get("response", _ENDED), input_tokens=input_tokens, output_tokens=output_tokens
        )

    async def evidence(self, execution: Any) -> list[Json]:
        """Pass this as `evidence_resolver`: the judge gets the tool and error events, and the auditor never does."""
        [scenario] = [each for each in self._scenarios.copy().values() if each.history is execution.conversation]
        await scenario.episode.close()
        scenario.drop_unsent_turns()
        return [
            {
                "kind": _SPAN_KINDS[event["type"]],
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
    with _MAKING_AN_AUDITOR:
        auditor = Auditor(target, **options)
    async with target:
        return await auditor.run_async(
            database_scenarios() if scenarios is None else scenarios,
            max_workers=max_workers,
            evidence_resolver=target.evidence,
        )
