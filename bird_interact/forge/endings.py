"""How a query ends: its rounding, its order and its limit."""

from dataclasses import replace

from bird_interact.forge import expressions as e
from bird_interact.forge.choices import Chooser
from bird_interact.forge.levels import difficulty
from bird_interact.forge.plans import NoPlanError, Order, Query
from bird_interact.forge.stock import LONGEST_RESULT, Stock

_PLACES = (2, 2, 2, 3, 4)
_LIMITS = (3, 4, 5, 6, 7, 8, 10, 12, 15, 20)


async def ended(choose: Chooser, query: Query, may_sort: bool = True, may_cut: bool = True) -> Query:
    level, core = choose.level, query.first_stage
    if any(map(e.is_rounded, query.outputs)) and choose.roll(level.rounded):
        query = replace(query, places=choose.unstated("decimal", "rounding", choose.chance.choice(_PLACES)))
    rows = len(await choose.stock.rows(query))
    keys = [value for value in query.outputs[core.groups :] if e.type_of(value) == "number"]
    keys = [key for key in keys if not e.is_wordy(key)]
    # Such a figure is of "the rows shown", and so of all.
    may_cut &= not any(window.way in ("share", "behind", "off_mean") for window in e.found_in(query.outputs, e.Window))
    keys = [window.value for window in keys if isinstance(window, e.Window)] or keys
    if may_sort and keys and rows > 2 and (choose.roll(level.ordered) or rows > LONGEST_RESULT):
        order = Order(choose.chance.choice([*keys, keys[-1], keys[-1]]), choose.roll(difficulty().chances.high_rule))
        limits = [limit for limit in _LIMITS if limit < rows - 1]
        if may_cut and limits[2:] and (choose.roll(difficulty().chances.limit) or rows > LONGEST_RESULT):
            limit: int | e.Doubt = choose.chance.choice(limits)
            if choose.may_doubt():
                clause, term = choose.phrases.with_term("open_limit")
                limit = choose.doubt("intent", term, limit, limits, clause=clause)
            query = replace(query, limit=limit)
        query = await without_ties(replace(query, order=order), choose.stock)
        query = replace(query, order=choose.unstated("sort", "sort order", e.meant(query.order)))
    if rows > LONGEST_RESULT and not query.limit:
        raise NoPlanError
    return query


async def without_ties(query: Query, stock: Stock) -> Query:
    """Rows that tie go by what tells them apart. An order that is settled already stays, or cannot be."""
    if not (order := e.meant(query.order)):
        return query
    rows = await stock.rows(replace(query, limit=e.meant(query.limit) + 1 if query.limit else None))
    keys = [row[query.outputs.index(order.key)] for row in rows]
    if None in keys:
        raise NoPlanError
    if order.ties_by or len({f"{key:.9g}" if isinstance(key, float) else key for key in keys}) == len(keys):
        return query
    if isinstance(query.order, e.Doubt):
        raise NoPlanError
    return replace(query, order=replace(order, ties_by=query.outputs[: query.first_stage.groups or 1]))
