"""Checks of this machine and of a configuration, each by really doing the thing."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from bird_interact.agents.scripted import oracle
from bird_interact.core.errors import InfrastructureError, InputError, ModelError
from bird_interact.core.settings import ModelSettings, Settings
from bird_interact.datasets.example import example_folder
from bird_interact.datasets.tasks import load_tasks
from bird_interact.environment import Environment
from bird_interact.runs.collect import run_many
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.preflight import check_solutions, load_databases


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


async def _model(settings: ModelSettings) -> str:
    from bird_interact.llm.client import OpenAIModel

    model = OpenAIModel(settings.model_copy(update={"retries": 0, "timeout_seconds": 30}))
    try:
        await model.complete([{"role": "user", "content": "Say hello."}], max_tokens=16)
    finally:
        await model.close()
    return f"{settings.name} answers"


async def _data(settings: RunSettings) -> str:
    tasks = load_tasks(settings.tasks, settings.gold, settings.only)
    warnings: list[str] = []
    async with Environment(settings.database_folder, settings.model_copy(update={"user_model": None})) as environment:
        databases = await load_databases(environment, tasks, warnings.append)
        await check_solutions(environment, tasks, warnings.append, lambda: None)
    return "\n".join([f"{len(tasks)} tasks on {len(databases)} databases", *warnings])


async def examine(settings: RunSettings) -> list[Check]:
    def on(engine: str) -> Callable[[], Awaitable[str]]:
        dsn = settings.dsn if engine == "postgres" else None
        return partial(_engine, settings.model_copy(update={"engine": engine, "dsn": dsn, "user_model": None}))

    needs_postgres = settings.engine == "postgres" or settings.dsn is not None
    probes = [("SQLite", True, on("sqlite")), ("PostgreSQL", needs_postgres, on("postgres"))]
    if settings.tasks.parent != example_folder():
        probes.append(("Data", True, partial(_data, settings)))
    for name, model in (("Agent model", settings.agent_model), ("User model", settings.user_model)):
        if model:
            probes.append((name, True, partial(_model, model)))
    checks = []
    for name, required, probe in probes:
        try:
            checks.append(Check(name, True, required, await probe()))
        except (InputError, InfrastructureError, ModelError) as error:
            checks.append(Check(name, False, required, str(error)))
    return checks
