"""Following the names in a statement down to the columns of tables.

    SELECT cost FROM (SELECT pages * price AS cost FROM books) AS b

Here `cost` is traced to an expression with a stand-in for each column, books.pages and books.price:

    (bird_place_0 * bird_place_1)
"""

from collections.abc import Iterator

from sqlglot import exp

from bird_interact.core.schema import ColumnKind, Table
from bird_interact.sql.rewriting import Node

ColumnRef = tuple[str, str]  # a table's `sql_name`, and a column's name

STAND_IN = "bird_place_"  # followed by an index into `Lineage.places`
_HOLDERS = (exp.Select, exp.Update, exp.Delete, exp.Alter)
_DEEPEST = 24


def _sources(holder: Node) -> Iterator[Node]:
    parts = list(holder.iter_expressions())
    for part in parts:  # which grows
        source = part.this if isinstance(part, exp.From | exp.Join) else part
        if source is part and part.arg_key not in ("this", "using"):
            continue
        if isinstance(source, exp.Table | exp.Subquery | exp.Lateral):
            parts += source.args.get("joins") or []
            yield source


def _first_select(query: Node | None) -> exp.Select | None:
    while isinstance(query, exp.Subquery | exp.Lateral | exp.SetOperation | exp.CTE):
        query = query.this
    return query if isinstance(query, exp.Select) else None


class Lineage:
    def __init__(self, tables: tuple[Table, ...], quotes_may_be_text: bool) -> None:
        self._tables = {table.name.lower(): table for table in tables if not table.is_view}
        self._qualified = {(table.schema.lower(), table.name.lower()): table for table in tables if not table.is_view}
        self._quotes_may_be_text = quotes_may_be_text
        self.queries: dict[str, Node] = {}  # by name: views, and what a WITH defines
        self._formulas: dict[ColumnRef, Node] = {}  # of the columns that the SQL adds and fills
        self.places: list[ColumnRef] = []

    def table(self, source: Node) -> Table | None:
        if not isinstance(source, exp.Table) or source.name.lower() in self.queries:
            return None
        return self._qualified.get((source.db.lower(), source.name.lower())) or self._tables.get(source.name.lower())

    def place_of(self, node: Node | None) -> ColumnRef | None:
        """Of a stand-in."""
        node = node and node.unnest()
        if isinstance(node, exp.Column) and node.name.startswith(STAND_IN):
            return self.places[int(node.name.removeprefix(STAND_IN))]
        return None

    def kind_of(self, place: ColumnRef) -> ColumnKind:
        tables = (table for table in self._qualified.values() if table.sql_name == place[0])
        return next(column.kind for table in tables for column in table.columns if column.name == place[1])

    def are_of_one_row(self, one: Node, other: Node) -> bool:
        """Whether they are stand-ins for two columns of a table, under one alias."""
        first, second = self.place_of(one), self.place_of(other)
        is_of_one_table = first is not None and second is not None and first != second and first[0] == second[0]
        return is_of_one_table and one.meta.get("qualifier") == other.meta.get("qualifier")

    def places_in(self, node: Node) -> tuple[ColumnRef, ...]:
        found = (self.place_of(column) for column in node.find_all(exp.Column))
        return tuple(dict.fromkeys(place for place in found if place))

    def follow(self, column: exp.Column, depth: int = 0) -> Node | None:
        return self.column(column.name, column.table, column.find_ancestor(*_HOLDERS), depth, column)

    def traced(self, node: Node, depth: int = 0) -> Node:
        """A copy with a stand-in for each column of a table, and with what each alias stands for."""
        copy = exp.Paren(this=node.copy())
        for old, new in zip(list(node.find_all(exp.Column)), list(copy.find_all(exp.Column)), strict=True):
            if found := self.follow(old, depth):
                found.meta["qualifier"] = old.table.lower()
                new.replace(found)
            elif self._quotes_may_be_text and not old.table and old.this.args.get("quoted"):
                new.replace(exp.Literal.string(old.name))
        inner: Node = copy.this
        return inner

    def column(
        self, name: str, qualifier: str, holder: Node | None, depth: int, user: Node | None = None
    ) -> Node | None:
        name, qualifier = name.lower(), qualifier.lower()
        while holder and depth < _DEEPEST:
            for source in _sources(holder):
                if qualifier in ("", source.alias_or_name.lower()) and (found := self.output(source, name, depth + 1)):
                    return found
            for alias in holder.expressions if isinstance(holder, exp.Select) and not qualifier else ():
                if alias.alias.lower() == name and not (user and user.find_ancestor(exp.Alias) is alias):
                    return exp.Paren(this=self.traced(alias.this, depth + 1))
            holder = holder.find_ancestor(*_HOLDERS)
        return None

    def output(self, source: Node, name: str, depth: int = 0) -> Node | None:
        """The column of that name that a table or an inner query gives."""
        if table := self.table(source):
            if formula := self._formulas.get((table.sql_name, name)):
                return formula.copy()
            place = next(((table.sql_name, item.name) for item in table.columns if item.name.lower() == name), None)
            if place and place not in self.places:
                self.places.append(place)
            return place and exp.column(f"{STAND_IN}{self.places.index(place)}")
        query = self.queries.get(source.name.lower()) if isinstance(source, exp.Table) else source
        if not (query and (select := _first_select(query))) or depth > _DEEPEST:
            return None
        if isinstance(select.parent, exp.Union) and not select.args.get("from_"):
            return None  # it is only the first of several values, as of a calendar's days
        names = [*query.alias_column_names, *select.named_selects[len(query.alias_column_names) :]]
        for output, column in zip(names, select.expressions, strict=False):
            if output.lower() == name:
                return exp.Paren(this=self.traced(column.unalias(), depth + 1))
        return self.column(name, "", select, depth + 1) if select.is_star else None

    def define(self, target: Node, name: str, value: Node) -> None:
        """From here on, a column that the table lacked stands for the first value that it gets from other columns."""
        table, name = self.table(target), name.lower()
        if table and all(column.name.lower() != name for column in table.columns):
            formula = exp.Paren(this=self.traced(value))
            if self.places_in(formula):
                self._formulas.setdefault((table.sql_name, name), formula)

    def shared_by(self, join: exp.Join, name: str) -> list[ColumnRef]:
        """The columns that USING joins."""
        found = (self.output(source, name.lower()) for source in _sources(join.parent or join))
        return [place for place in map(self.place_of, found) if place]
