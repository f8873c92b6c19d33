"""What only the text of a CREATE TABLE says, where the engine keeps no other record: comments, checks and more."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import Span, spans

_COLLATION = re.compile(r"\bcollate\b\s*(\w*)", re.IGNORECASE)
_BEFORE_AN_EXPRESSION = re.compile(r"\b(check|as)\s*$", re.IGNORECASE)


@dataclass
class TableText:
    table_comments: list[str] = field(default_factory=list)
    entry_comments: dict[int, list[str]] = field(default_factory=dict)  # by place in the list; columns come first
    checks: list[str] = field(default_factory=list)
    formulas: dict[int, str] = field(default_factory=dict)  # of generated columns, by place
    collations: dict[int, str] = field(default_factory=dict)


def _words_of(comment: str) -> str:
    return (comment[2:] if comment.startswith("--") else comment[2:].removesuffix("*/")).strip()


def _with_parentheses(sql: str, dialect: Dialect) -> Iterator[Span]:
    position = 0
    for span in [*spans(sql, dialect), None]:
        end = span.start if span else len(sql)
        yield from (Span("mark", at, at + 1) for at in range(position, end) if sql[at] in "()")
        if span:
            yield span
            position = span.end


def read_table_text(sql: str, dialect: Dialect) -> TableText:
    """A comment is about the entry whose line it shares. On a line of its own, it is about the next."""
    found = TableText()
    depth = position = entry = 0
    entry_on_line: int | None = None  # the last entry with code on this line; None for the table's own line
    line_has_code = True
    last_code = ""
    opened: tuple[str, int] | None = None  # the word before an expression, and where that starts
    for span in _with_parentheses(sql, dialect):
        between, text = sql[position : span.start], sql[span.start : span.end]
        position = span.end
        last_code = between if between.strip() else last_code
        for collation in _COLLATION.finditer(between) if depth == 1 else ():
            found.collations[entry + between.count(",", 0, collation.start())] = (collation[1] or text[1:-1]).lower()
        for character in between:
            if character == "\n":
                line_has_code = False
            elif character == "," and depth == 1:
                entry += 1
            elif depth and not character.isspace():
                entry_on_line, line_has_code = entry, True
        if span.kind == "comment":
            owner = entry_on_line if line_has_code else entry
            if owner is None or depth == 0:
                found.table_comments.append(_words_of(text))
            else:
                found.entry_comments.setdefault(owner, []).append(_words_of(text))
            continue
        line_has_code = True
        if depth:
            entry_on_line = entry
        if text == "(":
            if depth == 1 and (word := _BEFORE_AN_EXPRESSION.search(last_code)):
                opened = word[1].lower(), span.end
            depth += 1
        elif text == ")":
            depth -= 1
            if depth == 1 and opened:
                expression = sql[opened[1] : span.start].strip(" ")
                if opened[0] == "check":
                    found.checks.append(expression)
                else:
                    found.formulas[entry] = expression
                opened = None
        last_code = ""
    return found
