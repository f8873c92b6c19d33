"""Rules that go by constants are tried at the answer's constants too."""

import pytest
from support.helpers import ENGINES
from support.orders import guard, on_rows, reasons, shop_environment, tells_them_apart

ON_POSTGRES = pytest.mark.parametrize("env", ["postgres"], indirect=True)


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param) as opened:
        yield opened


@pytest.mark.parametrize("event", ["INSERT", "UPDATE"])
@pytest.mark.parametrize("wrong", ["= -1", "BETWEEN -5 AND -1"])
async def test_a_guard_refuses_every_negative_number(env, event, wrong):
    form = guard(env, "no_debt", event, "items", "NEW.qty {}")
    assert await tells_them_apart(env, "Refuse a negative qty.", form, "< 0", wrong, "<= -1")


async def test_a_guard_takes_no_further_text(env):
    form = guard(env, "known", "INSERT", "orders", "NEW.state NOT IN ({})")
    ways = "'open', 'paid', 'void'", "'open', 'paid', 'void', 'lost'", "'void', 'paid', 'open'"
    assert await tells_them_apart(env, "A new order is open, paid or void.", form, *ways)


async def test_a_guard_may_also_refuse_another_spelling(env):
    form = guard(env, "known", "INSERT", "buyers", "NEW.name IN ({})")
    assert await reasons(env, "Nobody is grey.", form.format("'grey'"), form.format("'grey', 'gray'")) == ["passed"]


@ON_POSTGRES
@pytest.mark.parametrize(
    ("table", "right", "wrong", "same"),
    [
        ("items", "qty >= 0", "qty <> -1", "qty > -1"),
        ("items", "qty BETWEEN 1 AND 100", "qty BETWEEN 1 AND 9 OR qty IN (99, 100)", "qty > 0 AND qty < 101"),
        ("orders", "total > 0", "total > 0 AND total <> 777", "total >= 0.01"),
        ("orders", "state IN ('open', 'paid', 'void')", "state ~ 'open|paid|void'", "state ~ '^(open|paid|void)$'"),
    ],
)
async def test_a_check_holds_between_and_past_its_constants(env, table, right, wrong, same):
    assert await tells_them_apart(env, "Check it.", f"ALTER TABLE {table} ADD CHECK ({{}})", right, wrong, same)


@pytest.mark.parametrize("wrong", ["IN (1, 5)", "NOT IN (-1, 0, 6, 30000)"])
async def test_a_new_column_takes_the_whole_range_and_no_more(env, wrong):
    form = "CREATE TABLE reviews (id integer PRIMARY KEY, stars integer NOT NULL CHECK (stars {}))"
    ways = "BETWEEN 1 AND 5", wrong, "IN (1, 2, 3, 4, 5)"
    assert await tells_them_apart(env, "Reviews, whose stars must be 1 to 5.", form, *ways)


@ON_POSTGRES
async def test_a_function_knows_every_negative_number(env):
    form = "CREATE FUNCTION is_debt(n integer) RETURNS boolean LANGUAGE sql AS $$ SELECT {} $$"
    assert await tells_them_apart(env, "Make is_debt.", form, "n < 0", "n = -1", "sign(n) = -1")


@ON_POSTGRES
@pytest.mark.parametrize(
    ("base", "right", "wrong", "same"),
    [
        ("numeric", "VALUE BETWEEN 0 AND 100", "VALUE > 0 AND VALUE <= 100", "VALUE <= 100) CHECK (0 <= VALUE"),
        ("integer NOT NULL DEFAULT 1", "VALUE > 0", "true", "VALUE >= 1"),
        ("text", "VALUE IN ('a', 'b')", "VALUE IN ('a', 'b', 'c')", "VALUE = 'b' OR VALUE = 'a'"),
        ("varchar(9)", "VALUE ~ '^[0-9]{5}$'", "VALUE ~ '^[0-9]{5}'", "VALUE ~ '^\\d{5}$'"),
    ],
)
async def test_a_domain_is_judged_by_the_values_that_it_takes(env, base, right, wrong, same):
    form = f"CREATE DOMAIN my_kind AS {base} CHECK ({{}})"
    assert await tells_them_apart(env, "Make the domain my_kind.", form, right, wrong, same)


@ON_POSTGRES
async def test_a_new_sequence_is_not_used_up(env):
    form, ways = "CREATE SEQUENCE bill_no START 1000; {}", ("", "SELECT setval('bill_no', 9000000)", "SELECT 1")
    assert await tells_them_apart(env, "Make bill_no, from 1000.", form, *ways)


@ON_POSTGRES
@pytest.mark.parametrize(
    ("words", "right", "wrong", "same"),
    [
        ("", "", "MAXVALUE 1001", "AS integer MINVALUE 1000 CACHE 5 OWNED BY buyers.id"),
        (", owned by the buyers' id", "OWNED BY buyers.id", "", "OWNED BY public.buyers.id"),
        (
            ", going round at 2000",
            "MINVALUE 1000 MAXVALUE 2000 CYCLE",
            "MAXVALUE 2000 CYCLE",
            "CYCLE MAXVALUE 2000 MINVALUE 1000",
        ),
    ],
)
async def test_a_sequence_has_the_settings_that_matter(env, words, right, wrong, same):
    form = "CREATE SEQUENCE bill_no START 1000 {}"
    assert await tells_them_apart(env, f"Make bill_no, from 1000{words}.", form, right, wrong, same)


@ON_POSTGRES
async def test_a_domain_of_days_keeps_its_bound(env):
    form, ways = (
        "CREATE DOMAIN my_day AS date CHECK (VALUE >= {})",
        ("'1990-01-01'", "'1980-01-01'", "DATE '1990-01-01'"),
    )
    assert await tells_them_apart(env, "Make the domain my_day.", form, *ways)


@ON_POSTGRES
async def test_two_domains_each_have_their_own_check(env):
    form = "CREATE DOMAIN my_stars AS integer CHECK (VALUE {}); CREATE DOMAIN my_turns AS integer CHECK (VALUE {})"
    sqls = form.format("> 0", "< 4"), form.format("< 4", "> 0"), form.format(">= 1", "<= 3")
    assert await reasons(env, "Make the domains my_stars and my_turns.", *sqls) == ["wrong_on_twin", "passed"]


async def test_what_may_not_be_negative_may_be_zero(env):
    form = "ALTER TABLE items ADD fee integer CHECK (fee {})"
    assert await tells_them_apart(env, "Add fee, which must not be negative.", form, ">= 0", "> 0", "> -1")


@pytest.mark.parametrize(("words", "right", "wrong"), [("more than", ">", ">="), ("at least", ">=", ">")])
async def test_a_new_column_meets_the_one_that_it_is_held_against(env, words, right, wrong):
    form, same = "ALTER TABLE orders ADD cost numeric(8, 2) CHECK ({})", f"total {right.replace('>', '<')} cost"
    ways = f"cost {right} total", f"cost {wrong} total", same
    assert await tells_them_apart(env, f"Add cost, which must be {words} the total.", form, *ways)


A_CODE, A_SKU = "length({0}) = 3 AND {0} = upper({0})", "{0} LIKE 'SKU-%' AND length({0}) = 10"


@pytest.mark.parametrize("right", [A_CODE, A_SKU])
@pytest.mark.parametrize(
    "form",
    [
        "ALTER TABLE items ADD code text CHECK ({})",
        "CREATE TABLE parts (id integer PRIMARY KEY, code text NOT NULL CHECK ({}))",
    ],
)
async def test_a_check_on_the_form_of_a_text_takes_some(env, form, right):
    ways = right, "upper({0}) IS NULL OR {0} = 'EUR'", f"({right}) AND {{0}} <> ''"
    assert await tells_them_apart(env, "It must have that form.", form, *(way.format("code") for way in ways))


@ON_POSTGRES
@pytest.mark.parametrize(
    ("base", "right", "wrong", "same"),
    [
        ("text", A_CODE.format("VALUE"), "VALUE IS NULL", "VALUE ~ '^[A-Z]{3}$'"),
        ("text", "trim(VALUE) <> ''", "VALUE <> ''", "length(trim(VALUE)) > 0"),
        ("numeric", "VALUE = round(VALUE, 2)", "true", "VALUE = trunc(VALUE, 2)"),
    ],
)
async def test_a_domain_goes_by_the_form_of_its_values(env, base, right, wrong, same):
    form = f"CREATE DOMAIN my_kind AS {base} CHECK ({{}})"
    assert await tells_them_apart(env, "Make the domain my_kind, never blank.", form, right, wrong, same)


@ON_POSTGRES
@pytest.mark.parametrize(("right", "same"), [("LIKE '%@%'", r"~ '^\w+@\w+\.\w+$'"), ("LIKE 'http%'", "~ '^https?://'")])
async def test_a_new_column_may_be_held_to_a_narrower_form(env, right, same):
    sqls = (f"ALTER TABLE buyers ADD contact text CHECK (contact {test})" for test in (right, same))
    assert await reasons(env, "Add contact, which must be an address.", *sqls) == ["passed"]


@ON_POSTGRES
@pytest.mark.parametrize(
    ("right", "wrong", "same"),
    [
        (
            "text CHECK (VALUE ~ '^[0-9]{5}$')",
            "varchar(4) CHECK (VALUE ~ '^[0-9]+$')",
            "varchar(5) CHECK (VALUE ~ '^\\d{5}$')",
        ),
        (
            "integer CHECK (VALUE BETWEEN 0 AND 9)",
            "text CHECK (VALUE ~ '^[0-9]$')",
            "smallint CHECK (VALUE BETWEEN 0 AND 9)",
        ),
        (
            "numeric DEFAULT 0 CHECK (VALUE >= 0)",
            "numeric CHECK (VALUE >= 0)",
            "numeric DEFAULT 0.00 CHECK (VALUE >= 0)",
        ),
    ],
)
async def test_a_domain_may_rest_on_any_type_that_will_do(env, right, wrong, same):
    assert await tells_them_apart(env, "Make the domain my_kind.", "CREATE DOMAIN my_kind AS {}", right, wrong, same)


@ON_POSTGRES
async def test_domains_do_not_swap_their_plain_names(env):
    form = "CREATE DOMAIN {} AS integer CHECK (VALUE <= 100); CREATE DOMAIN {} AS integer CHECK (VALUE {})".format
    sqls = form("share", "rating", "<= 5"), form("rating", "share", "<= 5"), form("share", "rating", "< 6")
    request = "Make two domains: share, up to 100, and rating, up to 5."
    assert await reasons(env, request, *sqls) == [
        "wrong_on_twin",
        "passed",
    ]


@ON_POSTGRES
async def test_a_number_that_the_column_rounds_is_not_one_that_it_takes(env):
    form = "ALTER TABLE items ADD warmth {} AND warmth <= 45)"
    ways = "numeric CHECK (warmth >= 30", "numeric(3, 1) CHECK (warmth >= 29.9", "numeric(3, 1) CHECK (warmth >= 30"
    assert await tells_them_apart(env, "Add warmth with one decimal. It must be from 30 to 45.", form, *ways)


@ON_POSTGRES
async def test_a_pattern_is_not_a_text_to_be_taken(env):
    ways = "LIKE '%er %'", "LIKE '%'", "~ '^[a-zA-Z0-9 ]*er [a-zA-Z0-9 ]*$'"
    assert await tells_them_apart(env, "A name must look valid.", "ALTER TABLE buyers ADD CHECK (name {})", *ways)


@ON_POSTGRES
@pytest.mark.parametrize(
    ("right", "same"),
    [
        ("VALUE LIKE 'https://%' AND VALUE LIKE '%.pdf'", "VALUE LIKE 'https://%.pdf'"),
        ("length(VALUE) BETWEEN 15 AND 34 AND VALUE ~ '^[A-Z]{2}[0-9]{2}'", r"VALUE ~ '^[A-Z]{2}\d\d.{11,30}$'"),
        ("left(VALUE, 3) = 'doc' AND right(VALUE, 4) = '.pdf'", "VALUE LIKE 'doc%.pdf'"),
        ("length(VALUE) >= 12 AND VALUE ~ '[0-9]' AND VALUE ~ '[A-Z]'", r"VALUE ~ '^(?=.*\d)(?=.*[A-Z]).{12,}$'"),
        ("VALUE ~ '^(?=.*[0-9])(?=.*[A-Z]).{8,}$'", r"length(VALUE) > 7 AND VALUE ~ '\d' AND VALUE ~ '[A-Z]'"),
    ],
)
@pytest.mark.parametrize(
    "form", ["CREATE DOMAIN my_kind AS text CHECK ({})", "ALTER TABLE buyers ADD value text CHECK ({})"]
)
async def test_a_rule_of_several_parts_meets_a_text_that_has_them_all(env, form, right, same):
    assert await tells_them_apart(env, "Make my_kind, with a check.", form, right, "VALUE || '' IS NULL", same)


@ON_POSTGRES
async def test_a_domain_that_takes_no_sample_cannot_tell(env):
    form = "CREATE DOMAIN my_kind AS text CHECK ({})"
    sqls = form.format("md5(VALUE) < '00001'"), form.format("VALUE IS NULL")
    assert await reasons(env, "Make the domain my_kind.", *sqls) == ["cannot_tell"]


@ON_POSTGRES
@pytest.mark.parametrize(
    ("words", "right", "wrong", "same"),
    [
        ("whole numbers over 0", "integer", "numeric", "bigint"),
        ("money over 0", "numeric(6, 2)", "numeric(3, 2)", "numeric(10, 2)"),
        ("numeric(6, 2) over 0", "numeric(6, 2)", "numeric(10, 2)", "decimal(6, 2)"),
    ],
)
async def test_a_domain_has_the_room_that_is_asked_for(env, words, right, wrong, same):
    form = "CREATE DOMAIN my_kind AS {} CHECK (VALUE > 0 AND VALUE <> 50)"
    assert await tells_them_apart(env, f"Make the domain my_kind, of {words}, but 50.", form, right, wrong, same)


@ON_POSTGRES
async def test_a_new_column_may_be_held_to_an_array_of_texts(env):
    form = "ALTER TABLE buyers ADD tier text CHECK (tier {})"
    ways = "IN ('gold', 'tin')", "IN ('gold')", "= ANY ('{gold,tin}')"
    assert await tells_them_apart(env, "Add tier, which may only be gold or tin.", form, *ways)


@pytest.mark.parametrize(("words", "reason"), [("Add fee, by default 0.", "passed"), ("Add a required fee.", "wrong")])
async def test_a_new_column_refuses_null_only_if_that_is_asked(env, words, reason):
    sqls = (f"ALTER TABLE items ADD fee integer {rule} DEFAULT 0" for rule in ("NOT NULL", ""))
    assert (await reasons(env, words, *sqls))[0].startswith(reason)


@ON_POSTGRES
@pytest.mark.parametrize(("words", "reason"), [(", with SQLSTATE 23514", "wrong_on_twin"), ("", "passed")])
async def test_an_errors_code_counts_if_it_is_asked_for(env, words, reason):
    form = on_rows("BEFORE UPDATE", "items", "IF NEW.qty < 0 THEN RAISE EXCEPTION 'no' {}; END IF")
    sqls = map(form.format, ("USING ERRCODE = '23514'", "", "USING ERRCODE = 'check_violation'"))
    found = await reasons(env, f"Refuse a negative qty{words}.", *sqls)
    assert (found[0], found[-1]) == (reason, "passed")
