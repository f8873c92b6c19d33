"""What the rest of the package may know of a database engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bird_interact.core.database import DataSource
    from bird_interact.core.dialect import Dialect
    from bird_interact.core.dump import Follow, Step
    from bird_interact.core.ports import Provider
    from bird_interact.core.settings import Settings
    from bird_interact.processes.hosts import Host


class Engine(ABC):
    """Every command reads the registry, so a method imports its driver only when it is called."""

    dialect: Dialect
    benchmark_names: tuple[str, ...]  # of its files, best first, with {name} for the database's
    per_table_folder: str | None = None  # holds one script for each table
    clear_name: str  # a name that settles which file is meant; {suffix} is that file's own
    binary_suffixes: tuple[str, ...]  # of a whole database in one file that is no script
    binary_headers: tuple[bytes, ...]  # how such a file begins
    dump_title: str | None = None  # what its dump tool writes at the top of a script
    debian_packages: tuple[str, ...] = ()

    @abstractmethod
    def read_script(self, path: Path, raw: bytes, follow: Follow) -> list[Step]: ...

    @abstractmethod
    def provider(self, host: Host, settings: Settings) -> Provider: ...

    @abstractmethod
    def write_edition(self, source: DataSource, folder: Path) -> None:
        """Files that need no others, under the names that a database's folder is searched for first."""

    @abstractmethod
    def write_for_agent(self, source: DataSource, preprocess_sql: Sequence[str], folder: Path) -> None:
        """What the `sql` script of a task package opens."""

    @abstractmethod
    async def remove_leftovers(self, dsn: str | None, cache: bool) -> list[str]:
        """What killed processes left and, with `cache`, templates that nobody is using."""
