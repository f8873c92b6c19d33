"""The benchmark's own user: its two prompts, filled and read as its harness does, so that scores compare."""

import json
from collections.abc import Callable
from typing import Any

from bird_interact.core.ports import Model, Question
from bird_interact.core.record import Exchange
from bird_interact.core.replies import user_action, without_thinking
from bird_interact.core.task import Ambiguity, Task
from bird_interact.datasets.user_prompts import PLACEHOLDER, UserPrompts
from bird_interact.engines.registry import BENCHMARK_ENGINE
from bird_interact.llm.formats import text_of
from bird_interact.processes.compute import Compute
from bird_interact.prompts import Prompts
from bird_interact.sql.clauses import keyword_segments
from bird_interact.users.model_calls import STAGE_1_TOKENS, STAGE_2_TOKENS, UserModel


class BenchmarkUser:
    def __init__(self, model: Model, name: str, templates: UserPrompts, prompts: Prompts, compute: Compute) -> None:
        self.name = f"benchmark:{name}"
        self._model, self._templates, self._prompts, self._compute = UserModel(model), templates, prompts, compute

    async def answer(self, question: Question) -> Exchange:
        task, statements = question.task, question.task.phases[question.phase].sol_sql
        values = {
            "clarification_Q": question.text,
            "amb_json": _ambiguities(task) if question.phase == 0 else "{}",
            "SQL_Glot": "\n===\n".join([await self._segments(statement) for statement in statements]),
            "DB_schema": question.schema,
        }
        exchange = Exchange(phase=question.phase + 1, question=question.text, stage1="", action="", reply="")
        exchange.stage1 = await self._call(exchange, self._templates.stage_1, values, STAGE_1_TOKENS, _decides)
        action = _between_marks(exchange.stage1) or _after_mark(exchange.stage1.partition("\n")[0])
        exchange.action = _as_understood(action, question)
        # The harness keeps phase 1's clear request during the follow-up.
        values |= {"Action": action, "clear_query": task.query or task.amb_user_query, "GT_SQL": "\n".join(statements)}
        words = without_thinking(await self._call(exchange, self._templates.stage_2, values, STAGE_2_TOKENS, _answers))
        if "</s>" in words:
            exchange.reply = _between_marks(words)
        elif "<s>" in words:
            exchange.reply = words.split("<s>")[1].strip()
        else:
            exchange.reply, exchange.fell_back = self._prompts.render("user/not_understood"), True
        return exchange

    async def _segments(self, statement: str) -> str:
        parsed = await self._compute.parse(keyword_segments, statement, BENCHMARK_ENGINE.dialect)
        segments = parsed or [("STATEMENT", statement)]
        return "\n\n".join(f"{keyword}:\n{text}" for keyword, text in segments)

    async def _call(
        self,
        exchange: Exchange,
        template: str,
        values: dict[str, str],
        tokens: int,
        is_enough: Callable[[str, bool], bool],
    ) -> str:
        # In one pass, so that a placeholder in a question stays text and cannot draw the solution in.
        prompt = PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)
        completion = await self._model.ask(
            exchange,
            [{"role": "user", "content": prompt}],
            tokens,
            lambda completion, _: is_enough(text_of(completion.message.get("content")), completion.reply.cut_off),
        )
        return text_of(completion.message.get("content")).strip()


def _decides(text: str, is_cut_off: bool) -> bool:
    """The prompt asks for thoughts first. The harness goes on with whatever of them fits, and so do we."""
    return bool(text.strip())


def _answers(text: str, is_cut_off: bool) -> bool:
    words = without_thinking(text)
    return "<s>" in words if is_cut_off else bool(words)


def _after_mark(text: str) -> str:
    return text[max(0, text.find("<s>")) :].replace("<s>", "").strip()


def _between_marks(text: str) -> str:
    """The prompt may have opened the mark itself."""
    return _after_mark(text.partition("</s>")[0]) if "</s>" in text else ""


def _as_understood(action: str, question: Question) -> str:
    """For the record, which counts the listed terms that were asked about."""
    chosen = user_action(action)
    terms = {item.term.casefold(): item.term for item in question.ambiguities if chosen.kind == "labeled"}
    return f"{chosen.kind}({terms.get(chosen.subject.casefold(), chosen.subject)})"


def _as_in_the_file(item: Ambiguity) -> dict[str, Any]:
    ids = [int(entry) if entry.isdecimal() else entry for entry in item.deleted_knowledge]
    fields: dict[str, Any] = {
        "term": item.term,
        "sql_snippet": item.sql_snippet,
        "is_mask": item.is_mask,
        "type": item.type,
    }
    fields |= {"deleted_knowledge": ids[0] if len(ids) == 1 else ids, "answer": item.answer}
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def _ambiguities(task: Task) -> str:
    listed = {name: list(map(_as_in_the_file, items)) for name, items in task.user_query_ambiguity}
    knowledge = list(map(_as_in_the_file, task.knowledge_ambiguity))
    sections = {"user_query_ambiguity": listed, "knowledge_ambiguity": knowledge}
    return "\n\n".join(f"{name}: \n{json.dumps(value, indent=4)}" for name, value in sections.items())
