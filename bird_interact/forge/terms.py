"""Inventing terms: formulas, classes and rules, each with a name and the other bodies that it might have had."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from random import Random

from bird_interact.forge import expressions as e
from bird_interact.forge.conditions import thresholds
from bird_interact.forge.idioms import Material, forms, scaled
from bird_interact.forge.levels import Level, difficulty
from bird_interact.forge.operands import Operand
from bird_interact.forge.phrases import banks
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.profile import Entity
from bird_interact.forge.sql_writing import is_local
from bird_interact.forge.stock import Stock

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


def is_praise(name: str) -> bool:
    return name.split()[0] in banks().names.praising_rules


def _family_of(term: e.Term) -> str:
    words = term.name.split()
    return next(family for family, concepts in banks().names.formulas.items() if words[-2] in concepts)


def _with_part(idiom: e.Idiom, old: e.Expression, new: e.Expression) -> e.Expression:
    return replace(idiom, parts=tuple(new if part is old else part for part in idiom.parts))


class TermMaker:
    def __init__(
        self,
        stock: Stock,
        entity: Entity,
        chance: Random,
        level: Level | None,
        is_local: bool = False,
        is_test: bool = False,
        may_praise: bool = True,
    ) -> None:
        """Without a `level`, it invents for the glossary. With `is_local`, its terms read only the row itself."""
        self._stock, self._entity, self._chance, self._is_local = stock, entity, chance, is_local
        self._level, self._is_test, self._may_praise = level, is_test, may_praise
        self._noun = titled(entity.subject.short)
        self._made: list[e.Term] = []

    def _usable(self, values: Sequence[e.Expression]) -> list[e.Expression]:
        return [value for value in values if not self._is_local or is_local(value)]

    async def _operand(self, value: e.Expression) -> Operand:
        return Operand.unsigned(value, await self._stock.values(self._entity.subject, value))

    async def _tests(self) -> list[e.Expression]:
        return self._usable(await self._stock.tests(self._entity.subject))

    async def _conditions(self, but_for: e.Expression, is_high: bool) -> list[list[e.Expression]]:
        """For each of a few columns, the conditions that could be put on it."""
        beneath = e.walk(but_for)  # a second test of one of these could follow from the first
        tests = [test for test in await self._tests() if e.found_in(test, e.Column)[0] not in beneath]
        others = [each for each in self._usable(self._entity.measures) if each not in beneath]
        found = [list(some) for _, some in groupby(tests, lambda test: e.found_in(test, e.Column))]
        for other in self._chance.sample(others, min(2, len(others))):
            with contextlib.suppress(NoPlanError):
                found.append(thresholds(other, await self._stock.values(self._entity.subject, other), is_high))
        return self._chance.sample(found, len(found))

    def _draw(self, use: str, material: Material) -> e.Idiom:
        is_plain = self._level is not None and not self._level.idioms
        return replace(material, is_local=self._is_local, is_test=self._is_test).draw(use, self._chance, is_plain)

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

    async def invent(self, type: e.Type, builds_on: Sequence[e.Expression], may_finish: bool = True) -> Invented:
        """A cap or a floor that finishes a formula would seldom matter to a rule on top of it."""
        if type == "number":
            family = self._chance.choice(
                [
                    family
                    for family in banks().names.formulas
                    for form in forms()[family]
                    if form.is_held_out == self._is_test
                ]
            )
            body, others = await self._formula(family, builds_on, None, may_finish)
            names = banks().names
            concept, ending = self._free(names.formulas[family]), self._chance.choice(names.endings[family])
            return Invented(
                self._named(f"{self._noun} {concept} {ending}", body, names.formulas[family][concept]), others
            )
        if not (measures := builds_on or self._usable(self._entity.measures)):
            raise NoPlanError
        value = self._chance.choice(measures)
        values = await self._stock.values(self._entity.subject, value)
        return await (self._class if type == "text" else self._rule)(value, values)

    async def fill(self, gap: e.Term) -> Invented:
        """With values of about the same size, so that the cuts of the terms above it still part the rows."""
        body, others = await self._formula(
            _family_of(gap), e.terms_in(gap.body), (await self._operand(gap)).typical, False
        )
        return Invented(replace(gap, body=body, is_gap=False), others)

    async def _formula(
        self, family: str, builds_on: Sequence[e.Expression], size: float | None, may_finish: bool
    ) -> tuple[e.Expression, tuple[e.Expression, ...]]:
        chance, usable = self._chance, self._usable(self._entity.measures)
        beneath = e.walk(tuple(builds_on))
        usable = [value for value in usable if value not in beneath] or usable
        measures = [await self._operand(value) for value in chance.sample(usable, min(len(usable), _MOST_MEASURES))]
        required, tests = [await self._operand(term) for term in builds_on], await self._tests()

        def draw() -> e.Expression:
            operands = dict(zip("xy", [*required, *chance.sample(measures, min(2, len(measures)))], strict=False))
            return self._draw(family, Material(operands, {}, tests, "xy"[: len(required)], is_smooth=not self._level))

        body, *others = (draw() for _ in range(_OTHER_BODIES))
        values = await self._stock.values(self._entity.subject, body)
        if len(set(values)) < min(len(values) / 2, 8):
            raise NoPlanError
        typical = Operand(body, values).typical
        if size:
            factor = 1 if 0.85 < size / typical < 1.15 else size / typical
        else:
            factor = 1 if _READABLE[0] <= typical <= _READABLE[1] else 10 ** (1 - math.floor(math.log10(typical)))
        body, *others = (scaled(each, factor) for each in dict.fromkeys([body, *others]))
        if self._level and may_finish and chance.random() < self._level.finished:
            unused = [test for test in tests if test not in e.walk(body)]
            finished = self._draw("finish", Material({"it": Operand(body, [factor * v for v in values])}, tests=unused))
            body, *others = (_with_part(finished, body, each) for each in (body, *others))
        return body, tuple(others)

    async def _class(self, value: e.Expression, values: list[float]) -> Invented:
        chance, names = self._chance, banks().names
        is_a_fault = isinstance(value, e.Term) and value.loosely and _family_of(value) in ("adjusted", "distance")
        labels = chance.choice(names.labels + ([] if is_a_fault else names.praising_labels))
        places = ("bottom", "middle", "upper", "top") if len(labels) == 4 else ("bottom", "middle", "top")
        named = dict(zip(places, map(e.Constant, labels), strict=True))
        operands, tests = {"x": Operand(value, values)}, await self._tests()
        conditions = await self._conditions(value, is_high=True)

        def draw() -> e.Expression:
            given = named | dict(zip("q", map(chance.choice, conditions), strict=False))
            return self._draw("class", Material(operands, given, tests, places))

        body, *others = dict.fromkeys(draw() for _ in range(2 * _OTHER_BODIES))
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
        first, second = thresholds(value, values, is_high), list[list[e.Expression]]()
        if (self._level and self._level.idioms) or chance.random() < chances.second_test:
            second = await self._conditions(value, is_high)

        def draw() -> e.Expression:
            given = dict(zip("pqr", map(chance.choice, [first, *second]), strict=False))
            return self._draw("rule", Material(given=given)) if second else given["p"]

        body, *others = dict.fromkeys(draw() for _ in range(3 * _OTHER_BODIES))
        words = banks().names.rules["high" if is_high else "low"]
        words = {word: loosely for word, loosely in words.items() if self._may_praise or not is_praise(word)}
        word, loosely = (word := self._free(words)), words[word]
        is_short = isinstance(value, e.Column) and len(value.words.split()) <= _SHORT_NAME
        if isinstance(value, e.Column) and is_short and not second and self._noun not in titled(value.words):
            word, loosely = "-".join(["High" if is_high else "Low", *titled(value.words).split()]), []
        plural = f"{word} {titled(self._entity.subject.plural)}"
        return Invented(
            self._named(f"{word} {titled(self._entity.subject.noun)}", body, loosely, plural), tuple(others)
        )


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
                        term = (await TermMaker(stock, entity, chance, None).invent(place.type, beneath)).term
                        term = replace(term, is_gap=True) if place.is_gap else replace(term, id=str(next_id))
                        next_id += not place.is_gap
                        terms.append(term)
                    made[name] = term
                    break
    return next_id
