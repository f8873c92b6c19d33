"""Many small databases of one table each, so that a tiny model must read the schema and cannot learn it by heart."""

import sqlite3
from contextlib import closing
from random import Random

THINGS = """bikes books boats farms hotels lamps parks phones planes ponds shops songs stores tents towers trains trucks
villas watches wells bridges chairs clinics courses drones games gardens ovens printers routes""".split()  # noqa: SIM905
MEASURES = "price weight height width speed cost length volume power depth rent distance capacity revenue".split()  # noqa: SIM905
CATEGORIES = {
    "color": ["red", "green", "blue", "white"],
    "region": ["north", "south", "east", "west"],
    "brand": ["Acme", "Nova", "Orbit", "Zenith"],
    "season": ["spring", "summer", "autumn", "winter"],
    "material": ["wood", "steel", "glass", "stone"],
}
ROWS = 80


def write_databases(folder, count):
    """Returns their folders."""
    for table in THINGS[:count]:
        chance = Random(table)
        sizes = {measure: chance.choice((90, 400, 900)) for measure in chance.sample(MEASURES, 3)}
        category = chance.choice(list(CATEGORIES))
        (own := folder / table).mkdir(parents=True)
        with closing(sqlite3.connect(own / f"{table}.sqlite")) as database, database:
            measures = ", ".join(f"{measure} INTEGER" for measure in sizes)
            database.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, name TEXT, {category} TEXT, {measures})")
            for id in range(1, ROWS + 1):
                numbers = [chance.randint(5, size) for size in sizes.values()]
                row = id, f"{table[:3].title()} {id}", chance.choice(CATEGORIES[category]), *numbers
                database.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", row)
        (own / f"{table}_schema.txt").write_text(f"{table}(id, name, {category}, {', '.join(sizes)})")
        yield own
