"""Finding what is wrong with the data before an episode is played on it."""

from collections.abc import Callable

from bird_interact.core.benchmark import is_from_benchmark
from bird_interact.core.database import Database
from bird_interact.core.errors import InputError, SandboxError
from bird_interact.core.record import SolutionError
from bird_interact.core.task import Task
from bird_interact.core.text import shorten
from bird_interact.datasets.tasks import list_tasks
from bird_interact.engines.registry import ENGINES
from bird_interact.environment import Environment
from bird_interact.runs.collect import for_each
from bird_interact.runs.plan import RunSettings
from bird_interact.sandboxes.scheduler import usable_cores

_NAMED_TASKS = 10
_MOST_LOADS = 8  # each holds its dump in memory


def _first_line(error: SolutionError) -> str:
    return shorten(error.message.partition("\n")[0], 160)


def _does_not_run(errors: list[SolutionError]) -> bool:
    return any(error.phase == 1 and error.kind == "solution" and not error.may_pass for error in errors)


def _is_refused_by_comparison(task: Task, errors: list[SolutionError]) -> bool:
    return any(
        error.kind == "rejected" and not error.may_pass and not task.phases[error.phase - 1].judged_by_tests
        for error in errors
    )


class Preflight:
    """Loads the databases side by side, and with `checks` runs each one's solutions as soon as it is there."""

    def __init__(self, environment: Environment, tasks: list[Task], warn: Callable[[str], None], checks: bool) -> None:
        self._environment, self._tasks, self._warn, self._checks = environment, tasks, warn, checks
        self._by_database: dict[str, list[Task]] = {}
        for task in tasks:
            self._by_database.setdefault(task.selected_database, []).append(task)
        self._found: dict[str, list[SolutionError]] = {}
        self._named = 0
        self._held: list[Database] = []  # until some solution has run: if none does, the run is refused
        self._has_run_one = not checks

    async def run(self, on_ready: Callable[[Database], None]) -> None:
        async def check(task: Task) -> None:
            errors = self._found[task.instance_id] = await self._environment.check(task)
            self._has_run_one |= not _does_not_run(errors)

        async def prepare(name: str) -> None:
            database = await self._load(name)
            await for_each(self._by_database[name] if self._checks else (), check, max(4, usable_cores()))
            self._held.append(database)
            while self._has_run_one and self._held:
                self._name_broken_tasks(self._held[0].source.name)
                on_ready(self._held.pop(0))

        await for_each(self._by_database, prepare, min(_MOST_LOADS, usable_cores() + 1))
        await self._sum_up()

    async def _load(self, name: str) -> Database:
        async with self._environment.scheduler.loading():
            try:
                database = await self._environment.database(name)
            except SandboxError:  # an episode on another database may have brought the server down
                database = await self._environment.database(name)
        for warning in database.facts.warnings:
            self._warn(warning)
        if not database.docs.knowledge and any(task.external_knowledge for task in self._by_database[name]):
            self._warn(f"tasks on {name} use its knowledge base, but {name}_kb.jsonl is missing or empty")
        return database

    def _name_broken_tasks(self, name: str) -> None:
        for task in self._by_database[name]:
            if (errors := self._found.get(task.instance_id)) and self._named < _NAMED_TASKS:
                self._named += 1
                part = {"test_case": "test case", "preprocess": "preprocess_sql"}.get(errors[0].kind, "solution")
                self._warn(f"{task.instance_id}, phase {errors[0].phase}: broken {part}: {_first_line(errors[0])}")

    async def _sum_up(self) -> None:
        broken = [task for task in self._tasks if self._found.get(task.instance_id)]
        dead = [task for task in broken if _does_not_run(self._found[task.instance_id])]
        hint = ""
        if dead:
            database = await self._environment.database(dead[0].selected_database)
            other = " or ".join(name for name in ENGINES if name != database.source.engine)
            hint = f"If they are written in another dialect than {database.dialect.title}, use --engine {other}"
        if not self._has_run_one:
            example = f"{dead[0].instance_id}: {_first_line(self._found[dead[0].instance_id][0])}"
            raise InputError(f"no task's solution runs ({example}). {hint}; otherwise check --databases and --gold")
        if len(broken) > _NAMED_TASKS:
            more = len(broken) - _NAMED_TASKS
            self._warn(f"{more} more tasks are broken; each episode lists its own in solution_errors")
        official = [task for task in broken if self._environment.settings.grader_of(task) == "official"]
        if refused := [task for task in official if _is_refused_by_comparison(task, self._found[task.instance_id])]:
            self._warn(
                f"the official grader refuses the solutions of {len(refused)} of {len(self._tasks)} tasks. "
                "Unless their results vary by themselves, or you compare with published scores, "
                "try --grader strict or semantic"
            )
        if len(dead) > len(self._tasks) / 5:
            self._warn(f"the solutions of {len(dead)} of {len(self._tasks)} tasks do not run. {hint}")


async def load_databases(environment: Environment, tasks: list[Task], warn: Callable[[str], None]) -> list[Database]:
    databases: list[Database] = []
    await Preflight(environment, tasks, warn, checks=False).run(databases.append)
    return databases


async def describe_data(settings: RunSettings) -> str:
    """Load every database and run every solution that there is: the public task files have none."""
    tasks = list_tasks(settings.tasks, settings.gold, settings.selected(), settings.split)
    solved = [task for task in tasks if all(phase.sol_sql for phase in task.phases)]
    warnings: list[str] = []
    async with Environment(settings.database_folder, settings.without_user_model()) as environment:
        databases = await load_databases(environment, tasks, warnings.append)
        if solved:
            await Preflight(environment, solved, warnings.append, checks=True).run(lambda _: None)
    if len(solved) < len(tasks):
        cure = "add each one's sol_sql, or pass the file that holds them with --gold"
        if any(map(is_from_benchmark, tasks)):
            cure = "ask bird.bench25@gmail.com for the solution file, and pass it with --gold"
        warnings.append(f"{len(tasks) - len(solved)} tasks have no solution, so they cannot be run yet: {cure}")
    return "\n".join([f"{len(tasks)} tasks on {len(databases)} databases", *dict.fromkeys(warnings)])
