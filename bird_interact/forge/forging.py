"""From databases to a folder of proven tasks."""

import asyncio
import hashlib
import json
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from bird_interact.audits.tasks import with_those_named
from bird_interact.core.errors import InputError, ModelError
from bird_interact.datasets.documentation import documentation_files
from bird_interact.forge.definitions import Json
from bird_interact.forge.folders import make_folder, write_tasks
from bird_interact.forge.generator import ForgeSettings, Outcome, Survey, TaskGenerator
from bird_interact.forge.harvest import Harvest, Schedule
from bird_interact.forge.journal import Journal, open_journal
from bird_interact.forge.narrowing import Selection, make_narrowed_folder
from bird_interact.forge.profile import FEWEST_ROWS
from bird_interact.forge.saved_queries import SavedQuery
from bird_interact.forge.workers import Generators, open_generators
from bird_interact.runs.runner import Progress
from bird_interact.version import __version__

_MOST_WORKERS = 8
_TASKS_FOR_A_WORKER = 8  # fewer are not worth loading the databases again
_AHEAD = 8  # tasks in hand for each worker, so that none waits for a slow one
_LACKS = (
    f"a task needs a table of {FEWEST_ROWS} rows or more with numbers or dates to be vague about: not ids or codes, "
    "every one a finite number or an ISO date and none stray text, "
    "and with enough different values that a threshold cannot be guessed"
)


@dataclass(frozen=True)
class Sources:
    databases: Sequence[tuple[str, str | None]]  # each with the name to give it, if any
    engine: str | None = None
    selection: Selection = field(default_factory=Selection)
    queries: Sequence[SavedQuery] = ()


async def _copy_databases(sources: Sources, journal: Journal, progress: Progress) -> None:
    progress.begin("Loading databases")
    names, selection = [], sources.selection
    for database, name in sources.databases:
        if selection.include or selection.exclude:
            name = await make_narrowed_folder(database, journal.draft, sources.engine, progress.warn, name, selection)
        else:
            name, _ = await make_folder(database, journal.draft, sources.engine, progress.warn, name)
        file = documentation_files(journal.draft, name)[-1]
        (journal.own_knowledge / f"{name}.jsonl").write_bytes(file.read_bytes())
        file.write_text("")
        names.append(name)
    selection.check_that_all_matched()
    journal.begin(names)


async def _fill(
    generators: Generators, sources: Sources, journal: Journal, harvest: Harvest, count: int, progress: Progress
) -> None:
    """Slots are taken in their order, however many are worked on at once, so that the cores do not change the set."""
    schedule, queries, giving = Schedule(journal.databases), sources.queries, harvest.empty_in_a_row
    slots = (
        slot for slot in schedule.slots(harvest.next_slot) if slot.number < len(queries) or slot.database in giving
    )
    running: deque[tuple[int, str | None, asyncio.Task[Outcome]]] = deque()
    try:
        while harvest.tasks < count and (giving or harvest.next_slot < len(queries)):
            while len(running) < min(_AHEAD * generators.count, count - harvest.tasks + generators.count - 1):
                if not giving and harvest.next_slot + len(running) >= len(queries):
                    break
                if (slot := next(slots)).number < len(queries):
                    on_each = [schedule.on(name, slot.number) for name in journal.databases]
                    database, work = None, generators.call(TaskGenerator.from_saved, queries[slot.number], on_each)
                else:
                    database, work = slot.database, generators.call(TaskGenerator.make, slot, harvest.secrets)
                running.append((slot.number, database, asyncio.create_task(work)))
            number, database, outcome = *running[0][:2], await running[0][2]
            running.popleft()
            if database and database not in giving:
                continue
            line = harvest.line_for(number, database, outcome)
            if not (database or line["task"]):
                line["unused"] = f"{queries[number].place}: {'; '.join(line['flaws'])}"
            journal.append(line)
            harvest.take(line)
            if line["task"]:
                progress.advance(f"{harvest.discarded.total()} discarded")
            elif database and database not in giving:
                progress.warn(
                    f"{database} gives no {'further ' if harvest.counts['databases'][database] else ''}task: {_LACKS}"
                )
    finally:
        for *_, task in running:
            task.cancel()
        await asyncio.gather(*(task for *_, task in running), return_exceptions=True)


def _lines(rows: Iterable[Json]) -> Iterator[str]:
    return (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _write(journal: Journal, surveys: dict[str, Survey], count: int) -> None:
    """A knowledge base gets the entries that a task uses, and those of the team's own that these name."""

    def kept(database: str | None = None) -> Iterator[Json]:
        lines = islice((line for line in journal.slots() if line["task"]), count)
        return (line for line in lines if database in (None, line["task"]["selected_database"]))

    for name, survey in surveys.items():
        phases = (phase for line in kept(name) for phase in (line["task"], line["task"]["follow_up"]))
        used = {str(id) for phase in phases for id in phase["external_knowledge"]}
        used |= {entry.id for entry in with_those_named(survey.own, used)}
        with documentation_files(journal.draft, name)[-1].open("w", encoding="utf-8") as file:
            file.writelines(_lines(entry for id, entry in survey.entries.items() if id in used))
            file.writelines(_lines(entry for line in kept(name) for entry in line["hidden"]))
    write_tasks(journal.draft, _lines(line["task"] for line in kept()))
    journal.finish()


async def forge(sources: Sources, settings: ForgeSettings, count: int, progress: Progress) -> dict[str, Any]:
    """Write `settings.folder`, or go on with it. Returns what was written, and what was discarded and why."""
    queries = [(query.question, query.sql) for query in sources.queries]
    options = settings.seed, settings.levels, settings.is_read_only, settings.model and settings.model.name
    command = __version__, list(sources.databases), sources.engine, sources.selection, queries, options
    with open_journal(settings.folder, hashlib.sha256(ascii(command).encode()).hexdigest()) as journal:
        if not journal.databases:
            await _copy_databases(sources, journal, progress)
        workers = min(os.cpu_count() or 1, _MOST_WORKERS, 1 + count // _TASKS_FOR_A_WORKER)
        own = replace(settings, folder=journal.draft, own_knowledge=journal.own_knowledge)
        try:
            async with open_generators(own, workers) as generators:
                surveys = {name: await generators.call(TaskGenerator.survey, name) for name in journal.databases}
                for name, survey in surveys.items():
                    for warning in survey.warnings if survey.has_material else [f"it gives no task: {_LACKS}"]:
                        progress.warn(f"{name}: {warning}")
                harvest = Harvest({name: 0 for name, survey in surveys.items() if survey.has_material})
                progress.begin("Forging", count)
                for line in journal.slots():
                    if harvest.tasks < count:
                        harvest.take(line)
                        if line["task"]:
                            progress.advance()
                await _fill(generators, sources, journal, harvest, count, progress)
        except ModelError as error:
            raise InputError(f"the model failed: {error}; the same command goes on from the last task") from None
        for unused in harvest.unused_queries:
            progress.warn(f"a saved query is not used: {unused}")
        if not harvest.tasks:
            tried = "".join(f" {number} were discarded as {why}." for why, number in harvest.discarded.most_common(2))
            raise InputError(f"no task could be made: {_LACKS}.{tried}")
        _write(journal, surveys, count)
    return harvest.summary()
