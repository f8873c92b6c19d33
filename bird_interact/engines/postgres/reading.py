"""A database's files as steps: psql scripts as they are, and pg_dump's archives through pg_restore."""

import re
import subprocess
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from bird_interact.core.database import DataSource
from bird_interact.core.dump import Step, as_bytes
from bird_interact.core.errors import InputError
from bird_interact.core.text import shorten
from bird_interact.engines.included import follower
from bird_interact.engines.postgres.binaries import find_programs
from bird_interact.engines.postgres.engine import Postgres
from bird_interact.engines.postgres.psql import read_psql

_DUMPED_FROM = re.compile(rb"^-- Dumped (?:from database|by pg_dump) version (\d+)", re.MULTILINE)
_AS_PLAIN = "or convert it with `pg_restore --create -f dump.sql` where that is installed"


@dataclass
class Script:
    steps: deque[Step]
    made_by: int = 0  # the major version of PostgreSQL that wrote it, where it says so
    settings: list[str] | None = None  # its session's; None until it starts
    error: str = ""
    sqlstate: str = ""

    @property
    def trouble(self) -> str:
        return f"{self.steps[0].place}: {self.error}"


def _restored(path: Path) -> bytes:
    problems = []
    for program in find_programs("pg_restore"):
        # --create brings the database's settings along.
        command = [str(program), "--create", "--no-owner", "--no-privileges", "--no-tablespaces", "-f", "-"]
        done = subprocess.run([*command, path.absolute()], capture_output=True, stdin=subprocess.DEVNULL)
        if done.returncode == 0:
            return done.stdout
        problems.append(shorten(done.stderr.decode(errors="replace").strip(), 300))
    if not problems:
        raise InputError(f"{path} is a pg_dump archive, which needs pg_restore; install PostgreSQL, {_AS_PLAIN}")
    if all("unsupported version" in problem for problem in problems):
        raise InputError(f"{path}: pg_restore here is too old for it; install a later PostgreSQL, {_AS_PLAIN}")
    raise InputError(f"{path} cannot be read ({problems[0]}); get a new copy")


def read_scripts(source: DataSource) -> list[Script]:
    scripts = []
    for path in source.files:
        try:
            raw = path.read_bytes()
            if raw.startswith(Postgres.binary_headers):
                raw, path = _restored(path), Path(f"{path} (as pg_restore prints it)")
        except OSError as error:
            raise InputError(f"{path}: {error}") from None
        versions = map(int, _DUMPED_FROM.findall(raw[:2000]))
        scripts.append(Script(deque(read_psql(path, raw, follower(source))), max(versions, default=0)))
    return scripts


def _as_plain_sql(script: Script) -> str:
    """One script that names no other file, to be run in the database `postgres`."""
    parts = ["SET client_encoding = 'UTF8';\n"]
    for step in script.steps:
        if isinstance(step.data, bytes):
            raise InputError(f"{step.place}: rows in COPY's binary format cannot be exported; use a plain pg_dump")
        if step.kind == "connect":
            parts.append("\\connect\n")
        elif step.kind == "database_setting":
            parts.append(f"ALTER DATABASE postgres {step.sql}\n;\n")
        elif step.data is None:
            parts.append(f"{step.sql}\n;\n")
        else:
            rows = step.data.replace("\r\n", "\n").removesuffix("\n")
            parts.append(f"{step.sql};\n{rows}\n\\.\n" if step.data else "")
    return "".join(parts)


def write_plain_scripts(scripts: list[Script], folder: Path) -> None:
    """Scripts that stand alone, whatever the files include, and whichever format they have."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, script in enumerate(scripts):
        (folder / f"{number:04}.sql").write_bytes(as_bytes(_as_plain_sql(script)))
