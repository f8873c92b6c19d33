"""Where an answer may leave the sequences and counters that number new rows. No I/O here."""

import re

from bird_interact.core.schema import Catalog, Column, Inspection, Table
from bird_interact.core.task import Phase
from bird_interact.grading.writes.matching import MismatchError, is_asked_for
from bird_interact.grading.writes.request_words import speaks_of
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
    does_nothing_else = (
        not solution.may_have_defined and solution.written is not None and tables.isdisjoint(solution.written)
    )
    is_set = is_demanding and _SETS_A_COUNTER.search(sql)
    made = ours.keys() - before.keys() - {table.name for table in solution.catalog.tables}
    for name in sorted(made):
        _check_a_new_counter(name, solution, own_start, answer, phase, is_demanding)
    for name, was in (unused | dict(own_start.counters)).items():
        wanted = ours.get(name, 0 if name in tables else None)  # SQLite's starts again when its row goes
        is_spoken_of = (
            does_nothing_else
            or _OF_A_COUNTER.search(phase.request)
            or (name not in tables and mentions(phase.request, _bare(name)))
            or (wanted is not None and _gives(phase.request, wanted))
        )
        is_named = any(mentions(sql, each) for each in (_bare(name), *_numbered_by(name, start.catalog)))
        is_meant = is_set and is_spoken_of and (is_named or _numbers_rows_of(name, start.catalog, solution.written))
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


def _gives(request: str, counter: int) -> bool:
    """As the last number or as the next."""
    return not {str(counter), str(counter + 1)}.isdisjoint(re.findall(r"\d+", request.replace(",", "")))


def _check_a_new_counter(
    name: str, solution: Inspection, start: Inspection, answer: Inspection, phase: Phase, is_demanding: bool
) -> None:
    """Its next number counts, whether START or `setval` gave it. `start` is what the answer began with."""
    wanted, theirs, request = dict(solution.counters)[name], dict(answer.counters), phase.request
    if name in theirs and abs(theirs[name] - wanted) > _MOST_SKIPPED_NUMBERS:
        raise MismatchError(f"the counter of {name} should stand at {wanted}")
    goes_on_from_old_rows = any(table.name in _numbered_by(name, solution.catalog) for table in start.catalog.tables)
    is_spoken_of = speaks_of("sequence", request)
    is_spoken_of |= wanted > 0 and (goes_on_from_old_rows or speaks_of("numbering", request))
    if not (is_demanding and (is_spoken_of or is_asked_for(_bare(name), request))):
        return
    is_used = bool(_numbered_by(name, solution.catalog))
    new = [each for each in theirs if each not in dict(start.counters)]
    alike = [each for each in new if bool(_numbered_by(each, answer.catalog)) == is_used]
    given = [theirs[each] for each in ([name] if name in alike else alike or new)]
    may_skip = _MOST_SKIPPED_NUMBERS if mentions(phase.solution, "insert") and not _gives(request, wanted) else 0
    if given and not any(wanted <= number <= wanted + may_skip for number in given):
        raise MismatchError(f"the counter of {name} should stand at {wanted}")


def _bare(counter: str) -> str:
    return counter.rpartition(".")[2].strip('"')


def _numbered_by(counter: str, catalog: Catalog) -> set[str]:
    """The names of the tables."""
    bare = _bare(counter)

    def uses(table: Table, column: Column) -> bool:
        is_its_own = column.identity and bare in (table.name, f"{table.name}_{column.name}_seq")
        return bool(is_its_own) or mentions(column.default or "", bare)

    return {table.name for table in catalog.tables if any(uses(table, column) for column in table.columns)}


def _numbers_rows_of(counter: str, catalog: Catalog, names: frozenset[str] | None) -> bool:
    """Whether it numbers no table but those of these `names`. None stands for any."""
    return names is None or _numbered_by(counter, catalog) <= names
