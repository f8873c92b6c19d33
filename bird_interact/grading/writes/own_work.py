"""Whether samples show the solution's definitions at work. Where they don't, empty ones would pass. No I/O here."""

from collections.abc import Iterable
from dataclasses import dataclass

from bird_interact.core.results import Result
from bird_interact.core.schema import Routine
from bird_interact.grading.compare.tolerance import is_nothing
from bird_interact.grading.writes.contents import has_same_rows
from bird_interact.grading.writes.matching import Change, Match, called_by, key
from bird_interact.grading.writes.plans import Plan, Seen, in_turn, is_raised
from bird_interact.grading.writes.probes import Probe, may_write, tries_rules, without_messages, written_by
from bird_interact.sql.lexer import words

_TESTING = ("if", "when", "assert", "strict")


def has_work_to_show(change: Change) -> bool:
    """Routines that can be called, and new views, tables or columns."""
    made = [table for table in change.end.tables if change.redefines(table)]
    made = [table for table in made if not (change.earlier(table) and change.rules_changed(table))]
    return bool(made) or any(not routine.is_for_triggers for routine in change.new_code)


def _returns_something(probe: Probe, call: Result) -> bool:
    if probe.is_a_sweep:
        return any(row[-1] not in (None, 0) for row in call.rows)
    return probe.returns_rows and not is_nothing(call)


@dataclass(frozen=True)
class OwnWork:
    change: Change
    found: Match
    probes: list[Probe]
    plan: Plan
    seen: Seen

    @property
    def _routines(self) -> list[Routine]:
        return [mine for mine, _ in self.found.routines if mine in self.change.new_code and not mine.is_for_triggers]

    @property
    def _writers(self) -> list[Routine]:
        """By themselves, or through another."""
        code = self.change.end
        return [each for each in self._routines if any(map(may_write, [each, *called_by(code, each.definition)]))]

    @property
    def may_write(self) -> bool:
        return bool(self.plan.calls) and bool(self._writers)

    def works(self, uncalled: Seen | None, in_scenarios: Iterable[Routine] = ()) -> bool:
        """Each view can be read, and some call of each routine returns or writes, or raises where that is its work.

        `uncalled` is what is seen without the calls, if they may write. `in_scenarios` are known to work.
        """
        for each, contents in zip(self.plan.first, self.seen.first, strict=True):
            if self.change.redefines(each.table) and isinstance(contents, Result) and contents.error is not None:
                return False
        tables = zip(self.seen.last, uncalled.last, strict=True) if uncalled else ()
        wrote = any(isinstance(a, Result) and isinstance(b, Result) and not has_same_rows(a, b) for a, b in tables)
        writers = self._writers if wrote else []
        calls = list(zip(in_turn(self.probes)[0], self.seen.probes, strict=True))
        taken = [(probe, call) for probe, call in calls if call.error is None]
        shown = {probe.routine for probe, call in taken if probe.routine in writers or _returns_something(probe, call)}
        raising = {probe.routine for probe, call in calls if is_raised(call)}
        passing = {probe.routine for probe, _ in taken}
        for routine in (routine for routine in self._routines if routine in raising):
            # Behind a guard that no call passes, a routine could do anything.
            is_guarded = not words(routine.definition).isdisjoint(_TESTING)
            if not is_guarded or (routine in passing and not self._changes_rows(routine)):
                shown.add(routine)
        return shown.union(in_scenarios).issuperset(self._routines)

    def _changes_rows(self, routine: Routine) -> bool:
        return any(written_by(without_messages(routine.definition), table) for table in self.change.end.tables)

    def takes_a_row(self, request: str) -> bool:
        """Each new table does whose rules are asked for. Else one that refuses every row would pass."""
        early = zip(in_turn(self.probes)[0], self.seen.probes, strict=True)
        taken = [probe.solution for probe, result in early if result.error is None]
        for table, _ in self.found.tables:
            is_new = table.kind == "table" and not self.change.earlier(table) and self.change.rules_changed(table)
            is_fillable = any(not (column.is_numbered or column.generated) for column in table.columns)
            is_filled = any(sql.startswith(f"INSERT INTO {table.sql_name} ") for sql in taken)
            if is_new and is_fillable and not is_filled and tries_rules(self.change, request, table):
                return False
        return True

    @property
    def blank_views(self) -> set[str]:
        """Those that it makes or changes, and that show nothing at any reading."""
        readings = list(zip((*self.plan.first, *self.plan.last), (*self.seen.first, *self.seen.last), strict=True))
        views = {each.table.name for each, _ in readings if each.table.is_view and self.change.redefines(each.table)}
        return views - {
            each.table.name for each, rows in readings if not (isinstance(rows, Result) and is_nothing(rows))
        }

    @property
    def is_blank(self) -> bool:
        """It makes views or tables, and they are empty, or columns, and they hold one value throughout."""
        blanks = []
        for each, contents in zip(self.plan.first, self.seen.first, strict=True):
            earlier = self.change.earlier(each.table)
            if not isinstance(contents, Result):
                return False
            if not earlier or each.table.is_view:
                blanks.append(is_nothing(contents))
            elif new := [at for at, one in enumerate(each.table.columns) if key(one) not in map(key, earlier.columns)]:
                blanks.append(len({repr([row[at] for at in new]) for row in contents.rows}) < 2)
        return bool(blanks) and all(blanks)
