"""What a task must show before it is written. Each check returns why it does not, or None."""

import math
from dataclasses import replace
from functools import cached_property, partial
from random import Random

from bird_interact.agents.teacher import lesson
from bird_interact.audits.constants import unlearnable
from bird_interact.audits.tasks import Auditor
from bird_interact.core.database import Database, Knowledge
from bird_interact.core.errors import SolutionTroubleError
from bird_interact.core.task import Phase, Task
from bird_interact.environment import Environment
from bird_interact.forge import expressions as e
from bird_interact.forge.choices import FEWEST_READINGS
from bird_interact.forge.designs import Design
from bird_interact.forge.plans import Guard, NewFunction, NoPlanError, Query, Saved
from bird_interact.forge.sql_writing import statements
from bird_interact.grading.grader import Grader
from bird_interact.grading.semantic import SemanticGrader
from bird_interact.grading.strict import StrictGrader
from bird_interact.grading.verdicts import Stage, Verdict
from bird_interact.processes.compute import Compute
from bird_interact.sandboxes.workspace import Workspace

_READINGS_TRIED = 3


class _TrialGrader(StrictGrader):
    """Several checks of one task submit its solutions, each in the same state. The first verdict serves for all."""

    def __init__(self, compute: Compute) -> None:
        super().__init__(compute)
        self.verdicts: dict[tuple[Stage, str, str], Verdict] = {}

    async def grade(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        if (key := (stage, phase.solution, sql)) not in self.verdicts:
            self.verdicts[key] = await super().grade(workspace, stage, phase, sql)
        return self.verdicts[key]


class TrialEnvironment(Environment):
    """Its knowledge base is one that is not written yet."""

    knowledge: tuple[Knowledge, ...] = ()

    @cached_property
    def trial_grader(self) -> _TrialGrader:
        return _TrialGrader(self._compute)

    def grader(self, name: str) -> Grader:
        return self.trial_grader if name == "strict" else super().grader(name)

    async def database(self, name: str) -> Database:
        database = await super().database(name)
        return replace(database, docs=replace(database.docs, knowledge=self.knowledge))


async def _asking_is_needless(environment: Environment, design: Design, task: Task, number: int) -> str | None:
    """Other readings must give other results on the real data, so that every grader tells them apart."""
    grader, workspace = environment.grader_of(task), await environment.workspace(task)
    assert isinstance(grader, SemanticGrader)
    dialect, chance, stage = workspace.database.dialect, Random(0), Stage.first(task)
    plan, doubts = (
        (design.follow_up.plan, design.follow_up.answers) if number else (design.first.plan, design.first.answers)
    )
    doubts_with_others, distinct = [doubt for doubt in doubts if doubt.others], 1.0
    # The grader would try a wrong answer again without its rounding.
    unrounded = replace(plan, places=None) if isinstance(plan, Query) else plan

    async def passes(other: e.Expression, doubt: e.Doubt) -> bool:
        sql, phase = "\n;\n".join(statements(e.replaced(unrounded, {doubt: other}), dialect)), task.phases[number]
        if isinstance(plan, Guard | NewFunction):  # these are called and fired only on twins
            return bool(await grader.passing(workspace, stage, phase, [sql]))
        return await grader.passes_on_real_data(workspace, stage, phase, sql)

    try:
        if number and doubts_with_others and not isinstance(design.first.plan, Query):
            stage = stage.next(task, task.solution, await grader.grade(workspace, stage, task, task.solution))
        for doubt in sorted(doubts_with_others, key=lambda doubt: -len(doubt.others)):
            others = chance.sample(doubt.others, min(len(doubt.others), _READINGS_TRIED))
            is_counted = not number and distinct < FEWEST_READINGS  # else one reading that differs will do
            passed = 0
            for other in others:
                if await passes(other, doubt):
                    passed += 1
                elif not is_counted:
                    break
            if passed == len(others):
                return "a vague point gives the same result however it is read"
            distinct *= min(len(doubt.others), len(others) / passed) if passed else 1 + len(doubt.others)
    except NoPlanError:
        return "another reading cannot be written"
    finally:
        await workspace.close()
    is_guessable = not number and distinct < FEWEST_READINGS and not isinstance(plan, Saved)
    return "too few readings differ, so it could be guessed" if is_guessable else None


async def _asking_is_not_enough(environment: Environment, task: Task) -> str | None:
    """Play it as the teacher does, within the budget."""
    database = await environment.database(task.selected_database)
    wanted = {name for phase in task.phases for name in phase.external_knowledge}
    told = [
        task.amb_user_query,
        *(entry.definition for entry in database.docs.visible_knowledge(task) if entry.id in wanted),
    ]
    earned = 0.0  # by the steps, as the episode's record would grade both solutions once more
    async with await environment.open(task) as episode:
        for step in lesson(task, environment.settings, environment.prompts):
            if step.call.name == "submit":
                phase = task.phases[episode.phase]
                points = task.critical_ambiguities if phase is task else phase.user_query_ambiguity.critical_ambiguity
                # The answer on a loose term may bring the definition behind it.
                if not all(point.answer.removeprefix(f"{point.term}: ") in " ".join(told) for point in points):
                    return "the user does not give the answer to a vague point"
                if unlearnable(phase.solution, database.dialect, tuple(told)):
                    return "the solution has a number that nobody is told"
            if step.call.name in ("ask", "submit"):
                seen = await episode.step(step.call)
                told.append(seen.text)
                earned += seen.reward or 0
    return None if math.isclose(earned, 1) else "the solution does not score 1.0"


async def _audit_finds(environment: Environment, task: Task, is_strict: bool) -> str | None:
    for finding in (await Auditor(environment, task).audit(stop_at_first=is_strict)).findings:
        if is_strict:
            return f"validate finds: {finding.check}"
        if finding.severity == "error" or finding.check in ("no_twin", "same_answer"):
            return finding.message
    return None


async def flaw(environment: TrialEnvironment, design: Design, task: Task) -> str | None:
    """The cheapest checks come first. The audit is that of `validate --strict`, or of `validate` for a saved query."""
    is_a_question = isinstance(design.first.plan, Query)  # then its follow-up can be tried before any twin is made
    checks = [
        partial(_asking_is_needless, environment, design, task, 0),
        partial(_audit_finds, environment, task, is_strict=not isinstance(design.first.plan, Saved)),
        partial(_asking_is_not_enough, environment, task),
    ]
    checks.insert(1 if is_a_question else 2, partial(_asking_is_needless, environment, design, task, 1))
    environment.trial_grader.verdicts.clear()
    try:
        for check in checks:
            if found := await check():
                return found
    except SolutionTroubleError as error:
        return str(error)
    return None
