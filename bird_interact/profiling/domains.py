"""The values that a column holds, and others that it could hold."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from decimal import Context, Decimal
from functools import cached_property
from random import Random
from typing import Any, Literal

from bird_interact.core.schema import Column
from bird_interact.core.twin import Cell
from bird_interact.sql.constants import as_number

Shape = Literal["number", "day", "json", "text", "opaque"]

_LARGEST_FIXED_SET = 12
_ROWS_FOR_EACH_FIXED_VALUE = 3
_DISTINCT_IN_NAMES = 0.8
_MOST_PLACES = 6
_LOOKED_AT = 300
_WIDE = Context(prec=80)
_AMOUNT = re.compile(r"([^\d-]{0,4}?)(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[-+]?\d+)?)( ?[^\d]{0,8})")  # as in $5.20 or 45 kg
_DAY = re.compile(r"(\d{4})([-/.])(\d\d)\2(\d\d)")
_SIZES = re.compile(r"\(\s*(\d+)\s*(?:,\s*(\d+))?\s*\)")
_LARGEST_INTEGERS = {"smallint": 2**15 - 1, "integer": 2**31 - 1}
MADE_UP_VALUES: dict[str, list[Cell]] = {
    "integer": [1, 2, 3, 10, 25], "real": [0.5, 1.25, 7.0], "decimal": [0.5, 1.25, 7.0], "boolean": [0, 1],
    "date": ["2020-01-15", "2021-06-30"], "timestamp": ["2020-01-15 08:30:00", "2021-06-30 17:45:00"],
    "time": ["08:30:00", "17:45:00"], "json": ["{}"], "array": ["{}"], "text": ["a", "b", "c"],
}  # fmt: skip


def same(cell: Cell) -> Cell:
    """A value as keys are matched: the text '7' refers to the number 7."""
    if type(cell) is int:
        return str(cell)
    if type(cell) is float:
        return str(int(cell) if cell.is_integer() else cell)
    return cell


def day_of(cell: Cell) -> date | None:
    if isinstance(cell, str) and (found := _DAY.match(cell)) and not cell.endswith("BC"):
        with contextlib.suppress(ValueError):
            return date(int(found[1]), int(found[3]), int(found[4]))
    return None


def document_of(cell: Cell) -> Any:
    if isinstance(cell, str) and cell[:1] in "{[":
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(cell)
    return None


def leaves(document: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """Each object and key that holds a plain value."""
    for item in document if isinstance(document, list) else ():
        yield from leaves(item)
    for key, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, dict | list):
            yield from leaves(value)
        else:
            yield document, key


class Domain:
    """What holds of the sample is taken to hold of the column. Where that is wrong, twins are only less varied."""

    def __init__(self, column: Column, cells: Sequence[Cell], is_text: bool, is_declared_unique: bool = False) -> None:
        """With `is_text`, every cell is text, whatever the column's type."""
        present = [cell for cell in cells if cell is not None]
        self.column, self._is_text = column, is_text
        self.seen: list[Cell] = list(dict.fromkeys(present))
        self.has_nulls = len(present) < len(cells) if cells else not column.not_null
        is_comparable = column.kind not in ("json", "array", "binary", "boolean", "enum")
        self.is_unique = is_declared_unique or (is_comparable and len(self.seen) == len(present) > 1)
        is_small_set = len(self.seen) <= min(_LARGEST_FIXED_SET, len(present) // _ROWS_FOR_EACH_FIXED_VALUE)
        self._is_closed = not self.is_unique and bool(cells) and (is_small_set or column.kind in ("enum", "boolean"))
        self.is_naming = len(self.seen) >= _DISTINCT_IN_NAMES * len(present)  # its values mostly pick out one row
        self.largest: Decimal | None = None  # in the whole column, where the sample is not all of it
        if not cells:
            made_up = list(column.enum_values) if column.kind == "enum" else MADE_UP_VALUES.get(column.kind, [])
            self.seen = [str(cell) if is_text else cell for cell in made_up]

    @cached_property
    def shape(self) -> Shape:
        cells = self.seen[:_LOOKED_AT]
        if not cells or self.column.kind in ("boolean", "enum", "array", "binary", "time"):
            return "opaque"
        are_days = [day_of(cell) is not None for cell in cells]
        if all(are_days) or (self._is_text and self.column.kind in ("date", "timestamp") and any(are_days)):
            return "day"  # of which some may be infinite, or before the year 1
        if all(self.number(cell) is not None for cell in cells):
            return "number"
        if all(document_of(cell) is not None for cell in cells[:20]):
            return "json"
        is_words = self.column.kind == "text" or not self._is_text
        return "text" if is_words and all(isinstance(cell, str) for cell in cells) else "opaque"

    @cached_property
    def is_time(self) -> bool:
        """It holds days or years, of which there are always more."""
        are_years = self.shape == "number" and self.step == 1 and 1900 <= self.numbers[0] <= self.numbers[-1] <= 2100
        return self.shape == "day" or are_years

    @cached_property
    def is_fixed(self) -> bool:
        return self._is_closed and not self.is_time

    @cached_property
    def has_own_syntax(self) -> bool:
        """As a network or a range has. Only the real values are known to be valid."""
        is_free = not self._is_text or self.column.kind == "binary" or self.column.type == "uuid"
        return self.shape == "opaque" and not is_free

    def number(self, cell: Cell) -> Decimal | None:
        if isinstance(cell, str):
            found = _AMOUNT.fullmatch(cell)
            return as_number(found[2]) if found and not found[1].isalpha() else None
        return as_number(cell) if isinstance(cell, int | float) else None

    @cached_property
    def numbers(self) -> list[Decimal]:
        return sorted(number for number in map(self.number, self.seen) if number is not None) or [Decimal(0)]

    @cached_property
    def _sizes(self) -> tuple[int | None, int]:
        found = _SIZES.search(self.column.type)
        return (int(found[1]), int(found[2] or 0)) if found else (None, 0)

    @cached_property
    def step(self) -> Decimal:
        """No number is finer than those that are there."""
        places = max(-int(number.normalize().as_tuple().exponent) for number in self.numbers[:_LOOKED_AT])
        return Decimal(1).scaleb(-min(max(places, 0), _MOST_PLACES))

    @cached_property
    def _bound(self) -> Decimal:
        digits, places = self._sizes
        if self.column.kind == "decimal" and digits:
            return _WIDE.subtract(Decimal(10) ** min(digits - places, 29), self.step)
        real = max(abs(self.numbers[0]), abs(self.numbers[-1]))
        largest = max(Decimal(10**15), real, min(2 * real, Decimal(2**63 - 1)))
        return Decimal(_LARGEST_INTEGERS.get(self.column.type, largest))

    def with_number(self, number: Decimal, like: Cell = None) -> Cell:
        """The nearest value that the column can take, written as `like` is."""
        like = self.seen[0] if like is None else like
        number = _WIDE.plus(_WIDE.quantize(max(-self._bound, min(self._bound, number)), self.step))
        if isinstance(like, str) and (found := _AMOUNT.fullmatch(like)):
            return self.fitted(f"{found[1]}{number:f}{found[3]}") or like
        return int(number) if isinstance(like, int) and self.step == 1 else float(number)

    def with_day(self, day: date, like: Cell) -> Cell:
        like = str(like if day_of(like) else next(cell for cell in self.seen if day_of(cell)))
        return day.isoformat().replace("-", like[4]) + like[10:]

    def fitted(self, text: str) -> str | None:
        length = self._sizes[0] if self.column.kind == "text" else None
        return text if not length or len(text) <= length else None

    def drawn(self, chance: Random) -> Cell:
        """A value like those that are there."""
        if not self.seen:
            return None
        like = chance.choice(self.seen)
        if self.is_fixed or chance.random() < 0.3:
            return like
        if self.shape == "number":
            low, high = (chance.choice(self.numbers) for _ in range(2))
            return self.with_number(low + (high - low) * Decimal(chance.random()), like)
        if self.shape == "day" and (first := day_of(like)) and (last := day_of(chance.choice(self.seen))):
            return self.with_day(first + (last - first) * chance.random(), like)
        return like

    def extreme(self, chance: Random) -> Cell:
        """A number far outside those that are there, of a sign that they have."""
        if self.is_fixed or self.shape != "number" or (self.column.kind == "text" and len(self.seen) > 1):
            return self.drawn(chance)
        number = chance.choice(self.numbers) or self.numbers[-1]
        scaled = number.scaleb(chance.choice((-20, -20, -4, -3, -2, -1, 1, 1, 2, 3, 4)))
        return self.with_number(scaled if abs(scaled) >= self.step else self.step.copy_sign(number))

    def around(self, constant: str, chance: Random) -> list[Cell]:
        """The numbers on either side of a constant that the column is held against, and on it."""
        if self.is_fixed or self.shape != "number" or (number := as_number(constant)) is None:
            return []
        near = [number + self.step * steps for steps in (-1, 0, 1)] + [number + 2 if self.is_time else number * 2]
        is_signed, like = self.numbers[0] < 0 or number < 0, chance.choice(self.seen)
        return [self.with_number(value, like) for value in near if is_signed or value >= 0]

    def holding(self, part: str, chance: Random) -> list[Cell]:
        """Texts that have these letters alone, and before, after and between real values."""
        if self.is_fixed or self.shape != "text":
            return []
        word = str(chance.choice(self.seen))
        texts = (part, f"{part} {word}", f"{word} {part}", f"{word} {part} {word}")
        return [text for text in texts if self.fitted(text)]

    def named(self, constant: str) -> Cell:
        """A constant as the column would store it, or None if it could not."""
        if self.shape == "number":
            number = as_number(constant)
            return None if number is None else self.with_number(number)
        if self.shape == "day":
            return self.with_day(day, self.seen[0]) if (day := day_of(constant)) else None
        if self.column.kind == "enum":
            return constant if constant in self.column.enum_values else None
        return self.fitted(constant) if self.column.kind == "text" or self.shape == "text" else None

    def fresh(self, like: Cell, is_taken: Callable[[Cell], bool], chance: Random, is_key: bool = False) -> Cell:
        """A value near `like` that is not taken. None if there is none."""
        if self.has_own_syntax:
            return next((cell for cell in chance.sample(self.seen, len(self.seen)) if not is_taken(cell)), None)
        for attempt in range(60):
            cell = (
                self._next_key(attempt, chance)
                if is_key and self.shape == "number"
                else self._varied(like, attempt, chance)
            )
            if cell is not None and not is_taken(cell):
                return cell
        return None

    @property
    def last_key(self) -> Decimal:
        """No real key is past it, nor one of the next that the engine gives."""
        return max(self.numbers[-1], self.largest or Decimal(0)) + (1000 if self.column.is_numbered else 0)

    def _next_key(self, attempt: int, chance: Random) -> Cell:
        number = self.last_key + chance.randint(1, 60 * 4 ** min(attempt, 3))
        is_plain = type(self.seen[0]) is int and number <= self._bound
        return int(number) if is_plain else self.with_number(number)

    def _varied(self, like: Cell, attempt: int, chance: Random) -> Cell:
        steps = chance.randint(1, 2 + attempt * attempt) * chance.choice((-1, 1))
        if self.shape == "number" and (number := self.number(like)) is not None:
            moved = number + steps * self.step
            return self.with_number(moved, like) if moved > 0 or self.numbers[0] < 0 else None
        if self.shape == "day" and (day := day_of(like)) and 20 < day.year < 9980:
            return self.with_day(day + timedelta(steps), like)
        if isinstance(like, bytes):
            return like[:-2] + chance.randbytes(2)
        if not isinstance(like, str):
            return like + steps if like is not None else None
        # Other characters of the same sort keep whatever form the text has.
        letters = list(like)
        spots = [at for at, letter in enumerate(letters) if letter.isdecimal()][-6:]
        if len(spots) < 3 and self.shape == "text":
            spots += [at for at, letter in enumerate(like.partition("@")[0]) if letter.isalpha()][-3:]
        for at in chance.sample(spots, min(len(spots), 1 + attempt // 3)):
            sort = "12345" if self.shape == "opaque" else "0123456789"
            letter = chance.choice(sort if letters[at].isdecimal() else "abcdefghijklmnopqrstuvwxyz")
            letters[at] = letter.upper() if letters[at].isupper() else letter
        return "".join(letters) if spots else self.fitted(f"{like}{abs(steps)}")
