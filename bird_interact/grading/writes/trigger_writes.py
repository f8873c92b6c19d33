"""The writes that every answer's triggers are put to: odd values, several rows at once, and old rows. No I/O here."""

import itertools
import re
from collections.abc import Iterator, Mapping
from functools import partial

from bird_interact.core.schema import NUMERIC, Column
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.matching import Change, code_of
from bird_interact.grading.writes.probes import MOST_ODD_WRITES, Pair, Probe, texts_for, without_assignments
from bird_interact.grading.writes.real_rules import OF_MISSING_PARENTS
from bird_interact.grading.writes.row_writes import RowWrites, written
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import is_volatile, mentions, words

_COMPARABLE = (*NUMERIC, "text", "date", "timestamp")
_COPIED_ROWS, _MOST_COPIES = 4, 50
_MOST_WATCHED = 3
_OF_A_TIME = re.compile("^(date|timestamp)|^text .*_(at|on)$", re.IGNORECASE)
_LONG_AGO = "2001-02-03"


def may_hold_the_time(column: Column) -> bool:
    return is_volatile(column.default or "") or _OF_A_TIME.search(f"{column.type} {column.name}") is not None


class TriggerWrites:
    def __init__(self, values: SampleValues, change: Change, rows: RowWrites) -> None:
        self._values, self._change, self._rows, self._table = values, change, rows, rows.table
        self._code_for_updates = change.code_for_updates(rows.table)
        self._turns = itertools.cycle(range(_COPIED_ROWS))

    def probes(self) -> list[Probe]:
        table, values, rows = self._table, self._values, self._rows
        there = {column.name for column in (self._change.earlier(table) or table).columns}
        stamps = self._stamps()
        referring = rows.referring - (rows.loaded if OF_MISSING_PARENTS.search(values.request) else set())
        inserts, updates = [rows.copy({})] * self._copies() + [rows.copy({}, count=2)], list[Probe]()
        for pair in (pair for pair in rows.columns if mentions(values.solution, pair[0].name) and pair not in stamps):
            column = pair[0]
            is_free = column.name not in rows.keys or (column.kind == "text" and column.name not in table.primary_key)
            is_free &= column.name not in referring
            for cell in values.odd_values(*pair) if column.name in there and is_free else ():
                if pair in rows.given:
                    inserts.append(self._insert({pair: cell}))
                if column.name not in rows.loaded:
                    updates.append(rows.update({pair: cell}, 0))
                elif self._is_corrected(column):  # each in a row of its own, so that what is stored can be read
                    updates.append(rows.update({pair: cell}, len(updates)))
        return [
            *self._changing_an_old_row(stamps),
            *inserts[:MOST_ODD_WRITES],
            *self._alike_only_where_read(),
            *updates[:MOST_ODD_WRITES],
            *([] if rows.loaded else [rows.delete(0)]),
        ]

    def _insert(self, cells: Mapping[Pair, Cell]) -> Probe:
        """A new table's rows take turns, as their parents differ."""
        return self._rows.copy(cells, 0 if self._rows.loaded else next(self._turns))

    def _alike_only_where_read(self) -> list[Probe]:
        """A search for duplicates must not go by further columns."""
        unread = [pair for pair in self._rows.given if not mentions(self._values.solution, pair[0].name)]
        unlike = [pair for pair in unread if pair[0].kind in _COMPARABLE and pair[0].name not in self._rows.keys]
        return [self._rows.copy({}, unlike=unlike)] if unlike else []

    def _is_corrected(self, column: Column) -> bool:
        """A trigger sets it, and reads the value that was given."""
        rest = without_assignments(self._code_for_updates, self._table, column)
        return rest != self._code_for_updates and mentions(rest, column.name)

    def _copies(self) -> int:
        """Enough to reach a count in a table that twins lack, and so could not fill."""
        code = code_of(self._change.end, self._change.triggers_changed(self._table))
        counts = [int(number) for number in constants_in(code)[0] if number.isdecimal() and "count" in words(code)]
        return max([1, *(count + 1 for count in counts if count <= _MOST_COPIES and not self._rows.loaded)])

    def _stamps(self) -> list[Pair]:
        """The columns that twins lack, and that a trigger for updates may set to the time."""
        code = self._code_for_updates
        new = [pair for pair in self._rows.columns if pair[0].name not in self._rows.loaded and is_volatile(code)]
        return [pair for pair in new if may_hold_the_time(pair[0]) and mentions(code, pair[0].name)]

    def _changing_an_old_row(self, stamps: list[Pair]) -> list[Probe]:
        """A twin's rows are all made this moment, so setting their time to now would change nothing."""
        free = [pair for pair in self._rows.sortable if pair[0].name not in self._rows.keys and pair not in stamps]
        code, probes = self._code_for_updates, []
        read = [pair for pair in free if mentions(code, pair[0].name) and pair[0].name not in self._rows.referring]
        for pair in dict.fromkeys(free[:1] + read[:_MOST_WATCHED]) if stamps else ():
            for text in texts_for(code, pair[0])[:_MOST_WATCHED] or [""]:
                probes += [self._insert(dict.fromkeys(stamps, _LONG_AGO)), *self._changing(pair, text, stamps[0])]
        return probes

    def _changing(self, pair: Pair, text: str, stamp: Pair) -> Iterator[Probe]:
        """The rows with an old time get another row's value, and then this text, if any."""

        def statement(side: int, value: str | None) -> str:
            table, name = self._rows.names[side], pair[side].sql_name
            is_old = f"{stamp[side].sql_name} < '2002-01-01'"
            other = f"SELECT max({name}) FROM {table} WHERE {name} NOT IN (SELECT {name} FROM {table} WHERE {is_old})"
            return f"UPDATE {table} SET {name} = {value or f'coalesce(({other}), {name})'} WHERE {is_old}"

        for value in [None, *([self._values.literal(text)] if text else [])]:
            yield written(partial(statement, value=value))
