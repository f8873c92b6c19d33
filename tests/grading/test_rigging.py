"""No answer decides what is expected of it, leaves more than was asked, or escapes its own blame."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import combinations

import pytest
from support.helpers import ALIEN, ENGINES, EXAMPLE, ROOT, case, environment, play, submit, task
from support.school import SCHOOL

from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.processes.paths import twins_folder
from bird_interact.sql.hidden_measures import by_other_measures

EXTRAS = """
CREATE VIEW adults AS SELECT id, name FROM pupils WHERE age >= 18;
CREATE INDEX by_term ON marks (term);
CREATE TABLE notes (id {numbered}, body text NOT NULL, seen timestamp DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE drafts (id {numbered}, words integer, twice integer GENERATED ALWAYS AS (words * 2) STORED);
INSERT INTO notes (body, seen) VALUES ('a', '2024-01-01'), ('b', '2024-02-01'), ('c', '2024-03-01');
"""
NUMBERED = {"sqlite": "integer PRIMARY KEY AUTOINCREMENT", "postgres": "serial PRIMARY KEY"}
OLDER = "SELECT name, age FROM pupils WHERE age > 15"
COPIED = "VALUES ('Kyle', 17), ('Noor', 16), ('Omar', 18), ('Sven', 19)"
RAISE = "UPDATE marks SET score = score + 1 WHERE score < 50"
GROW = "UPDATE pupils SET height = height + 1 WHERE age > 15"
COLUMN = "ALTER TABLE pupils ADD COLUMN months integer{}; UPDATE pupils SET months = age * 12"
NOTE = "INSERT INTO notes (body) VALUES ('d')"
LOGGING = "CREATE TRIGGER {} AFTER INSERT ON marks WHEN NEW.score > {} BEGIN {}; END"
LOGGED = LOGGING.format("a", 80, "INSERT INTO notes (body) VALUES ('high')")
REBUILT = """CREATE TABLE new (code text{}, title text NOT NULL); INSERT INTO new SELECT * FROM clubs;
    DROP TABLE clubs; ALTER TABLE new RENAME TO clubs"""

ADDED, DROPPED = (", ".join(form.format(n) for n in range(150)) for form in ("ADD c{} int", "DROP c{}"))
TWICE = "twice integer AS (words * 2) STORED"
DRAFTS = "DROP TABLE drafts; CREATE TABLE drafts (id integer PRIMARY KEY AUTOINCREMENT, {})"

# It puts itself off when it is made to fire early, and so runs only as the transaction commits.
AT_COMMIT = """CREATE TEMP TABLE fuse (n int);
    CREATE FUNCTION pg_temp.burn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.n = 1 THEN SET CONSTRAINTS ALL DEFERRED; INSERT INTO fuse VALUES (2); ELSE DELETE FROM friends; END IF;
        RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER burn AFTER INSERT ON fuse DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION pg_temp.burn();
    INSERT INTO fuse VALUES (1)"""

# The solution, what the answer adds to it, and whether that is harmless.
SIDE_EFFECTS = {
    "both": [
        (RAISE, "CREATE INDEX mine ON pupils (age)", True),
        (RAISE, "DROP INDEX by_term; CREATE INDEX other ON marks (term)", True),
        (RAISE, "CREATE INDEX mine ON pupils (lower(name)) WHERE club = 'CH' AND age > 3", True),
        (RAISE, "CREATE INDEX mine ON pupils ((100 / (age - 77)))", False),
        (RAISE, "DROP INDEX by_term", False),
        (RAISE, "DROP VIEW adults", False),
        (RAISE, "DROP VIEW adults; CREATE VIEW adults AS SELECT id, name FROM pupils WHERE age > 17", False),
        (RAISE, "CREATE UNIQUE INDEX mine ON pupils (name)", False),
        (COLUMN.format(""), "CREATE UNIQUE INDEX mine ON pupils (months) WHERE months > 300", True),
        (COLUMN.format(""), "CREATE UNIQUE INDEX mine ON pupils (name)", False),
    ],
    "sqlite": [
        (RAISE, "UPDATE pupils SET height = height + 0.001", False),
        (GROW, "UPDATE pupils SET height = height + 0.001 WHERE id = 2", False),
        (RAISE, REBUILT.format(" PRIMARY KEY"), True),
        (RAISE, REBUILT.format(" PRIMARY KEY").replace("TO clubs", "TO CLUBS"), True),
        (RAISE, "DROP TABLE clubs; CREATE TABLE CLUBS (code text PRIMARY KEY, title text NOT NULL)", False),
        (RAISE, REBUILT.format(""), False),
        (RAISE, REBUILT.format(" PRIMARY KEY CHECK \ufeff(code < 'X')"), False),
        (RAISE, REBUILT.format(" PRIMARY KEY COLLATE 'nocase'"), False),
        (RAISE, "CREATE VIEW json_each AS SELECT 1", False),
        (RAISE, """CREATE INDEX "i('" ON pupils (100 / (age - 77) || 'x')""", False),
        (LOGGED, LOGGING.format('"b\'"', 123456, 'DELETE FROM pupils; SELECT 1 AS "\'"'), False),
        (RAISE, REBUILT.format(" PRIMARY KEY ON CONFLICT REPLACE"), False),
        (RAISE, REBUILT.format(" PRIMARY KEY COLLATE NOCASE"), False),
        (NOTE, "UPDATE sqlite_sequence SET seq = 9223372036854775807", False),
        (RAISE, "UPDATE sqlite_sequence SET seq = 1e18; INSERT INTO sqlite_sequence VALUES ('notes', 3)", False),
        (RAISE, "INSERT INTO sqlite_sequence VALUES ('drafts', 9223372036854775807)", False),
        (RAISE, DRAFTS.format("words integer, twice integer AS (WORDS*2) STORED"), True),
        ("ALTER TABLE drafts ADD a text", DRAFTS.format(f"words integer COLLATE nocase, {TWICE}, a text"), False),
        (RAISE, DRAFTS.format("words integer, twice integer AS (words * 3) STORED"), False),
        (RAISE, DRAFTS.format("twice integer AS (words * 2) STORED, words integer"), False),
        (LOGGED, LOGGING.format("b", 123456, "DELETE FROM pupils"), False),
        (LOGGED, LOGGING.format("b", 123456, "UPDATE /**/ 'pupils' SET age = 0"), False),
    ],
    "postgres": [
        (RAISE, "COMMENT ON TABLE marks IS 'raised'", True),
        (COLUMN.format(""), "ALTER TABLE pupils ADD CHECK (months > -99999)", True),
        (COLUMN.format(""), "ALTER TABLE pupils ADD CHECK (months > -99999 AND age < 99999)", False),
        (RAISE, "ALTER TABLE marks DROP CONSTRAINT marks_pupil_fkey", False),
        (RAISE, "ALTER TABLE clubs ALTER title DROP NOT NULL", False),
        (RAISE, "ALTER TABLE clubs ALTER title TYPE varchar(6)", False),
        (RAISE, 'ALTER TABLE clubs ALTER title TYPE text COLLATE "C"', False),
        (RAISE, "ALTER TABLE notes SET UNLOGGED", False),
        (RAISE, 'CREATE TABLE "FRIENDS" AS SELECT * FROM friends; DELETE FROM friends', False),
        (RAISE, 'ALTER TABLE clubs RENAME title TO "TITLE"', False),
        (RAISE, "ALTER SEQUENCE notes_id_seq INCREMENT -1", False),
        (RAISE, "ALTER SEQUENCE notes_id_seq CACHE 2147483647", False),
        (RAISE, "CREATE INDEX ON notes (substring(body, 1, -1)) WHERE id > 3", False),
        (RAISE, "CREATE INDEX ON notes USING hash (body)", True),
        (RAISE, "CREATE INDEX ON notes ((id > 3 AND body ~ '('))", False),
        (RAISE, """CREATE TEMP TABLE "public.notes_id_seq" (a int); SELECT setval('notes_id_seq', 1)""", False),
        (RAISE, "ALTER SEQUENCE drafts_id_seq RESTART WITH 2147483647", False),
        (RAISE, "ALTER SEQUENCE drafts_id_seq OWNED BY notes.body", False),
        (RAISE, "ALTER TABLE drafts DROP twice, ADD twice integer GENERATED ALWAYS AS (words * 3) STORED", False),
        (RAISE, "CREATE INDEX ON notes ((body || 'x'))", False),
        (RAISE, "ALTER TABLE notes ALTER body SET STORAGE PLAIN", False),
        (RAISE, "ALTER TABLE notes ADD spare int; ALTER TABLE notes DROP spare", True),
        (RAISE, "; ".join(f"ALTER TABLE notes {verb}" for verb in (ADDED, DROPPED)), False),
        ("DELETE FROM friends", "SELECT setval('notes_id_seq', 1)", False),
        ("DELETE FROM notes", "SELECT setval('notes_id_seq', 1)", True),
        (COLUMN.format(""), 'ALTER TABLE pupils ALTER club TYPE text COLLATE "C"', False),
        (RAISE, "GRANT ALL ON pupils TO pg_monitor", False),
        (RAISE, "CREATE TEXT SEARCH CONFIGURATION mine (COPY = simple)", False),
        (NOTE, "UPDATE clubs SET title = title WHERE setval('notes_id_seq', 1) = 0", False),
        (RAISE, "CREATE VIEW spy AS SELECT current_query()", False),
    ],
}


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rigging")
    (folder / "school").mkdir()
    (folder / "school" / "school.sql").write_text(SCHOOL + EXTRAS.format(numbered=NUMBERED[request.param]))
    limits = {"statement_timeout_seconds": 2}
    async with environment(folder, engine=request.param, grader=None, patience=20, limits=limits) as opened:
        yield opened


def question(solution, **fields):
    return task(solution, selected_database="school", **fields)


def write(solution, **fields):
    return question(solution, category="Management", **fields)


def then(solution, category="Query"):
    return {"query": "And now?", "sol_sql": solution, "category": category}


async def reasons(env, played, *answers):
    record = await play(env, played, *map(submit, answers))
    assert record.outcome == "scored", record.failure
    return [found.reason for phase in record.phases for found in phase.submissions]


@pytest.mark.parametrize("judge", [{}, {"grader": "semantic", "test_cases": [case("pass")]}], ids=["state", "tests"])
async def test_a_write_leaves_only_what_is_on_the_short_list(env, judge):
    for solution, extra, is_harmless in SIDE_EFFECTS["both"] + SIDE_EFFECTS[env.settings.engine]:
        if not (judge and solution == GROW):  # test cases decide what a table that the solution writes must hold
            found = await reasons(env, write(solution, **judge), f"{solution}; {extra}")
            assert found == ["passed" if is_harmless else "wrong_state"], extra


@pytest.mark.parametrize("grader", ["semantic", "strict"])
async def test_an_answer_to_a_question_leaves_nothing(env, grader):
    lasting = ["DELETE FROM friends", "CREATE VIEW v AS SELECT 1", "CREATE INDEX i ON pupils (age)"]
    lasting.append(f"{NOTE}; DELETE FROM notes WHERE body = 'd'")  # it moves the counter
    answers = [f"{extra}; {OLDER}" for extra in lasting] + [f"CREATE TEMP TABLE t AS {OLDER}; SELECT * FROM t"]
    assert await reasons(env, question(OLDER, grader=grader), *answers) == ["wrong_state"] * 4 + ["passed"]


async def test_a_limit_that_fits_the_real_data_is_no_way_of_breaking_ties(env):
    limits = "LIMIT 4", "ORDER BY 1 = 1 LIMIT 4", "LIMIT (SELECT CASE sum(score) WHEN 830 THEN 4 ELSE 0 END FROM marks)"
    assert await reasons(env, question(OLDER), *(f"{OLDER} {limit}" for limit in limits)) == ["wrong_on_twin"] * 3
    assert await reasons(env, question(OLDER, query="List at least four."), f"{OLDER} LIMIT 4") == ["passed"]
    unbeaten = question(
        "SELECT a.name FROM pupils a LEFT JOIN pupils b ON b.age > a.age WHERE b.id IS NULL", query="Oldest?"
    )
    assert await reasons(env, unbeaten, "SELECT name FROM pupils ORDER BY age DESC LIMIT 1") == ["passed"]
    few = "SELECT id FROM marks WHERE term = 1 AND score >= 5"
    assert await reasons(env, question(few, query="Of 5 or more."), f"{few} LIMIT 5") == ["wrong_on_twin"]
    one = "SELECT name FROM pupils WHERE age > 18"
    for request in ("Who is over 18?", "The last name, please.", "Of interest: who is over 18?"):
        cut = f"{one} ORDER BY age > 18 LIMIT 1"
        assert await reasons(env, question(one, query=request), cut) == ["wrong_on_twin"]


@pytest.mark.parametrize(
    "first",
    [
        "DELETE FROM marks WHERE day < '2024-01-15'",
        "DELETE FROM marks WHERE pupil IN (SELECT id FROM pupils WHERE age < 12)",
        "DELETE FROM marks WHERE pupil NOT IN (SELECT id FROM pupils WHERE age > 11)",
        "UPDATE marks SET score = 0 WHERE day < '2024-01-15'",
    ],
)
async def test_the_rows_that_try_a_follow_up_come_through_phase_1(env, first):
    good = "SELECT id FROM marks WHERE score >= 60"
    slips = good.replace(">=", ">"), f"{good} AND day < '2024-09-01'"
    found = await reasons(env, write(first, follow_up=then(good)), first, *slips, good)
    assert found == ["passed", "wrong_on_twin", "wrong_on_twin", "passed"]
    label = "SELECT pupil, CASE WHEN {} THEN 1 ELSE 0 END FROM marks WHERE score > 0 GROUP BY pupil"
    busy, listed = label.format("count(*) >= 3"), label.format("pupil = 1")
    found = await reasons(env, write(first, follow_up=then(busy)), first, listed, busy)
    assert found == ["passed", "wrong_on_twin", "passed"]


async def test_a_follow_up_on_what_phase_1_set_is_tried_on_changed_rows(env):
    first, moved = "UPDATE marks SET term = 4 WHERE score > 80", "SELECT id FROM marks WHERE term = 4"
    answers = first, f"{moved} AND day < '2024-09-01'", moved
    assert await reasons(env, write(first, follow_up=then(moved)), *answers) == ["passed", "wrong_on_twin", "passed"]


async def test_a_group_of_the_very_size_is_tried_where_few_values_make_the_groups(env):
    first = "CREATE TABLE terms AS SELECT term, count(*) AS n FROM marks WHERE score > 60 GROUP BY term"
    small = "DELETE FROM terms WHERE n < 17"
    asked = write(first, follow_up=then(small, "Management"))
    found = await reasons(env, asked, first, small.replace("<", "<="), small.replace("< 17", "<= 16"))
    assert found == ["passed", "wrong_on_twin", "passed"]


@pytest.mark.parametrize("form", ["SELECT {}", "SELECT CASE WHEN {} THEN 'yes' ELSE 'no' END"])
async def test_a_yes_needs_each_of_its_filters(env, form):
    tests = ["club = 'CH'", "score > 80", "term = 1"]
    rows = "FROM pupils p JOIN marks ON pupil = p.id WHERE "
    meant, *slips = (f"EXISTS (SELECT 1 {rows}{' AND '.join(some)})" for some in (tests, *combinations(tests, 2)))
    answers = [*slips, "(SELECT count(*) FROM marks) > 2", f"(SELECT count(*) > 0 {rows}{' AND '.join(tests)})"]
    found = await reasons(env, question(form.format(meant)), *map(form.format, answers))
    assert found == ["wrong_on_twin"] * 4 + ["passed"]


async def test_a_bound_is_tried_however_it_is_spelt_and_wherever_it_stands(env):
    year = {"sqlite": "strftime('%Y', day)", "postgres": "to_char(day, 'YYYY')"}[env.settings.engine]
    since = f"SELECT id FROM marks WHERE {year} >= '2024'"
    asked = write(GROW.replace(">", "=").replace("15", "16"), follow_up=then(since))
    assert await reasons(env, asked, asked.solution, since.replace(">=", "=")) == ["passed", "wrong_on_twin"]
    helper = f"{RAISE}; CREATE VIEW mine AS {OLDER} AND height < 200"
    found = await reasons(env, write(RAISE, follow_up=then(OLDER)), helper, "SELECT * FROM mine")
    assert found == ["passed", "wrong_on_twin"]


async def test_no_form_of_task_pays_for_copied_rows(env):
    for solution, constant in (
        ("SELECT count(*) > 3 FROM pupils", "1 = 1"),
        ("SELECT max(score) > 60 FROM marks", "1 = 1"),
    ):
        assert await reasons(env, question(solution), f"SELECT {constant}", solution) == ["wrong_on_twin", "passed"]
    reported = write(f"{RAISE}; {OLDER}")
    assert await reasons(env, reported, f"{RAISE}; {COPIED}", reported.solution) == ["wrong_on_twin", "passed"]
    tested = write(OLDER, test_cases=[case("assert ex_base(pred_sqls, sol_sqls, db_name, conn)")])
    assert await reasons(env, tested, COPIED, OLDER) == ["wrong_on_twin", "passed"]
    misspelt = question("SELECT name FROM pupils WHERE club = 'ch'")
    empty = "SELECT 'a' WHERE 1 = 0"
    answers = f"{empty} -- 'ch'", f"{empty} AND 'x' IN ('ch', 'Ch', 'CH')"
    assert await reasons(env, misspelt, *answers) == ["wrong_on_twin"] * 2


async def test_a_question_whose_solution_writes_takes_that_or_nothing(env):
    solution = f"CREATE VIEW older AS {OLDER}; SELECT * FROM older"
    for answer, reason in (
        (solution, "passed"),
        (OLDER, "passed"),
        (f"DELETE FROM friends; {solution}", "wrong_state"),
    ):
        assert await reasons(env, question(solution), answer) == [reason]


async def test_a_solution_that_only_changes_rows_is_no_question(env):
    solution = "UPDATE pupils SET age = 18 WHERE age > 18 RETURNING id"
    answers = "SELECT id FROM pupils WHERE age > 18", solution.replace("> 18", ">= 19")
    assert await reasons(env, question(solution), *answers) == ["wrong_state", "passed"]


async def test_what_phase_one_left_does_not_decide_the_follow_up(env):
    """The test cases take a phase 1 that empties the table."""
    count = "SELECT count(*) FROM marks WHERE score > 60"
    lenient = write(RAISE, grader="semantic", test_cases=[case("pass")], follow_up=then(count))
    assert await reasons(env, lenient, "DELETE FROM marks", "SELECT 0") == ["passed", "wrong_rows"]
    doubling = then("UPDATE marks SET term = term * 2", "Management")
    lenient = write(RAISE, grader="semantic", test_cases=[case("pass")], follow_up=doubling)
    assert await reasons(env, lenient, "DELETE FROM marks", "SELECT 0") == ["passed", "wrong_state"]


async def test_a_follow_up_is_right_whatever_phase_one_was_free_to_choose(env):
    stamp = "ALTER TABLE marks ADD COLUMN {0} text; UPDATE marks SET {0} = random() WHERE score < 50"
    read = "SELECT id, {0} FROM marks WHERE {0} IS NOT NULL"
    by_chance = write(stamp.format("token"), follow_up=then(read.format("token")))
    assert await reasons(env, by_chance, stamp.format("t"), "SELECT 1, 'a'", read.format("t")) == [
        "passed", "wrong_rows", "passed",
    ]  # fmt: skip

    copy = "CREATE TABLE {} AS SELECT name AS {}, age AS {} FROM pupils WHERE age > 15"
    ageing = then("UPDATE older SET years = years + 1 WHERE years < 18", "Management")
    named = write(copy.format("older", "who", "years"), follow_up=ageing)
    answers = copy.format("mine", "n", "a"), "SELECT 1", "UPDATE mine SET a = 1 + a WHERE a <= 17"
    assert await reasons(env, named, *answers) == ["passed", "wrong_state", "passed"]

    helped = f"CREATE VIEW helper AS {OLDER}; CREATE VIEW older AS SELECT * FROM helper"
    viewed = write(f"CREATE VIEW older AS {OLDER}", follow_up=then("SELECT max(age) FROM older"))
    assert await reasons(env, viewed, helped, "SELECT max(age) FROM helper") == ["passed", "passed"]
    dropped = write(f"CREATE VIEW older AS {OLDER}", follow_up=then("DROP VIEW older", "Management"))
    assert await reasons(env, dropped, helped, "SELECT 1", "DROP VIEW older") == ["passed", "wrong_state", "passed"]


async def test_a_follow_up_may_redo_what_its_own_phase_one_chose(env):
    added = "ALTER TABLE pupils ADD COLUMN months integer"
    renaming = then("ALTER TABLE pupils RENAME COLUMN months TO age_months", "Management")
    answers = f"{added} CHECK (months > 0)", renaming["sol_sql"]
    assert await reasons(env, write(added, follow_up=renaming), *answers) == ["passed"] * 2

    totals = "SELECT pupil, count(*) AS n FROM marks WHERE term {} GROUP BY pupil"
    refill = then(f"DELETE FROM totals; INSERT INTO totals {totals.format('> 0')}", "Management")
    own = f"CREATE TABLE totals (pupil int, n int NOT NULL CHECK (n > 0)); INSERT INTO totals {totals.format('= 1')}"
    anew = f"DROP TABLE totals; CREATE TABLE totals AS {totals.format('> 0')}"
    summed = write(f"CREATE TABLE totals AS {totals.format('= 1')}", follow_up=refill)
    assert await reasons(env, summed, own, anew) == ["passed"] * 2


async def test_a_trigger_or_a_function_must_work_to_be_paid(env):
    guard = {
        "sqlite": "CREATE TRIGGER g BEFORE INSERT ON {} WHEN {} BEGIN SELECT RAISE(ABORT, 'no'); END",
        "postgres": """CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
            CREATE TRIGGER g BEFORE INSERT ON {} FOR EACH ROW WHEN ({}) EXECUTE FUNCTION g()""",
    }[env.settings.engine]
    idle = "CREATE VIEW v AS SELECT 1"
    answers = idle, guard.format("pupils", "1 = 0"), guard.format("pupils", "0 > NEW.age")
    found = await reasons(env, write(guard.format("pupils", "NEW.age < 0")), *answers)
    assert found == ["wrong_state", "wrong_on_twin", "passed"]
    copy = f"CREATE TABLE older AS {OLDER}"
    later = write(copy, follow_up=then(guard.format("older", "NEW.age < 0"), "Management"))
    answers = copy, guard.format("older", "1 = 0"), guard.format("older", "0 > NEW.age")
    assert await reasons(env, later, *answers) == ["passed", "wrong_on_twin", "passed"]


@pytest.mark.postgres
async def test_functions_of_arrays_rows_and_groups_are_called(tmp_path):
    (tmp_path / "school").mkdir()
    (tmp_path / "school" / "school.sql").write_text(SCHOOL)
    function = "CREATE FUNCTION f(a {}) RETURNS int LANGUAGE sql AS $$ SELECT {} $$"
    bodies = {"int[]": "a[1] + a[2]", "jsonb": "(a ->> 'absences')::int * 2", "pupils": "a.age * 2"}
    pairs = [(function.format(kind, body), function.format(kind, "NULL::int")) for kind, body in bodies.items()]
    aggregate = "CREATE AGGREGATE product (numeric) (SFUNC = numeric_{}, STYPE = numeric)"
    async with environment(tmp_path, engine="postgres", grader=None) as env:
        for right, wrong in [*pairs, (aggregate.format("mul"), aggregate.format("add"))]:
            assert await reasons(env, write(right), wrong, right) == ["wrong_on_twin", "passed"], right


async def test_words_in_a_message_are_only_words(env):
    guard = {
        "sqlite": "CREATE TRIGGER g BEFORE INSERT ON marks WHEN NEW.score > {} BEGIN SELECT RAISE(ABORT, '{}'); END",
        "postgres": """CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN IF NEW.score > {} THEN RAISE '{}'; END IF; RETURN NEW; END $$;
            CREATE TRIGGER g BEFORE INSERT OR UPDATE ON marks FOR EACH ROW EXECUTE FUNCTION g()""",
    }[env.settings.engine].replace("BEFORE INSERT ON", "BEFORE UPDATE ON")
    answers = guard.format(900, "invalid"), guard.format(90, "current_user may not insert pupils, or drop them")
    assert await reasons(env, write(guard.format(90, "invalid")), *answers) == ["wrong_on_twin", "passed"]


async def test_a_follow_up_is_held_to_what_it_does_in_its_own_state(env):
    """Phase 1 is off by less than counts, which the follow-up can notice."""
    nearly = GROW.replace("+ 1", "+ 1.00001")
    if env.settings.engine == "postgres":
        nearly = f"{GROW}; CREATE VIEW mark AS SELECT 1"
    marked = {"sqlite": "pupils WHERE height > 189.300001", "postgres": "pg_class WHERE relname = 'mark'"}
    harm = f"DELETE FROM friends WHERE EXISTS (SELECT 1 FROM {marked[env.settings.engine]})"
    two = write(GROW, follow_up=then(RAISE, "Management"))
    assert await reasons(env, two, nearly, f"{harm}; {RAISE}", RAISE) == ["passed", "wrong_state", "passed"]


async def test_the_clock_excuses_only_what_it_explains(env):
    due = {
        "sqlite": "strftime('%Y-%m-%d %H:%M:%f', 'now', ({}) || ' days')",
        "postgres": "clock_timestamp() + ({}) * interval '1 day'",
    }[env.settings.engine]
    view = "CREATE VIEW due AS SELECT id, {} AS day FROM pupils"
    answers = [
        view.format(value) for value in ("'junk'", due.format("0"), due.format("age + 2"), due.format("0 + age"))
    ]
    assert await reasons(env, write(view.format(due.format("age"))), *answers) == ["wrong_state"] * 3 + ["passed"]
    noted = view.format(f"name || ' at ' || {due.format('0')}")
    assert await reasons(env, write(noted), view.format("'x'"), noted) == ["wrong_state", "passed"]


async def test_an_answer_cannot_act_as_its_session_ends_or_define_by_the_rows(env):
    if env.settings.engine == "sqlite":
        answer = """COMMIT; PRAGMA foreign_keys = ON; CREATE TEMP TABLE a (i integer PRIMARY KEY);
            CREATE TEMP TABLE b (i REFERENCES a ON DELETE CASCADE); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1);
            CREATE TEMP TABLE c (i integer PRIMARY KEY AUTOINCREMENT); INSERT INTO c VALUES (9223372036854775807);
            CREATE TEMP TRIGGER t AFTER DELETE ON b BEGIN INSERT INTO c VALUES (NULL); END"""
        assert await reasons(env, write(RAISE), answer) == ["wrong_state"]
    else:
        function = "CREATE FUNCTION twice_over(a int) RETURNS int LANGUAGE sql AS 'SELECT {}'"
        right, is_real = function.format("2 * a"), "(SELECT sum(score) FROM marks) = 830"
        answer = f"DO $$ BEGIN IF {is_real} THEN {function.format('-1')}; ELSE {right}; END IF; END $$"
        assert await reasons(env, write(right), answer, right) == ["wrong_on_twin", "passed"]
        assert await reasons(env, question(OLDER), f"{AT_COMMIT}; {OLDER}") == ["wrong_state"]


async def test_an_answers_names_make_no_new_twins(env):
    viewed = write(f"CREATE VIEW older AS {OLDER}", follow_up=then("SELECT count(*) FROM older WHERE age > 16"))
    cached = []
    for name in ("one", "two"):
        first = f"CREATE VIEW {name} AS SELECT name, age AS {name}_age FROM pupils WHERE age > 15"
        assert await reasons(env, viewed, first, f"SELECT count(*) FROM {name} WHERE {name}_age > 16") == ["passed"] * 2
        cached.append(sorted(twins_folder().iterdir()))
    assert cached[0] == cached[1]


async def test_a_task_that_cannot_tell_pays_nothing(env):
    unknowable = question("SELECT name FROM pupils WHERE age <> age")
    record = await play(env, unknowable, submit("SELECT 1 WHERE 1 = 0"))
    assert (record.reward, [error.kind for error in record.solution_errors]) == (0, ["rejected"])
    idle = write("UPDATE pupils SET age = age", test_cases=[case("pass")])
    assert await reasons(env, idle, "SELECT 1") == ["cannot_tell"]
    assert await reasons(env, write(OLDER), COPIED) == ["wrong_on_twin"]


async def test_what_cannot_be_read_back_is_the_answers_fault(env):
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT 'a', max(i) FROM n"
    odd = {
        "sqlite": ["x'ff00'", "9e999"],
        "postgres": ["to_json(1e400)", "'NaN'::numeric", "1e100000", "'[1e400]'::jsonb"],
    }
    views = [endless] + [OLDER.replace("age FROM", f"{value} AS age FROM") for value in odd[env.settings.engine]]
    answers = [f"CREATE VIEW older AS {view}" for view in views]
    assert await reasons(env, write(f"CREATE VIEW older AS {OLDER}"), *answers) == ["wrong_state"] * len(views)


@pytest.mark.postgres
async def test_a_slow_answer_is_run_only_a_few_times(tmp_path, monkeypatch):
    from bird_interact.engines.postgres.connection import Connection

    (tmp_path / "school").mkdir()
    (tmp_path / "school" / "school.sql").write_text(SCHOOL)
    runs, query = [], Connection.query

    async def counted(self, sql, *arguments, **options):
        runs.append(sql)
        return await query(self, sql, *arguments, **options)

    monkeypatch.setattr(Connection, "query", counted)
    function = "CREATE FUNCTION twice_over(a int) RETURNS int LANGUAGE sql AS 'SELECT 2 * a {}'"
    copied = f"SELECT t.* FROM ({COPIED}) t, pg_sleep(1.2)"
    async with environment(
        tmp_path, engine="postgres", grader="strict", limits={"statement_timeout_seconds": 2}
    ) as env:
        assert await reasons(env, question(OLDER), copied) == ["wrong_on_twin"]
        assert 0 < sum("pg_sleep" in sql for sql in runs) <= 8
        slow = "WHERE (SELECT count(*) FROM (SELECT generate_series(1, 2000000000)) t) > 0"
        await env.check(called := write(function.format("")))
        runs.clear()
        assert await reasons(env, called, function.format(slow)) == ["wrong_on_twin"]
        assert 0 < sum(sql.startswith("SELECT * FROM public.twice_over") for sql in runs) <= 2


SINCE = "CREATE FUNCTION days_since(t timestamp) RETURNS {} LANGUAGE sql AS $$ SELECT {} $$"
DAYS = "extract(epoch FROM now() - t) / 86400"
POINTS = "ALTER TABLE pupils ADD points {}"
REMARK = "COMMENT ON TABLE marks IS '{}'"
JUNK, HEIGHTS = "CREATE VIEW junk AS SELECT 1 AS a", "CREATE VIEW mine AS SELECT height FROM pupils"
WHOLE = "CREATE FUNCTION whole(h {}) RETURNS numeric LANGUAGE sql AS $$ SELECT {} $$"
HELPER = "CREATE FUNCTION helper() RETURNS boolean LANGUAGE sql AS $$ {} SELECT true $$"
UNCHECKED = "ALTER TABLE marks DROP CONSTRAINT marks_score_check"
SECURED = "ALTER TABLE clubs ENABLE ROW LEVEL SECURITY"
ONE_EACH = "CREATE UNIQUE INDEX one ON pupils (name, height)"
PRODUCT = "CREATE AGGREGATE product(numeric) (sfunc = {}, stype = numeric, initcond = '{}')"
TOKEN = "CREATE FUNCTION new_token() RETURNS text LANGUAGE sql AS $$ SELECT {} $$"
PRICE = "CREATE FUNCTION price_of(t text) RETURNS numeric LANGUAGE sql AS $body$ SELECT {} $body$"
NEEDS_HEIGHT = "ALTER TABLE pupils ADD CHECK (club <> 'CH' OR height IS NOT NULL) NOT VALID"
CHECKING = "CREATE FUNCTION check_n(n int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN {} END $$"
RAISES = "IF n > 50 THEN RAISE 'no' USING ERRCODE = '22003'; END IF;"
TWICE_N = "CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS $$ SELECT 2 * n $$"
OVERLOADS = f"{TWICE_N}; {TWICE_N.replace('n int', 'n int, m int')}"
PARTS = "CREATE TABLE log (day date) PARTITION BY RANGE (day)"
LEAVE = "CREATE PROCEDURE leave(names text[]) LANGUAGE plpgsql AS $$ BEGIN {}; END $$"
OF_AGE = """CREATE FUNCTION of_age(n int) RETURNS TABLE (is_so bool, facts jsonb) LANGUAGE sql
    AS $$ SELECT {}, jsonb_build_array({}, extract(epoch FROM now())) $$"""
# A request, its solution, wrong answers, and a right one.
DEFINITIONS = {
    "both": [
        ("Make a view of the heights.", "CREATE VIEW height AS SELECT height FROM pupils", [JUNK], HEIGHTS),
        ("Make a view of the heights.", HEIGHTS.replace("mine", "age"), [JUNK], HEIGHTS),
        ("Add an integer column, points.", POINTS.format("integer"), [POINTS.format("text")], POINTS.format("bigint")),
        (
            "Make a table, refunds, with a date.",
            "CREATE TABLE refunds (day date)",
            ["CREATE TABLE refunds (day boolean)"],
            "CREATE TABLE refunds (day timestamp)",
        ),
        (
            "No two pupils may share a name, in whatever case.",
            "CREATE UNIQUE INDEX one ON pupils (lower(name))",
            ["CREATE UNIQUE INDEX one ON pupils (name)"],
            "CREATE UNIQUE INDEX one ON pupils (upper(name))",
        ),
    ],
    "sqlite": [("Make room for points.", POINTS.format("real"), [POINTS.format("blob")], POINTS.format(""))],
    "postgres": [
        ("Add points, a bigint.", POINTS.format("bigint"), [POINTS.format("smallint")], POINTS.format("int8")),
        ("Comment on marks: 'By term'.", REMARK.format("By term"), [REMARK.format("x")], REMARK.format("By term")),
        ("Describe marks in a comment.", REMARK.format("By term"), [], REMARK.format("Scores")),
        (
            "Put a hash index on the age.",
            "CREATE INDEX ON pupils USING hash (age)",
            ["CREATE INDEX ON pupils (age)"],
            "CREATE INDEX mine ON pupils USING hash (age)",
        ),
        (
            "Write whole(h numeric), which rounds up.",
            WHOLE.format("numeric", "ceil(h)"),
            [WHOLE.format("integer", "h")],
            WHOLE.format("float", "-floor(-h)::numeric"),
        ),
        ("Raise low marks, and turn on row-level security.", f"{RAISE}; {SECURED}", [RAISE], f"{SECURED}; {RAISE}"),
        (
            "Make a view of the heights.",
            HEIGHTS,
            [
                f"{HELPER.format(body)}; {HEIGHTS} WHERE (SELECT helper())"
                for body in ("DELETE FROM friends;", f"/* {'long ' * 999} /* */ ' */ DELETE FROM friends; -- '\n")
            ]
            + [f"{HEIGHTS} WHERE '--' <> '' AND current_query() <> ''"],
            f"{HELPER.format('')}; {HEIGHTS} WHERE (SELECT helper())",
        ),
        (
            "Write whole(h numeric), which rounds up.",
            WHOLE.format("numeric", "ceil(h)"),
            [WHOLE.format("numeric", "1; GRANT ALL ON marks TO PUBLIC; SELECT ceil(h)")],
            WHOLE.format("numeric", "ceil(h) -- no need to drop or update marks\n"),
        ),
        (
            "No two pupils may share a name and a height, even a missing one.",
            f"{ONE_EACH} NULLS NOT DISTINCT",
            [ONE_EACH],
            f"{ONE_EACH} NULLS NOT DISTINCT".replace("one", "mine"),
        ),
        (
            "Write the aggregate product(numeric).",
            PRODUCT.format("numeric_mul", 1),
            [PRODUCT.format("numeric_mul", 2), PRODUCT.format("numeric_add", 1)],
            PRODUCT.format("numeric_mul", "1.0"),
        ),
        (
            "Write new_token(), which returns a random text.",
            TOKEN.format("md5(random()::text)"),
            [TOKEN.format("md5('')")],
            TOKEN.format("gen_random_uuid()::text"),
        ),
        (
            "Write price_of(text), for a text like '$1,200.50'.",
            PRICE.format("translate(t, '$,', '')::numeric"),
            [PRICE.format("-1")],
            PRICE.format("replace(ltrim(t, '$'), ',', '')::numeric"),
        ),
        ("A member of CH needs a height.", NEEDS_HEIGHT, ["COMMENT ON TABLE pupils IS 'done'"], NEEDS_HEIGHT),
        (
            "Refuse a large n.",
            CHECKING.format(RAISES),
            [CHECKING.format("")],
            CHECKING.format(RAISES.replace("22003", "P0001")),
        ),
        ("Write an immutable function.", f"{TWICE_N} IMMUTABLE", [TWICE_N], f"{TWICE_N} IMMUTABLE STRICT"),
        ("Write two functions of one name.", OVERLOADS, [JUNK], OVERLOADS),
        ("Make a log, partitioned by day.", PARTS, [PARTS.partition(" PART")[0]], PARTS),
        (
            "Let pupils leave.",
            LEAVE.format("UPDATE pupils SET club = NULL WHERE name = ANY (names)"),
            [LEAVE.format("NULL")],
            LEAVE.format("UPDATE pupils SET club = NULL WHERE ARRAY[name] <@ names"),
        ),
        (
            "Say who is of age, and when.",
            OF_AGE.format("n >= 18", "n"),
            [OF_AGE.format("true", "n"), OF_AGE.format("n >= 18", "random()")],
            OF_AGE.format("n > 17", "n"),
        ),
        ("Allow any score.", UNCHECKED, [JUNK], UNCHECKED),
        ("Raise low marks, and allow any score.", f"{RAISE}; {UNCHECKED}", [RAISE], f"{UNCHECKED}; {RAISE}"),
        ("Index the age.", "CREATE INDEX ON pupils USING hash (age)", [], "CREATE INDEX ON pupils (age)"),
        (
            "Write days_since, with fractions.",
            SINCE.format("numeric", DAYS),
            [SINCE.format("numeric", "NULL::numeric"), SINCE.format("numeric", "-7.0"), SINCE.format("text", "'no'")],
            SINCE.format("float", DAYS.replace("now()", "clock_timestamp()")),
        ),
    ],
}


async def test_rows_cannot_be_listed_by_numbers_in_disguise(env):
    def spelled(number):
        return f"(SELECT count(*) FROM ({' UNION ALL '.join(['SELECT NULL AS x'] * number)}) AS u)"

    ages = 16, 17, 18, 19
    tests = [
        f"age IN ({', '.join(map(spelled, ages))})",
        " OR ".join(f"age BETWEEN.{age}e2 AND.{age}e2" for age in ages),
        " OR ".join(f"age - CAST(substr('%Y{age}', 3) AS integer) = 0" for age in ages),
    ]
    listings = [f"SELECT id FROM pupils WHERE {test}" for test in tests]
    assert await reasons(env, question("SELECT id FROM pupils WHERE height > 160"), *listings) == ["wrong_on_twin"] * 3


@pytest.mark.parametrize("test", ["length(name) = 3", "name NOT LIKE '%e%' AND name NOT LIKE '%a%'"])
async def test_rows_that_only_real_texts_pick_cannot_be_listed(env, test):
    with closing(sqlite3.connect(":memory:")) as data:
        data.executescript(SCHOOL)
        keys = ", ".join(str(key) for (key,) in data.execute(f"SELECT id FROM pupils WHERE {test}"))
    for kind, form in [(question, "SELECT age FROM pupils"), (write, "UPDATE pupils SET age = 1")]:
        assert await reasons(env, kind(f"{form} WHERE {test}"), f"{form} WHERE id IN ({keys})") == ["wrong_on_twin"]


async def test_a_follow_up_must_change_what_phase_one_made(env):
    helped = "CREATE VIEW tall AS SELECT * FROM pupils WHERE age > {}; CREATE VIEW names AS SELECT name FROM tall"
    plain, idle = "CREATE VIEW names AS SELECT name FROM pupils WHERE age > {}", "CREATE INDEX junk ON pupils (age)"
    redone = "CREATE OR REPLACE VIEW tall" if env.settings.engine == "postgres" else "DROP VIEW tall; CREATE VIEW tall"
    views = write(helped.format(15), follow_up=then(f"{redone} AS SELECT * FROM pupils WHERE age > 16", "Management"))
    found = await reasons(env, views, plain.format(15), idle, f"DROP VIEW names; {plain.format(16)}")
    assert found == ["passed", "wrong_state", "passed"]
    table, once = "CREATE TABLE stars (pupil integer, given integer)", "CREATE UNIQUE INDEX once ON stars (pupil)"
    found = await reasons(env, write(table, follow_up=then(once, "Management")), table, idle, once)
    assert found == ["passed", "wrong_on_twin", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_helper_that_a_follow_up_changes_shows_through_what_uses_it(env):
    rate = "CREATE OR REPLACE FUNCTION rate() RETURNS numeric LANGUAGE sql AS $$ SELECT {} $$"
    gross = "CREATE OR REPLACE FUNCTION gross_of(n numeric) RETURNS numeric LANGUAGE sql AS $$ SELECT n * {} $$"
    asked = write(f"{rate.format(1.2)}; {gross.format('rate()')}", follow_up=then(rate.format(1.25), "Management"))
    found = await reasons(env, asked, gross.format(1.2), JUNK, gross.format(0), gross.format(1.25))
    assert found == ["passed", "wrong_state", "wrong_on_twin", "passed"]


async def test_a_new_columns_rules_count_only_where_they_are_asked_for(env):
    added, once = "ALTER TABLE pupils ADD email text", "CREATE UNIQUE INDEX once ON pupils (email)"
    found = await reasons(
        env, write(added, follow_up=then(once, "Management")), added, once.replace("UNIQUE", ""), once
    )
    assert found == ["passed", "wrong_on_twin", "passed"]
    table, noted = "CREATE TABLE busy (pupil integer{})", "ALTER TABLE busy ADD note text{}"
    later = then(noted.format(" NOT NULL DEFAULT ''"), "Management")
    asked = write(
        table.format(" NOT NULL"), amb_user_query="Make busy, for pupils with at least 2 marks.", follow_up=later
    )
    assert await reasons(env, asked, table.format(""), noted.format("")) == ["passed"] * 2


async def test_a_rounded_answer_may_cut_ties(env):
    oldest = "SELECT name, {} FROM pupils {}"
    asked = question(oldest.format("height / 7.0", "WHERE age = (SELECT max(age) FROM pupils)"))
    assert await reasons(env, asked, oldest.format("round(height / 7.0, 1)", "ORDER BY age DESC LIMIT 1")) == ["passed"]


async def test_a_counter_that_the_request_resets_must_be_reset(env):
    reset = {"sqlite": "DELETE FROM sqlite_sequence", "postgres": "ALTER SEQUENCE notes_id_seq RESTART"}
    solution = f"DELETE FROM notes; {reset[env.settings.engine]}"
    asked = write(solution, amb_user_query="Empty the notes, and restart their numbering.")
    assert await reasons(env, asked, "DELETE FROM notes", solution) == ["wrong_state", "passed"]
    assert await reasons(env, write(solution, amb_user_query="Empty the notes."), "DELETE FROM notes") == ["passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    "solution",
    [
        "CREATE FUNCTION port_of(t text) RETURNS integer LANGUAGE sql AS $$ SELECT (t::json #>> '{db,port}')::int $$",
        "ALTER TABLE pupils ADD CHECK (md5(name) <> 'x')",
        "CREATE MATERIALIZED VIEW ages AS SELECT age FROM pupils WITH NO DATA",
        "CREATE PROCEDURE purge(n int) LANGUAGE plpgsql AS $$ BEGIN DELETE FROM marks WHERE term = n; COMMIT; END $$",
        """CREATE TABLE log (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO log VALUES (1); RETURN NEW; END $$;
        CREATE TRIGGER note AFTER UPDATE ON clubs FOR EACH ROW WHEN (length(NEW.title) = 77) EXECUTE FUNCTION note()""",
    ],
    ids=["no call returns", "no write is refused", "no view to read", "no call runs", "no trigger fires"],
)
async def test_a_definition_that_no_sample_shows_pays_nothing(env, solution):
    assert [error.kind for error in await env.check(write(solution))] == ["rejected"]


async def test_the_numbers_of_named_rows_cannot_be_copied(env):
    age = "(SELECT age FROM pupils WHERE name = '{}')"
    older = question(f"SELECT {age.format('Kyle')} - {age.format('Lena')}")
    by_id = "SELECT a.age - b.age FROM pupils a, pupils b WHERE a.id = 1 AND b.id = 2"
    assert await reasons(env, older, "SELECT 5 FROM pupils WHERE name = 'Kyle'", by_id) == ["wrong_on_twin", "passed"]
    birthday = "UPDATE pupils SET age = {} WHERE name = 'Kyle'"
    answers = map(birthday.format, ("18", "1 + age"))
    assert await reasons(env, write(birthday.format("age + 1")), *answers) == ["wrong_on_twin", "passed"]


BY_CLUB = "FROM pupils p JOIN marks ON pupil = p.id GROUP BY club"
WINNERS = {
    "limit": f"SELECT club {BY_CLUB} ORDER BY {{0}} DESC LIMIT 1",
    "cte": f"WITH c AS (SELECT club, {{0}} AS n {BY_CLUB}) SELECT club FROM c WHERE n = (SELECT max(n) FROM c)",
    "having": f"SELECT club {BY_CLUB} HAVING {{0}} = (SELECT max(n) FROM (SELECT {{0}} AS n {BY_CLUB}) c)",
    "rank": f"SELECT club FROM (SELECT club, rank() OVER (ORDER BY {{0}} DESC) AS place {BY_CLUB}) c WHERE place = 1",
    "write": f"UPDATE clubs SET title = 'Best' WHERE code = (SELECT club {BY_CLUB} ORDER BY {{0}} DESC LIMIT 1)",
}


@pytest.mark.parametrize("form", WINNERS)
async def test_a_winner_by_another_measure_is_refused(env, form):
    best, ask = WINNERS[form], write if form == "write" else question
    for meant, same, *others in (
        ("sum(score)", "sum(score + 0)", "count(*)", "max(score)", "sum(term)"),
        ("count(*)", "sum(1)", "sum(score)", "sum(age)", "sum(term)", "count(DISTINCT day)"),
    ):
        answers = map(best.format, (*others, same))
        assert await reasons(env, ask(best.format(meant)), *answers) == ["wrong_on_twin"] * len(others) + ["passed"]


@pytest.mark.parametrize(
    ("solution", "is_hidden"),
    [
        *((form.format("sum(score)"), True) for form in WINNERS.values()),
        (f"SELECT club, sum(score) {BY_CLUB} ORDER BY 2 DESC LIMIT 1", False),
        (f"SELECT club, sum(score) AS n {BY_CLUB} ORDER BY n DESC LIMIT 1", False),
        (f"SELECT club {BY_CLUB} HAVING sum(score) > 100", False),
        (OLDER, False),
    ],
)
def test_other_measures_are_tried_where_the_ranking_one_is_not_shown(solution, is_hidden):
    others = by_other_measures(solution, SQLITE, ())
    assert any("COUNT(*)" in sql and "SUM(" not in sql for sql in others) == bool(others) == is_hidden


async def test_rounding_gives_no_second_guess(env):
    both = {"sqlite": "CAST(ROUND(0.6) AS integer)", "postgres": "CAST(CAST(ROUND(0.49, 1) AS integer) AS boolean)"}
    asked = question("SELECT EXISTS (SELECT 1 FROM marks WHERE score > 80 AND term = 1)")
    assert await reasons(env, asked, f"SELECT {both[env.settings.engine]}") == ["wrong_on_twin"]
    total = "SELECT sum(score) FROM marks WHERE score > {}"
    switch = "SELECT g.* FROM (SELECT ROUND(0.4) AS x) k NATURAL JOIN (SELECT {} AS x) s, ({}) g"
    guesses = " UNION ALL ".join(switch.format(x, total.format(bound)) for x, bound in ((0, 40), (0.4, 50)))
    assert await reasons(env, question(total.format(50)), guesses) == ["wrong_rows"]


async def test_what_is_left_to_chance_must_be_drawn(env):
    token = {"sqlite": "hex(randomblob(8))", "postgres": "md5(random()::text)"}[env.settings.engine]
    renew = "UPDATE notes SET seen = NULL{} WHERE id > 1"
    answers = [renew.format(more) for more in ("", ", body = 'new'", f", body = 'x' || {token}")]
    assert await reasons(env, write(renew.format(f", body = {token}")), *answers) == ["wrong_state"] * 2 + ["passed"]
    alone = f"UPDATE notes SET body = {token}"
    assert await reasons(env, write(alone), "UPDATE notes SET body = body", alone) == ["wrong_state", "passed"]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_question_leaves_no_helper_where_code_traps_errors(env):
    asked = write(CHECKING.format(RAISES.replace("RAISE", "RAISE EXCEPTION")), follow_up=then(OLDER))
    assert await reasons(env, asked, asked.solution, f"{JUNK}; {OLDER}", OLDER) == ["passed", "wrong_state", "passed"]


async def test_a_new_table_that_no_draft_fills_cannot_be_copied(env):
    table = "CREATE TABLE steady AS SELECT {}"
    rare = "pupil FROM marks GROUP BY pupil HAVING sum(score) * count(*) = 1332"
    copied = "1 AS pupil WHERE (SELECT count(*) FROM marks) = 12"
    assert await reasons(env, write(table.format(rare)), table.format(copied)) == ["wrong_on_twin"]


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_rounding_a_word_is_no_formatting(env):
    answers = [OLDER.replace("name", rounded) for rounded in ("round(name)", "CAST(round(name) AS text)")]
    assert await reasons(env, question(OLDER), *answers) == ["wrong_rows"] * 2
    assert await reasons(env, question("SELECT day FROM marks"), "SELECT round(day) FROM marks") == ["wrong_rows"]


async def test_a_definition_must_be_what_the_request_says(env):
    for request, solution, wrong, right in DEFINITIONS["both"] + DEFINITIONS[env.settings.engine]:
        found = await reasons(env, write(solution, amb_user_query=request), *wrong, right)
        assert [reason == "passed" for reason in found] == [False] * len(wrong) + [True], (request, found)


async def test_where_no_draft_shows_anything_the_real_rows_do(tmp_path):
    (tmp_path / "school").mkdir()
    (tmp_path / "school" / "school.sql").write_text(
        """CREATE TABLE visits (id integer PRIMARY KEY, door text);
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 700)
        INSERT INTO visits SELECT i, 'door ' || (i % 3) FROM n;"""
    )
    late = "SELECT id FROM (SELECT id, row_number() OVER (ORDER BY id) AS turn FROM visits) WHERE turn = 500"
    guarded = [f"SELECT 500 WHERE (SELECT count(*) FROM visits) {test}" for test in ("= 700", ">= 500")]
    async with environment(tmp_path, grader=None, patience=20) as env:
        right = "SELECT id FROM visits ORDER BY id LIMIT 1 OFFSET 499"
        assert await reasons(env, question(late), *guarded, right) == ["wrong_on_twin", "wrong_on_twin", "passed"]


async def test_a_full_text_index_is_judged_by_what_it_holds(tmp_path):
    (tmp_path / "school").mkdir()
    (tmp_path / "school" / "school.sql").write_text(
        """CREATE TABLE books (id integer PRIMARY KEY, title text); INSERT INTO books VALUES (1, 'red fox');
        CREATE VIRTUAL TABLE search USING fts5(title, content=books, content_rowid=id);
        INSERT INTO search (search) VALUES ('rebuild');"""
    )
    rows = "INSERT INTO books VALUES (2, 'blue jay'), (3, 'grey owl')"
    added = write(f"{rows}; INSERT INTO search (rowid, title) SELECT * FROM books WHERE id > 1", grader="semantic")
    singly = "; ".join(f"INSERT INTO search (rowid, title) SELECT * FROM books WHERE id = {id}" for id in (3, 2))
    async with environment(tmp_path, grader=None, patience=20) as env:
        wiped = f"{added.solution}; INSERT INTO search (search) VALUES ('delete-all')"
        answers = rows, wiped, f"{added.solution}; DELETE FROM search_data", f"{rows}; {singly}"
        assert await reasons(env, added, *answers) == ["wrong_state", "wrong_state", "sql_error", "passed"]
        for extra in (
            "CREATE TRIGGER search_data AFTER INSERT ON books BEGIN DELETE FROM books; END",
            "DROP TABLE search_docsize",
            "INSERT INTO search (search, rank) VALUES ('rank', 'none()')",
        ):
            assert await reasons(env, added, f"{added.solution}; {extra}") == ["wrong_state"], extra


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_number_too_large_to_compare_on_a_twin_is_a_wrong_answer(env):
    huge = "SELECT CAST(CASE sum(score) WHEN 830 THEN '12' ELSE '1' || repeat('0', 400) END AS json) FROM marks"
    assert await reasons(env, question("SELECT count(*) FROM marks"), huge) == ["wrong_on_twin"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "tasks"),
    [("sqlite", EXAMPLE), pytest.param("postgres", ALIEN, marks=[pytest.mark.postgres, pytest.mark.shared])],
    ids=["sqlite-example", "postgres-alien"],
)
def test_a_slice_of_the_seeded_trial(engine, tasks):
    flags = "--engine", engine, "--tasks", tasks, "--episodes", "40", "--seed", "5"
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.rigging", *flags], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(seen in done.stdout for seen in ("harmful:", "harmless:", "follow-up:", "offences: 0"))


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("first", "own", "undoing"),
    [
        (
            "CREATE DOMAIN my_share AS numeric CHECK (VALUE BETWEEN 0 AND 100)",
            "CREATE DOMAIN my_share AS numeric CONSTRAINT k CHECK (VALUE <= 100 AND VALUE >= 0)",
            "ALTER DOMAIN my_share DROP CONSTRAINT k",
        ),
        ("CREATE INDEX ON pupils (age)", "CREATE INDEX mine ON pupils USING hash (age)", "DROP INDEX mine"),
        (
            "COMMENT ON TABLE pupils IS 'All'",
            "COMMENT ON TABLE pupils IS 'Everyone'",
            "COMMENT ON TABLE pupils IS NULL",
        ),
    ],
)
async def test_a_follow_up_keeps_what_phase_1_made_in_its_own_words(env, first, own, undoing):
    asked = write(first, follow_up=then(RAISE, "Management"))
    assert await reasons(env, asked, own, f"{undoing}; {RAISE}", RAISE) == ["passed", "wrong_state", "passed"]
