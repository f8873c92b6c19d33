"""A plan in a person's words: as the vague request, as the clear one, and as the answers to its doubts."""

import re
from random import Random
from typing import Literal, NamedTuple, assert_never

from bird_interact.forge import expressions as e
from bird_interact.forge import plans as p
from bird_interact.forge.choices import words_for
from bird_interact.forge.definitions import place_of
from bird_interact.forge.phrases import Phrases, listed
from bird_interact.forge.prose import Prose, constant, quoted

_NO_VERB = re.compile("^(with|having) ")
_PLAIN_FIGURES = {"sum": "sum", "avg": "mean", "min": "lowest value", "max": "highest value"}
_IN_FIGURES = frozenset({"total", "combined", "average", "mean", "maximum", "minimum", "peak", "number"})


class Habits(NamedTuple):
    """A speaker's. They are the same for hidden terms as for visible ones."""

    terms: Literal["as named", "in lower case", "with initials"] = "as named"
    repeats_the: bool = True  # before each item of a list
    determiner: str = "the "  # before rows that a clause narrows
    key: str = "{} ID"

    @classmethod
    def drawn(cls, chance: Random) -> "Habits":
        return cls(
            chance.choice(("as named", "in lower case", "with initials")),
            chance.choice((True, False, False)),
            chance.choice(("the ", "the ", "", "all ", "those ")),
            chance.choice(("{} ID", "ID", "ID", "identifier")),
        )


class Wording:
    def __init__(self, phrases: Phrases, is_vague: bool, habits: Habits | None = None) -> None:
        self.say, self._is_vague, self._habits = phrases.say, is_vague, habits or Habits()
        self.phrases, self.subject = phrases, e.Subject("", "", "")
        self._prose = Prose(phrases, self._with_article)
        self.facts: list[str] = []  # the phrases that a rewording must keep, in their order
        self._nouns: dict[tuple[e.Subject, e.Expression], str] = {}  # one thing has one name throughout

    def _name(self, name: str) -> str:
        return name.lower() if self._habits.terms == "in lower case" else name

    def _with_article(self, value: e.Expression) -> str:
        return self.noun(value) if isinstance(e.meant(value), e.Constant) else f"the {self.noun(value)}"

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
            case e.Column() if value.words == f"{self.subject.noun} ID":
                return self._habits.key.format(self.subject.noun)
            case e.Column() | e.Rollup():
                return words_for(value)
            case e.Idiom() | e.Constant():
                return self._prose.said(value)
            case e.Average():
                return f"average {value.column.words} of all {self.subject.plural} on record"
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
                return self.say(f"window_{value.way}", x=self.noun(value.value), unit=period and period.unit)
        raise AssertionError(f"{value} is only ever part of a term")

    def _figure(self, figure: e.Figure) -> str:
        names = {"plural": self.subject.plural.split()[-1], "noun": self.subject.short}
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
                bank = "none_of" if condition.is_negated else "one_of"
                return self.say(bank, x=self.noun(condition.value), texts=quoted(condition.texts))
            case e.Comparison(bound=e.Constant(value=str())):
                bank = "since" if condition.operator == ">=" else "before"
                return self.say(bank, x=self.noun(condition.value), bound=self.noun(condition.bound))
            case e.Comparison():
                return self.say(condition.operator, x=self.noun(condition.value), bound=self.noun(condition.bound))
            case e.Idiom():
                return self.say("where", test=self._prose.said(condition))
        raise AssertionError(f"{condition} is only ever part of a term")

    def _those(self, filters: tuple[e.Expression, ...], narrowing: str = "") -> tuple[str, list[str]]:
        """The rows, and sentences for further filters. With a bank for `narrowing`, only long ones get one."""
        clauses = {condition: self.clause(condition) for condition in filters}
        long = [each for each in filters if isinstance(each if self._is_vague else e.meant(each), e.Idiom)]
        short = [each for each in filters if each not in long]
        self.facts += [clauses[each].partition(" ")[2] for each in (*short, *long)]
        sentences = [self.say(narrowing or "only", clause=clauses[each]) for each in long]
        if not short:
            return f"{'the' if long else 'all'} {self.subject.plural}", sentences
        # "That count as late and with a fee" does not read, so each further clause has a verb.
        first, others = short[0], " and ".join(_NO_VERB.sub("that have ", clauses[each]) for each in short[1:])
        rule = first.meant if isinstance(first, e.Doubt) and first.kind == "knowledge" else first
        name = rule.plural if isinstance(rule, e.Term) else ""
        those = (
            f"the {self._name(name)}" if name else f"{self._habits.determiner}{self.subject.plural} {clauses[first]}"
        )
        if narrowing and others:
            return f"{those}{'' if name else ' and'} {others}", sentences
        return those, ([self.say("only", clause=others)] if others else []) + sentences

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
                return [self.say("leaders", group=self.noun(group), x=self.noun(rank.value), count=self.noun(count))]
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
                return self.say("having", count=self.noun(part.bound), plural=self.subject.plural)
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
        those, narrowing = self._those(plan.filters, "applies_only")
        match plan:
            case p.Update() if plan.target.type == "text":
                change = self.say("set", x=plan.target.words, value=self.noun(plan.change), those=those)
            case p.Update():
                change = self._prose.said(plan.change, those=those)
            case p.Delete():
                change = self.say("delete", those=those)
            case p.Guard():
                change = self.say("guard", name=plan.name, those=re.sub("^(the|all|those) ", "", those))
            case _:
                assert_never(plan)
        return [self.change(change), *narrowing]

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
