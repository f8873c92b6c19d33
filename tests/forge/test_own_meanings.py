"""A team's own terms and saved queries, and the parts of its database that it keeps out."""

import json

import pytest
from support.helpers import ENGINES, cli, read_lines, rewards, write_lines
from support.shop import write_shop

TERMS = [
    {
        "id": 1,
        "knowledge": "Net Amount",
        "definition": "The amount less 20% tax: amount / 1.2.",
        "sql": "orders.amount / 1.2",
    },
    {
        "id": 2,
        "knowledge": "Bulk Order",
        "definition": "An order of 40 items or more; see Item.",
        "sql": "quantity >= 40",
    },
    {"id": 3, "knowledge": "Item", "definition": "One unit of a product."},
    {"id": 4, "knowledge": "Trade Secret", "definition": "Nothing that a task needs."},
    {"id": 5, "knowledge": "Doubled Key", "definition": "Twice the id.", "sql": "id * 2"},
    {"id": 6, "knowledge": "Heavy", "definition": "Hard to lift.", "sql": "weight > 450"},
]
QUERIES = """-- Our monthly reports

-- Which customers have a credit of more than 500?
SELECT name FROM customers WHERE credit > 500;

/* What do our bulk orders come to, by status? */
SELECT status, sum(amount) AS takings FROM orders WHERE quantity >= 40 AND status <> 'lost' GROUP BY status;

SELECT count(*) FROM orders;

-- Remove lost orders
DELETE FROM orders WHERE status = 'lost';
-- Whom do we owe?
SELECT name FROM suppliers WHERE debt > 70
"""


@pytest.fixture(scope="module")
def forged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    write_lines(write_shop(folder / "shop") / "shop_kb.jsonl", TERMS)
    (folder / "reports.sql").write_text(QUERIES)
    flags = "--engine", "sqlite", "--queries", folder / "reports.sql", "--count", 7, "--level", 2, "--json"
    done = cli("forge", folder / "shop", "--include", "*", "--out", folder / "set", *flags)
    return folder / "set", json.loads(done.stdout), " ".join(done.stderr.split())


def test_a_saved_querys_constants_and_terms_become_its_doubts(forged, tmp_path):
    credit, bulk, *_ = read_lines(forged[0] / "tasks.jsonl")
    assert credit["sol_sql"] == ["SELECT name FROM customers WHERE credit > 500"]
    [point] = credit["user_query_ambiguity"]["critical_ambiguity"]
    assert credit["amb_user_query"] == f"Which customers have a credit of more than {point['term']}?"
    assert "above 500" in point["answer"]
    assert [(item["term"], item["deleted_knowledge"]) for item in bulk["knowledge_ambiguity"]] == [("Bulk Order", 2)]
    assert "lost" in bulk["user_query_ambiguity"]["critical_ambiguity"][0]["answer"]
    cli("run", "--tasks", forged[0] / "tasks.jsonl", "--agent", "teacher", "--out", tmp_path)
    assert list(rewards(tmp_path).values()) == [1] * 7


def test_what_cannot_be_used_is_named_with_its_cure(forged):
    _, summary, warnings = forged
    for unused, (line, why) in zip(
        summary["unused_queries"], [(9, "no question"), (12, "only reads"), (14, "suppliers")], strict=True
    ):
        assert f"reports.sql, line {line}" in unused
        assert why in unused
    assert 'name one under "table"' in warnings
    assert "its sql has 450, which its definition must state too" in warnings


def test_tasks_use_a_teams_terms_and_only_those_are_copied(forged):
    entries = read_lines(forged[0] / "shop" / "shop_kb.jsonl")
    assert {entry["knowledge"] for entry in entries if entry["id"] < 7} == {"Net Amount", "Bulk Order", "Item"}
    assert not any("sql" in entry for entry in entries)
    assert any("own_term" in row["parts"] for row in read_lines(forged[0] / "tasks.jsonl")[2:])


@pytest.mark.parametrize("engine", ENGINES)
def test_what_is_excluded_is_not_copied(tmp_path, engine):
    shop = write_shop(tmp_path / "shop")
    (shop / "shop_column_meaning_base.json").write_text(
        '{"shop|customers|name": "Secret.", "shop|orders|amount": "Paid."}'
    )
    flags = "--exclude", "Products", "--exclude", "customers.name", "--exclude", "*.note", "--count", 1, "--level", 1
    cli("forge", shop, "--engine", engine, "--out", tmp_path / "set", *flags)
    everything = b"".join(path.read_bytes() for path in (tmp_path / "set").rglob("*") if path.is_file())
    assert [word for word in (b"Customer 7", b"Product 7", b"gift", b"Secret", b"products") if word in everything] == []
    assert all(word in everything for word in (b"North", b"Paid.", b"REFERENCES"))
