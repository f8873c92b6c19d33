"""What a routine's arguments stand for. Sampled calls keep to that, as right routines differ outside. No I/O here."""

import re
from collections.abc import Sequence
from datetime import timedelta

from bird_interact.core.schema import ColumnKind, Routine
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.probes import OF_CAPITALS, OF_ORDER, starts_and_ends
from bird_interact.profiling.domains import day_of
from bird_interact.sql.constants import as_number
from bird_interact.sql.lexer import words

_YEARS = range(1900, 2101)
_RANGES = {"year": _YEARS, "yr": _YEARS, "quarter": range(1, 5), "month": range(1, 13), "hour": range(24)}
_AN_ADDRESS = re.compile(r"[^@]+@[^@]+")
_TESTING = ("if", "case", "boolean", "nullif", "where")
_OF_A_BIRTH = re.compile("birth|born|dob", re.IGNORECASE)
_OF_MONEY = ("amount", "balance", "cost", "fee", "price", "salary", "subtotal")

Labels = Sequence[tuple[str, ColumnKind]]


def _bare(name: str) -> str:
    return re.sub(r"^(p|v|in|arg|the|target)?_", "", name.lower())


def _sense(routine: Routine, name: str) -> str:
    """The part of a day that an argument is held against, or else its bare name."""
    part = re.search(rf"\bextract\s*\(\s*(\w+)\s+from\b[^()]*\)\s*=\s*{re.escape(name)}\b", routine.definition, re.I)
    return part[1].lower() if name and part else _bare(name)


def range_of(routine: Routine, name: str) -> range | None:
    """Of a whole number that is a part of a day or a time."""
    return _RANGES.get(re.sub(r"_(no|num|number|of_day|of_year)$", "", _sense(routine, name)))


def periods(routine: Routine, labels: Labels, request: str) -> list[tuple[int, int]]:
    """The places of each start and its end, unless the task says what becomes of a period that runs backwards."""
    times = [(at, name) for at, (name, kind) in enumerate(labels) if kind in ("date", "timestamp")]
    starts, ends = starts_and_ends(times, lambda each: each[1])
    if len(times) == 2 and len(births := [each for each in times if _OF_A_BIRTH.search(each[1])]) == 1:
        starts, ends = births, [each for each in times if each not in births]
    if len(starts) != len(ends) or not set(starts).isdisjoint(ends) or OF_ORDER.search(request):
        return []
    found = []
    for (first, start), (last, end) in zip(starts, ends, strict=True):
        either = f"(?:{re.escape(start)}|{re.escape(end)})"
        tests = rf"\b{either}\s*[<>]=?\s*{either}\b|\b(abs|least|greatest)\s*\(\s*{either}\s*[-,]\s*{either}"
        if not re.search(tests, routine.definition, re.IGNORECASE):
            found.append((first, last))
    return found


def is_money(name: str) -> bool:
    return _bare(name) in _OF_MONEY


def is_searched_for(definition: str, argument: str) -> bool:
    """`argument` is a pattern for it."""
    folded = rf"(?:\w+\s*\(\s*){{0,2}}{argument}"
    places = rf"'%'\s*(?:\|\||,)\s*{folded}|{argument}[\s)]*(?:\|\||,)\s*'%'|\bposition\s*\(\s*{folded}"
    return re.search(rf"{places}|\b(?:strpos|starts_with)\s*\([^,;]{{1,80}},\s*{folded}", definition, re.I) is not None


def search_terms(texts: Sequence[str], request: str) -> list[str]:
    """In other capitals too, if the request speaks of them. None has a wildcard, on which right routines differ."""
    parts = [part for text in texts for part in (text[:3], text[1:-1][:4], text[-3:])]
    parts = [part for part in parts if part and part == part.strip() and not set(part) & set("%_\\")]
    others = [part.swapcase() for part in parts if part.isascii() and OF_CAPITALS.search(request)]
    return list(dict.fromkeys(parts + others))


def _is_an_address(routine: Routine, name: str) -> bool:
    """One that it takes apart without testing it."""
    return "mail" in name.lower() and "@" in routine.definition and words(routine.definition).isdisjoint(_TESTING)


def plausible(routine: Routine, labels: Labels, cells: Sequence[Cell], request: str, year: int) -> list[Cell]:
    """A month is one of twelve, and a period ends after it starts. `year` stands for what is no year."""
    found = list(cells)
    for at, ((name, kind), cell) in enumerate(zip(labels, cells, strict=False)):
        if _is_an_address(routine, name) and isinstance(cell, str) and not _AN_ADDRESS.fullmatch(cell):
            found[at] = "ann@example.org"
        if (
            kind != "integer"
            or (number := as_number(cell)) is None
            or not words(routine.definition).isdisjoint(("raise", "else"))
        ):
            continue
        if (known := range_of(routine, name)) and int(number) not in known:
            found[at] = year if known is _YEARS else known[(int(number) - known.start) % len(known)]
    for start, end in periods(routine, labels, request):
        first, last = day_of(cells[start]), day_of(cells[end])
        if first and last and first > last:
            found[start], found[end] = cells[end], cells[start]
        elif first and first == last and first.year < _YEARS[-1]:
            found[end] = (first + timedelta(1)).isoformat()
    return found
