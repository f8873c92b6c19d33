"""What a task must show before it is written. Each check returns why it does not, or None."""

from dataclasses import replace
from random import Random

from bird_interact.audits.constants import unlearnable
from bird_interact.audits.tasks import Auditor
from bird_interact.core.actions import ToolCall
from bird_interact.core.database import Database, Knowledge
from bird_interact.core.task import Task
from bird_interact.environment import Environment
from bird_interact.forge import plans as p
from bird_interact.forge.planner import FEWEST_READINGS, Design
from bird_interact.forge.sql_writing import statements
from bird_interact.forge.writing import Candidate
from bird_interact.grading.semantic import SemanticGrader
from bird_interact.grading.verdicts import Stage

_READINGS_TRIED = 3


class TrialEnvironment(Environment):
    """Its knowledge base has entries that are not written yet."""

    unwritten: tuple[Knowledge, ...] = ()

    async def database(self, name: str) -> Database:
        database = await super().database(name)
        return replace(database, docs=replace(database.docs, knowledge=database.docs.knowledge + self.unwritten))


async def _asking_is_needless(environment: Environment, design: Design, task: Task) -> str | None:
    """Other readings must give other results on the real data, so that every grader tells them apart."""
    grader, workspace = environment.grader_of(task), await environment.workspace(task)
    assert isinstance(grader, SemanticGrader)
    dialect, chance, stage = workspace.database.dialect, Random(0), Stage.first(task)
    try:
        for number, plan in enumerate((design.plan, design.follow_up.plan)):
            phase, distinct = task.phases[number], 1.0
            points = [point for point in p.vague_points(plan) if not number or point not in p.vague_points(design.plan)]
            for point in points:
                others = chance.sample(point.others, min(len(point.others), _READINGS_TRIED))
                sqls = ["\n;\n".join(statements(p.read_as(plan, point, other), dialect)) for other in others]
                refused = [not await grader.passes_on_real_data(workspace, stage, phase, sql) for sql in sqls]
                if not any(refused):
                    return "a vague point gives the same result however it is read"
                distinct *= (
                    1 + len(point.others)
                    if all(refused)
                    else min(len(point.others), len(refused) / refused.count(False))
                )
            if not number and distinct < FEWEST_READINGS:
                return "too few readings differ, so it could be guessed"
    finally:
        await workspace.close()
    return None


async def _asking_is_not_enough(environment: Environment, task: Task) -> str | None:
    """Play it: ask about each vague point and submit, within the budget, after a look at schema and knowledge."""
    database = await environment.database(task.selected_database)
    told = [
        task.amb_user_query,
        *(entry.definition for entry in database.docs.visible_knowledge(task) if entry.id in task.external_knowledge),
    ]
    async with await environment.open(task) as episode:
        for tool in ("get_schema", "get_all_knowledge_definitions"):
            await episode.step(ToolCall(tool))
        for phase in task.phases:
            for point in task.critical_ambiguities if phase is task else phase.user_query_ambiguity.critical_ambiguity:
                reply = await episode.step(ToolCall("ask", {"question": f'What do you mean by "{point.term}"?'}))
                if point.answer not in reply.text:
                    return "the user does not give the answer to a vague point"
                told.append(point.answer)
            if unlearnable(phase.solution, database.dialect, tuple(told)):
                return "the solution has a number that nobody is told"
            told.append((await episode.step(ToolCall("submit", {"sql": phase.solution}))).text)
        record = await episode.finish()
    return None if record.reward == 1 else "the solution does not score 1.0"


async def flaw(
    environment: TrialEnvironment, design: Design, candidate: Candidate, glossary: list[Knowledge]
) -> str | None:
    """The cheapest checks come first. The audit is that of `validate --grader strict --strict`."""
    environment.unwritten = (*glossary, *candidate.hidden)
    task = Task.model_validate(candidate.row)
    if found := await _asking_is_needless(environment, design, task):
        return found
    audit = await Auditor(environment, task).audit(stop_at_first=True)
    if audit.findings:
        return f"validate finds: {audit.findings[0].check}"
    return await _asking_is_not_enough(environment, task)
