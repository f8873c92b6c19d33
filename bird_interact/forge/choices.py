"""Choosing the parts of one task, and which of them to leave open."""

import contextlib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import Any, TypeVar

from bird_interact.forge import conditions
from bird_interact.forge import expressions as e
from bird_interact.forge.idioms import Material
from bird_interact.forge.levels import Level, difficulty
from bird_interact.forge.operands import Operand
from bird_interact.forge.phrases import Phrases, banks
from bird_interact.forge.plans import NoPlanError, Query
from bird_interact.forge.profile import Entity
from bird_interact.forge.sql_writing import is_local
from bird_interact.forge.stock import Stock
from bird_interact.forge.terms import Invented, TermMaker, is_praise

T = TypeVar("T")

FEWEST_READINGS = 40  # of a task, so that guessing earns little
_TRIES = 4
_TITLE = re.compile(r"(?<!first )(?<!last )\b(name|title|description|subject|comment)$")
_MOST_KEPT = 0.9  # of the rows, by a filter
_UNUSUAL, _MOST_UNUSUAL = ("high", "low", "extreme"), 2 / 3  # what nearly every row has is not "particularly large"


def readings(doubts: Iterable[e.Doubt]) -> int:
    return math.prod(1 + len(doubt.others) for doubt in doubts if doubt.is_critical)


def _without_unit(words: str) -> str:
    return re.sub(r" in (\w*seconds|minutes|hours|bytes|km)$", "", words)


def _gaps(term: e.Term) -> set[e.Term]:
    return {other for other in e.found_in(term, e.Term) if other.is_gap}


def _is_an_invented_rule(condition: e.Expression) -> bool:
    return isinstance(term := e.meant(condition), e.Term) and bool(term.plural)


class Chooser:
    def __init__(self, stock: Stock, entity: Entity, level: Level, phrases: Phrases, chance: Random) -> None:
        self.stock, self.entity, self.level, self.phrases, self.chance = stock, entity, level, phrases, chance
        self.subject = entity.subject
        self.is_local = False  # then it chooses only what the row itself holds
        self.may_praise = True  # not the rows that are to be deleted or refused
        self.filters: list[e.Expression] = []
        self.used: list[object] = []
        self.doubts: list[e.Doubt] = []
        self._rows = entity.count
        self._tested: list[e.Expression] = []  # by its terms; a filter on one could leave a term's branch without rows
        self._filled: dict[e.Term, e.Doubt] = {}

    def afresh(self, entity: Entity) -> "Chooser":
        """For a follow-up on all the rows. Terms keep the meanings that they were given."""
        other = Chooser(self.stock, entity, self.level, self.phrases, self.chance)
        other.used, other.doubts = list(self.used), list(self.doubts)
        other._filled = self._filled
        return other

    def roll(self, chance: float) -> bool:
        return self.chance.random() < chance

    def pick(self, options: Iterable[T]) -> T:
        """One that is not used yet."""
        free = [
            option for option in options if option not in self.used and not (self.is_local and not is_local(option))
        ]
        is_far = self.roll(self.level.far)
        if not (likely := [option for option in free if is_local(option) != is_far] or free):
            raise NoPlanError
        self.used.append(self.chance.choice(likely))
        return self.used[-1]  # type: ignore[return-value]

    def may_doubt(self) -> bool:
        return sum(doubt.is_critical for doubt in self.doubts) < self.level.doubts and self.roll(self.level.vague)

    def doubt(self, kind: e.DoubtKind, term: str, meant: Any, others: Iterable[Any] = (), **more: Any) -> e.Doubt:
        if any(
            term.lower() in doubt.term.lower() or doubt.term.lower() in term.lower()
            for doubt in self.doubts
            if doubt.kind == kind
        ):
            raise NoPlanError
        self.doubts.append(e.Doubt(kind, term, meant, tuple(other for other in others if other != meant), **more))
        return self.doubts[-1]

    def unstated(self, kind: e.DoubtKind, term: str, meant: T) -> T | e.Doubt:
        return e.Doubt(kind, term, meant, is_critical=False) if self.roll(self.level.unstated) else meant

    # Terms

    async def term(self, type: e.Type, is_main: bool) -> e.Expression:
        term = await self._term(type, is_main)
        self._tested += [column for column in e.found_in(term, e.Column) if column in self.entity.categories]
        if e.type_of(term) == "truth":
            self._tested += [test.value for test in e.found_in(term, e.Comparison)]
        return term

    async def _term(self, type: e.Type, is_main: bool) -> e.Expression:
        level, chances = self.level, difficulty().chances
        known = [term for term in self._known(type) if not e.is_figure(term)]
        hides = is_main and self.roll(level.hidden)
        if (own := [term for term in known if isinstance(term.body, e.OwnSql)]) and self.roll(chances.own_term):
            term = self.pick(own)
            return self.doubt("knowledge", term.title, term) if hides else term
        whole = [term for term in known if _gaps(term) <= self._filled.keys()]
        over_a_gap = [term for term in known if term not in whole and e.depth(term) >= level.depth - 1]
        if hides and over_a_gap and self.roll(chances.gap):
            term = self.pick(over_a_gap)
            for gap in _gaps(term):  # a chain has at most one
                self._filled[gap] = self._hidden(await self._maker().fill(gap))
        elif hides or (is_main and not whole):
            return await self._invented(type)
        else:
            term = self.pick(self._deepest(whole) if is_main else whole)
        return self._pointed_at(e.replaced(term, self._filled), term)

    async def _invented(self, type: e.Type) -> e.Expression:
        """A hidden term. The answer on a rule or a class may name a formula that must be asked about in turn."""
        maker, is_a_chain = self._maker(), type != "number" and self.roll(self.level.chain)
        known = [term for term in self._known("number") if not _gaps(term) and not e.is_figure(term)]
        known = self._deepest([term for term in known if e.depth(term) < self.level.depth - is_a_chain])
        beneath, links = [self.pick(known)] if known else [], {}
        if is_a_chain:
            link = await maker.invent("number", beneath, may_finish=False)
            beneath, links = [link.term], {link.term: self._hidden(link)}
        invented = await maker.invent(type, beneath)
        invented = Invented(*e.replaced((invented.term, invented.others), links))
        return self._pointed_at(self._hidden(invented), invented.term)

    def _known(self, type: e.Type) -> list[e.Term]:
        terms = [term for term in self.stock.terms.get(self.subject, ()) if not term.is_gap and term not in self.used]
        terms = [term for term in terms if e.type_of(term) == type and e.depth(term) <= self.level.depth]
        terms = [term for term in terms if self.may_praise or not is_praise(term.name)]
        return [term for term in terms if is_local(term) or not self.is_local]

    def _deepest(self, terms: list[e.Term]) -> list[e.Term]:
        depths = list(map(e.depth, terms))
        return [term for term, depth in zip(terms, depths, strict=True) if depth >= max(depths) - 1]

    def _maker(self) -> TermMaker:
        is_test = self.phrases.is_test
        return TermMaker(self.stock, self.entity, self.chance, self.level, self.is_local, is_test, self.may_praise)

    def _hidden(self, invented: Invented) -> e.Doubt:
        others = [replace(invented.term, body=body) for body in invented.others]
        return self.doubt("knowledge", invented.term.title, invented.term, others)

    def _pointed_at(self, value: e.Expression, term: e.Term) -> e.Expression:
        """In other words, at times. Those of a visible entry's description can be looked up, so no coins are given."""
        type, clause = e.type_of(term), ""
        is_second_rule = type == "truth" and any(
            doubt.kind == "knowledge_linking" and doubt.clause for doubt in self.doubts
        )
        if not self.roll(self.level.loose) or isinstance(term.body, e.OwnSql) or is_second_rule:
            return value
        is_lookable = bool(term.id) and (not term.loosely or self.roll(difficulty().chances.lookable))
        if term.loosely:
            word = term.loosely[0] if is_lookable else self.chance.choice(term.loosely[1:])
            if type == "truth":
                clause, words = self.phrases.with_term("loose_rule", word=word)
            else:
                words = self.phrases.say("loose_formula" if type == "number" else "loose_class", word=word)
        elif isinstance(test := term.body, e.Comparison) and isinstance(test.value, e.Column):
            clause, words = self.phrases.with_term(
                "high" if ">" in test.operator else "low", x=_without_unit(test.value.words)
            )
        else:
            return value
        return self.doubt("knowledge_linking", words, value, clause=clause, is_critical=not is_lookable)

    # Conditions

    async def narrow(self, condition: e.Expression) -> None:
        """Add a filter, if it leaves enough rows, and each of the filters then leaves out some."""
        if _is_an_invented_rule(condition) and any(map(_is_an_invented_rule, self.filters)):
            raise NoPlanError  # their names could contradict each other, as in "basic orders that are first-rate"
        rows = await self.stock.count(self.subject, [*self.filters, condition])
        if not max(3, min(12, self.entity.count // 6)) <= rows <= _MOST_KEPT * self._rows:
            raise NoPlanError
        for earlier in self.filters:
            others = [other for other in (*self.filters, condition) if other != earlier]
            if rows > _MOST_KEPT * await self.stock.count(self.subject, others):
                raise NoPlanError
        self.filters.append(condition)
        self._rows = rows

    async def add_filters(self, at_least: int, most_rows: float = math.inf) -> None:
        """And further vague ones while the task could be guessed, and others while there are too many rows."""
        wanted = self.chance.randint(max(at_least, self.level.filters - 1), self.level.filters)
        for _ in range(wanted + _TRIES):
            is_guessable = readings(self.doubts) < FEWEST_READINGS
            if len(self.filters) >= wanted and not is_guessable and self._rows <= most_rows:
                return
            with contextlib.suppress(NoPlanError):
                await self.add_filter(is_guessable or self.may_doubt())
        if len(self.filters) < at_least or self._rows > most_rows or readings(self.doubts) < FEWEST_READINGS:
            raise NoPlanError

    async def add_filter(self, is_vague: bool) -> e.Expression:
        before = list(self.doubts)
        try:
            await self.narrow(await self.condition(is_vague))
        except NoPlanError:
            self.doubts = before
            raise
        return self.filters[-1]

    async def condition(self, is_vague: bool, is_short: bool = False) -> e.Expression:
        """With `is_short`, it is said in few words."""
        is_an_idiom = self.roll(self.level.idioms) and (is_vague or not is_short)
        value = self._to_filter(is_vague, is_an_idiom)
        bank, options = await self._readings(value, is_an_idiom)
        meant = self.chance.choice(options)
        if is_vague and len(options) > 2:
            if (
                bank in _UNUSUAL
                and await self.stock.count(self.subject, [*self.filters, meant]) > _MOST_UNUSUAL * self._rows
            ):
                raise NoPlanError
            clause, term = self.phrases.with_term(bank, x=_without_unit(words_for(value)))
            return self.doubt("intent" if bank == "favoured" else "semantic", term, meant, options, clause=clause)
        if isinstance(meant, e.Comparison) and e.type_of(value) == "number" and not is_short:
            tests = await self._tests()
            if tests and self.roll(self.level.idioms):
                given = {"p": meant, "q": self.chance.choice(tests)}
                return self._using(Material(given=given).draw("rule", self.chance))
        if is_short and isinstance(meant, e.Idiom):
            raise NoPlanError
        return self._using(meant)

    def _to_filter(self, is_vague: bool, is_an_idiom: bool) -> e.Column | e.Rollup:
        entity, terms = self.entity, self.stock.terms.get(self.subject, ())
        ruled = [term.body.value for term in terms if isinstance(term.body, e.Comparison)]
        measures = [value for value in entity.measures if not (is_vague and value in ruled)]  # looking would mislead
        measures = [value for value in measures if value not in self._tested]
        categories = [column for column in entity.categories if column not in self._tested]
        pools: list[Sequence[e.Column | e.Rollup]] = [measures, measures, entity.dates, categories]
        if is_an_idiom:
            pools.append(self._titles() + ([] if is_vague else [*entity.sparse, *entity.partial_categories]))
        return self.pick(self.chance.choice([pool for pool in pools if set(pool) - set(self.used)] or [[]]))

    def _titles(self) -> list[e.Column]:
        """Texts whose length someone might care about."""
        details = [column for column in self.entity.details if column not in self.entity.categories]
        return [column for column in details if _TITLE.search(column.words) and not column.path]

    async def _readings(self, value: e.Column | e.Rollup, is_an_idiom: bool) -> conditions.Readings:
        entity, chance, is_high = self.entity, self.chance, self.roll(difficulty().chances.high_rule)
        if isinstance(value, e.Column) and value in (*entity.sparse, *entity.partial_categories):
            return conditions.on_presence(value, chance)
        if isinstance(value, e.Column) and value in entity.categories:
            return conditions.on_a_category(
                value, await self._seen(value), entity.categories[value], is_an_idiom, chance
            )
        if isinstance(value, e.Column) and value.type == "text":
            lengths = await self.stock.values(self.subject, e.Function("length", value), self.filters)
            return conditions.on_a_length(value, lengths, is_high, chance)
        if isinstance(value, e.Column) and value.type == "day":
            months = await self._seen(e.Period(value, "month"))
            if is_an_idiom:
                return conditions.on_a_day(value, months, chance)
            return conditions.since_or_before(value, months, is_high)
        values = await self.stock.values(self.subject, value, self.filters)
        if is_an_idiom:
            return conditions.on_a_measure(Operand(value, values), await self._tests(), self.is_local, chance)
        return conditions.Readings("high" if is_high else "low", conditions.thresholds(value, values, is_high))

    async def _seen(self, value: e.Expression) -> list[str]:
        return sorted(
            str(cell) for (cell,) in await self.stock.rows(Query(self.subject, (value,), tuple(self.filters)))
        )

    async def _tests(self) -> list[e.Expression]:
        """On categories that are not used yet."""
        tests = [test for test in await self.stock.tests(self.subject) if is_local(test) or not self.is_local]
        return [test for test in tests if e.found_in(test, e.Column)[0] not in (*self.used, *self._tested)]

    def _using(self, value: e.Expression) -> e.Expression:
        if isinstance(value, e.Idiom):
            self.used += e.found_in(value, e.Column)
        return value

    # Columns and figures

    def column(self, pool: Sequence[e.Column | e.Rollup], otherwise: str = "") -> e.Expression:
        """It may go by a word that fits its look-alikes too, or else by one from the bank `otherwise`."""
        chosen = self.pick(pool)
        if not (isinstance(chosen, e.Column) and self.may_doubt()):
            return chosen
        alike = [other for other in pool if isinstance(other, e.Column) and other.type == chosen.type]
        head = chosen.words.split()[-1]
        families = {word: heads for word, heads in banks().names.lookalikes.items() if head in heads}
        for word, heads in (families | ({head: [head]} if head in banks().names.shared_heads else {})).items():
            others = [other for other in alike if other != chosen and other.words.split()[-1] in heads]
            if others and not any(other.words == word for other in alike) and " in " not in chosen.words:
                self.used += others
                return self.doubt("schema_linking", word, chosen, others)
        has_one = any(doubt.kind == "intent" and isinstance(doubt.meant, e.Column) for doubt in self.doubts)
        if otherwise and len(alike) > 2 and not has_one and self.roll(difficulty().chances.open_column):
            return self.doubt("intent", self.phrases.with_term(otherwise, noun=self.subject.short)[1], chosen, alike)
        return chosen

    def _functions(self, value: e.Expression) -> list[e.Aggregate]:
        value = e.meant(value)
        if isinstance(value, e.Rollup) or (isinstance(value, e.Column) and value.adds_up):
            return ["sum", "sum", "avg", "max"]
        is_advanced = self.roll(self.level.extras)
        return list(self.stock.dialect.writing.statistics) if is_advanced else ["avg", "avg", "avg", "max", "min"]

    def figure_of(self, value: e.Expression) -> e.Figure:
        return e.Figure(self.chance.choice(self._functions(value)), value)

    def figure(self) -> e.Expression:
        measures = self.entity.measures
        own = [term for term in self.stock.terms.get(self.subject, ()) if e.is_figure(term) and term not in self.used]
        if own and self.roll(difficulty().chances.own_term):
            term = self.pick(own)
            return self.doubt("knowledge", term.title, term) if self.may_doubt() else term
        if len(measures) > 2 and self.roll(self.level.extras) and self.may_doubt():
            others = dict.fromkeys(self.figure_of(value) for value in measures * 3)
            return self.doubt(
                "intent", self.phrases.with_term("open_figure")[1], self.figure_of(self.pick(measures)), others
            )
        return self.figure_of(self.column(measures))

    async def reworked(self, value: e.Expression) -> e.Expression:
        """At times, an idiom in place of a plain figure or measure."""
        inner = value.value if isinstance(value, e.Figure) else value
        if inner is None or e.is_figure(inner) or not self.roll(self.level.idioms):
            return value
        entity, operands = self.entity, {}

        def unused(pool: Iterable[T]) -> list[T]:
            free = [option for option in pool if option not in self.used]
            return self.chance.sample(free, min(1, len(free)))

        pools = {"kind": list(entity.categories), "text": self._titles(), "day": entity.dates}
        given = {name: column for name, pool in pools.items() for column in unused(pool)}
        with contextlib.suppress(NoPlanError):
            for name, measure in zip("xy", [inner, *unused(entity.measures)], strict=False):
                operands[name] = Operand(measure, await self.stock.values(self.subject, measure, self.filters))
            material = Material(
                operands, given, await self._tests(), "x" if isinstance(inner, e.Doubt | e.Term) else ""
            )
            return self._using(material.draw("figure" if isinstance(value, e.Figure) else "output", self.chance))
        return value

    def filled(self, column: e.Column) -> e.Expression:
        default = e.number(0) if column.type == "number" else e.Constant("Unknown")
        return self.unstated("null", "missing values", e.Filled(column, default))


def words_for(value: e.Column | e.Rollup) -> str:
    if isinstance(value, e.Column):
        return value.words
    child, summed = value.children.other, value.figure.value
    if not isinstance(summed, e.Column):
        return f"{child.noun} count"
    return f"combined {summed.words}" if child.noun in summed.words else f"combined {child.noun} {summed.words}"
