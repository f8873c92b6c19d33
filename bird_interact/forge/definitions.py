r"""A term as an entry of the knowledge base, written as the benchmark writes its own, and as the user tells it.

latex   \min(\frac{\text{Bytes}}{1000}, 40)
signs   min(Bytes / 1000, 40)
prose   Take the size in bytes in units of 1000. Cap the result at 40
"""

import re
from random import Random
from typing import Any

from bird_interact.forge import expressions as e
from bird_interact.forge.phrases import Phrases, is_plural, listed
from bird_interact.forge.prose import Prose
from bird_interact.forge.query_sql import digits

Json = dict[str, Any]

_OPERATIONS = {  # in signs, and in LaTeX
    "+": ("{} + {}", "{} + {}"),
    "-": ("{} - {}", "{} - {}"),
    "*": ("{} × {}", "{} \\times {}"),
    "/": ("{} / {}", "\\frac{{{}}}{{{}}}"),
    "abs": ("|{}|", "|{}|"),
    "sqrt": ("sqrt({})", "\\sqrt{{{}}}"),
    "ln": ("ln({})", "\\ln({})"),
    "square": ("({})^2", "({})^2"),
    "floor": ("floor({})", "\\lfloor {} \\rfloor"),
    "ceil": ("ceil({})", "\\lceil {} \\rceil"),
    "least": ("min({}, {})", "\\min({}, {})"),
    "greatest": ("max({}, {})", "\\max({}, {})"),
}


def place_of(column: e.Column) -> str:
    """As in Invoice.Total or specs.watts."""
    table = [column.path[-1].other.table] if column.path else []
    return ".".join([*table, column.name, *column.keys]).replace('"', "")


def _as_computed(value: e.Expression) -> e.Expression:
    if isinstance(value, e.Function) and value.name == "fraction":
        return _as_computed(value.argument)
    return _as_computed(value.body) if isinstance(value, e.Idiom) else value


class _Notation:
    def __init__(self, subject: e.Subject, phrases: Phrases) -> None:
        self._subject, self._phrases = subject, phrases
        self.symbols: dict[str, str] = {}  # and what each stands for

    def _symbol_and_words(self, value: e.Expression) -> tuple[str, str]:
        match value:
            case e.Term():
                return value.short or value.name, value.name
            case e.Column():
                return place_of(value), value.words
            case e.Average():
                symbol = f"Avg{''.join(value.column.words.title().split())}"
                return symbol, f"average {value.column.words} of all {self._subject.plural}"
            case e.Rollup():
                summed, child = value.figure.value, value.children.other
                of = summed.words if isinstance(summed, e.Column) else ""
                what = f"sum of {place_of(summed)} over" if isinstance(summed, e.Column) else "number of"
                symbol = "".join((f"summed {of}" if of else f"{child.noun} count").title().split())
                return symbol, f"{what} the {self._subject.noun}'s rows in {child.table}"
        raise AssertionError(value)

    def _symbol(self, value: e.Expression) -> str:
        symbol, words = self._symbol_and_words(value)
        self.symbols |= {symbol: words} if _letters(symbol) != _letters(words) else {}
        return symbol

    def name(self, value: e.Expression) -> str:
        """In prose. Where the words are not those of a column's name, the definition ends by saying which it is."""
        if isinstance(value, e.Term):
            return f"the {value.title}"
        symbol, words = self._symbol_and_words(value)
        if isinstance(value, e.Rollup):  # its words are too long for the middle of a sentence
            self.symbols[symbol] = words
            return symbol
        if isinstance(value, e.Column):
            self._symbol(value)
        return f"the {words}"

    def formula(self, value: e.Expression, is_latex: bool) -> str:
        match value := _as_computed(value):
            case e.Constant() if not isinstance(value.value, str):
                return digits(value.value)
            case e.Arithmetic():
                return self._arithmetic(value, is_latex)
            case e.Function():
                arguments = [self.formula(each, is_latex) for each in (value.argument, value.other) if each]
                return _OPERATIONS[value.name][is_latex].format(*arguments)
            case e.Cases():
                prose = Prose(self._phrases, self._symbol, "'")
                cases = [f"{self.formula(then, False)} if {prose.said(test)}" for test, then in value.branches]
                words = f"value {', else '.join(cases)}, and {self.formula(value.otherwise, False)} otherwise"
                symbol = "M" if "M" not in self.symbols else f"M{len(self.symbols)}"
                self.symbols[symbol] = words
                return symbol
        symbol = self._symbol(value)
        return f"\\text{{{symbol}}}" if is_latex else symbol

    def _arithmetic(self, value: e.Arithmetic, is_latex: bool) -> str:
        left, right = self.formula(value.left, is_latex), self.formula(value.right, is_latex)
        form = _OPERATIONS[value.operator][is_latex]
        if value.operator == "/" and is_latex:
            return form.format(left, right)
        sides = map(_as_computed, (value.left, value.right))
        inner = [side.operator if isinstance(side, e.Arithmetic) else "" for side in sides]
        if value.operator in "*/" and inner[0] in ("+", "-"):
            left = f"({left})"
        if (value.operator != "+" and inner[1] in ("+", "-")) or (value.operator == "/" and inner[1]):
            right = f"({right})"
        return form.format(left, right)

    def where(self, is_latex: bool) -> str:
        """With the mark that parts it from the definition."""
        say = self._phrases.say
        said = [say("symbol", symbol=symbol, words=words) for symbol, words in self.symbols.items()]
        if is_latex:
            return f", \\text{{where {listed(said)}.}}" if said else "."
        return f"{say('symbols', symbols=listed(said))}." if said else "."


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def definition(term: e.Term, subject: e.Subject, phrases: Phrases, is_written: bool = False) -> str:
    body, notation = e.resolved(term.body), _Notation(subject, phrases)
    style = "prose" if e.type_of(body) != "number" else "latex" if is_written else phrases.say("notation")
    if style == "prose":
        text = Prose(phrases, notation.name, "'").said(body)
        text = phrases.say("defined_rule", noun=subject.noun, test=text) if e.type_of(body) == "truth" else text
    else:
        text = f"{term.short or term.name} = {notation.formula(body, style == 'latex')}"
    return text + notation.where(style == "latex")


def _description(term: e.Term, subject: e.Subject) -> str:
    body, word = e.resolved(term.body), next(iter(term.loosely), "")
    if e.type_of(body) == "number":
        return f"Gauges the {word} of each {subject.noun}."
    measure = next(iter(e.found_in(body, e.Column)), None)
    words = measure.words if measure else ""
    if e.type_of(body) == "text":
        return f"Sorts {subject.plural} by their {word or words}."
    if word:
        return f"Identifies {word} {subject.plural}."
    side = "high" if ">" in body.operator else "low"
    return f"Says when the {words} of {subject.plural} {'count' if is_plural(words) else 'counts'} as {side}."


def entry(term: e.Term, subject: e.Subject, id: str) -> Json:
    """A gap that it builds on has no id, as each task has its own."""
    ids = [as_stored(other.id) for other in e.terms_in(term.body) if other.id]
    return {
        "id": as_stored(id),
        "knowledge": term.title,
        "description": _description(term, subject),
        "definition": definition(term, subject, Phrases(Random(term.name), is_test=False), is_written=True),
        "type": "calculation_knowledge" if e.type_of(term) == "number" else "domain_knowledge",
        "children_knowledge": ids or -1,
    }


def as_stored(id: str) -> int | str:
    """The benchmark's ids are numbers."""
    return int(id) if id.isdecimal() else id
