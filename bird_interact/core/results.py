"""The outcome of running SQL, and how an agent sees it."""

import marshal
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from types import NoneType
from typing import Any, Literal, NamedTuple

from bird_interact.core.text import shorten, valid_unicode

Row = tuple[Any, ...]

KEPT_NOTICES = 50  # the last ones, as psycopg2 keeps them
SHOWN_ROWS = 100
SHOWN_CELL_CHARACTERS = 100
SHOWN_WORDS = 500
_SHOWN_CHARACTERS = 60_000
_ERROR_CHARACTERS = 2_000
_INVALID_BYTE = re.compile("[\udc80-\udcff]")  # as surrogateescape keeps it


class RawColumn(NamedTuple):
    """A column's cells as they came. `float` takes those of a number, and `decode` gives their value."""

    kind: Literal["text", "integer", "float", "decimal", "other"]
    cells: Sequence[Any]
    decode: Callable[[Any], Any] = lambda cell: cell


_KINDS: dict[frozenset[type], Literal["text", "integer", "float"]] = {
    frozenset({str}): "text",
    frozenset({int}): "integer",
    frozenset({float}): "float",
    frozenset({int, float}): "float",
}


class PackedRows(Sequence[Row]):
    """Rows as marshalled batches. Millions of objects would be slow to build, send and collect, and few are needed."""

    def __init__(self, batches: list[bytes], length: int) -> None:
        self._batches, self._length = batches, length
        self.derived: dict[Hashable, Any] = {}  # what has been worked out from them, for rows that are compared often

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"derived": {}}

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        return self._unpacked()

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def _unpacked(self) -> Iterator[Row]:
        return chain.from_iterable(map(marshal.loads, self._batches))

    def _unpacked_columns(self) -> Iterator[tuple[Any, ...]]:
        return zip(*self._unpacked(), strict=True)

    def by_column(self) -> list[RawColumn]:
        columns = []
        for cells in self._unpacked_columns():
            kind = _KINDS.get(frozenset(map(type, cells)) - {NoneType})
            # With their types, as Python takes a large integer for a float that a grader may not.
            columns.append(RawColumn(kind or "other", cells if kind else [(type(cell), cell) for cell in cells]))
        return columns

    def to_show(self) -> Iterator[Row]:
        """The rows, of which only the start of each cell need be right."""
        return iter(self)


@dataclass(slots=True)
class Result:
    """The last statement's rows, or the error that the SQL itself caused."""

    columns: tuple[str, ...] | None = None  # None when the statement returns no table
    rows: Sequence[Row] = ()
    truncated: bool = False
    affected: int = -1
    padded: frozenset[int] = frozenset()  # columns of type CHAR(n)
    reals: frozenset[int] = frozenset()  # columns of single precision
    size: int = 0  # bytes in the kept rows
    fingerprint: bytes | None = None  # if two results have the same one, they have the same types and bytes
    error: str | None = None
    timed_out: bool = False
    is_too_large: bool = False
    seconds: float = field(default=0, compare=False)  # that it ran, where several share one command
    # What a driver would tell a test case besides.
    column_facts: tuple[tuple[int, ...], ...] = ()  # each column's type, size, modifier, table and place in that table
    status: str | None = None  # such as "INSERT 0 1"
    diagnostics: Mapping[str, str | int] | None = None  # the engine's own account of the error
    notices: tuple[str, ...] = ()
    transaction: Literal["idle", "open", "failed"] = "idle"  # known after `commit=False` only

    @classmethod
    def failure(cls, message: str, diagnostics: Mapping[str, str | int] | None = None) -> "Result":
        return cls(error=shorten(valid_unicode(message.strip()), _ERROR_CHARACTERS), diagnostics=diagnostics)

    @classmethod
    def timeout(cls, seconds: float) -> "Result":
        return cls(error=f"the statement was stopped after {seconds:g} seconds", timed_out=True)

    @classmethod
    def too_large(cls, limit: str) -> "Result":
        return cls(error=f"the result is larger than {limit}", is_too_large=True)


def unsendable(sql: str) -> Result | None:
    """The error for text that no engine can be handed."""
    return Result.failure("SQL cannot hold a NUL character") if "\0" in sql else None


NO_STATEMENT = "the text holds no SQL statement"


def show_cell(value: Any) -> str:
    if isinstance(value, bytes):
        value = "\\x" + value[:SHOWN_CELL_CHARACTERS].hex()
    try:
        text = str(value)
    except RecursionError:
        text = "(nested too deeply)"
    return valid_unicode(_INVALID_BYTE.sub("\ufffd", text[:SHOWN_CELL_CHARACTERS])).replace("\0", "\\0")


def show_table(result: Result) -> tuple[str, bool]:
    """The first rows as text, and whether there is more."""
    header = " | ".join(map(show_cell, result.columns or ()))
    lines = [header, "-" * min(len(header), 200)]
    rows = result.rows.to_show() if isinstance(result.rows, PackedRows) else result.rows
    characters = 0
    for row in islice(rows, SHOWN_ROWS):
        lines.append(" | ".join(map(show_cell, row)))
        characters += len(lines[-1])
        if characters > 2 * _SHOWN_CHARACTERS:
            break
    whole = "\n".join(lines)
    head = re.match(rf"(?:\s*+\S++){{0,{SHOWN_WORDS}}}", whole)
    text = head.group()[:_SHOWN_CHARACTERS] if head else whole
    return text, result.truncated or len(result.rows) > SHOWN_ROWS or bool(whole[len(text) :].strip())
