"""Taking from a template's catalog whatever would let an episode reach another, or the machine."""

from bird_interact.engines.postgres.admin import Driver, column_of

# These would let an agent end other sessions, read the solutions that they run, leave its database, or write
# to the shared one: large objects pass the read-only guard.
_FORBIDDEN = """
    SELECT format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', oid::regprocedure) FROM pg_proc o
    WHERE proname IN ('pg_terminate_backend', 'pg_cancel_backend', 'pg_stat_get_activity',
        'pg_stat_get_backend_activity', 'pg_logical_emit_message', 'lo_create', 'lo_creat', 'lo_from_bytea')"""

# An extension that PostgreSQL does not trust may reach files or other servers. Types, operators and triggers do not,
# so they go on working: such a function is volatile, and written in C or run with its maker's rights.
_OUTWARD = """
    SELECT format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', o.oid::regprocedure) FROM pg_proc o
    JOIN pg_depend ON classid = 'pg_proc'::regclass AND objid = o.oid AND deptype = 'e'
    JOIN pg_extension e ON e.oid = refobjid JOIN pg_language l ON l.oid = prolang
    WHERE extname NOT IN (SELECT name FROM pg_available_extension_versions WHERE trusted)
        AND (extname IN ('adminpack', 'dblink', 'http', 'pg_stat_statements', 'postgres_fdw', 'xml2')
            OR provolatile = 'v' AND (prosecdef OR NOT lanpltrusted) AND prorettype <> 'trigger'::regtype)"""

# To an episode the database is its own, so every advisory lock is free. Real ones would fill the server's lock table.
_ADVISORY_LOCKS = """
    SELECT format(
        'REVOKE ALL ON FUNCTION %1$s FROM PUBLIC; ALTER FUNCTION %1$s RENAME TO %2$I;'
        'CREATE FUNCTION pg_catalog.%1$s RETURNS %3$s LANGUAGE plpgsql STRICT AS %4$L',
        oid::regprocedure, 'withdrawn_' || proname, prorettype::regtype,
        CASE WHEN prorettype = 'bool'::regtype THEN 'BEGIN RETURN true; END' ELSE 'BEGIN END' END)
    FROM pg_proc WHERE proname ~ '^pg_(try_)?advisory_' AND pronamespace = 'pg_catalog'::regnamespace"""

# A role can store settings on itself, and roles belong to the whole server.
_ROLE_SETTINGS = """
    SELECT 'SET allow_system_table_mods = on; REVOKE ALL ON pg_catalog.pg_db_role_setting FROM PUBLIC'
    UNION ALL SELECT format('CREATE OR REPLACE VIEW pg_catalog.%s AS %s', name,
        replace(pg_get_viewdef(name::regclass), 's.setconfig', 'NULL::text[] COLLATE "C"'))
    FROM unnest(ARRAY['pg_roles', 'pg_shadow']) name"""


async def confine(driver: Driver, only_extensions: bool = False) -> None:
    for query in (_OUTWARD,) if only_extensions else (_FORBIDDEN, _OUTWARD, _ADVISORY_LOCKS, _ROLE_SETTINGS):
        statements = await column_of(driver, query)
        await driver.execute(";".join(statements).encode())
