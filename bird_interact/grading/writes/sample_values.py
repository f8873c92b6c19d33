"""Values for sampled calls and writes: from a twin, from the solution's constants, or made up. No I/O here."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from random import Random

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Catalog, Column, ColumnKind, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.twins.drafts import Draft
from bird_interact.grading.writes.probes import texts_for, without_messages
from bird_interact.profiling.domains import MADE_UP_VALUES, Domain
from bird_interact.profiling.table_sample import Sample, TableSample
from bird_interact.sql.constants import as_number, constants_in
from bird_interact.sql.lexer import mentions, words
from bird_interact.sql.patterns import is_a_pattern, matching_texts, near_misses
from bird_interact.sql.rows import literal, literal_for
from bird_interact.sql.text_forms import OF_CASE, OF_LENGTH, OF_SPACES

_MOST_DICTATED = 8
_LONGEST_TEXT = 10_000
_OF_A_KEY = re.compile(r"(?:(?:p|v|in|arg)?_(?=\w+?_?id))?([a-z]+?)_?id")
_A_HOST, _MOST_HOSTS = re.compile(r"[a-z\d-]+(\.[a-z]{2,})+"), 3
_A_QUOTED_WORD = re.compile(r"(?<!\w)'(\w+)'")
_OF_ZERO = re.compile(r"negative|\bzero\b", re.IGNORECASE)
_OF_ONE_PLACE = re.compile(r", ?1\)")
_AS_JSON = re.compile(r"\bjson_(valid|type)\b|\w\s*::\s*json|\bis (not )?json\b", re.IGNORECASE)
_PADDING = re.compile(r",\s*'0'\s*\)")  # of `lpad`. It is no bound, with -1 beside it
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def named_like(argument: str, columns: Iterable[str]) -> list[str]:
    return difflib.get_close_matches(re.sub("^(p|v|in|arg)?_", "", argument.lower()), columns, 1, 0.6)


def step_in(columns: Sequence[Column]) -> Decimal:
    """To the next number that both sides' columns store unrounded. The solution's comes first."""
    if columns[0].kind == "integer":
        return Decimal(1)
    return Decimal("0.1" if any(_OF_ONE_PLACE.search(column.type) for column in columns) else "0.01")


def stated_values(request: str, column: Column) -> list[Cell]:
    """Those in brackets after its name: "priority (1 to 3)", "state (open or closed)"."""
    if not (found := re.search(rf"\b{re.escape(column.name)}\b[^.,(]{{0,20}} \(([^()]{{1,120}})\)", request, re.I)):
        return []
    if column.kind in NUMERIC:
        numbers: list[Cell] = list(dict.fromkeys(map(int, re.findall(r"(?<![\w.])-?\d{1,9}(?![.\d])", found[1]))))
        return numbers if len(numbers) > 1 else []
    choices = re.match(r"(?:'?\w+'?, )*'?\w+'?,? or '?\w+", found[1]) if column.kind == "text" else None
    return [word for word in re.findall(r"\w+", choices[0]) if word != "or"] if choices else []


def _documents(solution: str, texts: list[str]) -> list[str]:
    """For a solution that takes a text for JSON: an object with the keys that it names, one without, and an array."""
    keys = [key for text in texts if (key := text.removeprefix("$.")).isidentifier()][:_MOST_DICTATED]
    return [json.dumps(dict.fromkeys(keys, 1)), '{"zz": 1}', "[1]"] if _AS_JSON.search(solution) else []


class SampleValues:
    def __init__(
        self, draft: Draft, sample: Sample, catalog: Catalog, dialect: Dialect, solution: str, request: str
    ) -> None:
        self.sample = sample
        self.draft, self.dialect, self.solution, self.request = draft, dialect, solution.lower(), request
        self.code = solution  # in its own capitals
        self.tables = {table.name: table for table in catalog.tables if not table.is_view}
        self.rows = draft.by_table()
        self._numbers, texts = constants_in(_PADDING.sub(")", without_messages(solution)))
        self.texts = [text for text in texts if not self.is_only_written(text)]
        if any("@" in text for text in texts):  # such as a pattern, which is no address itself
            hosts = [text for text in self.texts if _A_HOST.fullmatch(text)][:_MOST_HOSTS]
            self.texts[:0] = [f"ann@{host}" for host in ("example.org", *hosts)]
        self.patterned = [*matching_texts(solution), *near_misses(solution), *_documents(solution, self.texts)]
        self.chance = Random(0)

    def is_only_written(self, text: str) -> bool:
        """Such signs as '%' or '***' are joined to a pattern or a result, and are no value by themselves."""
        signs = re.escape(text)
        is_joined = re.search(rf"\|\|\s*'{signs}|{signs}'\s*\|\|", self.code) is not None
        return text in ("%", "@") or (is_joined and not any(map(str.isalnum, text)))

    def dictated(self, table: Table, column: Column) -> list[str]:
        """The values in a new column's checks that the request gives too, or that fit their patterns.

        Of an enum, its labels and one that it lacks. An answer must take the same of them as the solution.
        """
        if len(labels := [label for label in column.enum_values if mentions(self.request, label)]) > 1:
            return list(map(literal, [*labels[:_MOST_DICTATED], "zz"])) if column.kind == "enum" else []
        checks = " ".join(check for check in table.checks if mentions(check, column.name))
        numbers, texts = constants_in(checks)
        if column.kind in NUMERIC:
            asked = _OF_ZERO.sub(" 0 ", self.request)
            return [number for number in numbers if mentions(asked, number)][:_MOST_DICTATED]
        listed = [text for text in texts if text.isidentifier() and mentions(self.request, text)]
        listed += matching_texts(checks)
        if column.default and not checks:  # what else it may hold
            listed += [text for text in _A_QUOTED_WORD.findall(self.request) if not mentions(self.code, text)]
        return list(map(literal, listed[:_MOST_DICTATED])) if column.kind == "text" else []

    def literal(self, cell: Cell) -> str:
        return literal_for(cell, self.dialect)

    def sampled(self, table: Table) -> TableSample | None:
        """None for one that the real data lacks."""
        real = self.tables.get(table.name)
        return self.sample.tables.get(real.sql_name) if real else None

    def domain(self, table: Table, column: Column) -> Domain | None:
        sampled = self.sampled(table)
        return sampled.domains[sampled.positions[column.name]] if sampled and sampled.at([column.name]) else None

    def classes(self, domain: Domain, code: str) -> list[Cell]:
        """The real ones, and those that the code holds the column against, unless they are a namesake's."""
        column, tables = domain.column, self.sample.tables.values()
        namesakes = [each.domains[each.positions[column.name]] for each in tables if column.name in each.positions]
        others = {cell for each in namesakes for cell in each.seen}
        named = [text for text in texts_for(code, column) if column.kind == "text" and "%" not in text]
        return list(dict.fromkeys([*domain.seen, *column.enum_values, *(text for text in named if text not in others)]))

    def cells(self, table: Table, column: Column) -> list[Cell]:
        """One for each of the twin's rows, or none if it does not store the column."""
        table = self.tables.get(table.name, table)
        names = self.draft.columns.get(table.sql_name, ())
        rows = self.rows.get(table.sql_name, ()) if column.sql_name in names else ()
        return [row.cells[names.index(column.sql_name)] for row in rows]

    def near_constants(self, kind: ColumnKind, step: Decimal = Decimal("0.01")) -> list[Cell]:
        step = Decimal(1) if kind == "integer" else step
        numbers = [
            number + step * side
            for text in self._numbers[:12]
            if (number := as_number(text)) is not None
            for side in (0, -1, 1)
        ]
        return list(dict.fromkeys(int(number) if kind == "integer" else float(number) for number in numbers))

    def odd_values(self, mine: Column, theirs: Column) -> list[Cell]:
        if (kind := mine.kind) in NUMERIC:
            return list(dict.fromkeys([-1, 0, *self.near_constants(kind, step_in((mine, theirs))), 30_000]))
        if kind in ("date", "timestamp"):
            return ["1900-01-01", "2999-01-01", *(text for text in self.texts if text[:4].isdecimal())]
        if kind not in ("text", "other"):
            return MADE_UP_VALUES.get(kind, [])
        mixed = [] if words(self.solution).isdisjoint(OF_CASE) else ["Zz@Example.org"]
        mixed += [] if words(self.solution).isdisjoint(OF_SPACES) else [" z  z "]
        lengths = self.near_constants("integer") if not words(self.solution).isdisjoint(OF_LENGTH) else []
        mixed += ["z" * length for length in lengths if isinstance(length, int) and 0 < length < _LONGEST_TEXT]
        named = [text for text in self.texts[:8] if not is_a_pattern(text, self.code)]
        return [*self.patterned, *named, *mixed, "", "zz", "z" * 300]

    def usual_value(self, name: str, kind: ColumnKind) -> Cell:
        """From the twin's column that is named most like it, or from the solution's constants."""
        chance = self.chance
        alike = {
            column.name.lower(): (table.sql_name, column.sql_name)
            for table in sorted(self.tables.values(), key=lambda table: mentions(self.solution, table.name))
            for column in table.columns
            if (column.kind == kind or (kind in NUMERIC[1:] and column.kind in NUMERIC))
            and column.sql_name in self.draft.columns.get(table.sql_name, ())
            and table.sql_name in self.rows
        }
        if kind == "json" and self.texts and chance.random() < 0.5:
            return json.dumps({text: chance.randint(1, 100) for text in self.texts[:8]})
        if kind == "array":
            return "{" + ",".join(str(chance.randint(1, 9)) for _ in range(3)) + "}"
        if kind in ("date", "timestamp") and (days := self.days()) and chance.random() < 0.5:
            return chance.choice(days)
        if kind == "integer" and (keys := self._keys_called(name)) and chance.random() < 0.9:
            return chance.choice(keys)
        named = named_like(name, alike)
        read = [other for other in alike if mentions(self.solution, other)]
        if (sources := named or read) and chance.random() < (0.9 if named else 0.6):
            table, column = alike[chance.choice(sources)]
            if (cell := chance.choice(self.rows[table]).cells[self.draft.columns[table].index(column)]) is not None:
                return cell
        if kind in NUMERIC:
            spread = (
                chance.randint(1, 100) if kind == "integer" else round(chance.uniform(0, chance.choice((1, 100))), 2)
            )
            return chance.choice([*self.near_constants(kind), spread]) if chance.random() < 0.5 else spread
        usual: list[Cell] = [*(self.texts[:8] if kind in ("text", "other") else ()), *MADE_UP_VALUES.get(kind, ())]
        return chance.choice(usual or [None])

    def _keys_called(self, name: str) -> list[Cell]:
        """For `cid` or `p_cust_id`, those of the customers."""
        stem = _OF_A_KEY.fullmatch(name.lower())
        for table in self.tables.values() if stem else ():
            is_meant = stem and table.name.lower().startswith(stem[1]) and mentions(self.solution, table.name)
            keys = [
                each.sql_name for each in table.columns if (each.name,) == table.primary_key and each.kind == "integer"
            ]
            names = self.draft.columns.get(table.sql_name, ())
            if is_meant and keys and keys[0] in names:
                return [row.cells[names.index(keys[0])] for row in self.rows.get(table.sql_name, ())]
        return []

    def days(self) -> list[str]:
        """Those of the twin, in whatever type of column."""
        return [cell for row in self.draft.rows for cell in row.cells if isinstance(cell, str) and _DAY.match(cell)]
