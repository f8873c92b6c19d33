"""Idioms and conditions in words, for requests and for definitions alike."""

from collections.abc import Callable
from datetime import date

from bird_interact.core.text import MONTHS
from bird_interact.forge import expressions as e
from bird_interact.forge.phrases import Phrases, listed
from bird_interact.forge.query_sql import digits


def quoted(texts: tuple[str, ...], mark: str = '"') -> str:
    return listed([f"{mark}{text}{mark}" for text in texts], "or")


def constant(value: e.Constant, mark: str = '"') -> str:
    return value.words or (f"{mark}{value.value}{mark}" if isinstance(value.value, str) else digits(value.value))


def day_constant(day: date) -> e.Constant:
    return e.Constant(day.isoformat(), f"{day.day} {MONTHS[day.month - 1].title()} {day.year}")


class Prose:
    def __init__(self, phrases: Phrases, name: Callable[[e.Expression], str], mark: str = '"') -> None:
        """`name` says what a column, a term or a doubt is called, with its article."""
        self._phrases, self._name, self._mark = phrases, name, mark

    def said(self, value: e.Expression, **more: str) -> str:
        match value:
            case e.Idiom():
                parts = dict(zip(value.form.slots, map(self.said, value.parts), strict=True))
                own = self._phrases.one_of(value.form.says, value.form.is_held_out, **parts, **more)
                return f"{parts['it']}. {own}" if "it" in parts else own
            case e.Constant():
                return constant(value, self._mark)
            case e.Function(name="abs"):
                return f"the absolute value of {self.said(value.argument)}"
            case e.OneOf(is_negated=False):
                return self._phrases.say("is_one_of", x=self.said(value.value), texts=quoted(value.texts, self._mark))
            case e.Comparison():
                return self._phrases.say(f"is {value.operator}", x=self.said(value.value), bound=self.said(value.bound))
        return self._name(value)
