"""Whether SQL can use a value as a table to look rows up in. One short literal could then pick many rows.

substr('0011010', stock, 1)        can
substr(code, 1, 2)                 cannot
"""

import re

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import split, words
from bird_interact.sql.rewriting import Node, parse

# The arguments that say which part of a value is taken.
_PLACES: dict[type[Node], tuple[str, ...]] = {
    exp.Substring: ("start", "length"),
    exp.Left: ("expression",),
    exp.Trim: ("expression",),
    exp.Round: ("decimals",),
    exp.JSONExtract: ("expression", "expressions"),
    exp.JSONExtractScalar: ("expression", "expressions"),
    exp.Bracket: ("expressions",),
    exp.Lag: ("offset",),
    exp.Lead: ("offset",),
    exp.Like: ("expression",),
    exp.ILike: ("expression",),
    exp.Offset: ("expression",),
    exp.Limit: ("expression",),
}
_WORDS = frozenset(
    ["substr", "substring", "left", "trim", "round", "json_extract", "lag", "lead", "like", "ilike", "limit", "with"]
)


def _is_fixed(place: Node) -> bool:
    return place.find(exp.Column, exp.Window, exp.AggFunc, exp.Query) is None


def _looks_up(node: Node) -> bool:
    if isinstance(node, exp.CTE):  # one that reads itself can take a value apart piece by piece
        names = {table.name.lower() for table in node.this.find_all(exp.Table) if not table.db}
        return node.alias.lower() in names and node.this.find(exp.SetOperation) is not None
    places = [child for child in node.iter_expressions() if child.arg_key in _PLACES.get(type(node), ())]
    return not all(map(_is_fixed, places))


def _look_ups(sql: str, dialect: Dialect) -> set[str]:
    found = set()
    for statement in split(sql, dialect):
        tree = parse(statement, dialect)
        if tree is not None and not tree.find(exp.Command):
            found |= {re.sub(r"\w+\.(?=\D)", "", node.sql().lower()) for node in tree.walk() if _looks_up(node)}
        elif "[" in statement or not words(statement).isdisjoint(_WORDS):
            found.add(statement)
    return found


def has_own_look_up(answer: str, solution: str, dialect: Dialect) -> bool:
    return not _look_ups(answer, dialect) <= _look_ups(solution, dialect)
