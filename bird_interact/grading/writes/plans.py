"""What each side is asked once its SQL has run: which tables are read, and how, and which probes it is put to."""

import re
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

from bird_interact.core.dialect import Dialect
from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.core.schema import NUMERIC, Table
from bird_interact.core.task import Phase
from bird_interact.core.twin import TWIN_RESULT_ROWS
from bird_interact.grading.compare.comparison import fewest_places
from bird_interact.grading.writes.contents import Contents, Layout, read_contents
from bird_interact.grading.writes.digests import Hashed
from bird_interact.grading.writes.matching import Change, Match
from bird_interact.grading.writes.probes import Probe, speaks_of_later_rows, written_by
from bird_interact.sql.lexer import first_word, mentions, words

_CALLS_READ_AFTER = 6
_WRITE = re.compile(
    r"\b(insert\s+(or\s+\w+\s+)?into|delete\s+from|update\s+\S+(\s+\w+){0,2}\s+set|merge|truncate|refresh)\b", re.I
)

Varying = frozenset[tuple[str, int]]  # the solution's tables and columns whose values differ from run to run


@dataclass(frozen=True)
class Readback:
    table: Table
    hashing: tuple[Hashed, ...]  # should it be too large to read


@dataclass(frozen=True)
class Plan:
    first: tuple[Readback, ...]
    calls: tuple[str, ...]
    writes: tuple[str, ...]
    last: tuple[Readback, ...]
    odd: tuple[str, ...]
    with_columns: bool  # the digest of each column, to learn which vary
    midway: tuple[Readback, ...] = ()  # read among the probes too, as later ones may wipe out a difference
    touches: tuple[str, ...] = ()

    @property
    def steps(self) -> tuple[object, ...]:
        """What it reads and tries, however it hashes."""
        return (
            [each.table for each in self.first],
            [each.table for each in self.last],
            self.calls,
            self.touches,
            self.writes,
            self.odd,
        )


@dataclass(frozen=True)
class Seen:
    first: list[Contents]
    probes: list[Result]
    last: list[Contents]
    odd: list[Result]
    midway: list[Contents]  # the plan's, over and over
    at: float = field(default_factory=time.monotonic, compare=False)

    def has_same_rows(self, other: "Seen") -> bool:
        def marks(seen: Seen) -> list[object]:
            found = (*seen.first, *seen.probes, *seen.last)
            return [list(each.rows) if isinstance(each, Result) else each for each in found]

        return marks(self) == marks(other)

    @property
    def timed_out(self) -> bool:
        everything = (*self.first, *self.probes, *self.last, *self.odd, *self.midway)
        return any(isinstance(found, Result) and found.timed_out for found in everything)


async def look(
    session: Session, dialect: Dialect, plan: Plan, untouched: dict[Readback, Contents] | None = None
) -> Seen:
    """`untouched` remembers the tables that nothing wrote to, among tries on the same rows."""

    async def read(each: Readback) -> Contents:
        return await read_contents(session, dialect, each.table, each.hashing, plan.with_columns)

    first = [await read(each) for each in plan.first]
    probes, midway = list[Result](), list[Contents]()
    for number, sql in enumerate(plan.calls):
        probes.append(await session.run(sql, TWIN_RESULT_ROWS))
        midway += [await read(each) for each in plan.midway if number < _CALLS_READ_AFTER]
    rounds = [tuple(writes) for _, writes in groupby(plan.writes, first_word)] if plan.midway else [plan.writes]
    for writes in [plan.touches, *rounds] if plan.touches else rounds:
        probes += await session.try_each(writes)
        midway += [await read(each) for each in plan.midway]
    written = (await session.inspect(False)).written if plan.last and untouched is not None else None
    last = []
    for each in plan.last:
        if untouched is None or _may_hold(written, each.table) or each.table.is_index or each.table.is_partition:
            last.append(await read(each))
        else:
            last.append(untouched.get(each) or untouched.setdefault(each, await read(each)))
    return Seen(first, probes, last, await session.try_each(plan.odd), midway)


def in_turn(probes: list[Probe]) -> tuple[list[Probe], list[Probe]]:
    """Those before the tables are read again, and those after."""
    early = [probe for kind in ("call", "touch", "write") for probe in probes if probe.kind == kind]
    return early, [probe for probe in probes if probe.kind in ("odd", "limit")]


def sqlstate(refusal: Result) -> str:
    return str((refusal.diagnostics or {}).get("sqlstate"))


def is_raised(result: Result) -> bool:
    """Whether a routine failed on purpose: by `RAISE`, `ASSERT` or `INTO STRICT`."""
    found = result.diagnostics or {}
    return found.get("source_function") == "exec_stmt_raise" or sqlstate(result).startswith("P0")


@dataclass
class Planner:
    phase: Phase
    dialect: Dialect
    solution: Change
    written: frozenset[str] | None  # by the solution
    found: Match

    @cached_property
    def reads_reals(self) -> bool:
        """Numbers of single precision, which only an engine with typed columns has."""
        if not self.dialect.rows.are_text:
            return False
        catalog = self.solution.end
        reals = [column.name for table in catalog.tables for column in table.columns if column.type == "real"]
        code = f"{self.phase.solution} {catalog.code}"
        return any(mentions(code, name) for name in ("real", "float4", *reals))

    @cached_property
    def _writing_code(self) -> str:
        """The routines and triggers that the solution defines, if they write."""
        texts = [routine.definition for routine in self.solution.new_code]
        texts += [item.text for item in self.solution.added if item.kind in ("trigger", "rule")]
        return "\n".join(texts) if any(map(_WRITE.search, texts)) else ""

    def plans(
        self, probes: list[Probe], answer_wrote: frozenset[str] | None, varying: Varying | None, is_on_a_twin: bool
    ) -> tuple[Plan, Plan]:
        """For the solution, and for the answer. `varying` is None unless the clock or chance may play a part."""
        first = [
            pair
            for pair in self.found.tables
            if pair[0].sql_name in self.found.redefined
            or (pair[0].kind != "view" and (_may_hold(self.written, pair[0]) or _may_hold(answer_wrote, pair[1])))
        ]
        early, odd = in_turn(probes)
        # Reading a view may run a function that writes.
        may_run_code = is_on_a_twin and self.found.catalog.routines and any(theirs.is_view for _, theirs in first)
        stored = [pair for pair in self.found.tables if not pair[0].is_view or self._fills_later(pair[0])]
        last = stored if early or may_run_code else []
        readbacks = [[self._readbacks(*pair, varying or frozenset()) for pair in tables] for tables in (first, last)]
        changing = "\n".join([self._writing_code, *(probe.solution for probe in early if probe.kind == "touch")])
        ours, theirs = (
            Plan(
                tuple(pair[side] for pair in readbacks[0]),
                tuple((probe.solution, probe.answer)[side] for probe in early if probe.kind == "call"),
                tuple((probe.solution, probe.answer)[side] for probe in early if probe.kind == "write"),
                tuple(pair[side] for pair in readbacks[1]),
                tuple((probe.solution, probe.answer)[side] for probe in odd),
                varying is not None,
                tuple(pair[side] for pair in readbacks[1] if early and mentions(changing, pair[0].table.name)),
                tuple((probe.solution, probe.answer)[side] for probe in early if probe.kind == "touch"),
            )
            for side in (0, 1)
        )
        return ours, theirs

    def _fills_later(self, view: Table) -> bool:
        """By a refresh, or as samples go into a new table or column that it reads."""
        new = [table for table in self.solution.end.tables if not table.is_view and self.solution.redefines(table)]
        code = "\n".join(routine.definition for routine in self.solution.new_code)
        if view.kind == "materialized view" and "refresh" in words(code) and mentions(code, view.name):
            return True
        return self.found.is_refreshed(view) or any(mentions(view.query or view.definition, each.name) for each in new)

    def layout(self, mine: Table, theirs: Table, was_probed: bool) -> Layout:
        pairs, earlier = self.found.columns[mine.sql_name], self.solution.earlier(mine)
        renamed = [at for at, other in pairs if mine.columns[at].name.lower() != theirs.columns[other].name.lower()]
        inserts = was_probed or ("insert" in words(self.phase.solution) and _may_hold(self.written, mine))
        then = {column.name: at for at, column in enumerate(earlier.columns)} if earlier else {}
        # A column that is added numbers the old rows in whatever order they are stored, unless the solution sorts them.
        is_sorted = "update" in written_by(self.phase.solution, mine) and "order" in words(self.phase.solution)
        unsorted = [at for at, _ in pairs if inserts or not (is_sorted or mine.columns[at].name in then)]
        numbered = tuple(at for at in unsorted if mine.columns[at].is_numbered)
        old = tuple((at, then[mine.columns[at].name]) for at, _ in pairs if mine.columns[at].name in then)
        is_open = was_probed and earlier and not speaks_of_later_rows(self.phase.request, self.phase.solution)
        new = [at for at, _ in pairs if is_open and mine.columns[at].name not in then]
        routines = self.solution.new_code if new else []
        writers = "\n".join(each.definition for each in routines if written_by(each.definition, mine))
        unsaid = tuple(at for at in new if not mentions(writers, mine.columns[at].name))  # else calls are to fill it
        # Where a new counter starts is judged on the real data, as either side may give the number outright.
        counted = (at for at, other in pairs if was_probed and theirs.columns[other].is_numbered and at in dict(old))
        unsaid += tuple(at for at in counted if self.solution.numbers_anew(mine, mine.columns[at]))
        # A column whose type the solution changes may be written another way.
        old = tuple(pair for pair in old if earlier and mine.columns[pair[0]].type == earlier.columns[pair[1]].type)
        return Layout(tuple(pairs), tuple(renamed), numbered, unsaid, () if mine.is_view else old)

    def _readbacks(self, mine: Table, theirs: Table, varying: Varying) -> tuple[Readback, Readback]:
        layout, places = self.layout(mine, theirs, False), fewest_places(self.phase.conditions)
        numeric = NUMERIC if self.dialect.rows.are_text else (*NUMERIC, "other")  # there any column may hold numbers
        is_written = mine.sql_name in self.found.redefined or _may_hold(self.written, mine)
        ours: list[Hashed] = []
        others: list[Hashed] = []
        unnamed = [(mine.columns[at], theirs.columns[other]) for at, other in layout.pairs if at in layout.open]
        for at, other_at in layout.pairs:
            pair, is_new = (mine.columns[at], theirs.columns[other_at]), at not in dict(layout.old)
            is_computed = is_new or pair[0].generated or (is_written and mentions(self.phase.solution, pair[0].name))
            # A column that was paired by position alone may stand for any other such.
            rivals = [column for each in (unnamed if at in layout.open else [pair]) for column in each]
            has_real = self.dialect.rows.are_text and any(column.type == "real" for column in rivals)
            # A trigger may set any column.
            may_vary = (
                is_computed
                or bool(pair[0].default)
                or any(each.table == mine.name for each in self.solution.end.triggers)
            )
            for column, side in zip(pair, (ours, others), strict=True):
                hashed = Hashed(column, places=places, is_new=is_new, may_vary=may_vary, is_open=at in layout.open)
                if (mine.sql_name, at) in varying:
                    hashed = replace(hashed, how="presence")
                elif at in layout.numbered:
                    hashed = replace(hashed, how="apart")
                elif is_computed and column.kind in numeric:
                    as_real = has_real and column.kind != "integer"
                    hashed = replace(hashed, how="number", as_real=as_real)
                side.append(hashed)
        return Readback(mine, tuple(ours)), Readback(theirs, tuple(others))


def _may_hold(written: frozenset[str] | None, table: Table) -> bool:
    return written is None or table.name in written
