"""New columns that an answer's own checks close to every value. Checks on what it adds are its choice, but not these.

    ALTER TABLE buyers ADD phone text CHECK (phone IS NULL)

Only plain comparisons of one or two columns are tried, as values on each side of their constants settle those.
"""

import itertools
import re
from collections.abc import Iterator
from datetime import timedelta

from bird_interact.core.dialect import Dialect
from bird_interact.core.ports import Session
from bird_interact.core.schema import NUMERIC, Catalog, Column, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.checked_domains import domain_checks
from bird_interact.grading.writes.fitting import passing_query
from bird_interact.grading.writes.matching import Change, Match, key
from bird_interact.profiling.domains import day_of
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import mentions, words

_PLAIN_WORDS = frozenset(
    "and or not is null isnull notnull distinct from in between any all array true false "  # noqa: SIM905
    "length char_length trim btrim both coalesce".split()
)
_CAST = re.compile(r"::(character varying|double precision|timestamp with(out)? time zone|\w+)(\[\])?")
_CONSTANT = re.compile(r"'[^']*'|(?<![\w)] )(?<![\w)])-(?=\d)|\b[\d.]+\b")
_KINDS = (*NUMERIC, "text", "boolean", "date", "timestamp")
_OF_ORDER = re.compile(r"<(?!>)|(?<!<)>|between|length", re.IGNORECASE)
_STEPS = (0, 1, -1, 2, -2)
_MOST_CONSTANTS = {1: 8, 2: 3}  # by the number of columns
_MOST_TRIED, _LONGEST = 60, 2_000


def _is_plain(check: str, table: Table) -> bool:
    code = _CONSTANT.sub(" ", _CAST.sub("", re.sub(r"(?i)\b(and|or|between) -", r"\1 ", check)))
    names = words(" ".join(column.name for column in table.columns))
    has_an_array = "'{" in check  # whose values are no constants
    return not has_an_array and words(code) <= names | _PLAIN_WORDS and not re.search(r"""[^\w\s<>=!(),"`\[\]]""", code)


def _values(column: Column, checks: str) -> list[Cell]:
    """Each constant, and two values in each gap that they leave, as two columns may have to differ there."""
    found, texts = constants_in(checks)
    numbers = sorted({0.0, *map(float, found)})
    if column.kind == "boolean":
        return [0, 1]
    if column.kind in NUMERIC:
        bounds = sorted({number * sign for number in numbers for sign in (1, -1)})
        near = [bound + step for bound in bounds for step in _STEPS]
        near += [low + (high - low) * third / 3 for low, high in itertools.pairwise(bounds) for third in (1, 2)]
        near = [number for number in near if number > 0 or not column.is_numbered]
        return [int(number) if column.kind == "integer" else number for number in near]
    days = [day for day in map(day_of, ["2024-06-01", *texts]) if day and 1 < day.year < 9999]
    cells: list[Cell] = [*texts, *(str(day + timedelta(step)) for day in days for step in _STEPS)]
    if column.kind == "text":
        lengths = [int(number) + step for number in numbers for step in _STEPS if number < _LONGEST]
        cells += [letter * length for length in lengths for letter in "ab" if length > 0]
    return cells


def _trials(table: Table, checks: list[str], dialect: Dialect) -> Iterator[tuple[Column, str]]:
    """Each column that they name, with a query that finds a row in which it has a value."""
    plain = [check for check in checks if _is_plain(check, table)]
    named = {check: tuple(column for column in table.columns if mentions(check, column.name)) for check in plain}
    for group in dict.fromkeys(named.values()):
        own = [check for check in plain if named[check] and set(named[check]) <= set(group)]
        text = " ".join(own)
        numbers, texts = constants_in(text)
        is_settled = len(numbers) + len(texts) <= _MOST_CONSTANTS.get(len(group), -1)
        if any(column.kind == "text" for column in group):  # too many texts lie between two, or have one length
            is_settled &= not (texts and _OF_ORDER.search(text)) and all(float(each) < _LONGEST for each in numbers)
        is_settled &= "length" not in text.lower() or all(column.kind == "text" for column in group)
        if is_settled and all(column.kind in _KINDS and not column.generated for column in group):
            nulls = [None] if "null" in text.lower() else []  # one may have to be empty for the other to hold a value
            cells = [[*dict.fromkeys(_values(each, text)), *([] if each.not_null else nulls)] for each in group]
            for at, column in enumerate(group):
                rows = [row for row in itertools.product(*cells) if row[at] is not None]
                yield column, passing_query(list(group), own, rows, dialect)


async def closed_column(
    session: Session, dialect: Dialect, solution: Change, start: Catalog, found: Match
) -> str | None:
    """Says which, if there is one. `start` is what the answer began with."""
    answer = Change(start, found.catalog)
    own_definitions = [item for item in answer.added if item not in solution.added]
    for mine, theirs in found.tables:
        earlier = answer.earlier(theirs)
        old, known = ({key(column) for column in earlier.columns}, earlier.checks) if earlier else (set(), ())
        checks = [check for check in theirs.checks if check not in mine.checks]
        checks += [check for column in theirs.columns for check in domain_checks(column, own_definitions)]
        if not set(checks) <= set(known) and solution.redefines(mine):
            for column, query in itertools.islice(_trials(theirs, checks, dialect), _MOST_TRIED):
                if key(column) not in old and (result := await session.run(query, 1)).error is None and not result.rows:
                    return f"the checks on {theirs.name}.{column.name} take no value"
    return None
