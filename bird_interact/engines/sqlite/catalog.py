"""Reading a SQLite database's schema as data."""

import sqlite3
from itertools import groupby
from typing import Any

from bird_interact.core.schema import Catalog, Column, ForeignKey, Table, TableKind, Trigger
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.table_text import TableText, read_table_text

_SCHEMA = "main"
_OBJECTS = "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_*'"
_HIDDEN, _GENERATED = 1, (2, 3)  # in table_xinfo


def _rows(connection: sqlite3.Connection, query: str, name: str) -> list[Any]:
    try:
        return connection.execute(query, [name]).fetchall()
    except sqlite3.OperationalError:  # a view of a dropped table, or a missing module, must not cost the other tables
        return []


def _stored_table_name(connection: sqlite3.Connection, name: str) -> str:
    """Keys and triggers may spell a name in any case."""
    found = _rows(
        connection, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE", name
    )
    return found[0][0] if found else name


def _primary_key(connection: sqlite3.Connection, table: str) -> tuple[str, ...]:
    rows = _rows(connection, "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", table)
    return tuple(name for (name,) in rows)


def _columns(connection: sqlite3.Connection, table: str, text: TableText) -> tuple[Column, ...]:
    # A primary key that needs no index is the row's number.
    key_has_index = _rows(connection, "SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", table)
    query = 'SELECT cid, name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?)'
    columns = []
    for place, name, declared, not_null, default, in_key, hidden in _rows(connection, query, table):
        if hidden == _HIDDEN:
            continue
        is_row_number = bool(in_key) and not key_has_index
        columns.append(
            Column(
                name=name,
                sql_name=SQLITE.quote(name),
                type=declared,
                kind=SQLITE.kind_of(declared),
                not_null=bool(not_null) or is_row_number,
                default=default,
                generated=hidden in _GENERATED,
                identity="by default" if is_row_number else None,
                comment=" ".join(text.entry_comments.get(place, [])),
            )
        )
    return tuple(columns)


def _unique_keys(connection: sqlite3.Connection, table: str) -> tuple[tuple[str, ...], ...]:
    query = """SELECT name FROM pragma_index_list(?) WHERE "unique" AND NOT partial AND origin <> 'pk' ORDER BY name"""
    keys = []
    for (index,) in _rows(connection, query, table):
        key = tuple(name for (name,) in _rows(connection, "SELECT name FROM pragma_index_info(?)", index))
        if None not in key:  # an expression has no name
            keys.append(key)
    return tuple(keys)


def _foreign_keys(connection: sqlite3.Connection, table: str) -> tuple[ForeignKey, ...]:
    query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
    keys = []
    for (_, target), group in groupby(_rows(connection, query, table), key=lambda row: row[:2]):
        _, _, columns, named = zip(*group, strict=True)
        if None in named:
            target_columns = _primary_key(connection, target)
        else:
            stored = {n.lower(): n for (n,) in _rows(connection, "SELECT name FROM pragma_table_xinfo(?)", target)}
            target_columns = tuple(stored.get(name.lower(), name) for name in named)
        keys.append(ForeignKey(columns, _SCHEMA, _stored_table_name(connection, target), target_columns))
    return tuple(keys)


def _table(connection: sqlite3.Connection, kind: TableKind, name: str, sql: str) -> Table:
    if sql.startswith("CREATE VIRTUAL"):
        kind = "virtual table"
    text = read_table_text(sql, SQLITE) if kind == "table" else TableText()
    return Table(
        schema=_SCHEMA,
        name=name,
        sql_name=SQLITE.quote(name),
        kind=kind,
        columns=_columns(connection, name, text),
        comment=" ".join(text.table_comments),
        primary_key=_primary_key(connection, name),
        unique_keys=_unique_keys(connection, name),
        foreign_keys=_foreign_keys(connection, name),
        checks=tuple(text.checks),
        definition=sql,
    )


def read_catalog(connection: sqlite3.Connection) -> Catalog:
    tables, triggers = [], []
    for kind, name, table, sql in connection.execute(_OBJECTS).fetchall():
        if kind in ("table", "view"):
            tables.append(_table(connection, kind, name, sql))
        elif kind == "trigger":
            triggers.append(Trigger(_SCHEMA, _stored_table_name(connection, table), name, sql))
    return Catalog(tuple(tables), tuple(triggers))
