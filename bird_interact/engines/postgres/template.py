"""Making a template: load the data, hand it to an unprivileged owner, and learn what it holds."""

import asyncio
import hashlib
from dataclasses import dataclass, replace

from psycopg.sql import SQL, Identifier, Literal

from bird_interact.core.database import DataSource, LiveFacts
from bird_interact.core.errors import InputError, SandboxError
from bird_interact.engines.postgres import dumps
from bird_interact.engines.postgres.admin import Admin, Driver, column_of, rows_of
from bird_interact.engines.postgres.catalog import CATALOG, read_catalog
from bird_interact.engines.postgres.confining import confine
from bird_interact.engines.postgres.own_code import OwnCode, study
from bird_interact.engines.postgres.reading import read_scripts
from bird_interact.engines.postgres.system_tables import RELATIONS, ROUTINES, USER_SCHEMA, own
from bird_interact.sql.lexer import volatile_objects
from bird_interact.sql.schema_text import schema_text

REWRITTEN_BYTES = 4 * 2**20  # up to here, rewriting a table is cheaper than a new copy of its database
_LAYOUT = 4  # raise it when templates are built differently, so that cached ones are not reused

_OWNABLE = f"""
    SELECT 'SCHEMA ' || quote_ident(nspname) FROM pg_namespace n WHERE {USER_SCHEMA}
    UNION ALL SELECT 'TABLE ' || o.oid::regclass FROM {RELATIONS}
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND {own("pg_class")}
    UNION ALL SELECT 'SEQUENCE ' || o.oid::regclass FROM {RELATIONS}
        WHERE relkind = 'S' AND {own("pg_class", "'e', 'a', 'i'")}
    UNION ALL SELECT 'ROUTINE ' || o.oid::regprocedure FROM {ROUTINES} WHERE {own("pg_proc", "'e', 'i'")}
    UNION ALL SELECT 'TYPE ' || o.oid::regtype FROM pg_type o JOIN pg_namespace n ON n.oid = o.typnamespace
        WHERE {own("pg_type", "'e', 'i'")}"""
# Rewritten once here, a table is laid out as it will be whenever a borrowed copy's is rewritten.
_SMALL_TABLES = f"""
    SELECT o.oid::regclass::text FROM {RELATIONS}
    WHERE relkind IN ('r', 'm') AND {USER_SCHEMA} AND pg_relation_size(o.oid) <= {REWRITTEN_BYTES // 2}"""

# Reads show every row, as they do to the benchmark's superuser. Writes and twins must reach the same rows.
_ALL_ROWS_FOR_THE_OWNER = """
    SELECT format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', oid::regclass) FROM pg_class
    WHERE relforcerowsecurity"""
_NOT_THE_OWNERS = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relowner <> {}::regrole"
_SEQUENCES = """
    SELECT oid::regclass::text FROM pg_class
    WHERE CASE WHEN relkind = 'S' THEN has_sequence_privilege(oid, 'SELECT') END"""

_READ_DEFINITIONS = f"""
    SELECT relname, pg_get_viewdef(o.oid) FROM {RELATIONS} WHERE relkind = 'v' AND {own("pg_class")}
    UNION ALL SELECT proname, pg_get_functiondef(o.oid) FROM {ROUTINES} WHERE prokind <> 'a' AND {own("pg_proc")}"""
_WRITE_DEFINITIONS = f"""
    SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
    UNION ALL SELECT typdefault FROM pg_type o JOIN pg_namespace n ON n.oid = o.typnamespace
        WHERE typdefault IS NOT NULL AND {USER_SCHEMA}
    UNION ALL SELECT pg_get_constraintdef(o.oid) FROM pg_constraint o JOIN pg_namespace n ON n.oid = o.connamespace
        WHERE {USER_SCHEMA}
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT pg_get_ruledef(r.oid) FROM {RELATIONS} JOIN pg_rewrite r ON r.ev_class = o.oid
        WHERE rulename <> '_RETURN' AND {USER_SCHEMA}"""
_RUN_UNNAMED = """
    SELECT proname::text FROM pg_depend JOIN pg_proc ON refclassid = 'pg_proc'::regclass AND refobjid = oid
    WHERE classid NOT IN ('pg_rewrite'::regclass, 'pg_trigger'::regclass, 'pg_attrdef'::regclass)"""


@dataclass(frozen=True)
class Template:
    name: str
    facts: LiveFacts
    schemas: tuple[str, ...]
    restore_sequences: str  # a rollback does not undo nextval
    code: OwnCode
    size: int  # in bytes
    is_blank: bool = False  # its tables are empty
    stored_views: tuple[str, ...] = ()  # in a blank, the materialized views to fill after its tables


async def load_template(admin: Admin, source: DataSource) -> Template:
    await admin.start()
    await admin.check_time_zone()
    # A time without an offset is read in the zone of the session that loads it.
    key = hashlib.sha256(f"{source.digest} {admin.time_zone}".encode()).hexdigest()[:24]
    name = f"bird_interact_template{_LAYOUT}_{key}" if admin.server.private else admin.new_name("template")
    async with admin.session() as driver:
        databases = await column_of(driver, "SELECT datname FROM pg_database")
    warnings: list[str] = []
    if name not in databases:
        draft = admin.new_name("draft")
        warnings = await _build(admin, source, draft)
        async with admin.session() as driver:
            await driver.execute(SQL("ALTER DATABASE {} RENAME TO {}").format(Identifier(draft), Identifier(name)))
    async with admin.owner_session(name) as driver:
        template = await _inspect(driver, name, tuple(warnings))
    if not template.facts.schema:
        origin = source.files[0] if source.files else f"{source.name}_template"
        raise InputError(f"{origin}: the database is empty (it has no tables); give one that has some")
    return template


async def _build(admin: Admin, source: DataSource, draft: str) -> list[str]:
    warnings = []
    if source.files:
        scripts = await asyncio.to_thread(read_scripts, source)
        await admin.clone("template0", draft)
        warnings = await dumps.load(admin, draft, scripts)
    else:
        origin = f"{source.name}_template"
        try:
            await admin.clone(origin, draft)
        except SandboxError as error:
            raise InputError(f"cannot copy {origin}; close any session on it and try again. {error}") from None
    async with admin.session(draft) as driver:
        owner = Identifier(admin.owner).as_string(driver)
        changes = [f"ALTER {thing} OWNER TO {owner}" for thing in await column_of(driver, _OWNABLE)]
        await driver.execute(";".join(changes + await column_of(driver, _ALL_ROWS_FOR_THE_OWNER)).encode())
        await confine(driver)
        others = await column_of(driver, _NOT_THE_OWNERS.format(Literal(admin.owner).as_string(driver)))
        await driver.execute(f"VACUUM (FREEZE, ANALYZE) {', '.join(others)}".encode())
    async with admin.owner_session(draft) as driver:
        if small := await column_of(driver, _SMALL_TABLES):
            await driver.execute(f"VACUUM (FULL) {', '.join(small)}".encode())
        await driver.execute("VACUUM (FREEZE, ANALYZE)")
    return warnings


async def _inspect(driver: Driver, name: str, warnings: tuple[str, ...]) -> Template:
    readable = await rows_of(driver, _READ_DEFINITIONS)
    on_writes, unnamed = ["\n".join(await column_of(driver, query)) for query in (_WRITE_DEFINITIONS, _RUN_UNNAMED)]
    restores = []
    for sequence in await column_of(driver, _SEQUENCES):
        [(value, called)] = await rows_of(driver, f"SELECT last_value, is_called FROM {sequence}")
        restores.append(f"({Literal(sequence).as_string(driver)}::regclass, {value}, {called})")
    catalog = read_catalog((await column_of(driver, f"SELECT {CATALOG}"))[0])
    catalog = replace(
        catalog,
        tables=tuple(sorted(catalog.tables, key=lambda table: (table.schema, table.name))),
        routines=tuple(sorted(catalog.routines, key=lambda item: (item.schema, item.name, item.argument_types))),
    )
    volatile = volatile_objects(readable)
    version = f"PostgreSQL {driver.info.parameter_status('server_version')}"
    return Template(
        name,
        LiveFacts(schema_text(catalog), version, volatile, warnings, catalog),
        tuple(await column_of(driver, f"SELECT nspname FROM pg_namespace n WHERE {USER_SCHEMA}")),
        f"SELECT count(setval(s, v, c)) FROM (VALUES {', '.join(restores)}) t (s, v, c)" if restores else "",
        study(catalog, readable, volatile, on_writes, unnamed),
        (await rows_of(driver, "SELECT pg_database_size(current_database())"))[0][0],
    )
