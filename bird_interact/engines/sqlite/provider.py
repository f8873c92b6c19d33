"""SQLite sandboxes: shared reads of a template file, and a private copy of it at the first write."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from bird_interact.core.database import DataSource, LiveFacts, State
from bird_interact.core.errors import SandboxError, SuspectError
from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome, Sandbox, Session
from bird_interact.core.results import NO_STATEMENT, SHOWN_ROWS, PackedRows, Result, unsendable
from bird_interact.core.schema import Catalog, Inspection
from bird_interact.core.settings import Settings
from bird_interact.core.twin import TWIN_RESULT_ROWS, Twin
from bird_interact.engines.refusing import Refusing
from bird_interact.engines.replay import replay
from bird_interact.engines.sqlite.catalog import in_one_spelling, read_catalog, speller, word_list
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.engines.sqlite.template import hold_templates, load_template
from bird_interact.processes.compute import split_aside
from bird_interact.processes.hosts import Host
from bird_interact.processes.memo import Memo
from bird_interact.processes.worker_pool import Worker, WorkerDiedError, WorkerPool
from bird_interact.sql.lexer import first_word
from bird_interact.sql.rows import inserts
from bird_interact.testcases.runner import CaseRunner

T = TypeVar("T")

_GRACE_SECONDS = 2
_OUR_OWN = ("copy", "copy_twin", "duplicate", "remove")  # calls that meet nothing of foreign SQL


class SqliteProvider:
    def __init__(self, host: Host, settings: Settings) -> None:
        limits = settings.limits
        self.host, self.limits = host, limits
        self.cases = CaseRunner(host, settings, "sqlite3")
        self._workers = WorkerPool(host, ["engines.sqlite.objects", "engines.sqlite.worker"], limits.memory_megabytes)
        self._slots = asyncio.Semaphore(limits.parallel_statements)
        self._templates: Memo[tuple[str, LiveFacts]] = Memo(capacity=10_000)
        self._spellers: dict[str, Callable[[str, str], str]] = {}
        self._numbers = itertools.count()
        self._hold = hold_templates()

    async def start(self) -> None:
        async with self._workers.lease():
            """That a worker starts is all there is to know."""

    async def check(self) -> None:
        await self.host.check()

    async def find(self, name: str) -> None:
        """There is no server."""

    async def template(self, source: DataSource) -> tuple[str, LiveFacts]:
        async def load() -> tuple[str, LiveFacts]:
            file, facts = await asyncio.to_thread(load_template, source)
            return await self.host.share(file), facts

        return await self._templates.get(source.digest, load)

    async def speller(self, source: DataSource) -> Callable[[str, str], str]:
        if source.digest not in self._spellers:
            self._spellers[source.digest] = speller((await self.template(source))[1].catalog)
        return self._spellers[source.digest]

    async def prepare(self, source: DataSource) -> LiveFacts:
        return (await self.template(source))[1]

    def open(self, source: DataSource, state: State) -> Sandbox:
        return _Sandbox(self, source, state)

    def new_path(self) -> str:
        return f"{self.host.folder}/copy-{next(self._numbers)}.sqlite"

    @contextlib.asynccontextmanager
    async def session(self, sandbox: "_Sandbox", path: str) -> AsyncIterator["_Session"]:
        async with self._slots:
            session = None
            try:
                async with self._workers.lease() as worker:
                    session = _Session(self, worker, sandbox, path)
                    try:
                        yield session
                    except SandboxError:
                        # Whatever killed one process may have killed others, whose end we have yet to read.
                        await asyncio.gather(worker.end(), self.cases.close())
                        raise
                    finally:
                        if session.may_have_written and worker.usable:
                            await _call(worker, "release")
            finally:
                if session and session.copy and not session.keep_copy:
                    await self._remove(session.copy)

    async def remove(self, path: str) -> None:
        async with self._slots:  # or many episodes that close at once would each start a worker
            await self._remove(path)

    async def _remove(self, path: str) -> None:
        with contextlib.suppress(SandboxError):  # the whole folder goes at the end
            async with self._workers.lease() as worker:
                await _call(worker, "remove", path)

    async def close(self) -> None:
        await asyncio.gather(self._workers.close(), self.cases.close())
        os.close(self._hold)


async def _call(worker: Worker, *message: Any) -> Any:
    try:
        succeeded, value = await worker.exchange(message)
    except WorkerDiedError as error:
        if error.was_killed_from_outside or message[0] in _OUR_OWN:
            raise
        raise SuspectError(str(error), shown="it crashed the database") from None
    if not succeeded:
        problem, may_be_sqls_doing = value
        if may_be_sqls_doing:  # it can corrupt its own copy, or define what cannot be read; it cannot break a disk
            raise SuspectError(f"SQLite failed: {problem}", shown=problem)
        raise SandboxError(f"SQLite failed: {problem}")
    return value


@lru_cache(maxsize=4096)
def _rows_of(twin: Twin) -> tuple[list[str], bool]:
    return inserts(twin, SQLITE), twin.backwards


async def _statements(sql: str) -> list[tuple[str, str]]:
    return [(first_word(text), text) for text in await split_aside(sql, SQLITE)]


class _Session:
    def __init__(self, provider: SqliteProvider, worker: Worker, sandbox: "_Sandbox", path: str) -> None:
        self._provider, self._worker, self._sandbox, self._path = provider, worker, sandbox, path
        self.copy: str | None = None
        self.keep_copy = False
        self._is_on_twin = False

    @property
    def may_have_written(self) -> bool:
        return self.copy is not None or self._is_on_twin

    async def read(self, sql: str) -> Result:
        return (await self._send(sql, SHOWN_ROWS, commit=False, drain=False))[0]

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        result, refused = await self._send(sql, keep_rows, commit, drain=keep_rows is not None)
        if refused and not self.may_have_written:
            self.copy = self._provider.new_path()
            await _call(self._worker, "copy", self._path, self.copy, self._provider.limits.disk_megabytes)
            return await self.run(sql, keep_rows, commit)
        return result

    async def try_each(self, statements: Sequence[str]) -> list[Result]:
        limits = self._provider.limits
        if not (statements and self.may_have_written) or self._worker.ended or unsendable("".join(statements)):
            return [await self.run(statement, 0) for statement in statements]
        bounds = limits.statement_timeout_seconds, 0, limits.result_rows, limits.result_megabytes * 2**20
        replies = await self._in_time("try_each", statements, *bounds)
        return [self._result(reply, 0) for reply in replies or [None] * len(statements)]

    async def try_apart(self, runs: Sequence[Sequence[str]]) -> Result:
        seconds = self._provider.limits.statement_timeout_seconds
        reply = None if self._worker.ended else await self._in_time("try_apart", runs, seconds)
        return Result(rows=reply["found"]) if reply and "found" in reply else self._result(reply, 0)

    async def keep(self, sql: str) -> Sandbox | None:
        if not self.copy:
            return None
        path = self._provider.new_path()
        await _call(self._worker, "duplicate", self.copy, path)
        return self._sandbox.after(sql, path)

    async def start_afresh(self) -> None:
        if self.may_have_written and not self._worker.ended:
            await self._in_time("start_afresh")

    async def rewind(self) -> bool:
        return False  # a new one costs as little

    async def inspect(self, with_catalog: bool) -> Inspection:
        seconds = self._provider.limits.statement_timeout_seconds
        if self._worker.ended or not (found := await self._in_time("inspect", self._path, with_catalog, seconds)):
            return Inspection(error="the session ran out of time")
        spell, catalog = await self._provider.speller(self._sandbox.source), Catalog()
        if with_catalog:
            catalog = await asyncio.to_thread(lambda: read_catalog(in_one_spelling(found["objects"], spell)))
        indexed = {spell(name, "") for name in found["indexed"]}
        word_lists = tuple(word_list(table) for table in catalog.tables if table.name in indexed)
        return Inspection(
            replace(catalog, tables=catalog.tables + word_lists),
            frozenset(spell(name, "") for name in found["written"]),
            found["may_have_defined"],
            tuple((spell(name or "", ""), value) for name, value in found["counters"]),
        )

    async def load(self, twin: Twin) -> str | None:
        """Go on with the twin's rows. Returns the error, if the schema refuses them."""
        self._is_on_twin = True
        growth = self._provider.limits.disk_megabytes
        error: str | None = await _call(self._worker, "copy_twin", self._path, twin.digest, *_rows_of(twin), growth)
        return error

    async def read_twins(self, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        limits = self._provider.limits
        twins = {twin.digest: _rows_of(twin) for twin, _ in jobs}
        work = [(twin.digest, await _statements(sql)) for twin, sql in jobs]
        bounds = limits.statement_timeout_seconds, TWIN_RESULT_ROWS, 0, limits.result_megabytes * 2**20
        replies = await self._in_time("read_twins", self._path, twins, work, *bounds)
        return [self._result(reply, TWIN_RESULT_ROWS) for reply in replies or [None] * len(jobs)]

    async def _send(self, sql: str, keep_rows: int | None, commit: bool, drain: bool) -> tuple[Result, bool]:
        """The result, and whether the read-only guard refused the SQL."""
        limits = self._provider.limits
        seconds = limits.statement_timeout_seconds
        statements = await _statements(sql)
        if self._worker.ended:
            return Result.timeout(seconds), False
        if (problem := unsendable(sql)) or not statements:
            return problem or Result.failure(NO_STATEMENT), False
        spare_rows = limits.result_rows if drain else 0
        bounds = limits.result_rows if keep_rows is None else keep_rows, spare_rows, limits.result_megabytes * 2**20
        reply = await self._in_time("run", self._path, statements, commit, seconds, *bounds)
        result = self._result(reply, keep_rows)
        if result.size > 2**20:
            await asyncio.sleep(0.001)  # receiving it took a turn of the loop, and reading it takes another
        return result, bool(reply and reply.get("refused"))

    async def _in_time(self, *message: Any) -> Any:
        """None if the worker is stuck inside one operation, where SQLite does not look at the clock."""
        try:
            async with asyncio.timeout(self._provider.limits.statement_timeout_seconds + _GRACE_SECONDS):
                return await _call(self._worker, *message)
        except TimeoutError:
            await self._worker.end()
            await self._provider.host.check()
            return None

    def _result(self, reply: dict[str, Any] | None, keep_rows: int | None) -> Result:
        limits = self._provider.limits
        timeout = Result.timeout(limits.statement_timeout_seconds) if reply is None or reply.get("timed_out") else None
        if reply is None or "error" in reply:
            facts = reply or {}
            failure = timeout or Result.failure(facts["error"])
            return replace(
                failure, **{key: facts[key] for key in ("diagnostics", "transaction", "seconds") if key in facts}
            )
        if "too_large" in reply:
            return Result.too_large(f"{limits.result_megabytes} MB")
        if "too_long" in reply or (keep_rows is None and reply.get("truncated")):
            return Result.too_large(f"{limits.result_rows:,} rows")
        if "rows" in reply:
            reply["rows"] = PackedRows(*reply["rows"])
        return Result(**reply)


class _Sandbox:
    def __init__(self, provider: SqliteProvider, source: DataSource, state: State, own_copy: str | None = None) -> None:
        self._provider, self.source, self._state = provider, source, state
        self._path = self._own_copy = own_copy

    def after(self, sql: str, copy: str) -> "_Sandbox":
        return _Sandbox(self._provider, self.source, self._state.after(sql, by_agent=True), copy)

    async def _file(self) -> str:
        if self._path is None:
            template, _ = await self._provider.template(self.source)
            if self._state.history:
                async with self._provider.session(self, template) as session:
                    await replay(self._state, lambda sql: session.run(sql, keep_rows=0))
                    session.keep_copy, self._own_copy = True, session.copy
            self._path = self._own_copy or template
        return self._path

    async def read(self, sql: str) -> Result:
        async with self._provider.session(self, await self._file()) as session:
            return await session.read(sql)

    async def trial(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async with self._provider.session(self, await self._file()) as session:
            return await work(session)

    async def read_twins(self, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        async with self._provider.session(self, await self._file()) as session:
            return await session.read_twins(jobs)

    async def trial_on_twin(self, twin: Twin, work: Callable[[Session], Awaitable[T]]) -> T:
        async with self._provider.session(self, await self._file()) as session:
            error = await session.load(twin)
            return await work(session if error is None else Refusing(error))

    async def run_case(self, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        return await self._provider.cases.run(job, helper)

    async def close(self) -> None:
        if self._own_copy:
            await self._provider.remove(self._own_copy)
        self._path = self._own_copy = None
