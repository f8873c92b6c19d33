"""What SQL asks of the data: the tables that it reads, how it joins them, and the tests that it puts to their rows.

    WHERE pages BETWEEN 2 AND 9 OR title <> 'a'

has three `Test`s, and one `Formula` that joins them:

    (pages >= 2 AND pages <= 9) OR NOT title = 'a'
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from bird_interact.core.schema import Table
from bird_interact.sql.group_tests import GroupTest
from bird_interact.sql.lineage import STAND_IN, ColumnRef

MOST_TESTS = 200
_STAND_IN = re.compile(rf"'[^']*'|\b{STAND_IN}(\d+)\b")


@dataclass(frozen=True)
class Test:
    """A condition with no AND, OR or NOT in it. In its SQL, columns are stand-ins."""

    sql: str
    places: tuple[ColumnRef, ...]
    kind: Literal["equal", "order", "pattern", "other"]
    constants: tuple[str, ...]
    sides: tuple[str, str] | None = None  # of an ordering
    is_plain: bool = False  # it sets a bare column against a constant
    aggregate: str = ""  # such as "sum". The test is then written as for a group of one row
    computes: bool = False  # by arithmetic or a function, so its last digits are uncertain


@dataclass(frozen=True)
class Formula:
    """A test's index, or formulas joined. With neither, it is a condition that cannot be followed."""

    joint: Literal["test", "and", "or", "not"]
    parts: tuple["Formula", ...] = ()
    test: int | None = None

    @property
    def tests(self) -> list[int]:
        return [at for part in self.parts for at in part.tests] if self.test is None else [self.test]


@dataclass
class Predicates:
    tables: list[str] = field(default_factory=list)
    places: list[ColumnRef] = field(default_factory=list)  # every column that it names, in the order of the stand-ins
    joins: list[tuple[ColumnRef, ColumnRef]] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)
    filters: list[Formula] = field(default_factory=list)  # a row that fails one is not seen
    earlier_filters: list[Formula] = field(default_factory=list)  # one that passes comes through what ran before
    branches: list[Formula] = field(default_factory=list)  # they decide what becomes of a row
    grouped: list[ColumnRef] = field(default_factory=list)
    inserted: dict[str, list[Test]] = field(default_factory=dict)  # by table, the values that INSERTs give outright
    conflicts: list[Test] = field(default_factory=list)  # of those, the key of the first row of an upsert
    group_tests: list[GroupTest] = field(default_factory=list)
    counted: list[Formula] = field(default_factory=list)  # what a row must pass to count in those, where not all do
    counted_once: list[ColumnRef] = field(default_factory=list)  # those of which they count the distinct values
    taken_once: set[ColumnRef] = field(default_factory=set)  # an aggregate takes only their distinct values
    ranked: set[ColumnRef] = field(default_factory=set)  # figures and days that it ranks by, or takes once
    shown_extremes: set[tuple[str, ColumnRef]] = field(default_factory=set)  # in its output: ("min", a column)
    summed: set[ColumnRef] = field(default_factory=set)
    counts_children: bool = False  # a subquery does, for each parent
    cut: int = 0  # the largest LIMIT, OFFSET or rank
    is_cut_computed: bool = False  # by more than a literal, so `cut` may be wrong
    has_untraced_test: bool = False  # such as one of a count, or with a subquery
    has_too_many_tests: bool = False
    is_yes_or_no: bool = False  # it shows only whether there are any rows, or so many
    hides_a_measure: bool = False  # it ranks groups by a figure, and shows only who wins
    numbers: list[str] = field(default_factory=list)  # wherever they stand, in bodies of functions too
    texts: list[str] = field(default_factory=list)
    words: set[str] = field(default_factory=set)

    def with_columns(self, sql: str, names: dict[ColumnRef, str]) -> str:
        """A test's SQL with these in place of the stand-ins."""
        return _STAND_IN.sub(lambda found: names[self.places[int(found[1])]] if found[1] else found[0], sql)

    def spelled(self, test: Test) -> str:
        """The same for the same test in any query."""
        return test.aggregate + self.with_columns(test.sql, {place: ".".join(place) for place in test.places})

    @property
    def size_tests(self) -> list[GroupTest]:
        return [test for test in self.group_tests if test.kind == "size"]

    @property
    def counts(self) -> list[int]:
        return [int(test.bound) for test in self.size_tests]

    @property
    def are_of_code(self) -> bool:
        return not self.words.isdisjoint(("trigger", "function", "procedure"))

    @property
    def cuts_in_a_routine(self) -> bool:
        has_a_cut = self.cut > 1 or self.is_cut_computed
        return has_a_cut and not self.words.isdisjoint(("function", "procedure")) and "trigger" not in self.words

    @property
    def tested(self) -> set[ColumnRef]:
        return {place for test in self.tests for place in test.places}

    @property
    def tests_groups(self) -> bool:
        """Whether a row may be picked for what other rows hold."""
        return self.has_untraced_test or any(test.aggregate for test in self.tests)

    def filters_of(self, table: Table, but_for: ColumnRef | None = None) -> list[str]:
        """The parts of the filters that are on this table alone, as SQL."""
        names = {(table.sql_name, column.name): column.sql_name for column in table.columns}
        names = {place: name for place, name in names.items() if place != but_for}

        def written(formula: Formula) -> str | None:
            if formula.joint == "test":
                test = None if formula.test is None else self.tests[formula.test]
                return self.with_columns(test.sql, names) if test and names.keys() >= set(test.places) else None
            parts = list(map(written, formula.parts))
            if None in parts:
                return None
            return f"NOT ({parts[0]})" if formula.joint == "not" else f"({f' {formula.joint} '.join(map(str, parts))})"

        filters = self.earlier_filters + self.filters
        parts = [part for each in filters for part in (each.parts if each.joint == "and" else [each])]
        return list(filter(None, map(written, parts)))
