"""Finding a solution's `BoundaryValues`, by having the engine put its tests to many values."""

import re
from collections.abc import Collection
from decimal import Decimal
from random import Random
from typing import Any

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.boundary_values import BoundaryValues, Cluster, Outcome, Purpose, varied_document
from bird_interact.grading.twins.edges import EdgeSearch, Truths, open_day
from bird_interact.profiling.domains import Domain, same
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.scales import scale_of
from bird_interact.profiling.table_sample import Sample, TableSample
from bird_interact.sql.constants import as_number
from bird_interact.sql.lexer import is_volatile, words
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Test
from bird_interact.sql.rows import literal

_SEEN_VALUES = 16
_NEW_KEYS = 12
_DAYS_PAST_AN_EDGE = 3
_TRIES_FOR_EACH_COLUMN = 70
_MOST_TRIES = 300
_STEPS_TOWARDS_AN_EDGE = 12
_ROUNDS_TOWARDS_AN_EDGE = 7
_NEAR_ENOUGH = 0.002  # of the size of the two sides
_NOISE = 1e-9
_A_THRESHOLD = re.compile(r" (>=?|<) ([\d.]+)$")
_EXACT_PARTS = 8  # a half or a quarter is the same in single precision


def _clusters(tests: dict[int, Test]) -> list[Cluster]:
    clusters: list[Cluster] = []
    for index, test in tests.items():
        joined = [cluster for cluster in clusters if not set(cluster.places).isdisjoint(test.places)]
        places = dict.fromkeys([place for cluster in joined for place in cluster.places] + list(test.places))
        clusters = [cluster for cluster in clusters if cluster not in joined]
        clusters.append(Cluster(list(places), [*(other for cluster in joined for other in cluster.tests), index]))
    return clusters


def _names(test: Test, domain: Domain, found: list[Cell]) -> bool:
    """`length(name) = 4` and `name NOT LIKE '%y'` find texts too, but name none."""
    if domain.shape != "text" or not found or (test.kind == "equal" and test.is_plain):
        return domain.shape != "json"
    parts = [part for constant in test.constants for part in re.split("[%_]", constant.lower()) if part]
    return any(part in str(cell).lower() for part in parts for cell in found)


def _past_a_small_set(test: Test, domain: Domain) -> list[Cell]:
    """Whoever writes `qty >= 10` expects such rows, though the real ones end at 9. `month <= 12` expects no 13."""
    found = _A_THRESHOLD.search(test.sql) if domain.shape == "number" else None
    if not (found and (bound := as_number(found[2])) and bound > domain.numbers[-1]):
        return []
    steps = (0,) if found[1] == "<" else (0, 1)
    return [domain.with_number(bound + step * domain.step) for step in steps]


class _Seeker:
    def __init__(self, sampler: Sampler, sample: Sample, purpose: Purpose) -> None:
        self._sampler, self._sample, self._purpose, self._predicates = sampler, sample, purpose, purpose.predicates
        self._chance = Random(0)
        self.boundaries = BoundaryValues(purpose.predicates)
        self._offers: dict[ColumnRef, list[Cell]] = {}
        self._beside_edges: dict[ColumnRef, list[Cell]] = {}

    def is_stored(self, place: ColumnRef) -> bool:
        return place[0] in self._sample.tables and place[1] in self._sample.tables[place[0]].positions

    def _domain(self, place: ColumnRef) -> Domain:
        sampled = self._sample.tables[place[0]]
        return sampled.domains[sampled.positions[place[1]]]

    async def look_up(self, test: Test, place: ColumnRef, is_own_column: bool = True) -> bool:
        """Find the real rows that have a value that the solution names. Returns whether there are any."""
        sampled, boundaries = self._sample.tables[place[0]], self.boundaries
        at = sampled.positions[place[1]]
        condition = self._predicates.with_columns(test.sql, {test.places[0]: sampled.columns[at].sql_name})
        rows = await self._sampler.select(sampled.table, f"WHERE {condition}", 3) or []
        boundaries.found += [(sampled, row) for row in rows]
        self._offers.setdefault(test.places[0], []).extend(row[at] for row in rows)
        is_a_name = test.kind == "pattern" and not self._purpose.asks_for_parts  # LIKE '%Kyle%' looks for Kyle
        if (test.kind == "equal" or is_a_name) and _names(test, sampled.domains[at], [row[at] for row in rows]):
            boundaries.named.setdefault(place, set()).update(same(row[at]) for row in rows)
            # Whoever asks for "the student called Smith" thinks of one, so of two namesakes a twin has the first.
            are_namesakes = len(rows) == 2 and not is_a_name and sampled.domains[at].is_naming
            if len(rows) == 1 or (are_namesakes and sampled.domains[at].shape == "text"):
                boundaries.excluded += [(sampled, row) for row in rows[1:]]
                boundaries.once.setdefault(place, set()).add(same(rows[0][at]))
                boundaries.pinned.append((sampled, rows[0]))
        for link in self._sample.links if is_own_column and test.kind != "other" else ():
            if link.child is sampled and link.columns == (at,):
                await self.look_up(test, (link.parent.name, link.parent.columns[link.targets[0]].name), False)
        return bool(rows)

    async def make_room(self, sampled: TableSample, values: list[Test]) -> None:
        """An inserted row must find what it refers to, and get the id that it would get in the real table."""
        for test in values:
            for link in self._sample.links:
                if link.child is sampled and link.columns == sampled.at([test.places[0][1]]):
                    await self.look_up(test, (link.parent.name, link.parent.columns[link.targets[0]].name), False)
        key = [sampled.columns[at] for at in sampled.at(sampled.table.primary_key)]
        if values and len(key) == 1 and key[0].kind == "integer":
            last = f"WHERE {key[0].sql_name} = (SELECT max({key[0].sql_name}) FROM {sampled.name})"
            rows = [(sampled, row) for row in await self._sampler.select(sampled.table, last, 1) or ()]
            self.boundaries.numbered.add(sampled.name)
            self.boundaries.found += rows
            self.boundaries.pinned += rows

    def _offer(self, place: ColumnRef, tests: list[Test]) -> list[Cell]:
        """The values worth trying in a column."""
        domain, chance = self._domain(place), self._chance
        real = self._offers.get(place, [])
        cells = [*real, *chance.sample(domain.seen, min(len(domain.seen), _SEEN_VALUES))]
        if domain.shape == "number":
            cells += [domain.with_number(domain.numbers[end]) for end in (0, -1)]
        if domain.shape == "number" and domain.column.name in self._sample.tables[place[0]].table.primary_key:
            cells += [domain.with_number(domain.last_key + count) for count in range(1, _NEW_KEYS)]
        cells += self._beside_edges.get(place, [])
        for test in tests if domain.shape != "json" else ():  # a field's value is no document, and would fail them all
            for constant in test.constants:
                if test.is_plain:
                    cells += domain.around(constant, chance) or _past_a_small_set(test, domain)
                if test.kind == "pattern" and (self._purpose.asks_for_parts or not real):
                    # In the case that the real values have, if there are any.
                    part = re.sub("[%_]", "x", constant.strip("%"))
                    letters = (re.search(re.escape(part), str(cell), re.IGNORECASE) for cell in real)
                    texts = domain.holding(next((found[0] for found in letters if found), part), chance)
                    cells += texts if self._purpose.asks_for_parts else texts[:1]
                # A value that no row has is added only if the solution would otherwise find nothing.
                if test.kind == "equal" and len(test.places) == 1 and not real:
                    cells += self._unseen(place, constant)
        return list(dict.fromkeys([*cells, None] if domain.has_nulls else cells)) or [None]

    def _unseen(self, place: ColumnRef, constant: str) -> list[Cell]:
        domain, boundaries = self._domain(place), self.boundaries
        sampled = self._sample.tables[place[0]]
        is_reference = any(
            link.child is sampled and sampled.positions[place[1]] in link.columns for link in self._sample.links
        )
        if not is_reference and any(str(cell).strip().lower() == constant.strip().lower() for cell in domain.seen):
            boundaries.misspelt.append(constant)
            if not self._purpose.takes_misspelt:  # this column would not also hold it written like this
                return []
        if (cell := domain.named(constant)) is None:
            return []
        boundaries.named.setdefault(place, set()).add(same(cell))
        if domain.is_naming and not is_reference:
            boundaries.once.setdefault(place, set()).add(same(cell))
        return [cell]

    async def _find_edges(self, place: ColumnRef, tests: dict[int, Test]) -> None:
        """`tests` are those of this column alone."""
        domain, today = self._domain(place), self._purpose.today
        if not (scale := scale_of(domain)):
            return
        reads_the_clock = any(is_volatile(test.sql) for test in tests.values())

        has_failed = False

        async def ask(cells: list[Cell]) -> Truths | None:
            nonlocal has_failed
            cluster = Cluster([place], list(tests))
            if not await self._try(cluster, [(cell,) for cell in cells], False):
                has_failed = True
                return None
            return {item.cells[0]: {test: bool(item.truths[test]) for test in tests} for item in cluster.outcomes}

        constants = [today] if today and reads_the_clock else []
        constants += [constant for test in tests.values() for constant in test.constants]
        is_ordering = all(test.kind == "order" for test in tests.values())
        search = EdgeSearch(domain, scale, ask, reads_the_clock)
        found = await search.edges(constants, self._offers.get(place, []), is_ordering)
        if has_failed and len(tests) > 1:  # one test that fails must not hide the others
            for index, test_alone in tests.items():
                await self._find_edges(place, {index: test_alone})
            return
        for test, edges in found.items():
            for low, high in edges:
                if left_open := open_day((low, high), scale, reads_the_clock):
                    self.boundaries.open_days.setdefault(place, []).append(left_open)
                    high = left_open.stop
                sides = scale.value(low), scale.value(high)
                self.boundaries.edges.setdefault(test, []).append(sides)
                self._beside_edges.setdefault(place, []).extend(sides)
                if domain.shape == "number" and not (domain.is_fixed or domain.is_time or tests[test].is_plain):
                    # Just past a cap, what is cut off may be too little to show.
                    self._beside_edges[place] += (scale.value(low // 2), scale.value(2 * high))
                for days in range(1, _DAYS_PAST_AN_EDGE) if domain.shape == "day" else ():
                    self._beside_edges[place] += (
                        scale.value(low - days * scale.day),
                        scale.value(high + days * scale.day),
                    )

    async def find_all_edges(self, tests: dict[int, Test]) -> None:
        by_column: dict[ColumnRef, dict[int, Test]] = {}
        for index, test in tests.items():
            if len(test.places) == 1 and not self._looks_up_a_key(test):
                by_column.setdefault(test.places[0], {})[index] = test
        for place, its_tests in by_column.items():
            await self._find_edges(place, its_tests)

    def _looks_up_a_key(self, test: Test) -> bool:
        table, column = test.places[0]
        sampled = self._sample.tables[table]
        return test.kind == "equal" and sampled.positions[column] in self._sample.key_columns(sampled)

    def _is_left_open(self, place: ColumnRef, cell: Cell) -> bool:
        days = self.boundaries.open_days.get(place, [])
        at = scale.place(cell) if days and (scale := scale_of(self._domain(place))) else None
        return at is not None and any(at in day for day in days)

    async def fill(self, cluster: Cluster) -> None:
        chance, tests = self._chance, [self._predicates.tests[index] for index in cluster.tests]
        domains = [self._domain(place) for place in cluster.places]
        offers = [self._offer(place, [test for test in tests if place in test.places]) for place in cluster.places]
        keys = words(" ".join(test.sql for test in tests))
        constants = [constant for test in tests for constant in test.constants]
        equated = [
            tuple(map(cluster.places.index, test.places))
            for test in tests
            if test.kind == "equal" and len(test.places) == 2 and not test.constants
        ]

        def attempt(is_extreme: bool) -> tuple[Cell, ...]:
            cells = [chance.choice(offer) for offer in offers]
            for at, domain in enumerate(domains):
                if domain.shape == "json" and chance.random() < 0.8:
                    cells[at] = varied_document(domain, keys, constants, chance)
                elif chance.random() < 0.4:
                    cells[at] = domain.extreme(chance) if is_extreme else domain.drawn(chance)
            for one, other in equated:  # two columns are seldom equal by chance
                cells[one] = cells[other] if chance.random() < 0.3 else cells[one]
            return tuple(cells)

        is_simple = len(domains) == 1 and domains[0].shape != "json"
        count = 8 if is_simple else min(_MOST_TRIES, _TRIES_FOR_EACH_COLUMN * max(len(domains), len(tests)))
        tries = [(cell,) for cell in offers[0]] if is_simple else []
        if not await self._try(cluster, tries + [attempt(False) for _ in range(count)], False):
            plain = [tuple(chance.choice(domain.seen or [None]) for domain in domains) for _ in range(count)]
            await self._try(cluster, plain, False)
        for test in cluster.tests if is_simple and domains[0].shape == "text" else ():
            is_rare_to_fail = all(item.truths[test] is not False for item in cluster.outcomes)
            if is_rare_to_fail and (failing := await self._failing(self._predicates.tests[test])):
                await self._try(cluster, failing, False)
        if any(len({bool(item.truths[test]) for item in cluster.outcomes}) < 2 for test in cluster.tests):
            await self._try(cluster, [attempt(True) for _ in range(_MOST_TRIES // 2)], True)
        for test in cluster.tests:
            is_computed = self._predicates.tests[test].sides and not self._predicates.tests[test].is_plain
            for _ in range(_ROUNDS_TOWARDS_AN_EDGE if is_computed else 0):
                if not await self._close_in(cluster, test, domains):
                    break
            await self._cross(cluster, test)

    async def _failing(self, test: Test) -> list[tuple[Cell, ...]]:
        [place] = test.places
        sampled = self._sample.tables[place[0]]
        at = sampled.positions[place[1]]
        condition = self._predicates.with_columns(test.sql, {place: sampled.columns[at].sql_name})
        rows = await self._sampler.select(sampled.table, f"WHERE NOT ({condition})", 3) or []
        return [(row[at],) for row in rows]

    async def _cross(self, cluster: Cluster, test: int) -> None:
        """For a test of several days or whole numbers, move one of them to where the test changes its mind."""
        places = self._predicates.tests[test].places
        domains = list(map(self._domain, places))
        are_whole = all(domain.shape == "day" or (domain.shape == "number" and domain.step == 1) for domain in domains)
        start = next((item.cells for item in cluster.outcomes if None not in item.cells), None)
        if not (start and are_whole and len(places) > 1 and self._predicates.tests[test].kind == "order"):
            return
        place = max(places, key=lambda place: not self._domain(place).is_fixed)
        at, scale = cluster.places.index(place), scale_of(self._domain(place))
        assert scale

        def moved(cell: Cell) -> tuple[Cell, ...]:
            return (*start[:at], cell, *start[at + 1 :])

        async def ask(cells: list[Cell]) -> Truths | None:
            tried = Cluster(cluster.places, [test])
            if not await self._try(tried, list(map(moved, cells)), False):
                return None
            return {item.cells[at]: {test: bool(item.truths[test])} for item in tried.outcomes}

        search = EdgeSearch(self._domain(place), scale, ask, is_volatile(self._predicates.tests[test].sql))
        edges = (await search.edges(list(map(str, start)), [], is_ordering=True)).get(test, [])
        if tries := [moved(scale.value(side)) for edge in edges[:1] for side in edge]:
            self.boundaries.crossings[test] = tries
            await self._try(cluster, tries, False)

    async def _close_in(self, cluster: Cluster, test: int, domains: list[Domain]) -> bool:
        """Try values between the nearest that pass a computed test and the nearest that fail it, if they are apart."""
        measured = [item for item in cluster.outcomes if test in item.sides]
        ends = [[item for item in measured if item.truths[test] is truth] for truth in (True, False)]
        if not all(ends):
            return False
        inside, outside = (min(end, key=lambda item: item.margin(test)) for end in ends)
        if inside.margin(test) + outside.margin(test) < _NEAR_ENOUGH * sum(map(abs, inside.sides[test])):
            return False

        def between(domain: Domain, first: Cell, last: Cell, share: Decimal) -> Cell:
            start, end = domain.number(first), domain.number(last)
            if domain.is_fixed or domain.shape != "number" or start is None or end is None:
                return first
            return domain.with_number(start + (end - start) * share, first)

        shares = [Decimal(step) / _STEPS_TOWARDS_AN_EDGE for step in range(1, _STEPS_TOWARDS_AN_EDGE)]
        columns = list(zip(domains, inside.cells, outside.cells, strict=True))
        tries = [tuple(between(*column, share) for column in columns) for share in shares]
        is_new = not set(tries) <= {item.cells for item in measured}
        return is_new and await self._try(cluster, tries, inside.is_extreme or outside.is_extreme)

    async def _try(self, cluster: Cluster, tries: list[tuple[Cell, ...]], is_extreme: bool) -> bool:
        """Have the engine put the tests to these values. Returns whether it could."""
        predicates = self._predicates
        tries = [cells for cells in dict.fromkeys(tries) if not any(map(self._is_left_open, cluster.places, cells))]
        domains = [self._domain(place) for place in cluster.places]
        names = {place: self._typed(f"column{at + 2}", domains[at]) for at, place in enumerate(cluster.places)}
        is_single = self._sampler.dialect.rows.are_text and any(domain.column.type == "real" for domain in domains)
        measured = [test for test in cluster.tests if predicates.tests[test].sides]
        outputs = [predicates.tests[test].sql for test in cluster.tests]
        outputs += [side for test in measured for side in predicates.tests[test].sides or ()]
        values = ", ".join(f"({at}, {', '.join(map(literal, cells))})" for at, cells in enumerate(tries))
        selected = predicates.with_columns(", ".join(outputs), names)
        query = f"SELECT column1, {selected} FROM (VALUES {values}) AS tries LIMIT {len(tries)}"
        rows: list[Any] | None = await self._sampler.rows(query)
        for at, *given in rows or ():
            truths = {
                test: None if truth is None else bool(truth) for test, truth in zip(cluster.tests, given, strict=False)
            }
            numbers = list(map(as_number, given[len(cluster.tests) :]))
            pairs = zip(measured, numbers[::2], numbers[1::2], strict=True)
            sides = {test: (float(a), float(b)) for test, a, b in pairs if a is not None and b is not None}
            outcome = Outcome(tries[at], truths, sides, is_extreme)
            # On the very edge of a computed fraction, two right ways to compute it may fall on different sides.
            has_fractions = any(domain.shape == "number" and domain.step < 1 for domain in domains)
            is_contested = any(left == right and right in self._purpose.contested for left, right in sides.values())
            # So does a number of single precision, by whether it is widened first.
            is_contested |= is_single and any(a == b and b * _EXACT_PARTS % 1 for a, b in sides.values())
            if not is_contested and not (
                has_fractions and any(outcome.margin(t) < _NOISE and predicates.tests[t].computes for t in sides)
            ):
                cluster.outcomes.append(outcome)
        return rows is not None

    def _typed(self, cell: str, domain: Domain) -> str:
        syntax, kind = self._sampler.dialect.rows, domain.column.kind
        if not syntax.are_text and (
            kind == "text" or (kind == "integer" and domain.shape == "number" and domain.step == 1)
        ):
            return f"CAST({cell} AS {kind})"  # so that it compares with constants as the column does
        return syntax.typed.format(cell=cell, type=domain.column.type)


async def seek(sampler: Sampler, sample: Sample, purpose: Purpose) -> BoundaryValues:
    seeker, predicates = _Seeker(sampler, sample, purpose), purpose.predicates
    tests = {index: test for index, test in enumerate(predicates.tests) if all(map(seeker.is_stored, test.places))}
    for test in tests.values():
        if test.kind != "order" and len(test.places) == 1:
            await seeker.look_up(test, test.places[0])
    for table, values in predicates.inserted.items():
        if table in sample.tables:
            await seeker.make_room(sample.tables[table], values)
    await seeker.find_all_edges(tests)
    seeker.boundaries.clusters = _clusters(tests)
    for cluster in seeker.boundaries.clusters:
        await seeker.fill(cluster)
    await sampler.close(sample, seeker.boundaries.found)
    return seeker.boundaries


async def seek_bounds(sampler: Sampler, sample: Sample, purpose: Purpose, indexes: Collection[int]) -> BoundaryValues:
    """Only where these tests have their bounds. It reads no table."""
    seeker = _Seeker(sampler, sample, purpose)
    tests = {index: purpose.predicates.tests[index] for index in indexes}
    tests = {index: test for index, test in tests.items() if all(map(seeker.is_stored, test.places))}
    await seeker.find_all_edges(tests)
    edges = seeker.boundaries.edges
    computed = {at: test for at, test in tests.items() if test.sides and at not in edges}
    # Values for one must also pass the other tests of its columns, as of a document's other fields.
    places = {place for test in computed.values() for place in test.places}
    beside = {at: test for at, test in enumerate(purpose.predicates.tests) if places.issuperset(test.places)}
    seeker.boundaries.clusters = _clusters(beside | computed)
    for cluster in seeker.boundaries.clusters:
        await seeker.fill(cluster)
    return seeker.boundaries
