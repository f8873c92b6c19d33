"""Auditing tasks: can their rewards be trusted?"""

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from bird_interact.audits.constants import unlearnable
from bird_interact.audits.spelling import misspelt_fields
from bird_interact.core.database import Database, Knowledge
from bird_interact.core.errors import TooHeavyError
from bird_interact.core.ports import Session
from bird_interact.core.task import Phase, Task
from bird_interact.datasets.tasks import load_tasks, rows_as_written
from bird_interact.environment import Environment
from bird_interact.grading.compare.accepted_results import has_open_ties
from bird_interact.grading.semantic import SemanticGrader
from bird_interact.grading.verdicts import Stage
from bird_interact.runs.collect import for_each
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.preflight import load_databases
from bird_interact.runs.runner import Progress
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import is_volatile_history, mentions
from bird_interact.sql.mutants import Mutant, contested_edges, mutants
from bird_interact.users.leaks import reveals

_AT_ONCE = 4


@dataclass(frozen=True)
class Finding:
    phase: int
    check: str
    severity: Literal["error", "warning"]  # an error makes the task unsound
    message: str


@dataclass
class Audit:
    task_id: str
    grader: str
    findings: list[Finding] = field(default_factory=list)
    mutants: int = 0

    def report(self, phase: int, prefix: str, check: str, is_error: bool, message: str) -> None:
        self.findings.append(Finding(phase, check, "error" if is_error else "warning", prefix + message))

    def sound(self, strict: bool) -> bool:
        return not any(strict or finding.severity == "error" for finding in self.findings)


class Auditor:
    def __init__(self, environment: Environment, task: Task) -> None:
        self._environment, self._task = environment, environment.as_played(task)
        self._grader_name, self._grader = environment.settings.grader_of(task), environment.grader_of(task)
        grader = self._grader
        self._solutions = (grader if isinstance(grader, SemanticGrader) else SemanticGrader(grader.compute)).solutions

    async def audit(self, stop_at_first: bool = False) -> Audit:
        """With `stop_at_first`, no phase runs after a finding, and so the task is not first checked as a whole."""
        audit, task = Audit(self._task.instance_id, self._grader_name), self._task
        workspace, stage = await self._environment.workspace(task), Stage.first(task)
        leaks = _hidden_knowledge(task, workspace)
        errors = [] if stop_at_first else await self._environment.check(task)
        audit.findings += [Finding(error.phase, error.kind, "error", error.message) for error in errors] + leaks
        try:
            for number, phase in enumerate(task.phases, 1):
                if any(error.phase <= number for error in errors) or (stop_at_first and audit.findings):
                    break
                variants = self._grader.variants(phase, workspace.database.dialect)
                verdicts = [await self._grader.grade(workspace, stage, each, each.solution) for each in variants]
                if not all(verdict.passed for verdict in verdicts):
                    check, message = "repeatable", "the solution passed once, then failed"
                    if stop_at_first:
                        check = "solution" if any(verdict.error for verdict in verdicts) else "rejected"
                        message = "the solution fails as its own answer"
                    audit.report(number, "", check, True, message)
                    break
                for other, (variant, verdict) in enumerate(zip(variants, verdicts, strict=True)):
                    prefix = f"other solution {other}: " if other else ""
                    report = partial(audit.report, number, prefix)
                    if verdict.lacks_twins:
                        message = "no twin decides the solution, so answers are judged on the real data alone"
                        report("no_twin", False, message)
                    audit.mutants += await self._audit_solution(report, workspace, stage, variant)
                audit.findings += await self._unlearnable_constants(task, number, workspace.database)
                if number > 1 and (await self._grader.grade(workspace, stage, phase, task.solution)).passed:
                    audit.report(number, "", "same_answer", False, "the answer to phase 1 passes the follow-up too")
                stage = stage.next(phase, phase.solution, verdicts[0])
        finally:
            await workspace.close()
        return audit

    async def _unlearnable_constants(self, task: Task, number: int, database: Database) -> list[Finding]:
        phases, docs = task.phases[:number], database.docs
        told = [task.amb_user_query, *(phase.query for phase in phases)]
        if not task.query:  # a snippet is cut from the solution, so it counts only where the user has nothing else
            told += [item.sql_snippet for item in task.ambiguities]
        told += [item.answer for phase in phases for item in phase.user_query_ambiguity.critical_ambiguity]
        told += [item.answer for item in task.ambiguities]
        told += [earlier.solution for earlier in phases[:-1]]  # reported there, if at all
        # A knowledge base holds most small numbers somewhere, so only the entries that the task builds on count.
        wanted = {name for phase in phases for name in phase.external_knowledge}
        entries = with_those_named(docs.knowledge, wanted) if wanted else docs.knowledge
        told += [f"{entry.description} {entry.definition}" for entry in (*entries, *docs.hidden_knowledge(task))]
        solution, dialect = phases[-1].solution, database.dialect
        numbers = await self._grader.compute.parse(unlearnable, solution, dialect, tuple(told))
        if not numbers:
            return []
        message = f"the solution needs {', '.join(numbers)}, which neither the request nor the knowledge gives"
        return [Finding(number, "unlearnable_constant", "warning", message)]

    async def _audit_solution(
        self, report: Callable[[str, bool, str], None], workspace: Workspace, stage: Stage, phase: Phase
    ) -> int:
        """Returns how many mutants were tried."""
        database, compute = workspace.database, self._grader.compute

        async def passes(sql: str) -> bool:
            return bool(await self._grader.passing(workspace, stage, phase, [sql]))

        width = int(phase.judged_by_tests)  # 0 if the solution returns no table
        if not phase.judged_by_tests:
            solution = (await self._solutions.expect(workspace, stage.solution, phase)).value
            official = self._grader_name == "official"
            for reading in solution.readings[:1]:
                width = len(reading.result.columns or ())
                with contextlib.suppress(TooHeavyError):
                    if await compute.on_rows(reading.results, has_open_ties, reading, phase.conditions):
                        message = "rows tie under the ORDER BY or LIMIT; the official grader does not allow for that"
                        report("open_ties", official, message)
            if solution.has_inner_ties:
                message = "rows tie at an inner LIMIT; our graders allow for the first and the last of them"
                report("open_ties", official, message)
        if is_volatile_history(phase.sol_sql, database):
            report("repeatable", not phase.judged_by_tests, "the solution depends on the clock or on chance")
        # To a Management task, `SELECT 1` is doing nothing.
        no_rows = [f"SELECT {', '.join(['NULL'] * width)} WHERE 1 = 0"] if width else []
        for sql in ("SELECT 1", *no_rows):
            if await passes(sql):
                report("trivial_answer", True, f"`{sql}` passes")
                break
        for rival in await compute.parse(contested_edges, phase.solution, database.dialect, phase.request) or ():
            report("contested_edge", False, f'the request says "{rival.kind}", and the solution {rival.place}')
        found = await compute.parse(mutants, phase.solution, database.dialect) or []
        tried = [mutant for mutant in found if not await _is_same_join(mutant, workspace, stage)]
        survivors = await self._grader.passing(workspace, stage, phase, [mutant.sql for mutant in tried])
        for mutant in tried:
            if mutant.sql in survivors:
                report("mutant", False, f"{mutant.kind} survives: {mutant.place}")
        return len(tried)


def with_those_named(knowledge: tuple[Knowledge, ...], ids: set[str]) -> list[Knowledge]:
    """The entries with these ids, and those that their definitions name, by name or abbreviation, and so on."""
    chosen = [entry for entry in knowledge if entry.id in ids]
    for entry in chosen:  # which grows
        for other in knowledge:
            names = [half.strip() for half in re.split(r"[()]", other.knowledge) if half.strip()]
            if any(mentions(entry.definition, name) for name in names) and other not in chosen:
                chosen.append(other)
    return chosen


async def audit_tasks(settings: RunSettings, progress: Progress) -> list[Audit]:
    tasks = load_tasks(settings.tasks, settings.gold, settings.selected(), settings.split)
    rows = rows_as_written(settings.tasks, settings.gold)
    audits: dict[str, Audit] = {}
    async with Environment(settings.database_folder, settings.without_user_model()) as environment:
        await load_databases(environment, tasks, progress.warn)
        progress.begin("Auditing tasks", len(tasks))

        async def one(task: Task) -> None:
            audits[task.instance_id] = await Auditor(environment, task).audit()
            audits[task.instance_id].findings += [
                Finding(1, "misspelt_field", "warning", f"{slip} is ignored; did you mean {meant}?")
                for slip, meant in dict(misspelt_fields(rows[task.instance_id])).items()
            ]
            progress.advance()

        await for_each(tasks, one, _AT_ONCE)
    return [audits[task.instance_id] for task in tasks]


async def _is_same_join(mutant: Mutant, workspace: Workspace, stage: Stage) -> bool:
    async def compare(session: Session) -> bool:
        before, after = [await session.run(sql) for sql in mutant.row_counts or ()]
        return before.error is None and list(before.rows) == list(after.rows)

    return bool(mutant.row_counts) and await workspace.use(stage.answer, lambda sandbox: sandbox.trial(compare))


def _hidden_knowledge(task: Task, workspace: Workspace) -> list[Finding]:
    database, docs = workspace.database, workspace.database.docs
    hidden = docs.hidden_knowledge(task)
    absent = {name for item in task.knowledge_ambiguity for name in item.deleted_knowledge} - {
        entry.id for entry in hidden
    }
    messages = [f"the knowledge base has no entry {name} to hide" for name in sorted(absent)]
    shown = [("the request", task.amb_user_query)]
    shown += [
        (f'the entry "{entry.knowledge}"', f"{entry.description} {entry.definition}")
        for entry in docs.visible_knowledge(task)
    ]
    shown += [(f"the meaning of {key}", json.dumps(meaning)) for key, meaning in docs.meanings.items()]
    shown += [("the schema", line) for line in database.schema.splitlines()]
    for entry in hidden:
        if place := next((place for place, text in shown if reveals(text, entry, closely=True)), None):
            messages.append(f'"{entry.knowledge}" is given away by {place}')
    return [Finding(1, "hidden_knowledge", "error", message) for message in messages]
