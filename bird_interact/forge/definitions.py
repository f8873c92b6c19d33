"""A term as an entry of the knowledge base, written as the benchmark writes its own."""

import re
from typing import Any

from bird_interact.forge import expressions as e
from bird_interact.forge.phrases import is_plural, listed, with_articles
from bird_interact.forge.query_sql import digits

Json = dict[str, Any]

_COMPARING = {">=": "at least", ">": "above", "<=": "at most", "<": "below"}
_FUNCTIONS = {  # in LaTeX, and plainly
    "abs": ("|{}|", "|{}|"),
    "sqrt": ("\\sqrt{{{}}}", "sqrt({})"),
    "ln": ("\\ln({})", "ln({})"),
    "square": ("({})^2", "({})^2"),
}


def quoted(texts: tuple[str, ...], mark: str = '"') -> str:
    return listed([f"{mark}{text}{mark}" for text in texts], "or")


def place_of(column: e.Column) -> str:
    """As in Invoice.Total or specs.watts."""
    table = [column.path[-1].other.table] if column.path else []
    return ".".join([*table, column.name, *column.keys]).replace('"', "")


class _Notation:
    def __init__(self, subject: e.Subject, is_latex: bool) -> None:
        self._subject, self._is_latex = subject, is_latex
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
                return _FUNCTIONS[value.name][not self._is_latex].format(self.formula(value.argument))
            case e.Cases():
                [(test, factor)], otherwise = value.branches, self.formula(value.otherwise)
                symbol = "M" if "M" not in self.symbols else f"M{len(self.symbols)}"
                self.symbols[symbol] = (
                    f"multiplier, {self.formula(factor)} if {self.condition(test)} and {otherwise} otherwise"
                )
                return symbol
        symbol = self._symbol(value)
        return f"\\text{{{symbol}}}" if self._is_latex else symbol

    def _arithmetic(self, value: e.Arithmetic) -> str:
        left, right = self.formula(value.left), self.formula(value.right)
        if value.operator == "/" and self._is_latex:
            return f"\\frac{{{left}}}{{{right}}}"
        inner = [side.operator if isinstance(side, e.Arithmetic) else "" for side in (value.left, value.right)]
        if value.operator in "*/" and inner[0] in ("+", "-"):
            left = f"({left})"
        if (value.operator != "+" and inner[1] in ("+", "-")) or (value.operator == "/" and inner[1]):
            right = f"({right})"
        sign = value.operator if value.operator != "*" else "\\times" if self._is_latex else "\N{MULTIPLICATION SIGN}"
        return f"{left} {sign} {right}"

    def condition(self, test: e.Expression) -> str:
        match test:
            case e.Joined():
                return f"{self.condition(test.left)} {test.word} {self.condition(test.right)}"
            case e.OneOf():
                return f"{self._symbol(test.value)} is {quoted(test.texts, chr(39))}"
            case e.Comparison():
                return f"{self._symbol(test.value)} is {_COMPARING[test.operator]} {self.formula(test.bound)}"
        raise AssertionError(test)

    def where(self) -> str:
        said = [f"{symbol} is the {words}" for symbol, words in self.symbols.items()]
        return f"where {listed(said)}" if said else ""


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def definition(term: e.Term, subject: e.Subject, is_latex: bool = False) -> str:
    notation, body = _Notation(subject, is_latex), e.resolved(term.body)
    if e.type_of(body) == "truth":
        text = with_articles(f"A/an {subject.noun} for which {notation.condition(body)}")
    elif isinstance(body, e.Cases) and e.type_of(body) == "text":
        classes = [f"{notation.formula(label)} if {notation.condition(test)}" for test, label in body.branches]
        text = f"Categorized as {', else '.join(classes)}, and {notation.formula(body.otherwise)} otherwise"
    else:
        text = f"{term.short or term.name} = {notation.formula(body)}"
        if is_latex and notation.where():
            return f"{text}, \\text{{{notation.where()}.}}"
    return f"{text}, {notation.where()}." if notation.where() else f"{text}."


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
        "definition": definition(term, subject, is_latex=True),
        "type": "calculation_knowledge" if e.type_of(term) == "number" else "domain_knowledge",
        "children_knowledge": ids or -1,
    }


def as_stored(id: str) -> int | str:
    """The benchmark's ids are numbers."""
    return int(id) if id.isdecimal() else id
