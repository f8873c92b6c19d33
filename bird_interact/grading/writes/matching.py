"""Which of the things that an answer defined stand for which of the solution's. Nothing here does I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from bird_interact.core.schema import Catalog, Column, Definition, Routine, Table
from bird_interact.sql.lexer import words

Named = TypeVar("Named", Table, Routine, Column)

_NAMING = r"(?:called|named|name|as|to|into|column|field|table|view|function|procedure|trigger|index|type)"
RULES = ("constraint", "unique index", "trigger", "rule")  # they decide what a write does
_WORDS_FOR = {"comment": "comment|descri|document", "type": "type|enum|domain", "grant": "grant|privilege|permission"}


class MismatchError(Exception):
    """The catalogs alone show that the answer is wrong."""


@dataclass
class Match:
    """Pairs, with the solution's thing first."""

    tables: list[tuple[Table, Table]] = field(default_factory=list)  # all that both have
    routines: list[tuple[Routine, Routine]] = field(default_factory=list)  # those that either made or changed
    redefined: set[str] = field(default_factory=set)  # the solution's relations that either made or changed


def is_asked_for(name: str, request: str) -> bool:
    """Whether the request gives this as a name, and does not just use the word."""
    word = rf"(?<![\w]){re.escape(name)}(?![\w])"
    as_a_name = word if re.search(r"[_\d]", name) else rf"""['"`‘“]{word}['"`’”(]|\b{_NAMING}\s+{word}"""
    return bool(name) and re.search(as_a_name, request, re.IGNORECASE) is not None


def _key(thing: Table | Routine | Column) -> str:
    return (thing.name if isinstance(thing, Column) else thing.sql_name).lower().replace('"', "")


def _pair_new(wanted: Sequence[Named], given: Sequence[Named], request: str) -> list[tuple[Named, Named | None]]:
    """By name, and then in the order of their making. A helper is made before what it helps, so the last come first."""
    spare = [thing for thing in given if _key(thing) not in map(_key, wanted)]
    pairs: list[tuple[Named, Named | None]] = []
    for thing in reversed(wanted):
        other = next((other for other in given if _key(other) == _key(thing)), None)
        if other is None and not is_asked_for(thing.name, request):
            other = next((other for other in reversed(spare) if _sort(other) == _sort(thing)), None)
            spare = [item for item in spare if item is not other]
        pairs.append((thing, other))
    return pairs[::-1]


def _sort(thing: Table | Routine | Column) -> object:
    if isinstance(thing, Routine):
        return thing.kind, thing.is_for_triggers, len(thing.argument_types)
    return thing.kind if isinstance(thing, Table) else None


def paired_columns(before: Table | None, mine: Table, theirs: Table, request: str) -> list[tuple[int, int]]:
    """Positions. A column that was there before keeps its name."""
    old = {_key(column) for column in before.columns} if before and before.kind == "table" else set()
    if len(mine.columns) != len(theirs.columns):
        raise MismatchError(f"{mine.name} should have {len(mine.columns)} columns, and has {len(theirs.columns)}")
    if mine.columns == theirs.columns:
        return [(at, at) for at in range(len(mine.columns))]
    pairs = []
    for column, other in _pair_new(mine.columns, theirs.columns, request):
        if other is None or (_key(other) != _key(column) and not old.isdisjoint({_key(column), _key(other)})):
            raise MismatchError(f"{mine.name} should have a column {column.name}")
        pairs.append((mine.columns.index(column), theirs.columns.index(other)))
    return pairs


def _is_helper(thing: Table | Routine, solution: Catalog, request: str) -> bool:
    """The solution made it only to use it in something else that it made."""
    users = [item.query or item.definition for item in solution.tables if item != thing]
    users += [item.text for item in solution.definitions if item.table != thing.name]
    users += [item.definition for item in solution.routines if item != thing]
    is_code = isinstance(thing, Routine) or thing.kind == "view"
    return is_code and not is_asked_for(thing.name, request) and thing.name.lower() in words(" ".join(users))


def _rules(catalog: Catalog, table: Table) -> set[Definition]:
    return {item for item in catalog.definitions_of(table) if item.kind in RULES}


def _behaviour(catalog: Catalog) -> object:
    """What sampled calls and writes can show."""
    tables = [(table.sql_name, table.columns, table.query, _rules(catalog, table)) for table in catalog.tables]
    return tables, [routine.definition for routine in catalog.routines]


def _is_in(routine: Routine, routines: Sequence[Routine]) -> bool:
    return any(routine == other and routine.definition == other.definition for other in routines)


def match(before: Catalog, solution: Catalog, answer: Catalog, request: str, changes_rows: bool) -> Match:
    """`changes_rows` says whether the solution has a statement that could."""
    found = Match()
    _match_relations(found, before, solution, answer, request)
    _match_functions(found, before, solution, answer, request)
    is_all_it_does = not changes_rows and _behaviour(before) == _behaviour(solution)
    _check_fittings(before, solution, answer, request, is_all_it_does)
    if not (changes_rows or is_all_it_does) and answer == before and answer.code == before.code:
        raise MismatchError("the answer changes no definition")
    return found


def _match_relations(found: Match, before: Catalog, solution: Catalog, answer: Catalog, request: str) -> None:
    old, mine, theirs = ({_key(item): item for item in side.tables} for side in (before, solution, answer))
    for key, relation in old.items():
        if (key in mine) != (key in theirs):
            raise MismatchError(f"{relation.name} should {'still be there' if key in mine else 'be gone'}")
    pairs: list[tuple[Table, Table | None]] = [(mine[key], theirs[key]) for key in old if key in mine]
    made = [item for key, item in theirs.items() if key not in old]
    wanted = [item for key, item in mine.items() if key not in old and not _is_helper(item, solution, request)]
    for relation, other in pairs + _pair_new(wanted, made, request):
        if other is None or other.kind != relation.kind:
            raise MismatchError(f"there should be a {relation.kind} {relation.name}")
        found.tables.append((relation, other))
        earlier = old.get(_key(relation))
        if not (
            earlier == relation == other
            and _rules(before, relation) == _rules(solution, relation) == _rules(answer, other)
        ):
            found.redefined.add(relation.sql_name)
            _check_types(earlier, relation, other, request)
    for relation in made:
        if relation.kind == "table" and not any(relation is other for _, other in found.tables):
            raise MismatchError(f"the answer leaves a table {relation.name} that was not asked for")


def _check_types(before: Table | None, mine: Table, theirs: Table, request: str) -> None:
    """Where the solution changes a column's type, the answer must too, and to any size that the request gives."""
    old = {_key(column): column.type for column in before.columns} if before and before.kind == "table" else {}
    for at, other_at in paired_columns(before, mine, theirs, request):
        column, other = mine.columns[at], theirs.columns[other_at]
        if old.get(_key(column), column.type) != column.type and column.type != other.type:
            sizes = {size for size in re.findall(r"\d+", column.type) if size in words(request)}
            if other.type == old[_key(column)] or other.kind != column.kind or not sizes <= words(other.type):
                raise MismatchError(f"{mine.name}.{column.name} should be of type {column.type}")


def _match_functions(found: Match, before: Catalog, solution: Catalog, answer: Catalog, request: str) -> None:
    mine, theirs = ({_key(item) for item in side.routines} for side in (solution, answer))
    for function in before.routines:
        is_replaceable = function.is_for_triggers and not is_asked_for(function.name, request)
        if (_key(function) in mine) != (_key(function) in theirs) and not is_replaceable:
            raise MismatchError(f"{function.name} should {'still be there' if _key(function) in mine else 'be gone'}")
    made = [item for item in answer.routines if not _is_in(item, before.routines)]
    for function in solution.routines:
        is_new = not _is_in(function, before.routines)
        namesakes = [item for item in answer.routines if (_key(item), _sort(item)) == (_key(function), _sort(function))]
        if not is_new and (_is_in(function, namesakes) or not namesakes):
            continue
        is_named = is_asked_for(function.name, request)
        if not is_named and (function.is_for_triggers or (is_new and _is_helper(function, solution, request))):
            continue
        namesakes.sort(key=lambda item: _is_in(item, before.routines))
        others = [item for item in made if _key(item) not in mine]
        if not (other := namesakes[0] if namesakes else _pair_new([function], others, request)[0][1]):
            count = len(function.argument_types)
            raise MismatchError(f"there should be a {function.kind} {function.name} with {count} arguments")
        made = [item for item in made if item is not other]
        if function.kind != "aggregate" and not function.is_for_triggers:
            found.routines.append((function, other))
    if any(item.is_for_triggers and not _is_in(item, before.routines) for item in solution.routines + answer.routines):
        triggered = {trigger.table for trigger in solution.triggers}
        found.redefined |= {relation.sql_name for relation, _ in found.tables if relation.name in triggered}


def _check_fittings(before: Catalog, solution: Catalog, answer: Catalog, request: str, is_all_it_does: bool) -> None:
    """An index or a comment that the solution adds in passing is not asked of the answer. Triggers are tried out."""

    def does(fitting: Definition) -> tuple[str, str]:
        text = fitting.text.partition(" is ")[0] if fitting.kind == "comment" else fitting.text
        return fitting.kind, f"{fitting.table} {text}".strip()

    old, mine, theirs = (set(map(does, side.definitions)) for side in (before, solution, answer))
    names = {(fitting.kind, fitting.name.lower()) for fitting in answer.definitions}
    for fitting in (*solution.definitions, *before.definitions):
        kind, what = does(fitting)
        if (
            fitting not in before.definitions
            and is_asked_for(fitting.name, request)
            and (kind, fitting.name.lower()) not in names
        ):
            raise MismatchError(f"there should be a {kind} {fitting.name}")
        is_changed = (does(fitting) in old) != (does(fitting) in mine)
        is_requested = is_all_it_does or re.search(rf"\b({_WORDS_FOR.get(kind, kind)})", request, re.IGNORECASE)
        counts = is_requested if is_changed else kind in ("index", "policy")
        if kind not in RULES and counts and (does(fitting) in mine) != (does(fitting) in theirs):
            raise MismatchError(f"the {kind} {what} should {'be there' if does(fitting) in mine else 'be gone'}")


def renames(before: Catalog, found: Match, request: str) -> tuple[tuple[str, str], ...]:
    """The solution's names for which the answer chose others, each with that other."""
    old = {relation.sql_name: relation for relation in before.tables}
    in_use = {_key(column) for relation in before.tables for column in relation.columns}
    pairs: list[tuple[Table | Routine | Column, Table | Routine | Column]] = [
        *found.tables,
        *found.routines,
    ]
    for mine, theirs in found.tables:
        for at, other in paired_columns(old.get(mine.sql_name), mine, theirs, request):
            if _key(mine.columns[at]) not in in_use:
                pairs.append((mine.columns[at], theirs.columns[other]))
    return tuple((mine.name, theirs.name) for mine, theirs in pairs if mine.name.lower() != theirs.name.lower())
