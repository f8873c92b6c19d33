"""The inserts that show which rows a table takes, where the real data has no such table. No I/O here."""

import itertools
import re
from collections.abc import Iterator
from datetime import date, timedelta

from bird_interact.core.schema import NUMERIC, Column, ColumnKind, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.fitting import Fits
from bird_interact.grading.writes.matching import Match
from bird_interact.grading.writes.probes import (
    MOST_ODD_WRITES,
    Pair,
    Probe,
    ProbeKind,
    ignores_case,
    partial_keys,
    starts_and_ends,
)
from bird_interact.grading.writes.sample_values import SampleValues, stated_values
from bird_interact.profiling.domains import day_of
from bird_interact.sql.constants import as_number, constants_in
from bird_interact.sql.lexer import mentions, words

_OF_A_LEAST = re.compile(r"(^|_)(first|min|minimum|low|lower|lowest|opens?|opened|opening)($|_)", re.IGNORECASE)
_OF_A_MOST = re.compile(r"(^|_)(last|max|maximum|high|upper|highest|closes?|closed|closing)($|_)", re.IGNORECASE)
_NEW_ROWS = 4
_DAYS_OF_SPANS = ((10, 15), (12, 18), (8, 11), (11, 13), (5, 20), (22, 25))

_Row = dict[Pair, tuple[str, str]]  # each side's value for each column


def _nth_value(table: Table, at: int, number: int, is_another: bool) -> str:
    """With `is_another`, the first that is not that one."""
    name = table.columns[at].sql_name
    values, first = f"SELECT {name} FROM {table.sql_name}", "ORDER BY 1 LIMIT 1"
    nth = f"coalesce(({values} {first} OFFSET {number}), ({values} {first}))"
    return f"coalesce(({values} WHERE {name} <> {nth} {first}), {nth})" if is_another else nth


def _parents_key(table: Table, column: str, number: int, match: Match) -> tuple[str, str] | None:
    """For each side, a query for a value that this column may refer to."""
    if not (reference := next((each for each in table.foreign_keys if each.columns == (column,)), None)):
        return None
    # Nobody follows themselves, and no flight lands where it left.
    is_second = reference != next(each for each in table.foreign_keys if each.target_table == reference.target_table)
    for mine, theirs in match.tables:
        for at, other in match.columns[mine.sql_name]:
            if mine.name == reference.target_table and (mine.columns[at].name,) == reference.target_columns:
                return _nth_value(mine, at, number, is_second), _nth_value(theirs, other, number, is_second)
    return None


def _in_order(start: Cell, end: Cell, kind: ColumnKind) -> tuple[Cell, Cell]:
    first_day, last_day = day_of(start), day_of(end)
    if first_day and last_day and first_day >= last_day and first_day.year < date.max.year:
        return start, str(first_day + timedelta(3))
    first, last = as_number(start), as_number(end)
    if kind in NUMERIC and first is not None and last is not None and first >= last:
        return (end, start) if first > last else (start, int(last) + 1)
    return start, end


def _put_in_order(cells: dict[Column, Cell]) -> None:
    """A start comes before its end, as an answer may check unasked."""
    least, most = ([column for column in cells if name.search(column.name)] for name in (_OF_A_LEAST, _OF_A_MOST))
    for firsts, lasts in (starts_and_ends(list(cells), lambda column: column.name), (least, most)):
        for first, last in zip(firsts, lasts, strict=False):
            if first != last and first.type == last.type:
                cells[first], cells[last] = _in_order(cells[first], cells[last], first.kind)


def _spans(given: list[Pair]) -> Iterator[_Row]:
    """Values for a start and an end, or for a range, that overlap in each way, and last one that does not."""
    starts, ends = starts_and_ends(given, lambda pair: pair[0].name)
    ranges = [pair for pair in given if re.fullmatch("(date|ts|tstz)range", pair[0].type)]
    for first, last in _DAYS_OF_SPANS:
        days = f"2031-03-{first:02}", f"2031-03-{last:02}"
        if ranges:
            yield {ranges[0]: (f"'[{days[0]},{days[1]})'",) * 2}
        elif starts and ends and starts[0][0].kind != "time":
            cells = (str(first), str(last)) if starts[0][0].kind in NUMERIC else (f"'{days[0]}'", f"'{days[1]}'")
            yield {starts[0]: (cells[0], cells[0]), ends[0]: (cells[1], cells[1])}


class SampleInserts:
    def __init__(self, values: SampleValues) -> None:
        self._values = values

    def into(self, mine: Table, theirs: Table, columns: list[Pair], fits: Fits, match: Match) -> list[Probe]:
        given, numbers = [pair for pair in columns if not pair[0].is_numbered], itertools.count(1)
        keys = {name for unique in (mine.primary_key, *mine.unique_keys) for name in unique}
        checks, request = " ".join(mine.checks), self._values.request
        unruled = [each for each, _ in given if not (mentions(checks, each.name) or stated_values(request, each))]

        def probe(kind: ProbeKind, values: _Row) -> Probe:
            sides = []
            for side, relation in enumerate((mine, theirs)):
                names = ", ".join(pair[side].sql_name for pair in values)
                cells = ", ".join(value[side] for value in values.values())
                source = f"({names}) VALUES ({cells})" if values else "DEFAULT VALUES"
                sides.append(f"INSERT INTO {relation.sql_name} {source}")
            return Probe(kind, *sides)

        def row() -> _Row:
            """One that the solution should take."""
            number, fitting = next(numbers), dict[str, Cell]()
            for names, found in fits.items():
                fitting.update(zip(names, found[number % len(found)], strict=True))
            cells: dict[Column, Cell] = {}
            for pair in given:
                name, kind = pair[0].name, pair[0].kind
                cell = fitting[name] if name in fitting else self._values.usual_value(name, kind)
                if stated := stated_values(request, pair[0]):
                    cell = stated[number % len(stated)]
                if kind in ("other", "binary") and name not in fitting:  # few texts are of such a type
                    cell = str(number) if pair[0].not_null or name in keys else None
                if name in keys and name not in fitting and kind in ("integer", "text"):
                    cell = number if kind == "integer" else f"{number}{cell!s}"
                cells[pair[0]] = cell
            free = {column: cell for column, cell in cells.items() if column in unruled}
            _put_in_order(free)
            literals = {column: (self._values.literal(cell),) * 2 for column, cell in (cells | free).items()}
            return {pair: _parents_key(mine, pair[0].name, number, match) or literals[pair[0]] for pair in given}

        rows = [row() for _ in range(_NEW_ROWS if given else 0)]
        plain = {pair: value for pair, value in row().items() if pair[0].default is None}
        probes = [probe("write", values) for values in [*rows, plain] if given]
        for unique in (mine.primary_key, *mine.unique_keys) if "conflict" in words(self._values.solution) else ():
            # The table may skip or replace such a row, which only its rows show.
            if shared := {pair: rows[0][pair] for pair in given if pair[0].name in unique}:
                probes.append(probe("write", row() | shared))
        for pair in given:
            probes += [probe("odd", row() | {pair: (sql, sql)}) for sql in self._values.dictated(mine, pair[0])]
        for unique in (unique for unique in (mine.primary_key, *mine.unique_keys) if len(unique) > 1):
            # Rows may share all of a key but one column.
            parts = [pair for pair in given if pair[0].name in unique]
            shared = {pair: rows[0][pair] for pair in parts}
            probes += [probe("odd", row() | shared | {pair: rows[1][pair]}) for pair in parts]
        odd = rows[:1] + [row() | {pair: value} for pair in given for value in (("NULL", "NULL"), rows[0][pair])]
        for one, other in itertools.permutations(given, 2):  # the edge of a check between two columns
            if one[0].kind == other[0].kind and any({one[0].name, other[0].name} <= set(names) for names in fits):
                odd.append((values := row()) | {other: values[one]})
        for pair in given:
            odd += [row() | {pair: (sql, sql)} for sql in map(self._values.literal, self._values.odd_values(*pair))]
        for kind, changes in self._clashes(mine, given, rows) if rows else ():
            probes.append(probe(kind, row() | changes))
        return probes + [probe("limit", values) for values in odd[:MOST_ODD_WRITES]]

    def _clashes(self, table: Table, given: list[Pair], rows: list[_Row]) -> Iterator[tuple[ProbeKind, _Row]]:
        """Values that are nearly another row's, where a rule goes by more than equal columns."""
        solution, request = self._values.code, self._values.request
        sole_keys = {unique[0] for unique in (table.primary_key, *table.unique_keys) if len(unique) == 1}
        row = rows[0]
        shared = {pair: row[pair] for pair in given if pair[0].name not in sole_keys}
        for pair in (pair for pair in given if ignores_case(solution, pair[0])):
            for case in ("lower", "upper"):
                yield "limit", shared | {pair: (f"{case}({row[pair][0]})", f"{case}({row[pair][1]})")}
        for span in _spans(given) if "overlap" in request.lower() or "exclude" in words(solution) else ():
            yield "odd", shared | span
        for listed, scope in partial_keys(solution):
            if mentions(listed, table.name):
                key = {pair: row[pair] for pair in shared if mentions(listed, pair[0].name)}
                for pair in (pair for pair in given if mentions(scope, pair[0].name)):
                    cells = [value[pair] for value in rows[:2]] + self._scope_values(pair[0], scope)
                    yield from (("odd", key | {pair: cell}) for cell in cells for _ in range(2))

    def _scope_values(self, column: Column, scope: str) -> list[tuple[str, str]]:
        """That put a row under a partial key, or leave it out."""
        cells: list[Cell] = [*constants_in(scope)[1]] if column.kind in ("text", "enum") else []
        cells += [0, 1] if column.kind == "boolean" or re.search(r"=\s*[01]\b", scope) else []
        cells += [None] if "null" in words(scope) else []
        return [(sql, sql) for sql in map(self._values.literal, cells)]
