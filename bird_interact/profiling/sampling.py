"""Reading a sample of a real database: the same one every time, in a time that hardly grows with its size."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bird_interact.core.database import State
from bird_interact.core.errors import SolutionTroubleError
from bird_interact.core.schema import Catalog, Table
from bird_interact.core.twin import Cell, StoredRow
from bird_interact.processes.compute import is_light
from bird_interact.profiling.domains import same
from bird_interact.profiling.references import named_references
from bird_interact.profiling.table_sample import ENOUGH_ROWS, Columns, Inclusion, Key, Link, Sample, TableSample, key_of
from bird_interact.sandboxes.workspace import Workspace
from bird_interact.sql.constants import as_number
from bird_interact.sql.rows import listed

_WHOLE_UP_TO = 2_000
_FIRST_ROWS, _SPREAD_ROWS, _FEW_ROWS = 200, 800, 20
_CLOSED_ROWS = 60  # of each larger table, this many come with all that they refer to
_SEARCHED_FOR_REPEATS = 100_000  # rows
_LONGEST_CHAIN = 8
_MOST_COMPOSITE_KEYS = 500


class Sampler:
    """Reads the database as it was loaded."""

    def __init__(self, workspace: Workspace, is_answers: bool = False) -> None:
        """With `is_answers` it is given parts of an answer, whose time and failures are the answer's."""
        self._workspace, self._is_answers, self.dialect = workspace, is_answers, workspace.database.dialect
        self.has_timed_out = False

    async def rows(self, sql: str) -> list[StoredRow] | None:
        """None if the query fails."""
        use = self._workspace.try_answer if self._is_answers else self._workspace.use
        result = await use(State(()), lambda sandbox: sandbox.trial(lambda session: session.run(sql)))
        if result.timed_out and not self._is_answers:  # what is made from this must not depend on a busy machine
            raise SolutionTroubleError("reading the data ran out of time; raise limits.statement_timeout_seconds")
        self.has_timed_out |= result.timed_out
        if result.error is not None:
            return None
        return list(result.rows) if is_light(result) else await asyncio.to_thread(list, result.rows)

    async def holds(self, sample: Sample, inclusion: Inclusion) -> bool:
        table, columns, other, targets = inclusion
        if table.is_whole and other.is_whole:
            return all(None in key or key in other.by(targets) for key in table.by(columns))
        if inclusion not in sample.inclusions:
            mine, theirs = (
                [table.columns[at].sql_name for at in columns],
                [other.columns[at].sql_name for at in targets],
            )
            filled = " AND ".join(f"{name} IS NOT NULL" for name in mine)
            lonely = f"""SELECT {", ".join(mine)} FROM {table.name} WHERE {filled}
                EXCEPT SELECT {", ".join(theirs)} FROM {other.name} LIMIT 1"""
            if (rows := await self.rows(lonely)) is None:
                return False
            sample.inclusions[inclusion] = not rows
        return sample.inclusions[inclusion]

    async def select(self, table: Table, clause: str, most: int) -> list[StoredRow] | None:
        syntax = self.dialect.rows
        stored = [syntax.stored.format(column=column.sql_name) for column in table.columns if not column.generated]
        return await self.rows(
            f"SELECT {', '.join(stored)} FROM {table.sql_name} {clause} {syntax.in_turn} LIMIT {most}"
        )

    async def sample(self, catalog: Catalog) -> Sample:
        sample = Sample({table.sql_name: await self._table_sample(table) for table in stored_tables(catalog)})
        for sampled in sample.tables.values():
            for key in sampled.table.foreign_keys:
                parent = sample.tables.get(table.sql_name) if (table := catalog.target_of(key)) else None
                if parent and (columns := sampled.at(key.columns)) and (targets := parent.at(key.target_columns)):
                    self._add_link(sample, Link(sampled, columns, parent, targets))
        for child, column, candidates in await asyncio.to_thread(list, named_references(sample)):
            for parent, target in candidates:  # a column takes one reference, so the first that holds stands
                await self.link_if_included(sample, child, column, parent, target)
        await self.close(sample, [(sampled, row) for sampled in sample.tables.values() for row in closed_rows(sampled)])
        return sample

    async def _table_sample(self, table: Table) -> TableSample:
        [(count,)] = await self.rows(f"SELECT count(*) FROM {table.sql_name}") or [(0,)]
        assert isinstance(count, int)
        rows = await self.select(table, "", _WHOLE_UP_TO if count <= _WHOLE_UP_TO else _FIRST_ROWS)
        if rows is None:  # too large to read
            rows = await self.select(table, "", _FEW_ROWS) or []
        elif count > _WHOLE_UP_TO:
            spread = self.dialect.rows.spread.format(percent=100 * _SPREAD_ROWS / count, step=count // _SPREAD_ROWS)
            first = set(rows)
            rows += [row for row in await self.select(table, spread, 2 * _SPREAD_ROWS) or () if row not in first]
        sampled = await asyncio.to_thread(TableSample, table, rows, count, self.dialect.rows.are_text)
        for at, domain in enumerate(sampled.domains) if not sampled.is_whole else ():
            if domain.is_unique and (at,) not in sampled.declared_keys:  # a sample seldom has one of many values twice
                name = domain.column.sql_name
                first_rows = f"SELECT {name} FROM {sampled.name} WHERE {name} IS NOT NULL LIMIT {_SEARCHED_FOR_REPEATS}"
                repeat = f"SELECT 1 FROM ({first_rows}) AS first_rows GROUP BY {name} HAVING count(*) > 1 LIMIT 1"
                domain.is_unique = not await self.rows(repeat)
        for at in {at for key in sampled.declared_keys for at in key} if not sampled.is_whole else ():
            if sampled.columns[at].kind == "integer":
                [(largest,)] = await self.rows(f"SELECT max({sampled.columns[at].sql_name}) FROM {sampled.name}") or [
                    (0,)
                ]
                sampled.domains[at].largest = as_number(largest)
        return sampled

    def _add_link(self, sample: Sample, link: Link) -> None:
        child, parent = link.child, link.parent
        is_evident = link.columns in child.declared_keys or child.count >= ENOUGH_ROWS
        is_filled = not any(child.domains[at].has_nulls for at in link.columns)
        is_pairing = child is not parent and child.count == parent.count > 1 and child.is_unique(link.columns)
        sample.links.append(replace(link, is_pairing=is_pairing and is_evident and is_filled))

    async def link_if_included(
        self, sample: Sample, child: TableSample, column: int, parent: TableSample, target: int
    ) -> bool:
        """Take it as a reference if each of the child's values is a key of the parent."""
        is_linked = any(link.child is child and column in link.columns for link in sample.links)
        is_reverse = any(
            link.child is parent and link.parent is child and target in link.columns for link in sample.links
        )
        values = child.domains[column].seen
        if is_linked or is_reverse or not (child.rows and values and parent.domains[target].is_unique):
            return False
        if child is parent and column == target:
            return False
        probed: list[Cell] = values if parent.is_whole else values[:: 1 + len(values) // _CLOSED_ROWS]
        await self._fetch(sample, parent, (target,), [(same(cell),) for cell in probed])
        if not all(sample.row(parent, (target,), (same(cell),)) for cell in probed):
            return False
        self._add_link(sample, Link(child, (column,), parent, (target,)))
        return True

    async def close(self, sample: Sample, rows: Sequence[tuple[TableSample, StoredRow]]) -> None:
        """Fetch the rows that must be there with these."""
        seen = {(sampled.name, row) for sampled, row in rows}
        for _ in range(_LONGEST_CHAIN):
            wanted: dict[tuple[TableSample, Columns], list[Key]] = {}
            ties = {sampled: sample.ties(sampled) for sampled in {sampled for sampled, _ in rows}}
            for sampled, row in rows:
                for columns, other, targets in ties[sampled]:
                    if None not in (key := key_of(row, columns)):
                        wanted.setdefault((other, targets), []).append(key)
            found = []
            for (other, targets), keys in wanted.items():
                await self._fetch(sample, other, targets, keys)
                for key in keys:
                    if (relative := sample.row(other, targets, key)) and (other.name, relative) not in seen:
                        seen.add((other.name, relative))
                        found.append((other, relative))
            rows = found

    async def having(
        self, sampled: TableSample, columns: Columns, keys: Sequence[Key], most: int
    ) -> list[StoredRow] | None:
        """The rows that have one of these keys."""
        names = ", ".join(sampled.columns[at].sql_name for at in columns)
        stored = [[stored_as(sampled, at, cell) for at, cell in zip(columns, key, strict=True)] for key in keys]
        if len(columns) == 1:
            return await self.select(sampled.table, f"WHERE {names} IN {listed(key[0] for key in stored)}", most)
        condition = " OR ".join(f"({names}) = {listed(key)}" for key in stored)
        return await self.select(sampled.table, f"WHERE {condition}", most)

    async def _fetch(self, sample: Sample, sampled: TableSample, columns: Columns, keys: list[Key]) -> None:
        if not (missing := [key for key in dict.fromkeys(keys) if not sample.knows(sampled, columns, key)]):
            return
        missing = missing if len(columns) == 1 else missing[:_MOST_COMPOSITE_KEYS]
        if (rows := await self.having(sampled, columns, missing, 2 * len(missing))) is not None:
            known = sample.relatives.setdefault((sampled.name, columns), {})
            known |= dict.fromkeys(missing) | {key_of(row, columns): row for row in rows}


def stored_as(sampled: TableSample, column: int, cell: Cell) -> Cell:
    """Another table's key, in the type that this column stores."""
    like = sampled.domains[column].seen[:1]
    if like and isinstance(like[0], int | float) and isinstance(cell, str) and (number := as_number(cell)) is not None:
        return int(number) if number == number.to_integral() else float(number)
    return same(cell) if like and isinstance(like[0], str) else cell


def closed_rows(sampled: TableSample) -> list[StoredRow]:
    """The rows whose relatives are always fetched."""
    return sampled.rows[:: 1 + len(sampled.rows) // _CLOSED_ROWS]


def stored_tables(catalog: Catalog) -> list[Table]:
    behind_virtual = tuple(f"{table.name}_" for table in catalog.tables if table.kind == "virtual table")
    return [
        table
        for table in catalog.tables
        if table.kind in ("table", "virtual table")
        and any(not column.generated for column in table.columns)
        and not (table.is_partition or table.name.startswith(behind_virtual))
    ]
