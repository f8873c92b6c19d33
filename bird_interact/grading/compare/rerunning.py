"""Running a query again in another form: without its formatting, or so that it shows which rows tie."""

from collections.abc import Awaitable, Callable

from bird_interact.core.dialect import Dialect
from bird_interact.core.results import Result
from bird_interact.grading.compare.accepted_results import Reading
from bird_interact.processes.compute import Compute
from bird_interact.sql.lexer import words
from bird_interact.sql.ranking import alias_probes, ranking
from bird_interact.sql.rounding import without_formatting

Run = Callable[[str], Awaitable[Result]]
CUTTING_WORDS = frozenset({"limit", "fetch", "offset"})


async def unrounded(compute: Compute, run: Run, dialect: Dialect, sql: str) -> tuple[str, Result] | None:
    """The last query without the ROUNDs that only format it, and its result. None if it has none."""
    if "round" not in sql.lower() or not (bare := await compute.parse(without_formatting, sql, dialect)):
        return None
    result = await run(bare)
    return (bare, result) if result.error is None else None


async def ranked_reading(
    compute: Compute, run: Run, dialect: Dialect, sql: str, result: Result, is_ordered: bool
) -> Reading:
    """`result`, which `sql` gave, with the ranks of its rows if they matter and can be told."""
    if not is_ordered and words(sql).isdisjoint(CUTTING_WORDS):
        return Reading(result)
    aliases = set()
    for name, probe in (await compute.parse(alias_probes, sql, dialect) or {}).items():
        found = await run(probe)
        # SQLite takes an unknown name in quotes for a string, and then names the column with the quotes.
        if [column.lower() for column in found.columns or ()] != [name]:
            aliases.add(name)
    ranked = await compute.parse(ranking, sql, dialect, result.columns or (), frozenset(aliases))
    return Reading(result, await run(ranked.sql), ranked.offset) if ranked else Reading(result)
