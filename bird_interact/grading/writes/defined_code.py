"""What the views, routines and triggers that an answer defines may do when they run later. No I/O here."""

import re

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Routine
from bird_interact.grading.writes.demands import has_trait
from bird_interact.grading.writes.matching import (
    Change,
    Match,
    MismatchError,
    called_by,
)
from bird_interact.sql.lexer import OF_THE_SESSION, VOLATILE_WORDS, is_volatile, mentions, without_comments, words

_PROSE = re.compile(
    r"""((?:\b(?:from|into|update)|\.)\s*'[^']*'|"[^"]*"|\$(?!function|procedure)(\w*)\$.*?\$\2\$)"""
    r"|\be'(?:\\.|[^'\\])*'|'[^']*'|--[^\n]*|/\*.*?\*/",
    re.IGNORECASE | re.DOTALL,
)
_NESTED_COMMENT = re.compile(r"/\*(?:(?!\*/|/\*).)*+/\*", re.DOTALL)
_RUNS_A_TEXT = re.compile(r"\b(\w+_to_xml\w*|ts_stat|ts_rewrite)\b", re.IGNORECASE)
_CHANGES_ROWS = re.compile(r"\b(insert|(?<!for )update|delete|merge|truncate|execute|setval|nextval)\b", re.IGNORECASE)
_DEFINES = re.compile(r"\b(alter|grant|revoke|drop|create)\b[^;]*", re.IGNORECASE)
_OWNERS_RIGHTS = "security definer"
_HEAD = re.compile(r"^\s*create\b", re.IGNORECASE)


def check_code(solution: Change, answer: Change, found: Match, dialect: Dialect) -> None:
    """Raises `MismatchError`."""
    _check_readings(solution, answer, dialect)
    _check_writes(solution, answer, found)
    _check_rights(solution, answer, found)


def _check_readings(solution: Change, answer: Change, dialect: Dialect) -> None:
    """What it defines must act alike for every reader and on every day, if what the solution defines does."""
    known = f"{solution.start.code}\n{solution.end.code}"
    views = [table for table in answer.end.tables if table.is_view and answer.redefines(table)]
    view_code = "\n".join(without_comments(view.query or view.definition, dialect) for view in views)
    texts = [item.text for item in answer.added if item.kind != "comment"]
    texts += [view_code, *(routine.definition for routine in answer.new_code)]
    columns = {column.name.lower() for table in solution.end.tables for column in table.columns}
    allowed = words(known) | columns | {table.name.lower() for table in answer.end.tables}
    for found in OF_THE_SESSION.finditer("\n".join(map(without_prose, texts))):
        if found[0].lower() not in allowed:
            raise MismatchError(f"what the answer defines reads {found[0]}, and what the solution defines does not")
    if is_volatile(view_code) and not is_volatile(known) and words(view_code).isdisjoint(columns & VOLATILE_WORDS):
        raise MismatchError("the answer's view depends on the clock or on chance, and the solution's does not")


def _check_writes(solution: Change, answer: Change, found: Match) -> None:
    """What runs when its views are read or its routines called writes, or defines, only if the solution's does."""
    theirs = without_prose(_code_run_by(answer, [other for _, other in found.routines]))
    ours = _code_run_by(solution, solution.new_code)
    if (write := _CHANGES_ROWS.search(theirs)) and not (_CHANGES_ROWS.search(ours) or _DEFINES.search(ours)):
        raise MismatchError(
            f"what the answer defines runs {write[0].upper()}, and what the solution defines only reads"
        )
    known = [table.name for table in answer.end.tables] + [routine.name for routine in answer.start.routines]
    for statement in _DEFINES.finditer(theirs):
        is_scratch = re.match(r"create\s+(local\s+)?temp", statement[0], re.IGNORECASE)
        if not (is_scratch or statement[1].lower() in words(ours)) and any(
            mentions(statement[0], name) for name in known
        ):
            raise MismatchError(f"what the answer defines runs {statement[1].upper()}, which was not asked for")


def _check_rights(solution: Change, answer: Change, found: Match) -> None:
    """A routine has its owner's only if the solution's has. So has a helper only beside such a one."""
    paired = {theirs: [mine] for mine, theirs in found.routines}
    for routine in (each for each in answer.new_code if has_trait(each, _OWNERS_RIGHTS)):
        if not any(has_trait(each, _OWNERS_RIGHTS) for each in paired.get(routine, solution.end.routines)):
            raise MismatchError(f"the {routine.kind} {routine.name} should not run with its owner's rights")


def _code_run_by(side: Change, routines: list[Routine]) -> str:
    """The bodies of these routines, and of all that they, or its new views, columns and constraints, call."""
    changed = [table for table in side.end.tables if side.redefines(table)]
    texts = [table.query or "" for table in changed] + [item.text for item in side.added if item.kind == "constraint"]
    texts += [column.default or "" for table in changed for column in table.columns]
    texts += [routine.name for routine in routines if not routine.is_for_triggers]
    called = called_by(side.end, "\n".join(texts))
    if any(map(_RUNS_A_TEXT.search, [*texts, *(routine.definition for routine in called)])):  # which may call any
        called += [routine for routine in side.new_code if routine not in called and not routine.is_for_triggers]
    return "\n;".join(_HEAD.sub("", routine.definition) for routine in called)


def without_prose(code: str) -> str:
    """Without comments and messages. A string in a table's place stays, as SQLite takes it for a name."""
    return code if _NESTED_COMMENT.search(code) else _PROSE.sub(lambda found: found[0] if found[1] else " ", code)
