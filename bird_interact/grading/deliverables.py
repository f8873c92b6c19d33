"""Whether a phase asks for the rows that its solution returns, and for what that leaves. No I/O here.

A solution may end with a query only to show off what it has made, or make a view only to help its query.
"""

import re

from bird_interact.core.dialect import Dialect
from bird_interact.core.task import Phase
from bird_interact.grading.writes.matching import is_asked_for
from bird_interact.sql.lexer import split, without_comments, words

_LOOKING_AT_ROWS = ("pred_query_result", "ex_base")
# At the start of a clause, and so not as in "a view that shows" or "a function to return".
_ASKING_TO_SEE = re.compile(
    r"(^|[.,;:?!]|\b(and|then|also|finally|now|please|it to))\s*"
    r"(show|list|tell|report|display|return|give me|output|print|count|find|select|get|how (many|much))\b"
    r"|(^|[.;:?!]|\b(and|then))\s*(which|what|who)\b",
    re.IGNORECASE | re.MULTILINE,
)
_NAME = r"""(?:\S+\.)?["`\[]?(\w+)"""
_DEFINING = re.compile(
    r"(?:create|alter)\s[\w\s]{0,30}?\b(table|view|function|procedure|index|trigger)\s+"
    rf"(?:if\s+not\s+exists\s+)?{_NAME}",
    re.IGNORECASE,
)
_WRITING = re.compile(
    rf"(?:^|^with\b.*?[()]\s*)(?:(?:insert|replace|merge)\s+(?:or\s+\w+\s+)?into|update(?:\s+or\s+\w+)?|delete\s+from"
    rf"|truncate(?:\s+table)?)\s+{_NAME}",
    re.IGNORECASE | re.DOTALL,
)


def asks_for_rows(phase: Phase) -> bool:
    """Of a write with test cases."""
    are_tested = any(not words(case).isdisjoint(_LOOKING_AT_ROWS) for case in phase.test_cases)
    return are_tested or _ASKING_TO_SEE.search(phase.request) is not None


def asks_for_writes(phase: Phase, dialect: Dialect) -> bool:
    """Of a question: its solution changes rows that are no helper's, or makes what the request names."""
    statements = [each.strip() for each in split(without_comments(phase.solution, dialect), dialect)]
    defined = {found[2].lower(): found[1].lower() for found in map(_DEFINING.match, statements) if found}
    written = {found[1].lower() for found in map(_WRITING.match, statements) if found}
    is_named = any(kind in words(phase.request) and is_asked_for(name, phase.request) for name, kind in defined.items())
    return is_named or not written <= defined.keys()
