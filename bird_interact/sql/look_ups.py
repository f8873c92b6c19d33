"""Whether SQL can use a value as a table to look rows up in. One short literal could then pick many rows.

substr('0011010', stock, 1)        can
substr(code, 1, 2)                 cannot
"""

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
    return isinstance(place.this if isinstance(place, exp.Neg) else place, exp.Literal | exp.JSONPath)


def _looks_up(node: Node) -> bool:
    if isinstance(node, exp.CTE):  # one that reads itself can take a value apart piece by piece
        return any(table.name.lower() == node.alias.lower() and not table.db for table in node.this.find_all(exp.Table))
    places = [child for child in node.iter_expressions() if child.arg_key in _PLACES.get(type(node), ())]
    return not all(map(_is_fixed, places))


def may_look_up(sql: str, dialect: Dialect) -> bool:
    for statement in split(sql, dialect):
        tree = parse(statement, dialect)
        if tree is None or tree.find(exp.Command):
            if "[" in statement or not words(statement).isdisjoint(_WORDS):
                return True
        elif any(map(_looks_up, tree.walk())):
            return True
    return False
