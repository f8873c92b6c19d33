"""A task may look for faults that no real row has, or repair them. Twins then have those faults, and no others."""

import pytest
from support.helpers import ENGINES
from support.orders import reasons, shop_environment


def clinic():
    patients = ", ".join(
        f"({id}, 'Name {id}', 'p{id}@care.org', '555-01{id:02}', '19{50 + id}-03-{1 + id % 28:02}', {1 + id % 5})"
        for id in range(1, 41)
    )
    stays = ", ".join(
        f"({id}, {1 + id % 40}, '{['open', 'done', 'done'][id % 3]}', '2024-02-{1 + id % 17:02}',"
        f" '2024-02-{2 + id % 17 + id % 5:02}', {1 + id % 9}, {40 + id * 3}, {(1 + id % 9) * (40 + id * 3)})"
        for id in range(1, 91)
    )
    return f"""CREATE TABLE patients (id integer PRIMARY KEY, name text NOT NULL, email text, phone text, born date,
            rating integer);
        INSERT INTO patients VALUES {patients};
        CREATE TABLE stays (id integer PRIMARY KEY, patient_id integer, state text, came date, went date,
            nights integer, rate integer CHECK (rate > 0), bill integer);
        INSERT INTO stays VALUES {stays};"""


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("clinic"), request.param, clinic()) as opened:
        yield opened


FAULTS = [
    ("with a missing email", "patients", "email IS NULL", "coalesce(email, '') = ''"),
    ("with a blank phone", "patients", "phone IS NULL OR phone = ''", "coalesce(trim(phone), '') = ''"),
    ("without either contact", "patients", "email IS NULL AND phone IS NULL", "coalesce(email, phone) IS NULL"),
    ("with negative nights", "stays", "nights < 0", "nights <= -1"),
    ("rated outside 1 to 5", "patients", "rating NOT BETWEEN 1 AND 5", "rating < 1 OR rating > 5"),
    ("that ended before they began", "stays", "went < came", "NOT came <= went"),
    ("whose bill does not match", "stays", "bill <> nights * rate", "bill - rate * nights <> 0"),
    ("with an invalid email", "patients", "email NOT LIKE '%@%'", "replace(email, '@', '') = email"),
    ("with stray spaces", "patients", "name <> trim(name)", "name LIKE ' %' OR name LIKE '% '"),
    (
        "of a patient who does not exist",
        "stays",
        "patient_id NOT IN (SELECT id FROM patients)",
        "NOT EXISTS (SELECT 1 FROM patients p WHERE p.id = patient_id)",
    ),
    (
        "with a duplicate email",
        "patients",
        "email IN (SELECT email FROM patients GROUP BY email HAVING count(*) > 1)",
        "EXISTS (SELECT 1 FROM patients p WHERE p.email = patients.email AND p.id <> patients.id)",
    ),
]


@pytest.mark.parametrize(("words", "table", "condition", "same"), FAULTS)
async def test_a_search_for_a_fault_is_told_from_no_answer(env, words, table, condition, same):
    sqls = (f"SELECT id FROM {table} WHERE {each}" for each in (condition, "1 = 0", same))
    assert await reasons(env, f"List the {table} {words}.", *sqls) == ["wrong_on_twin", "passed"]


@pytest.mark.parametrize(("words", "table", "condition", "same"), FAULTS)
async def test_a_count_of_a_fault_may_not_be_left_out_beside_other_work(env, words, table, condition, same):
    form = f"SELECT count(*), sum(CASE WHEN {{}} THEN 1 ELSE 0 END) FROM {table}"
    sqls = form.format(condition), f"SELECT count(*), 0 FROM {table}", form.format(same)
    assert await reasons(env, f"Count all {table}, and those {words}.", *sqls) == ["wrong_on_twin", "passed"]


async def test_the_other_conditions_of_a_search_are_tried_on_faulty_rows(env):
    rest = "AND state = 'done' AND bill > 500", "AND bill > 500", "AND state = 'done' AND bill BETWEEN 501 AND 9000"
    sqls = [f"SELECT id FROM stays WHERE went < came {each}" for each in rest]
    found = await reasons(env, "Done stays over 500 that ended before they began.", *sqls, sqls[0])
    assert found == ["wrong_on_twin", "wrong_on_twin", "passed"]


@pytest.mark.parametrize("beside", ["", "UPDATE stays SET state = 'done' WHERE id = 3;"])
async def test_each_step_of_a_repair_counts(env, beside):
    forms = "lower(trim(email))", "lower(email)", "trim(email)", "trim(lower(email))"
    sqls = (f"{beside} UPDATE patients SET email = {each}" for each in forms)
    found = await reasons(env, "Trim the emails and make them lower case.", *sqls)
    assert found == ["wrong_on_twin", "wrong_on_twin", "passed"]


async def test_duplicates_are_told_by_all_their_columns(env):
    form = "DELETE FROM patients WHERE id NOT IN (SELECT {}(id) FROM patients GROUP BY {})"
    ways = ("min", "name, born"), ("min", "name"), ("max", "name, born"), ("min", "born, name")
    request = "Delete duplicate patients, by name and birthday. Keep the first."
    assert await reasons(env, request, *(form.format(*way) for way in ways)) == ["wrong_on_twin"] * 2 + ["passed"]


async def test_a_precaution_counts_only_if_it_is_asked_for(env):
    sqls = "SELECT avg(coalesce(nights, 0)) FROM stays", "SELECT avg(nights) FROM stays"
    assert await reasons(env, "The mean, with missing nights as none.", *sqls) == ["wrong_on_twin"]
    for request in ("Mean nights.", "Mean nights, without rounding.", "The mean nights. My report is missing that."):
        assert await reasons(env, request, *sqls) == ["passed"]
    sqls = (f"SELECT id FROM patients WHERE {each}" for each in ("rating = 1 OR rating IS NULL", "rating = 1"))
    assert await reasons(env, "Patients without a rating above 1.", *sqls) == ["passed"]


@pytest.mark.parametrize(
    ("request_", "solution", "slip"),
    [
        (
            "How many have no email, and how many no phone?  Count the missing.",
            "SELECT count(*) - count(email), count(*) - count(phone) FROM patients",
            "SELECT count(*) - count(email), count(*) - count(email) FROM patients",
        ),
        (
            "How many rows are surplus, as duplicates by email?",
            "SELECT count(*) - count(DISTINCT email) FROM patients",
            "SELECT count(*) FROM (SELECT 1 AS one FROM patients GROUP BY email HAVING count(*) > 1) t",
        ),
        (
            "How many unknown patients do orphaned stays have?",
            "SELECT count(DISTINCT patient_id) FROM stays WHERE patient_id NOT IN (SELECT id FROM patients)",
            "SELECT count(DISTINCT 1) FROM stays WHERE patient_id NOT IN (SELECT id FROM patients)",
        ),
        (
            "Stays with a missing state, over 700, or that ended before they began.",
            "SELECT id FROM stays WHERE state IS NULL OR bill > 700 OR went < came",
            "SELECT id FROM stays WHERE state IS NULL OR bill > 700",
        ),
        (
            "Emails that several patients use, ignoring case.",
            "SELECT lower(email) FROM patients GROUP BY 1 HAVING count(*) > 1",
            "SELECT lower(email) FROM patients GROUP BY email HAVING count(*) > 1",
        ),
        (
            "Whose phone is blank: empty or only spaces?",
            "SELECT id FROM patients WHERE trim(phone) = ''",
            "SELECT id FROM patients WHERE phone = ''",
        ),
    ],
)
async def test_faults_differ_enough_to_tell_one_count_from_another(env, request_, solution, slip):
    assert await reasons(env, request_, solution, slip, f"{solution} ") == ["wrong_on_twin", "passed"]


async def test_what_the_schema_rules_out_is_no_fault_to_look_for(env):
    sqls = "SELECT id FROM stays WHERE rate < 0", "SELECT id FROM stays WHERE 1 = 0"
    assert await reasons(env, "Negative rates.", *sqls) == ["cannot_tell"]


async def test_a_bound_on_a_stored_total_is_tried_though_its_parts_settle_it(env):
    ways = "bill > 500", "bill BETWEEN 501 AND 9000", "bill >= 500", "nights * rate > 500"
    sqls = (f"SELECT id FROM stays WHERE {each}" for each in ways)
    assert await reasons(env, "Bills over 500.", *sqls) == ["wrong_on_twin", "wrong_on_twin", "passed"]


async def test_no_reference_goes_missing_where_the_request_asks_for_rows_without_a_partner(env):
    ways = (
        "id NOT IN (SELECT patient_id FROM stays JOIN patients p ON p.id = patient_id WHERE nights > 7)",
        "id NOT IN (SELECT patient_id FROM stays WHERE nights > 7)",
    )
    sqls = (f"SELECT id FROM patients WHERE {each}" for each in ways)
    assert await reasons(env, "Patients who have no stay of over 7 nights.", *sqls) == ["passed"]


async def test_a_cap_above_all_of_a_small_set_is_tried(env):
    sqls = (f"UPDATE stays SET nights = {each}" for each in ("10 WHERE nights > 10", "10 WHERE nights > 11", "nights"))
    found = await reasons(env, "Cap the nights at 10.", *sqls, "UPDATE stays SET nights = 10 WHERE nights >= 10")
    assert found == ["wrong_on_twin", "wrong_on_twin", "passed"]
