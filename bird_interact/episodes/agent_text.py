"""What an agent is shown: its request and opening, a query's result, and the documentation that it looks up."""

import json
from collections.abc import Iterable

from bird_interact.core.actions import ColumnArguments, KnowledgeArguments, NoArguments
from bird_interact.core.database import Database, Knowledge
from bird_interact.core.results import Result, show_table
from bird_interact.core.settings import Settings
from bird_interact.core.task import Task
from bird_interact.episodes.state import EpisodeState
from bird_interact.prompts import Prompts


def request(prompts: Prompts, task: Task, database: Database, settings: Settings) -> str:
    if not settings.clarified:
        return task.amb_user_query
    hidden = show_knowledge(database.docs.hidden_knowledge(task))
    clear = task.query or task.amb_user_query
    return prompts.render("clarified", request=task.amb_user_query, clear=clear, hidden=hidden)


def opening(prompts: Prompts, state: EpisodeState, database: Database, settings: Settings, request: str) -> str:
    name = f"opening_{state.mode.name}"
    # Writing out a knowledge base would be most of the cost of opening an episode that does not show it.
    shows_knowledge = prompts.uses(name, "knowledge")
    return prompts.render(
        name,
        dialect=database.dialect.title,
        database=database.source.name,
        request=request,
        budget=f"{state.budget:g}",
        questions=state.question_allowance,
        schema=database.schema,
        meanings=database.docs.meanings_text if settings.column_meanings_in_conversation else "",
        knowledge=show_knowledge(database.docs.visible_knowledge(state.task)) if shows_knowledge else "",
    )


def show(result: Result, prompts: Prompts | None = None) -> str:
    table, is_cut_short = show_table(result) if result.columns is not None else (None, False)
    return (prompts or Prompts()).render(
        "result", error=result.error, table=table, is_empty=not result.rows, is_cut_short=is_cut_short
    )


def show_knowledge(entries: Iterable[Knowledge]) -> str:
    return json.dumps([entry.shown() for entry in entries], indent=2, ensure_ascii=False)


def look_up(tool: str, arguments: NoArguments, database: Database, task: Task, prompts: Prompts) -> str:
    """The tools that only read documentation."""
    if tool == "get_schema":
        return database.schema
    if tool == "get_all_column_meanings":
        return database.docs.meanings_text
    if isinstance(arguments, ColumnArguments):
        return database.docs.meaning(arguments.table_name, arguments.column_name) or prompts.render("no_such_column")
    visible = database.docs.visible_knowledge(task)
    if isinstance(arguments, KnowledgeArguments):
        name = arguments.knowledge_name.casefold().split()
        found = [entry for entry in visible if entry.knowledge.casefold().split() == name]
        shown = [json.dumps(entry.shown(), indent=2, ensure_ascii=False) for entry in found]
        return "\n".join(shown) or prompts.render("no_such_knowledge")
    if tool == "get_all_external_knowledge_names":
        return json.dumps(list(dict.fromkeys(entry.knowledge for entry in visible)), ensure_ascii=False)
    return show_knowledge(visible)
