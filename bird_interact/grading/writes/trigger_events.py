"""Drawing the writes that fire a table's triggers in a scenario. No I/O here."""

import re
from collections.abc import Sequence
from random import Random

from bird_interact.core.schema import NUMERIC
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.probes import Pair, Probe, is_only_assigned, starts_and_ends, without_assignments
from bird_interact.grading.writes.real_rules import compares
from bird_interact.grading.writes.row_writes import LAST, RowWrites
from bird_interact.grading.writes.themes import Palette, Theme, is_a_day
from bird_interact.sql.lexer import mentions, words

CHANGING = "{column} <> {value}"
_CHANGING_OR_NULL = "coalesce({column} <> {value}, ({column} IS NULL) <> ({value} IS NULL))"
_KEEPS_EARLIER_ROWS = re.compile(r"\braise\W+fail\b", re.IGNORECASE)  # of a statement that it stops
_OF_ALL_OR_NOTHING = re.compile(r"whole|entire|none of|atomic|bulk|batch|roll\w* back", re.IGNORECASE)
_LONGEST_RUN, _RUN_FOR_A_SUM = 50, 4
_NEW_ROWS = 4  # that a table gets which twins lack


def span_of(rows: RowWrites, palette: Palette) -> list[Pair]:
    """A start and an end that the solution reads, if there are such. They change together, and stay in order."""
    read = [pair for pair in rows.given if mentions(palette.code, pair[0].name) and pair[0].name not in rows.referring]
    starts, ends = starts_and_ends(read, lambda pair: pair[0].name)
    if starts and ends and starts[0] != ends[0]:
        return [starts[0], ends[0]]
    days = [pair for pair in read if (domain := palette.values.domain(rows.table, pair[0])) and is_a_day(domain)]
    return days[:2] if len(days) > 1 else []


def _run_lengths(palette: Palette) -> list[int]:
    """How many like rows take a count or a sum from nothing to past its bound."""
    if words(f"{palette.code} {palette.own_code}").isdisjoint(("count", "sum", "avg")):
        return []
    bounds = [int(each) for each in palette.constants if 2 < each <= _LONGEST_RUN]
    return [bound + 2 for bound in (_RUN_FOR_A_SUM, *bounds)]


def _as_a_transaction(writes: list[Probe]) -> Probe:
    """Deferred rules are checked at its end."""
    sides = zip(*((each.solution, each.answer) for each in writes), strict=True)
    return Probe(
        "write",
        *("; ".join(["SET CONSTRAINTS ALL DEFERRED", *side, "SET CONSTRAINTS ALL IMMEDIATE"]) for side in sides),
    )


class TriggerEvents:
    def __init__(self, rows: RowWrites, kinds: Sequence[str], palette: Palette, chance: Random) -> None:
        """`kinds` are those of insert, update and delete that the solution acts on."""
        self._rows, self._kinds, self._palette, self._chance = rows, kinds, palette, chance
        self._span, self._run_lengths = span_of(rows, palette), _run_lengths(palette)
        near = [length - less for length in self._run_lengths[1:] for less in (1, 2, 3)]
        code = f"{palette.code} {palette.own_code}"
        self._sees_statements = "referencing" in words(code)  # a trigger gets all the rows of one at once
        self._batches = [2, 3, *(near if self._sees_statements else ())]
        if _KEEPS_EARLIER_ROWS.search(code) and not _OF_ALL_OR_NOTHING.search(palette.values.request):
            self._batches = [1]
        self._count = len(palette.values.cells(rows.table, rows.columns[0][0])) or _NEW_ROWS
        self._parents = {name: list[Cell]() for name in rows.referring} | palette.parents(rows.table)
        free = list(filter(self._may_be_given, rows.given))
        self._unread = [pair for pair in free if not mentions(palette.code, pair[0].name)]
        self._read = [pair for pair in free if pair not in self._unread or self._is_read_by_the_answer(pair)]
        # It is not said what becomes of a counter that is given while a trigger moves it.
        unassigned = [
            pair for pair in self._read if without_assignments(palette.code, rows.table, pair[0]) == palette.code
        ]
        self._updated = unassigned or self._read or free

    def _may_be_given(self, pair: Pair) -> bool:
        column, rows = pair[0], self._rows
        is_a_key = column.name in rows.keys and (column.kind != "text" or column.name in rows.table.primary_key)
        return not (
            is_a_key or column.is_numbered or is_only_assigned(self._palette.values.solution, rows.table, column)
        )

    def _is_read_by_the_answer(self, pair: Pair) -> bool:
        return re.search(rf"\b(new|old)\W+{re.escape(pair[1].name)}\b", self._palette.own_code, re.I) is not None

    def draw(self, theme: Theme, may_set_up: bool) -> tuple[list[Probe], list[Probe]]:
        """What sets the scene, and the events. Most go on with one row, or with its copies."""
        chance, rows, setting, events = self._chance, self._rows, list[Probe](), list[Probe]()
        row, references = chance.randrange(self._count), [pair for pair in self._read if pair[0].name in self._parents]
        if may_set_up and references and self._run_lengths and chance.random() < 0.2:  # a group that is overfull
            setting += self._update(theme, [chance.choice(references)], None)
        is_a_batch = chance.random() < (0.5 if self._sees_statements else 0.2)
        count = chance.choice(self._batches) if is_a_batch else 1  # of rows in each statement
        if may_set_up and "insert" not in self._kinds and chance.random() < 0.5:  # rows that nothing refers to
            setting.append(self._copy(theme, 0.7, row, count))
            row = LAST
        first = row
        for kind in chance.choices(self._kinds, k=chance.randint(1, 4)):
            if kind == "insert":
                is_a_run = self._run_lengths and count == 1 and len(events) < 2 and chance.random() < 0.3
                times = chance.choice(self._run_lengths) if is_a_run else 1
                events += [self._copy(theme, chance.choice((0, 0.5, 1)), row, count)] * times
                row = chance.choice((row, LAST, LAST))
            elif kind == "update":
                pairs = chance.sample(self._updated, min(len(self._updated), chance.choice((1, 1, 2))))
                beside = chance.sample(self._unread, 1) if self._unread and chance.random() < 0.3 else []
                events += self._update(theme, pairs, row, beside, count)
            else:
                events.append(rows.delete(row, count))
        if events and "deferred" in words(self._palette.code) and chance.random() < 0.5:
            events = [_as_a_transaction([*self._dip(first), *events])]
        return setting, events

    def _dip(self, row: int) -> list[Probe]:
        """A wrong number, which a later write may put right."""
        numbers = [pair for pair in self._updated if pair[0].kind in NUMERIC and pair[0].name not in self._parents]
        cell = self._chance.choice([-1, *(int(bound) + 1 for bound in self._palette.constants)])
        return (
            [self._rows.update({self._chance.choice(numbers): cell}, row)]
            if numbers and "update" in self._kinds
            else []
        )

    def _copy(self, theme: Theme, share: float, row: int, count: int) -> Probe:
        """With new values in this share of what is read. Its parents change less often, or no group would grow."""
        pairs = [
            pair for pair in self._read if self._chance.random() * (1 + 2 * (pair[0].name in self._parents)) < share
        ]
        return self._rows.copy(self._cells(theme, pairs), row, count, only=self._one_of(count))

    def _update(
        self, theme: Theme, pairs: list[Pair], row: int | None, beside: Sequence[Pair] = (), count: int = 1
    ) -> list[Probe]:
        """One that really changes its first column, or none."""
        if not (cells := self._cells(theme, pairs)):
            return []
        test = _CHANGING_OR_NULL if self._palette.provides_for_nulls else CHANGING
        only = self._one_of(count) if self._sees_statements else None
        return [self._rows.update(cells | self._cells(theme, beside), row, test, count, only)]

    def _one_of(self, count: int) -> int | None:
        """At times a single row of a statement is unlike the others."""
        return self._chance.randrange(count) if count > 1 and self._chance.random() < 0.6 else None

    def _cells(self, theme: Theme, pairs: Sequence[Pair]) -> dict[Pair, Cell]:
        table, chance, cells = self._rows.table, self._chance, dict[Pair, Cell]()
        for pair in pairs:
            domain, keys = self._palette.values.domain(table, pair[0]), self._parents.get(pair[0].name)
            if pair in self._span:
                cells |= dict(zip(self._span, self._start_and_end(theme), strict=False))
            elif domain and domain.has_nulls and self._palette.provides_for_nulls and chance.random() < 0.2:
                cells[pair] = None
            elif keys:
                cells[pair] = chance.choice(keys)
            elif keys is None and (cell := theme.given(table, pair[0])) is not None:
                cells[pair] = cell
        return cells

    def _start_and_end(self, theme: Theme) -> list[Cell]:
        """Where the solution tests their order, at times equal or turned round."""
        start, end = (pair[0] for pair in self._span)
        cells = theme.span(self._rows.table, start, end)
        if compares(self._palette.code, start, end):
            return self._chance.choice([cells, cells, cells[:1] * 2, cells[::-1]])
        return cells
