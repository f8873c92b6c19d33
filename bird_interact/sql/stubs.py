"""Copies of a solution that each leave one of its rules undone. Where no twin refutes one, that rule could be a stub.

    CREATE TRIGGER a ...; CREATE TRIGGER b ... WHEN NEW.qty > 5 BEGIN ... END

has three: one without `a`, one without `b`, and one with `WHEN 1 = 0`.
"""

import re
from dataclasses import dataclass

from bird_interact.core.dialect import Dialect
from bird_interact.sql.bodies import condition_spans, is_code
from bird_interact.sql.lexer import split

_NEW_TRIGGER = re.compile(
    r"create\s+(?:or\s+replace\s+|constraint\s+)*trigger\s+(?:if\s+not\s+exists\s+)?(\S+)", re.IGNORECASE
)
_MOST_CONDITIONS = 12


@dataclass(frozen=True)
class Stub:
    sql: str
    trigger: str = ""  # the name of the one that it lacks, if it lacks a whole one


def stubs(solution: str, dialect: Dialect) -> list[Stub]:
    statements = split(solution, dialect)

    def with_statement(at: int, *changed: str) -> str:
        return "\n;\n".join([*statements[:at], *changed, *statements[at + 1 :]])

    triggers, conditions = [], []
    for at, statement in enumerate(statements):
        if (trigger := _NEW_TRIGGER.match(statement)) and len(statements) > 1:
            triggers.append(Stub(with_statement(at), trigger[1]))
        for start, end in condition_spans(statement) if is_code(statement) else ():
            conditions.append(Stub(with_statement(at, f"{statement[:start]}1 = 0{statement[end:]}")))
    return triggers + conditions[:_MOST_CONDITIONS]
