"""The parts that a pattern asks for by looking ahead."""

from bird_interact.sql.patterns import wanted_parts


def test_each_lookahead_gives_a_part():
    assert wanted_parts("code ~ '^(?=.*[0-9])(?=.*[A-Z]).{8,}$'") == ["0", "Z"]


def test_a_long_lookahead_with_a_group_in_it_is_passed_over():
    """Tried in every way that its escapes can be read, it would never end."""
    assert wanted_parts("code ~ '(?=" + r"\d" * 80 + "(a|b))x'") == ["x"]
