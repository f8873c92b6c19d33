"""Whether a draft's keys are sure to hold. Then no engine need load it, with all its indexes, only to find that out."""

import re

from bird_interact.core.schema import Catalog, Definition, Table
from bird_interact.grading.twins.drafts import Draft, Row

_KEY = re.compile(r"(?:primarykey|unique)?\(?([\w,]+)\)?")


def _is_plain(item: Definition, table: Table) -> bool:
    """It can refuse a row only for one of the table's keys, or as reading the twin would."""
    text = re.sub(r'[\s"]', "", item.text.lower())
    if item.kind == "index":
        return _KEY.fullmatch(text) is not None
    if item.kind == "unique index" or (item.kind == "constraint" and not text.startswith(("foreignkey", "check"))):
        keys = [",".join(key).lower() for key in (table.primary_key, *table.unique_keys)]
        return (found := _KEY.fullmatch(text)) is not None and found[1] in keys
    return True


def _are_distinct(rows: list[Row], names: tuple[str, ...], table: Table, key: tuple[str, ...]) -> bool:
    """Only of whole numbers, which no collation or rounding makes equal."""
    columns = [column for column in table.columns if column.name in key]
    if not all(column.kind == "integer" and column.sql_name in names for column in columns):
        return False
    places = [names.index(column.sql_name) for column in columns]
    found = {tuple(str(row.cells[at]) for at in places) for row in rows}
    return len(found) == len(rows) and all(re.fullmatch(r"0|-?[1-9]\d*", cell) for cells in found for cell in cells)


def has_plain_keys(draft: Draft, catalog: Catalog) -> bool:
    filled = draft.by_table()
    for table in catalog.tables:
        if table.is_partition:
            return False
        if not (rows := filled.get(table.sql_name)):
            continue
        keys = [key for key in (table.primary_key, *table.unique_keys) if key]
        if not all(_is_plain(item, table) for item in catalog.definitions_of(table)):
            return False
        if not all(_are_distinct(rows, draft.columns[table.sql_name], table, key) for key in keys):
            return False
    return True
