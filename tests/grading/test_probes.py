"""Sampled calls and writes."""

import re
import sqlite3
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from support.library import CATALOG, SCHEMA, TABLES, column

from bird_interact.core.schema import Catalog, Definition, Routine
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.writes.matching import Change, Terms, match
from bird_interact.grading.writes.prober import Prober
from bird_interact.profiling.table_sample import Sample

STORED = [table for table in TABLES if not table.is_view]
BEFORE = Catalog(tuple(STORED))
ANN = Row(column("authors.id")[0], (1, "Ann", 1950), True)
BOOKS = [Row(column("books.id")[0], (n, 1, f"It's {n}", 100 * n, 1.5), n < 3, [ANN]) for n in range(1, 9)]
DRAFT = Draft((ANN, *BOOKS), {table.sql_name: tuple(c.sql_name for c in table.columns) for table in STORED})


def probes_of(solution, mine, theirs=None, dialect=SQLITE, request="It must hold."):
    prober = Prober(DRAFT, Sample({}), CATALOG, dialect, solution, request, Change(BEFORE, mine), ())
    start = prober.start(())
    return start, prober.probes(
        start, match(Change(BEFORE, mine), Change(BEFORE, theirs or mine), Terms(request, POSTGRES, True)), {}
    )


def guarding(condition):
    return f"CREATE TRIGGER g BEFORE UPDATE ON books WHEN {condition} BEGIN SELECT RAISE(ABORT, 'no'); END"


def refused(trigger, start, probes):
    connection = sqlite3.connect(":memory:")
    connection.executescript(SCHEMA + trigger)
    for row in start.rows:
        connection.execute(f"INSERT INTO {row.table} VALUES ({', '.join('?' * len(row.cells))})", row.cells)
    found = []
    for probe in probes:
        try:
            connection.execute(probe.solution)
        except sqlite3.IntegrityError:
            found.append(probe)
    return found


GUARDED = replace(BEFORE, definitions=(Definition("trigger", "books", "g", "a trigger"),))


@settings(max_examples=20)
@given(st.integers(1000, 20_000))
def test_writes_tell_a_trigger_from_one_that_is_off_by_one(limit):
    solution = guarding(f"NEW.pages > {limit}")
    start, probes = probes_of(solution, GUARDED)
    for condition, is_same in [(f">= {limit + 1}", True), (f">= {limit}", False), (f"> {limit + 1}", False)]:
        assert (
            refused(guarding(f"NEW.pages {condition}"), start, probes) == refused(solution, start, probes)
        ) == is_same


def test_added_rows_are_held_back_and_inserted_once_the_table_is_redefined():
    start, probes = probes_of(guarding("NEW.pages > 5000"), GUARDED)
    held_back = set(DRAFT.rows) - set(start.rows)
    assert held_back and not any(row.is_kept for row in held_back)
    assert sum(" VALUES " in probe.solution for probe in probes) == len(held_back)
    assert {probe.solution.split()[0] for probe in probes if probe.kind == "write"} == {"INSERT", "UPDATE", "DELETE"}


def test_a_solution_that_defines_nothing_needs_no_probes():
    assert probes_of("DELETE FROM books", BEFORE) == (DRAFT, [])


def test_each_side_is_called_by_its_own_name_with_the_same_values_on_every_edge():
    mine = Routine("public", "fee", "fee", "function", ("integer",), ("pages",))
    sides = (replace(BEFORE, routines=(function,)) for function in (mine, replace(mine, name="f", sql_name="f")))
    _, probes = probes_of("CREATE FUNCTION fee(pages int) ... pages > 777", *sides, dialect=POSTGRES)
    assert all(probe.answer == probe.solution.replace("fee(", "f(") and probe.kind == "call" for probe in probes)
    assert {int(re.search(r"\d+", probe.solution)[0]) for probe in probes} > {776, 777, 778}
