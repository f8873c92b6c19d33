"""Filling a package's folder with what it needs of this project and of a database."""

import importlib.metadata
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import jinja2
from packaging.requirements import Requirement

from bird_interact.core.database import DataSource
from bird_interact.datasets.documentation import documentation_files
from bird_interact.datasets.files import check_file
from bird_interact.engines.registry import BENCHMARK_ENGINE, ENGINES

_NOT_CODE = shutil.ignore_patterns("__pycache__", "example_data")
# They make scripts and settings, not HTML, so nothing is escaped.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)


def is_inside(path: Path, root: Path) -> bool:
    """Wherever its links lead."""
    return Path(os.path.realpath(path)).is_relative_to(root.resolve())


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    if text.startswith("#!"):
        path.chmod(0o755)


def template(name: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.jinja").render(values)


def system_packages(sources: Iterable[DataSource]) -> str:
    """What an image must install to run these databases."""
    return " ".join(sorted({name for source in sources for name in ENGINES[source.engine].debian_packages}))


def link_tree(source: Path, target: Path) -> None:
    """For our own copies that hundreds of packages repeat."""

    def link(file: str, copy: str) -> None:
        try:
            os.link(file, copy)
        except OSError:
            shutil.copy(file, copy)

    shutil.copytree(source, target, copy_function=link, dirs_exist_ok=True)


def copy_database(source: DataSource, root: Path, target: Path) -> None:
    folder = target / source.name
    folder.mkdir(parents=True, exist_ok=True)
    files = list(filter(Path.exists, documentation_files(root, source.name)))
    is_archive = any(check_file(file).startswith(BENCHMARK_ENGINE.binary_headers) for file in source.files)
    stands_alone = not source.included and not is_archive
    if stands_alone and all(file.is_relative_to(root / source.name) for file in source.files):
        files += source.files
    else:
        ENGINES[source.engine].write_edition(source, folder)
    for file in files:
        (target / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / file.relative_to(root))


def copy_this_project(target: Path) -> None:
    """It is on no package index, so a package that needs it carries it."""
    shutil.copytree(Path(__file__).parents[1], target / "bird_interact", ignore=_NOT_CODE)


def requirements_of(name: str, extras: Iterable[str] = ()) -> list[Requirement]:
    wanted = []
    for requirement in map(Requirement, importlib.metadata.requires(name) or ()):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            requirement.marker = None
            wanted.append(requirement)
    return wanted


def copy_installed(requirements: Iterable[Requirement], target: Path) -> None:
    """These distributions and their dependencies, as installed here."""
    for requirement in requirements:
        for file in importlib.metadata.files(requirement.name) or ():
            if ".." not in file.parts and file.suffix != ".pyc" and not (target / file).exists():
                (target / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file.locate(), target / file)
        copy_installed(requirements_of(requirement.name, requirement.extras), target)
