"""SQLite's entry in the registry."""

from __future__ import annotations

import contextlib
import shutil
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bird_interact.engines.engine import Engine
from bird_interact.engines.sqlite.dialect import SQLITE

if TYPE_CHECKING:
    from bird_interact.core.database import DataSource
    from bird_interact.core.dump import Follow, Step
    from bird_interact.core.ports import Provider
    from bird_interact.core.settings import Settings
    from bird_interact.processes.hosts import Host


class Sqlite(Engine):
    dialect = SQLITE
    benchmark_names = ("{name}_template.sqlite", "{name}.sqlite")
    clear_name = "{name}{suffix}"
    binary_suffixes = (".sqlite", ".sqlite3", ".db", ".db3")
    binary_headers = (b"SQLite format 3\0",)

    def read_script(self, path: Path, raw: bytes, follow: Follow) -> list[Step]:
        from bird_interact.engines.sqlite.shell import read_sqlite_script

        return read_sqlite_script(path, raw, follow)

    def provider(self, host: Host, settings: Settings) -> Provider:
        from bird_interact.engines.sqlite.provider import SqliteProvider

        return SqliteProvider(host, settings)

    def write_edition(self, source: DataSource, folder: Path) -> None:
        _copy_template(source, folder / f"{folder.name}.sqlite")

    def write_for_agent(self, source: DataSource, preprocess_sql: Sequence[str], folder: Path) -> None:
        _copy_template(source, folder / "database.sqlite")
        with contextlib.closing(sqlite3.connect(folder / "database.sqlite")) as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            for sql in preprocess_sql:
                with contextlib.suppress(sqlite3.Error):  # as in an episode
                    connection.executescript(sql)

    async def remove_leftovers(self, dsn: str | None, cache: bool) -> list[str]:
        from bird_interact.engines.sqlite.template import remove_idle_templates

        return remove_idle_templates() if cache else []


def _copy_template(source: DataSource, target: Path) -> None:
    from bird_interact.engines.sqlite.template import load_template

    shutil.copyfile(load_template(source)[0], target)
