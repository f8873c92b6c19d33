"""Sampled calls and writes, which show what functions, triggers and constraints do. Nothing here does I/O.

    CREATE TRIGGER guard BEFORE UPDATE ON books WHEN NEW.pages > 5000 ...

is put to probes such as these, which the answer must take or refuse as the solution does:

    UPDATE books SET pages = 5000 WHERE id = 1
    UPDATE books SET pages = 5001 WHERE id = 1
"""

import difflib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random
from typing import Literal

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Catalog, Column, ColumnKind, Routine, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.writes.fitting import Fits
from bird_interact.grading.writes.matching import RULES, Change, Match, code_of, key
from bird_interact.profiling.domains import MADE_UP_VALUES
from bird_interact.sql.lexer import mentions, words
from bird_interact.sql.predicates import as_number, constants_in
from bird_interact.sql.rows import insert, literal

_CALLS, _EDGE_CALLS = 12, 24
_WITHHELD, _UPDATES, _DELETES, _NEW_ROWS = 8, 24, 3, 4
_MOST_ODD_WRITES, _MOST_DICTATED = 80, 8
_CONSTRAINING = re.compile(
    r"\b(key|unique|constrain|check|null|must|only|referen|valid|requir|default|trigger|reject|refus|restrict|prevent"
    r"|forbid|disallow|not allow|mandatory|enforc|may not|no two|at most one|duplicat|twice|distinct|missing|cannot"
    r"|can['’]t|never|permit|ensure|guarantee|non-?negative|auto.?increment|serial\b|identity)",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(r"""['"‘“]([^'"‘’“”]{1,40})['"’”]|(?:like|such as|e\.g\.|example),? (\S*\d[^\s,;?]*(?<!\.))""")
_AUTOMATIC = re.compile(
    r"\b(default|automatic|generated|always|whenever|future|from now on|going forward|(every|each|any|and|for) new"
    r"|newly|later|in sync|up.to.date|(computed|virtual) column|(stays?|keeps?|kept) (\w+ )?(current|correct|updated))",
    re.IGNORECASE,
)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")

_Pair = tuple[Column, Column]  # the solution's, and the answer's


@dataclass(frozen=True)
class Probe:
    """One statement, as it is put to each side.

    A `call` must return the same, and a `write` be taken or refused alike. An `odd` write comes after the state is
    read. A `limit` is an odd write to something new, of which the answer may refuse more than the solution does.
    """

    kind: Literal["call", "write", "odd", "limit"]
    solution: str
    answer: str
    routine: Routine | None = field(default=None, kw_only=True)  # the solution's, of a call

    @property
    def returns_rows(self) -> bool:
        """Nothing is an empty text in one language, and NULL in another."""
        routine = self.routine
        return routine is not None and routine.kind != "procedure" and "RETURNS void" not in routine.definition


def speaks_of_later_rows(request: str, solution: str) -> bool:
    return "trigger" in solution.lower() or _AUTOMATIC.search(request) is not None


def tries_rules(change: Change, request: str, table: Table, column: Column | None = None) -> bool:
    """Of a table or column that the real data lacks. Rules that a solution adds in passing are not tried."""
    earlier = change.earlier(table)
    was_there = earlier is not None and (column is None or key(column) in map(key, earlier.columns))
    if earlier and not column and set(earlier.columns) < set(table.columns):
        was_there = False  # it only gets new columns
    checks = " ".join(item.text for item in change.added if "check" in words(item.text))
    is_dictated = any(mentions(request, constant) for some in constants_in(checks) for constant in some)
    return was_there or is_dictated or _CONSTRAINING.search(request) is not None


def _named_like(argument: str, columns: Iterable[str]) -> list[str]:
    return difflib.get_close_matches(re.sub("^(p|v|in|arg)?_", "", argument.lower()), columns, 1, 0.6)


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
        solution = "\n".join([solution, *older])
        self._draft, self._dialect, self._solution, self._request = draft, dialect, solution.lower(), request
        self._tables = {table.name: table for table in catalog.tables if not table.is_view}
        self._rows = draft.by_table()
        self._numbers, self._texts = constants_in(solution)
        self._chance = Random(0)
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
        probes = [probe for pair in called for probe in self._calls(*pair)]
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
                probes += self._writes_to_new(mine, theirs, columns, fits.get(mine.name, {}), match)
        watched = [
            pair for pair in match.tables if self._change.earlier(pair[0]) and self._change.adds_triggers(pair[0])
        ]
        for mine, theirs in watched:
            probes += self._writes_for_triggers(mine, theirs, match.columns[mine.sql_name])
        for pair in watched if "truncate" in words(self._rules) else ():
            probes += self._emptying(*pair)
        refreshed = [pair for pair in match.tables if match.is_refreshed(pair[0])]
        return probes + [
            Probe("write", *(f"REFRESH MATERIALIZED VIEW {view.sql_name}" for view in pair)) for pair in refreshed
        ]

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

    def _writes_to_old(self, table: Table, relation: Table, columns: list[_Pair], start: Draft) -> list[Probe]:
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
        read = [names.index(column.sql_name) for column in free if mentions(self._solution, column.name)]
        read = read or [names.index(column.sql_name) for column in free[:1]]
        writes = []
        for row, other in (
            zip(rows[::-1][:_UPDATES], self._rows[table.sql_name][::-1][1:], strict=False) if read else ()
        ):
            changes = ", ".join(f"{names[at]} = {literal(other.cells[at])}" for at in read)
            writes.append(f"UPDATE {relation.sql_name} SET {changes} {where(row)}")
        for column in free if "old" in words(self._solution) else ():
            steps = self._steps(column, [row.cells[names.index(column.sql_name)] for row in rows])
            writes += [f"UPDATE {relation.sql_name} SET {column.sql_name} = {to} {where(rows[-1])}" for to in steps]
        deleted = rows[1:-1][:_UPDATES] if "delete" in words(self._rules) else []
        writes += [
            f"DELETE FROM {relation.sql_name} {where(row)}" for row in max(deleted, rows[1:][:_DELETES], key=len)
        ]
        probes = [Probe("write", sql, sql) for sql in writes]
        odd = []
        for column, other_column in columns:
            is_old = column.sql_name in names
            if not (is_old or tries_rules(self._change, self._request, relation, column)):
                continue
            values: list[Cell] = [None, rows[-1].cells[names.index(column.sql_name)]] if is_old else [None]
            values += self._odd_values(column.kind) if mentions(self._solution, column.name) else []
            if not is_old and self._adds_a_key(relation) and mentions(self._rules, column.name):
                twice = self._literal(self._usual_value(column.name, column.kind))
                sides = (f"UPDATE {relation.sql_name} SET {each.sql_name} = {twice}" for each in (column, other_column))
                odd.append(((False, False, False), Probe("limit", *sides)))
            others = self._in_another_case(relation, column, where(rows[0])) if is_old else []
            dictated = [] if is_old else self._dictated(relation, column)
            for value in [*others, *dictated, *map(self._literal, values)]:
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
                    f"{c.sql_name} = {self._literal(cell)}" for c, cell in zip(pair, cells, strict=True)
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
        return probes + [probe for _, probe in sorted(odd, key=lambda pair: pair[0])[:_MOST_ODD_WRITES]]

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
        rules = [item for item in self._change.added if item.is_on(table)]
        return any("unique" in words(f"{item.kind} {item.text}") for item in rules)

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
                    values.append(self._dialect.rows.typed.format(cell=self._literal(cell), type=pair[side].type))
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
            for cell in self._odd_values(column.kind) if column.name in there and column.name not in keys else ():
                if (column, other) in given:
                    probes.append(Probe("write", inserting(0, column, cell), inserting(1, column, cell)))
                if column.name not in loaded:
                    changes = [f"{each.sql_name} = {self._literal(cell)}" for each in (column, other)]
                    updates = (f"UPDATE {tables[side]} SET {changes[side]} {first(side)}" for side in (0, 1))
                    probes.append(Probe("write", *updates))
        ending = [] if loaded else [Probe("write", *(f"DELETE FROM {tables[side]} {first(side)}" for side in (0, 1)))]
        return probes[:_MOST_ODD_WRITES] + ending

    def _emptying(self, mine: Table, theirs: Table) -> list[Probe]:
        """Then its rows go back in, or the odd writes would find none."""
        probes = [Probe("write", *(self._dialect.rows.emptying.format(table=t.sql_name) for t in (mine, theirs)))]
        if rows := self._rows.get(mine.sql_name):
            sql = insert(mine.sql_name, self._draft.columns[mine.sql_name], [row.cells for row in rows], self._dialect)
            probes.append(Probe("write", sql, sql))
        return probes

    def _writes_to_new(self, mine: Table, theirs: Table, columns: list[_Pair], fits: Fits, match: Match) -> list[Probe]:
        given, numbers = [pair for pair in columns if not pair[0].is_numbered], itertools.count(1)
        keys = {name for unique in (mine.primary_key, *mine.unique_keys) for name in unique}

        def probe(kind: Literal["write", "odd", "limit"], values: dict[_Pair, tuple[str, str]]) -> Probe:
            sides = []
            for side, relation in enumerate((mine, theirs)):
                names, cells = (
                    ", ".join(each)
                    for each in zip(*((c[side].sql_name, v[side]) for c, v in values.items()), strict=True)
                )
                sides.append(f"INSERT INTO {relation.sql_name} ({names}) VALUES ({cells})")
            return Probe(kind, *sides)

        def row() -> dict[_Pair, tuple[str, str]]:
            """One that the solution should take."""
            number, fitting = next(numbers), dict[str, Cell]()
            for names, found in fits.items():
                fitting.update(zip(names, found[number % len(found)], strict=True))
            values = {}
            for pair in given:
                name, kind = pair[0].name, pair[0].kind
                cell = fitting[name] if name in fitting else self._usual_value(name, kind)
                if kind in ("other", "binary") and name not in fitting:  # few texts are of such a type
                    cell = str(number) if pair[0].not_null or name in keys else None
                if name in keys and name not in fitting and kind in ("integer", "text"):
                    cell = number if kind == "integer" else f"{number}{cell!s}"
                values[pair] = self._parents_key(mine, name, number, match) or (self._literal(cell),) * 2
            return values

        rows = [row() for _ in range(_NEW_ROWS if given else 0)]
        plain = {pair: value for pair, value in row().items() if pair[0].default is None}
        probes = [probe("write", values) for values in [*rows, plain] if values]
        for pair in given:
            probes += [probe("odd", row() | {pair: (sql, sql)}) for sql in self._dictated(mine, pair[0])]
        odd = rows[:1] + [row() | {pair: value} for pair in given for value in (("NULL", "NULL"), rows[0][pair])]
        for pair in given:
            odd += [row() | {pair: (sql, sql)} for sql in map(self._literal, self._odd_values(pair[0].kind))]
        return probes + [probe("limit", values) for values in odd[:_MOST_ODD_WRITES]]

    def _parents_key(self, table: Table, column: str, number: int, match: Match) -> tuple[str, str] | None:
        """For each side, a query for a value that this column may refer to."""
        reference = next((each for each in table.foreign_keys if each.columns == (column,)), None)
        for mine, theirs in match.tables if reference else ():
            for at, other in match.columns[mine.sql_name]:
                if reference and (mine.name, (mine.columns[at].name,)) == (
                    reference.target_table,
                    reference.target_columns,
                ):
                    ours, others = (
                        f"coalesce((SELECT {name} FROM {parent.sql_name} ORDER BY 1 LIMIT 1 OFFSET {number}), "
                        f"(SELECT {name} FROM {parent.sql_name} ORDER BY 1 LIMIT 1))"
                        for parent, name in (
                            (mine, mine.columns[at].sql_name),
                            (theirs, theirs.columns[other].sql_name),
                        )
                    )
                    return ours, others
        return None

    def _dictated(self, table: Table, column: Column) -> list[str]:
        """The values in a new column's checks that the request gives too. No answer may refuse more of them."""
        numbers, texts = constants_in(" ".join(check for check in table.checks if mentions(check, column.name)))
        if column.kind in NUMERIC:
            return [number for number in numbers if mentions(self._request, number)][:_MOST_DICTATED]
        listed = [text for text in texts if text.isidentifier() and mentions(self._request, text)]
        return list(map(literal, listed[:_MOST_DICTATED])) if column.kind == "text" else []

    def _literal(self, cell: Cell) -> str:
        return literal(str(cell) if self._dialect.rows.are_text and cell is not None else cell)

    def _near_constants(self, kind: ColumnKind) -> list[Cell]:
        step = Decimal(1) if kind == "integer" else Decimal("0.01")
        numbers = [
            number + step * side
            for text in self._numbers[:12]
            if (number := as_number(text)) is not None
            for side in (0, -1, 1)
        ]
        return list(dict.fromkeys(int(number) if kind == "integer" else float(number) for number in numbers))

    def _odd_values(self, kind: ColumnKind) -> list[Cell]:
        if kind in NUMERIC:
            return list(dict.fromkeys([-1, 0, *self._near_constants(kind), 30_000]))
        if kind in ("date", "timestamp"):
            return ["1900-01-01", "2999-01-01", *(text for text in self._texts if text[:4].isdecimal())]
        return [*self._texts[:8], "", "zz", "z" * 300] if kind in ("text", "other") else MADE_UP_VALUES.get(kind, [])

    def _usual_value(self, name: str, kind: ColumnKind) -> Cell:
        """From the twin's column that is named most like it, or from the solution's constants."""
        chance = self._chance
        alike = {
            column.name.lower(): (table.sql_name, column.sql_name)
            for table in sorted(self._tables.values(), key=lambda table: mentions(self._solution, table.name))
            for column in table.columns
            if (column.kind == kind or (kind in NUMERIC[1:] and column.kind in NUMERIC))
            and column.sql_name in self._draft.columns.get(table.sql_name, ())
            and table.sql_name in self._rows
        }
        if kind == "json" and self._texts and chance.random() < 0.5:
            return json.dumps({text: chance.randint(1, 100) for text in self._texts[:8]})
        if kind == "array":
            return "{" + ",".join(str(chance.randint(1, 9)) for _ in range(3)) + "}"
        if kind in ("date", "timestamp") and (days := self._days()) and chance.random() < 0.5:
            return chance.choice(days)
        named = _named_like(name, alike)
        read = [other for other in alike if mentions(self._solution, other)]
        if (sources := named or read) and chance.random() < (0.9 if named else 0.6):
            table, column = alike[chance.choice(sources)]
            if (cell := chance.choice(self._rows[table]).cells[self._draft.columns[table].index(column)]) is not None:
                return cell
        if kind in NUMERIC:
            spread = (
                chance.randint(1, 100) if kind == "integer" else round(chance.uniform(0, chance.choice((1, 100))), 2)
            )
            return chance.choice([*self._near_constants(kind), spread]) if chance.random() < 0.5 else spread
        usual: list[Cell] = [*(self._texts[:8] if kind in ("text", "other") else ()), *MADE_UP_VALUES.get(kind, ())]
        return chance.choice(usual or [None])

    def _days(self) -> list[str]:
        """Those of the twin, in whatever type of column."""
        return [cell for row in self._draft.rows for cell in row.cells if isinstance(cell, str) and _DAY.match(cell)]

    def _likely(self, name: str, declared: str) -> list[Cell]:
        """Arguments that no column holds: the request's examples, and the years and months of the twin's days."""
        kind, days = self._dialect.kind_of(declared), sorted(set(self._days()))
        days = days[:1] + days[-1:]
        if kind == "text":
            examples = [quoted or bare for quoted, bare in _EXAMPLE.findall(self._request)]
            if "execute" in words(self._solution):  # it may take a table's name
                examples += [table.name for table in self._tables.values() if table.sql_name in self._rows][:2]
            months = [day[:7] for day in days if "'yyyy-mm'" in self._solution]
            return [*examples[:4], *months, *([] if re.search("date|time", self._solution) else ["12"])]
        if kind == "array":
            element = self._dialect.kind_of(declared.removesuffix("[]"))
            lists = [[str(self._usual_value(name.removesuffix("s"), element)) for _ in range(3)] for _ in range(3)]
            return ["{" + json.dumps(some, ensure_ascii=False)[1:-1] + "}" for some in lists if "None" not in some]
        if kind == "integer" and not words(self._solution).isdisjoint(("year", "yyyy")):
            return [int(day[:4]) for day in days]
        return ["1 day", "5 days", "1 month", "1 year"] if declared == "interval" else []

    def _argument(self, cell: Cell, declared: str, number: int) -> str:
        if (table := self._tables.get(declared.rpartition(".")[2].strip('"'))) and table.primary_key:  # a whole row
            order = ", ".join(map(self._dialect.quote, table.primary_key))
            return f"(SELECT t FROM {declared} t ORDER BY {order} LIMIT 1 OFFSET {number % 4})"
        return f"CAST({self._literal(cell)} AS {declared})"

    def _may_be_whole(self, name: str, declared: str) -> bool:
        """Of an argument: the request leaves its type open, and no column like it holds fractions."""
        kinds = {column.name.lower(): column.kind for table in self._tables.values() for column in table.columns}
        is_named = not words(self._request).isdisjoint(words(declared) | {"float", "fraction", "fractions"})
        return not is_named and all(kinds[other] not in NUMERIC[1:] for other in _named_like(name, kinds))

    def _compared_with(self, routine: Routine, at: int, name: str) -> str | None:
        """The column that the routine holds an argument against, whatever that is called."""
        argument, column = rf"(?:{re.escape(name)}|\${at + 1})" if name else rf"\${at + 1}", r'(?:\w+\.)?"?(\w+)"?'
        sign, columns = r"\s*[<>=]{1,2}\s*", {c.name.lower() for table in self._tables.values() for c in table.columns}
        tests = rf"{column}{sign}(?:\w+\.)?{argument}\b|(?<!\w){argument}{sign}{column}"
        found = (before or after for before, after in re.findall(tests, routine.definition, re.IGNORECASE))
        return next((each.lower() for each in found if each.lower() in columns), None)

    def _held_in(self, name: str, routine: Routine) -> list[Cell]:
        """The twin's values in the columns of this name that it may read, the commonest first."""
        cells = Counter[Cell]()
        for table in self._tables.values():
            names = self._draft.columns.get(table.sql_name, ()) if mentions(routine.definition, table.name) else ()
            for column in table.columns:
                if column.name.lower() == name and column.sql_name in names:
                    cells.update(row.cells[names.index(column.sql_name)] for row in self._rows.get(table.sql_name, ()))
        return [cell for cell, _ in cells.most_common() if cell is not None]

    def _calls(self, mine: Routine, theirs: Routine) -> list[Probe]:
        kinds = [self._dialect.kind_of(declared) for declared in mine.argument_types]
        names, probes = [*mine.argument_names, *[""] * len(kinds)], []
        compared = {at: found for at in range(len(kinds)) if (found := self._compared_with(mine, at, names[at]))}
        names = [compared.get(at, name) for at, name in enumerate(names)]
        for at, (ours, declared) in enumerate(zip(mine.argument_types, theirs.argument_types, strict=False)):
            if (
                kinds[at] in NUMERIC
                and self._dialect.kind_of(declared) == "integer"
                and self._may_be_whole(names[at], ours)
            ):
                kinds[at] = "integer"
        edges = [(at, cell) for at, kind in enumerate(kinds) if kind in NUMERIC for cell in self._near_constants(kind)]
        edges += [(at, text) for at, kind in enumerate(kinds) if kind == "text" for text in self._texts]
        edges = self._chance.sample(edges, min(len(edges), _EDGE_CALLS))
        edges += [
            (at, cell) for at, declared in enumerate(mine.argument_types) for cell in self._likely(names[at], declared)
        ]
        for at, column in compared.items():  # so that the calls reach all the twin's rows, and not a few by luck
            edges += [(at, cell) for cell in self._held_in(column, mine)[:_EDGE_CALLS]]
        edges += [(at, None) for at in range(len(kinds)) if "null" in words(self._request)]
        for number in range(_CALLS + len(edges)):
            cells = [self._usual_value(name, kind) for name, kind in zip(names, kinds, strict=False)]
            for at, cell in edges[number : number + 1]:
                cells[at] = cell
            cells = cells[: len(cells) - (mine.optional_arguments if number % 4 == 3 else 0)]
            sides = []
            for function in (mine, theirs):
                typed = zip(cells, function.argument_types, strict=False)
                arguments = ", ".join(self._argument(cell, declared, number) for cell, declared in typed)
                call = f"{function.sql_name}({arguments})"
                forms = {"procedure": f"CALL {call}", "aggregate": f"SELECT {call} FROM (VALUES (1), (2), (3)) t"}
                sides.append(forms.get(function.kind, f"SELECT * FROM {call}"))
            probes.append(Probe("call", *sides, routine=mine))
        return list(dict.fromkeys(probes))
