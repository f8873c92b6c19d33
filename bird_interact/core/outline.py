"""What a database defines after some SQL has run on it: enough to see what the SQL made, changed and removed."""

from dataclasses import dataclass
from typing import Literal

from bird_interact.core.schema import Column


@dataclass(frozen=True)
class Relation:
    name: str
    sql_name: str
    kind: str  # a table, a view or a materialized view
    columns: tuple[Column, ...]
    rules: str  # in the engine's words: a view's query, or a table's constraints and triggers


@dataclass(frozen=True)
class Function:
    name: str
    sql_name: str
    kind: Literal["function", "procedure", "trigger", "aggregate"]
    argument_types: tuple[str, ...]
    argument_names: tuple[str, ...]
    optional_arguments: int
    body: str


@dataclass(frozen=True)
class Fitting:
    """Something that no row shows. Two with one kind and description do the same."""

    kind: Literal["index", "trigger", "comment", "type", "grant", "sequence", "schema", "policy"]
    name: str
    description: str


@dataclass(frozen=True)
class Outline:
    """Each kind of thing in the order of its making."""

    relations: tuple[Relation, ...] = ()
    functions: tuple[Function, ...] = ()
    fittings: tuple[Fitting, ...] = ()
    written: frozenset[str] | None = None  # the tables whose rows this session may have changed; None: any
    error: str | None = None  # the session cannot be looked into
