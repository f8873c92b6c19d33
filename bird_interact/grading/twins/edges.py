"""Finding the neighbouring values between which a test of one column changes its mind.

    WHERE seen_on >= CURRENT_DATE - 30        on 31 March:  (28 February, 1 March)
    WHERE strftime('%Y', sent) = '2025'       (2024-12-31 23:59:59, 2025-01-01 00:00:00), and the same a year later

The engine says what a test gives for a value, so the bound may be any expression. The search narrows each gap.
"""

import itertools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

from bird_interact.core.twin import Cell
from bird_interact.profiling.domains import Domain
from bird_interact.profiling.scales import Scale

Edge = tuple[int, int]  # two places on a scale
Truths = dict[Cell, dict[int, bool]]  # for a value, what each test gives

_ROUNDS, _PARTS = 8, 24
_MOST_EDGES = 4  # a test of the weekday or the hour has no end of them
_REAL_VALUES = 12
_NEAR_DAYS = (0, 1, 7, 30, 31, 90, 365, 3650, 36500)
_DENSE_DAYS = (*range(-35, 9), *range(-400, 400, 14), *range(-7300, 0, 300))


@dataclass
class EdgeSearch:
    domain: Domain
    scale: Scale
    ask: Callable[[list[Cell]], Awaitable[Truths | None]]  # None if the engine refuses one of the values
    reads_the_clock: bool

    async def edges(self, constants: Sequence[str], real: Sequence[Cell], is_ordering: bool) -> dict[int, list[Edge]]:
        """By test. `real` are values that pass one. Only an ordering is sure to show itself between far values."""
        seen = self._places(self.domain.seen)
        near = {*seen[:: 1 + len(seen) // _REAL_VALUES], seen[-1], *self._places(real)}
        named = [place for constant in constants for place in self.scale.named_by(constant)]
        known: dict[int, dict[int, bool]] = {}
        tried: set[int] = set()

        async def learn(places: Iterable[int]) -> bool:
            new = sorted({self._steady(place) for place in places} - tried)
            cells = list(map(self.scale.value, new))
            if not (truths := new and await self.ask(cells)):
                return False
            tried.update(new)
            for cell in truths.keys() & cells:
                for test, truth in truths[cell].items():
                    known.setdefault(test, {})[self.scale.place(cell) or 0] = truth
            return True

        if self.domain.is_fixed:
            await learn(seen)
        else:
            if not await learn(near | self._far(seen, named, is_ordering)):
                await learn(near)
            for _ in range(_ROUNDS):
                gaps = [gap for truths in known.values() for gap in _gaps(truths)]
                if not await learn(place for gap in gaps for place in self._inside(*gap)):
                    break
        return {test: _gaps(truths) for test, truths in known.items()}

    def _places(self, cells: Iterable[Cell]) -> list[int]:
        return sorted({place for place in map(self.scale.place, cells) if place is not None})

    def _steady(self, place: int) -> int:
        """An edge that moves with the clock is on the same side of a day's first and last moment all day long."""
        within = place % self.scale.day
        return place - within if self.reads_the_clock and within != self.scale.day - 1 else place

    def _far(self, seen: list[int], named: list[int], is_ordering: bool) -> set[int]:
        day, span = self.scale.day, seen[-1] - seen[0] + 1
        if self.domain.shape != "day":
            span = span if day == 1 else 365 * day
            far = {seen[-1] + span, seen[-1] + 10 * span, seen[0] - span, seen[0] - 10 * span, 0, 1}
            far |= {place + step for place in named for step in (-1, 0, 1)}
            return {place for place in far if place >= 0 or min([*seen, *named]) < 0}
        days = [sign * count for count in _NEAR_DAYS for sign in (-1, 1)] if is_ordering else _DENSE_DAYS
        starts = [place - place % day for place in named[:4] or seen[-1:]]
        hours = [] if is_ordering and named else [starts[0] + day * hour // 24 for hour in range(24)]
        return {*named, *hours, *(start + count * day for start in starts for count in days)}

    def _inside(self, low: int, high: int) -> set[int]:
        """Whole days first, as most edges lie at midnight."""
        day = self.scale.day
        places = {low + 1, high - 1} | {low + (high - low) * part // _PARTS for part in range(_PARTS)}
        midnights = {place - place % day for place in places if place - place % day > low}
        return midnights | {high - 1} if midnights else places


def _gaps(truths: dict[int, bool]) -> list[Edge]:
    gaps = [(low, high) for low, high in itertools.pairwise(sorted(truths)) if truths[low] != truths[high]]
    return sorted(gaps, key=lambda gap: gap[1] - gap[0])[:_MOST_EDGES]


def open_day(edge: Edge, scale: Scale, reads_the_clock: bool) -> range:
    """The places that `<= '2024-03-31'` leaves out of its last day. Whoever wrote it may well have meant them."""
    low, high = edge
    is_just_after_midnight = low % scale.day == 0 and (high == low + 1 or reads_the_clock) and high - low < scale.day
    return range(low + 1, low + scale.day) if is_just_after_midnight else range(0)
