"""Twins vouch for an answer that lacks a requested condition only if that condition decides something on them."""

from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import is_refuted
from bird_interact.grading.twins.making import Case, TwinMaker, Twins
from bird_interact.grading.writes.filling import with_what_it_uses
from bird_interact.processes.compute import Compute
from bird_interact.sql.lexer import first_word, split
from bird_interact.sql.omissions import omitted, requested_conditions, without_each


async def untried_omission(
    compute: Compute, maker: TwinMaker, case: Case, twins: Twins, own: list[Draft], sql: str
) -> str | None:
    """A condition that the answer lacks, and that the solution could lack too for all that the twins show.

    `own` are those that were made for this answer.
    """
    database, solution = case.workspace.database, case.phase.solution
    if sql == solution or not (twins.chosen.is_varied or twins.chosen.unmet_rule):
        return None
    tried = solution
    if case.phase.category == "Management":  # the rows that it returns are examined apart, if they count
        tried = "\n;".join(each for each in split(solution, database.dialect) if first_word(each) != "select")
    if not (conditions := await compute.parse(requested_conditions, tried, case.requests, database.dialect)):
        return None
    whole = with_what_it_uses(database.facts.catalog, "\n;".join((*case.stage.answer.history, sql)))
    pinned = {row.cells for draft in twins.drafts for row in draft.rows if row.is_pinned}
    named = [[str(cell) for cell in cells if cell] for cells in pinned]
    if not (lacked := await compute.on_text(omitted, whole, conditions, named, database.dialect)):
        return None
    examiner = maker.examiner(case.tasks_own, twins, False, is_answers=False)
    for mutant in await compute.parse(without_each, solution, tuple(lacked), database.dialect) or ():
        if mutant.sql not in twins.chosen.refuted and not await is_refuted(examiner, twins.drafts + own, mutant.sql):
            return mutant.place
    return None
