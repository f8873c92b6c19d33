"""Choosing the probes for a twin, and making the writes to the tables that it has. No I/O here."""

import itertools
import re
from collections.abc import Iterator, Mapping

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Catalog, Column, Definition, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.writes.filling import Filler
from bird_interact.grading.writes.fitting import Fits
from bird_interact.grading.writes.matching import RULES, Change, Match, code_of, key
from bird_interact.grading.writes.probes import MOST_ODD_WRITES, Pair, Probe, tries_rules
from bird_interact.grading.writes.sample_calls import SampleCalls
from bird_interact.grading.writes.sample_inserts import SampleInserts
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.sql.lexer import mentions, renamed, words
from bird_interact.sql.predicates import constants_in
from bird_interact.sql.rows import insert, literal

_WITHHELD, _UPDATES, _DELETES = 8, 24, 3


def _is_a_key(item: Definition) -> bool:
    return not words(f"{item.kind} {item.text}").isdisjoint(("unique", "primary"))


class Prober:
    def __init__(
        self, draft: Draft, catalog: Catalog, dialect: Dialect, solution: str, request: str, change: Change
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
        self._as_written, solution = solution, "\n".join([solution, *older])
        self._values = SampleValues(draft, catalog, dialect, solution, request)
        self._draft, self._dialect, self._solution, self._request = draft, dialect, solution.lower(), request
        self._tables, self._rows = self._values.tables, self._values.rows
        self._change = change
        self._rules = " ".join(item.text for item in change.added + change.removed)

    def start(self) -> Draft:
        """The twin without a few added rows of the tables that the solution redefines. They are inserted afterwards."""
        solution = self._change
        kept = {key(table): table for table in solution.end.tables}
        redefined = {
            table.name
            for table in solution.start.tables
            if key(table) not in kept or solution.redefines(kept[key(table)])
        }
        withheld = []
        for name in sorted(redefined & self._tables.keys()):
            added = [row for row in self._rows.get(self._tables[name].sql_name, ()) if not row.is_kept]
            withheld += added[1::2][-_WITHHELD:]
        return self._draft.without(withheld)

    def probes(self, start: Draft, match: Match, fits: Mapping[str, Fits]) -> list[Probe]:
        """`fits` are by the name of each table that the real data lacks."""
        called = [pair for pair in match.routines if not pair[0].is_for_triggers]
        probes = [probe for pair in called for probe in SampleCalls(self._values).calls(*pair)]
        changed = [pair for pair in match.tables if pair[0].kind == "table" and pair[0].sql_name in match.redefined]
        changed.sort(key=lambda pair: pair[0].name not in self._tables and len(pair[0].foreign_keys))  # parents first
        probes += self._inserts(start, match)
        if changed and "references" in self._solution:  # what a key does shows when its parents go
            parents = [pair for pair in match.tables if pair not in changed and mentions(self._solution, pair[0].name)]
            changed += [pair for pair in parents if pair[0].kind == "table"]
        for mine, theirs in changed:
            pairs = match.columns[mine.sql_name]
            columns = [
                (mine.columns[at], theirs.columns[other]) for at, other in pairs if not mine.columns[at].generated
            ]
            if table := self._tables.get(mine.name):
                probes += self._writes_to_old(table, mine, columns, start)
            elif tries_rules(self._change, self._request, mine):
                probes += SampleInserts(self._values).into(mine, theirs, columns, fits.get(mine.name, {}), match)
        watched = [pair for pair in match.tables if self._change.earlier(pair[0]) and self._triggers_of(pair[0])]
        for mine, theirs in watched:
            probes += self._writes_for_triggers(mine, theirs, match.columns[mine.sql_name])
        for pair in watched if "truncate" in words(self._rules) else ():
            probes += self._emptying(*pair)
        probes += self._filling(match, fits)
        refreshed = [pair for pair in match.tables if match.is_refreshed(pair[0])]
        return probes + [
            Probe("write", *(f"REFRESH MATERIALIZED VIEW {view.sql_name}" for view in pair)) for pair in refreshed
        ]

    def _filling(self, match: Match, fits: Mapping[str, Fits]) -> list[Probe]:
        """Of the blank tables and columns that its views read."""
        change = self._change
        views = [view.query or view.definition for view in change.end.tables if view.is_view and change.redefines(view)]
        sqls = (
            Filler(change.end, self._dialect, (self._as_written,), "\n;".join(views)).statements(fits) if views else []
        )
        return [Probe("write", sql, renamed(sql, self._dialect, match.renames)) for sql in sqls]

    def _triggers_of(self, table: Table) -> list[Definition]:
        """Those that the solution adds, or whose function it replaces."""
        changed = [item for item in self._change.rules_changed(table) if item.kind in ("trigger", "rule")]
        return [item for item in changed if item in self._change.end.definitions]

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

    def _writes_to_old(self, table: Table, relation: Table, columns: list[Pair], start: Draft) -> list[Probe]:
        rows, names = start.by_table().get(table.sql_name, []), self._draft.columns.get(table.sql_name, ())
        if not rows:
            return []
        by_name = {column.name: column.sql_name for column in table.columns}
        keys = [by_name[name] for unique in (table.primary_key, *table.unique_keys) for name in unique]
        finding = keys[: len(table.primary_key)] or [c.sql_name for c in table.columns if c.kind in ("integer", "text")]

        def where(row: Row) -> str:
            cells = dict(zip(names, row.cells, strict=True))
            tests = [f"{name} = {literal(cells[name])}" for name in finding if cells.get(name) is not None]
            return f"WHERE {' AND '.join(tests) or '1 = 1'}"

        free = [column for column, _ in columns if column.sql_name in names and column.sql_name not in keys]
        fed = [column for column in free if not self._is_only_assigned(column)]
        read = [names.index(column.sql_name) for column in fed if mentions(self._solution, column.name)]
        read = read or [names.index(column.sql_name) for column in fed[:1]]
        writes = []
        for row, other in (
            zip(rows[::-1][:_UPDATES], self._rows[table.sql_name][::-1][1:], strict=False) if read else ()
        ):
            changes = ", ".join(f"{names[at]} = {literal(other.cells[at])}" for at in read)
            writes.append(f"UPDATE {relation.sql_name} SET {changes} {where(row)}")
        for column in free:
            steps = self._steps(column, [row.cells[names.index(column.sql_name)] for row in rows])
            writes += [f"UPDATE {relation.sql_name} SET {column.sql_name} = {to} {where(rows[-1])}" for to in steps]
        deleted = rows[1:-1][: _UPDATES if "delete" in words(self._rules) else _DELETES]
        deleted = deleted or ([] if self._adds_a_key(relation) else rows[1:])  # it takes two rows to try a key
        writes += [f"DELETE FROM {relation.sql_name} {where(row)}" for row in deleted]
        probes = [Probe("write", sql, sql) for sql in writes]
        # A trigger for any update must fire for each column. Each gets a row of its own, where there are enough.
        is_watched = self._watches_updates(relation)
        turned = fed[len(rows) % (len(fed) or 1) :] + fed[: len(rows) % (len(fed) or 1)]
        for column, row in zip(turned[:_UPDATES] if is_watched else (), itertools.cycle(rows), strict=False):
            at = names.index(column.sql_name)
            unlike = [other.cells[at] for other in rows if other.cells[at] not in (None, row.cells[at])]
            for cell in unlike[:1]:
                sql = f"UPDATE {relation.sql_name} SET {column.sql_name} = {literal(cell)} {where(row)}"
                probes.append(Probe("touch", sql, sql))
        odd = []
        for changes in self._sharing_part_of_a_key(relation, free, where(rows[0])):
            sql = f"UPDATE {relation.sql_name} SET {changes} {where(rows[-1])}"
            odd.append(((False, False, False), Probe("odd", sql, sql)))
        for column, other_column in columns:
            is_old = column.sql_name in names
            if not (is_old or tries_rules(self._change, self._request, relation, column)):
                continue
            values: list[Cell] = [None, rows[-1].cells[names.index(column.sql_name)]] if is_old else [None]
            values += self._values.odd_values(column.kind) if mentions(self._solution, column.name) else []
            if not is_old and self._adds_a_key(relation) and mentions(self._rules, column.name):
                twice = self._values.literal(self._values.usual_value(column.name, column.kind))
                sides = (f"UPDATE {relation.sql_name} SET {each.sql_name} = {twice}" for each in (column, other_column))
                odd.append(((False, False, False), Probe("limit", *sides)))
            others = self._in_another_case(relation, column, where(rows[0])) if is_old else []
            dictated = [] if is_old else self._values.dictated(relation, column)
            for value in [*others, *dictated, *map(self._values.literal, values)]:
                mine, theirs = (
                    f"UPDATE {relation.sql_name} SET {name} = {value} {where(rows[0])}"
                    for name in (column.sql_name, other_column.sql_name)
                )
                # One that changes the row's key comes last, as no later one would find the row.
                is_key = column.sql_name in finding[: len(table.primary_key)]
                rank = is_key, not mentions(self._rules, column.name), not mentions(self._solution, column.name)
                odd.append((rank, Probe("odd" if is_old or value in dictated else "limit", mine, theirs)))
        ruled = [column for column in free if mentions(self._rules, column.name)]
        for pair in itertools.combinations(ruled[:3], 2):  # a rule on one column may hold only for some of the other
            for cells in itertools.product(*(self._telling_values(column) for column in pair)):
                changes = ", ".join(
                    f"{c.sql_name} = {self._values.literal(cell)}" for c, cell in zip(pair, cells, strict=True)
                )
                sql = f"UPDATE {relation.sql_name} SET {changes} {where(rows[-1])}"
                odd.append(((False, False, True), Probe("odd", sql, sql)))
        if self._adds_a_key(relation) and not all(column.not_null for column in ruled):
            # Two rows that are alike but for NULLs: a key takes them, unless it has NULLS NOT DISTINCT.
            first = dict(zip(names, rows[0].cells, strict=True))
            changes = ", ".join(f"{c.sql_name} = {literal(first[c.sql_name] if c.not_null else None)}" for c in ruled)
            both = f"{where(rows[0])} OR {where(rows[-1]).removeprefix('WHERE ')}"
            sql = f"UPDATE {relation.sql_name} SET {changes} {both}"
            odd.append(((False, False, True), Probe("odd", sql, sql)))
        return probes + [probe for _, probe in sorted(odd, key=lambda pair: pair[0])[:MOST_ODD_WRITES]]

    def _watches_updates(self, table: Table) -> bool:
        """Not to keep another table in step. That one may be out of step on a twin, and any update would mend it."""
        triggers = [item for item in self._triggers_of(table) if "update" in words(item.text)]
        updated = re.findall(r"\bupdate\s+(\S+)(?:\s+\w+){0,2}\s+set\b", code_of(self._change.end, triggers), re.I)
        return bool(triggers) and all(
            mentions(name, table.name) for name in updated if name.lower() not in ("on", "of")
        )

    def _is_only_assigned(self, column: Column) -> bool:
        """By a trigger, as a time of the last change is. What becomes of a value that is given there is not said."""
        name = rf"""["`\[]?{re.escape(column.name.lower())}\b["`\]]?"""
        rest = re.sub(rf"(\bset\s+|(;|\bbegin|\bthen)\s*new\.){name}\s*:?=", "", self._solution)
        return rest != self._solution and "trigger" in words(rest) and not mentions(rest, column.name)

    def _sharing_part_of_a_key(self, table: Table, free: list[Column], first: str) -> Iterator[str]:
        """Changes that make a row like the first, but in one column of a new key. A narrower key refuses them."""

        def value(column: Column, differs: bool) -> str:
            name = column.sql_name
            its = f"(SELECT {name} FROM {table.sql_name} {first} LIMIT 1)"
            return f"(SELECT {name} FROM {table.sql_name} WHERE {name} <> {its} ORDER BY 1 LIMIT 1)" if differs else its

        for item in self._change.added:
            parts = [column for column in free if item.is_on(table) and mentions(item.text, column.name)]
            for differing in parts if len(parts) > 1 and _is_a_key(item) else ():
                yield ", ".join(f"{column.sql_name} = {value(column, column is differing)}" for column in free)

    def _steps(self, column: Column, cells: list[Cell]) -> list[str]:
        """For a rule on how it changes: not at all, by a little, and from each of a few texts to each other."""
        name = column.sql_name
        if not re.search(rf"""\bold\.["`\[]?{re.escape(column.name.lower())}\b""", self._solution):
            return []
        if column.kind in NUMERIC:
            return [name, f"{name} + 1", f"{name} - 1"]
        few = [cell for cell in dict.fromkeys(cells) if cell is not None] if column.kind in ("text", "enum") else []
        return [name, *(literal(cell) for pair in itertools.permutations(few[:4], 2) for cell in pair)]

    def _telling_values(self, column: Column) -> list[Cell]:
        """NULL, and what the solution's rules name."""
        numbers, texts = constants_in(self._rules)
        named = numbers if column.kind in NUMERIC else texts if column.kind in ("text", "enum") else []
        return [*([] if column.not_null else [None]), *named[:2], *([0, 1] if column.kind == "boolean" else [])]

    def _adds_a_key(self, table: Table) -> bool:
        return any(item.is_on(table) and _is_a_key(item) for item in self._change.added)

    def _in_another_case(self, table: Table, column: Column, but_for: str) -> list[str]:
        """Another row's text, where the solution's rules take it for the same."""
        ignores_case = not words(self._rules).isdisjoint(("lower", "upper", "nocase"))
        if column.kind != "text" or not (ignores_case and mentions(self._rules, column.name)):
            return []
        name, others = column.sql_name, f"NOT ({but_for.removeprefix('WHERE ')})"
        return [
            f"(SELECT {case}(max({name})) FROM {table.sql_name} WHERE {others} AND {name} <> {case}({name}))"
            for case in ("lower", "upper")
        ]

    def _writes_for_triggers(self, mine: Table, theirs: Table, pairs: list[tuple[int, int]]) -> list[Probe]:
        """Made from the rows that are there, so that they also suit a view, or what phase 1 made."""
        columns = [(mine.columns[at], theirs.columns[other]) for at, other in pairs if not mine.columns[at].generated]
        loaded = {column.name for column in self._tables[mine.name].columns} if mine.name in self._tables else set()
        there = {column.name for column in (self._change.earlier(mine) or mine).columns}
        keys = {name for unique in (mine.primary_key[:1], *mine.unique_keys) for name in unique[:1]}

        given = [pair for pair in columns if pair[0].name in loaded or not loaded]  # added ones are left to their rules
        tables = mine.sql_name, theirs.sql_name

        def first(side: int) -> str:
            """Few rows, so that what the other probes did still shows."""
            name = next((pair for pair in columns if pair[0].kind in ("integer", "text")), columns[0])[side].sql_name
            return f"WHERE {name} = (SELECT min({name}) FROM {tables[side]})"

        def inserting(side: int, odd: Column | None, cell: Cell) -> str:
            table, names, values = tables[side], [], []
            for pair in given:
                names.append(name := pair[side].sql_name)
                if pair[0] is odd:
                    values.append(
                        self._dialect.rows.typed.format(cell=self._values.literal(cell), type=pair[side].type)
                    )
                elif pair[0].name in keys and pair[0].kind in ("integer", "text"):
                    values.append(
                        f"(SELECT max({name}) FROM {table}) " + ("+ 1" if pair[0].kind == "integer" else "|| 'z'")
                    )
                else:
                    values.append(name)
            order = ", ".join(pair[side].sql_name for pair in columns if pair[0].kind in ("integer", "text")) or "1"
            overriding = (
                self._dialect.rows.values.removesuffix("VALUES") if any(c.identity for c in mine.columns) else ""
            )
            select = f"SELECT {', '.join(values)} FROM {table} ORDER BY {order} LIMIT 1"
            return f"INSERT INTO {table} ({', '.join(names)}) {overriding}{select}"

        probes = [Probe("write", inserting(0, None, None), inserting(1, None, None))]
        for column, other in (pair for pair in columns if mentions(self._solution, pair[0].name)):
            for cell in (
                self._values.odd_values(column.kind) if column.name in there and column.name not in keys else ()
            ):
                if (column, other) in given:
                    probes.append(Probe("write", inserting(0, column, cell), inserting(1, column, cell)))
                if column.name not in loaded:
                    changes = [f"{each.sql_name} = {self._values.literal(cell)}" for each in (column, other)]
                    updates = (f"UPDATE {tables[side]} SET {changes[side]} {first(side)}" for side in (0, 1))
                    probes.append(Probe("write", *updates))
        ending = [] if loaded else [Probe("write", *(f"DELETE FROM {tables[side]} {first(side)}" for side in (0, 1)))]
        return probes[:MOST_ODD_WRITES] + ending

    def _emptying(self, mine: Table, theirs: Table) -> list[Probe]:
        """Then its rows go back in, or the odd writes would find none."""
        probes = [Probe("write", *(self._dialect.rows.emptying.format(table=t.sql_name) for t in (mine, theirs)))]
        if rows := self._rows.get(mine.sql_name):
            sql = insert(mine.sql_name, self._draft.columns[mine.sql_name], [row.cells for row in rows], self._dialect)
            probes.append(Probe("write", sql, sql))
        return probes
