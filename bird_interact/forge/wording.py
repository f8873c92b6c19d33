"""A plan in a person's words: as the vague request, as the clear one, and as the answers to its doubts."""

from datetime import date
from random import Random
from typing import Literal, NamedTuple, assert_never

from bird_interact.forge import expressions as e
from bird_interact.forge import plans as p
from bird_interact.forge.choices import words_for
from bird_interact.forge.definitions import place_of, quoted
from bird_interact.forge.phrases import Phrases, listed
from bird_interact.forge.query_sql import digits

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_PLAIN_FIGURES = {"sum": "sum", "avg": "mean", "min": "lowest value", "max": "highest value"}
_IN_FIGURES = frozenset({"total", "combined", "average", "mean", "maximum", "minimum", "peak", "number"})


def constant(value: e.Constant) -> str:
    return f'"{value.value}"' if isinstance(value.value, str) else digits(value.value)


def _day(text: str) -> str:
    day = date.fromisoformat(text)
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"


class Habits(NamedTuple):
    """A speaker's. They are the same for hidden terms as for visible ones."""

    terms: Literal["as named", "in lower case", "with initials"] = "as named"
    repeats_the: bool = True  # before each item of a list

    @classmethod
    def drawn(cls, chance: Random) -> "Habits":
        return cls(chance.choice(("as named", "in lower case", "with initials")), chance.choice((True, False, False)))


class Wording:
    def __init__(self, phrases: Phrases, is_vague: bool, habits: Habits | None = None) -> None:
        self.say, self._is_vague, self._habits = phrases.say, is_vague, habits or Habits()
        self.phrases, self.subject = phrases, e.Subject("", "", "")
        self.facts: list[str] = []  # the phrases that a rewording must keep, in their order
        self._nouns: dict[tuple[e.Subject, e.Expression], str] = {}  # one thing has one name throughout

    def _name(self, name: str) -> str:
        return name.lower() if self._habits.terms == "in lower case" else name

    def noun(self, value: e.Expression) -> str:
        """Without an article."""
        if (key := (self.subject, value)) not in self._nouns:
            self._nouns[key] = self._noun(value)
        return self._nouns[key]

    def _noun(self, value: e.Expression) -> str:
        match value:
            case e.Doubt() if self._is_vague and value.kind in ("null", "join"):
                return words_for(value.meant.column if value.kind == "null" else value.meant)
            case e.Doubt():
                return value.term if self._is_vague and value.kind != "knowledge" else self.noun(value.meant)
            case e.Term():
                return value.title if self._habits.terms == "with initials" else self._name(value.name)
            case e.Column() | e.Rollup():
                return words_for(value)
            case e.Filled():
                return f"{value.column.words} ({constant(value.default)} where it is missing)"
            case e.Period():
                return f"{value.day.words.removesuffix('date').rstrip()} {value.unit}".lstrip()
            case e.Earlier():
                return self.noun(value.value)
            case e.Figure():
                return self._figure(value)
            case e.Window():
                period = next(iter(e.found_in(value.by, e.Period)), None)
                bank = value.way if value.way in ("rank", "running") else f"window_{value.way}"
                return self.say(bank, x=self.noun(value.value), unit=period and period.unit)
        raise AssertionError(f"{value} is only ever part of a term")

    def _figure(self, figure: e.Figure) -> str:
        names = {"plural": self.subject.plural, "noun": self.subject.short}
        if figure.condition:
            bank = "share" if figure.function == "share" else "count_where"
            return self.say(bank, clause=self.clause(figure.condition), **names)
        words = self.noun(figure.value) if figure.value else ""
        if figure.function in _PLAIN_FIGURES and not _IN_FIGURES.isdisjoint(words.split()):  # not "mean average speed"
            return f"{_PLAIN_FIGURES[figure.function]} of the {words}"
        return self.say(figure.function, x=words, **names)

    def clause(self, condition: e.Expression) -> str:
        """What follows a noun to narrow it."""
        match condition:
            case e.Doubt():
                return condition.clause if self._is_vague and condition.clause else self.clause(condition.meant)
            case e.Term() if condition.plural:
                return self.say("rule", name=self._name(condition.plural))
            case e.Term():
                return self.say("own_rule", name=self._name(condition.name))
            case e.OneOf():
                return self.say("one_of", x=self.noun(condition.value), texts=quoted(condition.texts))
            case e.Comparison(bound=e.Constant(value=str(day))):
                bank = "since" if condition.operator == ">=" else "before"
                return self.say(bank, x=self.noun(condition.value), bound=_day(day))
            case e.Comparison():
                return self.say(condition.operator, x=self.noun(condition.value), bound=constant(condition.bound))
        raise AssertionError(f"{condition} is only ever part of a term")

    def _those(self, filters: tuple[e.Expression, ...], is_whole: bool = False) -> tuple[str, list[str]]:
        """The rows, and unless they are to be named `is_whole`, a sentence for the filters after the first."""
        if not filters:
            return f"all {self.subject.plural}", []
        first, *others = map(self.clause, filters)
        self.facts += [clause.partition(" ")[2] for clause in (first, *others)]
        rule = filters[0].meant if isinstance(filters[0], e.Doubt) and filters[0].kind == "knowledge" else filters[0]
        name = rule.plural if isinstance(rule, e.Term) else ""
        those = f"the {self._name(name)}" if name else f"the {self.subject.plural} {first}"
        if is_whole and others:
            return f"{those}{'' if name else ' and'} {' and '.join(others)}", []
        return those, [self.say("only", clause=" and ".join(others))] if others else []

    def columns(self, outputs: tuple[e.Expression, ...]) -> str:
        nouns = [self.noun(value) for value in outputs]
        return listed([f"the {noun}" if self._habits.repeats_the or noun is nouns[0] else noun for noun in nouns])

    def change(self, change: str) -> str:
        return self.say("change", change=change, Change=change[0].upper() + change[1:])

    def query(self, query: p.Query) -> list[str]:
        core, self.subject = query.first_stage, query.subject
        those, narrowing = self._those(core.filters)
        columns, shown = self.columns(query.outputs), [self.noun(value) for value in query.outputs]
        if core.groups:
            groups = listed([self.noun(group) for group in core.outputs[: core.groups]])
            sentences = [self.say("summary", those=those, groups=groups), *narrowing, self.say("show", columns=columns)]
        elif all(map(e.is_figure, core.outputs)):
            sentences = [self.say("total", those=those, columns=columns), *narrowing]
        else:
            sentences = [
                self.say("listing", those=those),
                *narrowing,
                *self._leaders(query),
                self.say("show", columns=columns),
            ]
        self.facts += shown
        endings = core.having, query.order, query.limit
        sentences += [self.ending(part) for part in endings if part]
        if isinstance(query.places, int) or (query.places and not self._is_vague):
            sentences.append(self._rounding(e.meant(query.places)))
        has_months = any(period.unit == "month" for period in e.found_in(query.outputs, e.Period))
        return sentences + ([self.say("months")] if has_months else []) + self._gaps(query)

    def _leaders(self, query: p.Query) -> list[str]:
        match query.filters:
            case (e.Comparison(value=e.Earlier(value=e.Window(by=e.Earlier() as group) as rank), bound=count),):
                return [self.say("leaders", group=self.noun(group), x=self.noun(rank.value), count=constant(count))]
        return []

    def _gaps(self, query: p.Query) -> list[str]:
        """On missing values and unmatched rows: what becomes of them, or only that there are some."""
        left_open = {
            doubt.meant for doubt in e.found_in(query.outputs, e.Doubt) if self._is_vague and not doubt.is_critical
        }
        said = [
            self.say("open_null", x=value.column.words)
            for value in e.found_in(query.outputs, e.Filled)
            if value in left_open
        ]
        for rollup in e.found_in(query.outputs, e.Rollup):
            if rollup.is_outer:
                said.append(
                    self.say("open_join" if rollup in left_open else "unmatched", children=rollup.children.other.plural)
                )
        return said

    def _rounding(self, places: int) -> str:
        return self.say("rounding", places=f"{places} decimal places")

    def ending(self, part: p.Order | e.Expression | int) -> str:
        match part:
            case e.Doubt() if self._is_vague:
                return part.clause or self.say("open_order")
            case e.Doubt():
                return self.ending(part.meant)
            case int():
                return self.say("limit", count=part)
            case e.Comparison():
                return self.say("having", count=constant(part.bound), plural=self.subject.plural)
            case p.Order():
                direction = (
                    "descending" if part.is_descending else "in_turn" if e.type_of(part.key) == "day" else "ascending"
                )
                ties = ", then ".join(map(self.noun, part.ties_by))
                sentence = self.say("order", x=self.noun(part.key), direction=self.say(direction))
                return f"{sentence} {self.say('ties', x=ties)}" if ties else sentence
        raise AssertionError(part)

    def plan(self, plan: p.Query | p.Write) -> list[str]:
        self.subject = subject = plan.subject
        match plan:
            case p.Query():
                return self.query(plan)
            case p.Stored():
                return [self.change(self.say(plan.kind, name=plan.name)), *self.query(plan.query)]
            case p.NewColumn():
                names = {"name": plan.name, "noun": subject.noun, "plural": subject.plural}
                return [self.change(self.say("new_column", x=self.noun(plan.value), **names))]
            case p.NewFunction():
                parameters = self.columns(plan.parameters)
                return [
                    self.change(self.say("function", name=plan.name, parameters=parameters, x=self.noun(plan.value)))
                ]
        those, _ = self._those(plan.filters, is_whole=True)
        match plan:
            case p.Update():
                is_open = isinstance(plan.change, e.Doubt) and self._is_vague
                value = self.noun(plan.change) if is_open else constant(e.meant(plan.change))
                change = self.say(
                    "set" if plan.target.type == "text" else "raise", x=plan.target.words, value=value, those=those
                )
            case p.Delete():
                change = self.say("delete", those=those)
            case p.Guard():
                change = self.say("guard", name=plan.name, those=those.removeprefix("the "))
            case _:
                assert_never(plan)
        return [self.change(change)]

    def answer(self, doubt: e.Doubt, definitions: dict[str, str]) -> str:
        """`definitions` are those of hidden terms, by title. Other doubts that it touches stay open."""
        meant = doubt.meant
        if doubt.kind == "knowledge":
            return f"{doubt.term}: {definitions[doubt.term]}"
        if doubt.kind == "knowledge_linking":
            title = e.meant(meant).title
            return f"{self.say('means', what=f'our term {title}')} {definitions.get(title, '')}".strip()
        if doubt.kind == "decimal":
            return self._rounding(meant)
        match meant:
            case e.Filled():
                return self.say("filled", x=meant.column.words, value=constant(meant.default))
            case e.Rollup(is_outer=True):
                return self.say("unmatched", children=meant.children.other.plural)
            case int() | p.Order() | e.Comparison(value=e.Figure()):
                return self.ending(meant)
            case e.Constant():
                return self.say("means", what=constant(meant))
            case e.Column():
                place = "" if place_of(meant) == meant.words else f" ({place_of(meant)})"
                return self.say("means", what=f"the {meant.words}{place}")
        what = f"those {self.clause(meant)}" if e.type_of(meant) == "truth" else f"the {self.noun(meant)}"
        return self.say("means", what=what)
