"""Drafts for a solution that ranks groups by a figure that it does not show."""

from functools import lru_cache
from random import Random

from bird_interact.grading.twins.boundary_values import WantedValues
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.populating import Population
from bird_interact.profiling.table_sample import key_of

_CONTEST_SIZES = (1, 1, 2, 3, 6)
_MOST_CONTESTANTS = 5


def contest(drafter: Drafter, seed: int) -> Draft:
    """A few groups of nearly one size, real or added. So the largest need not have the most of everything."""
    chance = Random(seed)
    population = drafter.with_pinned_rows(chance, is_extreme=False)
    extremes = _extremes(drafter) if seed % 3 == 0 else []
    smallest = max(
        [max(_CONTEST_SIZES) if extremes else chance.choice(_CONTEST_SIZES), *drafter.boundaries.group_sizes()[:1]]
    )
    groups = min(max(drafter.predicates.cut, 1) + 1, _MOST_CONTESTANTS)
    sizes = range(smallest, smallest + groups) if drafter.leaves else range(0)
    for size in sizes:
        if extremes:  # the largest group has the least of one number
            lowest, highest = extremes[seed // 3 % len(extremes)]
            shared = lowest if size == sizes[-1] else highest
            drafter.add_group(population, chance, shared | drafter.passing(population, chance), size)
        elif chance.random() < 0.5:
            _keep_group(drafter, population, chance, size)
        else:  # some are copies of one row, and so have few distinct values
            copies = _extremes(drafter) and chance.random() < 0.33
            shared = chance.choice(chance.choice(_extremes(drafter))) if copies else {}
            drafter.add_group(population, chance, shared | drafter.passing(population, chance), size)
    return drafter.finished(population)


def _keep_group(drafter: Drafter, population: Population, chance: Random, count: int) -> None:
    """Real rows that agree in what the solution groups by, or else in their parent."""
    sampled = chance.choice(drafter.leaves)
    grouped = tuple(at for name, at in sampled.positions.items() if (sampled.name, name) in drafter.predicates.grouped)
    references = [link.columns for link in drafter.rules[sampled].links if link.parent in drafter.read]
    columns = grouped or chance.choice(references or [()])
    key = key_of(chance.choice(sampled.rows), columns) if sampled.rows else None
    alike = [row for row in sampled.rows if key_of(row, columns) == key]
    for cells in chance.sample(alike, min(count, len(alike))):
        population.keep(sampled, cells)


@lru_cache(maxsize=1)  # one drafter makes all its contests in a row
def _extremes(drafter: Drafter) -> list[tuple[WantedValues, WantedValues]]:
    """For each number, the real row with the least of it, and the same with the most. No keys, and no groups."""
    found = []
    for sampled in reversed(drafter.read):
        rules = drafter.rules[sampled]
        taken = rules.referring.union(*(key for key in rules.keys if key in sampled.declared_keys or len(key) == 1))
        places = {at: (sampled.name, name) for name, at in sampled.positions.items() if at not in taken}
        free = {at: place for at, place in places.items() if place not in drafter.predicates.grouped}
        for at in (at for at in free if sampled.domains[at].shape == "number"):
            rows = {sampled.domains[at].number(row[at]): row for row in sampled.rows}
            if len(numbers := sorted(number for number in rows if number is not None)) > 1:
                lowest = {place: rows[numbers[0]][other] for other, place in free.items()}
                found.append((lowest, lowest | {free[at]: rows[numbers[-1]][at]}))
    return found
