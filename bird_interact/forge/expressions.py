"""The typed expressions that tasks are built from. Both the SQL and the words are rendered from them.

    Comparison(Term("Order Yield Ratio", Arithmetic(amount, "/", quantity)), ">=", Constant(12))

is `amount / quantity >= 12`, and "whose Order Yield Ratio is at least 12".
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, is_dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar

T = TypeVar("T")
Type = Literal["number", "text", "day", "truth"]
Operator = Literal[">=", ">", "<=", "<", "="]
Aggregate = Literal["count", "share", "sum", "avg", "min", "max", "deviation", "median", "distinct"]
FunctionName = Literal[
    "abs", "sqrt", "ln", "exp", "square", "floor", "ceil", "least", "greatest", "fraction", "length",
    "year", "month", "day_of_month", "is_weekend", "is_missing", "not",
]  # fmt: skip
WindowWay = Literal[
    "rank", "dense_rank", "rank_from_below", "share", "behind", "off_mean",
    "running", "change", "previous", "moving", "best_so_far", "since_first",
]  # fmt: skip
# The benchmark's names, less their ending "_ambiguity".
DoubtKind = Literal[
    "knowledge", "knowledge_linking", "schema_linking", "semantic", "intent", "sort", "decimal", "null", "join"
]


@dataclass(frozen=True)
class Subject:
    """A table, and what its rows are called."""

    table: str
    noun: str
    plural: str

    @property
    def short(self) -> str:
        """For the names of things that belong to it."""
        return self.noun.removesuffix(" record").removesuffix(" data").split()[-1]


@dataclass(frozen=True)
class JoinStep:
    column: str
    other: Subject
    target: str


@dataclass(frozen=True)
class Column:
    name: str  # as SQL writes it
    words: str
    type: Type
    path: tuple[JoinStep, ...] = ()  # from the subject to its table; each step finds exactly one row
    keys: tuple[str, ...] = ()  # into a JSON document
    marks: tuple[str, ...] = ()  # to be taken out of a text, which leaves a number
    is_fractional: bool = False  # dividing it needs no cast
    adds_up: bool = False


@dataclass(frozen=True)
class Constant:
    value: Decimal | str
    words: str = ""  # where it is said otherwise than it is written, as a month is


@dataclass(frozen=True)
class Arithmetic:
    left: "Expression"
    operator: Literal["+", "-", "*", "/"]
    right: "Expression"


@dataclass(frozen=True)
class Function:
    name: FunctionName
    argument: "Expression"
    other: "Expression | None" = None


@dataclass(frozen=True)
class Filled:
    """With a value in place of a missing one."""

    column: Column
    default: Constant


@dataclass(frozen=True)
class Period:
    day: Column
    unit: Literal["year", "month"]


@dataclass(frozen=True)
class Comparison:
    value: "Expression"
    operator: Operator
    bound: "Expression"


@dataclass(frozen=True)
class OneOf:
    value: "Expression"
    texts: tuple[str, ...]
    is_negated: bool = False


@dataclass(frozen=True)
class Joined:
    left: "Expression"
    word: Literal["and", "or"]
    right: "Expression"


@dataclass(frozen=True)
class Cases:
    branches: tuple[tuple["Expression", "Expression"], ...]
    otherwise: "Expression"


@dataclass(frozen=True)
class Figure:
    """An aggregate of a group's rows, or of those among them that meet `condition`."""

    function: Aggregate
    value: "Expression | None" = None
    condition: "Expression | None" = None


@dataclass(frozen=True)
class Rollup:
    """A figure of a row's children. If some rows have none, the join is an outer one, and theirs is 0."""

    children: JoinStep
    figure: Figure
    is_outer: bool = False


@dataclass(frozen=True)
class Average:
    """Over the whole of the subject's table."""

    column: Column


@dataclass(frozen=True)
class Earlier:
    """An output of the stage before."""

    value: "Expression"


@dataclass(frozen=True)
class Window:
    way: WindowWay
    value: Earlier
    by: Earlier | None = None  # the groups of a rank, or the periods of a series


@dataclass(frozen=True)
class OwnSql:
    """A team's own expression. The subject's alias goes between its pieces."""

    pieces: tuple[str, ...]
    type: Type
    is_figure: bool = False


@dataclass(frozen=True)
class Slot:
    name: str


@dataclass(frozen=True, eq=False)
class Form:
    """An entry of `idioms.yaml`."""

    name: str
    body: "Expression"  # with slots
    slots: tuple[str, ...]  # of the body and of the phrasings
    needs: tuple[str, ...]
    says: tuple[str, ...]
    is_held_out: bool = False  # only the test split has it


@dataclass(frozen=True)
class Idiom:
    """What is said in other words than it is computed: "capped at 40", "unless", "weighted by"."""

    form: Form
    parts: tuple["Expression", ...]  # one for each slot

    @property
    def body(self) -> "Expression":
        parts = dict(zip(self.form.slots, self.parts, strict=True))

        def filled(node: Any) -> Any:
            return parts[node.name] if isinstance(node, Slot) else _rebuilt(node, filled)

        body: Expression = filled(self.form.body)
        return body


@dataclass(frozen=True)
class Term:
    """An entry of the knowledge base: a formula, a class or a rule."""

    name: str
    body: "Expression"
    short: str = ""  # its initials
    loosely: tuple[str, ...] = ()  # other words for it; its description has the first
    plural: str = ""  # of a rule's name
    id: str = ""  # none if it belongs to one task, which hides it
    is_gap: bool = False  # other terms name it, but each task gives it a body of its own

    @property
    def title(self) -> str:
        return f"{self.name} ({self.short})" if self.short else self.name


@dataclass(frozen=True, eq=False)
class Doubt:
    """What a request leaves open. `meant` and `others` are expressions, or an order, a limit or places to round to."""

    kind: DoubtKind
    term: str
    meant: Any
    others: tuple[Any, ...] = ()
    clause: str = ""  # of a condition: how the request says it, with the term in it
    is_critical: bool = True  # the budget pays for a question on it


Expression: TypeAlias = (
    Column | Constant | Arithmetic | Function | Filled | Period | Comparison | OneOf | Joined | Cases | Figure
    | Rollup | Average | Earlier | Window | OwnSql | Slot | Idiom | Term | Doubt
)  # fmt: skip
_LEAVES = (Column, Constant, Subject, JoinStep, OwnSql, Slot, Form, str)


def number(value: Decimal | float) -> Constant:
    return Constant(Decimal(str(value)))


def children(node: object) -> list[object]:
    if isinstance(node, Doubt):
        return [node.meant]
    if isinstance(node, tuple):
        return list(node)
    return [] if isinstance(node, _LEAVES) or not is_dataclass(node) else list(vars(node).values())


def walk(node: object) -> list[object]:
    """It and all that is in it, the innermost first. Of a doubt, only what is meant."""
    found, waiting = [], [node]
    while waiting:
        found.append(part := waiting.pop())
        waiting += children(part)
    return found[::-1]


def found_in(node: object, kind: type[T]) -> list[T]:
    return list(dict.fromkeys(part for part in walk(node) if isinstance(part, kind)))


def terms_in(node: object) -> list[Term]:
    """Those that it names itself, and not those that they build on."""
    if isinstance(node, Term):
        return [node]
    return list(dict.fromkeys(term for child in children(node) for term in terms_in(child)))


def replaced(node: Any, changes: Mapping[Any, Any]) -> Any:
    """`changes` are for doubts and terms."""
    if isinstance(node, Doubt | Term) and node in changes:
        return changes[node]
    if isinstance(node, Doubt):
        inside = replaced(node.meant, changes)
        return node if inside == node.meant else replace(node, meant=inside)
    return _rebuilt(node, lambda part: replaced(part, changes))


def resolved(node: Any) -> Any:
    """With what is meant in place of every doubt."""
    return resolved(node.meant) if isinstance(node, Doubt) else _rebuilt(node, resolved)


def _rebuilt(node: Any, change: Any) -> Any:
    if isinstance(node, tuple):
        return tuple(map(change, node))
    if isinstance(node, _LEAVES) or not is_dataclass(node) or isinstance(node, type):
        return node
    return type(node)(*map(change, vars(node).values()))


def meant(node: Any) -> Any:
    return meant(node.meant) if isinstance(node, Doubt) else node


def type_of(value: Expression) -> Type:
    match value := meant(value):
        case Column() | OwnSql():
            return value.type
        case Term() | Idiom():
            return type_of(value.body)
        case Function(name="is_weekend" | "is_missing" | "not"):
            return "truth"
        case Earlier():
            return type_of(value.value)
        case Filled():
            return value.column.type
        case Cases():
            return type_of(value.otherwise)
        case Constant():
            return "text" if isinstance(value.value, str) else "number"
        case Period():
            return "day"
        case Comparison() | OneOf() | Joined():
            return "truth"
    return "number"


def depth(node: object) -> int:
    """How many terms build on one another in it."""
    return isinstance(node, Term) + max(map(depth, children(node)), default=0)


def is_figure(value: Expression) -> bool:
    value = meant(value)
    if isinstance(value, Term):
        return is_figure(value.body)
    if isinstance(value, Idiom):
        return bool(found_in(value.form.body, Figure))
    return isinstance(value, Figure) or (isinstance(value, OwnSql) and value.is_figure)


def is_wordy(value: Expression) -> bool:
    """Whether its name is too long to be said again."""
    value = meant(value)
    if isinstance(value, Earlier | Window):
        return is_wordy(value.value)
    return isinstance(value, Idiom) or (isinstance(value, Figure) and value.condition is not None)


def is_rounded(value: Expression) -> bool:
    """Whether it may be a computed fraction, which a query's `places` apply to."""
    value = meant(value)
    if isinstance(value, Earlier):
        return is_rounded(value.value)
    return is_fractional(value, any) and not isinstance(value, Column)


def is_fractional(value: Expression, of_choices: Callable[[Iterable[bool]], bool] = all) -> bool:
    """Whether the engine is sure to take it for a fraction; or, with `any`, whether it may."""
    inner = partial(is_fractional, of_choices=of_choices)
    match value := meant(value):
        case Column():
            return value.is_fractional
        case Constant():
            return isinstance(value.value, Decimal) and value.value != value.value.to_integral_value()
        case Arithmetic():
            return value.operator == "/" or inner(value.left) or inner(value.right)
        case Function(name="abs" | "least" | "greatest"):
            return of_choices(map(inner, filter(None, (value.argument, value.other))))
        case Function():
            return value.name in ("sqrt", "ln", "exp", "square", "fraction")
        case Cases():
            return of_choices(map(inner, (*(then for _, then in value.branches), value.otherwise)))
        case Term() | Idiom():
            return inner(value.body)
        case Earlier():
            return inner(value.value)
        case Rollup():
            return not value.is_outer and inner(value.figure)
        case Figure() if value.function in ("sum", "min", "max"):
            return value.value is not None and inner(value.value)
        case Figure():
            return value.function not in ("count", "distinct")
        case Window():
            return value.way in ("share", "off_mean", "moving") or ("rank" not in value.way and inner(value.value))
    return isinstance(value, Average)
