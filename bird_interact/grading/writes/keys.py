"""What a table's foreign keys do, and when its constraints are checked. No I/O here.

Samples seldom change a parent's key and mostly come one to a transaction, and an engine may not enforce references
at all. So these are read from the definitions.
"""

import re
from dataclasses import dataclass, replace

from bird_interact.core.schema import Definition, Table
from bird_interact.grading.writes.matching import RULES, Change, Match, MismatchError, Terms
from bird_interact.grading.writes.request_words import speaks_of

_REFERENCE = re.compile(r"foreign key ?\((.*?)\) ?references (?:[^(]*\.)?([^(]*)")
_KEY = re.compile(r"(?:unique|primary key)[a-z ]*\((.*?)\)")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")

_Subject = tuple[frozenset[str], tuple[str, ...]]  # a key's columns, and the table that they refer to, if any


def _subject(item: Definition, columns: dict[str, str], tables: dict[str, str]) -> _Subject | None:
    """Under these other names."""
    text = f"unique ({item.text.lower()})" if item.kind == "unique index" else item.text.lower()
    if item.kind not in RULES or not (found := _REFERENCE.match(text) or _KEY.match(text)):
        return None
    own, *target = (re.findall(r"\w+", part) for part in found.groups())
    return frozenset(columns.get(name, name) for name in own), tuple(
        tables.get(name, name) for part in target for name in part
    )


def _action(item: Definition, event: str) -> str:
    """RESTRICT and NO ACTION both refuse."""
    found = re.search(rf"on {event} (cascade|set null|set default)", item.text.lower())
    return found[1] if found else "restrict"


def _has(trait: str, item: Definition) -> bool:
    is_timed = item.kind in ("constraint", "option") or item.text.startswith("CREATE CONSTRAINT TRIGGER")
    return is_timed and re.search(rf"(?<!not )\b{trait}\b", _QUOTED.sub("", item.text.lower())) is not None


def validates(change: Change, item: Definition) -> bool:
    """Whether this constraint was there before, as NOT VALID."""
    return replace(item, text=f"{item.text} NOT VALID") in change.removed


def needs_samples(solution: Change, request: str) -> bool:
    """Whether it adds a rule that only writes can show. Requested references and validations are read instead."""
    rules = [item for item in solution.added if item.kind in RULES and not validates(solution, item)]
    are_read = all(_REFERENCE.match(item.text.lower()) and speaks_of("foreign key", request) for item in rules)
    return solution.adds_rules and not are_read


@dataclass
class Keys:
    solution: Change
    answer: Change
    terms: Terms
    found: Match
    mine: Table
    theirs: Table

    def check(self) -> None:
        """Raises `MismatchError`."""
        request = self.terms.request
        for item in (item for item in self.solution.added if item.is_on(self.mine)):
            if _REFERENCE.match(item.text.lower()) and speaks_of("foreign key", request):
                self._demand_the_reference(item)
            for trait in ("deferrable", "initially deferred") if speaks_of("deferral", request) else ():
                if _has(trait, item):
                    self._demand_the_timing(item, trait)

    def _counterparts(self, item: Definition) -> list[Definition]:
        """The answer's keys of the same columns and target. One that it adds beside the right one acts too."""
        mine, theirs = self.mine, self.theirs
        pairs = self.found.columns[mine.sql_name]
        columns = {mine.columns[at].name.lower(): theirs.columns[other].name.lower() for at, other in pairs}
        tables = {ours.name.lower(): other.name.lower() for ours, other in self.found.tables}
        subject = _subject(item, columns, tables)
        kept = set(self.solution.start.definitions) & set(self.solution.end.definitions)
        given = self.answer.end.definitions_of(theirs) - kept
        return [each for each in given if subject and _subject(each, {}, {}) == subject]

    def _demand_the_reference(self, item: Definition) -> None:
        events = [event for event in ("delete", "update") if speaks_of(f"on {event}", self.terms.request)]
        given = self._counterparts(item)
        is_right = given and all(_action(each, event) == _action(item, event) for each in given for event in events)
        if not (is_right or (self.terms.needs_evidence and not self.solution.adds_rules)):
            raise MismatchError(f"{self.theirs.name} should have a {item.text}")

    def _demand_the_timing(self, item: Definition, trait: str) -> None:
        """A trigger may stand for a key, and the reverse. SQLite only tells how many of a table's keys wait."""
        waiting = [each for each in self.answer.end.definitions_of(self.theirs) if _has(trait, each)]
        if given := self._counterparts(item):
            is_right = all(each in waiting for each in given)
        elif item.kind == "option":
            is_right = item.text in (each.text for each in waiting)
        else:
            is_right = any(each in self.answer.added for each in waiting)
        if not is_right:
            raise MismatchError(f"the answer's constraint on {self.theirs.name} should be {trait.upper()}")
