"""Where an answer departs from the solution, so that it needs twins of its own. No I/O here."""

from bird_interact.grading.twins.drafting import LONGEST_CUT
from bird_interact.sql.predicates import Predicates

_OF_TIES = frozenset({"distinct", "rank", "dense_rank", "row_number", "offset", "max", "min"})


def tests_only_in(one: Predicates, other: Predicates) -> list[int]:
    shared = set(map(other.spelled, other.tests))
    return [at for at, test in enumerate(one.tests) if one.spelled(test) not in shared]


def longest_cut(predicates: Predicates) -> int:
    return LONGEST_CUT if predicates.is_cut_computed else min(predicates.cut, LONGEST_CUT)


def has_own_cut(solution: Predicates, answer: Predicates) -> bool:
    return longest_cut(answer) > max(1, longest_cut(solution))


def cuts_groups(solution: Predicates, answer: Predicates) -> bool:
    return bool(answer.cut and solution.counts and not solution.cut)


def treats_ties_otherwise(solution: Predicates, answer: Predicates) -> bool:
    return max(solution.cut, answer.cut) > 1 and solution.words & _OF_TIES != answer.words & _OF_TIES


def own_counts(solution: Predicates, answer: Predicates) -> list[int]:
    return [size for sign, size in answer.count_bounds if (sign, size) not in solution.count_bounds]


def has_other_bounds(solution: Predicates, answer: Predicates) -> bool:
    sides = (solution, answer), (answer, solution)
    return (
        any(tests_only_in(*side) or own_counts(*side) for side in sides)
        or any(differ(solution, answer) for differ in (has_own_cut, cuts_groups, treats_ties_otherwise))
        or not solution.tie_breaks.keys() <= answer.tie_breaks.keys()
        or not answer.taken_once <= solution.taken_once
        or (answer.shares, answer.shares_of_all, answer.gaps)
        != (solution.shares, solution.shares_of_all, solution.gaps)
    )


def has_own_joins(solution: Predicates, answer: Predicates) -> bool:
    return not set(map(frozenset, answer.joins)) <= set(map(frozenset, solution.joins))
