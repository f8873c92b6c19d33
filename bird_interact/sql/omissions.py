"""The conditions that a request asks for, and of which an answer shows no trace.

    request    Open orders over 2,000
    solution   WHERE state = 'open' AND total > 2000
    answer     WHERE state = 'open'

Here that is `total > 2000`, as the answer has that number in no form.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.text import NUMBER_WORDS
from bird_interact.sql.bodies import is_code, query_spans
from bird_interact.sql.constants import as_number
from bird_interact.sql.given_constants import GivenConstants
from bird_interact.sql.lexer import mentions, split, without_comments, words
from bird_interact.sql.mutants import Mutant, is_value, without_conditions
from bird_interact.sql.rewriting import Node, parse

Constants = tuple[str, ...]  # of one condition, or of one row

_PLAIN_NUMBERS = (0, 1, 100)  # of precautions, flags and per cents
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_YEAR = re.compile(r"\d{4}(?=-\d\d)")


def _own_constants(condition: Node) -> Constants:
    """Not those of the conditions inside it."""
    literals = [each for each in condition.find_all(exp.Literal) if each.find_ancestor(exp.Predicate) is condition]
    numbers = [each.name for each in literals if is_value(each) and as_number(each.name) not in _PLAIN_NUMBERS]
    return (*numbers, *(each.name for each in literals if each.is_string and each.name.strip("% ")))


def _is_asked_for(constant: str, request: GivenConstants) -> bool:
    year = _YEAR.match(constant)
    return request.has(year[0] if year else constant) or bool(as_number(constant) and request.has_as_a_bound(constant))


def _has_a_trace(constant: str, answer: GivenConstants) -> bool:
    year = _YEAR.match(constant)
    return answer.has(constant) or answer.has_as_a_bound(year[0] if year else constant)


def _parts(solution: str, dialect: Dialect) -> Iterator[tuple[str, str, str]]:
    """Each statement, or each query in a body, between all that stands before and after it."""
    statements = split(solution, dialect)
    for at, statement in enumerate(statements):
        for start, end in query_spans(statement) if is_code(statement) else [(0, len(statement))]:
            before, after = [*statements[:at], statement[:start]], [statement[end:], *statements[at + 1 :]]
            yield "\n;\n".join(before), statement[start:end], "\n;\n".join(after)


def requested_conditions(solution: str, request: str, dialect: Dialect) -> list[Constants]:
    spelled = [str(NUMBER_WORDS.index(word)) for word in words(request) if word in NUMBER_WORDS]
    asked = GivenConstants(spelled, _THOUSANDS.sub("", request))
    trees = filter(None, (parse(part, dialect) for _, part, _ in _parts(solution, dialect)))
    found = dict.fromkeys(_own_constants(node) for tree in trees for node in tree.find_all(exp.Predicate))
    return [constants for constants in found if any(_is_asked_for(constant, asked) for constant in constants)]


def omitted(answer: str, conditions: list[Constants], named_rows: list[Constants], dialect: Dialect) -> list[Constants]:
    """`answer` comes with the code of all that it uses. Any value of a named row, such as its id, stands for it."""
    given = GivenConstants((), without_comments(answer, dialect))

    def is_there(constants: Constants) -> bool:
        rows = [row for row in named_rows if any(mentions(" ".join(row), each.strip("%")) for each in constants)]
        return any(_has_a_trace(each, given) for each in constants) or any(given.has(c) for row in rows for c in row)

    return [constants for constants in conditions if not is_there(constants)]


def without_each(solution: str, conditions: tuple[Constants, ...], dialect: Dialect) -> list[Mutant]:
    return [
        replace(mutant, sql=f"{before}{mutant.sql} {after}")
        for before, part, after in _parts(solution, dialect)
        for mutant in without_conditions(part, dialect, lambda node: _own_constants(node) in conditions)
    ]
