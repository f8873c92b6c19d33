"""Whether an answer rightly takes a fact from other columns than the solution does.

    solution   SELECT count(*) FROM marts.trips WHERE fare >= 60
    answer     SELECT count(*) FROM raw.trips WHERE fare_cents >= 6000

An invented fare has no cents beside it, so it cannot judge this answer. Real rows can, and three things must show:

1. The two agree on every twin of real rows with their relatives, also with a row moved to a bound in both columns.
2. They differ once the answer's own columns are scrambled. So those are not needless.
3. They differ once any other column that only the solution tests is scrambled. So that test has not just been dropped.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.answer_twins import AnswerTwins
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import NOTHING, Examiner, Refusal
from bird_interact.grading.twins.real_twins import Position, RealDrafter, RealTwins
from bird_interact.profiling.domains import Domain, same
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates

_MOST_COLUMNS = 12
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


class OtherColumns:
    def __init__(self, twins: AnswerTwins, examiner: Examiner, sql: str) -> None:
        self._twins, self._examiner, self._sql = twins, examiner, sql
        self._sample, self._solution, self._answer = twins.drafter.sample, twins.drafter.predicates, twins.answer
        self._lacked, self._own = self._facts(self._solution, self._answer), self._facts(self._answer, self._solution)
        self._lacked_tables = set(self._solution.tables) - set(self._answer.tables)
        self._own_tables = set(self._answer.tables) - set(self._solution.tables)

    def _facts(self, one: Predicates, other: Predicates) -> list[Position]:
        """Not what is only joined on, nor a table's own key: those say which row is meant."""
        joined = {place for pair in one.joins for place in pair}
        found = [self._sample.column(place) for place in _only_in(one, other) if place not in joined - one.tested]
        return [each for each in found if each and (each[1],) != each[0].at(each[0].table.primary_key)]

    async def judge(self, refusal: Refusal) -> Refusal | None:
        """What is left of the refusal on an invented twin."""
        if not (self._own and (self._lacked or self._lacked_tables)) and not (self._own_tables and self._lacked_tables):
            return refusal
        one_sided = {sampled.name for sampled, _ in self._lacked + self._own} | self._lacked_tables | self._own_tables
        async for real in RealDrafter(self._twins.sampler, self._twins.drafter, self._answer, one_sided).guesses():
            if await self._refusal_on(real.drafts):
                continue
            copies = {position: copy for position in self._lacked if (copy := self._copy_of(position, real.drafts[-1]))}
            if await self._is_shown(real.drafts[::-1], copies):
                return await self._refusal_on([draft async for draft in self._at_the_bounds(real, copies)])
        return refusal

    async def _refusal_on(self, drafts: Sequence[Draft]) -> Refusal | None:
        for draft in drafts:
            [difference] = await self._examiner.differences([(draft, self._sql)])
            if difference:
                return Refusal(draft, difference)
        return None

    async def _is_shown(self, drafts: list[Draft], copies: dict[Position, _Copy]) -> bool:
        async def differ(change: Callable[[Draft], Draft]) -> bool:
            return await self._refusal_on(list(map(change, drafts))) is not None

        def without_own_tables(draft: Draft) -> Draft:
            return replace(draft, rows=tuple(row for row in draft.rows if row.table not in self._own_tables))

        if not any([await self._examiner.signature(draft) not in (None, NOTHING) for draft in drafts[:3]]):
            return False
        if self._own_tables and self._lacked_tables:
            is_needed = await differ(without_own_tables)
        else:
            is_needed = await differ(_scrambling(self._own))
        tested = [self._sample.column(place) for place in self._solution.tested]
        dropped = [position for position in self._lacked if position in tested and position not in copies]
        return is_needed and all([await differ(_scrambling([position])) for position in dropped[:_MOST_COLUMNS]])

    def _copy_of(self, position: Position, whole: Draft) -> _Copy | None:
        def values(sampled_at: Position) -> set[Cell]:
            return {same(row.cells[sampled_at[1]]) for row in whole.rows if row.table == sampled_at[0].name} - {None}

        mine = values(position)
        for other in self._own[:_MOST_COLUMNS]:
            theirs = values(other)
            if mine == theirs and (
                len(mine) >= _LEAST_VALUES or _domain(position).column.name == _domain(other).column.name
            ):
                return _Copy(other, Decimal(1))
            first, second = (
                sorted(filter(None, map(_domain(each).number, cells)))
                for each, cells in ((position, mine), (other, theirs))
            )
            factors = {b / a for a, b in zip(first, second, strict=False)}
            if len(first) == len(second) >= _LEAST_VALUES and len(factors) == 1:
                return _Copy(other, factors.pop())
        return None

    async def _at_the_bounds(self, real: RealTwins, copies: dict[Position, _Copy]) -> AsyncIterator[Draft]:
        both_ways = copies | {copy.position: _Copy(position, 1 / copy.factor) for position, copy in copies.items()}
        shared = self._solution.tested & self._answer.tested
        for wanted in await self._twins.bound_values():
            [(place, cell), *more] = wanted.items()
            position = self._sample.column(place)
            if more or not position or position in real.tied or not (place in shared or position in both_ways):
                continue
            for draft in real.drafts[:_TWINS_FOR_A_BOUND]:
                if moved := _moved(draft, position, cell, both_ways.get(position)):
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
    moves = {position: (old, cell)}
    if copy:
        moves[copy.position] = _copied(old, position, copy), _copied(cell, position, copy)
    if any(None in move for move in moves.values()):
        return None

    def moving(before: Cell, after: Cell) -> Callable[[Cell], Cell]:
        return lambda found: after if same(found) == same(before) else found

    return draft.changed({(sampled.name, at): moving(*move) for (sampled, at), move in moves.items()})


def _copied(cell: Cell, position: Position, copy: _Copy) -> Cell:
    domain, number = _domain(copy.position), _domain(position).number(cell)
    if number is None or domain.shape != "number":
        return cell
    found = domain.with_number(number * copy.factor)
    return found if domain.number(found) == number * copy.factor else None
