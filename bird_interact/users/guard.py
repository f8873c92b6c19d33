"""What a simulated user's reply may not do."""

from bird_interact.core.ports import Question
from bird_interact.core.replies import UserAction
from bird_interact.users import leaks
from bird_interact.users.matching import names_term
from bird_interact.users.points import askable


def objection(reply: str, question: Question, action: UserAction) -> str | None:
    """What is wrong with a reply, or None. Each reason has a prompt, `user/correct_<reason>`."""
    solutions = [phase.solution for phase in question.task.phases]
    term = action.subject.casefold() if action.kind == "labeled" else None
    pointed_at = [item for item in askable(question) if item.term.casefold() == term]
    # The task's author chose these words for this very question, so only real SQL is held against them.
    answers = [item.answer for item in pointed_at if item.answer.strip()]
    for answer in answers:
        if answer in reply and any(leaks.is_sql(answer, solution, question.dialect) for solution in solutions):
            return "sql"
        reply = reply.replace(answer, " ")
    if not reply.strip():
        return None
    if any(leaks.shows_sql(reply, solution, question.dialect) for solution in solutions):
        return "sql"
    for entry in question.hidden_knowledge:
        if not leaks.reveals(reply, entry) or any(entry.id in item.deleted_knowledge for item in pointed_at):
            continue
        if not (names_term(question.text, entry.knowledge) or any(leaks.reveals(text, entry) for text in answers)):
            return "hidden_knowledge"
    if leaks.calls_a_fraction_a_percentage(reply, solutions[question.phase], question.dialect):
        return "fraction_as_percentage"
    return None
