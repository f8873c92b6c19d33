"""Making one task at a time. What comes out depends only on the database, the seed and the task's number."""

from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from bird_interact.core.database import Database, Knowledge, State
from bird_interact.core.results import Row
from bird_interact.core.settings import ModelSettings
from bird_interact.core.task import Task
from bird_interact.forge import plans as p
from bird_interact.forge.choices import NoPlanError, Stock
from bird_interact.forge.glossary import invent_terms
from bird_interact.forge.planner import KINDS, Design, Tier, design
from bird_interact.forge.profile import profile
from bird_interact.forge.proving import TrialEnvironment, flaw
from bird_interact.forge.rewording import Editor
from bird_interact.forge.sql_writing import statements
from bird_interact.forge.writing import Candidate, candidate, glossary_entries
from bird_interact.grading.semantic import SemanticGrader
from bird_interact.profiling.sampling import Sampler

_DRAWS = 25
_IDS_FOR_EACH_TASK = 4


@dataclass(frozen=True)
class ForgeSettings:
    folder: Path  # holds the databases
    seed: int
    tiers: tuple[Tier, ...]
    model: ModelSettings | None = None


@dataclass(frozen=True)
class Outcome:
    candidate: Candidate | None = None
    flaw: str | None = None  # with neither, no plan could be drawn
    notes: tuple[str, ...] = ()  # what became of the model's suggestions


@dataclass
class _Bench:
    database: Database
    stock: Stock
    glossary: list[Knowledge] = field(default_factory=list)
    next_id: int = 0


class TaskGenerator:
    def __init__(self, settings: ForgeSettings) -> None:
        self._settings = settings
        self._environment = TrialEnvironment(settings.folder)
        self._editor = Editor(settings.model, self._environment.prompts) if settings.model else None
        self._benches: dict[str, _Bench] = {}

    async def close(self) -> None:
        await self._environment.close()
        if self._editor:
            await self._editor.close()

    async def _bench(self, name: str) -> _Bench:
        if name in self._benches:
            return self._benches[name]
        self._environment.unwritten = ()
        grader, any_task = (
            self._environment.grader("strict"),
            Task(instance_id="-", selected_database=name, amb_user_query="-", sol_sql=("-",)),
        )
        assert isinstance(grader, SemanticGrader)
        workspace = await self._environment.workspace(any_task)
        database, dialect = workspace.database, workspace.database.dialect

        async def run(plan: p.Query, most: int) -> list[Row]:
            sql = statements(plan, dialect)[0]
            sql += "" if getattr(plan, "top", None) and not isinstance(plan, p.Leaders) else f"\nLIMIT {most}"
            result = await workspace.use(State(()), lambda sandbox: sandbox.trial(lambda session: session.run(sql)))
            if result.error is not None:
                raise NoPlanError
            return list(result.rows)

        stock = Stock(await profile(database, Sampler(workspace), await grader.twins.maker.sample(workspace)), run)
        known = database.docs.knowledge
        await invent_terms(stock, Random(f"{self._settings.seed}/{name}"), {entry.knowledge.lower() for entry in known})
        first_id = 1 + max((int(entry.id) for entry in known if entry.id.isdecimal()), default=-1)
        glossary = glossary_entries(stock, first_id)
        return self._benches.setdefault(name, _Bench(database, stock, glossary, first_id + len(glossary)))

    async def survey(self, name: str) -> tuple[list[Knowledge], bool]:
        """The terms invented for a database, and whether it has anything to be vague about."""
        bench = await self._bench(name)
        return bench.glossary, any(entity.measures or entity.sparse or entity.dates for entity in bench.stock.entities)

    async def draw(self, name: str, number: int) -> Design | None:
        stock, chance = (await self._bench(name)).stock, Random(f"{self._settings.seed}/{name}/{number}")
        tier = chance.choice(self._settings.tiers)
        for kind in chance.sample(KINDS[tier], 3):  # a database may have nothing for the first
            for _ in range(_DRAWS):
                try:
                    return await design(stock, tier, kind, chance)
                except NoPlanError:
                    continue
        return None

    async def make(self, name: str, number: int) -> Outcome:
        if not (drawn := await self.draw(name, number)):
            return Outcome()
        bench, notes = self._benches[name], []
        dialect, first_id = bench.database.dialect, bench.next_id + _IDS_FOR_EACH_TASK * number

        async def proven(plan: Design, request: str | None = None) -> Outcome:
            made = candidate(plan, name, dialect, bench.glossary, first_id, number)
            made.row["amb_user_query"] = request or made.row["amb_user_query"]
            found = await flaw(self._environment, plan, made, bench.glossary)
            return Outcome(None if found else made, found)

        outcome = await proven(drawn)
        if not (self._editor and outcome.candidate):
            return outcome
        richer = await self._editor.enriched(drawn, bench.stock, Random(number))
        if richer and (better := await proven(richer)).candidate:
            drawn, outcome = richer, better
        notes.append(f"richer tasks {'kept' if drawn is richer else 'refused'}")
        assert outcome.candidate
        request = await self._editor.reworded(drawn, outcome.candidate.row["amb_user_query"])
        reworded = (await proven(drawn, request)).candidate if request else None
        notes.append(f"rewordings {'kept' if reworded else 'refused'}")
        return Outcome(reworded or outcome.candidate, notes=tuple(notes))
