"""A database's folder: which edition of it is played."""

from pathlib import Path

from bird_interact.core.benchmark import BENCHMARK_DATABASES
from bird_interact.core.database import DataSource
from bird_interact.core.errors import InputError
from bird_interact.databases import editions
from bird_interact.databases.archives import DumpSearch, dumps_nearby, given_dumps
from bird_interact.databases.includes import included_by
from bird_interact.datasets.documentation import documentation_files
from bird_interact.datasets.files import check_file, digest
from bird_interact.engines.engine import Engine
from bird_interact.engines.registry import BENCHMARK_ENGINE, BUILT_IN_ENGINE, ENGINES, engine_of_binary


def _holds_data(files: list[Path]) -> bool:
    return any(path.stat().st_size for path in files)


def _source(name: str, engine: Engine, options: list[list[Path]], folder: Path) -> DataSource:
    """`folder` is as far as its scripts may reach."""
    # An empty file often lies beside the real one: opening a mistyped name in SQLite makes it.
    files = next(filter(_holds_data, options), options[0])
    heads = [check_file(path) for path in files]
    if not any(head.strip() for head in heads):
        raise InputError(f"{files[0]} is empty; get a new copy of the database")
    if heads[0].startswith(engine.binary_headers):
        log = Path(f"{files[0]}-wal")  # a write-ahead log holds part of the data
        parts = [*files, log] if log.is_file() and log.stat().st_size else files
        return DataSource(name, engine.dialect, tuple(files), digest(parts))
    if files[0].suffix.lower() in BUILT_IN_ENGINE.binary_suffixes:
        raise InputError(f"{files[0]} is not a {engine.dialect.title} database, or is encrypted; get a plain copy")
    files = editions.without_included(files, folder, engine)
    included = {reference: path for file in files for reference, path in included_by(file, folder, engine).items()}
    return DataSource(name, engine.dialect, tuple(files), digest([*files, *included.values()]), tuple(included.items()))


def _published(holder: Path, name: str) -> DataSource:
    options = editions.published_editions(holder, name)
    if not options:
        raise InputError(f"{holder / name}_template holds no .sql files; download the dumps again")
    return _source(name, BENCHMARK_ENGINE, options, next(filter(_holds_data, options), options[0])[0].parent)


def _likely_engine(folder: Path) -> Engine:
    script = folder / f"{folder.name}.sql"
    # Beside a SQLite file, or alone, a script written for PostgreSQL is the PostgreSQL edition.
    if editions.named_editions(folder, folder.name, BENCHMARK_ENGINE):
        return BENCHMARK_ENGINE
    written_for = editions.script_engine(script) if script.is_file() else None
    return written_for or BUILT_IN_ENGINE


def _named(folder: Path, engine: Engine) -> list[list[Path]]:
    options = editions.named_editions(folder, folder.name, engine)
    if (script := folder / f"{folder.name}.sql").is_file():
        options.append([script])
    best = next(filter(_holds_data, options), None)
    if best and best[0].suffix == ".sql" and best[0].parent == folder:
        return [editions.with_data_files(best[0], engine)]
    return options


def engine_named(name: str | None) -> Engine | None:
    if name is not None and name not in ENGINES:
        raise InputError(f"engine: must be {' or '.join(ENGINES)}")
    return ENGINES[name] if name else None


def only_engine(root: Path) -> Engine | None:
    """The engine of all the databases in `root`, as far as their files' names show, if they have but one."""
    folders = [folder for folder in root.glob("*") if folder.is_dir()]
    engines = {engine for folder in folders if _named(folder, engine := _likely_engine(folder))}
    return engines.pop() if len(engines) == 1 else None


def find_source(root: Path, name: str, engine: Engine | None, search: DumpSearch | None = None) -> DataSource:
    """From --dumps; else the folder's files under the benchmark's names; else dumps nearby; else under any name."""
    folder, search = root / name, search or DumpSearch()
    dumps_would_do = engine in (None, BENCHMARK_ENGINE)
    if search.given and dumps_would_do:
        if holder := given_dumps(name, search):
            return _published(holder, name)
        engine = BENCHMARK_ENGINE
    chosen = engine or _likely_engine(folder)
    named = _named(folder, chosen)
    if any(map(_holds_data, named)):
        return _source(name, chosen, named, folder)
    if dumps_would_do and not search.given and (holder := dumps_nearby(root, name, search)):
        return _published(holder, name)
    engines: list[Engine] = [engine] if engine else list(ENGINES.values())
    for candidate in engines:
        if files := editions.makers_edition(folder, candidate, insist=candidate == engines[-1]):
            return _source(name, candidate, [files], folder)
    if named:
        return _source(name, chosen, named, folder)
    raise _not_found(folder, chosen, search)


def file_source(path: Path, name: str, engine: Engine | None) -> DataSource:
    """One file, wherever it lies. A script that holds no rows brings those beside it that fill its tables."""
    binary = engine_of_binary(check_file(path))
    if binary and engine and engine is not binary:
        raise InputError(f"{path} is a {binary.dialect.title} database; drop --engine {engine.dialect.name}")
    if binary or path.suffix.lower() in BUILT_IN_ENGINE.binary_suffixes:
        return _source(name, binary or BUILT_IN_ENGINE, [[path]], path.parent)
    if path.suffix.lower() != ".sql":
        raise InputError(f"{path} is not a SQLite file, a .sql script or a pg_dump archive; unpack or convert it")
    engine = engine or editions.script_engine(path) or BUILT_IN_ENGINE
    return _source(name, engine, [editions.with_data_files(path, engine)], path.parent)


def _not_found(folder: Path, engine: Engine, search: DumpSearch) -> InputError:
    name = folder.name
    if search.given and engine == BENCHMARK_ENGINE:
        return InputError(
            f"{search.given} holds no dump of {name}; expected {name}_template/*.sql or {name}_full.sql. "
            "Give --dumps the folder or archive that holds it"
        )
    if not folder.is_dir():
        return InputError(
            f"database {name}: there is no folder {folder}; give the folder that holds it with --databases"
        )
    for other in ENGINES.values():
        if other is not engine and (
            editions.named_editions(folder, name, other) or editions.makers_edition(folder, other, insist=False)
        ):
            title, flag = other.dialect.title, other.dialect.name
            return InputError(f"{folder} holds only the {title} edition; use --engine {flag}")
    expected = f"a SQLite file, a .sql script, a pg_dump archive, or {name}_template on a server given with --dsn"
    if name not in BENCHMARK_DATABASES or not documentation_files(folder.parent, name)[-1].exists():
        return InputError(f"{folder} holds no data; expected {expected}")
    return InputError(
        f"{folder} holds no data. The PostgreSQL dumps of Lite and Full are a separate download: put it beside the "
        f"task file or name it with --dumps, without --engine sqlite. Otherwise expected {expected}"
    )
