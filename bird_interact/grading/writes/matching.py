"""Which of the things that an answer defined stand for which of the solution's. Nothing here does I/O."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Catalog, Column, Definition, Routine, Table
from bird_interact.grading.verdicts import Renames
from bird_interact.grading.writes.column_types import argument_will_do, type_will_do
from bird_interact.sql.lexer import mentions, words
from bird_interact.sql.stubs import events_of

Named = TypeVar("Named", Table, Routine, Column)

RULES = ("constraint", "unique index", "trigger", "rule")  # definitions that decide what a write does
_NAMING = (
    r"(?:called|named|name|(?:call|name) it|as|to|into|column|field|table|view|function|procedure|trigger|index|type)"
)
_LISTED = r"\w+(?: \((?:[^()]|\([^()]*\))*+\))?(?:, (?:and )?+| and )"  # "the columns id, phone (text) and city"


class MismatchError(Exception):
    """The catalogs alone show that the answer is wrong."""


@dataclass(frozen=True)
class Change:
    """What one side's database defined before and after its SQL ran."""

    start: Catalog
    end: Catalog

    @cached_property
    def added(self) -> list[Definition]:
        return list((Counter(self.end.definitions) - Counter(self.start.definitions)).elements())

    @cached_property
    def removed(self) -> list[Definition]:
        return list((Counter(self.start.definitions) - Counter(self.end.definitions)).elements())

    @cached_property
    def new_code(self) -> list[Routine]:
        """The routines that it made or replaced."""
        old = {(routine, routine.definition) for routine in self.start.routines}
        return [routine for routine in self.end.routines if (routine, routine.definition) not in old]

    @cached_property
    def _earlier(self) -> dict[str, Table]:
        return {key(table): table for table in self.start.tables}

    @cached_property
    def changed_text(self) -> str:
        """Of the definitions that it adds or removes."""
        return " ".join(item.text for item in self.added + self.removed)

    def earlier(self, table: Table) -> Table | None:
        return self._earlier.get(key(table))

    def rules_changed(self, table: Table) -> list[Definition]:
        """With the triggers that rest on a function or a view that it replaced."""
        rules = [item for item in self.added + self.removed if item.kind in RULES and item.is_on(table)]
        triggers = [item for item in self.end.definitions_of(table) if item.kind == "trigger"] if self._affected else []
        return rules + [item for item in triggers if self.rests_on_a_change(item.text)]

    @cached_property
    def _code(self) -> list[tuple[str, str]]:
        views = [(table.name, table.query or table.definition) for table in self.end.tables if table.is_view]
        return views + [(routine.name, routine.definition) for routine in self.end.routines]

    @cached_property
    def _affected(self) -> set[str]:
        """The names of the views and routines that it made or replaced, and of those that use them."""
        views = [table for table in self.end.tables if table.is_view]
        changed = [view for view in views if not (old := self.earlier(view)) or view_text(old) != view_text(view)]
        names = {thing.name for thing in changed} | {routine.name for routine in self.new_code}
        while more := {name for name, text in self._code if any(mentions(text, each) for each in names)} - names:
            names |= more
        return names

    def rests_on_a_change(self, code: str) -> bool:
        return any(mentions(code, name) for name in self._affected)

    def is_used(self, thing: Table | Routine) -> bool:
        """By another view or routine, or by a trigger."""
        users = [text for name, text in self._code if name != thing.name]
        users += [item.text for item in self.end.definitions if item.kind == "trigger" and item.table != thing.name]
        return mentions("\n".join(users), thing.name)

    def triggers_changed(self, table: Table) -> list[Definition]:
        """Those that it adds, or whose function it replaces."""
        changed = [item for item in self.rules_changed(table) if item.kind in ("trigger", "rule")]
        return [item for item in changed if item in self.end.definitions]

    def code_for_updates(self, table: Table) -> str:
        """Of those of its changed triggers that updates fire."""
        return code_of(self.end, [item for item in self.triggers_changed(table) if "update" in events_of(item.text)])

    def adds_triggers(self, table: Table) -> bool:
        return any(item.kind in ("trigger", "rule") and item.is_on(table) for item in self.added)

    def adds_an_exclusion(self, table: Table) -> bool:
        return any(is_an_exclusion(item) and item.is_on(table) for item in self.added)

    def numbers_anew(self, table: Table, column: Column) -> bool:
        """Whether it has the engine number this column, which did not before."""
        old = earlier.columns if (earlier := self.earlier(table)) else ()
        return column.is_numbered and not any(key(each) == key(column) and each.is_numbered for each in old)

    @property
    def adds_rules(self) -> bool:
        """A trigger, or a constraint on a table that was there."""
        old = {table.name for table in self.start.tables if not table.is_view}
        is_constrained = any(item.kind in RULES and item.table in old for item in self.added)
        return is_constrained or any(map(self.adds_triggers, self.end.tables))

    def redefines(self, table: Table) -> bool:
        earlier = self.earlier(table)
        if not earlier or earlier.columns != table.columns or view_text(earlier) != view_text(table):
            return True
        return bool(self.rules_changed(table))

    @property
    def changes_behaviour(self) -> bool:
        """Whether it changed what reads, calls and sampled writes can show."""
        is_same_size = (len(self.start.tables), len(self.start.routines)) == (
            len(self.end.tables),
            len(self.end.routines),
        )
        return not is_same_size or bool(self.new_code) or any(map(self.redefines, self.end.tables))


@dataclass(frozen=True)
class Terms:
    """What decides how closely an answer must follow the solution."""

    request: str
    dialect: Dialect
    changes_rows: bool  # the solution has a statement that could
    earlier_names: Renames = ()  # those that phase 1 settled
    may_redo: frozenset[tuple[str, str]] = (
        frozenset()
    )  # the columns that phase 1 made, in tables that the solution writes
    # To learn if anything tells the solution from doing nothing. What any needless change would satisfy is not asked.
    needs_evidence: bool = False
    is_demanding: bool = True  # else test cases say whether it did enough, and it only must not do more
    renames: bool = False  # the solution has a statement that does


@dataclass
class Match:
    """Pairs, with the solution's thing first."""

    catalog: Catalog  # as the answer left it
    tables: list[tuple[Table, Table]] = field(default_factory=list)  # all that both have
    columns: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # positions, by the solution's table
    routines: list[tuple[Routine, Routine]] = field(default_factory=list)  # those that the solution made or changed
    redefined: set[str] = field(default_factory=set)  # the solution's tables that either made or changed

    def is_refreshed(self, mine: Table) -> bool:
        """Only then does a materialized view show its query, and not just the rows that it was given."""
        return mine.kind == "materialized view" and mine.sql_name in self.redefined

    def is_of(self, catalog: Catalog) -> bool:
        return catalog == self.catalog and catalog.code == self.catalog.code

    @property
    def renames(self) -> Renames:
        pairs: list[tuple[Table | Routine | Column, Table | Routine | Column]] = [*self.tables, *self.routines]
        for mine, theirs in self.tables:
            pairs += [(mine.columns[at], theirs.columns[other]) for at, other in self.columns[mine.sql_name]]
        return tuple({(a.name, b.name): None for a, b in pairs if a.name != b.name})


def is_asked_for(name: str, request: str) -> bool:
    """Whether the request gives this as a name, and does not just use the word."""
    word = rf"(?<![\w]){re.escape(name)}(?![\w])"
    in_a_list = rf"\b(?:columns|fields):?\s+(?:{_LISTED})*{word}(?=\s*(?:[,.;(]|and\b|$))"
    as_a_name = rf"""['"`‘“]{word}['"`’”(]|\b{_NAMING}\s+(\w+\.)?{word}|{in_a_list}"""
    return (
        bool(name) and re.search(word if re.search(r"[_\d]", name) else as_a_name, request, re.IGNORECASE) is not None
    )


def key(thing: Table | Routine | Column) -> str:
    """What makes it this thing. An engine that ignores case has given each name one spelling."""
    return thing.name if isinstance(thing, Column) else thing.sql_name


def is_an_exclusion(item: Definition) -> bool:
    return item.kind == "constraint" and item.text.startswith("EXCLUDE")


def called_by(catalog: Catalog, text: str) -> list[Routine]:
    """The routines that it calls, and those that these call."""
    called, unread = list[Routine](), list(catalog.routines)
    while more := [routine for routine in unread if mentions(text, routine.name)]:
        text = "\n".join([text, *(routine.definition for routine in more)])
        called, unread = called + more, [routine for routine in unread if routine not in more]
    return called


def code_of(catalog: Catalog, rules: list[Definition]) -> str:
    """With the routines that they call."""
    text = "\n".join(item.text for item in rules)
    return "\n".join([text, *(routine.definition for routine in called_by(catalog, text))])


def view_text(table: Table) -> list[str]:
    parts = re.findall(r"'[^']*'|\w+|[^\s\"`;]", table.query or table.definition) if table.is_view else []
    return [part if part.startswith("'") else part.lower() for part in parts]


def _sort(thing: Table | Routine | Column) -> object:
    if isinstance(thing, Routine):
        return thing.schema, thing.kind, thing.is_for_triggers, len(thing.argument_types)
    return (thing.schema, thing.kind, thing.is_index) if isinstance(thing, Table) else None


def _folded(thing: Table | Routine | Column) -> str:
    return key(thing).lower().replace('"', "")


def _namesake(thing: Named, among: Sequence[Named], terms: Terms) -> Named | None:
    """By its own name, or by the one that the accepted answer chose for it."""
    for other in among:
        if key(other) == key(thing):
            return other
    settled = (other for other in among if (thing.name, other.name) in terms.earlier_names)
    return next((other for other in settled if _sort(other) == _sort(thing)), None)


def _pair_new(wanted: Sequence[Named], given: Sequence[Named], terms: Terms) -> list[tuple[Named, Named | None]]:
    """By name, and then in the order of their making. A helper is made before what it helps, so the last come first."""
    others = [_namesake(thing, given, terms) for thing in wanted]
    spare = [thing for thing in given if not any(thing is other for other in others)]
    for at, thing in enumerate(wanted):  # in another case
        if others[at] is None:
            others[at] = next((other for other in spare if _folded(other) == _folded(thing)), None)
            spare = [item for item in spare if item is not others[at]]
    for at, thing in reversed(list(enumerate(wanted))):
        if others[at] is None and not (terms.is_demanding and is_asked_for(thing.name, terms.request)):
            others[at] = next((other for other in reversed(spare) if _sort(other) == _sort(thing)), None)
            spare = [item for item in spare if item is not others[at]]
    return list(zip(wanted, others, strict=True))


def _asks_for_so_many(count: int, kind: str, request: str) -> bool:
    """As "two views" does, or "a view of the sales, and a second view on top of it"."""
    each = re.findall(
        rf"\b(?:an?|another|one)\s+(?:[\w-]+\s+){{0,2}}{kind}\b|\b(?:a second|another) one\b", request, re.I
    )
    return f"{kind}s" in words(request) or len(each) >= max(count, 2)


def _is_helper(thing: Table | Routine, solution: Change, request: str) -> bool:
    """The solution made it only to use it in something else that it made, and the request does not speak of it."""
    views = [table for table in solution.end.tables if table != thing and table.is_view and solution.redefines(table)]
    users = [view.query or view.definition for view in views]
    users += [item.text for item in solution.added if item.table != thing.name and item.kind in RULES]
    users += [routine.definition for routine in solution.new_code if routine.name != thing.name]
    name = rf'(?:\w+\.)?["`\[]?{re.escape(thing.name)}\b["`\]]?'
    if isinstance(thing, Routine):
        alike = [routine for routine in solution.new_code if routine.kind == thing.kind and not routine.is_for_triggers]
        use, is_spoken_of = rf"\b{name}\s*\(", _asks_for_so_many(len(alike), thing.kind, request)
        is_spoken_of |= solution.new_code == [thing] and thing.kind in words(request)
    else:
        use = rf"(\b(from|join|into|update)[\s(]+|,\s*){name}"
        is_spoken_of = thing.kind != "view" or _asks_for_so_many(len(views) + 1, "view", request)
    is_used = re.search(use, "\n".join(users), re.IGNORECASE) is not None
    return is_used and not (is_spoken_of or is_asked_for(thing.name, request))


def match(solution: Change, answer: Change, terms: Terms) -> Match:
    """Raises `MismatchError` if the answer lacks a table, column or routine. The rest is for `demands`."""
    matcher = _Matcher(solution, answer, terms, Match(answer.end))
    matcher.pair_tables()
    matcher.pair_routines()
    return matcher.found


@dataclass
class _Matcher:
    solution: Change
    answer: Change
    terms: Terms
    found: Match

    def _lacks(self, problem: str) -> None:
        if self.terms.is_demanding:
            raise MismatchError(problem)

    def _may_lack(self, thing: Table | Routine) -> bool:
        """Another answer to phase 1 may have done without it, so it is no evidence."""
        is_named = is_asked_for(thing.name, self.terms.request)
        return self.terms.needs_evidence and not is_named and self.solution.is_used(thing)

    def pair_tables(self) -> None:
        solution, answer = self.solution, self.answer
        mine, theirs = ({key(table): table for table in side.end.tables} for side in (solution, answer))
        pairs: list[tuple[Table, Table | None]] = []
        for table in solution.start.tables:
            is_replaced = table.is_view and key(table) in mine and solution.redefines(mine[key(table)])
            if not (other := _namesake(table, answer.start.tables, self.terms)) or (
                is_replaced and self._may_lack(table)
            ):
                continue  # a helper of the solution to phase 1
            if key(table) in mine and key(other) not in theirs:
                raise MismatchError(f"{other.name} should still be there")
            if key(table) in mine:
                pairs.append((mine[key(table)], theirs[key(other)]))
            elif key(other) in theirs:
                self._lacks(f"{other.name} should be gone")
        made = [table for table in answer.end.tables if not answer.earlier(table)]
        wanted = [table for table in solution.end.tables if not solution.earlier(table)]
        wanted = [table for table in wanted if not _is_helper(table, solution, self.terms.request)]
        for table, other in pairs + _pair_new(wanted, made, self.terms):
            if other is None or other.kind != table.kind:
                self._lacks(f"there should be a {table.kind} {table.name}")
                continue
            self.found.tables.append((table, other))
            self.found.columns[table.sql_name] = self._paired_columns(table, other)
            # A view that phase 1 made in its own words may rest on helpers, which can have been replaced.
            is_own_view = other.is_view and view_text(table) != view_text(other)
            rests_on_a_change = (is_own_view and answer.changes_behaviour) or (
                table.is_view and solution.rests_on_a_change(table.query or table.definition)
            )
            if solution.redefines(table) or answer.redefines(other) or rests_on_a_change:
                self.found.redefined.add(table.sql_name)

    def _paired_columns(self, mine: Table, theirs: Table) -> list[tuple[int, int]]:
        """A column that was there before keeps its name."""
        if mine.columns == theirs.columns:
            return [(at, at) for at in range(len(mine.columns))]
        if len(mine.columns) != len(theirs.columns):
            self._lacks(f"{mine.name} should have {len(mine.columns)} columns, and has {len(theirs.columns)}")
        earlier = self.solution.earlier(mine)
        old = {key(column): column for column in earlier.columns} if earlier and not earlier.is_view else {}
        pairs = []
        for column, other in _pair_new(mine.columns, theirs.columns, self.terms):
            is_settled = other and (key(other) == key(column) or (column.name, other.name) in self.terms.earlier_names)
            if other is None or not (is_settled or old.keys().isdisjoint({key(column), key(other)})):
                self._lacks(f"{mine.name} should have a column {column.name}")
                continue
            pairs.append((mine.columns.index(column), theirs.columns.index(other)))
            was = old[key(column)].type if key(column) in old else None
            if mine.kind == "table" and not type_will_do(column, other, was, self.terms.request, self.terms.dialect):
                self._lacks(f"{mine.name}.{column.name} should be of type {column.type}")
        return pairs

    def pair_routines(self) -> None:
        solution, answer, request = self.solution, self.answer, self.terms.request
        for routine in solution.start.routines:
            is_replaceable = routine.is_for_triggers and not is_asked_for(routine.name, request)
            other = _namesake(routine, answer.start.routines, self.terms)
            is_dropped = key(routine) not in map(key, solution.end.routines)
            if other and is_dropped and key(other) in map(key, answer.end.routines) and not is_replaceable:
                self._lacks(f"{other.name} should be gone")
        spare = [item for item in answer.new_code if key(item) not in map(key, solution.end.routines)]
        for routine in solution.new_code:
            is_named = is_asked_for(routine.name, request)
            is_new = routine not in solution.start.routines
            if routine.is_for_triggers and self.terms.needs_evidence:
                continue
            if not is_named and (routine.is_for_triggers or (is_new and _is_helper(routine, solution, request))):
                continue
            is_there = _namesake(routine, answer.start.routines, self.terms) and not self._may_lack(routine)
            if not (is_new or is_named or is_there):
                continue  # a helper of the solution to phase 1
            alike = [item for item in (*answer.new_code, *answer.end.routines) if _sort(item) == _sort(routine)]
            alike.sort(key=lambda item: item != routine)  # of overloads, the one with its very types
            if not (other := _namesake(routine, alike, self.terms) or _pair_new([routine], spare, self.terms)[0][1]):
                self._lacks(
                    f"there should be a {routine.kind} {routine.name} with {len(routine.argument_types)} arguments"
                )
                continue
            spare = [item for item in spare if item is not other]
            self.found.routines.append((routine, other))
            for at, (wanted, given) in enumerate(zip(routine.argument_types, other.argument_types, strict=False)):
                if not argument_will_do(routine, at, given, request, self.terms.dialect):
                    self._lacks(f"{other.name} should take {wanted} where it takes {given}")
        for routine in solution.end.routines:
            if routine in solution.new_code or not solution.rests_on_a_change(routine.definition):
                continue
            alike = [item for item in answer.end.routines if _sort(item) == _sort(routine)]
            if other := _namesake(routine, alike, self.terms):
                self.found.routines.append((routine, other))
