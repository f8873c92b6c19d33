"""Checks that some row passes are never taken for checks that none does."""

import sqlite3
from random import Random

from bird_interact.core.schema import Column, Table
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.grading.writes.closed_columns import _trials

VALUES = {
    "integer": lambda chance: chance.randint(-20, 20),
    "real": lambda chance: chance.randint(-30, 30) / 10,
    "date": lambda chance: f"'2031-01-{chance.randint(1, 9):02}'",
    "text": lambda chance: "'" + "".join(chance.choices("cdx", k=chance.randint(1, 4))) + "'",
}


def test_checks_that_a_row_passes_take_a_value():
    chance, connection, tried = Random(1), sqlite3.connect(":memory:"), 0
    for _ in range(400):
        kind = chance.choice(list(VALUES))
        row, checks = [VALUES[kind](chance) for _ in "ab"], []
        while len(checks) < 4:
            sign, other = chance.choice(["<", ">", "<=", ">=", "=", "<>"]), chance.choice(["b", VALUES[kind](chance)])
            check = f"{'a' if other == 'b' else chance.choice('ab')} {sign} {other}"
            if kind == "text" and chance.random() < 0.4:
                check = f"length({chance.choice('ab')}) {sign} {chance.randint(1, 4)}"
            if connection.execute(f"SELECT {check} FROM (SELECT {row[0]} AS a, {row[1]} AS b)").fetchone()[0]:
                checks.append(check)
        table = Table("main", "t", "t", "table", tuple(Column(name, name, kind, kind) for name in "ab"))
        for _, query in _trials(table, checks, SQLITE):
            assert connection.execute(query).fetchone(), checks
            tried += 1
    connection.close()
    assert tried > 300


def test_the_length_of_a_number_is_not_judged():
    table = Table("main", "t", "t", "table", (Column("year", "year", "integer", "integer"),))
    assert list(_trials(table, ["length(year) = 4"], SQLITE)) == []
    assert len(list(_trials(table, ["year = 4"], SQLITE))) == 1
