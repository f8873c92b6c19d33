"""Whether samples show the solution's definitions at work. Where they don't, empty ones would pass. No I/O here."""

from dataclasses import dataclass

from bird_interact.core.results import Result
from bird_interact.core.schema import Routine
from bird_interact.grading.compare.tolerance import is_nothing
from bird_interact.grading.writes.contents import has_same_rows
from bird_interact.grading.writes.matching import Change, Match, key
from bird_interact.grading.writes.plans import Plan, Seen, in_turn, is_raised
from bird_interact.grading.writes.probes import Probe
from bird_interact.sql.lexer import words

_WRITING = ("insert", "update", "delete", "merge", "truncate", "execute", "call", "perform")


def has_work_to_show(change: Change) -> bool:
    """Routines that can be called, and new views, tables or columns."""
    made = [table for table in change.end.tables if change.redefines(table) and not change.rules_changed(table)]
    return bool(made) or any(not routine.is_for_triggers for routine in change.new_code)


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
    def may_write(self) -> bool:
        return bool(self.plan.calls) and any(not words(each.definition).isdisjoint(_WRITING) for each in self._routines)

    def works(self, uncalled: Seen | None) -> bool:
        """Each view can be read, and some call of each routine returns, raises or writes.

        `uncalled` is what is seen without the calls, if they may write.
        """
        for each, contents in zip(self.plan.first, self.seen.first, strict=True):
            if self.change.redefines(each.table) and isinstance(contents, Result) and contents.error is not None:
                return False
        tables = zip(self.seen.last, uncalled.last, strict=True) if uncalled else ()
        wrote = any(isinstance(a, Result) and isinstance(b, Result) and not has_same_rows(a, b) for a, b in tables)
        shown = {
            probe.routine
            for probe, call in zip(in_turn(self.probes)[0], self.seen.probes, strict=True)
            if is_raised(call) or (call.error is None and (wrote or (probe.returns_rows and not is_nothing(call))))
        }
        return shown.issuperset(self._routines)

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
