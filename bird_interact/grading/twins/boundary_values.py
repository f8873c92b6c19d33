"""Values that make a row pass a solution's tests, or fail one alone. The engine says which do, so any SQL serves.

    WHERE price * quantity > 100 AND status = 'paid'

has two `Cluster`s of tests that share columns. A `Goal` says what each test should give, and is met by values such as

    price = 20, quantity = 5, status = 'paid'        -- on the edge of the first test, which alone stops the row
"""

import json
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random

from bird_interact.core.twin import Cell, StoredRow
from bird_interact.profiling.domains import Domain, document_of, leaves
from bird_interact.profiling.table_sample import TableSample
from bird_interact.sql.constants import as_number
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Formula, Predicates

WantedValues = dict[ColumnRef, Cell]
Goal = list[tuple[int, bool]]  # tests and what they should give, the most wanted first

_NEAREST = 6


@dataclass(frozen=True)
class Purpose:
    """What twins are wanted for."""

    predicates: Predicates
    contested: frozenset[float] = frozenset()  # edges that the request and the solution put on different sides
    takes_misspelt: bool = False
    asks_for_parts: bool = False  # the request speaks of texts that contain, start or end with something
    speaks_of_ties: bool = False  # else a solution's later sort keys may be its author's own choice
    expects_ties: bool = False
    repeating: tuple[ColumnRef, ...] = ()  # of those that it ranks by or takes once, where the request expects repeats
    states_a_condition: bool = False  # else what it says of a named row only describes it
    may_lack: frozenset[str] = frozenset()  # in any other table, a parent has children if every real one has
    today: str | None = None  # by the engine's clock, if the SQL reads that

    @property
    def may_repeat(self) -> set[ColumnRef]:
        """Amounts, and what the task expects ties in. Their real values differ only by chance."""
        tied = {test.place for test in self.predicates.group_tests if test.kind == "tie" and test.place}
        return self.predicates.summed | (tied if self.speaks_of_ties else set()) | set(self.repeating)


@dataclass(frozen=True)
class Outcome:
    cells: tuple[Cell, ...]
    truths: dict[int, bool | None]
    sides: dict[int, tuple[float, float]]
    is_extreme: bool

    def margin(self, test: int) -> float:
        left, right = self.sides.get(test, (0, math.inf))
        return abs(left - right)


@dataclass
class Cluster:
    """Tests that share columns, and what they gave for some values of those."""

    places: list[ColumnRef]
    tests: list[int]
    outcomes: list[Outcome] = field(default_factory=list)
    _best: dict[tuple[object, ...], list[Outcome]] = field(default_factory=dict)

    def best(self, goal: Goal, may_be_extreme: bool) -> list[Outcome]:
        wanted = tuple(pair for pair in goal if pair[0] in self.tests)
        key = wanted, may_be_extreme, len(self.outcomes)
        if key not in self._best:
            found = [item for item in self.outcomes if may_be_extreme or not item.is_extreme]
            for test, truth in wanted:
                found = [item for item in found if bool(item.truths[test]) == truth] or found
            self._best[key] = found
        return self._best[key]


@dataclass
class BoundaryValues:
    predicates: Predicates
    clusters: list[Cluster] = field(default_factory=list)
    # The values that the solution asks for, as keys match.
    named: dict[ColumnRef, set[Cell]] = field(default_factory=dict)
    once: dict[ColumnRef, set[Cell]] = field(default_factory=dict)  # those of them that one row has
    found: list[tuple[TableSample, StoredRow]] = field(default_factory=list)  # real rows that have a named value
    pinned: list[tuple[TableSample, StoredRow]] = field(default_factory=list)  # those that are alone in having it
    excluded: list[tuple[TableSample, StoredRow]] = field(default_factory=list)  # so that they are
    # Tables that get no added row, so that their next id is the real one.
    numbered: set[str] = field(default_factory=set)
    misspelt: list[str] = field(default_factory=list)  # named values that the data has with other spaces or capitals
    edges: dict[int, list[tuple[Cell, Cell]]] = field(default_factory=dict)  # of each test of one ordered column
    crossings: dict[int, list[tuple[Cell, ...]]] = field(default_factory=dict)  # likewise, for a test of several
    open_days: dict[ColumnRef, list[range]] = field(default_factory=dict)  # places that no added row may have

    def goals(self, chance: Random) -> list[Goal]:
        """For each test, a row that it lets through and one that it alone stops."""
        predicates = self.predicates
        formulas = predicates.earlier_filters + predicates.filters + predicates.branches
        paths = [path for formula in formulas for path in _deciding(formula, chance)]
        known = [(test, others) for test, others in paths if test is not None]
        return [[(test, truth), *others, *self.passing(chance)] for test, others in known for truth in (True, False)]

    def settings(self, tests: Collection[int | None]) -> list[WantedValues]:
        """Values under which one of these decides, as `state = 'open'` does for the `n` in an OR's branch.

        None stands for the tests that cannot be followed, such as those of counts.
        """
        chance, predicates, found = Random(0), self.predicates, list[WantedValues]()
        for formula in predicates.filters + predicates.branches:
            for test, others in _deciding(formula, chance) if _has_choices(formula, predicates) else ():
                if test in tests and others:
                    found.append(self.wanted(others + self.counting(chance), Random(0), False))
        return found

    def passing(self, chance: Random) -> Goal:
        """Filters may exclude one another, as those of a subquery do, so they take turns at coming first."""
        own, earlier = self.predicates.filters, self.predicates.earlier_filters
        filters = chance.sample(own, len(own)) + chance.sample(earlier, len(earlier))
        return [pair for formula in filters for pair in _making(formula, True, chance)]

    def counting(self, chance: Random, truth: bool = True) -> Goal:
        """For a row that passes, and also counts towards the size of its group, or does not."""
        counted = chance.sample(self.predicates.counted, len(self.predicates.counted))
        return self.passing(chance) + [pair for formula in counted for pair in _making(formula, truth, chance)]

    def wanted(self, goal: Goal, chance: Random, may_be_extreme: bool, at_the_edge: bool = False) -> WantedValues:
        """`at_the_edge` is that of the goal's first test."""
        wanted: WantedValues = {}
        for cluster in self.clusters:
            if not (best := cluster.best(goal, may_be_extreme)):
                continue
            if at_the_edge and (test := goal[0][0]) in cluster.tests and test in self.edges:
                at, sides = cluster.places.index(self.predicates.tests[test].places[0]), sum(self.edges[test], ())
                best = [item for item in best if item.cells[at] in sides] or best
            elif at_the_edge and test in cluster.tests and test in self.crossings:
                best = [item for item in best if item.cells in self.crossings[test]] or best
            elif at_the_edge and test in cluster.tests:
                nearest = sorted(chance.sample(best, len(best)), key=lambda item: item.margin(test))
                best = nearest[: 1 if self.predicates.tests[test].is_plain or not nearest[0].margin(test) else _NEAREST]
            wanted |= zip(cluster.places, chance.choice(best).cells, strict=True)
        return wanted

    def off_the_edge(self, goal: Goal, chance: Random) -> WantedValues:
        """Of its first test. On the edge, `SET n = 9 WHERE n < 9` does the same without that test."""
        wanted, test = self.wanted(goal, chance, False), goal[0][0]
        for cluster in (cluster for cluster in self.clusters if test in cluster.tests):
            edges = [(cell,) for edge in self.edges.get(test, ()) for cell in edge] + self.crossings.get(test, [])
            side = [item for item in cluster.best(goal, False) if item.cells not in edges and item.margin(test)]
            if side:
                wanted |= zip(cluster.places, chance.choice(side).cells, strict=True)
        return wanted

    def passing_values(self, place: ColumnRef) -> list[Cell]:
        goal, clusters = self.counting(Random(0)), [cluster for cluster in self.clusters if place in cluster.places]
        return [item.cells[cluster.places.index(place)] for cluster in clusters for item in cluster.best(goal, False)]

    def by_margin(self, test: int, truth: bool) -> list[WantedValues]:
        """Values for which it gives this, from the nearest to its bound to the farthest."""
        found = []
        for cluster in (cluster for cluster in self.clusters if test in cluster.tests):
            best = cluster.best([(test, truth), *self.passing(Random(0))], False)
            side = [item for item in best if test in item.sides and item.truths[test] is truth]
            for item in sorted(side, key=lambda item: item.margin(test)):
                found.append(dict(zip(cluster.places, item.cells, strict=True)))
        return found

    def nearest(self, test: int) -> list[WantedValues]:
        """For a computed test, values that just pass it and values that just fail it."""
        if test not in self.crossings:
            return [wanted for truth in (True, False) for wanted in self.by_margin(test, truth)[:1]]
        places = next(cluster.places for cluster in self.clusters if test in cluster.tests)
        return [dict(zip(places, cells, strict=True)) for cells in self.crossings[test]]

    def group_sizes(self) -> list[int]:
        """Those at which a count or a sum reaches the number that it is held against."""
        sizes = list(self.predicates.counts)
        for cluster in self.clusters:
            for test in cluster.tests:
                sides = [item.sides[test] for item in cluster.outcomes if test in item.sides and not item.is_extreme]
                is_reached = any(left > right for left, right in sides)  # by a single row
                if (
                    self.predicates.tests[test].aggregate == "sum"
                    and not is_reached
                    and sides
                    and (usual := sorted(left for left, _ in sides)[len(sides) // 3])
                ):
                    sizes.append(math.ceil(abs(sides[0][1] / usual)))
        return list(dict.fromkeys(sizes))


def _making(formula: Formula, truth: bool, chance: Random) -> Goal:
    if formula.joint == "test":
        return [] if formula.test is None else [(formula.test, truth)]
    if formula.joint == "not":
        return _making(formula.parts[0], not truth, chance)
    needs_all = (formula.joint == "and") == truth
    parts = formula.parts if needs_all else [chance.choice(formula.parts)]
    return [pair for part in parts for pair in _making(part, truth, chance)]


def _deciding(formula: Formula, chance: Random) -> Iterator[tuple[int | None, Goal]]:
    """Each test, with what the others must give for it to decide the formula."""
    if formula.joint == "test":
        yield formula.test, []
    for part in formula.parts:
        siblings = [other for other in formula.parts if other is not part]
        for test, others in _deciding(part, chance):
            yield test, others + [pair for item in siblings for pair in _making(item, formula.joint == "and", chance)]


def _has_choices(formula: Formula, predicates: Predicates) -> bool:
    """Else any row that passes the filters lets each of its tests decide."""
    parts = [formula]
    for part in parts:  # which grows
        parts += part.parts
    return formula in predicates.branches or any(part.joint == "or" or _denies_several(part) for part in parts)


def _denies_several(formula: Formula) -> bool:
    return formula.joint == "not" and formula.parts[0].joint != "test"


def varied_document(domain: Domain, keys: Collection[str], constants: list[str], chance: Random) -> Cell:
    """A real document, with other values under these keys: those of other documents, or ones near the constants."""
    document = document_of(chance.choice(domain.seen))
    for holder, key in leaves(document):
        if key.lower() not in keys or chance.random() < 0.2:
            continue
        others = [other[key] for other, name in leaves(document_of(chance.choice(domain.seen))) if name == key]
        value = holder[key] = chance.choice(others) if others else holder[key]
        constant = chance.choice(constants) if constants and chance.random() < 0.6 else None
        if type(value) in (int, float) and (number := as_number(constant)) is not None:
            step = Decimal(1) if isinstance(value, int) else Decimal("0.01")
            near = number + step * chance.choice((-1, 0, 1))
            holder[key] = type(value)(near) if near >= 0 or value < 0 else value
    return json.dumps(document, ensure_ascii=False) if document is not None else domain.drawn(chance)
