"""Columns that the clock or chance fills. Two runs of the solution show which they are, and how far they move.

    due = now() + days * interval '1 day'      2031-05-04 10:00:01, then 2031-05-04 10:00:02

An answer may give another second, or only the date. It may not give another day, or what is no time at all.
"""

import contextlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from bird_interact.core.results import Result

# A time inside a text: as it is written, as seconds since 1970, or as digits alone.
_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d(:\d\d)?)?|\b(1\d{9}(\d{3})?|20\d{12})(\.\d+)?\b"
)
_TIME_OF_DAY = re.compile(r"(\d\d):(\d\d)(?::(\d\d))?[-+.:\d]*")
_DRAWN = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\b0\.\d{8,}|[\da-f]{8,}", re.IGNORECASE)
_OF_A_NUMBER = re.compile(r"[-+.\da-f]", re.IGNORECASE)
_DAY = 86_400
_CLOCK_SECONDS = 3_600  # two runs are never further apart
_CLOCK_SHARE = 0.001  # of a number that is reckoned from the clock, such as an age
_BRIEF = 0.2  # seconds, in which it moves by no more than that share
_SECONDS_OFF = 200  # such a number may be off by what it would move in so long
_WIDE = 8  # characters of a random value that no two runs share
_ENOUGH_DRAWN = 3  # an answer may draw from fewer numbers, and so repeat most
_ENOUGH_IF_SHORT = 5  # with so many values new in each run, no two runs are alike by chance
_ENOUGH_FOR_A_RANGE = 20
_FEWEST_TOKENS = 2_000  # of texts, it may repeat only as many as it would if it drew from so few


class Gap(NamedTuple):
    """Between the solution's two runs. The answer ran there, and may not gain by taking long."""

    seconds: float = 0
    may_be_chance: bool = True  # else only the clock can have moved a number
    counts_hours: bool = False  # the task sets a time some hours or minutes from now, so a day's slack is too much

    def explains(self, ours: float, theirs: float) -> bool:
        """Whether these times, in seconds, may be one. A date may stand for a time, but not today for tomorrow."""
        if self.counts_hours:
            return abs(ours - theirs) <= max(self.seconds, _BRIEF) + _SECONDS_OFF
        return ours // _DAY == theirs // _DAY or abs(ours - theirs) < _DAY - _SECONDS_OFF


def _measure(value: Any) -> tuple[str, float]:
    """Its sort, and its size: a time's in seconds."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = datetime.fromisoformat(value) if value[4:5] == "-" else value
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time.min)
        return "time", (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.min.replace(tzinfo=UTC)).total_seconds()
    if isinstance(value, timedelta):
        return "time", value.total_seconds()
    return ("number", float(value)) if type(value) in (int, float, Decimal) else ("other", 0)


def _is_time(value: Any) -> bool:
    return _measure(value)[0] == "time"


def _text(value: Any) -> str:
    """With the times inside an array or an object written as in a text."""
    if isinstance(value, dict):
        return " ".join(f"{key} {_text(value[key])}" for key in sorted(value))
    return f"[{', '.join(map(_text, value))}]" if isinstance(value, list) else str(value)


def _seconds(written: str) -> float:
    """Of a time inside a text. A time of day alone counts as 0."""
    with contextlib.suppress(ValueError):
        if len(digits := written.partition(".")[0]) == len("20310504100001") and digits.isdecimal():
            return _measure(datetime.strptime(digits, "%Y%m%d%H%M%S").replace(tzinfo=UTC))[1]
        if digits.isdecimal():
            return _measure(datetime.fromtimestamp(int(digits[:10]), UTC))[1]
    return _measure(written)[1]


def _are_like_times_of_day(once: list[str], again: list[str], answer: list[str]) -> bool:
    """Where the solution's are such alone, and move with the clock. A day's slack would leave them unchecked."""

    def seconds(texts: list[str]) -> list[int]:
        found = filter(None, map(_TIME_OF_DAY.fullmatch, texts))
        return sorted(3600 * int(at[1]) + 60 * int(at[2]) + int(at[3] or 0) for at in found)

    first, second, given = map(seconds, (once, again, answer))

    def are_near(others: list[int]) -> bool:
        return all(abs(math.remainder(a - b, _DAY)) <= _SECONDS_OFF for a, b in zip(first, others, strict=False))

    return not are_near(second) or are_near(given)


def _are_like_texts(once: list[str], again: list[str], answer: list[str], gap: Gap) -> bool:
    """The times inside must be those of a third run, and all else that neither run drew must be there."""
    sides = once, again, answer
    if not _are_like_times_of_day(once, again, answer):
        return False
    first, second, given = (sorted(_seconds(at[0]) for text in side for at in _TIME.finditer(text)) for side in sides)

    def match(others: list[float], are_near: Callable[[float, float], bool]) -> bool:
        return len(first) == len(others) and all(map(are_near, first, others))

    if first and match(second, lambda a, b: abs(a - b) <= _CLOCK_SECONDS) and not match(given, gap.explains):
        return False
    texts = [Counter(_TIME.sub("", text) for text in side) for side in sides]
    if texts[0] == texts[1]:
        return texts[0] == texts[2]
    *ours, theirs = (" ".join(side.elements()) for side in texts)
    parts = [Counter(re.findall(r"\w+", _DRAWN.sub(" ", text))) for text in ours]
    # A word may touch what is drawn, as in REF followed by digits.
    lacking = (parts[0] - Counter(re.findall(r"\w+", theirs))).keys()
    return parts[0] != parts[1] or all(theirs.count(word) >= parts[0][word] for word in lacking)


def _are_in_the_range(drawn: list[float], given: list[float]) -> bool:
    """Of times, widely taken. A few draws show no range."""
    room = max(drawn) - min(drawn) + _DAY
    return len(drawn) < _ENOUGH_FOR_A_RANGE or min(drawn) - room <= min(given) <= max(given) <= max(drawn) + room


def shared_by_a_tick(once: list[Any], again: list[Any]) -> list[Any]:
    """The times in both runs that the clock gave all the same, as one that counts whole seconds moved during a run."""
    first, second = ({cell for cell in run if _is_time(cell)} for run in (once, again))
    moving = [_measure(cell)[1] for cell in first ^ second]
    earliest, latest = min(moving, default=math.inf), max(moving, default=-math.inf)
    shared = first & second if latest - earliest < _SECONDS_OFF else set()
    return [cell for cell in shared if earliest - _SECONDS_OFF < _measure(cell)[1] < latest + _SECONDS_OFF]


def is_like(once: Iterable[Any], again: Iterable[Any], answer: Iterable[Any], gap: Gap) -> bool:
    """Whether the answer's values could be those of a third run. Of values left to chance, only the sort is known."""
    once, again, answer = list(once), list(again), list(answer)
    if all(isinstance(cell, str | time | dict | list | None) for cell in once) and not any(
        _is_time(cell) for cell in once
    ):
        return _are_like_texts(list(map(_text, once)), list(map(_text, again)), list(map(_text, answer)), gap)
    first, second, given = (
        sorted(_measure(cell) for cell in side if cell is not None) for side in (once, again, answer)
    )
    if not len(first) == len(second) == len(given):
        return True  # which rows have a value is compared with the rest
    truths = [Counter(cell for cell in side if isinstance(cell, bool)) for side in (once, again, answer)]
    if truths[0] and truths[0] == truths[1] and truths[2] and truths[2] != truths[0]:
        return False
    sides = list(zip(first, second, given, strict=True))
    if any(ours[0] == later[0] != theirs[0] and ours[0] != "other" for ours, later, theirs in sides):
        return False
    drift = max((abs(ours[1] - later[1]) for ours, later, _ in sides), default=0)
    is_time = any(sort == "time" for sort, _ in first)
    seconds, largest = max(gap.seconds, _BRIEF), max((abs(size) for _, size in first), default=0)
    if gap.may_be_chance and drift > (_CLOCK_SECONDS if is_time else _CLOCK_SHARE * largest * seconds / _BRIEF):
        return not is_time or _are_in_the_range([size for _, size in first + second], [size for _, size in given])
    pairs = [(ours[1], theirs[1]) for ours, _, theirs in sides if ours[0] != "other"]
    if is_time:
        return all(gap.explains(*pair) for pair in pairs)
    return all(abs(ours - theirs) <= drift * (1 + _SECONDS_OFF / seconds) + 0.01 for ours, theirs in pairs)


def _drawn_anew(once: Iterable[Any], again: Iterable[Any]) -> Counter[str]:
    first, second = (
        Counter(_TIME.sub("", _text(cell)) for cell in side if not _is_time(cell)) for side in (once, again)
    )
    return first - second


def _moved_times(once: list[Any], again: list[Any], seconds: int) -> int:
    """How many lie over so many seconds apart."""
    first, second = (sorted(size for sort, size in map(_measure, side) if sort == "time") for side in (once, again))
    return sum(abs(one - other) > seconds for one, other in zip(first, second, strict=False))


def is_as_random(once: list[Any], again: list[Any], answer: list[Any], answer_again: list[Any]) -> bool:
    """Whether two runs of the answer differ, where the solution's do by values that could hardly ever recur."""
    are_drawn_times = _moved_times(once, again, _CLOCK_SECONDS) >= _ENOUGH_DRAWN
    if are_drawn_times and not _moved_times(answer, answer_again, _SECONDS_OFF):
        return False
    drawn = _drawn_anew(once, again)
    is_wide = all(count == 1 and len(text) >= _WIDE for text, count in drawn.items())
    numbers = [sorted(size for sort, size in map(_measure, side) if sort == "number") for side in (once, again)]
    is_of_the_clock = bool(numbers[0]) and all(
        math.isclose(*pair, rel_tol=_CLOCK_SHARE) for pair in zip(*numbers, strict=False)
    )
    count = len(drawn)
    least = min(count / 2, _ENOUGH_DRAWN) if numbers[0] else max(count / 2, count - count**2 // _FEWEST_TOKENS)
    least = least if is_wide else int(count >= _ENOUGH_IF_SHORT)
    return is_of_the_clock or len(_drawn_anew(answer, answer_again)) >= least


def keeps_more(once: list[Any], again: list[Any], answer: list[Any], answer_again: list[Any]) -> bool:
    """Whether its drawn values hold something of each row, such as the name to be hidden, and the solution's do not."""

    def forms(first: list[Any], second: list[Any]) -> Counter[str]:
        return Counter(_OF_A_NUMBER.sub("", text) for text in _drawn_anew(first, second).elements())

    theirs = forms(answer, answer_again)
    return len(forms(once, again)) == 1 < len(theirs) and theirs == forms(answer_again, answer)


def surely_varying(once: Result, again: Result) -> tuple[int, ...]:
    """The columns that differ; none if one has so few values that others like it may have agreed by luck."""
    if len(once.rows) != len(again.rows):
        return ()
    columns = zip(zip(*once.rows, strict=True), zip(*again.rows, strict=True), strict=False)
    drawn = {at: Counter(map(str, first)) - Counter(map(str, second)) for at, (first, second) in enumerate(columns)}
    is_sure = all(len(text) >= _WIDE for texts in drawn.values() for text in texts)
    return tuple(at for at, texts in drawn.items() if texts and is_sure)


def could_be_a_third_run(once: Result, again: Result, answer: Result, answer_again: Result | None, gap: Gap) -> bool:
    """Of a call, column by column."""
    if len(once.columns or ()) != len(answer.columns or ()):
        return False
    for at in range(len(once.columns or ())):
        cells = [[row[at] for row in result.rows if row[at] is not None] for result in (once, again, answer)]
        if len(cells[0]) == len(cells[1]) != len(cells[2]) or not is_like(cells[0], cells[1], cells[2], gap):
            return False
        if answer_again and not is_as_random(
            cells[0], cells[1], cells[2], [row[at] for row in answer_again.rows if len(row) > at]
        ):
            return False
    return True
