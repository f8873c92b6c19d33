"""The files that a database's scripts name. They must lie inside the dump's own folder."""

import os
import re
from pathlib import Path

from bird_interact.core.dump import Reference
from bird_interact.datasets.files import check_file
from bird_interact.engines.engine import Engine
from bird_interact.engines.registry import engine_of_binary

# Reading a script statement by statement is slow, and most name no file.
_MAY_NAME_A_FILE = re.compile(rb"\\(?:i|copy\s)|from\s*(?:'|:)|\.(?:read|import)\s", re.IGNORECASE)


def _resolve(reference: Reference, first: Path, folder: Path) -> Path:
    bases = [reference.by.parent] if reference.beside else [first.parent, folder, reference.by.parent]
    options = [Path(os.path.realpath(base / reference.name)) for base in bases]
    inside = [path for path in options if path.is_relative_to(folder.resolve())]
    if not inside:
        raise ValueError(f"{reference.name} is outside {folder}; move it there, and name it by a relative path")
    for path in inside:
        if path.is_file():
            return path
    raise ValueError(f"there is no file {reference.name} in {folder}; put it there")


def included_by(script: Path, folder: Path, engine: Engine) -> dict[Reference, Path]:
    found: dict[Reference, Path] = {}

    def follow(reference: Reference) -> tuple[Path, bytes]:
        found[reference] = path = _resolve(reference, script, folder)
        check_file(path)
        return path, path.read_bytes()

    if not engine_of_binary(check_file(script)):
        raw = script.read_bytes()
        if _MAY_NAME_A_FILE.search(raw):
            engine.read_script(script, raw, follow)
    return found
