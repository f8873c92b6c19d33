"""Twins for one answer: at its own bounds, and with the rows that its own joins need. None of them is kept.

    solution   WHERE sent >= '2025-01-01'
    answer     WHERE strftime('%Y', sent) = '2025'

Both have an edge as 2025 begins. Only the answer has one as it ends, so a row is put on either side of that.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.boundary_values import BoundaryValues, WantedValues, seek_bounds
from bird_interact.grading.twins.drafting import LARGEST_EXACT_GROUP, LARGEST_GROUP, LONGEST_CUT, Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.key_swaps import Position, kin_of, named_keys, with_keys
from bird_interact.grading.twins.odd_texts import near_texts, of_other_lengths
from bird_interact.profiling.domains import Domain
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.scales import Scale, scale_of
from bird_interact.profiling.table_sample import ENOUGH_ROWS, ENOUGH_TO_BE_UNIQUE, Inclusion, key_of
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates, Test

MOST_JOINS = 12
_MOST_CLASSES, _MOST_KEYS, _MOST_LARGE_GROUPS = 12, 24, 6
_FOR_NULLS = {"coalesce", "ifnull", "null"}
_RARE = 0.1
_A_LIST = 3  # tests of one column
_OF_TIES = frozenset({"distinct", "rank", "dense_rank", "row_number", "offset", "max", "min"})
_FAR_DAYS = 366
_TOPS_OF_SCALES = (1, 5, 10, 12, 100)  # a share, marks, months, per cent


def _tests_only_in(one: Predicates, other: Predicates) -> list[int]:
    shared = set(map(other.spelled, other.tests))
    return [at for at, test in enumerate(one.tests) if one.spelled(test) not in shared]


def _longest_cut(predicates: Predicates) -> int:
    return LONGEST_CUT if predicates.is_cut_computed else min(predicates.cut, LONGEST_CUT)


def has_own_cut(solution: Predicates, answer: Predicates) -> bool:
    return _longest_cut(answer) > max(1, _longest_cut(solution))


def _cuts_groups(solution: Predicates, answer: Predicates) -> bool:
    return bool(answer.cut and solution.counts and not solution.cut)


def _treats_ties_otherwise(solution: Predicates, answer: Predicates) -> bool:
    return max(solution.cut, answer.cut) > 1 and solution.words & _OF_TIES != answer.words & _OF_TIES


def _own_counts(solution: Predicates, answer: Predicates) -> list[int]:
    return [size for sign, size in answer.count_bounds if (sign, size) not in solution.count_bounds]


def has_own_bounds(solution: Predicates, answer: Predicates) -> bool:
    own = _own_counts(solution, answer), _tests_only_in(answer, solution), answer.taken_once - solution.taken_once
    lacks_a_count = any(count > LARGEST_EXACT_GROUP for count in _own_counts(answer, solution))
    cuts_otherwise = any(differ(solution, answer) for differ in (has_own_cut, _cuts_groups, _treats_ties_otherwise))
    return cuts_otherwise or lacks_a_count or any(own)


def has_own_joins(solution: Predicates, answer: Predicates) -> bool:
    return not set(map(frozenset, answer.joins)) <= set(map(frozenset, solution.joins))


class AnswerTwins:
    def __init__(self, sampler: Sampler, drafter: Drafter, answer: Predicates, today: str | None) -> None:
        """`drafter` is the solution's. `today` is given if either reads the clock."""
        self.sampler, self.drafter, self.answer = sampler, drafter, answer
        self._purpose = replace(drafter.purpose, today=today)
        self._sample, self._solution = drafter.sample, drafter.predicates

    async def at_the_bounds(self) -> AsyncIterator[Draft]:
        """They are small, as one row among many may not show in the largest values or in a list of distinct ones."""
        drafter, solution, contested = self.drafter, self._solution, self._purpose.contested
        sizes = [size + more for size in drafter.boundaries.group_sizes()[:1] for more in (0, 1)]
        forms = [(1, False), (1, True), *((size, False) for size in sizes)]
        plans = [(wanted, *form) for wanted in await self.bound_values() for form in forms]
        plans += [(wanted, max([1, *sizes]), False) for wanted in self._odd_texts()]
        plans += [(wanted, max([2, *sizes]), False) for wanted in self._repeated_values()]
        plans = [plan for plan in plans if plan[1] <= LARGEST_EXACT_GROUP]
        plans += [({}, size, False) for size in self._sizes_at_the_bounds()]
        for wanted, size, has_company in plans:  # however many: their time is the answer's
            if size == 1 or (size > 0 and size not in contested):
                yield await drafter.checked(
                    self.sampler, await asyncio.to_thread(drafter.around, wanted, size, has_company)
                )
        if _treats_ties_otherwise(solution, self.answer):
            yield await drafter.checked(
                self.sampler, await asyncio.to_thread(drafter.in_pairs, _longest_cut(self.answer))
            )
        if has_own_cut(solution, self.answer) or _cuts_groups(solution, self.answer):
            cut = _longest_cut(self.answer)
            yield await drafter.checked(self.sampler, await asyncio.to_thread(drafter.longer_than, cut))

    def _sizes_at_the_bounds(self) -> list[int]:
        """Of a group, beside each count that only one of the two asks for. The task's twins have few large ones."""
        lacked = [count for count in _own_counts(self.answer, self._solution) if count > LARGEST_EXACT_GROUP]
        counts = lacked + _own_counts(self._solution, self.answer)
        sizes = list(dict.fromkeys(count + more for count in counts for more in (-1, 0, 1)))
        large = [size for size in sizes if LARGEST_EXACT_GROUP < size <= LARGEST_GROUP][:_MOST_LARGE_GROUPS]
        return [*([2] if lacked else []), *(size for size in sizes if size <= LARGEST_EXACT_GROUP), *large]

    def _odd_texts(self) -> list[WantedValues]:
        """Beside the lengths that one of the two asks for, and like the names that the answer lists."""
        solution, answer, found = self._solution, self.answer, list[tuple[ColumnRef, Cell]]()
        ours = [solution.tests[at] for at in _tests_only_in(solution, answer)]
        theirs = [answer.tests[at] for at in _tests_only_in(answer, solution)]
        for test in (test for test in ours + theirs if len(test.places) == 1):
            [place] = test.places
            if not (column := self._sample.column(place)) or column[1] in self._sample.key_columns(column[0]):
                continue
            if (domain := column[0].domains[column[1]]).is_fixed or domain.column.kind != "text":
                continue
            found += [(place, cell) for cell in of_other_lengths(test, domain)]
            own = [other for other in theirs if place in other.places]
            is_listed = len(own) >= _A_LIST or any(other.kind == "equal" and other.is_plain for other in own)
            is_named = place in self.drafter.boundaries.once or (test.kind == "equal" and test.is_plain)
            if test in ours and is_listed and domain.is_naming and not is_named:
                passing = [cell for cell in self.drafter.boundaries.passing_values(place) if isinstance(cell, str)]
                found += [(place, cell) for text in passing[:2] for cell in near_texts(text)]
        return [{place: cell} for place, cell in dict.fromkeys(found)]

    def _repeated_values(self) -> list[WantedValues]:
        """One for each column of which only the answer takes each value once, if that is no key."""
        found: list[WantedValues] = []
        for place in sorted(self.answer.taken_once - self._solution.taken_once):
            if (column := self._sample.column(place)) and column[1] not in self._sample.key_columns(column[0]):
                cells = self.drafter.boundaries.passing_values(place) or column[0].domains[column[1]].seen
                found.extend({place: cell} for cell in [cell for cell in cells if cell not in (None, 0, "0")][:1])
        return found

    async def with_its_keys(self, drafts: Sequence[Draft]) -> AsyncIterator[Draft]:
        """The keys that only the answer names go to other rows: on a row that passes, and in the task's twins."""
        if not (listed := self._own_keys()):
            return
        alone = await self.drafter.checked(self.sampler, await asyncio.to_thread(self.drafter.around, {}, 1, False))
        for kin, keys in listed.items():
            steady = named_keys(alone, kin) | {key for test in self._solution.tests for key in self._keys_of(test, kin)}
            keys = [key for key in keys if key not in steady][:_MOST_KEYS]
            plans = [*((alone, [key]) for key in keys), *((draft, keys) for draft in drafts)]
            for draft, some in plans:
                if changed := with_keys(draft, kin, some, steady):
                    yield changed

    def _keys_of(self, test: Test, kin: frozenset[Position]) -> tuple[str, ...]:
        return () if kin.isdisjoint(map(self._sample.column, test.places)) else test.constants

    def _own_keys(self) -> dict[frozenset[Position], list[Cell]]:
        found: dict[frozenset[Position], dict[Cell, None]] = {}
        for test in (self.answer.tests[at] for at in _tests_only_in(self.answer, self._solution)):
            for sampled, at in filter(None, map(self._sample.column, test.places)):
                if at in self._sample.key_columns(sampled) and not sampled.domains[at].is_time:
                    keys = [constant for constant in test.constants if _could_be_a_key(constant, sampled.domains[at])]
                    found.setdefault(frozenset(kin_of((sampled, at), self._sample)), {}).update(dict.fromkeys(keys))
        return {kin: list(keys) for kin, keys in found.items() if keys}

    async def bound_values(self) -> list[WantedValues]:
        """Just inside and just outside each bound that only one of the two has."""
        solution, answer, ours = self._solution, self.answer, self.drafter.boundaries
        lacking = _tests_only_in(solution, answer)
        own = [at for at in _tests_only_in(answer, solution) if self._is_new(answer.tests[at])]
        theirs = await seek_bounds(self.sampler, self._sample, replace(self._purpose, predicates=answer), own)
        our_edges, their_edges = _edges(ours, lacking), _edges(theirs, own)
        cells = [(place, cell) for place, edge in our_edges if (place, edge) not in their_edges for cell in edge]
        for place, edge in their_edges:
            cells += [(place, cell) for cell in edge if (place, edge) not in our_edges and self._is_fair(place, cell)]
        # A value between two bounds is beside both, and the likeliest to tell.
        found = [dict([pair]) for pair in sorted(dict.fromkeys(cells), key=cells.count, reverse=True)]
        if computed := [wanted for at in own if at not in theirs.edges for wanted in theirs.nearest(at)]:
            computed += [wanted for at in lacking if at not in ours.edges for wanted in ours.nearest(at)]
        missing: list[WantedValues] = [
            {test.places[0]: None} for at in own if self._may_be_missing(test := answer.tests[at])
        ]
        return found + missing + computed

    def class_values(self) -> list[WantedValues]:
        """Each value of a small set that the two test differently, and NULL where only the solution provides for it."""
        solution, answer = self._solution, self.answer
        tests = [
            one.tests[at]
            for one, other in ((solution, answer), (answer, solution))
            for at in _tests_only_in(one, other)
        ]
        tested = [test.places[0] for test in tests if len(test.places) == 1]
        found: list[WantedValues] = []
        for place in solution.places:
            if not (column := self._sample.column(place)):
                continue
            domain = column[0].domains[column[1]]
            if place in tested:
                found += [{place: cell} for cell in domain.seen[: _MOST_CLASSES if domain.is_fixed else 0]]
            if domain.has_nulls and (
                place in tested or (solution.words & _FOR_NULLS and not answer.words & _FOR_NULLS)
            ):
                found.append({place: None})
        return found

    def _may_be_missing(self, test: Test) -> bool:
        """Whether it asks for NULLs that are rare. Were they common, the real data would have shown one, or a rule."""
        column = self._sample.column(test.places[0])
        if not (column and test.sql.endswith("NULL") and test.places[0] not in self._solution.tested):
            return False
        return 0 < sum(row[column[1]] is None for row in column[0].rows) < _RARE * len(column[0].rows)

    def _is_new(self, test: Test) -> bool:
        """A key that was looked up is no bound, nor is the solution's formula in other words."""
        if len(test.places) > 1:
            return not set(test.constants) <= {*self._solution.numbers, *self._solution.texts, "0", "1"}
        column = self._sample.column(test.places[0])
        is_key = column is not None and column[1] in self._sample.key_columns(column[0])
        return not is_key or test.places[0] in self._solution.tested

    def _is_fair(self, place: ColumnRef, cell: Cell) -> bool:
        """Whether the column could have this value, which only the answer's bound asks for."""
        sampled = self._sample.tables[place[0]]
        domain = sampled.domains[sampled.positions[place[1]]]
        if not (scale := scale_of(domain)) or (at := scale.place(cell)) is None:
            return False
        if any(at in day for day in self.drafter.boundaries.open_days.get(place, ())):
            return False
        if domain.shape == "day" or scale.day > 1:
            # A bound over a year from any row, such as '9999-12-31', only stands for "no bound".
            real = [found for found in map(scale.place, domain.seen) if found is not None]
            is_near = min(real) - _FAR_DAYS * scale.day <= at <= max(real) + _FAR_DAYS * scale.day
            todays = [today for today in self._todays(place, scale) if max(real) < today + scale.day]
            return is_near and all(at <= today for today in todays)
        if (number := domain.number(cell)) is None or domain.shape != "number":
            return True
        is_past_the_top = any(domain.numbers[-1] <= top == number - domain.step for top in _TOPS_OF_SCALES)
        return not (is_past_the_top or number <= 0 < domain.numbers[0] or float(number) in self._purpose.contested)

    def _todays(self, place: ColumnRef, scale: Scale) -> list[int]:
        """Today, and a day that the solution reckons from as if it were today."""
        boundaries, todays = self.drafter.boundaries, []
        for index, test in enumerate(self._solution.tests):
            edges = [scale.place(low) or 0 for low, _ in boundaries.edges.get(index, ())]
            days = [at for text in test.constants if len(text) >= 10 for at in scale.named_by(text)]
            todays += [at for at in days if test.places == (place,) and all(low + scale.day < at for low in edges)]
        return todays + scale.named_by(self._purpose.today or "")

    async def with_partners(self, draft: Draft) -> Draft | None:
        """Where a join of the answer's finds a partner for every real row, it does here too.

        None if no row lacks one, or if one cannot be given.
        """
        ends = [(self._sample.column(one), self._sample.column(other)) for one, other in self.answer.joins[:MOST_JOINS]]
        pairs = [(one, other) for one, other in ends if one and other and one != other]
        wanted = [
            Inclusion(one[0], (one[1],), other[0], (other[1],))
            for pair in dict.fromkeys(pairs)
            for one, other in (pair, pair[::-1])
        ]
        wanted = [inclusion for inclusion in wanted if self._is_evident(inclusion)]
        if all(_is_kept(inclusion, draft) for inclusion in wanted):
            return None
        holding = [inclusion for inclusion in wanted if await self.sampler.holds(self._sample, inclusion)]
        if all(_is_kept(inclusion, draft) for inclusion in holding):
            return None
        whole = await self.drafter.checked(
            self.sampler, await asyncio.to_thread(self.drafter.completed, draft, holding)
        )
        return whole if {row.cells for row in draft.rows} <= {row.cells for row in whole.rows} else None

    def _is_evident(self, inclusion: Inclusion) -> bool:
        """A few rows do for a reference. That a parent always has children takes more."""
        table, columns, other, targets = inclusion
        is_single = other.is_unique(targets)
        if is_single and not any((link.child, link.columns) == (other, targets) for link in self._sample.links):
            return True
        is_one_to_one = is_single and table.is_unique(columns)
        is_enough = table.count >= (ENOUGH_TO_BE_UNIQUE if is_one_to_one else ENOUGH_ROWS)
        return is_enough and other.name not in self._purpose.may_lack


def _could_be_a_key(constant: str, domain: Domain) -> bool:
    if domain.shape != "number":
        return constant in domain.seen
    return constant.isdecimal() and len(constant) < 19 and domain.numbers[0] <= int(constant) <= domain.last_key


def _edges(boundaries: BoundaryValues, tests: list[int]) -> list[tuple[ColumnRef, tuple[Cell, Cell]]]:
    return [(boundaries.predicates.tests[at].places[0], edge) for at in tests for edge in boundaries.edges.get(at, ())]


def _is_kept(inclusion: Inclusion, draft: Draft) -> bool:
    table, columns, other, targets = inclusion
    there = {key_of(row.cells, targets) for row in draft.rows if row.table == other.name} | {(None,)}
    return all(key_of(row.cells, columns) in there for row in draft.rows if row.table == table.name)
