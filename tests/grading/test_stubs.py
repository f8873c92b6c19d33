"""Every rule and condition that a task asks for is tried, or the task says that it cannot be."""

from datetime import UTC, datetime

import pytest
from support.helpers import ENGINES, environment, play, submit, task


def shop():
    buyers = ", ".join(f"({id}, 'buyer {id}')" for id in range(1, 25))
    orders = ", ".join(
        f"({id}, {1 + id % 24}, '{['paid', 'open', 'paid', 'void'][id // 3 % 4]}', {10 + id * 3.17:.2f},"
        f" '2024-01-{1 + id % 20:02}', '2024-01-{3 + id % 20 + id % 7:02}')"
        for id in range(1, 61)
    )
    items = ", ".join(f"({id}, {1 + id % 60}, {1 + id % 7}, {1 + id % 43})" for id in range(1, 141))
    events = ", ".join(
        f"""({id}, '{{"os": "{["ios", "web", "tv"][id % 3]}", "ms": {id * 71}}}')""" for id in range(1, 40)
    )
    return f"""CREATE TABLE buyers (id integer PRIMARY KEY, name text); INSERT INTO buyers VALUES {buyers};
        CREATE TABLE orders (id integer PRIMARY KEY, buyer integer NOT NULL REFERENCES buyers (id), state text,
            total numeric(8, 2), placed date, sent date);
        INSERT INTO orders VALUES {orders};
        CREATE TABLE items (id integer PRIMARY KEY, of_order integer NOT NULL REFERENCES orders (id), qty integer,
            pieces integer);
        INSERT INTO items VALUES {items};
        CREATE TABLE audit (id integer PRIMARY KEY, about integer, note text);
        CREATE TABLE strays (id integer PRIMARY KEY, about integer, note text); INSERT INTO strays VALUES (1, 999, 'a');
        CREATE TABLE events (id integer PRIMARY KEY, data text); INSERT INTO events VALUES {events};"""


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stubs")
    (folder / "shop").mkdir()
    (folder / "shop" / "shop.sql").write_text(shop())
    async with environment(folder, engine=request.param, grader="strict", patience=9) as opened:
        yield opened


async def reasons(env, request, solution, *answers):
    category = "Query" if solution.startswith("SELECT") else "Management"
    asked = task(solution, selected_database="shop", category=category, amb_user_query=request)
    record = await play(env, asked, *map(submit, answers))
    return [each.reason for each in record.phases[0].submissions]


def guard(env, name, event, table, condition):
    if env.settings.engine == "sqlite":
        return f"CREATE TRIGGER {name} BEFORE {event} ON {table} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'no'); END;"
    return f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF {condition} THEN RAISE EXCEPTION 'no'; END IF; RETURN coalesce(NEW, OLD); END $$;
        CREATE TRIGGER {name} BEFORE {event} ON {table} FOR EACH ROW EXECUTE FUNCTION {name}();"""


@pytest.mark.parametrize(
    ("event", "right", "slip"),
    [
        ("DELETE", "OLD.state = 'paid'", "OLD.state <> 'void'"),
        ("INSERT", *(f"(SELECT count(*) FROM orders WHERE buyer = NEW.buyer) {sign} 20" for sign in (">=", ">"))),
    ],
)
async def test_each_of_two_triggers_is_tried(env, event, right, slip):
    small = guard(env, "small", "INSERT", "items", "NEW.qty > 5")
    solution, *wrong = (small + guard(env, "other", event, "orders", test) for test in (right, "1 = 0", slip))
    found = await reasons(env, "Guard both tables.", solution, *wrong, solution.replace("other", "mine"))
    assert found == ["wrong_on_twin", "wrong_on_twin", "passed"]


async def test_a_task_whose_second_trigger_no_sample_meets_pays_nothing(env):
    small = guard(env, "small", "INSERT", "items", "NEW.qty > 5")
    rare = "(SELECT count(*) FROM orders WHERE buyer = NEW.buyer) >= 5000"
    solution, stub = (small + guard(env, "other", "INSERT", "orders", test) for test in (rare, "1 = 0"))
    assert await reasons(env, "Guard both tables.", solution, stub) == ["cannot_tell"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_branch_or_comment_that_does_nothing_breaks_no_task(env):
    code = """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}
        IF NEW.qty > 5 THEN RAISE EXCEPTION 'if over 5 then no'; END IF; RETURN NEW; END $$;
        CREATE TRIGGER t AFTER INSERT OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION f()"""
    solution = code.format("IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; -- if over 5 then refuse")
    padded = code.format("-- if" + " " * 3000).replace("> 5", "> 5 AND NEW.pieces < 70")
    found = await reasons(env, "Refuse over 5, and let one delete.", solution, code.format(""))
    assert found == ["passed"]
    assert await reasons(env, "Refuse over 5.", solution, padded) == ["wrong_on_twin"]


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


async def test_a_negative_sample_does_not_spoil_the_next(env):
    solution = guard(env, "steady", "UPDATE", "items", "NEW.pieces > OLD.pieces * 2")
    answer = solution.replace("UPDATE ON", "UPDATE OF pieces ON")
    assert await reasons(env, "Pieces may at most double.", solution, answer) == ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_count_that_a_variable_holds_is_met(env):
    limit = """CREATE FUNCTION limited() RETURNS trigger LANGUAGE plpgsql AS $$ DECLARE n int; BEGIN
        SELECT count(*) INTO n FROM orders WHERE buyer = NEW.buyer; IF {} THEN RAISE EXCEPTION 'no'; END IF;
        RETURN NEW; END $$; CREATE TRIGGER t BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION limited()"""
    sqls = map(limit.format, ("n >= 25", "n > 25", "n > 24"))
    assert await reasons(env, "At most 25 orders each.", *sqls) == ["wrong_on_twin", "passed"]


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


@pytest.mark.parametrize("is_new", [True, False])
async def test_a_time_of_the_last_change_is_set_by_its_trigger(env, is_new):
    if env.settings.engine == "postgres":
        made = "ALTER TABLE notes ADD changed timestamptz DEFAULT now();"
        stamp = """CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.changed = {}; RETURN NEW;
            END $$; CREATE TRIGGER t BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION stamp()"""
        times = "now()", "OLD.changed", "clock_timestamp()"
    else:
        made = "ALTER TABLE notes ADD changed text;"
        stamp = "CREATE TRIGGER t AFTER UPDATE ON notes BEGIN UPDATE notes SET changed = {} WHERE id = NEW.id; END"
        times = "CURRENT_TIMESTAMP", "coalesce(OLD.changed, date('now', '-1 year'))", "datetime('now')"
    table = "CREATE TABLE notes (id integer PRIMARY KEY, body text, changed timestamp DEFAULT CURRENT_TIMESTAMP);"
    form = table + stamp if is_new else (made + stamp).replace("notes", "buyers")
    found = await reasons(env, "Keep the time of the last change, by a trigger.", *map(form.format, times))
    assert found == ["wrong_on_twin", "passed"]


async def test_a_new_tables_rule_on_updates_is_tried(env):
    table = "CREATE TABLE cards (id integer PRIMARY KEY, points integer);"
    tests = "NEW.points < OLD.points", "1 = 0", "OLD.points > NEW.points"
    sqls = (table + guard(env, "keep", "UPDATE", "cards", test) for test in tests)
    assert await reasons(env, "Add cards, whose points never fall.", *sqls) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize(("figure", "copied"), [("min(qty)", 1), ("max(qty)", 7), ("count(DISTINCT qty)", 7)])
async def test_no_column_of_a_summary_may_be_copied(env, figure, copied):
    sqls = (f"SELECT count(*), {value} FROM items" for value in (figure, copied, f"{figure} + 0"))
    assert await reasons(env, "Sum up.", *sqls) == ["wrong_on_twin", "passed"]


async def test_a_cap_on_one_field_is_tried_in_a_document_that_passes_in_the_others(env):
    slow = "SELECT id FROM events WHERE data ->> 'os' = 'ios' AND CAST(data ->> 'ms' AS integer) {}"
    slow = slow.replace("data", "CAST(data AS json)") if env.settings.engine == "postgres" else slow
    sqls = map(slow.format, ("> 2000", "BETWEEN 2001 AND 3000", ">= 2001"))
    assert await reasons(env, "Slow on iOS.", *sqls) == ["wrong_on_twin", "passed"]


async def test_a_new_tables_trigger_is_tried_on_rows_whose_parents_are_there(env):
    table = "CREATE TABLE fines (id integer PRIMARY KEY, of_order integer REFERENCES orders (id), cents integer);"
    void = "UPDATE orders SET state = 'void' WHERE id = NEW.of_order AND NEW.cents {};"
    form = {
        "sqlite": f"{table} CREATE TRIGGER t AFTER INSERT ON fines BEGIN {void} END",
        "postgres": f"""{table} CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {void} RETURN NEW;
            END $$; CREATE TRIGGER t AFTER INSERT ON fines FOR EACH ROW EXECUTE FUNCTION f()""",
    }[env.settings.engine]
    sqls = map(form.format, (">= 6000", "< -9", "> 5999"))
    assert await reasons(env, "Add fines. One of 6000 voids its order.", *sqls) == ["wrong_on_twin", "passed"]


async def test_the_parent_of_a_new_tables_given_row_is_on_every_twin(env):
    table = "CREATE TABLE fines (of_order integer REFERENCES orders (id), cents integer)"
    later = {"query": "Fine order 7.", "sol_sql": "INSERT INTO fines VALUES (7, 60)", "category": "Management"}
    asked = task(table, selected_database="shop", category="Management", follow_up=later)
    record = await play(env, asked, submit(table), submit("INSERT INTO fines SELECT id, 60 FROM orders WHERE id = 7"))
    assert record.reward == 1


def on_rows(events, table, code, each="ROW"):
    return f"""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {code}; RETURN NEW; END $$;
        CREATE TRIGGER t {events} ON {table} FOR EACH {each} EXECUTE FUNCTION f()"""


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("table", "code"),
    [
        ("buyers", "NEW.name := lower(NEW.name)"),
        ("buyers", "NEW.name := trim(NEW.name)"),
        ("items", "IF NEW.pieces < 0 THEN NEW.pieces := 0; END IF"),
    ],
)
async def test_a_trigger_that_corrects_values_does_so_on_each_event(env, table, code):
    events = "INSERT OR UPDATE", "INSERT", "UPDATE", "UPDATE OR INSERT"
    sqls = (on_rows(f"BEFORE {each}", table, code) for each in events)
    assert await reasons(env, "Tidy it on insert and on update.", *sqls) == ["wrong_on_twin"] * 2 + ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize("event", ["INSERT", "UPDATE", "DELETE"])
async def test_a_trigger_for_each_row_is_not_one_for_each_statement(env, event):
    noting = f"AFTER {event}", "items", "INSERT INTO log VALUES (1)"
    sqls = (f"CREATE TABLE log (n int); {on_rows(*noting, each)}" for each in ("ROW", "STATEMENT", "row"))
    assert await reasons(env, "Log each row.", *sqls) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_an_aggregate_is_given_unlike_rows(env):
    sqls = (
        f"CREATE AGGREGATE top(numeric) (sfunc = numeric_{step}, stype = numeric)"
        for step in ("larger", "smaller", "LARGER")
    )
    assert await reasons(env, "An aggregate for the largest.", *sqls) == ["wrong_on_twin", "passed"]


async def test_a_time_some_hours_ahead_is_not_now(env):
    later = {"sqlite": "datetime('now', '+{} minutes')", "postgres": "now() + interval '{} minutes'"}
    form = f"ALTER TABLE buyers ADD ends timestamp; UPDATE buyers SET ends = {later[env.settings.engine]}"
    sqls = map(form.format, ("120", "0", "120.0"))
    assert await reasons(env, "All end in two hours.", *sqls) == ["wrong_state", "passed"]


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_an_option_that_the_request_names_is_asked_for(env):
    sqls = (f"CREATE TABLE notes (id integer PRIMARY KEY) {options}" for options in ("STRICT", "", "strict"))
    assert await reasons(env, "Add a STRICT table notes.", *sqls) == ["wrong_state", "passed"]


async def test_todays_date_written_out_is_no_clock(env):
    days = "CURRENT_DATE", f"'{datetime.now(UTC).date()}'", "current_date"
    sqls = (f"CREATE VIEW past AS SELECT id FROM orders WHERE sent < {day}" for day in days)
    assert await reasons(env, "A view of the overdue orders.", *sqls) == ["wrong_state", "passed"]


@pytest.mark.parametrize("where", ["trigger", "column", "table"])
async def test_a_rule_takes_a_text_of_the_form_that_it_asks_for(env, where):
    def has_digits(name, count):
        is_sqlite = env.settings.engine == "sqlite"
        return f"{name} GLOB '{'[0-9]' * count}'" if is_sqlite else rf"{name} ~ '^\d{{{count}}}$'"

    name = "NEW.name" if where == "trigger" else "zip"
    form = {
        "trigger": guard(env, "digits", "INSERT", "buyers", "NOT ({})"),
        "column": "ALTER TABLE buyers ADD zip text CHECK ({})",
        "table": "CREATE TABLE places (id integer PRIMARY KEY, zip text CHECK ({}))",
    }[where]
    tests = has_digits(name, 5), f"{name} IS NULL", has_digits(name, 4), f"({has_digits(name, 5)})"
    found = await reasons(env, "It must be five digits.", *map(form.format, tests))
    assert found == ["wrong_on_twin"] * 2 + ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_function_is_given_a_text_that_its_pattern_changes(env):
    bodies = r"regexp_replace(t, '\d{16}', '#', 'g')", "t", "regexp_replace(t, '[0-9]{16}', '#', 'g')"
    sqls = (f"CREATE FUNCTION hide(t text) RETURNS text LANGUAGE sql AS $$ SELECT {body} $$" for body in bodies)
    assert await reasons(env, "Hide card numbers.", *sqls) == ["wrong_on_twin", "passed"]


async def test_each_move_between_states_is_tried(env):
    allowed = "OLD.state = NEW.state OR (OLD.state = 'open' AND NEW.state = 'paid') OR NEW.state = 'void'"
    tests = allowed, f"{allowed} OR (OLD.state = 'void' AND NEW.state = 'open')", f"({allowed})"
    sqls = (guard(env, "onward", "UPDATE", "orders", f"NOT ({test})") for test in tests)
    assert await reasons(env, "Orders only move on.", *sqls) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize("table", ["audit", "strays"])
async def test_a_table_that_no_real_row_meets_still_counts(env, table):
    joined = f"SELECT o.id, count(a.id) FROM orders o LEFT JOIN {table} a ON about = o.id GROUP BY o.id"
    inner = f"SELECT id, (SELECT count(*) FROM {table} WHERE about = orders.id) FROM orders"
    found = await reasons(env, "Entries for each order.", joined, "SELECT id, 0 FROM orders", inner)
    assert found == ["wrong_on_twin", "passed"]
    lacking = f"SELECT o.id FROM orders o LEFT JOIN {table} ON about = o.id WHERE about IS NULL"
    assert await reasons(env, "Orders without one.", lacking, "SELECT id FROM orders") == ["wrong_on_twin"]


async def test_a_trigger_that_keeps_another_table_in_step_watches_each_column(env):
    move = """UPDATE orders SET total = total - OLD.qty WHERE id = OLD.of_order;
        UPDATE orders SET total = total + NEW.qty WHERE id = NEW.of_order"""
    form = f"CREATE TRIGGER t AFTER UPDATE {{}} ON items BEGIN {move}; END"
    form = on_rows("AFTER UPDATE {}", "items", move) if env.settings.engine == "postgres" else form
    sqls = map(form.format, ("OF qty, of_order", "OF qty", "OF of_order", ""))
    assert await reasons(env, "Keep the totals in step.", *sqls) == ["wrong_on_twin"] * 2 + ["passed"]
