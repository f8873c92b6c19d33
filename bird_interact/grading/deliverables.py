"""Whether a phase asks for the rows that its solution returns, and for what that defines. No I/O here.

A solution may end with a query only to show off what it has made, or make a view only to help its query.
"""

import re

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Routine, Table
from bird_interact.core.task import Phase
from bird_interact.grading.writes.matching import Change, is_asked_for, key
from bird_interact.sql.bodies import is_code
from bird_interact.sql.lexer import first_word, split, words

_OF_OTHER_WORK = ("into", "update", "delete", "setval", "set_config")
_LOOKING_AT_ROWS = ("pred_query_result", "ex_base")
# At the start of a clause, and so not as in "a view that shows" or "a function to return".
_ASKING_TO_SEE = re.compile(
    r"(^|,|\b(and|then|also|finally|now|please|you|it to))\s*"
    r"(show|list|tell|report|display|return|give me|provide|output|print|how (many|much))\b"
    r"|(^|\b(and|then))\s*(which|what|who|count|the (result|output) should)\b|, returning\b|\blet (me|us) (know|see)"
    r"|\b(then|finally|afterwards),? (calculate|compute|find|get|summari[sz]e|retrieve|select|fetch|check)\b|\bget me\b"
    r"|\b(need|want|like) (to (see|know)|(the|their) (\w+ )?(ids|number|count|list|total))\b",
    re.IGNORECASE,
)
_DESCRIBING = re.compile(r"\b(should|must|takes?|accepts?|columns|(view|function) (\w+ )?(that|which))\b", re.I)
_MOVING_ON = re.compile(r"\b(then|finally|me)\b", re.IGNORECASE)
_KEEPING = r"\b(create|make|define|build|save|store|keep|put|write|turn)\b"
_OF_KEEPING_ROWS = r"\b(back(ed)? ?up|archiv|snapshot|permanent|save\b)"
_WRITTEN = re.compile(r"""\b(?:into|update|delete\s+from|truncate(?:\s+table)?)\s+(?:\S+\.)?["`\[]?(\w+)""", re.I)


def asks_for_rows(phase: Phase) -> bool:
    """Of a write with test cases. "It should take an id and return a total" asks for none."""
    return any(not words(case).isdisjoint(_LOOKING_AT_ROWS) for case in phase.test_cases) or any(
        _MOVING_ON.search(sentence, found.start(), found.end() + 4)
        or not _DESCRIBING.search(sentence, 0, found.start())
        for sentence in re.split(r"[.;:?!]\s+|\n", phase.request)
        for found in _ASKING_TO_SEE.finditer(sentence)
    )


def shows_rows_early(phase: Phase, dialect: Dialect) -> bool:
    """Whether a statement before the solution's last is there for its rows. Only the last one's are compared."""
    for statement in split(phase.solution, dialect)[:-1]:
        verb, found = first_word(statement), words(statement)
        is_a_query = verb in ("select", "with") and "from" in found and found.isdisjoint(_OF_OTHER_WORK)
        if is_a_query or (verb in ("insert", "update", "delete") and "returning" in found):
            return True
    return False


def _is_requested(kind: str, name: str, phase: Phase) -> bool:
    """By its name, unless that is an output's too, or as "a view". "Show me a table" asks for none."""
    kind, request = kind.split()[-1], phase.request
    if is_asked_for(name, request) and not re.search(rf"""\bas\s+"?{re.escape(name)}\b""", phase.solution, re.I):
        return True
    if kind == "index":
        return kind in words(request)
    one = rf"\b(an?|new|own|another) (\w+ ){{0,2}}{kind}\b(?! of\b(?<=function of))"
    to_keep = rf"{_KEEPING}[^.?!]*" + (one if kind == "table" else rf"\b{kind}\b")  # "the orders table" is there
    forms = [to_keep, rf"(?<!\bme )(?<!\bshow )(?<!\bas ){one}", *([_OF_KEEPING_ROWS] if kind == "table" else [])]
    return any(re.search(form, request, re.IGNORECASE) for form in forms)


def _made(change: Change) -> list[Table | Routine]:
    return [*filter(change.redefines, change.end.tables), *change.new_code]


def helpers(phase: Phase, change: Change, kept: set[str]) -> list[Table | Routine]:
    """Of a question's solution. `kept` are the database's tables, views and routines, and those of an earlier write."""
    return [each for each in _made(change) if each.name not in kept and not _is_requested(each.kind, each.name, phase)]


def defines_only_helpers(phase: Phase, change: Change, kept: set[str]) -> bool:
    names, start, end = [each.name for each in helpers(phase, change, kept)], change.start, change.end
    staying = {*map(key, end.tables), *map(key, end.routines)}
    gone = [each.name for some in (start.tables, start.routines) for each in some if key(each) not in staying]
    gone += [item.table for item in change.removed]
    others = [item for item in change.added if item.table not in names]
    is_any_requested = any(_is_requested(item.kind, item.name, phase) for item in others)
    return len(names) == len(_made(change)) and (kept | {""}).isdisjoint(gone) and not is_any_requested


def aims_at_rows(phase: Phase, kept: set[str], dialect: Dialect) -> bool:
    """Whether a statement would change rows of these tables, though no real row may meet it."""
    written = {name for each in split(phase.solution, dialect) if not is_code(each) for name in _WRITTEN.findall(each)}
    return not {name.lower() for name in kept}.isdisjoint(map(str.lower, written))


def dropping(thing: Table | Routine) -> str:
    arguments = f"({', '.join(thing.argument_types)})" if isinstance(thing, Routine) else ""
    return f"DROP {thing.kind} {thing.sql_name}{arguments}"
