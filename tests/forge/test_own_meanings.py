"""A team's own terms and saved queries, and the parts of its database that it keeps out."""

import json
import sqlite3
from contextlib import closing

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
    {"id": 0, "knowledge": "Local", "definition": "Lives nearby.", "sql": "region = 'North'"},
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
    assert "its sql has 'North', which" in warnings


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


def test_what_is_excluded_does_not_survive_in_an_index_or_in_the_glossary(tmp_path):
    shop = write_shop(tmp_path / "shop")
    with (shop / "shop.sql").open("a") as file:
        file.write("""; CREATE VIRTUAL TABLE search USING fts5(name); INSERT INTO search SELECT name FROM customers;
            CREATE TABLE memos (text ANY) STRICT; INSERT INTO memos VALUES ('007'), ('a' || char(13, 10) || 'b');""")
    named = {"id": 3, "knowledge": "Item", "definition": "Secretly found by customers.name."}
    write_lines(shop / "shop_kb.jsonl", [TERMS[1], named])
    (tmp_path / "q.sql").write_text("-- List the bulk orders.\nSELECT id FROM orders WHERE quantity >= 40")
    flags = "--exclude", "customers.name", "--count", 1, "--queries", tmp_path / "q.sql", "--engine", "sqlite"
    cli("forge", shop, "--out", tmp_path / "set", *flags)
    everything = b"".join(path.read_bytes() for path in (tmp_path / "set").rglob("*") if path.is_file())
    assert [word for word in (b"Customer 7", b"search", b"Secretly", b"Bulk") if word in everything] == [b"Bulk"]
    with closing(sqlite3.connect(next((tmp_path / "set").rglob("*.sqlite")))) as copy:
        assert copy.execute("SELECT * FROM memos").fetchall() == [("007",), ("a\r\nb",)]


@pytest.mark.postgres
def test_another_schemas_comments_and_rows_do_not_come_along(tmp_path):
    shop = write_shop(tmp_path / "shop")
    with (shop / "shop.sql").open("a") as file:
        file.write("""; CREATE SCHEMA hr; CREATE TABLE hr.orders (note text);
            CREATE TABLE hr.gifts () INHERITS (products);
            COMMENT ON COLUMN orders.note IS 'Ours'; COMMENT ON COLUMN hr.orders.note IS 'Secret';""")
    flags = shop, "--engine", "postgres", "--exclude", "hr", "--count", 1, "--level", 1
    assert "are also in products" in cli("forge", *flags, "--out", tmp_path / "no", expect=2).stderr
    cli("forge", *flags, "--exclude", "products", "--out", tmp_path / "set")
    assert list(json.loads(next((tmp_path / "set").rglob("*meaning*")).read_text()).values()) == ["Ours"]


def test_a_saved_query_is_told_truly_or_left_out(tmp_path):
    over = "sum(CASE WHEN credit > 500 THEN {} ELSE 0 END)"
    queries = {
        "Count and sum the credits over 500.": f"{over.format(1)}, {over.format('credit')} FROM customers",
        "Whose credit is 700 or more?": "name FROM customers WHERE NOT credit < 700",
        "Whose age is over 10% of their credit?": "name FROM customers WHERE 1.0 * age / credit > 0.1",
        "How many bulk buyers placed an order after 2023-06-30?": "count(*) FROM orders WHERE placed_on > '2023-06-30'",
        "Which orders are over 300?": 'id, "absent" FROM orders WHERE amount > 300',
        "Which orders are not huge?": "id FROM orders WHERE amount < 9e999",
    }  # fmt: skip
    write_lines(write_shop(tmp_path / "shop") / "shop_kb.jsonl", [TERMS[1]])
    saved = write_lines(tmp_path / "q.jsonl", [{"question": q, "sql": f"SELECT {sql}"} for q, sql in queries.items()])
    flags = "--engine", "sqlite", "--queries", saved, "--count", 5, "--level", 1, "--json", "--out", tmp_path / "set"
    unused = json.loads(cli("forge", tmp_path / "shop", *flags).stdout)["unused_queries"]
    twice, negated, share, dated, _ = rows = read_lines(tmp_path / "set" / "tasks.jsonl")
    answers = [[point["answer"] for point in row["user_query_ambiguity"]["critical_ambiguity"]] for row in rows[:4]]
    assert [len(each) for each in answers] == [1] * 4
    assert "500" not in twice["follow_up"]["sol_sql"][0]
    assert ("700" in negated["amb_user_query"], "below" in answers[1][0]) == (False, False)
    assert ("10%" in share["amb_user_query"], "above" in answers[2][0]) == (False, False)
    assert dated["knowledge_ambiguity"] == []
    assert ('no column "absent"' in unused[0], "no constant" in unused[1]) == (True, True)
