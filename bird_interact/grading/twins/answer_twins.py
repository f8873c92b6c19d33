"""Twins for one answer: at its own bounds, and with the rows that its own joins need. None of them is kept.

    solution   WHERE sent >= '2025-01-01'
    answer     WHERE strftime('%Y', sent) = '2025'

Both have an edge as 2025 begins. Only the answer has one as it ends, so a row is put on either side of that.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import timedelta
from random import Random

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.boundary_values import BoundaryValues, WantedValues
from bird_interact.grading.twins.cut_drafts import in_one_family, in_pairs, longer_than
from bird_interact.grading.twins.departures import (
    cuts_groups,
    disputed_columns,
    has_own_cut,
    longest_cut,
    own_counts,
    ranks,
    saturated_columns,
    tests_only_in,
    treats_ties_otherwise,
)
from bird_interact.grading.twins.drafting import LARGEST_EXACT_GROUP, LARGEST_GROUP, SMALL_GROUP, Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.mixed_groups import mixed_groups, with_groups
from bird_interact.grading.twins.moved_rows import disputed_classes, needs_company, tying_values, with_rows_moved
from bird_interact.grading.twins.odd_texts import odd_texts
from bird_interact.grading.twins.seeking import seek_bounds
from bird_interact.profiling.domains import day_of
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.scales import Scale, scale_of
from bird_interact.profiling.table_sample import ENOUGH_ROWS, ENOUGH_TO_BE_UNIQUE, Inclusion, key_of
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates, Test

MOST_JOINS = 12
_MOST_CLASSES, _MOST_LARGE_GROUPS, _MOST_WEEKS = 12, 6, 4
_MOST_SETTINGS, _MOST_SATURATED = 3, 8
_FOR_NULLS = {"coalesce", "ifnull", "null"}
_RARE = 0.1
_FAR_DAYS = 366
_TOPS_OF_SCALES = (1, 5, 10, 12, 100)  # a share, marks, months, per cent


class AnswerTwins:
    def __init__(self, sampler: Sampler, drafter: Drafter, answer: Predicates, today: str | None) -> None:
        """`drafter` is the solution's. `today` is given if either reads the clock."""
        self.sampler, self.drafter, self.answer = sampler, drafter, answer
        self._purpose = replace(drafter.purpose, today=today)
        self._sample, self._solution = drafter.sample, drafter.predicates

    async def at_the_bounds(self, drafts: Sequence[Draft]) -> AsyncIterator[Draft]:
        """They are small, as one row among many may not show in the largest values or in a list of distinct ones."""
        drafter, solution, contested = self.drafter, self._solution, self._purpose.contested
        sizes = [size + more for size in drafter.boundaries.group_sizes()[:1] for more in (0, 1)]
        forms = [(1, False), (1, True), *((size, False) for size in sizes)]
        edges, others = await self._bounds()
        bounds = edges + others
        plans = [(wanted, *form) for wanted in bounds for form in forms]
        plans += [(wanted, max([1, *sizes]), False) for wanted in odd_texts(drafter, self.answer)]
        plans += [(wanted, max([2, *sizes]), False) for wanted in self._repeated_values()]
        plans += [(wanted, max([1, *sizes]), False) for wanted in self._lone_values()]
        plans = [plan for plan in plans if plan[1] <= LARGEST_EXACT_GROUP]
        counts = self._sizes_at_the_bounds()
        plans += [({}, size, False) for size in counts]
        alone = [(wanted, size) for wanted, size, has_company in plans if not has_company]
        plans += [(setting | wanted, size, False) for wanted, size in alone for setting in self._settings(wanted)]
        plans += [(wanted, max([1, *sizes]), False) for wanted in self._classes_of_its_own()]
        plans += self._large_groups_that_fail()
        for wanted, size, has_company in plans:  # however many: their time is the answer's
            if size == 1 or (size > 0 and size not in contested):
                yield await drafter.made(self.sampler, drafter.around, wanted, size, has_company)
        childless = drafter.for_the_childless()
        for size in counts:
            if childless and size > 0 and size not in contested:
                yield await drafter.made(self.sampler, childless.around, {}, size, False)
        for groups in mixed_groups(drafter, self.answer):
            for setting in [{}, *self._settings(next(iter(groups[0]), {}))]:
                yield await drafter.made(self.sampler, with_groups, drafter, groups, setting)
            if childless:
                yield await drafter.made(self.sampler, with_groups, childless, groups, {})
        if treats_ties_otherwise(solution, self.answer):
            yield await drafter.made(self.sampler, in_pairs, drafter, longest_cut(self.answer))
        if has_own_cut(solution, self.answer) or cuts_groups(solution, self.answer):
            cut = longest_cut(self.answer)
            yield await drafter.made(self.sampler, longer_than, drafter, cut)
            if self.answer.cuts_in_a_routine:
                yield await drafter.made(self.sampler, in_one_family, drafter, cut)
        has_ranks = ranks(solution) or ranks(self.answer)
        ties = tying_values(drafter) if has_ranks else []
        for wanted in ties + self._repeated_values():  # three groups that are alike, so that their counts and sums tie
            group = [wanted] * min(max([1, *sizes]), LARGEST_EXACT_GROUP)
            yield await drafter.made(self.sampler, with_groups, drafter, [group] * 3, {})
        moves = [edges, disputed_classes(self._sample, solution, self.answer)] if needs_company(solution) else []
        for values in (*moves, ties):
            for draft in with_rows_moved(drafter, drafts, values, has_ranks):
                yield await drafter.checked(self.sampler, draft)

    def _large_groups_that_fail(self) -> list[tuple[WantedValues, int, bool]]:
        """For each test of a row that the answer lacks, a group that it alone stops, and one on its edge."""
        boundaries, chance = self.drafter.boundaries, Random(0)
        size = max(boundaries.group_sizes(), default=0)
        size = min(size + size // 4, LARGEST_GROUP)
        if size <= SMALL_GROUP:
            return []
        lacking = [at for at in tests_only_in(self._solution, self.answer) if not self._solution.tests[at].aggregate]
        goals = [goal for goal in boundaries.goals(chance) if goal[0][0] in lacking][: 2 * _MOST_SETTINGS]
        found = [boundaries.wanted(goal, chance, False) for goal in goals]
        found += [boundaries.wanted(goal, chance, False, True) for goal in goals if goal[0][0] in boundaries.edges]
        return [(wanted, size, False) for wanted in found]

    def _settings(self, wanted: WantedValues) -> list[WantedValues]:
        """What else a row needs for these values to decide or, without any, for the size of its group to."""
        lacking = tests_only_in(self._solution, self.answer)
        tests = [at for at in lacking if not wanted.keys().isdisjoint(self._solution.tests[at].places)]
        found = self.drafter.boundaries.settings(tests if wanted else [None])
        others = [{place: cell for place, cell in setting.items() if place not in wanted} for setting in found]
        return [other for at, other in enumerate(others) if other and other not in others[:at]][:_MOST_SETTINGS]

    def _sizes_at_the_bounds(self) -> list[int]:
        """Of a group, beside each count that only one of the two asks for. The task's twins have few large ones."""
        lacked = [count for count in own_counts(self.answer, self._solution) if count > LARGEST_EXACT_GROUP]
        counts = lacked + own_counts(self._solution, self.answer)
        sizes = list(dict.fromkeys(count + more for count in counts for more in (-1, 0, 1)))
        large = [size for size in sizes if LARGEST_EXACT_GROUP < size <= LARGEST_GROUP][:_MOST_LARGE_GROUPS]
        return [*([2] if lacked else []), *(size for size in sizes if size <= LARGEST_EXACT_GROUP), *large]

    def _repeated_values(self) -> list[WantedValues]:
        """One for each column of which only the answer takes each value once, if that is no key."""
        found: list[WantedValues] = []
        for place in sorted(self.answer.taken_once - self._solution.taken_once):
            if (column := self._sample.column(place)) and column[1] not in self._sample.key_columns(column[0]):
                cells = [cell for cell in self.drafter.likely_values(place) if cell not in (0, "0")]
                found.extend({place: cell} for cell in cells[:1])
        return found

    def _classes_of_its_own(self) -> list[WantedValues]:
        """Each value of a small set that only the answer tests. Among many rows, a maximum hides what it leaves out."""
        tests = (self.answer.tests[at] for at in tests_only_in(self.answer, self._solution))
        places = dict.fromkeys(test.places[0] for test in tests if len(test.places) == 1)
        found: list[WantedValues] = []
        for place in (place for place in places if place not in self._solution.tested):
            sampled, at = self._sample.column(place) or (None, 0)
            if sampled and at not in self._sample.key_columns(sampled) and sampled.domains[at].is_fixed:
                # A class may be one whose rows have nothing to show, as open tickets have no cost.
                read = self.drafter.rules[sampled].read
                cells = dict.fromkeys(row[at] for row in sampled.rows if all(row[each] is not None for each in read))
                found.extend({place: cell} for cell in list(cells)[:_MOST_CLASSES] if cell is not None)
        return found

    def _lone_values(self) -> list[WantedValues]:
        """Two for each column whose least or greatest value the answer may have copied."""
        places = saturated_columns(self._solution, self.answer)[:_MOST_SATURATED]
        return [{place: cell} for place in places for cell in [*dict.fromkeys(self.drafter.likely_values(place))][:2]]

    async def bound_values(self) -> list[WantedValues]:
        """Just inside and just outside each bound that only one of the two has."""
        edges, others = await self._bounds()
        return edges + others

    async def _bounds(self) -> tuple[list[WantedValues], list[WantedValues]]:
        """Those that one of the two lacks, and those of tests that may only be worded otherwise."""
        solution, answer, ours = self._solution, self.answer, self.drafter.boundaries
        lacking = tests_only_in(solution, answer)
        own = [at for at in tests_only_in(answer, solution) if self._is_new(answer.tests[at])]
        theirs = await seek_bounds(self.sampler, self._sample, replace(self._purpose, predicates=answer), own)
        our_edges, their_edges = _edges(ours, lacking), _edges(theirs, own)
        cells = [(place, cell) for place, edge in our_edges if (place, edge) not in their_edges for cell in edge]
        for place, edge in their_edges:
            cells += [(place, cell) for cell in edge if (place, edge) not in our_edges and self._is_fair(place, cell)]
        lone = [each for each in our_edges + their_edges if (each in our_edges) != (each in their_edges)]
        cells += [pair for place, edge in lone[:_MOST_WEEKS] for pair in self._week_beside(place, edge, lacking)]
        # A value between two bounds is beside both, and the likeliest to tell.
        found = [dict([pair]) for pair in sorted(dict.fromkeys(cells), key=cells.count, reverse=True)]
        if computed := [wanted for at in own if at not in theirs.edges for wanted in theirs.nearest(at)]:
            computed += [wanted for at in lacking if at not in ours.edges for wanted in ours.nearest(at)]
        missing: list[WantedValues] = [
            {test.places[0]: None} for at in own if self._may_be_missing(test := answer.tests[at])
        ]
        sides = [
            ours.by_margin(at, truth) for at in lacking if not solution.tests[at].is_plain for truth in (True, False)
        ]
        return found + computed, missing + [side[-1] for side in sides if side]

    def _week_beside(
        self, place: ColumnRef, edge: tuple[Cell, Cell], lacking: list[int]
    ) -> list[tuple[ColumnRef, Cell]]:
        """Where both also test the weekday or the hour, the moment just beside a bound may well fail that."""
        solution, column = self._solution, self._sample.column(place)
        shared = [test for at, test in enumerate(solution.tests) if at not in lacking and test.places == (place,)]
        low, high = map(day_of, edge)
        if not (column and low and high and 1 < low.year < 9999 and any(not test.is_plain for test in shared)):
            return []
        like = next(iter(self.drafter.boundaries.passing_values(place)), edge[0])
        days = [day for more in range(7) for day in (low - timedelta(more), high + timedelta(more))]
        cells = [column[0].domains[column[1]].with_day(day, like) for day in days]
        return [(place, cell) for cell in cells if self._is_fair(place, cell)]

    def class_values(self) -> list[WantedValues]:
        """Each value of a small set that the two test differently, and NULL where only the solution provides for it."""
        solution, answer = self._solution, self.answer
        tested = disputed_columns(solution, answer)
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
        whole = await self.drafter.made(self.sampler, self.drafter.completed, draft, holding)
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


def _edges(boundaries: BoundaryValues, tests: list[int]) -> list[tuple[ColumnRef, tuple[Cell, Cell]]]:
    return [(boundaries.predicates.tests[at].places[0], edge) for at in tests for edge in boundaries.edges.get(at, ())]


def _is_kept(inclusion: Inclusion, draft: Draft) -> bool:
    table, columns, other, targets = inclusion
    there = {key_of(row.cells, targets) for row in draft.rows if row.table == other.name} | {(None,)}
    return all(key_of(row.cells, columns) in there for row in draft.rows if row.table == table.name)
