"""Values that a new table's checks and sizes take. A row that they refuse shows nothing of its other rules.

code text UNIQUE CHECK (length(code) = 3)        'kqa' and 'PZD' fit, and the same one twice shows the key
"""

import re
from collections.abc import Awaitable, Callable
from datetime import date, timedelta
from random import Random
from uuid import UUID

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Column, Table
from bird_interact.core.twin import Cell, StoredRow
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import mentions
from bird_interact.sql.patterns import matching_texts
from bird_interact.sql.rows import literal_for
from bird_interact.sql.text_forms import ALPHABETS, text_forms

_CANDIDATES, _LONGEST = 400, 100
_OF_NO_MORE_THAN_ZERO = re.compile(r"(?<![\w.])0(?![\d.])|[-] ?\d|\babs\b(?!\([^()]*\) < 10*( |$))", re.IGNORECASE)
_CAST_TO = {"integer": "bigint", "real": "numeric", "decimal": "numeric", "text": "text"}

Fits = dict[tuple[str, ...], list[StoredRow]]  # by the columns that checks tie together


def _text(checks: str, patterned: list[str], chance: Random) -> str:
    lengths = [int(number) + more for number in re.findall(r"\d{1,3}", checks) for more in (0, 0, 1)]
    alphabet, length = chance.choice(ALPHABETS), chance.choice([8, *(n for n in lengths if 0 < n <= _LONGEST)])
    word = "".join(chance.choices(alphabet, k=length))
    named = chance.choice(constants_in(checks)[1] or [word])
    formed = chance.choice(patterned or [word])
    return chance.choice([word, word, named, named.replace("%", word), f"{word}@example.com", formed])


def _candidate(column: Column, checks: str, patterned: list[str], chance: Random) -> Cell:
    if column.kind in NUMERIC:
        bounds = [float(number) for number in constants_in(checks)[0]] + [0, 100]
        low, high = chance.choices(bounds, k=2)
        number = chance.uniform(low, high + chance.choice((0, 0, 1, 100))) * chance.choice((1, 1, 1, -1))
        return round(number) if column.kind == "integer" else round(number, 2)
    if column.kind in ("date", "timestamp") or re.search("date|time", column.type, re.IGNORECASE):
        return str(date(1990, 1, 1) + timedelta(chance.randrange(20_000)))
    if column.enum_values:
        return chance.choice(column.enum_values)
    if column.kind == "boolean":
        return chance.randint(0, 1)
    return str(UUID(int=chance.getrandbits(128))) if column.type == "uuid" else _text(checks, patterned, chance)


def _size_check(column: Column) -> list[str]:
    if not (sizes := [int(size) for size in re.findall(r"\d+", column.type.partition("(")[2])]):
        return []
    if column.kind in NUMERIC:
        return [f"abs({column.sql_name}) < {10 ** max(0, sizes[0] - sum(sizes[1:]))}"]
    return [f"length({column.sql_name}) <= {sizes[0]}"] if column.kind == "text" else []


def _groups(table: Table, checks: list[str]) -> list[list[Column]]:
    columns = [column for column in table.columns if not (column.generated or column.is_numbered)]
    columns = [column for column in columns if column.kind not in ("json", "array", "binary", "time")]
    groups = [[column] for column in columns if column.kind == "enum" or column.type == "uuid"]
    for check in checks:
        tied = [column for column in columns if mentions(check, column.name)]
        joined = [group for group in groups if not set(group).isdisjoint(tied)]
        merged = [column for column in columns if column in tied or any(column in group for group in joined)]
        groups = [group for group in groups if group not in joined] + ([merged] if merged else [])
    return groups


def passing_query(columns: list[Column], checks: list[str], rows: list[StoredRow], dialect: Dialect) -> str:
    """For the positions of the rows that no check refuses. Only the engine knows what a check means."""

    def typed(cell: Cell, column: Column) -> str:
        declared = "text" if column.enum_values else _CAST_TO.get(column.kind, column.type)
        return dialect.rows.typed.format(cell=literal_for(cell, dialect), type=declared)

    values = ", ".join(f"({at}, {', '.join(map(typed, row, columns))})" for at, row in enumerate(rows))
    names, tests = ", ".join(column.sql_name for column in columns), "\n) AND (".join(checks)
    return f'WITH t ("#", {names}) AS (VALUES {values}) SELECT "#" FROM t WHERE coalesce(({tests}\n), true) ORDER BY 1'


async def fitting_values(
    table: Table, dialect: Dialect, rows_of: Callable[[str], Awaitable[list[StoredRow] | None]]
) -> Fits:
    every = [*table.checks, *(check for column in table.columns for check in _size_check(column))]
    fits, chance = Fits(), Random(0)
    for group in _groups(table, every):
        checks = [check for check in every if any(mentions(check, column.name) for column in group)]
        text = " ".join(checks)
        patterned = [*matching_texts(text), *text_forms(text, Random(0))]
        drawn = (tuple(_candidate(column, text, patterned, chance) for column in group) for _ in range(_CANDIDATES))
        rows = list(dict.fromkeys(drawn))
        if checks:
            rows = [rows[int(str(at))] for (at,) in await rows_of(passing_query(group, checks, rows, dialect)) or ()]
        amounts = [at for at, column in enumerate(group) if column.kind in NUMERIC]
        if not _OF_NO_MORE_THAN_ZERO.search(text):  # an answer may well add that amounts are positive
            rows = [row for row in rows if all(float(str(row[at])) > 0 for at in amounts)] or rows
        if rows or not any(column.not_null for column in group):
            fits[tuple(column.name for column in group)] = rows or [(None,) * len(group)]
    return fits
