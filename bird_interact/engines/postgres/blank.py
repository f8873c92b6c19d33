"""A template without its rows. A twin that is to be written to is loaded into a copy of it."""

from dataclasses import replace
from functools import lru_cache

from bird_interact.core.twin import Twin
from bird_interact.engines.postgres.admin import Admin
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.system_tables import RELATIONS, own
from bird_interact.engines.postgres.template import Template
from bird_interact.sql.rows import inserts

# Rows must go in as they are, past triggers and rules. Only a superuser can turn those off.
_SWITCH = """
    CREATE FUNCTION pg_catalog.bird_interact_loading(boolean) RETURNS text SECURITY DEFINER LANGUAGE sql AS $$
        SELECT pg_catalog.set_config('session_replication_role', CASE WHEN $1 THEN 'replica' ELSE 'origin' END, true)
    $$"""
_TABLES = f"SELECT o.oid::regclass::text FROM {RELATIONS} WHERE relkind IN ('r', 'p') AND {own('pg_class')}"
_STORED_VIEWS = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'm' AND relispopulated ORDER BY oid"


async def make_blank(admin: Admin, template: Template) -> Template:
    name = admin.new_name("blank")
    await admin.clone(template.name, name)
    async with admin.session(name) as driver:
        await driver.execute(_SWITCH)
    async with admin.owner_session(name) as driver:
        tables, views = [
            [found for (found,) in await (await driver.execute(query.encode())).fetchall()]
            for query in (_TABLES, _STORED_VIEWS)
        ]
        emptying = [f"TRUNCATE {', '.join(tables)} CASCADE"] if tables else []
        emptying += [f"REFRESH MATERIALIZED VIEW {view} WITH NO DATA" for view in views]
        await driver.execute(f"SELECT bird_interact_loading(true); {';'.join(emptying)}".encode())
    return replace(template, name=name, is_blank=True, stored_views=tuple(views))


@lru_cache(maxsize=256)
def _inserts(twin: Twin) -> str:
    return ";".join(inserts(twin, POSTGRES))


def loading_script(blank: Template, twin: Twin) -> str:
    statements = ["SELECT bird_interact_loading(true)", _inserts(twin)]
    statements += ["SELECT bird_interact_loading(false)"]
    statements += [f"REFRESH MATERIALIZED VIEW {view}" for view in blank.stored_views]
    return ";".join(statements)
