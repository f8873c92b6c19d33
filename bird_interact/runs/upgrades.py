"""What earlier releases stored, brought up to date as it is read. Other code need know only today's form."""

from typing import Any

from bird_interact.core.record import Record
from bird_interact.core.task import Task
from bird_interact.prompts import Prompts

DIALOGUE_HASH, UNORDERED_HASH = "dialogue of task:", "order of task:"
# Runs of one format version do not name their release, so it is told by a setting that came with the change.
_HASHED_SINCE = {DIALOGUE_HASH: "split", UNORDERED_HASH: "trust_test_cases"}


def upgraded_record(record: Record) -> Record:
    """The first records hold the request only at the end of their first message."""
    if not record.request and record.turns:
        # Past pydantic, so that a stored record still dumps as it was stored.
        record.__dict__["request"] = record.turns[0].content.partition("\n# Request\n")[2]
    return record


def prompt_hashes(prompts: Prompts) -> dict[str, str]:
    return {f"prompt:{name}": value for name, value in prompts.hashes.items()}


def upgraded_hashes(settings: dict[str, Any], hashes: dict[str, str], others: dict[str, str]) -> dict[str, str]:
    """A run's hashes, to compare with `others`. What its release did not hash counts as unchanged."""
    lacking = tuple(prefix for prefix, setting in _HASHED_SINCE.items() if setting not in settings)
    assumed = {name: value for name, value in others.items() if name.startswith(lacking)}
    return prompt_hashes(Prompts()) | assumed | hashes


def tasks_as_judged(settings: dict[str, Any], tasks: list[Task]) -> list[Task]:
    """A run from before order was taken from the solution goes on without that."""
    return tasks if _HASHED_SINCE[UNORDERED_HASH] in settings else [task.unordered_unless_said() for task in tasks]
