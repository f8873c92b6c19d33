"""A plan as a person would ask for it: vaguely, as the agent is told it, or clearly, as the user means it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from random import Random
from typing import Any, assert_never

from bird_interact.forge import plans as p
from bird_interact.forge.naming import article, plural
from bird_interact.forge.sql_writing import number

_FUNCTIONS = {"sum": "overall", "avg": "average", "max": "highest", "min": "lowest"}
_PERIODS = {"year": "year (as a number)", "month": "month (written like 2020-07)"}
_SHOW = ("Show", "Give me", "I'd like", "Please list", "I need")


def listed(items: Sequence[str], word: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {word} {items[-1]}"


def _amount(value: Decimal) -> str:
    return f"{Decimal(number(value)):,f}"


def _day(text: str) -> str:
    day = date.fromisoformat(text)
    months = "January February March April May June July August September October November December"
    return f"{day.day} {months.split()[day.month - 1]} {day.year}"


@dataclass(frozen=True)
class Voice:
    subject: p.Subject
    is_vague: bool

    @property
    def skipping(self) -> str:
        return f"skipping groups without any {self.subject.plural}"

    def value(self, value: p.Value) -> str:
        """A noun phrase without its article."""
        match value:
            case p.Vague():
                return value.term if self.is_vague or value.kind == "knowledge" else self.value(value.meant)
            case p.Term():
                return value.name
            case p.Field():
                return value.words
            case p.Rollup():
                child, words = value.children.other, value.summed.words if value.summed else ""
                if not words:
                    return f"number of {child.plural}"
                return f"combined {words if words.startswith(child.noun) else f'{child.noun} {words}'}"
            case p.Ratio():
                return f"{self.value(value.above)} divided by the {self.value(value.below)}"
            case p.Weighted():
                terms = [
                    f"{'' if weight == 1 else f'{_amount(weight)} times '}the {self.value(part)}"
                    for weight, part in value.parts
                ]
                return f"sum of {listed(terms)}"
            case p.Period():
                return f"{value.unit} of the {value.date.words}"
            case p.Tiers():
                tiers = [
                    f'"{label}" from {_amount(cut)} up' for cut, label in zip(value.cuts, value.labels[1:], strict=True)
                ]
                return f'band of the {self.value(value.value)}: {", else ".join(tiers[::-1])}, else "{value.labels[0]}"'
            case p.Figure():
                if value.value is None:
                    return f"number of {self.subject.plural}"
                inside = self.value(value.value)
                return (
                    f"number of different values of the {inside}"
                    if value.function == "distinct"
                    else f"{_FUNCTIONS[value.function]} {inside}"
                )
            case p.Share():
                return f"percentage of {self.subject.plural} {self.condition(value.condition)}"
            case p.Across():
                figure = self.value(value.figure)
                ways = {
                    "running": f"running total of the {figure}",
                    "share": f"percentage that its {figure} makes up of all the groups' total",
                    "change": f"change in the {figure} since the previous one listed (blank for the first)",
                }
                return ways[value.way]
        assert_never(value)

    def condition(self, condition: p.Condition) -> str:
        """A clause that follows the subject's plural."""
        match condition:
            case p.Vague() if condition.kind == "knowledge":
                return f"that count as {article(condition.term)}"
            case p.Vague():
                return f"with {article(condition.term)}" if self.is_vague else self.condition(condition.meant)
            case p.Term():
                return f"that count as {article(condition.name)}"
            case p.Compare():
                edge = "at least" if condition.operator == ">=" else "at most"
                return f"whose {self.value(condition.value)} is {edge} {_amount(condition.number)}"
            case p.Dated():
                side = "on or after" if condition.operator == ">=" else "before"
                return f"whose {condition.date.words} is {side} {_day(condition.day)}"
            case p.OneOf():
                texts = [f'"{text}"' for text in condition.texts]
                return f"whose {condition.value.words} is {listed(texts, 'or')}"
            case p.Absent():
                return f"with no {condition.value.words} on record"
            case p.Has():
                other = condition.children.other
                inner = f" {Voice(other, self.is_vague).condition(condition.condition)}" if condition.condition else ""
                return f"that have {'no' if condition.is_negated else 'any'} {other.plural}{inner}"
            case p.AboveAverage():
                peers = f" with the same {condition.among.words}" if condition.among else ""
                return f"whose {self.value(condition.value)} is above the average of all {self.subject.plural}{peers}"
            case p.Joined():
                return f"{self.condition(condition.first)} {condition.word} {self.condition(condition.second)}"
        assert_never(condition)

    def those(self, filters: Sequence[p.Condition]) -> str:
        label = next((condition for condition in filters if _name_of(condition)), None)
        # A clause about children comes last, or what follows would seem to be about them too.
        others = sorted((item for item in filters if item is not label), key=lambda item: isinstance(item, p.Has))
        noun = plural(_name_of(label)) if label else self.subject.plural
        clauses = list(map(self.condition, others))
        if len(clauses) > 1:  # so that they are built alike
            clauses = [re.sub("^with ", "that have ", clause) for clause in clauses]
        return f"{noun} {' and '.join(clauses)}".strip()

    def columns(self, values: Sequence[p.Value]) -> str:
        return listed(
            [f"the {_PERIODS[value.unit] if isinstance(value, p.Period) else self.value(value)}" for value in values]
        )

    def order(self, order: p.Order | p.Vague[p.Order]) -> str:
        if isinstance(order, p.Vague):
            return f"in the {order.term}" if self.is_vague else self.order(order.meant)
        key = p.meant(order.key)
        is_text = isinstance(key, p.Field) and not key.is_number
        ways = (
            ("in ascending order", "in descending order")
            if is_text or isinstance(key, p.Period)
            else ("lowest first", "highest first")
        )
        return f"by the {self.value(order.key)}, {ways[order.is_descending]}"

    def top(self, top: int | p.Vague[int]) -> str:
        return top.term if isinstance(top, p.Vague) and self.is_vague else f"top {p.meant(top)}"

    def ending(self, plan: p.Listing | p.Summary) -> str:
        if not plan.order:
            return ""
        keeping = f", and keep only the {self.top(plan.top)}" if plan.top else ""
        ties_by = p.meant(plan.order).ties_by
        ties = f" Break ties by the {self.value(ties_by)}, in ascending order." if ties_by else ""
        return f" Sort them {self.order(plan.order)}{keeping}.{ties}"


def _name_of(condition: p.Condition) -> str:
    if isinstance(condition, p.Vague) and condition.kind == "knowledge":
        return condition.term
    return condition.name if isinstance(condition, p.Term) else ""


def outputs_of(plan: p.Plan) -> tuple[p.Value, ...]:
    match plan:
        case p.Listing():
            return plan.outputs
        case p.Summary():
            return plan.groups + plan.figures
        case p.Leaders():
            return plan.group, plan.label, plan.value
        case p.Overlap():
            return (plan.value,)
        case p.View():
            return outputs_of(plan.query)
    return ()


def subject_of(plan: p.Plan) -> p.Subject:
    return plan.query.subject if isinstance(plan, p.View) else plan.subject


def remarks(plan: object, voice: Voice) -> str:
    """What a careful person would add, so that the rows are fixed on any data."""
    spoken = _spoken_parts(plan, voice.is_vague)
    at_least = [part.value for part in spoken if isinstance(part, p.Compare) and part.operator == ">="]
    said = [part for part in spoken if isinstance(part, p.Rollup) and spoken.count(part) > at_least.count(part)]
    children = list(dict.fromkeys(rollup.children.other.plural for rollup in said))
    return f" Having no {listed(children, 'or')} counts as 0." if children else ""


def _spoken_parts(plan: object, is_vague: bool) -> list[Any]:
    kinds = ("knowledge", "measure") if is_vague else ("knowledge",)
    unsaid = [part for part in p.vague_points(plan) if part.kind in kinds]
    terms = [part for part in p.parts(plan) if isinstance(part, p.Term)]
    inside = list(p.parts((*unsaid, *terms)))
    return [part for part in p.parts(plan) if part not in inside]


def _listing(plan: p.Listing, voice: Voice, chance: Random) -> str:
    those, columns, show = voice.those(plan.filters), voice.columns(plan.outputs), chance.choice(_SHOW)
    openings = [
        f"I'm looking into the {those}. {show} {columns} of each.",
        f"For the {those}, {show[0].lower() + show[1:] if show[0] != 'I' else show} {columns}.",
    ]
    if plan.filters and not plan.top:
        openings += [
            f"Can you find the {those}? {show} {columns}.",
            f"Pull up the {those}. {show} {columns} for each one.",
        ]
    return chance.choice(openings) + voice.ending(plan)


def _summary(plan: p.Summary, voice: Voice, chance: Random) -> str:
    those, show = voice.those(plan.filters), chance.choice(_SHOW)
    if not plan.groups:
        if plan.figures == (p.Figure("count"),):
            return chance.choice((f"How many {those} are there?", f"Count the {those} for me."))
        return f"{chance.choice(('Take', 'Look at', 'Think of'))} the {those}. {show} {voice.columns(plan.figures)}."
    groups = listed([voice.value(group) for group in plan.groups])
    opening = chance.choice(
        (
            f"Break down the {those} by {groups}.",
            f"Group the {those} by {groups}.",
            f"I want an overview of the {those}, by {groups}.",
        )
    )
    having = f" Keep only the groups {voice.condition(plan.having)}." if plan.having else ""
    has_empty_groups = not plan.having and (
        plan.filters or any(isinstance(part, p.Field) and part.path for part in p.parts(plan.groups))
    )
    columns = voice.columns(plan.groups + plan.figures) + (f", {voice.skipping}" if has_empty_groups else "")
    return f"{opening}{having} {show} {columns}.{voice.ending(plan)}"


def _query(plan: p.Query, voice: Voice, chance: Random) -> str:
    match plan:
        case p.Listing():
            return _listing(plan, voice, chance)
        case p.Summary():
            return _summary(plan, voice, chance)
        case p.Leaders():
            return (
                f"Take the {voice.those(plan.filters)}. Within each {voice.value(plan.group)}, "
                f"which are the {voice.top(plan.top)} "
                f"by {voice.value(plan.value)}, highest first? Those that tie share a place, as in a race. "
                f"{chance.choice(_SHOW)} {voice.columns(outputs_of(plan))}."
            )
        case p.Overlap():
            first, second = (voice.those([condition]) for condition in (plan.first, plan.second))
            ways = {
                "INTERSECT": f"both among the {first} and among the {second}",
                "EXCEPT": f"among the {first}, but never among the {second}",
                "UNION": f"among the {first}, or else among the {second}",
            }
            return f"Which {voice.value(plan.value)} values turn up {ways[plan.operator]}? Name each once."
    assert_never(plan)


def request(plan: p.Plan, is_vague: bool, seed: int) -> str:
    voice, chance = Voice(subject_of(plan), is_vague), Random(seed)
    match plan:
        case p.View():
            text = f"Please save this as a view called {plan.name}. {_query(plan.query, voice, chance)}"
        case p.Delete():
            verb = chance.choice(("Delete", "Please remove", "We no longer need them, so delete"))
            text = f"{verb} the {voice.those(plan.filters)}."
        case p.NewColumn():
            text = (
                f"Add a column called {plan.name} to the {plan.subject.plural}, "
                f"and fill it with each one's {voice.value(plan.value)}."
            )
        case p.Update():
            change = plan.change.term if isinstance(plan.change, p.Vague) and is_vague else p.meant(plan.change)
            is_added = isinstance(p.meant(plan.change), int)
            action = f"raise the {plan.target.words} by {'the ' if isinstance(change, str) else ''}{change}"
            action = action if is_added else f'set the {plan.target.words} to "{change}"'
            text = f"For the {voice.those(plan.filters)}, {chance.choice(('', 'please '))}{action}."
        case _:
            text = _query(plan, voice, chance)
    return text + remarks(plan, voice)


def definition(meaning: Any, subject: p.Subject) -> str:
    """Of a business term."""
    voice = Voice(subject, is_vague=False)
    if isinstance(meaning, p.PlainCondition):
        return f"One of the {subject.plural} {voice.condition(meaning)}.{remarks(meaning, voice)}"
    return f"For {article(subject.noun)}, the {voice.value(meaning)}.{remarks(meaning, voice)}"


def answer(point: p.Vague[Any], subject: p.Subject) -> str:
    """What the user says when asked. It gives away no other vague point."""
    voice, reading = Voice(subject, is_vague=True), point.meant
    if point.kind == "knowledge":
        return f"{point.term}: {definition(reading, subject)}"
    if isinstance(reading, int):
        return f"By the {point.term} I mean {reading}."
    if isinstance(reading, p.Order):
        return f"The {point.term} is {voice.order(reading)}."
    if isinstance(reading, p.Compare | p.Dated):
        edge = voice.condition(reading).rpartition(" is ")[2]
        return f"For me, {article(point.term)} is {edge}."
    return f"By {point.term} I mean the {voice.value(reading)}.{remarks(reading, voice)}"
