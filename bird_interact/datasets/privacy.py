"""Keeping a copy of someone's data no more readable than the data itself."""

from collections.abc import Iterable
from pathlib import Path

from bird_interact.core.database import DataSource


def others_can_enter(folder: Path) -> bool:
    return all(part.stat().st_mode & 0o001 for part in (folder.resolve(), *folder.resolve().parents))


def others_can_read(file: Path) -> bool:
    return file.stat().st_mode & 0o044 == 0o044 and others_can_enter(file.resolve().parent)


def others_can_read_all(files: Iterable[Path]) -> bool:
    """Of those that exist."""
    return all(map(others_can_read, filter(Path.exists, files)))


def is_private(source: DataSource) -> bool:
    """Whether it is closed to some user of this machine. A database on a server is."""
    return not source.files or not all(map(others_can_read, [*source.files, *dict(source.included).values()]))


def is_closed(path: Path) -> bool:
    return not path.stat().st_mode & 0o077


def close_to_others(*paths: Path) -> None:
    for path in paths:
        if not is_closed(path):
            path.chmod(path.stat().st_mode & ~0o077)


def close_package(folder: Path, sources: Iterable[DataSource]) -> None:
    """Files further down keep their modes, as the users of an image that is built from them must read them."""
    if any(map(is_private, sources)):
        close_to_others(folder, *folder.iterdir())
