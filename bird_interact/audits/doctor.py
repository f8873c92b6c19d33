"""Checks of this machine and of a configuration, each by really doing the thing."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from bird_interact.agents.scripted import oracle
from bird_interact.core.errors import InfrastructureError, InputError, ModelError
from bird_interact.core.ports import Model
from bird_interact.core.settings import ModelSettings, Settings
from bird_interact.core.text import shorten
from bird_interact.datasets.example import example_folder
from bird_interact.datasets.tasks import load_tasks
from bird_interact.datasets.user_prompts import read_user_prompts
from bird_interact.engines.registry import BENCHMARK_ENGINE, BUILT_IN_ENGINE, ENGINES
from bird_interact.environment import Environment
from bird_interact.episodes.modes import MODES
from bird_interact.llm.classify import TOOL_PARSER_CURE, History, last_words
from bird_interact.prompts import Prompts
from bird_interact.runs.collect import run_many
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.preflight import describe_data

_MODEL_SECONDS = 120
_PROBE_TOKENS = 4096
_PROBE_SCHEMA = "CREATE TABLE rides (id integer);"


class _Doubt(Exception):
    """A probe did not succeed, but the setup may be sound."""


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    required: bool
    detail: str


async def _engine(settings: Settings) -> str:
    tasks = load_tasks(example_folder() / "tasks.jsonl")
    async with Environment(example_folder(), settings) as environment:
        for record in await run_many(environment, tasks, oracle(tasks)):
            if record.reward != 1:
                cause = record.failure.message if record.failure else record.solution_errors
                raise InfrastructureError(f"the example task {record.task_id} did not score 1.0: {cause}")
        return (await environment.database(tasks[0].selected_database)).facts.version


@asynccontextmanager
async def _impatient(settings: ModelSettings) -> AsyncIterator[Model]:
    from bird_interact.llm.client import OpenAIModel

    timeout = min(settings.timeout_seconds, _MODEL_SECONDS)
    model = OpenAIModel(
        settings.model_copy(update={"retries": 0, "timeout_seconds": timeout, "rate_limit_seconds": timeout})
    )
    try:
        yield model
    finally:
        await model.close()


async def _model(settings: ModelSettings, prompts: Prompts) -> str:
    messages = [
        {"role": "system", "content": prompts.render("doctor/rules")},
        {"role": "user", "content": prompts.render("doctor/greeting")},
    ]
    async with _impatient(settings) as model:
        reply = (await model.complete(messages, max_tokens=16)).reply
    return f"{settings.name} answers" + (f", if sent {', '.join(reply.adapted)}" if reply.adapted else "")


async def _tool_calls(settings: ModelSettings, prompts: Prompts) -> str:
    """Two turns, as it is the second that a server refuses when something is missing from the first."""
    tools = [tool for tool in prompts.tools if tool["name"] == "get_schema"]
    messages = [
        {"role": "system", "content": prompts.render("doctor/rules")},
        {"role": "user", "content": prompts.render("doctor/request")},
    ]
    async with _impatient(settings) as model:
        first = await model.complete(messages, tools, _PROBE_TOKENS)
        if not first.tool_calls:
            words = last_words(first, tools, History())
            raise _Doubt(f"asked to call a tool, it said {shorten(words, 80)!r}; if it should, {TOOL_PARSER_CURE}")
        results = [{"role": "tool", "tool_call_id": call.id, "content": _PROBE_SCHEMA} for call in first.tool_calls]
        await model.complete([*messages, first.message, *results], tools, _PROBE_TOKENS)
    return f"{settings.name} calls a tool and takes its result"


async def _user_prompts(path: Path) -> str:
    read_user_prompts(path)
    return f"{path} holds both"


async def _check(name: str, required: bool, probe: Awaitable[str]) -> Check:
    try:
        return Check(name, True, required, await probe)
    except _Doubt as doubt:
        return Check(name, False, False, str(doubt))
    except (InputError, InfrastructureError, ModelError) as error:
        return Check(name, False, required, str(error))


async def examine(settings: RunSettings) -> list[Check]:
    checks, prompts = [], Prompts(settings.prompts)
    for name, engine in reversed(ENGINES.items()):
        dsn = settings.dsn if engine is BENCHMARK_ENGINE else None
        is_required = engine is BUILT_IN_ENGINE or settings.engine == name or dsn is not None
        on_it = settings.without_user_model().model_copy(update={"engine": name, "dsn": dsn})
        checks.append(await _check(engine.dialect.title, is_required, _engine(on_it)))
    if settings.user_prompts:
        checks.append(await _check("User's prompts", True, _user_prompts(settings.user_prompts)))
    if settings.tasks.parent != example_folder() or settings.split:
        checks.append(await _check("Data", True, describe_data(settings)))
    agent_model = settings.agent_model
    if agent_model and MODES[settings.mode].has_tools:
        checks.append(await _check("Tool calls", True, _tool_calls(agent_model, prompts)))
        if checks[-1].ok:
            agent_model = None  # it has just answered twice
    for name, model in (("Agent model", agent_model), ("User model", settings.user_model)):
        if model:
            checks.append(await _check(name, True, _model(model, prompts)))
    return checks
