"""The values of a column in their order, numbered so that neighbours differ by one.

No scale is finer than the real values: where every time is midnight, the neighbour of a time is the next day.
"""

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Protocol

from bird_interact.core.twin import Cell
from bird_interact.profiling.domains import Domain, day_of
from bird_interact.sql.constants import as_number

_DAY_SECONDS = 86_400
_TIME = re.compile(r"(?<![\d:+-])(\d\d):(\d\d)(?::(\d\d)(\.\d+)?)?")
_EPOCH_SECONDS = (5 * 10**8, 4 * 10**9)  # from 1985 to 2096
_OF_TIME = re.compile("time|date|epoch|stamp|creat|(^|_)(at|on|ts)$", re.IGNORECASE)
_FIRST_DAY, _LAST_DAY = date(1, 1, 1).toordinal(), date(9000, 1, 1).toordinal()


class Scale(Protocol):
    @property
    def day(self) -> int:
        """How many places a day has. 1 for what is no time."""

    def place(self, cell: Cell) -> int | None: ...

    def value(self, place: int) -> Cell: ...

    def named_by(self, constant: str) -> list[int]:
        """The places that a constant of a query may mean."""


def _seconds(text: str) -> int:
    found = _TIME.search(text)
    return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3] or 0) if found else 0


def _with_seconds(like: str, seconds: int) -> str:
    def written(found: re.Match[str]) -> str:
        minutes = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
        return minutes + (f":{seconds % 60:02}" if found[3] else "") + re.sub(r"\d", "0", found[4] or "")

    return _TIME.sub(written, like, count=1)


def _finest(cells: Iterable[Cell]) -> tuple[str, int]:
    """A value that is written in full, and the seconds from one value to the next."""
    texts = list(map(str, cells))
    times = list(map(_seconds, texts))
    unit = next(unit for unit in (_DAY_SECONDS, 60, 1) if all(time % unit == 0 for time in times))
    return max(texts, key=lambda text: len(text.partition(".")[0])), unit


class _Numbers:
    def __init__(self, domain: Domain) -> None:
        self._domain, self.day = domain, 1
        for unit in (1, 1000) if _OF_TIME.search(domain.column.name) else ():
            if _EPOCH_SECONDS[0] * unit < domain.numbers[0] and domain.numbers[-1] < _EPOCH_SECONDS[1] * unit:
                self.day = int(_DAY_SECONDS * unit / domain.step)

    def place(self, cell: Cell) -> int | None:
        number = self._domain.number(cell)
        return None if number is None else int(number / self._domain.step)

    def value(self, place: int) -> Cell:
        return self._domain.with_number(Decimal(place) * self._domain.step)

    def named_by(self, constant: str) -> list[int]:
        if self.day > 1 and (day := day_of(constant)):
            return [(day - date(1970, 1, 1)).days * self.day]
        number = as_number(constant)
        return [] if number is None else [int(number / self._domain.step)]


class _Days:
    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._like, self._unit = _finest(cell for cell in domain.seen if day_of(cell))
        self.day = _DAY_SECONDS // self._unit

    def place(self, cell: Cell) -> int | None:
        day = day_of(cell)
        return day.toordinal() * self.day + _seconds(str(cell)) // self._unit if day else None

    def value(self, place: int) -> Cell:
        day, within = divmod(place, self.day)
        like = _with_seconds(self._like, within * self._unit)
        return self._domain.with_day(date.fromordinal(max(_FIRST_DAY, min(day, _LAST_DAY))), like)

    def named_by(self, constant: str) -> list[int]:
        """A year or a month means its first day."""
        start = constant.rstrip("%-")
        places = (self.place(start + rest) for rest in ("", "-01", "-01-01"))
        return [place for place in places if place is not None][:1]


class _TimesOfDay:
    def __init__(self, domain: Domain) -> None:
        self._like, unit = _finest(domain.seen)
        self._unit, self.day = min(unit, 60), 1

    def place(self, cell: Cell) -> int | None:
        return _seconds(cell) // self._unit if isinstance(cell, str) and _TIME.match(cell) else None

    def value(self, place: int) -> Cell:
        return _with_seconds(self._like, max(0, min(place * self._unit, _DAY_SECONDS - self._unit)))

    def named_by(self, constant: str) -> list[int]:
        place = self.place(constant)
        return [] if place is None else [place]


def scale_of(domain: Domain) -> Scale | None:
    """None for values that have no neighbours, such as names."""
    if domain.shape == "number":
        return _Numbers(domain)
    if domain.shape == "day":
        return _Days(domain)
    are_times = domain.seen and all(isinstance(cell, str) and _TIME.match(cell) for cell in domain.seen)
    return _TimesOfDay(domain) if are_times else None
