"""PostgreSQL's SQL."""

import re
from collections.abc import Sequence

from bird_interact.core.dialect import Dialect, RowSyntax, Syntax, Writing

_OWN_SYNTAX = (
    r"(^|;)[ \t]*(\\[a-z!]|SET\s+[\w.]+\s*(=|TO\b)|COPY\s+[\w.]+\s*(\(|FROM\b)"
    r"|(CREATE|DROP|ALTER)\s+(DATABASE|EXTENSION|TYPE|DOMAIN|SCHEMA|SEQUENCE|FUNCTION|PROCEDURE|ROLE|MATERIALIZED)\s"
    r"|CREATE\s+(OR\s+REPLACE|UNLOGGED)\s|COMMENT\s+ON\s|GRANT\s+\w+.*\sTO\s|DO\s+\$|TRUNCATE\s+\w+.*;"
    r"|START\s+TRANSACTION|SET\s+(NAMES|TIME\s+ZONE)\s|DROP\s+(TABLE|VIEW)\s[^;]*\sCASCADE)"
    r"|\bFROM\s+stdin\b|::\s*\w|\bpg_catalog\.|\b(TABLE|INTO|EXISTS)\s+public\.|\bAS\s+IDENTITY\b"
    r"|\bALTER\s+TABLE\s+(ONLY\s|\S+\s+(OWNER\s+TO|ALTER\s|ADD\s+(CONSTRAINT|PRIMARY|FOREIGN)\s))"
    r"|[(,]\s*\w+\s+((BIG|SMALL)?SERIAL|JSONB|TIMESTAMPTZ|BYTEA)\b|\w\[\]|\bARRAY\[|\b[EN]''"
    r"|\b(generate_series|nextval|now|gen_random_uuid)\s*\(|\b(INTERVAL|DATE|TIMESTAMP)\s+''|\bPARTITION\s+OF\b"
)
# Whatever is not ASCII counts as a letter. Written as a range, it would be slow to compile.
_IN_A_NAME = r"(?:\w|[^\x00-\x7f])"


def _digest(cells: Sequence[str]) -> str:
    return f"sum(hashtextextended(CAST(ROW({', '.join(cells)}) AS text), 0))"


def _json_value(column: str, keys: Sequence[str], is_number: bool) -> str:
    text = "".join([column, *(f" -> '{key}'" for key in keys[:-1]), f" ->> '{keys[-1]}'"])
    return f"CAST({text} AS numeric)" if is_number else f"({text})"


POSTGRES = Dialect(
    name="postgres",
    title="PostgreSQL",
    own_syntax=_OWN_SYNTAX,
    quotes_may_be_text=False,
    syntax=Syntax(
        # Each choice begins with a plain character, which lets the search skip all the others.
        openers=re.compile(
            rf"""--|/\*|e'(?<!(?:{_IN_A_NAME}|\$)..)|E'(?<!(?:{_IN_A_NAME}|\$)..)|'|"|;"""
            rf"|\$(?<!(?:{_IN_A_NAME}|\$).)(?![0-9]){_IN_A_NAME}*+\$"
        ),
        line_end=re.compile(r"[\r\n]"),
        comments_nest=True,
        semicolons_in_parentheses=True,
        statement_with_body=re.compile(
            r"create\s+(or\s+replace\s+)?(function|procedure)\b.*?\bbegin\s+atomic\b", re.DOTALL
        ),
    ),
    rows=RowSyntax(
        stored="CAST({column} AS text)",
        are_text=True,
        typed="CAST({cell} AS {type})",
        spread="TABLESAMPLE BERNOULLI ({percent}) REPEATABLE (1)",
        in_turn="ORDER BY tableoid, ctid",
        values="OVERRIDING SYSTEM VALUE VALUES",
        are_read_as_inserted=True,
        later="{day} + {days} * interval '1 day'",
        emptying="TRUNCATE {table} CASCADE",
        digest=_digest,
        if_number="{value}",
        without_triggers="SET LOCAL session_replication_role = replica",
    ),
    writing=Writing(
        functions={
            "year": "CAST(EXTRACT(YEAR FROM {}) AS INTEGER)",
            "month": "CAST(EXTRACT(MONTH FROM {}) AS INTEGER)",
            "day_of_month": "CAST(EXTRACT(DAY FROM {}) AS INTEGER)",
            "year_and_month": "to_char({}, 'YYYY-MM')",
            "is_weekend": "to_char({}, 'Dy') IN ('Sat', 'Sun')",
            "least": "LEAST({}, {})",
            "greatest": "GREATEST({}, {})",
        },
        json_value=_json_value,
        is_odd_number="NOT {0} BETWEEN -1e15 AND 1e15",
        is_odd_day="NOT {0} BETWEEN '1000-01-01' AND '2999-12-31'",
        fraction="numeric",
        rounds_only_decimals=True,
        statistics={"deviation": "STDDEV_POP({0})", "median": "PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY {0})"},
        function="CREATE FUNCTION {name}({parameters}) RETURNS {result}\nLANGUAGE sql IMMUTABLE AS $$ SELECT {body} $$",
        guard=(
            "CREATE FUNCTION {name}_refuse() RETURNS trigger\n"
            "LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION 'this row is not allowed'; END $$",
            "CREATE TRIGGER {name} BEFORE {event} ON {table}\n"
            "FOR EACH ROW WHEN ({condition})\nEXECUTE FUNCTION {name}_refuse()",
        ),
        adds_references_later=True,
    ),
    plain_name=re.compile(r"[a-z_][a-z_0-9]*"),
    # The names are those that format_type gives.
    type_kinds=(
        (r".*\[\]$", "array"),
        (r"(smallint|integer|bigint)$", "integer"),
        (r"(real|double precision)$", "real"),
        (r"numeric\b", "decimal"),
        (r"(text|character|bpchar|citext)\b", "text"),
        (r"boolean$", "boolean"),
        (r"date$", "date"),
        (r"timestamp\b", "timestamp"),
        (r"time\b", "time"),
        (r"jsonb?$", "json"),
        (r"bytea$", "binary"),
    ),
)
