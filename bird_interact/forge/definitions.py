"""A term as an entry of the knowledge base, written as the benchmark writes its own, and as the user tells it.

signs   sqrt(Bytes) / (Milliseconds + 30)
words   the square root of (Bytes) divided by (Milliseconds plus 30)
steps   Start with Bytes, take the square root, then divide by (Milliseconds + 30)
"""

import re
from random import Random
from typing import Any

from bird_interact.forge import expressions as e
from bird_interact.forge.phrases import Phrases, is_plural, listed
from bird_interact.forge.query_sql import digits

Json = dict[str, Any]

_OPERATIONS = {  # by notation: latex, signs, words and steps
    "+": ("{} + {}", "{} + {}", "{} plus {}", "add {}"),
    "-": ("{} - {}", "{} - {}", "{} minus {}", "subtract {}"),
    "*": ("{} \\times {}", "{} × {}", "{} times {}", "multiply by {}"),
    "/": ("\\frac{{{}}}{{{}}}", "{} / {}", "{} divided by {}", "divide by {}"),
    "abs": ("|{}|", "|{}|", "the absolute value of ({})", "take the absolute value"),
    "sqrt": ("\\sqrt{{{}}}", "sqrt({})", "the square root of ({})", "take the square root"),
    "ln": ("\\ln({})", "ln({})", "the natural logarithm of ({})", "take the natural logarithm"),
    "square": ("({})^2", "({})^2", "({}) squared", "square the result"),
}
_NOTATIONS = ("latex", "signs", "words", "steps")


def quoted(texts: tuple[str, ...], mark: str = '"') -> str:
    return listed([f"{mark}{text}{mark}" for text in texts], "or")


def place_of(column: e.Column) -> str:
    """As in Invoice.Total or specs.watts."""
    table = [column.path[-1].other.table] if column.path else []
    return ".".join([*table, column.name, *column.keys]).replace('"', "")


class _Notation:
    def __init__(self, subject: e.Subject, notation: str, phrases: Phrases) -> None:
        self._subject, self._is_latex, self._say = subject, notation == "latex", phrases.say
        self._column = _NOTATIONS.index("signs" if notation == "steps" else notation)  # inside a step
        self.symbols: dict[str, str] = {}  # and what each stands for

    def _symbol(self, value: e.Expression) -> str:
        match value:
            case e.Term():
                symbol, words = value.short or value.name, value.name if value.short else ""
            case e.Column():
                symbol = place_of(value)
                words = value.words if _letters(symbol) != _letters(value.words) else ""
            case e.Average():
                symbol = f"Avg{''.join(value.column.words.title().split())}"
                words = f"average {place_of(value.column)} over all {self._subject.plural}"
            case e.Rollup():
                summed, child = value.figure.value, value.children.other
                of = summed.words if isinstance(summed, e.Column) else ""
                symbol = "".join((f"summed {of}" if of else f"{child.noun} count").title().split())
                what = f"sum of {place_of(summed)} over" if isinstance(summed, e.Column) else "number of"
                words = f"{what} the {self._subject.noun}'s rows in {child.table}"
            case _:
                raise AssertionError(value)
        self.symbols |= {symbol: words} if words else {}
        return symbol

    def formula(self, value: e.Expression) -> str:
        match value:
            case e.Constant():
                return digits(value.value) if not isinstance(value.value, str) else f"'{value.value}'"
            case e.Arithmetic():
                return self._arithmetic(value)
            case e.Function():
                return _OPERATIONS[value.name][self._column].format(self.formula(value.argument))
            case e.Cases():
                [(test, factor)], otherwise = value.branches, self.formula(value.otherwise)
                symbol = "M" if "M" not in self.symbols else f"M{len(self.symbols)}"
                self.symbols[symbol] = self._say(
                    "multiplier", factor=self.formula(factor), test=self.condition(test), rest=otherwise
                )
                return symbol
        symbol = self._symbol(value)
        return f"\\text{{{symbol}}}" if self._is_latex else symbol

    def _arithmetic(self, value: e.Arithmetic) -> str:
        left, right = self.formula(value.left), self.formula(value.right)
        form = _OPERATIONS[value.operator][self._column]
        if value.operator == "/" and self._is_latex:
            return form.format(left, right)
        inner = [side.operator if isinstance(side, e.Arithmetic) else "" for side in (value.left, value.right)]
        if value.operator in "*/" and inner[0] in ("+", "-"):
            left = f"({left})"
        if (value.operator != "+" and inner[1] in ("+", "-")) or (value.operator == "/" and inner[1]):
            right = f"({right})"
        return form.format(left, right)

    def steps(self, value: e.Expression) -> list[str]:
        """Each works on the result of the one before."""
        match value:
            case e.Arithmetic(left=e.Constant(), operator="*") if not isinstance(value.right, e.Constant):
                return [*self.steps(value.right), _OPERATIONS["*"][-1].format(self.formula(value.left))]
            case e.Arithmetic():
                earlier, other = self.steps(value.left), self.formula(value.right)
                is_compound = isinstance(value.right, e.Arithmetic)
                return [*earlier, _OPERATIONS[value.operator][-1].format(f"({other})" if is_compound else other)]
            case e.Function():
                return [*self.steps(value.argument), _OPERATIONS[value.name][-1]]
        return [self._say("first_step", x=self.formula(value))]

    def condition(self, test: e.Expression) -> str:
        match test:
            case e.Joined():
                return f"{self.condition(test.left)} {test.word} {self.condition(test.right)}"
            case e.OneOf():
                return self._say("is_one_of", x=self._symbol(test.value), texts=quoted(test.texts, "'"))
            case e.Comparison():
                return self._say(f"is {test.operator}", x=self._symbol(test.value), bound=self.formula(test.bound))
        raise AssertionError(test)

    def where(self) -> str:
        """With the mark that parts it from the definition."""
        said = [self._say("symbol", symbol=symbol, words=words) for symbol, words in self.symbols.items()]
        if self._is_latex:
            return f", \\text{{where {listed(said)}.}}" if said else "."
        return f"{self._say('symbols', symbols=listed(said))}." if said else "."


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def definition(term: e.Term, subject: e.Subject, phrases: Phrases, is_written: bool = False) -> str:
    body, name = e.resolved(term.body), term.short or term.name
    style = "signs" if e.type_of(body) != "number" else "latex" if is_written else phrases.say("notation")
    notation = _Notation(subject, style, phrases)
    if e.type_of(body) == "truth":
        text = phrases.say("defined_rule", noun=subject.noun, test=notation.condition(body))
    elif isinstance(body, e.Cases) and e.type_of(body) == "text":
        classes = [f"{notation.formula(label)} if {notation.condition(test)}" for test, label in body.branches]
        text = phrases.say("defined_class", classes=", else ".join(classes), rest=notation.formula(body.otherwise))
    elif style == "latex":
        text = f"{name} = {notation.formula(body)}"
    elif style == "steps":
        *steps, last = notation.steps(body)
        text = ", ".join([*steps, f"then {last}" if steps else last])
    else:
        text = phrases.say(f"formula_in_{style}", name=name, formula=notation.formula(body))
    return text + notation.where()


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
