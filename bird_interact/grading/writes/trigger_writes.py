"""Writes for a table's triggers, made from its own rows. So they also suit a view, or a new table. No I/O here."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence

from bird_interact.core.schema import NUMERIC, Column, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.matching import Change, code_of
from bird_interact.grading.writes.probes import (
    MOST_ODD_WRITES,
    Pair,
    Probe,
    reads_old,
    without_assignments,
    without_messages,
)
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import is_volatile, mentions, words

_SORTABLE = ("integer", "text")
_COMPARABLE = (*NUMERIC, "text", "date", "timestamp")
_OF_DELETES = re.compile(r"\b(before|after|or) delete\b", re.IGNORECASE)
_COPIED_ROWS, _MOST_COPIES = 4, 50
_MOST_STATES = 5
_EVENTS = ("INSERT", "UPDATE", "DELETE")
_OF_MISSING_PARENTS = re.compile("exist|unknown|valid|orphan|missing|refer|foreign", re.IGNORECASE)
_OF_A_TIME = re.compile("^(date|timestamp)|^text .*_(at|on)$", re.IGNORECASE)
_LONG_AGO = "2001-02-03"


def _write(statement: Callable[[int], str]) -> Probe:
    """`statement` is given 0 for the solution's side, and 1 for the answer's."""
    return Probe("write", statement(0), statement(1))


class TriggerWrites:
    def __init__(
        self, values: SampleValues, change: Change, mine: Table, theirs: Table, pairs: list[tuple[int, int]]
    ) -> None:
        self._values, self._change, self._table = values, change, mine
        self._names = mine.sql_name, theirs.sql_name
        self._columns = [(mine.columns[at], theirs.columns[to]) for at, to in pairs if not mine.columns[at].generated]
        on_twins = values.tables.get(mine.name)
        self._loaded = {column.name for column in on_twins.columns} if on_twins else set()
        # Added columns are left to their rules.
        self._given = [pair for pair in self._columns if pair[0].name in self._loaded or not self._loaded]
        self._keys = {name for unique in (mine.primary_key[:1], *mine.unique_keys) for name in unique[:1]}
        self._code_for_updates = change.code_for_updates(mine)
        self._turns = itertools.cycle(range(_COPIED_ROWS))
        self._sortable = [pair for pair in self._columns if pair[0].kind in _SORTABLE]

    def probes(self) -> list[Probe]:
        table, values = self._table, self._values
        there = {column.name for column in (self._change.earlier(table) or table).columns}
        stamps, referring = self._stamps(), {name for key in table.foreign_keys for name in key.columns}
        referring -= self._loaded if _OF_MISSING_PARENTS.search(values.request) else set()
        inserts, updates = [self._insert({})] * self._copies() + [self._insert({}, count=2)], list[Probe]()
        for pair in (pair for pair in self._columns if mentions(values.solution, pair[0].name) and pair not in stamps):
            column = pair[0]
            is_free = column.name not in self._keys or (column.kind == "text" and column.name not in table.primary_key)
            is_free &= column.name not in referring
            for cell in values.odd_values(column.kind) if column.name in there and is_free else ():
                if pair in self._given:
                    inserts.append(self._insert({pair: cell}))
                if column.name not in self._loaded:
                    updates.append(self._update(pair, cell, 0))
                elif self._is_corrected(column):  # each in a row of its own, so that what is stored can be read
                    updates.append(self._update(pair, cell, len(updates)))
        ending = [] if self._loaded else [self._delete(0)]
        return [
            *self._changing_an_old_row(stamps),
            *inserts[:MOST_ODD_WRITES],
            *self._alike_only_where_read(),
            *updates[:MOST_ODD_WRITES],
            *self._transitions(),
            *self._deleting_at_the_bounds(),
            *ending,
        ]

    def _alike_only_where_read(self) -> list[Probe]:
        """A search for duplicates must not go by further columns."""
        unread = [pair for pair in self._given if not mentions(self._values.solution, pair[0].name)]
        unlike = [pair for pair in unread if pair[0].kind in _COMPARABLE and pair[0].name not in self._keys]
        return [self._insert({}, unlike=unlike)] if unlike else []

    def _deleting_at_the_bounds(self) -> list[Probe]:
        """New rows, which nothing refers to, go in beside each named number and with each state, and out again."""
        deleting = [item for item in self._change.triggers_changed(self._table) if _OF_DELETES.search(item.text)]
        code = code_of(self._change.end, deleting)
        read = [pair for pair in self._given if reads_old(code, pair[0])]
        referring = {name for key in self._table.foreign_keys for name in key.columns}
        inserts = [
            self._insert({pair: cell})
            for pair in read
            if pair[0].name not in self._keys | referring
            for cell in self._telling_values(pair[0])
        ][:MOST_ODD_WRITES]
        return inserts + [self._delete(at, "DESC") for at in reversed(range(len(inserts)))]

    def _telling_values(self, column: Column) -> list[Cell]:
        if column.kind in NUMERIC:
            return self._values.near_constants(column.kind)
        cells = self._values.cells(self._values.tables.get(self._table.name, self._table), column)
        return list(dict.fromkeys(cells))[:_MOST_STATES]

    def _delete(self, number: int, direction: str = "ASC") -> Probe:
        return _write(lambda side: f"DELETE FROM {self._names[side]} {self._nth(side, number, direction)}")

    def _is_corrected(self, column: Column) -> bool:
        """A trigger sets it, and reads the value that was given."""
        rest = without_assignments(self._code_for_updates, column)
        return rest != self._code_for_updates and mentions(rest, column.name)

    def _transitions(self) -> list[Probe]:
        """From each state that a trigger names to each. New rows start there, as an old one may never get back."""
        code = without_messages(self._code_for_updates)
        states = [text for text in constants_in(code)[1] if text.isidentifier() and text.upper() not in _EVENTS]
        held = [pair for pair in self._given if pair[0].kind in ("text", "enum") and reads_old(code, pair[0])]
        states = states[:_MOST_STATES]
        moves = [(pair, start, end) for pair in held[:1] for start in states for end in states]
        inserts = [self._insert({pair: start}) for pair, start, _ in moves]
        return inserts + [self._update(pair, end, at, "DESC") for at, (pair, _, end) in enumerate(moves[::-1])]

    def _copies(self) -> int:
        """Enough to reach a count in a table that twins lack, and so could not fill."""
        code = code_of(self._change.end, self._change.triggers_changed(self._table))
        counts = [int(number) for number in constants_in(code)[0] if number.isdecimal() and "count" in words(code)]
        return max([1, *(count + 1 for count in counts if count <= _MOST_COPIES and not self._loaded)])

    def _nth(self, side: int, number: int, direction: str = "ASC") -> str:
        """Few rows, so that what the other probes did still shows."""
        name = (self._sortable or self._columns)[0][side].sql_name
        rows = f"SELECT {name} FROM {self._names[side]} WHERE {name} IS NOT NULL"
        return f"WHERE {name} = ({rows} ORDER BY 1 {direction} LIMIT 1 OFFSET {number})"

    def _update(self, pair: Pair, cell: Cell, number: int, direction: str = "ASC") -> Probe:
        def statement(side: int) -> str:
            change = f"{pair[side].sql_name} = {self._values.literal(cell)}"
            return f"UPDATE {self._names[side]} SET {change} {self._nth(side, number, direction)}"

        return _write(statement)

    def _insert(self, cells: Mapping[Pair, Cell], count: int = 1, unlike: Sequence[Pair] = ()) -> Probe:
        """Copies of a row under new keys, with these values. A new table's rows take turns, as their parents differ."""
        turn = 0 if self._loaded or not cells else next(self._turns)
        syntax, pairs = self._values.dialect.rows, list(dict.fromkeys([*self._given, *cells]))
        overriding = syntax.values.removesuffix("VALUES") if any(each.identity for each in self._table.columns) else ""

        def value(pair: Pair, side: int) -> str:
            name = pair[side].sql_name
            if pair in cells:
                return syntax.typed.format(cell=self._values.literal(cells[pair]), type=pair[side].type)
            if pair[0].name in self._keys and pair[0].kind in _SORTABLE:
                step = "+ bird_copy" if pair[0].kind == "integer" else "|| 'z' || bird_copy"
                return f"(SELECT max({name}) FROM {self._names[side]}) {step}"
            if pair in unlike:
                return (
                    f"coalesce((SELECT max(o.{name}) FROM {self._names[side]} AS o WHERE o.{name} <> t.{name}), {name})"
                )
            return name

        def statement(side: int) -> str:
            table, order = self._names[side], ", ".join(pair[side].sql_name for pair in self._sortable) or "1"
            row = f"SELECT * FROM {table} ORDER BY {order} LIMIT 1 OFFSET {turn}"
            copies = " UNION ALL ".join(f"SELECT {number + 1} AS bird_copy" for number in range(count))
            names, values = ", ".join(pair[side].sql_name for pair in pairs), ", ".join(value(p, side) for p in pairs)
            return f"INSERT INTO {table} ({names}) {overriding}SELECT {values} FROM ({row}) AS t, ({copies}) AS c"

        return _write(statement)

    def _stamps(self) -> list[Pair]:
        """The columns that twins lack, and that a trigger for updates may set to the time."""
        code = self._code_for_updates

        def is_a_stamp(column: Column) -> bool:
            is_a_time = is_volatile(column.default or "") or _OF_A_TIME.search(f"{column.type} {column.name}")
            return bool(is_a_time) and column.name not in self._loaded and mentions(code, column.name)

        return [pair for pair in self._columns if is_a_stamp(pair[0]) and is_volatile(code)]

    def _changing_an_old_row(self, stamps: list[Pair]) -> list[Probe]:
        """A twin's rows are all made this moment, so setting their time to now would change nothing."""
        free = [pair for pair in self._sortable if pair[0].name not in self._keys and pair not in stamps]
        if not (stamps and free):
            return []

        def statement(side: int) -> str:
            table, name = self._names[side], free[0][side].sql_name
            is_old = f"{stamps[0][side].sql_name} < '2002-01-01'"
            other = f"SELECT max({name}) FROM {table} WHERE {name} NOT IN (SELECT {name} FROM {table} WHERE {is_old})"
            return f"UPDATE {table} SET {name} = ({other}) WHERE {is_old}"

        return [self._insert(dict.fromkeys(stamps, _LONG_AGO)), _write(statement)]
