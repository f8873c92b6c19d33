"""Removing the ROUNDs that only format."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.library import BOOKS, database

from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.rounding import without_formatting

# Each with the ROUNDs that must stay.
FORMATTING = {
    "SELECT id, ROUND(price, 1) FROM books": 0,
    "SELECT id, COALESCE(CAST(ROUND(price, 1) AS real), 0) FROM books": 0,
    "SELECT id, CASE WHEN ROUND(price) > 1 THEN ROUND(price, 1) ELSE 0 END FROM books": 1,
    "SELECT id, ROUND(price, 1) AS price FROM books WHERE ROUND(price, 1) = 1.3": 1,
    "SELECT author_id, ROUND(AVG(price), 1) FROM books GROUP BY 1": 0,
    "SELECT id, p FROM (SELECT id, ROUND(price, 1) AS p FROM books)": 0,
    "WITH c AS (SELECT id, ROUND(price, 1) AS p FROM books) SELECT * FROM c": 0,
    "SELECT id, ROUND(price, 1) FROM books UNION ALL SELECT -id, ROUND(price, 1) FROM books": 0,
}
DECIDING = [
    "SELECT id FROM books WHERE ROUND(price) = 1",
    "SELECT ROUND(price), COUNT(*) FROM books GROUP BY 1",
    "SELECT ROUND(price) AS p, COUNT(*) FROM books GROUP BY p",
    "SELECT DISTINCT ROUND(price) FROM books",
    "SELECT SUM(ROUND(price)) FROM books",
    "SELECT ROUND(price) * 2 FROM books",
    "SELECT ROUND(pages, -1) FROM books",
    "SELECT ROUND(price, pages) FROM books",
    "SELECT p FROM (SELECT ROUND(price) AS p FROM books) WHERE p > 1",
    "SELECT p, p + 1 FROM (SELECT ROUND(price) AS p FROM books)",
    "SELECT ROUND(price) FROM books UNION SELECT 1",
    "SELECT 'round(1)' FROM books",
    "SELECT ROUND(",
]


@pytest.mark.parametrize("sql", FORMATTING)
def test_a_round_that_only_formats_is_removed(sql):
    assert without_formatting(sql, SQLITE).count("ROUND") == FORMATTING[sql]


@pytest.mark.parametrize("sql", DECIDING)
def test_a_round_that_decides_or_computes_stays(sql):
    assert without_formatting(sql, SQLITE) is None


@given(st.sampled_from(list(FORMATTING)), BOOKS)
def test_the_rows_stay_and_each_number_moves_by_no_more_than_its_rounding(sql, books):
    before, after = (dict(database(books).execute(text)) for text in (sql, without_formatting(sql, SQLITE)))
    assert after == pytest.approx(before, abs=0.0501)


@pytest.mark.parametrize(
    ("sql", "bare"),
    [
        ("SELECT round(CAST(a AS DECIMAL(9,2)) / b, 2) FROM t", "SELECT (CAST(a AS DECIMAL(9,2)) / b) FROM t"),
        (
            "select ROUND (f(a, ')'), 1) x, 'é', Round(b) from t -- round(",
            "select (f(a, ')')) x, 'é', (b) from t -- round(",
        ),
        (
            "SELECT 1; SELECT round(round(a, 3), 2) FROM t WHERE CAST(d AS DATE) > 0",
            "SELECT ((a)) FROM t WHERE CAST(d AS DATE) > 0",
        ),
    ],
)
def test_nothing_but_round_is_changed(sql, bare):
    assert without_formatting(sql, SQLITE).strip() == bare
