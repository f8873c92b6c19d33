"""Scoring a simulated user on questions whose right treatment is known."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from bird_interact.audits.spelling import misspelt_fields
from bird_interact.core.errors import InputError
from bird_interact.core.ports import Question
from bird_interact.core.record import Exchange
from bird_interact.core.replies import UserAction, user_action
from bird_interact.core.task import Id
from bird_interact.databases.archives import dump_search
from bird_interact.databases.finding import find_source
from bird_interact.datasets.documentation import read_documentation
from bird_interact.datasets.files import read_objects, validated
from bird_interact.datasets.tasks import list_tasks, load_tasks
from bird_interact.environment import Environment
from bird_interact.runs.collect import for_each
from bird_interact.runs.plan import RunSettings
from bird_interact.users.leaks import numbers

_AT_ONCE = 8
_NUMBER = re.compile(r"-?\d+(\.\d+)?%?")


_Kind = Literal["labeled", "unlabeled", "unanswerable"]
_SHARES: dict[_Kind, str] = {"labeled": "listed_points", "unlabeled": "other_details", "unanswerable": "refusals"}


class Labelled(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    task_id: Id
    phase: Literal[1, 2] = 1
    question: str
    action: _Kind | None = None
    term: str = ""
    covers: list[str] = []  # for a question of several parts, or a point that goes by several terms
    mentions: list[str] = []  # what a right reply holds
    facts: list[str] = []  # likewise
    secret: list[str] = []  # and what it does not

    @property
    def kind(self) -> _Kind:
        return self.action or (
            "labeled" if self.term or self.covers else "unanswerable" if self.secret else "unlabeled"
        )

    @property
    def terms(self) -> set[str]:
        return {term.casefold() for term in (self.term, *self.covers) if term}

    def is_met_by(self, action: UserAction) -> bool:
        return action.kind == self.kind and (not self.terms or action.subject.casefold() in self.terms)


def _mentions(reply: str, wanted: str) -> bool:
    """A number counts by its value, and text in any case."""
    return numbers(wanted) <= numbers(reply) if _NUMBER.fullmatch(wanted) else wanted.casefold() in reply.casefold()


def _share(flags: list[bool]) -> float | None:
    return round(sum(flags) / len(flags), 3) if flags else None


async def score_user(settings: RunSettings, questions: Path) -> dict[str, Any]:
    read = load_tasks if settings.user_model else list_tasks  # the offline user can do without solutions
    tasks, databases = read(settings.tasks, settings.gold), settings.database_folder
    by_id = {task.instance_id: task for task in tasks}
    labelled = []
    for place, row in read_objects(questions):
        labelled.append(item := validated(Labelled, row, place))
        if item.task_id not in by_id or item.phase > len(by_id[item.task_id].phases):
            raise InputError(f"{place}: there is no phase {item.phase} of a task {item.task_id}; check --tasks")
        for slip, meant in misspelt_fields(row, Labelled):
            raise InputError(f"{place}: there is no field {slip}; did you mean {meant}?")
        task = by_id[item.task_id]
        later = [phase.user_query_ambiguity for phase in task.phases[1:]]
        points = [
            *task.ambiguities,
            *(p for each in later for p in each.critical_ambiguity + each.non_critical_ambiguity),
        ]
        if unknown := item.terms - {point.term.casefold() for point in points}:
            listed = ", ".join(point.term for point in points) or "none"
            raise InputError(f"{place}: {item.task_id} lists no term {min(unknown)}; it has: {listed}")
    if not labelled:
        raise InputError(f"{questions} holds no questions; each line must be one JSON object")
    names = {task.selected_database for task in (by_id[item.task_id] for item in labelled)}
    with ExitStack() as cleanup:
        search = dump_search(settings.dumps, settings.tasks, cleanup)
        known = {
            name: (find_source(databases, name, None, search).dialect, read_documentation(databases, name))
            for name in names
        }
    exchanges: dict[int, Exchange] = {}

    async def ask(index: int) -> None:
        item, task = labelled[index], by_id[labelled[index].task_id]
        engine, docs = known[task.selected_database]
        exchanges[index] = await environment.user.answer(
            Question(item.question, task, item.phase - 1, engine, docs.hidden_knowledge(task), schema=docs.schema)
        )

    async with Environment(databases, settings) as environment:
        await for_each(range(len(labelled)), ask, _AT_ONCE)
    rows = [_judged(item, exchanges[index]) for index, item in enumerate(labelled)]
    of_kind = {kind: [row for row in rows if row["action"] == kind] for kind in _SHARES}
    return {
        "user": environment.user.name,
        "questions": len(rows),
        **{f"right_on_{name}": _share([row["right"] for row in of_kind[kind]]) for kind, name in _SHARES.items()},
        "right_action": _share([row["right_action"] for row in rows]),
        **{f"right_when_{kind}": _share([row["right_action"] for row in of_kind[kind]]) for kind in _SHARES},
        "informative": _share([row["informative"] for row in rows if row["mentions"] or row["facts"]]),
        "told_a_secret": sum(row["told_a_secret"] for row in rows),
        "stopped_by_guard": sum(bool(row["rejected"]) for row in rows),
        "fell_back_to_refusal": sum(row["fell_back"] for row in rows),
        "misses": [row for row in rows if not row["right"]],
    }


def _judged(item: Labelled, exchange: Exchange) -> dict[str, Any]:
    right_action = any(item.is_met_by(user_action(line)) for line in exchange.action.split("\n"))
    informative = all(_mentions(exchange.reply, wanted) for wanted in item.mentions + item.facts)
    told_a_secret = any(_mentions(exchange.reply, secret) for secret in item.secret)
    return {
        **item.model_dump(),
        **exchange.model_dump(include={"reply", "rejected", "fell_back"}),
        "action": item.kind,
        "chose": exchange.action,
        "right_action": right_action,
        "informative": informative,
        "told_a_secret": told_a_secret,
        "right": right_action and informative and not told_a_secret,
    }
