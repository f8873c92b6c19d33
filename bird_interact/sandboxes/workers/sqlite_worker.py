"""Runs SQLite. In its own process, a statement can be limited in memory and always be stopped."""

import contextlib
import marshal
import os
import shutil
import sqlite3
import time
from pathlib import Path
from typing import Any

from bird_interact.sandboxes.workers.frames import Parent

_INSPECTING_PRAGMAS = frozenset(
    """table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list foreign_key_check
    collation_list function_list""".split()  # noqa: SIM905
)
_SESSION_PRAGMAS = frozenset({"foreign_keys", "defer_foreign_keys", "recursive_triggers", "legacy_alter_table"})
_OUTAGES = frozenset({10, 11, 14, 26})  # IOERR, CORRUPT, CANTOPEN, NOTADB
_CORRUPTIONS = frozenset({11, 26})
_READONLY, _INTERRUPT, _FULL, _AUTH = 8, 9, 13, 23
_KEPT_READERS = 8
_BATCH_BYTES = 2**17


def _authorizer(writable: bool) -> Any:
    pragmas = _INSPECTING_PRAGMAS | _SESSION_PRAGMAS if writable else _INSPECTING_PRAGMAS

    def decide(action: int, first: str | None, second: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_PRAGMA:
            allowed = (first or "").lower() in pragmas
        elif action == sqlite3.SQLITE_FUNCTION:
            allowed = second not in ("load_extension", "fts3_tokenizer")
        elif action in (sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT):
            allowed = writable
        else:
            allowed = action not in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH)
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    return decide


def _connect(path: str, writable: bool, growth_megabytes: int = 0) -> sqlite3.Connection:
    uri = Path(path).as_uri() + ("?mode=rw" if writable else "?mode=ro&immutable=1")
    connection = sqlite3.connect(uri, uri=True, isolation_level=None, cached_statements=0)
    connection.text_factory = lambda raw: raw.decode("utf-8", "surrogateescape")  # different bytes stay different
    connection.execute("PRAGMA temp_store = MEMORY")  # so that the memory limit bounds sorts
    if writable:
        page_size = connection.execute("PRAGMA page_size").fetchone()[0]
        connection.execute(f"PRAGMA max_page_count = {(os.path.getsize(path) + growth_megabytes * 2**20) // page_size}")
        connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
    else:
        connection.execute("PRAGMA query_only = ON")
    connection.set_authorizer(_authorizer(writable))
    return connection


def _fetch(cursor: sqlite3.Cursor, keep_rows: int, spare_rows: int, max_bytes: int) -> dict[str, Any]:
    rows: list[Any] = []
    batches: list[bytes] = []
    count, size, packed_size, truncated = 0, 0, 0, False
    for row in cursor:
        if count >= keep_rows:
            truncated = True
            if spare_rows > 0:  # read on, as a later row may hold an error
                spare_rows -= 1
                if not spare_rows:
                    return {"too_long": True}
                continue
            break
        size += sum([(len(cell) or 1) if isinstance(cell, str | bytes) else 8 for cell in row])
        if size > max_bytes:
            return {"too_large": True}
        rows.append(row)
        count += 1
        if size - packed_size > _BATCH_BYTES:
            batches.append(marshal.dumps(rows, 2))
            rows, packed_size = [], size
    packed = [*batches, marshal.dumps(rows, 2)], count
    columns = cursor.description and tuple(column[0] for column in cursor.description)
    return {"columns": columns, "rows": packed, "truncated": truncated, "affected": cursor.rowcount, "size": size}


class Databases:
    def __init__(self) -> None:
        self._readers: dict[str, sqlite3.Connection] = {}
        self._writer: sqlite3.Connection | None = None

    def copy(self, source: str, target: str, growth_megabytes: int) -> None:
        """Make a private copy, which `run` uses until `release`."""
        shutil.copyfile(source, target)
        self._writer = _connect(target, True, growth_megabytes)

    def duplicate(self, source: str, target: str) -> None:
        shutil.copyfile(source, target)

    def release(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    def remove(self, path: str) -> None:
        self.release()
        if reader := self._readers.pop(path, None):
            reader.close()
        Path(path).unlink(missing_ok=True)

    def _reader(self, path: str) -> sqlite3.Connection:
        self._readers[path] = self._readers.pop(path) if path in self._readers else _connect(path, writable=False)
        if len(self._readers) > _KEPT_READERS:
            self._readers.pop(next(iter(self._readers))).close()
        return self._readers[path]

    def run(
        self, path: str, statements: list[tuple[str, str]], commit: bool, seconds: float, *bounds: Any
    ) -> dict[str, Any]:
        """Run (first word, text) pairs and describe the last result. With `commit`, they are one transaction."""
        connection = self._writer or self._reader(path)
        deadline = time.monotonic() + seconds
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        result: dict[str, Any] = {}
        try:
            if commit and self._writer and not connection.in_transaction:
                connection.execute("BEGIN")
            for word, statement in statements:
                ends_nothing = word in ("commit", "end", "rollback") and not connection.in_transaction
                if self._writer and (ends_nothing or (word == "begin" and connection.in_transaction)):
                    result = {}  # harmless in PostgreSQL, so harmless here
                    continue
                with contextlib.closing(connection.execute(statement)) as cursor:
                    result = _fetch(cursor, *bounds)
            if commit and connection.in_transaction:
                connection.execute("COMMIT")
        except (sqlite3.Error, MemoryError, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _OUTAGES or (code == _FULL and shutil.disk_usage(".").free < 2**24):
                raise
            connection.set_progress_handler(None, 0)
            if commit and connection.in_transaction:
                connection.rollback()
            message = "out of memory" if isinstance(error, MemoryError) else str(error)
            result = {"error": message, "timed_out": code == _INTERRUPT, "refused": code in (_READONLY, _AUTH)}
            result["diagnostics"] = {"class": type(error).__name__, **vars(error)}
        return result | {"transaction": "open" if connection.in_transaction else "idle"}


def main() -> None:
    parent, databases = Parent(), Databases()
    while True:
        method, *arguments = parent.receive()
        try:
            parent.send((True, getattr(databases, method)(*arguments)))
        except (OSError, sqlite3.Error) as error:
            parent.send((False, (str(error), getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPTIONS)))
