"""Playing hundreds of scenarios on both sides, to find the few that may tell them apart.

Only digests are compared here, and they also differ for harmless reasons, such as the clock. So this refuses nothing:
a suspect is played again by itself, and compared with all due tolerance.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bird_interact.core.dialect import Dialect
from bird_interact.core.ports import Session
from bird_interact.core.results import Result, Row
from bird_interact.core.schema import NUMERIC, Column, Routine, Table
from bird_interact.grading.writes.matching import Change, Match
from bird_interact.grading.writes.probes import Pair, Probe, written_by
from bird_interact.grading.writes.scenarios import Scenario, Scenarios
from bird_interact.grading.writes.trigger_writes import may_hold_the_time
from bird_interact.sql.constants import as_number
from bird_interact.sql.lexer import is_volatile, mentions

_AT_ONCE = 20  # scenarios, which share one statement's time
_FALSE_ALARMS = 2  # of one sign, before it is passed over

Sign = tuple[str, int]  # where two sides differ: in a routine's result, in a digest, or in whether a statement fails
_FAILURE: Sign = ("", -1)


@dataclass(frozen=True)
class Script:
    """One side's."""

    preparation: tuple[str, ...]
    runs: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Suspect:
    probes: tuple[Probe, ...]
    signs: frozenset[Sign]


async def play(session: Session, script: Script) -> Result:
    """A row for each run."""
    if slow := next((each for each in await session.try_each(script.preparation) if each.timed_out), None):
        return slow
    rows: list[Row] = []
    for start in range(0, len(script.runs), _AT_ONCE):
        if (result := await session.try_apart(script.runs[start : start + _AT_ONCE])).error is not None:
            return result
        rows += result.rows
    return Result(rows=rows)


def _cell(column: Column, dialect: Dialect) -> str:
    if column.kind not in NUMERIC and dialect.rows.are_text:
        return column.sql_name
    return dialect.rows.if_number.format(column=column.sql_name, value=f"round(CAST({column.sql_name} AS numeric), 2)")


def _values(text: object) -> list[list[object]]:
    """Of a call's rows, whatever their order, their numbers' places, and whether nothing is NULL or zero."""
    rows = [re.findall(r'[^,()"]+', row) for row in str(text).split("\n")]
    plain = [[cell if (number := as_number(cell)) is None else round(float(number), 2) for cell in row] for row in rows]
    return sorted((found for row in plain if (found := [cell for cell in row if cell])), key=str)


class Search:
    def __init__(
        self, scenarios: Scenarios, preparation: Sequence[Probe], change: Change, found: Match, dialect: Dialect
    ) -> None:
        self._change, self._found, self._dialect = change, found, dialect
        self._code = f"{scenarios.code}\n{scenarios.own_code}"
        self._preparation, self._scenarios = tuple(preparation), scenarios.drawn()
        tables = [
            pair
            for pair in found.tables
            if pair in scenarios.watched or any(written_by(self._code, each) for each in pair)
        ]
        self.scripts = self._script(0, tables), self._script(1, tables)

    def _groups(self, mine: Table, theirs: Table) -> list[list[Pair]]:
        """The columns for each digest. A new one stands alone, as the two sides may well write it otherwise."""
        is_filled = any({"insert", "refresh"} & set(written_by(self._code, table)) for table in (mine, theirs))
        pairs = [(mine.columns[at], theirs.columns[other]) for at, other in self._found.columns[mine.sql_name]]

        def tells(column: Column) -> bool:
            if may_hold_the_time(column) and is_volatile(f"{self._code} {column.default or ''}"):
                return False
            return not column.is_numbered if is_filled else mentions(self._code, column.name)

        old = (self._change.earlier(mine) or replace(mine, columns=())).columns
        keys = [pair for pair in pairs if pair[0].name in mine.primary_key and not is_filled]
        pairs = [pair for pair in pairs if tells(pair[0]) and pair not in keys]
        groups = [[pair for pair in pairs if pair[0] in old], *([pair] for pair in pairs if pair[0] not in old)]
        return [keys + group for group in groups if group]

    def _reading(self, side: int, tables: list[tuple[Table, Table]]) -> str:
        """One text, with spaces between its digests."""
        parts = ["''"]
        for pair in tables:
            groups = [[_cell(each[side], self._dialect) for each in group] for group in self._groups(*pair)]
            sums = [f"coalesce(CAST({self._dialect.rows.digest(cells)} AS text), '')" for cells in groups]
            listed = " || ' ' || ".join(["CAST(count(*) AS text)", *sums])
            parts.append(f"(SELECT {listed} FROM {pair[side].sql_name})")
        return "SELECT " + " || ' ' || ".join(parts)

    def _script(self, side: int, tables: list[tuple[Table, Table]]) -> Script:
        reading = self._reading(side, tables)

        def statement(probe: Probe) -> str:
            sql = (probe.solution, probe.answer)[side]
            rows = "string_agg(CAST(found AS text), chr(10))" if probe.returns_rows else "''"
            return f"SELECT {rows} FROM ({sql}) AS found" if sql.startswith("SELECT") else sql

        def run(scenario: Scenario) -> tuple[str, ...]:
            steps = (sql for probe in scenario.events for sql in (statement(probe), reading))
            return (*map(statement, scenario.setting), reading if scenario.setting else "SELECT ''", *steps)

        return Script(tuple(map(statement, self._preparation)), tuple(map(run, self._scenarios)))

    def taken(self, mine: Result) -> list[Probe]:
        """The first events that the solution does not refuse."""
        played = zip(self._scenarios, mine.rows, strict=True)
        return [scenario.events[0] for scenario, cells in played if cells[len(scenario.setting) + 1] is not None]

    def at_work(self, mine: Result) -> set[Routine]:
        """The solution's routines that return something or change some rows, once the scene is set."""
        found = set()
        for scenario, cells in zip(self._scenarios, mine.rows, strict=True):
            rest = cells[len(scenario.setting) :] if scenario.setting else ()
            for event, before, result, after in zip(scenario.events, rest[::2], rest[1::2], rest[2::2], strict=False):
                if event.routine and result is not None and (before != after or _values(result) not in ([], [["f"]])):
                    found.add(event.routine)
        return found

    def suspects(self, mine: Result, theirs: Result, false_alarms: Counter[Sign]) -> Iterator[Suspect]:
        """Each scenario up to its first event that acts unlike. `false_alarms` may grow meanwhile."""

        def telling(signs: set[Sign]) -> frozenset[Sign]:
            return frozenset(sign for sign in signs if sign == _FAILURE or false_alarms[sign] < _FALSE_ALARMS)

        def digests(ours: object, others: object) -> set[Sign]:
            pairs = zip(str(ours).split(" "), str(others).split(" "), strict=False)
            return {("", at) for at, (one, other) in enumerate(pairs) if one != other}

        played = list(zip(self._scenarios, mine.rows, theirs.rows, strict=True))
        taken = {each.events[0].group for each, ours, others in played if None not in (ours[1], others[1])} | {""}
        for scenario, ours, others in played:
            at = len(scenario.setting)
            if ours == others or ours[:at] != others[:at] or telling(digests(ours[at], others[at])):
                continue
            for number, event in enumerate(scenario.events):
                at = len(scenario.setting) + 1 + 2 * number
                signs = digests(ours[at + 1], others[at + 1])
                if (ours[at] is None) != (others[at] is None):
                    signs = {_FAILURE}
                elif event.routine and _values(ours[at]) != _values(others[at]):
                    signs.add((event.routine.name, 0))
                kind = event.kind if event.group in taken else "odd"
                is_allowed = kind == "limit" and ours[at] is not None
                if (found := telling(signs)) and not is_allowed:
                    probes = (*self._preparation, *scenario.setting, *scenario.events[: number + 1])
                    # Calls come before writes, unless all are of one kind.
                    yield Suspect(tuple(replace(probe, kind=kind) for probe in probes), found)
                    break
