"""Looking into a session that foreign SQL has used."""

import asyncio
from typing import Any

from bird_interact.core.results import Result
from bird_interact.core.schema import Catalog, Inspection
from bird_interact.engines.postgres.catalog import CATALOG, read_catalog
from bird_interact.engines.postgres.system_tables import RELATIONS, USER_SCHEMA

# Until a transaction ends, it holds a lock on each table that it wrote. Where it is the lock of plain writes, the
# count of written rows tells whether there have been any since a twin was loaded.
WRITES = """
    SELECT coalesce(json_agg(json_build_array(relname,
        CASE WHEN mode = 'RowExclusiveLock' AND current_setting('track_counts')::bool
        THEN pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
            + pg_stat_get_xact_tuples_deleted(relation) END)), '[]')
    FROM pg_locks JOIN pg_class ON oid = coalesce(pg_partition_root(relation)::oid, relation)
    WHERE pid = pg_backend_pid() AND mode NOT IN ('AccessShareLock', 'RowShareLock')"""
# It grows with every write to the tables that it is given a condition for. NULL where the server does not count.
_COUNT_WRITES = """
    SELECT pg_catalog.sum(pg_catalog.pg_stat_get_xact_tuples_inserted(oid)
        + pg_catalog.pg_stat_get_xact_tuples_updated(oid) + pg_catalog.pg_stat_get_xact_tuples_deleted(oid))
    FROM pg_catalog.pg_class
    WHERE {} AND relkind = 'r' AND pg_catalog.current_setting('track_counts')::bool"""
CATALOG_WRITES = _COUNT_WRITES.format("relnamespace = 11")  # changes to definitions
ROW_WRITES = _COUNT_WRITES.format("oid >= 16384")  # to tables that are not the server's own
# Only a sequence's own row says where it stands before its first use, and so it takes a loop.
# That locks each one, so the writes are noted first.
_READ_COUNTERS = f"""DO $$ DECLARE each record; value numeric; counters jsonb := '[]'; BEGIN
    PERFORM set_config('bird_interact.writes', ({WRITES})::text, true);
    FOR each IN SELECT o.oid::regclass::text AS name, seqincrement AS step
        FROM {RELATIONS} JOIN pg_sequence ON seqrelid = o.oid
        WHERE {USER_SCHEMA} AND CASE WHEN relkind = 'S' THEN has_sequence_privilege(o.oid, 'SELECT') END
    LOOP
        value := pg_sequence_last_value(each.name::regclass);
        IF value IS NULL THEN
            EXECUTE format('SELECT last_value::numeric - $1 FROM %s', each.name) INTO value USING each.step;
        END IF;
        counters := counters || jsonb_build_array(jsonb_build_array(each.name, value));
    END LOOP;
    PERFORM set_config('bird_interact.counters', counters::text, true); END $$"""
# The path keeps out whatever foreign SQL named like a part of the catalog. It lasts as long as the transaction.
_SETTINGS = "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off"
# What a transaction has written, and whether it has changed anything.
# Then, whether more may run as it commits: a cursor that outlives it, or a trigger that puts itself off again.
BEFORE_COMMIT = f"""SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT looking; {_SETTINGS};
    SELECT ({WRITES}), pg_current_xact_id_if_assigned() IS NOT NULL,
        EXISTS (SELECT FROM pg_cursors WHERE is_holdable)
            OR EXISTS (SELECT FROM pg_trigger WHERE tgdeferrable AND NOT tgisinternal)"""


def inspection_query(with_catalog: bool, with_counters: bool) -> str:
    catalog = CATALOG if with_catalog else "NULL"
    if not with_counters:
        return f"{_SETTINGS}; SELECT ({WRITES}), ({CATALOG_WRITES}), NULL, {catalog}"
    writes, counters = (f"current_setting('bird_interact.{name}')::json" for name in ("writes", "counters"))
    return f"{_SETTINGS}; {_READ_COUNTERS}; SELECT {writes}, ({CATALOG_WRITES}), {counters}, {catalog}"


async def read_inspection(result: Result, earlier_writes: list[Any] | None, catalog_writes: object) -> Inspection:
    """The last two are what `WRITES` and `CATALOG_WRITES` gave at the start. None if the session may have committed."""
    if result.error is not None:
        return Inspection(error=result.error)
    writes, catalog_writes_now, counters, catalog = result.rows[0]
    written = frozenset(name for name, count in writes if not count or [name, count] not in (earlier_writes or ()))
    return Inspection(
        await asyncio.to_thread(read_catalog, catalog) if catalog else Catalog(),
        None if earlier_writes is None else written,
        catalog_writes is None or catalog_writes != catalog_writes_now,
        tuple((name, value) for name, value in counters or ()),
    )
