"""Asking the database which rows tie."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.library import BOOKS, database

from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.ranking import alias_probes, inner_cut_queries, inner_tie_breaks, ranking

BY_HAND = [(1, "a", 3, 1.0), (1, "B", 2, 2.0), (2, "b", 2, 3.0), (3, "c", 1, 4.0)]


def ranked(sql, books=BY_HAND, aliases=frozenset()):
    connection = database(books)
    columns = tuple(name for name, *_ in connection.execute(sql).description)
    found = ranking(sql, SQLITE, columns, aliases)
    return found and (sorted(connection.execute(found.sql).fetchall(), key=lambda row: row[::-1]), found.offset)


@pytest.mark.parametrize(
    ("sql", "rows", "offset"),
    [
        ("SELECT title FROM books ORDER BY pages DESC LIMIT 2", [("a", 1), ("B", 2), ("b", 2)], 0),
        ("SELECT title FROM books ORDER BY pages LIMIT 1 OFFSET 1", [("c", 1), ("B", 2), ("b", 2)], 1),
        ("SELECT title FROM books ORDER BY 1 COLLATE NOCASE LIMIT 2", [("a", 1), ("B", 2), ("b", 2)], 0),
        ("SELECT title FROM (SELECT * FROM books ORDER BY pages LIMIT 2)", [("c", 1), ("B", 2), ("b", 2)], 0),
        ("SELECT pages FROM books UNION SELECT 9 ORDER BY 1 DESC LIMIT 1", [(9, 1)], 0),
        ("SELECT title FROM books WHERE pages = 2 LIMIT 1", [("B", 1), ("b", 1)], 0),
    ],
)
def test_all_that_tie_at_the_limit_are_ranked(sql, rows, offset):
    assert ranked(sql) == (rows, offset)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT upper(title) FROM (SELECT title FROM books ORDER BY pages)",
        "SELECT title FROM books ORDER BY pages LIMIT 1 OFFSET 0 + 1",
    ],
)
def test_an_order_that_cannot_be_told_gives_no_ranking(sql):
    assert ranked(sql) is None


def test_an_alias_inside_a_sort_key_is_followed_once_no_table_has_that_name():
    sql = "SELECT pages * 2 AS d FROM books ORDER BY -d LIMIT 2"
    assert list(alias_probes(sql, SQLITE)) == ["d"]
    assert ranked(sql, aliases=frozenset("d")) == ([(6, 1), (4, 2), (4, 2)], 0)


def test_ties_at_an_inner_limit_are_broken_both_ways():
    sql = "SELECT min(title) FROM (SELECT title FROM books WHERE pages < 3 ORDER BY pages DESC LIMIT 1)"
    rows = database(BY_HAND).execute
    assert [rows(inner).fetchall() for inner in inner_tie_breaks(sql, SQLITE)] == [[("B",)], [("b",)]]
    assert [len(rows(inner).fetchall()) for inner in inner_cut_queries(sql, SQLITE)] == [1]


@given(BOOKS, st.booleans(), st.integers(1, 4), st.integers(0, 2))
def test_a_rank_is_one_more_than_the_rows_that_come_strictly_before(books, descends, limit, offset):
    keys = {number: (-1 if descends else 1) * (book[2] or 0) for number, book in enumerate(books, 1)}  # NULL is least
    ranks = {number: 1 + sum(other < key for other in keys.values()) for number, key in keys.items()}
    rows, _ = ranked(f"SELECT id FROM books ORDER BY pages {'DESC' * descends} LIMIT {limit} OFFSET {offset}", books)
    assert dict(rows) == {number: rank for number, rank in ranks.items() if rank <= limit + offset}
