"""The few rows on which an answer and the solution differ, as a script that anyone can run."""

import time
from collections.abc import Sequence

from bird_interact.core.database import Database
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import Difference, Examiner
from bird_interact.grading.verdicts import Stage
from bird_interact.sql.lexer import first_word, split
from bird_interact.sql.rows import inserts

_TRANSACTION_CONTROL = ("begin", "start", "commit", "end")


async def shrink(
    examiner: Examiner, draft: Draft, sql: str, difference: Difference, tries: int, seconds: float
) -> tuple[Draft, Difference]:
    """Take rows out, in ever smaller parts, for as long as the two still differ. What is left is a fair twin too."""
    deadline = time.monotonic() + seconds

    async def attempt(smaller: Draft) -> bool:
        nonlocal draft, difference, tries
        if sum(row.is_pinned for row in smaller.rows) < sum(row.is_pinned for row in draft.rows) or tries <= 0:
            return False
        [found] = await examiner.differences([(smaller, sql)])
        tries = tries - 1 if time.monotonic() < deadline else 0
        if found and found.timed_out:
            tries = 0
        elif found:
            draft, difference = smaller, found
        return found is not None

    size = len(draft.rows)
    while size > 1 and tries > 0:
        size, kept = (size + 1) // 2, {row for row in draft.rows if row.is_pinned}
        while tries > 0 and (part := [row for row in reversed(draft.rows) if row not in kept][:size]):
            if not await attempt(draft.without(part)):
                kept.update(part)
    return draft, difference


def script(database: Database, draft: Draft, stage: Stage, solution: str, answer: str, checks: Sequence[str]) -> str:
    dialect, catalog = database.dialect, database.facts.catalog
    tables = [table.sql_name for table in catalog.tables if table.kind == "table" and not table.is_partition]
    before, after = [], []
    has_circle = any(
        draft.rows.index(other) > at
        for at, row in enumerate(draft.rows)
        for other in row.needs
        if row not in other.needs
    )
    if not dialect.rows.without_triggers:
        before = [f"DROP TRIGGER {dialect.quote(trigger.name)}" for trigger in catalog.triggers]
        after = [trigger.definition for trigger in catalog.triggers]
    elif catalog.triggers or has_circle:
        before, after = [dialect.rows.without_triggers], [dialect.rows.without_triggers.replace("replica", "origin")]

    def statements(*texts: str) -> str:
        found = [part.strip() for text in texts for part in split(text, dialect)]
        kept = [part for part in found if first_word(part) not in _TRANSACTION_CONTROL]
        return "".join(f"{part}\n;\n" if "--" in part.rpartition("\n")[2] else f"{part};\n" for part in kept)

    emptying = [dialect.rows.emptying.format(table=table) for table in tables]
    ours = statements(*stage.solution.history, solution, *checks)
    theirs = statements(*stage.answer.history, answer, *checks)
    return (
        "-- Run this on a copy of the database. It changes nothing in the end.\nBEGIN;\n"
        + statements(*before, *emptying, *inserts(draft.twin, dialect, "\n  "), *after)
        + f"SAVEPOINT twin;\n-- The solution\n{ours}ROLLBACK TO twin;\n-- The answer\n{theirs}ROLLBACK;\n"
    )
