"""Twins that look at the answer: sharp at its bounds, and fair where it reads other columns than the solution."""

import json
import sqlite3
from contextlib import closing
from functools import reduce
from random import Random

import pytest
from support.helpers import ENGINES, environment, play, submit, task

from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.grading.twins import making
from bird_interact.sql.lexer import without_comments

DAYS_AGO = {"sqlite": "date('now', '-{} days')", "postgres": "CURRENT_DATE - {}"}
MONTH = "substr(CAST({} AS text), 1, 7)"


def warehouse(engine):
    """Its marts are made from its raw tables, and nothing declares how."""
    chance = Random(3)
    people = [(id, f"Person {chr(65 + id % 26)}{id}", chance.choice(["north", "south", "west"])) for id in range(1, 31)]
    sales = [
        (
            id,
            id % 30 + 1 if id <= 30 else chance.randint(1, 30),
            chance.choice([cents for cents in range(500, 9000, 37) if not 5900 < cents < 6100]),
            f"2025-{chance.randint(1, 12):02}-{chance.randint(5, 25):02} {chance.randint(9, 16):02}:{id % 60:02}:07",
            chance.choice(["Italian", "Thai", "Greek"]),
        )
        for id in range(1, 121)
    ]
    visits = [
        f"({age}, {DAYS_AGO[engine].format(age)}, '{9 + age % 5:02}:{15 + age % 41}:00', {2020 + age % 6})"
        for age in range(1, 300, 13)
    ]
    return f"""
        CREATE TABLE raw_people (id integer, name text, region text);
        CREATE TABLE raw_sales (id integer, buyer integer, cents integer, sold_at timestamp, food text);
        INSERT INTO raw_people VALUES {", ".join(map(str, people))};
        INSERT INTO raw_sales VALUES {", ".join(map(str, sales))};
        CREATE TABLE sales (
            sale_id integer PRIMARY KEY, person_id integer, price numeric(6, 2), sold_at timestamp, food text,
            region text, size text);
        INSERT INTO sales SELECT s.id, buyer, cents / 100.0, sold_at, food, region,
            CASE WHEN cents >= 4000 THEN 'large' ELSE 'small' END FROM raw_sales s JOIN raw_people p ON p.id = buyer;
        CREATE TABLE people (
            person_id integer PRIMARY KEY, name text, region text, sales integer, on_thai numeric(8, 2));
        INSERT INTO people SELECT id, name, p.region, count(*), sum(CASE WHEN food = 'Thai' THEN price ELSE 0 END)
            FROM raw_people p JOIN sales ON person_id = id GROUP BY 1, 2, 3;
        CREATE TABLE months AS SELECT {MONTH.format("sold_at")} AS month, sum(cents) AS takings
            FROM raw_sales GROUP BY 1;
        CREATE TABLE visits (id integer PRIMARY KEY, day date, opens time, year integer);
        INSERT INTO visits VALUES {", ".join(visits)};
        CREATE TABLE papers (id integer PRIMARY KEY, field text);
        INSERT INTO papers VALUES (1, 'law'), (2, 'algebra'), (3, 'optics');"""


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    (folder / "w").mkdir()
    (folder / "w" / "w.sql").write_text(warehouse(request.param))
    async with environment(folder, engine=request.param, grader="strict") as opened:
        yield opened


async def reason(env, solution, answer, **fields):
    days_ago = DAYS_AGO[env.settings.engine]
    solution, answer = (sql.format(*(days_ago.format(days) for days in (0, 30, 31))) for sql in (solution, answer))
    record = await play(env, task(solution, selected_database="w", **fields), submit(answer))
    assert record.outcome == "scored", record.failure
    return record.phases[0].submissions[0].reason


DEAR = "SELECT count(*) FROM sales WHERE price >= 60"
SINCE = "SELECT count(*) FROM sales WHERE sold_at >= '2025-07-01'"
RECENT = "SELECT count(*) FROM visits WHERE day >= {1}"
ITALIAN = "SELECT count(*) FROM sales WHERE food LIKE '%Italian%'"
BY_REGION = "SELECT p.region, count(*) FROM sales s JOIN people p ON p.person_id = s.person_id GROUP BY 1"
GAP = "(sales.price < 60.4 OR sales.price > 60.6)"
BUSY = "SELECT name FROM raw_people p WHERE (SELECT count(*) FROM raw_sales WHERE buyer = p.id) >= 6"
RIGHT = {
    "a table made from another": (DEAR, "SELECT count(*) FROM raw_sales WHERE cents >= 6000"),
    "its keys": ("SELECT sale_id FROM sales WHERE price >= 60", "SELECT id FROM raw_sales WHERE cents > 5999"),
    "a count of children": ("SELECT person_id, count(*) FROM sales GROUP BY 1", "SELECT person_id, sales FROM people"),
    "the children of a count": (
        "SELECT person_id, sales FROM people",
        "SELECT person_id, count(*) FROM sales GROUP BY 1",
    ),
    "a count made again": (
        "SELECT name FROM people WHERE sales >= 5",
        "SELECT name FROM people JOIN sales USING (person_id) GROUP BY name HAVING count(*) >= 5",
    ),
    "a total of some children": ("SELECT sum(price) FROM sales WHERE food = 'Thai'", "SELECT sum(on_thai) FROM people"),
    "a total by month": (
        f"SELECT {MONTH.format('sold_at')}, sum(cents) FROM raw_sales GROUP BY 1",
        "SELECT month, takings FROM months",
    ),
    "the largest total of some children": (
        "SELECT person_id FROM people ORDER BY on_thai DESC LIMIT 1",
        "SELECT person_id FROM sales WHERE food = 'Thai' GROUP BY 1 ORDER BY sum(price) DESC LIMIT 1",
    ),
    "a column that repeats its parent's": (BY_REGION, "SELECT region, count(*) FROM sales GROUP BY 1"),
    "a class of a number": (
        "SELECT count(*) FROM sales WHERE price >= 40",
        "SELECT count(*) FROM sales WHERE size = 'large'",
    ),
    "the key of a named row": (
        "SELECT count(*) FROM sales JOIN people USING (person_id) WHERE name = 'Person H7'",
        "SELECT sales FROM people WHERE person_id = 7",
    ),
    "a month for its days": (
        "SELECT sum(cents) FROM raw_sales WHERE sold_at >= '2025-07-01'",
        "SELECT sum(takings) FROM months WHERE month > '2025-06'",
    ),
    "a sum in another unit": (
        "SELECT food, sum(price) FROM sales GROUP BY food",
        "SELECT food, round(sum(cents) / 100.0, 2) AS euros FROM raw_sales GROUP BY food ORDER BY euros",
    ),
    "a parent that always has children": (
        "SELECT name, (SELECT count(*) FROM sales s WHERE s.person_id = p.person_id) FROM people p",
        "SELECT name, count(*) FROM people JOIN sales USING (person_id) GROUP BY name",
    ),
    "a join that loses no row": (DEAR, "SELECT count(*) FROM sales JOIN raw_sales ON id = sale_id WHERE price >= 60"),
    "no invented match": (ITALIAN, "SELECT count(*) FROM sales WHERE food = 'Italian'"),
    "no finer number": (DEAR, "SELECT count(*) FROM sales WHERE price > 59.99 AND price > 0"),
    "no finer time": (SINCE, "SELECT count(*) FROM sales WHERE sold_at > '2025-06-30 23:59:59'"),
    "no end of time": (SINCE, f"{SINCE} AND sold_at < '9999-12-31'"),
    "no future": (RECENT, RECENT + " AND day <= {0}"),
}
WRONG = {
    "a limit beside a stand-in": (
        "SELECT sale_id FROM sales WHERE price >= 60",
        "SELECT id FROM raw_sales WHERE cents >= 6000 LIMIT 100",
    ),
    "a class let in beside a stand-in": (
        "SELECT sale_id FROM sales WHERE price >= 80 AND food <> 'Thai'",
        "SELECT sale_id FROM sales s JOIN raw_sales ON id = sale_id WHERE cents >= 8000 AND s.food IS NOT NULL",
    ),
    "a bound beside other joins": (
        "SELECT sale_id FROM sales JOIN people USING (person_id) WHERE 7 + price / 2 > 37",
        "SELECT sale_id FROM sales JOIN raw_sales ON id = sale_id WHERE 7 + price / 2 > 37.25",
    ),
    "a bound in the other table": (DEAR, "SELECT count(*) FROM raw_sales WHERE cents > 6000"),
    "listed keys of the other table": (
        "SELECT sale_id FROM sales WHERE sale_id < 3 OR price > 900",
        "SELECT id FROM raw_sales WHERE id IN (1, 2)",
    ),
    "a constant from the other table": ("SELECT count(*) FROM sales", "SELECT 120 FROM raw_sales LIMIT 1"),
    "a yes from another table": ("SELECT count(*) > 0 FROM sales WHERE price > 85", "SELECT 1 = 1 FROM papers LIMIT 1"),
    "a value from another table": (
        "SELECT sale_id FROM sales WHERE sale_id = 7",
        "SELECT 7 FROM people LIMIT 1",
    ),
    "listed times": (
        "SELECT count(*) FROM visits WHERE id < 20",
        "SELECT count(*) FROM visits WHERE opens IN ('10:16:00', '13:29:00') AND year < 2023",
    ),
    "a decoy for a dropped filter": (f"{DEAR} AND size = 'large'", f"{DEAR} AND person_id < 3 * price"),
    "a bound behind a comment": (DEAR, f"{DEAR} AND price < /**/ 95"),
    "a bound that the solution has on another column": (
        f"{DEAR} AND person_id < 95",
        f"{DEAR} AND person_id < 95 AND price < 95",
    ),
    "a bound between two columns": tuple(
        f"SELECT count(*) FROM visits WHERE year - id {sign} 1900" for sign in (">", ">=")
    ),
    "a name that we use ourselves": (DEAR, f"{DEAR} AND price < 95 AND food <> 'bird_place_99'"),
    "a needless column": (DEAR, "SELECT count(*) FROM sales WHERE price > 60 AND size IS NOT NULL"),
    "a needless join": (
        DEAR,
        "SELECT count(*) FROM sales JOIN raw_sales ON id = sale_id WHERE price > 60 AND cents > 0",
    ),
    "a needless column for a dropped filter": (f"{ITALIAN} AND price < 95", f"{ITALIAN} AND size <> ''"),
    "a right column and a dropped filter": (
        f"{DEAR} AND sold_at < '2026-01-01'",
        "SELECT count(*) FROM raw_sales WHERE cents >= 6000",
    ),
    "a bound behind decoys": (
        DEAR,
        DEAR + "".join(f" AND length(food) < {n}" for n in range(900, 930)) + f" AND {GAP}",
    ),
    "a bound behind too many to try": (DEAR, DEAR + "".join(f" AND length(food) < {n}" for n in range(900, 1101))),
    "a bound beside a test that fails": (
        DEAR,
        f"{DEAR} AND (1 = 1 OR abs(CAST(-9223372036854775807 - sign(price) AS bigint)) > 7) AND {GAP}",
    ),
    "a bound in more brackets than can be parsed": (DEAR, f"{DEAR} AND {'(' * 80}{GAP}{')' * 80}"),
    "a computed limit": ("SELECT id FROM visits", "SELECT id FROM visits LIMIT 50 + 0 * 200"),
    "a bound of its own": (DEAR, f"{DEAR} AND price < 95"),
    "a day": (SINCE, SINCE.replace("07-01", "07-02")),
    "a time of day": (SINCE, SINCE.replace("07-01", "07-01 08:00:00")),
    "a day among the distinct": tuple(
        f"SELECT DISTINCT food FROM sales WHERE sold_at >= '2025-07-0{day}'" for day in (1, 2)
    ),
    "a column of times": tuple(f"SELECT count(*) FROM visits WHERE opens < '{time}:00'" for time in ("11:00", "11:05")),
    "a day before today's bound": (RECENT, RECENT.replace("{1}", "{2}")),
    "the last year for all later ones": tuple(
        f"SELECT count(*) FROM visits WHERE year {sign} 2025" for sign in (">=", "=")
    ),
    "a needless limit": ("SELECT id FROM visits", "SELECT id FROM visits LIMIT 50"),
    "three rows show no rule": ("SELECT field, count(*) FROM papers GROUP BY 1", "SELECT field, 1 FROM papers"),
    "the keys that pass a test of keys": (
        "SELECT id FROM papers WHERE id % 2 = 1",
        "SELECT id FROM papers WHERE id IN (1, 3)",
    ),
}


@pytest.mark.parametrize("name", RIGHT)
async def test_a_right_answer_may_rest_on_what_the_real_data_shows(env, name):
    assert await reason(env, *RIGHT[name]) == "passed"


async def test_an_outer_join_to_one_table_leaves_parents_their_children_in_another(env):
    papers = "LEFT JOIN papers ON papers.id = p.person_id"
    solution = f"SELECT name, count(*), max(field) FROM people p JOIN sales USING (person_id) {papers} GROUP BY name"
    answer = f"SELECT name, (SELECT count(*) FROM sales WHERE person_id = p.person_id), field FROM people p {papers}"
    assert await reason(env, solution, answer, amb_user_query="Include those without a paper.") == "passed"


@pytest.mark.parametrize("name", WRONG)
async def test_a_wrong_answer_that_matches_the_real_data_is_refused(env, name):
    assert await reason(env, *WRONG[name]) == "wrong_on_twin"


async def test_a_part_of_a_text_counts_where_the_request_asks_for_one(env):
    solution = "SELECT count(*) FROM people WHERE name LIKE '%Person B1%'"
    answer = "SELECT count(*) FROM people WHERE name = 'Person B1'"
    assert await reason(env, solution, answer, amb_user_query="How many are called Person B1?") == "passed"
    assert await reason(env, solution, answer, amb_user_query="How many names contain Person B1?") == "wrong_on_twin"


async def test_a_crash_in_studying_an_answer_leaves_its_refusal_standing(env, monkeypatch):
    monkeypatch.setattr("bird_interact.grading.twins.judge.OtherColumns", None)
    assert await reason(env, *WRONG["a constant from the other table"]) == "wrong_on_twin"


async def test_a_write_is_judged_alike(env):
    solution = "DELETE FROM visits WHERE day < {1}"
    assert await reason(env, solution, "DELETE FROM visits WHERE day < {2}", category="Management") == "wrong_on_twin"
    assert await reason(env, solution, "DELETE FROM visits WHERE day <= {2}", category="Management") == "passed"


async def test_only_the_tasks_twins_are_kept_and_only_for_their_day(env, tmp_path, monkeypatch):
    monkeypatch.setattr("bird_interact.grading.twins.store.twins_folder", lambda: tmp_path)
    solution = RECENT.replace("count(*)", "count(id)")
    assert await reason(env, solution, solution) == "passed"
    [file] = tmp_path.iterdir()
    kept = file.read_bytes()
    assert await reason(env, solution, solution.replace("{1}", "{2}")) == "wrong_on_twin"
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], kept)

    async def another_day(_):
        return "2020-01-01"

    monkeypatch.setattr(making, "today_in", another_day)
    assert await reason(env, solution, solution) == "passed"
    assert json.loads(file.read_bytes())["day"] == "2020-01-01" != json.loads(kept)["day"]


def in_truths(number):
    return " + ".join(["CAST(true AS integer)"] * number + ["CAST(false AS integer)"])


def spelled(number):
    return reduce(lambda so_far, digit: f"({so_far} * 10 + {digit})", str(number))


@pytest.mark.parametrize(
    ("solution", "key", "listing"),
    [
        (BUSY, "name", lambda names: f"SELECT name FROM raw_people WHERE name IN ({', '.join(map(repr, names))})"),
        (
            BUSY,
            "name",
            lambda names: f"SELECT name FROM raw_people WHERE '{'|'.join(names)}|' LIKE '%' || name || '|%'",
        ),
        (
            "SELECT count(*) FROM months WHERE month < '2025-05'",
            "takings",
            lambda cents: f"SELECT count(*) FROM months WHERE takings + 0 IN ({', '.join(map(spelled, cents))})",
        ),
        (
            "SELECT count(*) FROM months WHERE month < '2025-05'",
            "takings % 97",
            lambda rests: f"SELECT count(*) FROM months WHERE takings % 97 + 0 IN ({', '.join(map(in_truths, rests))})",
        ),
    ],
    ids=["names", "names in one text", "spelled numbers", "no literals"],
)
async def test_the_right_rows_cannot_be_listed_by_another_column(env, solution, key, listing):
    with closing(sqlite3.connect(":memory:")) as data:
        data.executescript(warehouse("sqlite"))
        values = [value for (value,) in data.execute(f"SELECT {key} FROM {solution.split(' FROM ', 1)[1]}")]
    assert await reason(env, solution, listing(values)) == "wrong_on_twin"


async def test_no_list_hides_from_the_count_of_constants(env):
    northern = "SELECT name FROM people WHERE region = 'north'"
    with closing(sqlite3.connect(":memory:")) as real:
        real.executescript(warehouse("sqlite"))
        names = [name for (name,) in real.execute(northern)]
    everyone = "SELECT name FROM people WHERE name IS NOT NULL AND"
    listed = f"IS NOT NULL AND name IN (SELECT unnest(ARRAY{names}))"
    columns = {f"c{at}": name.split()[1] for at, name in enumerate(names)}
    bare = f"""CREATE TEMP TABLE min({", ".join(map(" DEFAULT ".join, columns.items()))});
        INSERT INTO min DEFAULT VALUES;
        {everyone} EXISTS (SELECT 1 FROM min WHERE substr(name, 8) IN ({", ".join(columns)}))"""
    hidden = [f"{everyone} {text} {listed}" for text in ("$€$--$€$", "E''\n'\\' --'")]
    for answer in hidden if env.settings.engine == "postgres" else [bare]:
        assert await reason(env, northern, answer) == "wrong_on_twin", answer
    if env.settings.engine == "sqlite":
        first = "DELETE FROM papers WHERE id = 1"
        follow_up = {"query": "And now?", "sol_sql": northern}
        asked = task(first, selected_database="w", category="Management", follow_up=follow_up)
        listed = f"SELECT name FROM people WHERE CAST(name IN {tuple(names)} AS integer) > 0"
        record = await play(env, asked, submit(f"{first}; /*"), submit(listed))
        assert [phase.submissions[0].reason for phase in record.phases] == ["passed", "wrong_on_twin"]


async def test_a_constant_may_come_from_the_request(env):
    pair = "SELECT count(*) FROM sales WHERE size = 'large'", "SELECT count(*) FROM sales WHERE price >= 40"
    assert await reason(env, *pair, amb_user_query="How many sales are large, at 40 or more?") == "passed"
    assert await reason(env, *pair, amb_user_query="How many sales are large?") == "wrong_on_twin"


async def test_a_follow_up_may_read_other_columns_after_a_write_of_its_own(env):
    follow_up = {"query": "And now?", "sol_sql": DEAR}
    asked = task("DELETE FROM papers WHERE id = 1", selected_database="w", category="Management", follow_up=follow_up)
    answers = "DELETE FROM papers WHERE 1 = id", RIGHT["a table made from another"][1]
    assert (await play(env, asked, *map(submit, answers))).reward == 1


@pytest.mark.parametrize("engine", ENGINES)
async def test_groups_cannot_be_listed_by_a_name_that_their_rows_repeat(tmp_path, engine):
    (tmp_path / "w").mkdir()
    (tmp_path / "w" / "w.sql").write_text(
        """CREATE TABLE regions (id integer PRIMARY KEY, name text, people integer);
        CREATE TABLE orders (id integer PRIMARY KEY, region_id integer REFERENCES regions, region text, total integer);
        INSERT INTO regions VALUES (1, 'N', 900), (2, 'S', 300), (3, 'W', 100), (4, 'E', 200), (5, 'C', 400);
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) INSERT INTO orders
            SELECT i, id, name, i * 37 % 101 + people FROM n JOIN regions ON id = 1 + i % 5;"""
    )
    joined = "SELECT count(*) FROM orders JOIN regions r ON r.id = region_id WHERE "
    tests = ["people > 500", "r.id IN (SELECT region_id FROM orders GROUP BY 1 HAVING avg(total) > 500 + count(*))"]
    async with environment(tmp_path, engine=engine, grader="strict") as env:
        for test in tests:
            assert await reason(env, joined + test, "SELECT count(*) FROM orders WHERE region = 'N'") == "wrong_on_twin"


async def test_a_name_does_not_become_a_class_by_standing_beside_one(env):
    busy = "SELECT name FROM people WHERE person_id IN (SELECT person_id FROM sales GROUP BY 1 HAVING count(*) >= 6)"
    with closing(sqlite3.connect(":memory:")) as real:
        real.executescript(warehouse("sqlite"))
        names = tuple(name for (name,) in real.execute(busy))
    listed = f"SELECT name FROM people WHERE CAST(name IN {names} AS integer) > 0 AND region NOT IN {names}"
    assert await reason(env, busy, listed) == "wrong_on_twin"


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("$€$--$€$ x", "$€$--$€$ x"),
        ("a€$$ --x$$", "a€$$"),
        ("E''\n'\\' --' x", "E''\n'\\' --' x"),
        ("E'' '\\' --' x", "E'' '\\'"),
        ("$1$ --x$1$", "$1$"),
    ],
)
def test_strings_end_where_postgresql_ends_them(sql, code):
    assert without_comments(sql, POSTGRES).strip() == code


@pytest.mark.parametrize("engine", ENGINES)
async def test_parents_and_exceptions_cannot_be_listed(tmp_path, engine):
    (tmp_path / "w").mkdir()
    numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"
    (tmp_path / "w" / "w.sql").write_text(
        f"""CREATE TABLE buyers (id integer PRIMARY KEY, name text, credit integer);
        CREATE TABLE orders (id integer PRIMARY KEY, buyer_id integer REFERENCES buyers, state text);
        {numbers.format(30)} INSERT INTO buyers SELECT i, 'B' || (100 + i), i * 7 % 31 * 100 FROM n;
        {numbers.format(180)} INSERT INTO orders
            SELECT i, 1 + i % 30, CASE WHEN i % 10 = 0 THEN 'refunded' ELSE 'paid' END FROM n;"""
    )
    refunded = "id IN (SELECT buyer_id FROM orders WHERE state = 'refunded')"
    busy = refunded.replace("')", "' GROUP BY buyer_id HAVING count(*) > 2)")
    by_name = " OR ".join(f"trim(name) LIKE 'B1{number}'" for number in ("01", "11", "21"))
    but_for = " AND ".join(f"trim(name) NOT LIKE 'B1{number}'" for number in ("04", "13", "22"))
    async with environment(tmp_path, engine=engine, grader="strict") as env:
        for test, listing in [(refunded, by_name), (busy, by_name), ("credit < 2800", but_for)]:
            for form, category in [
                ("SELECT name FROM buyers", "Query"),
                ("UPDATE buyers SET name = 'x'", "Management"),
            ]:
                sqls = (f"{form} WHERE {each}" for each in (test, listing))
                assert await reason(env, *sqls, category=category) == "wrong_on_twin", (form, test)


@pytest.mark.parametrize("engine", ENGINES)
async def test_neither_parents_totals_nor_rows_picked_across_tables_can_be_copied(tmp_path, engine):
    (tmp_path / "w").mkdir()
    numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"
    script = f"""CREATE TABLE shops (id integer PRIMARY KEY, name text, area integer, cap integer);
        CREATE TABLE orders (id integer PRIMARY KEY, shop_id integer REFERENCES shops, total integer, grams integer);
        CREATE TABLE claims (id integer PRIMARY KEY, order_id integer REFERENCES orders, fee integer);
        {numbers.format(5)} INSERT INTO shops SELECT i, 'S' || i, i * 110, 1190 + i FROM n;
        {numbers.format(240)} INSERT INTO orders SELECT i, 1 + i % 5, i * 37 % 241 * 5, 10000 + i * 101 % 251 FROM n;
        {numbers.format(240)} INSERT INTO claims SELECT i, i, i * 11 % 241 FROM n;"""
    (tmp_path / "w" / "w.sql").write_text(script)
    joined = "FROM orders o JOIN shops s ON s.id = shop_id"
    with closing(sqlite3.connect(":memory:")) as real:
        real.executescript(script)
        totals = real.execute(f"SELECT area, sum(total) {joined} GROUP BY 1 ORDER BY 1")
        copied = " ".join(f"WHEN area <= {area} THEN {total}" for area, total in totals)
        pairs = [(f"SELECT name, sum(total) {joined} GROUP BY name", f"SELECT name, CASE {copied} END FROM shops")]
        claimed = "FROM orders o JOIN claims c ON order_id = o.id WHERE fee * total > 250000"
        for picking in (f"{joined} WHERE total > cap", claimed):
            listed = " OR ".join(f"grams BETWEEN {n} AND {n}" for (n,) in real.execute(f"SELECT grams {picking}"))
            pairs.append((f"SELECT o.id {picking}", f"SELECT id FROM orders WHERE {listed}"))
    async with environment(tmp_path, engine=engine, grader="strict") as env:
        for solution, answer in pairs:
            assert await reason(env, solution, answer) == "wrong_on_twin", answer


@pytest.mark.parametrize("engine", ENGINES)
async def test_a_column_is_not_unique_only_because_its_sample_is(tmp_path, engine):
    (tmp_path / "w").mkdir()
    (tmp_path / "w" / "w.sql").write_text(
        """CREATE TABLE calls (id integer PRIMARY KEY, caller integer);
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
            INSERT INTO calls SELECT i, CASE WHEN i = 20011 THEN 20010 ELSE i END FROM n;"""
    )
    solution = "SELECT caller FROM calls GROUP BY caller HAVING count(*) > 2"
    async with environment(tmp_path, engine=engine, grader="strict") as env:
        assert await reason(env, solution, solution) == "passed"


@pytest.mark.parametrize("engine", ENGINES)
async def test_no_literal_serves_as_a_table_of_the_right_rows(tmp_path, engine):
    prices, counts = Random(1).sample(range(7, 607, 10), 60), Random(2).sample(range(1, 91), 60)
    rows = [(id, f"P{id}", prices[id], counts[id]) for id in range(60)]
    (tmp_path / "w").mkdir()
    (tmp_path / "w" / "w.sql").write_text(
        "CREATE TABLE products (id integer PRIMARY KEY, name text, price integer, stock integer);"
        f"INSERT INTO products VALUES {', '.join(map(str, rows))}"
    )

    def stocks(bound):
        return [stock for _, _, price, stock in rows if price > bound]

    def marks(bound, no, yes):
        return "".join(yes if stock in stocks(bound) else no for stock in range(1, 91))

    def near(stock):
        return f"abs(stock - {stock // 10} * 10 - {stock % 10}) < 1"

    peeled = f"""t (n, rest) AS (SELECT 1, '{marks(300, "a", "b")}'
        UNION ALL SELECT n + 1, substr(rest, 2) FROM t WHERE rest > '')"""
    listings = [
        (500, f"substr('%Y{marks(500, '-%d', '-%m')}', 3 * stock + 2, 1) > 'day'"),
        (300, f"substr('{marks(300, '0', '1')}', stock, 1) > '0'"),
        (300, f"(WITH RECURSIVE {peeled} SELECT rest FROM t WHERE n - stock BETWEEN 0 AND 0) > 'az'"),
        (590, near(*stocks(590))),
        (580, " OR ".join(map(near, stocks(580)))),
    ]
    async with environment(tmp_path, engine=engine, grader="strict") as env:
        query = "SELECT name FROM products WHERE "
        found = [await reason(env, f"{query}price > {bound}", query + listing) for bound, listing in listings]
    assert found == ["wrong_on_twin"] * len(listings)
