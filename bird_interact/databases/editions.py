"""Which files of a folder are a database's edition for an engine."""

import re
from pathlib import Path

from bird_interact.core.dump import as_text
from bird_interact.core.errors import InputError
from bird_interact.databases.includes import included_by
from bird_interact.datasets.files import check_file
from bird_interact.engines.engine import Engine
from bird_interact.engines.registry import BENCHMARK_ENGINE, ENGINES, engine_of_binary, written_for
from bird_interact.sql.survey import ScriptSurvey

_OTHER_ENGINES = re.compile(r"mysql|mariadb|oracle|sql_?server|mssql|db2", re.IGNORECASE)
_SAMPLE_BYTES = 8 * 2**20


def _text(path: Path, limit: int = -1) -> str:
    if engine_of_binary(check_file(path)):
        return ""
    with path.open("rb") as file:
        try:
            return as_text(file.read(limit))
        except ValueError as error:  # it may hold the rows, so it cannot be passed over
            raise InputError(f"{path}: {error}") from None


def script_engine(path: Path) -> Engine | None:
    return engine_of_binary(check_file(path)) or written_for(_text(path, _SAMPLE_BYTES))


def _files(folder: Path, *suffixes: str) -> list[Path]:
    found = (path for path in folder.glob("*") if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted(path for path in found if path.is_file())


def _present(options: list[list[Path]]) -> list[list[Path]]:
    return [files for files in options if files and files[0].is_file()]


def named_editions(folder: Path, name: str, engine: Engine) -> list[list[Path]]:
    """Those under the benchmark's names, best first. `<db>.sql`, which may be for either engine, is not among them."""
    named = [folder / pattern.format(name=name) for pattern in engine.benchmark_names]
    options = [[path] for path in named]
    if engine.per_table_folder:
        scripts = _files(folder / engine.per_table_folder.format(name=name), ".sql")
        options.append([path for path in scripts if path not in named])  # a whole dump repeats those beside it
    return _present(options)


def published_editions(folder: Path, name: str) -> list[list[Path]]:
    """In a folder that holds the dumps of many databases."""
    others = [[folder / f"{name}{suffix}"] for suffix in ("_full.sql", ".sql", *BENCHMARK_ENGINE.binary_suffixes)]
    return named_editions(folder, name, BENCHMARK_ENGINE) + _present(others)


def without_included(scripts: list[Path], folder: Path, engine: Engine) -> list[Path]:
    """A script that another includes must not run a second time."""
    if len(scripts) < 2:
        return scripts
    included = {path for script in scripts for path in included_by(script, folder, engine).values()}
    return [script for script in scripts if script.resolve() not in included]


def _scripts_for(folder: Path, engine: Engine, insist: bool) -> list[Path]:
    def engine_of(path: Path) -> Engine | str | None:
        label = path.stem.lower()
        for name, named in ENGINES.items():
            if name in label:
                return named
        return "other" if _OTHER_ENGINES.search(label) else script_engine(path)

    engines = {path: engine_of(path) for path in _files(folder, ".sql") if path.stat().st_size}
    if engine not in engines.values() and not insist:
        return []
    return without_included([path for path, found in engines.items() if found in (engine, None)], folder, engine)


def _ambiguous(files: list[Path], engine: Engine) -> InputError:
    folder = files[0].parent
    wanted = engine.clear_name.format(name=folder.name, suffix=files[0].suffix)
    return InputError(
        f"{folder}: cannot tell which of {', '.join(file.name for file in files)} to load; "
        f"move the others away, or name the right one {wanted}"
    )


def _as_parts(scripts: list[Path], engine: Engine) -> list[Path]:
    """Scripts that together make one database, the schema first."""
    if len(scripts) < 2:
        return scripts
    surveys = {path: ScriptSurvey(_text(path)) for path in scripts}
    made = [table for survey in surveys.values() for table in survey.makes]
    filled = [table for survey in surveys.values() for table in survey.fills]
    repeats = len(set(made)) < len(made) or len(set(filled)) < len(filled)
    if repeats or any(survey.only_empties for survey in surveys.values()):
        raise _ambiguous(scripts, engine)
    return sorted(scripts, key=lambda path: (not surveys[path].makes, not surveys[path].fills))


def with_data_files(script: Path, engine: Engine) -> list[Path]:
    """A script that holds no rows, and those beside it that fill its tables."""
    others = [path for path in _files(script.parent, ".sql") if path != script]
    if not others:
        return [script]
    included = included_by(script, script.parent, engine).values()
    schema = ScriptSurvey(
        "\n".join(_text(path) for path in [script, *included] if path == script or path.suffix == ".sql")
    )
    if schema.fills:
        return [script]
    surveys = {path: ScriptSurvey(_text(path)) for path in _scripts_for(script.parent, engine, insist=True)}
    if script not in surveys:
        return [script]
    # One that makes the same tables is another edition, not the rows of this one.
    data = [path for path, other in surveys.items() if other.fills & schema.makes and not other.makes & schema.makes]
    return [script, *(path for path in _as_parts([script, *data], engine) if path != script)]


def makers_edition(folder: Path, engine: Engine, insist: bool) -> list[Path]:
    """Files under any name. With `insist`, scripts that would do for either engine count too."""
    whole = [path for path in _files(folder, *engine.binary_suffixes) if engine_of_binary(check_file(path)) is engine]
    if len(whole) > 1:
        raise _ambiguous(whole, engine)
    return whole or _as_parts(_scripts_for(folder, engine, insist), engine)
