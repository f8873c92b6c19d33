"""A measure with the values that it takes, from which the numbers that go with it are drawn."""

import re
from dataclasses import dataclass
from functools import cached_property
from random import Random

from bird_interact.forge import expressions as e
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.stock import cuts, rounded

_MONEY = re.compile(r"\b(price|cost|amount|fee|salary|freight|revenue|budget|balance)s?\b|total$")
_QUANTILES = {"low": (0.12, 0.35), "mid": (0.4, 0.6), "high": (0.65, 0.88)}


@dataclass(frozen=True, eq=False)
class Operand:
    value: e.Expression
    values: list[float]  # sorted

    @classmethod
    def unsigned(cls, value: e.Expression, values: list[float]) -> "Operand":
        return cls(value, values) if values[0] >= 0 else cls(e.Function("abs", value), sorted(map(abs, values)))

    @cached_property
    def typical(self) -> float:
        sizes = sorted(abs(value) for value in self.values if value) or [1.0]
        return sizes[len(sizes) // 2]

    @cached_property
    def traits(self) -> set[str]:
        """What an idiom may need of it. A term's body may be another in a task, so little is sure of one."""
        value, low, high = e.meant(self.value), self.values[0], self.values[-1]
        is_stored = isinstance(value, e.Column | e.Rollup)
        has = {
            "positive": is_stored and low > 0,
            "large": is_stored and low >= 1,
            "ample": low > max(9, self.typical / 4),  # no update takes more off it
            "huge": self.typical > 10_000,
            "small": self.typical < 100,
            "even": high < 20 * self.typical,  # it has no outliers
            "whole": is_stored and self.typical >= 4 and all(each.is_integer() for each in self.values),
            "column": isinstance(self.value, e.Column) and not self.value.path,
            "money": isinstance(value, e.Column) and _MONEY.search(value.words) is not None,
            "summable": isinstance(value, e.Rollup) or (isinstance(value, e.Column) and value.adds_up),
        }
        return {trait for trait, is_so in has.items() if is_so}

    @cached_property
    def _cuts(self) -> dict[str, list[e.Constant]]:
        return {name: list(map(e.Constant, cuts(self.values, *span))) for name, span in _QUANTILES.items()}

    def number(self, name: str, chance: Random) -> e.Constant:
        if name == "ceiling":
            return e.Constant(rounded((self.values[-1] or 1) * chance.uniform(1.6, 6)))
        if name == "step":
            step = rounded(self.typical * chance.uniform(0.1, 0.5), chance.choice((1, 2)))
            return e.number(max(2, int(step))) if "whole" in self.traits else e.Constant(step)
        if not self._cuts[name]:
            raise NoPlanError
        return chance.choice(self._cuts[name])
