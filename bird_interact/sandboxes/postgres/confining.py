"""Taking from a template's catalog whatever would let one episode reach another."""

from bird_interact.sandboxes.postgres.admin import Driver

# These would let an agent end other sessions, read the solutions that they run, leave its database, or write
# to the shared one: large objects pass the read-only guard.
_FORBIDDEN = """
    SELECT format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', oid::regprocedure) FROM pg_proc o
    WHERE proname IN ('pg_terminate_backend', 'pg_cancel_backend', 'pg_stat_get_activity',
        'pg_stat_get_backend_activity', 'pg_logical_emit_message', 'lo_create', 'lo_creat', 'lo_from_bytea')
    OR oid IN (SELECT objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid WHERE classid = 'pg_proc'::regclass
        AND extname IN ('dblink', 'adminpack', 'pg_stat_statements', 'postgres_fdw', 'http'))"""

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


async def confine(driver: Driver) -> None:
    for query in (_FORBIDDEN, _ADVISORY_LOCKS, _ROLE_SETTINGS):
        statements = [statement for (statement,) in await (await driver.execute(query.encode())).fetchall()]
        await driver.execute(";".join(statements).encode())
