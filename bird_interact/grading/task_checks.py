"""What is broken in each task, remembered unless it may pass, as a timeout may."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from bird_interact.core.record import SolutionError
from bird_interact.core.task import Task
from bird_interact.processes.memo import Memo


class Checked(NamedTuple):
    errors: list[SolutionError]
    lacks_twins: bool = False  # a phase is judged on the real data alone


def may_pass(errors: list[SolutionError]) -> bool:
    return bool(errors) and all(error.may_pass for error in errors)


class TaskChecks:
    def __init__(self, check: Callable[[Task], Awaitable[Checked]]) -> None:
        self._check = check
        self._settled: Memo[Checked] = Memo(20_000, lambda checked: None if may_pass(checked.errors) else 1)
        self._passing_troubles: dict[Task, list[SolutionError]] = {}

    async def checked(self, task: Task) -> Checked:
        checked = await self._settled.get(task, lambda: self._check(task))
        if may_pass(checked.errors):
            self._passing_troubles[task] = checked.errors
        else:
            self._passing_troubles.pop(task, None)
        return checked

    async def last_errors(self, task: Task) -> list[SolutionError]:
        """For the note in a record, which is not worth waiting out a timeout again."""
        return self._passing_troubles.get(task) or (await self.checked(task)).errors
