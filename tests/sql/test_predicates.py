"""What SQL asks of the data."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.library import BOOKS, TABLES, column, database

from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.predicate_reader import find_predicates


def studied(*sqls):
    return find_predicates(sqls, TABLES, SQLITE)


def spelt(found, test):
    return found.with_columns(test.sql, {place: place[1] for place in found.places})


def conditions_of(*sqls):
    found = studied(*sqls)
    return [(spelt(found, test).replace("(", "").replace(")", ""), test.kind) for test in found.tests]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT 1 FROM books WHERE pages BETWEEN 2 AND 9", [("pages >= 2", "order"), ("pages <= 9", "order")]),
        ("SELECT 1 FROM books WHERE title IN ('a', 'b')", [("title = 'a'", "equal"), ("title = 'b'", "equal")]),
        ("SELECT 1 FROM books WHERE title <> 'a'", [("title = 'a'", "equal")]),
        ("SELECT 1 FROM books WHERE title LIKE 'a%'", [("title LIKE 'a%'", "pattern")]),
        ("SELECT CASE pages WHEN 3 THEN 1 END FROM books", [("pages = 3", "equal")]),
        ("SELECT 1 FROM (SELECT pages * 2 AS d FROM books) WHERE d > 7", [("pages * 2 > 7", "order")]),
        ("SELECT 1 FROM long_books WHERE size < 900", [("pages > 500", "order"), ("pages < 900", "order")]),
        ("DELETE FROM books WHERE price < 1", [("price < 1", "order")]),
        ("CREATE TRIGGER t AFTER INSERT ON books WHEN NEW.pages > 5 BEGIN SELECT 1; END", [("pages > 5", "order")]),
        ("not SQL at all (", []),
    ],
)
def test_conditions_are_taken_apart(sql, expected):
    assert conditions_of(sql) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 FROM books b JOIN authors a ON a.id = b.author_id",
        "SELECT 1 FROM books, authors WHERE author_id = authors.id",
        "SELECT 1 FROM authors WHERE id IN (SELECT author_id FROM books)",
    ],
)
def test_a_join_is_found_however_it_is_written_and_is_no_test(sql):
    found = studied(sql)
    assert ([set(pair) for pair in found.joins], found.tests) == (
        [{column("authors.id"), column("books.author_id")}],
        [],
    )


def test_groups_their_sizes_and_the_cut():
    found = studied("SELECT author_id FROM books GROUP BY 1 HAVING count(*) >= 4 LIMIT 3 OFFSET 2")
    assert (found.grouped, found.counts, found.cut) == ([column("books.author_id")], [4], 5)


def test_a_later_statement_reads_what_an_earlier_one_defines():
    assert conditions_of("CREATE VIEW v AS SELECT pages AS p FROM books", "SELECT 1 FROM v WHERE p = 2") == [
        ("pages = 2", "equal")
    ]


CONDITIONS = st.recursive(
    st.sampled_from(["pages > 2", "price <= 1.3", "title <> 'a'", "pages BETWEEN 2 AND 3", "title IN ('b', 'c')"]),
    lambda inner: (
        st.builds("NOT ({})".format, inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "OR"]), inner)
    ),
    max_leaves=5,
)


@given(CONDITIONS, BOOKS)
def test_the_formula_of_a_filter_passes_the_rows_that_the_filter_does(condition, books):
    found = studied(f"SELECT id FROM books WHERE {condition}")

    def written(formula):
        if formula.joint == "test":
            return f"({spelt(found, found.tests[formula.test])})"
        parts = list(map(written, formula.parts))
        return f"(NOT {parts[0]})" if formula.joint == "not" else f"({f' {formula.joint} '.join(parts)})"

    [formula], rows = found.filters, database(books).execute
    assert (
        rows(f"SELECT id FROM books WHERE {written(formula)}").fetchall()
        == rows(f"SELECT id FROM books WHERE {condition}").fetchall()
    )
