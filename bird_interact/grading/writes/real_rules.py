"""What holds of every real row, and no trigger of the solution's tests. An answer may rely on it. No I/O here.

So a sampled write is left undone where it would break that:

    UPDATE stays SET check_in = '2999-01-01' WHERE id = 1 AND ('2999-01-01' < check_out) IS NOT FALSE
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bird_interact.core.schema import NUMERIC, Column, Table
from bird_interact.grading.writes.matching import Change, code_of
from bird_interact.grading.writes.probes import OF_ORDER, texts_for, without_messages
from bird_interact.grading.writes.sample_values import SampleValues
from bird_interact.profiling.domains import Domain
from bird_interact.profiling.table_sample import TableSample
from bird_interact.sql.lexer import mentions, words
from bird_interact.sql.rows import listed

OF_MISSING_PARENTS = re.compile("exist|unknown|valid|orphan|missing|refer|foreign", re.IGNORECASE)
_OF_THE_SIGN = re.compile(r"negative|zero|positive|\b0\b", re.IGNORECASE)
_TESTS_THE_SIGN = re.compile(
    r"[<>=]\s*\(?-?[01]\b(?!\.\d*[1-9])|\b[01]\s*[<>]|\b(between|greatest|least|max|min|abs|sign|nullif)\b", re.I
)
_OF_OTHER_TEXTS = re.compile(r"valid|unknown|one of|any ?other|anything|empty|blank", re.IGNORECASE)
_READING_TEXTS = ("lower", "upper", "trim", "btrim", "like", "ilike", "length", "glob", "nocase")


def compares(code: str, one: Column, other: Column) -> bool:
    """These two of one row, as `NEW.ends <= NEW.starts` does."""
    between = r"(?:(?!\b(?:and|or)\b)[^,;]){0,40}"
    first, second = (re.escape(column.name) for column in (one, other))
    forms = (rf"\bnew\W+{a}\b{between}[<>=-]{between}\bnew\W+{b}\b" for a, b in ((first, second), (second, first)))
    return any(re.search(form, code, re.IGNORECASE) for form in forms)


class _Rule(NamedTuple):
    """One column against a constant or a query, or one against another."""

    columns: tuple[str, ...]
    sign: str
    other_side: tuple[str, ...] = ()


class RealRules:
    def __init__(self, values: SampleValues, change: Change, table: Table) -> None:
        triggers = change.triggers_changed(table)
        # A constraint is held to all that it takes or refuses.
        has_only_triggers = triggers and all(item.kind in ("trigger", "rule") for item in change.rules_changed(table))
        sampled = values.sampled(table) if has_only_triggers else None
        self._values, self._request = values, values.request
        self._code = without_messages(code_of(change.end, triggers))
        self._columns = {column.name: column for column in table.columns}
        self._rules = list(self._find(sampled)) if sampled else []

    def tests(self, cells: Mapping[Column, str]) -> list[str]:
        """Of a row that is to get these values, as SQL."""
        typed = self._values.dialect.rows.typed
        given = {column.name: typed.format(cell=sql, type=column.type) for column, sql in cells.items()}
        tests = []
        for names, sign, rest in self._rules:
            if not given.keys().isdisjoint(names) and self._columns.keys() >= set(names):
                sides = (given.get(name) or self._columns[name].sql_name for name in names)
                tests.append(f"({f' {sign} '.join([*sides, *rest])}) IS NOT FALSE")
        return tests

    def _find(self, sampled: TableSample) -> Iterator[_Rule]:
        keys = self._values.sample.key_columns(sampled)
        for at, domain in enumerate(sampled.domains):
            if at not in keys and sampled.rows and (rule := self._sign(domain) or self._classes(domain)):
                yield rule
        for link in self._values.sample.links if not OF_MISSING_PARENTS.search(self._request) else ():
            if link.child is sampled and len(link.columns) == 1:
                parents = f"SELECT {link.parent.columns[link.targets[0]].sql_name} FROM {link.parent.name}"
                yield _Rule((sampled.columns[link.columns[0]].name,), "IN", (f"({parents})",))
        for first, last in sampled.spans if not OF_ORDER.search(self._request) else ():
            start, end = sampled.columns[first], sampled.columns[last]
            is_read = mentions(self._code, start.name) and mentions(self._code, end.name)
            if is_read and (last, first) not in sampled.spans and not compares(self._code, start, end):
                yield _Rule((start.name, end.name), "<" if sampled.never_meet(first, last) else "<=")

    def _sign(self, domain: Domain) -> _Rule | None:
        if domain.column.kind not in NUMERIC or domain.shape != "number" or domain.numbers[0] < 0:
            return None
        if _OF_THE_SIGN.search(self._request) or _TESTS_THE_SIGN.search(self._code):
            return None
        return _Rule((domain.column.name,), ">" if domain.numbers[0] else ">=", ("0",))

    def _classes(self, domain: Domain) -> _Rule | None:
        """Where the solution names some of a small set. One that names them all is there to find the others."""
        named = texts_for(self._code, domain.column)
        if not (named and domain.is_fixed and domain.column.kind == "text") or set(named) >= set(domain.seen):
            return None
        if _OF_OTHER_TEXTS.search(self._request) or not words(self._code).isdisjoint(_READING_TEXTS):
            return None
        return _Rule((domain.column.name,), "IN", (listed(self._values.classes(domain, self._code)),))
