"""A deterministic user that needs no model. It answers only about the ambiguities that a task lists."""

import re

from bird_interact.core.ports import Question
from bird_interact.core.record import Exchange, RejectedReply
from bird_interact.core.replies import UserAction
from bird_interact.core.task import Ambiguity
from bird_interact.prompts import Prompts
from bird_interact.users.guard import objection
from bird_interact.users.matching import best_match, stems


class OfflineUser:
    name = "offline"

    def __init__(self, prompts: Prompts) -> None:
        self._prompts = prompts

    async def answer(self, question: Question) -> Exchange:
        match = best_match(question.text, question.ambiguities)
        action = UserAction("labeled", match.term) if match else UserAction("unanswerable")
        reply = _explain(match, question, self._prompts) if match else self._prompts.render("user/refusal")
        exchange = Exchange(
            phase=question.phase + 1, question=question.text, stage1=str(action), action=str(action), reply=reply
        )
        if reason := objection(reply, question, action):
            exchange.rejected = [RejectedReply(reason=reason, reply=reply)]
            exchange.reply, exchange.fell_back = self._prompts.render("user/refusal"), True
        return exchange


def _explain(ambiguity: Ambiguity, question: Question, prompts: Prompts) -> str:
    """The hidden definition if the term has one, else the sentence of the clear request that bears on it most."""
    entries = [entry for entry in question.hidden_knowledge if entry.id in ambiguity.deleted_knowledge]
    if entries:
        return " ".join(f"{entry.knowledge}: {entry.definition or entry.description}" for entry in entries)
    task = question.task
    if not task.query.strip():
        return prompts.render("user/cannot_explain", term=ambiguity.term)
    term, snippet, already_said = stems(ambiguity.term), stems(ambiguity.sql_snippet), stems(task.amb_user_query)

    def bearing(sentence: str) -> int:
        found = stems(sentence)
        return 2 * len(found & term) + len(found & snippet) + len((found & snippet) - already_said)

    return max(re.split(r"(?<=[.?!])\s+", task.query.strip()), key=bearing)
