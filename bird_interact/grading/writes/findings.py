"""Comparing what the two sides showed after a write: their tables, and what became of each probe."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, cycle
from typing import NamedTuple

from bird_interact.core.errors import TooHeavyError
from bird_interact.core.results import Result
from bird_interact.core.schema import Inspection
from bird_interact.grading.compare.accepted_results import Reading, mismatch
from bird_interact.grading.compare.quick import is_same
from bird_interact.grading.compare.tolerance import Tolerance
from bird_interact.grading.verdicts import Renames
from bird_interact.grading.writes.contents import (
    Contents,
    Layout,
    difference,
    disturbance,
    has_same_rows,
    steady_difference,
    steady_for_random,
)
from bird_interact.grading.writes.digests import Digest
from bird_interact.grading.writes.matching import is_asked_for
from bird_interact.grading.writes.order import is_out_of_order, is_sorted_as_asked
from bird_interact.grading.writes.plans import Plan, Planner, Readback, Seen, Varying, in_turn, is_raised, sqlstate
from bird_interact.grading.writes.probes import Probe
from bird_interact.grading.writes.request_words import speaks_of
from bird_interact.grading.writes.varying import Gap, could_be_a_third_run
from bird_interact.processes.compute import Compute
from bird_interact.sql.lexer import mentions, words

_OF_NOTHING = ("null", "nulls", "zero", "0", "false", "none", "empty")  # then the request says what stands for it
_OF_A_KEY = ("23503", "23505")  # a missing parent, and a value that is taken
_GENERATED_ALWAYS, _BAD_RANGE, _BAD_VALUE_FOR_TYPE = "428C9", "22000", "22"  # SQLSTATEs, and a class of them


@dataclass(frozen=True)
class Finding:
    difference: str | None = None
    failure: Result | None = None  # the answer's own error
    checks: tuple[str, ...] = ()  # the statements that show the difference
    may_be_inherited: bool = False  # all that differs is values in tables that the solution changes
    is_exact: bool = True
    timed_out: bool = False  # a read or a probe did, on the answer's side
    wrote: bool = True
    renames: Renames = ()
    left: Inspection | None = None


Reader = Callable[[Readback], Awaitable[Contents]]


class Starts(NamedTuple):
    """Reading a table of the real data as it was before a side ran."""

    solution: Reader
    answer: Reader | None  # None where both start alike


@dataclass
class Comparer:
    compute: Compute
    planner: Planner
    is_demanding: bool
    starts: Starts | None  # None on a twin
    starts_alike: bool  # phase 1 left both sides the very same rows
    theirs_again: Seen | None = None  # another run of the answer's, where the solution's runs may differ
    gap: Gap = field(default_factory=Gap)
    is_exact: bool = True

    async def finding(
        self, probes: list[Probe], plans: tuple[Plan, Plan], mine: Seen, again: Seen | None, theirs: Seen
    ) -> Finding:
        if theirs.timed_out and not mine.timed_out:
            return Finding("what the answer left takes too long to read or to try", timed_out=True)
        (early, odd), plan, found = in_turn(probes), plans[0], None
        for at, each in enumerate(plan.first):
            expected, given = mine.first[at], theirs.first[at]
            later, other = (run.first[at] if run else None for run in (again, self.theirs_again))
            if not (problem := await self._tables(each, expected, later, given, other, False)):
                continue
            finding = Finding(problem, checks=(f"SELECT * FROM {each.table.sql_name}",))
            if not (self.starts and self.starts.answer):
                return replace(finding, may_be_inherited=not self.starts)
            # Phase 1 may have left it otherwise. What the solution leaves alone, the answer must leave as it found it.
            if await self._is_changed(each, expected):
                if _count(expected) != _count(given):
                    return finding
                found = found or replace(finding, may_be_inherited=True)
            elif not await are_same(self.compute, await self.starts.answer(plans[1].first[at]), given):
                return finding
        if found:
            return found
        for at, probe in enumerate(early):
            varies = again and probe.kind == "call" and not is_same(mine.probes[at], again.probes[at], False)
            rerun, other_rerun = (run.probes[at] if run and varies else None for run in (again, self.theirs_again))
            if problem := await self._outcome(probe, mine.probes[at], theirs.probes[at], rerun, other_rerun):
                leading_up = [earlier.solution for earlier in early[:at] if earlier.kind != "call"]
                is_of_values = probe.kind == "call" and not self.starts_alike
                return Finding(problem, checks=(*leading_up, probe.solution), may_be_inherited=is_of_values)
        ours, ours_again, others, others_again = (
            [*run.last, *run.midway] if run else [] for run in (mine, again, theirs, self.theirs_again)
        )
        for at, (expected, each) in enumerate(zip(ours, chain(plan.last, cycle(plan.midway)), strict=False)):
            later, other = (run[at] if at < len(run) else None for run in (ours_again, others_again))
            if problem := await self._tables(each, expected, later, others[at], other, True):
                checks = (*(probe.solution for probe in early), f"SELECT * FROM {each.table.sql_name}")
                return Finding(
                    f"after sampled calls and writes, {problem}", checks=checks, may_be_inherited=not self.starts_alike
                )
        for at, probe in enumerate(odd):
            if problem := await self._outcome(probe, mine.odd[at], theirs.odd[at]):
                return Finding(problem, checks=tuple(each.solution for each in (*early, *odd[: at + 1])))
        return Finding(is_exact=self.is_exact)

    async def _tables(
        self,
        each: Readback,
        expected: Contents,
        again: Contents | None,
        given: Contents,
        given_again: Contents | None,
        was_probed: bool,
    ) -> str | None:
        table = each.table
        if isinstance(expected, Result) and expected.error is not None:
            return None
        if isinstance(given, Result) and given.error is not None:
            return f"{table.name} cannot be read: {given.error}"
        other = next(theirs for mine, theirs in self.planner.found.tables if mine.sql_name == table.sql_name)
        if isinstance(given, Result) and len(given.columns or ()) != len(other.columns):
            return f"{table.name} has other columns than it had on other rows"
        layout = self.planner.layout(table, other, was_probed)
        is_in_order = all(at == other_at for at, other_at in layout.pairs)
        if is_in_order and _fingerprint(expected) and _fingerprint(expected) == _fingerprint(given):
            return None
        try:
            if not self.is_demanding and await self._is_changed(each, expected):
                self.is_exact = False
                return None
            problem = await self._difference(each, expected, again, given, layout)
            runs = [
                run for run in (expected, again, given, given_again) if isinstance(run, Result) and run.error is None
            ]
            if not problem and len(runs) == 4:
                problem = await self.compute.on_rows(
                    runs, steady_for_random, runs[0], runs[1], runs[2], runs[3], layout
                )
            if not problem and table.kind == "view" and self.planner.solution.redefines(table):
                problem = await self._order(table.query or table.definition, expected, given, layout.pairs)
        except TooHeavyError as error:
            problem = f"it cannot be compared: {error}"
        return problem and f"in {'the index of ' if table.is_index else ''}{table.name}, {problem}"

    def _tolerance(self, is_a_result: bool) -> Tolerance:
        """Of a large balance, or of seconds since 1970, a millionth is much. Only single precision needs it."""
        tolerance = Tolerance.LAST_PLACE
        if self.planner.reads_reals:
            tolerance |= Tolerance.MILLIONTH
        if is_a_result and words(self.planner.phase.request).isdisjoint(_OF_NOTHING):
            tolerance |= Tolerance.NOTHING
        return tolerance

    async def _order(
        self, definition: str, expected: Contents, given: Contents, pairs: Sequence[tuple[int, int]]
    ) -> str | None:
        if isinstance(expected, Digest) or isinstance(given, Digest):
            return None
        if is_sorted_as_asked(definition, self.planner.phase, self.planner.dialect) and await self.compute.on_rows(
            [expected, given], is_out_of_order, definition, expected, given, pairs
        ):
            return "the rows come in another order"
        return None

    async def _is_changed(self, each: Readback, expected: Contents) -> bool:
        """Whether the solution changes it."""
        if not self.starts or self.planner.solution.redefines(each.table):
            return True
        return not await are_same(self.compute, await self.starts.solution(each), expected)

    async def _difference(
        self, each: Readback, expected: Contents, again: Contents | None, given: Contents, layout: Layout
    ) -> str | None:
        if isinstance(expected, Digest) and isinstance(given, Digest):
            self.is_exact &= all(hashed.how == "exact" for hashed in each.hashing)
            return expected.difference(given)
        if isinstance(expected, Digest) or isinstance(given, Digest):
            counts = _count(expected), _count(given)
            return f"expected {counts[0]:,} rows, got {counts[1]:,}" if counts[0] != counts[1] else "its size differs"
        later = again if isinstance(again, Result) else None
        arguments = expected, later, given, layout, self.planner.phase.conditions, self._tolerance(each.table.is_view)
        problem, is_exact = await self.compute.on_rows([expected, given], difference, *arguments, self.gap)
        self.is_exact &= is_exact
        if problem or is_exact or not (self.starts and layout.old):
            return problem
        start = await self.starts.solution(each)
        if isinstance(start, Digest) or start.error is not None:
            return None
        return await self.compute.on_rows([start, expected, given], disturbance, start, expected, given, layout)

    def _is_meant(self, probe: Probe, refusal: Result) -> bool:
        """Whether the solution refuses a probe on purpose, and not by a choice that the request leaves open."""
        state = sqlstate(refusal)
        if is_raised(refusal) or (state.isdecimal() and f"'{state}'" in self.planner.phase.solution):
            return True
        if probe.routine:  # it may leave the requested error to a key
            leaves_it = state in _OF_A_KEY and "raise" not in words(probe.routine.definition)
            return leaves_it and speaks_of("failing", self.planner.phase.request)
        if state == _GENERATED_ALWAYS:
            return speaks_of("no value by hand", self.planner.phase.request)
        if probe.kind == "call" or state == _BAD_RANGE:
            return False
        return probe.kind == "odd" or not state.startswith(_BAD_VALUE_FOR_TYPE)

    async def _outcome(
        self,
        probe: Probe,
        mine: Result,
        theirs: Result,
        again: Result | None = None,
        theirs_again: Result | None = None,
    ) -> str | None:
        """`again` is the solution's second result, if that differs from its first."""
        if again and (mine.error is None) != (again.error is None):
            return None
        if mine.error is not None:
            if theirs.error is None and self._is_meant(probe, mine):
                return f"`{probe.answer}` should fail, as in: {mine.error}"
            code, request = sqlstate(mine), self.planner.phase.request
            is_asked = speaks_of("error code", request) and mentions(request, code)
            if is_asked and theirs.error is not None and sqlstate(theirs) != code:
                return f"`{probe.answer}` should fail with SQLSTATE {code}"
            return None
        if theirs.error is not None:
            return None if probe.kind == "limit" else f"`{probe.answer}` fails: {theirs.error}"
        names = list(zip(mine.columns or (), theirs.columns or (), strict=False)) if probe.kind == "call" else []
        for name, given in names if len(names) > 1 else ():
            if name.lower() != given.lower() and is_asked_for(name, self.planner.phase.request):
                return f"`{probe.answer}` should give {name} where it gives {given}"
        if (
            probe.kind != "call"
            or (not probe.returns_rows and list(mine.rows) in ([(None,)], [("",)]))
            or mine.columns is None
            or (mine.fingerprint and mine.fingerprint == theirs.fingerprint)
        ):
            return None
        conditions = self.planner.phase.conditions.model_copy(update={"order": False})
        tolerance = self._tolerance(is_a_result=True)
        arguments = [Reading(mine)], conditions, theirs, tolerance
        try:
            if again:
                is_near = await self.compute.on_rows(
                    [mine, again, theirs], could_be_a_third_run, mine, again, theirs, theirs_again, self.gap
                )
                if is_near and not await self.compute.on_rows(
                    [mine, again, theirs], steady_difference, mine, again, theirs, conditions, tolerance
                ):
                    return None
                return f"`{probe.answer}` returns what no run of the solution's would"
            found = await self.compute.on_rows([mine, theirs], mismatch, *arguments)
            definition = probe.routine.definition if probe.routine else ""
            pairs = [(at, at) for at in range(len(mine.columns))]
            problem = found[1] if found else await self._order(definition, mine, theirs, pairs)
        except TooHeavyError as error:
            return f"what `{probe.answer}` returns cannot be compared: {error}"
        return problem and f"for `{probe.answer}`, {problem}"


async def are_same(compute: Compute, first: Contents, second: Contents) -> bool:
    if isinstance(first, Digest) or isinstance(second, Digest):
        return isinstance(first, Digest) and isinstance(second, Digest) and not first.difference(second)
    try:
        is_read = first.error is None and second.error is None
        return is_read and await compute.on_rows([first, second], has_same_rows, first, second)
    except TooHeavyError:
        return False


def _count(contents: Contents) -> int:
    return contents.count if isinstance(contents, Digest) else len(contents.rows)


def _fingerprint(contents: Contents) -> bytes | None:
    return contents.fingerprint if isinstance(contents, Result) else None


def varying_columns(plan: Plan, once: Seen, again: Seen) -> Varying:
    """Of tables too large to read, where the solution's two runs left different values."""
    return frozenset(
        (each.table.sql_name, each.table.columns.index(hashed.column))
        for each, first, second in zip(plan.first, once.first, again.first, strict=True)
        if isinstance(first, Digest) and isinstance(second, Digest)
        for hashed, one, other in zip(
            [hashed for hashed in each.hashing if hashed.may_vary], first.columns, second.columns, strict=True
        )
        if one != other
    )
