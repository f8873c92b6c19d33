"""The two ways to run SQL: inside a transaction that never commits, and on a copy of one's own."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from bird_interact.core.database import State
from bird_interact.core.ports import Sandbox, Session
from bird_interact.core.results import NO_STATEMENT, SHOWN_ROWS, Result, unsendable
from bird_interact.core.schema import Inspection
from bird_interact.core.twin import TWIN_RESULT_ROWS
from bird_interact.engines.postgres import shortcuts
from bird_interact.engines.postgres.connection import ChunkTooLargeError, Connection
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.inspecting import (
    BEFORE_COMMIT,
    CATALOG_WRITES,
    ROW_WRITES,
    WRITES,
    inspection_query,
    read_inspection,
)
from bird_interact.engines.postgres.own_code import OwnCode
from bird_interact.engines.postgres.trying import outcomes, outcomes_of_runs, script_for_runs, trying_script
from bird_interact.engines.replay import replay
from bird_interact.processes.compute import split_aside
from bird_interact.sql.lexer import mentions

_MOST_STATEMENTS = 500
_AFRESH = "RESET ALL; RESET ROLE; CLOSE ALL; DEALLOCATE ALL; DISCARD TEMP;"
_OF_THE_SERVER = ("57", "58", "XX")  # errors that only a statement sent by itself can be blamed for, or cleared of
_READ_ONLY = "SET TRANSACTION READ ONLY;"
_HOLDS_STATE = """
    SELECT EXISTS (SELECT FROM pg_catalog.pg_class WHERE relnamespace = pg_catalog.pg_my_temp_schema())
        OR EXISTS (SELECT FROM pg_catalog.pg_settings WHERE source = 'session')
        OR EXISTS (SELECT FROM pg_catalog.pg_prepared_statements)
        OR EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE is_holdable)"""

# Given an answer and its connection, a sandbox of the state and a new connection.
Snapshot = Callable[[str, Connection], Awaitable[tuple[Sandbox, Connection]]]


class NeedsWritableCopy(Exception):
    """The shared database will not do. Start again on a borrowed copy."""


class NeedsOwnCopy(Exception):
    """A rollback would not be faithful. Start again on a copy that can commit."""


async def _few_statements(sql: str) -> list[str]:
    statements = await split_aside(sql, POSTGRES)
    if len(statements) > _MOST_STATEMENTS:  # sending them whole is cheaper than checking each
        raise NeedsOwnCopy
    return statements


@lru_cache(maxsize=256)  # every answer to a task is put to the same probes
def _can_go_together(statements: tuple[str, ...], code: OwnCode) -> bool:
    """These are our own changes of rows, so a word such as "now" or "local" in them is only data."""
    if unsendable(";".join(statements)):
        return False
    return all(shortcuts.runs_only_what_it_says(statement, code.hiding_names) for statement in statements)


async def _one_by_one(session: Session, statements: Sequence[str]) -> list[Result]:
    """After a timeout, the rest are not waited for."""
    results: list[Result] = []
    for statement in statements:
        results.append(results[-1] if results and results[-1].timed_out else await session.run(statement, 0))
    return results


class GuardedSession:
    """Statements go one at a time, by a protocol that admits only one, and none that could commit is ever sent."""

    def __init__(
        self, connection: Connection, seconds: float, writable: bool, trust_guard: bool, code: OwnCode
    ) -> None:
        self._code = code
        self._connection, self._seconds = connection, seconds
        self._writable, self._trust_guard = writable, trust_guard
        self._pending = "BEGIN;"  # sent with the next guard, to save a round trip
        self._loaded: list[Any] = []  # the writes of `load`
        self._catalog_writes: object = None  # before the first write
        self._is_on_a_twin = self._has_stamped = False
        self._stamping_writes: object = None
        self._rewinding = ""
        self.may_have_written = False

    async def replay(self, state: State) -> None:
        async def run(sql: str) -> Result:
            return await self._write(await _few_statements(sql), 0)

        await replay(state, run)
        if self._has_stamped:  # each replay would give other values
            raise NeedsOwnCopy
        self._pending += _AFRESH  # on a fresh copy, the history's session would have ended

    async def keep(self, sql: str) -> None:
        """What runs here can be replayed, unless it was stamped."""
        if self._has_stamped:
            raise NeedsOwnCopy

    async def _send_own(self, sql: str) -> Result:
        pending, self._pending = self._pending, ""
        deadline = time.monotonic() + self._seconds
        return await self._connection.query(pending + sql, 1, deadline, single=False, drain=True)

    async def load(self, script: str, restore_sequences: str) -> Result:
        """Run our own writes, as the state that all else starts from."""
        self._is_on_a_twin, self._rewinding = True, f"ROLLBACK TO loaded; DISCARD SEQUENCES; {restore_sequences}"
        return await self._start_from(f"{script}; SAVEPOINT loaded")

    async def rewind(self) -> bool:
        if not (self._is_on_a_twin and self._connection.open):
            return False
        self._pending, self.may_have_written = "", False
        return (await self._start_from(self._rewinding)).error is None

    async def _start_from(self, script: str) -> Result:
        result = await self._send_own(f"{script}; {WRITES}")
        self._loaded = result.rows[0][0] if result.error is None else []
        return result

    async def start_afresh(self) -> None:
        if self.may_have_written:
            self._pending += _AFRESH

    async def inspect(self, with_catalog: bool) -> Inspection:
        result = await self._send_own(f"SAVEPOINT step; {inspection_query(with_catalog, not self._is_on_a_twin)}")
        self._pending = "ROLLBACK TO step;"
        found = await read_inspection(result, self._loaded, self._catalog_writes)
        return found if self.may_have_written else replace(found, written=frozenset(), may_have_defined=False)

    async def read_after(self, setting: str, sql: str) -> Result | None:
        """Read a twin, which `setting` shows. None if that cannot be done here."""
        if not self._connection.open:
            return None
        try:
            statements = await _few_statements(sql)
        except NeedsOwnCopy:
            return None
        if (
            unsendable(sql)
            or shortcuts.needs_owner(sql)
            or not (self._trust_guard and shortcuts.only_reads(statements))
        ):
            return None
        self._pending += setting
        result = await self._attempt(statements, TWIN_RESULT_ROWS, read_only=True, drain=False)
        return None if self._connection.sqlstate in shortcuts.GUARD_ERRORS else result

    async def read(self, sql: str) -> Result:
        statements = await split_aside(sql, POSTGRES)
        if len(statements) > _MOST_STATEMENTS:
            return Result.failure(f"this tool takes at most {_MOST_STATEMENTS} statements at once")
        if any(map(shortcuts.controls_transactions, statements)):
            return Result.failure("this tool is read-only, so it takes no BEGIN, COMMIT or other transaction control")
        return unsendable(sql) or await self._attempt(statements, SHOWN_ROWS, read_only=True, drain=False)

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        if problem := unsendable(sql):
            return problem
        if not commit:
            raise NeedsOwnCopy
        statements = await _few_statements(sql)
        if not self._writable and shortcuts.needs_owner(sql):
            raise NeedsWritableCopy
        if self._trust_guard and not self.may_have_written and shortcuts.only_reads(statements):
            if self._writable and not shortcuts.same_in_one_transaction(sql, self._code.noticing_names):
                raise NeedsOwnCopy  # it could tell that the history was replayed, not committed
            result = await self._attempt(statements, keep_rows, read_only=True, in_chunks=True)
            if self._connection.sqlstate not in shortcuts.GUARD_ERRORS:
                return result
        if not self._writable:
            raise NeedsWritableCopy
        if not self.may_have_written and (counted := await self._send_own(CATALOG_WRITES)).error is None:
            self._catalog_writes = counted.rows[0][0]
        self.may_have_written = True
        return await self._write(statements, keep_rows)

    async def try_each(self, statements: Sequence[str]) -> list[Result]:
        if not (statements and self._is_on_a_twin and _can_go_together(tuple(statements), self._code)):
            return await _one_by_one(self, statements)
        self.may_have_written = True
        result = await self._send_own(f"SAVEPOINT step; {trying_script(statements)}")
        if result.timed_out or not self._connection.open:
            self._pending = "ROLLBACK TO step;"
            return [result] * len(statements)
        found = outcomes(result) if result.error is None else []
        codes = [str(each.diagnostics["sqlstate"]) for each in found if each.diagnostics]
        if not found or any(code.startswith(shortcuts.TRANSACTION_ERRORS + _OF_THE_SERVER) for code in codes):
            raise NeedsOwnCopy
        return found

    async def try_apart(self, runs: Sequence[Sequence[str]]) -> Result:
        """Nothing inside the script's blocks can commit."""
        self._connection.may_hold_state |= not all(
            shortcuts.runs_only_what_it_says(sql, self._code.hiding_names) for run in runs for sql in run
        )
        result = await self._send_own(f"SAVEPOINT step; {script_for_runs(runs)}")
        self._pending = "ROLLBACK TO step;"
        return outcomes_of_runs(result, runs)

    async def _write(self, statements: list[str], keep_rows: int | None) -> Result:
        only_reads, code = shortcuts.only_reads(statements), self._code
        if not shortcuts.can_roll_back(statements, code.noticing_names):
            raise NeedsOwnCopy
        # Here all rows get one time. On a twin, only code that looks at their times could tell.
        if (
            self._is_on_a_twin
            and not only_reads
            and any(mentions(";".join(statements), name) for name in code.stamped_columns)
        ):
            raise NeedsOwnCopy
        watches_stamps = code.stamps_rows and not self._is_on_a_twin
        if watches_stamps and self._stamping_writes is None:
            self._stamping_writes = await self._count_stamping_writes()
        result = await self._attempt(statements, keep_rows, read_only=False, in_chunks=only_reads)
        if self._connection.sqlstate.startswith(shortcuts.TRANSACTION_ERRORS):
            raise NeedsOwnCopy
        if (
            watches_stamps
            and self._connection.open
            and (count := await self._count_stamping_writes()) != self._stamping_writes
        ):
            if self._has_stamped:  # a transaction of its own would have had a later time
                raise NeedsOwnCopy
            self._has_stamped, self._stamping_writes = True, count
        return result

    async def _count_stamping_writes(self) -> object:
        counted = await self._send_own(ROW_WRITES)
        if counted.error is not None or counted.rows[0][0] is None:
            raise NeedsOwnCopy
        return counted.rows[0][0]

    async def _attempt(
        self, statements: list[str], keep_rows: int | None, read_only: bool, drain: bool = True, in_chunks: bool = False
    ) -> Result:
        result, started = Result.failure(NO_STATEMENT), time.monotonic()
        deadline = started + self._seconds
        guard = self._pending + "SAVEPOINT step;"
        for statement in statements:
            # The guard is raised before every statement, as the one before may have lowered it.
            if read_only:
                guard += _READ_ONLY
            if guard:
                await self._connection.command(guard)
            guard = ""
            self._connection.may_hold_state |= not shortcuts.runs_only_what_it_says(statement, self._code.hiding_names)
            try:
                result = await self._connection.query(
                    statement, keep_rows, deadline, single=True, drain=drain, in_chunks=in_chunks
                )
            except ChunkTooLargeError:
                raise NeedsOwnCopy from None
            if result.error is not None:
                break
        if statements:
            self._pending = "ROLLBACK TO step;" if read_only or result.error is not None else ""
        return replace(result, notices=self._connection.take_notices(), seconds=time.monotonic() - started)


class OwnSession:
    """Runs text exactly as the benchmark does: whole, inside a transaction that then commits.

    With `commit=False` the text goes as it is, and transactions are the caller's to begin and end.
    """

    def __init__(self, connection: Connection, seconds: float, snapshot: Snapshot | None = None) -> None:
        self._connection, self._seconds, self._snapshot = connection, seconds, snapshot
        self._written: frozenset[str] | None = frozenset()  # None once a commit has passed unseen
        self.may_have_written = False

    async def keep(self, sql: str) -> Sandbox | None:
        """A database can be copied only with nobody connected, so this session must have nothing to lose."""
        if not self._snapshot or "set_config" in sql.lower():
            return None
        deadline = time.monotonic() + self._seconds
        found = await self._connection.query(_HOLDS_STATE, 1, deadline, single=True, drain=True)
        if found.error is not None or list(found.rows) != [(False,)] or shortcuts.NAMES_A_SETTING.search(sql):
            return None
        kept, self._connection = await self._snapshot(sql, self._connection)
        return kept

    async def try_each(self, statements: Sequence[str]) -> list[Result]:
        return await _one_by_one(self, statements)

    async def try_apart(self, runs: Sequence[Sequence[str]]) -> Result:
        return outcomes_of_runs(await self._send(script_for_runs(runs), 1, time.monotonic() + self._seconds), runs)

    async def start_afresh(self) -> None:
        await self._send(_AFRESH, 0, time.monotonic() + self._seconds)

    async def rewind(self) -> bool:
        return False

    async def inspect(self, with_catalog: bool) -> Inspection:
        """Sent as one message, it is one transaction."""
        result = await self._send(inspection_query(with_catalog, True), 1, time.monotonic() + self._seconds)
        found = await read_inspection(result, None, None)
        return replace(found, written=self._written, may_have_defined=self.may_have_written)

    async def _send(self, text: str, keep_rows: int | None, deadline: float) -> Result:
        """Our own statements count as foreign here: the settings are the agent's, and a commit runs triggers."""
        return await self._connection.query(text, keep_rows, deadline, single=False, drain=True)

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        if problem := unsendable(sql):
            return problem
        statements, deadline = await split_aside(sql, POSTGRES), time.monotonic() + self._seconds
        # The worst is assumed, unless we began the transaction and can look into it just before it commits.
        written, had_written = self._written, self.may_have_written
        self._written, self.may_have_written = None, True
        is_ours = commit and not self._connection.in_transaction
        if is_ours:
            await self._send("BEGIN", 0, deadline)
        endings = self._connection.transactions_ended
        result = await self._send(sql, keep_rows, deadline)
        is_ours = is_ours and endings == self._connection.transactions_ended
        if commit and self._connection.in_transaction:
            found, finish = result, "COMMIT"
            if is_ours and result.error is None:
                found, finish = await self._send(BEFORE_COMMIT, 1, deadline), "ROLLBACK TO looking; COMMIT"
            ending = await self._send(finish if found.error is None else "ROLLBACK", 0, deadline)
            if found.error is not None or ending.error is not None:
                result = ending if found.error is None else found
            elif is_ours and written is not None:
                writes, has_changed, may_do_more = found.rows[0]
                self._written = None if may_do_more else written | {name for name, _ in writes}
                is_read = shortcuts.only_reads(statements) and not (writes or has_changed or may_do_more)
                self.may_have_written = had_written or not is_read
        seconds = time.monotonic() - deadline + self._seconds
        notices, transaction = self._connection.take_notices(), self._connection.transaction
        return replace(result, notices=notices, transaction=transaction, seconds=seconds)
