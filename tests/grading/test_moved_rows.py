"""A bound is judged too where a row at it decides only beside other rows, or without any."""

import pytest
from support.helpers import ENGINES, play, submit, task
from support.orders import shop, shop_environment, tells_them_apart

WITHOUT_ITEMS = """INSERT INTO orders VALUES (61, 1, 'paid', 20, '2024-01-02', '2024-01-04'),
    (62, 2, 'open', 150, '2024-01-19', '2024-01-24'), (63, 2, 'void', 70, '2024-01-08', '2024-01-14');"""


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param, shop() + WITHOUT_ITEMS) as opened:
        yield opened


@pytest.mark.parametrize("wrong", [">= 100", "> 101"])
@pytest.mark.parametrize(
    "form",
    [
        "SELECT id FROM orders WHERE total {} AND id NOT IN (SELECT of_order FROM items)",
        "SELECT count(*) FROM orders o LEFT JOIN items i ON of_order = o.id WHERE total {} AND i.id IS NULL",
        "SELECT buyer FROM orders WHERE total {} EXCEPT SELECT buyer FROM orders WHERE state = 'void'",
        "SELECT buyer FROM orders WHERE total {} GROUP BY buyer HAVING sum(total) > 300",
        "SELECT buyer FROM orders WHERE total {} GROUP BY buyer HAVING avg(total) > 150",
        "DELETE FROM orders WHERE total {} AND id NOT IN (SELECT of_order FROM items)",
    ],
)
async def test_a_slip_in_a_bound_shows_in_any_company(env, form, wrong):
    assert await tells_them_apart(env, "Those over 100.", form, "> 100", wrong, ">= 100.01")


async def test_a_day_is_moved_only_where_it_stays_before_the_next(env):
    form = "DELETE FROM orders WHERE placed {} AND NOT EXISTS (SELECT 1 FROM items WHERE of_order = orders.id)"
    ways = "< '2024-01-10'", "<= '2024-01-10'", "<= '2024-01-09' AND placed <= sent"
    assert await tells_them_apart(env, "Delete those from before 10 January 2024.", form, *ways)


@pytest.mark.parametrize(
    "form",
    [
        "SELECT id FROM orders WHERE {} (SELECT avg(total) FROM orders)",
        "SELECT id FROM orders JOIN (SELECT state, avg(total) AS a FROM orders GROUP BY 1) x USING (state) WHERE {} a",
        "UPDATE orders SET state = 'void' WHERE {} (SELECT avg(total) FROM orders)",
    ],
)
async def test_a_row_at_the_mean_is_not_above_it(env, form):
    assert await tells_them_apart(env, "Those above the average.", form, "total >", "total >=", "NOT total <=")


@pytest.mark.parametrize("wrong", ["<> 'void'", "<> 'open'"])
@pytest.mark.parametrize(
    "form",
    [
        "SELECT id FROM orders WHERE state {} EXCEPT SELECT of_order FROM items",
        "SELECT buyer FROM orders WHERE state {} GROUP BY buyer HAVING sum(total) > 300",
    ],
)
async def test_a_wider_class_shows_in_any_company(env, form, wrong):
    assert await tells_them_apart(env, "Of the paid ones.", form, "= 'paid'", wrong, "NOT IN ('void', 'open')")


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_a_day_that_is_moved_takes_an_earlier_one_along(env):
    form = "SELECT id FROM orders WHERE {} AND id NOT IN (SELECT of_order FROM items)"
    ways = "strftime('%Y-%m', sent) = '2024-01'", "strftime('%m', sent) = '01'", "sent LIKE '2024-01%'"
    assert await tells_them_apart(env, "Those sent in January 2024.", form, *ways)


@pytest.mark.parametrize("wrong", ["= 3", "BETWEEN 3 AND 5"])
async def test_rows_without_children_come_in_groups_of_each_size(env, wrong):
    form = "SELECT buyer FROM orders WHERE id NOT IN (SELECT of_order FROM items) GROUP BY 1 HAVING count(*) {}"
    assert await tells_them_apart(env, "Who has at least 3 empty orders?", form, ">= 3", wrong, "> 2")


@pytest.mark.parametrize(
    ("right", "wrong", "same"),
    [
        ("count(*) / 25", "0", "(count(*) - count(*) % 25) / 25"),
        ("count(state) / 25", "count(*) / 26", "count(id) / 25"),
        ("count(*) % 25", "count(*)", "count(*) - 25 * (count(*) / 25)"),
        ("floor(sum(total) / 900.0)", "0", "floor(sum(total) / 900)"),
        ("abs(count(*) - 20)", "20 - count(*)", "abs(20 - count(*))"),
        ("abs(max(total) - 250)", "250 - max(total)", "abs(250 - max(total))"),
        (
            "CASE WHEN count(*) * 10 > 1000 THEN 1000 ELSE count(*) * 10 END",
            "count(*) * 10",
            "{least}(count(*), 100) * 10",
        ),
        ("{least}(count(*) - 20, 0)", "count(*) - 20", "{least}(count(*), 20) - 20"),
    ],
)
async def test_a_formula_is_tried_past_its_turning_point(env, right, wrong, same):
    ways = (way.format(least="min" if env.settings.engine == "sqlite" else "least") for way in (right, wrong, same))
    assert await tells_them_apart(env, "A figure for each buyer.", "SELECT buyer, {} FROM orders GROUP BY 1", *ways)


@pytest.mark.parametrize("wrong", ["qty >= 10 THEN pieces * 3", "qty > 10 THEN pieces * 2", "10 = 11 THEN 0"])
async def test_a_threshold_past_a_small_set_of_numbers_is_met(env, wrong):
    form, ways = (
        "SELECT id, CASE WHEN {} ELSE pieces END FROM items",
        ("qty >= 10 THEN pieces * 2", wrong, "qty > 9 THEN 2 * pieces"),
    )
    assert await tells_them_apart(env, "Double the pieces from a qty of 10.", form, *ways)


async def test_the_top_of_a_range_adds_nothing_to_a_small_set(env):
    ways = "BETWEEN 5 AND 12", "BETWEEN 6 AND 12", ">= 5"
    assert await tells_them_apart(env, "Those of May or later.", "SELECT id FROM items WHERE qty {}", *ways)


async def test_subtotals_may_be_equal(env):
    form = "SELECT sum({} n) FROM (SELECT buyer, sum(total) AS n FROM orders GROUP BY 1) x"
    assert await tells_them_apart(env, "The sum of the buyers' totals.", form, "", "DISTINCT", "0 +")


async def test_a_group_at_the_bound_of_its_sum_is_large_enough(env):
    form = "SELECT buyer FROM orders GROUP BY 1 HAVING count(*) >= 5 AND sum(total) {}"
    assert await tells_them_apart(env, "At least 5 orders, over 400 in all.", form, "> 400", ">= 400", ">= 400.005")


@pytest.mark.parametrize("wrong", ["> 300", ">= 299"])
@pytest.mark.parametrize(
    "making",
    [
        """ALTER TABLE buyers ADD spent numeric;
        UPDATE buyers SET spent = (SELECT coalesce(sum(total), 0) FROM orders WHERE buyer = buyers.id)""",
        "ALTER TABLE orders ADD spent numeric; UPDATE orders SET spent = total",
        "ALTER TABLE orders ADD spent numeric GENERATED ALWAYS AS (coalesce(total, 0)) {}",
    ],
)
async def test_a_bound_on_a_column_that_phase_1_filled_is_tried(env, making, wrong):
    making = making.format("STORED" if env.settings.engine == "postgres" else "")
    form = f"SELECT id FROM {making.split()[2]} WHERE spent {{}}"
    follow_up = {"query": "Which have at least 300?", "sol_sql": form.format(">= 300")}
    asked = task(making, selected_database="shop", category="Management", follow_up=follow_up)
    record = await play(env, asked, *map(submit, (making, form.format(wrong), form.format(">= 300.0"))))
    assert [each.reason for each in record.phases[1].submissions] == ["wrong_on_twin", "passed"]
