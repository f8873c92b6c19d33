"""Drawing a formula over some measures. None divides by zero or falls below it, and each part of it counts."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from bird_interact.forge import expressions as e
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.stock import rounded

_ONE = e.number(1)
_FACTORS = (1.1, 1.2, 1.25, 1.3, 1.4, 1.5, 1.75, 2, 2.5, 3)


@dataclass(frozen=True)
class Operand:
    value: e.Expression
    low: float
    typical: float
    high: float

    @classmethod
    def of(cls, value: e.Expression, values: list[float]) -> "Operand":
        sizes = sorted(map(abs, values))
        above_zero = [size for size in sizes if size] or [1.0]
        low = 0.0 if isinstance(value, e.Term) or values[0] < 0 else sizes[0]  # a term's body may be another in a task
        return cls(
            e.Function("abs", value) if values[0] < 0 else value, low, above_zero[len(above_zero) // 2], sizes[-1]
        )


def times(value: e.Expression, factor: float, figures: int = 1) -> e.Expression:
    if rounded(factor, figures) == 1:
        return value
    if factor < 0.1:
        return e.Arithmetic(value, "/", e.Constant(rounded(1 / factor, figures)))
    return e.Arithmetic(e.Constant(rounded(factor, figures)), "*", value)


@dataclass
class _Draw:
    chance: Random
    first: Operand
    second: Operand | None
    conditions: list[e.Expression]

    def near(self, size: float) -> e.Constant:
        return e.Constant(rounded(size * 2 ** self.chance.uniform(-1, 1.5), self.chance.choice((1, 2))))

    @property
    def other(self) -> Operand:
        if not self.second:
            raise NoPlanError
        return self.second

    def plus_other(self, value: e.Expression, size: float) -> e.Expression:
        if not self.second:
            return value
        return e.Arithmetic(
            value, "+", times(self.second.value, size / self.second.typical * self.chance.uniform(0.3, 2))
        )

    def ratio(self) -> e.Expression:
        below = (
            self.other.value
            if self.other.low > 0
            else e.Arithmetic(self.other.value, "+", self.near(self.other.typical))
        )
        return e.Arithmetic(self.first.value, "/", below)

    def relative(self) -> e.Expression:
        column = self.first.value
        if not isinstance(column, e.Column) or column.path:
            raise NoPlanError
        return self.plus_other(e.Arithmetic(e.Arithmetic(column, "/", e.Average(column)), "*", self.near(20)), 20)

    def weighted(self) -> e.Expression:
        weight = self.chance.randint(2, 8) / 10
        other = times(self.other.value, (1 - weight) * self.first.typical / self.other.typical)
        return e.Arithmetic(times(self.first.value, weight), "+", other)

    def root(self) -> e.Expression:
        weight = self.chance.randint(2, 9)
        return self.plus_other(times(e.Function("sqrt", self.first.value), weight), weight * self.first.typical**0.5)

    def logarithm(self) -> e.Expression:
        inside = self.first.value if self.first.low >= 1 else e.Arithmetic(_ONE, "+", self.first.value)
        weight = self.chance.randint(2, 9)
        return self.plus_other(times(e.Function("ln", inside), weight), 3 * weight)

    def boosted(self) -> e.Expression:
        share = e.Arithmetic(self.other.value, "/", self.near(2 * self.other.typical))
        return e.Arithmetic(self.first.value, "*", e.Arithmetic(_ONE, "+", share))

    def discounted(self) -> e.Expression:
        if isinstance(self.other.value, e.Term) or self.other.high > 20 * self.other.typical:
            raise NoPlanError
        share = e.Arithmetic(self.other.value, "/", self.near(2.7 * self.other.high))
        return e.Arithmetic(self.first.value, "*", e.Arithmetic(_ONE, "-", share))

    def by_case(self) -> e.Expression:
        if not self.conditions:
            raise NoPlanError
        factor = e.Cases(((self.chance.choice(self.conditions), e.number(self.chance.choice(_FACTORS))),), _ONE)
        return self.plus_other(e.Arithmetic(self.first.value, "*", factor), self.first.typical)

    def distance(self) -> e.Expression:
        target = e.Constant(rounded(self.first.typical * self.chance.uniform(0.7, 1.3), 2))
        return self.plus_other(e.Function("abs", e.Arithmetic(self.first.value, "-", target)), self.first.typical / 3)

    def square(self) -> e.Expression:
        if self.first.high > 30 * self.first.typical:
            raise NoPlanError
        return self.plus_other(
            e.Function("square", times(self.first.value, self.chance.uniform(2, 6) / self.first.typical)), 15
        )


FAMILIES: dict[str, tuple[Callable[[_Draw], e.Expression], ...]] = {
    "ratio": (_Draw.ratio, _Draw.ratio, _Draw.ratio, _Draw.relative),
    "blend": (_Draw.weighted, _Draw.weighted, _Draw.weighted, _Draw.root, _Draw.logarithm),
    "adjusted": (_Draw.boosted, _Draw.boosted, _Draw.discounted, _Draw.by_case),
    "distance": (_Draw.distance, _Draw.square),
}


def draw_formula(
    chance: Random, family: str, required: list[Operand], measures: list[Operand], conditions: list[e.Expression]
) -> e.Expression:
    """Over the one or two `required` terms, or else over measures."""
    first, second, *_ = [*required, *chance.sample(measures, min(2, len(measures))), None, None]
    if not first:
        raise NoPlanError
    draw = _Draw(chance, first, second, conditions)
    for form in chance.sample(FAMILIES[family], len(FAMILIES[family])):
        try:
            return form(draw)
        except NoPlanError:
            continue
    raise NoPlanError
