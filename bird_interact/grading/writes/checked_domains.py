"""Judging a domain's checks by the values that they take, and not by their words. No I/O here."""

import json
import re
from collections.abc import Iterator, Sequence

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Catalog, Column, Definition
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.column_types import is_past_an_unasked_size, type_will_do
from bird_interact.grading.writes.ladders import Rung, numbers_to_try, texts_to_try
from bird_interact.grading.writes.matching import Change, Match, is_asked_for
from bird_interact.grading.writes.probes import Probe
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.sql.constants import as_number, constants_in
from bird_interact.sql.lexer import words
from bird_interact.sql.patterns import is_a_pattern

_ONLY_NULL = "{NULL}"
_OF_WHOLE_NUMBERS = ("whole", "integer", "integers", "int")
_DOMAIN = re.compile(r"d (?P<base>.+?)(?: t)?(?P<default> '.*?| \d.*?)?(?: NOT NULL)? CHECK \(")


def _parts(item: Definition) -> re.Match[str] | None:
    return _DOMAIN.match(item.text) if item.kind == "type" else None


def domain_checks(column: Column, domains: list[Definition]) -> list[str]:
    """Those of the column's type and of the domains below it, as checks on the column."""
    found, name = list[str](), column.type
    texts = {item.name: item.text for item in domains if item.kind == "type" and item.text.startswith("d ")}
    while text := texts.pop(name.rpartition(".")[2].strip('"'), None):
        found += [re.sub(r"\bVALUE\b", lambda _: column.sql_name, check) for check in text.split(" CHECK ")[1:]]
        name = text.split()[1]
    return found


def checked_domains(change: Change, dialect: Dialect) -> list[Definition]:
    """Those of numbers and texts that it makes or changes."""
    if any(item.kind == "schema" and item.name != "public" for item in change.end.definitions):
        return []
    return [item for item in change.added if _parts(item) and _as_a_column(item, dialect).kind in (*NUMERIC, "text")]


def _as_a_column(domain: Definition, dialect: Dialect) -> Column:
    parts = _parts(domain)
    base, default = (parts["base"], (parts["default"] or "").strip()) if parts else ("", "")
    value = default.partition("::")[0].strip("'")
    number = as_number(value) if dialect.kind_of(base) in NUMERIC else None
    return Column("", "", base, dialect.kind_of(base), default=value if number is None else str(number.normalize()))


def paired_domains(
    solution: Change, answer: Catalog, request: str, dialect: Dialect
) -> list[tuple[Definition, Definition]]:
    """Where it is plain which is the answer's, and that has a type and a default that will do."""
    domains, pairs = checked_domains(solution, dialect), []
    given = [item for item in answer.definitions if _parts(item) and item not in solution.start.definitions]
    for domain in domains:
        is_open = len(domains) == 1 and not is_asked_for(domain.name, request)
        wanted = _as_a_column(domain, dialect)
        for other in [item for item in given if item.name == domain.name] or (given if is_open else []):
            column = _as_a_column(other, dialect)
            is_of_its_kind = (wanted.kind in NUMERIC) == (column.kind in NUMERIC) and column.default == wanted.default
            if is_of_its_kind and type_will_do(wanted, column, None, request, dialect):
                pairs.append((domain, other))
                break
    return pairs


def _storing(cell: Cell, domain: Definition, values: SampleValues) -> str:
    """As the element of an array, since a plain cast would cut a text that is too long."""
    array = _ONLY_NULL if cell is None else f"{{{json.dumps(str(cell), ensure_ascii=False)}}}"
    return f"SELECT 1 WHERE CAST({values.literal(array)}{_cast_to(domain, values.dialect)}"


def _cast_to(domain: Definition, dialect: Dialect) -> str:
    return f" AS {dialect.quote(domain.name)}[]) IS NULL"


def each_takes_a_value(domains: list[Definition], taken: Sequence[Probe], dialect: Dialect) -> bool:
    """Else an answer's that refuses everything would pass."""
    stored = [probe.solution for probe in taken if _ONLY_NULL not in probe.solution]
    return all(any(sql.endswith(_cast_to(domain, dialect)) for sql in stored) for domain in domains)


def casts(values: SampleValues, change: Change, found: Match) -> Iterator[Probe]:
    for domain, other in paired_domains(change, found.catalog, values.request, values.dialect):
        columns = [_as_a_column(each, values.dialect) for each in (domain, other)]
        kind, code = columns[0].kind, domain.text
        cells: list[Cell] = [None, *values.odd_values(*columns)]
        cells += numbers_to_try(columns, code, other.text) if kind in NUMERIC else constants_in(code)[1]
        if kind == "integer" and not words(values.request).isdisjoint(_OF_WHOLE_NUMBERS):
            cells += [cell + 0.5 for cell in cells if isinstance(cell, int)]
        cells = [cell for cell in cells if not is_past_an_unasked_size(cell, columns[0], values.request)]
        rungs = [Rung(cell, True) for cell in dict.fromkeys(cells) if not is_a_pattern(cell, code)]
        rungs += texts_to_try(values, code, other.text) if kind == "text" else []
        for cell, is_binding, is_a_form in rungs:
            sqls = (_storing(cell, each, values) for each in (domain, other))
            yield Probe("odd" if is_binding else "limit", *sqls, group=domain.name if is_a_form else "")
