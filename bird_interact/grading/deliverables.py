"""Whether a phase asks for the rows that its solution returns, and for what that defines. No I/O here.

A solution may end with a query only to show off what it has made, or make a view only to help its query.
"""

import re

from bird_interact.core.dialect import Dialect
from bird_interact.core.task import Phase
from bird_interact.grading.writes.matching import Change, is_asked_for, key
from bird_interact.sql.lexer import first_word, mentions, split, words

_LOOKING_AT_ROWS = ("pred_query_result", "ex_base")
# At the start of a clause, and so not as in "a view that shows" or "a function to return".
_ASKING_TO_SEE = re.compile(
    r"(^|[.,;:?!]|\b(and|then|also|finally|now|please|you|it to))\s*"
    r"(show|list|tell|report|display|return|give me|output|print|count|find|select|get|how (many|much))\b"
    r"|(^|[.;:?!]|\b(and|then))\s*(which|what|who)\b|, returning\b|\blet (me|us) (know|see)"
    r"|\b(I|we)('d| would| also)? (need|want|like) (the|their|to (see|know))\b",
    re.IGNORECASE | re.MULTILINE,
)
_FILLING = re.compile(r"(insert\s+into|update)\s+(\S+)", re.IGNORECASE)


def asks_for_rows(phase: Phase) -> bool:
    """Of a write with test cases."""
    are_tested = any(not words(case).isdisjoint(_LOOKING_AT_ROWS) for case in phase.test_cases)
    return are_tested or _ASKING_TO_SEE.search(phase.request) is not None


def _is_requested(kind: str, name: str, request: str) -> bool:
    """By its name, or as "a view", but not by "a function of" something."""
    as_a_kind = rf"\b(an?|new) (\w+ ){{0,2}}{kind.split()[-1]}\b(?! of\b(?<=function of))"
    return is_asked_for(name, request) or re.search(as_a_kind, request, re.IGNORECASE) is not None


def making_only_helpers(phase: Phase, change: Change, kept: set[str], dialect: Dialect) -> list[str] | None:
    """The statements of a question's solution that define and fill its helpers. None if it defines more than those.

    `kept` are the tables, views and routines that are no helpers: the database's, and those of an earlier write.
    """
    start, end = change.start, change.end
    things: list[tuple[str, str]] = [(each.kind, each.name) for each in end.tables if change.redefines(each)]
    things += [(each.kind, each.name) for each in change.new_code]
    helpers = [name for _, name in things]
    staying = {*map(key, end.tables), *map(key, end.routines)}
    gone = [each.name for some in (start.tables, start.routines) for each in some if key(each) not in staying]
    removed = [item for item in change.removed if not item.table or item.table in kept]
    things += [(item.kind, item.name) for item in change.added if item.table not in helpers]
    if removed or not kept.isdisjoint(helpers + gone) or any(_is_requested(*each, phase.request) for each in things):
        return None

    def makes_one(statement: str) -> bool:
        if filling := _FILLING.match(statement):
            return any(mentions(filling[2], name) for name in helpers)
        return first_word(statement) in ("create", "drop", "set")

    return list(filter(makes_one, split(phase.solution, dialect)))
