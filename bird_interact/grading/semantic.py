"""A grader that judges what an answer returns, not how it is written."""

import re
from dataclasses import dataclass, replace
from functools import partial

from bird_interact.core.dialect import Dialect
from bird_interact.core.errors import TooHeavyError
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.task import Phase
from bird_interact.grading.compare.accepted_results import (
    Problem,
    Reading,
    agrees_but_for_lists,
    is_a_rounding,
    mismatch,
    rounding_destroys,
)
from bird_interact.grading.compare.comparison import states_precision, too_many_rows, wrong_shape
from bird_interact.grading.compare.quick import surely_passes_semantic
from bird_interact.grading.compare.rerunning import CUTTING_WORDS, ranked_reading, unrounded
from bird_interact.grading.compare.tolerance import is_nothing
from bird_interact.grading.deliverables import asks_for_rows
from bird_interact.grading.grader import Grader
from bird_interact.grading.solutions import Solutions
from bird_interact.grading.test_cases import run_in_order
from bird_interact.grading.twins.judge import TwinJudge
from bird_interact.grading.twins.making import Case
from bird_interact.grading.verdicts import Renames, Stage, Verdict
from bird_interact.grading.writes.judge import WriteJudge
from bird_interact.processes.compute import Compute, is_light, split_aside
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.lexer import first_word, renamed, words
from bird_interact.sql.open_lists import LISTING_WORDS, open_separators
from bird_interact.sql.ranking import inner_tie_breaks

_READS = ("select", "with", "values", "table", "show", "explain", "pragma", "call", "")
_SETTING_A_COUNTER = re.compile(r"(\s|--.*\n)*select\s+(pg_catalog\.)?setval\b", re.IGNORECASE)
_OF_ROWS = ("wrong_rows", "wrong_order")
_NO_EFFECT = (
    "the solution returns no table, and changes nothing or makes a view, routine or rule that no sample shows at work; "
    "give the task test cases"
)
_UNMET = "no sampled write tells {name} from a stub; give the task test cases, or drop that part"


@dataclass(frozen=True)
class Solution:
    readings: tuple[Reading, ...] = ()  # the first is the solution as written; none if it returns no table
    error: str | None = None
    has_inner_ties: bool = False


class SemanticGrader(Grader):
    def __init__(self, compute: Compute) -> None:
        super().__init__(compute)
        self.solutions = Solutions(self._evaluate)
        self.twins = TwinJudge(compute)
        self.writes = WriteJudge(compute, self.twins)

    async def _judge(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        with workspace.one_submission():
            verdict = await self._judge_in(workspace, stage, phase, sql)
            if verdict.may_be_inherited and stage.answer != stage.solution:
                # Phase 1 may have left other times, ids or last digits. What is right without them is right.
                as_ours = await self.compute.on_text(renamed, sql, workspace.database.dialect, _back(stage, workspace))
                if (again := await self._judge_in(workspace, stage.tasks_own, phase, as_ours)).passed:
                    return again
            return verdict

    async def _judge_in(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        if phase.judged_by_tests:
            verdict, inspection = await self._run_tests(workspace, stage, phase, sql, inspects=True)
            if not (verdict.passed and inspection):
                return verdict
            return await self.writes.judge_side_effects(workspace, stage, phase, sql, inspection)
        if phase.category == "Query":
            return await self._judge_query(workspace, stage, phase, sql)
        is_compared = await self.returns_a_table(workspace, stage, phase)
        if is_compared and not (verdict := await self._compare(workspace, stage, phase, sql)).passed:
            if verdict.reason not in _OF_ROWS or stage.is_exact:
                return verdict
            left = await self.writes.judge(workspace, stage, phase, sql)
            return replace(verdict, may_be_inherited=left.passed or left.may_be_inherited)
        left = await self.writes.judge(workspace, stage, phase, sql)
        if left.passed and not is_compared and not await self.writes.shows_something(workspace, stage, phase):
            return Verdict("cannot_tell", _NO_EFFECT)
        if left.passed and (name := await self.twins.unmet_rule(Case(workspace, stage, phase))):
            return Verdict("cannot_tell", _UNMET.format(name=name))
        return replace(left, is_empty=verdict.is_empty) if is_compared else left

    async def _judge_query(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        verdict = await self._compare(workspace, stage, phase, sql)
        verdict = replace(verdict, may_be_inherited=verdict.reason in _OF_ROWS, is_exact=not verdict.solution_wrote)
        if not (verdict.passed or (verdict.may_be_inherited and stage.answer != stage.solution)):
            return verdict
        if not (verdict.solution_wrote or verdict.answer_wrote):
            return verdict
        left = await self.writes.judge_what_lasts(workspace, stage, phase, sql, verdict)
        return replace(verdict, renames=left.renames) if left.passed else left

    async def returns_a_table(self, workspace: Workspace, stage: Stage, phase: Phase) -> bool:
        last = (await split_aside(phase.solution, workspace.database.dialect))[-1:]
        if not any(first_word(text) in _READS or "returning" in words(text) for text in last):
            return False
        if _SETTING_A_COUNTER.match(last[0]) and not asks_for_rows(phase):
            return False
        return bool((await self.solutions.expect(workspace, stage.solution, phase)).value.readings)

    async def passes_on_real_data(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> bool:
        """For a phase without test cases."""
        if phase.category == "Query":
            return (await self._compare(workspace, stage, phase, sql)).passed
        return (await (await self.writes.examiner(workspace, stage, phase)).judge(sql)).passed

    async def _evaluate(self, session: Session, workspace: Workspace, phase: Phase) -> tuple[Result, Solution]:
        return await evaluate_solution(self.compute, session, workspace.database.dialect, phase)

    async def _compare(self, workspace: Workspace, stage: Stage, phase: Phase, sql: str) -> Verdict:
        dialect = workspace.database.dialect
        expected = await self.solutions.expect(workspace, stage.solution, phase)

        async def judge(session: Session) -> Verdict:
            return await judge_answer(self.compute, session, dialect, phase, expected.value, sql, expected.wrote)

        return await workspace.try_answer(stage.answer, lambda sandbox: sandbox.trial(judge))


def _back(stage: Stage, workspace: Workspace) -> Renames:
    """From the accepted answer's names to the solution's, but for those that mean something else as well."""
    tables = workspace.database.facts.catalog.tables
    taken = {table.name.lower() for table in tables} | {
        column.name.lower() for table in tables for column in table.columns
    }
    return tuple((theirs, ours) for ours, theirs in stage.renames if theirs.lower() not in taken)


async def evaluate_solution(
    compute: Compute, session: Session, dialect: Dialect, phase: Phase
) -> tuple[Result, Solution]:
    """What the solution returns as written, and all that it may stand for."""
    result = await run_in_order(session, phase.sol_sql, whole=True)
    if result.columns is None:
        return result, Solution(error=result.error)
    judge = _Judge(compute, session, dialect, phase)
    readings = await judge.readings(phase.solution, result)
    as_written = len(readings)
    try:
        for sql in await judge.other_tie_breaks(phase.solution):
            other = await session.run(sql)
            if other.error is None and await judge.mismatch(readings, other):
                readings += await judge.readings(sql, other)
    except TooHeavyError:
        pass  # the readings so far stand
    return result, Solution(tuple(readings), has_inner_ties=len(readings) > as_written)


async def judge_answer(
    compute: Compute,
    session: Session,
    dialect: Dialect,
    phase: Phase,
    solution: Solution,
    sql: str,
    solution_wrote: bool = False,
) -> Verdict:
    readings = list(solution.readings)
    enough_rows = 1 + max((len(reading.result.rows) for reading in readings), default=0)
    await split_aside(sql, dialect)
    result = await session.run(sql, enough_rows)
    if result.error is not None:
        return Verdict.did_not_run(result)
    if not readings:
        return Verdict("solution_broken", solution.error or "the solution returns no table and has no test cases")
    wrote, judge = session.may_have_written, _Judge(compute, session, dialect, phase)
    try:
        problem = await judge.mismatch(readings, result)
        # Formatting changes no row count.
        if problem and problem[0] in _OF_ROWS and len(result.rows) < enough_rows:
            bare = await judge.unrounded(sql, result)
            if bare and not await judge.mismatch(readings, bare[1]):
                is_its_own = await compute.on_rows([result, bare[1]], is_a_rounding, result, bare[1])
                problem = None if is_its_own else problem
    except TooHeavyError as error:
        problem = "not_comparable", str(error)
    is_empty = is_light(readings[0].result) and is_nothing(readings[0].result)
    return Verdict(*(problem or ("passed", "")), answer_wrote=wrote, solution_wrote=solution_wrote, is_empty=is_empty)


@dataclass(frozen=True)
class _Judge:
    compute: Compute
    session: Session
    dialect: Dialect
    phase: Phase

    async def mismatch(self, readings: list[Reading], answer: Result) -> Problem | None:
        first = readings[0].result
        if problem := wrong_shape(answer, len(first.columns or ())):
            return problem
        if answer.truncated:
            return too_many_rows(len(first.rows))
        if answer.fingerprint and answer.fingerprint == first.fingerprint:
            return None
        if surely_passes_semantic(answer, first, self.phase.conditions):
            return None
        results = [answer, *(result for reading in readings for result in reading.results)]
        arguments = readings, self.phase.conditions, answer
        problem = await self.compute.on_rows(results, mismatch, *arguments)
        if not problem or words(self.phase.solution).isdisjoint(LISTING_WORDS):
            return problem
        if not (separators := await self.compute.parse(open_separators, self.phase.solution, self.dialect)):
            return problem
        is_right = await self.compute.on_rows(results, agrees_but_for_lists, *arguments, separators)
        return None if is_right else problem

    async def unrounded(self, sql: str, rounded: Result) -> tuple[str, Result] | None:
        """The query without its formatting, and its result. None if it has none, or a precision is asked for."""
        if states_precision(self.phase.conditions):
            return None
        run = partial(self.session.run, keep_rows=len(rounded.rows) + 1)
        found = await unrounded(self.compute, run, self.dialect, sql)
        if not found or len(found[1].rows) != len(rounded.rows):
            return None
        result = found[1]
        try:
            is_destroyed = await self.compute.on_rows([rounded, result], rounding_destroys, rounded, result)
        except TooHeavyError:
            return None
        return None if is_destroyed else found

    async def readings(self, sql: str, result: Result) -> list[Reading]:
        readings = [await self._ranked(sql, result)]
        if bare := await self.unrounded(sql, result):
            readings.append(await self._ranked(*bare))
        return readings

    async def other_tie_breaks(self, sql: str) -> list[str]:
        if words(sql).isdisjoint(CUTTING_WORDS):
            return []
        return await self.compute.parse(inner_tie_breaks, sql, self.dialect) or []

    async def _ranked(self, sql: str, result: Result) -> Reading:
        is_ordered = self.phase.conditions.is_ordered
        return await ranked_reading(self.compute, self.session.run, self.dialect, sql, result, is_ordered)
