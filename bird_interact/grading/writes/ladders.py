"""Single values for the rules that go by constants. They come from both sides, so no list of samples fits them.

    CHECK (qty BETWEEN 1 AND 100)                       the solution
    CHECK (qty BETWEEN 1 AND 9 OR qty IN (99, 100))     an answer, which meets 8, 10, 54, 98, -10 and more

No I/O here.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from random import Random
from typing import NamedTuple

from bird_interact.core.schema import NUMERIC, Catalog, Column, Definition, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.matching import RULES, Change, Match, code_of, is_an_exclusion
from bird_interact.grading.writes.probes import (
    Pair,
    Probe,
    tries_rules,
    without_assignments,
    without_messages,
)
from bird_interact.grading.writes.row_writes import RowWrites
from bird_interact.grading.writes.sample_values import SampleValues, step_in
from bird_interact.sql.constants import as_number, constants_in
from bird_interact.sql.lexer import first_word, mentions, words
from bird_interact.sql.patterns import matching_texts
from bird_interact.sql.stubs import events_of
from bird_interact.sql.text_forms import text_forms

_MOST_CONSTANTS, _MOST_COLUMNS, _FAR = 12, 6, Decimal(30_000)
_OF_MEETING = re.compile(
    r"or equal|on or |at (least|most)|(not|never|no) (\w+ )?(less|more|below|above|exceed|before|after)", re.I
)
_OF_BLANKS = re.compile("blank|space", re.IGNORECASE)
_OF_PLACES = ("round", "trunc", "scale")
_CAST_NUMBER = re.compile(r"'(-?[\d.]+)'::")  # as PostgreSQL writes a negative one


def _checks(change: Change, table: Table) -> list[Definition]:
    rules = (item for item in change.added if item.kind == "constraint" and item.is_on(table))
    return [item for item in rules if item.text.lower().startswith("check")]


def declared_rules(change: Change, table: Table) -> list[str]:
    """The texts of the checks, exclusions and formulas that it gives a table."""
    old = earlier.columns if (earlier := change.earlier(table)) else ()
    formulas = [f"{each.sql_name} {each.formula}" for each in table.columns if each.formula and each not in old]
    exclusions = [item for item in change.added if item.is_on(table) and is_an_exclusion(item)]
    return [item.text for item in _checks(change, table) + exclusions] + formulas


def imitated_tables(change: Change, found: Match) -> list[tuple[Table, Table]]:
    """Where the solution declares a rule, and the answer has a trigger, which may miss some of the writes."""
    own = [item for item in found.catalog.definitions if item.kind == "trigger" and item not in change.end.definitions]
    return [
        pair for pair in found.tables if any(item.is_on(pair[1]) for item in own) and declared_rules(change, pair[0])
    ]


def ruled_tables(change: Change, found: Match) -> list[tuple[Table, Table]]:
    """Those to which the solution gives a check, an exclusion or a trigger."""
    ruled = (pair for pair in found.tables if change.redefines(pair[0]))
    return [
        (mine, theirs)
        for mine, theirs in ruled
        if _checks(change, mine) or change.adds_an_exclusion(mine) or change.triggers_changed(mine)
    ]


def _numbers(code: str) -> list[Decimal]:
    texts = constants_in(_CAST_NUMBER.sub(r" \1 ", without_messages(code)))[0]
    return [number for number in map(as_number, texts) if number is not None][:_MOST_CONSTANTS]


def numbers_to_try(columns: Sequence[Column], code: str, own_code: str) -> list[int | float]:
    """At and beside each constant, between them, and far out. Each also with a minus."""
    kind, step = columns[0].kind, step_in(columns)
    constants = sorted({Decimal(0), *_numbers(code), *_numbers(own_code)})
    near = [number + step * side for number in constants for side in (0, -1, 1)]
    between = [(low + high) / 2 for low, high in itertools.pairwise([*constants, max(_FAR, constants[-1])])]
    found = sorted({round(number * sign / step) * step for number in (*near, *between, Decimal(2)) for sign in (1, -1)})
    if kind != "integer" and not words(code).isdisjoint(_OF_PLACES):
        found += [number + Decimal("0.003") for number in between]
    return [int(number) if kind == "integer" else float(number) for number in found]


class Rung(NamedTuple):
    cell: Cell
    is_binding: bool  # else the answer may refuse it though the solution takes it
    is_a_form: bool = False  # of which it must still take one


def texts_to_try(values: SampleValues, code: str, own_code: str) -> list[Rung]:
    """Those that only the answer names, the solution's with a letter more, and some of the forms that either tests."""
    code, own_code, chance = without_messages(code), without_messages(own_code), Random(values.draft.twin.digest)
    named = constants_in(code)[1]
    others = [text for text in constants_in(own_code)[1] if named and text not in named][:_MOST_CONSTANTS]
    others += [each for text in named[:2] for each in (f"{text}x", f"x{text}")]
    others += ["  "] if _OF_BLANKS.search(values.request) else []
    if forms := text_forms(code, chance):
        forms += [*matching_texts(own_code), *text_forms(own_code, chance)]
    return [Rung(text, False) for text in others] + [Rung(text, False, True) for text in dict.fromkeys(forms)]


def _rules_on(catalog: Catalog, table: Table, column: Column) -> str:
    codes = (code_of(catalog, [item]) for item in catalog.definitions_of(table) if item.kind in RULES)
    return "\n".join(code for code in codes if mentions(code, column.name))


class Ladders:
    def __init__(self, values: SampleValues, change: Change, found: Match) -> None:
        self._values, self._change, self._found = values, change, found

    def probes(self) -> list[Probe]:
        """Each is to be tried by itself."""
        return [probe for pair in ruled_tables(self._change, self._found) for probe in self._writes(*pair)]

    def _writes(self, mine: Table, theirs: Table) -> Iterator[Probe]:
        change, values = self._change, self._values
        rows = RowWrites(values, change, mine, theirs, self._found.columns[mine.sql_name])
        checks, triggers = "\n".join(item.text for item in _checks(change, mine)), change.triggers_changed(mine)
        acting = code_of(change.end, triggers)
        events = {event for item in triggers for event in events_of(item.text)}
        free = [pair for pair in rows.columns if pair[0].name not in {*rows.keys, *rows.referring}]
        read = [pair for pair in free if mentions(f"{checks}\n{acting}", pair[0].name)]
        for column, other in read[:_MOST_COLUMNS]:
            is_checked = mentions(checks, column.name)
            is_given = without_assignments(acting, mine, column) == acting and (column, other) in rows.given
            if not (tries_rules(change, values.request, mine, column) and (is_checked or is_given)):
                continue
            yield from self._meeting(rows, (column, other))
            code, own_code = _rules_on(change.end, mine, column), _rules_on(self._found.catalog, theirs, other)
            for cell, is_binding, is_a_form in self._rungs(rows, (column, other), code, own_code):
                if isinstance(cell, int | float) and cell >= -1 and not is_checked:
                    continue  # scenarios bring a trigger those
                writes = [rows.update({(column, other): cell}, 0)] if is_checked or "update" in events else []
                writes += [rows.copy({(column, other): cell})] if "insert" in events and is_given else []
                for write in writes:
                    group = f"{first_word(write.solution)} {mine.name} {column.name}" if is_a_form else ""
                    yield replace(write, kind="write" if is_binding else "limit", group=group)

    def _meeting(self, rows: RowWrites, pair: Pair) -> Iterator[Probe]:
        """The column takes the value of each other one that a check holds it against."""
        texts = [item.text for item in _checks(self._change, rows.table) if mentions(item.text, pair[0].name)]
        may_meet = _OF_MEETING.search(self._values.request)
        for other in (other for other in rows.columns if other != pair and mentions(" ".join(texts), other[0].name)):
            kinds = {pair[0].kind, other[0].kind}
            if kinds <= set(NUMERIC) or kinds <= {"date", "timestamp"}:
                sides = zip(rows.names, pair, other, strict=True)
                sqls = (
                    f"UPDATE {table} SET {one.sql_name} = {to.sql_name} WHERE {to.sql_name} IS NOT NULL"
                    for table, one, to in sides
                )
                yield Probe("write" if may_meet or pair[0].name in rows.loaded else "limit", *sqls)

    def _rungs(self, rows: RowWrites, pair: Pair, code: str, own_code: str) -> list[Rung]:
        """In a new column, the answer may refuse numbers past those that are requested."""
        table, column, is_old = rows.table, pair[0], pair[0].name in rows.loaded
        if column.kind not in NUMERIC:
            return texts_to_try(self._values, code, own_code) if column.kind == "text" else []
        stated = [float(number) for number in self._values.dictated(table, column)]
        low, high = (-math.inf, math.inf) if is_old else (min(stated, default=math.inf), max(stated, default=-math.inf))
        return [Rung(number, low <= number <= high) for number in numbers_to_try(pair, code, own_code)]
