"""Scoring a simulated user on questions whose right treatment is known."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from bird_interact.core.errors import InputError
from bird_interact.core.ports import Question
from bird_interact.core.record import Exchange
from bird_interact.core.replies import user_action
from bird_interact.core.task import Id
from bird_interact.databases.archives import dump_search
from bird_interact.databases.finding import find_source
from bird_interact.datasets.documentation import read_documentation
from bird_interact.datasets.files import read_objects, validated
from bird_interact.datasets.tasks import load_tasks
from bird_interact.environment import Environment
from bird_interact.runs.collect import for_each
from bird_interact.runs.plan import RunSettings
from bird_interact.users.leaks import numbers

_AT_ONCE = 8


class Labelled(BaseModel):
    task_id: Id
    phase: Literal[1, 2] = 1
    question: str
    action: Literal["labeled", "unlabeled", "unanswerable"]
    term: str = ""
    mentions: list[str] = []  # words or numbers that a right reply holds


def _mentions(reply: str, wanted: str) -> bool:
    return numbers(wanted) <= numbers(reply) if numbers(wanted) else wanted.casefold() in reply.casefold()


def _share(flags: list[bool]) -> float | None:
    return round(sum(flags) / len(flags), 3) if flags else None


async def score_user(settings: RunSettings, questions: Path) -> dict[str, Any]:
    tasks, databases = load_tasks(settings.tasks, settings.gold), settings.database_folder
    by_id = {task.instance_id: task for task in tasks}
    labelled = []
    for place, row in read_objects(questions):
        labelled.append(item := validated(Labelled, row, place))
        if item.task_id not in by_id or item.phase > len(by_id[item.task_id].phases):
            raise InputError(f"{place}: there is no phase {item.phase} of a task {item.task_id}; check --tasks")
    if not labelled:
        raise InputError(f"{questions} holds no questions; each line must be one JSON object")
    names = {task.selected_database for task in tasks}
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
    rows: list[dict[str, Any]] = []
    for index, item in enumerate(labelled):
        exchange, action = exchanges[index], user_action(exchanges[index].action)
        rows.append(
            item.model_dump()
            | exchange.model_dump(include={"reply", "rejected", "fell_back"})
            | {
                "chose": exchange.action,
                "right_action": action.kind == item.action and (not item.term or action.subject == item.term),
                "informative": all(_mentions(exchange.reply, wanted) for wanted in item.mentions),
            }
        )
    return {
        "user": environment.user.name,
        "questions": len(rows),
        "right_action": _share([row["right_action"] for row in rows]),
        **{
            f"right_when_{kind}": _share([row["right_action"] for row in rows if row["action"] == kind])
            for kind in ("labeled", "unlabeled", "unanswerable")
        },
        "informative": _share([row["informative"] for row in rows if row["mentions"]]),
        "stopped_by_guard": sum(bool(row["rejected"]) for row in rows),
        "fell_back_to_refusal": sum(row["fell_back"] for row in rows),
        "misses": [row for row in rows if not (row["right_action"] and row["informative"])],
    }
