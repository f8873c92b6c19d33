"""Reading the outline of a database through a session that foreign SQL has used."""

import json
from dataclasses import replace
from typing import Any

from bird_interact.core.outline import Fitting, Function, Outline, Relation
from bird_interact.core.results import Result
from bird_interact.core.schema import Column
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.system_tables import RELATIONS, ROUTINES, USER_SCHEMA, own

_KINDS = {"r": "table", "p": "table", "v": "view", "m": "materialized view"}
_OWN_RELATIONS = f"{RELATIONS} WHERE relkind IN ('r', 'p', 'v', 'm') AND NOT relispartition AND {own('pg_class')}"

_RELATIONS = f"""
    SELECT json_agg(json_build_array(relname, format('%I.%I', nspname, relname), relkind,
        (SELECT json_agg(json_build_array(attname, quote_ident(attname), format_type(atttypid, atttypmod), attnotnull,
                pg_get_expr(adbin, adrelid), attgenerated <> '', attidentity <> '') ORDER BY attnum)
            FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
            WHERE attrelid = o.oid AND attnum > 0 AND NOT attisdropped),
        concat_ws(' ',
            (SELECT string_agg(pg_get_constraintdef(oid), ' ' ORDER BY conname) FROM pg_constraint
                WHERE conrelid = o.oid),
            (SELECT string_agg(concat(tgenabled, CASE WHEN NOT tgisinternal THEN pg_get_triggerdef(oid) END), ' '
                ORDER BY oid) FROM pg_trigger WHERE tgrelid = o.oid),
            (SELECT string_agg(pg_get_indexdef(indexrelid), ' ' ORDER BY indexrelid) FROM pg_index
                WHERE indrelid = o.oid AND indisunique AND NOT indisprimary),
            (SELECT string_agg(pg_get_ruledef(oid), ' ' ORDER BY rulename) FROM pg_rewrite WHERE ev_class = o.oid)))
        ORDER BY o.oid)
    FROM {_OWN_RELATIONS}"""
_FUNCTIONS = f"""
    SELECT json_agg(json_build_array(proname, format('%I.%I', nspname, proname),
        CASE WHEN prokind = 'p' THEN 'procedure' WHEN prokind = 'a' THEN 'aggregate'
            WHEN prorettype = 'trigger'::regtype THEN 'trigger' ELSE 'function' END,
        ARRAY(SELECT format_type(type, NULL) FROM unnest(proargtypes::oid[]) type),
        proargnames, pronargdefaults, CASE WHEN prokind <> 'a' THEN pg_get_functiondef(o.oid) END) ORDER BY o.oid)
    FROM {ROUTINES} WHERE o.oid >= 16384 AND {own("pg_proc", "'e', 'i'")}"""
_FITTINGS = f"""
    SELECT json_agg(json_build_array(kind, name, description) ORDER BY kind, name, description) FROM (
        SELECT 'index', relname::text, concat_ws(' ', indrelid::regclass, CASE WHEN indisunique THEN 'unique' END,
                (SELECT string_agg(pg_get_indexdef(o.oid, at, true), ', ') FROM generate_series(1, indnkeyatts) at),
                pg_get_expr(indpred, indrelid, true))
            FROM {RELATIONS} JOIN pg_index ON indexrelid = o.oid WHERE {USER_SCHEMA} AND NOT indisprimary
        UNION ALL SELECT 'trigger', tgname, tgrelid::regclass::text FROM pg_trigger WHERE NOT tgisinternal
        UNION ALL SELECT 'comment', '', (pg_identify_object(classoid, objoid, objsubid)).identity
            FROM pg_description WHERE objoid >= 16384
        UNION ALL SELECT 'type', typname, concat_ws(' ', typtype, format_type(nullif(typbasetype, 0), NULL),
                (SELECT string_agg(enumlabel, ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = o.oid))
            FROM pg_type o JOIN pg_namespace n ON n.oid = typnamespace
            WHERE o.oid >= 16384 AND {own("pg_type", "'e', 'i'")}
        UNION ALL SELECT 'grant', '', concat_ws(' ', relname, privilege_type)
            FROM {RELATIONS}, aclexplode(relacl) WHERE {USER_SCHEMA} AND grantee = 0
        UNION ALL SELECT 'sequence', relname, concat_ws(' ', seqstart, seqincrement)
            FROM {RELATIONS} JOIN pg_sequence ON seqrelid = o.oid WHERE {own("pg_class", "'e', 'a', 'i'")}
        UNION ALL SELECT 'schema', nspname, '' FROM pg_namespace n WHERE {USER_SCHEMA}
        UNION ALL SELECT 'policy', polname, concat_ws(' ', polrelid::regclass, polcmd, pg_get_expr(polqual, polrelid))
            FROM pg_policy
    ) found (kind, name, description)"""
# Until a transaction ends, it holds a lock on each table that it wrote. Where it is the lock of plain writes, the
# count of written rows tells whether there have been any since a twin was loaded.
WRITES = """
    SELECT json_agg(json_build_array(relname,
        CASE WHEN mode = 'RowExclusiveLock' AND current_setting('track_counts')::bool
        THEN pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation)
            + pg_stat_get_xact_tuples_deleted(relation) END))
    FROM pg_locks JOIN pg_class ON oid = coalesce(pg_partition_root(relation)::oid, relation)
    WHERE pid = pg_backend_pid() AND mode NOT IN ('AccessShareLock', 'RowShareLock')"""


def outline_query(known: Outline | None) -> str:
    """The path keeps out whatever foreign SQL named like a part of the catalog. It lasts until a rollback."""
    definitions = "NULL, NULL, NULL" if known else f"({_RELATIONS}), ({_FUNCTIONS}), ({_FITTINGS})"
    settings = "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off"
    return f"{settings}; SELECT json_build_array({definitions}, ({WRITES}))::text"


def _column(name: str, sql_name: str, declared: str, *facts: Any) -> Column:
    not_null, default, generated, is_numbered = facts
    kind = POSTGRES.kind_of(declared)
    return Column(name, sql_name, declared, kind, not_null, default, generated, "by default" if is_numbered else None)


def read_outline(result: Result, known: Outline | None, earlier_writes: list[Any] | None) -> Outline:
    """`earlier_writes` is what `WRITES` gave before foreign SQL ran. None if the session has committed since."""
    if result.error is not None:
        return Outline(error=result.error)
    relations, functions, fittings, written = (part or [] for part in json.loads(result.rows[0][0]))
    changed = frozenset(name for name, count in written if not count or [name, count] not in (earlier_writes or ()))
    defined = known or Outline(
        tuple(
            Relation(name, sql_name, _KINDS[kind], tuple(_column(*column) for column in columns or ()), rules)
            for name, sql_name, kind, columns, rules in relations
        ),
        tuple(
            Function(name, sql_name, kind, tuple(types), tuple(names or ()), optional, body or "")
            for name, sql_name, kind, types, names, optional, body in functions
        ),
        tuple(Fitting(*fitting) for fitting in fittings),
    )
    return replace(defined, written=None if earlier_writes is None else changed)
