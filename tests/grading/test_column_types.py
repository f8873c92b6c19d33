"""Which changes of a column's type will do for the solution's."""

import pytest

from bird_interact.core.schema import Column
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.grading.writes.column_types import type_will_do


@pytest.mark.parametrize(
    ("request_text", "was", "wanted", "given", "will_do"),
    [
        ("Make it longer.", "character varying(30)", "character varying(60)", "character varying(50)", True),
        ("Make it longer.", "character varying(30)", "character varying(60)", "text", True),
        ("Make it longer.", "character varying(30)", "character varying(60)", "character varying(12)", False),
        ("Allow 60.", "character varying(30)", "character varying(60)", "character varying(50)", False),
        ("Allow 500.", "character varying(30)", "text", "character varying(500)", True),
        ("Lift the limit.", "character varying(30)", "text", "character varying(500)", False),
        ("Allow cents.", "integer", "numeric(12,2)", "numeric(10,2)", True),
        ("Allow cents.", "integer", "numeric(12,2)", "numeric(12,0)", False),
        ("Allow larger sums.", "numeric(8,2)", "numeric(12,2)", "numeric(7,2)", False),
        ("Make it a number.", "character varying(20)", "numeric(10,2)", "numeric", True),
        ("Make it exact.", "double precision", "numeric(10,2)", "numeric", True),
        ("Allow a million.", "numeric(5,2)", "numeric(14,4)", "numeric(12,2)", True),
        ("Allow longer ones.", "character varying(30)", "text", "character varying(255)", True),
        ("Store whole numbers.", "text", "bigint", "integer", True),
        ("Make room.", "integer", "bigint", "smallint", False),
    ],
)
def test_a_changed_type_moves_the_same_way(request_text, was, wanted, given, will_do):
    ours, theirs = (Column("c", "c", type, POSTGRES.kind_of(type)) for type in (wanted, given))
    assert type_will_do(ours, theirs, was, request_text, POSTGRES) == will_do


@pytest.mark.parametrize(
    ("words", "wanted", "wrong", "same"),
    [
        ("of type uuid", "uuid", "point", "uuid"),
        ("of type inet", "inet", "interval", "cidr"),
        ("an interval", "interval", "point", "interval(0)"),
        ("a daterange", "daterange", "int4range", "tsrange"),
        ("an int4range", "int4range", "daterange", "int8range"),
        ("a text[]", "text[]", "boolean[]", "character varying(40)[]"),
        ("an array of tags", "text[]", "text", "character varying[]"),
        ("an array of moods", "mood_kind[]", "text", "feeling[]"),
    ],
)
def test_a_named_type_is_told_from_the_other_rare_ones(words, wanted, wrong, same):
    ours, *given = (Column("c", "c", type, POSTGRES.kind_of(type)) for type in (wanted, wrong, same))
    assert [type_will_do(ours, each, None, f"Add c, {words}.", POSTGRES) for each in given] == [False, True]
