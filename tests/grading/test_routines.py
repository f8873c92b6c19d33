"""A function is called where its own rule turns, whatever the twin happens to hold."""

import pytest
from support.orders import on_rows, reasons, shop, shop_environment, tells_them_apart

pytestmark = pytest.mark.postgres


@pytest.fixture(scope="module")
async def env(tmp_path_factory):
    more = "CREATE TABLE log (about integer); ALTER TABLE items ADD CONSTRAINT c CHECK (qty > 0) NOT VALID;"
    async with shop_environment(tmp_path_factory.mktemp("shop"), "postgres", shop() + more) as opened:
        yield opened


def function(signature, returns, body):
    return f"CREATE FUNCTION {signature} RETURNS {returns} LANGUAGE sql AS $$ SELECT {body} $$"


@pytest.mark.parametrize(
    ("form", "ways"),
    [
        (
            function("f(t timestamp)", "boolean", "extract(isodow FROM t) < 6 AND t::time >= '09:00' AND {}"),
            ("t::time < '17:00'", "t::time <= '17:00'", "extract(hour FROM t) <= 16"),
        ),
        (function("f(t time)", "boolean", "{}"), ("t < '06:00'", "t <= '06:00'", "extract(hour FROM t) < 6")),
        (
            function("f(d date)", "numeric", "extract(year FROM {}"),
            ("d - interval '3 months')", "d - 90)", "d) - (extract(month FROM d) < 4)::int"),
        ),
        (function("f(d date)", "boolean", "d {}"), (">= '2031-05-01'", "> '2031-05-01'", "> '2031-04-30'")),
        (
            function("f(minutes integer)", "numeric", "least(2 * ceil(minutes / 60.0), {})"),
            ("20", "22", "20.0"),
        ),
        (
            function("f(month integer)", "integer", "{}"),
            ("(month + 2) / 3", "month / 3 + 1", "least((month + 2) / 3, 4)"),
        ),
        (
            function("f(minute_of_day integer)", "boolean", "minute_of_day >= 420 {}"),
            ("AND minute_of_day <= 570", "", "AND minute_of_day < 571"),
        ),
        (
            function("f(minutes integer)", "text", "minutes / 60 || ':' || {}"),
            ("lpad((minutes % 60)::text, 2, '0')", "minutes % 60", "to_char(minutes % 60, 'FM00')"),
        ),
        (
            function("f(departs timestamp, arrives timestamp)", "numeric", "{}"),
            ("extract(epoch FROM arrives - departs)", "0", "abs(extract(epoch FROM departs - arrives))"),
        ),
        (
            function("f(xs integer[], ys integer[])", "bigint", "sum({}) FROM unnest(xs, ys) AS t (x, y)"),
            ("x * y", "x", "coalesce(x, 1) * coalesce(y, 1)"),
        ),
        (
            function("f(email text)", "text", "left(email, 1) || '***' || {}"),
            ("'@' || split_part(email, '@', 2)", "'@'", "substr(email, strpos(email, '@'))"),
        ),
        (function("f(d date)", "boolean", "{}"), ("d < current_date", "d <= current_date", "current_date - d > 0")),
        (
            function("f(due date)", "integer", "{}"),
            (
                "greatest(due - current_date, 0)",
                "current_date - current_date",
                "greatest(due, current_date) - current_date",
            ),
        ),
        (
            function("f(xs integer[])", "bigint", "sum(x) FROM unnest({}) x"),
            ("xs", "xs[1:3]", "xs || 0"),
        ),
        (
            function("f(t text, n integer)", "text", "CASE WHEN length(t) <= n THEN t ELSE {} || '...' END"),
            ("left(t, n)", "left(t, n - 3)", "substr(t, 1, n)"),
        ),
        (
            function("f(t text)", "text", "regexp_replace(lower(t), {}, '-', 'g')"),
            ("'[^a-z0-9]+'", "'[^a-z0-9]'", "'[^0-9a-z]+'"),
        ),
        (
            function("f(a_start date, a_end date, b_start date, b_end date)", "boolean", "{}"),
            (
                "a_start <= b_end AND b_start <= a_end",
                "b_start BETWEEN a_start AND a_end",
                "daterange(a_start, a_end, '[]') && daterange(b_start, b_end, '[]')",
            ),
        ),
    ],
)
async def test_a_formula_is_tried_over_its_range(env, form, ways):
    assert await tells_them_apart(env, "Create the function f.", form, *ways)


async def test_money_has_cents(env):
    form = function("f(price {})", "numeric", "price * 3")
    assert await tells_them_apart(env, "Triple a price.", form, "numeric", "integer", "decimal(12, 2)")


@pytest.mark.parametrize("wrong", ["name ILIKE term || '%'", "name LIKE '%' || term || '%'"])
async def test_a_search_is_for_parts_of_the_real_texts(env, wrong):
    form = function("f(term text)", "SETOF integer", "id FROM buyers WHERE {}")
    ways = "name ILIKE '%' || term || '%'", wrong, "strpos(lower(name), lower(term)) > 0"
    assert await tells_them_apart(env, "The buyers whose name contains a term, in any case.", form, *ways)


@pytest.mark.parametrize(
    ("picking", "ways"),
    [
        ("buyer = whose", ("LIMIT 10", "", "FETCH FIRST 10 ROWS ONLY")),
        ("buyer = whose", ("", "LIMIT 8", "LIMIT ALL")),
        ("true", ("LIMIT whose", "LIMIT least(whose, 10)", "FETCH FIRST (whose) ROWS ONLY")),
    ],
)
async def test_one_argument_picks_more_rows_than_a_limit_lets_through(env, picking, ways):
    form = function(
        "f(whose integer)", "SETOF integer", f"id FROM orders WHERE {picking} ORDER BY placed DESC, id {{}}"
    )
    assert await tells_them_apart(env, "The first orders.", form, *ways)


async def test_a_body_in_single_quotes_is_read(env):
    form = """CREATE FUNCTION f(whose integer) RETURNS numeric LANGUAGE sql AS 'SELECT avg(total) FROM (
        SELECT total FROM orders WHERE buyer = whose AND state <> ''void'' ORDER BY id DESC {}) AS latest'"""
    assert await tells_them_apart(env, "The mean of the latest five.", form, "LIMIT 5", "", "FETCH FIRST 5 ROWS ONLY")


@pytest.mark.parametrize("wrong", ["smallint", "text"])
async def test_an_argument_has_the_requested_type(env, wrong):
    form = function("f(whose {})", "bigint", "count(*) FROM orders WHERE buyer = whose::integer")
    assert await tells_them_apart(env, "Create f(whose integer).", form, "integer", wrong, "bigint")


async def test_no_overload_stands_beside_a_requested_function(env):
    right = function("f(n integer)", "integer", "n + 1")
    answers = f"{right}; {function('f(n bigint)', 'integer', 0)}", f"{right}; {function('g(n bigint)', 'integer', 0)}"
    assert await reasons(env, "Create f.", right, *answers) == ["wrong_state", "passed"]


async def test_all_arguments_may_be_null_at_once(env):
    form = function("f(a text, b numeric)", "bigint", "count(*) FROM orders WHERE {}")
    right = "(a IS NULL OR state = a) AND (b IS NULL OR total > b)"
    ways = right, f"{right} AND num_nulls(a, b) < 2", f"true AND {right}"
    assert await tells_them_apart(env, "Count orders. NULL means no filter.", form, *ways)


async def test_a_reference_from_an_empty_table_needs_no_sample(env):
    form = "ALTER TABLE log ADD FOREIGN KEY (about) REFERENCES {}"
    assert await tells_them_apart(env, "Add a foreign key to orders.", form, "orders (id)", "items", "orders")


async def test_a_constraint_is_validated(env):
    ways = "VALIDATE CONSTRAINT c", "DROP CONSTRAINT c", "DROP CONSTRAINT c, ADD CONSTRAINT c CHECK (qty > 0)"
    assert await tells_them_apart(env, "Validate the constraint c.", "ALTER TABLE items {}", *ways)


@pytest.mark.parametrize("work", ["UPDATE buyers SET name = word WHERE id = whose", "NULL"])
async def test_a_routine_whose_guard_no_call_passes_is_broken(env, work):
    form = "CREATE PROCEDURE f(whose integer, word text) LANGUAGE plpgsql AS $$ BEGIN {} END $$"
    test = "NOT EXISTS (SELECT FROM buyers WHERE id = whose AND name = md5(word))"
    right = form.format(f"IF {test} THEN RAISE EXCEPTION 'no'; END IF; {work};")
    assert await reasons(env, "Check the word.", right, form.format("RAISE EXCEPTION 'no';")) == ["cannot_tell"]


async def test_a_routine_may_only_check(env):
    form = "CREATE PROCEDURE f(n integer) LANGUAGE plpgsql AS $$ BEGIN IF {} THEN RAISE EXCEPTION 'no'; END IF; END $$"
    assert await tells_them_apart(env, "Refuse more than 5.", form, "n > 5", "true", "n >= 6")


async def test_a_check_that_no_sample_passes_is_broken(env):
    form = "ALTER TABLE audit ADD CHECK ({})"
    sqls = form.format("coalesce(note, '') = md5(id::text)"), form.format("coalesce(note, '') = md5(note)")
    assert await reasons(env, "Check the note.", *sqls) == ["cannot_tell"]


async def test_the_type_of_a_result_binds_no_argument(env):
    sqls = (
        function(f"f(day {kind})", "timestamp", "date_trunc('month', day::timestamp)") for kind in ("timestamp", "date")
    )
    assert await reasons(env, "f(day) returns the timestamp at which its month starts.", *sqls) == ["passed"]


async def test_a_requested_default_is_met_exactly(env):
    form = function("f(least_total numeric DEFAULT {})", "bigint", "count(*) FROM orders WHERE total >= least_total")
    assert await tells_them_apart(env, "Count large orders, from 150 by default.", form, "150", "149.99", "150.0")


async def test_arguments_that_are_passed_by_name_keep_theirs(env):
    form = function("f({} integer)", "integer", "$1 + 1")
    assert await tells_them_apart(env, "Create f(qty). We use named arguments.", form, "qty", "n", "QTY")


async def test_a_requested_error_may_come_from_a_key(env):
    form = "CREATE PROCEDURE f(p_id integer) LANGUAGE sql AS $$ INSERT INTO buyers VALUES (p_id, 'new') {} $$"
    ways = "", "ON CONFLICT DO NOTHING", "RETURNING id"
    assert await tells_them_apart(env, "Add a buyer, and fail if the id is taken.", form, *ways)
    assert await reasons(env, "Add a buyer.", *map(form.format, ways[:2])) == ["passed"]


async def test_a_deliberate_error_counts_under_any_code(env):
    form = on_rows("BEFORE DELETE", "items", "IF OLD.qty > 0 THEN {}; END IF; RETURN OLD")
    ways = "RAISE 'no' USING ERRCODE = '22023'", "RETURN NULL", "RAISE SQLSTATE '22023'"
    assert await tells_them_apart(env, "Raise SQLSTATE 22023 when an item with a qty is deleted.", form, *ways)


async def test_a_formula_that_no_swept_value_passes_is_broken(env):
    form = function("f(d date)", "boolean", "{}")
    sqls = form.format("md5(d::text) = repeat(d::text, 3)"), form.format("false")
    assert await reasons(env, "Create f.", *sqls) == ["cannot_tell"]


@pytest.mark.parametrize("wrong", ["NULL", "UPDATE orders SET rating = stars"])
async def test_a_routine_must_fill_the_column_that_is_added_with_it(env, wrong):
    form = """ALTER TABLE orders ADD rating integer;
        CREATE PROCEDURE rate(p_id integer, stars integer) LANGUAGE plpgsql AS $$ BEGIN {}; END $$"""
    ways = "UPDATE orders SET rating = stars WHERE id = p_id", wrong, "UPDATE orders o SET rating = $2 WHERE o.id = $1"
    assert await tells_them_apart(env, "Add a rating, and a procedure that sets an order's.", form, *ways)
