"""Choosing the probes for a twin, and making the inserts into the tables that it has. No I/O here."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Catalog, Column, Table
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.writes.filling import Filler
from bird_interact.grading.writes.fitting import Fits
from bird_interact.grading.writes.ladders import ruled_tables
from bird_interact.grading.writes.matching import RULES, Change, Match, code_of, key
from bird_interact.grading.writes.odd_updates import OddUpdates
from bird_interact.grading.writes.probes import (
    Probe,
    ProbeKind,
    is_a_guard,
    tries_rules,
    valued_pairs,
    without_messages,
    written_by,
)
from bird_interact.grading.writes.row_writes import RowWrites
from bird_interact.grading.writes.sample_calls import SampleCalls
from bird_interact.grading.writes.sample_inserts import SampleInserts
from bird_interact.grading.writes.sample_updates import SampleUpdates
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.grading.writes.scenarios import Scenarios, called_routines, handled_events, watched_tables
from bird_interact.grading.writes.searching import Search
from bird_interact.grading.writes.trigger_writes import TriggerWrites
from bird_interact.profiling.table_sample import Sample
from bird_interact.sql.bodies import with_open_bodies
from bird_interact.sql.lexer import first_word, mentions, renamed, split, without_comments, words
from bird_interact.sql.rows import insert

_DERIVES_A_TABLE = re.compile(r"create\s+(table|materialized)\b.*\bselect\b", re.IGNORECASE | re.DOTALL)
_READS_A_TABLE = re.compile(r"(?<!distinct )\bfrom\b(?! *new\.)", re.IGNORECASE)
_WITHHELD, _TOGETHER = 8, 3  # of those, so many go in by one statement
_LARGEST_GROUPS, _SMALLEST_GROUP = 3, 4


def _filling_the_largest_groups(rows: list[Row]) -> list[Row]:
    """The last child of each parent that has many. A limit on their number shows when that one goes in."""
    children = Counter(parent for row in rows for parent in row.needs)
    last = {parent: row for row in rows for parent in row.needs}
    return [last[parent] for parent, count in children.most_common(_LARGEST_GROUPS) if count >= _SMALLEST_GROUP]


def _fills_rows(statement: str) -> bool:
    return _DERIVES_A_TABLE.match(statement) is not None or first_word(statement) in ("insert", "update", "with")


class Prober:
    def __init__(
        self,
        draft: Draft,
        sample: Sample,
        catalog: Catalog,
        dialect: Dialect,
        solution: str,
        request: str,
        change: Change,
        history: Sequence[str],
    ) -> None:
        # What it changed may show only in older code that rests on that.
        older = [
            item.text
            for table in change.end.tables
            for item in change.rules_changed(table)
            if item.kind == "trigger" and item not in change.added + change.removed
        ]
        older += [
            each.definition
            for each in change.end.routines
            if each not in change.new_code and change.rests_on_a_change(each.definition)
        ]
        # A rule that it drops must be gone, and one that phase 1 made on such a table must still hold.
        ruled = [table for table in change.end.tables if change.rules_changed(table)]
        rules = [
            item for table in ruled for item in change.start.definitions if item.is_on(table) and item.kind in RULES
        ]
        at_stake = [item for item in rules if item in change.removed or item not in catalog.definitions]
        older.append(code_of(change.start, at_stake))
        self._as_written = with_open_bodies(solution, dialect)
        solution = "\n;".join([self._as_written, *older])
        self._values = SampleValues(draft, sample, catalog, dialect, solution, request)
        self._draft, self._dialect, self._solution, self._request = draft, dialect, solution.lower(), request
        self._tables, self._rows = self._values.tables, self._values.rows
        self._change, self._history = change, history

    @cached_property
    def _keeps_in_step(self) -> bool:
        """Its code writes to a table that the task has filled, as with totals. Other writes would put them out."""
        catalog, dialect = self._change.end, self._dialect
        triggers = [item for table in catalog.tables for item in self._change.triggers_changed(table)]
        stepwise = [routine for routine in self._change.new_code if routine.argument_types]  # others start afresh
        code = "\n".join([code_of(catalog, triggers), *(routine.definition for routine in stepwise)])
        kept = [table for table in catalog.tables if written_by(code, table)]
        texts = (without_comments(sql, dialect) for sql in (*self._history, self._as_written))
        fillings = (statement for sql in texts for statement in split(sql, dialect) if _fills_rows(statement))
        return any(mentions(statement, table.name) for statement in fillings for table in kept)

    def _is_unhandled(self, probe: Probe, watched: list[tuple[Table, Table]]) -> bool:
        """A write to a table with triggers, which none of them is for."""
        verbs = ((verb, mine) for mine, _ in watched for verb in written_by(probe.solution, mine)[:1])
        return any(verb not in handled_events(self._change, mine) for verb, mine in verbs)

    def guarded_rows(self) -> dict[Row, str]:
        """The added rows that a new trigger may refuse for their own values, each with its insert."""
        change, found = self._change, {}
        for table in (table for table in change.end.tables if "insert" in handled_events(change, table)):
            code = code_of(change.end, change.triggers_changed(table))
            if is_a_guard(code, change.end) and not _READS_A_TABLE.search(without_messages(code)):
                name = self._tables.get(table.name, table).sql_name
                for row in (row for row in self._rows.get(name, ()) if not row.is_kept):
                    found[row] = insert(table.sql_name, self._draft.columns[name], [row.cells], self._dialect)
        return found

    def start(self, at_fault: Iterable[Row]) -> Draft:
        """The twin without a few added rows of the tables that the solution redefines. They are inserted afterwards.

        So are those `at_fault`, as an answer may take it that none is there, and use a check for a trigger.
        """
        solution = self._change
        kept = {key(table): table for table in solution.end.tables}
        redefined = {
            table.name
            for table in solution.start.tables
            if key(table) not in kept or solution.redefines(kept[key(table)])
        }
        if self._keeps_in_step:  # a parent may go with its last child, and would come back with a wrong total
            redefined -= {table.name for table in solution.end.tables if solution.triggers_changed(table)}
        withheld = list(at_fault)
        for name in sorted(redefined & self._tables.keys()):
            added = [row for row in self._rows.get(self._tables[name].sql_name, ()) if not row.is_kept]
            withheld += added[1::2][-_WITHHELD:] + _filling_the_largest_groups(added)
        return self._draft.without(withheld)

    def probes(self, start: Draft, match: Match, fits: Mapping[str, Fits]) -> list[Probe]:
        """`fits` are by the name of each table that the real data lacks."""
        called = called_routines(match)
        views = [view for view in self._change.end.tables if view.is_view and self._change.redefines(view)]
        queries = [view.query or view.definition for view in views]
        bodies = [routine.definition for routine, _ in called]
        is_filled_first = bool(self._filling("call", bodies, match, fits))  # or the calls would find nothing
        probes = self._filling("call", bodies + queries, match, fits) if is_filled_first else []
        probes += SampleCalls(self._values).of_all(called)
        changed = [pair for pair in match.tables if pair[0].kind == "table" and pair[0].sql_name in match.redefined]
        changed.sort(key=lambda pair: pair[0].name not in self._tables and len(pair[0].foreign_keys))  # parents first
        probes += self._inserts(start, match)
        if changed and "references" in words(f"{self._as_written} {self._change.changed_text}"):
            # What a key does shows when its parents go.
            parents = [pair for pair in match.tables if pair not in changed and mentions(self._solution, pair[0].name)]
            changed += [pair for pair in parents if pair[0].kind == "table"]
        for mine, theirs in changed:
            columns = valued_pairs(mine, theirs, match.columns[mine.sql_name])
            if table := self._tables.get(mine.name):
                for kind in (SampleUpdates, OddUpdates):
                    probes += kind(self._values, self._change, table, mine, columns, start).probes()
            elif (is_ruled := tries_rules(self._change, self._request, mine)) or self._computes(mine):
                inserts = SampleInserts(self._values).into(mine, theirs, columns, fits.get(mine.name, {}), match)
                probes += [probe for probe in inserts if is_ruled or probe.kind == "write"]
            if not table:  # while its parents are all there
                probes += self._for_triggers(mine, theirs, match)
        watched = watched_tables(self._change, match)
        for pair in (pair for pair in watched if pair[0].name in self._tables or pair not in changed):
            probes += self._for_triggers(*pair, match)
        for pair in watched if "truncate" in words(self._change.changed_text) else ():
            probes += self._emptying(*pair)
        if self._keeps_in_step:  # so that a recount and a running total meet every write while they still agree
            probes.sort(key=lambda probe: probe.kind == "write" and self._is_unhandled(probe, watched))
        probes += [] if is_filled_first else self._filling("write", queries, match, fits)
        # A refresh of ours would do the work of a trigger that is to refresh it.
        triggers = [item for mine, _ in watched for item in self._change.triggers_changed(mine)]
        code = code_of(self._change.end, triggers)
        refreshed = [pair for pair in match.tables if match.is_refreshed(pair[0])]
        refreshed = [pair for pair in refreshed if not ("refresh" in words(code) and mentions(code, pair[0].name))]
        return probes + [
            Probe("write", *(f"REFRESH MATERIALIZED VIEW {view.sql_name}" for view in pair)) for pair in refreshed
        ]

    def search(self, match: Match, fits: Mapping[str, Fits]) -> Search:
        """Its scenarios start once new tables have rows."""
        bodies = [routine.definition for routine, _ in called_routines(match)]
        preparation = self._filling("write", bodies, match, fits)
        for mine, theirs in ruled_tables(self._change, match):
            if mine.kind == "table" and mine.name not in self._tables:
                columns = valued_pairs(mine, theirs, match.columns[mine.sql_name])
                inserts = SampleInserts(self._values).into(mine, theirs, columns, fits.get(mine.name, {}), match)
                preparation += [probe for probe in inserts if probe.kind == "write"]
        scenarios = Scenarios(self._values, self._change, match, not self._keeps_in_step)
        return Search(scenarios, preparation, self._change, match, self._dialect)

    def _computes(self, table: Table) -> bool:
        return bool(self._change.triggers_changed(table)) or any(column.generated for column in table.columns)

    def _for_triggers(self, mine: Table, theirs: Table, match: Match) -> list[Probe]:
        if not self._change.triggers_changed(mine):
            return []
        rows = RowWrites(self._values, self._change, mine, theirs, match.columns[mine.sql_name])
        return TriggerWrites(self._values, self._change, rows).probes()

    def _filling(self, kind: ProbeKind, code: list[str], match: Match, fits: Mapping[str, Fits]) -> list[Probe]:
        """Of the blank tables and columns that this code reads."""
        if not code:
            return []
        filler = Filler(self._change.end, self._dialect, (self._as_written,), "\n;".join(code), self._request)
        return [Probe(kind, sql, renamed(sql, self._dialect, match.renames)) for sql in filler.statements(fits)]

    def _inserts(self, start: Draft, match: Match) -> list[Probe]:
        present, probes = set(start.rows), []
        relations = {
            self._tables[mine.name].sql_name: mine
            for mine, _ in match.tables
            if mine.name in self._tables and not mine.is_index
        }
        for name, rows in self._rows.items():
            if (relation := relations.get(name)) and (missing := [row for row in rows if row not in present]):
                parts = [[row] for row in missing] if relation.sql_name in match.redefined else [missing]
                if len(parts) > 2 * _TOGETHER and self._change.triggers_changed(relation):
                    parts[:_TOGETHER] = [missing[:_TOGETHER]]
                for number, part in enumerate(parts):
                    # Every third leaves a default that the solution speaks of to do its work.
                    given = {
                        column.sql_name
                        for column in relation.columns
                        if not column.generated and not (number % 3 == 1 and self._has_default(column))
                    }
                    kept = [at for at, column in enumerate(self._draft.columns[name]) if column in given]
                    cells = [tuple(row.cells[at] for at in kept) for row in part]
                    sql = insert(
                        relation.sql_name, [self._draft.columns[name][at] for at in kept], cells, self._dialect
                    )
                    probes.append(Probe("write", sql, sql))
        return probes

    def _has_default(self, column: Column) -> bool:
        return "default" in self._solution and mentions(self._solution, column.name)

    def _emptying(self, mine: Table, theirs: Table) -> list[Probe]:
        """Then its rows go back in, or the odd writes would find none."""
        probes = [Probe("write", *(self._dialect.rows.emptying.format(table=t.sql_name) for t in (mine, theirs)))]
        if rows := self._rows.get(mine.sql_name):
            sql = insert(mine.sql_name, self._draft.columns[mine.sql_name], [row.cells for row in rows], self._dialect)
            probes.append(Probe("write", sql, sql))
        return probes
