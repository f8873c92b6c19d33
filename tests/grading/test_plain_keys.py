"""A draft is spared its trial load only where no index could refuse it."""

import pytest
from support.helpers import ENGINES, environment

from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.twins.plain_keys import has_plain_keys

# A table's further rules, its two rows, and whether they surely hold.
CASES = [
    ("CREATE INDEX i0 ON t0 (a, name); CREATE UNIQUE INDEX u0 ON t0 (a, id)", [(1, 5, "x"), (2, 5, "x")], True),
    ("", [(1, 5, "x"), ("1", 6, "y")], False),
    ("", [(1, 5, "x"), ("01", 6, "y")], False),
    ("CREATE UNIQUE INDEX u3 ON t3 (a) WHERE id > 0", [(1, 5, "x"), (2, 5, "y")], False),
    ("CREATE UNIQUE INDEX u4 ON t4 (abs(a))", [(1, 5, "x"), (2, -5, "y")], False),
    ("CREATE UNIQUE INDEX u5 ON t5 (name)", [(1, 5, "x"), (2, 6, "X")], False),
    ("CREATE INDEX i6 ON t6 ((1 / a))", [(1, 0, "x"), (2, 6, "y")], False),
]


@pytest.mark.parametrize("engine", ENGINES)
async def test_only_distinct_whole_numbers_under_plain_indexes_surely_hold(tmp_path, engine):
    table = "CREATE TABLE t{} (id integer PRIMARY KEY, a integer CHECK (a < 9), name text); {};"
    (tmp_path / "w").mkdir()
    (tmp_path / "w" / "w.sql").write_text("".join(table.format(at, case[0]) for at, case in enumerate(CASES)))
    async with environment(tmp_path, engine=engine) as env:
        catalog = (await env.database("w")).facts.catalog
    found = []
    for at, (_, rows, _) in enumerate(CASES):
        [stored] = [each for each in catalog.tables if each.name == f"t{at}"]
        names = {stored.sql_name: tuple(column.sql_name for column in stored.columns)}
        draft = Draft(tuple(Row(stored.sql_name, cells, False) for cells in rows), names)
        found.append(has_plain_keys(draft, catalog))
    assert found == [holds for _, _, holds in CASES]
