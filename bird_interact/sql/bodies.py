"""The conditions and queries in SQL that the parser does not follow, such as the bodies of triggers and routines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import WORDS_OF_CHANCE, is_volatile, split

_CODE = re.compile(r"do\b|create\b[\w\s]{0,30}\b(function|procedure|trigger)\b", re.I)
_QUOTED_BODY = re.compile(r"((?:create\b[^;$]{1,2000}?\bAS|do(?:\s+language\s+\w+)?)\s*)'((?:[^']++|'')*+)'", re.I)
_CONDITION = re.compile(
    r"\b(?:IF|ELSIF|WHEN)\s++(?!(?:NOT\s++)?EXISTS\s++[^(])([^;]{3,600}?)\s(?:THEN|BEGIN|EXECUTE)\b", re.I
)
_QUERY = re.compile(r"\b(?:SELECT|UPDATE(?!\s+(?:ON|OF|OR)\b)|DELETE\s+FROM)\b[^;$]{3,4000}", re.I)
_BRACKET = re.compile(r"[()]")
_SELECT_INTO = re.compile(
    r"\b(?P<value>SELECT\b[^;$]{1,400}?)\sINTO\s++(?:STRICT\s++)?(?P<name>\w++)\s++(?P<source>FROM\b[^;$]{1,2000});",
    re.I,
)
_ASSIGNMENT = re.compile(r"(?:;|\bBEGIN)\s*+(?P<name>\w++)\s*+:=(?P<value>[^;$]{1,2000})", re.I)
_TEXT_OR_COMMENT = re.compile(r"'[^']*'|--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_WORD = re.compile(r"'[^']*'|[\w.]+")
_BETWEEN_CONDITIONS = re.compile(r"\b(?:WHERE|HAVING|ON|OR|AND(?!\s+['\d])|GROUP|ORDER|LIMIT|JOIN|UNION)\b", re.I)
_QUALIFIER = re.compile(r"\b[a-z_]\w{0,62}\.(?=[a-z_\"])", re.I)


def is_code(statement: str) -> bool:
    return _CODE.match(statement) is not None


def has_routines(dialect: Dialect) -> bool:
    return dialect.syntax.openers.match("$$") is not None


def with_open_bodies(sql: str, dialect: Dialect) -> str:
    """With dollars around each body that has single quotes, so that it reads as code and not as one text."""
    for statement in filter(is_code, split(sql, dialect) if has_routines(dialect) else ()):
        if found := _QUOTED_BODY.match(statement):
            body = found[2].replace("''", "'")
            sql = sql.replace(found[0], f"{found[1]}$quoted$ {body} $quoted$")
    return sql


def _without_any_comment(statement: str) -> str:
    """Also those in a body, which the lexer takes for one text."""
    return _TEXT_OR_COMMENT.sub(lambda found: found[0] if found[0][0] == "'" else " ", statement)


def reads_the_clock(code: str) -> bool:
    """Not just by a word in a comment or a message."""
    plain = _TEXT_OR_COMMENT.sub(lambda found: found[0] if re.fullmatch(r"'\S*'", found[0]) else " ", code)
    return is_volatile(_WORD.sub(lambda word: "" if word[0].lower() in WORDS_OF_CHANCE else word[0], plain))


def _masked(statement: str) -> str:
    """As long as it was, but with no words in its texts and comments."""
    return _TEXT_OR_COMMENT.sub(lambda found: ("_" if found[0][0] == "'" else " ") * len(found[0]), statement)


def conditions_in(statement: str) -> list[str]:
    """With its query in place of each variable that one fills."""
    statement = _without_any_comment(statement)
    filled = {found["name"]: f"({found['value']} {found['source']})" for found in _SELECT_INTO.finditer(statement)}
    filled |= {found["name"]: f"({found['value']})" for found in _ASSIGNMENT.finditer(statement)}

    def value(word: re.Match[str]) -> str:
        return filled.get(word[0], word[0])

    return [_WORD.sub(value, condition) for condition in _CONDITION.findall(statement)]


def _query_end(found: re.Match[str]) -> int:
    """A query in brackets ends with them."""
    depth = 0
    for bracket in _BRACKET.finditer(found[0]):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            return found.start() + bracket.start()
    return found.end()


def _query_spans(statement: str) -> list[tuple[int, int]]:
    spans, masked = [(0, 0)], _masked(statement)
    while found := _QUERY.search(masked, spans[-1][1]):
        spans.append((found.start(), _query_end(found)))
    return spans[1:]


def queries_in(statement: str) -> list[str]:
    queries = (statement[start:end] for start, end in _query_spans(statement))
    return [re.sub(r"\bINTO\s+\w+(\s*,\s*\w+)*", "", query, flags=re.I) for query in queries]


@dataclass(frozen=True)
class Part:
    """A statement, or a query or a condition in a body, between all that stands before and after it."""

    before: str
    text: str
    after: str
    is_a_condition: bool

    def replaced(self, text: str) -> str:
        return f"{self.before}{text} {self.after}"


def parts_of(sql: str, dialect: Dialect) -> Iterator[Part]:
    statements = split(with_open_bodies(sql, dialect), dialect)
    for at, statement in enumerate(statements):
        queries, conditions = [(0, len(statement))], []
        if is_code(statement):
            queries = _query_spans(statement)
            conditions = [found.span(1) for found in _CONDITION.finditer(_masked(statement))]
        for start, end in queries + conditions:
            before, after = [*statements[:at], statement[:start]], [statement[end:], *statements[at + 1 :]]
            yield Part("\n;\n".join(before), statement[start:end], "\n;\n".join(after), (start, end) in conditions)


def pieces_of(statement: str, most: int) -> list[str]:
    """The conditions of a statement that cannot be parsed whole, so that one odd part does not hide the others."""
    found = []
    for piece in _BETWEEN_CONDITIONS.split(_without_any_comment(statement))[1 : most + 1]:
        bare = _QUALIFIER.sub("", piece).lstrip("( \t\r\n").rstrip(") \t\r\n")
        surplus = bare.count("(") - bare.count(")")
        found.append("(" * -surplus + bare + ")" * surplus)
    return found
