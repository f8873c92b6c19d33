"""A transcript that may be shared: without solutions, nor what the grader and the user alone know."""

import re
from collections.abc import Iterable
from dataclasses import replace

from bird_interact.core.database import EngineName
from bird_interact.core.task import Task
from bird_interact.reports.viewer.transcript import Block, Step
from bird_interact.sql.lexer import split

WITHHELD = "(left out of this export)"

_BLOCK_COMMENT = r"/\*(?:[^*/]|\*(?!/)|/(?!\*))*+\*/"
# Two dashes may also be prose, before the SQL on their line.
_COMMENTS = [re.compile(_BLOCK_COMMENT + dashes) for dashes in ("", r"|--[^\n]*", r"|--(?:(?!--)[^\n])*+(?![^\n])")]
# What differs between SQL and a quotation of it: in Markdown, in a comment, in JSON or in another layout.
_LAYOUT = re.compile(r"\\+[nrt]|^[ \t]*(?:>|--|#)+|[\s;\"`'\\\[\]‘’“”]+", re.MULTILINE)
_TELL_NOTHING = {"", "begin", "begintransaction", "commit", "end"}
_STATEMENT = re.compile(
    r"(?:\b|\\[nrt])(?:select|insert|update|delete|create|alter|drop|merge|truncate|grant|revoke|values)\b", re.I
)


def _forms(text: str) -> set[str]:
    texts = {text, *(comment.sub("", text) for comment in _COMMENTS if "--" in text or "/*" in text)}
    return {_LAYOUT.sub("", form).casefold() for form in texts}


def secrets_of(tasks: Iterable[Task], engine: EngineName) -> set[str]:
    texts = [sql for task in tasks for phase in task.phases for sql in phase.sol_sql]
    return {form for text in texts for sql in split(text, engine) for form in _forms(sql)} - _TELL_NOTHING


def redacted(steps: list[Step], secrets: set[str], all_sql: bool) -> list[Step]:
    """With `all_sql`, any SQL of the agent's may be a solution, and so goes with the rows that it gave."""

    def tells(block: Block) -> bool:
        if all_sql and block.source == "agent" and (block.kind == "sql" or _STATEMENT.search(block.text)):
            return True
        return any(secret in form for form in _forms(block.text) for secret in secrets)

    shared, follows_secret = [], False
    for step in steps:
        follows_secret = follows_secret and step.kind != "agent"
        blocks = []
        for block in step.blocks:
            if block.source == "hidden":
                continue
            echoes = follows_secret and (block.source == "error" or (all_sql and block.source == "rows"))
            if echoes or tells(block):
                follows_secret = follows_secret or (block.source == "agent" and block.kind in ("sql", "pre"))
                block = Block("text", WITHHELD, tone="quiet", fold=block.fold)
            blocks.append(block)
        shared.append(replace(step, blocks=blocks))
    return shared
