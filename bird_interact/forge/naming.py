"""Tables and columns in the words that a person would use for them."""

import json
import re
from functools import cache

from bird_interact.core.database import Documentation

_FULL_NAME = re.compile(r"Full name: '([^']{2,60})'")
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_IRREGULAR = {"person": "people", "child": "children", "staff": "staff members", "analysis": "analyses"}
_SHORTEST_WORD = 4


def plural(noun: str) -> str:
    head, _, last = noun.rpartition(" ")
    if last in _IRREGULAR:
        last = _IRREGULAR[last]
    elif re.search("[^aeiou]y$", last):
        last = f"{last[:-1]}ies"
    else:
        last += "es" if last.endswith(("s", "x", "ch", "sh")) else "s"
    return f"{head} {last}".strip()


def singular(noun: str) -> str:
    head, _, last = noun.rpartition(" ")
    if last in ("data", "info", "information", "news", "series") or last.endswith(("ics", "ing")):
        return f"{noun} record"
    for one, many in _IRREGULAR.items():
        last = one if last == many else last
    if not last.endswith(("ss", "us", "is")):
        last = re.sub("(?<=..)ies$", "y", last) if last.endswith("ies") else re.sub("(?<=ss|sh|ch|.x)es$|s$", "", last)
    return f"{head} {last}".strip() or noun


def article(noun: str) -> str:
    return f"an {noun}" if re.match("(?!uni|use|one)[aeiou]", noun, re.IGNORECASE) else f"a {noun}"


class Namer:
    def __init__(self, docs: Documentation) -> None:
        self._docs = docs
        prose = json.dumps(list(docs.meanings.values())) + " ".join(entry.description for entry in docs.knowledge)
        # The documentation's own prose is the dictionary by which names such as `signalquality` are cut up.
        self._vocabulary = frozenset(re.findall(r"(?<= )[a-z]+(?=[ .,])", prose.lower()))
        self._cut = cache(self._cut_up)

    def _cut_up(self, glued: str) -> tuple[str, ...] | None:
        if glued in self._vocabulary or singular(glued) in self._vocabulary or glued in ("id", "no"):
            return (glued,)
        for end in range(len(glued) - 2, _SHORTEST_WORD - 1, -1):
            is_long_enough = len(glued) - end >= _SHORTEST_WORD or glued[end:] == "id"
            if is_long_enough and glued[:end] in self._vocabulary and (rest := self._cut(glued[end:])):
                return (glued[:end], *rest)
        return None

    def words(self, name: str) -> str:
        pieces = [word for piece in _PIECE.findall(name) for word in self._cut(piece.lower()) or (piece.lower(),)]
        return " ".join("ID" if piece == "id" else piece for piece in pieces) or name

    def column(self, table: str, column: str) -> str:
        """By the full name in its meaning, where the documentation gives one."""
        if not (found := _FULL_NAME.search(self._docs.meaning(table, column) or "")):
            return self.words(column)
        name = re.sub(r"\s*\(.*?\)", "", found[1])
        return " ".join(word if word.isupper() else word.lower() for word in name.split()) or self.words(column)
