"""Reading a PostgreSQL database's schema as data."""

import json
from collections import defaultdict
from types import SimpleNamespace
from typing import Any

from bird_interact.core.schema import Catalog, Column, Definition, ForeignKey, Routine, Table, TableKind, Trigger
from bird_interact.engines.postgres.definitions import DEFINITIONS
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.system_tables import FIRST_USER_OID, RELATIONS, ROUTINES, USER_SCHEMA, own

_TABLE_KINDS: dict[str, TableKind] = {
    "r": "table",
    "p": "table",
    "v": "view",
    "m": "materialized view",
    "f": "foreign table",
}
_IS_TABLE = f"relkind IN ('r', 'p', 'v', 'm', 'f') AND {own('pg_class')}"


def _column_names(table: str, numbers: str) -> str:
    return f"""ARRAY(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY u (number, place)
        JOIN pg_attribute ON attrelid = {table} AND attnum = number ORDER BY place)"""


_TABLES = f"""
    SELECT o.oid, nspname, relname, o.oid::regclass::text AS sql_name, relkind::text,
        EXISTS (SELECT FROM pg_inherits WHERE inhrelid = o.oid) AS is_partition,
        CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(o.oid) ELSE '' END AS query,
        coalesce(obj_description(o.oid, 'pg_class'), '') AS comment
    FROM {RELATIONS} WHERE {_IS_TABLE} ORDER BY o.oid"""
# `bases` follows each domain down to the type that it restricts.
_COLUMNS = f"""
    WITH RECURSIVE bases (type, base, required) AS (
        SELECT oid, typbasetype, typnotnull FROM pg_type WHERE typtype = 'd'
        UNION ALL SELECT type, typbasetype, required OR typnotnull FROM bases JOIN pg_type ON oid = base
            WHERE typtype = 'd')
    SELECT attrelid AS owner, attname, quote_ident(attname) AS sql_name, format_type(atttypid, atttypmod) AS declared,
        format_type(t.oid, NULL) AS base_type, t.typtype = 'e' AS is_enum, attnotnull OR required IS TRUE AS not_null,
        pg_get_expr(adbin, adrelid) AS expression, attgenerated <> '' AS generated,
        CASE attidentity WHEN 'a' THEN 'always' WHEN 'd' THEN 'by default' END AS identity,
        coalesce(col_description(attrelid, attnum), '') AS comment,
        ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem) ORDER BY enumsortorder)
            AS labels
    FROM {RELATIONS} JOIN pg_attribute ON attrelid = o.oid LEFT JOIN bases ON type = atttypid
        JOIN pg_type t ON t.oid = coalesce(base, atttypid) AND t.typtype <> 'd'
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE {_IS_TABLE} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
# A key to a partitioned table is repeated, on the same table, for each partition; those copies are `internal`.
_CONSTRAINTS = f"""
    SELECT conrelid AS owner, contype::text, pg_get_constraintdef(c.oid) AS definition,
        pg_get_expr(conbin, conrelid) AS expression, {_column_names("conrelid", "conkey")} AS columns,
        nspname, relname, {_column_names("confrelid", "confkey")} AS target_columns,
        EXISTS (SELECT FROM pg_constraint p WHERE p.oid = c.conparentid AND p.conrelid = c.conrelid) AS internal
    FROM pg_constraint c LEFT JOIN ({RELATIONS}) ON o.oid = confrelid
    WHERE contype <> 'n' AND conrelid >= {FIRST_USER_OID} ORDER BY c.contype DESC, conname"""
_UNIQUE_KEYS = f"""
    SELECT indrelid AS owner, {_column_names("indrelid", "(indkey::int2[])[0:indnkeyatts - 1]")} AS columns
    FROM {RELATIONS} JOIN pg_index ON indexrelid = o.oid
    WHERE {USER_SCHEMA} AND indisunique AND NOT indisprimary AND indpred IS NULL AND indexprs IS NULL
    ORDER BY relname"""
_TRIGGERS = f"""
    SELECT nspname, relname, tgname, pg_get_triggerdef(t.oid) AS definition
    FROM {RELATIONS} JOIN pg_trigger t ON tgrelid = o.oid WHERE {_IS_TABLE} AND NOT tgisinternal ORDER BY 1, 2, 3"""
_ROUTINES = f"""
    SELECT nspname, proname, format('%I.%I', nspname, proname) AS sql_name,
        CASE prokind WHEN 'p' THEN 'procedure' WHEN 'a' THEN 'aggregate' ELSE 'function' END AS kind,
        ARRAY(SELECT format_type(type, NULL) FROM unnest(proargtypes::oid[]) WITH ORDINALITY u (type, place)
            ORDER BY place) AS arguments,
        proargnames, pronargdefaults, prorettype = 'trigger'::regtype AS is_for_triggers,
        CASE WHEN prokind <> 'a' THEN pg_get_functiondef(o.oid)
            ELSE (SELECT format('aggregate %s: %s() from %L, then %s()', proname, aggtransfn, agginitval, aggfinalfn)
                FROM pg_aggregate WHERE aggfnoid = o.oid) END AS definition
    FROM {ROUTINES} WHERE {own("pg_proc", "'e', 'i'")} ORDER BY o.oid"""

_PARTS = {
    "tables": _TABLES,
    "columns": _COLUMNS,
    "constraints": _CONSTRAINTS,
    "unique_keys": _UNIQUE_KEYS,
    "triggers": _TRIGGERS,
    "routines": _ROUTINES,
    "definitions": DEFINITIONS,
}
# One value, so that a session in any state can be asked in one statement. Names are as its search path writes them.
CATALOG = "json_build_object({})::text".format(
    ", ".join(f"'{name}', (SELECT coalesce(json_agg(t), '[]') FROM ({query}) t)" for name, query in _PARTS.items())
)


def _by_table(rows: list[Any]) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.owner].append(row)
    return groups


def _column(row: Any) -> Column:
    return Column(
        name=row.attname,
        sql_name=row.sql_name,
        type=row.declared,
        kind="enum" if row.is_enum else POSTGRES.kind_of(row.base_type),
        not_null=row.not_null,
        default=None if row.generated else row.expression,
        generated=row.generated,
        identity=row.identity,
        comment=row.comment,
        enum_values=tuple(row.labels),
        formula=row.expression if row.generated else "",
    )


def _table(row: Any, columns: list[Any], constraints: list[Any], unique_keys: list[Any]) -> Table:
    return Table(
        schema=row.nspname,
        name=row.relname,
        sql_name=row.sql_name,
        kind=_TABLE_KINDS[row.relkind],
        columns=tuple(map(_column, columns)),
        comment=row.comment,
        primary_key=next((tuple(key.columns) for key in constraints if key.contype == "p"), ()),
        unique_keys=tuple(tuple(key.columns) for key in unique_keys),
        foreign_keys=tuple(
            ForeignKey(tuple(key.columns), key.nspname, key.relname, tuple(key.target_columns))
            for key in constraints
            if key.contype == "f" and not key.internal
        ),
        checks=tuple(check.expression for check in constraints if check.contype == "c"),
        constraints=tuple(constraint.definition for constraint in constraints),
        query=row.query,
        is_partition=row.is_partition,
    )


def read_catalog(text: str) -> Catalog:
    """From the value of `CATALOG`."""
    found = json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))
    columns, constraints, unique_keys = map(_by_table, (found.columns, found.constraints, found.unique_keys))
    routines = [
        Routine(
            row.nspname, row.proname, row.sql_name, row.kind, tuple(row.arguments), tuple(row.proargnames or ()),
            row.pronargdefaults, row.is_for_triggers, row.definition,
        )
        for row in found.routines
    ]  # fmt: skip
    return Catalog(
        tuple(_table(row, columns[row.oid], constraints[row.oid], unique_keys[row.oid]) for row in found.tables),
        tuple(Trigger(row.nspname, row.relname, row.tgname, row.definition) for row in found.triggers),
        tuple(routines),
        tuple(
            Definition(row.kind, row.owner or "", row.name or "", row.text, row.schema or "")
            for row in found.definitions
        ),
    )
