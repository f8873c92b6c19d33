"""A test case's `conn` on PostgreSQL, after psycopg2."""

from collections import namedtuple
from collections.abc import Mapping
from typing import Any, Self

from bird_interact.testcases.dbapi import Connection, Cursor, offer_errors
from bird_interact.testcases.pg_errors import BASES, InterfaceError, ProgrammingError, error_of
from bird_interact.testcases.pg_sql import Identifier, bind, literal

_BYTEA, _NUMERIC = 17, 1700
_LENGTH_HEADER = 4  # PostgreSQL counts it into a type's modifier
_TRANSACTION_STATUS = {"idle": 0, "open": 2, "failed": 3}
_ISOLATION_LEVELS = {1: "READ COMMITTED", 2: "REPEATABLE READ", 3: "SERIALIZABLE", 4: "READ UNCOMMITTED"}


class Column(namedtuple("Column", "name type_code display_size internal_size precision scale null_ok")):
    table_oid: int | None = None
    table_column: int | None = None


def _column(name: str, oid: int, size: int, modifier: int, table: int, place: int) -> Column:
    if modifier > 0:
        modifier -= _LENGTH_HEADER
    if oid == _NUMERIC:
        column = Column(name, oid, None, modifier >> 16, (modifier >> 16) & 0xFFFF, modifier & 0xFFFF, None)
    else:
        column = Column(name, oid, None, modifier if size == -1 else size, None, None, None)
    column.table_oid, column.table_column = table or None, place or None
    return column


class PostgresCursor(Cursor):
    query: bytes | None = None

    def _forget(self) -> None:
        super()._forget()
        self.statusmessage: str | None = None
        self.rownumber = 0

    def _check_open(self) -> None:
        if self.closed:
            raise InterfaceError("cursor already closed")

    def mogrify(self, query: Any, vars: Any = None) -> bytes:
        return bind(query, vars).encode()

    def execute(self, query: Any, vars: Any = None) -> None:
        self._check_open()
        sql = bind(query, vars)
        if not sql:
            raise ProgrammingError("can't execute an empty query")
        self._forget()
        self.query = sql.encode(errors="replace")
        self.connection.begin()
        reply = self.connection.send(sql, self)
        self.statusmessage, self.rowcount = reply["status"], reply["affected"]
        if reply["columns"] is not None:
            described = zip(reply["columns"], reply["column_facts"], strict=True)
            self.description = tuple(_column(name, *facts) for name, facts in described)
            self.rowcount, self._rows = len(reply["rows"]), iter(reply["rows"])
            self._names: tuple[str, ...] = reply["columns"]

    def callproc(self, procname: str, parameters: Any = None) -> Any:
        if isinstance(parameters, Mapping):
            arguments = [f"{bind(Identifier(name))} := {literal(value)}" for name, value in parameters.items()]
        else:
            arguments = [literal(value) for value in parameters or ()]
        self.execute(f"SELECT * FROM {procname}({','.join(arguments)})")
        return parameters

    def _shape(self, row: tuple[Any, ...]) -> Any:
        return row

    def __next__(self) -> Any:
        self._check_open()
        if self.description is None:
            raise ProgrammingError("no results to fetch")
        row = tuple(
            memoryview(cell).cast("c") if column.type_code == _BYTEA and cell is not None else cell
            for column, cell in zip(self.description, super().__next__(), strict=True)
        )
        self.rownumber += 1
        return self._shape(row)


class PostgresConnection(Connection):
    closed = 0
    encoding = "UTF8"
    cursor_factory: type[PostgresCursor] | None = None
    isolation_level: int | None = None
    readonly: bool | None = None
    _in_block = False  # `with conn:` opens a transaction even under autocommit

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("autocommit", "isolation_level", "readonly") and getattr(self, "began", False):
            raise ProgrammingError("set_session cannot be used inside a transaction")
        super().__setattr__(name, value)

    @property
    def status(self) -> int:
        return 2 if self.began else 1

    @property
    def info(self) -> Self:
        return self

    def get_transaction_status(self) -> int:
        return _TRANSACTION_STATUS[self.transaction]

    transaction_status = property(get_transaction_status)

    def set_session(
        self, isolation_level: Any = None, readonly: Any = None, deferrable: Any = None, autocommit: Any = None
    ) -> None:
        if isinstance(isolation_level, str):
            isolation_level = {name: level for level, name in _ISOLATION_LEVELS.items()}.get(isolation_level.upper())
        for name, value in {"isolation_level": isolation_level, "readonly": readonly, "autocommit": autocommit}.items():
            if value is not None:
                setattr(self, name, value)

    def set_isolation_level(self, level: int | None) -> None:
        self.rollback()
        self.autocommit = level == 0
        if level != 0:
            self.isolation_level = level

    def cursor(
        self, name: str | None = None, cursor_factory: Any = None, withhold: bool = False, scrollable: Any = None
    ) -> Any:
        return (cursor_factory or self.cursor_factory or PostgresCursor)(self)

    def send(self, sql: str, cursor: PostgresCursor | None = None) -> Any:
        reply = self.call("cursor", [sql])
        if reply["error"] is not None:
            raise error_of(reply, cursor)
        return reply

    def begin(self) -> None:
        if self.began or (self.autocommit and not self._in_block):
            return
        level = f" ISOLATION LEVEL {_ISOLATION_LEVELS[self.isolation_level]}" if self.isolation_level else ""
        self.send(f"BEGIN{level}{' READ ONLY' if self.readonly else ''}")
        self.began = True

    def end(self, how: str) -> None:
        if self.began:
            self.began = False
            self.send(how)

    def __enter__(self) -> Self:
        self._in_block = True
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._in_block = False
        super().__exit__(error_type)


offer_errors(PostgresConnection, BASES)
