"""Which tasks may be trained on."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from bird_interact.core.task import Task
from bird_interact.environment import Environment
from bird_interact.runs.collect import for_each

log = logging.getLogger(__name__)
_WARNINGS = {
    "no_twin": "%d tasks without a twin are left out, as copied rows would be paid",
    "broken": "%d broken tasks are left out; `bird-interact validate` says why",
}


async def unfitness(environment: Environment, task: Task) -> Literal["broken", "no_twin"] | None:
    if environment.settings.mask_broken_tasks and any(not error.may_pass for error in await environment.check(task)):
        return "broken"
    return "no_twin" if await environment.lacks_twins(task) else None


async def openings(environment: Environment, tasks: Sequence[Task]) -> dict[str, str]:
    """The first prompt of each task that is fit, by id and in their order."""
    found: dict[str, str] = {}
    left_out: Counter[str] = Counter()

    async def check(task: Task) -> None:
        if why := await unfitness(environment, task):
            left_out[why] += 1
            return
        async with await environment.open(task) as episode:
            found[task.instance_id] = episode.opening

    await for_each(tasks, check, 2 * (os.cpu_count() or 1))
    for why, count in left_out.items():
        log.warning(_WARNINGS[why], count)
    return {task.instance_id: found[task.instance_id] for task in tasks if task.instance_id in found}
