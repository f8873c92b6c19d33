"""PostgreSQL sandboxes. Work runs in the cheapest of three places that gives the same result as a fresh copy:

1. the shared database, read-only;
2. a borrowed copy, in a transaction that is rolled back;
3. a copy of its own, which is then dropped.
"""

import asyncio
import contextlib
import dataclasses
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar

from bird_interact.core.database import DataSource, LiveFacts, State
from bird_interact.core.errors import SandboxError, SetupError, ShortageError
from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome, Sandbox, Session
from bird_interact.core.results import Result
from bird_interact.core.settings import Settings
from bird_interact.core.twin import TWIN_RESULT_ROWS, Twin
from bird_interact.engines.postgres import shortcuts
from bird_interact.engines.postgres.admin import Admin
from bird_interact.engines.postgres.blank import loading_script
from bird_interact.engines.postgres.cluster import PrivateCluster
from bird_interact.engines.postgres.connection import Connection
from bird_interact.engines.postgres.container_server import ContainerServer
from bird_interact.engines.postgres.copies import Copies, Copy
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.engines.postgres.monitor import Monitor
from bird_interact.engines.postgres.server import Server, UserServer
from bird_interact.engines.postgres.sessions import GuardedSession, NeedsOwnCopy, NeedsWritableCopy, OwnSession
from bird_interact.engines.postgres.template import Template, load_template
from bird_interact.engines.postgres.twins import TwinPlaces, is_out_of_time
from bird_interact.engines.refusing import Refusing
from bird_interact.engines.replay import replay
from bird_interact.processes.hosts import Host
from bird_interact.processes.memo import Memo
from bird_interact.testcases.runner import CaseRunner

T = TypeVar("T")

_SLOW_REPLAY_SECONDS = 0.5


def _server(host: Host, settings: Settings) -> Server:
    if settings.dsn:
        return UserServer(settings.dsn.get_secret_value())
    if settings.provider == "docker":
        return ContainerServer(host, settings.limits.memory_megabytes)
    return PrivateCluster(settings.limits.memory_megabytes)


class PostgresProvider:
    def __init__(self, host: Host, settings: Settings) -> None:
        limits = settings.limits
        self.seconds, self.reuse_copies = limits.statement_timeout_seconds, settings.reuse_copies
        self._admin = Admin(_server(host, settings), limits, settings.time_zone)
        self.copies = Copies(self._admin, idle_limit=2 * limits.parallel_statements)
        self.monitor = Monitor(self._admin, limits.disk_megabytes)
        self.twins = TwinPlaces(self._admin, self.copies, self.seconds)
        self.cases = CaseRunner(host, settings, "psycopg2")
        self.slots = asyncio.Semaphore(limits.parallel_statements)
        self._templates: Memo[Template] = Memo(capacity=10_000)

    async def start(self) -> None:
        await self._admin.start()
        await self._admin.check_time_zone()

    async def check(self) -> None:
        await self._admin.server.start()

    async def find(self, name: str) -> DataSource | None:
        """`<name>_template` on the server, if it is there. Its content cannot be hashed, so its identity stands in."""
        async with self._admin.session() as driver:
            query = "SELECT oid, system_identifier FROM pg_database, pg_control_system() WHERE datname = %s"
            await self._admin.start()
            found = await (await driver.execute(query, [f"{name}_template"])).fetchone()
        return found and DataSource(name, POSTGRES, (), hashlib.sha256(repr(found).encode()).hexdigest())

    async def template(self, source: DataSource) -> Template:
        return await self._templates.get(source.digest, lambda: load_template(self._admin, source))

    def forget(self, source: DataSource) -> None:
        self._templates.forget(source.digest)

    async def prepare(self, source: DataSource) -> LiveFacts:
        template = await self.template(source)
        try:
            async with self.slots, self.copies.borrow(template, writable=False):
                return template.facts
        except SandboxError as error:
            if "authentication failed" in str(error) or "pg_hba.conf" in str(error):
                raise SetupError(
                    f"the server refuses the roles that agents run as; give --dsn a host that takes passwords. {error}"
                ) from None
            raise

    def open(self, source: DataSource, state: State) -> Sandbox:
        return _Sandbox(self, source, state)

    async def close(self) -> None:
        try:
            self.twins.close()
            await asyncio.gather(self.cases.close(), self.monitor.close(), self.copies.close())
        finally:
            await self._admin.close()


@dataclasses.dataclass
class _Sandbox:
    provider: PostgresProvider
    source: DataSource
    state: State
    replay_is_cheap: bool = True
    own_state: Copy | None = None  # the history, committed: as it was graded, or made when it cannot be replayed

    async def read(self, sql: str) -> Result:
        async def read(session: GuardedSession) -> Result:
            return await session.read(sql)

        async def attempt(template: Template) -> Result:
            if not self.state.history:
                return await self._borrowed(template, read, writable=shortcuts.needs_owner(sql))
            if self._can_roll_back(template):
                with contextlib.suppress(NeedsOwnCopy):
                    return await self._borrowed(template, read, writable=True)
            async with self.provider.copies.connect(await self._committed_state(template)) as connection:
                return await read(GuardedSession(connection, self.provider.seconds, False, True, template.code))

        return await self._with_template(attempt)

    async def trial(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async def attempt(template: Template) -> T:
            with contextlib.suppress(NeedsOwnCopy):
                if not self.state.history:
                    with contextlib.suppress(NeedsWritableCopy):
                        return await self._borrowed(template, work, writable=False)
                if self._can_roll_back(template):
                    return await self._borrowed(template, work, writable=True)
            return await self._on_own_copy(template, work)

        return await self._with_template(attempt)

    async def read_twins(self, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        async def attempt(template: Template) -> list[Result]:
            results, seconds = await self.provider.twins.read(template, jobs), self.provider.seconds
            for at, job in enumerate(jobs):
                if not (results[at] or is_out_of_time(results, seconds)):
                    results[at] = await self._read_twin(template, *job)
            return [result or Result.timeout(seconds) for result in results]

        return await self._with_template(attempt)

    async def _read_twin(self, template: Template, twin: Twin, sql: str) -> Result:
        return await self._on_twin(template, twin, lambda session: session.run(sql, TWIN_RESULT_ROWS))

    async def trial_on_twin(self, twin: Twin, work: Callable[[Session], Awaitable[T]]) -> T:
        return await self._with_template(lambda template: self._on_twin(template, twin, work))

    async def _on_twin(self, template: Template, twin: Twin, work: Callable[[Session], Awaitable[T]]) -> T:
        blank = await self.provider.twins.blank(template)
        script = loading_script(blank, twin)

        async def after(loaded: Result, session: Session) -> T:
            return await work(session if loaded.error is None else Refusing(loaded.error))

        async def uncommitted(session: GuardedSession) -> T:
            return await after(await session.load(script, blank.restore_sequences), session)

        async def committed(session: Session) -> T:
            return await after(await session.run(script), session)

        if self._can_roll_back(blank):
            with contextlib.suppress(NeedsOwnCopy):
                return await self._borrowed(blank, uncommitted, writable=True)
        return await self._on_own_copy(blank, committed)

    async def _on_own_copy(self, template: Template, work: Callable[[Session], Awaitable[T]]) -> T:
        copies, history = self.provider.copies, self.state.history
        origin = (await self._committed_state(template)).name if history else template.name
        copy = await copies.copy(origin, keep_one_warm=not history)
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(copies.discard, copy)

            async def snapshot(sql: str, connection: Connection) -> tuple[Sandbox, Connection]:
                connection.close()
                kept = await copies.copy(copy.name, keep_one_warm=False)
                try:
                    connection = await stack.enter_async_context(self._connected(copy, template))
                except BaseException:
                    copies.discard(kept)
                    raise
                return _Sandbox(
                    self.provider, self.source, self.state.after(sql, by_agent=True), False, kept
                ), connection

            connection = await stack.enter_async_context(self._connected(copy, template))
            return await work(OwnSession(connection, self.provider.seconds, snapshot))

    @contextlib.asynccontextmanager
    async def _connected(self, copy: Copy, template: Template) -> AsyncIterator[Connection]:
        async with self.provider.copies.connect(copy) as connection:
            with self.provider.monitor.watching(connection, template.size):
                yield connection

    async def _with_template(self, attempt: Callable[[Template], Awaitable[T]]) -> T:
        template = await self.provider.template(self.source)
        try:
            async with self.provider.slots:
                return await attempt(template)
        except SandboxError as error:
            if not isinstance(error, ShortageError):
                await self.provider.cases.close()  # its idle processes may have gone the same way
            if f'"{template.name}" does not exist' in str(error):
                self.provider.forget(self.source)
            if "does not exist" in str(error):
                self.provider.twins.forget(template)
            raise

    def _can_roll_back(self, template: Template) -> bool:
        return self.provider.reuse_copies and template.code.allows_rollback and self.replay_is_cheap

    async def _borrowed(self, template: Template, work: Callable[[GuardedSession], Awaitable[T]], writable: bool) -> T:
        trust_guard = not (template.code.hides_write_errors or any(map(shortcuts.may_hide_errors, self.state.history)))
        async with self.provider.copies.borrow(template, writable) as connection:
            session = GuardedSession(connection, self.provider.seconds, writable, trust_guard, template.code)
            if not writable:
                return await work(session)
            with self.provider.monitor.watching(connection, template.size):
                if self.state.history:
                    started, self.replay_is_cheap = time.monotonic(), False
                    await session.replay(self.state)
                    self.replay_is_cheap = time.monotonic() - started < _SLOW_REPLAY_SECONDS
                return await work(session)

    async def _committed_state(self, template: Template) -> Copy:
        if not self.own_state:
            copies = self.provider.copies
            copy = await copies.copy(template.name, keep_one_warm=True)
            try:
                async with self._connected(copy, template) as connection:
                    session = OwnSession(connection, self.provider.seconds)
                    await replay(self.state, lambda sql: session.run(sql, keep_rows=0))
            except BaseException:
                copies.discard(copy)
                raise
            self.own_state = copy
        return self.own_state

    async def run_case(self, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        return await self.provider.cases.run(job, helper)

    async def close(self) -> None:
        if self.own_state:
            self.provider.copies.discard(self.own_state)
            self.own_state = None
