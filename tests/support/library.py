"""A small schema for tests of pure code, as a catalog and as a SQLite database with any rows."""

import sqlite3

from hypothesis import strategies as st

from bird_interact.engines.sqlite.catalog import read_catalog
from bird_interact.engines.sqlite.objects import list_objects

SCHEMA = """
    CREATE TABLE authors (id INTEGER PRIMARY KEY, name TEXT NOT NULL, born INTEGER);
    CREATE TABLE books (
        id INTEGER PRIMARY KEY, author_id INTEGER NOT NULL REFERENCES authors, title TEXT NOT NULL,
        pages INTEGER, price REAL
    );
    CREATE VIEW long_books AS SELECT title, pages AS size FROM books WHERE pages > 500;"""

# Few values, so that rows tie and lie on boundaries.
BOOKS = st.lists(
    st.tuples(
        st.integers(1, 3),
        st.sampled_from("abcB"),
        st.none() | st.integers(1, 4),
        st.sampled_from([0.4, 1.26, 1.34, 2.5]),
    ),
    max_size=8,
)


def database(books=()):
    connection = sqlite3.connect(":memory:")
    connection.executescript(SCHEMA)
    connection.execute("INSERT INTO authors VALUES (1, 'Ann', 1950), (2, 'Bo', NULL), (3, 'Cy', 1990), (4, 'Di', 1990)")
    connection.executemany("INSERT INTO books VALUES (NULL, ?, ?, ?, ?)", books)
    return connection


CATALOG = read_catalog(list_objects(database()))
TABLES = CATALOG.tables


def column(name):
    """As `table.column`."""
    table, _, own = name.partition(".")
    return next(found.sql_name for found in TABLES if found.name == table), own
