"""Whether an answer rightly takes a fact from other columns than the solution does.

    solution   SELECT count(*) FROM marts.trips WHERE fare >= 60
    answer     SELECT count(*) FROM raw.trips WHERE fare_cents >= 6000

An invented fare has no cents beside it, so it cannot judge this answer. Real rows can, if all this shows:

1. The answer is plain: its constants are the task's, but for a few statuses. So it has not listed the right rows.
2. The two agree on twins of real rows with their relatives, on which the solution's result varies.
3. They differ once the answer's own columns are scrambled, or its own tables emptied. So those are not needless.
4. They differ once every row passes a test that only the solution has, and once none does. So it was not just dropped.
5. They agree with a row moved to a bound or to another class, in columns that both read, or in a column and its copy.
"""

import itertools
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from random import Random
from typing import NamedTuple

from bird_interact.core.task import Phase
from bird_interact.core.twin import Cell
from bird_interact.grading.twins.answer_twins import AnswerTwins
from bird_interact.grading.twins.departures import has_own_cut
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import Examiner, Refusal
from bird_interact.grading.twins.key_swaps import Position
from bird_interact.grading.twins.real_twins import RealDrafter, RealTwins, Starts
from bird_interact.profiling.domains import Domain, day_of, same
from bird_interact.profiling.table_sample import ENOUGH_ROWS
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.plain_sql import PlainSql
from bird_interact.sql.predicates import Predicates

_MOST_COLUMNS = 12
_MOST_CLASSES, _ROWS_FOR_A_CLASS = 3, 3
_FACTORS = [Decimal(factor) for factor in ("1", "100", "0.01", "1000", "0.001", "60")]
_SHARED_BY_COPIES = 0.7  # of their values, as one table may have only some of the other's rows
_TWINS_FOR_A_BOUND = 2
_LEAST_VALUES = 3  # to show that one column is a copy of another


class _Copy(NamedTuple):
    """A column that holds the values of another, times a factor."""

    position: Position
    factor: Decimal


def _only_in(one: Predicates, other: Predicates) -> list[ColumnRef]:
    return [place for place in one.places if place not in other.places or place in one.tested - other.tested]


def reads_other_columns(solution: Predicates, answer: Predicates) -> bool:
    """Whether each of the two reads something that the other does not."""
    sides = (solution, answer), (answer, solution)
    return all(_only_in(one, other) or set(one.tables) - set(other.tables) for one, other in sides)


def _domain(position: Position) -> Domain:
    return position[0].domains[position[1]]


def _is_own_key(position: Position) -> bool:
    """A day is a fact, even where it is a key."""
    sampled, at = position
    return (at,) == sampled.at(sampled.table.primary_key) and not _domain(position).is_time


class OtherColumns:
    def __init__(self, twins: AnswerTwins, examiner: Examiner, sql: str, plain: PlainSql, phase: Phase) -> None:
        self._twins, self._examiner, self._sql, self._plain, self._phase = twins, examiner, sql, plain, phase
        self._sample, self._solution, self._answer = twins.drafter.sample, twins.drafter.predicates, twins.answer
        self._lacked, self._own = self._facts(self._solution, self._answer), self._facts(self._answer, self._solution)
        self._lacked_tables = set(self._solution.tables) - set(self._answer.tables)
        self._own_tables = set(self._answer.tables) - set(self._solution.tables)

    def _facts(self, one: Predicates, other: Predicates) -> list[Position]:
        """Not what is only joined on, nor a table's own key: those say which row is meant."""
        joined = {place for pair in one.joins for place in pair}
        found = [self._sample.column(place) for place in _only_in(one, other) if place not in joined - one.tested]
        return [each for each in found if each and not _is_own_key(each)]

    async def judge(self, refusal: Refusal) -> Refusal | None:
        """What is left of the refusal on an invented twin."""
        if not ((self._own or self._own_tables) and (self._lacked or self._lacked_tables)):
            return refusal
        if has_own_cut(self._solution, self._answer):
            return refusal  # a few real rows would seldom reach it
        one_sided = {sampled.name for sampled, _ in self._lacked + self._own} | self._lacked_tables | self._own_tables
        twins, only_reads = self._twins, self._phase.category == "Query"
        drafter = RealDrafter(twins.sampler, twins.drafter, self._answer, one_sided, only_reads)
        dropped = [place for place in self._solution.places if place in self._solution.tested]
        dropped = [place for place in dropped if self._sample.column(place) in self._lacked]
        if len(dropped) > _MOST_COLUMNS:
            return refusal
        starts = await drafter.starts(dropped)
        if not self._are_classes(self._unexplained_values(), starts):
            return refusal
        async for real in drafter.guesses(starts):
            if await self._refusal_on(real.drafts):
                continue
            copies = {position: copy for position in self._lacked if (copy := self._copy_of(position, real.drafts[-1]))}
            is_a_swap = len(self._lacked) == 1 and not (copies or self._own_tables or self._lacked_tables)
            if self._solution.hides_a_measure and is_a_swap and not dropped:
                break  # any number that grows with a group has the same winner
            if await self._is_shown(real.drafts[::-1], [p for p in dropped if self._sample.column(p) not in copies]):
                return await self._refusal_on([draft async for draft in self._at_the_bounds(real, copies)])
        return refusal

    def _unexplained_values(self) -> list[tuple[ColumnRef, str]]:
        """The key of a row that the solution names may be looked up."""
        pinned = self._twins.drafter.boundaries.pinned
        keys = {same(row[at]) for sampled, row in pinned for at in self._sample.key_columns(sampled)}
        return [(place, value) for place, value in self._plain.own_values if value not in keys]

    def _are_classes(self, values: list[tuple[ColumnRef, str]], starts: Starts) -> bool:
        """Whether each is one of a small set, such as a status, and could not be naming the solution's groups."""
        if not values:
            return True
        if len(values) > min(_MOST_CLASSES, starts.how_many_pass // _ROWS_FOR_A_CLASS) or self._solution.tests_groups:
            return False
        bounded = {place for test in self._solution.tests if test.kind != "equal" for place in test.places}
        for position in filter(None, map(self._sample.column, bounded)):
            if (
                position in self._lacked
                and not _domain(position).is_fixed
                and len(_domain(position).seen) < ENOUGH_ROWS
            ):
                return False  # as of a few regions, whose names their sales may repeat
        columns = [self._sample.column(place) for place, _ in values]
        return all(position and _domain(position).is_fixed for position in columns)

    async def _refusal_on(self, drafts: Sequence[Draft]) -> Refusal | None:
        sqls = dict.fromkeys([self._sql, self._plain.sql])  # often the same text
        for draft in drafts:
            for difference in await self._examiner.differences([(draft, sql) for sql in sqls]):
                if difference:
                    return Refusal(draft, difference)
        return None

    async def _is_shown(self, drafts: list[Draft], dropped: list[ColumnRef]) -> bool:
        async def differ(change: Callable[[Draft], Draft]) -> bool:
            for draft in map(change, drafts):
                if any(await self._examiner.differences([(draft, self._plain.sql)])):
                    return True
            return False

        def without_own_tables(draft: Draft) -> Draft:
            return replace(draft, rows=tuple(row for row in draft.rows if row.table not in self._own_tables))

        # Without a row in its tables, any answer returns nothing.
        filled = [draft for draft in drafts if self._own_tables <= draft.by_table().keys()]
        if len({await self._examiner.signature(draft) for draft in filled} - {None}) < 2:
            return False
        if not (self._own and await differ(_scrambling(self._own))):
            needs_its_tables = self._own_tables and (self._lacked_tables or dropped)
            if not (needs_its_tables and await differ(without_own_tables)):
                return False
        return all([await differ(self._setting(place, truth)) for place in dropped for truth in (True, False)])

    def _setting(self, place: ColumnRef, truth: bool) -> Callable[[Draft], Draft]:
        """So that the solution's test of this column gives the same for every row."""
        boundaries, chance = self._twins.drafter.boundaries, Random(0)
        test = next(at for at, test in enumerate(self._solution.tests) if place in test.places)
        cell = boundaries.wanted([(test, truth), *boundaries.passing(chance)], chance, False).get(place)
        at = self._sample.tables[place[0]].positions[place[1]]
        return lambda draft: draft.changed({(place[0], at): lambda _: cell})

    def _copy_of(self, position: Position, whole: Draft) -> _Copy | None:
        def values(of: Position, factor: Decimal = Decimal(1)) -> set[object]:
            cells = [row.cells[of[1]] for row in whole.rows if row.table == of[0].name and row.cells[of[1]] is not None]
            if _domain(of).shape == "number":
                return {(_domain(of).number(cell) or 0) * factor for cell in cells}
            return {day_of(cell) or cell for cell in cells}

        for other, factor in itertools.product(self._own[:_MOST_COLUMNS], _FACTORS):
            mine, theirs = values(position, factor), values(other)
            least = 1 if _domain(position).column.name == _domain(other).column.name else _LEAST_VALUES
            if len(mine & theirs) >= max(least, _SHARED_BY_COPIES * len(mine | theirs)):
                return _Copy(other, factor)
        return None

    async def _at_the_bounds(self, real: RealTwins, copies: dict[Position, _Copy]) -> AsyncIterator[Draft]:
        both_ways = copies | {copy.position: _Copy(position, 1 / copy.factor) for position, copy in copies.items()}
        shared = self._solution.tested & self._answer.tested
        read_by_both = (set(self._solution.places) - self._solution.tested) & set(self._answer.places)

        def can_move(place: ColumnRef, cell: Cell) -> bool:
            if not (position := self._sample.column(place)):
                return False
            ties = [tie for tie in real.ties if position[0] is tie.table and position[1] in tie.columns]
            copy = both_ways.get(position)
            leaves_relatives = not {(tie.other, tie.targets[0]) for tie in ties} <= {copy and copy.position}
            return not leaves_relatives and bool(place in shared or copy or (cell is None and place in read_by_both))

        for wanted in await self._twins.bound_values() + self._twins.class_values():
            for draft in real.drafts[:_TWINS_FOR_A_BOUND] if all(itertools.starmap(can_move, wanted.items())) else ():
                moved: Draft | None = draft
                for place, cell in wanted.items():
                    if moved and (position := self._sample.column(place)):
                        moved = _moved(moved, position, cell, both_ways.get(position))
                if moved:
                    yield moved


def _scrambling(positions: Sequence[Position]) -> Callable[[Draft], Draft]:
    """Each value becomes another real one."""

    def another(domain: Domain) -> Callable[[Cell], Cell]:
        values = sorted(domain.seen, key=lambda cell: (domain.number(cell) or 0, str(cell)))
        half = len(values) // 2
        swaps = dict(zip(values, values[half:] + values[:half], strict=True))
        return lambda cell: swaps.get(cell, values[len(str(cell)) % len(values)] if values else cell)

    changes = {(sampled.name, at): another(sampled.domains[at]) for sampled, at in positions}
    return lambda draft: draft.changed(changes)


def _moved(draft: Draft, position: Position, cell: Cell, copy: _Copy | None) -> Draft | None:
    """With `cell` for the first row's value, in the column and in its copy. None if the copy cannot hold that."""
    old = next((row.cells[position[1]] for row in draft.rows if row.table == position[0].name), None)
    if copy and (start := day_of(old)) and (end := day_of(cell)) and _domain(copy.position).shape == "day":
        # One may hold the day of the other's time, so the whole day moves.
        return draft.changed(
            {(each[0].name, each[1]): _shifting(each, start, end) for each in (position, copy.position)}
        )
    moves = {position: (old, cell)}
    if copy:
        moves[copy.position] = _copied(old, position, copy), _copied(cell, position, copy)
    if any(before is None or (after is None and cell is not None) for before, after in moves.values()):
        return None

    def moving(before: Cell, after: Cell) -> Callable[[Cell], Cell]:
        return lambda found: after if same(found) == same(before) else found

    return draft.changed({(sampled.name, at): moving(*move) for (sampled, at), move in moves.items()})


def _shifting(position: Position, start: date, end: date) -> Callable[[Cell], Cell]:
    return lambda cell: _domain(position).with_day(end, cell) if day_of(cell) == start else cell


def _copied(cell: Cell, position: Position, copy: _Copy) -> Cell:
    domain, number = _domain(copy.position), _domain(position).number(cell)
    if number is None or domain.shape != "number":
        return cell
    found = domain.with_number(number * copy.factor)
    return found if domain.number(found) == number * copy.factor else None
