"""The updates and deletes that show what the rules of a table do, where a twin has rows in it. No I/O here."""

import itertools
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from bird_interact.core.schema import NUMERIC, Column, Definition, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.writes.matching import Change
from bird_interact.grading.writes.probes import (
    MOST_ODD_WRITES,
    Pair,
    Probe,
    ignores_case,
    is_a_guard,
    is_only_assigned,
    partial_keys,
    reads_old,
    tries_rules,
    without_assignments,
    without_messages,
)
from bird_interact.grading.writes.real_rules import RealRules
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import mentions, words
from bird_interact.sql.rows import literal

_UPDATES, _DELETES = 24, 3

Ranked = tuple[tuple[bool, bool, bool], Probe]  # of too many odd writes, those that sort first are tried
_MOST_LEAPS, _LARGEST_FACTOR = 3, 10
_DEEPEST = 3  # generations of children
_OF_ANY_COLUMN = re.compile(r"\bany (of its )?(column|field)", re.IGNORECASE)
_ALIKE_BUT_FOR_CASE = "'Zq@example.org'", "'zQ@example.org'"
_NULL_SAFE = re.compile(r"\bis\s+(distinct\s+from|not)\s+(old|new)\b", re.IGNORECASE)
_FIRST, _LATER = (False, False, False), (False, False, True)


def _is_a_key(item: Definition) -> bool:
    return not words(f"{item.kind} {item.text}").isdisjoint(("unique", "primary"))


class SampleUpdates:
    def __init__(
        self, values: SampleValues, change: Change, table: Table, relation: Table, columns: list[Pair], start: Draft
    ) -> None:
        """`table` is as the twin has it, and `relation` as the solution leaves it."""
        self._values, self._change, self._solution = values, change, values.solution
        self._table, self._relation, self._columns = table, relation, columns
        self._rules, self._real_rules = change.changed_text, RealRules(values, change, relation)
        self._rows, self._names = start.by_table().get(table.sql_name, []), values.draft.columns.get(table.sql_name, ())
        by_name = {column.name: column.sql_name for column in table.columns}
        keys = [by_name[name] for unique in (table.primary_key, *table.unique_keys) for name in unique]
        self._key = keys[: len(table.primary_key)]
        self._free = [column for column, _ in columns if column.sql_name in self._names and column.sql_name not in keys]
        self._fed = [column for column in self._free if not is_only_assigned(self._solution, relation, column)]

    def probes(self) -> list[Probe]:
        if not self._rows:
            return []
        odd = [*self._sharing_part_of_a_key(), *self._odd_values(), *self._odd_pairs()]
        odd.sort(key=lambda ranked: ranked[0])
        return [*self._writes(), *self._touches(), *(probe for _, probe in odd[:MOST_ODD_WRITES]), *self._negatives()]

    def _cell(self, row: Row, column: Column) -> Cell:
        return row.cells[self._names.index(column.sql_name)]

    def _where(self, row: Row) -> str:
        finding = self._key or [c.sql_name for c in self._table.columns if c.kind in ("integer", "text")]
        cells = dict(zip(self._names, row.cells, strict=True))
        tests = [f"{name} = {literal(cells[name])}" for name in finding if cells.get(name) is not None]
        return " AND ".join(tests) or "1 = 1"

    def _update(self, values: Mapping[Column, str], *rows: Row) -> str:
        changes = ", ".join(f"{column.sql_name} = {value}" for column, value in values.items())
        finding, kept = " OR ".join(map(self._where, rows)), self._real_rules.tests(values)
        where = " AND ".join([f"({finding or '1 = 1'})", *kept]) if kept else finding
        return f"UPDATE {self._relation.sql_name} SET {changes}{where and f' WHERE {where}'}"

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

    def _sees_changes_to_null(self, column: Column) -> bool:
        """A trigger does, unlike one with `<>`, and the request or the data has them."""
        code = self._code_for_updates
        has_nulls = "null" in words(self._values.request) or any(self._cell(row, column) is None for row in self._rows)
        return has_nulls and not column.not_null and reads_old(code, column) and _NULL_SAFE.search(code) is not None

    def _odd_values(self) -> Iterator[Ranked]:
        values, relation, rows = self._values, self._relation, self._rows
        for column, other in self._columns:
            is_old = column.sql_name in self._names
            if not (is_old or tries_rules(self._change, values.request, relation, column)):
                continue
            is_ruled, is_read = mentions(self._rules, column.name), mentions(self._solution, column.name)
            is_looked_at = column.sql_name not in self._key and mentions(self._code_for_updates, column.name)
            if is_old and self._only_checks_new_values and not is_looked_at:
                continue
            cells: list[Cell] = [None, self._cell(rows[-1], column)] if is_old else [None]
            odd = values.odd_values(column.kind) if is_read else []
            cells += [cell for cell in odd if cell != -1 or column not in self._free]
            # As it was, for a rule that holds the next column against it.
            cells += [self._cell(rows[0], column)] if is_ruled and column in self._free else []
            if not is_old and self._new_keys and is_ruled:
                twice = values.literal(values.usual_value(column.name, column.kind))
                yield _FIRST, Probe("limit", self._update({column: twice}), self._update({other: twice}))
            for row, text in zip((rows[0], rows[-1]), _ALIKE_BUT_FOR_CASE, strict=True):
                if not is_old and ignores_case(self._rules, column):
                    yield _FIRST, Probe("limit", *(self._update({each: text}, row) for each in (column, other)))
            cases = self._in_another_case(column) if is_old else []
            dictated = [] if is_old else values.dictated(relation, column)
            # One that changes the row's key comes last, as no later one would find the row.
            rank = column.sql_name in self._key, not is_ruled, not is_read
            for value in [*cases, *dictated, *map(values.literal, cells)]:
                mine, theirs = (self._update({each: value}, rows[0]) for each in (column, other))
                yield rank, Probe("odd" if is_old or value in dictated else "limit", mine, theirs)

    def _negatives(self) -> list[Probe]:
        """They come last. On a row that has taken one, a rule such as `NEW.pay > OLD.pay * 2` refuses any update."""
        read = [column for column in self._free if column.kind in NUMERIC and mentions(self._solution, column.name)]
        rows = self._rows[-1:] if len(self._rows) > 2 else []  # else it may have been deleted, and the first changed
        read.sort(key=lambda column: reads_old(self._solution, column))
        sqls = [self._update({column: "-1"}, *rows) for column in read]
        return [Probe("odd", sql, sql) for sql in sqls]

    def _odd_pairs(self) -> Iterator[Ranked]:
        rows, ruled = self._rows, [column for column in self._free if mentions(self._rules, column.name)]
        for pair in itertools.combinations(ruled[:3], 2):  # a rule on one column may hold only for some of the other
            for cells in itertools.product(*map(self._telling_values, pair)):
                sql = self._update(dict(zip(pair, map(self._values.literal, cells), strict=True)), rows[-1])
                yield _LATER, Probe("odd", sql, sql)
        if self._new_keys and not all(column.not_null for column in ruled):
            # Two rows that are alike but for NULLs: a key takes them, unless it has NULLS NOT DISTINCT.
            alike = {column: literal(self._cell(rows[0], column) if column.not_null else None) for column in ruled}
            sql = self._update(alike, rows[0], rows[-1])
            yield _LATER, Probe("odd", sql, sql)

    def _sharing_part_of_a_key(self) -> Iterator[Ranked]:
        """The last row becomes like another, but in one column of a new key. A narrower key refuses that."""
        last, order = self._where(self._rows[-1]), ", ".join(self._key or self._names[:1])

        def value(column: Column, differs: bool, scope: str) -> str:
            name = column.sql_name
            others = f"SELECT {name} FROM {self._relation.sql_name} WHERE NOT ({last})"
            first = f"ORDER BY CASE WHEN {scope} THEN 0 ELSE 1 END, {order} LIMIT 1"
            return f"({others} AND {name} <> ({others} {first}) {first})" if differs else f"({others} {first})"

        for key in self._new_keys:
            listed, scope = self._columns_and_scope(key)
            parts = [column for column in self._free if mentions(listed, column.name)]
            tries = [(differing, scope or "1 = 1") for differing in parts if len(parts) > 1]
            for differing, among in tries + ([(None, scope), (None, f"NOT {scope}")] if scope else []):
                sql = self._update({each: value(each, each is differing, among) for each in self._free}, self._rows[-1])
                yield _FIRST, Probe("odd", sql, sql)

    def _columns_and_scope(self, key: Definition) -> tuple[str, str]:
        """The text that lists a key's columns and, of a partial index, its condition."""
        for listed, scope in partial_keys(self._values.code) if key.kind == "unique index" else ():
            if mentions(listed, key.name) or not mentions(self._solution, key.name):
                return listed, scope
        return key.text, ""

    @property
    def _new_keys(self) -> list[Definition]:
        return [item for item in self._change.added if item.is_on(self._relation) and _is_a_key(item)]

    @cached_property
    def _code_for_updates(self) -> str:
        return self._change.code_for_updates(self._relation)

    @cached_property
    def _only_checks_new_values(self) -> bool:
        """Its triggers do. They may then pass over a change of another column, in a row that is at fault already."""
        code, change = without_messages(self._code_for_updates), self._change
        is_all = len(change.rules_changed(self._relation)) == len(change.triggers_changed(self._relation))
        return (
            is_a_guard(self._code_for_updates, change.end)
            and is_all
            and not re.search(r"\bold\s?\.|:=", code, re.IGNORECASE)
        )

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

    def _telling_values(self, column: Column) -> list[Cell]:
        """NULL, and what the solution's rules name."""
        numbers, texts = constants_in(self._rules)
        named = numbers if column.kind in NUMERIC else texts if column.kind in ("text", "enum") else []
        return [*([] if column.not_null else [None]), *named[:2], *([0, 1] if column.kind == "boolean" else [])]

    def _in_another_case(self, column: Column) -> list[str]:
        """Another row's text, where the solution's rules take it for the same."""
        if not ignores_case(self._rules, column):
            return []
        name, table, others = column.sql_name, self._relation, f"NOT ({self._where(self._rows[0])})"
        return [
            f"(SELECT {case}(max({name})) FROM {table.sql_name} WHERE {others} AND {name} <> {case}({name}))"
            for case in ("lower", "upper")
        ]
