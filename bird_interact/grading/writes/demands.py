"""The definitions that an answer must make or remove, where no row and no sample would show it. No I/O here."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from bird_interact.core.schema import Catalog, Definition, Routine, Table
from bird_interact.grading.writes.checked_domains import checked_domains, paired_domains
from bird_interact.grading.writes.filling import with_what_it_uses
from bird_interact.grading.writes.keys import Keys, validates
from bird_interact.grading.writes.matching import RULES, Change, Match, MismatchError, Terms, is_asked_for, key
from bird_interact.grading.writes.request_words import (
    asks_to_remove,
    is_in_passing,
    is_optional,
    is_quoted,
    speaks_of,
    without_unasked_settings,
)
from bird_interact.sql.bodies import reads_the_clock
from bird_interact.sql.lexer import is_volatile, mentions, words

_KEYS = ("constraint", "unique index", "index")
# Of a routine. No call shows them.
_TRAITS = ("immutable", "stable", "strict", "security definer", "parallel safe", "parallel restricted", "search_path")
_OFF = " D"  # ends the text of a trigger that is disabled
_A_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_FAILING_LATE = re.compile(r"\bafter (insert|update|delete)\b.*\braise \( fail\b")


def has_trait(routine: Routine, trait: str) -> bool:
    """In the lines after its language, as the engine writes them. Its body may say anything."""
    found = re.search(r"\n LANGUAGE \S+\n(( .*\n)*)", routine.definition)
    return found is not None and mentions(found[1], trait)


def _default_numbers(routine: Routine) -> list[str]:
    """For each argument with a default, from the last. Empty where that is no number."""
    return re.findall(r" DEFAULT (?:(\d+(?:\.\d+)?)(?=[,)]))?", routine.definition.partition("\n")[0])[::-1]


def _new_code(side: Change) -> str:
    """What it defines, and that runs again later."""
    texts = [item.text for item in side.added if item.kind in RULES] + [each.definition for each in side.new_code]
    views = [table for table in side.end.tables if table.is_view and side.redefines(table)]
    return "\n".join(texts + [view.query or view.definition for view in views])


def _defaults(catalog: Catalog, is_wanted: Callable[[Table], bool]) -> list[str]:
    return [column.default for table in filter(is_wanted, catalog.tables) for column in table.columns if column.default]


def _new_defaults(side: Change) -> set[str]:
    return set(_defaults(side.end, side.redefines)) - set(_defaults(side.start, bool))


def _label(item: Definition) -> tuple[str, str, str, str]:
    """What it is called. A key may be written as a constraint or as an index."""
    return "key" if item.kind in _KEYS else item.kind, item.schema, item.table, item.name.lower()


def _things(catalog: Catalog) -> list[Table | Routine]:
    return [*catalog.tables, *catalog.routines]


def _body(thing: Table | Routine) -> str:
    return thing.query if isinstance(thing, Table) else thing.definition.partition("(")[2]


@dataclass
class Demands:
    solution: Change
    answer: Change
    terms: Terms
    found: Match

    def check(self) -> None:
        """Raises `MismatchError`. What the solution adds in passing is not asked for, and rules are tried out."""
        if not self.terms.needs_evidence:
            self._demand_some_change()
        for mine, theirs in self.found.tables:
            self._demand_removals(mine, theirs)
            self._demand_disabling(mine, theirs)
            Keys(self.solution, self.answer, self.terms, self.found, mine, theirs).check()
            self._demand_room_for_nulls(mine, theirs)
            self._demand_numbering(mine, theirs)
        self._demand_the_kind_of_rule()
        self._demand_traits()
        self._demand_arguments()
        self._demand_the_clock()
        self._demand_validation()
        self._demand_undoing()
        self._demand_drops()
        self._demand_definitions()

    @property
    def _is_all_it_does(self) -> bool:
        """No row, call or sampled write shows any of the solution's work."""
        return not (self.terms.changes_rows or self.solution.changes_behaviour)

    def _demand_traits(self) -> None:
        request = self.terms.request.replace("search path", "search_path")
        for routine, same in self.found.routines:
            for trait in (trait for trait in _TRAITS if has_trait(routine, trait)):
                if not has_trait(same, trait) and mentions(request, trait):
                    raise MismatchError(f"the {same.kind} {same.name} should have {trait.upper()}")

    def _demand_arguments(self) -> None:
        """Calls go by place, and a twin need have no row between two defaults."""
        request = self.terms.request
        for routine, same in self.found.routines:
            for ours, theirs in zip(_default_numbers(routine), _default_numbers(same), strict=False):
                if ours and theirs and float(ours) != float(theirs) and mentions(request, ours):
                    raise MismatchError(f"an argument of {same.name} should have the default {ours}")
            for name in routine.argument_names if speaks_of("named arguments", request) else ():
                if name and mentions(request, name) and name not in same.argument_names:
                    raise MismatchError(f"{same.name} should have an argument {name}")

    def _demand_the_clock(self) -> None:
        """Today's date, written out, acts alike in every sample."""
        solution, answer = self.solution, self.answer
        counts_defaults = speaks_of("clock", self.terms.request) or any(map(_A_DAY.search, _new_defaults(answer)))
        asked = [_new_code(solution), *(_new_defaults(solution) if counts_defaults else ())]
        if not any(map(reads_the_clock, asked)):
            return
        code = with_what_it_uses(answer.end, _new_code(answer))
        given = _defaults(answer.end, lambda table: answer.redefines(table) or mentions(code, table.name))
        if not any(map(is_volatile, [code, *given])):
            raise MismatchError("what the answer defines should read the clock")

    def _demand_validation(self) -> None:
        """The old rows pass the solution's constraint, so none shows whether they were checked."""
        unchecked = [
            any(item.kind == "constraint" and item.text.endswith(" NOT VALID") for item in side.added)
            for side in (self.solution, self.answer)
        ]
        if unchecked == [False, True] and speaks_of("validation", self.terms.request):
            raise MismatchError("the answer's constraint is NOT VALID")
        for item in self.solution.added:
            if validates(self.solution, item) and item not in self.answer.end.definitions:
                raise MismatchError(f"the constraint {item.name} should be validated")

    def _demand_undoing(self) -> None:
        """SQLite's `RAISE(FAIL)` after a write gives an error, and yet keeps the row."""
        keeps_it = [
            any(_FAILING_LATE.search(item.text) for item in side.added) for side in (self.solution, self.answer)
        ]
        if keeps_it == [False, True]:
            raise MismatchError("the answer's trigger keeps the row that it complains of")

    def _demand_room_for_nulls(self, mine: Table, theirs: Table) -> None:
        """An answer may add NOT NULL to a new column, but not to one that is to be optional."""
        for at, other in self.found.columns[mine.sql_name]:
            ours, column = mine.columns[at], theirs.columns[other]
            if column.not_null and not ours.not_null and is_optional(ours.name, self.terms.request):
                raise MismatchError(f"{theirs.name}.{column.name} should take NULL")

    def _demand_numbering(self, mine: Table, theirs: Table) -> None:
        """A constant acts like a counter in one sampled row, and an update like one in the old rows."""
        is_asked = self.solution.earlier(mine) and speaks_of("numbering", self.terms.request)
        for at, other in self.found.columns[mine.sql_name] if is_asked else ():
            column = theirs.columns[other]
            is_numbered = (
                column.is_numbered or self.answer.triggers_changed(theirs) or is_volatile(column.default or "")
            )
            if self.solution.numbers_anew(mine, mine.columns[at]) and not is_numbered:
                raise MismatchError(f"new rows should get their {theirs.name}.{column.name} from a counter")

    def _demand_definitions(self) -> None:
        solution, answer, request = self.solution, self.answer, self.terms.request
        tables = {mine.name: theirs.name for mine, theirs in self.found.tables}
        comments = [item.text.partition(" is ") for item in solution.added if item.kind == "comment"]
        domains = checked_domains(solution, self.terms.dialect)
        tried = {mine.name for mine, _ in paired_domains(solution, answer.end, request, self.terms.dialect)}
        old_names = {(item.kind, item.name) for item in solution.start.definitions}
        labels = set(map(_label, answer.end.definitions))
        dictated = {place for place, _, text in comments if is_quoted(text, request)}

        def effect(item: Definition, table: str) -> Definition:
            """A comment's words, an index's method and the names in a type count only if the request gives them."""
            text = item.text
            if item.kind == "comment" and (place := text.partition(" is ")[0]) not in dictated:
                text = place
            elif item.kind == "comment":
                text = text.rstrip(".")
            elif item.kind == "index":
                text = re.sub(r" using (\w+)", lambda way: way[0] if way[1] in words(request) else "", text)
            elif item.kind == "sequence":
                text = without_unasked_settings(text, request)
                if (item.kind, item.name) not in old_names:  # its counter tells which number comes next
                    text = re.sub(r"^start -?\d+ ", "", text)
            elif item.kind == "type":
                text = re.sub(r"field (.+?): ", lambda name: name[0] if is_asked_for(name[1], request) else "", text)
            return replace(item, table=table, text=text)

        kept, theirs = (
            {effect(item, renames.get(item.table, item.table)) for item in side.end.definitions}
            for side, renames in ((solution, tables), (answer, {}))
        )
        stored_views = [table for table in solution.end.tables if table.kind == "materialized view"]
        for item in solution.end.definitions if self.terms.renames else ():
            if (item.kind, item.name) not in old_names and is_asked_for(item.name, request):
                self._of_its_name(item, tables.get(item.table, item.table))
        for item in solution.added + solution.removed:
            if item.table and item.table not in tables:
                continue  # it went with its table, or is a helper's
            is_added, wanted = item in solution.added, effect(item, tables.get(item.table, ""))
            given = list(answer.added if item.kind == "comment" or item in domains else answer.end.definitions)
            has_a_namesake = item.kind == "type" and _label(item) in labels and mentions(request, item.name)
            if is_named := is_added and (has_a_namesake or is_asked_for(item.name, request)):
                given = [each for each in self._of_its_name(item, wanted.table) if each in given]
            is_requested = self._is_all_it_does or is_named or not is_in_passing(item, request)
            is_tried = item.kind in RULES and not any(item.is_on(view) for view in stored_views)
            is_tried |= item in domains and item.name in tried
            if is_tried or not is_requested or self._has_other_names(item) or self._is_done_by_a_check(item):
                continue
            if is_added and wanted not in (effect(each, each.table) for each in given):
                raise MismatchError(f"the {item.kind} {item.table or item.name} should be there, as: {item.text}")
            if wanted not in kept and wanted in theirs:
                raise MismatchError(f"the {item.kind} {item.table} {item.text} should be gone")

    def _is_done_by_a_check(self, item: Definition) -> bool:
        """An enum, for whose columns the answer was free to take another type. Sampled writes try its labels."""
        given = [
            theirs.columns[other]
            for mine, theirs in self.found.tables
            for at, other in self.found.columns[mine.sql_name]
            if item.kind == "type" and mine.columns[at].kind == "enum" and mentions(mine.columns[at].type, item.name)
        ]
        is_open = not is_asked_for(item.name, self.terms.request)
        return bool(given) and is_open and all(column.kind != "enum" for column in given)

    def _of_its_name(self, item: Definition, table: str) -> list[Definition]:
        """Raises `MismatchError` if the answer has none."""
        label = _label(replace(item, table=table))
        if not (found := [other for other in self.answer.end.definitions if _label(other) == label]):
            raise MismatchError(f"there should be a {item.kind} {item.name}")
        return found

    def _demand_drops(self) -> None:
        """What is to be dropped is not just altered, unless into what replaces it, nor renamed."""
        solution, answer = self.solution, self.answer
        kept, left = set(map(_label, solution.end.definitions)), {_label(item): item for item in answer.end.definitions}
        for item in solution.start.definitions:
            if not (item.name and _label(item) not in kept and (other := left.get(_label(item)))):
                continue
            new = [each for each in solution.added if each.table == item.table]
            is_replaced = other in new or (item.kind in RULES and any(each.kind in RULES for each in new))
            if not is_replaced and (
                self._is_all_it_does or item.kind in RULES or mentions(self.terms.request, item.name)
            ):
                raise MismatchError(f"the {item.kind} {item.name} should be gone")
        before, after = _things(solution.start), _things(solution.end)
        staying = set(map(key, after))
        bodies = {_body(thing) for thing in before if key(thing) not in staying} - {*map(_body, after), ""}
        accounted = set(map(key, _things(answer.start)))
        accounted |= {key(other) for _, other in self.found.tables} | {key(other) for _, other in self.found.routines}
        own = [thing for thing in _things(answer.end) if key(thing) not in accounted]
        if renamed := next((thing for thing in own if _body(thing) in bodies), None):
            raise MismatchError(f"the {renamed.kind} {renamed.name} should be gone")

    def _demand_some_change(self) -> None:
        solution, answer = self.solution, self.answer
        is_idle = not (answer.changes_behaviour or answer.added or answer.removed)
        if is_idle and solution.changes_behaviour and not self.terms.changes_rows:
            raise MismatchError("the answer changes no definition")
        for mine, other in self.found.tables:
            loses_a_rule = any(item.kind in RULES and item.is_on(mine) for item in solution.removed)
            if (solution.adds_triggers(mine) or loses_a_rule) and not answer.redefines(other):
                raise MismatchError(f"the answer changes nothing of what a write to {other.name} does")
        for routine, same in self.found.routines:
            if routine in solution.start.routines and not (routine.is_for_triggers or answer.new_code):
                raise MismatchError(f"the answer leaves the {same.kind} {same.name} as it was")

    def _demand_the_kind_of_rule(self) -> None:
        """Where the request names one kind, and the solution makes it."""
        kinds = [kind for kind in ("trigger", "check constraint") if self._makes(self.solution, kind)]
        offers_a_choice = speaks_of("choice", self.terms.request)
        for kind in kinds if not (offers_a_choice or self.terms.needs_evidence) else ():
            if speaks_of(kind, self.terms.request) and not self._makes(self.answer, kind):
                raise MismatchError(f"the answer should make a {kind}")

    @staticmethod
    def _makes(side: Change, kind: str) -> bool:
        if kind == "trigger":
            return any(map(side.triggers_changed, side.end.tables))
        return any(item.kind not in ("trigger", "rule") and "check" in words(item.text) for item in side.added)

    def _demand_disabling(self, mine: Table, theirs: Table) -> None:
        """No write tells a trigger that is off from one that is gone, or gutted."""
        ours, others = (
            [item for item in side.added if item.kind == "trigger" and item.is_on(table) and item.text.endswith(_OFF)]
            for side, table in ((self.solution, mine), (self.answer, theirs))
        )
        if ours and not self.solution.new_code and all(self.answer.rests_on_a_change(item.text) for item in others):
            raise MismatchError(f"the trigger on {theirs.name} should be disabled, and else stay as it is")

    def _demand_removals(self, mine: Table, theirs: Table) -> None:
        """No sampled write need provoke a dropped rule. One that a stricter replaces may stay, unless it is to go."""
        removed, added = (
            [item for item in items if item.kind in RULES and item.is_on(mine)]
            for items in (self.solution.removed, self.solution.added)
        )
        answer, request = self.answer, self.terms.request
        is_to_go = asks_to_remove(request, [item.name for item in removed if item.name])
        rewritten = [item for item in answer.triggers_changed(theirs) if item not in answer.added]
        has_undone = rewritten or any(item.kind in RULES and item.is_on(theirs) for item in answer.removed)
        if removed and added and is_to_go and not has_undone and not self.terms.needs_evidence:
            raise MismatchError(f"the {removed[0].kind} that {theirs.name} had should be gone")
        for item in () if added else removed:
            if item in self.answer.end.definitions and item not in self.solution.end.definitions:
                raise MismatchError(f"the {item.kind} {item.table} {item.text} should be gone")

    def _has_other_names(self, item: Definition) -> bool:
        """Then it is enough that the answer adds one of its kind, on the columns that stand for these."""
        others = {ours.lower(): theirs.lower() for ours, theirs in self.found.renames}
        wanted = [others.get(word, word) for word in re.findall(r"\w+", item.text.lower())]
        alike = (other for other in self.answer.added if (other.kind, other.schema) == (item.kind, item.schema))
        return not words(item.text).isdisjoint(others) and any(
            re.findall(r"\w+", other.text.lower()) == wanted for other in alike
        )
