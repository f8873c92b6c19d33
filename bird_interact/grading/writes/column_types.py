"""Whether an answer's column is of the type that was asked for. An empty column has no values that could show it."""

import math
import re
from dataclasses import replace

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Column, Routine
from bird_interact.core.twin import Cell
from bird_interact.sql.lexer import words

_ALIKE = (NUMERIC, ("date", "timestamp"), ("text", "enum"))
_STORED_AS = {"date": "text", "timestamp": "text", "time": "text", "json": "text", "boolean": "integer"}
_WORDS_FOR = {"integer": "int", "character": "varchar", "boolean": "bool", "jsonb": "json", "timestamp": "timestamptz"}
_OF_NO_LIMIT = ("text", "limit", "unlimited", "unbounded", "any")
_A_SIZE = re.compile(r"(?<=[a-z]) ?\([\d, ]+\)|\d+[ -](?:char|letter|digit|decimal|place)", re.IGNORECASE)
_RANGES_OF = {"int4": "integer", "int8": "bigint", "num": "numeric", "ts": "timestamp", "tstz": "timestamp"}
_STANDS_FOR = {"cidr": "inet", "macaddr8": "macaddr", "bit varying": "bit"}
_WIDTHS = ("smallint", "integer", "bigint")


def _is_named(column: Column, request: str) -> bool:
    first = next(iter(re.findall(r"[a-z]+(?:\d[a-z]+)?", column.type.lower())), "")
    return not words(request).isdisjoint({first, _WORDS_FOR.get(first), "array" if column.kind == "array" else None})


def _element(column: Column, dialect: Dialect) -> Column | None:
    """What an array or a range holds."""
    if ranged := re.fullmatch(r"(date|int[48]|num|ts|tstz)(multi)?range", column.type):
        declared = _RANGES_OF.get(ranged[1], ranged[1])
    else:
        declared = column.type.removesuffix("[]")
    return None if declared == column.type else replace(column, type=declared, kind=dialect.kind_of(declared))


def _is_of_its_family(wanted: Column, given: Column, request: str, dialect: Dialect) -> bool:
    """A type such as `uuid` is a family by itself, unless the answer is free to call it otherwise."""
    if wanted.kind != given.kind:
        return any(wanted.kind in kinds and given.kind in kinds for kinds in _ALIKE)
    if (ours := _element(wanted, dialect)) and (theirs := _element(given, dialect)):
        is_open = ours.kind == "other" and not _is_named(ours, request)  # such as an enum
        return is_open or _is_of_its_family(ours, theirs, request, dialect)
    names = {_STANDS_FOR.get(name := _unsized(column.type), name) for column in (wanted, given)}
    return len(names) == 1 or not (wanted.kind == "other" and dialect.rows.are_text and _is_named(wanted, request))


def _is_asked_as_an_enum(column: Column, request: str) -> bool:
    name = re.escape(column.type.rpartition(".")[2].strip('"'))
    naming = rf"\benums?\b|\benumerated type|\btype\W+{name}\b|\b{name}\W+type\b"
    return re.search(naming, request, re.IGNORECASE) is not None and "check" not in words(request)


def _unsized(declared: str) -> str:
    return re.sub(r"\(.*?\)", "", declared.lower())


def _sizes(declared: str) -> set[str]:
    return set(re.findall(r"\d+", declared))


def _room(declared: str) -> tuple[float, float]:
    """Its length or its digits before the point, and its places."""
    if declared in _WIDTHS:
        return (5, 10, 19)[_WIDTHS.index(declared)], 0
    length, places, *_ = [*map(float, re.findall(r"\d+", declared)), 0, 0]
    return (length - places, places) if length else (math.inf, math.inf)


def is_past_an_unasked_size(cell: Cell, column: Column, request: str) -> bool:
    """The column has no room for it, but by the solution's own choice."""
    size = len(str(abs(int(cell)))) if isinstance(cell, int | float) else len(str(cell or ""))
    return size > _room(column.type)[0] and _sizes(column.type).isdisjoint(_sizes(request))


def _is_narrower(given: Column, wanted: Column) -> bool:
    widths = [_WIDTHS.index(column.type) for column in (given, wanted) if column.type in _WIDTHS]
    return len(widths) == 2 and widths[0] < widths[1]


def _lacks_room(given: Column, wanted: Column, request: str) -> bool:
    """For a size that the request gives in digits, or for the fractions or the hours of a type that it names."""
    sizes = zip(re.findall(r"\d+", wanted.type), _room(wanted.type), _room(given.type), strict=False)
    stated = _sizes(" ".join(_A_SIZE.findall(request)))
    is_too_small = any(digits in stated and theirs < ours for digits, ours, theirs in sizes)
    has_fractions = wanted.kind in NUMERIC and wanted.kind != "integer" and _room(wanted.type)[1] > 0
    loses_the_time = (wanted.kind, given.kind) == ("timestamp", "date")
    return is_too_small or (
        _is_named(wanted, request) and (loses_the_time or (has_fractions and _room(given.type)[1] == 0))
    )


def _moves_alike(was: str, wanted: str, given: str) -> bool:
    """A size that the solution widens is wider in the answer too; failing any, one that it narrows is narrower."""
    before, ours, theirs = map(_room, (was, wanted, given))
    if before[1] == 0 < ours[1] < math.inf:  # it makes room for fractions
        return theirs[1] > 0
    sizes = [size for size in zip(before, ours, theirs, strict=True) if size[0] < math.inf]
    moves = [other > old for old, new, other in sizes if new > old]
    moves = moves or [other < old for old, new, other in sizes if new < old]
    return any(moves) or not moves


def _is_changed_alike(was: str, wanted: Column, given: Column, request: str, dialect: Dialect) -> bool:
    asked = words(request)
    is_alike = given.kind == wanted.kind and _is_of_its_family(wanted, given, request, dialect)
    if given.type == was or not is_alike or not asked & _sizes(wanted.type) <= _sizes(given.type):
        return False
    # Another size does for another type only where a text just has to be longer.
    is_longer = wanted.kind == "text" and (asked.isdisjoint(_OF_NO_LIMIT) or not asked.isdisjoint(_sizes(given.type)))
    if _unsized(given.type) == _unsized(was) != _unsized(wanted.type) and not is_longer:
        return False
    keeps_its_family = any(wanted.kind in kinds and dialect.kind_of(was) in kinds for kinds in _ALIKE)
    return not keeps_its_family or _moves_alike(was, wanted.type, given.type)


def type_will_do(wanted: Column, given: Column, was: str | None, request: str, dialect: Dialect) -> bool:
    """`was` is the type that the solution's column had before, if it was there."""
    if wanted.type.lower() == given.type.lower() or wanted.type == was:
        return True
    is_named = _is_named(wanted, request)
    is_typed = dialect.rows.are_text  # the engine holds values to their column's type
    if (is_named or was in _WIDTHS) and is_typed and _is_narrower(given, wanted):
        return False
    if was is not None:
        return _is_changed_alike(was, wanted, given, request, dialect)
    if wanted.kind == "enum" and given.kind != "enum" and _is_asked_as_an_enum(wanted, request):
        return False
    if is_typed and _lacks_room(given, wanted, request):
        return False
    if _is_of_its_family(wanted, given, request, dialect):
        return True
    if not is_typed and (given.type.lower() in ("", "num") or _STORED_AS.get(wanted.kind) == given.kind):
        return True  # as `CREATE TABLE ... AS` declares them, or as SQLite stores them
    if given.kind == "boolean" and wanted.kind in ("date", "timestamp", "real", "decimal"):
        return False
    return not is_named and (given.kind != "binary" or not wanted.type)


def argument_will_do(routine: Routine, at: int, given: str, request: str, dialect: Dialect) -> bool:
    """Calls cast their values to either type, and so show no difference. Only a requested signature names a type."""
    signature = re.search(rf"\b{re.escape(routine.name)}\W?\(((?:[^()]|\([^()]*\))*)\)", request, re.IGNORECASE)
    parts = re.split(r",(?!\s*\d)", signature[1]) if signature else []
    stated = " ".join(parts[at].split()[1:]) if at < len(parts) else ""
    ours, theirs = (Column("", "", each, dialect.kind_of(each)) for each in (routine.argument_types[at], given))
    return given.startswith("any") or type_will_do(ours, theirs, None, stated, dialect)
