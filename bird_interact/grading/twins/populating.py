"""Keeping real rows and adding new ones, so that every rule of the real data still holds.

Asked for a stay with `nights = 4` whose guest has `tier = 'gold'`, it adds these `RelatedRows`:

    INSERT INTO guests VALUES (31, 'gold');          -- a real row, with a new key and that value
    INSERT INTO stays VALUES (46, 31, 4, 49, 196);   -- the total is still nights * rate
    INSERT INTO passports VALUES (31, 7);            -- as every real guest has one
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from random import Random

from bird_interact.core.twin import Cell, StoredRow
from bird_interact.grading.twins.boundary_values import BoundaryValues, WantedValues, varied_document
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.twins.gaps import keep_gaps
from bird_interact.grading.twins.table_rules import Rules
from bird_interact.profiling.domains import day_of, same
from bird_interact.profiling.sampling import closed_rows, stored_as
from bird_interact.profiling.table_sample import (
    Columns,
    Inclusion,
    Key,
    Link,
    Sample,
    TableSample,
    Total,
    is_in_order,
    key_of,
)
from bird_interact.sql.lineage import ColumnRef

_ATTEMPTS = 6
_MOST_ATTEMPTS = 6_000  # for a whole draft
_DEEPEST = 12
_PALETTE = 4
_COMPLETIONS = 6  # a partner may need partners of its own
_FEWEST_DAYS_BACK, _MOST_DAYS_BACK = 400, 700
_OF_A_CALENDAR = {"recursive", "generate_series", "values"}


@dataclass
class RelatedRows:
    """Rows that belong together, one from each table, and the values that they should have."""

    wanted: WantedValues = field(default_factory=dict)
    exact: frozenset[ColumnRef] = frozenset()  # a value that is taken means the very row that has it
    rows: dict[TableSample, Row] = field(default_factory=dict)
    is_apart: bool = False  # it shares no row with other groups, if it can help it
    anchors: frozenset[TableSample] | None = None  # of one of a group's rows: the tables whose row all of them share
    _by_table: dict[TableSample, dict[int, Cell]] = field(default_factory=dict, init=False)

    def of(self, sampled: TableSample) -> dict[int, Cell]:
        if sampled not in self._by_table:
            own = [(name, cell) for (table, name), cell in self.wanted.items() if table == sampled.name]
            self._by_table[sampled] = {sampled.positions[name]: cell for name, cell in own}
        return self._by_table[sampled]


def _make_up(total: Total, sampled: TableSample, cells: list[Cell], free: list[int]) -> None:
    """Change these of its parts, so that they give the total that the row has."""
    free.sort(key=lambda at: (not sampled.domains[at].is_fixed, sampled.domains[at].numbers[-1]))
    if not free or sampled.domains[moved := free[-1]].is_fixed:
        return
    [steady] = set(total.parts) - {moved}
    domain, other_domain = sampled.domains[moved], sampled.domains[steady]
    whole = sampled.domains[total.whole].number(cells[total.whole])
    least = other_domain.numbers[0]  # such as one piece, or no tax: then any total can be made up
    for other in (other_domain.number(cells[steady]), least)[: len(free)]:
        if whole is not None and other is not None and (other or not total.is_product):
            part = whole / other if total.is_product else whole - other
            if (part > 0 or domain.numbers[0] <= part) and (part % domain.step == 0 or other == least):
                cells[moved], cells[steady] = domain.with_number(part), other_domain.with_number(other)
                return


class Population:
    def __init__(
        self,
        sample: Sample,
        boundaries: BoundaryValues,
        rules: dict[TableSample, Rules],
        chance: Random,
        is_extreme: bool,
    ) -> None:
        self._sample, self._boundaries, self._rules, self._chance = sample, boundaries, rules, chance
        self.is_extreme = is_extreme
        self.rows: dict[TableSample, list[Row]] = {sampled: [] for sampled in sample.tables.values()}
        self._kept: dict[tuple[TableSample, StoredRow], Row] = {}
        self._by_key: dict[tuple[TableSample, Columns], dict[Key, Row]] = defaultdict(dict)
        self._unpaired: list[tuple[Row, Link, RelatedRows]] = []
        self._placed: dict[tuple[TableSample, int, Cell], Row] = {}  # the rows that have a value that occurs once
        self._under_way: set[TableSample] = set()
        self._attempts_left = _MOST_ATTEMPTS
        self._bundles: dict[Row, dict[TableSample, Row]] = {}  # for an added row, those that pair off with it, by table
        self._palettes: dict[ColumnRef, list[Cell]] = {}
        self.broken: list[Row] = []  # they lack a row that they need

    def _index(self, sampled: TableSample, columns: Columns) -> dict[Key, Row]:
        return self._by_key[sampled, columns]

    def _enter(self, sampled: TableSample, cells: StoredRow, is_kept: bool, needs: list[Row]) -> Row:
        row = Row(sampled.name, cells, is_kept, needs)
        self.rows[sampled].append(row)
        for columns in self._rules[sampled].keys:
            self._index(sampled, columns)[key_of(cells, columns)] = row
        for at, values in self._rules[sampled].once.items():
            if same(cells[at]) in values:
                self._placed[sampled, at, same(cells[at])] = row
        return row

    def keep(self, sampled: TableSample, cells: StoredRow) -> Row | None:
        """A real row, with all that it needs. None if some of those were not fetched."""
        if (sampled, cells) in self._kept:
            return self._kept[sampled, cells]
        needed: dict[tuple[TableSample, StoredRow], list[tuple[TableSample, StoredRow]]] = {(sampled, cells): []}
        queue = [(sampled, cells)]
        for table, row in queue:  # which grows
            if (table, row) in self._boundaries.excluded or self._clashes(table, row):
                return None
            for columns, other, targets in self._rules[table].ties:
                if None in (key := key_of(row, columns)):
                    continue
                if not self._sample.knows(other, targets, key):
                    return None
                if relative := self._sample.row(other, targets, key):
                    needed[table, row].append((other, relative))
                    if (other, relative) not in needed and (other, relative) not in self._kept:
                        needed[other, relative] = []
                        queue.append((other, relative))
        for table, row in queue:
            self._kept[table, row] = self._enter(table, row, True, [])
        for entry, relatives in needed.items():
            self._kept[entry].needs = [self._kept[relative] for relative in relatives]
        return self._kept[sampled, cells]

    def _clashes(self, sampled: TableSample, cells: StoredRow) -> bool:
        """An added row may have borrowed a real value for a column that must be unique."""
        borrowed = [key for key in self._rules[sampled].keys if self._may_borrow(sampled, key, cells)]
        return any(key_of(cells, columns) in self._index(sampled, columns) for columns in borrowed)

    def _may_borrow(self, sampled: TableSample, columns: Columns, cells: Sequence[Cell]) -> bool:
        named = self._rules[sampled].lent.get(columns)
        return sampled.domains[columns[-1]].has_own_syntax or (
            named is not None and same(cells[columns[0]]) not in named
        )

    def take(self, draft: Draft) -> None:
        """Start from the rows of a draft, which stays as it is."""
        copies = {row: self._enter(self._sample.tables[row.table], row.cells, row.is_kept, []) for row in draft.rows}
        for row, copy in copies.items():
            copy.needs, copy.is_pinned = [copies[other] for other in row.needs], row.is_pinned
            if row.is_kept:
                self._kept[self._sample.tables[row.table], row.cells] = copy

    def keep_any(self, sampled: TableSample) -> Row | None:
        if not sampled.rows:
            return None
        return self.keep(sampled, self._chance.choice(sampled.rows)) or self.keep(
            sampled, self._chance.choice(closed_rows(sampled))
        )

    def row_in(self, sampled: TableSample, related: RelatedRows) -> Row | None:
        """The group's row in this table, with all that it needs."""
        return related.rows.get(sampled) or self._row_for(sampled, related, 0)

    def pair_up(self) -> None:
        """Give each added row the rows that every real one has in other tables."""
        while self._unpaired:
            row, link, related = self._unpaired.pop()
            key = key_of(row.cells, link.targets)
            bundle = self._bundles[row]
            child = self._index(link.child, link.columns).get(key) or self._add(link.child, related, 0, bundle)
            if child:
                row.needs.append(child)
            else:
                self.broken.append(row)

    def complete(self, inclusions: Sequence[Inclusion]) -> None:
        """Give each row a partner wherever every real row has one."""
        done: set[tuple[Row, Inclusion]] = set()
        for _ in range(_COMPLETIONS):
            self.pair_up()
            for inclusion in inclusions:
                table, columns, other, targets = inclusion
                partners = {key_of(row.cells, targets): row for row in reversed(self.rows[other])}
                for row in [row for row in self.rows[table] if (row, inclusion) not in done]:
                    done.add((row, inclusion))
                    if None in (key := key_of(row.cells, columns)):
                        continue
                    partner = partners.get(key) or self._partner(other, targets, key)
                    if partner and key_of(partner.cells, targets) == key:
                        row.needs.append(partners.setdefault(key, partner))
                    else:
                        self.broken.append(row)
        self.pair_up()

    def _partner(self, sampled: TableSample, columns: Columns, key: Key) -> Row | None:
        real = self._sample.row(sampled, columns, key)
        if real and (kept := self.keep(sampled, real)):
            return kept
        cells = zip(columns, key, strict=True)
        wanted = {(sampled.name, sampled.columns[at].name): stored_as(sampled, at, cell) for at, cell in cells}
        return self._add(sampled, RelatedRows(wanted, frozenset(wanted)), 1, {})

    def _holder(self, sampled: TableSample, at: int, cell: Cell) -> Row | None:
        """The one row that may have this value, if there is such a row."""
        rules, key = self._rules[sampled], (same(cell),)
        if (at,) not in rules.keys:
            return self._placed.get((sampled, at, key[0]))
        if row := self._index(sampled, (at,)).get(key):
            return row
        real = self._real(sampled, (at,), key)
        return self.keep(sampled, real) if real else None

    def _real(self, sampled: TableSample, columns: Columns, key: Key) -> StoredRow | None:
        if (row := self._sample.row(sampled, columns, key)) or sampled.is_whole:
            return row
        return next((row for row in self._rules[sampled].found if key_of(row, columns) == key), None)

    def _row_for(self, sampled: TableSample, related: RelatedRows, depth: int) -> Row | None:
        wanted, rules = related.of(sampled), self._rules[sampled]
        for at, cell in wanted.items():
            place = sampled.name, sampled.columns[at].name
            is_meant = place in related.exact or same(cell) in self._boundaries.named.get(place, ())
            is_enough = (
                len(wanted) == 1 and not related.is_apart and (at in rules.identifying or self._chance.random() < 0.4)
            )
            if cell is not None and (is_meant or is_enough) and (row := self._holder(sampled, at, cell)):
                return related.rows.setdefault(sampled, row)
        partners = [link.parent for link in rules.links if link.is_pairing] + [link.child for link in rules.pairings]
        bundles = [self._bundles.get(related.rows[other], {}) for other in partners if other in related.rows]
        bundle = next((bundle for bundle in bundles if bundle and sampled not in bundle), {})
        row = self._add(sampled, related, depth, bundle) or (
            self.keep_any(sampled) if depth or sampled.name in self._boundaries.numbered else None
        )
        if row is None:
            return None
        return related.rows.setdefault(sampled, row)

    def _fits(self, row: Row, related: RelatedRows, depth: int = 0) -> bool:
        if any(same(row.cells[at]) != same(cell) for at, cell in related.of(self._sample.tables[row.table]).items()):
            return False
        return depth > 2 or all(
            self._fits(other, related, depth + 1) for other in row.needs if other.table != row.table
        )

    def _parent(self, link: Link, related: RelatedRows, depth: int, wants_new: bool) -> Row | None:
        chance, parent = self._chance, link.parent
        if parent in related.rows and not wants_new:
            return related.rows[parent]
        there = self.rows[parent]
        if there and (depth > _DEEPEST // 2 or (not (wants_new or related.is_apart) and chance.random() < 0.7)):
            # The product leans towards the first rows, so that some parents have many children and some none.
            picks = (there[int(len(there) * chance.random() * chance.random())] for _ in range(8))
            if row := next((row for row in picks if self._fits(row, related)), None):
                return related.rows.setdefault(parent, row)
        is_wanted = parent.name in self._boundaries.predicates.tables or related.of(parent)
        if not (wants_new or is_wanted) or depth > _DEEPEST // 2:
            return self.keep_any(parent) or (self._add(parent, related, depth + 1, {}) if depth < _DEEPEST else None)
        related.rows.pop(parent, None)
        return self._row_for(parent, related, depth + 1)

    def _parents(
        self, sampled: TableSample, related: RelatedRows, depth: int, bundle: dict[TableSample, Row], attempt: int
    ) -> dict[Link, Row | None]:
        chance, wanted = self._chance, related.of(sampled)
        parents: dict[Link, Row | None] = {
            link: bundle.get(link.parent) or self._add(link.parent, related, depth + 1, bundle)
            for link in self._rules[sampled].links
            if link.is_pairing
        }
        links = [link for link in self._rules[sampled].links if not link.is_pairing]
        for link in chance.sample(links, len(links)):
            is_optional = any(sampled.domains[at].has_nulls for at in link.columns)
            is_second = any(other.parent is link.parent for other in parents)
            shared = RelatedRows() if is_second or (attempt > 1 and chance.random() < 0.5) else related
            wants_new = link.columns in self._rules[sampled].keys and (attempt > 0 or link.parent not in related.rows)
            is_anchor = link.parent in (related.anchors or ()) and not is_second
            if related.anchors is not None:  # of a unique pair, the group has one half, so the other must be new
                is_a_half = any(len(key) > 1 and set(link.columns) < set(key) for key in self._rules[sampled].keys)
                shared, wants_new = (related, False) if is_anchor else (shared, wants_new or is_a_half)
            if len(link.columns) == 1 and link.columns[0] in wanted:
                parents[link] = self._wanted_parent(link, wanted[link.columns[0]], related, depth)
            elif is_optional and not related.of(link.parent) and (link.parent is sampled or depth > 3 or attempt == 0):
                is_absent = chance.random() < 0.15 or not sampled.domains[link.columns[0]].seen or depth > 3
                there = self.rows[sampled]
                if link.parent is sampled:
                    parents[link] = chance.choice(there) if there and not is_absent else None
                else:
                    parents[link] = None if is_absent else self._parent(link, shared, depth, wants_new)
            elif link.parent is sampled:
                parents[link] = chance.choice(self.rows[sampled]) if self.rows[sampled] else self.keep_any(sampled)
            else:
                parents[link] = self._parent(link, shared, depth, wants_new or (attempt > 3 and not is_anchor))
        return parents

    def _wanted_parent(self, link: Link, cell: Cell, related: RelatedRows, depth: int) -> Row | None:
        if cell is None:
            return None
        parent, target = link.parent, link.targets[0]
        place, own = (
            (parent.name, parent.columns[target].name),
            (link.child.name, link.child.columns[link.columns[0]].name),
        )
        if row := self._holder(parent, target, cell):
            related.rows.setdefault(parent, row)
            return row
        if same(cell) not in self._boundaries.named.get(own, ()):
            return self._parent(link, related, depth, False)
        return self._add(parent, RelatedRows(related.wanted | {place: stored_as(parent, target, cell)}), depth + 1, {})

    def _add(
        self, sampled: TableSample, related: RelatedRows, depth: int, bundle: dict[TableSample, Row]
    ) -> Row | None:
        rules = self._rules[sampled]
        if (
            sampled in self._under_way or sampled.name in self._boundaries.numbered
        ):  # the first: references run in a circle
            return None
        for attempt in range(_ATTEMPTS if depth < 3 else 2):
            self._attempts_left -= 1
            if self._attempts_left < 0:
                return None
            self._under_way.add(sampled)
            parents = self._parents(sampled, related, depth, bundle, attempt)
            self._under_way.remove(sampled)
            cells = self._cells(sampled, related, attempt)
            for link, parent in parents.items():
                for at, target in zip(link.columns, link.targets, strict=True):
                    cells[at] = stored_as(sampled, at, parent.cells[target]) if parent else None
            if self._settle(sampled, cells, parents, related):
                row = self._enter(sampled, tuple(cells), False, [parent for parent in parents.values() if parent])
                bundle[sampled], self._bundles[row] = row, bundle
                related.rows.setdefault(sampled, row)
                self._unpaired += [(row, link, related) for link in rules.pairings]
                return row
        return None

    def _cells(self, sampled: TableSample, related: RelatedRows, attempt: int) -> list[Cell]:
        """A real row, with other values in the columns that the solution reads."""
        chance, rules = self._chance, self._rules[sampled]
        cells = (
            list(chance.choice(sampled.rows)) if sampled.rows else [domain.drawn(chance) for domain in sampled.domains]
        )
        # `IS NULL` on a joined column asks for rows without a partner. Some must have one.
        wanted = dict(related.of(sampled))
        for at in [at for at in wanted if rules.unmet.get(at)]:
            place = sampled.name, sampled.columns[at].name
            if place not in related.exact and place not in self._boundaries.named:
                del wanted[at]
        varied = [at for at in rules.varied if at not in wanted and attempt < 3 and chance.random() < 0.85]
        changes = {at: self._on_any_day(sampled, at, self._value(sampled, at)) for at in varied} | wanted
        for at, cell in changes.items():
            cells[at] = cell
        for at in changes:
            if (followers := sampled.followers.get(at)) and (like := sampled.by((at,)).get((same(cells[at]),))):
                for follower in followers:
                    cells[follower] = like[follower]
        return cells

    @cached_property
    def _calendar_days(self) -> list[date]:
        predicates = self._boundaries.predicates
        if predicates.words.isdisjoint(_OF_A_CALENDAR):
            return []
        tested = {constant for test in predicates.tests for constant in test.constants}
        return [day for text in predicates.texts if text not in tested and (day := day_of(text))]

    def _on_any_day(self, sampled: TableSample, at: int, cell: Cell) -> Cell:
        """For a column without a known test: a day that the solution names, as its calendar's first, or another year.

        Real days may all be of one year or month, and an answer could then take that for granted.
        """
        day, domain, chance = day_of(cell), sampled.domains[at], self._chance
        if not (day and at in self._rules[sampled].untested and day.toordinal() > _MOST_DAYS_BACK):
            return cell
        if self._calendar_days and chance.random() < 0.5:
            return domain.with_day(chance.choice(self._calendar_days), cell)
        back = timedelta(chance.randint(_FEWEST_DAYS_BACK, _MOST_DAYS_BACK))
        return domain.with_day(day - back, cell) if chance.random() < 0.4 else cell

    def _value(self, sampled: TableSample, at: int) -> Cell:
        chance, domain, predicates = self._chance, sampled.domains[at], self._boundaries.predicates
        place = sampled.name, domain.column.name
        if domain.has_nulls and chance.random() < 0.12:
            return None
        if domain.shape == "json":
            return varied_document(domain, predicates.words, predicates.numbers, chance)
        keys = [row.cells[key] for other, key in self._rules[sampled].unmet[at] for row in self.rows[other]]
        if keys and chance.random() < 0.7:
            return stored_as(sampled, at, chance.choice(keys))
        is_joined = any(place in pair for pair in predicates.joins)
        if (at,) in self._rules[sampled].keys or not (
            place in predicates.grouped or is_joined or chance.random() < 0.25
        ):
            if sampled.followers.get(at):
                return chance.choice(domain.seen)
            return domain.extreme(chance) if self.is_extreme and chance.random() < 0.35 else domain.drawn(chance)
        # A few values for many rows make groups, repeats and matches.
        if place not in self._palettes:
            partners = [self._palettes.get(other, []) for pair in predicates.joins if place in pair for other in pair]
            shared = [cell for palette in partners for cell in palette if (same(cell),) in sampled.by((at,))]
            size = min(len(domain.seen), _PALETTE + min(predicates.cut, 200))
            self._palettes[place] = shared[:_PALETTE] + chance.sample(domain.seen, size)
        return chance.choice(self._palettes[place] or [None])

    def _is_taken(self, sampled: TableSample, columns: Columns, cells: list[Cell]) -> bool:
        """By a row here, or by a real one: a new row under an old key would be that row with other facts."""
        key = key_of(cells, columns)
        if None in key or key in self._index(sampled, columns):
            return None not in key
        return not self._may_borrow(sampled, columns, cells) and self._real(sampled, columns, key) is not None

    def _settle(
        self, sampled: TableSample, cells: list[Cell], parents: dict[Link, Row | None], related: RelatedRows
    ) -> bool:
        """Change what must change for the row to keep its table's rules. Returns whether it does."""
        chance, rules = self._chance, self._rules[sampled]
        for at, values in rules.once.items():
            if (sampled, at, same(cells[at])) in self._placed and at not in rules.referring:
                others = [cell for cell in sampled.domains[at].seen[:50] if same(cell) not in values]
                cells[at] = chance.choice(others or [None])
        wanted = related.of(sampled)
        if not keep_gaps(sampled, rules, cells, wanted, chance):
            return False
        parents |= {link: None for link in parents if None in key_of(cells, link.columns)}
        for first, last in sampled.spans * 2:
            is_too_short = (first, last) in rules.long_spans and cells[first] == cells[last] is not None
            if is_in_order(cells, first, last) and not is_too_short:
                continue
            steady, moved, days = (first, last, 1) if first in wanted or last not in wanted else (last, first, -1)
            if (is_too_short or moved not in wanted) and (day := day_of(cells[steady])) and 1 < day.year < 9999:
                day += timedelta(days * chance.randint(1, 9))
                cells[moved] = sampled.domains[moved].with_day(day, cells[moved])
            else:
                cells[first], cells[last] = cells[last], cells[first]
        for columns in rules.keys:
            free = [at for at in columns if at not in rules.referring and not sampled.domains[at].is_fixed]
            free.sort(key=lambda at: at not in wanted)  # the last is changed
            is_unseen_key = columns in sampled.declared_keys and not sampled.is_whole and bool(free)
            is_unseen_key = is_unseen_key and (free[-1] not in wanted or free[-1] in rules.identifying)
            if free and (
                self._is_taken(sampled, columns, cells)
                or (is_unseen_key and self._may_be_real(sampled, free[-1], cells, related))
            ):
                self._renew(sampled, columns, free[-1], cells)
        for total in sampled.totals:
            if total.whole in wanted:
                _make_up(total, sampled, cells, [at for at in total.parts if at not in {*wanted, *rules.referring}])
            left, right = (sampled.domains[at].number(cells[at]) for at in total.parts)
            if left is not None and right is not None:
                cells[total.whole] = sampled.domains[total.whole].with_number(total.of(left, right))
        return self._is_sound(sampled, cells, parents)

    def _may_be_real(self, sampled: TableSample, at: int, cells: list[Cell], related: RelatedRows) -> bool:
        """Whether a key that was not asked for may be that of a row outside the sample."""
        place, domain = (sampled.name, sampled.columns[at].name), sampled.domains[at]
        is_new = domain.largest is not None and (domain.number(cells[at]) or 0) > domain.largest
        return not (is_new or place in related.exact or same(cells[at]) in self._boundaries.named.get(place, ()))

    def _renew(self, sampled: TableSample, columns: Columns, at: int, cells: list[Cell]) -> None:
        def is_taken(cell: Cell) -> bool:
            cells[at] = cell
            return same(cell) in self._rules[sampled].once.get(at, ()) or self._is_taken(sampled, columns, cells)

        domain, like = sampled.domains[at], cells[at]
        if len(columns) > 1 and any(not is_taken(self._chance.choice(domain.seen)) for _ in range(4)):
            return
        cells[at] = domain.fresh(like, is_taken, self._chance, at in self._rules[sampled].identifying) or like

    def _is_sound(self, sampled: TableSample, cells: list[Cell], parents: dict[Link, Row | None]) -> bool:
        rules = self._rules[sampled]
        if None in cells and any(cell is None and not sampled.domains[at].has_nulls for at, cell in enumerate(cells)):
            return False
        for columns in rules.keys:
            may_repeat = sampled.domains[columns[-1]].has_own_syntax and not sampled.is_constrained(columns)
            if not may_repeat and self._is_taken(sampled, columns, cells):  # its real values may have run out
                return False
        if any((sampled, at, same(cells[at])) in self._placed for at in rules.once):
            return False
        found = [(link, parent) for link, parent in parents.items() if parent]
        if any(key_of(cells, link.columns) != key_of(parent.cells, link.targets) for link, parent in found):
            return False  # two references share a column
        for (link, parent), (other, other_parent) in itertools.combinations(found, 2):
            if parent is other_parent and not any(
                key_of(row, link.columns) == key_of(row, other.columns) for row in sampled.rows
            ):
                return False  # nobody is their own friend
        return all(is_in_order(cells, *span) for span in sampled.spans)
