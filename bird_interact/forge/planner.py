"""The kinds of task, and drawing a plan of one kind with its follow-up."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from random import Random
from typing import Any, Literal

from bird_interact.forge import plans as p
from bird_interact.forge.choices import Chooser, NoPlanError, Stock
from bird_interact.forge.follow_ups import FollowUp, follow_up
from bird_interact.forge.ordering import settled, vague_order
from bird_interact.forge.sql_writing import column_name

Tier = Literal["Easy", "Medium", "Hard"]

# An agent that never asks has coins for six or seven submissions. Against this many readings, it passes one in six.
FEWEST_READINGS = 40
MOST_ROWS = 400
_MOST_VAGUE_POINTS = 3


@dataclass(frozen=True)
class Design:
    kind: str
    tier: Tier
    plan: p.Plan
    follow_up: FollowUp


class _Planner:
    def __init__(self, choose: Chooser, tier: Tier) -> None:
        self._choose, self._tier = choose, tier
        self._subject, self._entity, self._chance = choose.subject, choose.entity, choose.chance

    def _sometimes(self, on_medium: float, on_hard: float) -> bool:
        return self._chance.random() < {"Easy": 0, "Medium": on_medium, "Hard": on_hard}[self._tier]

    async def _secret(self) -> p.Condition:
        """A filter that must be asked about."""
        return await (self._choose.hidden_label() if self._sometimes(0.3, 0.55) else self._choose.vague_filter())

    async def _filters(self, needs_secret: bool = True) -> tuple[p.Condition, ...]:
        filters = [await self._secret()] if needs_secret or self._sometimes(0.25, 0.5) else []
        if self._sometimes(0.1, 0.3) and self._choose.terms:
            filters.append(await self._choose.known_label())
        elif self._chance.random() < 0.35:
            filters.append(await self._choose.clear_filter())
        return tuple(filters)

    async def _number(self) -> p.Value:
        choose = self._choose
        if self._sometimes(0.1, 0.35):
            return await choose.hidden_score()
        if self._sometimes(0.15, 0.2) and choose.terms:
            return choose.pick(choose.known_scores())
        return choose.vague_measure() if self._sometimes(0.4, 0.5) else choose.measure()

    def _group(self) -> p.Value:
        return self._choose.vague_category() if self._sometimes(0.3, 0.45) else self._choose.category()

    async def _figures(self) -> tuple[p.Value, ...]:
        first = self._choose.figure(await self._number()) if self._sometimes(0.4, 0.6) else self._choose.figure()
        return (first, self._choose.figure()) if self._chance.random() < 0.35 else (first,)

    def _outputs(self, *shown: p.Value) -> tuple[p.Value, ...]:
        choose = self._choose
        outputs: list[p.Value] = [choose.identity()]
        if self._sometimes(0.2, 0.25):
            outputs.append(choose.vague_detail())
        elif choose.unused(self._entity.details) and self._chance.random() < 0.6:
            outputs.append(choose.pick(self._entity.details))
        return (*outputs, *shown)

    def _rows(self, filters: tuple[p.Condition, ...]) -> p.Listing:
        tested = [
            part.value for part in p.parts(filters) if isinstance(part, p.Compare) and isinstance(part.value, p.Field)
        ]
        is_shown = (
            isinstance(first := filters[0], p.Vague)
            and first.kind == "threshold"
            and isinstance(first.meant, p.Compare)
            and first.meant.value in tested
        )
        shown = tested[:1] if is_shown and self._chance.random() < 0.5 else []
        return p.Listing(self._subject, filters, self._outputs(*shown))

    async def listing(self) -> p.Plan:
        plan = self._rows(await self._filters())
        return replace(plan, order=vague_order(self._choose, plan.outputs)) if self._sometimes(0.3, 0.3) else plan

    async def total(self) -> p.Plan:
        filters = await self._filters()
        return p.Summary(
            self._subject, filters, (), await self._figures() if self._chance.random() < 0.6 else (p.Figure("count"),)
        )

    async def join(self) -> p.Plan:
        far = self._choose.pick([item for item in self._entity.details if item.path])
        plan = self._rows(await self._filters())
        return replace(plan, outputs=(*plan.outputs, far))

    async def grouping(self) -> p.Plan:
        groups = (self._group(), self._choose.category()) if self._sometimes(0.1, 0.2) else (self._group(),)
        plan = p.Summary(self._subject, await self._filters(), groups, await self._figures())
        is_sorted = len(groups) == 1 and self._sometimes(0.3, 0.4)
        return replace(plan, order=vague_order(self._choose, groups + plan.figures)) if is_sorted else plan

    async def having(self) -> p.Plan:
        choose = self._choose
        plan = p.Summary(self._subject, await self._filters(False), (self._group(),), (choose.figure(),))
        options = await choose.comparisons(plan.figures[0], await choose.stock.column(plan))
        more = (choose.figure(),) if self._chance.random() < 0.4 else ()
        return replace(plan, figures=plan.figures + more, having=choose.vague_threshold(options))

    async def ranking(self) -> p.Plan:
        choose, value, is_descending = self._choose, await self._number(), self._chance.random() < 0.8
        if self._chance.random() < 0.6:
            order = p.Order(value, is_descending)
            return p.Listing(self._subject, await self._filters(False), self._outputs(value), order, choose.top())
        figure, group = choose.figure(value), self._group()
        order = p.Order(figure, is_descending)
        return p.Summary(self._subject, await self._filters(False), (group,), (figure,), None, order, choose.top(8))

    async def window(self) -> p.Plan:
        choose = self._choose
        if self._chance.random() < 0.55:
            parts = self._group(), choose.identity(), await self._number(), choose.top(4)
            return p.Leaders(self._subject, await self._filters(False), *parts)
        summed = choose.unused([item for item in self._entity.measures if isinstance(item, p.Field) and item.adds_up])
        figure = p.Figure("sum", choose.pick(summed)) if summed and self._chance.random() < 0.6 else p.Figure("count")
        if not self._entity.dates or self._chance.random() < 0.3:
            return p.Summary(
                self._subject, await self._filters(), (self._group(),), (figure, p.Across(figure, "share"))
            )
        period, way = self._period(), self._chance.choice((p.Across(figure, "running"), p.Across(figure, "change")))
        return p.Summary(self._subject, await self._filters(), (period,), (figure, way), None, p.Order(period, False))

    async def set_operation(self) -> p.Plan:
        operator: Any = self._chance.choice(("INTERSECT", "EXCEPT", "EXCEPT", "UNION"))
        value, sides = self._group(), [await self._secret(), await self._choose.clear_filter()]
        self._chance.shuffle(sides)
        return p.Overlap(self._subject, value, operator, *sides)

    async def subquery(self) -> p.Plan:
        choose = self._choose
        if self._entity.children and self._chance.random() < 0.4:
            return self._rows((await choose.child_condition(False, True), *await self._filters(False)))
        is_small = self._entity.count <= 450  # each row reads all the others
        among = choose.category() if is_small and self._chance.random() < 0.4 else None
        value = await self._number()
        filters = (p.AboveAverage(value, among), *await self._filters(not p.vague_points(value)))
        return p.Listing(self._subject, filters, self._outputs(value))

    async def tiers(self) -> p.Plan:
        bands, filters = await self._choose.bands(), await self._filters(False)
        if self._chance.random() < 0.7:
            return p.Summary(self._subject, filters, (bands,), await self._figures())
        return p.Listing(self._subject, filters, self._outputs(bands))

    async def ratio(self) -> p.Plan:
        share = p.Share(await self._secret())
        groups = (self._group(),) if self._chance.random() < 0.8 else ()
        count = (p.Figure("count"),) if self._chance.random() < 0.4 else ()
        return p.Summary(self._subject, await self._filters(False), groups, (*count, share))

    def _period(self) -> p.Period:
        if not self._entity.dates:
            raise NoPlanError
        unit: Any = self._chance.choice(("year", "month"))
        return p.Period(self._chance.choice(self._entity.dates), unit)

    async def dates(self) -> p.Plan:
        period = self._period()
        order = p.Order(period, self._chance.random() < 0.3) if self._chance.random() < 0.5 else None
        return p.Summary(self._subject, await self._filters(), (period,), await self._figures(), None, order)

    async def json(self) -> p.Plan:
        entity = self._entity
        inner = self._choose.pick(
            [item for item in (*entity.measures, *entity.sparse) if isinstance(item, p.Field) and item.keys]
        )
        filters = (await self._choose.threshold(inner), *await self._filters(False))
        if self._chance.random() < 0.5:
            return self._rows(filters)
        return p.Summary(self._subject, filters, (self._group(),), await self._figures())

    async def missing_rows(self) -> p.Plan:
        is_vague = self._chance.random() < 0.7
        filters = (await self._choose.child_condition(True, is_vague), *await self._filters(not is_vague))
        return (
            self._rows(filters)
            if self._chance.random() < 0.7
            else p.Summary(self._subject, filters, (), (p.Figure("count"),))
        )

    async def update(self) -> p.Plan:
        choose = self._choose
        target = choose.pick(self._entity.changeable)
        if not target.is_number:
            return p.Update(
                self._subject, await self._filters(), target, self._chance.choice(self._entity.categories[target])
            )
        change = (
            choose.vague("threshold", "usual step", range(2, 10))
            if self._sometimes(0.4, 0.6)
            else self._chance.randint(1, 5)
        )
        return p.Update(self._subject, await self._filters(), target, change)

    async def delete(self) -> p.Plan:
        if self._entity.is_referred_to:
            raise NoPlanError
        return p.Delete(self._subject, await self._filters())

    async def view(self) -> p.Plan:
        query = await self._chance.choice((self.listing, self.grouping, self.having, self.ratio))()
        assert isinstance(query, p.Listing | p.Summary)
        stem = column_name(p.Field("", self._subject.noun))
        return p.View(
            f"{stem}_{self._chance.choice(('report', 'digest', 'shortlist', 'overview'))}", replace(query, order=None)
        )

    async def new_column(self) -> p.Plan:
        value = await self._chance.choice((self._choose.bands, self._choose.hidden_score))()
        if (name := column_name(p.Field("", value.term))) in self._entity.column_names:
            raise NoPlanError
        return p.NewColumn(self._subject, name, value)


_Kind = Callable[[_Planner], Awaitable[p.Plan]]
_ON_MEDIUM: tuple[_Kind, ...] = (
    _Planner.join, _Planner.grouping, _Planner.having, _Planner.ranking, _Planner.dates, _Planner.json, _Planner.tiers,
    _Planner.missing_rows, _Planner.update, _Planner.delete, _Planner.view,
)  # fmt: skip
KINDS: dict[Tier, tuple[_Kind, ...]] = {
    "Easy": (_Planner.listing, _Planner.total, _Planner.total, _Planner.grouping),
    "Medium": (*_ON_MEDIUM, _Planner.listing, _Planner.ratio),
    "Hard": (
        _Planner.window, _Planner.window, _Planner.set_operation, _Planner.subquery, _Planner.ratio, _Planner.having,
        _Planner.ranking, _Planner.tiers, _Planner.json, _Planner.new_column,
    ),
}  # fmt: skip


def readings(plan: p.Plan) -> int:
    return math.prod(1 + len(point.others) for point in p.vague_points(plan))


async def design(stock: Stock, tier: Tier, kind: _Kind, chance: Random) -> Design:
    """Raises `NoPlanError` if this draw makes no task."""
    weights = [0.1 + min(6, len(entity.measures + entity.sparse + [*entity.dates])) for entity in stock.entities]
    choose = Chooser(stock, chance.choices(stock.entities, weights)[0], chance, is_plain=tier == "Easy")
    plan = await kind(_Planner(choose, tier))
    terms = [point.term for point in p.vague_points(plan)]
    if readings(plan) < FEWEST_READINGS or len(terms) > _MOST_VAGUE_POINTS or len(set(terms)) < len(terms):
        raise NoPlanError
    plan = await settled(plan, stock)
    if isinstance(query := plan.query if isinstance(plan, p.View) else plan, p.Query):
        rows = await stock.run(query, MOST_ROWS + 1)
        if len(rows) > MOST_ROWS or not any(cell for row in rows for cell in row):
            raise NoPlanError
    return Design(kind.__name__, tier, plan, await follow_up(plan, choose, may_be_vague=tier != "Easy"))
