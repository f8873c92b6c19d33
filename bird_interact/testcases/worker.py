"""Runs Management test cases. It holds no connection: every query goes through the parent."""

import functools
import inspect
import signal
from typing import Any

from bird_interact.processes.frames import Parent
from bird_interact.testcases.confinement import confine
from bird_interact.testcases.dbapi import Connection, ask
from bird_interact.testcases.pg_driver import PostgresConnection
from bird_interact.testcases.pg_errors import BY_SQLSTATE
from bird_interact.testcases.pg_package import NotOfferedError, install
from bird_interact.testcases.sqlite_driver import SqliteConnection


def _texts(sqls: Any) -> list[str]:
    return [sqls] if isinstance(sqls, str) else [str(sql) for sql in sqls or () if sql]


def _globals(connection: Connection, job: dict[str, Any]) -> dict[str, Any]:
    def execute_queries(queries: Any, db_name: Any = None, conn: Any = None) -> Any:
        return connection.call_and_commit("execute_queries", _texts(queries))

    def ex_base(pred_sqls: Any, sol_sqls: Any, db_name: Any, conn: Any, conditions: Any = None) -> Any:
        ordered = bool(conditions and conditions.get("order"))
        return connection.call_and_commit("ex_base", [_texts(pred_sqls), _texts(sol_sqls), ordered])

    def text_helper(name: str) -> Any:
        return lambda sql_list: connection.call(name, [str(sql) for sql in sql_list])

    helpers = {name: text_helper(name) for name in ("remove_comments", "remove_distinct", "remove_round")}
    return {"execute_queries": execute_queries, "ex_base": ex_base, "pred_query_result": job["answer_rows"], **helpers}


def _run(parent: Parent, job: dict[str, Any]) -> tuple[str, str]:
    connection = SqliteConnection(parent) if job["driver"] == "sqlite3" else PostgresConnection(parent)
    shared = _globals(connection, job)
    # The benchmark runs a case with its own locals, so the function cannot see what the top level imported.
    top_level = shared if job["allow_imports"] else {}
    defined = False
    try:
        if not BY_SQLSTATE:  # the first case of this process
            install(ask(parent, "error_names", []))
        connection.take_over()
        exec(compile(job["source"], "<test case>", "exec"), shared, top_level)
        defined = True
        if not callable(test_case := top_level.get("test_case")):
            return "broken", "it defines no function named test_case"
        returned = test_case([job["answer"]], list(job["solution"]), job["database"], connection)
        if inspect.iscoroutine(returned) or inspect.isgenerator(returned) or inspect.isasyncgen(returned):
            return "broken", "test_case never runs; write it without async and yield"
        connection.hand_over()
    except BaseException as error:
        if isinstance(error, PermissionError | FileNotFoundError) and job["is_confined"]:
            return "broken", f"{error}: test cases reach no files, network or programs unless trust_test_cases is set"
        broken = not defined or isinstance(error, ImportError | NotOfferedError) or type(error) is NameError
        return "broken" if broken else "failed", f"{type(error).__name__}: {error}"[:1000]
    return "passed", ""


def main() -> None:
    parent = Parent()
    confine_once = functools.cache(confine)
    while True:
        job, cpu_seconds = parent.receive()
        if job["is_confined"] and (obstacle := confine_once()) and not job["may_run_unconfined"]:
            parent.send(("unconfined", obstacle, ""))
            continue
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # ends an endless loop even if the parent is gone
        outcome = _run(parent, job)
        signal.setitimer(signal.ITIMER_PROF, 0)
        parent.send(("done", *outcome))
