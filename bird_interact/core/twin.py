"""A twin: a small database with the schema of a real one, and other rows."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

# As SQLite stores it, or as PostgreSQL writes it in text.
Cell = str | int | float | bytes | None
StoredRow = tuple[Cell, ...]

TWIN_RESULT_ROWS = 5_000  # a longer result on a twin is cut


@dataclass(frozen=True)
class TwinTable:
    """Its names are ready to go into SQL."""

    name: str
    columns: tuple[str, ...]
    rows: tuple[StoredRow, ...]


@dataclass(frozen=True)
class Twin:
    """A table that is not listed is empty. Tables come after those that they refer to, where that is possible."""

    tables: tuple[TwinTable, ...]
    backwards: bool = False  # the engine meets its rows in the opposite order

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(ascii((self.tables, self.backwards)).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.digest)
