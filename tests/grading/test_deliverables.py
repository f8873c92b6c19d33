"""What a phase asks for beside its main work: rows after a write, or a write before its rows."""

import pytest
from support.helpers import ENGINES, play, submit, task
from support.orders import guard, reasons, shop_environment

from bird_interact.grading.deliverables import asks_for_rows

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
        ("It should take an id and return a total.", False),
        ("I need the small ones frozen. Find them and freeze them.", False),
        ("Make a view that has them, and show me the largest.", True),
        ("Void them, then calculate what is left.", True),
        ("Make a view that shows the largest.", False),
        ("Make a function to return the count, which I need later.", False),
    ],
)
def test_rows_are_asked_for_by_a_clause_of_their_own(words, asks):
    assert asks_for_rows(task("SELECT 1", amb_user_query=words, category="Management")) == asks


@pytest.mark.parametrize(
    ("before", "words", "is_asked_for"),
    [
        ("CREATE TABLE aside AS SELECT * FROM strays; DELETE FROM strays", "", True),
        ("CREATE TABLE aside (n int); INSERT INTO aside VALUES (1)", "", False),
        ("DROP VIEW IF EXISTS aside; CREATE VIEW aside AS SELECT id FROM items", "A function of size.", False),
        ("CREATE VIEW aside AS SELECT id FROM items", "I need a view.", True),
        ("CREATE TABLE big_ones AS SELECT id FROM items", "Snapshot them into big_ones.", True),
        ("ALTER TABLE items ADD old int; UPDATE items SET old = qty, qty = 2 * qty", "", True),
        ("CREATE INDEX quick ON items (qty)", "", False),
        ("CREATE INDEX quick ON items (qty)", "Have an index on qty.", True),
        ("CREATE VIEW aside AS SELECT id FROM items", "Save the query as a view.", True),
        ("DROP TABLE audit", "", True),
        ("CREATE TABLE aside AS SELECT id FROM items; DELETE FROM aside WHERE id > 3", "Show me a table of it.", False),
    ],
)
async def test_a_question_asks_for_all_that_its_solution_leaves_but_helpers(env, before, words, is_asked_for):
    count = "SELECT count(*) FROM orders"
    asked = task(f"{before}; {count}", selected_database="shop", amb_user_query=f"{words} How many orders?")
    record = await play(env, asked, submit(count), submit(f"{before}; {count}"))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_state"] * is_asked_for + ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_call_that_writes_is_not_answered_by_its_result(env):
    making = """CREATE FUNCTION restock() RETURNS bigint LANGUAGE sql AS $$
        WITH done AS (UPDATE items SET pieces = 5 WHERE pieces < 5 RETURNING id) SELECT count(*) FROM done $$"""
    asked = task("SELECT restock()", selected_database="shop", preprocess_sql=[making])
    record = await play(env, asked, submit("SELECT count(*) FROM items WHERE pieces < 5"), submit("SELECT restock()"))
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


async def test_a_trigger_that_neither_samples_nor_test_cases_meet_must_have_its_bound(env):
    work, limit = "UPDATE items SET qty = 2 WHERE qty = 1;", "(SELECT count(*) FROM orders) >= 1000"
    solution, stub = (work + guard(env, "full_up", "INSERT", "orders", test) for test in (limit, "1 = 0"))
    facts = {"category": "Management", "test_cases": [ANY_STATE], "selected_database": "shop"}
    asked = task(solution, amb_user_query="Do that, and refuse orders once there are 1000.", **facts)
    record = await play(env, asked, submit(stub), submit(solution.replace(">= 1000", "> 999")))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_on_twin", "passed"]


async def test_a_question_that_writes_needs_its_write_but_not_its_helper(env):
    view, count = "CREATE VIEW aside AS SELECT id FROM orders;", "SELECT count(*) FROM orders"
    write = "UPDATE items SET pieces = 0 WHERE pieces > 900;"
    asked = task(f"{view} {write} SELECT count(*) FROM aside", selected_database="shop")
    record = await play(env, asked, submit(count), submit(write + count))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_on_twin", "passed"]


async def test_a_query_for_the_value_just_written_hides_no_bound(env):
    form = "UPDATE orders SET state = 'void' WHERE total {}; SELECT id FROM orders WHERE state = 'void'"
    sqls = map(form.format, ("< 50", "<= 50", "< 50.5", "<= 49.99"))
    assert await reasons(env, "Void those under 50.", *sqls) == ["wrong_on_twin", "wrong_on_twin", "passed"]


async def test_test_cases_do_not_excuse_a_routines_further_rights(tmp_path):
    form = "CREATE FUNCTION tally() RETURNS bigint LANGUAGE sql {} AS $$ SELECT count(*) FROM orders $$"
    asked = task(form.format(""), category="Management", test_cases=[ANY_STATE], selected_database="shop")
    async with shop_environment(tmp_path, "postgres", grader="semantic") as env:
        record = await play(env, asked, submit(form.format("SECURITY DEFINER")), submit(form.format("STABLE")))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_state", "passed"]


DROPPING = "DELETE FROM items WHERE qty = 1"


@pytest.mark.parametrize(
    ("words", "solution", "answer", "reason"),
    [
        ("Delete them and show me their ids.", f"BEGIN; {DROPPING} RETURNING id; COMMIT", DROPPING, "cannot_tell"),
        (
            "List them, then delete them.",
            f"WITH x AS (SELECT 1) SELECT id FROM items; {DROPPING}",
            DROPPING,
            "cannot_tell",
        ),
        (
            "Count both.",
            "SELECT count(*) FROM items; SELECT count(*) FROM orders",
            "SELECT count(*) FROM orders",
            "cannot_tell",
        ),
        ("Delete them.", f"BEGIN; {DROPPING} RETURNING id; COMMIT", DROPPING, "passed"),
    ],
)
async def test_rows_that_are_asked_for_must_come_last(env, words, solution, answer, reason):
    assert await reasons(env, words, solution, answer) == [reason]


async def test_a_views_order_counts_whatever_follows_it(env):
    form = "BEGIN; CREATE VIEW by_total AS SELECT id, total FROM orders ORDER BY total {}; COMMIT"
    asked = task(form.format("DESC"), selected_database="shop", category="Management", conditions={"order": True})
    record = await play(env, asked, *(submit(form.format(way)) for way in ("ASC", "DESC, id")))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_state", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_the_name_of_a_cursor_shows_no_work(env):
    form = """CREATE FUNCTION orders_of(c int) RETURNS refcursor LANGUAGE plpgsql AS $$
        DECLARE r refcursor := 'found'; BEGIN {} RETURN r; END $$"""
    sqls = form.format("OPEN r FOR SELECT id FROM orders WHERE buyer = c;"), form.format("")
    assert await reasons(env, "Write orders_of, which opens the cursor found.", *sqls) == ["cannot_tell"]
