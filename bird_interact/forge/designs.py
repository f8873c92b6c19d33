"""Drawing a whole task: its plan, its follow-up, and the words for both."""

import contextlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from bird_interact.forge import expressions as e
from bird_interact.forge import plans as p
from bird_interact.forge.choices import FEWEST_READINGS, Chooser, readings
from bird_interact.forge.definitions import definition
from bird_interact.forge.follow_ups import FOLLOW_UPS
from bird_interact.forge.levels import Kind, Level, difficulty
from bird_interact.forge.phrases import Phrases
from bird_interact.forge.planner import KINDS
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.profile import Entity
from bird_interact.forge.sql_writing import statements
from bird_interact.forge.stock import Stock
from bird_interact.forge.wording import Habits, Wording

T = TypeVar("T")
_FOLLOW_UP_TRIES = 12


@dataclass(frozen=True)
class PhaseDesign:
    kind: str
    plan: p.Plan
    request: str
    answers: dict[e.Doubt, str]  # to the doubts that are new in this phase
    columns: str = ""  # the answer to a question on them


@dataclass(frozen=True)
class Design:
    level: Level
    first: PhaseDesign
    follow_up: PhaseDesign
    clear_request: str
    facts: tuple[str, ...] = ()  # the phrases that a rewording must keep, in their order


def weighted(chance: Random, weights: Mapping[T, float]) -> T:
    if not any(weights.values()):
        raise NoPlanError
    return chance.choices(list(weights), list(weights.values()))[0]


def chooser(stock: Stock, level: Level, kind: Kind, chance: Random, is_test: bool) -> Chooser:
    def weight(entity: Entity) -> float:
        is_fit = bool(entity.unmatched) or kind != "unmatched"
        return is_fit * entity.richness * (5 if stock.terms.get(entity.subject) else 1)

    entity = stock.entities[weighted(chance, dict(enumerate(map(weight, stock.entities))))]
    return Chooser(stock, entity, level, Phrases(chance, is_test), chance)


async def draw_design(choose: Chooser, kind: Kind, may_write: bool) -> Design:
    plan = await KINDS[kind](choose)
    if readings(e.found_in(plan, e.Doubt)) < FEWEST_READINGS:
        raise NoPlanError
    await _check_its_branches(plan, choose.stock)
    return await completed(plan, kind, choose, may_write)


async def _check_its_branches(plan: p.Plan, stock: Stock) -> None:
    """Some row that it keeps must take each branch of what it shows. Or a part of a definition would not matter."""
    query = plan.query if isinstance(plan, p.Stored) else plan
    if not (isinstance(query, p.Query) and (stage := query.first_stage).filters):
        return
    bodies = tuple(idiom.body for idiom in e.found_in(stage.outputs, e.Idiom) if not e.is_figure(idiom))
    forks = [[test for test, _ in cases.branches] for cases in e.found_in(bodies, e.Cases)]
    forks += [
        [e.Comparison(cap.argument, ">", cap.other)]
        for cap in e.found_in(bodies, e.Function)
        if cap.name in ("least", "greatest") and cap.other
    ]
    taken = [e.Cases(tuple((test, e.number(at)) for at, test in enumerate(tests, 1)), e.number(0)) for tests in forks]
    if figures := tuple(e.Figure("distinct", each) for each in taken):
        [counts] = await stock.run(p.Query(stage.source, figures, stage.filters, is_staged=True))
        if list(counts) != [len(tests) + 1 for tests in forks]:
            raise NoPlanError


async def completed(plan: p.Plan, kind: str, choose: Chooser, may_write: bool) -> Design:
    """With its words and its follow-up."""
    assert not isinstance(plan, p.Saved)
    phrases = choose.phrases
    wording = Wording(phrases, is_vague=True, habits=Habits.drawn(choose.chance))
    opening = phrases.say("opening", plural=choose.subject.plural) if choose.level.number > 1 else ""
    request, facts = " ".join([opening, *wording.plan(plan)]).strip(), tuple(wording.facts)
    first = _phase(kind, plan, request, wording, choose.stock, [])
    clear = " ".join(Wording(phrases, is_vague=False).plan(plan))
    weights = {name: weight for name, weight in difficulty().follow_ups.items() if may_write or name != "state_change"}
    for _ in range(_FOLLOW_UP_TRIES):
        with contextlib.suppress(NoPlanError):
            wording.subject, filters = choose.subject, list(choose.filters)
            try:
                later = await FOLLOW_UPS[name := weighted(choose.chance, weights)](plan, choose, wording)
            finally:
                choose.filters = filters
            if name == "topic_pivot" or (name == "result_based" and not isinstance(plan, p.Query)):
                _check_its_split(later.plan, choose)
            await _check_its_branches(later.plan, choose.stock)
            request = " ".join([phrases.say("next"), *later.sentences])
            second = _phase(name, later.plan, request, wording, choose.stock, list(first.answers))
            return Design(choose.level, first, second, clear, facts)
    raise NoPlanError


def _check_its_split(plan: p.Plan, choose: Chooser) -> None:
    """A follow-up that stands by itself may recur in other tasks. Half of all such belong to each split."""
    if zlib.crc32(ascii(statements(plan, choose.stock.dialect)).encode()) % 2 != choose.phrases.is_test:
        raise NoPlanError


def _phase(
    kind: str, plan: p.Plan, request: str, wording: Wording, stock: Stock, earlier: list[e.Doubt]
) -> PhaseDesign:
    assert not isinstance(plan, p.Saved)
    doubts = e.found_in(plan, e.Doubt)
    if len({doubt.term.lower() for doubt in doubts}) < len(doubts):
        raise NoPlanError
    hidden = [doubt for doubt in doubts if doubt.kind == "knowledge"]
    if earlier and not set(hidden) <= set(earlier):  # only phase 1 can hide an entry
        raise NoPlanError
    definitions = {
        doubt.term: stock.own_definitions.get(doubt.meant.id) or definition(doubt.meant, plan.subject, wording.phrases)
        for doubt in hidden
    }
    answers = {doubt: wording.answer(doubt, definitions) for doubt in doubts if doubt not in earlier}
    query = plan.query if isinstance(plan, p.Stored) else plan
    is_told = isinstance(query, p.Query) and not e.found_in(tuple(filter(e.is_figure, query.outputs)), e.Earlier)
    columns = (
        wording.say("columns", columns=wording.columns(query.outputs)) if is_told and isinstance(query, p.Query) else ""
    )
    return PhaseDesign(kind, plan, request, answers, columns)
