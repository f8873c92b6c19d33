"""Twins put values into the tables and columns that a task makes and leaves blank."""

import pytest
from support.helpers import ENGINES, environment, play, submit, task
from support.school import school_folder

REVIEWS = """CREATE TABLE reviews (
    id integer PRIMARY KEY, pupil integer REFERENCES pupils (id), stars integer CHECK (stars BETWEEN 1 AND 5))"""
RATED = "SELECT p.id, count(r.id) AS n, avg({}) AS mean FROM pupils p LEFT JOIN {} r ON r.pupil = p.id GROUP BY p.id"
UNRATED = "SELECT id, 0 AS n, CAST(NULL AS numeric) AS mean FROM pupils"
GONE = "ALTER TABLE pupils ADD {} date"
OLDER = "SELECT name FROM pupils WHERE age > 12"
BONUS = "ALTER TABLE marks ADD bonus integer DEFAULT 0"
WITH_BONUS = "CREATE VIEW full_marks AS SELECT id, {} AS points FROM marks"
ANCESTORS = """WITH RECURSIVE up (id, above) AS (
    SELECT id, mentor FROM pupils {} SELECT up.id, p.mentor FROM up JOIN pupils p ON p.id = above)
    SELECT id, count(*) FROM up GROUP BY id"""

LOANS = """CREATE TABLE loans (
    id integer PRIMARY KEY, pupil integer REFERENCES pupils (id), lent date, back date, note text)"""
OF_LOANS = "SELECT p.id, count(l.id) AS n FROM pupils p LEFT JOIN loans l ON l.pupil = p.id AND {} GROUP BY p.id"
NO_LOANS = "SELECT id, 0 AS n FROM pupils"

# Phase 1 and its answer; the follow-up's solution, wrong answers and a right one.
CASES = {
    "a table": (REVIEWS, REVIEWS, RATED.format("stars", "reviews"), [UNRATED], RATED.format("1.0 * stars", "reviews")),
    "a table with other names and rules": (
        REVIEWS,
        "CREATE TABLE ratings (id integer PRIMARY KEY, pupil integer, points integer CHECK (points < 6))",
        RATED.format("stars", "reviews"),
        [UNRATED],
        RATED.format("points", "ratings"),
    ),
    "a table with given rows": (
        *[f"{REVIEWS}; INSERT INTO reviews VALUES (1, 3, 5)"] * 2,
        "SELECT DISTINCT pupil FROM reviews WHERE stars >= 4",
        ["SELECT id FROM pupils WHERE id = 3"],
        "SELECT id FROM pupils WHERE id IN (SELECT pupil FROM reviews WHERE stars > 3)",
    ),
    "a day that has not come": (
        LOANS,
        LOANS,
        OF_LOANS.format("back IS NULL"),
        [NO_LOANS, OF_LOANS.format("1 = 1")],
        OF_LOANS.format("NOT back IS NOT NULL"),
    ),
    "two days that meet": (LOANS, LOANS, OF_LOANS.format("back = lent"), [NO_LOANS], OF_LOANS.format("back <= lent")),
    "a day of the clock": (
        LOANS,
        LOANS,
        OF_LOANS.format("lent = CURRENT_DATE"),
        [NO_LOANS],
        OF_LOANS.format("CURRENT_DATE = lent"),
    ),
    "a word inside a text": (
        LOANS,
        LOANS,
        OF_LOANS.format("note LIKE '%torn%'"),
        [OF_LOANS.format("note LIKE 'torn%'")],
        OF_LOANS.format("lower(note) LIKE '%torn%'"),
    ),
    "an index beside a view": (
        LOANS,
        LOANS,
        f"CREATE INDEX i ON loans (pupil); CREATE VIEW v AS {OF_LOANS.format('1 = 1')}",
        [f"CREATE INDEX i ON loans (pupil); CREATE VIEW v AS {NO_LOANS}"],
        f"CREATE INDEX i ON loans (pupil); CREATE VIEW v AS {OF_LOANS.format('2 = 2')}",
    ),
    "a column": (
        GONE.format("gone"),
        GONE.format("quit"),
        f"{OLDER} AND gone IS NULL",
        [OLDER],
        f"{OLDER} AND quit IS NULL",
    ),
    "a flag stays one": (
        *["ALTER TABLE pupils ADD barred integer DEFAULT 0"] * 2,
        f"{OLDER} AND barred = 0",
        [OLDER],
        f"{OLDER} AND barred <> 1",
    ),
    "a counter is no flag": (
        BONUS,
        BONUS,
        "SELECT sum(bonus) FROM marks",
        ["SELECT count(*) FROM marks WHERE bonus > 0"],
        "SELECT sum(m.bonus) FROM marks m",
    ),
    "the values that the request gives": (
        *["ALTER TABLE marks ADD vote integer DEFAULT 0"] * 2,
        "SELECT sum(vote) FROM marks",
        ["SELECT count(*) FROM marks WHERE vote = 1"],
        "SELECT count(*) FILTER (WHERE vote = 1) - count(*) FILTER (WHERE vote = -1) FROM marks",
    ),
    "nobody is their own ancestor": (
        *["ALTER TABLE pupils ADD mentor integer REFERENCES pupils (id)"] * 2,
        ANCESTORS.format("UNION"),
        ["SELECT id, 1 FROM pupils"],
        ANCESTORS.format("UNION ALL"),
    ),
    "a view of a column": (
        BONUS,
        BONUS,
        WITH_BONUS.format("score + bonus"),
        [WITH_BONUS.format("score"), WITH_BONUS.format("score - bonus")],
        WITH_BONUS.format("bonus + score"),
    ),
    "a column that the follow-up fills starts blank": (
        BONUS,
        BONUS,
        "UPDATE marks SET bonus = 5 WHERE score < 50",
        ["UPDATE marks SET bonus = 5 WHERE score < 51"],
        "UPDATE marks SET bonus = CASE WHEN score < 50 THEN 5 ELSE 0 END",
    ),
}


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    folder = school_folder(tmp_path_factory.mktemp("filling"))
    async with environment(folder, engine=request.param, grader="strict", patience=9) as opened:
        yield opened


@pytest.mark.parametrize("name", CASES)
async def test_a_follow_up_must_read_what_phase_one_made(env, name):
    first, accepted, solution, wrong, right = CASES[name]
    category = "Query" if solution.startswith("SELECT") else "Management"
    request = "Add it. A vote (1 for up, -1 for down) is a number." if "vote" in first else "Add it."
    follow_up = {"query": "And now?", "sol_sql": solution, "category": category}
    played = task(first, selected_database="school", category="Management", follow_up=follow_up, amb_user_query=request)
    record = await play(env, played, *map(submit, [accepted, *wrong, right]))
    assert [each.reason for each in record.phases[1].submissions] == ["wrong_on_twin"] * len(wrong) + ["passed"]


@pytest.mark.parametrize(
    ("made", "right", "stub"),
    [
        (REVIEWS, f"CREATE VIEW rated AS {RATED.format('stars', 'reviews')}", f"CREATE VIEW rated AS {UNRATED}"),
        (BONUS, WITH_BONUS.format("score + bonus"), WITH_BONUS.format("score")),
    ],
    ids=["a table", "a column"],
)
async def test_a_view_must_read_what_is_made_with_it(env, made, right, stub):
    played = task(f"{made}; {right}", selected_database="school", category="Management")
    record = await play(env, played, submit(f"{made}; {stub}"), submit(f"{made};\n{right} -- the same"))
    assert [each.reason for each in record.phases[0].submissions] == ["wrong_on_twin", "passed"]
