"""Where an answer may leave the sequences and counters that number new rows. No I/O here."""

import re

from bird_interact.core.schema import Catalog, Column, Inspection, Table
from bird_interact.core.task import Phase
from bird_interact.grading.writes.matching import MismatchError, is_asked_for
from bird_interact.sql.lexer import mentions

_EMPTIES_A_TABLE = re.compile(r"\btruncate\b|\bdelete\s+from\s+\S+\s*(;|$)", re.IGNORECASE)
_SETS_A_COUNTER = re.compile(r"\b(restart|setval|sqlite_sequence)\b", re.IGNORECASE)
_OF_A_COUNTER = re.compile(
    r"\b(re-?start|reset\w* (\w+ )?ids?\b|sequence|counter|numbering|identity"
    r"|auto.?increment|start\w* (at|from|over|again))",
    re.IGNORECASE,
)
_MOST_SKIPPED_NUMBERS = 1_000_000  # an insert that meets a conflict uses one up


def check_counters(
    start: Inspection, solution: Inspection, own_start: Inspection, answer: Inspection, phase: Phase, is_demanding: bool
) -> None:
    """A sequence may move on as rows are added. It may not be used up, or wound back to numbers that are taken."""
    sql = phase.solution
    before, ours, theirs = dict(start.counters), dict(solution.counters), dict(answer.counters)
    is_idle = not solution.may_have_defined and solution.written == frozenset()
    if len(answer.counters) - len(theirs) > len(own_start.counters) - len(dict(own_start.counters)):
        raise MismatchError("the answer gives a table a second counter, which was not asked for")
    # SQLite has no counter for a table until its first row.
    tables = {table.name for table in start.catalog.tables}
    unused = dict.fromkeys(tables & theirs.keys() - before.keys(), 0)
    before |= unused
    ours = unused | ours
    is_set = is_demanding and _SETS_A_COUNTER.search(sql)
    numbers = set(re.findall(r"\d+", phase.request.replace(",", "")))
    for name in ours.keys() & theirs.keys() - before.keys() - {table.name for table in solution.catalog.tables}:
        is_given = not numbers.isdisjoint((str(ours[name]), str(ours[name] + 1)))
        is_off = theirs[name] != ours[name] if is_given else theirs[name] < ours[name]
        is_off &= is_demanding and is_asked_for(_bare(name), phase.request)
        if is_off or abs(theirs[name] - ours[name]) > _MOST_SKIPPED_NUMBERS:
            raise MismatchError(f"the counter of {name} should stand at {ours[name]}")
    for name, was in (unused | dict(own_start.counters)).items():
        wanted = ours.get(name, 0 if name in tables else None)  # SQLite's starts again when its row goes
        is_spoken_of = (
            _OF_A_COUNTER.search(phase.request)
            or (name not in tables and mentions(phase.request, _bare(name)))
            or (wanted is not None and not numbers.isdisjoint((str(wanted), str(wanted + 1))))
        )
        is_meant = (
            is_set
            and is_spoken_of
            and (mentions(sql, _bare(name)) or _numbers_rows_of(name, start.catalog, solution.written))
        )
        if is_meant and name in before and wanted not in (None, before[name]):
            if theirs.get(name, 0) != wanted:
                raise MismatchError(f"the counter of {name} should stand at {wanted}")
            continue
        if name in ours or name not in before:
            target = was + ours.get(name, 0) - before.get(name, 0)
            highest = max(was, target) + (0 if is_idle else _MOST_SKIPPED_NUMBERS)
            # A counter that bears its table's name never gives a number that the table holds.
            is_free = (_EMPTIES_A_TABLE.search(sql) and _numbers_rows_of(name, start.catalog, solution.written)) or (
                name in tables.intersection(answer.written or ()) and not is_idle
            )
            if (
                not (0 if is_free else min(was, target))
                <= theirs.get(name, was if name not in before else 0)
                <= highest
            ):
                raise MismatchError(f"the answer moves the counter of {name}, which was not asked for")


def _bare(counter: str) -> str:
    return counter.rpartition(".")[2].strip('"')


def _numbers_rows_of(counter: str, catalog: Catalog, names: frozenset[str] | None) -> bool:
    """Whether it numbers no table but those of these `names`. None stands for any."""
    bare = _bare(counter)

    def uses(table: Table, column: Column) -> bool:
        is_its_own = column.identity and bare in (table.name, f"{table.name}_{column.name}_seq")
        return bool(is_its_own) or mentions(column.default or "", bare)

    return names is None or all(
        table.name in names for table in catalog.tables if any(uses(table, column) for column in table.columns)
    )
