"""Whether a view or a function gives its rows in the solution's order. Rows that tie may come in any. No I/O here."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from bird_interact.core.dialect import Dialect
from bird_interact.core.results import Result
from bird_interact.core.task import Phase
from bird_interact.grading.compare.comparison import canonical
from bird_interact.sql.lexer import first_word, has_outer_order, split

_QUERY = re.compile(r"\b(?:select|with)\b.*?(?=\$\w*\$\s*$|$)", re.IGNORECASE | re.DOTALL)
_FIRST_KEY = re.compile(
    r".*\border\s+by\s+(.+?)\s*(?:\b(?:asc|desc|nulls|limit)\b|[,;$]|\Z)", re.IGNORECASE | re.DOTALL
)


def is_sorted_as_asked(definition: str, phase: Phase, dialect: Dialect) -> bool:
    """Where the solution ends in a sorted query, it is that one's order that the task speaks of."""
    if not (phase.conditions.is_ordered and (query := _QUERY.search(definition))):
        return False
    last = split(phase.solution, dialect)[-1]
    return (first_word(last) == "create" or not has_outer_order(last, dialect)) and has_outer_order(query[0], dialect)


def _may_be_the_key(cells: Sequence[object]) -> bool:
    numbers = [cell for cell in cells if isinstance(cell, int | float | Decimal) and cell == cell]
    return bool(numbers) and sorted(numbers) in (numbers, numbers[::-1])


def _first_key(definition: str) -> str:
    """The name or the number of the output that it sorts by first, where that can be told."""
    key = found[1] if (found := _FIRST_KEY.match(definition)) else ""
    if re.fullmatch(r'"?\w*"?', key):
        return key.strip('"').lower()
    written = re.escape(key[1:-1] if key.startswith("(") else key)
    shown = re.search(rf'(?:select|,)\s+{written}(?:\s+as\s+"?(\w+)"?)?\s*(?:,|from\b)', definition, re.IGNORECASE)
    return (shown[1] or key.rpartition(".")[2].strip('"')).lower() if shown else ""


def is_out_of_order(definition: str, expected: Result, given: Result, pairs: Sequence[tuple[int, int]]) -> bool:
    """By the column that is sorted first or, if that is not named, by every one that could be it."""
    key, names = _first_key(definition), [name.lower() for name in expected.columns or ()]
    ours, theirs = list(expected.rows), list(given.rows)
    if len(ours) < 2 or len(ours) != len(theirs):
        return False
    keys = [pair for pair in pairs if key in (names[pair[0]], str(pair[0] + 1))]
    keys = keys or [pair for pair in pairs if _may_be_the_key([row[pair[0]] for row in ours])]
    columns = [([canonical(row[at], 2) for row in ours], [canonical(row[to], 2) for row in theirs]) for at, to in keys]
    return bool(columns) and all(one != other and Counter(one) == Counter(other) for one, other in columns)
