"""Taking one argument of a formula through its range, in one statement. No I/O here.

A twin's values say nothing of a function that reads no table. So `fiscal_year(day)` gets each day of two years, and
`is_open(moment)` each quarter of an hour of a week.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from bird_interact.core.schema import NUMERIC, ColumnKind, Routine, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.arguments import Labels, periods, plausible, range_of
from bird_interact.grading.writes.probes import Probe, may_write
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.profiling.domains import day_of
from bird_interact.sql.constants import as_number, constants_in
from bird_interact.sql.lexer import WORDS_OF_CHANCE, is_volatile, mentions, words

_NUMBERS, _DAYS, _QUARTER_HOURS, _FIVE_MINUTES = 400, 800, 7 * 96, 288
_PARTS_THAT_MAY_RAISE = 10  # an error loses all the values of its statement
_STEPS_OF_A_DIVISOR, _LARGEST_DIVISOR = 30, 86_400
_MOST_NAMED_DAYS = 4
_FIRST_DAY = "2023-01-01"  # a common year, and then a leap year
_STARTS = ("2023-01-16 08:30:00", "2023-06-17 00:00:00")  # a Monday and a Saturday, far from the ends of their months
_END, _YEAR = "2024-03-20 17:45:00", 2024
_TIMES = ("date", "timestamp")
_OF_SEVERAL_VALUES = ("setof", "table", "out", "record", "void")
_TESTING = ("case", "if", "least", "greatest", "boolean")
_REPEATING = ("loop", "recursive", "generate_series", "repeat")
_DIVISOR = re.compile(r"[/%]\s*(\d+)")


class _Range(NamedTuple):
    value: str  # SQL, of a number `n` that counts from 1
    size: int


def is_a_formula(routine: Routine, tables: Iterable[Table]) -> bool:
    """A function that reads no table, draws nothing and returns one value."""
    found = words(routine.definition)
    is_plain = routine.kind == "function" and found.isdisjoint((*_OF_SEVERAL_VALUES, *WORDS_OF_CHANCE))
    reads = "from" in found and any(mentions(routine.definition, table.name) for table in tables)
    return is_plain and not (reads or may_write(routine))


def _numbers(routine: Routine, kind: ColumnKind, usual: Sequence[Cell]) -> Iterator[_Range]:
    found, body = words(routine.definition), routine.definition.partition("\n")[2]
    ends = [max(filter(None, map(as_number, usual)), default=1) * Decimal("1.25")]
    divisors = [int(each) for each in _DIVISOR.findall(body) if 1 < int(each) <= _LARGEST_DIVISOR]
    if divisors and found.isdisjoint(_REPEATING) and not mentions(body, routine.name):
        ends.append(Decimal(max(divisors) * _STEPS_OF_A_DIVISOR))  # minutes, until they are a day's hours
    for end in ends:
        if kind == "integer" and (divisors or not found.isdisjoint(_TESTING)):
            yield _Range(f"ceil(n * {end} / {_NUMBERS}.0)", _NUMBERS)
        elif not found.isdisjoint(_TESTING):
            # A fraction lies just off each round number, where two right formulas may fall on different sides.
            yield _Range(f"round(n * {end} / {_NUMBERS}.0, 2) + 0.0003", _NUMBERS)


def _moments(routine: Routine, kind: ColumnKind, start: str | None) -> Iterator[_Range]:
    """`start` is the other moment that it takes, if any."""
    if not start and is_volatile(routine.definition):
        # One that only reckons from a day, as an age does, is not meant for days to come.
        is_an_age = "age" in words(routine.definition) or words(routine.definition).isdisjoint(_TESTING)
        yield _Range(f"current_date - n + {1 if is_an_age else _DAYS // 2}", _DAYS)
        return
    first = f"timestamp '{start or _FIRST_DAY}'"
    yield _Range(f"{first} + n * interval '1 day'", _DAYS)
    if kind == "timestamp":
        yield _Range(f"{first} + n * interval '15 minutes'", _QUARTER_HOURS)
    named = [day for day in map(day_of, constants_in(routine.definition)[1]) if day]
    for day in named[: 0 if start else _MOST_NAMED_DAYS]:
        yield _Range(f"date '{day.isoformat()}' + n - 2", 3)


def sweeps(
    mine: Routine, theirs: Routine, labels: Labels, usual: Sequence[Sequence[Cell]], values: SampleValues
) -> list[Probe]:
    """`usual` has values for each argument. Those that are not swept are first at their least, and then as usual."""
    times = [at for at, (_, kind) in enumerate(labels) if kind in _TIMES]
    pair = next(iter(periods(mine, labels, values.request)), times) if len(times) == 2 else None
    ordered = [sorted(cells, key=lambda cell: as_number(cell) or math.inf) for cells in usual]  # zeros come last
    probes = []
    for turn, start in enumerate(_STARTS):
        others = plausible(mine, labels, [cells[turn * len(cells) // 2] for cells in ordered], values.request, _YEAR)
        if pair:
            others[pair[0]], others[pair[1]] = start, _END
        for at, (name, kind) in enumerate(labels):
            ranges: Iterable[_Range] = ()
            if kind == "integer" and (known := range_of(mine, name)):
                ranges = [_Range(f"n + {known.start - 1}", len(known))]
            elif kind in NUMERIC:
                ranges = _numbers(mine, kind, usual[at])
            elif kind == "time":
                ranges = [_Range("time '00:00' + n * interval '5 minutes'", _FIVE_MINUTES)]
            elif times == [at] or (pair and pair[1] == at):
                ranges = _moments(mine, kind, start if pair else None)
            cells = ["swept" if place == at else values.literal(cell) for place, cell in enumerate(others)]
            for query in (query for each in ranges for query in _queries(mine, each)):
                sqls = _sweep(mine, cells, query), _sweep(theirs, cells, query)
                probes.append(Probe("call", *sqls, routine=mine, is_a_sweep=True))
    return probes


def _queries(routine: Routine, swept: _Range) -> Iterator[str]:
    size = math.ceil(swept.size / (_PARTS_THAT_MAY_RAISE if "raise" in words(routine.definition) else 1))
    for first in range(1, swept.size + 1, size):
        last = min(first + size - 1, swept.size)
        yield f"SELECT DISTINCT {swept.value} AS swept FROM generate_series({first}, {last}) AS n"


def _sweep(routine: Routine, cells: list[str], query: str) -> str:
    typed = (f"CAST({cell} AS {declared})" for cell, declared in zip(cells, routine.argument_types, strict=False))
    return f"SELECT swept, {routine.sql_name}({', '.join(typed)}) AS result FROM ({query}) AS sweep"
