"""What a database's script is read into, whichever engine's shell it is written for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from bird_interact.core.errors import InputError

MAX_INCLUDE_DEPTH = 16
MAX_INCLUDES = 10_000


class Reference(NamedTuple):
    """One file naming another."""

    by: Path
    name: str
    beside: bool = False  # relative to the file that names it, and not to the first script


# Finds and reads the file that is named. Raises ValueError or OSError where it may not be read.
Follow = Callable[[Reference], tuple[Path, bytes]]


@dataclass(frozen=True)
class Step:
    sql: str
    path: Path
    line: int
    data: str | bytes | None = None  # the rows of a COPY
    kind: Literal["sql", "connect", "database_setting", "import"] = "sql"
    rows: tuple[list[str], ...] = ()  # the rows of an .import, whose `sql` is the table's name
    row_at: int = 0  # for an INSERT of one row of constants: where in `sql` that row starts

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"


class Includes:
    """Follows references, within limits."""

    def __init__(self, follow: Follow) -> None:
        self._follow, self._count = follow, 0

    def open(self, reference: Reference, depth: int = 0) -> tuple[Path, bytes]:
        self._count += 1
        if depth >= MAX_INCLUDE_DEPTH:
            raise ValueError(f"files include each other more than {MAX_INCLUDE_DEPTH} deep; remove the loop")
        if self._count > MAX_INCLUDES:
            raise ValueError(f"more than {MAX_INCLUDES:,} files are included; join them")
        return self._follow(reference)


def as_text(raw: bytes) -> str:
    """A script's bytes for the lexer. `as_bytes` gives them back unchanged, for the engine to decode."""
    if b"\0" in raw:
        raise ValueError("it holds NUL bytes, as UTF-16 does; if it is text, save it as UTF-8")
    return raw.decode("utf-8-sig", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def refusal(path: Path, line: int, problem: object) -> InputError:
    return InputError(f"{path}, line {line}: {problem}")


def line_end(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)
