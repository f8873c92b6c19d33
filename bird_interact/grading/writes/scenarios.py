"""Short, seeded stories for triggers, exclusions and routines. Each starts from the twin, and is undone. No I/O here.

For a trigger that refuses a sixth open order, one might be:

    UPDATE orders SET status = 'shipped'        its setting
    INSERT a copy of the third order            seven times over
    INSERT a copy of that, but 'open'
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random

from bird_interact.core.schema import Catalog, Column, Routine, Table
from bird_interact.grading.writes.checked_domains import casts
from bird_interact.grading.writes.filling import with_what_it_uses
from bird_interact.grading.writes.ladders import Ladders, declared_rules, imitated_tables
from bird_interact.grading.writes.matching import Change, Match, is_an_exclusion
from bird_interact.grading.writes.probes import Pair, Probe
from bird_interact.grading.writes.row_writes import RowWrites
from bird_interact.grading.writes.sample_calls import SampleCalls
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.grading.writes.themes import Palette, Theme, has_classes
from bird_interact.grading.writes.trigger_events import CHANGING, TriggerEvents, span_of
from bird_interact.profiling.domains import Domain
from bird_interact.sql.lexer import mentions, words
from bird_interact.sql.stubs import events_of

_MOST_STEPS = 600
_MOST_ROW_VISITS = 60_000  # steps times rows, as a step may read or write them all
_MOST_SET_COLUMNS = 4
_RANKING = ("limit", "fetch", "order", "rank", "dense_rank", "row_number")


@dataclass(frozen=True)
class Scenario:
    setting: tuple[Probe, ...]  # the solution has nothing to say on these. Where they act unlike, it does not count
    events: tuple[Probe, ...]


def watched_tables(change: Change, found: Match) -> list[tuple[Table, Table]]:
    return [pair for pair in found.tables if change.triggers_changed(pair[0])]


def handled_events(change: Change, table: Table) -> list[str]:
    return sorted({kind for item in change.triggers_changed(table) for kind in events_of(item.text)})


def called_routines(found: Match) -> list[tuple[Routine, Routine]]:
    return [pair for pair in found.routines if not pair[0].is_for_triggers]


def _code(catalog: Catalog, tables: list[Table], routines: list[Routine]) -> str:
    rules = [item for item in catalog.definitions if any(map(item.is_on, tables))]
    triggers = [item for item in rules if item.kind in ("trigger", "rule") or is_an_exclusion(item)]
    bodies = "\n".join(routine.definition for routine in routines)
    code = with_what_it_uses(catalog, "\n".join([*(item.text for item in triggers), bodies]))
    return "\n".join([*(table.name for table in tables), code])


def _finds_the_row_by(code: str, column: Column) -> bool:
    name = re.escape(column.name)
    return (
        re.search(rf"\bwhere\b[^;]{{0,200}}\b{name}\W{{0,9}}=\W{{0,9}}old\W+{name}\b", code, re.IGNORECASE) is not None
    )


class Scenarios:
    def __init__(self, values: SampleValues, change: Change, found: Match, may_set_up: bool) -> None:
        """Without `may_set_up`, they have no other writes than those that the solution acts on."""
        self._values, self._change, self._found = values, change, found
        self._declared = [pair for pair in found.tables if change.adds_an_exclusion(pair[0])]
        self._declared += imitated_tables(change, found)
        self.watched = list(dict.fromkeys(watched_tables(change, found) + self._declared))
        self._called = called_routines(found)
        self.code, self.own_code = (
            _code(catalog, [pair[side] for pair in self.watched], [pair[side] for pair in self._called])
            for side, catalog in enumerate((change.end, found.catalog))
        )
        self.code += "".join(f"\n{text}" for mine, _ in self._declared for text in declared_rules(change, mine))
        self._palette, self._calls = Palette(values, self.code, self.own_code), SampleCalls(values)
        self._chance = Random(values.draft.twin.digest)
        self._may_set_up = may_set_up

    def drawn(self) -> list[Scenario]:
        chance, found = self._chance, dict[Scenario, None]()
        steps = min(_MOST_STEPS, _MOST_ROW_VISITS // (len(self._values.draft.rows) or 1))
        tables = [each for pair in self.watched if (each := self._events(*pair))]
        while steps > 0 and (tables or self._called):
            theme = Theme(self._palette, chance)
            setting = list(self._setting(theme))
            if self._called and (not tables or chance.random() < 0.5):
                pairs = chance.choices(self._called, k=chance.randint(1, 4))
                events = [self._calls.with_theme(*pair, theme) for pair in pairs]
            else:
                more, events = chance.choice(tables).draw(theme, self._may_set_up)
                setting += more
            found[Scenario(tuple(setting), tuple(events))] = None
            steps -= len(setting) + len(events) or 1
        ladders = [
            *Ladders(self._values, self._change, self._found).probes(),
            *casts(self._values, self._change, self._found),
        ]
        return [Scenario((), (probe,)) for probe in ladders] + [scenario for scenario in found if scenario.events]

    def _rows(self, mine: Table, theirs: Table) -> RowWrites:
        return RowWrites(self._values, self._change, mine, theirs, self._found.columns[mine.sql_name])

    def _events(self, mine: Table, theirs: Table) -> TriggerEvents | None:
        kinds, rows = handled_events(self._change, mine), self._rows(mine, theirs)
        kinds = sorted({*kinds, "insert", "update"}) if (mine, theirs) in self._declared else kinds
        return TriggerEvents(rows, kinds, self._palette, self._chance) if kinds and rows.given else None

    @cached_property
    def _settable(self) -> list[tuple[RowWrites, Pair, Domain]]:
        """The stored columns that the solution reads. If the answer goes by others too, only those that both read."""
        shared: list[tuple[RowWrites, Pair, Domain]] = []
        unshared, has_own_columns = shared.copy(), False
        ranks = not words(f"{self.code} {self.own_code}").isdisjoint(_RANKING)  # equal values would be ties
        for mine, other in self._found.tables:
            if not (sampled := self._values.sampled(mine)):
                continue
            rows = self._rows(mine, other)
            keys = {sampled.columns[at].name for at in self._values.sample.key_columns(sampled)} | rows.keys
            span = span_of(rows, self._palette)
            for pair in (pair for pair in rows.given if pair[0].name not in keys):
                ours, theirs = (
                    mentions(code, mine.name) and mentions(code, pair[0].name) for code in (self.code, self.own_code)
                )
                domain = self._values.domain(mine, pair[0])
                # The answer may not take it for a key.
                ours |= theirs and _finds_the_row_by(self.own_code, pair[1])
                has_own_columns |= theirs and not ours
                if ours and domain and pair not in span and (has_classes(domain) or not ranks):
                    (shared if theirs else unshared).append((rows, pair, domain))
        return shared if has_own_columns else shared + unshared

    def _setting(self, theme: Theme) -> Iterator[Probe]:
        """Some columns get one value in all their rows."""
        share = self._chance.choice((0, 0.4, 0.8)) if self._may_set_up else 0
        for rows, pair, domain in self._chance.sample(self._settable, min(len(self._settable), _MOST_SET_COLUMNS)):
            if self._chance.random() >= share:
                continue
            if domain.has_nulls and self._chance.random() < 0.2:
                yield rows.update({pair: None}, None, "{column} IS NOT NULL")
            elif (cell := theme.stored(pair[0], domain)) is not None:
                yield rows.update({pair: cell}, None, CHANGING)
