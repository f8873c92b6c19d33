"""What the rows of a table must keep on a twin, such as its keys and references. No I/O here."""

import itertools
import re

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.boundary_values import BoundaryValues
from bird_interact.profiling.table_sample import (
    ENOUGH_TO_BE_UNIQUE,
    Columns,
    Gap,
    Sample,
    TableSample,
)
from bird_interact.sql.lexer import words
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates

_ROWS_TO_SHOW_A_PAIR = 10
_OF_NULLS = ("coalesce", "ifnull", "num_nulls", "num_nonnulls", "concat_ws")
_NAMING = re.compile("name|title|mail|code|abbrev|phone|number", re.IGNORECASE)


def _unmet_partners(
    sampled: TableSample, at: int, sample: Sample, predicates: Predicates
) -> list[tuple[TableSample, int]]:
    """The columns that the solution joins to this one, and that no real row meets, as in a log that is still empty."""
    if not sampled.is_whole or (sampled.rows and not sampled.domains[at].seen):
        return []
    pairs = [tuple(map(sample.column, pair)) for pair in dict.fromkeys(predicates.joins)]
    ends = [end for pair in pairs if (sampled, at) in pair for end in pair if end and end[0] is not sampled]
    return [(other, key) for other, key in ends if sampled.by((at,)).keys().isdisjoint(other.by((key,)))]


def _tells_apart(sampled: TableSample, gap: Gap, predicates: Predicates) -> bool:
    """Whether the solution may provide for a row that does not keep to it."""
    places = {(sampled.name, sampled.columns[at].name) for at in gap.columns}
    doubted = {place for test in predicates.tests if "null" in words(test.sql) for place in test.places}
    doubted = places.intersection(doubted if predicates.words.isdisjoint(_OF_NULLS) else predicates.places)
    tests_the_state = gap.state is not None and (sampled.name, sampled.columns[gap.state].name) in predicates.tested
    return len(doubted) + tests_the_state > 1


class Rules:
    """What the rows of one table must keep, for one solution."""

    def __init__(
        self, sampled: TableSample, sample: Sample, boundaries: BoundaryValues, may_repeat: set[ColumnRef]
    ) -> None:
        self.links = [link for link in sample.links if link.child is sampled]
        self.pairings = [link for link in sample.links if link.parent is sampled and link.is_pairing]
        self.ties = sample.ties(sampled)
        # Right tests for an overlap differ on a span of no length.
        self.long_spans = [
            span for span in sampled.spans if boundaries.predicates.are_of_code and sampled.never_meet(*span)
        ]
        self.referring = {at for link in self.links for at in link.columns}
        self.read = [
            at
            for at, column in enumerate(sampled.columns)
            if (sampled.name, column.name) in boundaries.predicates.places
        ]
        self.gaps = [gap for gap in sampled.gaps if not _tells_apart(sampled, gap, boundaries.predicates)]
        singles = [(at,) for at in range(len(sampled.columns)) if self._is_unique(sampled, at, boundaries.predicates)]
        singles = [(at,) for (at,) in singles if (sampled.name, sampled.columns[at].name) not in may_repeat]
        # Such as a first and a last name, or the two ends of a friendship.
        naming = [at for at in self.read if sampled.domains[at].shape == "text" and not sampled.domains[at].is_fixed]
        paired = sorted(self.referring | set(naming if len(sampled.rows) >= _ROWS_TO_SHOW_A_PAIR else ()))
        pairs = itertools.combinations([at for at in paired if (at,) not in singles], 2)
        has_own_id = any(not self.referring & set(key) for key in sampled.declared_keys)
        is_evident = len(sampled.rows) >= _ROWS_TO_SHOW_A_PAIR or not has_own_id
        keys = [*sampled.declared_keys, *singles, *(pair for pair in pairs if is_evident and sampled.is_unique(pair))]
        keys += [link.targets for link in sample.links if link.parent is sampled]
        whole_row = tuple(range(len(sampled.columns)))
        if not keys and sampled.is_unique(whole_row):
            keys = [whole_row]
        self.keys: list[Columns] = list(dict.fromkeys(keys))
        self.identifying = {at for key in sampled.declared_keys[:1] for at in key if len(key) == 1}
        self.identifying |= {
            link.targets[0] for link in sample.links if link.parent is sampled and len(link.targets) == 1
        }
        self.varied = [at for at in self.read if at not in self.identifying | self.referring]
        self.untested = [
            at for at in self.varied if (sampled.name, sampled.columns[at].name) not in boundaries.predicates.tested
        ]
        # A made-up text would not pass or fail the solution's test as a real one does, so an added row may take that.
        tested = {
            place
            for test in boundaries.predicates.tests
            if not (test.kind == "equal" and test.is_plain)
            for place in test.places
        }
        texts = [at for at in self.varied if sampled.domains[at].shape == "text"]
        self.lent: dict[Columns, set[Cell]] = {
            (at,): boundaries.named.get(place, set())
            for at in texts
            if (place := (sampled.name, sampled.columns[at].name)) in tested
        }
        self.once = {
            sampled.positions[name]: values
            for (table, name), values in boundaries.once.items()
            if table == sampled.name
        }
        self.found = [row for other, row in boundaries.found if other is sampled]
        self.unmet = {at: _unmet_partners(sampled, at, sample, boundaries.predicates) for at in self.varied}

    def _is_unique(self, sampled: TableSample, at: int, predicates: Predicates) -> bool:
        """A few rows often differ by chance. Then it takes a column that is meant to tell rows apart."""
        column, is_distinct = sampled.columns[at], sampled.domains[at].is_unique
        if len(sampled.rows) >= ENOUGH_TO_BE_UNIQUE or (at,) in sampled.declared_keys or not is_distinct:
            return is_distinct
        is_counted = (sampled.name, column.name) in predicates.grouped and predicates.tables == [sampled.name]
        is_own_key = not sampled.declared_keys and column.name.lower().endswith("id")
        return (is_own_key or bool(_NAMING.search(column.name))) and not (is_counted or at in self.referring)
