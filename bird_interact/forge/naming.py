"""Tables and columns in the words that a person would use for them."""

import json
import re
from collections.abc import Iterable
from functools import cache

from bird_interact.core.database import Documentation
from bird_interact.forge.phrases import banks

_FULL_NAME = re.compile(r"Full name: '([^']{2,60})'")
_FORMER_NAME = re.compile(r"\(was '(\w{2,60})'\)")
# As in "REAL. Engagement rate." or "A FLOAT representing the water temperature (e.g., 4.5)."
_GLOSS = re.compile(
    r"(?:^[\w(), ]{3,30}\. |^[\w(), ]{3,50}? [a-z]{3,}ing )(?:the |an? )?(?:\w+['\u2019]s )?"
    r"((?:how many )?[A-Za-z]+(?:[ -][A-Za-z]+){0,3}?)(?= ?[.(,]| (?:in|of|for|at|during|used|with|as|on|from|to|per) )"
)
_NO_NOUN_PHRASE = re.compile(
    r"\b(is|are|was|if|how|when|whether|which|that|can|each|this|key|values?|indicates|be|or|and|any|specific|different)\b"
    r"|\b(what|it|its|textual)\b|^\w+$|(number|seconds|minutes|hours|meters|liters|spent|running|ed)$",
    re.IGNORECASE,
)
_UNIT = re.compile(r"(?<=\w\w\w) (\w|hz|hpa|kvar|[km]wh?|mm|cm|kg|ms|db|usd|pct|gb|mb|[gk]?m \d|wm \d)$")
_QUANTITIES = dict.fromkeys(("milliseconds", "seconds", "minutes", "hours"), "length") | {
    "bytes": "size",
    "km": "distance",
}
_WELL_DOCUMENTED = 30  # with so many meanings, a word that none of them has is taken for an abbreviation
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_IRREGULAR = {"person": "people", "child": "children", "staff": "staff members", "analysis": "analyses"}
_SHORTEST_WORD = 4


def plural(noun: str) -> str:
    head, _, last = noun.rpartition(" ")
    if last.lower() in _IRREGULAR:
        last = _IRREGULAR[last.lower()].title() if last.istitle() else _IRREGULAR[last.lower()]
    elif re.search("[^aeiou]y$", last):
        last = f"{last[:-1]}ies"
    else:
        last += "es" if last.endswith(("s", "x", "ch", "sh")) else "s"
    return f"{head} {last}".strip()


def singular(noun: str) -> str:
    head, _, last = noun.rpartition(" ")
    if (
        not last[-1:].isascii()
        or last in ("data", "info", "information", "news", "series")
        or last.endswith(("ics", "ing", "ical", "ance", "ence", "ility"))
    ):
        return f"{noun} record"
    for one, many in _IRREGULAR.items():
        last = one if last == many else last
    if not last.endswith(("ss", "us", "is")):
        last = (
            re.sub("(?<=..)ies$", "y", last)
            if last.endswith("ies")
            else re.sub("(?<=ss|sh|ch|.x)es$|(?<=tus)es$|s$", "", last)
        )
    return f"{head} {last}".strip() or noun


class Namer:
    def __init__(self, docs: Documentation, names: Iterable[str]) -> None:
        """`names` are all those of the tables and columns."""
        self._docs = docs
        prose = json.dumps(list(docs.meanings.values()))
        # The documentation's own prose is the dictionary by which names such as `signalquality` are cut up.
        self._vocabulary = frozenset(re.findall(r"(?<= )[a-z]+(?=[ .,)])", prose.lower()))
        parted = [pieces for name in names if len(pieces := _PIECE.findall(name)) > 1 or name.istitle()]
        self._pieces = self._vocabulary | {piece.lower() for pieces in parted for piece in pieces}
        self._cut = cache(self._cut_up)
        self._spelled_out: set[str] = set()  # names that a meaning gives in full

    def _cut_up(self, glued: str) -> tuple[str, ...] | None:
        if glued in self._vocabulary or singular(glued) in self._vocabulary or glued in ("id", "no"):
            return (glued,)
        for end in range(len(glued) - 2, _SHORTEST_WORD - 1, -1):
            is_long_enough = len(glued) - end >= _SHORTEST_WORD or glued[end:] == "id"
            if is_long_enough and glued[:end] in self._pieces:
                if rest := self._cut(glued[end:]):
                    return (glued[:end], *rest)
                if glued[end:] in self._pieces:
                    return glued[:end], glued[end:]
            if glued[end:].startswith("and") and self._cut(glued[:end]) and (rest := self._cut(glued[end + 3 :])):
                return glued[:end], "and", *rest
        return None

    def words(self, name: str) -> str:
        if not name.isascii():  # only English is cut up
            return name.replace("_", " ").lower()
        pieces = [word for piece in _PIECE.findall(name) for word in self._cut(piece.lower()) or (piece.lower(),)]
        return " ".join("ID" if piece == "id" else piece for piece in pieces) or name

    def is_readable(self, words: str) -> bool:
        if len(self._docs.meanings) < _WELL_DOCUMENTED or not words.isascii() or words in self._spelled_out:
            return True
        return all(word.isupper() or self._cut(word.lower()) == (word.lower(),) for word in re.split("[ -]", words))

    def noun(self, table: str) -> str:
        words = self.words(table)
        return f"{words} record" if " and " in words else singular(words)

    def column(self, table: str, column: str) -> str:
        return self._explained(column, self._docs.meaning(table, column) or "")

    def field(self, table: str, column: str, keys: tuple[str, ...]) -> str:
        """Of a JSON document."""
        found = re.search(rf'"{keys[-1]}": "([^"]*)', self._docs.meaning(table, column) or "", re.IGNORECASE)
        words = self._explained(keys[-1], found[1] if found else "")
        return f"{self.words(keys[-2])} {words}" if keys[1:] and " " not in words else words

    def _explained(self, name: str, meaning: str) -> str:
        """A name that is made of no words gives way to what its meaning calls it."""
        own = _UNIT.sub("", self.words(name))
        full, former = _FULL_NAME.search(meaning), _FORMER_NAME.search(meaning)
        if full and (words := _in_lower_case(re.sub(r"\s*\(.*?\)", "", full[1]))):
            self._spelled_out.add(words)
            return words
        if former:
            return _UNIT.sub("", self.words(former[1]))
        if all(self._cut(word.lower()) for word in own.split()):
            return own
        gloss = found[1].replace("how many", "number of") if (found := _GLOSS.search(meaning)) else ""
        return _in_lower_case(gloss) if gloss and not _NO_NOUN_PHRASE.search(gloss) else own

    def measure(self, words: str, noun: str) -> str:
        if words in _QUANTITIES:
            return f"{_QUANTITIES[words]} in {words}"
        return f"{noun} total" if words == "total" else words

    def day(self, words: str) -> str:
        """ "bought on" is the "purchase date"."""
        event = re.sub(" (on|at|date)$", "", words)
        if event in banks().names.events and not words.endswith(" date"):
            return f"{banks().names.events[event]} date"
        return f"date {event}" if words.endswith((" on", " at")) else "date" if words in ("day", "when") else words


def _in_lower_case(name: str) -> str:
    return " ".join(word if word.isupper() else word.lower() for word in name.split())
