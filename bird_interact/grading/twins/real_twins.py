"""Twins of whole real rows with their relatives, for an answer that reads other tables or columns than the solution."""

import asyncio
import math
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from dataclasses import dataclass
from random import Random

from bird_interact.core.twin import StoredRow
from bird_interact.grading.twins.answer_twins import MOST_JOINS
from bird_interact.grading.twins.drafting import Drafter, parents_first
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.twins.key_swaps import Position, keys_in, named_keys, swapped
from bird_interact.profiling.families import Member, Tie, gather, likely_ties
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.table_sample import Link, TableSample
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates

_GUESSES = 3
_PASSING, _LOOKED_AT, _ANY = 8, 200, 4  # rows to start from: of all that pass the filters, and of each table
_MOST_DOWNWARD = 4
_SIZES = (1, 1, 2, 3, 5, 8)  # of twins, in rows to start from
_LEAST_FAMILIES = 3
_ALIKE = 0.9


@dataclass(frozen=True)
class RealTwins:
    drafts: list[Draft]  # the first have a row that passes the solution's filters, and the last has all the rows
    ties: list[Tie]


@dataclass(frozen=True)
class Starts:
    """The real rows that twins are made from."""

    passing: list[Member]  # the solution's filters
    near: list[Member]  # they fail only a test that the answer lacks
    others: list[Member]
    how_many_pass: int  # as far as they were counted


class RealDrafter:
    def __init__(
        self, sampler: Sampler, drafter: Drafter, answer: Predicates, one_sided: Collection[str], only_reads: bool
    ) -> None:
        """`one_sided` are the tables of which the solution and the answer do not read the same."""
        self._sampler, self._drafter, self._answer, self._only_reads = sampler, drafter, answer, only_reads
        self._sample, self._solution = drafter.sample, drafter.predicates
        self._ours, self._theirs = (self._stored(side.tables) for side in (self._solution, answer))
        self._one_sided = self._stored(one_sided)

    def _stored(self, names: Collection[str]) -> list[TableSample]:
        return [sampled for name, sampled in self._sample.tables.items() if name in names]

    async def guesses(self, starts: Starts) -> AsyncIterator[RealTwins]:
        """One for each way in which the answer's tables may hang together with the solution's."""
        upward = self._upward()
        for bridges in await asyncio.to_thread(self._bridges):
            ties = [*upward, *bridges, *(tie.reversed() for tie in bridges)]
            downward = self._downward(upward, bridges)
            # Where families are too large, or all one, the parents with most children are taken for mere lookups.
            for count in range(min(len(downward), _MOST_DOWNWARD), -1, -1):
                if twins := await self._twins(ties + downward[:count], starts):
                    yield twins
                    break

    def _upward(self) -> list[Tie]:
        ties = [Tie(link.child, link.columns, link.parent, link.targets) for link in self._sample.links]
        ties += [tie.reversed() for tie, link in zip(ties, self._sample.links, strict=True) if link.is_pairing]
        for pair in self._solution.joins + self._answer.joins[:MOST_JOINS]:
            ends = sorted(self._positions(pair), key=lambda end: len(end[0].domains[end[1]].seen) / (end[0].count or 1))
            if len(ends) == 2 and ends[0] != ends[1]:
                tie = Tie(ends[0][0], (ends[0][1],), ends[1][0], (ends[1][1],))
                ties += [] if tie.reversed() in ties else [tie]
        if self._only_reads:  # then no reference is checked, and a table matters only if it leads to one that is read
            leading = _reached(self._ours + self._theirs, [tie.reversed() for tie in ties])
            ties = [tie for tie in ties if tie.other in leading]
        return list(dict.fromkeys(ties))

    def _bridges(self) -> list[list[Tie]]:
        lacked = [sampled for sampled in self._ours if sampled not in self._theirs]
        extra = [sampled for sampled in self._theirs if sampled not in self._ours] if lacked else []
        by_table = [found for sampled in extra if (found := likely_ties(sampled, self._ours))]
        best = sorted((pair for found in by_table for pair in found), key=lambda pair: -pair[0])[:_GUESSES]
        for_each = [[found[0][1] for found in by_table]] if len(by_table) > 1 else []
        return [[], *([tie] for _, tie in best), *for_each]

    def _downward(self, upward: list[Tie], bridges: list[Tie]) -> list[Tie]:
        """From a parent that may hold totals to the children that they may be of. The least fertile come first."""
        reverses = [tie.reversed() for tie in upward if tie.table is not tie.other]
        has_groups = self._drafter.boundaries.group_sizes()
        above = _reached([*self._ours, *self._theirs], upward)
        below = _reached(
            [*self._one_sided, *(tie.other for tie in bridges), *(self._ours if has_groups else ())], reverses
        )
        ties = [tie for tie in reverses if tie.table in below and tie.other in above and tie not in upward]
        return sorted(ties, key=lambda tie: tie.other.count / (tie.table.count or 1))

    def _joined(self, sampled: TableSample, path: tuple[TableSample, ...]) -> list[Link]:
        """Its references to tables that the solution reads, as far up as filters are followed."""
        links = [link for link in self._drafter.rules[sampled].links if len(link.columns) == 1 and len(path) < 3]
        return [link for link in links if link.parent in self._ours and link.parent not in (*path, sampled)]

    def _condition(self, sampled: TableSample, but_for: ColumnRef | None, path: tuple[TableSample, ...] = ()) -> str:
        """That a row, and those that it refers to, pass the solution's filters."""
        parts = self._solution.filters_of(sampled.table, but_for)
        for link in self._joined(sampled, path):
            if inner := self._condition(link.parent, but_for, (*path, sampled)):
                column, target = sampled.columns[link.columns[0]], link.parent.columns[link.targets[0]]
                parts.append(f"{column.sql_name} IN (SELECT {target.sql_name} FROM {link.parent.name} WHERE {inner})")
        return " AND ".join(parts)

    async def starts(self, lacked: Sequence[ColumnRef]) -> Starts:
        """`lacked` are the columns that only the solution tests."""
        chance, counts = Random(0), []

        async def having(sampled: TableSample, condition: str) -> list[StoredRow]:
            return await self._sampler.select(sampled.table, f"WHERE {condition or '1 = 1'}", _LOOKED_AT) or []

        def some(sampled: TableSample, rows: list[StoredRow], count: int) -> list[Member]:
            return [(sampled, row, 0) for row in chance.sample(rows, min(len(rows), count))]

        passing: list[Member] = []
        near: list[Member] = []
        lowest = [sampled for sampled in parents_first(self._sample)[::-1] if sampled in self._ours][:3]
        for sampled in lowest:
            condition = self._condition(sampled, None)
            counts.append(len(rows := await having(sampled, condition)))
            passing += some(sampled, rows if rows and condition else sampled.rows, _ANY if passing else _PASSING)
            for place in lacked if len(counts) == 1 else ():
                if (rest := self._condition(sampled, place)) != condition:
                    near += some(sampled, await having(sampled, f"{rest or '1 = 1'} AND ({condition}) IS NOT TRUE"), 2)
        others = [(sampled, row, 0) for sampled, row in self._drafter.boundaries.found]
        for sampled in dict.fromkeys(self._ours + self._theirs):
            others += some(sampled, sampled.rows, _ANY)
            if filters := self._answer.filters_of(sampled.table):  # the solution may pick these in a way not followed
                others += some(sampled, await having(sampled, " AND ".join(filters)), 2)
        return Starts(passing, near, chance.sample(others, len(others)), counts[0] if counts else 0)

    async def _twins(self, ties: list[Tie], starts: Starts) -> RealTwins | None:
        pinned = [(sampled, row, 0) for sampled, row in self._drafter.boundaries.pinned]
        passing, others = starts.passing, starts.near + starts.others
        if not (needs := await gather(self._sampler, pinned + passing + others, ties)):
            passing, others = passing[:_LEAST_FAMILIES], others[:2]
            if not (needs := await gather(self._sampler, pinned + passing + others, ties)):
                return None
        return await asyncio.to_thread(self._divided, needs, ties, pinned, passing, others)

    def _divided(
        self,
        needs: dict[Member, list[Member]],
        ties: list[Tie],
        pinned: list[Member],
        passing: list[Member],
        others: list[Member],
    ) -> RealTwins | None:
        """None if the rows are too closely related to be told apart."""
        turns = {sampled: turn for turn, sampled in enumerate(parents_first(self._sample))}
        members = sorted(needs, key=lambda member: (turns[member[0]], member[0].order.get(member[1], math.inf)))
        rows = {member: Row(member[0].name, member[1], True, [], member in pinned) for member in members}
        for member, row in rows.items():
            row.needs = [rows[other] for other in needs[member]]
        whole = Draft(tuple(rows.values()), self._drafter.columns)
        whole = self._with_other_keys(whole, ties)
        rows, chance = dict(zip(members, whole.rows, strict=True)), Random(0)
        if len({whole.only([rows[member]]).rows for member in passing + others}) < _LEAST_FAMILIES:
            return None
        starts = [[*pinned, member] for member in passing[:2]] + [[member] for member in others[:2]]
        starts.append([member for member in others if member not in passing and member[0] not in self._ours])
        starts.append([member for member in others if member not in passing + pinned])
        for size in _SIZES:
            starts.append(
                [*pinned, *(one for some in (passing, others) for one in chance.sample(some, min(len(some), size)))]
            )
        drafts = [whole.only(rows[member] for member in some) for some in starts]
        return RealTwins([*{draft.twin: draft for draft in drafts}.values(), whole], ties)

    def _with_other_keys(self, whole: Draft, ties: list[Tie]) -> Draft:
        for kin in self._kin(ties):
            keys = sorted(
                keys_in(whole, kin).keys() - named_keys(whole, kin), key=lambda key: (len(str(key)), str(key))
            )
            whole = swapped(whole, kin, dict(zip(keys, reversed(keys), strict=True)))
        return whole

    def _kin(self, ties: list[Tie]) -> list[set[Position]]:
        """Sets of columns that hold the same keys."""
        solution, answer = self._solution, self._answer
        read = self._positions(solution.places + answer.places)
        pairs = [
            {(tie.table, at), (tie.other, target)}
            for tie in ties
            for at, target in zip(tie.columns, tie.targets, strict=True)
        ]
        keys = [(sampled, at) for sampled in self._theirs for at in sorted(self._sample.key_columns(sampled))]
        keys += [position for position in self._positions(answer.places) if any(position in pair for pair in pairs)]
        found: list[set[Position]] = []
        for sampled, at in keys:
            if not any((sampled, at) in kin for kin in found):
                kin: set[Position] = set()
                more = {(sampled, at)}
                while more:
                    kin |= more
                    more = {end for pair in pairs if pair & kin for end in pair}
                    more = (more | {other for other in read if any(_are_alike(other, one) for one in kin)}) - kin
                found.append(kin)
        tested = self._positions(solution.tested)
        return [kin for kin in found if not any(end in tested or end[0].domains[end[1]].is_time for end in kin)]

    def _positions(self, places: Iterable[ColumnRef]) -> list[Position]:
        return [position for position in map(self._sample.column, places) if position]


def _reached(starts: Iterable[TableSample], ties: list[Tie]) -> set[TableSample]:
    found = set(starts)
    while more := {tie.other for tie in ties if tie.table in found} - found:
        found |= more
    return found


def _are_alike(one: Position, other: Position) -> bool:
    first, second = (sampled.by((at,)).keys() for sampled, at in (one, other))
    return len(first & second) > _ALIKE * max(len(first), len(second), 3)
