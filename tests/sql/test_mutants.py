"""Wrong variants of a solution."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.library import TABLES, database

from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.mutants import close_mutants, contested_edges, mutants

JOINED = "FROM books AS b JOIN authors AS a ON a.id = b.author_id"


def test_each_site_is_changed_alone():
    found = mutants("SELECT SUM(price) FROM books WHERE pages > 100", SQLITE)
    assert {mutant.kind: mutant.sql.strip() for mutant in found} == {
        "other aggregate": "SELECT AVG(price) FROM books WHERE pages > 100",
        "dropped filter": "SELECT SUM(price) FROM books WHERE TRUE",
        "flipped comparison": "SELECT SUM(price) FROM books WHERE pages <= 100",
        "changed constant": "SELECT SUM(price) FROM books WHERE pages > 201",
    }


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT title, ROUND(price, 2), COUNT(1) FROM books GROUP BY 1 ORDER BY 2",
        "SELECT title FROM books, authors WHERE author_id = authors.id",
        "UPDATE books SET pages = NULL",
        "not SQL at all (",
    ],
)
def test_positions_digits_assignments_and_the_conditions_of_joins_are_left_alone(sql):
    assert mutants(sql, SQLITE) == []


def test_a_changed_join_brings_the_counts_that_tell_whether_it_is_another():
    [mutant] = mutants("SELECT name FROM authors a JOIN books b ON a.id = b.author_id", SQLITE)
    rows = database([(1, "a", 1, 1), (1, "b", 1, 1)]).execute
    assert "LEFT JOIN" in mutant.sql
    assert [rows(sql).fetchone() for sql in mutant.row_counts] == [(2,), (5,)]


def test_finer_slips_and_none_in_a_query_that_might_not_end():
    _, fine = close_mutants("SELECT COUNT(pages) FROM books WHERE price >= 2 AND title IN ('a', 'b')", SQLITE, TABLES)
    for slip in ("price > 2", " OR ", "IN ('a')", "COUNT(*)"):
        assert any(slip in sql for sql in fine), slip
    endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 9) SELECT n FROM r"
    assert close_mutants(endless, SQLITE, TABLES) == ([], [])


@pytest.mark.parametrize(
    ("request_", "expected"),
    [("at least 10 pages", ["pages >= 10"]), ("over 10 pages", []), ("at least 100", []), ("over 10, 10 or more", [])],
)
def test_an_edge_is_contested_only_where_the_request_puts_it_on_the_other_side(request_, expected):
    found = contested_edges("SELECT 1 FROM books WHERE pages > 10", SQLITE, request_)
    assert [mutant.sql.partition("WHERE ")[2].strip() for mutant in found] == expected


@given(
    st.sampled_from(["MAX(b.pages)", "COUNT(DISTINCT b.title)", "b.price * 2", "RANK() OVER (ORDER BY b.pages)"]),
    st.lists(st.sampled_from(["b.pages > 2", "a.born BETWEEN 1 AND 9", "(b.price < 1 OR b.title = 'a')"]), min_size=1),
    st.integers(1, 6),
)
def test_every_mutant_runs_and_differs_from_the_solution(output, conditions, most):
    solution = f"SELECT {output} {JOINED} WHERE {' AND '.join(conditions)}"
    few = [mutant.sql for mutant in mutants(solution, SQLITE, most)]
    assert 1 <= len(few) <= most
    coarse, fine = close_mutants(solution, SQLITE, TABLES)
    connection = database([(1, "a", 1, 1)])
    for sql in few + coarse + fine:
        connection.execute(sql)
        assert sql.strip() != solution
