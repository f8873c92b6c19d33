"""Real rows with all their relatives, so that whatever was worked out from one table into another still holds.

    invoices.total = (SELECT sum(price) FROM lines WHERE lines.invoice = invoices.id)

Nobody need know that formula. It holds wherever an invoice comes with all its lines, and each line with its invoice.
"""

import asyncio
import difflib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from bird_interact.core.twin import Cell, StoredRow
from bird_interact.profiling.domains import Domain, same
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.table_sample import Columns, Key, TableSample, key_of
from bird_interact.sql.rows import listed

Member = tuple[TableSample, StoredRow, int]  # the number tells rows apart that are alike

MOST_ROWS = 3_000
_MOST_NEEDS = 100_000
_WIDTHS = (10, 7, 4)  # of a day, a month and a year
_SHARED_OF_SAMPLES = 0.1  # two samples of the same values need not overlap much


class Tie(NamedTuple):
    """With a row of `table` come all the rows of `other` that have its values."""

    table: TableSample
    columns: Columns
    other: TableSample
    targets: Columns
    width: int = 0  # only so many letters count, as of a month in a date

    def reversed(self) -> "Tie":
        return Tie(self.other, self.targets, self.table, self.columns, self.width)


def _key(row: StoredRow, columns: Columns, width: int) -> Key:
    key = key_of(row, columns)
    return (str(key[0])[:width],) if width and key[0] is not None else key


async def gather(sampler: Sampler, starts: Sequence[Member], ties: Sequence[Tie]) -> dict[Member, list[Member]] | None:
    """These rows and their relatives, each with those that it needs. None if they are too many."""
    needs: dict[Member, list[Member]] = {member: [] for member in starts}
    newest = list(needs)
    while newest:
        found: dict[Member, list[Member]] = {}
        for tie in ties:
            keys = {member: _key(member[1], tie.columns, tie.width) for member in newest if member[0] is tie.table}
            partners = await _partners(sampler, tie, [key for key in dict.fromkeys(keys.values()) if None not in key])
            if partners is None:
                return None
            if sum(len(partners.get(key, ())) for key in keys.values()) > _MOST_NEEDS:
                return None
            for member, key in keys.items():
                needs[member] += partners.get(key, ())
            for key in dict.fromkeys(keys.values()):
                found |= {member: [] for member in partners.get(key, ()) if member not in needs}
        needs |= found
        newest = list(found)
        if len(needs) > MOST_ROWS or sum(map(len, needs.values())) > _MOST_NEEDS:
            return None
    return needs


async def _partners(sampler: Sampler, tie: Tie, keys: list[Key]) -> dict[Key, list[Member]] | None:
    rows: list[StoredRow] | None
    if not keys:
        return {}
    if tie.other.is_whole:
        await asyncio.sleep(0)
        return _by_key(tie.other, tie.targets, tie.width)
    if tie.width:
        start = f"substr(CAST({tie.other.columns[tie.targets[0]].sql_name} AS text), 1, {tie.width})"
        rows = await sampler.select(
            tie.other.table, f"WHERE {start} IN {listed(key[0] for key in keys)}", MOST_ROWS + 1
        )
    else:
        rows = await sampler.having(tie.other, tie.targets, keys, MOST_ROWS + 1)
    return None if rows is None or len(rows) > MOST_ROWS else _grouped(tie.other, rows, tie.targets, tie.width)


@lru_cache(maxsize=256)
def _by_key(sampled: TableSample, columns: Columns, width: int) -> dict[Key, list[Member]]:
    return _grouped(sampled, sampled.rows, columns, width)


def _grouped(sampled: TableSample, rows: list[StoredRow], columns: Columns, width: int) -> dict[Key, list[Member]]:
    groups: dict[Key, list[Member]] = {}
    alike: Counter[StoredRow] = Counter()
    for row in rows:
        if None not in (key := _key(row, columns, width)):
            groups.setdefault(key, []).append((sampled, row, alike[row]))
            alike[row] += 1
    return groups


def _values(domain: Domain, width: int) -> set[Cell]:
    return {str(same(cell))[:width] for cell in domain.seen} if width else set(map(same, domain.seen))


def likely_ties(table: TableSample, others: Sequence[TableSample]) -> list[tuple[float, Tie]]:
    """How it may have been made from one of the others, or that from it, with a score. A wrong guess does no harm."""
    found = []
    for width in (0, *_WIDTHS):
        columns = {
            sampled: [(at, domain, _values(domain, width)) for at, domain in enumerate(sampled.domains)]
            for sampled in (table, *others)
        }
        for other in others:
            least = 1 if table.is_whole and other.is_whole else _SHARED_OF_SAMPLES
            for at, domain, values in columns[table]:
                for target, its_domain, its_values in columns[other]:
                    if bool(width) != ("day" in (domain.shape, its_domain.shape)):
                        continue
                    shared = len(values & its_values)
                    if shared > 1 and shared >= least * min(len(values), len(its_values)):
                        names = difflib.SequenceMatcher(None, domain.column.name, its_domain.column.name).ratio()
                        score = shared**2 / len(values | its_values) + names / 2
                        found.append((score, Tie(table, (at,), other, (target,), width)))
    return sorted(found, key=lambda pair: -pair[0])
