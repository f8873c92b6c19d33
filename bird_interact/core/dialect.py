"""What differs between the engines' SQL. Code outside `engines/` asks a `Dialect`, and names no engine."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # even --help reads the dialects
    from bird_interact.core.schema import ColumnKind

# Those that sqlglot reads in pairs, or as names.
_RESERVED = frozenset(
    """add analyse both check column constraint default deferrable do foreign group index initially leading only order
    placing primary raise references symmetric to trailing transaction user variadic""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Syntax:
    """What the lexer must know."""

    openers: re.Pattern[str]  # the start of a comment or of quoted text, or a semicolon
    line_end: re.Pattern[str]
    comments_nest: bool
    semicolons_in_parentheses: bool  # as in CREATE RULE ... DO (a; b)
    statement_with_body: re.Pattern[str]  # its semicolons between BEGIN and END do not end it


@dataclass(frozen=True)
class RowSyntax:
    """How rows are read out of a table, and put back exactly."""

    stored: str  # selects a `{column}` as a `Cell`
    are_text: bool  # whether every such cell is text
    typed: str  # makes a `{cell}` a value of a `{type}` again
    spread: str  # ends `FROM table`, to take the same `{percent}` of it, or one row in `{step}`, every time
    in_turn: str  # ends a query of one table, so that its rows come in the same order every time
    values: str  # in an INSERT that gives every column
    are_read_as_inserted: bool
    later: str  # a `{day}`, so many `{days}` on
    emptying: str  # removes all rows of a `{table}`
    digest: Callable[[Sequence[str]], str]  # an aggregate of these cells that does not depend on the rows' order
    if_number: str  # a `{value}` computed from a `{column}` of numbers, which may hold something else
    without_triggers: str  # turns off triggers and the checks of references, until the transaction ends


@dataclass(frozen=True)
class Writing:
    """What the forge must know to write tasks."""

    # Of a date: its year, month and day_of_month as numbers, year_and_month as in 2020-07, and is_weekend.
    # Of two numbers: the least and the greatest.
    functions: dict[str, str]
    json_value: Callable[[str, Sequence[str], bool], str]  # of a column, under plain keys; as a number, or as text
    is_odd_number: str  # of `{0}`, in a column of numbers: it is none, or no finite one
    is_odd_day: str  # likewise
    fraction: str  # the type to cast to before a division
    rounds_only_decimals: bool
    statistics: dict[Literal["deviation", "median"], str]  # aggregates of `{0}`
    function: str  # makes one, from its `{name}`, `{parameters}`, `{result}` and `{body}`; empty if there are none
    guard: tuple[str, ...]  # make a trigger `{name}` that refuses an `{event}` on a `{table}` under a `{condition}`
    adds_references_later: bool  # a table can refer only to one that exists


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str  # as in --engine; also sqlglot's name for it
    title: str
    own_syntax: str  # a pattern for what only a script for this engine holds
    quotes_may_be_text: bool  # a name in double quotes that no column has is a string
    syntax: Syntax
    rows: RowSyntax
    writing: Writing
    plain_name: re.Pattern[str]  # needs no quotes, unless it is a keyword
    type_kinds: tuple[tuple[str, "ColumnKind"], ...]  # patterns for the start of a type; the first that matches holds

    # A worker gets a copy with each job, and must know it again.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dialect) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def quote(self, identifier: str) -> str:
        return '"' + identifier.replace('"', '""') + '"'

    def plain(self, sql_name: str) -> str:
        """Without quotes that it does not need."""
        from sqlglot import Dialect as Grammar

        name = sql_name.strip('"')
        is_keyword = (
            name.upper() in Grammar.get_or_raise(self.name).tokenizer_class.KEYWORDS or name.lower() in _RESERVED
        )
        return name if self.plain_name.fullmatch(name) and not is_keyword else sql_name

    def kind_of(self, declared_type: str) -> "ColumnKind":
        for pattern, kind in self.type_kinds:
            if re.match(pattern, declared_type, re.IGNORECASE):
                return kind
        return "other"
