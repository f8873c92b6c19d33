"""The twins of each phase, made once from the task alone."""

import asyncio
import re
from dataclasses import dataclass, field, replace
from functools import partial

from bird_interact.core.database import State
from bird_interact.core.ports import Session
from bird_interact.core.task import Phase
from bird_interact.grading.twins import store
from bird_interact.grading.twins.boundary_values import Purpose
from bird_interact.grading.twins.choosing import Choice, Chosen, choose
from bird_interact.grading.twins.departures import repeating_columns
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import Examiner, is_refuted
from bird_interact.grading.twins.faulty_twins import FaultyTwins, faults_to_try
from bird_interact.grading.twins.plain_keys import has_plain_keys
from bird_interact.grading.twins.queries import QueryExaminer, QueryMemory, Side
from bird_interact.grading.twins.tie_words import expects_ties, speaks_of_ties
from bird_interact.grading.verdicts import Stage
from bird_interact.grading.writes.examiner import StateExaminer
from bird_interact.grading.writes.filling import Filler, with_what_it_uses
from bird_interact.grading.writes.fitting import fitting_values
from bird_interact.grading.writes.observer import ROW_CHANGES, Matches
from bird_interact.grading.writes.stored_totals import recounts
from bird_interact.grading.writes.trials import Effect, StateMemory
from bird_interact.processes.compute import Compute
from bird_interact.processes.memo import Memo
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.table_sample import Sample
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.constants import constants_in
from bird_interact.sql.fault_checks import oversights
from bird_interact.sql.hidden_measures import by_other_measures
from bird_interact.sql.lexer import first_word, is_volatile_history, renamed, split, without_comments, words
from bird_interact.sql.mutants import Mutant, close_mutants, contested_edges
from bird_interact.sql.outer_joins import optional_tables
from bird_interact.sql.predicate_reader import find_predicates
from bird_interact.sql.predicates import Predicates
from bird_interact.sql.stubs import Stub, stubs

_REMEMBERED_CELLS = 5_000_000
_REMEMBERED_SAMPLES, _REMEMBERED_DRAFTERS = 64, 256
_OF_PARTS = re.compile(
    r"\b(contain|includ|start|begin|end(s|ing)\b|substring|prefix|suffix|mention|word|letter)|%", re.I
)
_MAY_LEAVE_BLANKS = re.compile(r"\bcreate\s+table\b|\balter\b[^;]*\badd\b", re.IGNORECASE)
_OF_A_CONDITION = re.compile(
    r"\b(if|unless|only|provided|when|while|still|long as|except|already|yet|in case|whether)\b", re.IGNORECASE
)
_OF_THE_CHILDLESS = re.compile(r"\b(includ|even|without|no|none|not|never|zero|any|all|every)", re.IGNORECASE)


@dataclass(frozen=True)
class Case:
    """One phase as an episode has reached it."""

    workspace: Workspace
    stage: Stage
    phase: Phase
    solution_writes: bool = False
    answer_writes: bool = False
    matches: Matches = field(default_factory=dict)  # how an answer's definitions were paired on the real data
    effect: Effect | None = None  # the solution's on the real data, if it has just been found

    @property
    def tasks_own(self) -> "Case":
        """For trying the task's own SQL in an answer's place."""
        return replace(self, stage=self.stage.tasks_own, answer_writes=self.solution_writes, matches={})

    @property
    def requests(self) -> str:
        """The phase's, after that of phase 1 if it is a follow-up."""
        return f"{self.stage.earlier_request}\n{self.phase.request}"

    @property
    def solution_sqls(self) -> tuple[str, ...]:
        return self.stage.solution.history + self.phase.sol_sql


@dataclass(frozen=True)
class Twins:
    chosen: Chosen
    today: str | None  # the day that they are for, if the solution reads the clock
    key: object
    queries: QueryMemory = field(default_factory=QueryMemory)
    states: StateMemory = field(default_factory=StateMemory)
    filling: tuple[str, ...] = ()

    def staged(self, case: Case) -> Stage:
        dialect, stage = case.workspace.database.dialect, case.stage
        theirs = tuple(renamed(sql, dialect, stage.renames) for sql in self.filling) if stage.renames else self.filling
        return replace(stage, answer_filling=theirs, solution_filling=self.filling)

    @property
    def drafts(self) -> list[Draft]:
        return self.chosen.drafts

    @property
    def cells(self) -> int:
        return 100 + sum(len(row.cells) for draft in self.drafts for row in draft.rows)


async def today_in(workspace: Workspace) -> str:
    [(day,)] = await Sampler(workspace).rows("SELECT CAST(CURRENT_DATE AS text)") or [("",)]
    return str(day)


def _may_leave_blanks(case: Case) -> bool:
    return any(map(_MAY_LEAVE_BLANKS.search, case.stage.solution.history))


async def _filling(case: Case) -> tuple[str, ...]:
    """For the tables and columns that what ran before leaves blank."""
    workspace, state, dialect = case.workspace, case.stage.solution, case.workspace.database.dialect
    if not _may_leave_blanks(case):
        return ()
    left = await workspace.use(state, lambda sandbox: sandbox.trial(lambda session: session.inspect(True)))
    using = with_what_it_uses(left.catalog, case.phase.solution)
    filler = Filler(left.catalog, dialect, state.history, using, case.stage.earlier_request)
    fits = {table.name: await fitting_values(table, dialect, Sampler(workspace).rows) for table in filler.blank_tables}
    return tuple(filler.statements(fits))


async def _unmet_rule(undone: list[Stub], chosen: Chosen, examiner: Examiner) -> str:
    for stub in undone:
        is_open = stub.rule and stub.sql not in chosen.refuted
        if is_open and not await is_refuted(examiner, chosen.drafts, stub.sql):
            return stub.rule
    return ""


class TwinMaker:
    def __init__(self, compute: Compute) -> None:
        self._compute = compute
        self._samples: Memo[Sample] = Memo(_REMEMBERED_SAMPLES)
        self._twins: Memo[Twins] = Memo(_REMEMBERED_CELLS, lambda twins: twins.cells)
        self._drafters: Memo[Drafter] = Memo(_REMEMBERED_DRAFTERS)

    async def sample(self, workspace: Workspace) -> Sample:
        database = workspace.database

        async def read() -> Sample:
            return await Sampler(workspace).sample(database.facts.catalog)

        return await self._samples.get((database.source.engine, database.source.digest), read, share_errors=False)

    async def predicates(
        self, workspace: Workspace, history: tuple[str, ...], sqls: tuple[str, ...], in_pieces: bool = False
    ) -> Predicates | None:
        tables, dialect = workspace.database.facts.catalog.tables, workspace.database.dialect
        return await self._compute.parse(find_predicates, sqls, tables, dialect, history, in_pieces)

    async def twins(self, case: Case) -> Twins:
        database, phase = case.workspace.database, case.phase
        facts = case.stage.solution.history, phase.sol_sql, phase.conditions, phase.category, phase.request
        key = database.source.engine, database.source.digest, database.facts.version, *facts, case.stage.earlier_request
        today = await today_in(case.workspace) if is_volatile_history(case.solution_sqls, database) else None

        async def make() -> Twins:
            twins = Twins(Chosen([]), today, key, filling=await _filling(case) + await self._recounts(case))
            if (chosen := await asyncio.to_thread(store.load, key, today)) is None:
                chosen = await self._choose(case, twins)
                if twins.filling and chosen.is_idle:
                    twins = Twins(Chosen([]), today, key)
                    chosen = replace(await self._choose(case, twins), is_filled=False)
                await asyncio.to_thread(store.save, key, today, chosen)
            kept, filling = [draft.twin for draft in chosen.drafts], twins.filling if chosen.is_filled else ()
            return Twins(chosen, today, key, twins.queries.only(kept), twins.states.only(kept), filling)

        return await self._twins.get((key, today), make, share_errors=False)

    async def _recounts(self, case: Case) -> tuple[str, ...]:
        """Not where the solution makes a recount of its own, which is then what an answer must do."""
        statements = split(without_comments(case.phase.solution, dialect := case.workspace.database.dialect), dialect)
        if "trigger" not in words(case.phase.solution) or any(first_word(sql) in ROW_CHANGES for sql in statements):
            return ()
        return tuple(await recounts(Sampler(case.workspace), await self.sample(case.workspace), case.phase.solution))

    async def drafter(self, case: Case, twins: Twins) -> Drafter:
        """The one that made them, for more of their kind."""

        async def prepare() -> Drafter:
            purpose = await self._purpose(case, twins.today)
            sample = await self.sample(case.workspace)
            if not twins.chosen.keeps_children:
                purpose = replace(purpose, may_lack=frozenset(sample.tables))
            return await Drafter.prepare(Sampler(case.workspace), sample, purpose)

        return await self._drafters.get((twins.key, twins.today, twins.chosen.keeps_children), prepare, False)

    async def _rivals(self, case: Case) -> list[Mutant]:
        phase, dialect = case.phase, case.workspace.database.dialect
        return await self._compute.parse(contested_edges, phase.solution, dialect, phase.request) or []

    async def _purpose(self, case: Case, today: str | None) -> Purpose:
        tables, request = case.workspace.database.facts.catalog.tables, case.phase.request
        studied = await self.predicates(case.workspace, case.stage.solution.history, case.phase.sol_sql)
        studied = studied or Predicates([table.sql_name for table in tables])
        contested = [float(number) for rival in await self._rivals(case) for number in constants_in(rival.kind)[0]]
        may_lack, dialect = frozenset[str](), case.workspace.database.dialect
        if _OF_THE_CHILDLESS.search(request) and not studied.words.isdisjoint(("left", "right", "full")):
            may_lack = await self._compute.parse(optional_tables, case.solution_sqls, tables, dialect) or may_lack
        return Purpose(
            studied,
            frozenset(contested),
            asks_for_parts=bool(_OF_PARTS.search(request)),
            speaks_of_ties=speaks_of_ties(request),
            expects_ties=expects_ties(request),
            repeating=repeating_columns(request, studied),
            states_a_condition=bool(_OF_A_CONDITION.search(request)),
            may_lack=may_lack,
            today=today,
        )

    async def _choose(self, case: Case, twins: Twins) -> Chosen:
        workspace, phase, drafter = case.workspace, case.phase, await self.drafter(case, twins)
        read = tuple(
            table for table in workspace.database.facts.catalog.tables if table.sql_name in drafter.predicates.tables
        )
        dialect = workspace.database.dialect
        mutants = await self._compute.parse(close_mutants, phase.solution, dialect, read) or ([], [])
        measures = await self._compute.parse(by_other_measures, phase.solution, dialect, read) or []
        undone = stubs(phase.solution, dialect) if phase.category == "Management" else []
        mutants = [stub.sql for stub in undone] + mutants[0], mutants[1]
        rivals = [rival.sql for rival in await self._rivals(case)]
        sampler, examiner = Sampler(workspace), self.examiner(case.tasks_own, twins, True, is_answers=False)

        async def takes_it(session: Session) -> bool:
            return (await session.run("SELECT 1")).error is None

        async def is_loadable(draft: Draft) -> bool:
            if has_plain_keys(draft, workspace.database.facts.catalog):
                return True
            return await workspace.use(State(()), lambda sandbox: sandbox.trial_on_twin(draft.twin, takes_it))

        chosen = await choose(sampler, drafter, examiner, mutants, rivals, is_loadable, measures)
        if drafter.gives_children and not chosen.is_varied:  # it may be looking for the parents that have none
            drafter = await self.drafter(case, replace(twins, chosen=Chosen([], keeps_children=False)))
            chosen = replace(
                await choose(sampler, drafter, examiner, mutants, rivals, is_loadable, measures), keeps_children=False
            )
        if (misspelt := tuple(drafter.boundaries.misspelt)) and chosen.is_idle:
            # The solution finds nothing in any database like this one. An answer must at least look for the same.
            drafter = await Drafter.prepare(sampler, drafter.sample, replace(drafter.purpose, takes_misspelt=True))
            more = await choose(sampler, drafter, examiner, ([], []), [], is_loadable)
            drafts = chosen.drafts + [replace(draft, spares=misspelt) for draft in more.drafts]
            chosen = replace(chosen, drafts=drafts, is_varied=more.is_varied, shows_added_rows=more.shows_added_rows)
        faults = await asyncio.to_thread(faults_to_try, drafter, chosen, case.requests)
        if faults and (overlooking := await self._compute.parse(oversights, phase.solution, dialect)):
            choice = Choice.among(mutants, rivals, examiner, is_loadable)
            chosen = await FaultyTwins(sampler, drafter, choice, case.requests).added_to(chosen, faults, overlooking)
        return replace(chosen, unmet_rule=await _unmet_rule(undone, chosen, examiner))

    def examiner(
        self, case: Case, twins: Twins, may_remember: bool, is_answers: bool = True, with_scenarios: bool = True
    ) -> Examiner:
        workspace, stage, phase = case.workspace, twins.staged(case), case.phase
        if phase.category == "Management":
            if case.effect:
                twins.states.effects.setdefault(None, case.effect)
            memory = twins.states if may_remember else twins.states.only([])
            sample = partial(self.sample, workspace)
            return StateExaminer(
                self._compute,
                workspace,
                phase,
                stage,
                memory,
                sample,
                case.matches,
                is_answers,
                with_scenarios=with_scenarios,
            )
        sides = Side(stage.on_twins(False), case.solution_writes), Side(stage.on_twins(True), case.answer_writes)
        results = twins.queries if may_remember else QueryMemory()
        return QueryExaminer(self._compute, workspace, phase, *sides, results, is_answers, twins.drafts)
