"""Finding the episodes that show some words."""

from array import array
from collections.abc import Iterable

_RECENT_TEXTS = 5000  # these need not be made searchable again


def _searchable(text: str) -> bytes:
    # As UTF-8, since one emoji would make a string four times its size.
    return " ".join(text.lower().split()).replace("ς", "σ").encode(errors="replace")


class Search:
    """Most of a run's text stands in many episodes, so each text is kept and searched once."""

    def __init__(self) -> None:
        self._episodes_by_text: dict[bytes, array[int]] = {}
        self._recent: dict[str, array[int]] = {}

    def add(self, number: int, texts: Iterable[str]) -> None:
        if len(self._recent) > _RECENT_TEXTS:
            self._recent.clear()
        for text in texts:
            if (episodes := self._recent.get(text)) is None:
                episodes = self._recent[text] = self._episodes_by_text.setdefault(_searchable(text), array("I"))
            episodes.append(number)

    def find(self, terms: Iterable[str], start: int = 0) -> list[int]:
        """The episodes from `start` on that hold every term."""
        found: set[int] | None = None
        for term in map(_searchable, terms):
            holding: set[int] = set()
            for text, episodes in self._episodes_by_text.items():
                if episodes[-1] >= start and term in text:
                    holding.update(episodes)
            found = holding if found is None else found & holding
            if not found:
                break
        return [number for number in found or () if number >= start]
