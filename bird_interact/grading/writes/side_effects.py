"""What an answer may leave that the solution does not. It is a short list, and all else is refused. No I/O here.

UPDATE sales SET state = 'held' WHERE amount >= 400;
CREATE INDEX ON sales (state);                         -- on the list
CREATE TRIGGER t AFTER INSERT ON audit ...             -- not, as the solution changes no trigger there
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from bird_interact.core.schema import Catalog, Definition, Routine, Table
from bird_interact.core.text import shorten
from bird_interact.grading.writes.defined_code import check_code, without_prose
from bird_interact.grading.writes.demands import Demands
from bird_interact.grading.writes.keys import needs_samples
from bird_interact.grading.writes.matching import (
    RULES,
    Change,
    Match,
    MismatchError,
    Terms,
    called_by,
    code_of,
    key,
    match,
    view_text,
)
from bird_interact.grading.writes.probes import speaks_of_later_rows
from bird_interact.grading.writes.renaming import under_new_names
from bird_interact.grading.writes.request_words import runs_out
from bird_interact.sql.lexer import mentions, words

_HARMLESS = ("comment", "type", "sequence")
# An index may hold these beside its columns. Any other function, a cast or arithmetic could fail on a later row.
_OF_AN_INDEX = frozenset(
    "lower upper coalesce trim btrim text where and or not is null notnull isnull in any array true false "  # noqa: SIM905
    "desc collate nocase between using hash brin gin gist nulls distinct".split()
)
_LITERAL = re.compile(r"'[^']*'(::[a-z ]+(\[\])?)?|\b[\d.]+\b(::\w+)?|->>?|using \w+_ops\b")
_HARMLESS_OPTION = re.compile(
    r"\bcollate\b|^(autoincrement|without rowid|strict|fillfactor|check_option|security_|fts)"
)
_WRITE = re.compile(
    r"\b(?:insert|replace|merge|update)\W+(?:or\W+\w+\W+)?(?:(?:into|only|main|public)\W+)*(\w+)", re.IGNORECASE
)
_DESTRUCTIVE = re.compile(r"\b(delete|truncate|drop|alter|grant|execute(?!\s+(?:function|procedure)))\b", re.IGNORECASE)
_OF_A_KEPT_VALUE = re.compile(
    r"\b((save|keep|store|preserve|remember|copy) (\w+ )?(current|old|original|previous|today)|snapshot|freeze"
    r"|editable|overrid|able to (change|edit))",
    re.IGNORECASE,
)
_OF_COMPUTING = re.compile(r"comput|calculat|deriv|generated", re.IGNORECASE)
_LONGEST_INDEX = 1_000  # characters; with a longer literal, a row might not fit into it


def match_and_check(solution: Change, answer: Change, terms: Terms, allows_helpers: bool) -> Match | str:
    """The pairs, or what the answer lacks or has too much."""
    try:
        found = match(solution, answer, terms)
        if terms.is_demanding and not (terms.needs_evidence and needs_samples(solution, terms.request)):
            Demands(solution, answer, terms, found).check()
        if terms.renames:
            solution, answer = under_new_names(solution, answer, found, terms.earlier_names)
        checker = _Checker(solution, answer, found, allows_helpers, terms)
        checker.tables()
        checker.formulas()
        checker.routines()
        checker.removed_definitions()
        checker.added_definitions()
        check_code(solution, answer, found, terms.dialect)
    except MismatchError as error:
        return str(error)
    return found


@dataclass
class _Checker:
    solution: Change
    answer: Change
    found: Match
    allows_helpers: bool
    terms: Terms

    def _ours(self, item: Definition) -> Table | None:
        """The solution's table, for a definition of the answer's."""
        return next((mine for mine, theirs in self.found.tables if item.is_on(theirs) and not theirs.is_index), None)

    def _theirs(self, item: Definition) -> Table | None:
        return next((table for table in self.answer.end.tables if item.is_on(table) and not table.is_index), None)

    def _as_ours(self, item: Definition) -> Definition:
        return replace(item, table=mine.name) if (mine := self._ours(item)) else item

    def _may_change_own_helpers(self) -> bool:
        """Those that its phase 1 made, on which what was accepted then may rest."""
        solution = self.solution
        is_shrunk = len(solution.end.tables + solution.end.routines) < len(
            solution.start.tables + solution.start.routines
        )
        has_new_view = any(table.is_view and solution.redefines(table) for table in solution.end.tables)
        return is_shrunk or has_new_view or bool(solution.new_code or solution.removed or self._changes_triggers())

    def _changes_triggers(self) -> bool:
        return any(item.kind in ("trigger", "rule") for item in self.solution.added + self.solution.removed)

    def tables(self) -> None:
        paired = {key(theirs): mine for mine, theirs in self.found.tables}
        taken = {table.name.lower() for table in self.answer.start.tables}
        for table in self.answer.end.tables:
            earlier, mine = self.answer.earlier(table), paired.get(key(table))
            if earlier and earlier.kind != table.kind and not mine:
                raise MismatchError(f"{table.name} should still be a {earlier.kind}")
            if not table.columns and table.is_view and not (earlier and not earlier.columns):
                raise MismatchError(f"the answer leaves a view {table.name} that cannot be read")
            if not (earlier or mine):
                # One of a name that another schema has could stand in front of it.
                if table.kind != "view" or not self.allows_helpers or table.name.lower() in taken:
                    raise MismatchError(f"the answer leaves a {table.kind} {table.name} that was not asked for")
            elif earlier and table.is_view and view_text(earlier) != view_text(table):
                is_common = earlier in self.solution.start.tables
                if not ((mine and self.solution.redefines(mine)) or (not is_common and self._may_change_own_helpers())):
                    raise MismatchError(f"the answer changes the view {table.name}, which was not asked for")
            elif earlier and mine and not table.is_view:
                self._columns(mine, earlier, table)

    def _columns(self, mine: Table, earlier: Table, theirs: Table) -> None:
        our_start = self.solution.earlier(mine) or mine
        old, our_old = ({key(column): column for column in table.columns} for table in (earlier, our_start))
        now, our_now = ({key(column): column for column in table.columns} for table in (theirs, mine))
        if len(now.keys() - old.keys()) > len(our_now.keys() - our_old.keys()):
            raise MismatchError(f"the answer adds a column to {theirs.name} that was not asked for")
        if lost := (old.keys() - now.keys()) & our_now.keys():
            raise MismatchError(f"{theirs.name} should still have a column {min(lost)}")
        if _is_reordered(earlier, theirs) and not self.solution.redefines(mine):
            raise MismatchError(
                f"the answer changes the order of the columns of {theirs.name}, which was not asked for"
            )
        for at, other in self.found.columns[mine.sql_name]:
            ours, column = mine.columns[at], theirs.columns[other]
            was, our_was = old.get(key(column), column), our_old.get(key(ours), ours)
            for fact in ("type", "not_null", "default", "formula", "collation", "identity") if was != column else ():
                values = [str(getattr(each, fact)).lower().replace(" ", "") for each in (was, column, our_was, ours)]
                # NOT NULL and a default are other ways to write a check or a trigger. Sampled writes compare them.
                is_a_rule = fact == "default" or (fact == "not_null" and column.not_null)
                is_asked = values[2] != values[3] or (is_a_rule and key(ours) in self._ruled_columns(mine))
                is_asked |= fact in ("default", "identity", "not_null") and self.solution.numbers_anew(mine, ours)
                if values[0] != values[1] and not (is_asked or (mine.name, ours.name) in self.terms.may_redo):
                    what = fact.replace("_", " ")
                    raise MismatchError(
                        f"the answer changes {theirs.name}.{column.name} ({what}), which was not asked for"
                    )

    def formulas(self) -> None:
        """A generated column takes no values. It stands only for one that the solution computes, and may follow."""
        solution = self.solution
        for mine, theirs in self.found.tables:
            old = [key(column) for column in (self.answer.earlier(theirs) or replace(theirs, columns=())).columns]
            is_computed = self.terms.changes_rows or bool(solution.triggers_changed(mine))
            is_computed |= _OF_COMPUTING.search(self.terms.request) is not None
            for at, other in self.found.columns[mine.sql_name]:
                ours, column = mine.columns[at], theirs.columns[other]
                if not column.generated or ours.generated or key(column) in old:
                    continue
                read = [each.name.lower() for each in theirs.columns if mentions(column.formula, each.name)]
                is_a_copy = [column.formula.strip('()" ').lower()] == read and not speaks_of_later_rows(
                    self.terms.request, ""
                )
                if not (is_computed and read) or is_a_copy or _OF_A_KEPT_VALUE.search(self.terms.request):
                    raise MismatchError(f"{theirs.name}.{column.name} should hold values of its own, and not a formula")

    def _ruled_columns(self, mine: Table) -> set[str]:
        """The solution's columns of which it changes what they may hold."""
        code, earlier = code_of(self.solution.end, self.solution.rules_changed(mine)), self.solution.earlier(mine)
        changed = [column for column in mine.columns if not (earlier and column in earlier.columns)]
        return {key(column) for column in mine.columns if column in changed or mentions(code, column.name)}

    def routines(self) -> None:
        solution, answer = self.solution, self.answer
        ours_gone = [routine for routine in solution.start.routines if routine not in solution.end.routines]
        asked = [theirs for _, theirs in self.found.routines] + solution.new_code + ours_gone
        gone = [routine for routine in answer.start.routines if routine not in answer.end.routines]
        common = {(routine, routine.definition) for routine in solution.start.routines}
        old = {routine: routine.definition for routine in answer.start.routines}
        for routine in gone + answer.new_code:
            if routine in asked or (key(routine) in map(key, asked) and routine not in answer.end.routines):
                continue
            if routine not in old:
                # One of a name that is taken could be called in that one's place.
                rivals = [*old, *(each for each in asked if len(each.argument_types) == len(routine.argument_types))]
                is_allowed = self.allows_helpers and not any(routine.name == other.name for other in rivals)
            elif (routine, old[routine]) in common:
                is_allowed = routine.is_for_triggers and self._changes_triggers()
            else:
                is_allowed = self._may_change_own_helpers()
            if not is_allowed or (routine in old and routine in self._relied_on):
                did = "changes or drops" if routine in old else "leaves"
                raise MismatchError(f"the answer {did} the {routine.kind} {routine.name}, which was not asked for")

    @cached_property
    def _relied_on(self) -> list[Routine]:
        """The answer's routines that are, or serve, a routine, view or trigger that the solution leaves as it was."""
        solution, start, names = self.solution, self.answer.start, dict(self.terms.earlier_names)
        kept = [each for each in solution.start.routines if each in solution.end.routines and not each.is_for_triggers]
        texts = [names.get(each.name, each.name) for each in kept if not solution.rests_on_a_change(each.definition)]
        at_stake = []  # a function that two tables share may be edited for one. Samples then try both
        for mine, theirs in self.found.tables:
            rules = [item.text for item in start.definitions_of(theirs) if item.kind in RULES]
            if solution.redefines(mine) or solution.rests_on_a_change(mine.query):
                at_stake += rules
            else:
                texts += [theirs.query, *rules]
        shared = called_by(start, "\n".join(at_stake))
        return [routine for routine in called_by(start, "\n".join(texts)) if routine not in shared]

    def removed_definitions(self) -> None:
        solution = self.solution
        allowed = Counter(solution.removed)
        for item in self.answer.removed:
            ours, mine = self._as_ours(item), self._ours(item)
            if allowed[ours] > 0:
                allowed[ours] -= 1
            elif item.table and not self._theirs(item):
                continue  # it went with its table
            elif not (self._goes_with_a_column(item) or self._is_redone(item) or self._may_replace(ours, mine)):
                raise MismatchError(f"the answer removes the {_described(item)}, which was not asked for")
        if lost := (_names(self.answer.start) - _names(self.answer.end)) & _names(solution.end):
            raise MismatchError(f"the answer renames {min(lost)}, which was not asked for")

    def _named_columns(self, item: Definition, table: Table) -> set[str]:
        own_side = re.split(r"\breferences\b", re.sub(r"'[^']*'", "", item.text), flags=re.IGNORECASE)[0]
        return {key(column) for column in table.columns if mentions(own_side, column.name)}

    def _goes_with_a_column(self, item: Definition) -> bool:
        """With one that it dropped or renamed, which `_columns` has allowed."""
        theirs = self._theirs(item)
        earlier = theirs and self.answer.earlier(theirs)
        if not (theirs and earlier) or item.kind in ("trigger", "rule") or item in self.solution.start.definitions:
            return False
        return not self._named_columns(item, earlier) <= set(map(key, theirs.columns))

    def _is_redone(self, item: Definition) -> bool:
        """A constraint on nothing but what its phase 1 made, where the solution now writes."""
        mine, theirs = self._ours(item), self._theirs(item)
        if not (mine and theirs and item.kind in ("constraint", "unique index", "option")):
            return False
        pairs = self.found.columns[mine.sql_name]
        own = {
            key(theirs.columns[other])
            for at, other in pairs
            if (mine.name, mine.columns[at].name) in self.terms.may_redo
        }
        named = self._named_columns(item, theirs)
        return (
            named <= own
            if named
            else len(own) == len(theirs.columns) and _HARMLESS_OPTION.search(item.text) is not None
        )

    def _may_replace(self, item: Definition, mine: Table | None) -> bool:
        changed = self.solution.rules_changed(mine) if mine else []
        if item in self.solution.start.definitions:
            return item.kind == "trigger" and item in changed  # the solution replaced its function
        # Its own phase 1 made it, in its own words.
        return bool(changed) if item.kind in RULES else self.allows_helpers and not self._stands_for_one_kept(item)

    def _stands_for_one_kept(self, item: Definition) -> bool:
        """Whether it is no helper, but its wording of something that the solution's phase 1 made and still keeps."""
        own = set(map(self._as_ours, self.answer.start.definitions))
        made = [each for each in self.solution.start.definitions if each not in own]
        alike = [each for each in made if (each.kind, each.table) == (item.kind, item.table)]
        alike = [each for each in alike if _subject(each) == _subject(item)] or alike
        return bool(alike) and not any(each in self.solution.removed for each in alike)

    def added_definitions(self) -> None:
        asked = set(self.solution.added)
        for item in self.answer.added:
            if self._as_ours(item) not in asked and not (self.allows_helpers and self._is_harmless(item)):
                raise MismatchError(f"the answer leaves the {_described(item)}, which was not asked for")

    def _is_harmless(self, item: Definition) -> bool:
        if item.kind == "sequence" and runs_out(item.text):
            return any(each.kind == "sequence" and runs_out(each.text) for each in self.solution.added)
        if item.kind in _HARMLESS:
            return True
        if not (theirs := self._theirs(item)):
            return False
        if item.kind.endswith("index") and _may_fail(item, theirs):
            return False
        if item.kind == "index" or (item.kind != "option" and self._is_redone(item)):
            return True
        earlier, mine = self.answer.earlier(theirs), self._ours(item)
        if item.kind == "option":
            is_extended = not earlier or len(theirs.columns) > len(earlier.columns)
            is_extended &= not (earlier and item.text.partition(" collate ")[0] in map(key, earlier.columns))
            return is_extended and _HARMLESS_OPTION.search(item.text) is not None
        if item.kind in ("constraint", "unique index") and mine:
            if not earlier:  # a check of no column takes every row, or none
                return not item.text.lower().startswith("check") or bool(self._named_columns(item, theirs))
            return self._constrains_what_is_asked(item, mine, earlier, theirs)
        return item.kind in ("trigger", "rule") and mine is not None and self._does_as_the_solutions(item, mine)

    def _constrains_what_is_asked(self, item: Definition, mine: Table, earlier: Table, theirs: Table) -> bool:
        """On the answer's new columns, or on those that the solution constrains too. Sampled writes compare them."""
        named = self._named_columns(item, theirs)
        pairs, ruled = self.found.columns[mine.sql_name], self._ruled_columns(mine)
        free = {key(theirs.columns[other]) for at, other in pairs if key(mine.columns[at]) in ruled}
        free |= set(map(key, theirs.columns)) - set(map(key, earlier.columns))
        return named <= free and bool(named or self.solution.rules_changed(mine))

    def _does_as_the_solutions(self, item: Definition, mine: Table) -> bool:
        """Where the solution changes a table's rules, a trigger may too, if it writes no more than those do."""
        rules = self.solution.rules_changed(mine)
        if not (rules or any(column.generated for column in mine.columns if key(column) in self._ruled_columns(mine))):
            return False
        ours, theirs = code_of(self.solution.end, rules), without_prose(code_of(self.answer.end, [item]))
        ours += "".join(f"\n{routine.definition}" for routine in self.solution.new_code)
        names = {other.name.lower(): table.name.lower() for table, other in self.found.tables}
        written = {name.lower() for name in _WRITE.findall(ours)} | {mine.name.lower()}
        if not {names[name] for name in map(str.lower, _WRITE.findall(theirs)) if name in names} <= written:
            return False
        our_verbs, verbs = ({verb.lower() for verb in _DESTRUCTIVE.findall(code)} for code in (ours, theirs))
        named = {table for name, table in names.items() if mentions(theirs, name)}
        return verbs <= our_verbs and (not verbs or all(mentions(ours, table) for table in named))


def _subject(item: Definition) -> str:
    return item.text.partition(" is ")[0] if item.kind == "comment" else item.name


def _is_reordered(earlier: Table, later: Table) -> bool:
    return list(map(key, earlier.columns)) != list(map(key, later.columns))


def _may_fail(index: Definition, table: Table) -> bool:
    code = _LITERAL.sub(" ", re.sub(r""""[^"]*"|('[^']*')""", lambda found: found[1] or '"', index.text)).lower()
    names, called = words(" ".join(column.name for column in table.columns)), re.findall(r'(\w+|")\s*\(', code)
    is_plain = len(index.text) <= _LONGEST_INDEX and words(code) <= names | _OF_AN_INDEX and set(called) <= _OF_AN_INDEX
    return not is_plain or re.search(r"""[^\w\s<>=!(),:"\[\]]|<<|>>""", code) is not None


def _names(catalog: Catalog) -> set[str]:
    """Of what other SQL refers to by name."""
    return {f"the {item.kind} {item.name}" for item in catalog.definitions if item.kind in ("type", "sequence")}


def _described(item: Definition) -> str:
    return shorten(" ".join(filter(None, (item.kind, item.table and f"on {item.table}:", item.text))), 200)
