"""A database whose own code reads the clock is still rolled back, wherever nothing could tell."""

import pytest
from support.helpers import case, environment, execute, play, submit, task

from bird_interact.engines.postgres.admin import Admin

pytestmark = pytest.mark.postgres

APP = """
CREATE TABLE items (id serial PRIMARY KEY, size int, made timestamp DEFAULT now(), changed timestamp{});
INSERT INTO items (size, made) SELECT i * 3, '2020-01-01' FROM generate_series(1, 30) i;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.changed = now(); RETURN NEW; END $$;
CREATE TRIGGER stamp BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE FUNCTION moment() RETURNS timestamptz LANGUAGE sql AS 'SELECT now()';
CREATE FUNCTION scratch() RETURNS void LANGUAGE sql AS 'CREATE TEMP TABLE scratch (a int) ON COMMIT DROP';
"""
GROW = "UPDATE items SET size = size + 1 WHERE size > 40"


@pytest.fixture(scope="module")
async def env(tmp_path_factory):
    root = tmp_path_factory.mktemp("databases")
    for name, more in {"app": "", "checked": ", CHECK (changed > made)"}.items():
        (root / name).mkdir()
        (root / name / f"{name}_postgres.sql").write_text(APP.format(more))
    async with environment(root, grader="strict") as opened:
        yield opened


def write(solution, database="app", **fields):
    return task(solution, selected_database=database, category="Management", **fields)


async def test_a_write_is_judged_without_a_copy_for_each_try(env, monkeypatch):
    copies, clone = [], Admin.clone
    monkeypatch.setattr(Admin, "clone", lambda *given: copies.append(given) or clone(*given))
    record = await play(env, write(GROW), submit(GROW.replace("> 40", "> 43")), submit(GROW.replace("> 40", ">= 41")))
    assert [found.reason for found in record.phases[0].submissions] == ["wrong_state", "passed"]
    assert len(copies) < 12


@pytest.mark.parametrize(
    ("database", "steps"),
    [
        ("app", ["UPDATE items SET size = 0", "SELECT changed > made FROM items ORDER BY id DESC"]),
        ("app", ["SELECT moment() > max(made) FROM items"]),
        ("app", ["SELECT scratch()", "SELECT to_regclass('scratch') IS NULL"]),
        ("checked", ["UPDATE items SET size = 0", "SELECT min(size) = 0 FROM items"]),
    ],
    ids=["a second write", "a function of the clock", "a function of the transaction", "a check"],
)
async def test_each_step_is_a_transaction_of_its_own(env, database, steps):
    body = f"assert [execute_queries(step, db_name, conn)[0] for step in {steps!r}][-1][0] == (True,)"
    played = write(added := "INSERT INTO items (size) VALUES (5)", database, test_cases=[case(body)], grader="official")
    assert (await play(env, played, submit(added))).reward == 1


async def test_a_stamp_stays_as_it_was_graded(env):
    played = write(GROW, follow_up={"query": "More.", "sol_sql": "SELECT 1"})
    record = await play(env, played, submit(GROW), *[execute("SELECT max(changed)::text FROM items")] * 2)
    first, second = (call.output.splitlines()[:3] for call in record.tool_calls[1:3])
    assert first == second and "20" in str(first)
