"""New columns that an answer's own checks close to every value. Checks on what it adds are its choice, but not these.

    ALTER TABLE buyers ADD phone text CHECK (phone IS NULL)

Only plain comparisons of one or two columns are tried, as values on each side of their constants settle those.
"""

import itertools
import re
from collections.abc import Iterator

from bird_interact.core.dialect import Dialect
from bird_interact.core.ports import Session
from bird_interact.core.schema import NUMERIC, Catalog, Column, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.fitting import passing_query
from bird_interact.grading.writes.matching import Change, Match, key
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import mentions, words

_PLAIN_WORDS = frozenset(
    "and or not is null isnull notnull distinct from in between any all array true false "  # noqa: SIM905
    "length char_length trim btrim both lower upper coalesce".split()
)
_CAST = re.compile(r"::(character varying|double precision|timestamp with(out)? time zone|\w+)(\[\])?")
_CONSTANT = re.compile(r"'[^']*'|(?<![\w)] )(?<![\w)])-(?=\d)|\b[\d.]+\b")
_KINDS = (*NUMERIC, "text", "boolean", "date", "timestamp")
_MOST_COLUMNS, _MOST_CONSTANTS, _MOST_TRIED, _LONGEST = 2, 6, 60, 2_000


def _is_plain(check: str, table: Table) -> bool:
    code = _CONSTANT.sub(" ", _CAST.sub("", re.sub(r"(?i)\b(and|or|between) -", r"\1 ", check)))
    names = words(" ".join(column.name for column in table.columns))
    return words(code) <= names | _PLAIN_WORDS and not re.search(r"""[^\w\s<>=!(),"`\[\]]""", code)


def _values(column: Column, checks: str) -> list[Cell]:
    found, texts = constants_in(checks)
    numbers = [0.0, *map(float, [*found, *re.findall(r"'-(\d[\d.]*)'", checks)])]
    if column.kind == "boolean":
        return [0, 1]
    if column.kind in NUMERIC:
        signs = (1,) if column.is_numbered else (1, -1)
        near = [number + step for number in numbers for step in (0, 1, -1)]
        near += [(low + high) / 2 for low, high in itertools.pairwise(sorted(numbers))]
        signed = [number * sign for number in near for sign in signs if number > 0 or not column.is_numbered]
        return [int(number) if column.kind == "integer" else number for number in signed]
    days: list[Cell] = ["1800-01-01", "1801-01-01", "2024-06-01", "2998-01-01", "2999-01-01", *texts]
    if column.kind != "text":
        return days
    lengths = [int(number) + step for number in numbers for step in (0, 1) if number < _LONGEST]
    return [cell for cell in (*days, *(letter * length for length in lengths for letter in "aA")) if cell]


def _trials(table: Table, checks: list[str], dialect: Dialect) -> Iterator[tuple[Column, str]]:
    """Each column that they name, with a query that finds a row in which it has a value."""
    plain = [check for check in checks if _is_plain(check, table)]
    named = {check: tuple(column for column in table.columns if mentions(check, column.name)) for check in plain}
    for group in dict.fromkeys(named.values()):
        own = [check for check in plain if named[check] and set(named[check]) <= set(group)]
        text = " ".join(own)
        is_small = len(group) <= _MOST_COLUMNS and sum(map(len, constants_in(text))) <= _MOST_CONSTANTS
        if is_small and all(column.kind in _KINDS and not column.generated for column in group):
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
    for mine, theirs in found.tables:
        earlier = answer.earlier(theirs)
        old, known = ({key(column) for column in earlier.columns}, earlier.checks) if earlier else (set(), ())
        if not set(theirs.checks) <= {*mine.checks, *known} and solution.redefines(mine):
            checks = [check for check in theirs.checks if check not in mine.checks]
            for column, query in itertools.islice(_trials(theirs, checks, dialect), _MOST_TRIED):
                if key(column) not in old and (result := await session.run(query, 1)).error is None and not result.rows:
                    return f"the checks on {theirs.name}.{column.name} take no value"
    return None
