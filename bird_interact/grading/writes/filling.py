"""Values for the tables and columns that a task makes and leaves blank. While they are, any query of them is right.

    ALTER TABLE orders ADD discount integer DEFAULT 0       then `total` passes for `total - discount`

So on twins, statements such as this one follow it. No I/O here.

    UPDATE orders SET discount = 1 WHERE id IN (every third id)
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Catalog, Column, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.fitting import Fits
from bird_interact.grading.writes.matching import called_by
from bird_interact.grading.writes.probes import OF_AN_END, texts_for
from bird_interact.grading.writes.request_words import is_optional
from bird_interact.grading.writes.sample_values import stated_values
from bird_interact.profiling.domains import MADE_UP_VALUES
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import first_word, is_volatile, mentions, split, without_comments, words
from bird_interact.sql.rows import literal_for

_ROW_CHANGES = ("insert", "update", "merge", "replace", "with", "do")
_OF_A_FLAG = r"^(is|has|can)_|ed$|flag|active"
_MOST_CHILDREN = 12
_MOST_VALUES = 11  # a prime, so that columns that go round their values in other steps do not go together
_SMALL_NUMBERS = (1, 2, 3, 4, 5)  # which the checks that an answer adds in passing are likeliest to take


def _named(name: str) -> str:
    return rf"""(?:\w+\.)?["`\[]?{re.escape(name)}\b["`\]]?"""


def _has(pattern: str, sql: str) -> bool:
    return re.search(pattern, sql, re.IGNORECASE) is not None


def _is_of_days(column: Column) -> bool:
    return column.kind in ("date", "timestamp") or _has("date|timestamp", column.type)


def with_what_it_uses(catalog: Catalog, sql: str) -> str:
    """With the code of the views and routines that it names."""
    views = [view.query or view.definition for view in catalog.tables if view.is_view and mentions(sql, view.name)]
    return "\n;".join([sql, *views, *(routine.definition for routine in called_by(catalog, sql))])


@dataclass
class Filler:
    catalog: Catalog  # as `making` leaves it
    dialect: Dialect
    making: tuple[str, ...]  # the SQL that makes the tables and columns
    using: str  # the SQL that reads them
    request: str  # that `making` answers

    @cached_property
    def _statements(self) -> list[str]:
        return [part for sql in self.making for part in split(without_comments(sql, self.dialect), self.dialect)]

    @cached_property
    def _row_changes(self) -> list[str]:
        return [statement for statement in self._statements if first_word(statement) in _ROW_CHANGES]

    @cached_property
    def blank_tables(self) -> list[Table]:
        """With those that refer to others and get only given rows, which are the same on every twin."""
        found = []
        for table in (table for table in self.catalog.tables if table.kind == "table"):
            name = _named(table.name)
            is_made = _has(rf"\bcreate\s+table\s+(if not exists\s+)?{name}\s*\(", "\n".join(self._statements))
            seeds = [statement for statement in self._row_changes if _has(rf"\binto\s+{name}", statement)]
            is_blank = not seeds or (table.foreign_keys and "select" not in words(" ".join(seeds)))
            is_written = _has(rf"\b(into|update|truncate|table|delete\s+from)\s+{name}", self.using)
            is_written |= _has(rf"\b(unique\s+index|trigger)\b[^;(]*\bon\s+{name}", self.using)
            if is_made and is_blank and mentions(self.using, table.name) and not is_written:
                found.append(table)
        return found

    def _is_blank(self, table: Table, column: Column) -> bool:
        if not mentions(self.using, column.name):
            return False
        name = _named(column.name)
        adding = rf"^alter\s+table\s+{_named(table.name)}.*\badd\s+(column\s+)?(if not exists\s+)?{name}"
        is_added = any(_has(f"(?s){adding}", statement) for statement in self._statements)
        is_filled = column.generated or any(mentions(statement, column.name) for statement in self._row_changes)
        is_written = _has(rf"\bset\b((?!\bwhere\b)[^;])*\b{name}\s*=|\b(alter|unique)\b[^;]*\b{name}", self.using)
        return is_added and not (is_filled or is_written or column.is_numbered)

    def statements(self, fits: Mapping[str, Fits]) -> list[str]:
        """`fits` are by table. A statement that a rule refuses does no harm."""
        blank = sorted(self.blank_tables, key=lambda table: len(table.foreign_keys))  # parents first
        found = [sql for table in blank for sql in self._inserts(table, fits.get(table.name, {}))]
        for table in (table for table in self.catalog.tables if table.kind == "table"):
            columns = [column for column in table.columns if self._is_blank(table, column)]
            found += [sql for number, column in enumerate(columns) for sql in self._updates(table, column, number)]
        return found

    def _values(self, column: Column) -> list[Cell]:
        if stated := stated_values(self.request, column):
            return stated
        numbers, texts = constants_in(self.using)
        if column.kind in NUMERIC:
            is_tested_as_one = _has(rf"\b{_named(column.name)}\s*(=|<>|!=)\s*[01]\b(?!\.)", self.using)
            if column.kind == "integer" and (is_tested_as_one or _has(_OF_A_FLAG, column.name)):
                return [1, 0]
            is_bounded = _has(rf"\b{_named(column.name)}\W*(>|<[^>]|between\b)", self.using)
            near = [int(float(number)) + step for number in numbers[:3] for step in (0, 1, -1) if is_bounded]
            return list(dict.fromkeys([*(number for number in near if number > 0), *_SMALL_NUMBERS]))
        if _is_of_days(column):
            return [text for text in texts[:3] if _has(r"^\d{4}-\d\d-\d\d", text)]
        tested = texts_for(self.using, column)
        named: list[Cell] = [text.strip("%") for text in tested]
        named += [re.sub("^%", "on ", text).replace("%", " too") for text in tested if "%" in text]
        if column.kind == "text" and named:  # a status takes no other value than its default and those that are named
            return named if column.default else [*named, "other"]
        return [*column.enum_values] or MADE_UP_VALUES.get(column.kind, [])

    def _days(self, start: str | None) -> list[str]:
        """As SQL. Some days after `start`, if the row has one, or else long ago and before the clock."""
        later = self.dialect.rows.later
        spans = [int(number) for number in re.findall(r"\b[1-9]\d{0,2}\b", self.using)[:2]]
        spans = [span + side for span in spans for side in (-2, 2) if span + side > 0]  # off edges that hours decide
        if start:
            return [later.format(day=start, days=days) for days in dict.fromkeys((0, 1, 3, 400, *spans))]
        recent = dict.fromkeys((0, *spans, 45) if is_volatile(self.using) else ())
        return ["'2016-01-15'", "'2017-06-30'", *(later.format(day="CURRENT_DATE", days=-days) for days in recent)]

    def _may_be_missing(self, table: Table, column: Column) -> bool:
        """The task says so, or asks for such rows. A test after an outer join may only ask whether there is a row."""
        name = _named(column.name)
        is_said = is_optional(column.name, self.request) or _has(rf"\b{name}\W+(is )?(null|empty)\b", self.request)
        is_an_end = column in [each for each in table.columns if _is_of_days(each)][1:]
        is_tested = _has(rf"\b{name}\s+is\s+(not\s+)?null", self.using) and (
            is_an_end or "left" not in words(self.using)
        )
        return not column.not_null and (is_said or is_tested)

    def _choices(self, table: Table, column: Column, start: str | None = None) -> list[str]:
        """As SQL."""
        values = [literal_for(cell, self.dialect) for cell in self._values(column)]
        values += self._days(start) if _is_of_days(column) else []
        values = (["NULL"] if values and self._may_be_missing(table, column) else []) + values
        return [self.dialect.rows.typed.format(cell=value, type=column.type) for value in values[:_MOST_VALUES]]

    def _typed(self, cell: Cell, column: Column) -> str:
        return self.dialect.rows.typed.format(cell=literal_for(cell, self.dialect), type=column.type)

    def _parent_of(self, table: Table, column: Column) -> str | None:
        """A query for the keys that it may refer to, each with its number `n` among so `many`."""
        targets = [(self.catalog.target_of(key), key) for key in table.foreign_keys if key.columns == (column.name,)]
        found = [(parent, key.target_columns) for parent, key in targets if parent and parent is not table]
        if stem := re.sub("_?id$", "", column.name.lower()):
            others = [other for other in self.catalog.tables if other is not table]
            found += [(other, other.primary_key) for other in others if other.name.lower().removesuffix("s") == stem]
        for parent, names in found:
            if key := next((each.sql_name for each in parent.columns if (each.name,) == names), None):
                return _numbered(parent, key)
        return None

    def _earlier_row(self, table: Table, column: Column, before: str | None = None) -> str | None:
        """For a reference to its own table. Nothing may be its own ancestor."""
        for key in table.foreign_keys:
            if key.columns == (column.name,) and self.catalog.target_of(key) is table:
                name = next((each.sql_name for each in table.columns if (each.name,) == key.target_columns), None)
                condition = f" WHERE earlier.{name} < {before}.{name}" if before else ""
                return name and f"(SELECT max(earlier.{name}) FROM {table.sql_name} AS earlier{condition})"
        return None

    def _updates(self, table: Table, column: Column, number: int) -> list[str]:
        """Some rows stay as they are."""
        key = next(
            (each.sql_name for each in table.columns if each.name in table.primary_key), table.columns[0].sql_name
        )
        parent = self._parent_of(table, column)
        values = [f"(SELECT k FROM {parent} WHERE n = {n})" for n in (1, 2) if parent]
        values += [earlier] * 3 if (earlier := self._earlier_row(table, column, table.sql_name)) else []
        start = next(
            (each.sql_name for each in table.columns[: table.columns.index(column)] if _is_of_days(each)), None
        )
        values = values or self._choices(table, column, start if OF_AN_END.search(column.name) else None)
        rows = f"SELECT k FROM {_numbered(table, key)} WHERE n / {number + 1} % {len(values) + 1}"
        return [
            f"UPDATE {table.sql_name} SET {column.sql_name} = {value} WHERE {key} IN ({rows} = {at + 1})"
            for at, value in enumerate(values)
        ]

    def _inserts(self, table: Table, fits: Fits) -> list[str]:
        """Each gives some parents one more child, so that they have from none to many."""
        columns = [column for column in table.columns if not column.generated]
        parents = {column: parent for column in columns if (parent := self._parent_of(table, column))}
        keys = {unique[0] for unique in (table.primary_key, *table.unique_keys) if len(unique) == 1}
        groups = {name: (names, rows) for names, rows in fits.items() for name in names}
        first = next(iter(parents), None)
        found = [  # a given row may refer to one that this twin lacks
            f"DELETE FROM {table.sql_name} WHERE {column.sql_name} NOT IN (SELECT k FROM {parent})"
            for column, parent in parents.items()
        ]
        for turn in range(_MOST_CHILDREN):
            cells: dict[Column, str] = {}
            for at, column in enumerate(columns):
                names, rows = groups.get(column.name) or ((column.name,), [])
                values = [self._typed(row[names.index(column.name)], column) for row in rows[:_MOST_VALUES]]
                start = next((cell for each, cell in cells.items() if _is_of_days(each)), None)
                values = values if column.name in groups else self._choices(table, column, start)
                if column is first:
                    cells[column] = "k"
                elif earlier := self._earlier_row(table, column):
                    cells[column] = earlier
                elif column in parents:
                    cells[column] = f"(SELECT k FROM {parents[column]} WHERE n = 1 + {turn} % many)"
                elif column.name in keys and (column.kind == "integer" or column.name not in groups):
                    cells[column] = self.dialect.rows.typed.format(cell=f"{1000 * (turn + 1)} + n", type=column.type)
                elif values:
                    step = 1 + (at if len(names) == 1 else 0) % (_MOST_VALUES - 1)
                    cases = " ".join(f"WHEN {number} THEN {value}" for number, value in enumerate(values))
                    cells[column] = f"CASE (n + {turn}) * {step} % {_MOST_VALUES} % {len(values)} {cases} END"
            source = "(SELECT 2 AS n) AS one"
            if first:
                source = f"{parents[first]} WHERE (n * 5 + 8) % {_MOST_CHILDREN + 1} > {turn}"
                namesakes = [
                    cells[column] for column in parents if column is not first and parents[column] == parents[first]
                ]
                source += "".join(f" AND k <> {other}" for other in namesakes)  # nobody follows themselves
            overriding = self.dialect.rows.values.removesuffix("VALUES")
            listed, selected = ", ".join(column.sql_name for column in cells), ", ".join(cells.values())
            found.append(f"INSERT INTO {table.sql_name} ({listed}) {overriding}SELECT {selected} FROM {source}")
        return found


def _numbered(table: Table, key: str) -> str:
    numbers = f"row_number() OVER (ORDER BY {key}) AS n, count(*) OVER () AS many"
    return f"(SELECT {key} AS k, {numbers} FROM {table.sql_name}) AS numbered"
