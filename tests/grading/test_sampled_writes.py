"""Each trigger, rule and routine that a task asks for is tried, or the task says that it cannot be."""

import asyncio
from datetime import UTC, datetime

import pytest
from support.helpers import ENGINES, play, submit, task
from support.orders import acting, guard, on_rows, reasons, shop_environment, tells_them_apart


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param) as opened:
        yield opened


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


async def test_semantic_pays_nothing_either_for_a_new_column_whose_trigger_no_sample_meets(env, tmp_path):
    added = "ALTER TABLE orders ADD note text; UPDATE orders SET note = state;"
    rare = guard(env, "rare", "INSERT", "orders", "(SELECT count(*) FROM orders WHERE buyer = NEW.buyer) >= 5000")
    async with shop_environment(tmp_path, env.settings.engine, grader="semantic") as lenient:
        assert await reasons(lenient, "Add note, and guard.", added + rare, added) == ["cannot_tell"]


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
    tests = has_digits(name, 5), has_digits(name, 0), has_digits(name, 4), f"({has_digits(name, 5)})"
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


async def test_a_trigger_that_keeps_another_table_in_step_watches_each_column(env):
    move = """UPDATE orders SET total = total - OLD.qty WHERE id = OLD.of_order;
        UPDATE orders SET total = total + NEW.qty WHERE id = NEW.of_order"""
    form = f"CREATE TRIGGER t AFTER UPDATE {{}} ON items BEGIN {move}; END"
    form = on_rows("AFTER UPDATE {}", "items", move) if env.settings.engine == "postgres" else form
    sqls = map(form.format, ("OF qty, of_order", "OF qty", "OF of_order", ""))
    assert await reasons(env, "Keep the totals in step.", *sqls) == ["wrong_on_twin"] * 2 + ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_no_routine_may_be_a_stub_beside_one_that_writes(env):
    form = """CREATE TABLE wishes (who int, what int);
        CREATE FUNCTION wishes_of(w int) RETURNS bigint LANGUAGE sql AS $$ SELECT {} $$;
        CREATE PROCEDURE forget(w int) LANGUAGE sql AS $$ DELETE FROM wishes WHERE {} $$;
        CREATE PROCEDURE wish(w int, t int) LANGUAGE sql AS $$ INSERT INTO wishes VALUES (w, t) $$"""
    count = "count(*) FROM wishes WHERE who = w"
    parts = (count, "who = w"), ("0", "who = w"), (count, "false"), (count, "w = who")
    found = await reasons(env, "Add wishes.", *(form.format(*each) for each in parts))
    assert found == ["wrong_on_twin"] * 2 + ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_counter_is_called_twice(env):
    form = "CREATE SEQUENCE s START 1000; CREATE FUNCTION next_one() RETURNS bigint LANGUAGE sql AS $$ SELECT {} $$"
    sqls = map(form.format, ("nextval('s')", "1000", "NEXTVAL('s')"))
    assert await reasons(env, "Number them from 1000.", *sqls) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("made", "right", "wrong"),
    [
        (
            "CREATE TABLE reviews (id serial PRIMARY KEY, buyer integer REFERENCES buyers, stars integer)",
            "SELECT avg(stars) FROM reviews WHERE buyer = who",
            "SELECT max(stars) FROM reviews WHERE buyer = who",
        ),
        (
            "ALTER TABLE orders ADD rebate numeric DEFAULT 0",
            "SELECT sum(total - rebate) FROM orders WHERE buyer = who",
            "SELECT sum(total) FROM orders WHERE buyer = who",
        ),
    ],
)
async def test_a_function_is_called_once_the_blank_table_or_column_that_it_reads_has_values(env, made, right, wrong):
    form = made + "; CREATE FUNCTION figure(who integer) RETURNS numeric LANGUAGE sql AS $$ {} $$"
    sqls = map(form.format, (right, wrong, "SELECT NULL::numeric", f"SELECT ({right})"))
    assert await reasons(env, "Make it, and a function of it.", *sqls) == ["wrong_on_twin", "wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_a_trigger_that_complains_and_keeps_the_row_refuses_nothing(env):
    form = "CREATE TRIGGER t {} UPDATE ON items WHEN NEW.qty < 0 BEGIN SELECT RAISE({}, 'no'); END"
    ways = ("BEFORE", "ABORT"), ("AFTER", "FAIL"), ("BEFORE", "FAIL")
    found = await reasons(env, "Refuse a negative qty.", *(form.format(*way) for way in ways))
    assert found == ["wrong_state", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_time_of_the_last_change_moves_on_though_it_has_no_default(env):
    ways = "now()", "coalesce(OLD.changed, now())", "current_timestamp"
    sqls = (on_rows("BEFORE UPDATE", "orders", f"NEW.changed = {way}") for way in ways)
    found = await reasons(env, "Stamp each update.", *(f"ALTER TABLE orders ADD changed timestamp; {s}" for s in sqls))
    assert found == ["wrong_on_twin", "passed"]


async def test_a_column_called_hours_asks_for_no_exact_time(env):
    form = "ALTER TABLE items ADD hours integer; ALTER TABLE items ADD seen timestamp; UPDATE items SET seen = {}"
    sqls = map(form.format, ("CURRENT_TIMESTAMP", "CURRENT_DATE"))
    assert await reasons(env, "Add hours and seen, and set seen to today.", *sqls) == ["passed"]


@pytest.mark.parametrize(
    ("table", "right", "low", "high", "same"),
    [
        (
            "orders",
            *(f"NEW.total > OLD.total * {n}" for n in (1.2, 1.1, 1.5)),
            "NEW.total - OLD.total > OLD.total / 5.0",
        ),
        ("orders", *(f"NEW.total < OLD.total * {n}" for n in (0.5, 0.45, 0.6)), "NEW.total * 2 < OLD.total"),
        ("items", *(f"NEW.pieces - OLD.pieces > {n}" for n in (50, 49, 60)), "NEW.pieces >= OLD.pieces + 51"),
    ],
)
async def test_a_rule_on_the_size_of_a_change_is_tried_on_both_sides(env, table, right, low, high, same):
    sqls = (guard(env, "steady", "UPDATE", table, test) for test in (right, low, high, same))
    assert await reasons(env, "Refuse a large change.", *sqls) == ["wrong_on_twin", "wrong_on_twin", "passed"]


@pytest.mark.parametrize("scope", ["state = 'open'", "state = 'open' AND placed >= '2026-01-01'"])
async def test_a_partial_key_is_tried_among_the_rows_that_it_covers(env, scope):
    form = f"CREATE UNIQUE INDEX one ON orders ({{}}) WHERE {scope}"
    right, *wrong, same = map(
        form.format, ("buyer, placed, total", "buyer, total", "placed, total", "total, placed, buyer")
    )
    found = await reasons(env, "One such order only.", right, *wrong, right.partition("WHERE")[0], same)
    assert found == ["wrong_on_twin"] * 3 + ["passed"]


async def test_a_trigger_for_a_change_of_state_does_not_act_twice(env):
    def restocking(test):
        work = "UPDATE items SET pieces = pieces + qty WHERE of_order = NEW.id"
        return acting(env, "AFTER UPDATE OF state", "orders", test, work)

    tests = (f"NEW.state = 'void'{more}" for more in (" AND OLD.state <> 'void'", "", " AND OLD.state <> NEW.state"))
    assert await reasons(env, "Restock once.", *map(restocking, tests)) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_bound_on_a_formula_of_arguments_is_found(env):
    form = """CREATE FUNCTION band(qty numeric, total numeric) RETURNS text LANGUAGE sql
        AS $$ SELECT CASE WHEN greatest(3 * qty, total / 4) >= {} THEN 'high' ELSE 'low' END $$"""
    sqls = map(form.format, ("22.5", "22", "23", "45 / 2.0"))
    assert await reasons(env, "Make band.", *sqls) == ["wrong_on_twin", "wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_routine_is_asked_for_all_that_a_row_has(env):
    form = """CREATE PROCEDURE take(a integer, n numeric) LANGUAGE plpgsql AS $$ BEGIN
        IF (SELECT total FROM orders WHERE id = a) {} THEN RAISE EXCEPTION 'too much'; END IF;
        UPDATE orders SET total = total - n WHERE id = a; END $$"""
    assert await reasons(env, "Make take.", *map(form.format, ("< n", "<= n", "- n < 0"))) == [
        "wrong_on_twin",
        "passed",
    ]


async def test_a_guard_on_deletes_is_tried_at_its_bound(env):
    sqls = (guard(env, "keep", "DELETE", "items", f"OLD.pieces {test}") for test in ("> 5", ">= 5", "> 6", ">= 6"))
    assert await reasons(env, "Keep those over 5.", *sqls) == ["wrong_on_twin", "wrong_on_twin", "passed"]


async def test_a_guard_against_duplicates_goes_by_no_further_column(env):
    form = "EXISTS (SELECT 1 FROM orders WHERE buyer = NEW.buyer AND placed = NEW.placed {})"
    sqls = (
        guard(env, "once", "INSERT", "orders", form.format(more)) for more in ("", "AND total = NEW.total", "LIMIT 1")
    )
    assert await reasons(env, "One a day.", *sqls) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize("most", [3, 5, 10])
async def test_a_limit_on_a_count_holds_for_a_group_that_is_already_past_it(env, most):
    count = "(SELECT count(*) FROM orders WHERE buyer = NEW.buyer)"
    tests = f"{count} >= {most}", f"{count} = {most}", f"{count} > {most}", f"{count} > {most - 1}"
    sqls = (guard(env, "limited", "INSERT", "orders", test) for test in tests)
    assert await reasons(env, "No more than that.", *sqls) == ["wrong_on_twin", "wrong_on_twin", "passed"]


def from_now(env, span):
    return f"datetime('now', '{span}')" if env.settings.engine == "sqlite" else f"(now() + interval '{span}')"


@pytest.mark.parametrize(
    ("words", "span", "form"),
    [("a day", "1 day", "{}"), ("12 hrs", "12 hours", "{}"), ("900 seconds", "900 seconds", "'Pay by ' || {}")],
)
async def test_no_span_up_to_a_day_may_be_left_out(env, words, span, form):
    form = f"UPDATE strays SET note = {form}"
    ways = from_now(env, span), from_now(env, "0 days"), from_now(env, f"+{span}")
    assert await tells_them_apart(env, f"Note the time in {words}.", form, *ways)


async def test_a_follow_up_builds_on_times_that_the_clock_gave_a_moment_earlier(env):
    first = f"CREATE TABLE holds AS SELECT id, {from_now(env, '2 hours')} AS until, 0 AS days FROM orders"
    follow_up = {"query": "Add a day.", "sol_sql": "UPDATE holds SET days = days + 1", "category": "Management"}
    asked = task(first, selected_database="shop", category="Management", follow_up=follow_up)
    async with await env.open(asked) as episode:
        await episode.step(submit(f"{first} -- mine"))
        await asyncio.sleep(1)
        await episode.step(submit(follow_up["sol_sql"]))
        assert (await episode.finish()).reward == 1


async def test_a_table_of_defaults_alone_gets_a_row_of_them(env):
    key = "integer" if env.settings.engine == "sqlite" else "serial"
    form = f"CREATE TABLE carts (id {key} PRIMARY KEY, items integer {{}})"
    assert await tells_them_apart(env, "Create carts; items defaults to 0.", form, "DEFAULT 0", "", "DEFAULT (1 - 1)")


async def test_a_guard_that_no_sample_passes_is_broken(env):
    form = guard(env, "sealed", "INSERT", "audit", "{}")
    sqls = form.format("coalesce(NEW.note, '') <> 'x' || NEW.id * 7919"), form.format("1 = 1")
    assert await reasons(env, "Refuse a note without its seal.", *sqls) == ["cannot_tell"]


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_a_guard_for_json_meets_some(env):
    form = guard(env, "is_json", "INSERT", "strays", "{}")
    ways = "NOT json_valid(NEW.note)", "1 = 1", "json_valid(NEW.note) = 0"
    assert await tells_them_apart(env, "Refuse a note that is no JSON.", form, *ways)


async def test_a_trigger_meets_a_row_that_it_has_stamped_before(env):
    setting = "UPDATE orders SET paid_at = CURRENT_TIMESTAMP WHERE id = NEW.id"
    paid = "NEW.state = 'paid' AND OLD.state <> 'paid' {}"
    form = f"ALTER TABLE orders ADD paid_at timestamp; {acting(env, 'AFTER UPDATE OF state', 'orders', paid, setting)}"
    ways = "AND NEW.paid_at IS NULL", "", "AND OLD.paid_at IS NULL"
    assert await tells_them_apart(env, "Set paid_at when an order becomes paid. Never overwrite it.", form, *ways)


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
@pytest.mark.parametrize("wrong", ["", "PRIMARY KEY", "PRIMARY KEY ON CONFLICT IGNORE"])
async def test_a_key_that_settles_a_conflict_meets_one(env, wrong):
    ways = "PRIMARY KEY ON CONFLICT REPLACE", wrong, "NOT NULL PRIMARY KEY ON CONFLICT REPLACE"
    form = "CREATE TABLE settings (k text {}, v integer)"
    assert await tells_them_apart(env, "Create settings with the key k. A known k replaces the old row.", form, *ways)


async def test_a_guard_of_every_update_covers_the_key(env):
    form = (
        guard(env, "fixed", "UPDATE {}", "items", "{}")
        .replace("WHEN {} ", "")
        .replace("IF {} THEN", "")
        .replace("END IF;", "")
    )
    ways = "", "OF of_order, qty, pieces", "OF id, of_order, qty, pieces"
    assert await tells_them_apart(env, "Items are never changed.", form, *ways)
