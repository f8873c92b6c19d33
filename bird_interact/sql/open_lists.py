"""Aggregates that list their values in whatever order the engine meets them."""

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import split
from bird_interact.sql.rewriting import parse

LISTING_WORDS = ("string_agg", "group_concat", "array_agg")


def open_separators(sql: str, dialect: Dialect) -> list[str]:
    """Of each such aggregate, and an empty one for an array. None if anything but a window or the result is sorted."""
    if not (tree := parse(split(sql, dialect)[-1], dialect)):
        return []
    if any(order.parent is not tree and not isinstance(order.parent, exp.Window) for order in tree.find_all(exp.Order)):
        return []
    separators = []
    for listing in tree.find_all(exp.GroupConcat, exp.ArrayAgg):
        separator = listing.args.get("separator") or exp.Literal.string(
            "," if isinstance(listing, exp.GroupConcat) else ""
        )
        if listing.find(exp.Distinct) or listing.find_ancestor(exp.Window) or not separator.is_string:
            return []  # DISTINCT sorts them too
        separators.append(separator.name)
    return separators
