"""The tools that only read documentation."""

import json
from collections.abc import Iterable

from bird_interact.core.actions import ColumnArguments, KnowledgeArguments, NoArguments
from bird_interact.core.database import Database, Knowledge
from bird_interact.core.task import Task
from bird_interact.prompts import Prompts


def show_knowledge(entries: Iterable[Knowledge]) -> str:
    return json.dumps([entry.shown() for entry in entries], indent=2, ensure_ascii=False)


def look_up(tool: str, arguments: NoArguments, database: Database, task: Task, prompts: Prompts) -> str:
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
