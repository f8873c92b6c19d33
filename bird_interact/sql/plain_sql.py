"""Whether an answer is so plain that it cannot hold what its author read in the data.

    solution   WHERE price >= 60
    answer     WHERE cents > 5999           is plain: its constant is the task's
               WHERE cents IN (6350, 7675)  is not

There are endless ways to spell a list of rows, so each part of the answer must be on a short list, or in the solution.
"""

import re
from collections import Counter
from typing import NamedTuple

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Table
from bird_interact.sql.constants import as_number
from bird_interact.sql.given_constants import GivenConstants
from bird_interact.sql.lexer import OF_THE_SESSION, split
from bird_interact.sql.lineage import ColumnRef, Lineage
from bird_interact.sql.rewriting import Node, parse, write

# fmt: off
_STRUCTURE = (
    exp.Select, exp.From, exp.Join, exp.Lateral, exp.Where, exp.Group, exp.Having, exp.Order, exp.Ordered, exp.Limit,
    exp.Fetch, exp.LimitOptions, exp.Distinct, exp.With, exp.CTE, exp.Subquery, exp.SetOperation, exp.Paren, exp.Tuple,
    exp.Table, exp.TableAlias, exp.Alias, exp.Column, exp.Identifier, exp.Star, exp.Literal, exp.Null, exp.Boolean,
    exp.Filter, exp.Window, exp.WindowSpec, exp.DataTypeParam, exp.JSONPath, exp.JSONPathPart, exp.Var,
    exp.Create, exp.Schema, exp.Insert, exp.Update, exp.Delete, exp.And, exp.Not, exp.Any, exp.All, exp.Neg,
    exp.Transaction, exp.Commit, exp.Drop, exp.ColumnDef, exp.ColumnConstraint, exp.PrimaryKeyColumnConstraint,
    exp.NotNullColumnConstraint,
)
_COMPARISONS = (
    exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Between, exp.In, exp.Is,
    exp.Like, exp.ILike, exp.Exists,
)
_CHOICES = (exp.Or, exp.If, exp.Nullif, exp.Except, exp.Filter)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div)
_AGGREGATES = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)
_FUNCTIONS = (
    exp.Rank, exp.DenseRank, exp.RowNumber, exp.Lag, exp.Lead, exp.Round, exp.Abs, exp.Floor, exp.Ceil, exp.Cast,
    exp.Case, exp.Coalesce, exp.Lower, exp.Upper, exp.Trim, exp.Substring, exp.Left, exp.JSONExtract,
    exp.JSONExtractScalar, exp.Date, exp.TimeToStr, exp.TsOrDsToTimestamp, exp.Extract, exp.TimestampTrunc,
    exp.Interval, exp.CurrentDate, exp.CurrentTimestamp,
)
# fmt: on
_NAMED_FUNCTIONS = ("age", "date", "datetime", "julianday", "time", "total")
_TYPES = {*exp.DataType.NUMERIC_TYPES, *exp.DataType.TEXT_TYPES, *exp.DataType.TEMPORAL_TYPES}
# How many more of each sort an answer may have than the solution. With many, any number could be worked out.
_MOST_MORE: list[tuple[tuple[type[Node], ...], int]] = [
    ((exp.Select,), 3),
    ((exp.Table,), 5),
    (_COMPARISONS, 8),
    (_CHOICES, 3),
    (_ARITHMETIC, 6),
    ((exp.Func,), 16),
    ((Node,), 200),
]
_MOST_MORE_CONSTANTS = 6
_UNITS = {7, 10, 12, 24, 60, 100, 365, 1000, 1024, 3600, 60_000, 86_400, 1_000_000}
_OF_DATES = re.compile(r"(%[A-Za-z]|[-/: ])*|now|start of (day|month|year)|[-+]?1 (day|month|year)")
_OF_FORM = (exp.DataTypeParam, exp.Group, exp.Ordered, exp.Count, exp.Round, exp.Substring, exp.Left)


class PlainSql(NamedTuple):
    sql: str  # written from the parts that were checked, so it holds nothing that the parser missed
    own_values: list[tuple[ColumnRef, str]]  # those that the task does not give, each with the column held against it


def _trees(sql: str, dialect: Dialect) -> list[Node | None]:
    return [parse(statement, dialect) for statement in split(sql, dialect)]


def _is_listed(node: Node) -> bool:
    if isinstance(node, exp.DataType):
        return node.this in _TYPES
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _NAMED_FUNCTIONS
    if isinstance(node, exp.With):
        return not node.recursive
    return isinstance(node, (*_STRUCTURE, *_COMPARISONS, *_CHOICES, *_ARITHMETIC, *_AGGREGATES, *_FUNCTIONS))


def _unlisted(nodes: list[Node]) -> Counter[tuple[object, ...]]:
    """Each by its kind and the words in it, such as a function's name or its body."""
    return Counter(
        (type(node), *(str(value).lower() for value in node.args.values() if isinstance(value, str | exp.DType)))
        for node in nodes
        if not _is_listed(node)
    )


def _is_of_form(node: Node) -> bool:
    """A position, a size or a number of places."""
    is_a_value = node.arg_key == "this" and isinstance(node.parent, exp.Round | exp.Substring | exp.Left)
    return node.is_int and isinstance(node.parent, _OF_FORM) and not is_a_value


def _constants(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if isinstance(node, exp.Literal | exp.Boolean) and not _is_of_form(node)]


def _tells_nothing(constant: Node) -> bool:
    if isinstance(constant, exp.Boolean) or (number := as_number(constant.name)) in (0, 1):
        return True
    is_a_unit = number in _UNITS and isinstance(constant.parent, exp.Mul | exp.Div)
    return is_a_unit or _OF_DATES.fullmatch(constant.name) is not None


def _held_against(constant: Node) -> Node | None:
    """The other side of the comparison of which it is a whole side."""
    while isinstance(constant.parent, exp.Cast | exp.Neg | exp.Paren):
        constant = constant.parent
    if not isinstance(comparison := constant.parent, _COMPARISONS):
        return None
    other: Node | None = comparison.expression if constant is comparison.this else comparison.this
    return other


def _bare(value: Node | None) -> Node | None:
    """Without what only changes its form."""
    while isinstance(value, exp.Paren | exp.Cast | exp.Lower | exp.Upper | exp.Trim | exp.Date | exp.Coalesce):
        value = value.this
    return value


class _Checker:
    def __init__(self, tables: tuple[Table, ...], dialect: Dialect, solution: list[Node], request: str) -> None:
        self._lineage, self._dialect = Lineage(tables, dialect.quotes_may_be_text), dialect
        self._given = GivenConstants((constant.name for constant in _constants(solution)), request)
        self._names = {table.name.lower() for table in tables}
        self._names |= {column.name.lower() for table in tables for column in table.columns}
        self._names |= {node.name.lower() for node in solution if isinstance(node, exp.Identifier)}
        self.own_values: list[tuple[ColumnRef, str]] = []

    def accepts(self, tree: Node) -> bool:
        self._lineage.queries |= {cte.alias.lower(): cte for cte in tree.find_all(exp.CTE)}
        if isinstance(tree, exp.Create) and tree.expression and (made := tree.find(exp.Table)):
            self._lineage.queries[made.name.lower()] = tree.expression
        nodes = list(tree.walk())
        names = [node for node in nodes if isinstance(node, exp.Table | exp.Column)]
        return all(map(self._accepts_name, names)) and all(map(self._accepts_constant, _constants(nodes)))

    def _accepts_name(self, node: exp.Table | exp.Column) -> bool:
        """An unknown one may be a call, as `row.to_json` is, or on SQLite a text."""
        name = node.name.lower()
        if name in self._names or node.is_star:
            return True
        if isinstance(node, exp.Table):
            within = node.find_ancestor(exp.CTE)  # SQLite recurses without being told to
            return name in self._lineage.queries and not (within and within.alias.lower() == name)
        if isinstance(node.parent, exp.Ordered | exp.Group) and not node.table:
            return True
        if self._dialect.quotes_may_be_text and not node.table:
            if not name.isidentifier():
                return False
            node.this.set("quoted", False)  # so that it fails if it was a text
        return self._lineage.follow(node) is not None

    def _accepts_constant(self, constant: Node) -> bool:
        if _tells_nothing(constant) or self._given.has(constant.name):
            return True
        if not (other := _held_against(constant)):
            return False
        value = _bare(self._lineage.traced(other))
        place = self._lineage.place_of(value)
        is_tried = place or isinstance(value, (*_AGGREGATES, exp.Subquery, exp.TimeToStr, exp.Extract))
        if is_tried and self._given.has_as_a_bound(constant.name):
            return True
        if place:
            self.own_values.append((place, constant.name))
        return place is not None


def plain_sql(answer: str, solution: str, request: str, tables: tuple[Table, ...], dialect: Dialect) -> PlainSql | None:
    """None if the answer is not plain."""
    parsed = _trees(answer, dialect)
    if len(trees := [tree for tree in parsed if tree]) < len(parsed):
        return None
    theirs = [node for tree in trees for node in tree.walk()]
    ours = [node for tree in _trees(solution, dialect) if tree for node in tree.walk()]
    for sort, most in _MOST_MORE:
        if sum(isinstance(node, sort) for node in theirs) - sum(isinstance(node, sort) for node in ours) > most:
            return None
    if _unlisted(theirs) - _unlisted(ours) or len(_constants(theirs)) - len(_constants(ours)) > _MOST_MORE_CONSTANTS:
        return None
    checker = _Checker(tables, dialect, ours, request)
    if not all(map(checker.accepts, trees)):
        return None
    written = [write(tree, dialect) for tree in trees]
    sql = ";\n".join(filter(None, written))
    return None if None in written or OF_THE_SESSION.search(sql) else PlainSql(sql, checker.own_values)
