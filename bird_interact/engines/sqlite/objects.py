"""What SQLite says of the objects in a database, as plain data. The worker runs it too."""

import re
import sqlite3
from typing import Any

OBJECTS = """SELECT type, name, tbl_name, sql FROM main.sqlite_master
    WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_*' ORDER BY rowid"""


def list_objects(connection: sqlite3.Connection) -> list[tuple[Any, ...]]:
    """Each one's kind, name, table and SQL; then its columns, unique indexes and foreign keys."""

    # Not as table-valued functions, in front of which a table of the same name could stand.
    def pragma(what: str, name: str) -> tuple[Any, ...]:
        try:
            return tuple(connection.execute('PRAGMA main.{}("{}")'.format(what, name.replace('"', '""'))))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            return ()  # a view of a dropped table, or a missing module, must not cost the other tables

    objects = []
    for kind, name, table, sql in connection.execute(OBJECTS).fetchall():
        columns = pragma("table_xinfo", name) if kind in ("table", "view") else ()
        indexes = tuple(
            (index, origin, tuple(column for _, _, column in pragma("index_info", index)))
            for _, index, is_unique, origin, is_partial in (pragma("index_list", name) if kind == "table" else ())
            if is_unique and not is_partial
        )
        keys = pragma("foreign_key_list", name) if kind == "table" else ()
        objects.append((kind, name, table, sql, columns, indexes, keys))
    return objects


def indexes_own_tables(connection: sqlite3.Connection) -> dict[str, str]:
    """Those in which a virtual table keeps its bytes, each with that table's name."""
    listed = connection.execute("PRAGMA main.table_list").fetchall()
    return {name: name.rpartition("_")[0] for _, name, kind, *_ in listed if kind == "shadow"}


def word_lists(connection: sqlite3.Connection) -> dict[str, str]:
    """For each full-text index, the module that lists what it holds."""
    modules = {}
    for _, name, _, sql in connection.execute(f"SELECT * FROM ({OBJECTS}) WHERE sql LIKE 'CREATE VIRTUAL%'").fetchall():
        if found := re.search(r"\busing\s+\W?fts([345])", sql, re.IGNORECASE):
            table = "'{}'".format(name.replace("'", "''"))
            modules[name] = f"fts5vocab(main, {table}, instance)" if found[1] == "5" else f"fts4aux(main, {table})"
    return modules


def word_list_name(table: str) -> str:
    return 'temp."{} (index)"'.format(table.replace('"', '""'))
