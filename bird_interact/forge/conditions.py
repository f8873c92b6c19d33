"""The conditions that could be put on a column. A vague filter means one of them; the rest are other readings."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from bird_interact.core.text import MONTHS
from bird_interact.forge import expressions as e
from bird_interact.forge.idioms import Material
from bird_interact.forge.operands import Operand
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.prose import day_constant
from bird_interact.forge.stock import cuts, rounded

_DRAWS = 60
_DAYS_OF_A_MONTH = (1, 10, 15, 20)


class Readings(NamedTuple):
    bank: str  # of vague words for them
    options: list[e.Expression]


def thresholds(value: e.Expression, values: list[float], is_high: bool) -> list[e.Expression]:
    """Each keeps between a fifth and three fifths of the rows."""
    found = cuts(values, 0.4, 0.8) if is_high else cuts(values, 0.2, 0.6)
    operators: tuple[e.Operator, ...] = (">=", ">") if is_high else ("<=", "<")
    if not found:
        raise NoPlanError
    return [e.Comparison(value, operators[at % 2], e.Constant(cut)) for at, cut in enumerate(found)]


def _drawn(use: str, materials: Sequence[Material], chance: Random) -> Readings:
    return Readings(use, list(dict.fromkeys(material.draw(use, chance) for material in materials)))


def on_a_measure(operand: Operand, tests: list[e.Expression], is_local: bool, chance: Random) -> Readings:
    use = chance.choice(("high", "high", "low", "middling", "middling", "extreme"))
    return _drawn(use, [Material({"x": operand}, tests=tests, is_local=is_local)] * _DRAWS, chance)


def on_a_category(column: e.Column, seen: list[str], texts: list[str], is_negated: bool, chance: Random) -> Readings:
    common = [text for text, _ in Counter(seen).most_common(8) if text in texts]
    if len(common) < 2:
        raise NoPlanError
    sizes = [chance.randint(1, min(3, len(common) // 2)) for _ in range(30)]
    options = (e.OneOf(column, tuple(sorted(chance.sample(common, size))), is_negated) for size in sizes)
    return Readings("favoured", list(dict.fromkeys(options)))


def _days_between(months: list[str], low: float, high: float) -> list[date]:
    """`months` has one for each row, sorted."""
    some = list(dict.fromkeys(months[int(low * len(months)) : int(high * len(months)) + 1]))
    days = _DAYS_OF_A_MONTH[: 1 if len(some) > 24 else None]
    return [date.fromisoformat(f"{month}-01").replace(day=day) for month in some for day in days]


def since_or_before(column: e.Column, months: list[str], is_recent: bool) -> Readings:
    days = _days_between(months, 0.4, 0.8) if is_recent else _days_between(months, 0.2, 0.6)
    operator: e.Operator = ">=" if is_recent else "<"
    return Readings(
        "recent" if is_recent else "old", [e.Comparison(column, operator, day_constant(day)) for day in days]
    )


def on_a_day(column: e.Column, months: list[str], chance: Random) -> Readings:
    starts, ends = _days_between(months, 0.1, 0.4), _days_between(months, 0.6, 0.9)

    def material() -> Material:
        start, first = chance.choice(starts), chance.randint(2, 7)
        days = max(7, int(rounded((chance.choice(ends) - start).days, 2)))
        given: dict[str, e.Expression] = {
            "day": column,
            "start": day_constant(start),
            "end": day_constant(start + timedelta(days)),
            "last_day": day_constant(start + timedelta(days - 1)),
            "days": e.number(days),
            "year": e.number(int(chance.choice(months)[:4])),
            "nth": e.number(chance.randint(8, 22)),
        }
        for name, month in {"first_month": first, "last_month": first + chance.randint(2, 4)}.items():
            given[name] = e.Constant(e.number(month).value, MONTHS[month - 1].title())
        return Material(given=given)

    return _drawn(chance.choice(("period", "season")), [material() for _ in range(_DRAWS)], chance)


def on_a_length(column: e.Column, lengths: list[float], is_long: bool, chance: Random) -> Readings:
    found = cuts(lengths, 0.35, 0.85) if is_long else cuts(lengths, 0.15, 0.65)
    if not found:
        raise NoPlanError
    materials = [Material(given={"text": column, "letters": e.Constant(cut)}) for cut in found]
    return _drawn("long" if is_long else "short", materials, chance)


def on_presence(column: e.Column, chance: Random) -> Readings:
    return _drawn("presence", [Material(given={"text": column})], chance)
