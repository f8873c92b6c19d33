"""Columns that are NULL in the same real rows are so on twins."""

import pytest
from support.helpers import ENGINES
from support.orders import reasons, shop_environment, tells_them_apart


def trips():
    def ending(id):
        return "NULL, NULL, NULL" if id % 7 == 3 else f"{1 + id // 2 % 5}, '2024-03-{1 + id % 28:02}', {2 + id % 11}"

    rows = ", ".join(f"({id}, {1 + id % 5}, {ending(id)})" for id in range(1, 61))
    return f"""CREATE TABLE stops (id integer PRIMARY KEY); INSERT INTO stops VALUES (1), (2), (3), (4), (5);
        CREATE TABLE trips (id integer PRIMARY KEY, origin integer NOT NULL REFERENCES stops (id),
            goal integer REFERENCES stops (id), ended date, fare integer);
        INSERT INTO trips VALUES {rows};"""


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
