"""When a cheap place to run SQL gives the same result as a fresh copy of the database.

These rules choose only where SQL runs. What keeps episodes apart is the database's privileges and its rollback.
"""

import re
from collections.abc import Sequence

from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.sql.lexer import first_word, is_volatile, spans, without_comments, words

_TRANSACTION_CONTROL = frozenset({"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release"})
_READS = frozenset({"select", "with", "values", "table", "show", "explain", ""})
_WRITES = frozenset({"insert", "update", "delete", "merge", "create", "alter", "drop", "comment", "refresh"})
# State that belongs to a session or waits for a commit, and views of the storage or of who we are.
_NOTICES_TRANSACTIONS = frozenset(
    """temp temporary pg_temp set_config deferrable deferred commit rollback concurrently local truncate analyze
    ctid cmin cmax currval lastval refcursor""".split()  # noqa: SIM905
)
_NOTICING_PREFIXES = ("pg_stat", "pg_relation_size", "pg_total_relation_size", "lo_")
_ROW_CHANGES = frozenset({"insert", "update", "delete", "merge"})
_PLAIN_DEFINITION = re.compile(r"(create|alter|drop)\s+(or\s+replace\s+|unique\s+)?(table|view|index|trigger)\b", re.I)
_PLAIN_FUNCTION = re.compile(
    r"drop\s+function\b|create\s+(or\s+replace\s+)?function\b[^'$]*\$\$([^$]*)\$\$[^'$]*$", re.I
)
_MAY_NAME_A_SETTING = frozenset({"set", "reset", "execute", "load", "do", "create", "alter"})
_PLAIN_VALUE = re.compile(r"'(?![a-z ]*\b(?:now|today|tomorrow|yesterday)\b)[a-z ]*'", re.I)
_HIDES_SQL = re.compile(r'set_config|u&"|_to_xml|ts_stat|ts_rewrite', re.I)
NAMES_A_SETTING = re.compile(r"\bset\s+(local\s+|session\s+)?\"?\w+\.\w+", re.I)  # one that no catalog lists
# What these show depends on the role that looks.
_NOTICES_ROLE = frozenset({"information_schema", "current_user", "session_user", "current_role", "pg_stats"})

# Errors that may come from the shortcut and not from the SQL.
GUARD_ERRORS = frozenset({"25006", "42501"})
TRANSACTION_ERRORS = ("25", "2D", "3B", "55", "0A", "53", "54")


def controls_transactions(statement: str) -> bool:
    word = first_word(statement)
    return word in _TRANSACTION_CONTROL or (word == "prepare" and "transaction" in words(statement))


def needs_owner(sql: str) -> bool:
    return not words(sql).isdisjoint(_NOTICES_ROLE)


def may_hide_errors(sql: str) -> bool:
    """A function that traps errors could swallow the guard's refusal, and pass for a read."""
    return "exception" in words(sql)


def only_reads(statements: list[str]) -> bool:
    """Whether it is worth trying under the read-only guard, which has the last word."""
    return all(first_word(text) in _READS and "set_config" not in text.lower() for text in statements)


def may_run_any_sql(definition: str) -> bool:
    return bool(_HIDES_SQL.search(definition) or NAMES_A_SETTING.search(definition)) or "execute" in words(definition)


def runs_only_what_it_says(statement: str, hiding_names: frozenset[str]) -> bool:
    """Whether a statement is of a kind that can neither set anything nor run SQL that it holds as text.

    Any other can name a new setting, which no reset removes and no catalog lists. Its connection is not used again.
    """
    if _HIDES_SQL.search(statement) or (hiding_names and not hiding_names.isdisjoint(words(statement))):
        return False
    if _PLAIN_FUNCTION.match(statement):
        return words(statement[len("create") :]).isdisjoint(_MAY_NAME_A_SETTING)
    return first_word(statement) in _READS | _ROW_CHANGES or _PLAIN_DEFINITION.match(statement) is not None


def notices_transactions(sql: str) -> bool:
    sql = without_comments(sql, POSTGRES)
    found = words(sql)
    return (
        (_HIDES_SQL.search(sql) or NAMES_A_SETTING.search(sql)) is not None
        or not found.isdisjoint(_NOTICES_TRANSACTIONS)
        or any(word.startswith(_NOTICING_PREFIXES) for word in found)
    )


def same_in_one_transaction(sql: str, noticing_names: frozenset[str] = frozenset()) -> bool:
    return not (notices_transactions(sql) or is_volatile(without_comments(sql, POSTGRES), noticing_names))


def _without_plain_values(statement: str) -> str:
    """In a change of rows, a value such as 'Local' or 'Random' is only data."""
    if first_word(statement) not in _ROW_CHANGES:
        return statement
    parts, position = [], 0
    for span in spans(statement, POSTGRES):
        if _PLAIN_VALUE.fullmatch(statement, span.start, span.end):
            parts.append(statement[position : span.start])
            position = span.end
    return "''".join([*parts, statement[position:]])


def can_roll_back(statements: Sequence[str], noticing_names: frozenset[str] = frozenset()) -> bool:
    return all(
        first_word(text) in _READS | _WRITES
        and (
            same_in_one_transaction(text, noticing_names)
            or same_in_one_transaction(_without_plain_values(text), noticing_names)
        )
        for text in statements
    )
