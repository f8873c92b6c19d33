"""Inventing terms: formulas, classes and rules, each with a name and the other bodies that it might have had."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from random import Random

from bird_interact.forge import expressions as e
from bird_interact.forge.formulas import FAMILIES, Operand, draw_formula, times
from bird_interact.forge.levels import difficulty
from bird_interact.forge.phrases import banks
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.profile import Entity
from bird_interact.forge.sql_writing import is_local
from bird_interact.forge.stock import Stock, cuts

_OTHER_BODIES = 45
_MOST_MEASURES = 8
_READABLE = (1, 1000)  # the size of a typical value, so that two decimals show a slip
_RUDE = frozenset({"ASS", "CUM", "TIT", "PMS", "POS"})
_MOST_TABLES = 4
_SHORT_NAME = 2  # words


@dataclass(frozen=True)
class Invented:
    term: e.Term
    others: tuple[e.Expression, ...]


def titled(words: str) -> str:
    return " ".join(word if word.isupper() else word.capitalize() for word in words.split())


def _family_of(term: e.Term) -> str:
    words = term.name.split()
    return next(family for family, concepts in banks().names.formulas.items() if words[-2] in concepts)


class TermMaker:
    def __init__(self, stock: Stock, entity: Entity, chance: Random, is_local: bool = False) -> None:
        """With `is_local`, what it invents reads only the row itself."""
        self._stock, self._entity, self._chance, self._is_local = stock, entity, chance, is_local
        self._noun = titled(entity.subject.short)
        self._made: list[e.Term] = []

    def _usable(self, values: Sequence[e.Expression]) -> list[e.Expression]:
        return [value for value in values if not self._is_local or is_local(value)]

    async def _operand(self, value: e.Expression) -> Operand:
        return Operand.of(value, await self._stock.values(self._entity.subject, value))

    async def _conditions(self) -> list[e.Expression]:
        found: list[e.Expression] = []
        for column in self._entity.categories:
            found += [e.OneOf(column, (text,)) for text in await self._stock.common_texts(self._entity.subject, column)]
        return self._usable(found)

    def _named(self, name: str, body: e.Expression, loosely: Sequence[str], plural: str = "") -> e.Term:
        everywhere = [term for terms in self._stock.terms.values() for term in terms] + self._made
        if any(term.name.lower() == name.lower() for term in everywhere):
            raise NoPlanError
        short = "".join(word[0] for word in name.split())
        is_free = (
            short not in _RUDE
            and short.isalpha()
            and short.isascii()
            and all(term.short != short for term in everywhere)
        )
        has_initials = e.type_of(body) == "number" and is_free
        self._made.append(e.Term(name, body, short if has_initials else "", tuple(loosely), plural))
        return self._made[-1]

    def _free(self, words: dict[str, list[str]]) -> str:
        known = [*self._stock.terms.get(self._entity.subject, ()), *self._made]
        taken = {word for term in known for word in term.name.split()} | set(self._noun.split())
        if not (free := [word for word in words if word not in taken]):
            raise NoPlanError
        return self._chance.choice(free)

    async def invent(self, type: e.Type, builds_on: Sequence[e.Expression]) -> Invented:
        if type == "number":
            family = self._chance.choice([family for family, forms in FAMILIES.items() for _ in forms])
            body, others = await self._formula(family, builds_on, None)
            names = banks().names
            concept, ending = self._free(names.formulas[family]), self._chance.choice(names.endings[family])
            return Invented(
                self._named(f"{self._noun} {concept} {ending}", body, names.formulas[family][concept]), others
            )
        if not (measures := builds_on or self._usable(self._entity.measures)):
            raise NoPlanError
        value = self._chance.choice(measures)
        values = await self._stock.values(self._entity.subject, value)
        return self._class(value, values) if type == "text" else await self._rule(value, values)

    async def fill(self, gap: e.Term) -> Invented:
        """With values of about the same size, so that the cuts of the terms above it still part the rows."""
        body, others = await self._formula(_family_of(gap), e.terms_in(gap.body), (await self._operand(gap)).typical)
        return Invented(replace(gap, body=body, is_gap=False), others)

    async def _formula(
        self, family: str, builds_on: Sequence[e.Expression], size: float | None
    ) -> tuple[e.Expression, tuple[e.Expression, ...]]:
        chance, usable = self._chance, self._usable(self._entity.measures)
        beneath = list(e.walk(tuple(builds_on)))
        usable = [value for value in usable if value not in beneath] or usable
        measures = [await self._operand(value) for value in chance.sample(usable, min(len(usable), _MOST_MEASURES))]
        required, conditions = [await self._operand(term) for term in builds_on], await self._conditions()
        body, *others = (draw_formula(chance, family, required, measures, conditions) for _ in range(_OTHER_BODIES))
        values = await self._stock.values(self._entity.subject, body)
        if len(set(values)) < min(len(values) / 2, 8):
            raise NoPlanError
        typical = Operand.of(body, values).typical
        if size:
            factor = 1 if 0.85 < size / typical < 1.15 else size / typical
        else:
            factor = 1 if _READABLE[0] <= typical <= _READABLE[1] else 10 ** (1 - math.floor(math.log10(typical)))
        return times(body, factor, 2), tuple(
            times(other, factor, 2) for other in dict.fromkeys(others) if other != body
        )

    def _class(self, value: e.Expression, values: list[float]) -> Invented:
        chance, labels = self._chance, self._chance.choice(banks().names.labels)
        middles = [place / len(labels) for place in range(1, len(labels))]
        choices = [cuts(values, middle - 0.11, middle + 0.11) for middle in middles]
        if not all(choices):
            raise NoPlanError

        def draw() -> e.Expression:
            tests = [e.Comparison(value, ">=", e.Constant(chance.choice(some))) for some in choices]
            return e.Cases(tuple(zip(tests, map(e.Constant, labels[1:]), strict=True))[::-1], e.Constant(labels[0]))

        body, *others = dict.fromkeys(draw() for _ in range(_OTHER_BODIES))
        ending = chance.choice(banks().names.endings["class"])
        if isinstance(value, e.Term) and value.loosely:
            name, loosely = f"{value.name.rpartition(' ')[0]} {ending}", value.loosely
        elif isinstance(value, e.Column) and len(value.words.split()) <= _SHORT_NAME:
            name, loosely = f"{titled(value.words)} {ending}", ()
        else:
            concepts = banks().names.formulas["blend"]
            concept = self._free(concepts)
            name, loosely = f"{self._noun} {concept} {ending}", tuple(concepts[concept])
        return Invented(self._named(name, body, loosely), tuple(others))

    async def _rule(self, value: e.Expression, values: list[float]) -> Invented:
        chance, chances = self._chance, difficulty().chances
        is_high = chance.random() < chances.high_rule
        first, second = thresholds(value, values, is_high), list[e.Expression]()
        if chance.random() < chances.second_test:
            second = await self._conditions()
            measures = [other for other in self._usable(self._entity.measures) if other != value]
            if measures and (not second or chance.random() < 0.5):
                other = chance.choice(measures)
                with contextlib.suppress(NoPlanError):
                    second = thresholds(other, await self._stock.values(self._entity.subject, other), is_high)

        def draw() -> e.Expression:
            test = chance.choice(first)
            return e.Joined(test, chance.choice(("and", "and", "or")), chance.choice(second)) if second else test

        body, *others = dict.fromkeys(draw() for _ in range(3 * _OTHER_BODIES))
        words = banks().names.rules["high" if is_high else "low"]
        word, loosely = (word := self._free(words)), words[word]
        is_short = isinstance(value, e.Column) and len(value.words.split()) <= _SHORT_NAME
        if isinstance(value, e.Column) and is_short and not second and self._noun not in titled(value.words):
            word, loosely = "-".join(["High" if is_high else "Low", *titled(value.words).split()]), []
        plural = f"{word} {titled(self._entity.subject.plural)}"
        return Invented(
            self._named(f"{word} {titled(self._entity.subject.noun)}", body, loosely, plural), tuple(others)
        )


def thresholds(value: e.Expression, values: list[float], is_high: bool) -> list[e.Expression]:
    """Each keeps between a fifth and three fifths of the rows."""
    found: list[Decimal] = cuts(values, 0.4, 0.8) if is_high else cuts(values, 0.2, 0.6)
    operators: tuple[e.Operator, ...] = (">=", ">") if is_high else ("<=", "<")
    if not found:
        raise NoPlanError
    return [e.Comparison(value, operators[at % 2], e.Constant(cut)) for at, cut in enumerate(found)]


async def invent_glossary(stock: Stock, chance: Random, first_id: int) -> int:
    """The terms that every task can look up, for the richest tables. Returns the next free id."""
    next_id = first_id
    for entity in sorted(stock.entities, key=lambda entity: -entity.richness)[:_MOST_TABLES]:
        made: dict[str, e.Term] = {}
        terms = stock.terms.setdefault(entity.subject, [])
        own = [term for term in terms if e.type_of(term) == "number" and not e.is_figure(term)]
        for name, place in difficulty().glossary.items():
            if not set(place.builds_on) <= made.keys():
                continue
            beneath = [made[other] for other in place.builds_on]
            for _ in range(5):
                with contextlib.suppress(NoPlanError):
                    is_a_root = place.type == "number" and not beneath and not place.is_gap
                    term = own.pop(0) if is_a_root and own else None
                    if term is None:
                        term = (await TermMaker(stock, entity, chance).invent(place.type, beneath)).term
                        term = replace(term, is_gap=True) if place.is_gap else replace(term, id=str(next_id))
                        next_id += not place.is_gap
                        terms.append(term)
                    made[name] = term
                    break
    return next_id
