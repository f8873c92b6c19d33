"""No value that an engine can return crashes a comparison, and a crash is never taken for a wrong answer."""

import contextlib
import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bird_interact.core.errors import TooHeavyError
from bird_interact.core.results import Result
from bird_interact.core.task import Conditions
from bird_interact.grading.compare.accepted_results import Reading, is_a_rounding, mismatch, rounding_destroys
from bird_interact.grading.compare.tolerance import Tolerance
from bird_interact.grading.writes.contents import Layout, difference, disturbance
from bird_interact.grading.writes.varying import Gap
from bird_interact.processes.compute import Compute

TEXTS = st.sampled_from(["", "a", "2024-01-01", "2024-13-01 25:00:00", "\udcff"])
IN_JSON = st.none() | st.booleans() | st.floats() | TEXTS | st.sampled_from([0, 7, 10**400])
PLAIN = IN_JSON | st.decimals() | st.binary(max_size=2) | st.dates() | st.datetimes() | st.times() | st.timedeltas()
DOCUMENTS = st.recursive(IN_JSON, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2))
CELLS = (PLAIN | st.lists(PLAIN, max_size=2) | DOCUMENTS).filter(lambda cell: "sNaN" not in repr(cell))
RESULTS = st.builds(Result, st.just(("a", "b")), st.lists(st.tuples(CELLS, CELLS), min_size=2, max_size=2))


@settings(max_examples=150)
@given(RESULTS, RESULTS, RESULTS)
async def test_any_values_get_a_verdict(solution, again, answer):
    layout = Layout(((0, 0), (1, 1)), open=(0, 1), old=((0, 0), (1, 1)))
    calls = [
        (mismatch, [Reading(solution)], Conditions(), answer, tolerance) for tolerance in (Tolerance.NONE, *Tolerance)
    ]
    calls += [
        (difference, solution, later, answer, layout, Conditions(), Tolerance.NOISE, Gap()) for later in (None, again)
    ]
    calls += [(rounding_destroys, solution, answer), (is_a_rounding, solution, answer)]
    calls += [(disturbance, again, solution, answer, layout)]
    for call in calls:
        with contextlib.suppress(TooHeavyError):
            await Compute(100).on_rows([solution, answer], *call)
    with contextlib.suppress(TooHeavyError):
        assert await Compute(100).on_rows([], mismatch, [Reading(solution)], Conditions(), solution) is None


async def test_a_fault_of_ours_is_no_verdict():
    with pytest.raises(TypeError):
        await Compute(100).on_rows([], operator.add, 1, "a")


@pytest.mark.parametrize(
    ("rounded", "expected"),
    [(("a", 12, "[0.0]"), True), (("b", 12, "[0.0]"), False), (("a", 14, "[0.0]"), False), (("a", 12, "0.0"), False)],
)
def test_a_rounding_changes_only_numbers_and_those_by_little(rounded, expected):
    results = (Result(columns=("x", "y", "z"), rows=[row]) for row in (rounded, ("a", 12.4, "[-1e-07]")))
    assert is_a_rounding(*results) == expected


def test_a_second_that_ticks_during_the_solutions_run_costs_no_answer_its_reward():
    def run(*seconds):
        rows = [(0, "2020-01-01 08:00:00"), *((id + 1, f"2031-05-04 10:00:0{at}") for id, at in enumerate(seconds))]
        return Result(columns=["id", "changed"], rows=rows)

    rules = Layout(((0, 0), (1, 1))), Conditions(), Tolerance.LAST_PLACE, Gap(1, False)
    assert difference(run(1, 2, 2), run(2, 2, 2), run(2, 2, 2), *rules)[0] is None
    touching_all = Result(columns=["id", "changed"], rows=[(id, "2031-05-04 10:00:02") for id in range(4)])
    assert difference(run(1, 2, 2), run(2, 2, 2), touching_all, *rules)[0]
