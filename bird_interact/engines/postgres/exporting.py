"""Reading a live database as a script, with the rights of an ordinary role and without writing to it."""

import os
import re
import subprocess
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from bird_interact.core.dump import Reference, Step
from bird_interact.core.errors import InputError
from bird_interact.core.text import shorten
from bird_interact.engines.postgres.binaries import find_programs
from bird_interact.engines.postgres.psql import read_psql
from bird_interact.engines.postgres.reading import Script
from bird_interact.engines.postgres.system_tables import RELATIONS, USER_SCHEMA, own

_FORM = "write it as postgresql://user:password@host:port/database, with @ as %40 and / as %2F in a password"
_OPTIONS = (
    "--create", "--encoding=UTF8", "--no-password", "--no-owner", "--no-privileges", "--no-tablespaces", "--no-blobs",
    "--no-publications", "--no-subscriptions", "--no-security-labels", "--enable-row-security",
    "--lock-wait-timeout=60s",
)  # fmt: skip
# Ties to other servers, which may hold passwords, and rules about roles that the copy will not have.
_NOT_CARRIED = re.compile(
    r"(create|alter|comment\s+on)\s+(user\s+mapping|server|foreign\s+data\s+wrapper|event\s+trigger|policy)\s"
    r"|alter\s+table\s.*\srow\s+level\s+security\s*$",
    re.IGNORECASE,
)
_PATTERN = """'"' || replace(nspname, '"', '""') || '"."' || replace(relname, '"', '""') || '"'"""
_READABLE = "has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(o.oid, 'SELECT')"
# With a table go the views on it, its partitions and its sequences, which could not be made without it.
_LEFT_OUT = f"""
    WITH RECURSIVE needs (object, needed) AS (
        SELECT ev_class, refobjid FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
            WHERE refclassid = 'pg_class'::regclass
        UNION SELECT inhrelid, inhparent FROM pg_inherits
        UNION SELECT objid, refobjid FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')),
    lost (object) AS (
        SELECT o.oid FROM {RELATIONS} WHERE {own("pg_class")}
            AND (relkind = 'f' OR relkind IN ('r', 'p', 'v', 'm') AND NOT ({_READABLE}))
        UNION SELECT needs.object FROM needs JOIN lost ON needed = lost.object)
    SELECT {_PATTERN}, o.oid::regclass::text, relkind = 'S' FROM {RELATIONS}
    WHERE o.oid IN (SELECT object FROM lost) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') ORDER BY 2"""
_TABLES = f"""
    SELECT {_PATTERN}, o.oid::regclass::text, row_security_active(o.oid) FROM {RELATIONS}
    WHERE {own("pg_class")} AND relkind IN ('r', 'p') ORDER BY 2"""
# Readers are seldom granted sequences. In the copy, such a sequence goes on from its column's highest value.
_CLOSED_SEQUENCES = f"""
    SELECT {_PATTERN}, (
        SELECT format('SELECT pg_catalog.setval(%L, max(%I)) FROM %I.%I HAVING max(%2$I) > 0',
            format('%I.%I', nspname, o.relname), attname, nspname, t.relname)
        FROM pg_depend JOIN pg_class t ON t.oid = refobjid
            JOIN pg_attribute ON attrelid = t.oid AND attnum = refobjsubid
        WHERE classid = 'pg_class'::regclass AND refclassid = classid AND objid = o.oid LIMIT 1)
    FROM {RELATIONS} WHERE {USER_SCHEMA} AND relkind = 'S' AND NOT ({_READABLE}) ORDER BY 1"""


def _parameters(address: str) -> dict[str, Any]:
    try:
        parameters: dict[str, Any] = conninfo_to_dict(address)
    except psycopg.Error:  # its message quotes the address, password and all
        raise InputError(f"the address is not valid; {_FORM}") from None
    # A bare @ or / in a password puts the rest of it where errors would quote it.
    if any("@" in parameters.get(key, "") for key in ("host", "port", "dbname")):
        raise InputError(f"the address is not valid; {_FORM}")
    if not parameters.get("dbname"):
        raise InputError(f"the address names no database; {_FORM}")
    if "sslpassword" in parameters:
        raise InputError("sslpassword would show on pg_dump's command line; put it in a service file, or give a dump")
    return {"connect_timeout": 10, **parameters, "client_encoding": "UTF8"}


def database_of(address: str) -> str:
    return str(_parameters(address)["dbname"])


def _no_files(reference: Reference) -> tuple[Path, bytes]:
    raise ValueError("a server's dump may not name a file")


def _dump(parameters: dict[str, Any], options: list[str]) -> bytes:
    # Anyone on the machine can read a command line.
    secret = {"PGPASSWORD": parameters["password"]} if "password" in parameters else {}
    target = make_conninfo(**{key: value for key, value in parameters.items() if key != "password"})
    problem = "it was not found"
    for program in find_programs("pg_dump"):
        command = [str(program), *_OPTIONS, *options, f"--dbname={target}"]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=os.environ | secret)
        if done.returncode == 0:
            return done.stdout
        problem = shorten(" ".join(done.stderr.decode(errors="replace").split()), 300)
        if "version mismatch" not in problem:
            raise InputError(f"pg_dump cannot read the database ({problem}); grant the role more, or give a dump")
    raise InputError(f"an address needs a pg_dump as new as the server ({problem}); install one, or give a dump")


def read_server(address: str, warn: Callable[[str], None]) -> Script:
    parameters = _parameters(address)
    try:
        with psycopg.connect(**parameters) as connection:
            connection.read_only = True
            left_out, tables, sequences = (
                connection.execute(query.encode()).fetchall() for query in (_LEFT_OUT, _TABLES, _CLOSED_SEQUENCES)
            )
    except psycopg.Error as error:
        raise InputError(f"cannot read the database ({' '.join(str(error).split())}); check the address") from None
    lost = [pattern for pattern, _, _ in left_out]
    kept = {name: filtered for pattern, name, filtered in tables if pattern not in lost}
    cure = "GRANT USAGE on the schema and SELECT on the tables"
    if not kept:
        raise InputError(f"{parameters['dbname']} has no table that the role can read; check the name, or {cure}")
    if names := [name for _, name, is_sequence in left_out if not is_sequence]:
        warn(f"left out as foreign, closed to the role, or built on such a table: {', '.join(names)}; {cure}")
    if names := [name for name, filtered in kept.items() if filtered]:
        warn(f"row security is on, so only the rows that the role sees are copied of: {', '.join(names)}")
    options = [f"--exclude-table={pattern}" for pattern in lost]
    options += [f"--exclude-table-data={pattern}" for pattern, _ in sequences]
    label = Path(f"the dump of {parameters['dbname']}")
    steps = [
        step for step in read_psql(label, _dump(parameters, options), _no_files) if not _NOT_CARRIED.match(step.sql)
    ]
    steps += [Step(sql, label, 1) for pattern, sql in sequences if sql and pattern not in lost]
    return Script(deque(steps))
