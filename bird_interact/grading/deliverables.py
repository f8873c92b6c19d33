"""Whether a phase asks for the rows that its solution returns, and for what that leaves. No I/O here.

A solution may end with a query only to show off what it has made, or make a view only to help its query.
"""

import re

from bird_interact.core.dialect import Dialect
from bird_interact.core.task import Phase
from bird_interact.grading.writes.matching import is_asked_for
from bird_interact.sql.lexer import first_word, split, without_comments, words

_LOOKING_AT_ROWS = ("pred_query_result", "ex_base")
# At the start of a clause, and so not as in "a view that shows" or "a function to return".
_ASKING_TO_SEE = re.compile(
    r"(^|[.,;:?!]|\b(and|then|also|finally|now|please|you|it to))\s*"
    r"(show|list|tell|report|display|return|give me|output|print|count|find|select|get|how (many|much))\b"
    r"|(^|[.;:?!]|\b(and|then))\s*(which|what|who)\b|, returning\b|\bI (also )?(need|want) (the|their|to (see|know))\b",
    re.IGNORECASE | re.MULTILINE,
)
_KEEPING = r"\b(create|make|add|build|define|set up|save|store|keep|put|archive|copy)\b"
_ALTERING = re.compile(r"\b(add|alter|rename|drop|remove|change|store|save)\b", re.IGNORECASE)
_NAME = r"""(?:[^\s(]+\.)?["`\[]?(?P<name>\w+)"""
_OF_AN_OBJECT = re.compile(
    r"(?P<verb>create|drop|alter|refresh)\s[\w\s]{0,30}?"
    r"\b(?P<kind>table|view|function|procedure|aggregate|type|index|extension)\s+"
    rf"(?:if\s+(?:not\s+)?exists\s+)?{_NAME}",
    re.IGNORECASE,
)
_INTO_A_TABLE = re.compile(rf"select\b[^']*?\binto\s+(?:temp\w*\s+)?(?:table\s+)?{_NAME}", re.IGNORECASE)
_OF_ROWS = re.compile(
    r"(?:^|^with\b.*?[()]\s*)(?:(?:insert|replace|merge)\s+(?:or\s+\w+\s+)?into|update(?:\s+or\s+\w+)?|delete\s+from"
    rf"|truncate(?:\s+table)?)\s+{_NAME}",
    re.IGNORECASE | re.DOTALL,
)
_LEAVING_NOTHING = ("select", "with", "values", "table", "set", "reset", "begin", "commit", "analyze", "explain", "")


def asks_for_rows(phase: Phase) -> bool:
    """Of a write with test cases."""
    are_tested = any(not words(case).isdisjoint(_LOOKING_AT_ROWS) for case in phase.test_cases)
    return are_tested or _ASKING_TO_SEE.search(phase.request) is not None


def _is_requested(kind: str, name: str, request: str) -> bool:
    if re.search(rf"{_KEEPING}( \w+){{0,5}} {kind}\b", request, re.IGNORECASE):
        return True
    return is_asked_for(name, request) and re.search(rf"{_KEEPING}|\b{kind}\b", request, re.IGNORECASE) is not None


def _helpers(statements: list[str], request: str) -> set[str]:
    """The names of what they make or alter, and the request does not ask for."""
    names = set()
    for statement in statements:
        if found := _INTO_A_TABLE.match(statement):
            is_a_helper = not _is_requested("table", found["name"], request)
        elif not (found := _OF_AN_OBJECT.match(statement)):
            continue
        elif found["verb"].lower() == "alter":
            is_a_helper = not _ALTERING.search(request)
        else:
            is_a_helper = found["verb"].lower() == "create" and not _is_requested(found["kind"], found["name"], request)
        names |= {found["name"].lower()} if is_a_helper else set()
    return names


def asks_for_writes(phase: Phase, dialect: Dialect) -> bool:
    """Of a question. It does, unless each statement of its solution only reads, or works on a helper."""
    statements = [each.strip() for each in split(without_comments(phase.solution, dialect), dialect)]
    helpers = _helpers(statements, phase.request)

    def only_helps(statement: str) -> bool:
        found = _OF_AN_OBJECT.match(statement) or _OF_ROWS.match(statement) or _INTO_A_TABLE.match(statement)
        return found["name"].lower() in helpers if found else first_word(statement) in _LEAVING_NOTHING

    return not all(map(only_helps, statements))
