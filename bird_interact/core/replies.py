"""Parsers for what models write."""

import re
from dataclasses import dataclass
from typing import Literal

_SQL_FENCE = re.compile(r"(?<!`)(`{3,}+)[ \t]*+(?:sql|postgresql|postgres|pgsql|plpgsql|sqlite)(?![\w-])", re.I)
_USER_ACTION = re.compile(r"\b(labell?ed|unlabell?ed|unanswerable)\s*+\(", re.IGNORECASE)


def without_thinking(text: str) -> str:
    """Some servers leave a model's reasoning in its reply."""
    return text.rpartition("</think>")[2].strip()


def sql_block(message: str) -> str | None:
    """The last fenced SQL block that is closed and not empty."""
    message, found, position = without_thinking(message), None, 0
    while fence := _SQL_FENCE.search(message, position):
        ticks = fence.group(1)
        end = message.find(ticks, fence.end())
        if end < 0:
            break
        found = message[fence.end() : end].strip() or found
        position = end + len(ticks)
    return found


def fenced(sql: str) -> str:
    """A message that `sql_block` reads back as `sql`."""
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", sql))])
    return f"{ticks}sql\n{sql}\n{ticks}"


@dataclass(frozen=True)
class UserAction:
    """Stage 1's decision about a question."""

    kind: Literal["labeled", "unlabeled", "unanswerable"]
    subject: str = ""

    def __str__(self) -> str:
        return f"{self.kind}({self.subject})"


def user_action(text: str) -> UserAction:
    """The last action named in `text`. Without one, the question is unanswerable."""
    text = without_thinking(text)
    matches = list(_USER_ACTION.finditer(text))
    if not matches or (name := matches[-1].group(1).lower()) == "unanswerable":
        return UserAction("unanswerable")
    line = text[matches[-1].end() :].partition("\n")[0]
    subject = (line.rpartition(")")[0] if ")" in line else line).strip(" \t\r\"'`")
    return UserAction("unlabeled" if name.startswith("un") else "labeled", subject)
