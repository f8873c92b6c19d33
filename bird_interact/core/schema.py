"""A database's schema as data. Names are as the engine stores them; only `sql_name` is ready to go into SQL."""

from dataclasses import dataclass, field
from typing import Literal

ColumnKind = Literal[
    "integer", "real", "decimal", "text", "boolean", "date", "timestamp", "time", "json", "array", "enum", "binary",
    "other",
]  # fmt: skip
NUMERIC = ("integer", "real", "decimal")
TableKind = Literal["table", "view", "materialized view", "foreign table", "virtual table"]


@dataclass(frozen=True)
class Column:
    name: str
    sql_name: str
    type: str  # as declared; SQLite allows none
    kind: ColumnKind
    not_null: bool = False
    default: str | None = None  # an SQL expression
    generated: bool = False  # computed from other columns, so it takes no value
    identity: Literal["always", "by default"] | None = None  # the engine numbers it; `serial` has a default instead
    comment: str = ""
    enum_values: tuple[str, ...] = ()  # of its type, or of its elements if it is an array
    formula: str = ""  # of a generated one
    collation: str = ""  # where no definition gives it

    @property
    def is_numbered(self) -> bool:
        """Whether the engine numbers new rows, as an identity or from a sequence."""
        return bool(self.identity) or "nextval" in (self.default or "")


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    target_schema: str
    target_table: str
    target_columns: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A table or a view."""

    schema: str
    name: str
    sql_name: str
    kind: TableKind
    columns: tuple[Column, ...]
    comment: str = ""
    primary_key: tuple[str, ...] = ()
    unique_keys: tuple[tuple[str, ...], ...] = ()  # from constraints, and from whole indexes on plain columns
    foreign_keys: tuple[ForeignKey, ...] = ()
    checks: tuple[str, ...] = ()  # SQL expressions
    constraints: tuple[str, ...] = ()  # every constraint in the engine's words, where there is no `definition`
    definition: str = ""  # the CREATE statement as it was written, where the engine keeps it
    query: str = ""  # of a view, where there is no `definition`
    is_index: bool = False  # it lists what a full-text index holds, and goes with the table that it is named after
    is_partition: bool = False  # its rows are also those of another table

    @property
    def is_view(self) -> bool:
        return self.kind in ("view", "materialized view")


@dataclass(frozen=True)
class Trigger:
    schema: str
    table: str
    name: str
    definition: str


@dataclass(frozen=True)
class Routine:
    schema: str
    name: str
    sql_name: str
    kind: Literal["function", "procedure", "aggregate"]
    argument_types: tuple[str, ...]
    # The signature above is what makes it this routine.
    argument_names: tuple[str, ...] = field(default=(), compare=False)
    optional_arguments: int = field(default=0, compare=False)
    is_for_triggers: bool = field(default=False, compare=False)
    definition: str = field(default="", compare=False)


@dataclass(frozen=True)
class Definition:
    """A constraint, an index, a trigger, a grant or anything else that no row shows. Equal ones do the same."""

    kind: str
    table: str  # the name of the one that it belongs to, if any
    name: str = field(compare=False)
    text: str
    schema: str = ""  # of its table, where the engine has several

    def is_on(self, table: Table) -> bool:
        return self.table == table.name and self.schema in ("", table.schema)


@dataclass(frozen=True)
class Catalog:
    """What the database's makers defined, without the objects of the engine and of its extensions."""

    tables: tuple[Table, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    routines: tuple[Routine, ...] = ()
    definitions: tuple[Definition, ...] = ()

    def definitions_of(self, table: Table) -> set[Definition]:
        return {definition for definition in self.definitions if definition.is_on(table)}

    @property
    def code(self) -> str:
        """All the SQL that it may run."""
        texts = [table.query or table.definition for table in self.tables]
        texts += [column.default or "" for table in self.tables for column in table.columns]
        texts += [routine.definition for routine in self.routines]
        return "\n".join(texts + [item.text for item in self.definitions if item.kind != "comment"])

    def target_of(self, key: ForeignKey) -> Table | None:
        """None where the key names a table that is not there, as SQLite allows."""
        for table in self.tables:
            if (table.schema, table.name) == (key.target_schema, key.target_table):
                return table
        return None


@dataclass(frozen=True)
class Inspection:
    """A database as a session has left it. Tables and routines are in the order of their making."""

    catalog: Catalog = Catalog()  # empty unless it was asked for
    written: frozenset[str] | None = None  # the tables whose rows the session may have changed; None: any
    may_have_defined: bool = True  # else the catalog is as it was
    counters: tuple[tuple[str, int], ...] = ()  # the last number that each sequence has given
    error: str | None = None  # the session cannot be looked into
