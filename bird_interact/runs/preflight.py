"""Finding what is wrong with the data before any episode starts, or any token is spent."""

from collections.abc import Callable

from bird_interact.core.database import Database
from bird_interact.core.errors import InputError
from bird_interact.core.record import SolutionError
from bird_interact.core.task import Task
from bird_interact.core.text import shorten
from bird_interact.datasets.tasks import list_tasks
from bird_interact.environment import Environment
from bird_interact.runs.collect import for_each
from bird_interact.runs.plan import RunSettings
from bird_interact.sql.dialects import other_dialects

_NAMED_TASKS = 10
_CHECKS_AT_ONCE = 4


def _first_line(error: SolutionError) -> str:
    return shorten(error.message.partition("\n")[0], 160)


def _does_not_run(errors: list[SolutionError]) -> bool:
    return any(error.phase == 1 and error.kind == "solution" and not error.may_pass for error in errors)


async def load_databases(environment: Environment, tasks: list[Task], warn: Callable[[str], None]) -> list[Database]:
    databases = [await environment.database(name) for name in dict.fromkeys(task.selected_database for task in tasks)]
    for database in databases:
        for warning in database.facts.warnings:
            warn(warning)
        name = database.source.name
        if not database.docs.knowledge and any(
            task.external_knowledge for task in tasks if task.selected_database == name
        ):
            warn(f"tasks on {name} use its knowledge base, but {name}_kb.jsonl is missing or empty")
    return databases


async def check_solutions(
    environment: Environment, tasks: list[Task], warn: Callable[[str], None], advance: Callable[[], None]
) -> None:
    found: dict[str, list[SolutionError]] = {}

    async def check(task: Task) -> None:
        found[task.instance_id] = await environment.check(task)
        advance()

    await for_each(tasks, check, _CHECKS_AT_ONCE)
    broken = [task for task in tasks if found[task.instance_id]]
    dead = [task for task in broken if _does_not_run(found[task.instance_id])]
    hint = ""
    if dead:
        database = await environment.database(dead[0].selected_database)
        other = " or ".join(dialect.name for dialect in other_dialects(database.source.engine))
        hint = f"If they are written in another dialect than {database.dialect}, use --engine {other}"
    if len(dead) == len(tasks):
        example = f"{dead[0].instance_id}: {_first_line(found[dead[0].instance_id][0])}"
        raise InputError(f"no task's solution runs ({example}). {hint}; otherwise check --databases and --gold")
    for task in broken[:_NAMED_TASKS]:
        error = found[task.instance_id][0]
        part = {"test_case": "test case", "preprocess": "preprocess_sql"}.get(error.kind, "solution")
        warn(f"{task.instance_id}, phase {error.phase}: broken {part}: {_first_line(error)}")
    if len(broken) > _NAMED_TASKS:
        warn(f"{len(broken) - _NAMED_TASKS} more tasks are broken; each episode lists its own in solution_errors")
    if len(dead) > len(tasks) / 5:
        warn(f"the solutions of {len(dead)} of {len(tasks)} tasks do not run. {hint}")


async def describe_data(settings: RunSettings) -> str:
    """Load every database and run every solution that there is: the public task files have none."""
    tasks = list_tasks(settings.tasks, settings.gold, settings.selected(), settings.split)
    solved = [task for task in tasks if all(phase.sol_sql for phase in task.phases)]
    warnings: list[str] = []
    async with Environment(settings.database_folder, settings.model_copy(update={"user_model": None})) as environment:
        databases = await load_databases(environment, tasks, warnings.append)
        if solved:
            await check_solutions(environment, solved, warnings.append, lambda: None)
    if len(solved) < len(tasks):
        warnings.append(
            f"{len(tasks) - len(solved)} tasks have no solution, so they cannot be run yet: "
            "ask bird.bench25@gmail.com for the solution file, and pass it with --gold"
        )
    return "\n".join([f"{len(tasks)} tasks on {len(databases)} databases", *warnings])
