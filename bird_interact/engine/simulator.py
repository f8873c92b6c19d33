"""The two-stage user: first decide what a question is about, then word a reply."""

import json
from functools import lru_cache
from typing import Any

from sqlglot import exp

from bird_interact.core.database import EngineName
from bird_interact.core.errors import ModelError, UserSimulatorError
from bird_interact.core.ports import Completion, Model, Question
from bird_interact.core.record import Exchange, RejectedReply
from bird_interact.core.replies import UserAction, user_action, without_thinking
from bird_interact.core.rewrite import parse
from bird_interact.core.sql import split
from bird_interact.core.text import shorten
from bird_interact.engine import prompts
from bird_interact.engine.reply_guard import CORRECTIONS, objection

_STAGE_1_TOKENS = 500
_STAGE_2_TOKENS = 1024
_REMEMBERED_EXCHANGES = 4
_TRIES = 2


@lru_cache(maxsize=1024)
def clauses(solution: str, engine: EngineName) -> tuple[str, ...]:
    """The solution cut into clauses. A statement that holds no query, or does not parse, is one clause."""
    found: list[str] = []
    for statement in split(solution, engine):
        tree = parse(statement, engine)
        if not isinstance(tree, exp.Query):
            found.append(statement.strip())
            continue
        for select in tree.find_all(exp.Select):
            found.append("SELECT " + ", ".join(column.sql(engine, comments=False) for column in select.expressions))
            kinds = (exp.From, exp.Join, exp.Where, exp.Group, exp.Having, exp.Order, exp.Limit)
            parts = [child for child in select.iter_expressions() if isinstance(child, kinds)]
            found += [part.sql(engine, comments=False).strip() for part in parts]
    return tuple(found)


class ModelUser:
    def __init__(self, model: Model, name: str) -> None:
        self.name = f"model:{name}"
        self._model = model

    async def answer(self, question: Question) -> Exchange:
        task, phase = question.task, question.task.phases[question.phase]
        request = task.amb_user_query if question.phase == 0 else phase.query
        parts = {str(number): text for number, text in enumerate(clauses(phase.solution, question.engine), 1)}
        first = await self._call(
            prompts.USER_STAGE_1,
            _STAGE_1_TOKENS,
            request=request,
            unclear_terms=[{"term": item.term, "sql": item.sql_snippet} for item in question.ambiguities],
            parts=parts,
            question=question.text,
        )
        action, relevant = _resolve(user_action(first.text), question, parts)
        # A user who will refuse is told nothing hidden, and so has nothing to give away.
        hidden = {"what_you_meant": phase.query, "sql": phase.solution, "relevant": relevant} if relevant else {}
        earlier = question.earlier[-_REMEMBERED_EXCHANGES:]
        said = [{"analyst": shorten(item.question, 500), "you": shorten(item.reply, 500)} for item in earlier]
        material = {"what_you_asked": request, **hidden, "said_earlier": said, "decision": str(action)}
        exchange = Exchange(
            phase=question.phase + 1,
            question=question.text,
            stage1=first.text,
            action=str(action),
            reply="",
            usage=first.usage,
        )
        for _ in range(_TRIES):
            second = await self._call(prompts.USER_STAGE_2, _STAGE_2_TOKENS, **material, question=question.text)
            exchange.usage += second.usage
            exchange.reply = without_thinking(second.text)
            if not (reason := objection(exchange.reply, question, action)):
                return exchange
            exchange.rejected.append(RejectedReply(reason=reason, reply=exchange.reply))
            material["correction"] = CORRECTIONS[reason]
        exchange.reply, exchange.fell_back = prompts.REFUSAL, True
        return exchange

    async def _call(self, instructions: str, max_tokens: int, **material: Any) -> Completion:
        content = json.dumps(material, ensure_ascii=False, indent=1)
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": content}]
        try:
            completion = await self._model.complete(messages, max_tokens=max_tokens)
        except ModelError as error:
            raise UserSimulatorError(f"the user model failed: {error}") from error
        if not without_thinking(completion.text):
            raise UserSimulatorError("the user model replied with no text; a reasoning model needs more max_tokens")
        return completion


def _resolve(action: UserAction, question: Question, parts: dict[str, str]) -> tuple[UserAction, list[Any]]:
    """The material that an action points to. An action that points to nothing is unanswerable."""
    subject = action.subject.casefold()
    relevant: list[Any] = []
    if action.kind == "labeled":
        for item in question.ambiguities:
            if item.term.casefold() == subject:
                action = UserAction("labeled", item.term)
                relevant.append(item.sql_snippet or item.term)
                relevant += [entry.shown() for entry in question.hidden_knowledge if entry.id in item.deleted_knowledge]
    elif action.kind == "unlabeled" and subject:
        quoted = [text for text in parts.values() if text.casefold().startswith(subject)]
        relevant = [parts[subject]] if subject in parts else list(quoted)
    return (action, relevant) if relevant else (UserAction("unanswerable"), [])
