"""The numbers and strings that SQL gives outright."""

import re
from decimal import Decimal, InvalidOperation

from sqlglot import exp

from bird_interact.sql.rewriting import Node

_NUMBER = re.compile(r"(?<![\w.])\d{1,30}(?:\.\d+)?(?![\w.])")  # no arithmetic on these overflows
_STRING = re.compile(r"'([^'\n]{1,60})'")


def as_number(text: object) -> Decimal | None:
    try:
        number = Decimal(str(text))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 30 else None


def constants_in(sql: str) -> tuple[list[str], list[str]]:
    """Its numbers and its strings, wherever they stand."""
    return list(dict.fromkeys(_NUMBER.findall(sql))), list(dict.fromkeys(_STRING.findall(sql)))


def constants_of(node: Node) -> tuple[str, ...]:
    found = [
        f"-{item.name}" if isinstance(item.parent, exp.Neg) else item.name
        for item in node.find_all(exp.Literal)
        if not item.find_ancestor(exp.DataType)
    ]
    return tuple(dict.fromkeys(found))


def whole_numbers_of(node: Node) -> list[int]:
    return [int(number) for text in constants_of(node) if text.isdecimal() and (number := as_number(text)) is not None]
