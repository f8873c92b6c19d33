"""Copies of a solution that each leave one of its rules undone. Where no twin refutes one, that rule could be a stub.

    CREATE TRIGGER a ...; CREATE TRIGGER b ... WHEN NEW.qty > 5 BEGIN ... END

has three: one without `a`, one without `b`, and one with `WHEN 1 = 0`.
A guard or a check also has one that takes no row.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bird_interact.core.dialect import Dialect
from bird_interact.sql.bodies import has_routines, parts_of
from bird_interact.sql.lexer import split, words

_NEW_TRIGGER = re.compile(
    r"create\s+(?:or\s+replace\s+|constraint\s+)*trigger\s+(?:if\s+not\s+exists\s+)?(\S+)", re.IGNORECASE
)
_EVENTS = re.compile(r"\b(?:before|after|instead\s+of)\s+(.{6,300}?)\son\s", re.IGNORECASE | re.DOTALL)
_HEAD = re.compile(r"\b(?:insert|update|delete|truncate)\b.*?\b(?:on|to)\b", re.IGNORECASE | re.DOTALL)
_EACH_ROW = re.compile(r"\bfor\s+each\s+row\s+execute\b", re.IGNORECASE)
_ON_A_TABLE = re.compile(r"\son\s+(\S+)", re.IGNORECASE)
_NEW_CHECK = re.compile(r"alter\s+table\s+(?:only\s+)?(\S+)\s+add\s+(?:constraint\s+\S+\s+)?check\b", re.IGNORECASE)
_MOST_CONDITIONS = 12


@dataclass(frozen=True)
class Stub:
    sql: str
    rule: str = ""  # such as "the trigger a", if it undoes a whole one


def events_of(trigger: str) -> list[str]:
    """Those of insert, update and delete that fire it, or a rule."""
    found = _HEAD.search(trigger)
    return [event for event in ("insert", "update", "delete") if found and event in words(found[0])]


def _firing_otherwise(trigger: str) -> Iterator[str]:
    """Without each of several events, and once for a statement."""
    if (found := _EVENTS.search(trigger)) and len(events := re.split(r"(?i)\s+or\s+", found[1])) > 1:
        for at in range(len(events)):
            yield trigger.replace(found[1], " OR ".join(events[:at] + events[at + 1 :]), 1)
    if _EACH_ROW.search(trigger):
        yield _EACH_ROW.sub("FOR EACH STATEMENT EXECUTE", trigger)


def _taking_no_row(statement: str, is_a_guard: bool, dialect: Dialect) -> Stub | None:
    """What to add, so that the table of a check, or of a guard of inserts, refuses them all."""
    if check := _NEW_CHECK.match(statement):
        return Stub(f"ALTER TABLE {check[1]} ADD CHECK (false) NOT VALID", f"the check on {check[1]}")
    trigger, table = _NEW_TRIGGER.match(statement), _ON_A_TABLE.search(statement)
    if not (trigger and table and is_a_guard and "insert" in events_of(statement)) or "instead" in words(statement):
        return None
    head = f"CREATE TRIGGER bird_closed BEFORE INSERT ON {table[1]} FOR EACH ROW"
    sql = f"{head} BEGIN SELECT RAISE(ABORT, 'closed'); END"
    if has_routines(dialect):
        sql = f"""CREATE OR REPLACE FUNCTION bird_closed() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE EXCEPTION 'closed'; END $$; {head} EXECUTE FUNCTION bird_closed()"""
    return Stub(sql, f"the trigger {trigger[1]}")


def stubs(solution: str, dialect: Dialect) -> list[Stub]:
    statements = split(solution, dialect)

    def with_statement(at: int, *changed: str) -> str:
        return "\n;\n".join([*statements[:at], *changed, *statements[at + 1 :]])

    triggers = []
    for at, statement in enumerate(statements):
        if (trigger := _NEW_TRIGGER.match(statement)) and len(statements) > 1:
            triggers.append(Stub(with_statement(at), f"the trigger {trigger[1]}"))
        triggers += [Stub(with_statement(at, other)) for other in _firing_otherwise(statement) if trigger]
    tests = [part for part in parts_of(solution, dialect) if part.is_a_condition]
    deferred = [found[1] for each in statements if "deferred" in words(each) and (found := _NEW_TRIGGER.match(each))]
    if deferred and len(tests) == 1:  # what it waits for may never come, so that it refuses every sample
        triggers.append(Stub(tests[0].replaced("1 = 1"), f"the trigger {deferred[0]}"))
    is_a_guard = "raise" in words(solution) and any("tg_op" not in words(test.text) for test in tests)
    for statement in statements:
        if closed := _taking_no_row(statement, is_a_guard and not deferred, dialect):
            triggers.append(Stub("\n;\n".join([*statements, closed.sql]), closed.rule))
    return triggers + [Stub(part.replaced("1 = 0")) for part in tests[:_MOST_CONDITIONS]]
