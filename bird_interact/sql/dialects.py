"""What differs between the engines' SQL. Code outside the sandboxes asks a `Dialect`, and names no engine."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bird_interact.core.database import ENGINE_TITLES, EngineName
from bird_interact.core.schema import ColumnKind

# Those that sqlglot reads in pairs, or as names.
_RESERVED = frozenset(
    """add analyse both check column constraint default deferrable do foreign group index initially leading only order
    placing primary raise references symmetric to trailing transaction user variadic""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Syntax:
    """What the lexer must know."""

    openers: re.Pattern[str]  # the start of a comment or of quoted text, or a semicolon
    line_end: re.Pattern[str]
    comments_nest: bool
    semicolons_in_parentheses: bool  # as in CREATE RULE ... DO (a; b)
    statement_with_body: re.Pattern[str]  # its semicolons between BEGIN and END do not end it


@dataclass(frozen=True)
class RowSyntax:
    """How rows are read out of a table, and put back exactly."""

    stored: str  # selects a `{column}` as a `Cell`
    are_text: bool  # whether every such cell is text
    typed: str  # makes a `{cell}` a value of a `{type}` again
    spread: str  # ends `FROM table`, to take the same `{percent}` of it, or one row in `{step}`, every time
    in_turn: str  # ends a query of one table, so that its rows come in the same order every time
    values: str  # in an INSERT that gives every column
    are_read_as_inserted: bool
    emptying: str  # removes all rows of a `{table}`
    without_triggers: str  # turns off triggers and the checks of references, until the transaction ends


@dataclass(frozen=True)
class Dialect:
    name: EngineName  # also sqlglot's name for it
    needs_server: bool  # else a database is a file
    quotes_may_be_text: bool  # a name in double quotes that no column has is a string
    syntax: Syntax
    rows: RowSyntax
    year: str  # of the date `{}`, as a number
    month: str  # as in 2020-07
    json_value: Callable[[str, Sequence[str], bool], str]  # of a column, under plain keys; as a number, or as text
    is_odd_number: str  # of `{0}`, in a column of numbers: it is none, or no finite one
    is_odd_day: str  # likewise
    plain_name: re.Pattern[str]  # needs no quotes, unless it is a keyword
    type_kinds: tuple[tuple[str, ColumnKind], ...]  # patterns for the start of a type; the first that matches holds

    @property
    def title(self) -> str:
        return ENGINE_TITLES[self.name]

    def quote(self, identifier: str) -> str:
        return '"' + identifier.replace('"', '""') + '"'

    def plain(self, sql_name: str) -> str:
        """Without quotes that it does not need."""
        from sqlglot import Dialect as Grammar

        name = sql_name.strip('"')
        is_keyword = (
            name.upper() in Grammar.get_or_raise(self.name).tokenizer_class.KEYWORDS or name.lower() in _RESERVED
        )
        return name if self.plain_name.fullmatch(name) and not is_keyword else sql_name

    def kind_of(self, declared_type: str) -> ColumnKind:
        for pattern, kind in self.type_kinds:
            if re.match(pattern, declared_type, re.IGNORECASE):
                return kind
        return "other"


def _sqlite_json(column: str, keys: Sequence[str], is_number: bool) -> str:
    return f"json_extract({column}, '$.{'.'.join(keys)}')"


def _postgres_json(column: str, keys: Sequence[str], is_number: bool) -> str:
    text = "".join([column, *(f" -> '{key}'" for key in keys[:-1]), f" ->> '{keys[-1]}'"])
    return f"CAST({text} AS numeric)" if is_number else f"({text})"


SQLITE = Dialect(
    name="sqlite",
    needs_server=False,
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
        emptying="DELETE FROM {table}",
        without_triggers="",
    ),
    year="CAST(strftime('%Y', {}) AS INTEGER)",
    month="strftime('%Y-%m', {})",
    json_value=_sqlite_json,
    is_odd_number="typeof({0}) NOT IN ('integer', 'real', 'null') OR NOT {0} BETWEEN -1e15 AND 1e15",
    is_odd_day="{0} NOT GLOB '[12][0-9][0-9][0-9]-*' OR date({0}) IS NOT substr({0}, 1, 10)",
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

POSTGRES = Dialect(
    name="postgres",
    needs_server=True,
    quotes_may_be_text=False,
    syntax=Syntax(
        # Each choice begins with a plain character, which lets the search skip all the others.
        openers=re.compile(r"""--|/\*|e'(?<![\w$]..)|E'(?<![\w$]..)|'|"|;|\$(?<![\w$].)(?:[^\W\d]\w*)?\$"""),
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
        emptying="TRUNCATE {table} CASCADE",
        without_triggers="SET LOCAL session_replication_role = replica",
    ),
    year="CAST(EXTRACT(YEAR FROM {}) AS INTEGER)",
    month="to_char({}, 'YYYY-MM')",
    json_value=_postgres_json,
    is_odd_number="NOT {0} BETWEEN -1e15 AND 1e15",
    is_odd_day="NOT {0} BETWEEN '1000-01-01' AND '2999-12-31'",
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

DIALECTS: dict[EngineName, Dialect] = {dialect.name: dialect for dialect in (SQLITE, POSTGRES)}
# The engine of a server that the user names with --dsn.
SERVER_DIALECT = POSTGRES


def other_dialects(engine: EngineName) -> list[Dialect]:
    return [dialect for dialect in DIALECTS.values() if dialect.name != engine]
