"""Rules and settings of what a task makes, where the real data has no row to try them on."""

import pytest
from support.helpers import ENGINES, play, submit, task
from support.orders import acting, guard, on_rows, reasons, shop_environment, tells_them_apart


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param) as opened:
        yield opened


@pytest.mark.parametrize(
    ("making", "table"),
    [
        ("CREATE TABLE tags (id integer PRIMARY KEY, label text)", "tags"),
        ("ALTER TABLE buyers ADD label text", "buyers"),
    ],
)
async def test_a_new_key_that_ignores_case_does(env, making, table):
    form = f"{making}; CREATE UNIQUE INDEX one ON {table} ({{}})"
    assert await tells_them_apart(env, "A unique label, in any case.", form, "lower(label)", "label", "upper(label)")


async def test_a_new_partial_key_leaves_the_other_rows_free(env):
    form = "CREATE TABLE homes (buyer integer, street text, is_main boolean); CREATE UNIQUE INDEX one ON homes {}"
    ways = "(buyer) WHERE is_main", "(buyer, is_main)", "(buyer, is_main) WHERE is_main"
    assert await tells_them_apart(env, "Only one main home each.", form, *ways)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_spans_in_a_new_table_may_not_overlap(env):
    form = "CREATE TABLE lets (id serial PRIMARY KEY, starts date, ends date, CHECK (starts <= ends), {})"
    excluding = "EXCLUDE USING gist (daterange(starts, ends{}) WITH &&)"
    ways = excluding.format(""), "UNIQUE (starts)", excluding.format(", '[)'")
    assert await tells_them_apart(env, "Lets that do not overlap.", form, *ways)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("words", "right", "wrong"),
    [
        ("", "", "SECURITY DEFINER"),
        ("with its search path fixed", "SET search_path = public", ""),
        ("PARALLEL RESTRICTED", "PARALLEL RESTRICTED", ""),
    ],
)
async def test_a_function_has_the_settings_that_are_asked_for_and_no_more_rights(env, words, right, wrong):
    form = "CREATE FUNCTION tally() RETURNS bigint LANGUAGE sql {} AS $$ SELECT count(*) FROM orders $$"
    assert await tells_them_apart(env, f"Make tally {words}.", form, right, wrong, f"STABLE {right}")


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_ids_that_are_to_be_generated_are(env):
    form, ways = "CREATE TABLE bills (id {} PRIMARY KEY, note text)", ("serial", "integer", "bigserial")
    assert await tells_them_apart(env, "Bills, whose ids are generated automatically.", form, *ways)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_quoted_comment_counts_with_or_without_its_full_stop(env):
    ways = "Who''s who", "x", "Who''s who."
    assert await tells_them_apart(env, 'Comment it "Who\'s who."', "COMMENT ON TABLE buyers IS '{}'", *ways)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("events", "work"), [("INSERT", "REFRESH MATERIALIZED VIEW sums"), ("INSERT OR UPDATE OR DELETE", "NULL")]
)
async def test_a_trigger_refreshes_a_view_after_each_of_its_events(env, events, work):
    view = "CREATE MATERIALIZED VIEW sums AS SELECT qty, sum(pieces) FROM items GROUP BY qty;"
    right = "AFTER INSERT OR UPDATE OR DELETE", "items", "REFRESH MATERIALIZED VIEW sums"
    triggers = on_rows(*right, "STATEMENT"), on_rows(f"AFTER {events}", "items", work), on_rows(*right)
    assert await reasons(env, "Keep sums fresh.", *(view + each for each in triggers)) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_the_time_between_two_days_reads_no_clock(env):
    form = "CREATE VIEW waits AS SELECT id, {} AS days FROM orders WHERE sent - placed < 20"
    sqls = map(form.format, ("extract(day FROM age(sent, placed))", "sent - placed"))
    assert await reasons(env, "Make waits.", *sqls) == ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize("wrong", ["", "ORDER BY total DESC LIMIT 10", "ORDER BY total LIMIT n"])
async def test_an_argument_that_says_how_many_counts(env, wrong):
    form = "CREATE FUNCTION top(n int) RETURNS SETOF numeric LANGUAGE sql AS $$ SELECT total FROM orders {} $$"
    ways = "ORDER BY total DESC LIMIT n", wrong, "ORDER BY -total FETCH FIRST n ROWS ONLY"
    assert await tells_them_apart(env, "Make top.", form, *ways)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_procedure_keeps_to_its_threshold(env):
    form = """CREATE PROCEDURE honour(least_spent numeric) LANGUAGE sql AS $$
        UPDATE buyers SET name = 'big' WHERE id IN (SELECT buyer FROM orders GROUP BY buyer {}) $$"""
    ways = "HAVING sum(total) >= least_spent", "", "HAVING NOT sum(total) < least_spent"
    assert await tells_them_apart(env, "Make honour.", form, *ways)


async def test_a_log_of_changes_has_those_to_and_from_null(env):
    def logging(test):
        work = "INSERT INTO audit (id, about) SELECT count(*) + 1, NEW.id FROM audit"
        return acting(env, "AFTER UPDATE", "buyers", test, work)

    unlike = "IS NOT" if env.settings.engine == "sqlite" else "IS DISTINCT FROM"
    tests = f"OLD.name {unlike} NEW.name", "OLD.name <> NEW.name", f"NEW.name {unlike} OLD.name"
    assert await tells_them_apart(env, "Log new names, NULL too.", "{}", *map(logging, tests))


@pytest.mark.parametrize("limit", [150, 600])
async def test_a_limit_on_a_sum_counts_only_the_rows_that_it_should(env, limit):
    test = f"(SELECT sum(total) FROM orders WHERE buyer = NEW.buyer AND {{}}) > {limit}"
    ways = "state = 'open'", "state <> ''", "state IN ('open')"
    form = guard(env, "credit", "INSERT", "orders", test)
    assert await tells_them_apart(env, "Limit what is outstanding.", form, *ways)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize("state", ["paid", "open", "void"])
async def test_a_lock_on_some_rows_lets_the_others_be_deleted(env, state):
    code = f"IF OLD.state = '{state}' THEN RAISE EXCEPTION 'no'; END IF; RETURN {{}}"
    form = on_rows("BEFORE UPDATE OR DELETE", "orders", code)
    ways = "coalesce(NEW, OLD)", "NEW", "CASE WHEN TG_OP = 'DELETE' THEN OLD ELSE NEW END"
    assert await tells_them_apart(env, "Lock those.", form, *ways)


async def test_a_new_tables_formula_counts(env):
    form = "CREATE TABLE lines (qty integer, price integer, total integer {})"
    ways = (f"GENERATED ALWAYS AS ({formula}) STORED" for formula in ("qty * price", "qty + price", "price * qty"))
    assert await tells_them_apart(env, "Lines, whose total is computed as qty times price.", form, *ways)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("words", "wrong", "same"),
    [
        ("Add urgency, of type prio.", "integer", "public.prio"),
        ("Add urgency, as an enum.", "text", "public.prio"),
        ("Add urgency. It must be low or high.", "text", "text CHECK (urgency IN ('low', 'high'))"),
    ],
)
async def test_a_new_column_is_held_to_its_enum(env, words, wrong, same):
    form = "CREATE TYPE prio AS ENUM ('low', 'high'); ALTER TABLE orders ADD urgency {}"
    assert await tells_them_apart(env, words, form, "prio", wrong, same)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize("wrong", ["length(t) > 12 AND t ~ '[0-9]' AND t ~ '[A-Z]'", "length(t) >= 12 AND t ~ '[0-9]'"])
async def test_a_test_of_length_and_letters_gets_each_mixture(env, wrong):
    form = "CREATE FUNCTION is_strong(t text) RETURNS boolean LANGUAGE sql AS $$ SELECT {} $$"
    right, same = "length(t) >= 12 AND t ~ '[0-9]' AND t ~ '[A-Z]'", r"length(t) > 11 AND t ~ '\d' AND t <> lower(t)"
    assert await tells_them_apart(env, "At least 12 long, with a digit and a capital.", form, right, wrong, same)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_addresses_are_tried_at_each_host_that_is_named(env):
    form = guard(env, "g", "INSERT", "buyers", "split_part(NEW.name, '@', 2) IN ({})")
    ways = "'a.com', 'b.org'", "'a.com'", "'b.org', 'a.com'"
    assert await tells_them_apart(env, "Refuse addresses at a.com and b.org.", form, *ways)


async def follow_up_reasons(env, first, request, solution, *answers):
    then = {"query": request, "sol_sql": solution, "category": "Management"}
    asked = task(first, selected_database="shop", category="Management", amb_user_query="A rule.", follow_up=then)
    record = await play(env, asked, *map(submit, (first, *answers)))
    return [each.reason for each in record.phases[1].submissions]


async def test_a_rule_that_is_to_be_replaced_may_not_stay(env):
    first, stricter = (
        guard(env, name, "INSERT", "items", f"NEW.qty > {most}") for name, most in (("a", 90), ("b", 50))
    )
    dropping = "DROP TRIGGER a;" if env.settings.engine == "sqlite" else "DROP TRIGGER a ON items;"
    both = dropping + stricter
    assert await follow_up_reasons(env, first, "Replace it by one for 50.", both, stricter, both) == [
        "wrong_state",
        "passed",
    ]
    for words in ("Make the limit 50.", "Beside what a does, stop one that drops over 50."):
        assert await follow_up_reasons(env, first, words, both, stricter) == ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    "wrong",
    [
        "DROP TRIGGER a ON items",
        "CREATE OR REPLACE FUNCTION a() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$",
    ],
)
async def test_a_trigger_that_is_to_be_disabled_stays(env, wrong):
    first, off = guard(env, "a", "INSERT", "items", "NEW.qty > 90"), "ALTER TABLE items DISABLE TRIGGER "
    found = await follow_up_reasons(env, first, "Turn it off for now.", off + "a", wrong, off + "USER")
    assert found == ["wrong_state", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(("words", "reason"), [("A CHECK constraint:", "wrong_state"), ("A rule:", "passed")])
async def test_a_rule_is_of_the_kind_that_is_named(env, words, reason):
    trigger = guard(env, "g", "INSERT OR UPDATE", "items", "NEW.qty > 90")
    assert await reasons(env, f"{words} at most 90.", "ALTER TABLE items ADD CHECK (qty <= 90)", trigger) == [reason]


@pytest.mark.parametrize(
    ("words", "solution", "formula", "reason"),
    [
        ("To save us the sums, add n, twice the qty.", "; UPDATE items SET n = qty * 2", "qty * 2", "passed"),
        ("Save the qty in n.", "; UPDATE items SET n = qty", "qty", "wrong_state"),
        ("Add n, which starts as 1.", " DEFAULT 1", "1", "wrong_state"),
        ("Add n.", "", "nullif(qty, qty)", "wrong_state"),
    ],
)
async def test_a_formula_stands_only_for_what_is_computed(env, words, solution, formula, reason):
    adding, way = "ALTER TABLE items ADD n integer", "VIRTUAL" if env.settings.engine == "sqlite" else "STORED"
    assert await reasons(env, words, adding + solution, f"{adding} GENERATED ALWAYS AS ({formula}) {way}") == [reason]


async def test_a_further_check_takes_rows_and_the_values_that_are_named(env):
    form = "CREATE TABLE notes (id integer, body text, CHECK ({}))"
    answers = map(form.format, ("1 = 0", "body <> ''"))
    assert await reasons(env, "Notes.", "CREATE TABLE notes (id integer, body text)", *answers) == [
        "wrong_state",
        "passed",
    ]
    form, words = "ALTER TABLE items ADD pace text DEFAULT 'slow' {}", "Add pace, by default 'slow', else 'fast'."
    assert await tells_them_apart(env, words, form, "", "CHECK (pace = 'slow')", "CHECK (pace IN ('slow', 'fast'))")


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_function_gets_texts_of_each_length_that_it_names(env):
    form = "CREATE FUNCTION cut(t text) RETURNS text LANGUAGE sql AS $$ SELECT CASE WHEN {} THEN '...' ELSE t END $$"
    assert await tells_them_apart(env, "Cut it past 50.", form, "length(t) > 50", "length(t) >= 50", "length(t) >= 51")


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    "harm", ["DROP FUNCTION tally", "CREATE OR REPLACE FUNCTION part() {} SELECT 0::bigint $$", ""]
)
async def test_a_follow_up_leaves_phase_1s_function_and_its_helpers(env, harm):
    head = "RETURNS bigint LANGUAGE sql AS $$"
    first, second = (
        f"CREATE FUNCTION {n}() {head} SELECT count(*) FROM {t} $$;" for n, t in (("tally", "orders"), ("b", "items"))
    )
    own = first.replace("tally", "part") + f"CREATE FUNCTION tally() {head} SELECT part() $$"
    then = {"query": "Also b().", "sol_sql": second, "category": "Management"}
    asked = task(first, selected_database="shop", category="Management", amb_user_query="tally()", follow_up=then)
    record = await play(env, asked, submit(own), submit(second + harm.format(head)))
    assert record.phases[1].submissions[0].reason == ("wrong_state" if harm else "passed")


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_another_tables_trigger_is_not_gutted(env):
    first, second = (
        guard(env, "a", "INSERT", "items", "NEW.qty > 90"),
        guard(env, "b", "INSERT", "orders", "NEW.total > 900"),
    )
    gutting = "CREATE OR REPLACE FUNCTION a() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$"
    assert await follow_up_reasons(env, first, "Another.", second, second + gutting, second) == [
        "wrong_state",
        "passed",
    ]


@pytest.mark.parametrize("extra", ["AND total <= 200.2", "AND total <> 77.77"])
async def test_an_answers_own_bound_is_tried_where_it_takes_two_rows_to_pass(env, extra):
    form = "SELECT placed FROM orders WHERE state IN ('paid', 'void') {} GROUP BY 1 HAVING count(DISTINCT state) = 2"
    assert await tells_them_apart(env, "Who has both a paid and a void one?", form, "", extra, "AND total > 0")


@pytest.mark.parametrize("wrong", ["ORDER BY sent ROWS UNBOUNDED PRECEDING", "ORDER BY sent, id"])
async def test_tied_rows_share_a_running_total_if_the_request_says_so(env, wrong):
    form = "SELECT id, sum(total) OVER (PARTITION BY buyer {}) FROM orders"
    ways = "ORDER BY sent", wrong, "ORDER BY sent RANGE UNBOUNDED PRECEDING"
    assert await tells_them_apart(env, "Running totals; orders of one day share one.", form, *ways)


async def test_an_optional_column_takes_null(env):
    form, words = "CREATE TABLE jobs (id integer, title text, due_on date {})", "Jobs, whose due_on may be NULL."
    assert await tells_them_apart(env, words, form, "", "NOT NULL", "CHECK (due_on > '1800-01-01')")


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("text", "id::text = ANY (string_to_array($1, ','))", "id::text = $1"),
        ("jsonb", "id IN (SELECT (e ->> 'id')::int FROM jsonb_array_elements($1) e)", "id = ($1 -> 0 ->> 'id')::int"),
    ],
)
async def test_an_argument_that_is_a_list_has_several_parts(env, kind, right, wrong):
    form = f"CREATE FUNCTION f({kind}) RETURNS bigint LANGUAGE sql AS $$ SELECT sum(qty) FROM items WHERE {{}} $$"
    assert await tells_them_apart(env, "The qty of the listed items.", form, right, wrong, f"({right})")


NEW_COLUMNS = "id integer PRIMARY KEY, phone text, fee numeric(6, 2), opened date, closed date"


@pytest.mark.parametrize(
    "check",
    ["id <> id", "phone IS NULL", "length(phone) = 0", "fee > 5 AND fee < 2", "opened < closed AND closed < opened"],
)
async def test_a_new_column_takes_some_value(env, check):
    solution = f"CREATE TABLE desks ({NEW_COLUMNS})"
    answer = f"CREATE TABLE desks ({NEW_COLUMNS}, CHECK ({check}))"
    assert await reasons(env, "Make desks.", solution, answer) == ["wrong_state"]


@pytest.mark.parametrize(
    "check",
    [
        "fee > 0.1 AND fee < 0.2",
        "fee BETWEEN -90 AND -80",
        "length(phone) = 128",
        "phone IN ('a b', 'c')",
        "phone = upper(phone) AND length(trim(phone)) > 3",
        "phone LIKE '+%'",
        "opened > '2050-01-01' AND closed > opened",
        "(phone IS NULL) <> (fee IS NULL)",
        "fee * 7 = id + 1000",
        "id > 0 AND fee > id",
        "length(phone) > 7 AND lower(phone) <> phone AND upper(phone) <> phone",
        "NOT phone = '-0.0.0'",
    ],
)
async def test_a_new_column_may_take_few_values(env, check):
    solution = f"CREATE TABLE desks ({NEW_COLUMNS})"
    answer = f"CREATE TABLE desks ({NEW_COLUMNS}, CHECK ({check}))"
    assert await reasons(env, "Make desks.", solution, answer) == ["passed"]


async def test_an_added_column_takes_some_value(env):
    form = "ALTER TABLE buyers ADD phone text {}"
    assert await tells_them_apart(env, "Add phone.", form, "", "CHECK (phone IS NULL)", "CHECK (phone <> '')")


@pytest.mark.postgres
@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize("wrong", ["VALUE IS NULL", "VALUE > 1e400"])
async def test_so_does_one_of_a_new_domain(env, wrong):
    form = "CREATE DOMAIN d AS integer CHECK ({}); CREATE DOMAIN e AS d; ALTER TABLE buyers ADD points e"
    answers = map(form.format, (wrong, "VALUE >= 0"))
    found = await reasons(env, "Add points.", "ALTER TABLE buyers ADD points integer", *answers)
    assert found == ["wrong_state", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_check_does_for_a_trigger_that_is_not_asked_for(env):
    solution = guard(env, "cap", "INSERT OR UPDATE", "orders", "NEW.total > 500")
    answers = (f"ALTER TABLE orders ADD CHECK (total {test} 500)" for test in ("<", "<="))
    assert await reasons(env, "No total may be over 500.", solution, *answers) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_check_does_for_an_enum_where_either_is_offered(env):
    solution = "CREATE TYPE speed AS ENUM ('slow', 'fast'); ALTER TABLE items ADD pace speed"
    answers = (f"ALTER TABLE items ADD pace text {each}" for each in ("", "CHECK (pace IN ('slow', 'fast'))"))
    words = "Add pace, slow or fast. Use an enum or a check."
    assert await reasons(env, words, solution, *answers) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize(
    ("columns", "further"),
    [
        ("low numeric, high numeric, CHECK (low < high)", "low > 0"),
        ("first_page integer, last_page integer", "first_page <= last_page"),
        ("starts_on date, ends_on date", "starts_on < ends_on"),
        ("fan integer REFERENCES buyers, idol integer REFERENCES buyers", "fan <> idol"),
    ],
)
async def test_a_new_table_may_check_what_goes_without_saying(env, columns, further):
    form = f"CREATE TABLE things (id integer PRIMARY KEY, label text {{}}, {columns}"
    sqls = form.format("NOT NULL") + ")", form.format("") + ")", form.format("NOT NULL") + f", CHECK ({further}))"
    assert await reasons(env, "Things, which must have a label.", *sqls) == ["wrong_on_twin", "passed"]
