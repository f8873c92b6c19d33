"""The role that runs a dump. It owns the new database for that time, and has no right outside it.

A dump is written for a superuser. The few harmless things that it needs one for are done on its behalf:

    CREATE EXTENSION postgis                  is run before the dump, while the database holds nothing of the dump's
    ALTER TABLE t DISABLE TRIGGER ALL         SELECT bird_interact_load.triggers('t', 'DISABLE')
    SET session_replication_role = replica    SELECT bird_interact_load.replication_role('replica')
    ALTER EXTENSION citext SET SCHEMA ext     SELECT bird_interact_load.move_extension('citext', 'ext')
    CREATE FUNCTION f() ... LEAKPROOF         CREATE FUNCTION f() ...
    CREATE SERVER s ... WRAPPER file_fdw      CREATE SERVER s ... WRAPPER bird_interact_no_data
"""

import asyncio
import contextlib
import re
from collections import deque
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

import psycopg
from psycopg.sql import SQL, Identifier, quote

from bird_interact.core.dump import Step
from bird_interact.engines.postgres.admin import Admin, Driver
from bird_interact.engines.postgres.confining import confine
from bird_interact.engines.postgres.database_settings import give_settings, settings_of
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.reading import Script
from bird_interact.sql.lexer import spans, split

_ANY = re.IGNORECASE | re.DOTALL
_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
_EXTENSION = re.compile(rf"create\s+extension\s+(?:if\s+not\s+exists\s+)?({_NAME})(?:.*?\sschema\s+({_NAME}))?", _ANY)
_ALL_TRIGGERS = re.compile(
    rf"alter\s+table\s+(if\s+exists\s+)?(?:only\s+)?({_NAME}(?:\.{_NAME})?)\s+(enable|disable)\s+trigger\s+all\s*$",
    _ANY,
)
_REPLICATION_ROLE = re.compile(
    r"""(?:(?:re)?set\s+(?:session\s+|local\s+)?session_replication_role\s*(?:=|to\b)?"""
    r"""|select\s+(?:pg_catalog\.)?set_config\s*\(\s*'session_replication_role'\s*,)\s*['"]?(\w*)""",
    _ANY,
)
_SERVER = re.compile(rf"(create\s+server\s.*?\sforeign\s+data\s+wrapper\s+){_NAME}", _ANY)
_MOVE = re.compile(rf"alter\s+extension\s+({_NAME})\s+set\s+schema\s+({_NAME})\s*$", _ANY)
_SEARCH_PATH = re.compile(rf"""set\s+search_path\s*(?:=|to\b)\s*(?:['"]\$user['"]\s*,\s*)?'?({_NAME})""", _ANY)
_FUNCTION = re.compile(r"create\s+(or\s+replace\s+)?function\s", _ANY)
_LEAKPROOF = re.compile(r"(?:\snot)?\sleakproof\b", _ANY)
_FILLS_SCHEMA = re.compile(r"create\s+(?!schema\s|extension\s)", _ANY)
_DROPS_SCHEMA = re.compile(r"drop\s+schema\s", _ANY)
# Ties to other servers, and care of what comes with the server. None changes a table or a row.
_PASSED_OVER = re.compile(
    r"(create|alter|drop|comment\s+on)\s+(or\s+replace\s+)?(trusted\s+)?(procedural\s+)?"
    r"(publication|subscription|user\s+mapping|foreign\s+data\s+wrapper|language)\s"
    r"|(alter|drop|comment\s+on)\s+extension\s|checkpoint\s*$",
    _ANY,
)
_HELPERS = """
    ALTER DATABASE {database} OWNER TO {loader};
    ALTER SCHEMA public OWNER TO {loader};
    CREATE FOREIGN DATA WRAPPER bird_interact_no_data;
    GRANT USAGE ON FOREIGN DATA WRAPPER bird_interact_no_data TO {loader};
    CREATE SCHEMA bird_interact_load; GRANT USAGE ON SCHEMA bird_interact_load TO {loader};
    CREATE FUNCTION bird_interact_load.replication_role(text) RETURNS text LANGUAGE sql
        SECURITY DEFINER SET search_path = pg_catalog, pg_temp
        AS $$ SELECT set_config('session_replication_role', $1, false) $$;
    CREATE FUNCTION bird_interact_load.move_extension(text, text) RETURNS void LANGUAGE plpgsql
        SECURITY DEFINER SET search_path = pg_catalog, pg_temp
        AS $$ BEGIN EXECUTE format('ALTER EXTENSION %I SET SCHEMA %I', $1, $2); END $$;
    CREATE FUNCTION bird_interact_load.triggers(regclass, text) RETURNS void LANGUAGE plpgsql STRICT
        SECURITY DEFINER SET search_path = pg_catalog, pg_temp
        AS $$ BEGIN EXECUTE format('ALTER TABLE %s %s TRIGGER ALL', $1,
            CASE $2 WHEN 'ENABLE' THEN 'ENABLE' ELSE 'DISABLE' END); END $$"""
_NEED_A_SUPERUSER = """
    SELECT unnest(v.name || coalesce(requires, '{}')) FROM pg_available_extension_versions v
    JOIN pg_available_extensions e ON (e.name, e.default_version) = (v.name, v.version)
    WHERE v.name = ANY (%s) AND superuser AND NOT trusted"""


def _identifier(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()


def _statements(script: Script) -> Iterator[str]:
    """A step may be a whole transaction."""
    steps = (step for step in script.steps if step.kind == "sql" and not step.row_at)
    return (statement for step in steps if step.data is None for statement in split(step.sql, POSTGRES))


def _extensions_and_schemas(script: Script) -> Iterator[tuple[str, str]]:
    current = "public"
    for statement in _statements(script):
        if found := _SEARCH_PATH.match(statement):
            current = "public" if found[1].lower() == "default" else found[1]
        elif found := _EXTENSION.match(statement):
            yield _identifier(found[1]), _identifier(found[2] or current)


async def _create_extensions(driver: Driver, scripts: list[Script], loader: str) -> set[str]:
    """Those that the dump's role could not create. Later, their scripts might call what the dump had put there."""
    schemas = dict(pair for script in scripts for pair in _extensions_and_schemas(script))
    needed = {name for (name,) in await (await driver.execute(_NEED_A_SUPERUSER, [list(schemas)])).fetchall()}
    created = set()
    for name in filter(needed.__contains__, schemas):
        statement = SQL("CREATE EXTENSION IF NOT EXISTS {} SCHEMA {} CASCADE")
        # If it fails, the dump's own statement fails too, and is reported by its line.
        with contextlib.suppress(
            psycopg.ProgrammingError, psycopg.NotSupportedError, psycopg.InternalError, UnicodeError
        ):
            if not schemas[name].startswith("pg_"):
                schema = SQL("CREATE SCHEMA IF NOT EXISTS {} AUTHORIZATION {}")
                await driver.execute(schema.format(Identifier(schemas[name]), Identifier(loader)))
            await driver.execute(statement.format(Identifier(name), Identifier(schemas[name])))
            created.add(name)
    return created


def _unprivileged(statement: str, extensions: set[str]) -> str:
    """What stands for the statement. Empty where nothing need be run."""
    if found := _MOVE.match(statement):
        names = ", ".join(quote(_identifier(name)) for name in found.groups())
        return f"SELECT bird_interact_load.move_extension({names})"
    if _PASSED_OVER.match(statement):
        return ""
    if (found := _EXTENSION.match(statement)) and _identifier(found[1]) in extensions:
        return ""
    if found := _ALL_TRIGGERS.match(statement):
        table = f"pg_catalog.to_regclass({quote(found[2])})" if found[1] else quote(found[2])
        return f"SELECT bird_interact_load.triggers({table}, '{found[3].upper()}')"
    if found := _REPLICATION_ROLE.match(statement):
        role = "replica" if found[1].lower() == "replica" else "origin"
        return f"SELECT bird_interact_load.replication_role('{role}')"
    if found := _SERVER.match(statement):
        return f"{found[1]}bird_interact_no_data{statement[found.end() :]}"
    if _FUNCTION.match(statement):
        for found in _LEAKPROOF.finditer(statement):
            if not any(span.start <= found.end() <= span.end for span in spans(statement, POSTGRES)):
                return statement[: found.start()] + statement[found.end() :]
    return statement


def _adapt(script: Script, extensions: set[str]) -> None:
    steps: deque[Step] = deque()
    is_empty = True
    for step in script.steps:
        if step.kind == "sql" and step.data is None and not step.row_at:
            # A script that first clears the database would take the new extensions with their schema.
            is_empty = is_empty and not _FILLS_SCHEMA.match(step.sql)
            if extensions and is_empty and _DROPS_SCHEMA.match(step.sql):
                continue
            statements = (_unprivileged(statement, extensions) for statement in split(step.sql, POSTGRES))
            step = replace(step, sql="\n;".join(filter(None, statements)))
            if not step.sql:
                continue
        steps.append(step)
    script.steps = steps


@contextlib.asynccontextmanager
async def loader_session(admin: Admin, database: str, scripts: list[Script]) -> AsyncIterator[Driver]:
    """A session in which to run `scripts`, which are adapted to it. Afterwards our owner has all that they made."""
    login = await admin.create_login(reader=True)  # it shares no role with an episode, and writes only what it owns
    names = {"loader": Identifier(login.name), "owner": Identifier(admin.owner), "database": Identifier(database)}
    async with admin.session(database) as driver:
        extensions = await _create_extensions(driver, scripts, login.name)
        await confine(driver, only_extensions=True)
        await driver.execute(SQL(_HELPERS).format(**names))
    for script in scripts:
        await asyncio.to_thread(_adapt, script, extensions)
    async with admin.session(database, login) as driver:
        yield driver
    async with admin.session() as driver:
        taking_back = "ALTER DATABASE {database} OWNER TO CURRENT_USER; ALTER DATABASE {database} IS_TEMPLATE false"
        await driver.execute(SQL(taking_back).format(**names))
        await give_settings(driver, database, await settings_of(driver, database))
    async with admin.session(database) as driver:
        handing_over = (
            "DROP SCHEMA bird_interact_load CASCADE; REASSIGN OWNED BY {loader} TO {owner}; DROP OWNED BY {loader}"
        )
        await driver.execute(SQL(handing_over).format(**names))
    await admin.drop([], [login.name])
