"""A database's folder: which editions it holds, and its documentation."""

import re
from pathlib import Path

from bird_interact.core.database import DIALECT_NAMES, DataSource, Documentation, EngineName, Knowledge
from bird_interact.core.errors import InputError
from bird_interact.datasets.files import check_file, digest, read_objects, read_text, validated

_SQLITE_HEADER = b"SQLite format 3\0"
_POSTGRES_SIGNS = re.compile(
    rb"PostgreSQL database dump|FROM stdin|^SET \w+ (=|TO)"
    rb"|^CREATE (EXTENSION|TYPE|SCHEMA|SEQUENCE|(OR REPLACE )?FUNCTION)"
    rb"|\w (BIG)?SERIAL\b[ ,]|\w JSONB\b[ ,\r\n]",
    re.IGNORECASE | re.MULTILINE,
)


def _candidates(folder: Path, engine: EngineName) -> list[list[Path]]:
    name = folder.name
    if engine == "sqlite":
        options = [[folder / f"{name}_template.sqlite"], [folder / f"{name}.sqlite"]]
    else:
        dumps = [path for path in (folder / f"{name}_template").glob("*.sql") if not path.name.startswith(".")]
        options = [[folder / f"{name}_postgres.sql"], sorted(dumps)]
    return [files for files in options if files and files[0].is_file()]


def _likely_engine(folder: Path) -> EngineName:
    if _candidates(folder, "postgres"):
        return "postgres"
    script = folder / f"{folder.name}.sql"
    if script.is_file():
        # Beside a SQLite file, or alone, a script written for PostgreSQL is the PostgreSQL edition.
        return "postgres" if _POSTGRES_SIGNS.search(check_file(script)) else "sqlite"
    return "sqlite"


def find_source(root: Path, name: str, engine: EngineName | None) -> DataSource:
    folder = root / name
    if not folder.is_dir():
        raise InputError(
            f"database {name}: there is no folder {folder}; give the folder that holds it with --databases"
        )
    chosen = engine or _likely_engine(folder)
    script = folder / f"{name}.sql"
    options = _candidates(folder, chosen) + ([[script]] if script.is_file() else [])
    if not options:
        other: EngineName = "postgres" if chosen == "sqlite" else "sqlite"
        if _candidates(folder, other):
            raise InputError(f"{folder} holds only the {DIALECT_NAMES[other]} edition; use --engine {other}")
        raise InputError(
            f"{folder} holds no data; expected {name}_template.sqlite, {name}.sqlite, {name}_postgres.sql, "
            f"{name}_template/*.sql or {name}.sql, or {name}_template on a server given with --dsn"
        )
    # An empty file often lies beside the real one: opening a mistyped name in SQLite makes it.
    files = next((files for files in options if any(path.stat().st_size for path in files)), options[0])
    heads = [check_file(path) for path in files]
    if not any(head.strip() for head in heads):
        raise InputError(f"{files[0]} is empty; download the database again")
    if files[0].suffix == ".sqlite" and not heads[0].startswith(_SQLITE_HEADER):
        raise InputError(f"{files[0]} is not a SQLite database; download it again")
    log = Path(f"{files[0]}-wal")
    return DataSource(
        name, chosen, tuple(files), digest([*files, log] if log.is_file() and log.stat().st_size else files)
    )


def documentation_files(root: Path, name: str) -> list[Path]:
    return [root / name / f"{name}_{suffix}" for suffix in ("schema.txt", "column_meaning_base.json", "kb.jsonl")]


def read_documentation(root: Path, name: str) -> Documentation:
    schema, meanings, knowledge = documentation_files(root, name)
    by_key: dict[str, object] = {}
    for place, entries in read_objects(meanings) if meanings.exists() else ():
        if entries and not any("|" in key for key in entries):
            raise InputError(f"{place}: the keys must have the form database|table|column")
        by_key |= {key.strip().lower(): meaning for key, meaning in entries.items()}
    rows = read_objects(knowledge) if knowledge.exists() else ()
    return Documentation(
        read_text(schema) if schema.exists() else "",
        by_key,
        tuple(validated(Knowledge, row, place) for place, row in rows),
    )
