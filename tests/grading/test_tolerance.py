"""What the comparer forgives on twins, and what it does not."""

from decimal import Decimal

import pytest

from bird_interact.core.results import Result
from bird_interact.core.task import Conditions
from bird_interact.grading.compare.accepted_results import Reading, mismatch
from bird_interact.grading.compare.tolerance import Tolerance

LONG = Decimal("12345678901234.567")


@pytest.mark.parametrize(
    ("solution", "answer", "agrees"),
    [
        ([("a", 1.005), ("b", 1.0)], [("a", 1.0), ("b", 1.0)], True),
        ([("a", 0.125), ("b", 0.1249999)], [("b", 0.125), ("a", 0.1249999)], True),
        ([("a", LONG)], [("a", float(LONG) + 0.01)], True),
        ([("a", [{"n": 0.125}])], [("a", [{"n": 0.1249999}])], True),
        ([("a", 1.0), ("b", 2.5)], [("a", 2.5), ("b", 1.0)], False),
        ([("a", 5_000_000)], [("a", 5_000_001)], False),
        ([("a", 1.0)], [("a", 1.006)], False),
    ],
)
def test_noise_is_forgiven_row_by_row(solution, answer, agrees):
    readings, given = [Reading(Result(("k", "v"), solution))], Result(("k", "v"), answer)
    assert mismatch(readings, Conditions(), given) is not None
    assert (mismatch(readings, Conditions(), given, Tolerance.NOISE) is None) == agrees
