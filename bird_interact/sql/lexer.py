"""Lexical facts about SQL text. It must cope with text that no parser accepts, so it only finds quotes and comments."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Literal, NamedTuple

from bird_interact.core.dialect import Dialect, Syntax

if TYPE_CHECKING:  # it brings pydantic, which would be half of a parsing worker's start
    from bird_interact.core.database import Database

_COMMENT_EDGE = re.compile(r"/\*|\*/")
# A string goes on, with its escapes, at a quote that opens a later line.
_TO_NEXT_LINE = r"(?:[ \t\f\v]|--[^\n\r]*+)*+[\n\r](?:[ \t\f\v\n\r]|--[^\n\r]*+)*+"
_ESCAPED_STRING = re.compile(rf"(?:[^'\\]++|\\.|''|'{_TO_NEXT_LINE}')*+'", re.DOTALL)
_REMEMBERED_CHARACTERS = 20_000
_WORD = re.compile(r"\w+")
# What tells code who is asking, or with which query.
OF_THE_SESSION = re.compile(
    r"(?<!\bas )\b(current_(query|setting|user|role|database|schemas?)|session_user|information_schema"
    r"|(inet|txid|sqlite|pragma)_\w+"
    r"|total_changes|pg_(?!catalog|typeof|temp|trigger_depth|notify|size_pretty|exception|context|advisory)\w+)\b",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"\b(union|intersect|except|order)\b")
_ORDER_BY = re.compile(r"\border by\b")
_WRITE = re.compile(r"^(create|explain)\b|\b(into|delete from|update( \S+){0,5} set)\b")

WORDS_OF_CHANCE = frozenset(
    """random randomblob random_normal setseed gen_random_uuid gen_random_bytes gen_salt uuid_generate_v1
    uuid_generate_v4 uuidv4 uuidv7 tablesample array_shuffle array_sample txid_current pg_current_xact_id
    pg_backend_pid xmin xmax""".split()  # noqa: SIM905
)
# Words that make a result depend on when it runs, or on chance. Quoted ones count too: 'now', 'today'.
VOLATILE_WORDS = WORDS_OF_CHANCE | frozenset(
    """now today tomorrow yesterday current_date current_time current_timestamp localtime localtimestamp
    clock_timestamp statement_timestamp transaction_timestamp timeofday""".split()  # noqa: SIM905
)
# With no time given, these read the clock: age(x) in PostgreSQL, date() and its kin in SQLite.
_IMPLICIT_CLOCK = re.compile(
    r"\bage\s*\((?!(?:[^(),]|\([^()]{0,99}\)){0,99}+,)"
    r"|\b(?:date|time|datetime|julianday|unixepoch)\s*\(\s*\)|\bstrftime\s*\(\s*'[^']{0,99}'\s*\)",
    re.I,
)


class Span(NamedTuple):
    kind: Literal["comment", "quoted", "mark"]
    start: int
    end: int


class Statement(NamedTuple):
    text: str  # from its first word to just before its semicolon
    start: int
    end: int  # just past its semicolon


def _block_comment_end(sql: str, position: int, syntax: Syntax) -> int:
    if not syntax.comments_nest:
        return _end_of(sql, "*/", position)
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, position):
        depth += 1 if edge.group() == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)


def _end_of(sql: str, closer: str, position: int) -> int:
    found = sql.find(closer, position)
    return len(sql) if found < 0 else found + len(closer)


def spans(sql: str, dialect: Dialect, position: int = 0, backslashes: bool = False) -> Iterator[Span]:
    """Comments, quoted text and semicolons, in order. What is never closed runs to the end.

    With `backslashes`, they escape in plain strings too, as when standard_conforming_strings is off.
    """
    syntax = dialect.syntax
    while opener := syntax.openers.search(sql, position):
        text, position = opener.group(), opener.end()
        kind: Literal["comment", "quoted", "mark"] = "quoted"
        if text == ";":
            kind = "mark"
        elif text == "--":
            line_end = syntax.line_end.search(sql, position)
            kind, position = "comment", line_end.start() if line_end else len(sql)
        elif text == "/*":
            kind, position = "comment", _block_comment_end(sql, position, syntax)
        elif text in ("e'", "E'") or (backslashes and text == "'"):
            closed = _ESCAPED_STRING.match(sql, position)
            position = closed.end() if closed else len(sql)
        else:
            position = _end_of(sql, "]" if text == "[" else text, position)
        yield Span(kind, opener.start(), position)


class _Draft:
    """The statement being read: where it starts, and whether a semicolon here would end it."""

    def __init__(self, dialect: Dialect) -> None:
        self.syntax = dialect.syntax
        self.start: int | None = None
        self.depth = 0
        self.code: list[str] = []
        self.open_blocks: int | None = None

    def may_end(self) -> bool:
        if self.depth > 0 and self.syntax.semicolons_in_parentheses:
            return False
        code, self.code = " ".join(self.code).replace("(", " ").replace(")", " ").strip().lower(), []
        if self.open_blocks is None:
            if not self.syntax.statement_with_body.match(code):
                return True
            self.open_blocks = 0
        found = _WORD.findall(code)
        self.open_blocks += found.count("begin") + found.count("case") - found.count("end")
        return self.open_blocks <= 0


def statements(sql: str, dialect: Dialect, position: int = 0, backslashes: bool = False) -> Iterator[Statement]:
    """The statements from `position` on, without leading comments or empty statements."""
    draft = _Draft(dialect)
    for span in _with_end(spans(sql, dialect, position, backslashes), len(sql)):
        between = sql[position : span.start]
        if draft.start is None and between.strip():
            draft.start = span.start - len(between.lstrip())
        draft.code.append(between)
        draft.depth += between.count("(") - between.count(")")
        position = span.end
        mark = sql[span.start : span.end] if span.kind == "mark" else None
        if mark == "" or (mark == ";" and draft.may_end()):
            if draft.start is not None:
                yield Statement(sql[draft.start : span.start], draft.start, span.end)
            draft = _Draft(dialect)
        elif span.kind != "comment":
            draft.start = span.start if draft.start is None else draft.start


def _with_end(found: Iterable[Span], length: int) -> Iterator[Span]:
    yield from found
    yield Span("mark", length, length)


def split(sql: str, dialect: Dialect) -> list[str]:
    return list(_split(sql, dialect))


@lru_cache(maxsize=64)  # one submission is split at several steps
def _split(sql: str, dialect: Dialect) -> tuple[str, ...]:
    text = sql.lstrip()
    if ";" not in text and not text.startswith(("--", "/*")):
        return (text,) if text else ()
    return tuple(statement.text for statement in statements(sql, dialect))


def first_word(statement: str) -> str:
    word = _WORD.match(statement)
    return word.group().lower() if word else ""


def essence(sql: str, dialect: Dialect) -> list[str]:
    """The text without comments and layout. Two texts with one essence mean the same."""
    parts: list[str] = []
    position = 0
    for span in _with_end(spans(sql, dialect), len(sql)):
        parts += sql[position : span.start].replace("(", " ( ").replace(")", " ) ").split()
        if span.kind != "comment":
            parts.append(sql[span.start : span.end])
        position = span.end
    return parts


def without_comments(sql: str, dialect: Dialect) -> str:
    if "--" not in sql and "/*" not in sql:
        return sql
    parts, position = [], 0
    for span in spans(sql, dialect):
        if span.kind == "comment":
            parts.append(sql[position : span.start])
            position = span.end
    return " ".join([*parts, sql[position:]])


def has_outer_order(statement: str, dialect: Dialect) -> bool:
    """Whether a query sorts its own result, and not only that of a subquery or a window."""
    parts = [part.lower() for part in essence(statement, dialect) if part]
    depths = list(accumulate((part == "(") - (part == ")") for part in parts))
    while parts[:1] == ["("] and 0 in depths:
        end = depths.index(0)
        if _GOES_ON.search(" ".join(parts[end + 1 :])):
            break
        parts, depths = parts[1:end], [depth - 1 for depth in depths[1:end]]  # at most a LIMIT stands outside
    outer = " ".join(part for part, depth in zip(parts, depths, strict=True) if depth == 0 and part[0] not in "'\"`[$")
    return _ORDER_BY.search(outer) is not None and _WRITE.search(outer) is None


def words(sql: str) -> frozenset[str]:
    """Every word, in quotes and comments too: function bodies are quoted, and a false alarm only costs time."""
    return _words(sql) if len(sql) <= _REMEMBERED_CHARACTERS else _words.__wrapped__(sql)


@lru_cache(maxsize=64)  # several rules ask about one statement
def _words(sql: str) -> frozenset[str]:
    return frozenset(_WORD.findall(sql.lower()))


def renamed(sql: str, dialect: Dialect, names: Iterable[tuple[str, str]]) -> str:
    """With other names for some things. Strings and comments stay as they are."""
    others = {old.lower(): dialect.quote(new) for old, new in names}
    parts, position = [], 0
    for span in _with_end(spans(sql, dialect), len(sql)):
        parts.append(_WORD.sub(lambda word: others.get(word[0].lower(), word[0]), sql[position : span.start]))
        text, position = sql[span.start : span.end], span.end
        parts.append(others.get(text[1:-1].lower(), text) if text[:1] in ('"', "`", "[") else text)
    return "".join(parts)


def mentions(sql: str, name: str) -> bool:
    """For a name of any form, such as one with a space in it."""
    return name.lower() in sql.lower() and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE) is not None


def is_volatile(sql: str, volatile_names: frozenset[str] = frozenset()) -> bool:
    found = words(sql)
    if not (found.isdisjoint(VOLATILE_WORDS) and found.isdisjoint(volatile_names)):
        return True
    return _IMPLICIT_CLOCK.search(sql) is not None


def is_volatile_history(sqls: Iterable[str], database: "Database") -> bool:
    """Whether running these in turn may give something else the next time. In a comment, "now" is only prose."""
    return any(is_volatile(without_comments(sql, database.dialect), database.facts.volatile_names) for sql in sqls)


def names_of(definitions: Sequence[tuple[str, str]], is_so: Callable[[str], bool]) -> frozenset[str]:
    """The words that name a view or function that is so, directly or through another."""
    names: frozenset[str] = frozenset()
    found = {name for name, text in definitions if is_so(text)}
    while (more := words(" ".join(found))) != names:
        names = more
        found |= {name for name, text in definitions if not names.isdisjoint(words(text))}
    return names


def volatile_objects(definitions: Iterable[tuple[str, str]]) -> frozenset[str]:
    return names_of(list(definitions), is_volatile)
