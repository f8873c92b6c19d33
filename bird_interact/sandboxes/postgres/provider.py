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
from collections.abc import Awaitable, Callable
from typing import TypeVar

from bird_interact.core.database import DataSource, LiveFacts
from bird_interact.core.errors import InputError, SandboxError
from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome, Sandbox, Session
from bird_interact.core.results import Result
from bird_interact.core.settings import Limits
from bird_interact.sandboxes.case_runner import CaseRunner
from bird_interact.sandboxes.hosts import Host
from bird_interact.sandboxes.memo import Memo
from bird_interact.sandboxes.postgres import shortcuts
from bird_interact.sandboxes.postgres.admin import Admin
from bird_interact.sandboxes.postgres.copies import Copies, Copy
from bird_interact.sandboxes.postgres.server import Server
from bird_interact.sandboxes.postgres.sessions import GuardedSession, NeedsOwnCopy, NeedsWritableCopy, OwnSession
from bird_interact.sandboxes.postgres.template import Template, load_template

T = TypeVar("T")

_SLOW_REPLAY_SECONDS = 0.5


class PostgresProvider:
    def __init__(self, server: Server, host: Host, limits: Limits, reuse_copies: bool, time_zone: str) -> None:
        self.seconds, self.reuse_copies = limits.statement_timeout_seconds, reuse_copies
        self._admin = Admin(server, limits, time_zone)
        self.copies = Copies(self._admin, idle_limit=2 * limits.parallel_statements)
        self.cases = CaseRunner(host, limits)
        self.slots = asyncio.Semaphore(limits.parallel_statements)
        self._templates: Memo[Template] = Memo(capacity=10_000)

    async def server_template(self, name: str) -> DataSource | None:
        """`<name>_template` on the server, if it is there. Its content cannot be hashed, so its identity stands in."""
        async with self._admin.session() as driver:
            query = "SELECT oid, system_identifier FROM pg_database, pg_control_system() WHERE datname = %s"
            await self._admin.start()
            found = await (await driver.execute(query, [f"{name}_template"])).fetchone()
        return found and DataSource(name, "postgres", (), hashlib.sha256(repr(found).encode()).hexdigest())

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
                raise InputError(
                    f"the server refuses the roles that agents run as; give --dsn a host that takes passwords. {error}"
                ) from None
            raise

    def open(self, source: DataSource, history: tuple[str, ...]) -> Sandbox:
        return _Sandbox(self, source, history)

    async def close(self) -> None:
        try:
            await asyncio.gather(self.cases.close(), self.copies.close())
        finally:
            await self._admin.close()


@dataclasses.dataclass
class _Sandbox:
    provider: PostgresProvider
    source: DataSource
    history: tuple[str, ...]
    replay_is_cheap: bool = True
    own_state: Copy | None = None  # the history, committed; made only when it cannot be replayed

    async def read(self, sql: str) -> Result:
        async def read(session: GuardedSession) -> Result:
            return await session.read(sql)

        async def attempt(template: Template) -> Result:
            if not self.history:
                return await self._borrowed(template, read, writable=shortcuts.needs_owner(sql))
            if self._can_roll_back(template):
                with contextlib.suppress(NeedsOwnCopy):
                    return await self._borrowed(template, read, writable=True)
            async with self.provider.copies.connect(await self._committed_state(template)) as connection:
                return await read(GuardedSession(connection, self.provider.seconds, False, True))

        return await self._with_template(attempt)

    async def trial(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async def attempt(template: Template) -> T:
            with contextlib.suppress(NeedsOwnCopy):
                if not self.history:
                    with contextlib.suppress(NeedsWritableCopy):
                        return await self._borrowed(template, work, writable=False)
                if self._can_roll_back(template):
                    return await self._borrowed(template, work, writable=True)
            origin = (await self._committed_state(template)).name if self.history else template.name
            copy = await self.provider.copies.copy(origin, keep_one_warm=not self.history)
            try:
                async with self.provider.copies.connect(copy) as connection:
                    return await work(OwnSession(connection, self.provider.seconds))
            finally:
                self.provider.copies.discard(copy)

        return await self._with_template(attempt)

    async def _with_template(self, attempt: Callable[[Template], Awaitable[T]]) -> T:
        template = await self.provider.template(self.source)
        try:
            async with self.provider.slots:
                return await attempt(template)
        except SandboxError as error:
            if f'"{template.name}" does not exist' in str(error):
                self.provider.forget(self.source)
            raise

    def _can_roll_back(self, template: Template) -> bool:
        return self.provider.reuse_copies and template.rollback_is_faithful and self.replay_is_cheap

    async def _borrowed(self, template: Template, work: Callable[[GuardedSession], Awaitable[T]], writable: bool) -> T:
        trust_guard = not (template.hides_write_errors or any(map(shortcuts.may_hide_errors, self.history)))
        async with self.provider.copies.borrow(template, writable) as connection:
            session = GuardedSession(connection, self.provider.seconds, writable, trust_guard)
            if self.history:
                started, self.replay_is_cheap = time.monotonic(), False
                await session.replay(self.history)
                self.replay_is_cheap = time.monotonic() - started < _SLOW_REPLAY_SECONDS
            return await work(session)

    async def _committed_state(self, template: Template) -> Copy:
        if not self.own_state:
            copies = self.provider.copies
            copy = await copies.copy(template.name, keep_one_warm=True)
            try:
                async with copies.connect(copy) as connection:
                    for sql in self.history:
                        await OwnSession(connection, self.provider.seconds).run(sql, keep_rows=0)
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
