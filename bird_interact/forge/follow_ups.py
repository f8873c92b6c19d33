"""What is asked for next, and in which words: the benchmark's five kinds of follow-up."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from bird_interact.forge import expressions as e
from bird_interact.forge import plans as p
from bird_interact.forge.choices import Chooser
from bird_interact.forge.endings import ended, without_ties
from bird_interact.forge.levels import FollowUpKind, difficulty
from bird_interact.forge.planner import change_of, conditional_figure, free_name, named_numbers
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.stock import cuts, numbers_in
from bird_interact.forge.wording import Wording

_OVER_A_RESULT: dict[e.Aggregate, str] = {"avg": "average", "max": "highest value", "min": "lowest value"}


@dataclass(frozen=True)
class FollowUp:
    plan: p.Plan
    sentences: list[str]


def with_first_stage(query: p.Query, change: Callable[[p.Query], p.Query]) -> p.Query:
    return (
        replace(query, source=with_first_stage(query.source, change))
        if isinstance(query.source, p.Query)
        else change(query)
    )


async def _narrowed(query: p.Query, choose: Chooser) -> tuple[p.Query, e.Expression]:
    condition = await choose.add_filter(is_vague=choose.roll(choose.level.vague / 2))
    narrower = with_first_stage(query, lambda stage: replace(stage, filters=(*stage.filters, condition)))
    if not await choose.stock.rows(narrower):
        raise NoPlanError
    return narrower, condition


async def _is_settled(query: p.Query, choose: Chooser) -> bool:
    """Whether phase 1's order leaves no rows tied here."""
    return await without_ties(query, choose.stock) == query


async def constraint_change(plan: p.Plan, choose: Chooser, wording: Wording) -> FollowUp:
    if not isinstance(plan, p.Query):
        raise NoPlanError
    narrower, condition = await _narrowed(plan, choose)
    if not await _is_settled(narrower, choose):
        raise NoPlanError
    return FollowUp(narrower, [wording.say("narrow", plural=choose.subject.plural, clause=wording.clause(condition))])


async def further_output(query: p.Query, choose: Chooser) -> e.Expression:
    entity, is_summary = choose.entity, any(map(e.is_figure, query.first_stage.outputs))
    way = choose.chance.choice(("term", "column", "other"))
    if way == "term" and choose.level.terms:
        term = await choose.term("number" if is_summary else choose.chance.choice(("number", "text")), is_main=False)
        value = choose.figure_of(term) if is_summary else term
    elif is_summary:
        value = await conditional_figure(choose) if way == "other" and choose.level.terms else choose.figure()
    else:
        value = choose.column([*entity.details, *entity.categories] if way == "other" else entity.measures)
    if e.type_of(value) == "number":
        value = await choose.reworked(value)
    if e.resolved(value) in e.resolved(query.first_stage.outputs):
        raise NoPlanError
    return value


def widened(query: p.Query, value: e.Expression) -> tuple[p.Query, e.Expression]:
    """With `value` as a last output of every stage, and as the last stage has it."""
    if isinstance(query.source, p.Query):
        source, inner = widened(query.source, value)
        query, value = replace(query, source=source), e.Earlier(inner)
    return replace(query, outputs=(*query.outputs, value)), value


async def attribute_change(plan: p.Plan, choose: Chooser, wording: Wording) -> FollowUp:
    if not isinstance(plan, p.Query):
        raise NoPlanError
    value, order = await further_output(plan, choose), e.meant(plan.order)
    spare = [old for old in plan.outputs[plan.groups or 1 :] if not (order and old == order.key)]
    spare = [old for old in spare if not e.is_wordy(old)]
    if isinstance(plan.source, e.Subject) and spare and choose.roll(difficulty().chances.either):
        old = choose.chance.choice(spare)
        swapped = replace(plan, outputs=tuple(value if output == old else output for output in plan.outputs))
        return FollowUp(swapped, [wording.say("swap_output", x=wording.noun(value), old=wording.noun(old))])
    return FollowUp(widened(plan, value)[0], [wording.say("add_output", x=wording.noun(value))])


async def _overview(choose: Chooser, wording: Wording, shown: e.Expression | None, lead: str) -> FollowUp:
    """A small summary of a whole table. It cannot be tried on the data where `shown` is what a write has made."""
    is_a_group = shown is not None and e.type_of(shown) == "text"
    if shown and is_a_group:
        groups = [shown]
    else:
        groups = [choose.column(list(choose.entity.categories))] if choose.entity.categories else []
    figure = choose.figure_of(shown) if shown and not is_a_group else await choose.reworked(choose.figure())
    query = p.Query(choose.subject, (*groups, e.Figure("count"), figure), groups=len(groups))
    if lead == "pivot":
        query = await ended(choose, query)
    return FollowUp(query, [wording.say(lead), *wording.query(query)])


async def topic_pivot(plan: p.Plan, choose: Chooser, wording: Wording) -> FollowUp:
    if isinstance(plan, p.Update | p.Delete):
        raise NoPlanError
    richest = sorted(choose.stock.entities, key=lambda entity: -entity.richness)[:3]
    other = choose.afresh(choose.chance.choice([entity for entity in richest if entity.richness >= 1] or richest))
    term = await other.term("number", is_main=False) if other.roll(other.level.staged) else None
    return await _overview(other, wording, term, "pivot")


def _figures_over(query: p.Query, choose: Chooser, wording: Wording) -> tuple[tuple[e.Expression, ...], str]:
    numbers = [value for value in named_numbers(query) if not isinstance(value, e.Window)]
    if not numbers or not (query.first_stage.groups or not any(map(e.is_figure, query.outputs))):
        raise NoPlanError
    value = choose.chance.choice([*numbers, numbers[-1]])
    function = choose.chance.choice(("avg", *_OVER_A_RESULT))
    words = f'{_OVER_A_RESULT[function]} of the "{wording.noun(value)}" column'
    return (e.Figure("count"), e.Figure(function, e.Earlier(value))), f"the {wording.say('rows')} and the {words}"


def _with_only(query: p.Query, *wanted: e.Expression) -> p.Query:
    """Without the outputs that neither are wanted nor decide its rows."""
    order = e.meant(query.order)
    needed = [*query.outputs[: query.groups], *wanted, *((order.key, *order.ties_by) if order else ())]
    query = replace(query, outputs=tuple(value for value in query.outputs if value in needed))
    if not isinstance(query.source, p.Query):
        return query
    read = [value.value for value in e.found_in((query.outputs, query.filters), e.Earlier)]
    return replace(query, source=_with_only(query.source, *read))


async def result_based(plan: p.Plan, choose: Chooser, wording: Wording) -> FollowUp:
    """After a write, it asks about what that left."""
    match plan:
        case p.Query():
            figures, columns = _figures_over(plan, choose, wording)
            source = replace(plan, places=None, order=plan.order if plan.limit else None)
            source = _with_only(source, e.found_in(figures, e.Earlier)[-1].value)
            sentences = [
                wording.say("of_result", columns=columns),
                *([wording.say("unrounded")] if plan.places else []),
            ]
            return FollowUp(p.Query(source, figures), sentences)
        case p.Stored():
            figures, columns = _figures_over(plan.query, choose, wording)
            return FollowUp(p.Query(plan, figures), [wording.say("of_stored", name=plan.name, columns=columns)])
        case p.Guard():
            query = p.Query(plan.subject, (e.Figure("count"), choose.afresh(choose.entity).figure()), plan.filters)
            return FollowUp(query, wording.query(query))
    shown: e.Expression | None = None
    if isinstance(plan, p.Update):
        shown = plan.target
    elif isinstance(plan, p.NewColumn):
        shown = e.Column(plan.name, plan.name, e.type_of(plan.value), is_fractional=e.type_of(plan.value) == "number")
    elif isinstance(plan, p.NewFunction):
        shown = plan.value
    return await _overview(choose.afresh(choose.entity), wording, shown, "after")


async def state_change(plan: p.Plan, choose: Chooser, wording: Wording) -> FollowUp:
    later: p.Plan
    match plan:
        case p.Query() if not plan.places and not plan.limit:
            later = p.Stored(
                free_name(choose, "summary" if plan.first_stage.groups else "list"), "view", replace(plan, order=None)
            )
            change = wording.say("save", name=later.name)
        case p.Stored(kind="view"):
            narrower, condition = await _narrowed(plan.query, choose)
            later = replace(plan, query=narrower, replaces=True)
            change = wording.say(
                "redefine", name=plan.name, plural=choose.subject.plural, clause=wording.clause(condition)
            )
        case p.Stored():
            position = plan.query.outputs.index(choose.chance.choice(named_numbers(plan.query)))
            if not (found := cuts(numbers_in(await choose.stock.rows(plan.query), position), 0.25, 0.6)):
                raise NoPlanError
            condition = e.Comparison(
                e.Earlier(plan.query.outputs[position]), "<", e.Constant(choose.chance.choice(found))
            )
            later, change = (
                p.Delete(plan, None, (condition,)),
                wording.say("prune", name=plan.name, clause=wording.clause(condition)),
            )
        case p.Guard():
            later = replace(plan, name=free_name(choose, "update_trigger"), event="UPDATE")
            change = wording.say("guard_too", name=later.name)
        case p.Update():
            other = choose.afresh(choose.entity)
            condition = await other.add_filter(is_vague=other.roll(other.level.vague / 2))
            later = replace(plan, filters=(condition,), change=await change_of(other, plan.target))
            return FollowUp(later, wording.plan(later))
        case _:
            raise NoPlanError
    return FollowUp(later, [wording.change(change)])


FOLLOW_UPS: dict[FollowUpKind, Callable[[p.Plan, Chooser, Wording], Awaitable[FollowUp]]] = {
    "constraint_change": constraint_change, "attribute_change": attribute_change, "topic_pivot": topic_pivot,
    "result_based": result_based, "state_change": state_change,
}  # fmt: skip
