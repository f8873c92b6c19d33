"""Drawing the parts of a plan from what a table holds."""

import bisect
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from decimal import Decimal
from random import Random
from typing import Any, TypeVar

from bird_interact.core.results import Row
from bird_interact.forge import plans as p
from bird_interact.forge.profile import Entity
from bird_interact.forge.wording import Voice
from bird_interact.profiling.domains import day_of
from bird_interact.sql.predicates import as_number

T = TypeVar("T")

_GRID_POINTS = 60
_FEWEST_THRESHOLDS = 3
_LARGEST_GROUP = 20
_NOISE = Decimal("1e-7")
_MEASURE_WORDS = ("size", "importance", "weight", "strength", "standing", "scale", "footprint")
_GROUP_WORDS = ("segment", "bucket", "cohort", "slice")
_DETAIL_WORDS = ("usual detail", "key detail", "main descriptor")
HIDDEN_LABELS = ("Priority", "Flagship", "Watchlist", "Showcase", "Focus", "Spotlight", "Benchmark", "Anchor")
HIDDEN_SCORES = ("Merit Index", "Impact Score", "Leverage Index", "Appeal Score", "Pressure Index", "Vigour Score")
_BANDS = (("low", "medium", "high"), ("small", "mid", "large"), ("bronze", "silver", "gold"), ("C", "B", "A"))


class NoPlanError(Exception):
    """This draw leads nowhere. It costs little, so another is made."""


@dataclass
class Stock:
    """A database as the planner sees it."""

    entities: list[Entity]
    run: Callable[[p.Query, int], Awaitable[list[Row]]]  # a plan's first rows
    terms: dict[p.Subject, list[p.Term[Any]]] = field(default_factory=dict)  # those that every task can look up
    _columns: dict[p.Query, list[Any]] = field(default_factory=dict)

    def entity(self, subject: p.Subject) -> Entity | None:
        return next((entity for entity in self.entities if entity.subject.table == subject.table), None)

    async def column(self, plan: p.Query) -> list[Any]:
        """The last column of a plan's result, without NULLs, in order."""
        if plan not in self._columns:
            if len(self._columns) > 2_000:
                self._columns.clear()
            cells = [row[-1] for row in await self.run(plan, 20_000) if row[-1] is not None]
            self._columns[plan] = sorted(
                str(cell) if day_of(str(cell)) else as_number(cell) or Decimal(0) for cell in cells
            )
        return self._columns[plan]


def _grid(values: list[Decimal], operator: str, is_computed: bool) -> list[Decimal]:
    """Round numbers through the middle of the values, no two of which pick the same rows."""
    low, high = values[len(values) // 9], values[-1 - len(values) // 9]
    if high <= low:
        return []
    rough = (high - low) / _GRID_POINTS
    step = max(size for factor in (1, 2, 5) if (size := Decimal(factor).scaleb(rough.adjusted())) <= rough)
    step = max(step, Decimal(1)) if all(value == value.to_integral() for value in values[::7]) else step
    found: dict[int, Decimal] = {}
    for multiple in range(math.ceil(low / step), math.floor(high / step) + 1):
        point = multiple * step
        before, after = bisect.bisect_left(values, point - _NOISE), bisect.bisect_right(values, point + _NOISE)
        # A computed fraction that falls on the line may come out on either side of it.
        is_on_the_line = before != after and is_computed and step < 1
        place = before if operator == ">=" else after
        if point and 0 < place < len(values) and not is_on_the_line:
            found.setdefault(place, point)
    return list(found.values())


class Chooser:
    def __init__(self, stock: Stock, entity: Entity, chance: Random, is_plain: bool = False) -> None:
        """With `is_plain`, only the table's own columns are drawn."""
        self.stock, self.entity, self.subject, self.chance = stock, entity, entity.subject, chance
        self.voice, self._is_plain = Voice(entity.subject, is_vague=True), is_plain
        self.terms = stock.terms.get(entity.subject, [])
        self.used: list[object] = []  # so that no column plays two parts

    def pick(self, options: Sequence[T]) -> T:
        if not (fresh := self.unused(options)):
            raise NoPlanError
        self.used.append(chosen := self.chance.choice(fresh))
        return chosen

    def unused(self, options: Sequence[T]) -> list[T]:
        def is_allowed(option: object) -> bool:
            return not (
                self._is_plain
                and (isinstance(option, p.Rollup) or (isinstance(option, p.Field) and (option.path or option.keys)))
            )

        return [option for option in options if option not in self.used and is_allowed(option)]

    def vague(self, kind: p.VagueKind, term: str, options: Sequence[T]) -> p.Vague[T]:
        """Every option is as likely as any other, so knowing how tasks are made is no help."""
        if len(options) < 2:
            raise NoPlanError
        chosen = self.chance.choice(options)
        return p.Vague(kind, term, chosen, tuple(option for option in options if option != chosen))

    def _vague_among(self, kind: p.VagueKind, words: Sequence[str], options: Sequence[T]) -> p.Vague[T]:
        word = self.pick([word for word in words if not any(word in name for name in self.entity.column_names)])
        point = self.vague(kind, word, self.unused(options))
        self.used.append(point.meant)
        return point

    def measure(self) -> p.Value:
        return self.pick(self.entity.measures)

    def vague_measure(self) -> p.Value:
        return self._vague_among("measure", _MEASURE_WORDS, self.entity.measures)

    def category(self) -> p.Field:
        return self.pick(list(self.entity.categories))

    def vague_category(self) -> p.Value:
        return self._vague_among("column", _GROUP_WORDS, list(self.entity.categories))

    def vague_detail(self) -> p.Value:
        return self._vague_among(
            "column", _DETAIL_WORDS, [item for item in self.entity.details if item != self.entity.identity]
        )

    def identity(self) -> p.Field:
        return self.pick([self.entity.identity] if self.entity.identity else [])

    async def values(self, value: p.Value) -> list[Any]:
        return await self.stock.column(p.Listing(self.subject, (), (value,)))

    async def comparisons(
        self, value: p.Value, values: list[Decimal] | None = None, is_high: bool | None = None
    ) -> list[p.Compare]:
        values = await self.values(value) if values is None else values
        is_high = (
            True if isinstance(value, p.Rollup) and value.summed else is_high
        )  # a sum of no rows is not low, but NULL
        operator: Any = ">=" if (self.chance.random() < 0.7 if is_high is None else is_high) else "<="
        points = _grid(values, operator, not isinstance(value, p.Field) or value.is_inexact) if values else []
        if isinstance(value, p.Rollup) or (
            isinstance(value, p.Figure) and value.function in ("count", "distinct", "sum")
        ):
            points = [point for point in points if point <= await self._largest_group(value)]
        if len(points) < _FEWEST_THRESHOLDS:
            raise NoPlanError
        return [p.Compare(value, operator, point) for point in points]

    async def _largest_group(self, value: p.Rollup | p.Figure) -> Decimal:
        """A threshold that takes more rows to reach makes large twins, and so a slow reward."""
        summed = value.summed if isinstance(value, p.Rollup) else value.value if value.function == "sum" else None
        subject = value.children.other if isinstance(value, p.Rollup) else self.subject
        values = await self.stock.column(p.Listing(subject, (), (summed,))) if summed else [Decimal(1)]
        usual: Decimal = values[len(values) // 2] if values else Decimal(0)
        return usual * _LARGEST_GROUP

    def vague_threshold(self, options: Sequence[p.Compare]) -> p.Vague[p.Compare]:
        words = self.voice.value(options[0].value)
        sizes = ("large", "small") if words.startswith("number of") else ("high", "low")
        return self.vague("threshold", f"{sizes[options[0].operator == '<=']} {words}", options)

    async def threshold(self, value: p.Value | None = None) -> p.Vague[p.Compare]:
        value = value or self.pick([*self.entity.measures, *self.entity.sparse])
        return self.vague_threshold(await self.comparisons(value))

    async def date_threshold(self) -> p.Vague[p.Dated]:
        column = self.pick(self.entity.dates)
        days = [text[:10] for text in await self.values(column) if isinstance(text, str)]
        if not days:
            raise NoPlanError
        first, last = (date.fromisoformat(days[at]) for at in (len(days) // 12, -1 - len(days) // 12))
        starts = [first + timedelta(count) for count in range((last - first).days)]
        for marks in ((1,), (1, 15), range(32)):
            if len(edges := [str(day) for day in starts if day.day in marks]) >= _GRID_POINTS * 2 // 3:
                break
        operator: Any = self.chance.choice((">=", ">=", "<"))
        options = {bisect.bisect_left(days, day): p.Dated(column, operator, day) for day in edges}
        return self.vague(
            "threshold", f"{'recent' if operator == '>=' else 'early'} {column.words}", list(options.values())
        )

    def one_of(self) -> p.OneOf:
        categories = self.entity.categories | self.entity.partial_categories
        column = self.pick([item for item, texts in categories.items() if texts])
        count = self.chance.choice((1, 1, 2, 3)) if len(categories[column]) > 4 else 1
        return p.OneOf(column, tuple(self.chance.sample(categories[column], count)))

    async def child_condition(self, is_negated: bool, is_vague: bool) -> p.Has:
        step = self.pick(self.entity.children)
        child = self.stock.entity(step.other)
        if not child or (is_negated and not is_vague and self.chance.random() < 0.5):
            return p.Has(step, is_negated)
        inner = Chooser(self.stock, child, self.chance, is_plain=True)
        return p.Has(step, is_negated, await inner.vague_filter() if is_vague else await inner.clear_filter())

    async def vague_filter(self) -> p.Condition:
        has_numbers = self.unused([*self.entity.measures, *self.entity.sparse])
        if self.unused(self.entity.dates) and (not has_numbers or self.chance.random() < 0.25):
            return await self.date_threshold()
        return await self.threshold()

    async def clear_filter(self) -> p.Condition:
        roll = self.chance.random()
        if roll < 0.12 and self.unused(self.entity.optional):
            return p.Absent(self.pick(self.entity.optional))
        if roll < 0.7 and self.unused([*self.entity.categories, *self.entity.partial_categories]):
            return self.one_of()
        meaning: p.Condition = p.meant(await self.vague_filter())
        return meaning

    async def formulas(self) -> list[p.Weighted]:
        """Two measures, brought to a like size and given every pair of weights."""
        measures, scales = [self.measure(), self.measure()], []
        if min([len(set(await self.values(measure))) for measure in measures]) < _FEWEST_THRESHOLDS:
            raise NoPlanError  # its weight would hardly show
        for measure in measures:
            values = await self.values(measure)
            usual = abs(values[len(values) * 3 // 4]) if values else Decimal(0)
            if not usual:
                raise NoPlanError
            scales.append(Decimal(1).scaleb(min(0, 1 - usual.adjusted())))
        weights = [
            (first * scales[0], second * scales[1])
            for first in range(1, 10)
            for second in range(1, 10)
            if first != second
        ]
        return [p.Weighted(tuple(zip(pair, measures, strict=True))) for pair in weights]

    def known_scores(self) -> list[p.Term[Any]]:
        return [term for term in self.terms if isinstance(term.meaning, p.Ratio | p.Weighted)]

    async def hidden_score(self, name: str | None = None) -> p.Vague[Any]:
        return self.vague("knowledge", name or self.pick(HIDDEN_SCORES[1:]), await self.formulas())

    async def hidden_label(self) -> p.Vague[Any]:
        """It may be defined through a term that can be looked up, and may have a second condition."""
        scores = self.known_scores()
        point = (
            await self.threshold(self.pick(scores))
            if scores and self.chance.random() < 0.35
            else await self.vague_filter()
        )
        assert isinstance(point, p.Vague)
        options: list[Any] = [point.meant, *point.others]
        if self.chance.random() < 0.35 and self.unused(list(self.entity.categories)):
            word: Any = self.chance.choice(("and", "or"))
            second = self.one_of()
            options = [p.Joined(word, option, second) for option in options]
        return self.vague("knowledge", f"{self.pick(HIDDEN_LABELS)} {self.subject.noun.title()}", options)

    async def known_label(self) -> p.Term[Any]:
        """One that rests on a hidden score gets a new meaning for that score."""
        term = self.pick([term for term in self.terms if isinstance(term.meaning, p.PlainCondition)])
        if isinstance(term.meaning, p.AboveAverage):
            return replace(term, meaning=p.AboveAverage(await self.hidden_score(HIDDEN_SCORES[0])))
        return term

    async def bands(self) -> p.Vague[p.Tiers]:
        value = self.measure()
        cuts = [option.number for option in await self.comparisons(value, is_high=True)]
        cuts, labels = cuts[:: 1 + len(cuts) // 24], self.chance.choice(_BANDS)
        options = [p.Tiers(value, (low, high), labels) for at, low in enumerate(cuts) for high in cuts[at + 2 :]]
        return self.vague(
            "knowledge", f"{self.subject.noun.title()} {self.chance.choice(('Tier', 'Band', 'Grade'))}", options
        )

    def figure(self, value: p.Value | None = None) -> p.Figure:
        if value is None and (self.chance.random() < 0.3 or not self.unused(self.entity.measures)):
            return self.pick(
                [
                    p.Figure("count"),
                    *(p.Figure("distinct", item) for item in self.unused(list(self.entity.categories))[:1]),
                ]
            )
        value = value or self.measure()
        readings = [value.meant, *value.others] if isinstance(value, p.Vague) else [value]
        adds_up = all(isinstance(item, p.Rollup) or (isinstance(item, p.Field) and item.adds_up) for item in readings)
        function: Any = self.chance.choice(("avg", "avg", "max", "min", *(("sum", "sum", "sum") if adds_up else ())))
        return p.Figure(function, value)

    def top(self, most: int = 15) -> int | p.Vague[int]:
        if self.chance.random() < 0.3:
            return self.chance.choice([count for count in (3, 5, 10) if count <= max(3, most)])
        return self.vague("threshold", "top few", range(2, most + 1))
