"""Stored values and rows, written as SQL."""

import math
from collections.abc import Iterable, Sequence

from bird_interact.core.dialect import Dialect
from bird_interact.core.twin import Cell, StoredRow, Twin


def literal(cell: Cell) -> str:
    if type(cell) is int:
        return str(cell)
    if cell is None:
        return "NULL"
    if isinstance(cell, bytes):
        return f"x'{cell.hex()}'"
    if isinstance(cell, float) and math.isinf(cell):
        return "9e999" if cell > 0 else "-9e999"
    if not isinstance(cell, str):
        return repr(cell)
    if not cell.isprintable() and any(mark == "\0" or "\udc80" <= mark <= "\udcff" for mark in cell):
        return f"CAST({literal(cell.encode('utf-8', 'surrogateescape'))} AS TEXT)"  # only SQLite stores such text
    return "'" + cell.replace("'", "''") + "'"


def literal_for(cell: Cell, dialect: Dialect) -> str:
    """A made-up value, as text where the engine's cells are."""
    return literal(str(cell) if dialect.rows.are_text and cell is not None else cell)


def listed(cells: Iterable[Cell]) -> str:
    return f"({', '.join(map(literal, cells))})"


def insert(table: str, columns: Sequence[str], rows: Sequence[StoredRow], dialect: Dialect, gap: str = " ") -> str:
    values = f",{gap}".join(map(listed, rows))
    return f"INSERT INTO {table} ({', '.join(columns)}) {dialect.rows.values}{gap}{values}"


def inserts(twin: Twin, dialect: Dialect, gap: str = " ") -> list[str]:
    """One statement for each table that has rows."""
    step = -1 if twin.backwards and dialect.rows.are_read_as_inserted else 1
    return [insert(table.name, table.columns, table.rows[::step], dialect, gap) for table in twin.tables if table.rows]
