"""What a phase asks for: a query in stages, or a write."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from bird_interact.forge.expressions import Column, Doubt, Expression, Subject, Term


class NoPlanError(Exception):
    """The database has nothing for what was drawn."""


@dataclass(frozen=True)
class Order:
    key: Expression  # one of the outputs
    is_descending: bool
    ties_by: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Query:
    """One stage. A query that is its source becomes a CTE, whose outputs it reads as `Earlier`."""

    source: "Subject | Query | Stored"
    outputs: tuple[Expression, ...]
    filters: tuple[Expression, ...] = ()
    groups: int = 0  # so many of the outputs, from the first, make the groups
    having: Expression | None = None
    order: Order | Doubt | None = None
    limit: int | Doubt | None = None
    places: int | Doubt | None = None  # that fractions are rounded to
    is_staged: bool = False  # its terms are worked out in CTEs, one for each depth

    @property
    def first_stage(self) -> "Query":
        return self.source.first_stage if isinstance(self.source, Query) else self

    @property
    def subject(self) -> Subject:
        source = self.source.query if isinstance(self.source, Stored) else self.source
        return source if isinstance(source, Subject) else source.subject


@dataclass(frozen=True)
class Stored:
    """A view or a summary table. As a plan it makes one, and as a source it reads it."""

    name: str
    kind: Literal["view", "table"]
    query: Query
    replaces: bool = False

    @property
    def subject(self) -> Subject:
        return self.query.subject


@dataclass(frozen=True)
class Update:
    subject: Subject
    key: Column | None
    filters: tuple[Expression, ...]
    target: Column
    change: Expression  # its new value


@dataclass(frozen=True)
class Delete:
    source: Subject | Stored
    key: Column | None
    filters: tuple[Expression, ...]

    @property
    def subject(self) -> Subject:
        return self.source if isinstance(self.source, Subject) else self.source.subject


@dataclass(frozen=True)
class NewColumn:
    subject: Subject
    key: Column | None
    name: str
    value: Expression


@dataclass(frozen=True)
class NewFunction:
    subject: Subject
    name: str
    parameters: tuple[Column, ...]
    value: Expression


@dataclass(frozen=True)
class Guard:
    """A trigger that refuses rows."""

    subject: Subject
    name: str
    event: Literal["INSERT", "UPDATE"]
    filters: tuple[Expression, ...]


@dataclass(frozen=True)
class Saved:
    """A team's own query, as they wrote it, with doubts in place of some constants."""

    pieces: tuple[str | Doubt, ...]
    is_ordered: bool
    terms: tuple[Term | Doubt, ...] = ()  # those that its question names


Write: TypeAlias = Stored | Update | Delete | NewColumn | NewFunction | Guard
Plan: TypeAlias = Query | Write | Saved
