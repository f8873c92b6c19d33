"""The business terms that every task of a database can look up. Most are irrelevant to any one task."""

import contextlib
from random import Random
from typing import Any

from bird_interact.forge import plans as p
from bird_interact.forge.choices import HIDDEN_SCORES, Chooser, NoPlanError, Stock

_MOST_TABLES = 6
_SCORES = ("Load", "Reach", "Heft", "Yield", "Density", "Momentum", "Balance", "Depth")
_LABELS = ("Premium", "Core", "Notable", "Legacy", "Select", "Marginal", "Classic", "Prime")


async def _terms(choose: Chooser) -> list[p.Term[Any]]:
    chance, noun = choose.chance, choose.subject.noun.title()
    scores, labels = chance.sample(_SCORES, 2), chance.sample(_LABELS, 2)
    terms: list[p.Term[Any]] = []
    with contextlib.suppress(NoPlanError):
        terms.append(p.Term(f"{noun} {scores[0]} Score", chance.choice(await choose.formulas())))
        # Through a term that each task hides, and means in its own way.
        terms.append(p.Term(f"Standout {noun}", p.AboveAverage(p.Term(HIDDEN_SCORES[0], None))))
        terms.append(p.Term(f"{labels[0]} {noun}", chance.choice(await choose.comparisons(terms[0], is_high=True))))
    choose.used.clear()
    with contextlib.suppress(NoPlanError):
        below = choose.pick(choose.entity.positive)
        ratio = p.Ratio(choose.measure(), below)
        if (values := await choose.values(ratio)) and abs(values[len(values) // 2]) >= 1 / 2:
            terms.append(p.Term(f"{noun} {scores[1]} Ratio", ratio))
    choose.used.clear()
    with contextlib.suppress(NoPlanError):
        edge = p.meant(await choose.vague_filter())
        terms.append(p.Term(f"{labels[1]} {noun}", p.Joined(chance.choice(("and", "or")), edge, choose.one_of())))
    return terms


async def invent_terms(stock: Stock, chance: Random, taken: set[str]) -> None:
    """`taken` are the names, in lower case, that the knowledge base has already."""
    richest = sorted(stock.entities, key=lambda entity: -len(entity.measures) - len(entity.dates))
    for entity in richest[:_MOST_TABLES]:
        terms = await _terms(Chooser(stock, entity, chance))
        if taken.isdisjoint(term.name.lower() for term in terms):
            stock.terms[entity.subject] = terms
            taken |= {term.name.lower() for term in terms}
