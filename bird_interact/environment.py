"""Where the parts are put together: databases, engines, a grader and a user, from which episodes are opened."""

import asyncio
from collections.abc import Iterable
from contextlib import AsyncExitStack
from os import PathLike
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from bird_interact.core.database import Database, DataSource, Documentation
from bird_interact.core.errors import BrokenTaskError, InputError, InterruptedEpisodeError, SolutionTroubleError
from bird_interact.core.loops import OneLoop
from bird_interact.core.ports import User
from bird_interact.core.record import SolutionError
from bird_interact.core.settings import Settings
from bird_interact.core.task import Task
from bird_interact.databases.library import Library
from bird_interact.episodes import snapshots
from bird_interact.episodes.episode import Episode, Surroundings
from bird_interact.episodes.modes import MODES
from bird_interact.grading.grader import Grader
from bird_interact.grading.registry import make_grader
from bird_interact.grading.task_checks import Checked, TaskChecks, may_pass
from bird_interact.processes.compute import Compute
from bird_interact.prompts import Prompts
from bird_interact.sandboxes.faults import Faults
from bird_interact.sandboxes.scheduler import Scheduler
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.users.registry import make_user

_WHOLE_NUMBER = TypeAdapter(int)


def checked_settings(settings: Settings | None) -> Settings:
    if not isinstance(settings, Settings | None):
        raise InputError(f"give the settings as Settings(...), not as {type(settings).__name__}")
    return settings or Settings()


def _checked_task(task: Task) -> Task:
    if not isinstance(task, Task):
        raise InputError(f"give a Task, as load_tasks returns them, not {type(task).__name__}")
    return task


def _checked_repeat(repeat: int) -> int:
    try:
        return _WHOLE_NUMBER.validate_python(repeat)  # as the record will take it
    except ValidationError:
        raise InputError(f"give repeat as a whole number, not {type(repeat).__name__}") from None


class Environment:
    """Use it with `async with`: leaving the block stops every process and drops every copy."""

    def __init__(self, databases: str | PathLike[str], settings: Settings | None = None) -> None:
        self.settings = checked_settings(settings)
        self._cleanup = AsyncExitStack()
        self.library = Library(Path(databases), self.settings, self._cleanup)
        self._checks = TaskChecks(self._check)
        self.scheduler, self._home = Scheduler(), OneLoop()
        self._at_work: set[Episode] = set()
        self.prompts = Prompts(self.settings.prompts)
        self.tools = self.prompts.tools if MODES[self.settings.mode].has_tools else []
        self._compute = Compute(self.settings.limits.memory_megabytes)
        self._cleanup.push_async_callback(self._compute.close)
        self._graders: dict[str, Grader] = {}
        if self.settings.grader:
            self.grader(self.settings.grader)  # so that a fault in a user's own shows at once
        self.user = make_user(self.settings, self.prompts, self._compute, self._cleanup)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        # A step outlives its caller, and would take the shutdown for an outage and start the engine again.
        # They fail before any await: if a step ended first, closing would score its episode as it stands.
        for episode in self._at_work:
            episode.fail(InterruptedEpisodeError("the environment was closed during a step"), "close")
        try:
            await asyncio.gather(*(episode.close() for episode in self._at_work))
        finally:
            await self._cleanup.aclose()
        self._home.release()

    async def start(self) -> None:
        """Start the engine that will be needed, so that a fault of the setup shows before any episode."""
        await self.library.start()

    async def open(self, task: Task, repeat: int = 0, *, attempt: str = "", user: User | None = None) -> Episode:
        """`attempt` tells tries of one episode apart, so that an injected fault does not return on every try."""
        task, repeat = self.as_played(task), _checked_repeat(repeat)
        workspace = await self.workspace(task, Faults(self.settings.faults, f"{task.instance_id}/{repeat}/{attempt}"))
        surroundings = Surroundings(
            self.settings,
            self.prompts,
            workspace,
            self.grader_of(task),
            user or self.user,
            lambda: self._checks.last_errors(task),
            self._home,
            self._at_work,
        )
        episode = Episode(task, repeat, surroundings)
        if self.settings.mask_broken_tasks and (errors := await self.check(task)):
            if may_pass(errors):
                episode.fail(SolutionTroubleError(f"the task's solution did not finish: {errors[0].message}"), "open")
            else:
                problem = f"phase {errors[0].phase} of the task is broken; see solution_errors"
                episode.fail(BrokenTaskError(problem), "open")
        return episode

    async def restore(self, snapshot: str | bytes, tasks: Task | Iterable[Task], *, attempt: str = "") -> Episode:
        """Open what `Episode.snapshot` gave. A snapshot holds no solution, so its task must be among `tasks`."""
        saved = snapshots.read(snapshot, self.settings)
        known = map(_checked_task, [tasks] if isinstance(tasks, Task) or not isinstance(tasks, Iterable) else tasks)
        if not (task := next((task for task in known if task.instance_id == saved.task_id), None)):
            raise InputError(f"the snapshot is of task {saved.task_id}; give that task")
        if not self.settings.grader:
            task = task.model_copy(update={"grader": saved.rules["grader"]})
        if not saved.order_from_solution:
            task = task.unordered_unless_said()
        episode = await self.open(
            task, saved.repeat, attempt=attempt, user=snapshots.Remembering(self.user, saved.replies)
        )
        try:
            await episode.catch_up(saved)
        except BaseException:
            await episode.close()
            raise
        return episode

    async def check(self, task: Task) -> list[SolutionError]:
        """What is broken in the task's own solutions and test cases."""
        return (await self._checks.checked(self.as_played(task))).errors

    async def lacks_twins(self, task: Task) -> bool:
        """Whether `strict` judges a phase on the real data alone, and so would pay for copied rows."""
        return (
            self.settings.grader_of(task) == "strict" and (await self._checks.checked(self.as_played(task))).lacks_twins
        )

    async def _check(self, task: Task) -> Checked:
        workspace = await self.workspace(task)
        try:
            return await self.grader_of(task).check_task(workspace, task)
        finally:
            await workspace.close()

    def as_played(self, task: Task) -> Task:
        if _checked_task(task).preprocess_sql and not self.settings.preprocess:
            return task.model_copy(update={"preprocess_sql": ()})
        return task

    async def workspace(self, task: Task, faults: Faults | None = None) -> Workspace:
        database = await self.database(task.selected_database)
        provider = self.library.provider(database.source.engine)
        return Workspace(provider, self.scheduler, database, self.settings, faults)

    async def locate(self, name: str) -> tuple[DataSource, Documentation]:
        self._home.check(asyncio.get_running_loop())
        return await self.library.locate(name)

    async def database(self, name: str) -> Database:
        self._home.check(asyncio.get_running_loop())
        return await self.library.load(name)

    def grader_of(self, task: Task) -> Grader:
        return self.grader(self.settings.grader_of(task))

    def grader(self, name: str) -> Grader:
        if name not in self._graders:
            self._graders[name] = make_grader(name, self.settings, self._compute)
        return self._graders[name]
