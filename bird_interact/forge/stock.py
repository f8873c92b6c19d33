"""A database as the forge knows it: its entities, their terms, and the values that expressions take on its rows."""

import bisect
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from bird_interact.core.dialect import Dialect
from bird_interact.core.results import Row
from bird_interact.forge import expressions as e
from bird_interact.forge.plans import NoPlanError, Query
from bird_interact.forge.profile import Entity

LONGEST_RESULT = 600
_MOST_ROWS = 5_000  # that are looked at
_MOST_CUTS = 60
_NOISE = 1e-6


@dataclass
class Stock:
    entities: list[Entity]
    dialect: Dialect
    table_names: frozenset[str]
    column_names: frozenset[str]
    run: Callable[[Query], Awaitable[list[Row]]]  # raises NoPlanError if the query fails
    terms: dict[e.Subject, list[e.Term]] = field(default_factory=dict)
    own_definitions: dict[str, str] = field(default_factory=dict)  # of a team's terms, by id
    _tests: dict[e.Subject, list[e.Expression]] = field(default_factory=dict)
    _of_columns: dict[tuple[e.Subject, e.Expression], list[float]] = field(default_factory=dict)

    def entity(self, subject: e.Subject) -> Entity:
        return next(entity for entity in self.entities if entity.subject == subject)

    async def rows(self, query: Query) -> list[Row]:
        return await self.run(replace(query, limit=query.limit or _MOST_ROWS))

    async def count(self, subject: e.Subject, filters: Sequence[e.Expression]) -> int:
        [(count,)] = await self.run(Query(subject, (e.Figure("count"),), tuple(filters)))
        return int(str(count))

    async def values(
        self, subject: e.Subject, value: e.Expression, filters: Sequence[e.Expression] = ()
    ) -> list[float]:
        """Sorted. Raises `NoPlanError` if a row has none, as words seldom say what then becomes of it."""
        if not filters and (subject, value) in self._of_columns:
            return self._of_columns[subject, value]
        rows = await self.rows(Query(subject, (value,), tuple(filters)))
        if len(found := numbers_in(rows, 0)) < len(rows):
            raise NoPlanError
        if len(rows) == _MOST_ROWS:  # a later row may hold a zero to divide by
            lacking = e.Figure("count", condition=e.Function("is_missing", value))
            [ends] = await self.run(
                Query(subject, (e.Figure("min", value), e.Figure("max", value), lacking), tuple(filters))
            )
            if ends[2]:
                raise NoPlanError
            found = [*numbers_in([ends], 0), *found[1:-1], *numbers_in([ends], 1)]
        if not filters and (isinstance(value, e.Column | e.Rollup) or value in self.terms.get(subject, ())):
            self._of_columns[subject, value] = found
        return found

    async def tests(self, subject: e.Subject) -> list[e.Expression]:
        """For the texts of categories that neither few rows have, nor nearly all."""
        if subject not in self._tests:
            entity, found = self.entity(subject), list[e.Expression]()
            for column, texts in entity.categories.items():
                counts = await self.rows(Query(subject, (column, e.Figure("count")), groups=1))
                shares = {str(text): int(str(count)) / entity.count for text, count in counts}
                found += [e.OneOf(column, (text,)) for text in texts if 0.1 <= shares.get(text, 0) <= 0.8]
            self._tests[subject] = found
        return self._tests[subject]


def numbers_in(rows: Sequence[Row], position: int) -> list[float]:
    cells = [row[position] for row in rows if row[position] is not None]
    if not cells or not set(map(type, cells)) <= {int, float, Decimal} or not all(map(math.isfinite, cells)):
        raise NoPlanError
    return sorted(map(float, cells))


def rounded(value: float, figures: int = 1) -> Decimal:
    """To so many significant figures."""
    return Decimal(f"{value:.{figures - 1}e}")


def cuts(values: list[float], low: float, high: float) -> list[Decimal]:
    """Round numbers between two quantiles, each of which parts the sorted values in another place.

    None is on a value, unless all are whole: two right ways to compute a fraction may fall on different sides.
    """
    start, end = (values[min(int(share * len(values)), len(values) - 1)] for share in (low, high))
    if start == end:
        return []
    are_whole = all(value.is_integer() for value in values)
    power = Decimal(10) ** math.floor(math.log10((end - start) / _MOST_CUTS))
    step = next(power * times for times in (1, 2, 5, 10) if float(power * times) * _MOST_CUTS >= end - start)
    step = max(step, Decimal(1) if are_whole else Decimal("0.0001"))
    by_place: dict[int, Decimal] = {}
    for count in range(math.ceil(start / float(step)), math.floor(end / float(step)) + 1):
        cut, margin = count * step, _NOISE * max(abs(start), abs(end))
        place = bisect.bisect_left(values, float(cut) - margin)
        is_on_a_value = place < bisect.bisect_right(values, float(cut) + margin)
        if cut and values[0] < cut < values[-1] and (are_whole or not is_on_a_value):
            by_place.setdefault(place, cut)
    return list(by_place.values())
