"""Drafting twins for one solution."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from random import Random

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.boundary_values import BoundaryValues, Purpose, WantedValues
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.twins.key_swaps import kin_of, swapped
from bird_interact.grading.twins.populating import Population, RelatedRows
from bird_interact.grading.twins.seeking import seek
from bird_interact.grading.twins.table_rules import Rules
from bird_interact.profiling.domains import day_of, same
from bird_interact.profiling.sampling import Sampler, closed_rows
from bird_interact.profiling.table_sample import ENOUGH_ROWS, Inclusion, Link, Sample, TableSample, key_of
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.rows import literal

_MOST_GOALS = 30
_MOST_LEAVES = 4
LONGEST_CUT = 150
LARGEST_GROUP, LARGEST_EXACT_GROUP, SMALL_GROUP = 600, 40, 12
_KEPT_OF_OTHERS = 4
_GENERATIONS, _LONGEST_STREAK = 8, 12
_OF_ABSENCE = (("not", "exists"), ("not", "in"), ("except",), ("left", "null"))
_OF_NEIGHBOURS = ("row_number", "lag", "lead")


def parents_first(sample: Sample) -> list[TableSample]:
    ordered: dict[TableSample, None] = {}

    def visit(sampled: TableSample, path: tuple[TableSample, ...]) -> None:
        if sampled not in ordered and sampled not in path:
            for link in sample.links:
                if link.child is sampled:
                    visit(link.parent, (*path, sampled))
            ordered[sampled] = None

    for sampled in sample.tables.values():
        visit(sampled, ())
    return list(ordered)


def _passing_on(cells: list[Cell]) -> Callable[[Cell], Cell]:
    later = dict(zip(cells, cells[1:] + cells[:1], strict=True))
    return lambda cell: later.get(cell, cell)


class Drafter:
    def __init__(
        self,
        sample: Sample,
        boundaries: BoundaryValues,
        purpose: Purpose,
        inclusions: list[Inclusion],
        left_empty: Sequence[TableSample] = (),
    ) -> None:
        self.purpose, self._inclusions = purpose, inclusions
        self.sample, self.boundaries, self.predicates = sample, boundaries, boundaries.predicates
        self.rules = {
            sampled: Rules(sampled, sample, boundaries, purpose.may_repeat) for sampled in sample.tables.values()
        }
        self.columns = {name: tuple(c.sql_name for c in sampled.columns) for name, sampled in sample.tables.items()}
        self._order = parents_first(sample)
        self.read = [each for each in self._order if each.name in self.predicates.tables and each not in left_empty]
        parents = {link.parent for link in sample.links if link.child in self.read and link.child is not link.parent}
        self.leaves = [sampled for sampled in self.read if sampled not in parents] or self.read[-1:]

    @classmethod
    async def prepare(cls, sampler: Sampler, shared: Sample, purpose: Purpose) -> "Drafter":
        sample = shared.copy()
        for pair in purpose.predicates.joins:  # a join may show a reference that no name gave away
            ends = [end for end in map(sample.column, pair) if end]
            ends.sort(key=lambda end: (end[1],) in end[0].declared_keys)
            for child, parent in (ends, ends[::-1]) if len(ends) == 2 else ():
                if await sampler.link_if_included(sample, *child, *parent):
                    await sampler.close(sample, [(child[0], row) for row in closed_rows(child[0])])
                    break
        inclusions = []
        for link in sample.links:
            has_children = Inclusion(link.parent, link.targets, link.child, link.columns)
            is_asked = link.child.name in purpose.predicates.tables and link.child is not link.parent
            is_evident = link.parent.count >= ENOUGH_ROWS and not link.is_pairing
            if (
                is_asked
                and is_evident
                and link.child.name not in purpose.may_lack
                and await sampler.holds(sample, has_children)
            ):
                inclusions.append(has_children)
        return cls(sample, await seek(sampler, sample, purpose), purpose, inclusions)

    @property
    def gives_children(self) -> bool:
        return bool(self._inclusions)

    def for_the_childless(self) -> "Drafter | None":
        """One that adds parents alone, if the solution may look for those. Usually each added parent has a child."""
        links = [link for link in self.sample.links if link.parent in self.read and link.parent is not link.child]
        needed = {inclusion.other for inclusion in self._inclusions} | {link.child for link in links if link.is_pairing}
        children = [link.child for link in links if link.child in self.leaves and link.child not in needed]
        if children and any(self.predicates.words.issuperset(wording) for wording in _OF_ABSENCE):
            return Drafter(self.sample, self.boundaries, self.purpose, self._inclusions, children)
        return None

    def draft(self, seed: int, is_extreme: bool = False, has_others: bool = True) -> Draft:
        """With `has_others`, the tables that the solution does not read have a few rows too."""
        chance = Random(seed)
        population = self.with_pinned_rows(chance, is_extreme)
        for sampled in self.read if seed % 4 else ():  # some have as few real rows as can be
            for _ in range(chance.randint(0, min(4, (1 + sampled.count) // 2))):
                population.keep_any(sampled)
        for sampled, cells in self.boundaries.found:
            if chance.random() < 0.4:
                population.keep(sampled, cells)
        if self.read:
            self._add_related_rows(population, chance)
            self._fill_groups(population, chance)
            self._add_chains(population, chance)
            self._add_streak(population, chance)
        population.pair_up()
        for sampled in self._order if has_others else ():
            if sampled not in self.read:
                self._keep_related(population, sampled)
        return self.finished(population)

    def around(self, wanted: WantedValues, size: int, has_company: bool) -> Draft:
        """A group of so many rows that have these values, and pass the solution's filters in all else."""
        chance = Random(size + has_company)
        population = self.with_pinned_rows(chance, is_extreme=False)
        if has_company:
            self.add_group(population, chance, self.passing(population, chance), size)
        self.add_group(population, chance, self.counting(population, chance) | wanted, size)
        return self.finished(population)

    def failing(self, seed: int) -> Draft:
        """A row that one of the solution's tests stops, and few others. Yet no table is empty."""
        chance = Random(seed)
        population = Population(self.sample, self.boundaries, self.rules, chance, is_extreme=False)
        goal = chance.choice(self.boundaries.goals(chance)[1::2] or [[]])
        self.add_to_leaves(population, RelatedRows(self.boundaries.wanted(goal, chance, False)), chance)
        for sampled in self._order:
            if not population.rows[sampled]:
                population.keep_any(sampled)
        return self.finished(population)

    def near_misses(self, seed: int) -> Draft:
        """For each of the solution's tests, a few rows that it alone stops. None is meant to pass."""
        chance = Random(seed)
        population = self.with_pinned_rows(chance, is_extreme=False)
        for goal in self.boundaries.goals(chance)[1::2][:_MOST_GOALS]:
            for at_the_edge in (True, False, False):
                wanted = self.boundaries.wanted(goal, chance, False, at_the_edge)
                self.add_to_leaves(population, RelatedRows(wanted, is_apart=True), chance)
        return self.finished(population)

    def completed(self, draft: Draft, inclusions: list[Inclusion]) -> Draft:
        """With the partners that its rows lack."""
        population = Population(self.sample, self.boundaries, self.rules, Random(0), draft.is_extreme)
        population.take(draft)
        whole = self.finished(population, inclusions)
        return replace(draft, rows=whole.rows, columns=whole.columns)

    def thinned(self, share: float) -> Draft:
        """The sampled real rows of the tables that the solution reads, less a few."""
        chance = Random(0)
        population = self.with_pinned_rows(chance, is_extreme=False)
        for sampled in self.read:
            for cells in chance.sample(list(sampled.order), int(share * len(sampled.order))):
                population.keep(sampled, cells)
        return self.finished(population)

    def with_other_facts(self, draft: Draft) -> Draft | None:
        """The rows that the solution names swap the numbers that it reads with others. Or those could be copied."""
        swaps: dict[tuple[str, int], Callable[[Cell], Cell]] = {}
        naming = {place for test in self.predicates.tests if test.kind == "equal" for place in test.places}
        for place in self.predicates.places:
            if place in naming or not (position := self.sample.column(place)):
                continue
            sampled, at = position
            keys = [*sampled.declared_keys, *(link.columns for link in self.sample.links if link.child is sampled)]
            keys += [link.targets for link in self.sample.links if link.parent is sampled]
            rows = [row for row in draft.rows if row.table == sampled.name and row.cells[at] is not None]
            named = list(dict.fromkeys(row.cells[at] for row in rows if row.is_pinned))
            others = [row.cells[at] for row in rows if row.cells[at] not in named]
            if named and others and sampled.domains[at].shape == "number" and not any(at in key for key in keys):
                swaps[sampled.name, at] = _passing_on([*named, others[0]])
        return draft.changed(swaps) if swaps else None

    def with_a_conflict(self, draft: Draft) -> Draft | None:
        """A row gets the key that an upsert gives, as the real data may have no such row."""
        changed = None
        for test in self.predicates.conflicts:
            position = self.sample.column(test.places[0])
            rows = [row for row in (changed or draft).rows if row.table == test.places[0][0]]
            if position and rows and (key := same(rows[-1].cells[position[1]])) is not None:
                swaps: dict[Cell, Cell] = {key: test.constants[0], test.constants[0]: key}
                changed = swapped(changed or draft, kin_of(position, self.sample), swaps)
        return changed

    def with_pinned_rows(self, chance: Random, is_extreme: bool) -> Population:
        population = Population(self.sample, self.boundaries, self.rules, chance, is_extreme)
        for sampled, cells in self.boundaries.pinned:
            if row := population.keep(sampled, cells):
                row.is_pinned = True
        return population

    def finished(self, population: Population, inclusions: Sequence[Inclusion] = ()) -> Draft:
        population.complete([*self._inclusions, *inclusions])
        rows = [row for sampled in self._order for row in sorted(population.rows[sampled], key=self._turn)]
        return Draft(tuple(rows), self.columns, population.is_extreme).without(population.broken)

    def _turn(self, row: Row) -> float:
        """Kept rows come first and in their real order, as in a database that has grown."""
        order = self.sample.tables[row.table].order
        return order.get(row.cells, len(order)) if row.is_kept else float("inf")

    def add_to_leaves(self, population: Population, related: RelatedRows, chance: Random) -> None:
        for sampled in chance.sample(self.leaves, min(len(self.leaves), _MOST_LEAVES)):
            population.row_in(sampled, related)

    def passing(self, population: Population, chance: Random) -> WantedValues:
        return self.boundaries.wanted(self.boundaries.passing(chance), chance, population.is_extreme)

    def likely_values(self, place: ColumnRef) -> list[Cell]:
        """Those that pass the solution's tests of a column or, if it has none, the real ones. Never NULL."""
        column = self.sample.column(place)
        cells = column and (self.boundaries.passing_values(place) or column[0].domains[column[1]].seen)
        return [cell for cell in cells or () if cell is not None]

    def counting(self, population: Population, chance: Random) -> WantedValues:
        return self.boundaries.wanted(self.boundaries.counting(chance), chance, population.is_extreme)

    def _add_related_rows(self, population: Population, chance: Random) -> None:
        boundaries = self.boundaries
        goals = boundaries.goals(chance)
        extreme = population.is_extreme
        aimed = chance.sample(goals, min(len(goals), _MOST_GOALS))
        groups = [boundaries.wanted(goal, chance, extreme, at_the_edge=True) for goal in aimed]
        bounds = [goal for goal in aimed if self.predicates.tests[goal[0][0]].sides and goal[0] not in goal[1:]]
        groups += [boundaries.off_the_edge(goal, chance) for goal in bounds]
        cut = min(self.predicates.cut, LONGEST_CUT)
        for _ in range(chance.randint(4, 8) + cut + chance.randint(0, cut)):
            groups.append(self.passing(population, chance))
        if goals:
            groups += [boundaries.wanted([], chance, extreme) for _ in range(chance.randint(0, 3))]
        if self.predicates.branches and goals and cut:  # so that another branch is the commonest
            theme = chance.choice(goals)
            groups += [boundaries.wanted(theme, chance, extreme) for _ in range(chance.randint(0, len(groups)))]
        chance.shuffle(groups)
        for wanted in groups:
            self.add_to_leaves(population, RelatedRows(wanted, is_apart=cut > 3 and chance.random() < 0.5), chance)
        for sampled in self.read[:12]:  # rows that nothing else in the query goes with
            for _ in range(chance.randint(1, 2) if len(self.read) > 1 else 0):
                population.row_in(sampled, RelatedRows(self.passing(population, chance)))

    def _fill_groups(self, population: Population, chance: Random) -> None:
        """Groups just short of each size that the solution asks for, of that size, and past it."""
        for size in self.boundaries.group_sizes()[:4]:
            counts: tuple[int, ...] = (size - 1, size, size + 1) if size <= LARGEST_EXACT_GROUP else (size + size // 4,)
            counts = counts[1:] if size > SMALL_GROUP and len(counts) > 1 else counts
            # Or every group of duplicates would have one row too many, and no write would meet an overfull group.
            counts += (size + 4,) if size == 1 or (size <= SMALL_GROUP and "trigger" in self.predicates.words) else ()
            for count in (count for count in counts if count not in self.purpose.contested):
                self.add_group(population, chance, self.counting(population, chance), count)
            if size <= SMALL_GROUP and (stopped := self.boundaries.goals(chance)[1::2]):
                # Or no row that fails a filter would be in a group that is large enough to show.
                wanted = self.boundaries.wanted(chance.choice(stopped), chance, False)
                self.add_group(population, chance, wanted, size + 1)

    def _add_chains(self, population: Population, chance: Random) -> None:
        """For a query that recurses, generations of rows below one that passes. A few joins do not reach them."""
        links = [link for link in self.sample.links if link.child is link.parent and link.child in self.read]
        for link in links if "recursive" in self.predicates.words else ():
            self._add_chain(population, chance, link)

    def _add_chain(self, population: Population, chance: Random, link: Link) -> None:
        rows, places = (
            population.rows[link.child],
            [(link.child.name, link.child.columns[at].name) for at in link.columns],
        )

        def add_below(parent: Row, wanted: WantedValues) -> Row:
            wanted = {place: cell for place, cell in wanted.items() if place not in self.boundaries.once}
            wanted |= {place: parent.cells[at] for place, at in zip(places, link.targets, strict=True)}
            population.row_in(link.child, RelatedRows(wanted, is_apart=True))
            return rows[-1]

        if last := population.row_in(link.child, RelatedRows(self.passing(population, chance), is_apart=True)):
            for _ in range(_GENERATIONS):
                last = add_below(last, self.passing(population, chance))
            for goal in self.boundaries.goals(chance)[:_MOST_GOALS]:  # each test must also stop a row of the tree
                add_below(last, self.boundaries.wanted(goal, chance, False, at_the_edge=True))

    def _add_streak(self, population: Population, chance: Random) -> None:
        """For a query that sets rows beside their neighbours, a group with a row on each of some days in a row."""
        if self.predicates.words.isdisjoint(_OF_NEIGHBOURS):
            return
        columns = {place: column for place in self.predicates.places if (column := self.sample.column(place))}
        domains = {place: sampled.domains[at] for place, (sampled, at) in columns.items() if sampled in self.leaves}
        for place, domain in [pair for pair in domains.items() if pair[1].shape == "day"][:1]:
            wanted = self.passing(population, chance)
            like = wanted.get(place) or chance.choice(domain.seen)
            if (day := day_of(like)) and day.year > 1:
                days = (day - timedelta(back) for back in range(chance.randint(3, _LONGEST_STREAK)))
                self.add_as_a_group(
                    population, chance, [wanted | {place: domain.with_day(each, like)} for each in days]
                )

    def add_group(self, population: Population, chance: Random, wanted: WantedValues, count: int) -> None:
        distinct = self._distinct_values(wanted, count if count <= LARGEST_GROUP else 1)
        self.add_as_a_group(population, chance, [wanted | values for values in distinct])

    def add_as_a_group(self, population: Population, chance: Random, rows: Sequence[WantedValues]) -> None:
        unlike = {place for place, cell in rows[0].items() if rows[-1].get(place) != cell}
        first = RelatedRows(rows[0], is_apart=True)
        self.add_to_leaves(population, first, chance)
        group = {
            (sampled.name, name): row.cells[at]
            for sampled, row in first.rows.items()
            for name, at in sampled.positions.items()
            if (sampled.name, name) in self.predicates.grouped and (sampled.name, name) not in unlike
        }
        counted = self._counted_parent(len(rows))
        parents = {sampled: row for sampled, row in first.rows.items() if sampled in self._counted_by - {counted}}
        if group and not self.predicates.counts_children:
            parents = {}
        anchors = frozenset(parents) | {self.sample.tables[table] for table, _ in group}
        for wanted in rows[1:]:
            related = RelatedRows(wanted | group, frozenset(group), dict(parents), anchors=anchors)
            if counted:
                population.row_in(counted, related)
            else:
                self.add_to_leaves(population, related, chance)

    def _counted_parent(self, size: int) -> TableSample | None:
        """The table whose rows are counted against about this size, if another that is read refers to it."""
        nearest = min(self.predicates.size_tests, key=lambda test: abs(test.bound - size), default=None)
        counted = [sampled for sampled in self.read if nearest and sampled.name in nearest.tables]
        return counted[-1] if counted and set(counted).isdisjoint(self.leaves) else None

    @cached_property
    def _counted_by(self) -> set[TableSample]:
        """The tables whose rows may have their children counted. Of two that a table pairs, the one read first."""
        found = set(self.read) - set(self.leaves)
        for leaf in self.leaves:
            for key in self.rules[leaf].keys:
                paired = {link.parent for link in self.rules[leaf].links if set(link.columns) < set(key)} & found
                found -= set(sorted(paired, key=lambda sampled: self.predicates.tables.index(sampled.name))[1:])
        return found

    def _distinct_values(self, wanted: WantedValues, count: int) -> list[WantedValues]:
        """For each row of a group, another value of what is counted once. They lie far apart, as months do."""
        rows = [WantedValues() for _ in range(max(count, 1))]
        for place in self.predicates.counted_once:
            if not (position := self.sample.column(place)):
                continue
            cells = sorted(position[0].domains[position[1]].seen, key=str)
            if place in wanted:
                passing = sorted(map(str, self.boundaries.passing_values(place))) or [""]
                cells = [cell for cell in cells if passing[0] <= str(cell) <= passing[-1]]
            for at, row in enumerate(rows if cells else ()):
                row[place] = cells[(2 * at + 1) * len(cells) // (2 * len(rows))]
        return rows

    def _keep_related(self, population: Population, sampled: TableSample) -> None:
        """A few real rows, by preference those that refer to rows that are here."""
        wanted = _KEPT_OF_OTHERS
        for link in self.rules[sampled].links:
            for parent in population.rows[link.parent][:_KEPT_OF_OTHERS]:
                child = sampled.by(link.columns).get(key_of(parent.cells, link.targets)) if parent.is_kept else None
                if child and len(population.rows[sampled]) < wanted and link.parent in self.read:
                    population.keep(sampled, child)
        if not population.rows[sampled]:
            population.keep_any(sampled)

    async def made(self, sampler: Sampler, making: Callable[..., Draft], *arguments: object) -> Draft:
        """Drafted away from the event loop, and checked."""
        return await self.checked(sampler, await asyncio.to_thread(making, *arguments))

    async def checked(self, sampler: Sampler, draft: Draft) -> Draft:
        """Without the added rows that break a CHECK."""
        broken = []
        for name, rows in draft.by_table().items():
            sampled = self.sample.tables[name]
            if sampled.table.checks and (added := [row for row in rows if not row.is_kept]):
                typed = sampler.dialect.rows.typed
                columns = [
                    f"{typed.format(cell=f'column{at + 2}', type=column.type)} AS {column.sql_name}"
                    for at, column in enumerate(sampled.columns)
                ]
                values = ", ".join(f"({at}, {', '.join(map(literal, row.cells))})" for at, row in enumerate(added))
                table = f"SELECT column1 AS bird_place, {', '.join(columns)} FROM (VALUES {values}) AS added"
                failing = " OR ".join(f"NOT ({check}\n)" for check in sampled.table.checks)
                found = await sampler.rows(f"SELECT bird_place FROM ({table}) AS added WHERE {failing}")
                broken += [added[int(str(same(at)))] for (at,) in found or ()]
        return draft.without(broken)
