"""What SQLite says of the objects in a database, as plain data. The worker runs it too."""

import contextlib
import re
import sqlite3
from typing import Any

_ROWS_TO_COMPARE = 500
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


def without_inner_tables(connection: sqlite3.Connection, inner: dict[str, str]) -> list[tuple[Any, ...]]:
    """As `list_objects`. Which `inner` tables a virtual one has, and its settings, are added to its SQL."""
    objects = []
    for kind, name, table, sql, *rest in list_objects(connection):
        own = sorted(each.removeprefix(name) for each in inner if inner[each] == name and kind == "table")
        if "_config" in own:
            settings = 'SELECT * FROM main."{}_config" ORDER BY 1'.format(name.replace('"', '""'))
            own += [repr(row) for row in connection.execute(settings).fetchall()]
        if kind != "table" or name not in inner:
            objects.append((kind, name, table, " ".join([sql, *own]), *rest))
    return objects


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


def reindexing(connection: sqlite3.Connection) -> list[str]:
    """The statements that make each full-text index match a table's rows again, where it seems to now."""

    def quoted(name: str) -> str:
        return '"{}"'.format(name.replace('"', '""'))

    def columns(table: str) -> list[str]:
        return [quoted(row[1]).lower() for row in connection.execute(f"PRAGMA main.table_info({quoted(table)})")]

    def same_rows(first: str, second: str) -> bool:
        with contextlib.suppress(sqlite3.OperationalError):  # a table may have no rowid
            ends = [f"ORDER BY rowid {direction} LIMIT {_ROWS_TO_COMPARE}" for direction in ("ASC", "DESC")]
            rows = [[connection.execute(f"{query} {end}").fetchall() for end in ends] for query in (first, second)]
            return rows[0] == rows[1]
        return False

    definitions = {name: sql for kind, name, _, sql in connection.execute(OBJECTS).fetchall() if kind == "table"}
    indexes, statements = word_lists(connection), []
    for name in indexes:
        index, listed = quoted(name), ", ".join(["rowid", *columns(name)])
        content = re.search(r"\bcontent\s*=\s*(''|\"\")?", definitions[name], re.IGNORECASE)
        if content and not content[1]:
            statements.append(f"INSERT INTO {index} ({index}) VALUES ('rebuild')")
            continue
        kept = "rowid" if content else listed  # without content, it shows nothing else
        for table in [table for table in definitions if table not in indexes]:
            has_columns = set(columns(name)) <= set(columns(table))
            if has_columns and same_rows(f"SELECT {kept} FROM {index}", f"SELECT {kept} FROM {quoted(table)}"):
                statements.append(
                    f"INSERT INTO {index} ({index}) VALUES ('delete-all')" if content else f"DELETE FROM {index}"
                )
                statements.append(f"INSERT INTO {index} ({listed}) SELECT {listed} FROM {quoted(table)}")
                break
    return statements
