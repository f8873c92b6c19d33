"""The two-stage user: first decide what a question is about, then word a reply."""

import json
from collections.abc import Callable
from typing import Any

from bird_interact.core.ports import Completion, Model, Question
from bird_interact.core.record import Exchange, RejectedReply
from bird_interact.core.replies import UserAction, names_user_action, user_action
from bird_interact.core.task import Ambiguity
from bird_interact.core.text import shorten
from bird_interact.processes.compute import Compute
from bird_interact.prompts import Prompts
from bird_interact.sql.clauses import clauses
from bird_interact.users.guard import objection
from bird_interact.users.model_calls import STAGE_1_TOKENS, STAGE_2_TOKENS, UserModel
from bird_interact.users.points import askable

_REMEMBERED_EXCHANGES = 4
_TRIES = 2


class ModelUser:
    def __init__(self, model: Model, name: str, prompts: Prompts, compute: Compute, is_guarded: bool = True) -> None:
        self._compute = compute
        self.name = f"model:{name}"
        self._model, self._prompts, self._is_guarded = UserModel(model), prompts, is_guarded

    async def answer(self, question: Question) -> Exchange:
        task, phase = question.task, question.task.phases[question.phase]
        request = task.amb_user_query if question.phase == 0 else phase.query
        found = await self._compute.parse(clauses, phase.solution, question.dialect) or (phase.solution,)
        parts = {str(number): text for number, text in enumerate(found, 1)}
        exchange = Exchange(phase=question.phase + 1, question=question.text, stage1="", action="", reply="")
        exchange.stage1 = await self._call(
            exchange,
            "user/stage_1",
            STAGE_1_TOKENS,
            names_user_action,
            request=request,
            unclear_terms=[{"term": item.term, "sql": item.sql_snippet} for item in _listed(question)],
            parts=parts,
            question=question.text,
        )
        action, relevant = _resolve(user_action(exchange.stage1), question, parts)
        exchange.action = str(action)
        # A user who will refuse is told nothing hidden, and so has nothing to give away.
        hidden = {"what_you_meant": phase.query, "sql": phase.solution, "relevant": relevant} if relevant else {}
        earlier = question.earlier[-_REMEMBERED_EXCHANGES:]
        said = [{"analyst": shorten(item.question, 500), "you": shorten(item.reply, 500)} for item in earlier]
        material = {"what_you_asked": request, **hidden, "said_earlier": said, "decision": str(action)}
        for _ in range(_TRIES):
            exchange.reply = await self._call(
                exchange, "user/stage_2", STAGE_2_TOKENS, bool, **material, question=question.text
            )
            if not self._is_guarded or not (reason := objection(exchange.reply, question, action)):
                return exchange
            exchange.rejected.append(RejectedReply(reason=reason, reply=exchange.reply))
            material["correction"] = self._prompts.render(f"user/correct_{reason}")
        exchange.reply, exchange.fell_back = self._prompts.render("user/refusal"), True
        return exchange

    async def _call(
        self, exchange: Exchange, prompt: str, max_tokens: int, is_whole: Callable[[str], bool], **material: Any
    ) -> str:
        """The model's words, without its thinking. A reply that is cut off or empty is asked for again."""
        content = json.dumps(material, ensure_ascii=False, indent=1)
        messages = [{"role": "system", "content": self._prompts.render(prompt)}, {"role": "user", "content": content}]

        def is_answer(completion: Completion, was_cut_off: bool) -> bool:
            # After a cut, a reply that decides nothing would pass the outage off as a refusal.
            is_usable = bool(completion.text) and not completion.reply.cut_off
            return is_usable and (is_whole(completion.text) or not was_cut_off)

        return (await self._model.ask(exchange, messages, max_tokens, is_answer)).text


def _listed(question: Question) -> list[Ambiguity]:
    """A follow-up's own clauses settle phase 1's terms, as in the benchmark, unless those carry their answers."""
    return [item for item in askable(question) if item.answer or item in question.ambiguities]


def _resolve(action: UserAction, question: Question, parts: dict[str, str]) -> tuple[UserAction, list[Any]]:
    """The material that an action points to. An action that points to nothing is unanswerable."""
    subject = action.subject.casefold()
    relevant: list[Any] = []
    if action.kind == "labeled":
        for item in _listed(question):
            if item.term.casefold() == subject:
                action = UserAction("labeled", item.term)
                relevant += [item.answer] if item.answer else []
                relevant.append(item.sql_snippet or item.term)
                relevant += [entry.shown() for entry in question.hidden_knowledge if entry.id in item.deleted_knowledge]
    elif action.kind == "unlabeled" and subject:
        quoted = [text for text in parts.values() if text.casefold().startswith(subject)]
        relevant = [parts[subject]] if subject in parts else list(quoted)
    return (action, relevant) if relevant else (UserAction("unanswerable"), [])
