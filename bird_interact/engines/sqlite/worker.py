"""Runs SQLite. In its own process, a statement can be limited in memory and always be stopped."""

import contextlib
import hashlib
import marshal
import shutil
import sqlite3
import time
from itertools import islice
from pathlib import Path
from typing import Any

from bird_interact.engines.sqlite.objects import (
    OBJECTS,
    indexes_own_tables,
    reindexing,
    without_inner_tables,
    word_list_name,
    word_lists,
)
from bird_interact.processes.frames import Parent

_INSPECTING_PRAGMAS = frozenset(
    """table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list foreign_key_check
    collation_list function_list quick_check data_version""".split()  # noqa: SIM905
)
_SESSION_PRAGMAS = frozenset({"foreign_keys", "defer_foreign_keys", "recursive_triggers", "legacy_alter_table"})
_OUTAGES = frozenset({10, 11, 14, 26})  # IOERR, CORRUPT, CANTOPEN, NOTADB
_CORRUPTIONS = frozenset({11, 26})
_READONLY, _INTERRUPT, _FULL, _AUTH = 8, 9, 13, 23
_KEPT_READERS = 8
_READER_CACHE_KILOBYTES = 8000
_SPARE_FILES, _LARGEST_SPARE_BYTES = 2, 2**24
_KEPT_TWINS = 128
_BATCH_ROWS, _BATCH_BYTES = 256, 2**17
_CHANGES = frozenset({sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE, sqlite3.SQLITE_DROP_TABLE})
_DEFINE_NOTHING = frozenset(
    getattr(sqlite3, f"SQLITE_{action}")
    for action in "INSERT UPDATE DELETE READ SELECT FUNCTION RECURSIVE TRANSACTION SAVEPOINT PRAGMA".split()  # noqa: SIM905
)
# Among the names of the tables that were written, these stand for any definition, and for the connection's state.
_SCHEMA_TABLE, _SESSION = "(the schema)", "(the session)"
_KEPT_PRAGMAS = ("max_page_count", "reverse_unordered_selects")


class _Digest:
    """An aggregate that depends on every row, and not on their order."""

    def __init__(self) -> None:
        self._sum = 0

    def step(self, row: bytes) -> None:
        self._sum += int.from_bytes(hashlib.blake2b(row, digest_size=16).digest())

    def finalize(self) -> str:
        return str(self._sum)


def _stop_after(connection: sqlite3.Connection, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)


def _authorizer(written: set[str] | None) -> Any:
    """Without `written`, where it notes the tables that statements would change, it guards a reader."""
    writable = written is not None
    pragmas = _INSPECTING_PRAGMAS | _SESSION_PRAGMAS if writable else _INSPECTING_PRAGMAS

    def decide(action: int, first: str | None, second: str | None, *_: object) -> int:
        if written is not None and (action in _CHANGES or action == sqlite3.SQLITE_ALTER_TABLE):
            written.add((first if action in _CHANGES else second) or "")
        if written is not None and action not in _DEFINE_NOTHING:
            written.update((_SCHEMA_TABLE, _SESSION))
        if written is not None and action == sqlite3.SQLITE_PRAGMA and (first or "").lower() in _SESSION_PRAGMAS:
            written.add(_SESSION)
        if action == sqlite3.SQLITE_PRAGMA:
            allowed = (first or "").lower() in pragmas
        elif action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE):
            allowed = not (first or "").startswith("sqlite_stat")  # only ANALYZE may tell the planner what to expect
        elif action == sqlite3.SQLITE_FUNCTION:
            allowed = second not in ("load_extension", "fts3_tokenizer")
        elif action in (sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT):
            allowed = writable
        else:
            allowed = action not in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH)
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    return decide


def _any_bytes(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")  # different bytes stay different


def _open(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, isolation_level=None, cached_statements=0)
    connection.text_factory = _any_bytes
    connection.create_aggregate("bird_interact_digest", 1, _Digest)  # type: ignore[arg-type]
    connection.execute("PRAGMA temp_store = MEMORY")  # so that the memory limit bounds sorts
    return connection


def _for_reading(connection: sqlite3.Connection) -> sqlite3.Connection:
    connection.executescript(f"PRAGMA query_only = ON; PRAGMA cache_size = -{_READER_CACHE_KILOBYTES}")
    connection.set_authorizer(_authorizer(None))
    return connection


def _for_writing(connection: sqlite3.Connection, growth_megabytes: int, written: set[str]) -> sqlite3.Connection:
    pages, page_size = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))
    connection.execute(f"PRAGMA max_page_count = {pages + growth_megabytes * 2**20 // page_size}")
    connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
    connection.set_authorizer(_authorizer(written))
    return connection


def _kept(store: dict[Any, sqlite3.Connection], most: int, key: Any, make: Any) -> sqlite3.Connection:
    store[key] = store.pop(key) if key in store else make()
    if len(store) > most:
        store.pop(next(iter(store))).close()
    return store[key]


def _is_disk_full(code: int) -> bool:
    """SQL gets the same code at the limit of its own copy."""
    return code == _FULL and shutil.disk_usage(".").free < 2**24


def _own_fault(error: sqlite3.Error) -> str:
    """The message of an error that SQL caused. An outage is raised again."""
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUTAGES:
        raise error
    return str(error)


class Twins:
    """Twins are databases in memory, so they leave nothing behind and any worker can make any of them."""

    def __init__(self) -> None:
        self._blanks: dict[str, tuple[sqlite3.Connection, list[str]]] = {}
        self._readers: dict[tuple[str, str], sqlite3.Connection] = {}

    def _blank(self, path: str) -> tuple[sqlite3.Connection, list[str]]:
        """The schema without its triggers, and the statements to run once the rows are in."""
        if path not in self._blanks:
            with contextlib.closing(_open(Path(path).as_uri() + "?mode=ro&immutable=1")) as template:
                objects = template.execute(OBJECTS).fetchall()
                indexing = reindexing(template)
                counts = any("autoincrement" in sql.lower() for *_, sql in objects)
                has_counters = counts and template.execute("PRAGMA table_info(sqlite_sequence)").fetchall()
                counters = template.execute("SELECT * FROM sqlite_sequence").fetchall() if has_counters else []
            blank = _open(":memory:")
            blank.execute("PRAGMA page_size = 1024")
            for kind, _, _, sql in sorted(objects, key=lambda found: not found[3].startswith("CREATE VIRTUAL")):
                if kind != "trigger":
                    with contextlib.suppress(sqlite3.OperationalError):  # a virtual table has made its own tables
                        blank.execute(sql)
            for statement in list(indexing):
                try:
                    blank.execute(statement)
                except sqlite3.OperationalError:  # an index may be broken, and no query need it
                    indexing.remove(statement)
            for counter in counters:
                blank.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", counter)
            self._blanks[path] = blank, indexing + [sql for kind, _, _, sql in objects if kind == "trigger"]
        return self._blanks[path]

    def make(self, path: str, inserts: list[str], backwards: bool) -> sqlite3.Connection:
        blank, finishing = self._blank(path)
        twin = _open(":memory:")
        blank.backup(twin)
        for statement in [*inserts, *finishing, f"PRAGMA reverse_unordered_selects = {int(backwards)}"]:
            twin.execute(statement)
        return twin

    def reader(self, path: str, digest: str, *rows: Any) -> sqlite3.Connection:
        return _kept(self._readers, _KEPT_TWINS, (path, digest), lambda: _for_reading(self.make(path, *rows)))


def _size(rows: list[Any]) -> int:
    return sum([(len(cell) or 1) if isinstance(cell, str | bytes) else 8 for row in rows for cell in row])


def _fetch(cursor: sqlite3.Cursor, keep_rows: int, spare_rows: int, max_bytes: int) -> dict[str, Any]:
    batches: list[bytes] = []
    count, size, at_once, is_exact = 0, 0, 1, False
    while count < keep_rows and (rows := cursor.fetchmany(min(at_once, keep_rows - count))):
        batches.append(marshal.dumps(rows, 2))
        count += len(rows)
        size += _size(rows) if is_exact else len(batches[-1])
        if not is_exact and size > max_bytes / 8:  # packed, a cell takes at least an eighth of what it counts for
            size, is_exact = sum(_size(marshal.loads(batch)) for batch in batches), True
        if size > max_bytes:
            return {"too_large": True}
        at_once = max(1, min(8 * at_once, _BATCH_ROWS, len(rows) * _BATCH_BYTES // len(batches[-1])))
    truncated = cursor.fetchone() is not None
    # Read on, as a later row may hold an error.
    if truncated and spare_rows and sum(1 for _ in islice(cursor, spare_rows - 1)) == spare_rows - 1:
        return {"too_long": True}
    packed = batches, count
    columns = cursor.description and tuple(column[0] for column in cursor.description)
    found = {"columns": columns, "rows": packed, "truncated": truncated, "affected": cursor.rowcount, "size": size}
    if columns:
        fingerprint = hashlib.sha256(b"%d" % len(columns))
        for batch in packed[0]:
            fingerprint.update(batch)
        found["fingerprint"] = fingerprint.digest()
    return found


def _execute(connection: sqlite3.Connection, statement: str, bounds: Any, may_repeat: bool) -> dict[str, Any]:
    """SQLite's own decoding of text is much the quicker, but refuses what is not UTF-8."""
    connection.text_factory = str if may_repeat else _any_bytes
    try:
        with contextlib.closing(connection.execute(statement)) as cursor:
            return _fetch(cursor, *bounds)
    except sqlite3.OperationalError as error:
        if not (may_repeat and str(error).startswith("Could not decode to UTF-8")):
            raise
    finally:
        connection.text_factory = _any_bytes
    return _execute(connection, statement, bounds, may_repeat=False)


def _tried_and_undone(connection: sqlite3.Connection, statements: list[str]) -> tuple[str | None, ...]:
    cells: list[str | None] = []
    try:
        for statement in statements:
            if not connection.in_transaction:  # also after `RAISE(ROLLBACK)`, which should lose only its own statement
                connection.execute("BEGIN")
                for earlier, cell in zip(statements, cells, strict=False):
                    if cell == "":
                        _value(connection, earlier)
            cells.append(_value(connection, statement))
    finally:
        connection.rollback()
    return tuple(cells)


def _value(connection: sqlite3.Connection, statement: str) -> str | None:
    try:
        return "".join(str(cell) for (cell,) in connection.execute(statement))
    except (sqlite3.Error, MemoryError, UnicodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == _INTERRUPT or code in _OUTAGES or _is_disk_full(code):
            raise
        return None


class Databases:
    def __init__(self) -> None:
        self._readers: dict[str, sqlite3.Connection] = {}
        self._writer: sqlite3.Connection | None = None
        self._written: set[str] = set()
        self._twins = Twins()
        self._spares: list[Path] = []  # writing over a file costs far less than making one

    def copy(self, source: str, target: str, growth_megabytes: int) -> None:
        """Make a private copy, which `run` uses until `release`."""
        self.duplicate(source, target)
        self._writer = _for_writing(_open(Path(target).as_uri() + "?mode=rw"), growth_megabytes, self._written)

    def copy_twin(
        self, path: str, digest: str, inserts: list[str], backwards: bool, growth_megabytes: int
    ) -> str | None:
        """As `copy`, with a twin's rows. Returns the error, if the schema refuses them."""
        try:
            self._twins.reader(path, digest, inserts, backwards).backup(copy := _open(":memory:"))
            copy.execute(f"PRAGMA reverse_unordered_selects = {int(backwards)}")
            self._writer = _for_writing(copy, growth_megabytes, self._written)
        except sqlite3.Error as error:
            return _own_fault(error)
        return None

    def read_twins(
        self, path: str, twins: dict[str, Any], jobs: list[tuple[str, Any]], seconds: float, *bounds: Any
    ) -> list[dict[str, Any]]:
        """Each job is a twin's digest and statements. They share the time."""
        deadline, replies = time.monotonic() + seconds, []
        for digest, statements in jobs:
            try:
                twin = self._twins.reader(path, digest, *twins[digest])
            except sqlite3.Error as error:
                replies.append({"error": _own_fault(error), "timed_out": False, "refused": False})
            else:
                replies.append(self._run(twin, statements, False, deadline, bounds))
        return replies

    def start_afresh(self) -> None:
        """A new connection, as dropping temporary objects could run their triggers."""
        if not self._writer:
            return
        old = self._writer
        old.set_progress_handler(None, 0)
        if _SESSION in self._written:
            old.set_authorizer(None)
            old.rollback()
            path = old.execute("PRAGMA database_list").fetchone()[2]
            kept = [(name, old.execute(f"PRAGMA {name}").fetchone()[0]) for name in _KEPT_PRAGMAS]
            self._writer = _open(Path(path).as_uri() + "?mode=rw" if path else ":memory:")
            if not path:
                old.backup(self._writer)
            old.close()
            _for_writing(self._writer, 0, self._written).set_authorizer(None)
            self._writer.executescript(";".join(f"PRAGMA {name} = {value}" for name, value in kept))
            self._writer.set_authorizer(_authorizer(self._written))
            self._written.remove(_SESSION)
        # Full-text indexes are read through these. Making them is no write of the answer's.
        written = set(self._written)
        for name, module in word_lists(self._writer).items():
            self._writer.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {word_list_name(name)} USING {module}")
        self._written.intersection_update(written)

    def inspect(self, path: str, with_objects: bool, seconds: float) -> dict[str, Any]:
        connection = self._writer or self._reader(path)
        _stop_after(connection, seconds)
        indexed = word_lists(connection)
        has_virtual_tables = connection.execute(
            f"SELECT 1 FROM ({OBJECTS}) WHERE sql LIKE 'CREATE VIRTUAL%'"
        ).fetchall()
        inner = indexes_own_tables(connection) if has_virtual_tables else {}
        settings = [name for name in inner if name.endswith("_config")]
        has_counters = connection.execute("PRAGMA main.table_info(sqlite_sequence)").fetchall()
        counters = "SELECT CAST(name AS text), CAST(ifnull(seq, 0) AS integer) FROM main.sqlite_sequence"
        return {
            "objects": without_inner_tables(connection, inner) if with_objects else [],
            "indexed": list(indexed),
            "written": [inner.get(name, name) for name in self._written],
            "may_have_defined": not self._written.isdisjoint([_SCHEMA_TABLE, *settings]),
            "counters": connection.execute(counters).fetchall() if has_counters else [],
        }

    def duplicate(self, source: str, target: str) -> None:
        if not self._spares:
            shutil.copyfile(source, target)
            return
        self._spares.pop().rename(target)
        with open(source, "rb") as original, open(target, "r+b") as copy:
            shutil.copyfileobj(original, copy, 2**18)
            copy.truncate()

    def release(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None
        self._written.clear()

    def remove(self, path: str) -> None:
        self.release()
        if reader := self._readers.pop(path, None):
            reader.close()
        with contextlib.suppress(FileNotFoundError):
            if len(self._spares) < _SPARE_FILES and Path(path).stat().st_size <= _LARGEST_SPARE_BYTES:
                self._spares.append(Path(path).rename(Path(path).with_name(f"spare-{Path(path).name}")))
            else:
                Path(path).unlink()

    def _reader(self, path: str) -> sqlite3.Connection:
        uri = Path(path).as_uri() + "?mode=ro&immutable=1" if path not in self._readers else ""
        return _kept(self._readers, _KEPT_READERS, path, lambda: _for_reading(_open(uri)))

    def run(
        self, path: str, statements: list[tuple[str, str]], commit: bool, seconds: float, *bounds: Any
    ) -> dict[str, Any]:
        """Run (first word, text) pairs and describe the last result. With `commit`, they are one transaction."""
        return self._run(self._writer or self._reader(path), statements, commit, time.monotonic() + seconds, bounds)

    def try_each(self, statements: list[str], seconds: float, *bounds: Any) -> list[dict[str, Any]]:
        """Each commits by itself, as a program's would. So what `RAISE(FAIL)` does not undo, stays."""
        assert self._writer
        deadline = time.monotonic() + seconds
        return [self._run(self._writer, [("", statement)], False, deadline, bounds) for statement in statements]

    def try_apart(self, runs: list[list[str]], seconds: float) -> dict[str, Any]:
        assert self._writer
        _stop_after(self._writer, seconds)
        try:
            return {"found": [_tried_and_undone(self._writer, run) for run in runs]}
        except sqlite3.Error as error:
            if error.sqlite_errorcode != _INTERRUPT:
                raise
            return {"error": str(error), "timed_out": True}

    def _run(
        self,
        connection: sqlite3.Connection,
        statements: list[tuple[str, str]],
        commit: bool,
        deadline: float,
        bounds: Any,
    ) -> dict[str, Any]:
        started = time.monotonic()
        _stop_after(connection, deadline - started)
        result: dict[str, Any] = {}
        try:
            if commit and self._writer and not connection.in_transaction:
                connection.execute("BEGIN")
            for word, statement in statements:
                ends_nothing = word in ("commit", "end", "rollback") and not connection.in_transaction
                if self._writer and (ends_nothing or (word == "begin" and connection.in_transaction)):
                    result = {}  # harmless in PostgreSQL, so harmless here
                    continue
                result = _execute(connection, statement, bounds, may_repeat=not self._writer)
            if commit and connection.in_transaction:
                connection.execute("COMMIT")
        except (sqlite3.Error, MemoryError, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _OUTAGES or _is_disk_full(code):
                raise
            connection.set_progress_handler(None, 0)
            if commit and connection.in_transaction:
                connection.rollback()
            message = "out of memory" if isinstance(error, MemoryError) else str(error)
            result = {"error": message, "timed_out": code == _INTERRUPT, "refused": code in (_READONLY, _AUTH)}
            result["diagnostics"] = {"class": type(error).__name__, **vars(error)}
        transaction = "open" if connection.in_transaction else "idle"
        return result | {"transaction": transaction, "seconds": time.monotonic() - started}


def main() -> None:
    parent, databases = Parent(), Databases()
    while True:
        method, *arguments = parent.receive()
        try:
            parent.send((True, getattr(databases, method)(*arguments)))
        except (OSError, sqlite3.Error, MemoryError, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            is_outage = isinstance(error, OSError) or code in _OUTAGES - _CORRUPTIONS or _is_disk_full(code)
            parent.send((False, (str(error) or "out of memory", not is_outage)))
