"""The databases made from templates, and the connections to them."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass, field
from typing import Any

from psycopg.sql import SQL, Identifier

from bird_interact.core.errors import SandboxError, ShortageError
from bird_interact.engines.postgres import restoring
from bird_interact.engines.postgres.admin import Admin, Login
from bird_interact.engines.postgres.connection import Connection
from bird_interact.engines.postgres.template import Template
from bird_interact.processes.memo import Memo

log = logging.getLogger(__name__)

_LOANS_PER_COPY = 300  # rolled-back definitions leave dead rows in the catalog
_SPARE_COPIES = 4
_DROPS_AT_ONCE = 8  # each takes a connection


@dataclass
class Copy:
    """A database of one's own, with the roles that have logged in to it."""

    name: str
    made: "asyncio.Task[None]"
    roles: list[str] = field(default_factory=list)


@dataclass
class _Loan:
    template: str
    connection: Connection
    copy: Copy | None  # None for the shared database
    login: Login
    as_new: restoring.Fingerprint
    uses: int = 0


class Copies:
    def __init__(self, admin: Admin, idle_limit: int) -> None:
        self._admin, self._idle_limit = admin, idle_limit
        self._idle: list[_Loan] = []  # the least recently used first
        self._logins: Memo[Login] = Memo(capacity=2)
        self._shared: Memo[str] = Memo(capacity=10_000)
        self._own_readers: dict[str, Login] = {}  # of the databases from `share_as`
        self._spares: dict[str, Copy] = {}
        self._drops = asyncio.Semaphore(_DROPS_AT_ONCE)
        self._chores: set[asyncio.Task[None]] = set()

    def _in_background(self, chore: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        def finished(task: "asyncio.Task[None]") -> None:
            self._chores.discard(task)
            if not task.cancelled() and task.exception():
                log.debug("a database chore failed: %s", task.exception())

        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(finished)
        return task

    def _begin_copy(self, origin: str) -> Copy:
        name = self._admin.new_name("copy")
        return Copy(name, self._in_background(self._admin.clone(origin, name)))

    async def copy(self, origin: str, keep_one_warm: bool) -> Copy:
        copy = self._spares.pop(origin, None)
        if not copy or (copy.made.done() and copy.made.exception()):
            copy = self._begin_copy(origin)
        if keep_one_warm:
            self._spares[origin] = self._begin_copy(origin)
            if len(self._spares) > _SPARE_COPIES:
                self.discard(self._spares.pop(next(iter(self._spares))))
        try:
            await asyncio.shield(copy.made)
        except BaseException:
            self.discard(copy)
            raise
        return copy

    def discard(self, copy: Copy) -> None:
        async def drop() -> None:
            await asyncio.wait([copy.made])
            async with self._drops:
                await self._admin.drop([copy.name], copy.roles)

        self._in_background(drop())

    @contextlib.asynccontextmanager
    async def connect(self, copy: Copy) -> AsyncIterator[Connection]:
        """A connection that may commit. It gets a new role, since a role can change its own password and settings."""
        login = await self._admin.create_login(reader=False)
        copy.roles.append(login.name)
        connection = await self._admin.connect(copy.name, login)
        try:
            yield connection
        finally:
            self._hang_up(connection)

    def _hang_up(self, connection: Connection) -> None:
        if connection.open:
            connection.close()
        else:
            self._in_background(connection.stop_if_abandoned())

    @contextlib.asynccontextmanager
    async def borrow(self, template: Template, writable: bool) -> AsyncIterator[Connection]:
        """A connection that must not commit: to the shared database, or to a copy that no one else has meanwhile."""
        loan = self._take_idle(template, writable) or await self._new_loan(template, writable)
        connection, reusable = loan.connection, False
        try:
            yield connection
        except SandboxError as error:
            if not isinstance(error, ShortageError):
                self.retire_idle()  # they have probably gone the same way
            connection.close()
            raise
        finally:
            try:
                if writable:
                    loan.uses += 1
                if connection.open and loan.uses < _LOANS_PER_COPY:
                    with contextlib.suppress(SandboxError):  # the work is done; only the loan is lost
                        reusable = await self._restore(loan, template)
            finally:
                if reusable:
                    self._idle.append(loan)
                else:
                    self._retire(loan)
                if len(self._idle) > self._idle_limit:
                    self._retire(self._idle.pop(0))

    async def _restore(self, loan: _Loan, template: Template) -> bool:
        """Returns whether the loan is as good as new."""
        connection = loan.connection
        if not loan.copy:
            await restoring.restore_session(connection)
            return connection.open and not connection.may_hold_state
        if not (await restoring.restore_copy(connection, template, loan.as_new) and connection.open):
            return False
        if connection.may_hold_state:
            connection.close()
            loan.connection = await self._admin.connect(loan.copy.name, loan.login)
        return True

    def _take_idle(self, template: Template, writable: bool) -> _Loan | None:
        for index in reversed(range(len(self._idle))):
            loan = self._idle[index]
            if loan.template == template.name and (loan.copy is not None) == writable:
                del self._idle[index]
                if loan.connection.still_alive():
                    return loan
                self._retire(loan)
        return None

    def _retire(self, loan: _Loan) -> None:
        self._hang_up(loan.connection)
        if loan.copy:
            self.discard(loan.copy)

    def retire_idle(self) -> None:
        while self._idle:
            self._retire(self._idle.pop())

    async def _new_loan(self, template: Template, writable: bool) -> _Loan:
        await self._admin.start()
        if reader := self._own_readers.get(template.name):
            return _Loan(template.name, await self._admin.connect(template.name, reader), None, reader, {})
        login = await self._logins.get(writable, lambda: self._admin.create_login(reader=not writable))
        copy = await self.copy(template.name, keep_one_warm=False) if writable else None
        try:
            name = copy.name if copy else await self._shared.get(template.name, lambda: self._share(template, login))
            connection = await self._admin.connect(name, login)
            as_new = await restoring.fingerprint(connection) if copy else {}
            return _Loan(template.name, connection, copy, login, as_new)
        except BaseException as error:
            if copy:
                self.discard(copy)
            elif "does not exist" in str(error):
                self._shared.forget(template.name)
            raise

    async def share_as(self, template: Template, name: str, reader: Login) -> None:
        """Make a copy that is borrowed under its own name, by a reader of its own."""
        await self._share(template, reader, name)
        self._own_readers[name] = reader

    def unshare(self, name: str) -> None:
        for loan in [loan for loan in self._idle if loan.template == name]:
            self._idle.remove(loan)
            self._retire(loan)
        self._in_background(self._admin.drop([name], [self._own_readers.pop(name).name]))

    async def _share(self, template: Template, reader: Login, name: str = "") -> str:
        """The copy that all episodes read. No one connects to a template, or it could not be copied."""
        name = name or self._admin.new_name("shared")
        await self._admin.clone(template.name, name, reader)
        grants = SQL(
            "GRANT USAGE ON SCHEMA {0} TO {1}; GRANT SELECT ON ALL TABLES IN SCHEMA {0} TO {1};"
            "GRANT SELECT ON ALL SEQUENCES IN SCHEMA {0} TO {1}"
        )
        async with self._admin.session(name) as driver:
            await driver.execute(
                grants.format(SQL(", ").join(map(Identifier, template.schemas)), Identifier(reader.name))
            )
        return name

    async def close(self) -> None:
        """Finish what is under way. The databases themselves go with everything else that bears our name."""
        for loan in self._idle:
            loan.connection.close()
        self._idle.clear()
        await asyncio.gather(*self._chores, return_exceptions=True)
