"""Keeping a sampled call's arguments within what their names promise. Right routines differ outside. No I/O here."""

import re
from collections.abc import Sequence
from datetime import timedelta

from bird_interact.core.schema import ColumnKind, Routine
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.probes import OF_A_START, OF_AN_END, OF_ORDER
from bird_interact.profiling.domains import day_of
from bird_interact.sql.constants import as_number
from bird_interact.sql.lexer import words

_PARTS_OF_A_YEAR = {"month": 12, "quarter": 4}
_FIRST_YEAR, _LAST_YEAR = 1900, 2100

Labels = Sequence[tuple[str, ColumnKind]]


def _sense(routine: Routine, name: str) -> str:
    """The part of a day that an argument is held against, or else its bare name."""
    part = re.search(rf"\bextract\s*\(\s*(\w+)\s+from\b[^()]*\)\s*=\s*{re.escape(name)}\b", routine.definition, re.I)
    return (part[1] if name and part else re.sub(r"^(p|v|in|arg|the|target)?_", "", name)).lower()


def _period(routine: Routine, labels: Labels, request: str) -> tuple[int, int] | None:
    """The places of its start and its end, unless the task says what becomes of one that runs backwards."""
    times = [(at, name) for at, (name, kind) in enumerate(labels) if kind in ("date", "timestamp")]
    starts, ends = ([each for each in times if pattern.search(each[1])] for pattern in (OF_A_START, OF_AN_END))
    if len(starts) != 1 or len(ends) != 1 or starts == ends or OF_ORDER.search(request):
        return None
    either = f"(?:{re.escape(starts[0][1])}|{re.escape(ends[0][1])})"
    tests = rf"\b{either}\s*[<>]=?\s*{either}\b|\b(abs|least|greatest)\s*\(\s*{either}\s*[-,]\s*{either}"
    return None if re.search(tests, routine.definition, re.IGNORECASE) else (starts[0][0], ends[0][0])


def plausible(routine: Routine, labels: Labels, cells: Sequence[Cell], request: str, year: int) -> list[Cell]:
    """A month is one of twelve, and a period ends after it starts. `year` stands for what is no year."""
    found = list(cells)
    for at, ((name, kind), cell) in enumerate(zip(labels, cells, strict=False)):
        sense = _sense(routine, name)
        if (
            kind != "integer"
            or (number := as_number(cell)) is None
            or not words(routine.definition).isdisjoint(("raise", "else"))
        ):
            continue
        if parts := _PARTS_OF_A_YEAR.get(sense):
            found[at] = (int(number) - 1) % parts + 1
        elif sense in ("year", "yr") and not _FIRST_YEAR <= number <= _LAST_YEAR:
            found[at] = year
    if period := _period(routine, labels, request):
        start, end = period
        first, last = day_of(cells[start]), day_of(cells[end])
        if first and last and first > last:
            found[start], found[end] = cells[end], cells[start]
        elif first and first == last and first.year < _LAST_YEAR:
            found[end] = (first + timedelta(1)).isoformat()
    return found
