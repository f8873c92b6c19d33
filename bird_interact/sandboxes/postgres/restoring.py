"""Making a borrowed connection, and its copy, as good as new after a rollback."""

import random

from bird_interact.sandboxes.postgres.connection import Connection
from bird_interact.sandboxes.postgres.system_tables import RELATIONS, USER_SCHEMA
from bird_interact.sandboxes.postgres.template import REWRITTEN_BYTES, Template

# A rollback leaves dead rows, and what was written in place: both steer the planner, and so the order of rows.
_TABLES = f"""
    SELECT o.oid::regclass::text, pg_relation_size(o.oid),
        concat_ws(' ', reltuples, relpages, relallvisible, relhasindex, pg_relation_size(o.oid),
            (SELECT sum(pg_relation_size(indexrelid)) FROM pg_index WHERE indrelid = o.oid)),
        pg_stat_get_xact_tuples_inserted(o.oid) + pg_stat_get_xact_tuples_updated(o.oid)
            + pg_stat_get_xact_tuples_deleted(o.oid) > 0
    FROM {RELATIONS} WHERE relkind IN ('r', 'm') AND {USER_SCHEMA}"""

Fingerprint = dict[str, str]  # by table


def _session_reset() -> str:
    return f"ROLLBACK; DEALLOCATE ALL; SELECT setseed({random.uniform(-1, 1)});"


async def fingerprint(connection: Connection) -> Fingerprint:
    return {name: facts for name, _, facts, _ in (await connection.command(_TABLES)).rows}


async def restore_session(connection: Connection) -> None:
    await connection.reset(_session_reset())


async def restore_copy(connection: Connection, template: Template, as_new: Fingerprint) -> bool:
    """Returns whether every table is again as it was. The cheaper cure is tried first."""
    reset = f"{_session_reset()} DISCARD SEQUENCES; {template.restore_sequences}; {_TABLES}"
    tables = (await connection.reset(reset)).rows
    changed = [name for name, _, facts, was_written in tables if was_written or facts != as_new.get(name)]
    if not changed:
        return True
    if template.is_blank and not template.stored_views:
        await connection.command(f"SELECT bird_interact_twin.loading(true); TRUNCATE {', '.join(changed)} CASCADE")
        return True
    await connection.command(f"VACUUM (FREEZE, INDEX_CLEANUP ON) {', '.join(changed)}")
    tables = (await connection.command(_TABLES)).rows
    sizes = {name: size for name, size, facts, _ in tables if facts != as_new.get(name)}
    if not sizes or sum(sizes.values()) > REWRITTEN_BYTES:
        return not sizes
    for options in ("FULL", "FREEZE"):
        await connection.command(f"VACUUM ({options}) {', '.join(sizes)}")
    return await fingerprint(connection) == as_new
