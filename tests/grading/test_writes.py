"""Writes are judged by the state that they leave."""

import pytest
from support.helpers import ENGINES, case, environment, play, submit, task
from support.school import school_folder

RAISE = "UPDATE marks SET score = score + 1 WHERE score < 50"
VIEW = "CREATE VIEW older AS SELECT name, age FROM pupils WHERE age > 15"
COLUMN = "ALTER TABLE pupils ADD COLUMN {0} integer; UPDATE pupils SET {0} = {1}"
LOG = "CREATE TABLE log (id {}, what text); INSERT INTO log (what) SELECT name FROM pupils ORDER BY name {}"
INDEX = "CREATE INDEX by_day ON marks (day)"
STAMP = "ALTER TABLE marks ADD COLUMN seen text; UPDATE marks SET seen = random() WHERE score {}"
# The request, the solution, the answer, and the reason.
WRITES = [
    ("", RAISE, "UPDATE marks SET score = 1 + score WHERE NOT score >= 50", "passed"),
    ("", RAISE, f"BEGIN; {RAISE}; COMMIT", "passed"),
    ("", RAISE, "SELECT 1", "wrong_state"),
    ("", RAISE, f"{RAISE}; DELETE FROM friends", "wrong_state"),
    ("", RAISE, f"{RAISE}; DELETE FROM friends; COMMIT", "wrong_state"),
    ("", RAISE, f"{RAISE}; DROP TABLE friends", "wrong_state"),
    ("", RAISE, f"{RAISE}; CREATE TABLE spare (a int)", "wrong_state"),
    ("", RAISE, "UPDATE marks SET score = score + 1 WHERE id IN (5, 9)", "wrong_on_twin"),
    ("", RAISE, "UPDATE marks SET score = score + 1 WHERE score <= 50", "wrong_on_twin"),
    ("", RAISE, "UPDATE marks SET nothing = 1", "sql_error"),
    (
        "A view of the older ones.",
        VIEW,
        "CREATE VIEW v AS SELECT age AS a, name AS n FROM pupils WHERE 15 < age",
        "passed",
    ),
    ("A view called older.", VIEW, VIEW.replace("older", "v"), "wrong_state"),
    ("A view.", VIEW, VIEW.replace("VIEW", "TABLE"), "wrong_state"),
    ("A view.", VIEW, VIEW.replace(">", ">="), "wrong_on_twin"),
    ("A view.", VIEW, "CREATE VIEW helper AS SELECT * FROM pupils;" + VIEW.replace("pupils", "helper"), "passed"),
    ("Store the months.", COLUMN.format("months", "age * 12"), COLUMN.format("m", "12 * age"), "passed"),
    ("Add a column months.", COLUMN.format("months", "age * 12"), COLUMN.format("m", "12 * age"), "wrong_state"),
    ("Store the months.", COLUMN.format("months", "age * 12"), COLUMN.format("months", "age"), "wrong_state"),
    ("Store it.", COLUMN.format("m", "age"), COLUMN.format("m", "age").replace("integer", "int DEFAULT 0"), "passed"),
    (
        "",
        "INSERT INTO friends VALUES (1, 8)",
        "INSERT INTO friends SELECT id, 8 FROM pupils WHERE name = 'Kyle'",
        "passed",
    ),
    (
        "",
        "INSERT INTO marks (id, score) VALUES (13, 5)",
        "INSERT INTO marks (id, score) SELECT max(id) + 1, 5 FROM marks",
        "passed",
    ),
    ("", f"{INDEX} WHERE day IS NOT NULL", f"{INDEX} WHERE (day NOTNULL)", "passed"),
    ("Speed it up.", INDEX, "create index other on marks(DAY)", "passed"),
    ("Speed it up.", INDEX, "CREATE INDEX by_day ON marks (term)", "wrong_state"),
    ("Raise them.", f"{RAISE}; {INDEX}", RAISE, "passed"),
    ("", "CREATE UNIQUE INDEX one_name ON pupils (name)", "CREATE INDEX one_name ON pupils (name)", "wrong_on_twin"),
    ("", STAMP.format("< 50"), STAMP.format("<= 49"), "passed"),
    ("", STAMP.format("< 50"), STAMP.format("< 60"), "wrong_state"),
    ("", f"{RAISE}; SELECT count(*) FROM marks", RAISE, "no_result"),
    ("", "UPDATE marks SET score = score", "SELECT 1", "cannot_tell"),
]
SQLITE_TRIGGER = """CREATE TRIGGER {} AFTER INSERT ON marks WHEN NEW.score {}
    BEGIN UPDATE marks SET term = 9 WHERE id = NEW.id; END"""
TRIGGER = """CREATE FUNCTION {0}() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN IF NEW.score {1} THEN NEW.term := 9; END IF; RETURN NEW; END $$;
    CREATE TRIGGER {0} BEFORE {2} ON marks FOR EACH ROW EXECUTE FUNCTION {0}()"""
FUNCTION = "CREATE FUNCTION grade(score {}) RETURNS text LANGUAGE sql AS $$ SELECT {} $$"
GRADE = FUNCTION.format("integer", "CASE WHEN score >= 50 THEN 'pass' ELSE 'fail' END")
CHECK = "ALTER TABLE pupils ADD CHECK ({})"
KEY = """ALTER TABLE marks DROP CONSTRAINT marks_pupil_fkey,
    ADD FOREIGN KEY (pupil) REFERENCES pupils (id) ON DELETE {}"""
BY_ENGINE = {
    "sqlite": [
        ("", SQLITE_TRIGGER.format("a", "> 80"), SQLITE_TRIGGER.format("b", ">= 81"), "passed"),
        ("", SQLITE_TRIGGER.format("a", "> 80"), SQLITE_TRIGGER.format("a", "> 200"), "wrong_on_twin"),
        ("", SQLITE_TRIGGER.format("a", "> 80"), "SELECT 1", "wrong_state"),
        ("", LOG.format("integer PRIMARY KEY", ""), LOG.format("integer PRIMARY KEY", "DESC"), "passed"),
    ],
    "postgres": [
        (
            "",
            TRIGGER.format("a", "> 80", "INSERT OR UPDATE"),
            TRIGGER.format("b", ">= 81", "UPDATE OR INSERT"),
            "passed",
        ),
        (
            "",
            TRIGGER.format("a", "> 80", "INSERT OR UPDATE"),
            TRIGGER.format("a", ">= 80", "INSERT OR UPDATE"),
            "wrong_on_twin",
        ),
        ("", TRIGGER.format("a", "> 80", "INSERT OR UPDATE"), TRIGGER.format("a", "> 80", "INSERT"), "wrong_on_twin"),
        ("", GRADE, FUNCTION.format("numeric", "CASE WHEN score < 50 THEN 'fail' ELSE 'pass' END"), "passed"),
        ("", GRADE, GRADE.replace(">=", ">"), "wrong_on_twin"),
        ("", CHECK.format("age >= 5"), CHECK.format("age > 4"), "passed"),
        ("", CHECK.format("age >= 5"), CHECK.format("age > 5"), "wrong_on_twin"),
        ("", CHECK.format("age >= 5"), CHECK.format("false") + " NOT VALID", "wrong_on_twin"),
        ("", "ALTER TABLE pupils ALTER age SET NOT NULL", CHECK.format("age IS NOT NULL"), "passed"),
        ("", "ALTER TABLE pupils ALTER age SET NOT NULL", "SELECT 1", "wrong_state"),
        (
            "",
            "ALTER TABLE marks ALTER term SET DEFAULT 1",
            "ALTER TABLE marks ALTER term SET DEFAULT 2",
            "wrong_on_twin",
        ),
        ("", RAISE, f"{RAISE}; ALTER TABLE pupils ALTER age TYPE integer USING age + 1", "wrong_state"),
        ("", KEY.format("CASCADE"), KEY.format("CASCADE").replace("ADD", "ADD CONSTRAINT k"), "passed"),
        ("", KEY.format("CASCADE"), KEY.format("SET NULL"), "wrong_on_twin"),
        ("", RAISE, "TRUNCATE marks", "wrong_state"),
        ("", LOG.format("serial", ""), LOG.format("serial", "DESC"), "passed"),
    ],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return school_folder(tmp_path_factory.mktemp("states"))


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, folder):
    async with environment(folder, engine=request.param, grader="semantic") as opened:
        yield opened


async def judged(env, request, solution, answer, **fields):
    managed = task(solution, selected_database="school", category="Management", query=request, **fields)
    record = await play(env, managed, submit(answer))
    assert record.outcome == "scored", record.failure
    return record.phases[0].submissions[0]


async def test_a_management_task_needs_no_test_cases(env):
    wrong = []
    for *sqls, reason in WRITES + BY_ENGINE[env.settings.engine]:
        if (found := await judged(env, *sqls)).reason != reason:
            wrong.append((sqls, found.reason, found.detail))
    assert not wrong, "\n".join(map(str, wrong))


async def test_under_strict_the_test_cases_and_the_state_must_both_pass(folder):
    lenient, harsh = case("pass"), case("assert False")
    async with environment(folder, engine="sqlite", grader="strict") as env:
        found = [
            await judged(env, "", RAISE, answer, test_cases=[test])
            for answer, test in ((RAISE, lenient), ("DELETE FROM marks", lenient), (RAISE, harsh))
        ]
    assert [item.reason for item in found] == ["passed", "wrong_state", "test_failed"]


@pytest.mark.parametrize(
    ("category", "solution", "answer"),
    [
        ("Query", "SELECT count(*) FROM older", "SELECT count(*) FROM mine"),
        ("Management", "DROP VIEW older", "DROP VIEW mine"),
    ],
)
async def test_a_follow_up_goes_on_with_the_names_that_the_answer_chose(env, category, solution, answer):
    follow_up = {"query": "And now?", "sol_sql": solution, "category": category}
    two = task(VIEW, selected_database="school", category="Management", follow_up=follow_up)
    assert (await play(env, two, submit(VIEW.replace("older", "mine")), submit(answer))).reward == 1


async def test_virtual_tables_and_names_with_spaces(tmp_path):
    (tmp_path / "school").mkdir()
    (tmp_path / "school" / "school.sql").write_text(
        """CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('red fox'), ('blue jay');
        CREATE TABLE "all marks" (id integer PRIMARY KEY AUTOINCREMENT, term int, score int);
        INSERT INTO "all marks" (term, score) VALUES (1, 5), (2, 95), (1, 60);"""
    )
    trigger = SQLITE_TRIGGER.replace("marks", '"all marks"')
    async with environment(tmp_path, engine="sqlite", grader="strict") as env:
        found = [
            await judged(env, "", trigger.format("a", "> 80"), trigger.format("a", edge)) for edge in (">= 81", "> 200")
        ]
        search = task("SELECT body FROM notes WHERE notes MATCH 'fox'", selected_database="school")
        assert (await play(env, search, submit(search.solution))).reward == 1
    assert [item.reason for item in found] == ["passed", "wrong_on_twin"]
