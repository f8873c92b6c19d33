"""What we are measured against: the agent's SQL alone, and a harness that works as the official one does."""

import contextlib
import functools
import multiprocessing
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from benchmarks.reference import CORES, WRONG, Meter
from bird_interact import ToolCall
from bird_interact.engines.postgres.binaries import find_binaries
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.server import LOCALE_CHOICES
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.grading.official import comparison as official
from bird_interact.sql.lexer import essence, split


class Postgres:
    """A server with its stock settings, on TCP with a password, handled through the command-line clients."""

    engine, dialect = "postgres", POSTGRES

    def __init__(self, source=None, fsync="on"):
        self._source, self._binaries, self._fsync = source, find_binaries().folder, fsync
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}

    def __enter__(self):
        self._folder = tempfile.mkdtemp(dir="/tmp")
        os.chmod(self._folder, 0o777)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._login = {"host": "127.0.0.1", "port": port, "user": "bench", "password": uuid.uuid4().hex}
        Path(self._folder, "password").write_text(self._login["password"])
        initdb = "initdb", "-U", "bench", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync"
        assert any(self._server(*initdb, *locale) for locale in LOCALE_CHOICES), "initdb failed"
        options = f"-p {port} -h 127.0.0.1 -k {self._folder} -c fsync={self._fsync}"
        assert self._server("pg_ctl", "start", "-l", "log", "-o", options)
        if self._source:
            self.load("template", self._source.files)
            self._client("psql", "-d", "template", "-c", "VACUUM ANALYZE")
        return self

    def load(self, name, files):
        self._client("createdb", name)
        for file in files:
            self._client("psql", "-d", name, "-f", str(file))

    def __exit__(self, *_):
        self._server("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(self._folder)

    def _server(self, program, *arguments):
        command = [self._binaries / program, "-D", "data", *arguments]
        return subprocess.run(command, cwd=self._folder, capture_output=True, **self._user).returncode == 0

    def _client(self, program, *arguments):
        login = {f"PG{name.upper()}": str(value) for name, value in self._login.items()}
        command = [shutil.which(program) or self._binaries / program, *arguments]
        subprocess.run(command, env=os.environ | login, check=True, capture_output=True)

    def drop(self, name):
        evict = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        self._client("psql", "-d", "postgres", "-c", evict)
        self._client("dropdb", "--if-exists", name)

    def recreate(self, name, origin):
        self.drop(name)
        self._client("createdb", name, "--template", origin)

    def connect(self, name):
        return contextlib.closing(psycopg.connect(dbname=name, prepare_threshold=None, **self._login))

    @staticmethod
    def run(connection, sql):
        cursor = connection.execute(sql)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else None


@functools.cache
def _statements(sql):
    return split(sql, SQLITE)  # our lexer is no part of the floor


class Sqlite:
    engine, dialect = "sqlite", SQLITE

    def __init__(self, source):
        self._source = source

    def __enter__(self):
        from bird_interact.engines.sqlite.template import load_template

        self._folder = Path(tempfile.mkdtemp())
        shutil.copyfile(load_template(self._source)[0], self._folder / "template")
        return self

    def __exit__(self, *_):
        shutil.rmtree(self._folder)

    def drop(self, name):
        (self._folder / name).unlink(missing_ok=True)

    def recreate(self, name, origin):
        self.drop(name)
        shutil.copyfile(self._folder / origin, self._folder / name)

    def connect(self, name):
        return contextlib.closing(sqlite3.connect(self._folder / name, isolation_level=None))

    @staticmethod
    def run(connection, sql):
        if not connection.in_transaction:
            connection.execute("BEGIN")
        return [connection.execute(statement).fetchall() for statement in _statements(sql)][-1]


def _floor_process(server, name, episodes, barrier):
    def play(sqls):
        for sql in sqls:
            server.run(connection, sql)
        connection.rollback()

    with server.connect(name) as connection:
        for sqls in dict.fromkeys(episodes[:20]):
            play(sqls)
        barrier.wait()
        for sqls in episodes:
            play(sqls)
        barrier.wait()


def floor(server, episodes, rounds):
    """Each core plays every episode's SQL `rounds` times, on a database and a connection of its own."""
    context = multiprocessing.get_context("spawn")
    barrier, processes = context.Barrier(CORES + 1, timeout=600), []
    sqls = [tuple(call.arguments["sql"] for call in actions[1:]) for actions in episodes] * rounds
    for core in range(CORES):
        server.recreate(f"floor{core}", "template")
        processes.append(context.Process(target=_floor_process, args=(server, f"floor{core}", sqls, barrier)))
        processes[-1].start()
    barrier.wait()
    with Meter() as meter:
        barrier.wait()
    for process in processes:
        process.join()
    return meter.rate(CORES * len(sqls))


def with_the_graders_sql(server, task, actions):
    """The calls, each submission followed by its test cases' SQL, or by the cleaned text that `official` runs too."""
    calls, phases = [], list(task.phases)

    def execute_queries(sqls, *_):
        sqls = [sqls] if isinstance(sqls, str) else sqls
        server.run(connection, "SAVEPOINT before")
        try:
            rows = [server.run(connection, sql) for sql in sqls][-1]
        except (psycopg.Error, sqlite3.Error) as error:
            server.run(connection, "ROLLBACK TO before")
            return None, str(error), False
        calls.extend(ToolCall("execute", {"sql": sql}) for sql in sqls)
        return rows, None, False

    with server.connect("template") as connection:
        for call in actions[1:]:
            sql, phase = call.arguments["sql"], phases[0]
            execute_queries(sql)
            if call.name == "submit" and phase.judged_by_tests:
                _run_cases(phase, sql, execute_queries, connection)
            elif call.name == "submit" and essence(official.clean(sql), server.dialect) != essence(sql, server.dialect):
                execute_queries(official.clean(sql))
            if call.name == "submit" and sql != WRONG:
                phases.pop(0)
        connection.rollback()
    return [actions[0], *calls]


def _run_cases(phase, sql, execute_queries, connection):
    try:
        for source in phase.test_cases:
            names = {"execute_queries": execute_queries}
            exec(source, names)
            names["test_case"]([sql], phase.sol_sql, "", connection)
    except Exception:
        return False
    return True


def _passes(server, connection, phase, sql):
    def execute_queries(sqls, *_):
        try:
            rows = [server.run(connection, text) for text in ([sqls] if isinstance(sqls, str) else sqls)][-1]
            connection.commit()
        except (psycopg.Error, sqlite3.Error) as error:
            connection.rollback()
            return None, str(error), False
        return rows, None, False

    if execute_queries(sql)[1]:
        return False
    if not phase.judged_by_tests:
        both = [execute_queries([official.clean(text) for text in sqls])[0] or [] for sqls in ([sql], phase.sol_sql)]
        return official.mismatch(*map(official.normalise, both), phase.conditions.order) is None
    return _run_cases(phase, sql, execute_queries, connection)


def official_style_episode(server, task, actions):
    """A database dropped and made again around each submission, and the solution run each time. No HTTP is counted."""
    name, origin, phases = f"e{uuid.uuid4().hex}", "template", list(task.phases)
    server.recreate(name, origin)
    for call in actions[1:]:
        sql = call.arguments["sql"]
        if call.name == "execute":
            with server.connect(name) as connection:
                server.run(connection, sql)
        else:
            server.recreate(name, origin)
            with server.connect(name) as connection:
                passed = _passes(server, connection, phases[0], sql)
            if not passed or phases[0] is task:
                server.recreate(name, origin)
            if passed and phases.pop(0) is task:
                with server.connect(name) as connection:
                    server.run(connection, sql)
                    connection.commit()
                server.recreate(origin := f"{name}_phase1", name)
    server.drop(name)
    server.drop(f"{name}_phase1")
    assert not phases, f"the baseline did not solve {task.instance_id}"


SERVERS = {"postgres": Postgres, "sqlite": Sqlite}
