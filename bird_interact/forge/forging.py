"""From databases to a folder of proven tasks."""

import asyncio
import json
import os
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bird_interact.core.database import Knowledge
from bird_interact.core.errors import InputError, ModelError
from bird_interact.datasets.documentation import documentation_files
from bird_interact.datasets.files import read_objects
from bird_interact.datasets.new_folders import new_folder
from bird_interact.forge.folders import make_folder, write_tasks
from bird_interact.forge.generator import ForgeSettings, Outcome, TaskGenerator
from bird_interact.forge.profile import FEWEST_ROWS
from bird_interact.forge.workers import Generators, open_generators
from bird_interact.forge.writing import Candidate
from bird_interact.runs.runner import Progress

FORMAT_VERSION = 1

_MOST_WORKERS = 8
_TASKS_FOR_A_WORKER = 20  # fewer are not worth loading the databases again
_AHEAD = 3  # tasks in hand for each worker
_PATIENCE = 40  # tries in a row that give a database no task
_ONE_TEST_TASK_IN = 5
_NO_PLAN = "no plan could be drawn"
_LACKS = (
    f"a task needs a table of {FEWEST_ROWS} rows or more with numbers or dates to be vague about: not ids or codes, "
    "every one a finite number or an ISO date and none stray text, "
    "and with enough different values that a threshold cannot be guessed"
)


@dataclass
class Harvest:
    rows: list[dict[str, Any]] = field(default_factory=list)
    knowledge: dict[str, list[Knowledge]] = field(default_factory=dict)
    discarded: Counter[str] = field(default_factory=Counter)
    model_notes: Counter[str] = field(default_factory=Counter)
    _secrets: set[str] = field(default_factory=set)  # first solutions and hidden definitions
    _splits: dict[str, str] = field(default_factory=dict)  # of every solution
    _tests: int = 0

    def take(self, outcome: Outcome) -> bool:
        self.model_notes.update(outcome.notes)
        flaw = self._add(outcome.candidate) if outcome.candidate else outcome.flaw or _NO_PLAN
        self.discarded.update([flaw] if flaw else [])
        return flaw is None

    def _add(self, candidate: Candidate) -> str | None:
        row = candidate.row
        first, later = (";".join(phase["sol_sql"]) for phase in (row, row["follow_up"]))
        secrets = {first, *(entry.definition for entry in candidate.hidden)}
        if not secrets.isdisjoint(self._secrets) or first in self._splits or later in self._secrets:
            return "another task has its solution or its hidden definition"
        # Follow-ups after different writes may read alike, and then stay on one side.
        is_test = (self._tests + 1) * _ONE_TEST_TASK_IN <= len(self.rows) + 1
        split = self._splits[first] = self._splits.setdefault(later, "test" if is_test else "train")
        self._tests += split == "test"
        self._secrets |= secrets
        self.rows.append(row | {"split": split, "format_version": FORMAT_VERSION})
        self.knowledge[row["selected_database"]] += candidate.hidden
        return None

    def summary(self) -> dict[str, Any]:
        fields = {"databases": "selected_database", "splits": "split", "tiers": "difficulty_tier", "kinds": "kind"}
        counts = {name: dict(sorted(Counter(row[key] for row in self.rows).items())) for name, key in fields.items()}
        return {
            "tasks": len(self.rows),
            **counts,
            "discarded": dict(self.discarded.most_common()),
            "model": dict(self.model_notes),
        }


async def _harvest(generators: Generators, names: list[str], count: int, progress: Progress) -> Harvest:
    harvest, idle = Harvest(), {}
    for name in names:
        harvest.knowledge[name], has_material = await generators.call(TaskGenerator.survey, name)
        if has_material:
            idle[name] = 0
        else:
            progress.warn(f"{name} gives no task: {_LACKS}")
    progress.begin("Forging", count)
    # Tries are taken in their order, however many run at once, so that the cores do not change what is written.
    turns = ((name, number) for number in range(2**62) for name in names)
    running: deque[tuple[str, asyncio.Task[Outcome]]] = deque()
    try:
        while idle and len(harvest.rows) < count:
            while len(running) < min(_AHEAD * generators.count, count - len(harvest.rows) + generators.count - 1):
                if (turn := next(turns))[0] in idle:
                    running.append((turn[0], asyncio.create_task(generators.call(TaskGenerator.make, *turn))))
            name, outcome = running[0][0], await running[0][1]
            running.popleft()
            if name in idle and harvest.take(outcome):
                idle[name] = 0
                progress.advance(f"{harvest.discarded.total()} discarded")
            elif name in idle:
                idle[name] += 1
                if idle[name] == _PATIENCE:
                    del idle[name]
                    made = sum(row["selected_database"] == name for row in harvest.rows)
                    progress.warn(f"{name} gives no {'further ' if made else ''}task: {_LACKS}")
    finally:
        for _, task in running:
            task.cancel()
        await asyncio.gather(*(task for _, task in running), return_exceptions=True)
    return harvest


def _write(folder: Path, harvest: Harvest) -> None:
    def lines(rows: Sequence[object]) -> str:
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)

    write_tasks(folder, lines(harvest.rows))
    for name, entries in harvest.knowledge.items():
        file = documentation_files(folder, name)[-1]
        earlier = [row for _, row in read_objects(file)] if file.exists() else []
        added = [entry.shown() | ({"hidden": True} if entry.hidden else {}) for entry in entries]
        file.write_text(lines([*earlier, *added]), "utf-8")


async def forge(
    databases: Sequence[tuple[str, str | None]],
    settings: ForgeSettings,
    count: int,
    engine: str | None,
    progress: Progress,
) -> dict[str, Any]:
    """Write `settings.folder`, whole or not at all. Each database comes with the name to give it, if any.

    Returns what was written, and what was discarded and why.
    """
    with new_folder(settings.folder) as draft:
        progress.begin("Loading databases")
        names = [(await make_folder(database, draft, engine, progress.warn, name))[0] for database, name in databases]
        workers = min(os.cpu_count() or 1, _MOST_WORKERS, 1 + count // _TASKS_FOR_A_WORKER)
        try:
            async with open_generators(replace(settings, folder=draft), workers) as generators:
                harvest = await _harvest(generators, names, count, progress)
        except ModelError as error:
            raise InputError(f"the model failed, so nothing was written: {error}") from None
        if not harvest.rows:
            tried = "".join(f" {number} were discarded as {why}." for why, number in harvest.discarded.most_common(2))
            raise InputError(f"no task could be made: {_LACKS}.{tried}")
        _write(draft, harvest)
    return harvest.summary()
