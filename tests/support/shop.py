"""A made-up shop with something for every kind of forged task. Its script loads on both engines."""

import json
from datetime import date, timedelta
from random import Random

from bird_interact.sql.rows import listed

SCHEMA = """
CREATE TABLE customers (id integer PRIMARY KEY, name text, region text, plan text, postcode integer, credit integer,
    deposit text, age integer);
CREATE TABLE products (
    id integer PRIMARY KEY, title text, colour text, price numeric(7, 2), weight integer, specs json);
CREATE TABLE orders (
    id integer PRIMARY KEY, customer_id integer REFERENCES customers (id), product_id integer REFERENCES products (id),
    placed_on date, status text, quantity integer, amount numeric(8, 2), note text,
    shelf_bin integer);
"""


def write_shop(folder):
    chance = Random(0)
    pick, between = chance.choice, chance.randint
    customers = [
        (
            n,
            f"Customer {n}",
            pick(["North", "South", "East", "West"]),
            pick(["free", "paid"]),
            between(1000, 9999),
            between(1, 900),
            f"${n * 37 % 90 + 1},{n * 91 % 900 + 100}",
            None if n % 7 == 0 else 18 + n * 13 % 50,
        )
        for n in range(1, 61)
    ]
    products = [
        (
            n,
            f"Product {n}",
            pick(["red", "green", "blue"]),
            between(100, 9000) / 100,
            between(5, 700),
            json.dumps({"watts": between(1, 400)}),
        )
        for n in range(1, 81)
    ]
    days = [str(date(2022, 1, 1) + timedelta(count)) for count in range(900)]
    orders = [
        (
            n,
            between(1, 55),
            between(1, 72),
            pick(days),
            pick(["open", "sent", "lost"]),
            between(1, 90),
            between(500, 90_000) / 100,
            pick([None, "gift", "rush"]),
            n * 7 % 40,
        )
        for n in range(1, 241)
    ]
    tables = {"customers": customers, "products": products, "orders": orders}
    rows = "".join(f"INSERT INTO {name} VALUES {', '.join(map(listed, table))};\n" for name, table in tables.items())
    folder.mkdir()
    (folder / "shop.sql").write_text(SCHEMA + rows)
    return folder
