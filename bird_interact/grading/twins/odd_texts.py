"""Texts that no real row has, for an answer that tests a column of texts otherwise than the solution."""

import re

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.boundary_values import WantedValues
from bird_interact.grading.twins.departures import tests_only_in
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.profiling.domains import Domain
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates, Test

_LONGEST = 400
_A_LIST = 3  # tests of one column
_OF_LENGTH = re.compile(r"\b(char_)?length\(", re.IGNORECASE)


def _changed_at(text: str, at: int) -> str:
    """Another character of the same sort."""
    others = "78" if text[at].isdecimal() else "QX" if text[at].isupper() else "qx"
    return text[:at] + others[text[at] == others[0]] + text[at + 1 :]


def _near_texts(text: str) -> list[Cell]:
    """With a character changed at the start, within or at the end. One of them passes most tests that it passes."""
    spots = [at for at, letter in enumerate(text) if letter.isalnum()]
    chosen = {spots[(len(spots) - 1) * quarters // 4] for quarters in range(5)} if spots else set()
    return [_changed_at(text, at) for at in sorted(chosen)]


def _of_other_lengths(test: Test, domain: Domain) -> list[Cell]:
    """On and beside the lengths that it names."""
    if not (_OF_LENGTH.search(test.sql) and domain.seen):
        return []
    like = str(max(domain.seen, key=lambda cell: len(str(cell)))) or "a"
    bounds = [int(constant) for constant in test.constants if constant.isdecimal() and len(constant) < 4]
    lengths = [bound + more for bound in bounds for more in (-1, 0, 1) if 0 < bound + more <= _LONGEST]
    return [
        cell for length in lengths if (cell := domain.named(like.replace(" ", "a").ljust(length, like[-1])[:length]))
    ]


def odd_texts(drafter: Drafter, answer: Predicates) -> list[WantedValues]:
    """Beside the lengths that one of the two asks for, and like the names that the answer lists."""
    solution, sample, found = drafter.predicates, drafter.sample, list[tuple[ColumnRef, Cell]]()
    ours = [solution.tests[at] for at in tests_only_in(solution, answer)]
    theirs = [answer.tests[at] for at in tests_only_in(answer, solution)]
    for test in (test for test in ours + theirs if len(test.places) == 1):
        [place] = test.places
        if not (column := sample.column(place)) or column[1] in sample.key_columns(column[0]):
            continue
        if (domain := column[0].domains[column[1]]).is_fixed or domain.column.kind != "text":
            continue
        found += [(place, cell) for cell in _of_other_lengths(test, domain)]
        own = [other for other in theirs if place in other.places]
        is_listed = len(own) >= _A_LIST or any(other.kind == "equal" and other.is_plain for other in own)
        is_named = place in drafter.boundaries.once or (test.kind == "equal" and test.is_plain)
        if test in ours and is_listed and domain.is_naming and not is_named:
            passing = [cell for cell in drafter.boundaries.passing_values(place) if isinstance(cell, str)]
            found += [(place, cell) for text in passing[:2] for cell in _near_texts(text)]
    return [{place: cell} for place, cell in dict.fromkeys(found)]
