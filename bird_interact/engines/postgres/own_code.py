"""What a database's own views, routines, triggers and defaults mean for the shortcuts in running SQL on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bird_interact.core.schema import Catalog
from bird_interact.engines.postgres import shortcuts
from bird_interact.sql.lexer import is_volatile, mentions, volatile_objects, words

Named = Sequence[tuple[str, str]]  # names, each with its definition


@dataclass(frozen=True)
class OwnCode:
    allows_rollback: bool = True
    noticing_names: frozenset[str] = frozenset()  # of views and routines that could tell a rollback from a commit
    hiding_names: frozenset[str] = frozenset()  # of those that may run any SQL
    hides_write_errors: bool = False
    stamps_rows: bool = False  # a write may take a value from the clock or from chance, by a default or a trigger
    stamped_columns: frozenset[str] = frozenset()  # those that may so get the time


def study(catalog: Catalog, named: Named, on_writes: str, unnamed: str) -> OwnCode:
    """`named` are its views and routines, and `on_writes` the defaults, constraints, triggers and rules.

    `unnamed` lists the routines that run though no SQL names them, as an operator's does.
    """
    hiding, volatile = _names_of(named, shortcuts.may_run_any_sql), volatile_objects(named)
    of_transactions = _names_of(named, shortcuts.notices_transactions)
    if of_transactions or volatile:
        of_transactions |= hiding
    triggered = [text for name, text in named if mentions(on_writes, name) and is_volatile(text, volatile)]
    stamped = [
        (table, column.name)
        for table in catalog.tables
        for column in table.columns
        if column.kind == "timestamp"
        and (is_volatile(column.default or "", volatile) or mentions("\n".join(triggered), column.name))
    ]
    # In one transaction the clock stands still, so a key or a check on its column could refuse other rows.
    rules_on_stamps = any(
        mentions(rule, name)
        for table, name in stamped
        for rule in (*table.checks, *table.primary_key, *(part for key in table.unique_keys for part in key))
    )
    always_notices = shortcuts.notices_transactions(on_writes) or not words(on_writes).isdisjoint(of_transactions)
    noticing = of_transactions | volatile
    return OwnCode(
        allows_rollback=not (always_notices or rules_on_stamps) and words(unnamed).isdisjoint(noticing),
        noticing_names=noticing,
        hiding_names=hiding,
        hides_write_errors=any(map(shortcuts.may_hide_errors, [on_writes, *(text for _, text in named)])),
        stamps_rows=is_volatile(on_writes, volatile),
        stamped_columns=frozenset(name for _, name in stamped),
    )


def _names_of(named: Named, is_so: Callable[[str], bool]) -> frozenset[str]:
    """The words that name what is so, directly or through another."""
    names: frozenset[str] = frozenset()
    found = {name for name, text in named if is_so(text)}
    while (more := words(" ".join(found))) != names:
        names = more
        found |= {name for name, text in named if not names.isdisjoint(words(text))}
    return names
