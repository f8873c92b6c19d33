"""Making a database folder, with one edition and its documentation, from whatever holds a database."""

import asyncio
import json
import logging
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from bird_interact.core.database import DataSource, LiveFacts
from bird_interact.core.errors import InputError
from bird_interact.databases.archives import dump_search
from bird_interact.databases.finding import engine_named, file_source, find_source
from bird_interact.datasets.documentation import documentation_files, read_documentation
from bird_interact.datasets.new_folders import new_folder
from bird_interact.datasets.privacy import close_to_others, is_closed, is_private, others_can_read_all
from bird_interact.engines.registry import BENCHMARK_ENGINE, ENGINES
from bird_interact.environment import Environment

log = logging.getLogger(__name__)

Warn = Callable[[str], None]


async def make_folder(
    database: str, out: Path, engine: str | None = None, warn: Warn = log.warning, name: str | None = None
) -> tuple[str, str]:
    """Make `out/<name>` from a SQLite file, a dump, a database folder or a postgresql:// address."""
    if name is not None and name != _plain(name):
        raise InputError(f"--name takes up to 50 small letters, digits and single underscores, as in {_plain(name)}")
    if database.startswith(BENCHMARK_ENGINE.address_schemes):
        return await _from_server(database, out, engine, warn, name)
    if "://" in database or "password=" in database:  # not quoted, as it may hold a password
        raise InputError("an address must begin with postgresql://; of another server, give a SQLite file or a dump")
    path = Path(database).expanduser()
    if not database or not path.exists():
        raise InputError(f"{database}: no such file or folder; give a SQLite file, a dump, a folder or an address")
    folder = path.resolve() if path.is_dir() else None
    name = name or _plain(folder.name if folder else path.stem.removesuffix("_template"))
    with ExitStack() as cleanup, new_folder(_free(out, name)) as draft:
        if folder:
            search = dump_search(None, None, cleanup)
            source = await asyncio.to_thread(find_source, folder.parent, folder.name, engine_named(engine), search)
            _carry_documentation(folder, draft)
        else:
            source = await asyncio.to_thread(file_source, path, name, engine_named(engine))
        await asyncio.to_thread(ENGINES[source.engine].write_edition, source, draft)
        _document(draft, await _load(draft, warn, source))
        documents = documentation_files(folder.parent, folder.name) if folder else []
        if is_private(source) or not others_can_read_all(documents):
            close_to_others(draft, *draft.rglob("*"))
    return name, source.engine


async def _from_server(address: str, out: Path, engine: str | None, warn: Warn, name: str | None) -> tuple[str, str]:
    dialect = BENCHMARK_ENGINE.dialect
    if engine not in (None, dialect.name):
        raise InputError(f"the address names a {dialect.title} server; drop --engine {engine}")
    name = name or _plain(BENCHMARK_ENGINE.database_at(address))
    with new_folder(_free(out, name)) as draft:
        await asyncio.to_thread(BENCHMARK_ENGINE.copy_from_server, address, draft, warn)
        _document(draft, await _load(draft, warn))
        close_to_others(draft, *draft.rglob("*"))
    return name, dialect.name


def write_tasks(out: Path, lines: Iterable[str]) -> None:
    """They quote the data, so they are as closed as the most private database beside them."""
    is_private_data = any(map(is_closed, out.iterdir()))
    with (out / "tasks.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(lines)
    if is_private_data:
        close_to_others(out / "tasks.jsonl")


def _free(out: Path, name: str) -> Path:
    if (out / name).exists():
        raise InputError(f"a database called {name} exists already; give each database its own with --name")
    return out / name


def _plain(name: str) -> str:
    # PostgreSQL's names end at 63 bytes, and `_template` is added to this one.
    return re.sub(r"[^a-z0-9]+", "_", name.lower())[:50].strip("_") or f"database_{zlib.crc32(ascii(name).encode()):x}"


async def _load(draft: Path, warn: Warn, original: DataSource | None = None) -> LiveFacts:
    async with Environment(draft.parent) as environment:
        try:
            facts = (await environment.database(draft.name)).facts
        except InputError:
            if original:  # it fails in the same way, and names the user's own file and line
                await environment.library.provider(original.engine).prepare(original)
            raise
    for warning in facts.warnings:
        warn(warning.replace(f"{draft.parent}/", ""))
    return facts


def _carry_documentation(folder: Path, draft: Path) -> None:
    read_documentation(folder.parent, folder.name)  # so that a fault is reported at its own place
    own, copies = (documentation_files(place.parent, place.name) for place in (folder, draft))
    for file, copy in zip(own, copies, strict=True):
        if file.exists():
            shutil.copyfile(file, copy)


def _document(draft: Path, facts: LiveFacts) -> None:
    uses = Counter(table.name for table in facts.catalog.tables)
    names = {
        table: f"{table.schema}.{table.name}" if uses[table.name] > 1 else table.name for table in facts.catalog.tables
    }
    meanings = {
        f"{draft.name}|{names[table]}|{column.name}": column.comment
        for table in facts.catalog.tables
        for column in table.columns
        if column.comment
    }
    texts = (facts.schema + "\n", json.dumps(meanings, indent=2, ensure_ascii=False) + "\n", "")
    for file, text in zip(documentation_files(draft.parent, draft.name), texts, strict=True):
        if not file.exists():
            file.write_text(text, encoding="utf-8")
