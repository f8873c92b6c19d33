"""What an answer may be made of, if real rows alone are to judge it."""

import pytest

from bird_interact.core.schema import Column, Table
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.plain_sql import plain_sql

NAMES = ["price", "cents", "name", "day", "month"]
TABLES = (
    Table(
        schema="",
        name="t",
        kind="table",
        sql_name="t",
        columns=tuple(Column(name=name, sql_name=name, type="text", kind="text") for name in NAMES),
    ),
)
SOLUTION = "SELECT name FROM t WHERE price >= 60 AND day >= '2025-03-01' AND name LIKE '%Oslo%'"


def own_values(test, dialect):
    plain = plain_sql(f"SELECT name FROM t WHERE {test}", SOLUTION, "Those over 7 kg", TABLES, dialect)
    return plain and [value for _, value in plain.own_values]


@pytest.mark.parametrize("dialect", [POSTGRES, SQLITE], ids=lambda dialect: dialect.name)
@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("cents > 5999 AND cents / 100.0 >= 60 AND round(cents, 2) > 7", []),
        ("month > '2025-02' AND day > '2025-02-28 23:59:59' AND substr(day, 1, 4) = '2025'", []),
        ("cents > 3600 AND cents / 60 > 1", []),
        ('name IN (SELECT "n" FROM (SELECT day AS n FROM t) u)', []),
        ("lower(name) = 'oslo' AND coalesce(cents, 0) > 0", []),
        ("cents IN (6350, 7675) OR month = '2025-05'", ["6350", "7675", "2025-05"]),
        ("cents + 0 IN (6350, 7675)", None),
        ("price / 2 > 61", None),
        ("cents = (4 * 10 + 9) * 10", None),
        ("cents = 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1", None),
        ("CASE WHEN cents > 0 THEN 6350 END = cents", None),
        ("substr('0011010', cents, 1) = '1'", None),
        ("round(0.19219, cents) > 0", None),
        ("cents % 60 = 0", None),
        ("name IN (SELECT name FROM sqlite_master)", None),
        ("name IN (SELECT relname FROM pg_class)", None),
        ("name IN (SELECT u.to_json FROM (SELECT 1 AS ann) u)", None),
        ("name IN (WITH n AS (SELECT 1 AS i UNION SELECT i + 1 FROM n) SELECT i FROM n)", None),
        ("cents = price OR cents = day OR cents = month OR price = day OR day = month", None),
        ("name IN (", None),
    ],
)
def test_its_constants_are_the_tasks_or_stand_against_a_column(dialect, test, expected):
    found = own_values(test, dialect)
    assert found is None if expected is None else sorted(found) == sorted(expected)


@pytest.mark.parametrize(
    ("test", "dialect"),
    [
        ('name IN ("Ann")', SQLITE),
        ("name = strftime('Ann', day)", SQLITE),
        ("cents = 0x18ce + 0", SQLITE),
        ("name = to_char(day, 'Ann')", POSTGRES),
        ("name IN ($$Ann$$, E'Bob')", POSTGRES),
        ("name = ANY (ARRAY['Ann'])", POSTGRES),
        ('"strpos"("current_query"(), name) > 0 /* Ann */', POSTGRES),
        ('name < (SELECT max(query) FROM "pg_stat_activity")', POSTGRES),
        ("[instr] /**/ (month, name) > 0", SQLITE),
        ("trim(name, (SELECT max(name) FROM 'sqlite_stmt')) = '' /* Ann */", SQLITE),
        ("name = CAST(CAST(cents AS regclass) AS text)", POSTGRES),
    ],
)
def test_no_other_kind_of_constant_gets_by(test, dialect):
    assert own_values(test, dialect) is None


def test_what_is_run_is_what_was_checked():
    plain = plain_sql("SELECT name /* Ann */ FROM t -- Bob", SOLUTION, "", TABLES, POSTGRES)
    assert plain.sql == "SELECT name FROM t"
    hidden = plain_sql("""SELECT 1 AS ann, name = "ann" FROM t""", SOLUTION, "", TABLES, SQLITE)
    assert hidden.sql == "SELECT 1 AS ann, name = ann FROM t"
