"""Tables and columns in the words that a person would use for them."""

import json
import re
from collections.abc import Iterable
from functools import cache

from bird_interact.core.database import Documentation

_FULL_NAME = re.compile(r"Full name: '([^']{2,60})'")
_FORMER_NAME = re.compile(r"\(was '(\w{2,60})'\)")
# As in "REAL. Engagement rate." or "A FLOAT representing the water temperature (e.g., 4.5)."
_GLOSS = re.compile(
    r"(?:^[\w(), ]{3,30}\. |\b(?:representing|specifying|capturing|naming|measuring|indicating|storing|for) )"
    r"(?:the |an? )?([A-Za-z]+(?: [A-Za-z]+){1,5})(?= ?[.(,])"
)
_NO_NOUN_PHRASE = re.compile(
    r"\b(is|are|was|if|how|when|whether|which|that|can|each|this|key|values?|indicates|be)\b", re.I
)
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


def article(noun: str) -> str:
    return f"an {noun}" if re.match("(?!uni|use|one)[aeiou]", noun, re.IGNORECASE) else f"a {noun}"


class Namer:
    def __init__(self, docs: Documentation, names: Iterable[str]) -> None:
        """`names` are all those of the tables and columns."""
        self._docs = docs
        prose = json.dumps(list(docs.meanings.values())) + " ".join(entry.description for entry in docs.knowledge)
        # The documentation's own prose is the dictionary by which names such as `signalquality` are cut up.
        self._vocabulary = frozenset(re.findall(r"(?<= )[a-z]+(?=[ .,])", prose.lower()))
        parted = [pieces for name in names if len(pieces := _PIECE.findall(name)) > 1 or name.istitle()]
        self._pieces = self._vocabulary | {piece.lower() for pieces in parted for piece in pieces}
        self._cut = cache(self._cut_up)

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
        return None

    def words(self, name: str) -> str:
        if not name.isascii():  # only English is cut up
            return name.replace("_", " ").lower()
        pieces = [word for piece in _PIECE.findall(name) for word in self._cut(piece.lower()) or (piece.lower(),)]
        return " ".join("ID" if piece == "id" else piece for piece in pieces) or name

    def column(self, table: str, column: str) -> str:
        """A name that is made of no words gives way to what the column's meaning calls it."""
        meaning, own = self._docs.meaning(table, column) or "", self.words(column)
        if found := _FULL_NAME.search(meaning):
            return _in_lower_case(re.sub(r"\s*\(.*?\)", "", found[1])) or own
        if all(self._cut(word.lower()) for word in own.split()):
            return own
        if found := _FORMER_NAME.search(meaning):
            return self.words(found[1])
        found = _GLOSS.search(meaning)
        return _in_lower_case(found[1]) if found and not _NO_NOUN_PHRASE.search(found[1]) else own


def _in_lower_case(name: str) -> str:
    return " ".join(word if word.isupper() else word.lower() for word in name.split())
