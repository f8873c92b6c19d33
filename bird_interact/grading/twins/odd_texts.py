"""Texts that no real row has, for an answer that tests a column of texts otherwise than the solution."""

import re

from bird_interact.core.twin import Cell
from bird_interact.profiling.domains import Domain
from bird_interact.sql.predicates import Test

_LONGEST = 400
_OF_LENGTH = re.compile(r"\b(char_)?length\(", re.IGNORECASE)


def _changed_at(text: str, at: int) -> str:
    """Another character of the same sort."""
    others = "78" if text[at].isdecimal() else "QX" if text[at].isupper() else "qx"
    return text[:at] + others[text[at] == others[0]] + text[at + 1 :]


def near_texts(text: str) -> list[Cell]:
    """With a character changed at the start, within or at the end. One of them passes most tests that it passes."""
    spots = [at for at, letter in enumerate(text) if letter.isalnum()]
    chosen = {spots[(len(spots) - 1) * quarters // 4] for quarters in range(5)} if spots else set()
    return [_changed_at(text, at) for at in sorted(chosen)]


def of_other_lengths(test: Test, domain: Domain) -> list[Cell]:
    """On and beside the lengths that it names."""
    if not (_OF_LENGTH.search(test.sql) and domain.seen):
        return []
    like = str(max(domain.seen, key=lambda cell: len(str(cell)))) or "a"
    bounds = [int(constant) for constant in test.constants if constant.isdecimal() and len(constant) < 4]
    lengths = [bound + more for bound in bounds for more in (-1, 0, 1) if 0 < bound + more <= _LONGEST]
    return [
        cell for length in lengths if (cell := domain.named(like.replace(" ", "a").ljust(length, like[-1])[:length]))
    ]
