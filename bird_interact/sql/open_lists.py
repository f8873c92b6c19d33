"""Aggregates that list their values in whatever order the engine meets them."""

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import split
from bird_interact.sql.rewriting import parse

LISTING_WORDS = ("string_agg", "group_concat", "array_agg")
_LISTS = (exp.GroupConcat, exp.ArrayAgg)


def open_separators(sql: str, dialect: Dialect) -> dict[int, str]:
    """For each output that is such a list; an array's is empty. There are none if more than the result is sorted."""
    tree = parse(split(sql, dialect)[-1], dialect)
    if not isinstance(tree, exp.Select) or tree.is_star:
        return {}
    if any(order.parent is not tree and not isinstance(order.parent, exp.Window) for order in tree.find_all(exp.Order)):
        return {}
    inner = {
        alias.alias: alias for alias in tree.find_all(exp.Alias) if alias.parent is not tree and alias.find(*_LISTS)
    }
    separators = {}
    for at, output in enumerate(tree.selects):
        named = (inner[column.name] for column in output.find_all(exp.Column) if column.name in inner)
        listing = next(named, output).find(*_LISTS)
        # Where values are typed, DISTINCT sorts them too.
        if not listing or listing.find_ancestor(exp.Window) or (listing.find(exp.Distinct) and dialect.rows.are_text):
            continue
        usual = exp.Literal.string("," if isinstance(listing, exp.GroupConcat) else "")
        if (separator := listing.args.get("separator") or usual).is_string:
            separators[at] = separator.name
    return separators
