"""How each engine's files are named and recognised."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bird_interact.core.database import EngineName
from bird_interact.core.dump import SQLITE_HEADER, Follow, is_archive
from bird_interact.sql.scripts.psql import read_psql
from bird_interact.sql.scripts.sqlite_shell import read_sqlite_script

SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3")
ARCHIVE_SUFFIXES = (".dump", ".backup", ".pgdump", ".dmp", ".tar")


@dataclass(frozen=True)
class Conventions:
    benchmark_names: tuple[str, ...]  # best first, with {name} for the database's
    per_table_folder: str | None  # holds one script for each table
    clear_name: str  # a name that settles which file is meant; {suffix} is that file's own
    binary_suffixes: tuple[str, ...]  # of a whole database in one file that is no script
    is_binary: Callable[[bytes], bool]  # given the file's first bytes
    read_script: Callable[[Path, bytes, Follow], object]


# Where a folder has several editions, the first here is used.
CONVENTIONS: dict[EngineName, Conventions] = {
    "postgres": Conventions(
        benchmark_names=("{name}_postgres.sql", "{name}_template/{name}_full.sql"),
        per_table_folder="{name}_template",
        clear_name="{name}_postgres.sql",
        binary_suffixes=ARCHIVE_SUFFIXES,
        is_binary=is_archive,
        read_script=read_psql,
    ),
    "sqlite": Conventions(
        benchmark_names=("{name}_template.sqlite", "{name}.sqlite"),
        per_table_folder=None,
        clear_name="{name}{suffix}",
        binary_suffixes=SQLITE_SUFFIXES,
        is_binary=lambda head: head.startswith(SQLITE_HEADER),
        read_script=read_sqlite_script,
    ),
}
PUBLISHED_ENGINE: EngineName = "postgres"  # of the benchmark's dumps, and so of --dumps
FALLBACK_ENGINE: EngineName = "sqlite"  # for a script that any engine could run
