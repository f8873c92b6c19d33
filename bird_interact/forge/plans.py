"""A task's meaning as a typed plan. Both its SQL and its words are rendered from this, so they cannot disagree."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from decimal import Decimal
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")
VagueKind = Literal["threshold", "measure", "column", "sort", "knowledge"]


@dataclass(frozen=True)
class Subject:
    """The table whose rows a plan is about."""

    table: str  # as SQL, like every name of a table or a column here
    noun: str
    plural: str


@dataclass(frozen=True)
class JoinStep:
    """Along a key: from `column` here to `target` in `other`."""

    column: str
    other: Subject
    target: str


@dataclass(frozen=True)
class Vague(Generic[T]):
    """A part that the request only hints at, by its `term`. A `knowledge` term has a hidden entry."""

    kind: VagueKind
    term: str
    meant: T
    others: tuple[T, ...] = field(compare=False, repr=False)  # what it could as well have meant


@dataclass(frozen=True)
class Term(Generic[T]):
    """A business term that the knowledge base defines."""

    name: str
    meaning: T


# Values: one for each row of the subject.


@dataclass(frozen=True)
class Field:
    column: str
    words: str
    path: tuple[JoinStep, ...] = ()  # to the parent whose column it is
    keys: tuple[str, ...] = ()  # into its JSON
    is_number: bool = False
    adds_up: bool = False  # its sum means something
    is_inexact: bool = False  # of single precision, so that 2.2 is not quite 2.2


@dataclass(frozen=True)
class Rollup:
    """Of a row's children: their number, or the sum of a field."""

    children: JoinStep
    summed: Field | None = None


@dataclass(frozen=True)
class Ratio:
    above: "Value"
    below: "Value"


@dataclass(frozen=True)
class Weighted:
    parts: tuple[tuple[Decimal, "Value"], ...]


@dataclass(frozen=True)
class Period:
    date: Field
    unit: Literal["year", "month"]


@dataclass(frozen=True)
class Tiers:
    value: "Value"
    cuts: tuple[Decimal, ...]  # ascending; each is the least of the next tier
    labels: tuple[str, ...]


# Figures: one for each group of rows.


@dataclass(frozen=True)
class Figure:
    function: Literal["count", "sum", "avg", "max", "min", "distinct"]
    value: "Value | None" = None


@dataclass(frozen=True)
class Share:
    """The percentage of the rows that meet a condition."""

    condition: "Condition"


@dataclass(frozen=True)
class Across:
    """A figure of one group, set against the other groups."""

    figure: Figure
    way: Literal["running", "share", "change"]


# Conditions.


@dataclass(frozen=True)
class Compare:
    value: "Value"
    operator: Literal[">=", "<="]
    number: Decimal


@dataclass(frozen=True)
class Dated:
    date: Field
    operator: Literal[">=", "<"]
    day: str


@dataclass(frozen=True)
class OneOf:
    value: Field
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Absent:
    value: Field


@dataclass(frozen=True)
class Has:
    children: JoinStep
    is_negated: bool
    condition: "Condition | None" = None


@dataclass(frozen=True)
class AboveAverage:
    value: "Value"
    among: Field | None = None  # the average of the rows with the same value here


@dataclass(frozen=True)
class Joined:
    word: Literal["and", "or"]
    first: "Condition"
    second: "Condition"


Value = Field | Rollup | Ratio | Weighted | Period | Tiers | Figure | Share | Across | Term[Any] | Vague[Any]
PlainCondition = Compare | Dated | OneOf | Absent | Has | AboveAverage | Joined
Condition = PlainCondition | Term[Any] | Vague[Any]


@dataclass(frozen=True)
class Order:
    key: Value
    is_descending: bool
    ties_by: Value | None = None


# Requests.


@dataclass(frozen=True)
class Listing:
    """Rows of the subject."""

    subject: Subject
    filters: tuple[Condition, ...]
    outputs: tuple[Value, ...]
    order: Order | Vague[Order] | None = None
    top: int | Vague[int] | None = None


@dataclass(frozen=True)
class Summary:
    """Figures for each group, or for all rows."""

    subject: Subject
    filters: tuple[Condition, ...]
    groups: tuple[Value, ...]
    figures: tuple[Value, ...]
    having: Condition | None = None
    order: Order | Vague[Order] | None = None
    top: int | Vague[int] | None = None


@dataclass(frozen=True)
class Leaders:
    """The rows with the highest value within each group."""

    subject: Subject
    filters: tuple[Condition, ...]
    group: Value
    label: Value
    value: Value
    top: int | Vague[int]


@dataclass(frozen=True)
class Overlap:
    """The values that two sets of rows have between them."""

    subject: Subject
    value: Value
    operator: Literal["INTERSECT", "EXCEPT", "UNION"]
    first: Condition
    second: Condition


@dataclass(frozen=True)
class Update:
    subject: Subject
    filters: tuple[Condition, ...]
    target: Field
    change: str | int | Vague[int]  # a text to set, or a number to add


@dataclass(frozen=True)
class Delete:
    subject: Subject
    filters: tuple[Condition, ...]


@dataclass(frozen=True)
class NewColumn:
    subject: Subject
    name: str
    value: Value


@dataclass(frozen=True)
class View:
    name: str
    query: Listing | Summary


Query = Listing | Summary | Leaders | Overlap
Plan = Query | Update | Delete | NewColumn | View


def parts(node: object) -> Iterator[Any]:
    """A plan and all that is in it, without the other readings of what is vague."""
    if isinstance(node, tuple):
        for item in node:
            yield from parts(item)
    elif is_dataclass(node) and not isinstance(node, Subject | JoinStep):
        yield node
        for part in fields(node):
            if part.compare:
                yield from parts(getattr(node, part.name))


def vague_points(node: object) -> list[Vague[Any]]:
    return list(dict.fromkeys(part for part in parts(node) if isinstance(part, Vague)))


def term_names(node: object) -> list[str]:
    """What the request calls its business terms and its vague points."""
    named = [part for part in parts(node) if isinstance(part, Term | Vague)]
    return [part.name if isinstance(part, Term) else part.term for part in named]


def meant(node: Any) -> Any:
    while isinstance(node, Vague | Term):
        node = node.meant if isinstance(node, Vague) else node.meaning
    return node


def widened(plan: Listing | Summary, value: Value) -> Listing | Summary:
    """With a further, last column."""
    if isinstance(plan, Summary):
        return replace(plan, figures=(*plan.figures, value))
    return replace(plan, outputs=(*plan.outputs, value))


def read_as(node: T, point: Vague[Any], reading: object) -> T:
    """The plan, had the vague point meant something else."""
    changed: Any = node
    if isinstance(node, Vague) and node == point:
        changed = replace(node, meant=reading)
    elif isinstance(node, tuple):
        changed = tuple(read_as(item, point, reading) for item in node)
    elif is_dataclass(node) and not isinstance(node, type | Subject | JoinStep | Field):
        inner = {part.name: read_as(getattr(node, part.name), point, reading) for part in fields(node) if part.compare}
        changed = replace(node, **inner)
    result: T = changed
    return result
