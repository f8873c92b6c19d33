"""SQLite's SQL."""

import re
from collections.abc import Sequence

from bird_interact.core.dialect import Dialect, RowSyntax, Syntax, Writing

_OWN_SYNTAX = (
    r"^\s*(PRAGMA\s|\.[a-z]+\b|INSERT\s+OR\s|CREATE\s+VIRTUAL\s|CREATE\s+TABLE\s+(IF\s+NOT\s+EXISTS\s+)?[\[`])"
    r"|\b(AUTOINCREMENT|sqlite_sequence|WITHOUT\s+ROWID)\b"
)


def _digest(cells: Sequence[str]) -> str:
    """The worker brings the function."""
    parts = [f"quote({cell})" for cell in cells]
    while len(parts) > 1:  # as a tree, since an expression may be only so deep
        parts = ["(" + " || ';' || ".join(parts[at : at + 2]) + ")" for at in range(0, len(parts), 2)]
    return f"bird_interact_digest(CAST({parts[0]} AS BLOB))"


def _json_value(column: str, keys: Sequence[str], is_number: bool) -> str:
    return f"json_extract({column}, '$.{'.'.join(keys)}')"


SQLITE = Dialect(
    name="sqlite",
    title="SQLite",
    own_syntax=_OWN_SYNTAX,
    quotes_may_be_text=True,
    syntax=Syntax(
        openers=re.compile(r"""--|/\*|'|"|`|\[|;"""),
        line_end=re.compile(r"\n"),
        comments_nest=False,
        semicolons_in_parentheses=False,
        statement_with_body=re.compile(r"create\s+(temp\s+|temporary\s+)?trigger\b"),
    ),
    rows=RowSyntax(
        stored="{column}",
        are_text=False,
        typed="{cell}",
        spread="WHERE (_rowid_ * 7919) % 1000003 % {step} = 0",
        in_turn="",
        values="VALUES",
        are_read_as_inserted=False,
        later="date({day}, '{days} days')",
        emptying="DELETE FROM {table}",
        digest=_digest,
        if_number="CASE WHEN typeof({column}) IN ('integer', 'real') THEN {value} ELSE {column} END",
        without_triggers="",
    ),
    writing=Writing(
        functions={
            "year": "CAST(strftime('%Y', {}) AS INTEGER)",
            "month": "CAST(strftime('%m', {}) AS INTEGER)",
            "day_of_month": "CAST(strftime('%d', {}) AS INTEGER)",
            "year_and_month": "strftime('%Y-%m', {})",
            "is_weekend": "strftime('%w', {}) IN ('0', '6')",
            "least": "MIN({}, {})",
            "greatest": "MAX({}, {})",
        },
        json_value=_json_value,
        is_odd_number="typeof({0}) NOT IN ('integer', 'real', 'null') OR NOT {0} BETWEEN -1e15 AND 1e15",
        is_odd_day="{0} NOT GLOB '[12][0-9][0-9][0-9]-*' OR date({0}) IS NOT substr({0}, 1, 10)",
        fraction="REAL",
        rounds_only_decimals=False,
        statistics={"deviation": "SQRT(ABS(AVG(({0}) * ({0})) - AVG({0}) * AVG({0})))"},
        function="",
        guard=(
            "CREATE TRIGGER {name} BEFORE {event} ON {table}\nWHEN {condition}\n"
            "BEGIN SELECT RAISE(ABORT, 'this row is not allowed'); END",
        ),
        adds_references_later=False,
    ),
    plain_name=re.compile(r"[A-Za-z_][A-Za-z_0-9]*"),
    # Any words are a type here. First those that say what is meant, then SQLite's own rules of affinity.
    type_kinds=(
        ("bool", "boolean"),
        ("datetime|timestamp", "timestamp"),
        ("date", "date"),
        ("time", "time"),
        ("json", "json"),
        ("dec|numeric|number", "decimal"),
        (".*int", "integer"),
        (".*(char|clob|text)", "text"),
        (".*blob", "binary"),
        (".*(real|floa|doub)", "real"),
    ),
)
