"""PostgreSQL's entry in the registry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bird_interact.engines.engine import Engine
from bird_interact.engines.postgres.dialect import POSTGRES

if TYPE_CHECKING:
    from bird_interact.core.database import DataSource
    from bird_interact.core.dump import Follow, Step
    from bird_interact.core.ports import Provider
    from bird_interact.core.settings import Settings
    from bird_interact.processes.hosts import Host


class Postgres(Engine):
    dialect = POSTGRES
    benchmark_names = ("{name}_postgres.sql", "{name}_template/{name}_full.sql")
    per_table_folder = "{name}_template"
    clear_name = "{name}_postgres.sql"
    binary_suffixes = (".dump", ".backup", ".pgdump", ".dmp", ".tar")
    binary_headers = (b"PGDMP", b"toc.dat\0")  # pg_dump's custom and tar formats
    dump_title = "PostgreSQL database dump"
    debian_packages = ("postgresql",)
    address_schemes = ("postgresql://", "postgres://")

    def read_script(self, path: Path, raw: bytes, follow: Follow) -> list[Step]:
        from bird_interact.engines.postgres.psql import read_psql

        return read_psql(path, raw, follow)

    def provider(self, host: Host, settings: Settings) -> Provider:
        from bird_interact.engines.postgres.provider import PostgresProvider

        return PostgresProvider(host, settings)

    def write_edition(self, source: DataSource, folder: Path) -> None:
        from bird_interact.engines.postgres.reading import read_scripts, write_plain_scripts

        write_plain_scripts(read_scripts(source), folder / f"{folder.name}_template")

    def write_for_agent(self, source: DataSource, preprocess_sql: Sequence[str], folder: Path) -> None:
        from bird_interact.engines.postgres.reading import read_scripts, write_plain_scripts

        write_plain_scripts(read_scripts(source), folder / "dump")
        (folder / "preprocess.sql").write_text("\n;\n".join(preprocess_sql), encoding="utf-8")

    async def remove_leftovers(self, dsn: str | None, cache: bool) -> list[str]:
        from bird_interact.core.settings import Limits
        from bird_interact.engines.postgres.admin import Admin
        from bird_interact.engines.postgres.cluster import remove_idle_clusters
        from bird_interact.engines.postgres.server import UserServer

        removed = remove_idle_clusters(keep_sound=not cache)
        if dsn:
            removed += await Admin(UserServer(dsn), Limits()).remove_dead()
        return removed

    def database_at(self, address: str) -> str:
        from bird_interact.engines.postgres.exporting import database_of

        return database_of(address)

    def copy_from_server(self, address: str, folder: Path, warn: Callable[[str], None]) -> None:
        """As `write_edition`, of a live database."""
        from bird_interact.engines.postgres.exporting import read_server
        from bird_interact.engines.postgres.reading import write_plain_scripts

        write_plain_scripts([read_server(address, warn)], folder / f"{folder.name}_template")
