"""Running a database's scripts, which may be one per table and in no particular order."""

import re
from collections import deque
from dataclasses import replace

import psycopg
from psycopg.sql import SQL, Identifier, Literal

from bird_interact.core.dump import Step, as_bytes
from bird_interact.core.errors import InputError
from bird_interact.core.text import shorten
from bird_interact.engines.postgres import supabase
from bird_interact.engines.postgres.admin import Admin, Driver
from bird_interact.engines.postgres.database_settings import NOT_CARRIED, session_zone, settings_of
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.inserting import insert_together
from bird_interact.engines.postgres.loader_role import loader_session
from bird_interact.engines.postgres.reading import Script
from bird_interact.engines.registry import written_for
from bird_interact.sql.lexer import first_word, words

_SETTING = re.compile(r"(re)?set\s|select\s+((pg_catalog\.)?set_config|bird_interact_load\.replication_role)", re.I)
_SETTING_NAME = re.compile(r'set\s+"?([\w.]+)', re.IGNORECASE)
# What a database can do without. Any other statement that fails means missing tables or rows.
_DISPENSABLE = re.compile(
    r"(set|drop|comment)\s|select\s+(pg_catalog\.)?(setval|set_config)\b|alter\s+table\s[^;]{0,500}\sforeign\s+key"
    r"|create\s+(or\s+replace\s+)?(constraint\s+)?trigger|create\s+(unique\s+)?index|create\s+(extension|policy)"
    r"|alter\s+event\s+trigger",
    re.IGNORECASE,
)
# Code that would run outside the database. What needs it then fails in its turn.
_FOR_A_SUPERUSER = re.compile(
    r"create\s+(or\s+replace\s+)?(function|procedure|cast|event\s+trigger|operator\s+(class|family))\b", re.IGNORECASE
)
_ROLE = re.compile(r"\b(create|alter)\s+(role|user)\b", re.IGNORECASE)
_GRANT = re.compile(r"\b(grant|revoke)\b[^;]*", re.IGNORECASE)
_TABLES_OR_ROWS = re.compile(r"\b(table|view|insert|update|delete|copy)\b", re.IGNORECASE)
_NOT_ALLOWED = "42501"
# Such a setting, unless any user may change it, can open an extension's way to files.
_IS_AN_EXTENSIONS_OWN = """
    SELECT FROM pg_available_extensions
    WHERE starts_with(name, split_part(%(name)s, '.', 1)) AND NOT EXISTS (
        SELECT FROM pg_available_extension_versions v WHERE v.name = split_part(%(name)s, '.', 1) AND trusted)"""
_ALREADY_THERE = frozenset({"42710", "42723", "42P06"})  # a type, function or schema that several dumps repeat
_UNKNOWN_HERE = frozenset({"42601", "42883", "42704", "0A000", "22023"})  # syntax, a function, a type or an option
_NO_SUCH_TABLE = "42P01"
_WRONG_ENCODING = "22021"
_ASSUMED = {
    "hstore": "CREATE EXTENSION IF NOT EXISTS hstore WITH SCHEMA public",
    "citext": "CREATE EXTENSION IF NOT EXISTS citext WITH SCHEMA public",
    "test_schema": "CREATE SCHEMA IF NOT EXISTS test_schema",
    "test_schema_2": "CREATE SCHEMA IF NOT EXISTS test_schema_2",
}


async def load(admin: Admin, database: str, scripts: list[Script]) -> list[str]:
    """Returns a warning for each statement left out."""
    steps = [step for script in scripts for step in script.steps]
    named = {word for step in steps if not _is_insert(step) for word in words(step.sql)}
    assumed = deque(Step(sql, steps[0].path, 1) for name, sql in _ASSUMED.items() if name in named)
    warnings: list[str] = []
    if is_supabase := supabase.is_supabase(scripts):
        scripts, warnings = supabase.without_the_platform(scripts)
    scripts = [Script(assumed), *scripts]
    async with loader_session(admin, database, scripts) as driver:
        return warnings + await _run_in_rounds(admin, driver, scripts, is_supabase)


async def _run_in_rounds(admin: Admin, driver: Driver, scripts: list[Script], is_supabase: bool) -> list[str]:
    """Run each script as far as it goes, round after round."""

    def can_do_without(script: Script) -> bool:
        return _is_dispensable(script) or (is_supabase and supabase.needs_the_platform(script))

    left_out: list[Script] = []
    while scripts := [script for script in scripts if script.steps]:
        if any([await _advance(admin, driver, script) for script in scripts]):
            continue
        stuck = next(filter(can_do_without, scripts), None)
        if not stuck:
            # A missing table is most often the effect of another file's fault.
            cause = min(scripts, key=lambda script: script.sqlstate == _NO_SUCH_TABLE)
            raise InputError(f"{cause.trouble}. {_hint(cause, left_out, driver.info.server_version // 10_000)}")
        left_out.append(replace(stuck, steps=deque([stuck.steps.popleft()])))
    return [f"{script.trouble}; the statement was left out" for script in left_out]


def _is_dispensable(script: Script) -> bool:
    sql = script.steps[0].sql
    if script.sqlstate == _WRONG_ENCODING or sql.startswith("SET client_encoding"):
        return False
    if script.sqlstate != _NOT_ALLOWED:
        return _DISPENSABLE.match(sql) is not None
    touches_data = _TABLES_OR_ROWS.search(_GRANT.sub("", sql))
    only_makes_roles = first_word(sql) == "do" and _ROLE.search(sql) and not touches_data
    return bool(_DISPENSABLE.match(sql) or _FOR_A_SUPERUSER.match(sql) or only_makes_roles)


def _is_insert(step: Step) -> bool:
    return step.row_at > 0 or first_word(step.sql) == "insert"


def _hint(script: Script, left_out: list[Script], major: int) -> str:
    how = "install it and set BIRD_INTERACT_POSTGRES_BIN, or give such a server with --dsn"
    if script.sqlstate == _WRONG_ENCODING:
        return "Save the file as UTF-8, or name its encoding with SET client_encoding"
    engine = None if script.made_by else written_for(";\n".join(step.sql for step in script.steps))
    if engine and engine.dialect is not POSTGRES:
        return f"The script seems to be written for {engine.dialect.title}; use --engine {engine.dialect.name}"
    if script.sqlstate == _NOT_ALLOWED:
        return (
            "A dump runs without superuser rights, so that it cannot reach this machine. Remove the statement; or, if "
            "you trust it, load it into <db>_template on a server of your own, and give that with --dsn"
        )
    if script.sqlstate in _UNKNOWN_HERE:
        for earlier in left_out:
            if "extension" in words(earlier.steps[0].sql):
                return f"It may need an extension that is not installed ({earlier.trouble})"
            if earlier.sqlstate == _NOT_ALLOWED:
                return f"It may need what was left out, as a dump has no superuser rights ({earlier.trouble})"
        if script.made_by > major:
            return f"The dump is from PostgreSQL {script.made_by} and this server is {major}, which is too old: {how}"
        if not script.made_by:
            return f"Correct the statement; if it needs a PostgreSQL later than {major}, {how}"
    return "Correct the dump, or get a new one"


async def _new_session(driver: Driver, time_zone: str) -> list[str]:
    """The statements that give what a new connection would start with."""
    settings = await settings_of(driver, driver.info.dbname)
    settings["timezone"] = session_zone(time_zone, settings)
    statement = SQL("SELECT pg_catalog.set_config({}, {}, false)")
    return [statement.format(Literal(name), Literal(value)).as_string(driver) for name, value in settings.items()]


async def _restore_session(driver: Driver, settings: list[str]) -> None:
    for sql in ("RESET ALL", *settings):  # one by one, as each is in the encoding that those before it have set
        await driver.execute(as_bytes(sql))


async def _advance(admin: Admin, driver: Driver, script: Script) -> bool:
    time_zone = admin.time_zone
    if script.settings is None:
        await _restore_session(driver, [])
        script.settings = await _new_session(driver, time_zone)
    await _restore_session(driver, script.settings)
    before, singly = len(script.steps), 0
    while script.steps:
        step = script.steps[0]
        if step.row_at and singly <= 0:
            singly = await insert_together(driver, script.steps)
            continue
        singly -= 1
        try:
            if step.kind == "connect":
                script.settings = await _new_session(driver, time_zone)
                await _restore_session(driver, script.settings)
            elif step.kind == "database_setting":
                await _set_for_database(admin, driver, step.sql)
            else:
                await _run(driver, step)
            if step.kind == "sql" and _SETTING.match(step.sql):
                script.settings.append(step.sql)
        except psycopg.Error as error:
            if driver.broken or error.sqlstate == "53100":
                raise
            from_newer_server = _SETTING.match(step.sql) and error.sqlstate == "42704"
            if error.sqlstate not in _ALREADY_THERE and not from_newer_server:
                script.error = shorten(error.diag.message_primary or str(error), 300)
                if step.data is not None and error.diag.context:
                    script.error += f" ({shorten(error.diag.context, 100)})"
                script.sqlstate = error.sqlstate or ""
                break
        script.steps.popleft()
    return len(script.steps) < before


async def _set_for_database(admin: Admin, driver: Driver, setting: str) -> None:
    found, database = _SETTING_NAME.match(setting), Identifier(driver.info.dbname)
    name = found[1].lower() if found else ""
    if name in NOT_CARRIED:
        return
    if "." not in name:
        await driver.execute(as_bytes(f"ALTER DATABASE {database.as_string(driver)} {setting}"))
        return
    # Only a superuser may store an application's own setting, such as app.region. It is handed the bare value.
    await driver.execute(as_bytes(setting))
    [(value,)] = await (await driver.execute("SELECT pg_catalog.current_setting(%s)", [name])).fetchall()
    async with admin.session() as superuser:
        statement = SQL("ALTER DATABASE {} SET {} = {}")
        if not (await superuser.execute(_IS_AN_EXTENSIONS_OWN, {"name": name})).rowcount:
            await superuser.execute(statement.format(database, Identifier(name), Literal(value)))


async def _run(driver: Driver, step: Step) -> None:
    if step.data is None:
        await driver.execute(as_bytes(step.sql))
    else:
        async with driver.cursor().copy(as_bytes(step.sql)) as copy:
            await copy.write(step.data if isinstance(step.data, bytes) else as_bytes(step.data))
