"""A sample of each table, with the rules that its rows keep, declared or not."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from bird_interact.core.schema import Table
from bird_interact.core.twin import Cell, StoredRow
from bird_interact.profiling.domains import Domain, same
from bird_interact.sql.lineage import ColumnRef

Columns = tuple[int, ...]  # positions in a sampled table's rows
Key = tuple[Cell, ...]

ENOUGH_ROWS = 20  # with fewer, a pattern among columns is likely to be chance
ENOUGH_TO_BE_UNIQUE = 8
_LOOKED_AT = 400
_ODDS_AGAINST_CHANCE = 1_000
_CENT = Decimal("0.01")


def key_of(row: Sequence[Cell], columns: Columns) -> Key:
    return (same(row[columns[0]]),) if len(columns) == 1 else tuple([same(row[at]) for at in columns])


class TableSample:
    def __init__(self, table: Table, rows: list[StoredRow], count: int, is_text: bool) -> None:
        self.table, self.name, self.rows, self.count = table, table.sql_name, rows, count
        self.columns = [column for column in table.columns if not column.generated]
        self.is_whole = len(rows) == count
        self.positions = {column.name: at for at, column in enumerate(self.columns)}
        declared = [self.at(key) for key in (table.primary_key, *table.unique_keys)]
        self.declared_keys = list(dict.fromkeys(key for key in declared if key))
        self.domains = [
            Domain(column, [row[at] for row in rows], is_text, (at,) in self.declared_keys)
            for at, column in enumerate(self.columns)
        ]
        self._indexes: dict[Columns, dict[Key, StoredRow]] = {}

    def at(self, names: Sequence[str]) -> Columns:
        """Empty if one of them is not stored."""
        return tuple(self.positions[name] for name in names) if set(names) <= set(self.positions) else ()

    def by(self, columns: Columns) -> dict[Key, StoredRow]:
        """The first row of the sample for each value of these columns."""
        if columns not in self._indexes:
            self._indexes[columns] = {key_of(row, columns): row for row in reversed(self.rows)}
        return self._indexes[columns]

    def is_unique(self, columns: Columns) -> bool:
        if len(columns) == 1:
            return self.domains[columns[0]].is_unique
        return columns in self.declared_keys or len(self.by(columns)) == len(self.rows)

    def is_constrained(self, columns: Columns) -> bool:
        """Whether the schema may refuse two rows that agree in these."""
        return columns in self.declared_keys or any(text.startswith("EXCLUDE") for text in self.table.constraints)

    @cached_property
    def order(self) -> dict[StoredRow, int]:
        return {row: number for number, row in enumerate(self.rows)}

    @cached_property
    def followers(self) -> dict[int, Columns]:
        """For a column, those that its value settles, as a postcode settles a city."""
        rows, found = self.rows[:: 1 + len(self.rows) // _LOOKED_AT], {}
        for leader in range(len(self.columns)):
            firsts = {row[leader]: row for row in reversed(rows)}
            if len(firsts) > 1 and len(rows) - len(firsts) >= max(ENOUGH_ROWS // 2, len(rows) // 4):
                found[leader] = tuple(
                    at
                    for at, domain in enumerate(self.domains)
                    if at != leader and len(domain.seen) > 1 and all(row[at] == firsts[row[leader]][at] for row in rows)
                )
        return found

    @cached_property
    def dependent(self) -> frozenset[int]:
        """The columns that settle others, and those others."""
        return frozenset(at for leader, others in self.followers.items() if others for at in (leader, *others))

    @cached_property
    def gaps(self) -> list["Gap"]:
        """Columns that are NULL together, or with some classes, in too many rows for chance."""
        alike: dict[frozenset[int], list[int]] = defaultdict(list)
        for at in (at for at, domain in enumerate(self.domains) if domain.has_nulls):
            alike[frozenset(number for number, row in enumerate(self.rows) if row[at] is None)].append(at)
        found = []
        for blank, columns in alike.items():
            ways = math.comb(len(self.rows), len(blank)) if len(blank) > 1 else 0
            if by_class := next(self._classes_of(blank, ways), None):
                found.append(Gap(tuple(columns), *by_class))
            elif len(columns) > 1 and ways >= _ODDS_AGAINST_CHANCE:
                found.append(Gap(tuple(columns)))
        return found

    def _classes_of(self, numbers: frozenset[int], ways: int) -> Iterator[tuple[int, frozenset[Cell]]]:
        """Each column of which some values pick just these rows. It may change without any other."""
        tied = self.dependent.union(*self.declared_keys, *(self.at(key.columns) for key in self.table.foreign_keys))
        for at, domain in enumerate(self.domains):
            is_free = domain.is_fixed and not domain.has_nulls and at not in tied
            if is_free and ways >= _ODDS_AGAINST_CHANCE * 2 ** len(domain.seen):
                classes = frozenset(self.rows[number][at] for number in numbers)
                if sum(row[at] in classes for row in self.rows) == len(numbers):
                    yield at, classes

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Pairs of dates of which the first is never after the second."""
        days = [at for at, domain in enumerate(self.domains) if domain.shape == "day"]
        pairs = itertools.permutations(days, 2)
        return [pair for pair in pairs if all(is_in_order(row, *pair) for row in self.rows[:_LOOKED_AT])]

    def never_meet(self, first: int, last: int) -> bool:
        """Of a span: it has some length in every row that has it."""
        pairs = [(row[first], row[last]) for row in self.rows if None not in (row[first], row[last])]
        return bool(pairs) and all(start != end for start, end in pairs)

    @cached_property
    def totals(self) -> list["Total"]:
        """Columns that are the sum or the product of two others."""
        some = self.rows[:: 1 + len(self.rows) // 40]
        numeric = [
            at
            for at, domain in enumerate(self.domains)
            if domain.shape == "number" and len({row[at] for row in some}) > 1
        ]
        rows = [{at: self.domains[at].number(row[at]) for at in numeric[:30]} for row in some]
        candidates = (
            Total(whole, parts, is_product)
            for whole in numeric[:30]
            if len({row[whole] for row in some}) > 4 and (whole,) not in self.declared_keys
            for parts in itertools.combinations(numeric[:30], 2)
            for is_product in (False, True)
            if whole not in parts
        )
        return [total for total in candidates if all(total.holds(row, self.domains[total.whole].step) for row in rows)]


def is_in_order(row: Sequence[Cell], first: int, last: int) -> bool:
    return row[first] is None or row[last] is None or str(row[first]) <= str(row[last])


@dataclass(frozen=True)
class Gap:
    """Columns that are NULL in the same rows: a trip's end and fare, or the day of a payment whose state is "open"."""

    columns: Columns
    state: int | None = None
    blank_states: frozenset[Cell] = frozenset()

    def holds(self, row: Sequence[Cell]) -> bool:
        are_blank = {row[at] is None for at in self.columns}
        return len(are_blank if self.state is None else are_blank | {row[self.state] in self.blank_states}) == 1


@dataclass(frozen=True)
class Total:
    whole: int
    parts: tuple[int, int]
    is_product: bool

    def of(self, first: Decimal, second: Decimal) -> Decimal:
        return first * second if self.is_product else first + second

    def holds(self, row: dict[int, Decimal | None], step: Decimal) -> bool:
        whole, first, second = row[self.whole], row[self.parts[0]], row[self.parts[1]]
        return (
            not (whole is None or first is None or second is None)
            and abs(whole - self.of(first, second)) <= min(step, _CENT) / 2
        )


@dataclass(frozen=True, eq=False)
class Link:
    """A reference from the rows of one table to those of another."""

    child: TableSample
    columns: Columns
    parent: TableSample
    targets: Columns
    is_pairing: bool = False  # every parent has exactly one child


class Inclusion(NamedTuple):
    """Every row of `table` has a partner in `other`, unless one of its `columns` is NULL."""

    table: TableSample
    columns: Columns
    other: TableSample
    targets: Columns


@dataclass
class Sample:
    """Real rows, and how they hang together. `relatives` are fetched only because other rows lead to them."""

    tables: dict[str, TableSample]
    links: list[Link] = field(default_factory=list)
    relatives: dict[tuple[str, Columns], dict[Key, StoredRow | None]] = field(default_factory=dict)  # None: no such row

    inclusions: dict[Inclusion, bool] = field(default_factory=dict)  # those that the database has been asked about

    def copy(self) -> "Sample":
        relatives = {name: dict(rows) for name, rows in self.relatives.items()}
        return Sample(self.tables, list(self.links), relatives, self.inclusions)

    def column(self, place: ColumnRef) -> tuple[TableSample, int] | None:
        """None unless it is stored."""
        sampled = self.tables.get(place[0])
        return (sampled, sampled.positions[place[1]]) if sampled and place[1] in sampled.positions else None

    def key_columns(self, sampled: TableSample) -> set[int]:
        """Those that name a row, of this table or of another."""
        keys = [sampled.at(sampled.table.primary_key)] + [link.columns for link in self.links if link.child is sampled]
        return set().union(*keys, *(link.targets for link in self.links if link.parent is sampled))

    def knows(self, sampled: TableSample, columns: Columns, key: Key) -> bool:
        """Whether it is known if the database has a row with this key."""
        return sampled.is_whole or key in sampled.by(columns) or key in self.relatives.get((sampled.name, columns), ())

    def row(self, sampled: TableSample, columns: Columns, key: Key) -> StoredRow | None:
        return sampled.by(columns).get(key) or self.relatives.get((sampled.name, columns), {}).get(key)

    def ties(self, sampled: TableSample) -> list[tuple[Columns, TableSample, Columns]]:
        """From a row's columns to the one row in another table that must be there with it."""
        upward = [(link.columns, link.parent, link.targets) for link in self.links if link.child is sampled]
        return upward + [
            (link.targets, link.child, link.columns)
            for link in self.links
            if link.parent is sampled and link.is_pairing
        ]
