"""SQLite templates: one read-only file in the cache for each content."""

import contextlib
import fcntl
import os
import sqlite3
import uuid
from pathlib import Path

from bird_interact.core.database import DataSource, LiveFacts
from bird_interact.core.dump import Step
from bird_interact.core.errors import InputError
from bird_interact.engines.included import follower
from bird_interact.engines.sqlite.app_parts import app_warnings, execute_with_any_collation, without_the_app
from bird_interact.engines.sqlite.catalog import read_catalog
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.engines.sqlite.objects import list_objects
from bird_interact.engines.sqlite.shell import read_sqlite_script
from bird_interact.processes.paths import cache_folder, private_part, try_lock
from bird_interact.sql.lexer import volatile_objects
from bird_interact.sql.schema_text import schema_text
from bird_interact.sql.survey import has_own_syntax

_LOCK_NAME = "sqlite.lock"
_LAYOUT = 2  # raise it when templates are built differently, so that cached ones are not reused


def hold_templates() -> int:
    """A descriptor that keeps `clean` away from the templates until it is closed."""
    descriptor = os.open(cache_folder() / _LOCK_NAME, os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


def remove_idle_templates() -> list[str]:
    if (lock := try_lock(cache_folder() / _LOCK_NAME)) is None:
        return []
    files = [file for suffix in ("sqlite", "draft") for file in private_part("sqlite").glob(f"*.{suffix}")]
    for file in files:
        file.unlink()
    os.close(lock)
    return list(map(str, files))


def load_template(source: DataSource) -> tuple[Path, LiveFacts]:
    template = private_part("sqlite") / f"{source.digest}-{_LAYOUT}.sqlite"
    origin = source.files[0]
    draft = template.with_suffix(f".{uuid.uuid4().hex}.draft")
    try:
        if not template.exists():
            template.parent.mkdir(mode=0o700, exist_ok=True)
            draft.touch(mode=0o600)
            with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as connection:
                if origin.suffix.lower() == ".sql":
                    _run_scripts(source, connection)
                else:
                    _copy(origin, connection)
                connection.execute("PRAGMA journal_mode = DELETE")
            without_the_app(draft, origin)
            os.replace(draft, template)
        with contextlib.closing(sqlite3.connect(f"{template.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
            catalog = read_catalog(list_objects(connection))
    except sqlite3.Error as error:
        raise InputError(f"{origin}: SQLite cannot read it ({error}); get a new copy") from None
    except OSError as error:
        raise InputError(f"cannot cache {origin} ({error}); set BIRD_INTERACT_CACHE to another folder") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    if all(table.is_view for table in catalog.tables):
        raise InputError(f"{origin}: the database is empty (it has no tables); give one that has some")
    volatile = volatile_objects((table.name, table.definition) for table in catalog.tables if table.is_view)
    warnings = app_warnings(catalog, origin)
    return template, LiveFacts(schema_text(catalog), f"SQLite {sqlite3.sqlite_version}", volatile, warnings, catalog)


def _copy(origin: Path, target: sqlite3.Connection) -> None:
    # `immutable` writes nothing beside the user's file, but would miss what a write-ahead log still holds.
    options = "mode=ro" if Path(f"{origin}-wal").exists() else "mode=ro&immutable=1"
    with contextlib.closing(sqlite3.connect(f"{origin.absolute().as_uri()}?{options}", uri=True)) as connection:
        connection.backup(target)


def _stays_inside(action: int, first: str | None, second: str | None, *_: object) -> int:
    """A script runs in this process. One function takes an address in its memory, and one pragma a folder."""
    name = {sqlite3.SQLITE_FUNCTION: second, sqlite3.SQLITE_PRAGMA: first}.get(action) or ""
    return sqlite3.SQLITE_DENY if name.lower() in ("fts3_tokenizer", "temp_store_directory") else sqlite3.SQLITE_OK


def _run_scripts(source: DataSource, connection: sqlite3.Connection) -> None:
    connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.set_authorizer(_stays_inside)
    for path in source.files:
        steps = read_sqlite_script(path, path.read_bytes(), follower(source))
        last_outside = ""
        for step in steps:
            if not connection.in_transaction:
                last_outside = step.place
            try:
                if step.kind == "import":
                    _import(step, connection)
                else:
                    execute_with_any_collation(connection, step.sql)
            except (sqlite3.Error, ValueError) as error:
                hint = "If the script is written for PostgreSQL, use --engine postgres"
                if has_own_syntax(";\n".join(other.sql for other in steps), SQLITE) or step.kind == "import":
                    hint = f"Correct it, or give the database as a file; SQLite here is {sqlite3.sqlite_version}"
                raise InputError(f"{step.place}: SQLite cannot run this ({error}). {hint}") from None
        if connection.in_transaction:
            raise InputError(f"{last_outside}: no COMMIT follows this BEGIN; the file may be cut short")


def _import(step: Step, connection: sqlite3.Connection) -> None:
    """As the shell does: the first row names the columns of a table that is not there yet."""
    table, rows = SQLITE.quote(step.sql), step.rows
    if not connection.execute(f"PRAGMA table_info({table})").fetchall():
        if not rows:
            raise ValueError("the file is empty")
        connection.execute(f"CREATE TABLE {table} ({', '.join(f'{SQLITE.quote(name)} TEXT' for name in rows[0])})")
        rows = rows[1:]
    if rows:
        connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' for _ in rows[0])})", rows)
