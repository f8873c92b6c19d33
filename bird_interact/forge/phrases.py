"""The banks of `phrases.yaml`. Every fourth phrasing is used only in the test split, which uses no other."""

import re
from collections.abc import Sequence
from functools import cache
from random import Random

from pydantic import BaseModel, ConfigDict, field_validator

from bird_interact.forge.levels import packaged

HELD_OUT = 4
_ALTERNATIVES = re.compile("<(.*?)>")
_ARTICLE = re.compile(r"\b([Aa])/an (?=\[?(.{1,4}))")
_VOWEL_SOUND = re.compile(r"(?!uni|use|usu|one|eu)[aeiou]|hour|8", re.IGNORECASE)
_HEAD_NOUN = re.compile(r"(.*?)(?: (?:of|in|on|per|for|to|from|at|across|by)\b.*| \(.*)?")


class Names(BaseModel):
    """What invented terms are called. Each word comes with others that loosely mean the same."""

    formulas: dict[str, dict[str, list[str]]]  # by the family of the formula
    endings: dict[str, list[str]]
    rules: dict[str, dict[str, list[str]]]  # for high values, and for low ones
    praising_rules: list[str]  # nobody would delete or refuse such rows
    labels: list[list[str]]  # of classes, lowest first
    praising_labels: list[list[str]]  # not for a risk or a deviation, of which more is not better
    lookalikes: dict[str, list[str]]  # a word, and the columns that it may stand for
    shared_heads: list[str]  # the last word of a name, which may stand for any column that ends in it
    objects: dict[str, list[str]]  # what views, tables, triggers and functions are called
    events: dict[str, str]  # a column such as "bought on" is the date of this


class Banks(BaseModel):
    model_config = ConfigDict(extra="forbid")

    voices: dict[str, dict[str, list[str]]]
    shared: dict[str, list[str]]
    names: Names

    @field_validator("shared")
    @classmethod
    def _have_one_to_hold_out(cls, banks: dict[str, list[str]]) -> dict[str, list[str]]:
        if short := [name for name, phrasings in banks.items() if len(phrasings) < HELD_OUT]:
            raise ValueError(f"{short[0]} needs {HELD_OUT} phrasings")
        return banks

    @field_validator("voices")
    @classmethod
    def _say_the_same(cls, voices: dict[str, dict[str, list[str]]]) -> dict[str, dict[str, list[str]]]:
        if len({frozenset(cls._have_one_to_hold_out(banks)) for banks in voices.values()}) > 1:
            raise ValueError("every voice needs the same banks")
        return voices


@cache
def banks() -> Banks:
    return Banks.model_validate(packaged("phrases.yaml"))


def with_articles(text: str) -> str:
    """Settles each "a/an"."""
    return _ARTICLE.sub(lambda found: found[1] + ("n " if _VOWEL_SOUND.match(found[2]) else " "), text)


def is_plural(words: str) -> bool:
    head = _HEAD_NOUN.fullmatch(re.sub(r"(?<=[a-z])[A-Z]", lambda letter: f" {letter[0].lower()}", words))
    return bool(head and re.search(r"[a-z][^sui\W]s( \w+(ed|able))?$", head[1]))


def listed(items: list[str], word: str = "and") -> str:
    if any(re.search(r",| and | or ", re.sub(r"\(.*?\)", "", item)) for item in items[:-1]):
        return f"{'; '.join(items[:-1])}; {word} {items[-1]}"
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else "".join(items)


class Phrases:
    """One speaker, in one voice."""

    def __init__(self, chance: Random, is_test: bool) -> None:
        self._chance, self.is_test = chance, is_test
        self._banks = banks().shared | chance.choice(list(banks().voices.values()))
        self._used: set[str] = set()

    def say(self, bank: str, **values: object) -> str:
        return self.one_of(self._banks[bank], False, **values)

    def one_of(self, phrasings: Sequence[str], takes_any: bool, /, **values: object) -> str:
        """`{is}` and `{a}` agree with `x`. A speaker repeats a phrasing only when none is left."""
        own = [text for at, text in enumerate(phrasings, 1) if takes_any or (at % HELD_OUT == 0) == self.is_test]
        phrasing = self._chance.choice([text for text in own if text not in self._used] or own)
        self._used.add(phrasing)
        phrasing = _ALTERNATIVES.sub(lambda found: self._chance.choice(found[1].split("|")), phrasing)
        is_many = is_plural(str(values.get("x") or values.get("text")))
        agreeing = {"is": "are", "a": ""} if is_many else {"is": "is", "a": "a/an "}
        return with_articles(phrasing.format(**values, **agreeing))

    def with_term(self, bank: str, **values: object) -> tuple[str, str]:
        """The phrasing, and the part of it in square brackets."""
        before, term, after = re.split(r"\[(.*)\]", self.say(bank, **values), maxsplit=1)
        return before + term + after, term
