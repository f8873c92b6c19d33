"""Making one task at a time. What comes out depends only on the database, the settings and the task's number."""

import contextlib
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from bird_interact.core.database import Database, Knowledge, State
from bird_interact.core.results import Row
from bird_interact.core.settings import ModelSettings
from bird_interact.core.task import Task
from bird_interact.forge.choices import Chooser
from bird_interact.forge.definitions import Json, entry
from bird_interact.forge.designs import Design, chooser, draw_design, weighted
from bird_interact.forge.levels import HIGHEST, Level, difficulty
from bird_interact.forge.own_terms import UnusableError, add_own_terms, read_entries
from bird_interact.forge.phrases import Phrases
from bird_interact.forge.planner import WRITING_KINDS
from bird_interact.forge.plans import NoPlanError, Query
from bird_interact.forge.profile import profile
from bird_interact.forge.proving import TrialEnvironment, flaw
from bird_interact.forge.rewording import Editor
from bird_interact.forge.saved_queries import SavedQuery, design_of
from bird_interact.forge.sql_writing import statements
from bird_interact.forge.stock import Stock
from bird_interact.forge.terms import invent_glossary
from bird_interact.forge.writing import Candidate, candidate
from bird_interact.grading.semantic import SemanticGrader
from bird_interact.profiling.sampling import Sampler

ATTEMPTS = 6  # proofs for one task
_ATTEMPTS_AT_A_KIND = 3
_KINDS_TRIED, _DRAWS = 5, 12
_IDS_FOR_EACH_TASK = 4
TAKEN = "another task has its solution or its hidden definition"


@dataclass(frozen=True)
class ForgeSettings:
    folder: Path  # holds the databases
    seed: int
    levels: tuple[int, ...] = tuple(range(1, HIGHEST + 1))
    is_read_only: bool = False
    model: ModelSettings | None = None
    own_knowledge: Path | None = None  # holds NAME.jsonl for each database that came with a knowledge base


@dataclass(frozen=True)
class Slot:
    """A place in the set. It stays empty if no task for it can be proven."""

    number: int
    database: str
    split: str


@dataclass(frozen=True)
class Survey:
    entries: dict[str, Json]  # all that tasks may use, by id
    own: tuple[Knowledge, ...]  # those of them that the database came with
    has_material: bool
    warnings: list[str]


@dataclass
class Outcome:
    candidate: Candidate | None = None
    flaws: list[str] = field(default_factory=list)  # of those that were discarded
    notes: list[str] = field(default_factory=list)  # what became of the model's suggestions
    drafted: list[set[bytes]] = field(default_factory=list)  # the secrets of each attempt


@dataclass(frozen=True)
class _Bench:
    database: Database
    stock: Stock
    survey: Survey
    knowledge: tuple[Knowledge, ...]
    next_id: int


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

    async def _stock(self, name: str) -> tuple[Database, Stock]:
        any_task = Task(instance_id="-", selected_database=name, amb_user_query="-", sol_sql=("-",))
        grader, workspace = self._environment.grader("strict"), await self._environment.workspace(any_task)
        assert isinstance(grader, SemanticGrader)
        database = workspace.database

        async def run(query: Query) -> list[Row]:
            [sql] = statements(query, database.dialect)
            result = await workspace.use(State(()), lambda sandbox: sandbox.trial(lambda session: session.run(sql)))
            if result.error is not None:
                raise NoPlanError
            return list(result.rows)

        entities = await profile(database, Sampler(workspace), await grader.twins.maker.sample(workspace))
        tables = database.facts.catalog.tables
        names = frozenset(table.name.lower() for table in tables)
        columns = frozenset(column.name.lower() for table in tables for column in table.columns)
        return database, Stock(entities, database.dialect, names, columns, run)

    async def _bench(self, name: str) -> _Bench:
        if name not in self._benches:
            (database, stock), folder, warnings = await self._stock(name), self._settings.own_knowledge, list[str]()
            own = read_entries(folder and folder / f"{name}.jsonl")
            await add_own_terms(stock, own, warnings.append)
            first_id = 1 + max((int(id) for id in own if id.isdecimal()), default=-1)
            next_id = await invent_glossary(stock, Random(f"{self._settings.seed}/{name}"), first_id)
            entries = {id: {key: row[key] for key in row if key not in ("sql", "table")} for id, row in own.items()}
            for subject, terms in stock.terms.items():
                entries |= {term.id: entry(term, subject, term.id) for term in terms if term.id and term.id not in own}
            knowledge = tuple(map(Knowledge.model_validate, entries.values()))
            survey = Survey(entries, knowledge[: len(own)], any(entity.richness for entity in stock.entities), warnings)
            self._benches[name] = _Bench(database, stock, survey, knowledge, next_id)
        return self._benches[name]

    async def survey(self, name: str) -> Survey:
        return (await self._bench(name)).survey

    def _level(self, slot: Slot) -> Level:
        levels = {number: difficulty().levels[number - 1].weight for number in self._settings.levels}
        return difficulty().levels[weighted(Random(f"{self._settings.seed}/{slot.number}"), levels) - 1]

    async def draw(self, slot: Slot, attempt: int) -> tuple[Design, Chooser] | None:
        """A slot keeps its level, and at first its kind, so that what is hard to prove is not rarer in the set."""
        stock, level = (await self._bench(slot.database)).stock, self._level(slot)
        may_write, seed = not self._settings.is_read_only, f"{self._settings.seed}/{slot.database}/{slot.number}"
        kinds = {kind: weight for kind, weight in level.kinds.items() if may_write or kind not in WRITING_KINDS}
        if may_write and stock.dialect.writing.function:
            kinds["trigger"] = max(0, kinds["trigger"] - kinds["function"])
        else:
            kinds.pop("function", None)
        of_kinds, chance = Random(f"{seed}/{attempt // _ATTEMPTS_AT_A_KIND}/kind"), Random(f"{seed}/{attempt}")
        for _ in range(_KINDS_TRIED):  # a database may have nothing for the first
            kind = weighted(of_kinds, kinds)
            for _ in range(_DRAWS):
                with contextlib.suppress(NoPlanError):
                    choose = chooser(stock, level, kind, chance, slot.split == "test")
                    design = await draw_design(choose, kind, may_write)
                    for phase in (design.first, design.follow_up):
                        statements(phase.plan, stock.dialect)
                    return design, choose
        return None

    async def _written(self, design: Design, slot: Slot) -> Candidate:
        bench = await self._bench(slot.database)
        name, first_id = f"{slot.database}_{slot.number}", bench.next_id + _IDS_FOR_EACH_TASK * slot.number
        return candidate(design, name, slot.database, slot.split, bench.database.dialect, first_id)

    async def _flaw(self, design: Design, made: Candidate, slot: Slot) -> str | None:
        bench = await self._bench(slot.database)
        self._environment.knowledge = (*bench.knowledge, *map(Knowledge.model_validate, made.hidden))
        return await flaw(self._environment, design, Task.model_validate(made.row))

    async def proven(self, design: Design, slot: Slot) -> Candidate | str:
        """Or else its flaw."""
        made = await self._written(design, slot)
        return await self._flaw(design, made, slot) or made

    async def make(self, slot: Slot, taken: Set[bytes] = frozenset()) -> Outcome:
        """`taken` are the secrets of earlier tasks. Knowing them only spares a proof that would be thrown away."""
        outcome = Outcome()
        for attempt in range(ATTEMPTS):
            if not (drawn := await self.draw(slot, attempt)):
                outcome.flaws.append("no plan could be drawn")
                break
            made = await self._written(drawn[0], slot)
            outcome.drafted.append(made.secrets)
            if not taken.isdisjoint(outcome.drafted[-1]):
                break
            if found := await self._flaw(drawn[0], made, slot):
                outcome.flaws.append(found)
                continue
            outcome.candidate = made
            if self._editor:
                await self._edit(self._editor, *drawn, slot, outcome)
            break
        return outcome

    async def _edit(self, editor: Editor, design: Design, choose: Chooser, slot: Slot, outcome: Outcome) -> None:
        async def is_kept(other: Design | None, what: str) -> bool:
            made = other and await self.proven(other, slot)
            outcome.candidate = made if isinstance(made, Candidate) else outcome.candidate
            outcome.notes.append(f"{what} {'kept' if isinstance(made, Candidate) else 'refused'}")
            return isinstance(made, Candidate)

        richer = await editor.enriched(design, choose, not self._settings.is_read_only)
        design = richer if await is_kept(richer, "richer tasks") and richer else design
        await is_kept(await editor.reworded(design), "rewordings")

    async def from_saved(self, saved: SavedQuery, slots: list[Slot]) -> Outcome:
        """On the first of the `slots`, one for each database, where it can be proven."""
        outcome = Outcome()
        for slot in slots:
            phrases = Phrases(Random(f"{self._settings.seed}/{slot.number}"), slot.split == "test")
            try:
                made = await self.proven(design_of(saved, (await self._bench(slot.database)).stock, phrases), slot)
            except UnusableError as error:
                made = str(error)
            if isinstance(made, Candidate):
                return Outcome(made)
            outcome.flaws.append(made if len(slots) == 1 else f"on {slot.database}, {made}")
        return outcome
