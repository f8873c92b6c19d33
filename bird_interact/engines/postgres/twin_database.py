"""One database that holds the rows of many twins, of which a reader sees one at a time.

A database for each twin would take 8 MB and a tenth of a second, and loading a twin for each answer costs more than
the answer. Here a row policy on each table shows only the rows at the addresses that a setting lists. The tables stay
real tables with their keys, so any query, view or function reads them as it would the real ones. Indexes are switched
off, as twins share keys; and since the planner expects ten rows of every table, plans do not change as it fills.
"""

import asyncio
import math
import time
from dataclasses import replace
from typing import Self

from bird_interact.core.errors import SandboxError
from bird_interact.core.results import Result
from bird_interact.core.twin import Twin
from bird_interact.engines.postgres.admin import Admin
from bird_interact.engines.postgres.connection import Connection
from bird_interact.engines.postgres.copies import Copies
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.system_tables import RELATIONS, own
from bird_interact.engines.postgres.template import Template
from bird_interact.sql.rows import inserts

_MOST_BYTES = 256 * 2**20
_LOAD_SECONDS = 30
_LOADS_FOR_ORDER = 8
_SETTING = "bird_interact.twin"  # the transaction that loaded the twin, then each table's addresses, with | between
_TABLES = f"""
    SELECT o.oid::regclass::text, coalesce(pg_partition_root(o.oid), o.oid)::regclass::text, relkind::text,
        relkind = 'p' OR relispartition
    FROM {RELATIONS} WHERE relkind IN ('r', 'p') AND {own("pg_class")} ORDER BY 1"""
_OWN_POLICIES = "SELECT format('DROP POLICY %I ON %s', polname, polrelid::regclass) FROM pg_policy"
_STEADY_PLANS = f"""
    UPDATE pg_index SET indisvalid = false, indisready = false
        WHERE indrelid IN (SELECT o.oid FROM {RELATIONS} WHERE {own("pg_class")});
    DELETE FROM pg_statistic WHERE starelid IN (SELECT o.oid FROM {RELATIONS} WHERE {own("pg_class")});
    UPDATE pg_class SET relpages = 1, reltuples = 1000
        WHERE oid IN (SELECT o.oid FROM {RELATIONS} WHERE relkind = 'r' AND {own("pg_class")})"""


def _hiding(table: str, place: int, kind: str, is_partitioned: bool) -> str:
    shown = f"ctid = ANY ((SELECT split_part(current_setting('{_SETTING}'), '|', {place + 2})::tid[])::tid[])"
    if is_partitioned:  # each partition has the same addresses
        shown += f" AND xmin = (SELECT split_part(current_setting('{_SETTING}'), '|', 1)::xid)"
    options = ", SET (autovacuum_enabled = false)" if kind == "r" else ""
    return (
        f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY{options};"
        f"CREATE POLICY twin ON {table} USING ({shown})"
    )


def _is_ascending(addresses: str) -> bool:
    places = [tuple(map(int, pair.split(","))) for pair in addresses.strip('{"()}').split(')","(') if pair]
    return places == sorted(places)


class TwinDatabase:
    def __init__(self, template: Template, loader: Connection, places: dict[str, int], spread: set[str]) -> None:
        self.template = template
        self._loader, self._places, self._spread = loader, places, spread
        self._loading = asyncio.Lock()
        self._shown_by: dict[str, str] = {}
        self._bytes = 0

    @classmethod
    async def make(cls, admin: Admin, copies: Copies, blank: Template) -> Self:
        template = replace(blank, name=admin.new_name("twins"))
        await copies.share_as(blank, template.name, await admin.create_login(reader=True, sees_all_rows=False))
        login = await admin.create_twin_loader(template.name)
        async with admin.session(template.name, login) as driver:
            tables = await (await driver.execute(_TABLES.encode())).fetchall()
            places = {root: place for place, root in enumerate(sorted({root for _, root, _, _ in tables}))}
            statements = [drop for (drop,) in await (await driver.execute(_OWN_POLICIES.encode())).fetchall()]
            statements += [_hiding(name, places[root], kind, spread) for name, root, kind, spread in tables]
            await driver.execute(";".join(statements).encode())
        async with admin.session(template.name) as driver:
            statements = [f'ALTER DATABASE "{template.name}" SET {name} = off' for name in ("enable_seqscan", "jit")]
            await driver.execute(";".join([*statements, _STEADY_PLANS]).encode())
        loader = await admin.connect(template.name, login)
        return cls(template, loader, places, {root for _, root, _, spread in tables if spread})

    @property
    def is_full(self) -> bool:
        return self._bytes > _MOST_BYTES

    def check(self) -> None:
        """A server that crashed may have lost rows, and a twin without them would give a wrong verdict."""
        if self._loader.is_idle and not self._loader.still_alive():
            raise SandboxError("the connection to PostgreSQL was lost")

    async def showing(self, twin: Twin) -> str | Result:
        """The statement after which a reader sees this twin, or the error of loading it."""
        # A caller that goes away must not leave the loader, which all share, in the middle of a statement.
        if twin.digest not in self._shown_by:
            loading = asyncio.ensure_future(self._load_in_turn(twin))
            loading.add_done_callback(lambda done: done.cancelled() or done.exception())  # nobody may be left to ask
            if failure := await asyncio.shield(loading):
                return failure
        return self._shown_by[twin.digest]

    async def _load_in_turn(self, twin: Twin) -> Result | None:
        async with self._loading:
            return None if twin.digest in self._shown_by else await self._load(twin)

    async def _load(self, twin: Twin) -> Result | None:
        names = [table.name for table in twin.tables if table.rows]
        parts = [f"t{at} AS ({insert} RETURNING ctid, xmin)" for at, insert in enumerate(inserts(twin, POSTGRES))]
        lists = [f"(SELECT array_agg(ctid)::text FROM t{at})" for at in range(len(parts))]
        sql = (
            f"WITH {', '.join(parts)} SELECT xmin::text, {', '.join(lists)} FROM t0 LIMIT 1" if parts else "SELECT '0'"
        )
        for _ in range(_LOADS_FOR_ORDER):
            result = await self._loader.query(sql, 1, time.monotonic() + _LOAD_SECONDS, single=True, drain=True)
            if not self._loader.open or result.timed_out:
                raise SandboxError(f"a twin could not be loaded: {result.error}")
            if result.error is not None:
                return result
            self._bytes += math.ceil(1.5 * len(sql))
            transaction, *found = result.rows[0]
            addresses = dict(zip(names, found, strict=True))
            # A short row may slip into a gap on an earlier page, and would then be read out of its turn.
            if all(name in self._spread or _is_ascending(addresses[name]) for name in names):
                break
        shown = "|".join([transaction, *(addresses.get(name, "{}") for name in self._places)])
        self._shown_by[twin.digest] = f"SET LOCAL {_SETTING} = '{shown}';"
        return None

    def close(self) -> None:
        self._loader.close()
