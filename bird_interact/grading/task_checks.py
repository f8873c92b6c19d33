"""What is broken in each task, remembered unless it may pass, as a timeout may."""

from collections.abc import Awaitable, Callable

from bird_interact.core.record import SolutionError
from bird_interact.core.task import Task
from bird_interact.processes.memo import Memo


def may_pass(errors: list[SolutionError]) -> bool:
    return bool(errors) and all(error.may_pass for error in errors)


class TaskChecks:
    def __init__(self, check: Callable[[Task], Awaitable[list[SolutionError]]]) -> None:
        self._check = check
        self._settled: Memo[list[SolutionError]] = Memo(20_000, lambda errors: None if may_pass(errors) else 1)
        self._passing_troubles: dict[Task, list[SolutionError]] = {}

    async def errors(self, task: Task) -> list[SolutionError]:
        errors = await self._settled.get(task, lambda: self._check(task))
        if may_pass(errors):
            self._passing_troubles[task] = errors
        else:
            self._passing_troubles.pop(task, None)
        return errors

    async def last_errors(self, task: Task) -> list[SolutionError]:
        """For the note in a record, which is not worth waiting out a timeout again."""
        return self._passing_troubles.get(task) or await self.errors(task)
