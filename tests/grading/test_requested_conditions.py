"""Each condition that a task asks for is tried, wherever it stands, or the answer must at least have it."""

import pytest
from support.helpers import ENGINES, play, submit, task
from support.orders import reasons, shop_environment


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param) as opened:
        yield opened


async def test_an_answer_that_is_too_much_to_follow_is_still_tried_at_its_bounds(env):
    layers = ", ".join(f"l{n + 1} AS MATERIALIZED (SELECT x + x + x + x AS x FROM l{n})" for n in range(12))
    maze = f"WITH l0 AS (SELECT 0.0 * id AS x FROM buyers), {layers} SELECT id FROM items WHERE pieces > 20 {{}}"
    maze += " AND EXISTS (SELECT 1 FROM l12 WHERE x = 0)"
    answers = maze.format("AND pieces < 70"), maze.format("")
    found = await reasons(env, "Over 20.", "SELECT id FROM items WHERE pieces > 20", *answers)
    assert found == ["wrong_on_twin", "passed"]


async def test_a_share_may_be_written_in_any_way(env):
    void = "sum(CASE WHEN state = 'void' THEN 1 ELSE 0 END)"
    sqls = (
        f"SELECT count(*), count(*) >= 30 AND {share} FROM orders"
        for share in (f"100.0 * {void} / count(*) > 50", f"{void} > count(*) - {void}")
    )
    assert await reasons(env, "Are there 30, and over 50% void?", *sqls) == ["passed"]


async def test_words_that_describe_a_named_row_are_no_condition(env):
    sqls = (f"UPDATE orders SET total = 1 WHERE id = 3{more}" for more in (" AND state = 'open'", ""))
    assert await reasons(env, "Set the total of order 3, the open one, to 1.", *sqls) == ["passed"]


@pytest.mark.parametrize(
    "form",
    [
        "SELECT id, ({}) AS flag FROM orders",
        "SELECT id, coalesce({}, false) FROM orders",
        "SELECT sum(CAST({} AS integer)) FROM orders",
        "ALTER TABLE orders ADD flag boolean; UPDATE orders SET flag = {}",
        "ALTER TABLE orders ADD flag boolean GENERATED ALWAYS AS ({}) STORED",
    ],
)
async def test_a_yes_or_no_is_tried_wherever_it_stands(env, form):
    form = form.replace("STORED", "VIRTUAL") if env.settings.engine == "sqlite" else form
    tests = [f"state = 'open' AND total {bound}" for bound in (">= 2000", "< 0", "> 2000", ">= 2000.0")]
    assert await reasons(env, "Flag them.", *map(form.format, tests)) == ["wrong_on_twin"] * 2 + ["passed"]


async def test_a_sum_is_tried_at_its_bound_in_each_branch(env):
    large = """SELECT id FROM (SELECT o.id, state, sum(qty) AS n FROM orders o JOIN items ON of_order = o.id
        GROUP BY o.id, state) t WHERE n >= 14 OR (state = 'void' AND n {}) OR (state = 'open' AND n <= 6)"""
    sqls = map(large.format, (">= 13", "> 13", "> 12"))
    first, last = await reasons(env, "Large orders.", *sqls)
    assert (first != "passed", last) == (True, "passed")


async def test_a_formula_is_tried_where_it_steps(env):
    boxes = ["ceil(pieces / 50.0)", "pieces / 50 + 1", "(pieces + 49) / 50"]
    boxes[0] = boxes[2] if env.settings.engine == "sqlite" else boxes[0]
    sqls = (f"SELECT id, {count} FROM items" for count in boxes)
    assert await reasons(env, "Boxes of 50.", *sqls) == ["wrong_on_twin", "passed"]


async def test_amounts_that_differ_by_chance_may_repeat(env):
    sums = (f"SELECT state, sum({value}) FROM orders GROUP BY state" for value in ("total", "DISTINCT total"))
    assert await reasons(env, "Sales by state.", *sums) == ["wrong_on_twin"]
    first = (f"SELECT placed FROM orders ORDER BY total DESC, {key} LIMIT 1" for key in ("placed", "placed DESC"))
    assert await reasons(env, "The largest; for the same total the earlier.", *first) == ["wrong_on_twin"]


async def test_two_columns_of_a_row_are_equal_on_a_twin(env):
    either = (f"SELECT id FROM orders WHERE state = 'void'{more}" for more in (" OR sent = placed", ""))
    assert await reasons(env, "Void, or sent on the same day.", *either) == ["wrong_on_twin"]


async def test_a_large_group_also_fails_each_filter(env):
    many = "SELECT buyer FROM orders WHERE {} GROUP BY buyer HAVING count(*) >= 3"
    sqls = map(many.format, ("total < 900", "1 = 1", "900 > total"))
    assert await reasons(env, "Buyers with several orders.", *sqls) == ["wrong_on_twin", "passed"]


async def test_a_requested_condition_that_no_twin_meets_must_still_be_there(env):
    forms = ["SELECT id FROM orders WHERE state = 'void' {}", "DELETE FROM items WHERE qty = 2 {}"]
    if env.settings.engine == "postgres":
        forms.append("""CREATE FUNCTION sales(b int) RETURNS numeric LANGUAGE plpgsql
            AS $$ BEGIN RETURN (SELECT sum(total) FROM orders WHERE buyer = b {}); END $$""")
    rare = "OR (SELECT count(*) FROM buyers) {}"
    for form in forms:
        solution, without, right = map(form.format, (rare.format(">= 5000"), "", rare.format("> 4999")))
        assert await reasons(env, "All, past 5,000 buyers.", solution, without, right) == ["wrong_on_twin", "passed"]
        assert await reasons(env, "Just those.", solution, without) == ["passed"]


@pytest.mark.parametrize(("figure", "copied"), [("min(qty)", 1), ("max(qty)", 7), ("count(DISTINCT qty)", 7)])
async def test_no_column_of_a_summary_may_be_copied(env, figure, copied):
    sqls = (f"SELECT count(*), {value} FROM items" for value in (figure, copied, f"{figure} + 0"))
    assert await reasons(env, "Sum up.", *sqls) == ["wrong_on_twin", "passed"]


async def test_a_cap_on_one_field_is_tried_in_a_document_that_passes_in_the_others(env):
    slow = "SELECT id FROM events WHERE data ->> 'os' = 'ios' AND CAST(data ->> 'ms' AS integer) {}"
    slow = slow.replace("data", "CAST(data AS json)") if env.settings.engine == "postgres" else slow
    sqls = map(slow.format, ("> 2000", "BETWEEN 2001 AND 3000", ">= 2001"))
    assert await reasons(env, "Slow on iOS.", *sqls) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize("table", ["audit", "strays"])
async def test_a_table_that_no_real_row_meets_still_counts(env, table):
    joined = f"SELECT o.id, count(a.id) FROM orders o LEFT JOIN {table} a ON about = o.id GROUP BY o.id"
    inner = f"SELECT id, (SELECT count(*) FROM {table} WHERE about = orders.id) FROM orders"
    found = await reasons(env, "Entries for each order.", joined, "SELECT id, 0 FROM orders", inner)
    assert found == ["wrong_on_twin", "passed"]
    lacking = f"SELECT o.id FROM orders o LEFT JOIN {table} ON about = o.id WHERE about IS NULL"
    assert await reasons(env, "Orders without one.", lacking, "SELECT id FROM orders") == ["wrong_on_twin"]


@pytest.mark.parametrize(
    ("form", "bound"),
    [
        ("UPDATE items SET pieces = 200 WHERE {}", "pieces < 200"),
        ("UPDATE items SET pieces = CASE WHEN {} THEN 150 ELSE pieces END", "pieces < 150"),
        ("SELECT sum(130 - pieces) FROM items WHERE qty = 3 AND ({})", "pieces < 130"),
        ("UPDATE orders SET placed = '2024-06-01' WHERE state = 'open' AND ({})", "placed < '2024-06-01'"),
    ],
)
async def test_a_bound_counts_though_a_row_on_it_comes_out_the_same(env, form, bound):
    sqls = map(form.format, (bound, "1 = 1", f"{bound} OR 1 = 1", bound.replace("<", "<=")))
    assert await reasons(env, "Bring them up to that.", *sqls) == ["wrong_on_twin", "wrong_on_twin", "passed"]


@pytest.mark.parametrize("figure", ["max(total)", "min(placed)"])
async def test_a_filter_that_nobody_asked_for_does_not_hide_behind_an_extreme(env, figure):
    solution = f"SELECT {figure} FROM orders"
    answers = [f"{solution} WHERE state <> '{state}'" for state in ("paid", "open", "void")]
    assert "passed" not in await reasons(env, "Of all orders.", solution, *answers)


@pytest.mark.parametrize(
    ("before", "case", "copied"),
    [
        ("CREATE TEMP TABLE aside AS SELECT 1;", "pred_query_result[0][0] == 15", "SELECT 15, 0"),
        ("UPDATE items SET qty = 2 WHERE qty = 1;", "pred_query_result[0][0] == 15", "SELECT 15"),
        ("UPDATE items SET qty = 2 WHERE qty = 1;", "conn is not None", "SELECT 0"),
    ],
)
async def test_rows_that_are_asked_for_cannot_be_copied_past_test_cases(env, before, case, copied):
    count = "SELECT count(*) FROM orders WHERE state = 'open'"
    code = f"def test_case(pred_sqls, sol_sqls, db_name, conn):\n    assert {case}"
    facts = {"category": "Management", "amb_user_query": "Do that, then show how many are open.", "test_cases": [code]}
    asked = task(before + count, selected_database="shop", **facts)
    record = await play(env, asked, submit(before + copied), submit(before + count.replace("*", "id")))
    assert [each.passed for each in record.phases[0].submissions] == [False, True]
