"""Slips in a task that leave it playable, but not as its author meant."""

import json

import pytest
from support.helpers import ALIEN, SHARED, cli, read_lines, row, write_lines

from bird_interact import example_folder
from bird_interact.audits.constants import unlearnable
from bird_interact.audits.spelling import misspelt_fields
from bird_interact.engines.postgres.dialect import POSTGRES

LARGE = "SELECT name FROM stations WHERE docks > 15"


def test_validate_warns_of_each(tmp_path):
    rows = {
        "misspelt_field": row(followup={"query": "More.", "sol_sql": "SELECT 2"}),
        "same_answer": row(follow_up={"query": "Again.", "sol_sql": "SELECT count(bike_id) FROM bikes"}),
        "unlearnable_constant": row(LARGE, query="Stations with over 14 docks."),
    }
    tasks = write_lines(tmp_path / "t.jsonl", [item | {"instance_id": name} for name, item in rows.items()])
    result = json.loads(cli("validate", "--tasks", tasks, "--databases", example_folder(), "--json").stdout)
    for audit in result["tasks"]:
        found = [(item["check"], item["severity"]) for item in audit["findings"] if item["check"] != "mutant"]
        assert found == [(audit["task_id"], "warning")]
    assert "follow_up" in result["tasks"][0]["findings"][0]["message"]


def test_misspellings_at_every_level():
    slips = row(
        testCases=["x"], conditions={"ordered": True}, notes="mine", clean_up_sqls=[],
        knowledge_ambiguity=[{"term": "a", "deleted_knowlege": 1}], follow_up={"query": "More.", "condition": {}},
    )  # fmt: skip
    assert dict(misspelt_fields(slips)) == {
        "testCases": "test_cases",
        "conditions.ordered": "conditions.order",
        "knowledge_ambiguity.deleted_knowlege": "knowledge_ambiguity.deleted_knowledge",
        "follow_up.condition": "follow_up.conditions",
    }


@pytest.mark.shared
def test_the_published_files_have_no_misspelt_field():
    rows = read_lines(ALIEN) + read_lines(SHARED / "data" / "mini-interact" / "mini_interact.jsonl")
    assert [slip for item in rows for slip in misspelt_fields(item)] == []


@pytest.mark.parametrize(
    ("sql", "told", "expected"),
    [
        ("SELECT a FROM t WHERE a > 3.5", "over 3", ["3.5"]),
        ("SELECT a FROM t WHERE a > 3.50", "over 3.5.", []),
        ("SELECT a FROM t WHERE a > 0.8 LIMIT 5", "the top five above 80%", []),
        ("SELECT a FROM t WHERE a > 25000", "above $25,000", []),
        ("SELECT round(a * 100.0, 3), b FROM t GROUP BY 2 ORDER BY 2", "", []),
        ("UPDATE t SET a = -42", "", ["42"]),
    ],
)
def test_constants(sql, told, expected):
    assert unlearnable(sql, POSTGRES, (told,)) == expected
