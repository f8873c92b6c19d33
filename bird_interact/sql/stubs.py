"""Copies of a solution that each leave one of its rules undone. Where no twin refutes one, that rule could be a stub.

    CREATE TRIGGER a ...; CREATE TRIGGER b ... WHEN NEW.qty > 5 BEGIN ... END

has three: one without `a`, one without `b`, and one with `WHEN 1 = 0`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bird_interact.core.dialect import Dialect
from bird_interact.sql.bodies import parts_of
from bird_interact.sql.lexer import split, words

_NEW_TRIGGER = re.compile(
    r"create\s+(?:or\s+replace\s+|constraint\s+)*trigger\s+(?:if\s+not\s+exists\s+)?(\S+)", re.IGNORECASE
)
_EVENTS = re.compile(r"\b(?:before|after|instead\s+of)\s+(.{6,300}?)\son\s", re.IGNORECASE | re.DOTALL)
_HEAD = re.compile(r"\b(?:insert|update|delete|truncate)\b.*?\b(?:on|to)\b", re.IGNORECASE | re.DOTALL)
_EACH_ROW = re.compile(r"\bfor\s+each\s+row\s+execute\b", re.IGNORECASE)
_MOST_CONDITIONS = 12


@dataclass(frozen=True)
class Stub:
    sql: str
    trigger: str = ""  # the name of the one that it lacks, if it lacks a whole one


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


def stubs(solution: str, dialect: Dialect) -> list[Stub]:
    statements = split(solution, dialect)

    def with_statement(at: int, *changed: str) -> str:
        return "\n;\n".join([*statements[:at], *changed, *statements[at + 1 :]])

    triggers = []
    for at, statement in enumerate(statements):
        if (trigger := _NEW_TRIGGER.match(statement)) and len(statements) > 1:
            triggers.append(Stub(with_statement(at), trigger[1]))
        triggers += [Stub(with_statement(at, other)) for other in _firing_otherwise(statement) if trigger]
    tests = [part for part in parts_of(solution, dialect) if part.is_a_condition]
    deferred = [found[1] for each in statements if "deferred" in words(each) and (found := _NEW_TRIGGER.match(each))]
    if deferred and len(tests) == 1:  # what it waits for may never come, so that it refuses every sample
        triggers.append(Stub(tests[0].replaced("1 = 1"), deferred[0]))
    return triggers + [Stub(part.replaced("1 = 0")) for part in tests[:_MOST_CONDITIONS]]
