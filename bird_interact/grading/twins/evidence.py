"""The few rows on which an answer and the solution differ, as a script that anyone can run."""

import time
from collections.abc import Sequence

from bird_interact.core.database import Database
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.twins.examiner import Examiner, Refusal
from bird_interact.grading.verdicts import Stage
from bird_interact.sql.lexer import first_word, split
from bird_interact.sql.rows import inserts

_TRANSACTION_CONTROL = ("begin", "start", "commit", "end")


async def shrink(examiner: Examiner, refusal: Refusal, sql: str, tries: int, seconds: float) -> Refusal:
    """Halve the twin for as long as the two still differ on one half. What is left is a fair twin too."""
    deadline, is_hasty = time.monotonic() + seconds, not examiner.is_slow
    halves, smaller = _halves(refusal.draft), []
    while halves and tries > 0 and time.monotonic() < deadline:
        half, tries = halves.pop(0), tries - 1
        [difference] = await examiner.differences([(half, sql)], is_hasty)
        if difference and difference.timed_out:
            return refusal
        if difference:
            smaller.append(Refusal(half, difference))
            halves = _halves(half)
    for half, difference in reversed(smaller):
        [difference] = await examiner.differences([(half, sql)]) if is_hasty else [difference]
        if difference:
            return Refusal(half, difference)
    return refusal


def _halves(draft: Draft) -> list[Draft]:
    """Added rows come first, as the likelier to tell. Should the difference take rows of both, two more mix them."""
    pinned = [row for row in draft.rows if row.is_pinned]
    needed = {other for row in draft.rows for other in row.needs if row not in other.needs}
    tops = sorted((row for row in draft.rows if row not in needed and not row.is_pinned), key=lambda row: row.is_kept)
    middle = (len(tops) + 1) // 2
    halves = [draft.only(pinned + some) for some in (tops[:middle], tops[middle:], tops[::2], tops[1::2])]
    return list({half.rows: half for half in halves if 0 < len(half.rows) < len(draft.rows)}.values())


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
        before, after = (
            [dialect.rows.without_triggers],
            [dialect.rows.without_triggers.replace("= replica", "= origin")],
        )

    def statements(*texts: str) -> str:
        found = [part.strip() for text in texts for part in split(text, dialect)]
        kept = [part for part in found if first_word(part) not in _TRANSACTION_CONTROL]
        return "".join(f"{part}\n;\n" if "--" in part.rpartition("\n")[2] else f"{part};\n" for part in kept)

    emptying = [dialect.rows.emptying.format(table=table) for table in tables]
    ours = statements(*stage.on_twins(for_answer=False), solution, *checks)
    theirs = statements(*stage.on_twins(for_answer=True), answer, *checks)
    return (
        "-- Run this on a copy of the database. It changes nothing in the end.\nBEGIN;\n"
        + statements(*before, *emptying, *inserts(draft.twin, dialect, "\n  "), *after)
        + f"SAVEPOINT twin;\n-- The solution\n{ours}ROLLBACK TO twin;\n-- The answer\n{theirs}ROLLBACK;\n"
    )
