import re
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bird_interact.core.replies import UserAction, fenced, sql_block, user_action
from bird_interact.core.results import Result
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.episodes.agent_text import show
from bird_interact.grading.official import comparison as official
from bird_interact.sql import lexer as sql


def soup(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=25).map("".join)


SQL_SOUP = soup(
    "round(", "ROUND (", "(", ")", ",", " ", "x", "1", "--", "/*", "*/", "\n", "\r", "'", '"', ";", "$$", "E'", "\\"
)


@pytest.mark.parametrize(
    ("engine", "text", "count"),
    [
        (POSTGRES, "SELECT ';'; SELECT \";\" -- ;\n; /* ; /* ; */ ; */ ;;", 2),
        (POSTGRES, "DO $a$ BEGIN x; $$; END $a$; SELECT a$b$; SELECT 1", 3),
        (POSTGRES, r"SELECT E'\';'; SELECT '\'; SELECT 1", 3),
        (POSTGRES, "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2); SELECT 3", 2),
        (
            POSTGRES,
            "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; SELECT 2; END; END",
            2,
        ),
        (POSTGRES, "-- note\rCOMMIT; SELECT 1", 2),
        (
            SQLITE,
            "CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; SELECT 1; END; SELECT [;]",
            2,
        ),
        (SQLITE, "-- only a comment", 0),
    ],
)
def test_splitting(engine, text, count):
    assert len(sql.split(text, engine)) == count


@given(SQL_SOUP, st.sampled_from([POSTGRES, SQLITE]))
def test_a_statement_splits_to_itself(text, engine):
    for statement in sql.split(text, engine):
        assert not statement.startswith(("--", "/*", ";", " "))
        assert sql.split(statement, engine) == [statement]


def test_volatility_is_seen_through_views_and_functions():
    names = sql.volatile_objects([("outer_view", "SELECT f()"), ("f", "SELECT now()"), ("plain", "SELECT 1")])
    assert names == {"outer_view", "f"}
    assert sql.is_volatile("SELECT * FROM Outer_View", names)
    assert sql.is_volatile("SELECT date('now')")
    assert sql.is_volatile("SELECT age(born) FROM t")
    assert not sql.is_volatile("SELECT known, age FROM plain", names)


def unwrap_slowly(text):
    """The rule for ROUND, stated the obvious way: unwrap the first call, then look again."""
    while call := re.search(r"round\s*\(", text, re.IGNORECASE):
        depth, comma = 1, None
        for index in range(call.end(), len(text)):
            depth += {"(": 1, ")": -1}.get(text[index], 0)
            if text[index] == "," and depth == 1 and comma is None:
                comma = index
            if depth == 0:
                break
        else:
            return text
        text = text[: call.start()] + text[call.end() : comma or index].strip() + text[index + 1 :]
    return text


@settings(max_examples=1000)
@given(SQL_SOUP)
def test_round_is_unwrapped_by_the_rule(text):
    assert official.drop_round(text) == unwrap_slowly(text)


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("SELECT DISTINCT a /* x */FROM t -- y\n\n\nWHERE b -- z", "SELECT a FROM t \nWHERE b -- z"),
        ("SELECT count(DISTINCT a), 'a distinct b'", "SELECT count(DISTINCT a), 'a b'"),
        ("SELECT\nDISTINCT a", "SELECT\nDISTINCT a"),
        ("SELECT ROUND(round(a + 1, 3) * f(b, c), 2), background(x)", "SELECT a + 1 * f(b, c), backgx"),
    ],
)
def test_the_official_clean_up_keeps_its_faults(text, cleaned):
    assert official.clean(text) == cleaned


def test_official_values():
    row = (Decimal("2.675"), 2.675, datetime(2024, 3, 1, 8), {"b": 1.239, "a": [1]})
    assert official.normalise([row]) == [(Decimal("2.68"), 2.67, "2024-03-01", '{"a": [1], "b": 1.24}')]
    assert official.normalise([([Decimal(1)],)]) is None


@given(st.lists(st.tuples(st.integers(), st.text()), min_size=1, unique=True), st.randoms())
def test_official_comparison(rows, random):
    shuffled = random.sample(rows, len(rows))
    assert official.mismatch(shuffled + rows, rows, ordered=False) is None
    assert (official.mismatch(shuffled, rows, ordered=True) is None) == (shuffled == rows)
    assert official.mismatch(rows[1:], rows, ordered=False) is not None


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Which year?", None),
        ("```python\nx\n```", None),
        ("```sql\nSELECT 1", None),
        ("```SQL\r\nSELECT 1\r\n```", "SELECT 1"),
        ("```sql SELECT 1```", "SELECT 1"),
        ("Not ```sql\nSELECT 1\n``` but\n```postgresql\nSELECT 2\n```", "SELECT 2"),
        ("<think>```sql\nSELECT 1\n```</think>Which year?", None),
    ],
)
def test_sql_blocks(message, expected):
    assert sql_block(message) == expected


@given(soup("`", "```", "```sql", "\n", " ", "x", "sql"))
def test_any_sql_survives_fencing(text):
    assert sql_block(fenced(text)) == (text.strip() or None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<s>labeled("Quality (SNQI)")</s>', UserAction("labeled", "Quality (SNQI)")),
        ("Not labeled(x).\nUnlabelled(3)", UserAction("unlabeled", "3")),
        ("I have no idea", UserAction("unanswerable")),
    ],
)
def test_user_actions(text, expected):
    assert user_action(text) == expected


@settings(max_examples=500)
@given(st.text() | soup("labeled", "un", "(", ")", "\n", '"', "```", "sql", "</think>", " ", "answerable"))
def test_parsers_take_any_text(text):
    assert user_action(text).kind in ("labeled", "unlabeled", "unanswerable")
    assert (sql_block(text) or "") in text


@pytest.mark.parametrize(
    "piece", ["`", "```sql", "labeled(", "labeled ", "round(", "/*", "--", "E'\\", "$a", "(", " ", "\n"]
)
def test_parsers_finish_on_long_repetitive_text(piece):
    text = piece * (200_000 // len(piece))
    assert sql_block(text) in (None, "sql")
    assert len(user_action(text).subject) <= len(text)
    assert len(official.clean(text)) <= len(text)
    assert len(sql.split(text, POSTGRES)) <= 1


def test_what_an_agent_is_shown_is_bounded():
    assert show(Result(("n",), [(n,) for n in range(150)])).splitlines()[-2:] == ["99", "(cut short; there is more)"]
    assert show(Result(("t",), [("x" * 500,)])).splitlines()[-1] == "x" * 100
    assert len(show(Result(("t",), [("a " * 40,)] * 50)).split("\n(cut")[0].split()) == 500
