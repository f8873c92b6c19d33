"""Follow-ups that build on phase 1."""

from dataclasses import dataclass, replace

from bird_interact.forge import plans as p
from bird_interact.forge.choices import Chooser, NoPlanError
from bird_interact.forge.ordering import settled
from bird_interact.forge.wording import remarks

_COUNT = p.Figure("count")


@dataclass(frozen=True)
class FollowUp:
    plan: p.Query
    request: str


async def _narrowed(plan: p.Listing | p.Summary | p.Leaders, choose: Chooser, may_be_vague: bool) -> FollowUp:
    condition = await (
        choose.vague_filter() if may_be_vague and choose.chance.random() < 0.4 else choose.clear_filter()
    )
    opening = choose.chance.choice(
        ("Now the same, but only for the", "Thanks. Do that again, counting only the", "And if we also limit it to the")
    )
    narrowed = replace(plan, filters=(*plan.filters, condition))
    if await settled(narrowed, choose.stock) != narrowed:  # it would need a rule for ties that nobody has stated
        raise NoPlanError
    voice, ending = choose.voice, "?" if opening.startswith("And") else "."
    return FollowUp(narrowed, f"{opening} {voice.those([condition])}{ending}{remarks(condition, voice)}")


def _summed_up(filters: tuple[p.Condition, ...], choose: Chooser, those: str) -> FollowUp:
    figure, voice = choose.figure(), choose.voice
    if choose.unused(list(choose.entity.categories)) and choose.chance.random() < 0.6:
        plan = p.Summary(choose.subject, filters, (choose.category(),), (figure,))
        opening = f"Now break {those} down by {voice.value(plan.groups[0])}."
        columns = voice.columns(plan.groups + plan.figures)
        return FollowUp(plan, f"{opening} Show {columns}, {voice.skipping}.{remarks(figure, voice)}")
    plan = p.Summary(choose.subject, filters, (), (figure,))
    if figure == _COUNT:
        return FollowUp(plan, f"And how many of {those} are there?")
    return FollowUp(plan, f"Across {those}, what is the {voice.value(figure)}?{remarks(figure, voice)}")


def _widened(plan: p.Listing | p.Summary, choose: Chooser) -> FollowUp:
    if isinstance(plan, p.Summary):
        added: p.Value = choose.figure()
        if added in plan.figures:
            raise NoPlanError
    else:
        added = choose.pick([*choose.entity.details, *choose.entity.measures])
    wider = p.widened(plan, added)
    opening = choose.chance.choice(("Good. Add", "Same again, but add", "Could you also add"))
    voice, ending = choose.voice, "?" if opening.startswith("Could") else "."
    return FollowUp(wider, f"{opening} the {voice.value(added)} as a last column{ending}{remarks(added, voice)}")


def _after_a_write(plan: p.Update | p.Delete | p.NewColumn, choose: Chooser) -> FollowUp:
    subject, voice = plan.subject, choose.voice
    if isinstance(plan, p.Delete):
        return _summed_up((), choose, f"the {subject.plural} that are left")
    if isinstance(plan, p.Update):
        changed = plan.target
    else:
        changed = p.Field(plan.name, plan.name, is_number=not isinstance(p.meant(plan.value), p.Tiers))
    if changed.is_number:
        after = p.Summary(subject, (), (choose.category(),), (p.Figure("avg", changed),))
    else:
        after = p.Summary(subject, (), (changed,), (_COUNT,))
    opening = f"With that done, group all {subject.plural} by {voice.value(after.groups[0])}."
    return FollowUp(after, f"{opening} Show {voice.columns(after.groups + after.figures)}, {voice.skipping}.")


async def follow_up(plan: p.Plan, choose: Chooser, may_be_vague: bool) -> FollowUp:
    roll = choose.chance.random()
    if not choose.unused([*choose.entity.measures, *choose.entity.categories]):  # a narrow table
        choose.used.clear()
    if isinstance(plan, p.Update | p.Delete | p.NewColumn):
        return _after_a_write(plan, choose)
    if isinstance(plan, p.View):
        rows = p.Subject(plan.name, "row", "rows")
        return FollowUp(p.Summary(rows, (), (), (_COUNT,)), f"How many rows does {plan.name} have?")
    if isinstance(plan, p.Overlap):
        if plan.operator == "INTERSECT":
            return FollowUp(
                replace(plan, operator="EXCEPT"),
                "And which turn up among the first of those two sets, but never among the second?",
            )
        return FollowUp(replace(plan, operator="INTERSECT"), "And which turn up among both of those two sets?")
    if isinstance(plan, p.Leaders) or roll < 0.35:
        return await _narrowed(plan, choose, may_be_vague)
    if isinstance(plan, p.Listing) and plan.filters and not plan.top and roll < 0.75:
        return _summed_up(plan.filters, choose, f"those {plan.subject.plural}")
    return _widened(plan, choose)
