"""Numbers that a solution depends on, and that nothing which an agent can read or be told gives."""

import re
from decimal import Decimal

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.text import MONTHS, NUMBER_WORDS
from bird_interact.sql.lexer import split
from bird_interact.sql.mutants import is_value
from bird_interact.sql.rewriting import parse

_FIGURE = re.compile(r"(?<![\d.])(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+)([eE][-+]?\d{1,2}\b)?")
_OF_TWO = "twice double square squares squared halve halfway midpoint midrange quadratic harmonic hypotenuse rms"
_WORDS = {word: Decimal(number) for number, word in enumerate(NUMBER_WORDS)} | {
    word: Decimal(number)
    for word, number in {
        "thirty": "30", "forty": "40", "fifty": "50", "sixty": "60", "seventy": "70", "eighty": "80", "ninety": "90",
        "dozen": "12", "second": "2", "third": "3",
        "half": "0.5", "median": "0.5", "quarter": "0.25", "quartile": "4", "quartiles": "4", "decile": "10",
    }.items()
} | dict.fromkeys(_OF_TWO.split(), Decimal(2))  # fmt: skip
# Anyone may need these to count, to make a percentage or to change a unit.
_COMMON_KNOWLEDGE = frozenset(
    map(Decimal, ("0", "1", "7", "12", "24", "60", "100", "365", "1000", "3600", "86400", "1e6", "1e9"))
)


def _stated(text: str) -> set[Decimal]:
    figures = {Decimal(digits.replace(",", "") + power) for digits, power in _FIGURE.findall(text)}
    figures |= {Decimal(digits) for digits in re.findall(r"\d+(?:\.\d+)?", text)}  # "1,2,300" may be a list
    figures |= {_WORDS[word] for word in re.findall("[a-z]+", text.lower()) if word in _WORDS}
    figures |= {Decimal(at) for at, month in enumerate(MONTHS, 1) if re.search(rf"\b{month.title()}\b(?! I\b)", text)}
    return figures | {figure / 100 for figure in figures if re.search("%|per ?cent", text, re.IGNORECASE)}


def unlearnable(solution: str, dialect: Dialect, told: tuple[str, ...]) -> list[str]:
    """The solution's numbers that no text in `told` states. Bodies of functions are strings, and are not read."""
    known = _COMMON_KNOWLEDGE.union(*map(_stated, told))
    trees = [tree for statement in split(solution, dialect) if (tree := parse(statement, dialect))]
    numbers = [literal.name for tree in trees for literal in tree.find_all(exp.Literal) if is_value(literal)]
    return [number for number in dict.fromkeys(numbers) if Decimal(number) not in known]
