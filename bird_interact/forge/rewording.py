"""A model's part in forging. It chooses among typed parts and rewords requests; it never writes SQL."""

import contextlib
import re
from dataclasses import replace

from bird_interact.core.errors import ModelStoppedError
from bird_interact.core.settings import ModelSettings
from bird_interact.engines.registry import BENCHMARK_ENGINE
from bird_interact.forge import expressions as e
from bird_interact.forge.choices import Chooser
from bird_interact.forge.designs import Design, completed
from bird_interact.forge.follow_ups import further_output, widened, with_first_stage
from bird_interact.forge.plans import NoPlanError, Query
from bird_interact.forge.wording import Wording
from bird_interact.prompts import Prompts
from bird_interact.users.leaks import numbers, shows_sql

_OFFERS = 6
# Words that carry a fact. A rewording must have each as often as the original.
_BEARING = re.compile(
    r"\b(at least|at most|above|below|before|on or after|no|not|never|only|or|both|highest|lowest|ascending|descending|"
    r"average|overall|combined|percentage|different|skipping|ties?|once|delete|remove|raise|set|view|column)\b",
    re.IGNORECASE,
)


def keeps_the_facts(original: str, reworded: str, phrases: tuple[str, ...]) -> bool:
    """Its `phrases` are still there and in order, as is every value, number and bearing word; none is new."""

    def facts(words: str) -> tuple[object, ...]:
        bearing = sorted(word.lower() for word in _BEARING.findall(words))
        names = re.findall(r'"[^"]*"|\w+_\w+', words)
        return bearing, numbers(words), set(names), [phrase.lower() in words.lower() for phrase in phrases]

    in_order = re.compile(
        ".*".join(re.escape(phrase) for phrase in phrases if phrase in original), re.DOTALL | re.IGNORECASE
    )
    is_prose = len(reworded) <= 2 * len(original) and not shows_sql(reworded, "", BENCHMARK_ENGINE.dialect)
    is_in_order = is_prose and (in_order.search(reworded) or not in_order.search(original))
    return bool(is_in_order) and facts(original) == facts(reworded)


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

    async def reworded(self, design: Design) -> Design | None:
        request = design.first.request
        text = " ".join((await self._ask("forge/reword", request=request)).split())
        terms = tuple(doubt.term.partition(" (")[0] for doubt in design.first.answers)
        is_kept = text != request and all(keeps_the_facts(request, text, some) for some in (design.facts, terms))
        return replace(design, first=replace(design.first, request=text)) if is_kept else None

    async def enriched(self, design: Design, choose: Chooser, may_write: bool) -> Design | None:
        """The plan with the further filters and outputs that the model finds worth asking for."""
        plan, wording = design.first.plan, Wording(choose.phrases, is_vague=True)
        if not isinstance(plan, Query):
            return None
        wording.subject, offers = plan.subject, list[tuple[str, e.Expression]]()
        for number in range(2 * _OFFERS):
            with contextlib.suppress(NoPlanError):
                if number % 2:
                    value = await further_output(plan, choose)
                    offers.append((f"also show the {wording.noun(value)}", value))
                else:
                    condition = await choose.condition(is_vague=False)
                    offers.append((f"only {plan.subject.plural} {wording.clause(condition)}", condition))
        listed = "\n".join(f"{at}. {text}" for at, (text, _) in enumerate(offers, 1))
        reply = await self._ask("forge/enrich", request=design.first.request, offers=listed)
        found = re.search(r"\[ *\d{1,2}( *, *\d{1,2}){0,2} *\]", reply)
        chosen = [int(number) for number in re.findall(r"\d+", found[0])] if found else []
        taken = [part for at, (_, part) in enumerate(offers, 1) if at in chosen]
        choose.used = e.walk((plan, tuple(taken)))
        try:
            for part in taken:
                if e.type_of(part) == "truth":
                    await choose.narrow(part)
                else:
                    plan, _ = widened(plan, part)
            plan = with_first_stage(plan, lambda stage: replace(stage, filters=tuple(choose.filters)))
            return await completed(plan, design.first.kind, choose, may_write) if taken else None
        except NoPlanError:
            return None
