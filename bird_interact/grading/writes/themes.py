"""The values of one scenario. All its columns and arguments draw from the same few, so they often meet exactly.

With the number 250, a stock is 250, an order asks for 250 or 251, and four orders add up to a limit of 1,000.
No I/O here.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from random import Random

from bird_interact.core.schema import NUMERIC, Column, ColumnKind, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.probes import OF_CAPITALS, texts_for, without_messages
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.profiling.domains import Domain, day_of
from bird_interact.sql.constants import as_number, constants_in
from bird_interact.sql.lexer import mentions, words

_MOST_CLASSES, _LARGEST_NUMBER, _LONGEST_SPAN = 12, 10**8, 400
_MOST_OWN, _LARGEST_OWN_NUMBER = 12, Decimal(30_000)  # of the constants that only the answer has
_SCALING = re.compile(r"/(?!\*)|\d\.\d|\b100\b")
_PRODUCT = re.compile(r"(?<![\w.])(\d{1,6})\s*\*\s*(\d{1,6})(?![\w.])")
_OF_FLOATS = re.compile(r"\b(real|double|float[48]?)\b", re.IGNORECASE)
_FOR_NULLS = re.compile(r"\b(is (not )?(null|distinct)|is not (old|new)|coalesce|ifnull)\b", re.IGNORECASE)
_OF_CASE = OF_CAPITALS, ("lower", "upper", "nocase", "ilike")
_OF_SPACES = re.compile(r"trim|space|blank", re.IGNORECASE), ("trim", "btrim")


def _numbers_in(code: str) -> list[Decimal]:
    """With such products as `20 * 60`."""
    code = without_messages(code)
    products = [str(int(one) * int(other)) for one, other in _PRODUCT.findall(code)]
    return [
        number for number in map(as_number, [*constants_in(code)[0], *products]) if number and number < _LARGEST_NUMBER
    ]


def has_classes(domain: Domain) -> bool:
    return domain.shape in ("text", "opaque") and not domain.is_unique and len(domain.seen) <= _MOST_CLASSES


def is_a_day(domain: Domain) -> bool:
    return domain.shape == "day"


@dataclass
class Palette:
    """What themes are drawn from."""

    values: SampleValues
    code: str  # the solution's
    own_code: str  # the answer's

    def parents(self, table: Table) -> dict[str, list[Cell]]:
        """For each column that refers to a row, the twin's keys that it can take by itself, and without a circle."""
        found: dict[str, list[Cell]] = {}
        for link in (link for link in self.values.sample.links if link.child is self.values.sampled(table)):
            is_plain = len(link.columns) == 1 and link.parent is not link.child
            keys = self.values.cells(link.parent.table, link.parent.columns[link.targets[0]]) if is_plain else []
            found |= {link.child.columns[at].name: keys for at in link.columns}
        return found

    @cached_property
    def _read(self) -> list[tuple[Table, Column, Domain]]:
        tables = [each for each in self.values.sample.tables.values() if mentions(self.code, each.table.name)]
        return [
            (each.table, column, each.domains[at])
            for each in tables
            for at, column in enumerate(each.columns)
            if mentions(self.code, column.name) and at not in self.values.sample.key_columns(each)
        ]

    @cached_property
    def constants(self) -> list[Decimal]:
        """Of either side. The answer can neither crowd out the solution's, nor stall the solution with a huge one."""
        ours = _numbers_in(self.code)
        largest = max([_LARGEST_OWN_NUMBER, *(2 * number for number in (*ours, *self.amounts))])
        own = [number for number in _numbers_in(self.own_code) if number not in ours and number <= largest][:_MOST_OWN]
        return ours * (1 + len(own) // max(len(ours), 1)) + own

    @cached_property
    def amounts(self) -> list[Decimal]:
        cells = (cell for table, column, _ in self._read for cell in self.values.cells(table, column))
        return [number for number in map(as_number, dict.fromkeys(cells)) if number and 0 < number < _LARGEST_NUMBER]

    @cached_property
    def days(self) -> list[date]:
        cells = (cell for table, column, _ in self._read for cell in self.values.cells(table, column))
        return [day for day in map(day_of, dict.fromkeys(cells)) if day and 1000 < day.year < 9000]

    @cached_property
    def scales(self) -> bool:
        return _SCALING.search(f"{self.code}\n{self.own_code}") is not None

    @cached_property
    def has_floats(self) -> bool:
        """Either side may compute with them."""
        is_typed = self.values.dialect.rows.are_text
        has_reals = any(column.kind == "real" for _, column, _ in self._read)
        return not is_typed or has_reals or _OF_FLOATS.search(f"{self.code}\n{self.own_code}") is not None

    @cached_property
    def provides_for_nulls(self) -> bool:
        """The solution or the request does. Else what the solution makes of them is an accident."""
        return _FOR_NULLS.search(self.code) is not None or "null" in words(self.values.request)

    def is_blind_to(self, difference: tuple[re.Pattern[str], Sequence[str]]) -> bool:
        return difference[0].search(self.values.request) is not None and not words(self.code).isdisjoint(difference[1])


class Theme:
    def __init__(self, palette: Palette, chance: Random) -> None:
        self._palette, self._chance = palette, chance
        shares = [number / parts for number in palette.constants for parts in (1, 1, 2, 4) if number >= parts]
        pools = [shares, shares, palette.amounts, [Decimal(number) for number in range(1, 7)]]
        self._number = max(Decimal(round(chance.choice(chance.choice([pool for pool in pools if pool])))), Decimal(1))
        spans = [int(number) for number in palette.constants if 1 < number < _LONGEST_SPAN]
        steps = [0, 1, 2, 3] + ([span + more for more in (-1, 0, 1)] if (span := chance.choice([0, *spans])) else [])
        first = chance.choice(palette.days) if palette.days else None
        self.days = [first + timedelta(step) for step in sorted(set(steps))] if first else []

    def number(self, kind: ColumnKind, step: Decimal | None = None) -> Decimal:
        """Positive. Floats stay off the edges of shares, where two right formulas may fall on different sides."""
        chance, number, constants = self._chance, self._number, self._palette.constants
        step = step or Decimal(1 if kind == "integer" else "0.01")
        is_exact = kind != "real" and not self._palette.has_floats
        if step < 1 and self._palette.scales and not is_exact:
            number += Decimal("0.75")
        found = [number] * 4 + [number + step, number - step, number * 2, number * 3]
        if constants:
            other = chance.choice(constants)
            share = other if other < 1 else other / 100
            scaled = [number * factor for factor in (other, share, 1 + share, 1 - share) if 0 < factor <= 10]
            found += [number + other, other, other + step]
            found += scaled if is_exact and self._palette.scales else []
        return max(chance.choice(found).quantize(step), step)

    def text(self, cell: Cell) -> Cell:
        """At times in other capitals or with spaces, if the request says that they don't count."""
        if isinstance(cell, str) and self._palette.is_blind_to(_OF_CASE) and self._chance.random() < 0.5:
            cell = cell.swapcase() if cell.isascii() else cell
        if isinstance(cell, str) and self._palette.is_blind_to(_OF_SPACES) and self._chance.random() < 0.3:
            cell = f" {cell} "
        return cell

    def stored(self, column: Column, domain: Domain) -> Cell:
        """A value that real rows could have. None if it knows of none."""
        if domain.shape == "number" and not domain.is_time:
            cell = domain.with_number(self.number(column.kind, domain.step))
            return cell if cell in domain.seen or not domain.is_fixed else self._chance.choice(domain.seen)
        if has_classes(domain):
            return self._chance.choice(self._palette.values.classes(domain, self._palette.code) or [None])
        return domain.with_day(self._chance.choice(self.days), None) if is_a_day(domain) and self.days else None

    def given(self, table: Table, column: Column) -> Cell:
        """A value that a write could bring."""
        if not (domain := self._palette.values.domain(table, column)):
            named: list[Cell] = [*texts_for(self._palette.code, column), *column.enum_values]
            if column.kind in NUMERIC:
                return int(self.number("integer"))
            return self._chance.choice([*named, None]) if column.kind in ("text", "enum") else None
        if domain.shape == "number" and not domain.is_time and not (domain.is_fixed and self._chance.random() < 0.5):
            return domain.with_number(self.number(column.kind, domain.step))
        cell = self.stored(column, domain)
        if cell is None:
            cell = self._chance.choice(self._palette.values.cells(table, column) or [None])
        return self.text(cell) if column.kind == "text" and not is_a_day(domain) else cell

    def span(self, table: Table, start: Column, end: Column) -> list[Cell]:
        """Two values, of which the second is the greater. Or none."""
        domains = [domain for column in (start, end) if (domain := self._palette.values.domain(table, column))]
        if len(domains) == 2 and all(map(is_a_day, domains)) and self.days:
            days = sorted(self._chance.sample(self.days, 2))
            return [domain.with_day(day, domains[0].seen[0]) for domain, day in zip(domains, days, strict=True)]
        cells = {cell for column in (start, end) for cell in self._palette.values.cells(table, column)} - {None}
        few = sorted(cells, key=lambda cell: (as_number(cell) or 0, str(cell)))[:5]
        return [few[at] for at in sorted(self._chance.sample(range(len(few)), 2))] if len(few) > 1 else []
