"""The verdict of twins on an answer that is right on the real data."""

import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from bird_interact.core.errors import EpisodeError, InputError
from bird_interact.grading.twins.answer_twins import AnswerTwins
from bird_interact.grading.twins.departures import has_other_bounds, has_own_joins
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.evidence import script, shrink
from bird_interact.grading.twins.examiner import NOTHING, Examiner, Refusal
from bird_interact.grading.twins.faults import wholly_faulty
from bird_interact.grading.twins.listed_keys import with_its_keys, with_its_names
from bird_interact.grading.twins.making import Case, TwinMaker, Twins, today_in
from bird_interact.grading.twins.other_columns import OtherColumns, reads_other_columns
from bird_interact.grading.twins.untried import untried_omission
from bird_interact.grading.verdicts import Verdict
from bird_interact.processes.compute import Compute
from bird_interact.profiling.sampling import Sampler
from bird_interact.sql.lexer import is_volatile_history, words
from bird_interact.sql.plain_sql import plain_sql
from bird_interact.sql.predicates import MOST_TESTS, Predicates

log = logging.getLogger(__name__)
_TRIES_TO_SHRINK_QUERIES, _TRIES_TO_SHRINK_WRITES = 6, 2
_OMITTED = "the request asks for `{condition}`, which decides nothing on any twin, and the answer lacks it"
_NO_TWIN = "judged on the real data alone: no twin with other rows decides the solution"


class TwinJudge:
    def __init__(self, compute: Compute) -> None:
        self._compute, self.maker = compute, TwinMaker(compute)

    async def shows_something(self, case: Case) -> bool:
        """Whether the solution returns or changes anything on a twin."""
        twins = await self.maker.twins(case)
        drafts = [draft for draft in twins.drafts if not draft.is_idle]
        if not twins.today:
            return bool(drafts)
        examiner = self.maker.examiner(replace(case, stage=case.stage.tasks_own), twins, False)  # the clock moves on
        return any([await examiner.signature(draft) not in (None, NOTHING) for draft in drafts])

    async def unmet_rule(self, case: Case) -> str:
        has_rules = not words(case.phase.solution).isdisjoint(("trigger", "check"))
        return (await self.maker.twins(case)).chosen.unmet_rule if has_rules else ""

    async def drafts(self, case: Case) -> list[Draft]:
        return (await self.maker.twins(case)).drafts

    async def survivors(self, case: Case, sqls: Sequence[str]) -> list[str]:
        """Those that no twin of the task's tells from the solution."""
        twins = await self.maker.twins(case)
        examiner = self.maker.examiner(case, twins, not twins.today)
        sqls = [sql for sql in sqls if sql not in twins.chosen.refuted]
        for draft in twins.drafts:
            asked = [sql for sql in sqls if draft.judges(sql, case.workspace.database.dialect)]
            found = dict(zip(asked, await examiner.differences([(draft, sql) for sql in asked]), strict=True))
            sqls = [sql for sql in sqls if found.get(sql) is None]
        return list(sqls)

    async def confirm(self, case: Case, sql: str, verdict: Verdict) -> Verdict:
        twins = await self.maker.twins(case)
        examination = _Examination(self._compute, self.maker, case, twins, sql)
        if refusal := await examination.refusal():
            return await self._explained(case, twins, sql, refusal)
        if examination.past_limit:
            return Verdict("wrong_on_twin", examination.past_limit)
        if omitted := await untried_omission(self._compute, self.maker, case, twins, examination.own_drafts, sql):
            return Verdict("wrong_on_twin", _OMITTED.format(condition=omitted))
        # On real rows alone, an answer that lists the keys of the right ones would pass.
        are_real = all(draft.is_idle or all(row.is_kept for row in draft.rows) for draft in twins.drafts)
        are_real |= not twins.chosen.shows_added_rows
        are_real &= not {"insert", "values"} <= words(case.phase.solution)  # that picks out no rows
        return (
            replace(verdict, detail=_NO_TWIN, lacks_twins=True) if are_real or not twins.chosen.is_varied else verdict
        )

    async def _explained(self, case: Case, twins: Twins, sql: str, refusal: Refusal) -> Verdict:
        # The parts of a task's twin are the same for every answer, so what the solution gives there is remembered.
        is_the_tasks = any(refusal.draft is draft for draft in twins.drafts)
        examiner = self.maker.examiner(case, twins, is_the_tasks and not twins.today)
        if not refusal.difference.timed_out:  # or each try would wait as long again
            tries = _TRIES_TO_SHRINK_WRITES if examiner.is_slow else _TRIES_TO_SHRINK_QUERIES
            seconds = case.workspace.allowance.statement_seconds if case.workspace.allowance else math.inf
            refusal = await _or_else(shrink(examiner, refusal, sql, tries, seconds), refusal) or refusal
        small, checks = refusal.difference.start or refusal.draft, refusal.difference.checks
        detail = (
            f"on a twin of {len(small.rows)} {'row' if len(small.rows) == 1 else 'rows'}: {refusal.difference.text}"
        )
        evidence = script(case.workspace.database, small, twins.staged(case), case.phase.solution, sql, checks)
        return Verdict("wrong_on_twin", detail, evidence=evidence, may_be_inherited=refusal.difference.may_be_inherited)


async def _or_else(study: Awaitable[Refusal | None], standing: Refusal | None) -> Refusal | None:
    """Should studying an answer crash, what the task's own twins said stands. Or an answer could undo its zero."""
    try:
        return await study
    except (EpisodeError, InputError):
        raise
    except Exception:
        log.exception("an answer could not be studied")
        return standing


class _Examination:
    """Of one answer."""

    def __init__(self, compute: Compute, maker: TwinMaker, case: Case, twins: Twins, sql: str) -> None:
        self._compute, self._maker, self._case, self._twins, self._sql = compute, maker, case, twins, sql
        self._fresh = maker.examiner(case, twins, False)
        self.past_limit = ""  # why its own bounds could not be tried
        self.own_drafts: list[Draft] = []

    async def refusal(self) -> Refusal | None:
        case, twins, sql = self._case, self._twins, self._sql
        examiner = self._maker.examiner(case, twins, not twins.today)
        drafts = [draft for draft in twins.drafts if draft.judges(sql, case.workspace.database.dialect)]
        refusal = await self._first_refusal(examiner, drafts) or await _or_else(self._at_its_bounds(), None)
        if refusal and not refusal.difference.timed_out:
            return await _or_else(self._on_real_rows(refusal), refusal)
        return refusal

    async def _first_refusal(self, examiner: Examiner, drafts: list[Draft]) -> Refusal | None:
        for batch in [[draft] for draft in drafts] if examiner.is_slow else [drafts]:
            differences = await examiner.differences([(draft, self._sql) for draft in batch])
            for draft, difference in zip(batch, differences, strict=True):
                refusal = difference and Refusal(draft, difference)
                if refusal and not refusal.difference.timed_out:
                    refusal = await _or_else(self._with_partners(refusal), refusal)
                if refusal:
                    return refusal
        return None

    async def _with_partners(self, refusal: Refusal) -> Refusal | None:
        """The difference may come from a row that lacks what the answer joins it to."""
        own = await self._own_twins(has_own_joins)
        draft = own and await own.with_partners(refusal.draft)
        if not (draft and await self._fresh.is_decided(draft) and await self._fresh.signature(draft) is not None):
            return refusal
        [difference] = await self._fresh.differences([(draft, self._sql)])
        return difference and Refusal(draft, difference)

    async def _on_real_rows(self, refusal: Refusal) -> Refusal | None:
        case, database = self._case, self._case.workspace.database
        if case.stage.answer.history != case.stage.solution.history:
            return refusal  # its own phase 1 could hold a list. It is tried again in the solution's state
        if not (own := await self._own_twins(reads_other_columns)):
            return refusal
        solution, tables = "\n;".join(case.solution_sqls), database.facts.catalog.tables
        plain = await self._compute.parse(plain_sql, self._sql, solution, case.phase.request, tables, database.dialect)
        return await OtherColumns(own, self._fresh, self._sql, plain, case.phase).judge(refusal) if plain else refusal

    async def _at_its_bounds(self) -> Refusal | None:
        case = self._case
        if not await self._maker.predicates(case.workspace, case.stage.solution.history, case.phase.sol_sql):
            return None
        is_whole = await self._answer(in_pieces=False) is not None
        if not (is_whole or await self._answer(in_pieces=True)):
            self.past_limit = "the answer's conditions cannot be read in time"
        if not (own := await self._own_twins(partial(has_other_bounds, case.phase.request), in_pieces=not is_whole)):
            return None
        if own.answer.has_too_many_tests and not own.drafter.predicates.has_too_many_tests:
            self.past_limit = f"the answer has over {MOST_TESTS} conditions, too many to try"
            return None
        sides = own.sampler, own.drafter, own.answer
        # Scenarios bring their own bounds, and have been played on the task's twins.
        examiner = self._maker.examiner(case, self._twins, False, with_scenarios=False)
        for drafts in (
            with_its_keys(*sides, self._twins.drafts),
            with_its_names(*sides),
            own.at_the_bounds(self._twins.drafts),
        ):
            async for draft in drafts:
                faulty = wholly_faulty(own.drafter, draft, self._twins.chosen.faults)
                forms = [draft, *[await own.drafter.checked(own.sampler, each) for each in faulty]]
                self.own_drafts += forms
                if refusal := await self._first_refusal(examiner, forms):
                    return refusal
        if own.sampler.has_timed_out:
            self.past_limit = "the answer's conditions ran out of time on the values beside their bounds"
        return None

    async def _answer(self, in_pieces: bool) -> Predicates | None:
        case = self._case
        return await self._maker.predicates(case.workspace, case.stage.answer.history, (self._sql,), in_pieces)

    async def _own_twins(
        self, are_needed: Callable[[Predicates, Predicates], bool], in_pieces: bool = False
    ) -> AnswerTwins | None:
        """`are_needed` is asked with the solution's predicates and the answer's. None too if either cannot be read."""
        case, workspace, today = self._case, self._case.workspace, self._twins.today
        history = case.stage.answer.history
        solution = await self._maker.predicates(workspace, case.stage.solution.history, case.phase.sol_sql)
        answer = await self._answer(in_pieces)
        if not (solution and answer and are_needed(solution, answer)):
            return None
        if not today and is_volatile_history((*history, self._sql), workspace.database):
            today = await today_in(workspace)
        drafter = await self._maker.drafter(case, self._twins)
        return AnswerTwins(Sampler(workspace, is_answers=True), drafter, answer, today)
