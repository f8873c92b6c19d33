"""Rows that are added to a twin keep the rules of the real ones, for any seed."""

import sqlite3
from random import Random

import pytest
from support.helpers import environment, task

from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.grading.twins.boundary_values import Purpose
from bird_interact.grading.twins.drafting import Drafter
from bird_interact.grading.twins.populating import Population, RelatedRows
from bird_interact.profiling.sampling import Sampler
from bird_interact.sql.predicate_reader import find_predicates

SCHEMA = """
    CREATE TABLE guests (id INTEGER PRIMARY KEY, email TEXT, tier TEXT, invited_by INTEGER REFERENCES guests);
    CREATE TABLE passports (guest_id INTEGER PRIMARY KEY REFERENCES guests, stamps INTEGER);
    CREATE TABLE stays (
        id INTEGER PRIMARY KEY, guest_id INTEGER, arrives DATE, leaves DATE, nights INTEGER, rate INTEGER, total INTEGER
    );"""
ROWS = """
    WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 30)
    INSERT INTO guests SELECT n, 'g' || n || '@x.test', iif(n % 3, 'basic', 'gold'), nullif(n / 4, 0) FROM r;
    INSERT INTO passports SELECT id, id * 7 % 11 FROM guests;
    INSERT INTO stays SELECT NULL, g.id, date('2024-01-01', (g.id * 5 + o.id) || ' days'),
        date('2024-01-09', (g.id * 5 + o.id) || ' days'), 1 + g.id % 7, 40 + o.id * 9, (1 + g.id % 7) * (40 + o.id * 9)
        FROM guests g, guests o WHERE o.id <= g.id % 4;"""
SOLUTION = """SELECT email, total FROM guests g JOIN stays s ON s.guest_id = g.id
    WHERE tier = 'gold' AND nights > 3 AND rate < 60 AND arrives >= '2024-03-01' AND leaves < '2024-06-01'"""
# Each finds the rows that break one rule. But for the first two, none is declared.
BREACHES = {
    "a reference": "SELECT * FROM guests WHERE invited_by NOT IN (SELECT id FROM guests)",
    "a pairing": "SELECT * FROM guests WHERE id NOT IN (SELECT guest_id FROM passports)",
    "an undeclared reference": "SELECT * FROM stays WHERE guest_id NOT IN (SELECT id FROM guests)",
    "a unique column": "SELECT email FROM guests GROUP BY 1 HAVING count(*) > 1",
    "no NULLs": "SELECT * FROM stays WHERE guest_id + nights + rate + total || arrives || leaves IS NULL",
    "a small set": "SELECT * FROM guests WHERE tier NOT IN ('basic', 'gold')",
    "a span": "SELECT * FROM stays WHERE leaves < arrives",
    "a product": "SELECT * FROM stays WHERE total <> nights * rate",
}


@pytest.fixture(scope="module")
async def drafter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hotel") / "d"
    folder.mkdir()
    (folder / "d.sql").write_text(SCHEMA + ROWS)
    async with environment(folder.parent) as env:
        workspace = await env.workspace(task(selected_database="d"))
        catalog, sampler = workspace.database.facts.catalog, Sampler(workspace)
        purpose = Purpose(find_predicates((SOLUTION,), catalog.tables, SQLITE))
        prepared = await Drafter.prepare(sampler, await sampler.sample(catalog), purpose)
        await workspace.close()
    return prepared


def loaded(rows):
    connection = sqlite3.connect(":memory:")
    connection.executescript(SCHEMA)
    for row in rows:
        connection.execute(f"INSERT INTO {row.table} VALUES ({', '.join('?' * len(row.cells))})", row.cells)
    return connection


def test_every_draft_keeps_every_rule(drafter):
    passing = 0
    for seed in range(40):
        connection = loaded(drafter.draft(seed, is_extreme=seed % 5 == 0).rows)
        assert {rule for rule, sql in BREACHES.items() if connection.execute(sql).fetchone()} == set(), seed
        passing += bool(connection.execute(SOLUTION).fetchone())
    assert passing >= 30


def test_a_kept_row_is_real_and_an_added_one_has_a_new_key(drafter):
    rows = [row for seed in range(20) for row in drafter.draft(seed).rows]
    assert {row.is_kept for row in rows} == {True, False}
    for row in rows:
        real = drafter.sample.tables[row.table].rows
        assert (row.cells in real) == (row.cells[0] in [cells[0] for cells in real]) == row.is_kept


def test_a_part_of_a_draft_keeps_every_rule(drafter):
    for seed in range(20):
        draft = drafter.draft(seed)
        connection = loaded(draft.only(Random(seed).sample(draft.rows, 3)).rows)
        assert {rule for rule, sql in BREACHES.items() if connection.execute(sql).fetchone()} == set(), seed


def test_a_seed_gives_one_draft(drafter):
    assert drafter.draft(7).twin == drafter.draft(7).twin != drafter.draft(8).twin


def test_a_row_brings_all_that_it_needs_and_has_the_values_asked_for(drafter):
    by_name = {sampled.table.name: sampled for sampled in drafter.sample.tables.values()}
    guests, stays = by_name["guests"], by_name["stays"]
    for seed in range(10):
        population = Population(drafter.sample, drafter.boundaries, drafter.rules, Random(seed), False)
        row = population.row_in(
            stays, RelatedRows({(stays.name, "arrives"): "2023-12-01", (guests.name, "tier"): "gold"})
        )
        population.pair_up()
        connection = loaded(row for rows in population.rows.values() for row in rows)
        joined = "SELECT arrives, tier FROM stays s JOIN guests g ON g.id = s.guest_id JOIN passports USING (guest_id)"
        assert connection.execute(f"{joined} WHERE s.id = ?", row.cells[:1]).fetchall() == [("2023-12-01", "gold")]
