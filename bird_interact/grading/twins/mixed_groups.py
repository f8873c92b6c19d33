"""Groups of unlike rows, for an answer that tests a group's sum, mean, share or spread otherwise than the solution.

HAVING avg(price) > 20      a row over 20 among cheap ones tells that from `max(price) > 20`
HAVING sum(qty) >= 50       groups that add up to 49, 50 and 51
"""

import math
from collections.abc import Iterable, Iterator
from datetime import timedelta
from decimal import Decimal
from random import Random

from bird_interact.grading.twins.boundary_values import WantedValues
from bird_interact.grading.twins.departures import tests_only_in, unshared_group_tests
from bird_interact.grading.twins.drafting import LARGEST_GROUP, Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.profiling.domains import day_of
from bird_interact.sql.constants import as_number
from bird_interact.sql.group_tests import GroupTest
from bird_interact.sql.lineage import ColumnRef
from bird_interact.sql.predicates import Predicates, Test

Group = list[WantedValues]  # for each of its rows

_MOST_TESTS = 4
_COMPANY, _ROWS_IN_A_SHARE = 5, 8
_LONGEST_GAP = 40_000  # days
_TIED_ROWS = (4, 7, 10)
_FEW, _MANY = 20, 100  # rows, of which a share is taken


def _mixtures(drafter: Drafter, test: int, size: int) -> Iterator[Group]:
    """One row on each side of the bound, among its like and among rows far on the other side."""
    inside, outside = (drafter.boundaries.by_margin(test, truth) for truth in (True, False))
    for near, far in [(inside, outside), (outside, inside)] if inside and outside else ():
        yield [near[0]] * size
        yield [near[0], *[far[-1]] * (size - 1)]
        yield [near[-1], *[far[len(far) // 2]] * (size - 1)]


def _sums(drafter: Drafter, test: Test, least: int) -> Iterator[Group]:
    """Whole numbers where they can be, so that no rounding moves a sum across its bound."""
    column, bound = drafter.sample.column(test.places[0]), as_number(next(iter(test.constants), None))
    if (
        not (column and test.is_plain and bound and bound > 0)
        or (domain := column[0].domains[column[1]]).shape != "number"
    ):
        return
    largest = min(domain.numbers[-1], bound / max(least, 2))
    part = max((n for n in domain.numbers if 0 < n <= largest), default=0) if domain.is_fixed else int(largest)
    for total in (bound - domain.step, bound, bound + domain.step) if part > 0 else ():
        count, rest = divmod(total, Decimal(part))
        is_possible = not (rest and domain.is_fixed and rest not in domain.numbers)
        if count < LARGEST_GROUP and is_possible and float(total) not in drafter.purpose.contested:
            numbers = [Decimal(part)] * int(count) + ([rest] if rest else [])
            yield [{test.places[0]: domain.with_number(number)} for number in numbers]


def _shares(drafter: Drafter, share: Decimal, least: int) -> Iterator[tuple[int, int]]:
    """So many rows of all, one more and one fewer, each with the rest. Among many, rounding may hide the very share."""
    is_round = share * _FEW % 1 == 0
    size = (_FEW if is_round else _MANY) * math.ceil(least / (_FEW if is_round else _MANY))
    is_contested = not drafter.purpose.contested.isdisjoint((float(share), float(100 * share)))
    for count in range(math.ceil(share * size) - 1, math.floor(share * size) + 2):
        if 0 <= count <= size <= LARGEST_GROUP and (count != share * size or (is_round and not is_contested)):
            yield count, size - count


def _partly_counted(drafter: Drafter, share: Decimal, least: int) -> list[Group]:
    chance, boundaries = Random(0), drafter.boundaries
    counting, other = (boundaries.wanted(boundaries.counting(chance, truth), chance, False) for truth in (True, False))
    return [[counting] * count + [other] * rest for count, rest in _shares(drafter, share, least)]


def _beside_the_rest(drafter: Drafter, share: Decimal) -> list[list[Group]]:
    """A group with about this share of all rows, and another with the rest."""
    columns = {place: column for place in drafter.predicates.grouped if (column := drafter.sample.column(place))}
    seen = {place: sampled.domains[at].seen for place, (sampled, at) in columns.items()}
    one, other = ({place: cells[end] for place, cells in seen.items() if cells} for end in (0, -1))
    least = min(math.ceil(_ROWS_IN_A_SHARE / share), LARGEST_GROUP)
    return [[[one] * count, [other] * rest] for count, rest in _shares(drafter, share, least)]


def _pairs_apart(drafter: Drafter, place: ColumnRef, gap: Decimal) -> Iterator[Group]:
    """Two rows whose values lie so far apart, and just nearer and farther. They share what joins a table to itself."""
    if not (column := drafter.sample.column(place)) or not (domain := column[0].domains[column[1]]).seen:
        return
    shared = {
        one: joined[0].domains[joined[1]].seen[0]
        for one, other in drafter.predicates.joins
        if one == other and (joined := drafter.sample.column(one)) and joined[0].domains[joined[1]].seen
    }
    first = domain.seen[0]
    if days := [day for day in map(day_of, domain.seen) if day and day.year > 1]:
        first = domain.with_day(min(days) - timedelta(1), first)  # a real one may be taken, if they are unique
    for more in (-1, 0, 1) if float(gap) not in drafter.purpose.contested else (-1, 1):
        if (day := day_of(first)) and gap < _LONGEST_GAP < day.toordinal():
            second = domain.with_day(day - timedelta(int(gap) + more), first)
        elif (
            domain.shape == "number" and domain.step == 1 and not domain.is_fixed
        ):  # fractions would not subtract exactly
            second = domain.with_number((domain.number(first) or 0) + gap + more, first)
        else:
            return
        yield [shared | {place: cell} for cell in sorted([first, second], key=str)]


def _tied(drafter: Drafter, place: ColumnRef) -> Iterator[Group]:
    """Rows that agree in the first key of an order, so that the next decides."""
    if drafter.purpose.speaks_of_ties:
        for size, cell in zip(_TIED_ROWS, drafter.likely_values(place), strict=False):
            yield [{place: cell}] * size


def _at_its_bound(drafter: Drafter, test: GroupTest, least: int) -> list[list[Group]]:
    solution = drafter.predicates
    if test.kind == "share of all":
        return _beside_the_rest(drafter, test.bound)
    groups: Iterable[Group] = []
    if test.kind == "share" and solution.counted:
        groups = _partly_counted(drafter, test.bound, least)
    elif test.kind == "gap" and test.place and any(own.kind == "gap" for own in solution.group_tests):
        groups = _pairs_apart(drafter, test.place, test.bound)
    elif test.kind == "tie" and test.place:
        groups = _tied(drafter, test.place)
    return [[group] for group in groups]


def mixed_groups(drafter: Drafter, answer: Predicates) -> list[list[Group]]:
    """For each twin, its groups."""
    solution, groups = drafter.predicates, list[Group]()
    least = max((int(test.bound) + 1 for test in solution.size_tests if test.sign in ("gt", "gte")), default=1)
    lacked = [at for at in tests_only_in(solution, answer) if solution.tests[at].aggregate][:_MOST_TESTS]
    own = [test for at in tests_only_in(answer, solution) if (test := answer.tests[at]).aggregate][:_MOST_TESTS]
    # `max(price) > 20` may be the answer's where the solution tests each row.
    lacked += [at for at, test in enumerate(solution.tests) if any(test.places == other.places for other in own)]
    for at in list(dict.fromkeys(lacked))[:_MOST_TESTS]:
        groups += _mixtures(drafter, at, min(max(least, _COMPANY), LARGEST_GROUP))
    for test in [solution.tests[at] for at in lacked] + own:
        groups += _sums(drafter, test, least) if test.aggregate == "sum" else ()
    twins = [[group] for group in groups]
    for unshared in [test for test in unshared_group_tests(solution, answer) if test.kind != "size"][: 2 * _MOST_TESTS]:
        twins += _at_its_bound(drafter, unshared, least)
    return [twin for at, twin in enumerate(twins) if twin not in twins[:at]]


def with_groups(drafter: Drafter, groups: list[Group], setting: WantedValues) -> Draft:
    """Their rows pass the solution's filters in all else."""
    chance = Random(0)
    population = drafter.with_pinned_rows(chance, is_extreme=False)
    passing = drafter.counting(population, chance) | setting
    for group in filter(None, groups):
        drafter.add_as_a_group(population, chance, [passing | wanted for wanted in group])
    return drafter.finished(population)
