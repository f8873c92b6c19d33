"""The conditions that a request asks for, and of which an answer shows no trace.

    request    Open orders over 2,000
    solution   WHERE state = 'open' AND total > 2000
    answer     WHERE state = 'open'

Here that is `total > 2000`, as the answer has that number in no form.
"""

import re
from dataclasses import dataclass, replace

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.text import NUMBER_WORDS
from bird_interact.sql.bodies import parts_of
from bird_interact.sql.constants import as_number
from bird_interact.sql.given_constants import GivenConstants
from bird_interact.sql.lexer import mentions, without_comments, words
from bird_interact.sql.mutants import Mutant, is_value, without_conditions
from bird_interact.sql.rewriting import Node, parse

_PLAIN_NUMBERS = (0, 1, 100)  # of precautions, flags and per cents
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_PICKING = re.compile(r"""\b(\w++)"?\s*+(?:=|<>|!=|(?:NOT\s++)?IN\s*+\()\s*+'""", re.IGNORECASE)
_YEAR = re.compile(r"\d{4}(?=-\d\d)")


@dataclass(frozen=True)
class Condition:
    constants: tuple[str, ...]  # not those of the conditions inside it
    column: str  # if it picks values of one, which an answer may do by ruling out the others


def _condition(node: Node) -> Condition:
    literals = [each for each in node.find_all(exp.Literal) if each.find_ancestor(exp.Predicate) is node]
    numbers = [each.name for each in literals if is_value(each) and as_number(each.name) not in _PLAIN_NUMBERS]
    texts = [each.name for each in literals if each.is_string and each.name.strip("% ")]
    picks_values = isinstance(node, exp.EQ | exp.NEQ | exp.In) and isinstance(node.this, exp.Column)
    return Condition((*numbers, *texts), node.this.name if picks_values else "")


def _is_asked_for(constant: str, request: GivenConstants) -> bool:
    year = _YEAR.match(constant)
    return request.has(year[0] if year else constant) or bool(as_number(constant) and request.has_as_a_bound(constant))


def _has_a_trace(constant: str, answer: GivenConstants) -> bool:
    """A share may be turned round: `4 * late > total` for 25 per cent."""
    year, number = _YEAR.match(constant), as_number(constant)
    is_turned = number and any(answer.has(str(whole / number)) for whole in (1, 100))
    return answer.has(constant) or answer.has_as_a_bound(year[0] if year else constant) or bool(is_turned)


def requested_conditions(solution: str, request: str, dialect: Dialect) -> list[Condition]:
    spelled = [str(NUMBER_WORDS.index(word)) for word in words(request) if word in NUMBER_WORDS]
    asked = GivenConstants(spelled, _THOUSANDS.sub("", request))
    trees = filter(None, (parse(part.text, dialect) for part in parts_of(solution, dialect)))
    found = dict.fromkeys(_condition(node) for tree in trees for node in tree.find_all(exp.Predicate))
    return [condition for condition in found if any(_is_asked_for(each, asked) for each in condition.constants)]


def omitted(answer: str, conditions: list[Condition], named_rows: list[list[str]], dialect: Dialect) -> list[Condition]:
    """`answer` comes with the code of all that it uses. Any value of a named row, such as its id, stands for it."""
    answer = without_comments(answer, dialect)
    given, picked = GivenConstants((), answer), {name.lower() for name in _PICKING.findall(answer)}

    def is_there(condition: Condition) -> bool:
        constants = [each.strip("%") for each in condition.constants]
        cells = [cell for row in named_rows if any(mentions(" ".join(row), each) for each in constants) for cell in row]
        is_named = any(_has_a_trace(each, given) for each in constants) or any(map(given.has, cells))
        return is_named or condition.column.lower() in picked

    return [condition for condition in conditions if not is_there(condition)]


def without_each(solution: str, conditions: tuple[Condition, ...], dialect: Dialect) -> list[Mutant]:
    return [
        replace(mutant, sql=part.replaced(mutant.sql))
        for part in parts_of(solution, dialect)
        for mutant in without_conditions(part.text, dialect, lambda node: _condition(node) in conditions)
    ]
