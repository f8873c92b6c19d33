"""Writes to a table's own rows, as each side spells them. So they also suit a view, or a new table. No I/O here."""

from collections.abc import Callable, Mapping, Sequence

from bird_interact.core.schema import Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.matching import Change
from bird_interact.grading.writes.probes import Pair, Probe, valued_pairs
from bird_interact.grading.writes.real_rules import RealRules
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.sql.lexer import mentions

_SORTABLE = ("integer", "text")
LAST = -1  # the number of the row with the greatest key, as a new one has


def written(statement: Callable[[int], str]) -> Probe:
    """`statement` is given 0 for the solution's side, and 1 for the answer's."""
    return Probe("write", statement(0), statement(1))


class RowWrites:
    """A row is given by its number in the order of the keys, or by a negative one from the end."""

    def __init__(
        self, values: SampleValues, change: Change, mine: Table, theirs: Table, pairs: list[tuple[int, int]]
    ) -> None:
        self._values, self.table, self.names = values, mine, (mine.sql_name, theirs.sql_name)
        self.columns = valued_pairs(mine, theirs, pairs)
        self._rules = RealRules(values, change, mine)
        on_twins = values.tables.get(mine.name)
        self.loaded = {column.name for column in on_twins.columns} if on_twins else set()
        # Added columns are left to their rules.
        self.given = [pair for pair in self.columns if pair[0].name in self.loaded or not self.loaded]
        self.sortable = [pair for pair in self.columns if pair[0].kind in _SORTABLE]
        self.referring = {name for key in mine.foreign_keys for name in key.columns}
        uniques = [unique for unique in (mine.primary_key, *mine.unique_keys) if unique]
        self._uniques = {self._renewed(unique): unique for unique in uniques}
        self.keys = set(self._uniques)  # the columns in which a copy differs

    def _renewed(self, unique: tuple[str, ...]) -> str:
        """Of a key's columns. The others may be those by which the solution counts."""
        sortable = {pair[0].name for pair in self.sortable}
        return min(
            unique, key=lambda name: (name not in sortable, name in self.referring, mentions(self._values.code, name))
        )

    def _finding(self, side: int, number: int, count: int) -> str:
        """The condition for so many rows from that one on."""
        name = (self.sortable or self.columns)[0][side].sql_name
        rows = f"SELECT {name} FROM {self.names[side]} WHERE {name} IS NOT NULL ORDER BY 1"
        return f"{name} IN ({rows} {'DESC' if number < 0 else 'ASC'} LIMIT {count} OFFSET {max(number, -1 - number)})"

    def delete(self, number: int, count: int = 1) -> Probe:
        return written(lambda side: f"DELETE FROM {self.names[side]} WHERE {self._finding(side, number, count)}")

    def update(
        self, cells: Mapping[Pair, Cell], number: int | None, test: str = "", count: int = 1, only: int | None = None
    ) -> Probe:
        """Without a number, of every row. `test` has the first `{column}` and its new `{value}`.

        With `only`, the other rows are set to what they hold.
        """

        def statement(side: int) -> str:
            changes = {pair[side].sql_name: self._values.literal(cell) for pair, cell in cells.items()}
            column, value = next(iter(changes.items()))
            tests = [] if number is None else [self._finding(side, number, count)]
            tests += [test.format(column=column, value=value)] if test else []
            tests += self._keeping_the_rules(cells)
            if only is not None and number is not None:
                one = self._finding(side, number - only if number < 0 else number + only, 1)
                changes = {name: f"CASE WHEN {one} THEN {sql} ELSE {name} END" for name, sql in changes.items()}
            setting = ", ".join(map(" = ".join, changes.items()))
            return f"UPDATE {self.names[side]} SET {setting} WHERE {' AND '.join(tests)}"

        return written(statement)

    def copy(
        self,
        cells: Mapping[Pair, Cell],
        number: int = 0,
        count: int = 1,
        unlike: Sequence[Pair] = (),
        only: int | None = None,
    ) -> Probe:
        """Copies of a row under new keys, with these values. With `only`, the copy of that number alone has them."""
        syntax, pairs = self._values.dialect.rows, list(dict.fromkeys([*self.given, *cells]))
        overriding = syntax.values.removesuffix("VALUES") if any(each.identity for each in self.table.columns) else ""

        def value(pair: Pair, side: int) -> str:
            name, table = pair[side].sql_name, self.names[side]
            if pair in cells:
                given = syntax.typed.format(cell=self._values.literal(cells[pair]), type=pair[side].type)
                is_for_all = only is None or pair[0].name in self.keys
                return given if is_for_all else f"CASE WHEN bird_copy = {only} + 1 THEN {given} ELSE {name} END"
            if pair[0].name in self.keys and pair in self.sortable:
                step = "+ bird_copy" if pair[0].kind == "integer" else "|| 'z' || bird_copy"
                return self._unpaired(pair, side) or f"(SELECT max({name}) FROM {table}) {step}"
            if pair in unlike:
                return f"coalesce((SELECT max(o.{name}) FROM {table} AS o WHERE o.{name} <> t.{name}), {name})"
            return name

        def statement(side: int) -> str:
            direction = " DESC" if number < 0 else ""
            table, order = self.names[side], ", ".join(pair[side].sql_name + direction for pair in self.sortable)
            row = f"SELECT * FROM {table} ORDER BY {order or 1} LIMIT 1 OFFSET {max(number, -1 - number)}"
            copies = " UNION ALL ".join(f"SELECT {number + 1} AS bird_copy" for number in range(count))
            names, values = ", ".join(pair[side].sql_name for pair in pairs), ", ".join(value(p, side) for p in pairs)
            source = f"({row}) AS t, ({copies}) AS c WHERE {' AND '.join(self._keeping_the_rules(cells)) or '1 = 1'}"
            return f"INSERT INTO {table} ({names}) {overriding}SELECT {values} FROM {source}"

        return written(statement)

    def _keeping_the_rules(self, cells: Mapping[Pair, Cell]) -> list[str]:
        return self._rules.tests({pair[0]: self._values.literal(cell) for pair, cell in cells.items()})

    def _unpaired(self, pair: Pair, side: int) -> str | None:
        """Where a key is made of references: a parent with which the copy is no duplicate."""
        key = next((each for each in self.table.foreign_keys if each.columns == (pair[0].name,)), None)
        if not (key and (parent := self._values.tables.get(key.target_table))):
            return None
        if not (target := next((each.sql_name for each in parent.columns if (each.name,) == key.target_columns), None)):
            return None
        others = [each for each in self.columns if each != pair and each[0].name in self._uniques[pair[0].name]]
        tests = [f"o.{pair[side].sql_name} = p.{target}"]
        tests += [f"o.{each[side].sql_name} = t.{each[side].sql_name}" for each in others]
        taken = f"SELECT 1 FROM {self.names[side]} AS o WHERE {' AND '.join(tests)}"
        free = f"CASE WHEN bird_copy = 1 THEN min(p.{target}) ELSE max(p.{target}) END"
        return f"(SELECT {free} FROM {parent.sql_name} AS p WHERE NOT EXISTS ({taken}))"
