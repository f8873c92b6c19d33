"""Comparing tables too large to read. The database hashes each row and adds the hashes up, in constant memory.

    SELECT count(*), sum(hash(id, state, round(price * 1000 + 0.211))), ... FROM sales

Only a number that the solution computes is rounded, one place past the task's precision. Noise in its last bit may
then tip one row in millions over an edge, so there are two sums with their edges apart, and one that agrees is enough.
A third is taken at the precision itself, and counts where the answer rounds more than the solution does.
"""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from bird_interact.core.dialect import Dialect
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.schema import Column, Table

_EDGES = (0.211, 0.677)


@dataclass(frozen=True)
class Hashed:
    """How a column goes into its row's hash."""

    column: Column
    # `apart`: the engine numbers it, so only its values count and not which row has which. `presence`: it varies.
    how: Literal["exact", "number", "apart", "presence"] = "exact"
    places: int = 2
    is_new: bool = False  # so no row has a value in it that must stay as it was
    may_vary: bool = False
    as_real: bool = False  # the other side's is of single precision
    is_open: bool = False  # only its values say which of the other side's it stands for


@dataclass(frozen=True)
class Digest:
    count: int
    rows: tuple[object, ...]
    unrounded: int  # how many numbers of old columns have more places than count
    apart: tuple[object, ...]
    columns: tuple[object, ...]  # of each that may vary, where they were asked for

    def difference(self, answer: "Digest") -> str | None:
        if self.count != answer.count:
            return f"expected {self.count:,} rows, got {answer.count:,}"
        agree = list(map(operator.eq, self.rows, answer.rows))
        rounds_more = answer.unrounded < self.unrounded or not answer.unrounded
        is_same = self.apart == answer.apart and (any(agree[: len(_EDGES)]) or (agree[-1] and rounds_more))
        return None if is_same else f"some of the {self.count:,} rows differ"


def _cell(hashed: Hashed, dialect: Dialect, edge: float, is_rounded: bool = False) -> str:
    name = hashed.column.sql_name
    if hashed.how == "presence":
        return f"{name} IS NULL"
    if hashed.how != "number":
        return name
    value = f"CAST({f'CAST({name} AS real)' if hashed.as_real else name} AS numeric)"
    if is_rounded:
        value = f"round({value}, {hashed.places})"
    return dialect.rows.if_number.format(column=name, value=f"round({value} * 1e{hashed.places + 1} + {edge})")


async def read_digest(
    session: Session, dialect: Dialect, table: Table, hashing: Sequence[Hashed], with_columns: bool
) -> Digest | Result:
    """A `Result` is the error."""

    def alone(columns: Iterable[Hashed]) -> list[str]:
        return [dialect.rows.digest([_cell(each, dialect, _EDGES[0], True)]) for each in columns]

    async def select(sums: list[str]) -> Result:
        return await session.run(f"SELECT {', '.join(sums)} FROM {table.sql_name}")

    together = [each for each in hashing if each.how != "apart" and not each.is_open]
    if len(unnamed := [each for each in hashing if each.how != "apart" and each.is_open]) > 1:
        if (found := await select(alone(unnamed))).error is not None:
            return found
        unnamed = [unnamed[at] for at in sorted(range(len(unnamed)), key=lambda at: str(found.rows[0][at]))]
    together += unnamed
    ways = [(_EDGES[0], False)]
    if any(each.how == "number" for each in together):
        ways += [(_EDGES[1], False), (_EDGES[0], True)]
    rows = [dialect.rows.digest([_cell(each, dialect, *way) for each in together] or ["0"]) for way in ways]
    apart = alone(each for each in hashing if each.how == "apart")
    columns = [dialect.rows.digest([each.column.sql_name]) for each in hashing if with_columns and each.may_vary]
    old_numbers = [each for each in together if each.how == "number" and not each.is_new]
    tests = [f"{_cell(each, dialect, _EDGES[0])} <> {_cell(each, dialect, _EDGES[0], True)}" for each in old_numbers]
    unrounded = " + ".join(["0", *(f"count(CASE WHEN {test} THEN 1 END)" for test in tests)])
    if (found := await select(["count(*)", unrounded, *rows, *apart, *columns])).error is not None:
        return found
    count, unrounded_count, *sums = found.rows[0]
    ends = len(rows), len(rows) + len(apart)
    return Digest(
        count, tuple(sums[: ends[0]]), unrounded_count, tuple(sums[ends[0] : ends[1]]), tuple(sums[ends[1] :])
    )
