"""Giving an added row its NULLs where a real one would have them. No I/O here."""

from random import Random

from bird_interact.core.twin import Cell
from bird_interact.grading.twins.table_rules import Rules
from bird_interact.profiling.table_sample import Gap, TableSample


def _fitting_states(sampled: TableSample, state: int, gaps: list[Gap], given: dict[int, Cell]) -> list[Cell]:
    """The values of that column with which a row is blank where these cells are NULL, and else not."""
    needs = [(gap, given[at] is None) for gap in gaps if gap.state == state for at in gap.columns if at in given]
    states = sampled.domains[state].seen
    return [cell for cell in states if all((cell in gap.blank_states) == is_blank for gap, is_blank in needs)]


def _is_blank(gap: Gap, rules: Rules, cells: list[Cell], wanted: dict[int, Cell]) -> bool:
    if gap.state is not None:
        return cells[gap.state] in gap.blank_states
    leaders = [at for at in gap.columns if at in wanted and wanted[at] is None] or gap.columns
    leader = min(leaders, key=lambda at: (at not in wanted, at not in rules.referring, at not in rules.read))
    return cells[leader] is None


def keep_gaps(sampled: TableSample, rules: Rules, cells: list[Cell], wanted: dict[int, Cell], chance: Random) -> bool:
    """Changes `cells`. False if the row would need a parent that it lacks."""
    for state in dict.fromkeys(gap.state for gap in rules.gaps if gap.state is not None):
        fitting = _fitting_states(sampled, state, rules.gaps, wanted)
        if fitting and state not in wanted and cells[state] not in fitting:
            cells[state] = chance.choice(fitting)
    for gap in rules.gaps:
        is_blank = _is_blank(gap, rules, cells, wanted)
        for at in (at for at in gap.columns if (cells[at] is None) != is_blank):
            if not is_blank and at in rules.referring:
                return False
            cells[at] = None if is_blank else chance.choice(sampled.domains[at].seen)
    return True
