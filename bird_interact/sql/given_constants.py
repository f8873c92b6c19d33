"""The constants that a task gives, in its solution or its request, and the other forms that they may take."""

import contextlib
import re
from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal

from bird_interact.sql.constants import as_number
from bird_interact.sql.lexer import mentions

_FACTORS = (1, 60, 100, 1000, 3600)  # from minutes to seconds, from euros to cents, and the like
_STEPS = (0, 1, Decimal("0.01"))
_NUMBER = re.compile(r"\d+(?:\.\d+)?|(?<![\w.])\.\d+")
_PERIOD = re.compile(r"\b(\d{4})(?:-(\d\d)(?:-(\d\d))?)?(?:[ T](?:00:00:00|23:59:59)(?:\.[09]+)?)?")


def _edges(period: re.Match[str]) -> set[date]:
    """The first day of a year, month or day, and the first after it."""
    year, month, day = (int(part or 0) for part in period.groups())
    with contextlib.suppress(ValueError, OverflowError):
        first = date(year, month or 1, day or 1)
        days = 1 if day else 31 if month else 366
        after = first + timedelta(days)
        return {first, after if day else after.replace(day=1)}
    return set()


class GivenConstants:
    def __init__(self, literals: Iterable[str], request: str) -> None:
        self._text = "\n".join([*literals, request])
        self._numbers = {number for text in _NUMBER.findall(self._text) if (number := as_number(text)) is not None}
        self._edges = {edge for period in _PERIOD.finditer(self._text) for edge in _edges(period)}

    def has(self, constant: str) -> bool:
        if (number := as_number(constant)) is not None:
            return abs(number) in self._numbers
        return mentions(self._text, constant.strip("%"))

    def has_as_a_bound(self, constant: str) -> bool:
        """In another unit, or as the last value before it: `cents > 5999` for `euros >= 60`."""
        period = _PERIOD.fullmatch(constant)
        if period and not self._edges.isdisjoint(_edges(period)):
            return True
        if (number := as_number(constant)) is None:
            return False
        # Nearly all SQL has a 1, which is no sign of a thousand.
        pairs = [(given, factor) for given in self._numbers for factor in _FACTORS if given != 1 or factor != 1000]
        forms = (form for given, factor in pairs for form in (given * factor, given / factor))
        return any(abs(number - form) in _STEPS for form in forms)
