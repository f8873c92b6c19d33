"""A copy of only some schemas, tables and columns.

It is built anew from their rows, types and keys. A view, a trigger or a default might speak of what is left out.
"""

import asyncio
import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from bird_interact.core.database import Database
from bird_interact.core.dialect import Dialect
from bird_interact.core.errors import InputError
from bird_interact.core.schema import Catalog, Column, Table
from bird_interact.core.task import Task
from bird_interact.datasets.documentation import documentation_files
from bird_interact.datasets.files import read_objects
from bird_interact.environment import Environment
from bird_interact.forge.folders import Warn, make_folder
from bird_interact.profiling.sampling import Sampler, stored_tables
from bird_interact.sql.lexer import mentions
from bird_interact.sql.rows import insert

_PAGE, _ROWS_OF_AN_INSERT = 20_000, 500
_PLAIN_TYPES = {
    "integer": "bigint", "real": "double precision", "decimal": "numeric", "boolean": "boolean", "date": "date",
    "timestamp": "timestamp", "json": "json", "array": "text[]",
}  # fmt: skip


@dataclass(frozen=True)
class Selection:
    """Patterns for a schema, `table`, `schema.table`, `table.column` or `schema.table.column`; `*` is any text."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    _matched: set[str] = field(default_factory=set, repr=False, compare=False)

    def _hits(self, patterns: tuple[str, ...], table: Table, column: Column) -> bool:
        parts = [name.lower() for name in (table.schema, table.name, column.name)]
        names = [parts[start:end] for start in (0, 1) for end in range(start + 1, 4)]
        found = {
            pattern
            for pattern in patterns
            for name in names
            if len(wanted := pattern.lower().replace('"', "").split(".")) == len(name)
            and all(map(fnmatchcase, name, wanted))
        }
        self._matched.update(found)
        return bool(found)

    def narrowed(self, table: Table) -> Table:
        def is_kept(column: Column) -> bool:
            is_in, is_out = (self._hits(patterns, table, column) for patterns in (self.include, self.exclude))
            return (is_in or not self.include) and not is_out and not column.generated

        return replace(table, columns=tuple(filter(is_kept, table.columns)))

    def of(self, catalog: Catalog) -> Catalog:
        """Views and virtual tables are never kept, nor the tables in which those store their rows."""
        narrowed = {table: self.narrowed(table) for table in catalog.tables}
        kept = [table for table in stored_tables(catalog) if table.kind == "table" and narrowed[table].columns]
        for part in (table for table in catalog.tables if table.is_partition):
            lost = {column.name for column in part.columns if self._hits(self.exclude, part, column)}
            for whole in kept:
                is_a_parent = _column_names(whole) <= _column_names(part)
                if is_a_parent and lost & _column_names(narrowed[whole]):
                    raise InputError(f"the rows of {part.sql_name} are also in {whole.sql_name}; exclude from that")
        return Catalog(tuple(narrowed[table] for table in kept))

    def check_that_all_matched(self) -> None:
        """A slip in a pattern would copy what was meant to stay out."""
        for pattern in (*self.include, *self.exclude):
            if pattern not in self._matched:
                raise InputError(
                    f"{pattern} matches no schema, table or column; write a column as TABLE.COLUMN or '*.COLUMN'"
                )


def _column_names(table: Table) -> set[str]:
    return {column.name for column in table.columns}


def _names(table: Table, columns: tuple[str, ...]) -> str:
    """Empty unless all are kept."""
    names = {column.name: column.sql_name for column in table.columns}
    return ", ".join(names[name] for name in columns) if set(columns) <= names.keys() else ""


def _type(column: Column, dialect: Dialect) -> str:
    if column.type.upper() == "ANY":  # outside a STRICT table, it would turn texts into numbers
        return ""
    is_built_in = dialect.kind_of(column.type) == column.kind and column.kind not in ("other", "array", "enum")
    is_built_in &= not column.type.startswith("citext")
    return column.type if is_built_in or not dialect.rows.are_text else _PLAIN_TYPES.get(column.kind, "text")


def _references(table: Table, kept: Catalog) -> Iterator[str]:
    for key in table.foreign_keys:
        parent = kept.target_of(key)
        if parent and (columns := _names(table, key.columns)) and (targets := _names(parent, key.target_columns)):
            yield f"FOREIGN KEY ({columns}) REFERENCES {parent.sql_name} ({targets})"


def _create(table: Table, kept: Catalog, dialect: Dialect) -> str:
    parts = [f"{c.sql_name} {_type(c, dialect)}{' NOT NULL' if c.not_null else ''}" for c in table.columns]
    parts += [f"PRIMARY KEY ({key})" for key in [_names(table, table.primary_key)] if key]
    parts += [f"UNIQUE ({key})" for columns in table.unique_keys if (key := _names(table, columns))]
    parts += [] if dialect.writing.adds_references_later else _references(table, kept)
    schema = (
        f"CREATE SCHEMA IF NOT EXISTS {dialect.quote(table.schema)};\n"
        if table.sql_name.replace('"', "") != table.name.replace('"', "")
        else ""
    )
    return f"{schema}CREATE TABLE {table.sql_name} ({', '.join(parts)});\n"


async def _write_script(script: Path, sampler: Sampler, kept: Catalog) -> None:
    dialect = sampler.dialect
    with script.open("w", encoding="utf-8") as file:
        for table in kept.tables:
            file.write(_create(table, kept, dialect))
            names = [column.sql_name for column in table.columns]
            cells = ", ".join(dialect.rows.stored.format(column=name) for name in names)
            for offset in range(0, 2**62, _PAGE):
                page = f"SELECT {cells} FROM {table.sql_name} {dialect.rows.in_turn} LIMIT {_PAGE} OFFSET {offset}"
                if (rows := await sampler.rows(page)) is None:
                    raise InputError(f"the rows of {table.sql_name} are too large to copy; exclude its largest columns")
                for start in range(0, len(rows), _ROWS_OF_AN_INSERT):
                    text = insert(table.sql_name, names, rows[start : start + _ROWS_OF_AN_INSERT], dialect)
                    # SQLite's shell would read this pair in a text as the end of a line.
                    file.write((text if dialect.rows.are_text else text.replace("\r\n", "\r' || '\n")) + ";\n")
                if len(rows) < _PAGE:
                    break
        for table in kept.tables if dialect.writing.adds_references_later else ():
            file.writelines(
                f"ALTER TABLE {table.sql_name} ADD {reference};\n" for reference in _references(table, kept)
            )


def _places(catalog: Catalog) -> set[tuple[str, str, str]]:
    columns = ((table, column) for table in catalog.tables for column in table.columns)
    return {(table.schema.lower(), table.name.lower(), column.name.lower()) for table, column in columns}


def _write_documentation(whole: Database, kept: Catalog, source: Path, out: Path, name: str) -> None:
    """Without the meanings of what is left out, and the knowledge that names it."""
    here = _places(kept)
    gone = _places(Catalog(tuple(stored_tables(whole.facts.catalog)))) - here
    columns = {place[1:] for place in here} - {place[1:] for place in gone}
    columns |= {(f"{schema}.{table}", column) for schema, table, column in here}
    meanings = {
        key: text for key, text in whole.docs.meanings.items() if tuple(re.split(r"\s*\|\s*", key)[-2:]) in columns
    }
    _, meanings_file, knowledge = documentation_files(out, name)
    meanings_file.write_text(json.dumps(meanings, indent=2, ensure_ascii=False) + "\n", "utf-8")

    def names(places: set[tuple[str, str, str]]) -> set[str]:
        """A column of one word counts only after its table, as it may be any word of a sentence."""
        return {text for _, table, own in places for text in (table, f"{table}.{own}", own if "_" in own else table)}

    left_out = names(gone) - names(here)
    with knowledge.open("w", encoding="utf-8") as file:
        for _, entry in read_objects(documentation_files(source, name)[-1]):
            text = " ".join(map(str, entry.values()))
            if not any(mentions(text, name) for name in left_out):
                file.write(json.dumps(entry, ensure_ascii=False) + "\n")


async def make_narrowed_folder(
    database: str, out: Path, engine: str | None, warn: Warn, name: str | None, selection: Selection
) -> str:
    """As `make_folder`."""
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        name, engine = await make_folder(database, Path(folder), engine, warn, name)
        async with Environment(folder) as environment:
            workspace = await environment.workspace(
                Task(instance_id="-", selected_database=name, amb_user_query="-", sol_sql=("-",))
            )
            if not (kept := selection.of(workspace.database.facts.catalog)).tables:
                raise InputError(f"--include and --exclude leave nothing of {name}; check their patterns")
            await _write_script(script := Path(folder, "narrowed.sql"), Sampler(workspace), kept)
            await workspace.close()
        await make_folder(str(script), out, engine, warn, name)
        await asyncio.to_thread(_write_documentation, workspace.database, kept, Path(folder), out, name)
    return name
