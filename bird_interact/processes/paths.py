"""Where files are kept: a cache that outlives runs, and scratch folders that do not."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from bird_interact.core.errors import SetupError
from bird_interact.datasets.privacy import close_to_others, others_can_enter

_SCRATCH_PREFIX = "bird-interact-"
_LOCK_NAME = "bird-interact.lock"
_LONGEST_SOCKET_FOLDER = 50  # a Unix socket's whole path must fit in about 100 bytes


def cache_folder() -> Path:
    folder = Path(os.environ.get("BIRD_INTERACT_CACHE") or user_cache_path("bird-interact")).absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(
            f"cannot make {folder} ({error.strerror}); set BIRD_INTERACT_CACHE to another folder"
        ) from None
    return folder


def private_part(name: str) -> Path:
    """The cache may be a folder that the user shares, so each part that holds their data is closed by itself."""
    part = cache_folder() / name
    with contextlib.suppress(OSError):  # it is not there yet
        close_to_others(part)
    return part


def twins_folder() -> Path:
    return private_part("twins")


def try_lock(path: Path, mode: int = 0o600) -> int | None:
    """A descriptor that holds the lock until it is closed or its process dies, or None if another holds it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, mode)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class Scratch:
    """A private temporary folder. Its lock tells `clean` whether its owner still lives."""

    def __init__(self, for_socket: bool = False) -> None:
        parent = Path(tempfile.gettempdir())
        if for_socket and (len(bytes(parent)) > _LONGEST_SOCKET_FOLDER or not others_can_enter(parent)):
            parent = Path("/tmp")
        self.path = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent))
        self._lock = try_lock(self.path / "new.lock")
        (self.path / "new.lock").rename(self.path / _LOCK_NAME)  # never visible unlocked

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def remove_dead_scratch() -> list[str]:
    removed = []
    for parent in {Path(tempfile.gettempdir()), Path("/tmp")}:
        for lock in parent.glob(f"{_SCRATCH_PREFIX}*/{_LOCK_NAME}"):
            try:
                ours = lock.lstat().st_uid == os.geteuid() and not lock.parent.is_symlink()
                descriptor = try_lock(lock) if ours else None
            except OSError:  # it has just gone, or belongs to someone else
                continue
            if descriptor is not None:
                shutil.rmtree(lock.parent, ignore_errors=True)
                os.close(descriptor)
                removed.append(str(lock.parent))
    return removed
