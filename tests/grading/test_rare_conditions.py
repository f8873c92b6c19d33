"""Conditions that few small groups meet. Twins meet them, and no list of keys stands in for one."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from random import Random

import pytest
from support.helpers import ENGINES, play, submit, task
from support.orders import shop_environment


def shop():
    chance = Random(5)
    orders = [
        (
            id,
            chance.choice([chance.randint(1, 40), chance.randint(1, 4)]),
            chance.randint(1, 24),
            str(date(2024, 1, 1) + timedelta(chance.randrange(366))),
            chance.choice(["paid", "paid", "open", "cancelled"]),
        )
        for id in range(1, 601)
    ]
    staff = ", ".join(f"({id}, {(id + 1) // 3 or 'NULL'}, '2023-03-{id:02}')" for id in range(1, 31))
    people = [
        (id, f"{name}.{id * 7}@{chance.choice(['acme.org', 'web.de'])}", "5" * (5 if id == 9 else 8) + f"{id:02}")
        for id, name in enumerate(["ada", "ben", "cy", "dora"] * 10)
    ]
    pay = ", ".join(f"({id}, {1000 + 100 * max(id, 4)})" for id in range(30))
    return f"""CREATE TABLE people (id integer PRIMARY KEY, email text, phone text);
        INSERT INTO people VALUES {", ".join(map(str, people))};
        CREATE TABLE pay (id integer PRIMARY KEY, salary integer); INSERT INTO pay VALUES {pay};
        CREATE TABLE tags (id integer PRIMARY KEY, name text);
        INSERT INTO tags SELECT id, 'tag ' || id FROM pay WHERE id BETWEEN 1 AND 12;
        CREATE TABLE tagged (
            tag integer REFERENCES tags (id), item integer REFERENCES pay (id), PRIMARY KEY (tag, item));
        INSERT INTO tagged SELECT tags.id, pay.id FROM tags, pay WHERE pay.id % tags.id = 0;
        CREATE TABLE orders (id integer PRIMARY KEY, buyer integer, item integer, day date, state text);
        INSERT INTO orders VALUES {", ".join(map(str, orders))};
        CREATE TABLE staff (id integer PRIMARY KEY, boss integer REFERENCES staff (id), hired date);
        INSERT INTO staff VALUES {staff};"""


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param, shop()) as opened:
        yield opened


async def reasons(env, solution, *answers):
    record = await play(env, task(solution, selected_database="shop"), *map(submit, answers))
    return [each.reason for each in record.phases[0].submissions]


def listed(sql):
    with closing(sqlite3.connect(":memory:")) as real:
        real.executescript(shop())
        return ", ".join(repr(key) for (key,) in real.execute(sql))


@pytest.mark.parametrize(
    ("count", "size"),
    [
        ("sum(CASE WHEN state = 'cancelled' THEN 1 ELSE 0 END)", 10),
        ("count(*) FILTER (WHERE state = 'cancelled')", 10),
        ("count(DISTINCT item)", 18),
    ],
)
async def test_a_group_reaches_a_count_of_some_of_its_rows(env, count, size):
    flagged = "SELECT buyer, count(*), CASE WHEN {} THEN 'yes' ELSE 'no' END FROM orders GROUP BY buyer"
    tests = [f"{count} >= {size}", f"{count} > {size}", "count(*) > 50", f"{count} > {size - 1}"]
    assert await reasons(env, *map(flagged.format, tests)) == ["wrong_on_twin", "wrong_on_twin", "passed"]


async def test_keys_cannot_stand_in_for_what_no_twin_has(env):
    again = "EXISTS (SELECT 1 FROM orders e WHERE (e.buyer, e.item, e.day) = (o.buyer, o.item, o.day) AND e.id < o.id)"
    listing = f"SELECT count(*) FROM orders WHERE id NOT IN ({listed(f'SELECT id FROM orders o WHERE {again}')})"
    solution = "SELECT count(*) FROM (SELECT DISTINCT buyer, item, day FROM orders) AS once"
    right = f"SELECT count(*) FROM orders o WHERE NOT {again} AND id >= 1"
    assert await reasons(env, solution, listing, right) == ["wrong_on_twin", "passed"]


async def test_a_recursion_goes_deeper_than_the_real_rows(env):
    below = """WITH RECURSIVE below (id) AS (
        SELECT id FROM staff WHERE {} UNION SELECT s.id FROM staff s JOIN below b ON s.boss = b.id)
        SELECT id FROM below"""
    answers = [
        "SELECT id FROM staff WHERE boss IN (2, 5, 6, 7)",
        "SELECT id FROM staff WHERE boss = 2 OR boss IN (SELECT id FROM staff WHERE boss = 2)",
        below.format("id = 2") + " WHERE id <> 2",
    ]
    assert await reasons(env, below.format("boss = 2"), *answers) == ["wrong_on_twin", "wrong_on_twin", "passed"]


async def test_a_needless_distinct_meets_a_repeated_value(env):
    totals = "SELECT buyer, count({}) FROM orders WHERE buyer > 30 AND state = 'open' GROUP BY buyer"
    answers = map(totals.format, ("DISTINCT day", "DISTINCT id"))
    assert await reasons(env, totals.format("*"), *answers) == ["wrong_on_twin", "passed"]


async def test_a_large_group_is_tried_at_its_bound_and_beside_another(env):
    busy = "SELECT buyer FROM orders GROUP BY buyer {}"
    most = int(listed("SELECT count(*) FROM orders GROUP BY buyer ORDER BY 1 DESC LIMIT 1"))
    enough, first = f"HAVING count(*) > {most - 1}", "ORDER BY count(*) DESC LIMIT 1"
    tests = [enough, first, f"{enough} {first}", f"HAVING count(*) >= {most - 1}", f"HAVING count(*) >= {most}"]
    assert await reasons(env, *map(busy.format, tests)) == ["wrong_on_twin"] * 3 + ["passed"]


async def test_a_partition_is_longer_than_its_window(env):
    running = "SELECT id, sum(item) OVER (PARTITION BY day ORDER BY id {}) FROM orders"
    frames = ["ROWS 11 PRECEDING", "", "ROWS 12 PRECEDING", "ROWS BETWEEN 11 PRECEDING AND CURRENT ROW"]
    assert await reasons(env, *map(running.format, frames)) == ["wrong_on_twin"] * 2 + ["passed"]


async def test_an_upsert_meets_its_key(env):
    new = "INSERT INTO staff (id, boss) VALUES (31, 2)"
    solution, *answers = (
        f"{new} {end}" for end in ("ON CONFLICT (id) DO UPDATE SET boss = 2", "", "ON CONFLICT DO NOTHING")
    )
    answers.append(f"{new} ON CONFLICT (id) DO UPDATE SET boss = excluded.boss")
    record = await play(env, task(solution, selected_database="shop", category="Management"), *map(submit, answers))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_on_twin"] * 2 + ["passed"]


@pytest.mark.parametrize("test", ["email LIKE '%@acme.org'", "substr(email, length(email) - 7) = 'acme.org'"])
async def test_the_texts_that_pass_cannot_be_listed(env, test):
    query = "SELECT email FROM people WHERE "
    tests = [test, f"email IN ({listed(query + test)})", "lower(email) LIKE '%acme.org'"]
    assert await reasons(env, *(query + each for each in tests)) == ["wrong_on_twin", "passed"]


async def test_a_text_is_tried_at_the_bounds_of_its_length(env):
    tests = ["length(phone) < 10", "phone = '5555509'", "length(phone) < 8", "length(phone) <= 9"]
    found = await reasons(env, *(f"SELECT id FROM people WHERE {test}" for test in tests))
    assert found == ["wrong_on_twin"] * 2 + ["passed"]


async def test_the_top_of_a_ranking_is_tied(env):
    solution = "SELECT max(salary) FROM pay WHERE salary < (SELECT max(salary) FROM pay)"
    answers = [f"SELECT {which} salary FROM pay ORDER BY 1 DESC LIMIT 1 OFFSET 1" for which in ("", "DISTINCT")]
    assert await reasons(env, solution, *answers) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize(("key", "limit"), [("buyer", 60), ("substr(CAST(day AS text), 1, 7)", 18)])
async def test_there_are_more_groups_than_a_needless_limit(env, key, limit):
    solution = f"SELECT {key}, count(*) FROM orders GROUP BY 1"
    assert await reasons(env, solution, f"{solution} LIMIT {limit}") == ["wrong_on_twin"]


async def test_the_one_real_year_is_no_constant(env):
    years = ["substr(CAST(day AS text), 1, 4)", "'2024'", "substr(CAST(day AS varchar), 1, 4)"]
    assert await reasons(env, *(f"SELECT id, {year} FROM orders" for year in years)) == ["wrong_on_twin", "passed"]


CANCELLED = "CASE WHEN state = 'cancelled' THEN 1.0 ELSE 0 END"


@pytest.mark.parametrize(
    ("test", "wrong", "right"),
    [
        (
            f"avg({CANCELLED}) > 0.1",
            [f"max({CANCELLED}) > 0", f"avg({CANCELLED}) > 0.08", f"avg({CANCELLED}) >= 0.1"],
            "100.0 * count(*) FILTER (WHERE state = 'cancelled') / count(*) > 10",
        ),
        ("avg(item) > 8", ["max(item) > 8", "sum(item) > 8", "avg(item) >= 8"], "sum(item) > 8 * count(*)"),
        ("sum(item) >= 100", ["sum(item) > 100", "sum(item) >= 95"], "sum(item) > 99"),
    ],
    ids=["a share", "a mean", "a sum"],
)
async def test_a_groups_figure_is_tried_at_its_bound(env, test, wrong, right):
    queries = [
        f"SELECT buyer FROM orders WHERE buyer < 5 GROUP BY buyer HAVING {each}" for each in (test, *wrong, right)
    ]
    assert await reasons(env, *queries) == ["wrong_on_twin"] * len(wrong) + ["passed"]


async def test_a_cap_is_passed_by_enough_to_show(env):
    least = {"sqlite": "min", "postgres": "least"}[env.settings.engine]
    capped = [f"{least}(salary * 0.001, 5)", "CASE WHEN salary * 0.001 > 5 THEN 5 ELSE salary * 0.001 END"]
    for solution, right in (capped, capped[::-1]):
        queries = (f"SELECT id, {value} FROM pay" for value in (solution, "salary * 0.001", right))
        assert await reasons(env, *queries) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize(
    "flagged",
    [
        "SELECT t.id, {} FROM tags t JOIN tagged ON tag = t.id GROUP BY t.id",
        "SELECT t.id, (SELECT {} FROM tagged JOIN pay ON pay.id = item WHERE tag = t.id) FROM tags t",
    ],
    ids=["grouped", "correlated"],
)
async def test_a_group_of_unique_pairs_reaches_its_count(env, flagged):
    label = "CASE WHEN count(*) > 0 AND {} THEN 'hit' ELSE 'other' END"
    tests = ["count(*) > 25", "t.name = 'tag 1'", "count(*) > 26", "count(*) >= 26"]
    queries = (flagged.format(label.format(test)) for test in tests)
    assert await reasons(env, *queries) == ["wrong_on_twin"] * 2 + ["passed"]


async def test_a_listed_name_is_tried_without_the_rows_that_earn_it(env):
    flagged = (
        "SELECT t.id, CASE WHEN {} THEN 'hit' ELSE 'other' END FROM tags t JOIN tagged ON tag = t.id GROUP BY t.id"
    )
    tests = ["count(*) * count(*) > 700", "t.name = 'tag 1'"]
    assert await reasons(env, *map(flagged.format, tests)) == ["wrong_on_twin"]


async def test_a_small_group_stands_beside_all_the_rest(env):
    states, everything = "SELECT state FROM orders GROUP BY state", "(SELECT count(*) FROM orders)"
    tests = [f"count(*) >= 0.05 * {everything}", "count(*) > 0", f"count(*) >= 0.04 * {everything}"]
    queries = [f"{states} HAVING {test}" for test in (*tests, f"100.0 * count(*) / {everything} >= 5")]
    assert await reasons(env, *queries) == ["wrong_on_twin"] * 2 + ["passed"]


async def test_an_order_by_days_needs_their_years(env):
    keys = ["day", "substr(CAST(day AS text), 6)", "CAST(day AS text)"]
    found = await reasons(env, *(f"SELECT id FROM orders ORDER BY {key}, id" for key in keys))
    assert found == ["wrong_on_twin", "passed"]


async def test_a_named_row_fails_each_of_its_other_tests(env):
    state, item = listed("SELECT state FROM orders WHERE id = 10"), listed("SELECT item FROM orders WHERE id = 10")
    cancel, guards = (
        "UPDATE orders SET state = 'cancelled' WHERE id = 10",
        [f" AND state = {state}", f" AND item >= {item}"],
    )
    solution, *answers = (cancel + "".join(some) for some in (guards, guards[:1], guards[1:], guards[::-1]))
    asked = task(solution, selected_database="shop", category="Management", amb_user_query="Cancel 10, if it may be.")
    record = await play(env, asked, *map(submit, answers))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_on_twin"] * 2 + ["passed"]
    values = [f"state = {state}", "1 = 1", f"state IN ({state})"]
    found = await reasons(env, *(f"SELECT {value} FROM orders WHERE id = 10" for value in values))
    assert found == ["wrong_on_twin", "passed"]


async def test_a_recursions_step_stops_a_row(env):
    below = """WITH RECURSIVE below (id) AS (SELECT 2 UNION ALL
        SELECT s.id FROM staff s JOIN below b ON s.boss = b.id WHERE {}) SELECT id FROM below"""
    tests = ["s.hired < '2024-01-01'", "1 = 1", "s.hired <= '2023-12-31'"]
    assert await reasons(env, *map(below.format, tests)) == ["wrong_on_twin", "passed"]


async def test_a_bound_is_tried_on_the_weekdays_that_pass(env):
    weekend = {"sqlite": "strftime('%w', day) IN ('0', '6')", "postgres": "extract(dow FROM day) IN (0, 6)"}
    tests = ["day < '2025-01-01'", "day < '2025-01-05'", "day <= '2024-12-31'"]
    queries = (f"SELECT id FROM orders WHERE {weekend[env.settings.engine]} AND {test}" for test in tests)
    assert await reasons(env, *queries) == ["wrong_on_twin", "passed"]


async def test_a_streak_of_days_is_longer_than_the_real_ones(env):
    number = {"sqlite": "julianday(day)", "postgres": "day - date '2000-01-01'"}[env.settings.engine]
    streaks = f"""WITH days AS (SELECT buyer, day FROM orders WHERE buyer > 4 GROUP BY buyer, day),
        runs AS (SELECT buyer, {number} - row_number() OVER (PARTITION BY buyer ORDER BY day) AS run FROM days),
        lengths AS (SELECT buyer, count(*) AS n FROM runs GROUP BY buyer, run)
        SELECT buyer, {{}} FROM lengths GROUP BY buyer"""
    assert await reasons(env, streaks.format("max(n)"), streaks.format("max(n) % 4")) == ["wrong_on_twin"]


async def test_a_calendars_day_has_several_rows(env):
    after = {"sqlite": "date(day, '+1 day')", "postgres": "day + 1"}[env.settings.engine]
    daily = f"""WITH RECURSIVE days (day) AS (
        SELECT date('2023-03-01') UNION ALL SELECT {after} FROM days WHERE day < '2023-03-09')
        SELECT days.day, {{}} FROM days LEFT JOIN orders o ON o.day = days.day GROUP BY days.day"""
    counts = ["count(id)", "count(DISTINCT o.day)", "count(o.day)"]
    assert await reasons(env, *map(daily.format, counts)) == ["wrong_on_twin", "passed"]


async def test_two_rows_lie_as_far_apart_as_a_bound(env):
    apart = {"sqlite": "julianday(b.day) - julianday(a.day)", "postgres": "b.day - a.day"}[env.settings.engine]
    again = "SELECT DISTINCT a.buyer FROM orders a JOIN orders b ON b.buyer = a.buyer AND b.day > a.day WHERE "
    queries = (f"{again}{apart} {bound}" for bound in ("<= 200", "< 200", "<= 201", "< 201"))
    assert await reasons(env, *queries) == ["wrong_on_twin"] * 2 + ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_high_percentile_is_not_the_largest_value(env):
    values = ["percentile_disc(0.99) WITHIN GROUP (ORDER BY salary)", "max(salary)"]
    assert await reasons(env, *(f"SELECT {value} FROM pay" for value in values)) == ["wrong_on_twin"]


async def test_a_requested_tie_break_meets_a_tie(env):
    first = "SELECT day, item FROM orders WHERE buyer = 20 ORDER BY day{} LIMIT 1"
    asked = task(first.format(", item DESC"), selected_database="shop", amb_user_query="On a tie, the higher item.")
    record = await play(env, asked, *(submit(first.format(keys)) for keys in (", item", ", -item")))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_on_twin", "passed"]


async def test_the_one_real_month_is_no_constant(env):
    months = ["substr(CAST(hired AS text), 6, 2)", "'03'"]
    assert await reasons(env, *(f"SELECT id, {month} FROM staff" for month in months)) == ["wrong_on_twin"]
