"""Columns that are NULL in the same real rows are so on twins."""

import pytest
from support.helpers import ENGINES
from support.orders import reasons, shop_environment, tells_them_apart


def trips():
    def ending(id):
        return "NULL, NULL, NULL" if id % 7 == 3 else f"{1 + id // 2 % 5}, '2024-03-{1 + id % 28:02}', {2 + id % 11}"

    def bill(id):
        state = ["paid", "open", "paid", "void"][id % 4]
        day = f"'2024-{1 + id % 9:02}-{1 + id % 23:02}'" if state == "paid" else "NULL"
        return f"'{state}', {id * 7 % 45}, {day}"

    bills = ", ".join(f"({id}, {bill(id)})" for id in range(1, 61))
    rows = ", ".join(f"({id}, {1 + id % 5}, {ending(id)})" for id in range(1, 61))
    return f"""CREATE TABLE stops (id integer PRIMARY KEY); INSERT INTO stops VALUES (1), (2), (3), (4), (5);
        CREATE TABLE trips (id integer PRIMARY KEY, origin integer NOT NULL REFERENCES stops (id),
            goal integer REFERENCES stops (id), ended date, fare integer);
        INSERT INTO trips VALUES {rows};
        CREATE TABLE bills (id integer PRIMARY KEY, state text, amount integer, paid_on date);
        INSERT INTO bills VALUES {bills};"""


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("trips"), request.param, trips()) as opened:
        yield opened


async def test_any_of_them_tells_a_finished_trip(env):
    form = "SELECT sum(CASE WHEN origin = goal THEN 100.0 ELSE 0 END) / {}"
    ways = "count(*) FROM trips WHERE ended IS NOT NULL", "count(*) FROM trips", "count(goal) FROM trips"
    assert await tells_them_apart(env, "Which share of the finished trips were round trips?", form, *ways)


async def test_a_finished_trip_has_a_fare(env):
    form = "SELECT id, {} FROM trips WHERE ended IS NOT NULL"
    assert await reasons(env, "The finished trips' fares.", *map(form.format, ("fare", "coalesce(fare, 0)"))) == [
        "passed"
    ]


async def test_a_solution_that_tests_two_of_them_gets_rows_that_lack_one(env):
    ways = "ended IS NULL OR fare IS NULL", "ended IS NULL", "fare IS NULL OR ended IS NULL"
    assert await tells_them_apart(env, "Trips without an end or a fare.", "SELECT id FROM trips WHERE {}", *ways)


@pytest.mark.parametrize(
    "ways",
    [
        ("state = 'paid'", "state <> 'void'", "paid_on IS NOT NULL"),
        ("paid_on >= '2024-03-01'", "paid_on >= '2024-03-02'", "state = 'paid' AND paid_on >= '2024-03-01'"),
        ("state = 'open'", "paid_on IS NULL", "state <> 'void' AND paid_on IS NULL"),
        ("state = 'paid' AND paid_on IS NULL", "paid_on < '2000-01-01'", "paid_on IS NULL AND state IN ('paid')"),
    ],
)
async def test_a_column_is_null_for_the_states_that_the_real_ones_are(env, ways):
    assert await tells_them_apart(env, "Those bills.", "SELECT id, amount FROM bills WHERE {}", *ways)
