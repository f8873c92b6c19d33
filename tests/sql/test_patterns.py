"""Texts for the patterns in SQL."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bird_interact.sql.patterns import matching_texts, near_misses

PARTS = ["[A-Z]", "[^@ ]", r"\d", r"\w", r"\s", r"\.", "-", "x", "(ab|c)", r"(?:\d{2}-)", "[a-f0-9]"]
REPEATS = ["", "", "+", "*", "?", "{4}", "{2,}", "{1,2}", "{5,9}"]


@given(st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from(REPEATS)), max_size=6))
def test_a_text_matches_its_pattern(parts):
    pattern = "^[A-Z]" + "".join(part + repeat for part, repeat in parts) + "$"
    [text] = matching_texts(f"CHECK (code ~ '{pattern}')")
    assert re.search(pattern, text)


@given(st.text("[]()^$\\{}|*+?.,-:ad19", max_size=30))
def test_any_pattern_gives_short_texts(pattern):
    sql = f"a ~ '{pattern}' OR b GLOB '{pattern}'"
    assert all(len(text) < 10_000 for text in matching_texts(sql) + near_misses(sql))


@pytest.mark.parametrize(
    ("sql", "pattern"),
    [
        ("a GLOB '[A-Z][0-9].?*'", r"[A-Z]\d\..+"),
        ("a ~ '^[[:upper:]]{2}[[:digit:]]$'", r"[A-Z]{2}\d"),
        (r"a ~ E'^\\d{5}$'", r"\d{5}"),
    ],
)
def test_each_way_to_write_a_pattern_is_read(sql, pattern):
    assert re.fullmatch(pattern, matching_texts(sql)[0])


def test_only_a_fixed_length_is_just_missed():
    assert {4, 6} <= set(map(len, near_misses(r"a ~ '^\d{5}$'")))
    assert len(near_misses(r"a ~ '^\w+@\w+$'")) == 1
    assert matching_texts("a = '[none]'") == []
