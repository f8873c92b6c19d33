"""The ordinary updates and deletes that show what the rules of a table do, where a twin has rows. No I/O here."""

import itertools
import re
from collections.abc import Iterator

from bird_interact.core.schema import NUMERIC, Column, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.probes import (
    Probe,
    is_a_guard,
    reads_old,
    without_assignments,
    without_messages,
)
from bird_interact.grading.writes.twin_rows import TwinRows
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import mentions, words
from bird_interact.sql.rows import literal

_UPDATES, _DELETES = 24, 3

_MOST_LEAPS, _LARGEST_FACTOR = 3, 10
_DEEPEST = 3  # generations of children
_OF_ANY_COLUMN = re.compile(r"\bany (of its )?(column|field)", re.IGNORECASE)
_NULL_SAFE = re.compile(r"\bis\s+(distinct\s+from|not)\s+(old|new)\b", re.IGNORECASE)


class SampleUpdates(TwinRows):
    def probes(self) -> list[Probe]:
        return [*self._writes(), *self._touches(), *self._renumbering()] if self._rows else []

    def _writes(self) -> list[Probe]:
        """Rows take each other's values in the columns that the solution reads, and then some are deleted."""
        rows, others = self._rows, self._values.rows[self._table.sql_name]
        read = [column for column in self._fed if mentions(self._solution, column.name)] or self._fed[:1]
        has_triggers = bool(self._change.triggers_changed(self._relation))
        if has_triggers:  # it is not said what becomes of a counter given meanwhile
            read = [
                column
                for column in read
                if without_assignments(self._solution, self._relation, column) == self._solution
            ] or read
        writes = []
        for row, other in zip(rows[::-1][:_UPDATES], others[::-1][1:], strict=False) if read else ():
            writes.append(self._update({column: literal(self._cell(other, column)) for column in read}, row))
        for column in self._free:
            steps = self._steps(column, [self._cell(row, column) for row in rows])
            writes += [self._update({column: step}, rows[-1]) for step in steps]
            # For every row, as only some have the state or the children that make a trigger act a second time.
            writes += [self._update({column: column.sql_name})] if steps else []
        if has_triggers and read:  # one statement for several rows tells a trigger for each row from one for all
            writes.append(self._update({column: literal(self._cell(rows[-1], column)) for column in read}, *rows[:3]))
        deleted = rows[1:-1][: _UPDATES if "delete" in words(self._rules) else _DELETES]
        deleted = deleted or ([] if self._new_keys else rows[1:])  # it takes two rows to try a key
        wheres = list(map(self._where, deleted))
        if has_triggers and len(wheres) > 1:
            wheres[-2:] = [" OR ".join(wheres[-2:])]
        writes += [f"DELETE FROM {self._relation.sql_name} WHERE {where}" for where in wheres]
        if has_triggers and "delete" in words(self._rules):
            # A foreign key refuses as a trigger does, and would hide a stub.
            for where in wheres:
                if children := self._deleting_children(self._relation, where, ()):
                    writes += [*children, f"DELETE FROM {self._relation.sql_name} WHERE {where}"]
        return [Probe("write", sql, sql) for sql in writes]

    def _deleting_children(self, parent: Table, where: str, path: tuple[Table, ...]) -> list[str]:
        """Of those of its rows that meet this condition, the deepest first."""

        def listed(table: Table, names: tuple[str, ...]) -> str:
            return ", ".join(column.sql_name for name in names for column in table.columns if column.name == name)

        found, path = [], (*path, parent)
        for child in self._values.tables.values() if len(path) <= _DEEPEST else ():
            for key in child.foreign_keys if child.name not in (table.name for table in path) else ():
                if key.target_table == parent.name:
                    parents = f"SELECT {listed(parent, key.target_columns)} FROM {parent.sql_name} WHERE {where}"
                    referring = f"({listed(child, key.columns)}) IN ({parents})"
                    found += self._deleting_children(child, referring, path)
                    found.append(f"DELETE FROM {child.sql_name} WHERE {referring}")
        return found

    def _touches(self) -> Iterator[Probe]:
        """A trigger for any update must fire for each column. Each gets a row of its own, where there are enough."""
        if not (watched := self._watched_columns()):
            return
        first = len(self._rows) % len(watched)  # so that twins differ in which columns share a row
        columns = watched[first:] + watched[:first]
        for column, row in zip(columns[:_UPDATES], itertools.cycle(self._rows), strict=False):
            cells = (self._cell(other, column) for other in self._rows)
            if unlike := [cell for cell in cells if cell not in (None, self._cell(row, column))]:
                sql = self._update({column: literal(unlike[0])}, row)
                yield Probe("touch", sql, sql)
            if self._sees_changes_to_null(column):
                for cell in (None, *unlike[:1]):
                    sql = self._update({column: literal(cell)}, row)
                    yield Probe("touch", sql, sql)

    def _renumbering(self) -> Iterator[Probe]:
        """Where a guard refuses every update, it must refuse one of the key too."""
        code = self._code_for_updates
        is_for_all = is_a_guard(code, self._change.end) and words(without_messages(code)).isdisjoint(
            ("of", "if", "when", "where")
        )
        for column, _ in self._columns if is_for_all else ():
            if [column.sql_name] == self._key and column.kind == "integer":
                sql = self._update({column: f"-1 - {column.sql_name}"}, self._rows[-1])
                yield Probe("odd", sql, sql)

    def _sees_changes_to_null(self, column: Column) -> bool:
        """A trigger does, unlike one with `<>`, and the request or the data has them."""
        code = self._code_for_updates
        has_nulls = "null" in words(self._values.request) or any(self._cell(row, column) is None for row in self._rows)
        return has_nulls and not column.not_null and reads_old(code, column) and _NULL_SAFE.search(code) is not None

    def _watched_columns(self) -> list[Column]:
        """Where triggers keep another table in step, only those that they read.

        That table may be out of step on a twin, and any update would mend it.
        """
        table = self._relation
        code = self._code_for_updates
        updated = re.findall(r"\bupdate\s+(\S+)(?:\s+\w+){0,2}\s+set\b", code, re.I)
        keeps_another = not all(mentions(name, table.name) for name in updated if name.lower() not in ("on", "of"))
        is_for_all = not (keeps_another or self._only_checks_new_values) or _OF_ANY_COLUMN.search(self._values.request)
        return [column for column in self._fed if code and (is_for_all or mentions(code, column.name))]

    def _steps(self, column: Column, cells: list[Cell]) -> list[str]:
        """For a rule on how it changes: not at all, by a little, and from each of a few texts to each other."""
        name = column.sql_name
        if not reads_old(self._solution, column):
            return []
        if column.kind in NUMERIC:
            return [name, f"{name} + 1", f"{name} - 1", *self._leaps(column)]
        few = [cell for cell in dict.fromkeys(cells) if cell is not None] if column.kind in ("text", "enum") else []
        return [name, *(literal(cell) for pair in itertools.permutations(few[:4], 2) for cell in pair)]

    def _leaps(self, column: Column) -> list[str]:
        """Just short of and just past each number that the rules name, as an amount and as a share."""
        code, name, is_whole = self._code_for_updates, column.sql_name, column.kind == "integer"
        numbers = [
            number for text in constants_in(without_messages(code))[0] if (number := abs(float(text))) not in (0, 1)
        ]
        leaps = []
        for number in numbers[:_MOST_LEAPS]:
            amounts = [int(number) + more for more in (-1, 0, 1)] if is_whole else [number - 0.01, number + 0.01]
            leaps += [f"{name} {sign} {amount:.12g}" for sign in "+-" for amount in amounts]
            share = number if number < 1 else number / 100
            for factor in (number, 1 / number, 1 + share, 1 - share) if re.search("[*/]", code) else ():
                products = [f"{name} * {factor * near:.4f}" for near in (0.99, 1.01) if 0 < factor <= _LARGEST_FACTOR]
                leaps += [
                    f"CAST(round({each}) AS bigint)" if is_whole else f"round(CAST({each} AS numeric), 2)"
                    for each in products
                ]
        return leaps
