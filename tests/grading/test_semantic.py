from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import ENGINES, environment, execute, play, submit, task

from bird_interact.audits.tasks import Auditor
from bird_interact.core.results import Result
from bird_interact.core.task import Conditions
from bird_interact.grading.compare.comparison import Expectation

HUNDREDTHS = st.integers(-(10**9), 10**9)
CELLS = (
    st.none() | st.text(max_size=3) | HUNDREDTHS.map(lambda n: Decimal(n).scaleb(-2)) | st.lists(HUNDREDTHS, max_size=2)
)
ROWS = st.lists(st.tuples(CELLS, st.sampled_from("ab")), min_size=1, max_size=8)


def verdict(answer, solution, **conditions):
    expectation = Expectation.of(Result(("x", "y"), solution), Conditions(**conditions))
    return expectation.mismatch(Result(("other", "names"), answer))


def retyped(cell, random):
    if isinstance(cell, list):
        return [retyped(item, random) for item in cell]
    if isinstance(cell, Decimal | int):
        return random.choice([float(cell), Decimal(cell) * Decimal("1.000"), int(cell) if cell == int(cell) else cell])
    return cell


@given(ROWS, st.randoms())
def test_shuffled_rows_aliases_and_number_types_never_change_a_verdict(rows, random):
    same = [(retyped(cell, random), letter) for cell, letter in rows]
    assert verdict(same, rows, order=True) is None
    assert verdict(random.sample(same, len(same)), rows) is None
    assert verdict(random.sample(same[1:], len(same) - 1), rows) is not None


@given(ROWS, CELLS, st.booleans(), st.randoms())
def test_a_changed_added_or_lost_row_always_does(rows, cell, order, random):
    index = random.randrange(len(rows))
    before, row, after = rows[:index], rows[index], rows[index + 1 :]
    wrong = [before + after, [*rows, row], [*rows, (cell, "a")]] + [[*before, (cell, row[1]), *after]] * (
        cell != row[0]
    )
    assert all(verdict(answer, rows, order=order) for answer in wrong)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=5), st.data())
def test_ties_admit_exactly_what_some_tie_break_would_return(table, data):
    from itertools import permutations

    offset, limit, order = data.draw(st.integers(0, 2)), data.draw(st.integers(1, 3)), data.draw(st.booleans())
    window, shape = slice(offset, offset + limit), tuple if order else sorted

    def shown(rows):
        return [(value,) for _, value in sorted(rows, key=lambda row: row[0])][window]

    ranked = Result(("v", "r"), [(value, key) for key, value in sorted(table, key=lambda row: row[0])])
    expectation = Expectation.of(Result(("v",), shown(table)), Conditions(order=order), ranked, offset)
    answer = data.draw(st.lists(st.tuples(st.integers(0, 2)), min_size=len(shown(table)), max_size=len(shown(table))))
    possible = any(shape(shown(rows)) == shape(answer) for rows in permutations(table))
    assert (expectation.mismatch(Result(("v",), answer)) is None) == possible


@pytest.fixture(scope="module", params=ENGINES)
async def env(request):
    async with environment(engine=request.param, grader="semantic") as opened:
        yield opened


async def passes(env, solution, answer, **conditions):
    record = await play(env, task(solution, conditions=conditions), submit(answer))
    assert record.solution_errors == []
    assert record.phases[0].submissions[0].reason != "sql_error", record.phases
    return record.reward == 1


S = "SELECT station_id FROM stations"  # two stations to a district: Campus 5 6, Centre 3 4, Harbour 1 2, Hillside 7 8


@pytest.mark.parametrize(
    ("solution", "answer", "right"),
    [
        (f"{S} ORDER BY district", f"{S} ORDER BY district, station_id DESC", True),
        (f"{S} ORDER BY district DESC", f"{S} ORDER BY district", False),
        (f"{S} ORDER BY district LIMIT 3", "VALUES (6), (5), (4)", True),
        (f"{S} ORDER BY district LIMIT 3", "VALUES (6), (3), (4)", False),
        (f"{S} ORDER BY district LIMIT 3", "VALUES (6), (6), (4)", False),
        (f"{S} ORDER BY district LIMIT 2 OFFSET 1", "VALUES (5), (4)", True),
        (f"{S} ORDER BY district LIMIT 2 OFFSET 1", "VALUES (4), (5)", False),
        (f"{S} ORDER BY NULLIF(district, 'Centre') NULLS FIRST LIMIT 1", "SELECT 4", True),
        ("SELECT * FROM stations ORDER BY 3", "SELECT * FROM stations ORDER BY 3, 1 DESC", True),
        ("SELECT district d, count(*) n FROM stations GROUP BY 1 ORDER BY n LIMIT 1", "SELECT 'Harbour', 2", True),
        ("SELECT district FROM stations GROUP BY 1 ORDER BY count(*) LIMIT 1", "SELECT 'Centre'", True),
        ("SELECT DISTINCT district, length(district) FROM stations ORDER BY 2 LIMIT 1", "SELECT 'Centre', 6", True),
        ("SELECT 1, 'a' UNION ALL SELECT 1, 'b' ORDER BY 1", "VALUES (1, 'b'), (1, 'a')", True),
        ("WITH s AS (SELECT * FROM stations) SELECT station_id FROM s ORDER BY s.district LIMIT 1", "SELECT 6", True),
        ("SELECT station_id FROM (SELECT * FROM stations ORDER BY district LIMIT 1) s", "SELECT 6", True),
        (f"SELECT * FROM ({S} ORDER BY docks) s", f"{S} ORDER BY docks DESC", False),
        (
            f"CREATE TEMP TABLE s AS SELECT * FROM stations; {S.replace('stations', 's')} ORDER BY district LIMIT 1",
            "SELECT 6",
            True,
        ),
    ],
)
async def test_ties(env, solution, answer, right):
    assert await passes(env, solution, answer, order=True) == right


@pytest.mark.parametrize(
    ("solution", "answer", "decimal", "right"),
    [
        ("SELECT cost FROM repairs", "SELECT round(cost) FROM repairs", -1, True),
        ("SELECT cost FROM repairs", "SELECT round(cost + 0.1) FROM repairs", -1, False),
        ("SELECT round(cost, 1) FROM repairs", "SELECT cost FROM repairs", 2, False),
        ("SELECT round(cost, 2) FROM repairs", "SELECT round(cost, 1) FROM repairs", 2, False),
        ("SELECT round(1.26, 1)", "SELECT 1.3", -1, True),
        ("SELECT round(1.26, 1)", "SELECT 1.26", 1, True),
        ("SELECT 1.2341", "SELECT 1.2344", 3, True),
        ("SELECT 1.234", "SELECT 1.231", 3, False),
        ("SELECT 'a', 1.24, 1.2341", "SELECT 'a', 1.21, 1.2342", [1, 4], False),
        ("SELECT 'a', 1.24, 1.2341", "SELECT 'a', 1.21, 1.2341", [1, 4], True),
        ("SELECT coalesce(round(avg(cost), 0), 0) FROM repairs", "SELECT avg(cost) FROM repairs", -1, True),
        ("WITH r AS (SELECT round(cost) c FROM repairs) SELECT c FROM r", "SELECT cost FROM repairs", -1, True),
        ("SELECT * FROM (SELECT round(cost) AS cost FROM repairs) r", "SELECT cost FROM repairs", -1, True),
        ("SELECT round(1.26) UNION ALL SELECT round(2.26)", "VALUES (1.26), (2.26)", -1, True),
        ("SELECT sum(round(cost)) FROM repairs", "SELECT sum(cost) FROM repairs", -1, False),
        ("SELECT round(km) k, count(*) FROM rides GROUP BY k", "SELECT km, count(*) FROM rides GROUP BY km", -1, False),
        ("SELECT round(km), count(*) FROM rides GROUP BY 1", "SELECT km, count(*) FROM rides GROUP BY km", -1, False),
        ("SELECT DISTINCT round(km) FROM rides", "SELECT DISTINCT km FROM rides", -1, False),
        ("SELECT k FROM (SELECT round(km) k FROM rides) r WHERE k > 5", "SELECT km FROM rides WHERE km > 5", -1, False),
        ("SELECT 2.675", "SELECT CAST(2.675 AS double precision)", -1, True),
        ("SELECT 1, 2 WHERE 1 = 0", "SELECT 1 WHERE 1 = 0", -1, False),
        ("SELECT 'a'", "SELECT 'a '", -1, False),
    ],
)
async def test_values_and_rounding(env, solution, answer, decimal, right):
    assert await passes(env, solution, answer, decimal=decimal) == right


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("solution", "answer", "right"),
    [
        ("SELECT ARRAY[[1.004, 2]]", "SELECT ARRAY[[1, 2]]::float8[]", True),
        ("SELECT ARRAY[1, 2]", "SELECT ARRAY[2, 1]", False),
        ("SELECT json_build_object('a', round(1.26, 1))", "SELECT '{\"a\": 1.261}'::jsonb", True),
        ("SELECT ARRAY['a'::char(3)]", "SELECT ARRAY['a']", True),
        ("SELECT true", "SELECT 1", False),
        ("SELECT 'NaN'::float8, 1e40", "SELECT 'NaN'::numeric, 1e40::float8", True),
        ("SELECT '2024-03-01 08:00+00'::timestamptz", "SELECT '2024-03-01 08:00'::timestamp", True),
        ("SELECT '2024-03-01'::date", "SELECT '2024-03-01 00:00:01'::timestamp", False),
        ("SELECT 1", "CREATE TEMP SEQUENCE once; SELECT round(nextval('once'))", True),
        (f"{S} ORDER BY district FETCH FIRST ROW ONLY", "SELECT 6", True),
    ],
)
async def test_postgres_types(solution, answer, right):
    async with environment(engine="postgres", grader="semantic") as env:
        assert await passes(env, solution, answer) == right


async def test_the_diff_is_for_the_record_and_never_for_the_agent(env):
    record = await play(env, task("VALUES ('secret'), ('b')"), submit("VALUES ('b'), ('b')"))
    assert record.phases[0].submissions[0].detail == "expected 2 rows, got 2\n- ('secret')\n+ ('b')"
    assert record.tool_calls[0].output.startswith("That is not what I wanted.\n\n[")


@pytest.mark.parametrize(
    ("solution", "answer", "right"),
    [
        ("SELECT 0.26", "SELECT round(0.26)", False),
        ("SELECT 0.04", "SELECT round(0.04, 1)", False),
        ("SELECT 26.4", "SELECT round(26.4, 1 - 10)", False),
        ("SELECT 26.4", "SELECT round(round(26.4, -9), 2)", False),
        ("SELECT round(1234.5, -2)", "SELECT 1234.5", False),
        ("VALUES (0.04), (7.26)", "SELECT round(0.04, 1) UNION ALL SELECT round(7.26, 1)", True),
    ],
)
async def test_a_round_that_destroys_the_value_counts(env, solution, answer, right):
    assert await passes(env, solution, answer) == right


BY_DISTRICT = "SELECT district, count(*) AS n, min(station_id) AS station_id FROM stations GROUP BY district"


@pytest.mark.parametrize(
    ("order", "answer", "right"),
    [
        ("n * 1.0 / count(*)", "SELECT 'Harbour', 2, 1", True),
        ("-n, length(district)", "SELECT 'Centre', 2, 3", True),
        ("(n), length(district)", "SELECT 'Harbour', 2, 1", False),
        ('"n" * length(district)', "SELECT 'Centre', 2, 3", True),
        ('"n" * length(district)', "SELECT 'Harbour', 2, 1", False),
        ("n + count(station_id)", "SELECT 'Harbour', 2, 1", True),  # the table's column, not the alias
    ],
)
async def test_ties_under_an_order_that_computes_with_an_alias(order, answer, right):
    async with environment(engine="sqlite", grader="semantic") as env:
        assert await passes(env, f"{BY_DISTRICT} ORDER BY {order} LIMIT 1", answer, order=True) == right


TOP = "SELECT district FROM stations GROUP BY district ORDER BY count(*) DESC LIMIT 1"
NEIGHBOUR = f"{S} t WHERE t.district = s.district ORDER BY t.district LIMIT 1"


@pytest.mark.parametrize(
    ("solution", "answer", "right"),
    [
        (f"{S} WHERE district = ({TOP})", "VALUES (5), (6)", True),
        (f"{S} WHERE district = ({TOP})", "VALUES (7), (8)", True),
        (f"{S} WHERE district = ({TOP})", "VALUES (5), (8)", False),
        (f"WITH top AS ({TOP}) {S} JOIN top USING (district)", "VALUES (7), (8)", True),
        (f"SELECT ({NEIGHBOUR}) FROM stations s WHERE station_id = 1", "SELECT 2", True),
        (f"SELECT ({NEIGHBOUR}) FROM stations s WHERE station_id = 1", "SELECT 3", False),
    ],
)
async def test_ties_at_an_inner_limit(env, solution, answer, right):
    assert await passes(env, solution, answer) == right


@pytest.mark.parametrize(("inner", "is_open"), [(TOP, True), (TOP.replace("DESC", "DESC, district"), False)])
async def test_the_audit_names_ties_at_an_inner_limit(env, inner, is_open):
    audit = await Auditor(env, task(f"{S} WHERE district = ({inner})")).audit()
    assert any(finding.check == "open_ties" for finding in audit.findings) == is_open


@pytest.mark.postgres
async def test_a_real_equals_itself_widened():
    async with environment(engine="postgres", grader="semantic") as env:
        for real in ("2.675::real", "1234567.9::real", "'NaN'::real", "3.4028235e38::real"):
            for wide in (f"{real}::float8", f"{real}::float8::numeric"):
                assert await passes(env, f"SELECT {real}", f"SELECT {wide}")
                assert await passes(env, f"SELECT ARRAY[{wide}]", f"SELECT ARRAY[{real}]", decimal=9)
        assert await passes(env, "SELECT 2.675::real", "SELECT 2.675")
        assert await passes(env, "SELECT 1234567.875::float8", "SELECT 1234567.875")
        assert not await passes(env, "SELECT 2.675::real", "SELECT 2.674::real::float8")


async def test_different_invalid_bytes_differ():
    first, second = "SELECT CAST(x'4dfc' AS text)", "SELECT CAST(x'4df6' AS text)"
    async with environment(engine="sqlite", grader="semantic") as env:
        assert await passes(env, first, first)
        record = await play(env, task(first), execute(second), submit(second))
    assert record.reward == 0
    assert "M\ufffd" in record.tool_calls[0].output
    assert record.model_dump_json()


@pytest.mark.parametrize(
    "source", ["def testcase(*_): pass", "test_case = 1", "async def test_case(*_): pass", "def test_case(*_): yield"]
)
async def test_a_test_case_that_never_runs_is_broken(env, source):
    record = await play(env, task(category="Management", test_cases=[source]), submit("SELECT 1"))
    assert (record.reward, [error.kind for error in record.solution_errors]) == (0, ["test_case"])
