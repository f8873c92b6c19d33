"""What a phase asks for beside its main work: rows after a write, or a write before its rows."""

import pytest
from support.helpers import ENGINES, play, submit, task
from support.orders import guard, reasons, shop_environment

from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.grading.deliverables import asks_for_rows, asks_for_writes

ANY_STATE = "def test_case(pred_sqls, sol_sqls, db_name, conn):\n    assert conn is not None"


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param) as opened:
        yield opened


@pytest.mark.parametrize(
    ("words", "asks"),
    [
        ("Make a view, and show me the largest.", True),
        ("Make a view. Then, list it.", True),
        ("Make a view. Then use it to list them.", True),
        ("Void them. Which were affected?", True),
        ("Void them. Can you show me their ids?", True),
        ("Make a view that shows the largest.", False),
        ("Make a function to return the count, which I need later.", False),
    ],
)
def test_rows_are_asked_for_by_a_clause_of_their_own(words, asks):
    assert asks_for_rows(task("SELECT 1", amb_user_query=words, category="Management")) == asks


@pytest.mark.parametrize(
    ("before", "asks"),
    [
        ("CREATE TABLE aside AS SELECT 1 AS n; DELETE FROM items", True),
        ("CREATE TABLE aside (n int); INSERT INTO aside VALUES (1)", False),
        ("ALTER TABLE items ADD n int; UPDATE public.items SET n = 1", False),
        ("WITH gone AS (DELETE FROM items RETURNING id) SELECT * FROM gone", True),
        ("CREATE OR REPLACE VIEW big_ones AS SELECT 1", True),
        ("DROP VIEW IF EXISTS aside; CREATE MATERIALIZED VIEW aside AS SELECT 1; ANALYZE aside", False),
        ("CREATE TABLE big_ones AS SELECT 1", True),
        ("SELECT * INTO big_ones FROM items", True),
        ("DROP TABLE audit", True),
        ("CALL reset()", True),
    ],
)
def test_a_question_asks_for_the_writes_that_are_no_helpers(before, asks):
    asked = task(f"{before}; SELECT 1", amb_user_query="Keep them in big_ones, and count.")
    assert asks_for_writes(asked, POSTGRES) == asks


async def test_a_question_that_archives_rows_is_not_answered_by_their_count(env):
    moving = "CREATE TABLE old_items AS SELECT * FROM items WHERE qty = 3; DELETE FROM items WHERE qty = 3;"
    solution = f"{moving} SELECT count(*) FROM old_items"
    asked = task(solution, selected_database="shop", amb_user_query="Move those of 3 to old_items. How many?")
    record = await play(env, asked, submit("SELECT count(*) FROM items WHERE qty = 3"), submit(solution))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_state", "passed"]


async def test_a_query_that_only_shows_off_a_view_is_not_asked_for(env):
    view = "CREATE VIEW spend AS SELECT buyer, sum(total) AS spent FROM orders GROUP BY buyer;"
    facts = {"category": "Management", "test_cases": [ANY_STATE], "selected_database": "shop"}
    words = "Make a view of spending, for finding those over 300 later."
    asked = task(f"{view} SELECT * FROM spend WHERE spent > 300", amb_user_query=words, **facts)
    assert (await play(env, asked, submit(view))).phases[0].submissions[0].passed


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_date_is_no_default_for_the_clock_however_that_is_asked_for(env):
    today = "DO $$ BEGIN EXECUTE format('ALTER TABLE items ADD made date DEFAULT %L', CURRENT_DATE); END $$"
    sqls = (
        "ALTER TABLE items ADD made date DEFAULT now()",
        today,
        "ALTER TABLE items ADD made date DEFAULT CURRENT_DATE",
    )
    assert await reasons(env, "Add made, the day of insertion.", *sqls) == ["wrong_state", "passed"]


def test_a_column_that_a_question_asks_to_add_is_no_helper():
    solution = "ALTER TABLE items ADD n int; UPDATE items SET n = 1; SELECT 1"
    assert asks_for_writes(task(solution, amb_user_query="Add a column n of ones, and count."), POSTGRES)


async def test_a_trigger_that_neither_samples_nor_test_cases_meet_must_have_its_bound(env):
    work, limit = "UPDATE items SET qty = 2 WHERE qty = 1;", "(SELECT count(*) FROM orders) >= 1000"
    solution, stub = (work + guard(env, "full_up", "INSERT", "orders", test) for test in (limit, "1 = 0"))
    facts = {"category": "Management", "test_cases": [ANY_STATE], "selected_database": "shop"}
    asked = task(solution, amb_user_query="Do that, and refuse orders once there are 1000.", **facts)
    record = await play(env, asked, submit(stub), submit(solution.replace(">= 1000", "> 999")))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_on_twin", "passed"]
