"""Where an answer departs from the solution, so that it needs twins of its own. No I/O here."""

from bird_interact.grading.twins.drafting import LONGEST_CUT
from bird_interact.grading.twins.tie_words import expects_repeats, expects_ties
from bird_interact.sql.group_tests import GroupTest
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates

_OF_TIES = frozenset({"distinct", "rank", "dense_rank", "row_number", "offset", "max", "min"})


def tests_only_in(one: Predicates, other: Predicates) -> list[int]:
    shared = set(map(other.spelled, other.tests))
    return [at for at, test in enumerate(one.tests) if one.spelled(test) not in shared]


def disputed_columns(solution: Predicates, answer: Predicates) -> list[ColumnRef]:
    """Each has a test of its own that only one of the two has."""
    sides = (solution, answer), (answer, solution)
    tests = (one.tests[at] for one, other in sides for at in tests_only_in(one, other))
    return list(dict.fromkeys(test.places[0] for test in tests if len(test.places) == 1))


def longest_cut(predicates: Predicates) -> int:
    return LONGEST_CUT if predicates.is_cut_computed else min(predicates.cut, LONGEST_CUT)


def has_own_cut(solution: Predicates, answer: Predicates) -> bool:
    return longest_cut(answer) > max(1, longest_cut(solution))


def cuts_groups(solution: Predicates, answer: Predicates) -> bool:
    return bool(answer.cut and solution.counts and not solution.cut)


def treats_ties_otherwise(solution: Predicates, answer: Predicates) -> bool:
    return max(solution.cut, answer.cut) > 1 and solution.words & _OF_TIES != answer.words & _OF_TIES


def repeating_columns(request: str, solution: Predicates) -> tuple[ColumnRef, ...]:
    return tuple(place for place in sorted(solution.ranked) if expects_repeats(request, place[1]))


def ranks(side: Predicates) -> bool:
    """Whether equal values could change what it gives."""
    return not side.words.isdisjoint(_OF_TIES | {"limit", "over"})


def own_counts(solution: Predicates, answer: Predicates) -> list[int]:
    return [int(test.bound) for test in answer.size_tests if test not in solution.group_tests]


def unshared_group_tests(solution: Predicates, answer: Predicates) -> list[GroupTest]:
    """An answer may break ties that the solution leaves."""
    lacked = [test for test in solution.group_tests if test not in answer.group_tests]
    own = [test for test in answer.group_tests if test not in solution.group_tests and test.kind != "tie"]
    return list(dict.fromkeys(lacked + own))


def saturated_columns(solution: Predicates, answer: Predicates) -> list[ColumnRef]:
    """Those of which only the solution takes an extreme or the distinct values. Among many rows these seldom change."""
    extremes = {place for _, place in solution.shown_extremes - answer.shown_extremes}
    return sorted(extremes | (solution.taken_once - answer.taken_once))


def has_other_bounds(request: str, solution: Predicates, answer: Predicates) -> bool:
    ways = tests_only_in, unshared_group_tests, saturated_columns, has_own_cut, cuts_groups, treats_ties_otherwise
    return (
        any(differ(solution, answer) for differ in ways)
        or bool(tests_only_in(answer, solution))
        or not answer.taken_once <= solution.taken_once
        or ((ranks(solution) or ranks(answer)) and bool(expects_ties(request) or repeating_columns(request, solution)))
    )


def has_own_joins(solution: Predicates, answer: Predicates) -> bool:
    return not set(map(frozenset, answer.joins)) <= set(map(frozenset, solution.joins))
