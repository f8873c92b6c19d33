"""Means with intervals, and pass rates over repeats."""

import math
from collections.abc import Sequence
from functools import cache

_NO_SPREAD = 1e-10  # above the noise of rounding


def _t_within(t: float, freedom: int) -> float:
    """P(|T| < t) for Student's t, by its finite series for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(freedom))
    odd = freedom % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total


@cache
def t_95(freedom: int) -> float:
    low, high = 1.9, 13.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if _t_within(middle, freedom) < 0.95 else (low, middle)
    return low


def clustered_mean(clusters: Sequence[Sequence[float]], lowest: float = 0.0) -> tuple[float | None, list[float] | None]:
    """The mean of all values and its 95% interval, cut to [lowest, 1]. Values within a cluster may be correlated."""
    count = sum(map(len, clusters))
    if not count:
        return None, None
    mean = math.fsum(value for cluster in clusters for value in cluster) / count
    if len(clusters) < 2:
        return round(mean, 6), None
    squares = math.fsum((math.fsum(cluster) - mean * len(cluster)) ** 2 for cluster in clusters)
    if squares < _NO_SPREAD:
        # That all agree does not make the mean certain. So large a share may differ, unseen (Clopper and Pearson).
        unseen = 1 - 0.025 ** (1 / len(clusters))
        return round(mean, 6), [round(mean - unseen * (mean - lowest), 6), round(mean + unseen * (1 - mean), 6)]
    margin = t_95(len(clusters) - 1) * math.sqrt(squares * len(clusters) / (len(clusters) - 1)) / count
    return round(mean, 6), [round(max(lowest, mean - margin), 6), round(min(1.0, mean + margin), 6)]


def pass_rates(tasks: Sequence[Sequence[bool]], k: int) -> tuple[float, float]:
    """pass@k and pass^k: the chance that any, and that all, of k repeats succeed. Each task must have k or more."""
    some = [1 - math.comb(len(tries) - sum(tries), k) / math.comb(len(tries), k) for tries in tasks]
    every = [math.comb(sum(tries), k) / math.comb(len(tries), k) for tries in tasks]
    return round(math.fsum(some) / len(tasks), 6), round(math.fsum(every) / len(tasks), 6)
