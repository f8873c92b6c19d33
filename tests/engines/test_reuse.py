"""Reusing copies is only a shortcut: the records are those of fresh copies, whatever was played before."""

import random

import pytest
from support.helpers import case, comparable, environment, execute, play, submit, task

pytestmark = pytest.mark.postgres

DATA = """
CREATE TABLE items (id serial PRIMARY KEY, kind int, note text);
INSERT INTO items (kind, note) SELECT i % 7, 'n' || i FROM generate_series(1, 300) i;
CREATE SEQUENCE tickets;
"""
# Functions like these can stop a database's copies being reused at all, so they have a database of their own.
FUNCTIONS = """
CREATE FUNCTION tune(name text, value text) RETURNS text LANGUAGE sql AS 'SELECT set_config(name, value, false)';
CREATE FUNCTION sow() RETURNS void LANGUAGE sql AS 'SELECT setseed(0.25)';
CREATE FUNCTION draw() RETURNS float8 LANGUAGE sql AS 'SELECT random()';
"""
# What an unseeded session draws is chance, so the probe shows only whether the draw follows from the known seed.
SEEDED = """
WITH first AS MATERIALIZED (SELECT draw() AS value), sown AS MATERIALIZED (SELECT value, sow() FROM first)
SELECT value = draw() FROM sown
"""
SETTINGS = [
    "SELECT current_setting('a.b', true), current_setting('c.d', true)",
    "SELECT current_setting('enable_seqscan'), current_setting('work_mem')",
]
# Each family holds SQL that leaves state behind, and the probes that would show it.
FAMILIES = {
    "row order": (
        [
            "UPDATE items SET note = 'changed' WHERE id % {n} = 0",
            "UPDATE items SET kind = kind + 1 WHERE id <= {n}",
            "DELETE FROM items WHERE kind = {n}",
            "INSERT INTO items (kind) SELECT kind FROM items WHERE id <= {n}0",
        ],
        ["SELECT id FROM items LIMIT 12", "SELECT md5(string_agg(id::text, ',')) FROM items"],
    ),
    "statistics": (
        [
            "ANALYZE items",
            "DO $$ BEGIN DELETE FROM items WHERE id > {n}; EXECUTE 'ANA' || 'LYZE items'; END $$",
            "DELETE FROM items WHERE id > {n}; CREATE INDEX by_kind ON items (kind)",
            "INSERT INTO items (kind) SELECT {n} FROM generate_series(1, 2000); CREATE INDEX ON items (note)",
            "INSERT INTO items (kind) SELECT {n} FROM generate_series(1, 2000)",
        ],
        [
            "SELECT reltuples, relpages, relhasindex FROM pg_class WHERE relname = 'items'",
            "EXPLAIN SELECT * FROM items WHERE kind = 3",
        ],
    ),
    "definitions": (
        [
            "ALTER TABLE items ADD COLUMN extra int DEFAULT {n}",
            "ALTER TABLE items DROP COLUMN note",
            "CREATE TABLE made AS SELECT * FROM items WHERE kind = {n}",
            "CREATE TEMP TABLE made AS SELECT {n} AS id",
            "TRUNCATE items RESTART IDENTITY",
        ],
        ["SELECT * FROM items ORDER BY id LIMIT 2", "SELECT count(*) FROM made"],
    ),
    "settings": (
        [
            "SET a.b = '{n}'",
            "DO $$ BEGIN SET a.b = '{n}'; END $$",
            "DO $$ BEGIN EXECUTE 'SET enable_seqscan = off'; END $$",
            "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'SET work_mem = {n}000'; SELECT f()",
            "CREATE FUNCTION f() RETURNS int LANGUAGE sql SET a.b = '{n}' AS 'SELECT 1'; SELECT f()",
            "CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$ BEGIN SET a.b = '{n}'; END $$; SELECT f()",
            "ALTER ROLE SESSION_USER SET work_mem = '{n}MB'",
        ],
        SETTINGS,
    ),
    "stored functions": (["SELECT tune('c.d', '{n}')", "SELECT tune('work_mem', '{n}MB')"], SETTINGS),
    "random seed": (["SELECT setseed(0.25)", "SELECT sow()", "DO $$ BEGIN PERFORM sow(); END $$"], [SEEDED]),
    "sequences": (
        [
            "SELECT nextval('tickets') FROM generate_series(1, {n})",
            "SELECT setval('tickets', {n}0)",
            "ALTER SEQUENCE tickets CACHE {n}; SELECT nextval('tickets')",
            "INSERT INTO items (kind) VALUES ({n}); SELECT 1 / 0",
        ],
        ["SELECT nextval('tickets'), nextval('items_id_seq')", "SELECT last_value, is_called FROM tickets"],
    ),
}
# Any answer that runs is accepted, so that phase 2 looks at what it did.
ANYTHING = {"category": "Management", "test_cases": [case("assert pred_sqls")]}
FOLLOW_UP = {"query": "More.", "sol_sql": "SELECT 1"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("databases")
    for name, script in {"plain": DATA, "functions": DATA + FUNCTIONS}.items():
        (root / name).mkdir()
        (root / name / f"{name}_postgres.sql").write_text(script)
    return root


@pytest.fixture(scope="module")
async def fresh(folder):
    async with environment(folder, reuse_copies=False, patience=20) as opened:
        yield opened


@pytest.fixture(scope="module")
async def reused(folder):
    async with environment(folder, reuse_copies=True, patience=20) as opened:
        yield opened


def episodes_of(family, chance):
    """An episode for each change of the family. It probes before the change, with it, and after it is accepted."""
    changes, probes = FAMILIES[family]
    episodes = []
    for template in changes:
        change, other = (sql.format(n=chance.randint(2, 6)) for sql in (template, chance.choice(changes)))
        before = [*probes, f"{other}; {chance.choice(probes)}", change]
        episodes.append([*map(execute, before), submit(change), *map(execute, probes), submit(chance.choice(probes))])
    return episodes


async def record_of(env, family, actions):
    database = "functions" if family in ("stored functions", "random seed") else "plain"
    played = task("SELECT 1", selected_database=database, follow_up=FOLLOW_UP, **ANYTHING)
    [record] = comparable([(await play(env, played, *actions)).model_dump(mode="json")])
    assert record["outcome"] == "scored", record["failure"]
    return record


@pytest.mark.parametrize("family", FAMILIES)
async def test_records_are_the_same_with_and_without_reuse_in_any_order(fresh, reused, family):
    chance = random.Random(family)
    episodes = episodes_of(family, chance)
    expected = [await record_of(fresh, family, actions) for actions in episodes]
    assert any(record["phases"][0]["passed"] for record in expected)
    # A leak that both sides have would otherwise pass: every episode must start from what the first one saw.
    openings = [record["tool_calls"][: len(FAMILIES[family][1])] for record in expected]
    for opening in openings[1:]:
        assert opening == openings[0], "an earlier episode shows, even without reuse"
    order = chance.sample(range(len(episodes)), len(episodes))
    for index in order + order[::-1]:
        found = await record_of(reused, family, episodes[index])
        for call, wanted in zip(found["tool_calls"], expected[index]["tool_calls"], strict=True):
            assert call == wanted, f"in the episode {[action.arguments['sql'] for action in episodes[index]]}"
        assert found == expected[index]
