"""Runs Management test cases. It holds no connection: every query goes through the parent."""

import math
import re
import signal
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from bird_interact.sandboxes.workers.frames import Parent

_FORMAT_MARK = re.compile(r"%%|%s|%\((\w+)\)s")
_QUESTION_MARK = re.compile(r"""'[^']*'|"[^"]*"|\?|:(\w+)""")


class Abandoned(BaseException):
    """The parent no longer wants this run."""


class DatabaseError(Exception):
    pass


def literal(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, int | float | Decimal) and math.isfinite(value):
        return f" {value}"  # the space keeps `1-%s` from becoming a comment
    if isinstance(value, tuple):
        return "(" + ", ".join(map(literal, value)) + ")"
    if isinstance(value, list):
        return "ARRAY[" + ", ".join(map(literal, value)) + "]" if value else "'{}'"
    return "'" + str(value).replace("'", "''") + "'"


def bind(sql: str, parameters: Any, engine: str) -> str:
    """Fill in parameters, in the style of the engine's usual driver."""
    positional = iter(parameters)

    def fill(mark: re.Match[str]) -> str:
        if mark.group(1):
            return literal(parameters[mark.group(1)])
        if mark.group() in ("%s", "?"):
            return literal(next(positional))
        return "%" if mark.group() == "%%" else mark.group()

    return (_QUESTION_MARK if engine == "sqlite" else _FORMAT_MARK).sub(fill, sql)


class Cursor:
    arraysize = 1

    def __init__(self, connection: "Connection") -> None:
        self.connection = connection
        self.description: list[tuple[Any, ...]] | None = None
        self.rowcount = -1
        self._rows: Iterator[tuple[Any, ...]] = iter(())

    def execute(self, sql: str, parameters: Any = None) -> "Cursor":
        if parameters:
            sql = bind(sql, parameters, self.connection.engine)
        self.connection.in_transaction = True
        columns, rows, affected, error = self.connection.call("cursor", [sql])
        if error is not None:
            raise DatabaseError(error)
        self.description = None if columns is None else [(name, *[None] * 6) for name in columns]
        self.rowcount, self._rows = affected if columns is None else len(rows), iter(rows)
        if self.connection.autocommit:
            self.connection.commit()
        return self

    def executemany(self, sql: str, many: Any) -> None:
        for parameters in many:
            self.execute(sql, parameters)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        if self.description is None and self.connection.engine == "postgres":
            raise DatabaseError("the statement returned no table")
        return self._rows

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(iter(self), None)

    def fetchmany(self, size: int | None = None) -> list[tuple[Any, ...]]:
        return [row for _, row in zip(range(size or self.arraysize), self, strict=False)]

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(self)

    def close(self) -> None:
        self._rows = iter(())

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Connection:
    Error = DatabaseError

    def __init__(self, parent: Parent, engine: str) -> None:
        self._parent, self.engine = parent, engine
        self.autocommit = self.in_transaction = False

    def call(self, helper: str, arguments: list[Any]) -> Any:
        self._parent.send(("call", helper, arguments))
        wanted, value = self._parent.receive()
        if not wanted:
            raise Abandoned
        return value

    def cursor(self) -> Cursor:
        return Cursor(self)

    def execute(self, sql: str, parameters: Any = None) -> Cursor:
        return self.cursor().execute(sql, parameters)

    def _end(self, how: str) -> None:
        if self.in_transaction:
            self.in_transaction = False
            if (error := self.call("cursor", [how])[3]) is not None:
                raise DatabaseError(error)

    def commit(self) -> None:
        self._end("COMMIT")

    def rollback(self) -> None:
        self._end("ROLLBACK")

    close = rollback

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._end("ROLLBACK" if error_type else "COMMIT")


def _texts(sqls: Any) -> list[str]:
    return [sqls] if isinstance(sqls, str) else [str(sql) for sql in sqls or () if sql]


def _globals(connection: Connection, job: dict[str, Any]) -> dict[str, Any]:
    def execute_queries(queries: Any, db_name: Any = None, conn: Any = None) -> Any:
        return connection.call("execute_queries", _texts(queries))

    def ex_base(pred_sqls: Any, sol_sqls: Any, db_name: Any, conn: Any, conditions: Any = None) -> Any:
        ordered = bool(conditions and conditions.get("order"))
        return connection.call("ex_base", [_texts(pred_sqls), _texts(sol_sqls), ordered])

    def text_helper(name: str) -> Any:
        return lambda sql_list: connection.call(name, [str(sql) for sql in sql_list])

    helpers = {name: text_helper(name) for name in ("remove_comments", "remove_distinct", "remove_round")}
    return {"execute_queries": execute_queries, "ex_base": ex_base, "pred_query_result": job["answer_rows"], **helpers}


def _run(parent: Parent, job: dict[str, Any]) -> tuple[str, str]:
    connection = Connection(parent, job["engine"])
    shared = _globals(connection, job)
    # The benchmark runs a case with its own locals, so the function cannot see what the top level imported.
    top_level = shared if job["allow_imports"] else {}
    defined = False
    try:
        exec(compile(job["source"], "<test case>", "exec"), shared, top_level)
        defined = True
        if callable(test_case := top_level.get("test_case")):
            test_case([job["answer"]], list(job["solution"]), job["database"], connection)
    except BaseException as error:
        broken = not defined or isinstance(error, ImportError) or type(error) is NameError
        return "broken" if broken else "failed", f"{type(error).__name__}: {error}"[:1000]
    return "passed", ""


def main() -> None:
    parent = Parent()
    while True:
        job, cpu_seconds = parent.receive()
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # ends an endless loop even if the parent is gone
        outcome = _run(parent, job)
        signal.setitimer(signal.ITIMER_PROF, 0)
        parent.send(("done", *outcome))
