"""A snippet with a hidden definition's name in place of its formula, so that the snippet's own facts can be told."""

from collections.abc import Sequence
from itertools import groupby

from bird_interact.core.database import Knowledge
from bird_interact.users.fragments import Node, word
from bird_interact.users.leaks import reveals
from bird_interact.users.plain_sql import in_words

# What lies between these is one formula.
_EDGES = frozenset(
    "< > <= >= = <> != , and or not as between case when then else end select from where having filter by over".split()  # noqa: SIM905
)
_DEEPEST = 6


def masked(nodes: Sequence[Node], hidden: Sequence[Knowledge], depth: int = 0) -> list[Node]:
    result: list[Node] = []
    for is_edge, group in groupby(nodes, key=lambda node: word(node) in _EDGES):
        run = list(group)
        entry = None if is_edge or run == [word(run[0])] else _spelled_out(run, hidden)
        if not entry:
            result += run
        elif len(run) <= 2 and isinstance(inside := run[-1], list) and depth < _DEEPEST:
            result += [*run[:-1], masked(inside, hidden, depth + 1)]  # an average of the formula, or the like
        else:
            result.append(f"`{entry.knowledge}`")
    return result


def _spelled_out(run: list[Node], hidden: Sequence[Knowledge]) -> Knowledge | None:
    text = in_words(run)
    return next((entry for entry in hidden if reveals(text, entry)), None)
