"""A right trigger or routine may rely on what holds of all real rows, unless the task is about breaking that."""

import pytest
from support.helpers import ENGINES
from support.orders import acting, guard, reasons, shop, shop_environment

PIECES = "(SELECT sum(qty) FROM items WHERE of_order = orders.id)"
WITH_TOTALS = f"{shop()} ALTER TABLE orders ADD n integer; UPDATE orders SET n = {PIECES};"


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param, WITH_TOTALS) as opened:
        yield opened


async def are_paid(env, request, solution, *answers):
    return [await reasons(env, request, solution, answer) == ["passed"] for answer in answers]


async def test_the_real_states_may_be_listed_unless_the_rule_is_on_others(env):
    def guards(*tests):
        return [guard(env, "g", "INSERT", "orders", test) for test in tests]

    large = guards(
        *(f"NEW.total > 99 AND NEW.state {test}" for test in ("<> 'void'", "IN ('paid', 'open')", "= 'paid'"))
    )
    assert await are_paid(env, "Refuse orders over 99 that are not void.", *large) == [True, False]
    odd = guards("NEW.state NOT IN ('paid', 'open', 'void')", "NEW.state = ''")
    assert await are_paid(env, "Allow the three states alone.", *odd) == [False]


async def test_a_span_keeps_some_length_unless_the_rule_is_on_that(env):
    form = "EXISTS (SELECT 1 FROM orders o WHERE o.buyer = NEW.buyer AND {})"
    latest, earliest = ("max", "min") if env.settings.engine == "sqlite" else ("greatest", "least")
    tests = (
        "o.placed < NEW.sent AND NEW.placed < o.sent",
        f"{latest}(o.placed, NEW.placed) < {earliest}(o.sent, NEW.sent)",
    )
    overlaps = [guard(env, "g", "INSERT", "orders", form.format(test)) for test in tests]
    assert await are_paid(env, "A buyer's orders may not overlap.", *overlaps) == [True]
    turned = [guard(env, "g", "INSERT", "orders", f"NEW.sent {sign} NEW.placed") for sign in ("<=", "<")]
    assert await are_paid(env, "An order takes a day or more.", *turned) == [False]


async def test_an_amount_stays_positive_unless_the_rule_is_on_that(env):
    tests = "NEW.qty > OLD.qty * 2", "NEW.qty * 1.0 / OLD.qty > 2"
    assert await are_paid(env, "It may at most double.", *(guard(env, "g", "UPDATE", "items", t) for t in tests)) == [
        True
    ]
    tests = "NEW.qty <= 0 OR NEW.qty > 50", "NEW.qty > 50"
    assert await are_paid(env, "From 1 to 50.", *(guard(env, "g", "UPDATE", "items", t) for t in tests)) == [False]


async def test_a_total_that_is_right_in_the_real_data_may_be_kept_up_in_either_way(env):
    values = PIECES, "n + NEW.qty", "n + 1"
    works = (f"UPDATE orders SET n = {value} WHERE id = NEW.of_order" for value in values)
    recount, running, wrong = (acting(env, "AFTER INSERT", "items", "1 = 1", work) for work in works)
    assert await are_paid(env, "Keep n up as items come.", recount, running, wrong) == [True, False]
    assert await are_paid(env, "Keep n up as items come.", running, recount, wrong) == [True, False]


async def test_a_guard_on_new_values_need_not_watch_other_columns(env):
    ways = [guard(env, "g", event, "items", "NEW.qty > 5") for event in ("UPDATE", "UPDATE OF qty", "UPDATE OF pieces")]
    assert await are_paid(env, "Refuse to set a qty over 5.", *ways) == [True, False]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_months_and_periods_are_such(env):
    form = "CREATE FUNCTION f({}) RETURNS bigint LANGUAGE sql AS $$ SELECT count(*) FROM orders WHERE {} $$"
    tests = (
        "extract(year FROM placed) = p_year AND extract(month FROM placed) = p_month",
        "date_trunc('month', placed) = make_date(p_year, p_month, 1)",
        "extract(year FROM placed) = p_year",
    )
    by_month = (form.format("p_year integer, p_month integer", test) for test in tests)
    assert await are_paid(env, "Count a month's orders.", *by_month) == [True, False]
    overlap = "daterange(placed, sent{}) && daterange(p_from, p_to)"
    tests = "placed < p_to AND sent > p_from", overlap.format(""), overlap.format(", '[]'")
    by_period = (form.format("p_from date, p_to date", test) for test in tests)
    assert await are_paid(env, "Count the orders under way in a period.", *by_period) == [True, False]
