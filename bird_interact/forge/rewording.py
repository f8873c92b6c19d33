"""A model's part in forging. It chooses among typed parts and rewords requests; it never writes SQL."""

import contextlib
import re
from dataclasses import replace
from random import Random
from typing import Any

from bird_interact.core.errors import ModelStoppedError
from bird_interact.core.settings import ModelSettings
from bird_interact.engines.registry import BENCHMARK_ENGINE
from bird_interact.forge import plans as p
from bird_interact.forge import wording
from bird_interact.forge.choices import Chooser, NoPlanError, Stock
from bird_interact.forge.follow_ups import follow_up
from bird_interact.forge.ordering import settled
from bird_interact.forge.planner import Design
from bird_interact.prompts import Prompts
from bird_interact.users.leaks import numbers, shows_sql

_OFFERS = 6
# Words that carry a fact. A rewording must have each as often as the original.
_BEARING = re.compile(
    r"\b(at least|at most|above|below|before|on or after|no|not|never|only|or|both|highest|lowest|ascending|descending|"
    r"average|overall|combined|percentage|different|skipping|ties?|once|delete|remove|raise|set|view|column)\b",
    re.IGNORECASE,
)


def keeps_the_facts(original: str, reworded: str, plan: p.Plan) -> bool:
    """Every term, column, value, number and bearing word is still there, the outputs in order, and none is new."""
    voice, text = wording.Voice(wording.subject_of(plan), is_vague=True), reworded.lower()
    names = [part.words for part in p.parts(plan) if isinstance(part, p.Field)]
    names += [*p.term_names(plan), voice.subject.noun[:-1], getattr(plan, "name", "")]
    clauses = [voice.condition(part) for part in p.parts(plan) if isinstance(part, p.Compare | p.Dated | p.OneOf)]
    names += [clause.removeprefix("whose ") for clause in clauses]  # so that each number stays with its column
    in_order = ".*".join(re.escape(voice.value(value).lower()) for value in wording.outputs_of(plan))

    def facts(words: str) -> tuple[object, ...]:
        bearing = sorted(word.lower() for word in _BEARING.findall(words))
        return (
            bearing,
            numbers(words),
            set(re.findall(r'"([^"]*)"', words)),
            [name.lower() in words.lower() for name in names],
        )

    is_in_order = re.search(in_order, text, re.DOTALL) or not re.search(in_order, original.lower(), re.DOTALL)
    is_prose = len(reworded) <= 2 * len(original) and not shows_sql(reworded, "", BENCHMARK_ENGINE.dialect)
    return bool(is_in_order) and is_prose and facts(original) == facts(reworded)


class Editor:
    def __init__(self, settings: ModelSettings, prompts: Prompts) -> None:
        from bird_interact.llm.client import OpenAIModel

        self._model, self._prompts = OpenAIModel(settings), prompts

    async def close(self) -> None:
        await self._model.close()

    async def _ask(self, prompt: str, **values: object) -> str:
        try:
            return (
                await self._model.complete([{"role": "user", "content": self._prompts.render(prompt, **values)}])
            ).text
        except ModelStoppedError:
            return ""

    async def reworded(self, design: Design, request: str) -> str | None:
        text = " ".join((await self._ask("forge/reword", request=request)).split())
        return text if text != request and keeps_the_facts(request, text, design.plan) else None

    async def enriched(self, design: Design, stock: Stock, chance: Random) -> Design | None:
        """The plan with the further filters and outputs that the model finds worth asking for."""
        plan = design.plan
        if not isinstance(plan, p.Listing | p.Summary) or not (entity := stock.entity(plan.subject)):
            return None
        choose = Chooser(stock, entity, chance)
        choose.used += p.parts((plan, design.follow_up.plan))
        offers: list[tuple[str, Any]] = []
        for number in range(2 * _OFFERS):
            with contextlib.suppress(NoPlanError):
                if number % 2:
                    value = (
                        choose.figure()
                        if isinstance(plan, p.Summary)
                        else choose.pick([*entity.details, *entity.measures])
                    )
                    offers.append((f"also show the {choose.voice.value(value)}", value))
                else:
                    condition = await choose.clear_filter()
                    offers.append((f"only {choose.voice.those([condition])}", condition))
        request = wording.request(plan, True, 0)
        reply = await self._ask(
            "forge/enrich", request=request, offers="\n".join(f"{at}. {text}" for at, (text, _) in enumerate(offers, 1))
        )
        found = re.search(r"\[ *\d{1,2}( *, *\d{1,2}){0,2} *\]", reply)
        chosen = [int(number) for number in re.findall(r"\d+", found[0])] if found else []
        taken = [part for at, (_, part) in enumerate(offers, 1) if at in chosen]
        for part in taken:
            is_filter = isinstance(part, p.PlainCondition)
            plan = replace(plan, filters=(*plan.filters, part)) if is_filter else p.widened(plan, part)
        try:
            choose.used[:] = p.parts(plan)
            plan = await settled(plan, stock)
            return replace(design, plan=plan, follow_up=await follow_up(plan, choose, False)) if taken else None
        except NoPlanError:
            return None
