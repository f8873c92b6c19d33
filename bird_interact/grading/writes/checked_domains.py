"""Judging a domain's checks by the values that they take, and not by their words. No I/O here."""

import re
from collections.abc import Iterator

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Column, Definition
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.ladders import Rung, numbers_to_try, texts_to_try
from bird_interact.grading.writes.matching import Change, Match, is_asked_for
from bird_interact.grading.writes.probes import Probe
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.sql.constants import constants_in

_DOMAIN = re.compile(r"d (?P<base>.+?)(?: t)?(?P<default> '.*?| \d.*?)?(?: NOT NULL)? CHECK \(")


def _parts(item: Definition) -> re.Match[str] | None:
    return _DOMAIN.match(item.text) if item.kind == "type" else None


def without_checks(item: Definition) -> str:
    """What else its text says."""
    parts = _parts(item)
    return f"domain over {parts['base']}{parts['default'] or ''}, with a check" if parts else item.text


def domain_checks(column: Column, domains: list[Definition]) -> list[str]:
    """Those of the column's type and of the domains below it, as checks on the column."""
    found, name = list[str](), column.type
    texts = {item.name: item.text for item in domains if item.kind == "type" and item.text.startswith("d ")}
    while text := texts.pop(name.rpartition(".")[2].strip('"'), None):
        found += [re.sub(r"\bVALUE\b", lambda _: column.sql_name, check) for check in text.split(" CHECK ")[1:]]
        name = text.split()[1]
    return found


def checked_domains(change: Change, request: str, dialect: Dialect) -> list[Definition]:
    """Those of numbers and texts that the solution makes or changes, if it is plain which are the answer's."""
    if any(item.kind == "schema" and item.name != "public" for item in change.end.definitions):
        return []
    bases = [(item, parts["base"]) for item in change.added if (parts := _parts(item))]
    found = [item for item, base in bases if dialect.kind_of(base) in (*NUMERIC, "text")]
    return [item for item in found if len(bases) == 1 or is_asked_for(item.name, request)]


def casts(values: SampleValues, change: Change, found: Match) -> Iterator[Probe]:
    given = [item for item in found.catalog.definitions if _parts(item)]
    for domain in checked_domains(change, values.request, values.dialect):
        alike = [item for item in given if without_checks(item) == without_checks(domain)]
        alike.sort(key=lambda item: (item.name != domain.name, item in change.start.definitions))
        if not (alike and (parts := _parts(domain))):
            continue
        kind, other = values.dialect.kind_of(parts["base"]), alike[0]
        cells: list[Cell] = [None, *values.odd_values(kind)]
        cells += numbers_to_try(kind, domain.text, other.text) if kind in NUMERIC else constants_in(domain.text)[1]
        rungs = [Rung(cell, True) for cell in dict.fromkeys(cells)]
        rungs += texts_to_try(values, domain.text, other.text) if kind == "text" else []
        for cell, is_binding, is_a_form in rungs:
            names = (values.dialect.quote(each.name) for each in (domain, other))
            sqls = (f"SELECT 1 WHERE CAST({values.literal(cell)} AS {name}) IS NULL" for name in names)
            yield Probe("odd" if is_binding else "limit", *sqls, group=domain.name if is_a_form else "")
