"""Drafts for a result that is cut by a LIMIT or a rank: otherwise than the solution's, or within a routine."""

from datetime import timedelta
from random import Random

from bird_interact.grading.twins.boundary_values import WantedValues
from bird_interact.grading.twins.drafting import LONGEST_CUT, Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.populating import Population, RelatedRows
from bird_interact.profiling.domains import day_of

_MOST_ROWS_IN_GROUPS = 1_200
_DAYS_APART, _EARLIEST_YEAR = 190, 200
_MOST_PAIRS = 20
_USUAL_CUT = 12


def longer_than(drafter: Drafter, count: int) -> Draft:
    """More rows, or groups, that pass the solution's filters than a LIMIT lets through."""
    chance = Random(0)
    population = drafter.with_pinned_rows(chance, is_extreme=False)
    sign, bound = next(((test.sign, int(test.bound)) for test in drafter.predicates.size_tests), ("", 0))
    size = max(1, {"gt": bound + 1, "gte": bound, "eq": bound}.get(sign, 1))
    for number in range(min(count + 2 + count // 4, max(2, _MOST_ROWS_IN_GROUPS // size))):
        is_largest = number == 0 and sign in ("gt", "gte")  # so that the first place is no tie
        wanted = _unlike_the_rest(drafter, population, chance, number) | drafter.counting(population, chance)
        drafter.add_group(population, chance, wanted, size + is_largest)
    return drafter.finished(population)


def in_one_family(drafter: Drafter, count: int) -> Draft:
    """As many, but of the same parents and classes. A routine cuts only the rows that its arguments pick out."""
    chance = Random(0)
    population = drafter.with_pinned_rows(chance, is_extreme=False)
    first = RelatedRows(drafter.passing(population, chance))
    drafter.add_to_leaves(population, first, chance)
    shared: WantedValues = {}
    for sampled, row in first.rows.items():
        rules = drafter.rules[sampled]
        texts = [at for at, domain in enumerate(sampled.domains) if domain.shape != "number" and domain.is_fixed]
        for at in (*texts, *rules.referring) if sampled in drafter.leaves else ():
            if (sampled.name, sampled.columns[at].name) in drafter.predicates.places and (at,) not in rules.keys:
                shared[sampled.name, sampled.columns[at].name] = row.cells[at]
    for number in range(min(max(count, _USUAL_CUT), LONGEST_CUT) + 2):
        wanted = _unlike_the_rest(drafter, population, chance, number) | drafter.counting(population, chance)
        drafter.add_to_leaves(population, RelatedRows(wanted | shared), chance)
    return drafter.finished(population)


def _unlike_the_rest(drafter: Drafter, population: Population, chance: Random, number: int) -> WantedValues:
    """New values in what the solution reads, so that a row makes a new group, or month, or distinct value."""
    wanted: WantedValues = {}
    joined = {place for pair in drafter.predicates.joins for place in pair}
    for place in drafter.predicates.places:
        if place in joined or not (position := drafter.sample.column(place)):
            continue
        (sampled, at), domain = position, position[0].domains[position[1]]
        if link := next((link for link in drafter.rules[sampled].links if link.columns == (at,)), None):
            if link.parent is not sampled and (parent := population.row_in(link.parent, RelatedRows(is_apart=True))):
                wanted[place] = parent.cells[link.targets[0]]
        elif domain.shape == "day" and (day := day_of(domain.seen[0])) and day.year > _EARLIEST_YEAR:
            wanted[place] = domain.with_day(day - timedelta(_DAYS_APART * number), domain.seen[0])
        elif domain.seen and not (domain.is_fixed or domain.is_unique):
            taken = {row.cells[at] for row in population.rows[sampled]}
            wanted[place] = domain.fresh(chance.choice(domain.seen), taken.__contains__, chance) or domain.seen[0]
    return wanted


def in_pairs(drafter: Drafter, count: int) -> Draft:
    """Rows that pass, each beside one with the same values. So every place in a ranking is tied."""
    chance = Random(0)
    population = drafter.with_pinned_rows(chance, is_extreme=False)
    for _ in range(min(max(count, drafter.predicates.cut), _MOST_PAIRS) + 2):
        first = RelatedRows(drafter.passing(population, chance))
        drafter.add_to_leaves(population, first, chance)
        alike = {
            (sampled.name, sampled.columns[at].name): row.cells[at]
            for sampled, row in first.rows.items()
            for at in drafter.rules[sampled].varied
            if (at,) not in drafter.rules[sampled].keys
        }
        parents = {sampled: row for sampled, row in first.rows.items() if sampled not in drafter.leaves}
        drafter.add_to_leaves(population, RelatedRows(first.wanted | alike, rows=parents), chance)
    return drafter.finished(population)
