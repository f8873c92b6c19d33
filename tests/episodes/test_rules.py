import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import TASKS, task

from bird_interact.core.actions import TOOLS
from bird_interact.episodes.state import EpisodeState
from bird_interact.grading.verdicts import Verdict

TWO_PHASES = task(follow_up={"query": "More.", "sol_sql": "SELECT 1"})


def judged(state, passed):
    return state.judged("SELECT 1", Verdict("passed" if passed else "wrong_rows"))


def test_prices_are_the_benchmarks():
    assert [tool.coins for tool in TOOLS.values()] == [1, 1, 1, 0.5, 0.5, 0.5, 1, 2, 3]


def test_only_critical_and_knowledge_ambiguities_are_paid_for():
    hidden, ordered = (EpisodeState.open(TASKS[name], "a", 3, 60) for name in ("bikeshare_2", "bikeshare_3"))
    assert (hidden.budget, hidden.question_allowance) == (16, 5)
    assert (ordered.budget, ordered.question_allowance) == (14, 4)


@pytest.mark.parametrize(
    ("mode", "two", "verdicts", "reward", "stop"),
    [
        ("a", True, "FFPFP", 1.0, "solved"),
        ("a", True, "PF", 0.7, None),
        ("a", False, "FP", 1.0, "solved"),
        ("c", True, "PP", 1.0, "solved"),
        ("c", True, "PFP", 0.9, "solved"),
        ("c", True, "FPP", 0.8, "solved"),
        ("c", True, "FPFP", 0.7, "solved"),
        ("c", True, "FPFF", 0.5, "failed"),
        ("c", True, "FF", 0.0, "failed"),
        ("c", False, "P", 1.0, "solved"),
        ("c", False, "FP", 0.5, "solved"),
    ],
)
def test_rewards(mode, two, verdicts, reward, stop):
    ledger = EpisodeState.open(TWO_PHASES if two else task(), mode, 3, 60)
    for verdict in verdicts:
        ledger = judged(ledger, verdict == "P")
    assert (ledger.reward, ledger.stop_reason) == (reward, stop)


@given(st.lists(st.tuples(st.sampled_from(list(TOOLS.values())), st.booleans()), max_size=80), st.integers(0, 5))
def test_only_a_last_submission_overdraws_and_each_phase_pays_once(calls, patience):
    ledger = EpisodeState.open(TWO_PHASES, "a", patience, 1000)
    for tool, passed in calls:
        if ledger.stop_reason is None and ledger.affords(tool):
            ledger = ledger.charged(tool)
            if tool.name == "submit":
                ledger = judged(ledger, passed)
                assert ledger.stop_reason or ledger.coins_left > 0
            else:
                assert ledger.coins_spent <= ledger.budget
    assert ledger.reward == [0, 0.7, 1][ledger.phase]
    assert ledger.coins_spent <= ledger.budget + 3
