"""The tasks that are kept, and the slots that are to be filled next. It holds no task, only a few bytes for each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from bird_interact.forge.definitions import Json
from bird_interact.forge.generator import TAKEN, Outcome, Slot
from bird_interact.forge.writing import Candidate

_ONE_TEST_TASK_IN = 5
_DATABASES_TO_HOLD_ONE_OUT = 3
_PATIENCE = 8  # slots in a row that a database leaves empty
_COUNTED = {
    "databases": "selected_database",
    "splits": "split",
    "tiers": "difficulty_tier",
    "levels": "level",
    "kinds": "kind",
}


class Schedule:
    """Every fifth slot is the test split's. Of three databases or more, the last fifth are its own."""

    def __init__(self, databases: list[str]) -> None:
        held_out = max(1, len(databases) // _ONE_TEST_TASK_IN) if len(databases) >= _DATABASES_TO_HOLD_ONE_OUT else 0
        self.databases, self._held_out = databases, databases[len(databases) - held_out :]

    def _split(self, number: int) -> str:
        return "test" if (number + 1) % _ONE_TEST_TASK_IN == 0 else "train"

    def slot(self, number: int) -> Slot:
        split, tests = self._split(number), number // _ONE_TEST_TASK_IN
        if not self._held_out:
            return Slot(number, self.databases[number % len(self.databases)], split)
        if split == "test":
            return Slot(number, self._held_out[tests % len(self._held_out)], split)
        return Slot(number, self.databases[(number - tests) % (len(self.databases) - len(self._held_out))], split)

    def on(self, database: str, number: int) -> Slot:
        split = "test" if database in self._held_out else "train" if self._held_out else self._split(number)
        return Slot(number, database, split)

    def slots(self, first: int) -> Iterator[Slot]:
        return map(self.slot, count(first))


@dataclass
class Harvest:
    empty_in_a_row: dict[str, int]  # of the databases that still give tasks
    tasks: int = 0
    next_slot: int = 0
    counts: dict[str, Counter[Any]] = field(default_factory=lambda: {name: Counter() for name in _COUNTED})
    discarded: Counter[str] = field(default_factory=Counter)
    model_notes: Counter[str] = field(default_factory=Counter)
    unused_queries: list[str] = field(default_factory=list)
    secrets: set[bytes] = field(default_factory=set)
    _splits: dict[bytes, str] = field(default_factory=dict)  # of every solution

    def line_for(self, number: int, database: str | None, outcome: Outcome) -> Json:
        """For the journal. A saved query has no `database` of its own."""
        made, flaws, notes = outcome.candidate, list(outcome.flaws), outcome.notes
        # A generator stops at a draft that is taken, but it cannot know of the tasks that were made meanwhile.
        taken = [at for at, secrets in enumerate(outcome.drafted) if not self.secrets.isdisjoint(secrets)]
        if taken:
            made, flaws, notes = None, [*flaws[: taken[0]], TAKEN], []
        elif made:
            (first, later), split = made.solutions, made.row["split"]
            is_taken = not self.secrets.isdisjoint(made.secrets) or first in self._splits
            if is_taken or later in self.secrets or self._splits.get(later, split) != split:
                made, flaws = None, [*flaws, TAKEN]
        task, hidden = (made.row, made.hidden) if made else (None, ())
        return {
            "slot": number,
            "database": database,
            "task": task,
            "hidden": hidden,
            "flaws": flaws,
            "notes": notes,
        }

    def take(self, line: Json) -> None:
        row, database = line["task"], line["database"]
        self.next_slot = line["slot"] + 1
        self.model_notes.update(line["notes"])
        if database:
            self.discarded.update(line["flaws"])
            self.empty_in_a_row[database] = 0 if row else self.empty_in_a_row[database] + 1
            if self.empty_in_a_row[database] == _PATIENCE:
                del self.empty_in_a_row[database]
        elif not row:
            self.unused_queries.append(line["unused"])
        if row:
            self.tasks += 1
            made = Candidate(row, line["hidden"])
            self.secrets |= made.secrets
            self._splits |= dict.fromkeys(made.solutions, row["split"])
            for name, key in _COUNTED.items():
                self.counts[name][row[key]] += 1

    def summary(self) -> dict[str, Any]:
        return {
            "tasks": self.tasks,
            **{name: dict(sorted(counts.items())) for name, counts in self.counts.items()},
            "discarded": dict(self.discarded.most_common()),
            "unused_queries": self.unused_queries,
            "model": dict(self.model_notes),
        }
