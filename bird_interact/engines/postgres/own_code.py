"""What a database's own views, routines, triggers and defaults mean for the shortcuts in running SQL on it."""

from collections.abc import Sequence
from dataclasses import dataclass

from bird_interact.core.schema import Catalog
from bird_interact.engines.postgres import shortcuts
from bird_interact.sql.lexer import is_volatile, mentions, names_of, words

_OF_THE_TRANSACTION = ("txid_current", "pg_current_xact_id", "tstzrange", "tsrange")

Named = Sequence[tuple[str, str]]  # names, each with its definition


@dataclass(frozen=True)
class OwnCode:
    allows_rollback: bool
    noticing_names: frozenset[str]  # of views and routines that could tell a rollback from a commit
    hiding_names: frozenset[str]  # of those that may run any SQL
    hides_write_errors: bool
    stamps_rows: bool  # a write may take a value from the clock or from chance, by a default or a trigger
    stamped_columns: frozenset[str]  # those that may so get the time


def study(catalog: Catalog, named: Named, volatile: frozenset[str], on_writes: str, unnamed: str) -> OwnCode:
    """`named` are its views and routines, and `on_writes` the defaults, constraints, triggers and rules.

    `unnamed` lists the routines that run though no SQL names them, as an operator's does.
    """
    hiding = names_of(named, shortcuts.may_run_any_sql)
    of_transactions = names_of(named, shortcuts.notices_transactions)
    if of_transactions or volatile:
        of_transactions |= hiding
    stamping = _stamping_code(catalog, named, on_writes, volatile)
    stamped = [
        (table.name, column.name)
        for table in catalog.tables
        for column in table.columns
        if column.kind == "timestamp"
        and (
            is_volatile(column.default or "", volatile)
            or mentions(stamping, column.name)
            or mentions(stamping, table.name)
        )
    ]
    # In one transaction the clock stands still, so a key or a check on its column could refuse other rows.
    rules = [item for item in catalog.definitions if item.kind in ("constraint", "unique index")]
    rules_on_stamps = any(
        rule.table == table and mentions(rule.text, name) for table, name in stamped for rule in rules
    )
    rules_on_stamps |= not words(on_writes + stamping).isdisjoint(_OF_THE_TRANSACTION)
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


def _stamping_code(catalog: Catalog, named: Named, on_writes: str, volatile: frozenset[str]) -> str:
    """The rules, and the routines that writes call directly or through others, that read the clock or chance."""
    code = [item.text for item in catalog.definitions if item.kind == "rule" and is_volatile(item.text, volatile)]
    unread = [(name, text) for name, text in named if is_volatile(text, volatile)]
    while called := [pair for pair in unread if mentions("\n".join([on_writes, *code]), pair[0])]:
        code += [text for _, text in called]
        unread = [pair for pair in unread if pair not in called]
    return "\n".join(code)
