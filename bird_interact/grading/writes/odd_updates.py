"""The updates to NULL, to duplicates and to odd values, which show what the rules of a table refuse. No I/O here."""

import itertools
from collections.abc import Iterator

from bird_interact.core.schema import NUMERIC, Column, Definition
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.probes import (
    MOST_ODD_WRITES,
    Probe,
    ignores_case,
    partial_keys,
    reads_old,
    tries_rules,
)
from bird_interact.grading.writes.request_words import speaks_of
from bird_interact.grading.writes.twin_rows import TwinRows
from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import mentions
from bird_interact.sql.rows import literal

_ALIKE_BUT_FOR_CASE = "'Zq@example.org'", "'zQ@example.org'"
_FIRST, _LATER = (False, False, False), (False, False, True)

Ranked = tuple[tuple[bool, bool, bool], Probe]  # of too many odd writes, those that sort first are tried


class OddUpdates(TwinRows):
    def probes(self) -> list[Probe]:
        if not self._rows:
            return []
        odd = [*self._sharing_part_of_a_key(), *self._odd_values(), *self._odd_pairs()]
        odd.sort(key=lambda ranked: ranked[0])
        return [*(probe for _, probe in odd[:MOST_ODD_WRITES]), *self._negatives()]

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
            if column.sql_name in self._key and not is_ruled and self._change.adds_an_exclusion(relation):
                continue  # a trigger that does the same tells the row from the others by its key
            cells: list[Cell] = [None, self._cell(rows[-1], column)] if is_old else []
            cells += [None] if not is_old and speaks_of("required", values.request) else []
            odd = values.odd_values(column, other) if is_read else []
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

    def _telling_values(self, column: Column) -> list[Cell]:
        """NULL, and what the solution's rules name."""
        numbers, texts = constants_in(self._rules)
        named = numbers[:4] if column.kind in NUMERIC else texts[:2] if column.kind in ("text", "enum") else []
        return [*([] if column.not_null else [None]), *named, *([0, 1] if column.kind == "boolean" else [])]

    def _in_another_case(self, column: Column) -> list[str]:
        """Another row's text, where the solution's rules take it for the same."""
        if not ignores_case(self._rules, column):
            return []
        name, table, others = column.sql_name, self._relation, f"NOT ({self._where(self._rows[0])})"
        return [
            f"(SELECT {case}(max({name})) FROM {table.sql_name} WHERE {others} AND {name} <> {case}({name}))"
            for case in ("lower", "upper")
        ]
