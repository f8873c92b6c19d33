"""What a simulated user's reply may not do."""

from bird_interact.core.ports import Question
from bird_interact.core.replies import UserAction
from bird_interact.users import leaks
from bird_interact.users.matching import names_term


def objection(reply: str, question: Question, action: UserAction) -> str | None:
    """What is wrong with a reply, or None. Each reason has a prompt, `user/correct_<reason>`."""
    solutions = [phase.solution for phase in question.task.phases]
    if any(leaks.shows_sql(reply, solution, question.engine) for solution in solutions):
        return "sql"
    pointed_at = [item for item in question.ambiguities if action == UserAction("labeled", item.term)]
    for entry in question.hidden_knowledge:
        asked = any(entry.id in item.deleted_knowledge for item in pointed_at) or names_term(
            question.text, entry.knowledge
        )
        if not asked and leaks.reveals(reply, entry):
            return "hidden_knowledge"
    if leaks.calls_a_fraction_a_percentage(reply, solutions[question.phase], question.engine):
        return "fraction_as_percentage"
    return None
