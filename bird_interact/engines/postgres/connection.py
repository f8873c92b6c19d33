"""A connection for foreign SQL: bounded in time, rows and bytes, with each error classified where it arises.

It drives libpq directly, because a driver's cursor holds a whole result before anyone can measure it.
"""

import array
import asyncio
import fcntl
import termios
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import psycopg
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from bird_interact.core.errors import SandboxError, ShortageError, SuspectError
from bird_interact.core.results import KEPT_NOTICES, NO_STATEMENT, Result
from bird_interact.core.settings import Limits
from bird_interact.engines.postgres import values

_GRACE_SECONDS = 1.0
_TURN_SECONDS = 0.005
_HOUSEKEEPING_SECONDS = 30.0
_WAITS_FOR_A_SMALL_MESSAGE = 8
_OVERCOUNT = 1.25  # bytes that one read leaves waiting are counted again
_OWN_ROWS = 1_000_000
_WORTH_DRAINING = 5_000  # past this many unwanted rows, a new connection is cheaper
_ROWS = (int(ExecStatus.SINGLE_TUPLE), int(ExecStatus.TUPLES_CHUNK))
_CHUNK_ROWS = 250 if psycopg.capabilities.has_stream_chunked() else 1
_DISK_FAULTS = frozenset({"53100", "58030"})
_CORRUPTIONS = frozenset({"XX001", "XX002"})
# Out of memory, locks or files; or a deadlock, which takes another session.
SHORTAGES = frozenset({"53000", "53200", "53300", "40P01"})
_SHUTDOWNS = frozenset({"57P01", "57P02", "57P03", "57P04", "08006"})
_CANCELLED = "57014"
_MESSAGE_BYTES = 8_000


class ChunkTooLargeError(Exception):
    """The rows may yet be within the limits, one at a time. The connection is closed."""


def _status(end: PGresult) -> str:
    return values.text(end.command_status or b"")


def _failure(error: PGresult) -> Result:
    fields = {name.name.lower(): error.error_field(name) for name in DiagnosticField} | {"text": error.error_message}
    diagnostics = {name: values.text(raw[:_MESSAGE_BYTES]) for name, raw in fields.items() if raw is not None}
    return Result.failure(diagnostics["text"].removeprefix("ERROR:"), diagnostics)


@dataclass
class _Collector:
    """Gathers the results of one message to the server."""

    keep_rows: int
    max_bytes: int
    unwanted_rows_left: float
    result: Result = field(default_factory=Result)
    kept: values.RowPacker = field(default_factory=values.RowPacker)
    truncated: bool = False
    status: str = ""
    sqlstate: str = ""
    origin: bytes = b""
    primary_message: str = ""  # without the context, which quotes the SQL
    abandoned: bool = False
    chunk_rows: int = 1
    chunk_was_too_large: bool = False

    @property
    def forged(self) -> bool:
        """RAISE can give any error code, so it matters where in the server an error arose."""
        return self.origin == b"exec_stmt_raise"

    def refuse_for_size(self) -> None:
        self.result, self.abandoned = Result.too_large(f"{self.max_bytes // 2**20} MB"), True

    def take_rows(self, rows: PGresult) -> None:
        if self.chunk_rows > 1:
            self.status = _status(rows)  # libpq leaves it with a last chunk that is not full
        if wanted := min(rows.ntuples, self.keep_rows - self.kept.count):
            self.kept.add(values.raw_rows(rows, wanted))
            if self.kept.size > self.max_bytes:
                self.refuse_for_size()
                return
        if unwanted := rows.ntuples - wanted:
            self.truncated = True
            self.unwanted_rows_left -= unwanted
            if self.unwanted_rows_left < 0:
                self._take_table(rows)
                self.abandoned = True

    def take_end(self, end: PGresult) -> None:
        if end.status == ExecStatus.TUPLES_OK:
            self._take_table(end)
        elif end.status == ExecStatus.COMMAND_OK:
            self.result = Result(affected=-1 if end.command_tuples is None else end.command_tuples, status=_status(end))
        elif end.status == ExecStatus.EMPTY_QUERY:
            self.result = Result.failure(NO_STATEMENT)
        elif end.status != ExecStatus.FATAL_ERROR:
            self.result, self.abandoned = Result.failure("COPY to or from the client is not available"), True
        elif not self.sqlstate:
            self.sqlstate = (end.error_field(DiagnosticField.SQLSTATE) or b"").decode()
            self.primary_message = values.text((end.error_field(DiagnosticField.MESSAGE_PRIMARY) or b"")[:200])
            self.origin = end.error_field(DiagnosticField.SOURCE_FUNCTION) or b""
            self.result = _failure(end)

    def _take_table(self, described: PGresult) -> None:
        # A binary cursor sends what no decoder reads, so its values count as being of no known type.
        types = [0 if described.fformat(column) else described.ftype(column) for column in range(described.nfields)]
        rows, fingerprint = self.kept.finish(types)
        self.result = Result(
            columns=tuple(values.text(described.fname(column) or b"") for column in range(len(types))),
            rows=rows,
            fingerprint=fingerprint,
            truncated=self.truncated,
            padded=frozenset(column for column, oid in enumerate(types) if oid in values.PADDED_OIDS),
            reals=frozenset(column for column, oid in enumerate(types) if oid in values.REAL_OIDS),
            size=self.kept.size,
            column_facts=tuple(
                (oid, described.fsize(at), described.fmod(at), described.ftable(at), described.ftablecol(at))
                for at, oid in enumerate(types)
            ),
            status=_status(described) or self.status,
        )
        self.kept, self.truncated, self.status = values.RowPacker(), False, ""


class Connection:
    def __init__(
        self, driver: psycopg.AsyncConnection[Any], limits: Limits, terminate: Callable[[int], Awaitable[None]]
    ) -> None:
        self._driver = driver  # it owns the socket
        self._libpq = driver.pgconn
        self._libpq.notice_handler = self._on_notice
        self._libpq.notify_handler = None
        self._limits, self._terminate = limits, terminate
        self.pid = self._libpq.backend_pid
        self._last_words = ""
        self._message_bytes = 0
        self._notices: deque[bytes] = deque(maxlen=KEPT_NOTICES)
        self._foreign_sql_ran = False
        self._ended_by: Result | None = None
        self.sqlstate = ""  # of the last error
        self.transactions_ended = 0  # as the server reports them, so at least as many as there were
        self.may_hold_state = False  # of a kind that neither a rollback nor any reset removes

    def _on_notice(self, notice: PGresult) -> None:
        if notice.error_field(DiagnosticField.SEVERITY_NONLOCALIZED) == b"FATAL":
            self._last_words = (notice.error_field(DiagnosticField.SQLSTATE) or b"").decode()
        self._message_bytes = 0
        self._notices.append(notice.error_message[:_MESSAGE_BYTES])

    def take_notices(self) -> tuple[str, ...]:
        """The last notices since the previous call."""
        notices = tuple(map(values.text, self._notices))
        self._notices.clear()
        return notices

    @property
    def open(self) -> bool:
        return self._libpq.status == ConnStatus.OK

    @property
    def in_transaction(self) -> bool:
        return self._libpq.transaction_status != TransactionStatus.IDLE

    @property
    def is_idle(self) -> bool:
        """Whether no statement is under way."""
        return self._libpq.transaction_status != TransactionStatus.ACTIVE

    @property
    def transaction(self) -> Literal["idle", "open", "failed"]:
        if not self.in_transaction:
            return "idle"
        return "open" if self._libpq.transaction_status == TransactionStatus.INTRANS else "failed"

    def still_alive(self) -> bool:
        """Whether an idle connection has survived its wait, as far as can be told without a round trip."""
        try:
            self._libpq.consume_input()
            self._libpq.is_busy()
        except psycopg.Error:
            return False
        return self.open and not self._last_words

    def close(self) -> None:
        self._libpq.finish()

    async def command(self, sql: str) -> Result:
        """Run our own SQL, which has no reason to fail unless foreign SQL has already ended the session."""
        try:
            async with asyncio.timeout(_HOUSEKEEPING_SECONDS):
                collector = await self._exchange(sql, False, _Collector(_OWN_ROWS, 2**30, float("inf")))
        except TimeoutError:
            raise SandboxError("PostgreSQL stopped answering") from None
        if collector.sqlstate == _CANCELLED and self._foreign_sql_ran:
            self._end_by_own_settings()
        if collector.result.error is not None and not self._ended_by:
            problem = f"PostgreSQL failed: {collector.result.error}"
            if collector.sqlstate in SHORTAGES:
                raise ShortageError(problem)
            if self._foreign_sql_ran and collector.sqlstate not in _DISK_FAULTS:
                raise SuspectError(problem, shown=collector.result.error)
            raise SandboxError(problem)
        return collector.result

    async def reset(self, sql: str) -> Result:
        """Run `sql`, which must undo all that foreign SQL did to the session."""
        result = await self.command(sql)
        self._foreign_sql_ran = False
        return result

    async def end(self, reason: str) -> None:
        """Stop the session for something that its SQL did. Whatever it runs fails with `reason`."""
        self._ended_by = self._ended_by or Result.failure(reason)
        await self._terminate(self.pid)

    def _end_by_own_settings(self) -> Result:
        # A session may give itself a timeout of a millisecond, or make every error fatal.
        self.close()
        self._ended_by = Result.failure("the session was ended by a setting that it had changed")
        return self._ended_by

    async def query(
        self, sql: str, keep_rows: int | None, deadline: float, *, single: bool, drain: bool, in_chunks: bool = False
    ) -> Result:
        """Run foreign SQL. With `single`, the server refuses more than one statement."""
        limits = self._limits
        unwanted = limits.result_rows if drain else _WORTH_DRAINING
        if keep_rows is None:
            unwanted = 0
        kept = limits.result_rows if keep_rows is None else keep_rows
        collector = _Collector(
            kept, limits.result_megabytes * 2**20, unwanted, chunk_rows=_CHUNK_ROWS if in_chunks else 1
        )
        self.sqlstate, self._foreign_sql_ran = "", True
        try:
            # The server's own timeout comes first, but SQL can switch that off or trap it.
            async with asyncio.timeout(deadline + _GRACE_SECONDS - time.monotonic()):
                await self._exchange(sql, single, collector)
        except TimeoutError:
            self._ended_by = Result.timeout(limits.statement_timeout_seconds)
            await self._terminate(self.pid)  # if even this fails, the server is at fault
            return self._ended_by
        if collector.abandoned:
            self._ended_by = Result.failure("the connection was closed after an oversized result")
            await self._terminate(self.pid)
        if collector.chunk_was_too_large:
            raise ChunkTooLargeError
        if collector.result.truncated and (keep_rows is None or (drain and collector.abandoned)):
            return Result.too_large(f"{limits.result_rows:,} rows")
        self.sqlstate = collector.sqlstate
        problem = f"PostgreSQL failed: {collector.result.error}"
        if not collector.forged and self.sqlstate in _DISK_FAULTS:
            raise SandboxError(problem)
        if not collector.forged and self.sqlstate in SHORTAGES | _CORRUPTIONS:
            kind = ShortageError if self.sqlstate in SHORTAGES else SuspectError
            raise kind(problem, shown=collector.result.error)
        if collector.origin == b"ProcessInterrupts" and self.sqlstate == _CANCELLED:
            if time.monotonic() >= deadline:
                return Result.timeout(limits.statement_timeout_seconds)
            # So also shows a session's own timeout that fired as an earlier statement ended.
            if "user request" in collector.primary_message:
                raise SuspectError("someone else cancelled the statement", shown=collector.result.error)
        return collector.result

    async def _exchange(self, sql: str, single: bool, collector: _Collector) -> _Collector:
        if self._ended_by:
            collector.result = self._ended_by
            return collector
        try:
            await self._send(sql.encode("utf-8", "replace"), single, collector.chunk_rows)
            await self._receive(collector)
        except psycopg.Error as error:
            collector.result = Result.failure(collector.result.error or str(error))
            self.close()
        except BaseException:
            self.close()
            raise
        if collector.abandoned:
            self.close()
        elif self._ended_by:  # from outside, meanwhile
            self.close()
            collector.result, collector.sqlstate = self._ended_by, ""
        elif not self.open:
            cause = collector.sqlstate or self._last_words
            problem = f"the connection to PostgreSQL was lost: {collector.result.error}"
            if not self._foreign_sql_ran or (cause in _SHUTDOWNS | _DISK_FAULTS and not collector.forged):
                raise SandboxError(problem)
            if not cause:
                raise SuspectError(problem, shown="it crashed the database")
            collector.result = self._end_by_own_settings()
        return collector

    async def _send(self, sql: bytes, single: bool, chunk_rows: int) -> None:
        if single:
            self._libpq.send_query_params(sql, None)
        else:
            self._libpq.send_query(sql)
        if chunk_rows > 1:
            self._libpq.set_chunked_rows_mode(chunk_rows)
        else:
            self._libpq.set_single_row_mode()
        loop = asyncio.get_running_loop()
        while self._libpq.flush():
            await self._until(loop.add_writer, loop.remove_writer)

    async def _receive(self, collector: _Collector) -> None:
        libpq, loop = self._libpq, asyncio.get_running_loop()
        is_busy, get_result = libpq.is_busy, libpq.get_result
        pause_at = time.monotonic() + _TURN_SECONDS
        while not collector.abandoned:
            if time.monotonic() > pause_at:  # libpq may hold any number of rows already
                await asyncio.sleep(0)
                pause_at = time.monotonic() + _TURN_SECONDS
            waits = self._message_bytes = 0
            while is_busy():
                await self._until(loop.add_reader, loop.remove_reader)
                waits += 1
                if waits > _WAITS_FOR_A_SMALL_MESSAGE and self._is_message_past(collector.max_bytes):
                    collector.refuse_for_size()
                    collector.chunk_was_too_large = collector.chunk_rows > 1
                    return
                libpq.consume_input()
                while libpq.notifies():
                    pass
            if (result := get_result()) is None:
                return
            if result.status in _ROWS:
                collector.take_rows(result)
            else:
                self.transactions_ended += result.command_status in (b"COMMIT", b"ROLLBACK", b"PREPARE TRANSACTION")
                collector.take_end(result)

    def _is_message_past(self, most_bytes: int) -> bool:
        """libpq gathers a whole row, or chunk of rows, before it shows any, so a huge one is measured at the socket."""
        waiting = array.array("i", [0])
        fcntl.ioctl(self._libpq.socket, termios.FIONREAD, waiting)
        self._message_bytes += waiting[0]
        return self._message_bytes > _OVERCOUNT * most_bytes

    async def _until(self, watch: Callable[..., None], unwatch: Callable[[int], bool]) -> None:
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        socket = self._libpq.socket
        watch(socket, lambda: None if ready.done() else ready.set_result(None))
        try:
            await ready
        finally:
            unwatch(socket)

    async def stop_if_abandoned(self) -> None:
        """After a cancellation, the server may still be at work on the closed connection."""
        if not self.open and not self._ended_by:
            await self._terminate(self.pid)
