"""A clear error where the package of an extra is missing or too old."""

from importlib import metadata

from packaging.version import Version

from bird_interact.core.errors import SetupError


def require(package: str, oldest: str, extra: str) -> None:
    cure = f"in the clone of bird-interact, run: pip install '.[{extra}]'"
    try:
        installed = metadata.version(package)
    except metadata.PackageNotFoundError:
        raise SetupError(f"{package} is not installed; {cure}") from None
    if Version(installed).release < Version(oldest).release:
        raise SetupError(f"{package} {installed} is too old, as {oldest} or later is needed; {cure}")
