"""Sampled calls and writes, which show what functions, triggers and constraints do. Nothing here does I/O.

    CREATE TRIGGER guard BEFORE UPDATE ON books WHEN NEW.pages > 5000 ...

is put to probes such as these, which the answer must take or refuse as the solution does:

    UPDATE books SET pages = 5000 WHERE id = 1
    UPDATE books SET pages = 5001 WHERE id = 1
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from bird_interact.core.schema import Catalog, Column, Routine, Table
from bird_interact.grading.writes.matching import Change, key
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import mentions, words

T = TypeVar("T")

MOST_ODD_WRITES = 80
_OF_A_START = re.compile(r"start|begin|(^|_)(from|in|since)($|_)|check_?in|arriv", re.IGNORECASE)
OF_AN_END = re.compile(r"(^|_)(end|to($|_)|out($|_)|until)|finish|check_?out|depart", re.IGNORECASE)
OF_CAPITALS = re.compile(r"case|capital", re.IGNORECASE)
OF_ORDER = re.compile(r"before|earlier|preced", re.IGNORECASE)
_CONSTRAINING = re.compile(
    r"\b(key|unique|constrain|check|null|must|only|referen|valid|requir|default|trigger|reject|refus|restrict|prevent"
    r"|forbid|disallow|not allow|mandatory|enforc|may not|no two|at most one|duplicat|twice|distinct|missing|cannot"
    r"|can['’]t|never|permit|ensure|guarantee|non-?negative|auto.?increment|serial\b|identity"
    r"|auto\w*[- ](generat|number|assign)|(generated|numbered|assigned|given) automatic|overlap)",
    re.IGNORECASE,
)
_WRITING = ("insert", "update", "delete", "merge", "truncate", "refresh", "execute", "call", "perform")
_OF_NO_ROWS = re.compile("RETURNS (void|(SETOF )?refcursor)")
_RAISING = re.compile(r"\braise\b[^;']{0,200}+'[^']*'", re.IGNORECASE)
_PARTIAL_INDEX = re.compile(r"\bunique\s+index\b([^;]*?)\bwhere\b([^;]*)", re.IGNORECASE)
_AUTOMATIC = re.compile(
    r"\b(default|automatic|generated|always|whenever|future|from now on|going forward|(every|each|any|and|for) new"
    r"|new \w+ (should|must|gets?|will|starts?)"
    r"|newly|later|in sync|up.to.date|(computed|virtual) column|(stays?|keeps?|kept) (\w+ )?(current|correct|updated))",
    re.IGNORECASE,
)

ProbeKind = Literal["call", "touch", "write", "odd", "limit"]
Pair = tuple[Column, Column]  # the solution's, and the answer's


@dataclass(frozen=True)
class Probe:
    """One statement, as it is put to each side.

    A `call` must return the same, and a `write` be taken or refused alike. A `touch` is a write to one column, whose
    effect is read before other writes could hide it. An `odd` write comes after the state is read.
    A `limit` is an odd write to something new, of which the answer may refuse more than the solution does.
    """

    kind: ProbeKind
    solution: str
    answer: str
    routine: Routine | None = field(default=None, kw_only=True)  # the solution's, of a call
    # Of the limits that share this name and that the solution takes, the answer must take one.
    group: str = field(default="", kw_only=True)
    is_a_sweep: bool = field(default=False, kw_only=True)  # many calls, each shown after its argument

    @property
    def returns_rows(self) -> bool:
        """Nothing is an empty text in one language, and NULL in another. Of a cursor, a call gives only the name."""
        routine = self.routine
        return routine is not None and routine.kind != "procedure" and not _OF_NO_ROWS.search(routine.definition)


def starts_and_ends(things: Sequence[T], name: Callable[[T], str]) -> tuple[list[T], list[T]]:
    """By their names. A guest arrives and then departs, and a ferry the other way round, so there the order tells."""
    starts, ends = ([each for each in things if pattern.search(name(each))] for pattern in (_OF_A_START, OF_AN_END))
    if starts and ends and "depart" in name(ends[0]).lower() and things.index(ends[0]) < things.index(starts[0]):
        return ends, starts
    return starts, ends


def may_write(routine: Routine) -> bool:
    return not words(routine.definition).isdisjoint(_WRITING)


def speaks_of_later_rows(request: str, solution: str) -> bool:
    return "trigger" in solution.lower() or _AUTOMATIC.search(request) is not None


def tries_rules(change: Change, request: str, table: Table, column: Column | None = None) -> bool:
    """Of a table or column that the real data lacks. Rules that a solution adds in passing are not tried."""
    earlier = change.earlier(table)
    was_there = earlier is not None and (column is None or key(column) in map(key, earlier.columns))
    if earlier and not column and set(earlier.columns) < set(table.columns):
        was_there = False  # it only gets new columns
    checks = " ".join(item.text for item in change.added if "check" in words(item.text))
    is_dictated = any(mentions(request, constant) for some in constants_in(checks) for constant in some)
    return was_there or is_dictated or _CONSTRAINING.search(request) is not None


def valued_pairs(mine: Table, theirs: Table, places: list[tuple[int, int]]) -> list[Pair]:
    """The paired columns that take values, unlike generated ones."""
    return [(mine.columns[at], theirs.columns[other]) for at, other in places if not mine.columns[at].generated]


def _maybe_quoted(column: Column) -> str:
    return rf"""["`\[]?{re.escape(column.name)}\b["`\]]?"""


def without_assignments(code: str, table: Table, column: Column) -> str:
    """A trigger's code without the places where it sets this column."""
    name = _maybe_quoted(column)
    setting = r"\bset\s+|" if "update" in written_by(code, table) else ""  # else it is a namesake that is set
    return re.sub(rf"({setting}(;|\bbegin|\bthen)\s*new\.){name}\s*:?=", "", code, flags=re.IGNORECASE)


def is_only_assigned(code: str, table: Table, column: Column) -> bool:
    """By a trigger, as a time of the last change is. What becomes of a value that is given there is not said."""
    rest = without_assignments(code, table, column)
    return rest != code and "trigger" in words(rest) and not mentions(rest, column.name)


def written_by(code: str, table: Table) -> list[str]:
    """The first word of each statement in it that changes this table's rows."""
    verbs = r"insert(?=\s)|replace|merge|update|delete|truncate|refresh"
    between = r"(?:\s+(?:or\s+\w+|into|from|only|table|materialized|view|concurrently))*"
    name = rf"""(?:\w+\s?\.\s?)?["`\[]?{re.escape(table.name)}\b"""
    return [verb.lower() for verb in re.findall(rf"\b({verbs}){between}\s+{name}", code, re.IGNORECASE)]


def is_a_guard(code: str, catalog: Catalog) -> bool:
    """A trigger's code that may refuse a write, and makes none."""
    return "raise" in words(code) and not any(written_by(without_messages(code), table) for table in catalog.tables)


def reads_old(code: str, column: Column) -> bool:
    """Whether a trigger's code looks at the value that this column had."""
    return re.search(rf"""\bold\s?\.\s?["`\[]?{re.escape(column.name)}\b""", code, re.IGNORECASE) is not None


def texts_for(code: str, column: Column) -> list[str]:
    """Those that it holds this column against."""
    name = _maybe_quoted(column)
    tests = re.findall(rf"\b{name}[^';]{{1,12}}((?:'[^']*'[, ]*)+)", code, re.IGNORECASE)
    return constants_in(" ".join(tests))[1]


def without_messages(code: str) -> str:
    return _RAISING.sub("", code)


def ignores_case(rules: str, column: Column) -> bool:
    is_ruled = mentions(rules, column.name) and not words(rules).isdisjoint(("lower", "upper", "nocase"))
    return column.kind == "text" and (is_ruled or column.collation.lower() == "nocase")


def partial_keys(sql: str) -> list[tuple[str, str]]:
    """Of each unique index with a condition: what stands before that, and the condition."""
    return [(found[1], f"({found[2]}\n)") for found in _PARTIAL_INDEX.finditer(sql)]
