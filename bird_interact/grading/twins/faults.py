"""Faults that no real row has and the schema allows, for a task that looks for them or repairs them. No I/O here.

    How many customers share an email?        Fault("repeated", "customers", ("email",))

gives some rows of a draft the email of another.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from random import Random
from typing import NamedTuple

from bird_interact.core.twin import Cell, StoredRow
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.profiling.domains import Domain, day_of, same
from bird_interact.profiling.table_sample import Columns, TableSample, key_of
from bird_interact.sql.constants import as_number
from bird_interact.sql.lineage import ColumnRef

_OF_ANY_FAULT = re.compile(
    r"\b(invalid|impossible|implausible|inconsisten|corrupt|erroneous|faulty|sanity|data[- ]quality"
    r"|bad (data|rows|records|values))",
    re.IGNORECASE,
)
_OF_TIDYING = r"normali[sz]|standardi[sz]|clean|tidy"
_FEW_WORDS = r"\w*([ ,_-]+\w+){0,3}[ ,_-]+"
_PAST_ALL_KEYS = 4_000  # those of added rows too
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")

_Blow = tuple[Row, Row, Columns]  # a row, a sound one, and where the first gets a fault


class Fault(NamedTuple):
    kind: str
    table: str
    columns: Sequence[str]


@dataclass(frozen=True)
class _Spot:
    """A cell that is to get a fault."""

    drafter: Drafter
    sampled: TableSample
    at: int
    row: StoredRow
    other: StoredRow  # another row of the draft

    @property
    def cell(self) -> Cell:
        return self.row[self.at]

    @property
    def domain(self) -> Domain:
        return self.sampled.domains[self.at]

    @property
    def place(self) -> ColumnRef:
        return self.sampled.name, self.domain.column.name

    @property
    def text(self) -> str:
        return self.cell if isinstance(self.cell, str) and self.domain.column.kind == "text" else ""

    def stored(self, *texts: str) -> list[Cell]:
        return [text for text in texts if self.text and self.domain.fitted(text) is not None]


def _missing(spot: _Spot) -> list[Cell]:
    """Not in what the solution only joins by. `NOT IN` and `NOT EXISTS` would differ there."""
    predicates = spot.drafter.predicates
    only_joins = any(spot.place in pair for pair in predicates.joins) and spot.place not in predicates.tested
    return [] if spot.domain.column.not_null or only_joins else [None]


def _empty(spot: _Spot) -> list[Cell]:
    return spot.stored("")


def _only_spaces(spot: _Spot) -> list[Cell]:
    return spot.stored("  ", " ")


def _padded(spot: _Spot) -> list[Cell]:
    return spot.stored(f" {spot.text}", f"{spot.text} ", spot.text.replace(" ", "  "), f"  {spot.text} ")


def _in_other_capitals(spot: _Spot) -> list[Cell]:
    return spot.stored(spot.text.upper(), spot.text.lower(), spot.text.title())


def _malformed(spot: _Spot) -> list[Cell]:
    text, half = spot.text, len(spot.text) // 2
    without_marks = [text.replace(mark, "") for mark in dict.fromkeys(re.findall(r"\W", text))]
    return spot.stored(*without_marks, text[:half], text[:-1], f"{text[:half]}-{text[half:]}", f"{text}x")


def _out_of_range(spot: _Spot) -> list[Cell]:
    """Negative, or on and past the numbers that the solution holds the column against."""
    domain = spot.domain
    if domain.shape != "number" or (number := domain.number(spot.cell)) is None:
        return []
    tests = [test for test in spot.drafter.predicates.tests if test.places == (spot.place,)]
    bounds = [bound for test in tests for bound in map(as_number, test.constants) if bound is not None]
    low, high = min(bounds, default=Decimal(0)), max(bounds, default=Decimal(0))
    numbers = high + domain.step, -number, low - domain.step, *dict.fromkeys((low, high)), 2 * high + number
    return [domain.with_number(each, spot.cell) for each in numbers]


def _out_of_order(spot: _Spot) -> list[Cell]:
    """An end before its start, or at it."""
    starts = [day_of(spot.row[first]) for first, last in spot.sampled.spans if last == spot.at]
    days = [day - timedelta(back) for day in starts if day and day.year > 1 for back in (1, 0, 9)]
    return [spot.domain.with_day(day, spot.cell) for day in days]


def _repeated(spot: _Spot) -> list[Cell]:
    return [spot.other[spot.at]]


def _mismatched(spot: _Spot) -> list[Cell]:
    sampled = spot.sampled
    settled = {total.whole for total in sampled.totals}.union(*sampled.followers.values())
    return _repeated(spot) if spot.at in settled else []


def _dangling(spot: _Spot) -> list[Cell]:
    declared = {name for key in spot.sampled.table.foreign_keys for name in key.columns}
    links = [link for link in spot.drafter.rules[spot.sampled].links if link.columns == (spot.at,)]
    if not links or spot.cell is None or spot.domain.column.name in declared:
        return []
    if spot.domain.shape != "number":
        return spot.stored(f"x{spot.text}", f"x{spot.text[1:]}")
    keys = links[0].parent.domains[links[0].targets[0]]
    unused, among = keys.last_key + _PAST_ALL_KEYS, keys.numbers[len(keys.numbers) // 2]  # a twin has few real keys
    return [spot.domain.with_number(number) for number in (unused + 1, among, unused + 2, unused + 2)]


class _Kind(NamedTuple):
    values: Callable[[_Spot], list[Cell]]
    names: str  # words that can mean little else
    hints: str = ""  # everyday words, which may
    suits_references: bool = False


_OF_CAPITALS = (
    r"(lower|upper|title|proper|mixed)[- ]?cas|case[- ]insens|(ignor\w+|regardless of) (\w+ )?case|capital(s|i| letter)"
)
# A later one may build on an earlier one, as other capitals do on a repeated text.
_KINDS = {
    "repeated": _Kind(
        _repeated, "duplicat|de-?dup", r"repeated|more than (once|one)|twice|shar(e[sd]?|ing)\b|same\b", True
    ),
    "missing": _Kind(_missing, "missing|null|blank", r"empty|lack|without|(has|have|with) no\b|not set", True),
    "out of range": _Kind(_out_of_range, "negative|out[- ]of[- ]range", "zero|outside"),
    "out of order": _Kind(_out_of_order, "predat", "before|earlier|prior to|preced"),
    "mismatched": _Kind(_mismatched, "mismatch", r"match|differs?\b|disagree|conflict|equal|add up"),
    "dangling": _Kind(_dangling, "orphan|dangling", "non-?existent|(not|n't|no longer) exist|unknown", True),
    "padded": _Kind(_padded, "spaces|whitespace|trim|strip", f"space|padd|{_OF_TIDYING}"),
    "capitals": _Kind(_in_other_capitals, _OF_CAPITALS, _OF_TIDYING),
    "empty": _Kind(_empty, "blank|empty"),
    "only spaces": _Kind(_only_spaces, "(only|just|all|but) (white)?space|whitespace[- ]only"),
    "malformed": _Kind(_malformed, r"malformed|well-formed|(in)?valid\b", r"format\b|unrecogni[sz]ed|digits"),
}


def speaks_of_any_fault(request: str) -> bool:
    return _OF_ANY_FAULT.search(request) is not None


def hints_at(fault: Fault, request: str) -> bool:
    kind = _KINDS[fault.kind]
    return re.search(rf"\b({'|'.join(filter(None, (kind.names, kind.hints)))})", request, re.IGNORECASE) is not None


def is_named(drafter: Drafter, fault: Fault, request: str) -> bool:
    """Beside a word of each of its columns, as in "missing emails" for `email_address`. No key is meant so."""
    sampled, said = drafter.sample.tables[fault.table], request.replace("e-mail", "email")
    if not drafter.sample.key_columns(sampled).isdisjoint(sampled.at(fault.columns)):
        return False

    def is_beside(word: str) -> bool:
        name, start = rf"\b({_KINDS[fault.kind].names})", rf"\b{word[:5]}"
        return re.search(f"{name}{_FEW_WORDS}{start}|{start}{_FEW_WORDS}{name}", said, re.IGNORECASE) is not None

    return all(any(map(is_beside, _WORD_OF_A_NAME.findall(column))) for column in fault.columns)


def _open_columns(drafter: Drafter, sampled: TableSample, kind: _Kind) -> Iterator[int]:
    """Those that the solution reads, and that can take such a fault."""
    rules = drafter.rules[sampled]
    for at in rules.read:
        if at in rules.identifying or (at in rules.referring and not kind.suits_references):
            continue
        if any(kind.values(_Spot(drafter, sampled, at, row, row)) for row in sampled.rows[:20]):
            yield at


def possible_faults(drafter: Drafter) -> list[Fault]:
    """In one column, and then in all of a table's that pick or group rows, as in a row that was entered twice."""
    predicates, singles, wholes = drafter.predicates, list[Fault](), list[Fault]()
    picking = predicates.tested.union(predicates.grouped, *predicates.joins)
    for name, kind in _KINDS.items():
        for sampled in drafter.read:
            columns = [sampled.columns[at].name for at in _open_columns(drafter, sampled, kind)]
            singles += [Fault(name, sampled.name, (column,)) for column in columns]
            if len(together := tuple(column for column in columns if (sampled.name, column) in picking)) > 1:
                wholes.append(Fault(name, sampled.name, together))
    return singles + wholes


def _keeps_its_keys(sampled: TableSample, cells: StoredRow, others: list[StoredRow]) -> bool:
    keys = [key for key in sampled.declared_keys if None not in key_of(cells, key)]
    return not any(key_of(cells, key) == key_of(other, key) for key in keys for other in others)


def _struck(drafter: Drafter, draft: Draft, fault: Fault, blows: list[_Blow], turns: Iterator[int]) -> Draft:
    """`turns` say which of the fault's values each row takes."""
    sampled, kind = drafter.sample.tables[fault.table], _KINDS[fault.kind]
    rows = {row: row.cells for row in draft.rows if row.table == fault.table}
    for (row, other, columns), turn in zip(blows, turns, strict=False):
        cells = list(row.cells)
        for at in columns:
            values = kind.values(_Spot(drafter, sampled, at, row.cells, other.cells))
            if values := [value for value in values if same(value) != same(cells[at])]:
                cells[at] = values[turn % len(values)]
        if _keeps_its_keys(sampled, tuple(cells), [rows[each] for each in rows if each is not row]):
            rows[row] = tuple(cells)
    changed = draft.with_cells(lambda row: rows.get(row, row.cells))
    copies = dict(zip(draft.rows, changed.rows, strict=True))
    for row, other, _ in blows:  # it may have taken the other's references
        copies[row].needs += [parent for parent in copies[other].needs if parent.table != fault.table]
        copies[row].is_kept &= row.cells == rows[row]
    return changed


def _free_rows(draft: Draft, fault: Fault) -> list[Row]:
    return [row for row in draft.rows if row.table == fault.table and not row.is_pinned]


def with_faults(drafter: Drafter, draft: Draft, faults: Sequence[Fault], seed: int) -> Draft:
    """Each in about half of the rows. Of several columns, every other row is spared in one."""
    for fault in sorted(faults, key=lambda fault: list(_KINDS).index(fault.kind)):
        chance, rows = Random(f"{seed} {fault.kind} {list(fault.columns)}"), _free_rows(draft, fault)
        columns = drafter.sample.tables[fault.table].at(fault.columns)
        parts = [each for spared in columns for each in (columns, tuple(at for at in columns if at != spared)) if each]
        chance.shuffle(rows)
        spared = round(len(rows) * chance.uniform(0.25, 0.7))  # or two faults would always be equally common
        sound, struck = rows[: min(spared, 1 + seed % 3)] or rows, rows[spared:]  # few, so that some repeat often
        blows = [(row, chance.choice(sound), parts[(2 * seed + at) % len(parts)]) for at, row in enumerate(struck)]
        draft = _struck(drafter, draft, fault, blows, itertools.count(2 * seed))
    return draft


def wholly_faulty(drafter: Drafter, draft: Draft, faults: Sequence[Fault]) -> list[Draft]:
    """With each in all the rows, by the first of its values and by the second."""
    drafts = []
    for fault in faults:
        rows, columns = _free_rows(draft, fault), drafter.sample.tables[fault.table].at(fault.columns)
        blows = [(row, rows[0], columns) for row in rows]
        drafts += [_struck(drafter, draft, fault, blows, itertools.repeat(turn)) for turn in (0, 1)]
    return list({each.twin: each for each in drafts if each.twin != draft.twin}.values())
