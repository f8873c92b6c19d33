"""A twin whose rows know which others they need, so that rows can be taken out of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from bird_interact.core.dialect import Dialect
from bird_interact.core.twin import Cell, StoredRow, Twin, TwinTable
from bird_interact.sql.lexer import spans


@dataclass(eq=False)
class Row:
    table: str
    cells: StoredRow
    is_kept: bool  # it is a row of the real database
    needs: list["Row"] = field(default_factory=list, repr=False)  # those that it refers to, or pairs with
    is_pinned: bool = False  # it alone has a value that the solution names


@dataclass(frozen=True)
class Draft:
    rows: tuple[Row, ...]  # a row comes after those that it refers to, where that is possible
    columns: dict[str, tuple[str, ...]]  # of each table
    is_extreme: bool = False  # it has numbers far outside the real ones
    is_idle: bool = False  # the solution finds nothing on it
    spares: tuple[str, ...] = ()  # it has these values as the solution misspells them, and spares answers that do too

    def judges(self, sql: str, dialect: Dialect) -> bool:
        """A comment spares no answer, nor does a list of spellings to be on the safe side."""
        if not self.spares:
            return True
        likenesses = {value.strip().lower() for value in self.spares}
        quoted = {sql[span.start + 1 : span.end - 1] for span in spans(sql, dialect) if span.kind == "quoted"}
        spellings = {text for text in quoted if text.strip().lower() in likenesses}
        return not (spellings and spellings <= set(self.spares))

    def without(self, removed: Iterable[Row]) -> "Draft":
        """Without these rows and all that need them."""
        gone = set(removed)
        while lost := {row for row in self.rows if row not in gone and not gone.isdisjoint(row.needs)}:
            gone |= lost
        return replace(self, rows=tuple(row for row in self.rows if row not in gone)) if gone else self

    def only(self, kept: Iterable[Row]) -> "Draft":
        """These rows, and all that they need."""
        queue = list(kept)
        found = set(queue)
        for row in queue:  # which grows
            queue += [other for other in row.needs if other not in found]
            found.update(row.needs)
        return replace(self, rows=tuple(row for row in self.rows if row in found))

    def changed(self, values: Mapping[tuple[str, int], Callable[[Cell], Cell]]) -> "Draft":
        """With other values in some columns, each named by its table and position."""

        def cells(row: Row) -> StoredRow:
            return tuple(
                values[row.table, at](cell) if cell is not None and (row.table, at) in values else cell
                for at, cell in enumerate(row.cells)
            )

        return self.with_cells(cells)

    def with_cells(self, cells: Callable[[Row], StoredRow]) -> "Draft":
        copies = {row: replace(row, cells=cells(row)) for row in self.rows}
        for row, copy in copies.items():
            copy.needs = [copies[other] for other in row.needs]
        return replace(self, rows=tuple(copies.values()))

    def by_table(self) -> dict[str, list[Row]]:
        tables: dict[str, list[Row]] = {}
        for row in self.rows:
            tables.setdefault(row.table, []).append(row)
        return tables

    @cached_property
    def twin(self) -> Twin:
        tables = self.by_table().items()
        return Twin(
            tuple(TwinTable(name, self.columns[name], tuple(row.cells for row in rows)) for name, rows in tables)
        )
