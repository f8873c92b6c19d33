"""Finding an installed PostgreSQL."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from bird_interact.core.errors import SetupError

OLDEST_MAJOR = 13
_USUAL_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
)
_HOW_TO_GET = (
    "Install it (`apt install postgresql`, `brew install postgresql@17` or `conda install -c conda-forge postgresql`), "
    "set BIRD_INTERACT_POSTGRES_BIN to the folder that holds `initdb`, give a running server with --dsn, "
    "or use --engine sqlite"
)


@dataclass(frozen=True)
class Binaries:
    folder: Path
    major: int


def find_programs(name: str) -> list[Path]:
    """Every one of this name, since only the latest may read an archive or a server."""
    if chosen := os.environ.get("BIRD_INTERACT_POSTGRES_BIN"):
        folders = [chosen]
    else:
        on_path = shutil.which(name)
        folders = [str(Path(on_path).resolve().parent)] if on_path else []
        folders += [f"{sys.prefix}/bin", *(f for usual in _USUAL_FOLDERS for f in sorted(glob(usual), reverse=True))]
    programs = [Path(folder, name) for folder in folders]
    return [program for program in programs if os.access(program, os.X_OK)]


def find_binaries() -> Binaries:
    chosen = os.environ.get("BIRD_INTERACT_POSTGRES_BIN")
    for folder in (initdb.parent for initdb in find_programs("initdb")):
        if os.access(folder / "postgres", os.X_OK):
            version = subprocess.run([folder / "postgres", "--version"], capture_output=True, text=True).stdout
            if (major := re.search(r"\) (\d+)", version)) and int(major.group(1)) >= OLDEST_MAJOR:
                return Binaries(folder.absolute(), int(major.group(1)))
    raise SetupError(
        f"PostgreSQL {OLDEST_MAJOR} or later was not found{f' in {chosen}' if chosen else ''}. {_HOW_TO_GET}"
    )
