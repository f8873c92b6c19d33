"""Updates of single rows that a twin has, each found by its key. No I/O here."""

import re
from collections.abc import Mapping
from functools import cached_property

from bird_interact.core.schema import Column, Definition, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.writes.matching import Change
from bird_interact.grading.writes.probes import (
    Pair,
    is_a_guard,
    is_only_assigned,
    without_messages,
)
from bird_interact.grading.writes.real_rules import RealRules
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.sql.lexer import words
from bird_interact.sql.rows import literal


def _is_a_key(item: Definition) -> bool:
    return not words(f"{item.kind} {item.text}").isdisjoint(("unique", "primary"))


class TwinRows:
    """What ordinary and odd sampled writes both build on."""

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
