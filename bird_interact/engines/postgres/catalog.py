"""Reading a PostgreSQL database's schema as data."""

from collections import defaultdict
from typing import Any

from psycopg.rows import namedtuple_row

from bird_interact.core.schema import Catalog, Column, ForeignKey, Routine, Table, TableKind, Trigger
from bird_interact.engines.postgres.admin import Driver
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.system_tables import RELATIONS, ROUTINES, USER_SCHEMA, own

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
    FROM {RELATIONS} WHERE {_IS_TABLE} ORDER BY nspname, relname"""
# `bases` follows each domain down to the type that it restricts.
_COLUMNS = f"""
    WITH RECURSIVE bases (type, base, required) AS (
        SELECT oid, oid, false FROM pg_type WHERE typtype <> 'd'
        UNION ALL SELECT t.oid, base, required OR typnotnull FROM pg_type t JOIN bases ON typbasetype = type)
    SELECT attrelid AS owner, attname, quote_ident(attname) AS sql_name, format_type(atttypid, atttypmod) AS declared,
        format_type(base, NULL) AS base_type, t.typtype = 'e' AS is_enum, attnotnull OR required AS not_null,
        pg_get_expr(adbin, adrelid) AS expression, attgenerated <> '' AS generated,
        CASE attidentity WHEN 'a' THEN 'always' WHEN 'd' THEN 'by default' END AS identity,
        coalesce(col_description(attrelid, attnum), '') AS comment,
        ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem) ORDER BY enumsortorder)
            AS labels
    FROM {RELATIONS} JOIN pg_attribute ON attrelid = o.oid JOIN bases ON type = atttypid JOIN pg_type t ON t.oid = base
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE {_IS_TABLE} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
# A key to a partitioned table is repeated, on the same table, for each partition; those copies are `internal`.
_CONSTRAINTS = f"""
    SELECT conrelid AS owner, contype::text, pg_get_constraintdef(c.oid) AS definition,
        pg_get_expr(conbin, conrelid) AS expression, {_column_names("conrelid", "conkey")} AS columns,
        nspname, relname, {_column_names("confrelid", "confkey")} AS target_columns,
        EXISTS (SELECT FROM pg_constraint p WHERE p.oid = c.conparentid AND p.conrelid = c.conrelid) AS internal
    FROM pg_constraint c LEFT JOIN ({RELATIONS}) ON o.oid = confrelid
    WHERE contype <> 'n' ORDER BY c.contype DESC, conname"""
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
            ORDER BY place) AS arguments
    FROM {ROUTINES} WHERE {own("pg_proc", "'e', 'i'")} ORDER BY 1, 2, 5"""


async def _rows(driver: Driver, query: str) -> list[Any]:
    async with driver.cursor(row_factory=namedtuple_row) as cursor:
        return await (await cursor.execute(query.encode())).fetchall()


async def _by_table(driver: Driver, query: str) -> dict[int, list[Any]]:
    groups = defaultdict(list)
    for row in await _rows(driver, query):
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


async def read_catalog(driver: Driver) -> Catalog:
    columns = await _by_table(driver, _COLUMNS)
    constraints = await _by_table(driver, _CONSTRAINTS)
    unique_keys = await _by_table(driver, _UNIQUE_KEYS)
    tables = [
        _table(row, columns[row.oid], constraints[row.oid], unique_keys[row.oid])
        for row in await _rows(driver, _TABLES)
    ]
    triggers = [Trigger(*row) for row in await _rows(driver, _TRIGGERS)]
    routines = [
        Routine(row.nspname, row.proname, row.sql_name, row.kind, tuple(row.arguments))
        for row in await _rows(driver, _ROUTINES)
    ]
    return Catalog(tuple(tables), tuple(triggers), tuple(routines))
