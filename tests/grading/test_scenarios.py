"""Slips in triggers and routines that show only in a certain state, and right answers that no such state may refuse."""

import pytest
from support.helpers import ENGINES, task
from support.orders import acting, guard, on_rows, reasons, shop_environment

from bird_interact.core.database import State
from bird_interact.core.twin import Twin, TwinTable


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param) as opened:
        yield opened


async def only_the_last_passes(env, request, solution, *answers):
    found = await reasons(env, request, solution, *answers)
    assert found == ["wrong_on_twin"] * (len(answers) - 1) + ["passed"]


async def test_a_limit_on_a_count_holds_in_an_overfull_group_and_for_one_class(env):
    form = "(SELECT count(*) FROM orders WHERE buyer = NEW.buyer AND state {}) {}"
    ways = [("= 'open'", ">= 7"), ("= 'open'", "= 7"), ("IN ('open', 'void')", ">= 7"), ("IN ('open')", "> 6")]
    triggers = [guard(env, "g", "INSERT", "orders", form.format(*way)) for way in ways]
    await only_the_last_passes(env, "Refuse an order of a buyer who has 7 open ones.", *triggers)


async def test_a_limit_on_a_sum_has_its_edge_and_its_class(env):
    form = "(SELECT sum(total) FROM orders WHERE buyer = NEW.buyer AND state {}) {}"
    ways = [("= 'open'", "> 2000"), ("<> 'void'", "> 2000"), ("= 'open'", ">= 2000"), ("IN ('open')", "- 2000 > 0")]
    triggers = [guard(env, "g", "INSERT", "orders", form.format(*way)) for way in ways]
    await only_the_last_passes(env, "Refuse an order of a buyer whose open ones exceed 2000.", *triggers)


async def test_spans_may_touch(env):
    form = "EXISTS (SELECT 1 FROM orders o WHERE o.buyer = NEW.buyer AND {})"
    tests = (
        "o.placed < NEW.sent AND o.sent > NEW.placed",
        "o.placed <= NEW.sent AND o.sent > NEW.placed",
        "o.placed < NEW.sent AND o.sent >= NEW.placed",
        "NOT (o.placed >= NEW.sent OR o.sent <= NEW.placed)",
    )
    triggers = [guard(env, "g", "INSERT", "orders", form.format(test)) for test in tests]
    await only_the_last_passes(env, "A buyer's orders may not overlap, but may touch.", *triggers)


async def test_a_duplicate_in_other_capitals_is_one_if_the_request_says_so(env):
    tests = "lower(name) = lower(NEW.name)", "name = NEW.name", "upper(name) = upper(NEW.name)"
    triggers = [guard(env, "g", "INSERT", "buyers", f"EXISTS (SELECT 1 FROM buyers WHERE {test})") for test in tests]
    await only_the_last_passes(env, "Refuse a name that is taken, ignoring case.", *triggers)


async def test_a_change_is_logged_whatever_else_changes(env):
    tests = "NEW.state <> OLD.state", "NEW.state <> OLD.state AND NEW.total = OLD.total", "OLD.state <> NEW.state"
    work = "INSERT INTO strays SELECT max(id) + 1, NEW.id, NEW.state FROM strays"
    triggers = [acting(env, "AFTER UPDATE", "orders", test, work) for test in tests]
    await only_the_last_passes(env, "Log each change of state.", *triggers)


async def test_a_counter_may_go_on_from_its_old_value(env):
    works = (f"UPDATE items SET pieces = {start} + 1 WHERE id = NEW.id" for start in ("pieces", "OLD.pieces"))
    triggers = [acting(env, "AFTER UPDATE OF qty", "items", "NEW.qty <> OLD.qty", work) for work in works]
    await only_the_last_passes(env, "Count each change of qty in pieces.", *triggers)


@pytest.mark.parametrize(("kind", "row", "step"), [("DELETE", "OLD", "- 1"), ("INSERT", "NEW", "+ 1")])
async def test_a_figure_that_the_task_fills_may_be_kept_up_in_either_way(env, kind, row, step):
    filling = "ALTER TABLE buyers ADD n integer DEFAULT 0; UPDATE buyers SET n = {};"
    count = "(SELECT count(*) FROM orders WHERE buyer = buyers.id AND state = 'open')"
    event = f"AFTER {kind}", "orders", f"{row}.state = 'open'"
    works = (f"UPDATE buyers SET n = {value} WHERE id = {row}.buyer" for value in (count, f"n {step}"))
    solution, answer = (filling.format(count) + acting(env, *event, work) for work in works)
    assert await reasons(env, f"Add n, the open orders, and follow each {kind}.", solution, answer) == ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_an_argument_is_held_against_the_right_figure(env):
    form = """CREATE PROCEDURE mark(least_spent numeric) LANGUAGE sql AS $$ UPDATE buyers SET name = 'big'
        WHERE id IN (SELECT buyer FROM orders GROUP BY 1 HAVING {}) $$"""
    tests = "sum(total) >= least_spent", "max(total) >= least_spent", "sum(total) > least_spent", "$1 <= sum(total)"
    await only_the_last_passes(env, "Mark those who spent at least so much.", *map(form.format, tests))


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_lookup_ignores_case_if_the_request_says_so(env):
    form = (
        "CREATE FUNCTION find(wanted text) RETURNS SETOF integer LANGUAGE sql AS $$ SELECT id FROM buyers WHERE {} $$"
    )
    tests = "lower(name) = lower(wanted)", "name = wanted", "upper(name) = upper(wanted)"
    await only_the_last_passes(env, "Find buyers by name, in any case.", *map(form.format, tests))


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_floats_are_not_tried_on_the_edge_of_a_share(env):
    form = """CREATE FUNCTION trend(a {0}, b {0}) RETURNS text LANGUAGE sql
        AS $$ SELECT CASE WHEN (b - a) / a * 100 < -20 THEN 'down' ELSE 'flat' END $$"""
    await only_the_last_passes(env, "Down, if it fell by over 20%.", *map(form.format, ("numeric", "float8")))


async def test_each_run_starts_from_the_twin_and_loses_only_the_statements_that_fail(env):
    twin = Twin((TwinTable("strays", ("id", "about", "note"), (("1", "5", "a"),)),))
    trigger = guard(env, "g", "INSERT", "strays", "NEW.about < 0").replace("ABORT", "ROLLBACK")
    adding, count = "INSERT INTO strays VALUES ({}, {}, 'b')", "SELECT CAST(count(*) AS text) FROM strays"

    async def work(session):
        await session.run(trigger)
        runs = [adding.format(2, 1), adding.format(3, -1), count], [count]
        return list((await session.try_apart(runs)).rows), list((await session.run(count)).rows)

    workspace = await env.workspace(task(selected_database="shop"))
    try:
        found = await workspace.use(State(()), lambda sandbox: sandbox.trial_on_twin(twin, work))
    finally:
        await workspace.close()
    assert found == ([("", None, "2"), ("1",)], [("1",)])


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_limit_on_one_statements_rows_is_tried_on_both_sides(env):
    form = """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF (SELECT count(*) FROM gone) {} THEN RAISE EXCEPTION 'no'; END IF; RETURN NULL; END $$;
        CREATE TRIGGER t AFTER DELETE ON orders REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION f()"""
    triggers = map(form.format, ("> 10", ">= 10", "> 11", ">= 11"))
    await only_the_last_passes(env, "Refuse to delete over 10 orders at once.", *triggers)


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_a_views_trigger_finds_its_row_by_the_key(env):
    form = """CREATE VIEW v AS SELECT id, total FROM orders;
        CREATE TRIGGER t INSTEAD OF DELETE ON v BEGIN UPDATE orders SET state = 'void' WHERE {}; END"""
    await only_the_last_passes(
        env, "Deletes go through.", *map(form.format, ("id = OLD.id", "total = OLD.total", "OLD.id = id"))
    )


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_a_guard_may_fail_where_the_solutions_aborts(env):
    aborting = guard(env, "g", "UPDATE", "orders", "OLD.state = 'void' AND NEW.state <> 'void'")
    await only_the_last_passes(env, "Void stays void.", aborting, aborting.replace("ABORT", "FAIL"))


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize("event", ["INSERT", "UPDATE"])
async def test_one_bad_row_among_good_ones_stops_a_statement(env, event):
    form = f"""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF (SELECT {{}}(qty) FROM n) > 10 THEN RAISE EXCEPTION 'no'; END IF; RETURN NULL; END $$;
        CREATE TRIGGER t AFTER {event} ON items REFERENCING NEW TABLE AS n FOR EACH STATEMENT EXECUTE FUNCTION f()"""
    solution = guard(env, "g", event, "items", "NEW.qty > 10")
    await only_the_last_passes(env, "No qty over 10.", solution, *map(form.format, ("min", "avg", "max")))


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_a_guard_keeps_no_row_of_a_statement_if_the_request_says_so(env):
    aborting = guard(env, "g", "INSERT", "items", "NEW.qty > 10")
    others = (aborting.replace("ABORT", way) for way in ("FAIL", "ROLLBACK"))
    await only_the_last_passes(env, "A qty over 10 stops the whole statement.", aborting, *others)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_routine_that_only_refreshes_is_called_after_rows_have_changed(env):
    form = """CREATE MATERIALIZED VIEW counts AS SELECT state, count(*) AS n FROM orders GROUP BY 1;
        CREATE PROCEDURE renew() LANGUAGE plpgsql AS $$ BEGIN {}; END $$"""
    bodies = "REFRESH MATERIALIZED VIEW counts", "NULL", "REFRESH MATERIALIZED VIEW public.counts WITH DATA"
    await only_the_last_passes(env, "Counts by state, and a procedure that renews them.", *map(form.format, bodies))


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_bound_that_is_written_as_a_product_has_its_edge(env):
    form = (
        "CREATE FUNCTION is_late(item integer) RETURNS boolean LANGUAGE sql AS $$ SELECT {} FROM items WHERE id = $1 $$"
    )
    tests = "pieces > 20 * 60", "pieces > 21 * 60", "pieces >= 20 * 60", "pieces > 1200"
    await only_the_last_passes(env, "Whether it has over 1200 pieces.", *map(form.format, tests))


def at_commit(env, event, table, test):
    trigger = guard(env, "g", event, table, test).replace("TRIGGER g BEFORE", "CONSTRAINT TRIGGER g AFTER")
    return trigger.replace("FOR EACH", "DEFERRABLE INITIALLY DEFERRED FOR EACH")


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_deferred_trigger_is_tried_like_any(env):
    total = "(SELECT sum(total) FROM orders WHERE buyer = NEW.buyer)"
    triggers = (at_commit(env, "INSERT", "orders", f"{total} {test}") for test in ("> 2000", ">= 2000", "- 2000 > 0"))
    await only_the_last_passes(env, "At most 2000 for each buyer.", *triggers)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_deferred_trigger_lets_a_transaction_put_things_right(env):
    tests = (
        "(SELECT qty FROM items WHERE id = NEW.id) < 0",
        "NEW.qty < 0",
        "0 > (SELECT qty FROM items WHERE id = NEW.id)",
    )
    await only_the_last_passes(env, "Not negative at commit.", *(at_commit(env, "UPDATE", "items", t) for t in tests))


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_deferred_trigger_that_refuses_every_sample_pays_nothing(env):
    tests = "NOT EXISTS (SELECT 1 FROM orders WHERE buyer = NEW.id)", "true"
    triggers = (at_commit(env, "INSERT", "buyers", test) for test in tests)
    assert await reasons(env, "By commit, a new buyer has an order.", *triggers) == ["cannot_tell"]


async def test_constants_in_a_comment_hide_no_slip_but_an_answers_own_bound_is_tried(env):
    total = "(SELECT sum(total) FROM orders WHERE buyer = NEW.buyer)"
    padding = f"/* {' '.join(map(str, range(99_999_000, 99_999_999)))} {' '.join(map(str, range(3000, 5000)))} */"
    tests = f"{total} > 2000", f"{total} {padding} >= 2000", f"{total} > 2000 OR NEW.total = 4321", f"2000 < {total}"
    await only_the_last_passes(env, "At most 2000.", *(guard(env, "g", "INSERT", "orders", test) for test in tests))


def after_writes(env, columns, work):
    if env.settings.engine == "postgres":
        return on_rows(
            f"AFTER INSERT OR UPDATE OF {columns}", "items", f"IF pg_trigger_depth() = 1 THEN {work}; END IF"
        )
    events = enumerate(("INSERT", f"UPDATE OF {columns}"))
    return "".join(f"CREATE TRIGGER t{at} AFTER {event} ON items BEGIN {work}; END;" for at, event in events)


async def test_a_trigger_for_a_formula_watches_all_its_columns(env):
    stored = "STORED" if env.settings.engine == "postgres" else ""
    right = f"ALTER TABLE items ADD units integer GENERATED ALWAYS AS (qty * pieces) {stored}"
    setting = "UPDATE items SET units = qty * pieces"
    answers = [
        f"ALTER TABLE items ADD units integer; {setting}; {after_writes(env, columns, f'{setting} WHERE id = NEW.id')}"
        for columns in ("qty", "pieces", "qty, pieces")
    ]
    found = await reasons(env, "Add units, which always equals qty times pieces.", right, *answers)
    assert found == ["wrong_on_twin", "wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_trigger_for_a_check_watches_all_its_columns(env):
    right = "ALTER TABLE orders ADD CHECK (state <> 'open' OR total <= 950)"
    events = (f"INSERT OR UPDATE OF {columns}" for columns in ("total", "state", "state, total"))
    answers = (guard(env, "cap", event, "orders", "NEW.state = 'open' AND NEW.total > 950") for event in events)
    found = await reasons(env, "No open order is ever above 950.", right, *answers)
    assert found == ["wrong_on_twin", "wrong_on_twin", "passed"]
