"""python -m benchmarks.curriculum: the share of groups with signal, against a simulated learner.

The learner has one skill. A task's difficulty is its level, plus an offset for its kind and one of its own; a tenth of
the tasks are never solved. A rollout passes with a chance that rises with the skill, and only a mixed group teaches.
"""

import math
from random import Random
from statistics import fmean

from bird_interact.trainers.curriculum import Curriculum, Place

LEVELS, TASKS, GROUP = 10, 2000, 8


def simulate(seed, follows_curriculum, groups=1500, pace=0.008):
    """The share of groups with signal, the last skill, and the last level."""
    chance = Random(seed)
    kinds = {kind: chance.gauss(0, 0.4) for kind in "abcde"}
    places = {f"t{at}": Place(1 + at % LEVELS, chance.choice("abcde")) for at in range(TASKS)}
    hardness = {
        task: math.inf if chance.random() < 0.1 else level + kinds[kind] + chance.gauss(0, 0.5)
        for task, (level, kind) in places.items()
    }
    curriculum, skill, mixed = Curriculum(places), 0.5, []
    for group in map(str, range(groups)):
        task = curriculum.pick(chance) if follows_curriculum else chance.choice(list(places))
        passing = 1 / (1 + math.exp(min(50, 2 * (hardness[task] - skill))))
        rewards = [float(chance.random() < passing) for _ in range(GROUP)]
        curriculum.note_draw(group, task)
        for reward in rewards:
            curriculum.note_reward(group, reward)
        mixed.append(len(set(rewards)) > 1)
        skill += pace * mixed[-1]
    return fmean(mixed), skill, curriculum.level


if __name__ == "__main__":
    print("| pace | drawing | groups with signal | last skill |\n|---|---|---|---|")
    for pace in (0.002, 0.008, 0.03):
        for name, follows in (("uniform", False), ("curriculum", True)):
            shares, skills, _ = zip(*(simulate(seed, follows, pace=pace) for seed in range(5)), strict=True)
            print(f"| {pace} | {name} | {fmean(shares):.0%} | {fmean(skills):.1f} |")
