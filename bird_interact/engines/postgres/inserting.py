"""A dump's INSERTs of one row each, sent as statements of many rows, which load several times as fast."""

import itertools
import re
from collections import deque

import psycopg

from bird_interact.core.dump import Step, as_bytes
from bird_interact.engines.postgres.admin import Driver

_FEWEST_ROWS, _MOST_ROWS = 8, 1000
_MOST_CHARACTERS = 2**20
# These could tell the difference. So could a default that is computed: from the clock, say, or a sequence.
_WATCHERS = """
    SELECT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE NOT tgisinternal)
        OR EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_type = '3')"""
_QUOTED = re.compile(r"'[^']*'")
_CALL = re.compile(r"\w\((?![\d,]+\))|\"\(|CURRENT_|LOCALTIME")  # and not the length of a type


async def _may_merge(driver: Driver, first: Step) -> bool:
    if driver.info.parameter_status("client_encoding") != "UTF8":  # the driver could not read every plan
        return False
    if await (await driver.execute(_WATCHERS.encode())).fetchone() != (False,):
        return False
    plan = await (await driver.execute(as_bytes(f"EXPLAIN (VERBOSE, COSTS OFF) {first.sql}"))).fetchall()
    output = "".join(line for (line,) in plan if line.lstrip().startswith("Output:"))
    return not _CALL.search(_QUOTED.sub("", output))


async def insert_together(driver: Driver, steps: deque[Step]) -> int:
    """Run and remove the first steps, which are for one table. Returns how many must be run singly instead."""
    first, rows, size = steps[0], [], 0
    head = first.sql[: first.row_at]
    for step in itertools.islice(steps, _MOST_ROWS):
        if step.row_at != first.row_at or not step.sql.startswith(head) or size > _MOST_CHARACTERS:
            break
        rows.append(step.sql[step.row_at :])
        size += len(step.sql)
    try:
        if len(rows) < _FEWEST_ROWS or not await _may_merge(driver, first):
            return len(rows)
        await driver.execute(as_bytes(head + ",".join(rows)))
    except psycopg.Error:  # it has done nothing, and singly the fault is named by its line
        if driver.broken:
            raise
        return len(rows)
    for _ in rows:
        steps.popleft()
    return 0
