"""A write is paid only for all that was asked: no part of it is taken for something done in passing."""

import pytest
from support.helpers import ENGINES, environment, play, submit, task
from support.school import SCHOOL

from bird_interact.grading.writes.matching import is_asked_for

COUPONS = """
CREATE TABLE coupons (id integer PRIMARY KEY, code text NOT NULL UNIQUE,
    pct integer NOT NULL DEFAULT 5 CHECK (pct > 0));
CREATE INDEX by_pct ON coupons (pct);
INSERT INTO coupons VALUES (1, 'a', 10), (2, 'b', 20), (3, 'c', 30);
CREATE TABLE jobs (id integer PRIMARY KEY, state text, run_at double precision, receipt text);
CREATE INDEX by_state ON jobs (state); CREATE INDEX by_state_too ON jobs (state);
INSERT INTO jobs VALUES (1, 'failed', 1700000000.5, ''), (2, 'done', 1700009000.25, ''),
    (3, 'failed', 1700020000.5, '');
"""
OTHER_SCHEMA = """CREATE SCHEMA other; CREATE TABLE other.coupons (code text, made timestamp);
INSERT INTO other.coupons VALUES ('a', '2024-01-01 10:00'), ('b', '2024-02-01 11:00');
CREATE TYPE mood AS ENUM ('calm'); CREATE VIEW teens AS SELECT name FROM pupils WHERE age > 12;
CREATE TABLE users (id int PRIMARY KEY, name varchar(30), paid int, meta jsonb, logins timestamptz[]);
INSERT INTO users VALUES (1, 'Ann', 3, '{"ends": "2024-01-01T10:00:00+00:00"}', '{2024-01-01 10:00}'),
    (2, 'Bo', 4, '{"ends": "2024-02-01T10:00:00+00:00"}', '{2024-02-01 10:00}');"""
RAISE = "UPDATE marks SET score = score + 1 WHERE score < 50"
RENAMED = "ALTER TABLE coupons RENAME TO vouchers"
REBUILT = COUPONS.partition("INSERT")[0].replace("coupons", "vouchers").replace("by_pct", "mine")
REBUILT += "INSERT INTO vouchers SELECT * FROM coupons; DROP TABLE coupons"
PERCENT = "ALTER TABLE coupons RENAME COLUMN pct TO percent_off"
TOTALS = "SELECT pupil, sum(score) AS total FROM marks GROUP BY pupil"
BEST = "CREATE VIEW best AS SELECT * FROM {} WHERE total > 150"
STACKED = f"CREATE VIEW totals AS {TOTALS}; {BEST.format('totals')}"
POINTS = "ALTER TABLE pupils ADD COLUMN points integer DEFAULT {}; UPDATE pupils SET points = 100"
GUARD = """CREATE TRIGGER {} {} DELETE ON marks WHEN OLD.score > 60 BEGIN SELECT RAISE({}, 'keep it'); END"""
STATES = "CREATE TYPE {} AS ENUM ({})"
OPEN = "CREATE VIEW low AS SELECT * FROM marks WHERE score < 50"
POSITIVE = "ALTER TABLE pupils ADD CONSTRAINT {} CHECK (age >= 0)"
RETRY = "UPDATE jobs SET state = 'queued', run_at = run_at + {} WHERE state = 'failed'"
NO_ONE = "CREATE VIEW lost AS SELECT {} AS total FROM marks WHERE score < 30"
STORED = "CREATE MATERIALIZED VIEW totals AS {}"
RECEIPT = "UPDATE jobs SET receipt = {} WHERE state = 'failed'"
TOTAL_OF = "CREATE FUNCTION total_of(p int) RETURNS bigint LANGUAGE sql AS $$ SELECT {} FROM marks WHERE pupil = p $$"
REPORT = """CREATE FUNCTION report(t int) RETURNS TABLE (id int, day date, made timestamptz) LANGUAGE sql
    AS $$ SELECT id, {}, {} FROM marks WHERE term = t $$"""
UNCHECKED = "ALTER TABLE marks DROP CONSTRAINT marks_score_check"
SUMS = f"CREATE FUNCTION sums() RETURNS TABLE ({{}} int, {{}} bigint) LANGUAGE sql AS $$ {TOTALS} $$"
SUMMING = "CREATE TABLE sums AS SELECT sum(score) AS n FROM marks;"
SUM_AFTER = "CREATE TRIGGER on_{0} AFTER {0} ON marks BEGIN UPDATE sums SET n = (SELECT sum(score) FROM marks); END"
LOCKERS = "CREATE TABLE lockers (id integer PRIMARY KEY, pupil integer {})"
OF_A_PUPIL = "REFERENCES pupils (id) ON UPDATE {}"
LOGGING = """CREATE TABLE log (what text); CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO log VALUES (TG_OP); RETURN NULL; END $$;
    CREATE TRIGGER noting AFTER {} ON friends FOR EACH STATEMENT EXECUTE FUNCTION note()"""
CARDS = "CREATE TABLE cards (id integer {}, code varchar(3) NOT NULL {}, pupil integer NOT NULL {}, uses integer {})"
CARD_RULES = ["PRIMARY KEY", "UNIQUE CHECK (length(code) = 3)", "REFERENCES pupils (id)", "DEFAULT 0"]
STAYS = "CREATE TABLE stays (starts date NOT NULL, ends date NOT NULL, stars integer, note text {}, CHECK ({}))"
RATING = "ALTER TABLE pupils ADD rating integer CHECK ({})"
REVIEWS = "CREATE TABLE reviews (id integer PRIMARY KEY, stars integer); CREATE VIEW good AS SELECT id FROM reviews {}"
ODD_ONES = "CREATE VIEW odd_ones AS SELECT id FROM marks WHERE {}"
NO_CUT = "CREATE TRIGGER no_cut BEFORE UPDATE ON marks WHEN {} BEGIN SELECT RAISE(ABORT, 'no'); END"
OF_TERM = "CREATE FUNCTION total(cid int) RETURNS bigint LANGUAGE sql AS $$ SELECT {}(score) FROM marks WHERE {} $$"
WISHES = "CREATE TABLE wishes (pupil integer REFERENCES pupils (id), mark integer REFERENCES marks (id), {})"
COUNTED = """CREATE TABLE edits (job integer);
    CREATE TRIGGER edited AFTER UPDATE {} ON jobs BEGIN INSERT INTO edits VALUES (NEW.id); END"""
STAMPED = """CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN NEW.receipt := 'changed'; RETURN NEW; END $$;
    CREATE TRIGGER stamping BEFORE UPDATE {} ON jobs FOR EACH ROW EXECUTE FUNCTION stamp()"""
TIDIED = """CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.code := {}; RETURN NEW; END $$;
    CREATE TRIGGER tidying BEFORE INSERT ON coupons FOR EACH ROW EXECUTE FUNCTION tidy()"""
IS_MAIL = "CREATE FUNCTION is_mail(t text) RETURNS boolean LANGUAGE sql AS $$ SELECT {} $$"
REVIEWED = "ALTER TABLE marks ADD reviewed timestamp; UPDATE marks SET reviewed = {}"
HIDDEN = "UPDATE pupils SET name = {}"

# The request, its solution, wrong answers, and a right one.
CASES = {
    "both": [
        (
            "No two jobs may have the same state and time.",
            "CREATE UNIQUE INDEX pairs ON jobs (state, run_at)",
            ["CREATE UNIQUE INDEX pairs ON jobs (run_at)"],
            "CREATE UNIQUE INDEX pairs ON jobs (run_at, state)",
        ),
        (
            "Make a table of wishes. A pupil may wish for many marks, but for none twice.",
            WISHES.format("PRIMARY KEY (pupil, mark)"),
            [WISHES.format("PRIMARY KEY (pupil)"), WISHES.format("UNIQUE (mark)")],
            WISHES.format("PRIMARY KEY (mark, pupil)"),
        ),
        (
            "Make lockers, whose pupil is checked only at commit.",
            LOCKERS.format("REFERENCES pupils (id) DEFERRABLE INITIALLY DEFERRED"),
            [LOCKERS.format(f"REFERENCES pupils (id) {when}") for when in ("", "NOT DEFERRABLE")],
            LOCKERS.format("references pupils deferrable initially deferred"),
        ),
        (
            "Give pupils a motto, for those with over 100 marks.",
            "ALTER TABLE pupils ADD motto varchar(100)",
            [],
            "ALTER TABLE pupils ADD motto varchar(60)",
        ),
        (
            "Make a table of stays, which must end after the day that they start.",
            STAYS.format("", "ends > starts"),
            [STAYS.format("", "ends >= starts")],
            STAYS.format("", "starts < ends"),
        ),
        (
            "Make a table of shops with the columns owner, phone (text) and city.",
            "CREATE TABLE shops (owner text, phone text, city text)",
            ["CREATE TABLE shops (owner text, phone text, town text)"],
            "CREATE TABLE shops (city text, owner text, phone text)",
        ),
        (
            "Make a table with a key, and a foreign key to a pupil.",
            "CREATE TABLE lockers (id integer PRIMARY KEY, pupils integer REFERENCES pupils ON UPDATE CASCADE)",
            [LOCKERS.format("")],
            LOCKERS.format("REFERENCES pupils ON UPDATE CASCADE"),
        ),
        (
            "Make cards, with a key, a unique code of exactly 3 letters, a pupil, and uses that default to 0.",
            CARDS.format(*CARD_RULES),
            [
                CARDS.format("", *CARD_RULES[1:]),
                CARDS.format(*CARD_RULES).replace("UNIQUE", ""),
                CARDS.format(*CARD_RULES[:3], ""),
                CARDS.format("", "CHECK (1 = 0)", "", ""),
            ],
            CARDS.format(*CARD_RULES).replace("= 3", "BETWEEN 3 AND 3"),
        ),
        (
            "Make stays. One must end after it starts and have 1 to 5 stars. Its note defaults to 'none'.",
            STAYS.format("DEFAULT 'none'", "ends > starts AND stars BETWEEN 1 AND 5"),
            [
                STAYS.format("", "ends > starts AND stars BETWEEN 1 AND 5"),
                STAYS.format("DEFAULT 'none'", "ends > starts AND stars BETWEEN 1 AND 4"),
            ],
            STAYS.format("DEFAULT 'none'", "starts < ends AND stars > 0 AND stars < 6"),
        ),
        (
            "Add a rating, which must be between 1 and 5.",
            RATING.format("rating BETWEEN 1 AND 5"),
            [RATING.format("rating IS NULL"), RATING.format("rating BETWEEN 2 AND 5")],
            RATING.format("rating IN (1, 2, 3, 4, 5)"),
        ),
        (
            "Make reviews with a key, and a view of those with 4 stars or more.",
            REVIEWS.format("WHERE stars >= 4"),
            [REVIEWS.format("WHERE 1 = 0")],
            REVIEWS.format("WHERE stars > 3"),
        ),
        (
            "Make a table lockers, whose pupil is a foreign key that follows a change of the pupil's id.",
            LOCKERS.format(OF_A_PUPIL.format("CASCADE")),
            [
                LOCKERS.format(rule)
                for rule in ("", OF_A_PUPIL.format("SET NULL"), "REFERENCES marks ON UPDATE CASCADE")
            ],
            LOCKERS.format(', FOREIGN KEY (pupil) REFERENCES "pupils" ON DELETE RESTRICT ON UPDATE CASCADE'),
        ),
        (
            "Rename the table coupons to vouchers.",
            RENAMED,
            ["CREATE TABLE vouchers AS SELECT * FROM coupons; DROP TABLE coupons", f"{RENAMED}; DROP INDEX by_pct"],
            REBUILT,
        ),
        (
            "Rename pct to percent_off.",
            PERCENT,
            [f"{PERCENT}; DROP INDEX by_pct", f"{PERCENT}; CREATE UNIQUE INDEX mine ON coupons (percent_off)"],
            f"{PERCENT}; CREATE INDEX mine ON coupons (code)",
        ),
        (
            "Raise low marks, then add indices on the score.",
            f"{RAISE}; CREATE INDEX a ON marks (score)",
            [RAISE],
            f"CREATE INDEX b ON marks (score); {RAISE}",
        ),
        (
            "Index the score as by_score.",
            "CREATE INDEX by_score ON marks (score)",
            ["CREATE INDEX by_score ON marks (term); CREATE INDEX b ON marks (score)"],
            "CREATE INDEX BY_SCORE ON marks (score)",
        ),
        (
            "Make a view of each pupil's total, and a second view of those over 150.",
            STACKED,
            [BEST.format(f"({TOTALS}) t")],
            STACKED.replace("totals", "sums"),
        ),
        ("Make a view of the pupils with over 150 in all.", STACKED, [], BEST.format(f"({TOTALS}) t")),
        (
            "Drop the duplicate by_state_too, and index the code.",
            "DROP INDEX by_state_too; CREATE INDEX a ON coupons (code, pct)",
            ["CREATE INDEX a ON coupons (code, pct)"],
            "CREATE INDEX b ON coupons (code, pct); DROP INDEX by_state_too",
        ),
        ("Old and new pupils start with 100 points.", POINTS.format(100), [POINTS.format(0)], POINTS.format("100")),
        ("Retry failed jobs 15 minutes later.", RETRY.format(900), [RETRY.format(0)], RETRY.format("15 * 60")),
        (
            "Make a view of the sum of scores under 30, or 0.",
            NO_ONE.format("coalesce(sum(score), 0)"),
            [NO_ONE.format("sum(score)")],
            NO_ONE.format("CASE count(*) WHEN 0 THEN 0 ELSE sum(score) END"),
        ),
    ],
    "sqlite": [
        (
            "Give each mark a random term.",
            "UPDATE marks SET term = 1000 + abs(random()) % 9000000",
            ["SELECT 1", "UPDATE marks SET term = 0"],
            "UPDATE marks SET term = abs(random()) % 9000000 + 1000",
        ),
        (
            "Whenever a job is updated, note its id in a new table.",
            COUNTED.format(""),
            [COUNTED.format("OF state")],
            COUNTED.format("OF id, state, run_at, receipt"),
        ),
        (
            "Put random texts in place of the pupils' names.",
            HIDDEN.format("hex(randomblob(8))"),
            [
                HIDDEN.format("name || ' ' || hex(randomblob(8))"),
                HIDDEN.format("(SELECT hex(randomblob(8)))"),
                HIDDEN.format("hex(randomblob(8)) WHERE id <> 3"),
            ],
            HIDDEN.format("'pupil ' || id || ' ' || hex(randomblob(6))"),
        ),
        (
            "Refuse any update that lowers a score.",
            NO_CUT.format("NEW.score < OLD.score"),
            [NO_CUT.format(test) for test in ("NEW.score <= OLD.score", "NEW.score < OLD.score - 1")],
            NO_CUT.format("OLD.score - NEW.score > 0"),
        ),
        (
            "Keep the sum of all scores in a table.",
            SUMMING + ";".join(map(SUM_AFTER.format, ("INSERT", "UPDATE", "DELETE"))),
            [SUMMING + ";".join(map(SUM_AFTER.format, events)) for events in (["INSERT"], ["INSERT", "DELETE"])],
            SUMMING + ";".join(map(SUM_AFTER.format, ("DELETE", "UPDATE", "INSERT"))),
        ),
        (
            "Keep marks over 60 from being deleted, with a trigger keep_marks.",
            GUARD.format("keep_marks", "BEFORE", "ABORT"),
            [
                GUARD.format("keep_marks", "AFTER", "FAIL"),
                f"{GUARD.format('mine', 'BEFORE', 'ABORT')}; CREATE INDEX keep_marks ON marks (score)",
            ],
            GUARD.format("keep_marks", "AFTER", "ROLLBACK"),
        ),
    ],
    "postgres": [
        (
            "Give each mark a random moment of review, in the 300 days after it.",
            REVIEWED.format("day + random() * interval '300 days'"),
            [REVIEWED.format("day"), REVIEWED.format("date '1800-01-01' + random() * interval '300 days'")],
            REVIEWED.format("day + interval '7200 hours' * random()"),
        ),
        (
            "Store each new coupon's code in lower case.",
            TIDIED.format("lower(NEW.code)"),
            [TIDIED.format("NEW.code"), TIDIED.format("upper(NEW.code)")],
            TIDIED.format("lower(NEW.code::text)"),
        ),
        (
            "Write a function that says if a text is a mail address.",
            IS_MAIL.format("t ~ '^[a-z]+@[a-z]+[.][a-z]+$'"),
            [IS_MAIL.format("false AND t = ''")],
            IS_MAIL.format("t SIMILAR TO '[a-z]+@[a-z]+.[a-z]+'"),
        ),
        (
            "Whenever a job is updated, set its receipt to 'changed'.",
            STAMPED.format(""),
            [STAMPED.format("OF receipt"), STAMPED.format("OF state")],
            STAMPED.format("OF id, state, run_at"),
        ),
        (
            "Make the pupils' names unique, checked only at commit.",
            "ALTER TABLE pupils ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED, ADD CHECK (age > 0)",
            ["ALTER TABLE pupils ADD UNIQUE (name), ADD CHECK (age > 0)"],
            "ALTER TABLE pupils ADD UNIQUE (name) INITIALLY DEFERRED, ADD CHECK (age > 0)",
        ),
        (
            "Give pupils a fee, as numeric(8, 2), a motto of up to 500 letters, and a timestamp.",
            "ALTER TABLE pupils ADD fee numeric(8, 2), ADD motto varchar(500), ADD seen timestamp",
            [
                "ALTER TABLE pupils ADD fee integer, ADD motto varchar(500), ADD seen timestamp",
                "ALTER TABLE pupils ADD fee numeric(8, 2), ADD motto varchar(5), ADD seen timestamp",
                "ALTER TABLE pupils ADD fee numeric(8, 2), ADD motto varchar(500), ADD seen date",
            ],
            "ALTER TABLE pupils ADD fee numeric, ADD motto text, ADD seen timestamptz",
        ),
        (
            "Total a pupil's scores of term 1.",
            OF_TERM.format("sum", "pupil = cid AND term = 1"),
            [OF_TERM.format("max", "pupil = cid AND term = 1"), OF_TERM.format("sum", "pupil = cid")],
            OF_TERM.format("sum", "term = 1 AND $1 = pupil"),
        ),
        (
            "Stamp the failed jobs with the time of day.",
            RECEIPT.format("localtime"),
            [RECEIPT.format("localtime + interval '7 hours'")],
            RECEIPT.format("now()::time"),
        ),
        (
            "No age may be negative. Validate that for existing rows.",
            POSITIVE.format("ours"),
            [POSITIVE.format("ours") + " NOT VALID"],
            POSITIVE.format("mine"),
        ),
        (
            "Log each statement that deletes from friends or truncates it.",
            LOGGING.format("DELETE OR TRUNCATE"),
            [LOGGING.format("DELETE"), LOGGING.format("TRUNCATE")],
            LOGGING.format("TRUNCATE OR DELETE"),
        ),
        (
            "Log each TRUNCATE of friends.",
            LOGGING.format("TRUNCATE"),
            [LOGGING.format("INSERT")],
            LOGGING.format("TRUNCATE"),
        ),
        (
            "Drop the type mood.",
            "DROP TYPE mood",
            ["ALTER TYPE mood ADD VALUE 'x'", "ALTER TYPE mood RENAME TO mine"],
            "DROP TYPE IF EXISTS mood",
        ),
        ("Drop the view teens.", "DROP VIEW teens", ["ALTER VIEW teens RENAME TO mine"], "DROP VIEW teens CASCADE"),
        (
            "Allow any score.",
            UNCHECKED,
            [f"{UNCHECKED}, ADD {name} CHECK (score < 101)" for name in ("", "CONSTRAINT marks_score_check")],
            f"{UNCHECKED} CASCADE",
        ),
        (
            "Store the totals, with a unique index on the pupil.",
            f"{STORED.format(TOTALS)}; CREATE UNIQUE INDEX ON totals (pupil)",
            [STORED.format(TOTALS)],
            f"{STORED.format(TOTALS)}; CREATE UNIQUE INDEX mine ON totals (pupil)",
        ),
        (
            "Write sums(), which gives pupil_id and score_sum.",
            SUMS.format("pupil_id", "score_sum"),
            [SUMS.format("score_sum", "pupil_id")],
            SUMS.format("PUPIL_ID", "score_sum"),
        ),
        *[
            (
                request,
                sql.format("other"),
                [sql.format("public"), f"{sql.format('other')}; {sql.format('public')}"][:count],
                sql.format("OTHER"),
            )
            for request, sql, count in (
                ("Let all read the other coupons.", "GRANT SELECT ON {}.coupons TO PUBLIC", 2),
                ("Index the other coupons' code.", "CREATE INDEX ON {}.coupons (code)", 1),
                ("Save the clubs in the other schema.", "CREATE TABLE {}.saved AS TABLE clubs", 1),
            )
        ],
        (
            "Copy the clubs to a table called other.saved.",
            "CREATE TABLE other.saved AS TABLE clubs",
            ["CREATE TABLE other.mine AS TABLE clubs"],
            "SELECT * INTO other.saved FROM clubs",
        ),
        (
            "Move the clubs to the other schema.",
            "ALTER TABLE clubs SET SCHEMA other",
            ["CREATE TABLE other.clubs AS TABLE clubs; DROP TABLE clubs"],
            "ALTER TABLE public.clubs SET SCHEMA other",
        ),
        *[
            (request, sql.format(right), [sql.format(wrong)], sql.format(right).lower())
            for request, sql, right, wrong in (
                ("Only pg_monitor may read.", "CREATE POLICY p ON clubs TO {} USING (true)", "pg_monitor", "PUBLIC"),
                ("For pg_monitor.", "CREATE POLICY p ON clubs TO {} USING (true)", "pg_monitor", "pg_read_all_stats"),
                ("It may pass it on.", "GRANT SELECT ON clubs TO pg_monitor {}", "WITH GRANT OPTION", ""),
                ("Give it a zone.", "ALTER TABLE other.coupons ALTER made TYPE {}", "timestamptz", "timestamp(6)"),
                ("For later tables.", "ALTER DEFAULT PRIVILEGES GRANT {} ON TABLES TO PUBLIC", "SELECT", "TRUNCATE"),
                ("Double the limit.", "ALTER TABLE users ALTER name TYPE varchar({})", "60", "12"),
                ("Allow cents.", "ALTER TABLE users ALTER paid TYPE numeric({})", "12, 2", "12, 0"),
                ("Log a visit.", "UPDATE users SET logins = {} now()", "logins ||", "ARRAY[now()] ||"),
                (
                    "Extend all by 30 days.",
                    "UPDATE users SET paid = 0, meta = {}",
                    "jsonb_build_object('ends', now() + interval '30 days')",
                    "meta",
                ),
                (
                    "Halve it, and refuse an odd number.",
                    "CREATE FUNCTION half(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN {} RETURN n / 2; END $$",
                    "ASSERT n % 2 = 0;",
                    "",
                ),
                (
                    "Purge the jobs in a state.",
                    "CREATE PROCEDURE purge(p_state text) LANGUAGE sql AS $$ DELETE FROM jobs {} $$",
                    "WHERE state = p_state",
                    "",
                ),
                ("Add statistics.", "CREATE STATISTICS s ON {} FROM marks", "term, day", "id, score"),
                ("Copy it.", "CREATE TEXT SEARCH CONFIGURATION mine (COPY = {})", "english", "russian"),
                (
                    "Write an immutable function.",
                    "CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql {} SELECT n * 2 $$",
                    "IMMUTABLE AS $$",
                    "AS $$ /*\n IMMUTABLE */",
                ),
            )
        ],
        (
            "Store each pupil's total in a materialized view.",
            STORED.format(TOTALS),
            [f"CREATE VIEW h AS {TOTALS}; {STORED.format('TABLE h')}; CREATE OR REPLACE VIEW h AS {TOTALS} LIMIT 0"],
            f"CREATE VIEW h AS {TOTALS}; {STORED.format('TABLE h')}",
        ),
        (
            "Write total_of(p), which gives 0 for a pupil without marks.",
            TOTAL_OF.format("coalesce(sum(score), 0)"),
            [TOTAL_OF.format("sum(score)")],
            TOTAL_OF.format("CASE count(*) WHEN 0 THEN 0 ELSE sum(score) END"),
        ),
        ("Write total_of(p).", TOTAL_OF.format("coalesce(sum(score), 0)"), [], TOTAL_OF.format("sum(score)")),
        (
            "Write report(t): each mark's id and day, and the time now.",
            REPORT.format("day", "now()"),
            [REPORT.format("day + 1", "now()")],
            REPORT.format("day", "clock_timestamp()"),
        ),
        (
            "Give failed jobs a receipt: 'job', the id and a random token.",
            RECEIPT.format("'job ' || id || ' ' || md5(random()::text)"),
            [RECEIPT.format("md5(random()::text)")],
            RECEIPT.format("concat_ws(' ', 'job', id, gen_random_uuid())"),
        ),
        (
            "Rename the table coupons to vouchers.",
            RENAMED,
            [f"{RENAMED}; ALTER TABLE vouchers ADD CHECK (false) NOT VALID"],
            RENAMED.lower(),
        ),
        (
            "Raise low marks, and rename by_pct to pct_lookup.",
            f"{RAISE}; ALTER INDEX by_pct RENAME TO pct_lookup",
            [RAISE],
            f"{RAISE}; DROP INDEX by_pct; CREATE INDEX pct_lookup ON coupons (pct)",
        ),
        ("Add the check is_born.", POSITIVE.format("is_born"), [POSITIVE.format("x")], POSITIVE.format("IS_BORN")),
        (
            "Make an enum, order_state, of open and paid.",
            STATES.format("order_state", "'open', 'paid'"),
            [
                STATES.format("order_state", "'open, paid'"),
                STATES.format("mine", "'open', 'paid'") + "; CREATE SEQUENCE order_state",
            ],
            STATES.format("ORDER_STATE", "'open','paid'"),
        ),
        (
            "Make a type for places, with street_name and a town.",
            "CREATE TYPE place AS (street_name text, town text)",
            ["CREATE TYPE place AS (a text, town text)"],
            "CREATE TYPE mine AS (street_name text, city text)",
        ),
        (
            "Index the name with text_pattern_ops.",
            "CREATE INDEX ON pupils (name text_pattern_ops)",
            ["CREATE INDEX ON pupils (name)"],
            "CREATE INDEX mine ON pupils (name text_pattern_ops)",
        ),
        (
            "Index the name.",
            "CREATE INDEX ON pupils (name)",
            [],
            "CREATE INDEX mine ON pupils (name text_pattern_ops)",
        ),
        (
            "Make a sequence invoice_no, from 1000.",
            "CREATE SEQUENCE invoice_no START 1000",
            ["CREATE SEQUENCE invoice_no START 1000; ALTER SEQUENCE invoice_no RESTART WITH 1"],
            "CREATE SEQUENCE invoice_no START WITH 1000 INCREMENT 1",
        ),
        (
            "Make a view of the low marks, through which no high one can be written.",
            f"{OPEN} WITH CHECK OPTION",
            [OPEN],
            f"{OPEN} WITH CASCADED CHECK OPTION",
        ),
    ],
}


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "school").mkdir()
    (folder / "school" / "school.sql").write_text(
        SCHOOL + COUPONS + (OTHER_SCHEMA if request.param == "postgres" else "")
    )
    async with environment(folder, engine=request.param, grader=None, patience=20) as opened:
        yield opened


async def paid(env, request, solution, answers, **fields):
    played = task(solution, selected_database="school", category="Management", amb_user_query=request, **fields)
    record = await play(env, played, *map(submit, answers))
    assert (record.outcome, list(record.solution_errors)) == ("scored", []), request
    return [found.reason == "passed" for found in record.phases[0].submissions]


async def test_no_part_of_a_write_may_be_left_out(env):
    for request, solution, wrong, right in CASES["both"] + CASES[env.settings.engine]:
        assert await paid(env, request, solution, [*wrong, right]) == [False] * len(wrong) + [True], request


@pytest.mark.parametrize("key", ["total", "sum(score)", "2"])
async def test_a_view_or_function_gives_its_rows_in_the_order_that_is_asked_for(env, key):
    forms = ["CREATE VIEW ranking AS {}"]
    if env.settings.engine == "postgres":
        forms.append("CREATE FUNCTION ranking() RETURNS TABLE (pupil int, total bigint) LANGUAGE sql AS $$ {} $$")
    for form in forms:
        solution, *answers = (
            form.format(f"{TOTALS} ORDER BY {order}") for order in (f"{key} DESC", "2", "2 DESC, 1 DESC")
        )
        assert await paid(env, "Best first.", solution, answers, conditions={"order": True}) == [False, True]
        assert await paid(env, "Give the totals.", solution, answers[:1]) == [True]


async def test_order_inside_a_list_counts_only_if_the_solution_fixes_it(env):
    listed = {"sqlite": "group_concat(name || ' ' || age, '; ')", "postgres": "string_agg(name || ' ' || age, '; ')"}
    query = f"SELECT 'a; b', {listed[env.settings.engine]} FROM {{}}"
    by_age, backwards = (query.format(f"(SELECT * FROM pupils ORDER BY {key}) t") for key in ("age, id", "id DESC"))
    mixed_up = query.format("(SELECT a.name, b.age FROM pupils a JOIN pupils b ON a.id = 9 - b.id) t")
    for solution, expected in ((query.format("pupils"), [False, False, True]), (by_age, [False] * 3)):
        record = await play(
            env,
            task(solution, selected_database="school", grader="semantic"),
            *map(submit, (mixed_up, backwards.replace("a; b", "b; a"), backwards)),
        )
        assert [found.reason == "passed" for found in record.phases[0].submissions] == expected


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_follow_up_is_held_to_the_rules_that_its_own_phase_one_made(env):
    rule, other = "ALTER TABLE pupils ADD CONSTRAINT {} CHECK ({})", "ALTER TABLE pupils ADD CHECK (height > 0)"
    relax = f"ALTER TABLE pupils DROP CONSTRAINT IF EXISTS {{}}; {rule.format('later', 'age <= 40')}"
    for solution, wrong, right in (
        (relax.format("ours"), relax.format("ours"), relax.format("mine")),
        (other, f"ALTER TABLE pupils DROP CONSTRAINT mine; {other}", other),
    ):
        follow_up = {"query": "And now?", "sol_sql": solution, "category": "Management"}
        first = rule.format("ours", "age <= 30")
        played = task(first, selected_database="school", category="Management", follow_up=follow_up)
        record = await play(env, played, *map(submit, (rule.format("mine", "age < 31"), wrong, right)))
        assert [found.reason for found in record.phases[1].submissions] == ["wrong_on_twin", "passed"]


async def test_rows_that_tie_in_a_sorted_view_may_come_in_any_order(env):
    view = """CREATE VIEW members AS SELECT c.title AS club, p.name AS title
        FROM pupils p JOIN clubs c ON c.code = p.club ORDER BY c.title{}"""
    answers = [view.format(" DESC"), view.format(", p.name DESC")]
    assert await paid(env, "By club.", view.format(""), answers, conditions={"order": True}) == [False, True]


async def test_a_follow_up_renames_what_phase_one_was_free_to_name(env):
    add, rename = "ALTER TABLE pupils ADD {} integer DEFAULT 1", "ALTER TABLE pupils RENAME {} TO loyalty_points"
    follow_up = {"query": "Call it loyalty_points.", "sol_sql": rename.format("points"), "category": "Management"}
    played = task(add.format("points"), selected_database="school", category="Management", follow_up=follow_up)
    assert (await play(env, played, submit(add.format("pts")), submit(rename.format("pts")))).reward == 1


@pytest.mark.parametrize("test", ["score > 2 * (SELECT avg(score) FROM marks)", "score < 0", "score > 100 * term"])
async def test_an_empty_view_is_not_paid_where_the_real_rows_leave_the_solutions_empty(env, test):
    played = task(ODD_ONES.format(test), selected_database="school", category="Management")
    record = await play(env, played, submit(ODD_ONES.format("1 = 0")))
    assert not record.reward
    assert record.phases[0].submissions[0].reason in ("wrong_on_twin", "cannot_tell")


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_slow_answer_gets_no_more_room_for_the_clock(env):
    view = "CREATE VIEW ages AS SELECT id, {} AS minutes FROM marks"
    age = "extract(epoch FROM now() - day::timestamp) / 60"
    slow = [f"SELECT pg_sleep(2); {view.format(value)}" for value in (f"{age} + 20", age)]
    assert await paid(env, "The minutes since each mark.", view.format(age), slow) == [False, True]


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
async def test_a_clock_of_whole_seconds_may_be_written_another_way(env):
    answers = [RECEIPT.format(f"strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '{days} days')") for days in (2, 0)]
    assert await paid(env, "Stamp the failed jobs.", RECEIPT.format("CURRENT_TIMESTAMP"), answers) == [False, True]


async def test_a_new_table_that_takes_no_sample_pays_nothing(env):
    table = "CREATE TABLE codes (id integer PRIMARY KEY, code text {} CHECK ({}))"
    narrow = "substr(code, 3, 1) || length(code) = '-' || 7"
    refusing_all = "code IS NOT NULL AND substr(code, 1, 1) IS NULL"
    found = []
    for rule in ("NOT NULL", ""):
        solution = table.format(rule, narrow)
        played = task(solution, selected_database="school", category="Management", amb_user_query="It must hold.")
        record = await play(env, played, submit(table.format(rule, refusing_all)), submit(solution))
        found.append([each.reason for each in record.phases[0].submissions])
    assert found == [["cannot_tell"] * 2, ["wrong_on_twin", "passed"]]


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
async def test_a_follow_up_may_only_replace_a_triggers_function(env):
    guard = """CREATE OR REPLACE FUNCTION cap() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN IF NEW.pct > {} THEN RAISE 'no'; END IF; RETURN NEW; END $$"""
    first = f"{guard.format(50)}; CREATE TRIGGER capped BEFORE INSERT ON coupons FOR EACH ROW EXECUTE FUNCTION cap()"
    follow_up = {"query": "Make it 80.", "sol_sql": guard.format(80), "category": "Management"}
    played = task(first, selected_database="school", category="Management", follow_up=follow_up)
    record = await play(env, played, submit(first), submit(guard.format(81)), submit(guard.format(80)))
    assert [each.passed for each in record.phases[1].submissions] == [False, True]


def test_a_name_is_found_in_a_long_list_of_columns():
    request = f"Make a table with the columns {'age (numeric(3, 1)), and ' * 200}city. It is for each town."
    assert [is_asked_for(name, request) for name in ("city", "town")] == [True, False]
