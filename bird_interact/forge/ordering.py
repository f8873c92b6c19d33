"""Orders that leave no doubt about which row comes where."""

import itertools
import math
from dataclasses import replace
from decimal import Decimal
from typing import TypeVar

from bird_interact.forge import plans as p
from bird_interact.forge.choices import Chooser, NoPlanError, Stock
from bird_interact.forge.wording import outputs_of

AnyPlan = TypeVar("AnyPlan", bound=p.Plan)

_ORDER_WORDS = ("usual order", "customary order", "standard order")
_LOOKED_AT = 500


def vague_order(choose: Chooser, outputs: tuple[p.Value, ...]) -> p.Vague[p.Order]:
    # A vague column is left out: to say that the rows are sorted by it would tell what sort of thing it is.
    keys = [
        value for value in outputs if not p.vague_points(value) and (value is outputs[0] or not _may_be_null(value))
    ]
    options = [p.Order(key, is_descending) for key in keys for is_descending in (True, False)]
    return choose.vague("sort", choose.chance.choice(_ORDER_WORDS), options)


def _may_be_null(value: p.Value) -> bool:
    return isinstance(value, p.Field) and not value.is_number


async def settled(plan: AnyPlan, stock: Stock) -> AnyPlan:
    """With a rule for ties, if the data has any."""
    if not isinstance(plan, p.Listing | p.Summary) or plan.order is None:
        return plan
    order: p.Order = p.meant(plan.order)
    outputs, top = outputs_of(plan), p.meant(plan.top)
    rows = await stock.run(replace(plan, top=top and top + 1), _LOOKED_AT)
    keys = [row[outputs.index(order.key)] for row in rows]
    if len(keys) <= (top or 1) or None in keys:
        raise NoPlanError
    ties = [first for first, second in itertools.pairwise(keys) if _are_alike(first, second)]
    if not ties:
        return plan
    # Sums that are equal on paper differ in their last digit, by the order of adding.
    is_stored = isinstance(key := p.meant(order.key), p.Field) or (
        isinstance(key, p.Figure) and key.function in ("min", "max") and isinstance(p.meant(key.value), p.Field)
    )
    if not is_stored and any(isinstance(tie, float | Decimal) for tie in ties):
        raise NoPlanError
    if isinstance(plan.order, p.Vague):
        others = tuple(replace(other, ties_by=outputs[0]) for other in plan.order.others)
        return replace(plan, order=replace(plan.order, meant=replace(order, ties_by=outputs[0]), others=others))
    return replace(plan, order=replace(order, ties_by=outputs[0]))


def _are_alike(first: object, second: object) -> bool:
    if isinstance(first, float | Decimal) and isinstance(second, float | Decimal):
        return math.isclose(first, second, rel_tol=1e-9)
    return first == second
