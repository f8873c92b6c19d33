"""What an agent is shown, from the prompts."""

from bird_interact.core.database import Database
from bird_interact.core.results import Result, show_table
from bird_interact.core.settings import Settings
from bird_interact.core.task import Task
from bird_interact.episodes.lookups import show_knowledge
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
