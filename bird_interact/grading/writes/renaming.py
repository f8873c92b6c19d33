"""What a solution renames is still the table or column that it was, with all its rules. Nothing here does I/O."""

import re
from dataclasses import dataclass, replace

from bird_interact.core.schema import Catalog, Column, Definition, Table
from bird_interact.grading.verdicts import Renames
from bird_interact.grading.writes.matching import Change, Match, key


@dataclass(frozen=True)
class _Renamed:
    was: Table
    now: Table
    columns: dict[str, Column]  # by their old names


def _renamed(solution: Change) -> list[_Renamed]:
    """A new table takes the place of one of the same types that is gone, and so does a new column."""
    kept = set(map(key, solution.end.tables))
    gone = [table for table in solution.start.tables if key(table) not in kept and table.kind == "table"]
    found = []
    for now in (table for table in solution.end.tables if table.kind == "table"):
        types = [column.type for column in now.columns]
        alike = [table for table in gone if [column.type for column in table.columns] == types[: len(table.columns)]]
        if not (was := solution.earlier(now) or next(iter(alike), None)):
            continue
        gone = [table for table in gone if table is not was]
        old, new = ({key(column) for column in table.columns} for table in (was, now))
        columns = {
            before.name: after
            for before, after in zip(was.columns, now.columns, strict=False)
            if key(before) not in new and key(after) not in old and before.type == after.type
        }
        if columns or key(was) != key(now):
            found.append(_Renamed(was, now, columns))
    return found


def _with_name(text: str, old: str, new: str) -> str:
    word = rf"""('[^']*')|(?<!\w)"?{re.escape(old)}"?(?!\w)"""
    return re.sub(word, lambda found: found[1] or new, text, flags=re.IGNORECASE)


def _applied(catalog: Catalog, renamed: _Renamed) -> Catalog:
    was, now, columns = renamed.was, renamed.now, renamed.columns

    def column(old: Column) -> Column:
        new = columns.get(old.name, old)
        return replace(old, name=new.name, sql_name=new.sql_name)

    def table(old: Table) -> Table:
        if key(old) != key(was):
            return old
        return replace(
            old, schema=now.schema, name=now.name, sql_name=now.sql_name, columns=tuple(map(column, old.columns))
        )

    def definition(old: Definition) -> Definition:
        text = old.text if was.name == now.name else _with_name(old.text, was.name, now.name)
        if not old.is_on(was):
            return replace(old, text=text)
        for name, new in columns.items():
            text = _with_name(text, name, new.name)
        return replace(old, schema=old.schema and now.schema, table=now.name, text=text)

    definitions = tuple(map(definition, catalog.definitions))
    return replace(catalog, tables=tuple(map(table, catalog.tables)), definitions=definitions)


def under_new_names(solution: Change, answer: Change, found: Match, earlier_names: Renames) -> tuple[Change, Change]:
    """Both, as if all had had its new name from the start. What a copy loses then shows as removed."""
    ours, theirs, pairs = solution.start, answer.start, {key(mine): other for mine, other in found.tables}
    own = dict(earlier_names)  # phase 1 may have called them otherwise
    for renamed in _renamed(solution):
        names = renamed.was.name, own.get(renamed.was.name)
        was = next(
            (each for each in answer.start.tables if each.name in names and each.schema == renamed.was.schema), None
        )
        if was and (other := pairs.get(key(renamed.now))):
            paired = {renamed.now.columns[at]: other.columns[to] for at, to in found.columns[renamed.now.sql_name]}
            columns = {
                name if name in map(key, was.columns) else own.get(name, name): paired[column]
                for name, column in renamed.columns.items()
                if column in paired
            }
            ours, theirs = _applied(ours, renamed), _applied(theirs, _Renamed(was, other, columns))
    return Change(ours, solution.end), Change(theirs, answer.end)
