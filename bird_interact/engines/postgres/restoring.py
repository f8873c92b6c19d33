"""Making a borrowed connection, and its copy, as good as new after a rollback."""

import random
from collections.abc import Iterable

from bird_interact.engines.postgres.connection import Connection
from bird_interact.engines.postgres.system_tables import RELATIONS, USER_SCHEMA
from bird_interact.engines.postgres.template import REWRITTEN_BYTES, Template

# A rollback leaves dead rows, and what was written in place: both steer the planner, and so the order of rows.
_FACTS = """
    SELECT oid, oid::regclass::text, pg_relation_size(oid),
        concat_ws(' ', reltuples, relpages, relallvisible, relhasindex, pg_relation_size(oid),
            (SELECT sum(pg_relation_size(indexrelid)) FROM pg_index WHERE indrelid = pg_class.oid)),
        pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
            + pg_stat_get_xact_tuples_deleted(oid) > 0
    FROM pg_class WHERE oid = ANY ({})"""
_ALL_TABLES = f"ARRAY(SELECT o.oid FROM {RELATIONS} WHERE relkind IN ('r', 'm') AND {USER_SCHEMA})"

Fingerprint = dict[int, str]  # by table


def _facts_of(tables: Iterable[int]) -> str:
    return _FACTS.format(f"'{{{','.join(map(str, tables))}}}'")


def _session_reset() -> str:
    return f"ROLLBACK; DEALLOCATE ALL; SELECT setseed({random.uniform(-1, 1)});"


async def fingerprint(connection: Connection) -> Fingerprint:
    return {oid: facts for oid, _, _, facts, _ in (await connection.command(_FACTS.format(_ALL_TABLES))).rows}


async def restore_session(connection: Connection) -> None:
    await connection.reset(_session_reset())


async def restore_copy(connection: Connection, template: Template, as_new: Fingerprint) -> bool:
    """Returns whether every table is again as it was. The cheaper cure is tried first."""
    reset = f"{_session_reset()} DISCARD SEQUENCES; {template.restore_sequences}; {_facts_of(as_new)}"
    tables = (await connection.reset(reset)).rows
    changed = {oid: name for oid, name, _, facts, was_written in tables if was_written or facts != as_new[oid]}
    if not changed:
        return True
    names = ", ".join(changed.values())
    if template.is_blank and not template.stored_views:
        await connection.command(f"SELECT bird_interact_loading(true); TRUNCATE {names} CASCADE")
        return True

    async def still_changed() -> dict[str, int]:
        tables = (await connection.command(_facts_of(changed))).rows
        return {name: size for oid, name, size, facts, _ in tables if facts != as_new[oid]}

    await connection.command(f"VACUUM (FREEZE, INDEX_CLEANUP ON) {names}")
    sizes = await still_changed()
    if not sizes or sum(sizes.values()) > REWRITTEN_BYTES:
        return not sizes
    for options in ("FULL", "FREEZE"):
        await connection.command(f"VACUUM ({options}) {', '.join(sizes)}")
    return not await still_changed()
