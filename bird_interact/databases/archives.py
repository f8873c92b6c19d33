"""The benchmark's PostgreSQL dumps, which come apart from its databases' folders: in a folder, or still zipped."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bird_interact.core.errors import InputError
from bird_interact.datasets.files import check_file
from bird_interact.processes.paths import Scratch

MAX_UNPACKED_BYTES = 16 * 2**30
_MAX_DEPTH = 4


@dataclass(frozen=True)
class DumpSearch:
    given: Path | None = None
    task_folder: Path | None = None
    cleanup: ExitStack | None = None  # without it, archives are not opened


def dump_search(dumps: Path | None, tasks: Path | None, cleanup: ExitStack) -> DumpSearch:
    """What is unzipped lasts until `cleanup` closes."""
    return DumpSearch(dumps, tasks.parent if tasks else None, cleanup)


def _is_litter(parts: Iterable[str]) -> bool:
    return any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in parts)


def _holder(file: PurePosixPath, name: str) -> PurePosixPath | None:
    """The folder that holds this database's dump, if `file` is part of one."""
    if file.parent.name == f"{name}_template" and file.suffix == ".sql":
        return file.parent.parent
    names = [f"{name}{suffix}" for suffix in ("_full.sql", "_postgres.sql", ".sql", ".dump", ".backup")]
    return file.parent if file.name in names else None


def _only_holder(place: Path, files: Iterable[PurePosixPath], name: str) -> PurePosixPath | None:
    holders = sorted({holder for file in files if (holder := _holder(file, name)) is not None})
    if len(holders) > 1:
        raise InputError(
            f"{place} holds dumps of {name} in both {holders[0]} and {holders[1]}; name one folder with --dumps"
        )
    return holders[0] if holders else None


def _files_under(folder: Path) -> Iterator[PurePosixPath]:
    for parent, children, files in os.walk(folder, followlinks=True):
        inner = PurePosixPath(Path(parent).relative_to(folder))
        children[:] = [child for child in children if len(inner.parts) < _MAX_DEPTH and not _is_litter([child])]
        yield from (inner / file for file in files if not _is_litter([file]))


def _in_folder(folder: Path, name: str) -> Path | None:
    if folder.name == f"{name}_template":
        return folder.parent
    holder = _only_holder(folder, _files_under(folder), name)
    return None if holder is None else folder / holder


def _is_another_dump(inner: PurePosixPath, name: str) -> bool:
    top = inner.parts[0]
    return top.endswith(("_template", "_full.sql")) and top not in (f"{name}_template", f"{name}_full.sql")


def _in_zip(path: Path, name: str, cleanup: ExitStack) -> Path | None:
    check_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            listed = {PurePosixPath(item.filename.replace("\\", "/")): item for item in archive.infolist()}
            members = {file: item for file, item in listed.items() if not (item.is_dir() or _is_litter(file.parts))}
            if (holder := _only_holder(path, members, name)) is None:
                return None
            if unsafe := next((file for file in members if file.is_absolute() or ".." in file.parts), None):
                raise InputError(f"{path}: the entry {unsafe} leads out of the archive; download it again")
            wanted = {
                file: item
                for file, item in members.items()
                if holder in file.parents and not _is_another_dump(file.relative_to(holder), name)
            }
            if sum(item.file_size for item in wanted.values()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path}: {name} unpacks to over {MAX_UNPACKED_BYTES // 2**30} GB; unzip it yourself")
            scratch = Scratch()
            cleanup.callback(scratch.remove)
            target = scratch.path / path.name
            for file, item in wanted.items():
                (target / file).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(item) as packed, (target / file).open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            return target / holder
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"{path} cannot be unzipped ({error}); download it again, or unzip it yourself") from None


def _inside(place: Path, name: str, search: DumpSearch) -> Path | None:
    if place.is_dir():
        return _in_folder(place, name)
    return _in_zip(place, name, search.cleanup) if search.cleanup else None


def _zips(folder: Path) -> list[Path]:
    """One that is broken counts only if its name says that it holds dumps."""
    found = sorted(path for path in folder.glob("*.[zZ][iI][pP]") if not _is_litter([path.name]))
    return [path for path in found if "dump" in path.name.lower() or zipfile.is_zipfile(path)]


def given_dumps(name: str, search: DumpSearch) -> Path | None:
    """The folder, within --dumps, that holds this database's dump."""
    if not search.given:
        return None
    if not search.given.exists():
        raise InputError(f"--dumps {search.given}: no such folder or ZIP archive; check the path")
    places = [search.given, *(_zips(search.given) if search.given.is_dir() else ())]
    return next(filter(None, (_inside(place, name, search) for place in places)), None)


def dumps_nearby(root: Path, name: str, search: DumpSearch) -> Path | None:
    """The same, among what lies beside the databases or the task file. What is unzipped comes first."""
    for folder in dict.fromkeys(filter(None, (root, search.task_folder))):
        if (folder / f"{name}_full.sql").is_file() or (folder / f"{name}_template").is_dir():
            return folder
        unzipped = [path for path in sorted(folder.glob("*[dD][uU][mM][pP]*")) if path.is_dir()]
        holders = list(filter(None, (_in_folder(path, name) for path in unzipped)))
        if len(holders) > 1:
            raise InputError(f"both {holders[0]} and {holders[1]} hold a dump of {name}; name one with --dumps")
        if holders:
            return holders[0]
        if holder := next(filter(None, (_inside(path, name, search) for path in _zips(folder))), None):
            return holder
    return None
