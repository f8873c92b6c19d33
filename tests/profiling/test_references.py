"""An undeclared reference needs names and values that both bear it out."""

import sqlite3

import pytest
from support.helpers import environment, task

from bird_interact.profiling.sampling import Sampler

SERIAL, FEW, TEXT = "n", "1 + n % 7", "'K' || char(64 + n)"
SOME_TEXT, ELSEWHERE = "'K' || char(65 + n % 7)", "100 + n % 7"


async def references(folder, tables):
    """Each table has 24 rows. A column is its definition, and its value in row n."""
    (folder / "d").mkdir()
    with sqlite3.connect(folder / "d" / "d.sqlite") as connection:
        for name, columns in tables.items():
            connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
            numbers = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 24)"
            connection.execute(f"INSERT INTO {name} {numbers} SELECT {', '.join(columns.values())} FROM r")
    async with environment(folder) as env:
        workspace = await env.workspace(task(selected_database="d"))
        sample = await Sampler(workspace).sample(workspace.database.facts.catalog)
        await workspace.close()
    return {f"{k.child.table.name}.{k.child.columns[k.columns[0]].name} {k.parent.table.name}" for k in sample.links}


def keyed(key, **others):
    return {f"{key} integer PRIMARY KEY": SERIAL, **others}


CASES = {
    "own keys that end alike": (
        {"rides": keyed("ride_id"), "riders": keyed("rider_id"), "repairs": keyed("repair_id")},
        [],
    ),
    "an own key that ends in another": (
        {"items": keyed("item_id"), "order_items": keyed("order_item_id", item_id=FEW)},
        ["order_items.item_id items"],
    ),
    "the same in capitals": ({"Line": keyed("LineId"), "InvoiceLine": keyed("InvoiceLineId")}, []),
    "the same without declared keys": ({"items": {"item_id": SERIAL}, "order_items": {"order_item_id": SERIAL}}, []),
    "an own key that is not named after its table": ({"items": keyed("item_id"), "basket": keyed("line_item_id")}, []),
    "own keys of one name": ({"logs": keyed("entry_id"), "notes": keyed("entry_id")}, []),
    "a table of details": ({"users": keyed("user_id"), "profiles": keyed("user_id")}, ["profiles.user_id users"]),
    "a role": ({"users": keyed("id"), "posts": keyed("id", EditorUserID=FEW)}, ["posts.EditorUserID users"]),
    "words run together": ({"paper": keyed("paperid"), "cite": {"citedpaperid": FEW}}, ["cite.citedpaperid paper"]),
    "a word inside another": ({"ports": keyed("id"), "visits": keyed("id", report_id=FEW, passportid=FEW)}, []),
    "the longest name": (
        {"items": keyed("id"), "order_items": keyed("id"), "returns": keyed("id", order_item_id=FEW)},
        ["returns.order_item_id order_items"],
    ),
    "counts and rates": (
        {"items": keyed("id"), "shops": keyed("id", num_items=FEW, items=FEW, price_per_item=FEW)},
        [],
    ),
    "a scale named like a table": ({"grades": keyed("id"), "students": keyed("id", grade=FEW)}, []),
    "a table's bare name": ({"grades": keyed("id"), "notes": keyed("id", grade="25 - n")}, ["notes.grade grades"]),
    "a list of the table's own": (
        {"types": keyed("id"), "ticket_types": keyed("id"), "tickets": keyed("id", type_id=FEW)},
        ["tickets.type_id ticket_types"],
    ),
    "a table of lines, which is no such list": (
        {"items": keyed("id"), "order_items": keyed("id", order_id=FEW), "orders": keyed("id", item_id=FEW)},
        ["orders.item_id items", "order_items.order_id orders"],
    ),
    "a name without the values": ({"users": keyed("id"), "posts": keyed("id", user_id=ELSEWHERE)}, []),
    "values without a name": ({"grades": {"code text PRIMARY KEY": TEXT}, "seats": keyed("id", aisle=SOME_TEXT)}, []),
    "text": (
        {"airports": {"code text PRIMARY KEY": TEXT}, "flights": keyed("id", source_airport=SOME_TEXT)},
        ["flights.source_airport airports"],
    ),
    "a declared key": (
        {"users": keyed("id"), "staff": keyed("id"), "posts": keyed("id", **{"user_id REFERENCES staff": FEW})},
        ["posts.user_id staff"],
    ),
}


@pytest.mark.parametrize("name", CASES)
async def test_references(tmp_path, name):
    tables, expected = CASES[name]
    assert await references(tmp_path, tables) == set(expected)
