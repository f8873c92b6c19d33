"""What the superuser does: databases, roles, and ending sessions. Foreign SQL never runs with these rights."""

import asyncio
import contextlib
import itertools
import re
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.sql import SQL, Composable, Identifier, Literal

from bird_interact.core.errors import SandboxError, SetupError, ShortageError
from bird_interact.core.settings import Limits
from bird_interact.engines.postgres.binaries import OLDEST_MAJOR
from bird_interact.engines.postgres.connection import SHORTAGES, Connection
from bird_interact.engines.postgres.database_settings import (
    DEFAULT_ZONE,
    date_style,
    give_settings,
    session_zone,
    settings_of,
)
from bird_interact.engines.postgres.server import Server

Driver = psycopg.AsyncConnection[Any]

_OURS = re.compile(r"(bird_interact_[0-9a-f]{12})_\w+")
_ALIVE = "SELECT application_name FROM pg_stat_activity WHERE usename IN (SELECT rolname FROM pg_roles WHERE rolsuper)"
_CONNECT_SECONDS = 10
_RESTART_SECONDS = 10


@dataclass(frozen=True)
class Login:
    name: str
    password: str | None = field(repr=False)
    acts_as: str | None


async def rows_of(driver: Driver, query: str) -> list[Any]:
    return await (await driver.execute(query.encode())).fetchall()


async def column_of(driver: Driver, query: str) -> list[str]:
    return [row[0] for row in await rows_of(driver, query)]


class Admin:
    def __init__(self, server: Server, limits: Limits, time_zone: str = DEFAULT_ZONE) -> None:
        self.server, self._limits, self.time_zone = server, limits, time_zone
        self._settings: dict[str, dict[str, str]] = {}  # by database, for the copies that have any
        # All that we make is named with this prefix. A connection of the same name shows that we are alive.
        self._prefix = f"bird_interact_{secrets.token_hex(6)}"
        self.owner = "bird_interact_owner" if server.private else f"{self._prefix}_owner"
        self._numbers = itertools.count()
        self._parameters: dict[str, Any] = {}
        self._presence: Driver | None = None
        self._starting = asyncio.Lock()
        self._major = 0

    def new_name(self, kind: str) -> str:
        return f"{self._prefix}_{kind}{next(self._numbers)}"

    async def _connect(self, **overrides: Any) -> Driver:
        give_up = time.monotonic() + _RESTART_SECONDS
        self._parameters = self._parameters or await self.server.start()
        restarted = False
        while True:
            defaults = {"connect_timeout": _CONNECT_SECONDS, "client_encoding": "UTF8"}
            parameters: dict[str, Any] = defaults | self._parameters | {"application_name": self._prefix} | overrides
            try:
                return await psycopg.AsyncConnection.connect(autocommit=True, prepare_threshold=None, **parameters)
            except psycopg.Error as error:
                if re.search("out of (shared )?memory|too many|connection slots", str(error)):
                    raise ShortageError(f"cannot connect to PostgreSQL: {' '.join(str(error).split())}") from None
                coming_back = re.search("starting up|recovery mode|not yet accepting|shutting down", str(error))
                if time.monotonic() > give_up or (restarted and not coming_back):
                    raise SandboxError(f"cannot connect to PostgreSQL: {' '.join(str(error).split())}") from None
                await asyncio.sleep(0.1)
                self._parameters, restarted = await self.server.start(), True

    @contextlib.asynccontextmanager
    async def session(self, database: str | None = None, login: Login | None = None) -> AsyncIterator[Driver]:
        """Without a login it is the superuser's, which must neither read nor write a table that a dump made."""
        overrides: dict[str, Any] = {}
        if database and login:
            role = f"-c role={login.acts_as}" if login.acts_as else ""
            overrides = {"dbname": database, "user": login.name, "password": login.password}
            overrides["options"] = f"-c statement_timeout=0 {role}"
        elif database:  # a dump's function must not be taken for one of PostgreSQL's
            overrides = {"dbname": database, "options": "-c search_path=pg_catalog,pg_temp -c statement_timeout=0"}
        driver = await self._connect(**overrides)
        try:
            yield driver
        except psycopg.Error as error:
            kind = ShortageError if error.sqlstate in SHORTAGES else SandboxError
            raise kind(f"PostgreSQL failed: {error}") from error
        finally:
            await driver.close()

    @contextlib.asynccontextmanager
    async def owner_session(self, database: str) -> AsyncIterator[Driver]:
        """For work on the tables, which runs their checks, triggers and index expressions."""
        login = await self.create_login(reader=False)
        async with self.session(database, login) as driver:
            yield driver
        await self.drop([], [login.name])

    async def start(self) -> None:
        """Check the server and show that we are alive, again after the server has restarted."""
        async with self._starting:
            if self._presence:
                with contextlib.suppress(psycopg.Error):
                    await self._presence.execute("")
                    return
                await self._presence.close()
            self._presence = await self._connect()
            self._major = self._presence.info.server_version // 10_000
            if self._presence.info.parameter_status("is_superuser") != "on" or self._major < OLDEST_MAJOR:
                await self._presence.close()
                raise SetupError(
                    f"--dsn must name a superuser on PostgreSQL {OLDEST_MAJOR} or later: it makes databases and the "
                    "unprivileged roles that agents run as. Without --dsn, a private server is started for you"
                )
            async with self.session() as driver:
                with contextlib.suppress(psycopg.errors.DuplicateObject):
                    await driver.execute(SQL("CREATE ROLE {} NOLOGIN").format(Identifier(self.owner)))
            if self.server.private:
                await self.remove_dead()

    async def check_time_zone(self) -> None:
        if self.time_zone == DEFAULT_ZONE:
            return
        async with self.session() as driver:  # SET would take any word with a number as an offset
            query = "SELECT 1 FROM pg_timezone_names WHERE lower(name) = lower(%s)"
            if not await (await driver.execute(query, [self.time_zone])).fetchone():
                raise SetupError(f"time_zone: PostgreSQL knows no zone {self.time_zone}; name one as in Asia/Hong_Kong")

    async def create_login(self, reader: bool, sees_all_rows: bool = True) -> Login:
        """A reader can only read. Any other login acts as the owner of the tables, and of nothing else."""
        if reader:
            return await self._new_login(SQL("BYPASSRLS" if sees_all_rows else "NOBYPASSRLS"), None)
        return await self._new_login(SQL("IN ROLE {}").format(Identifier(self.owner)), self.owner)

    async def create_twin_loader(self, database: str) -> Login:
        """It has the owner's rights, and its rows go in as they are: past triggers, rules and row policies."""
        login = await self._new_login(SQL("BYPASSRLS IN ROLE {}").format(Identifier(self.owner)), None)
        statement = SQL("GRANT CONNECT ON DATABASE {0} TO {1}; ALTER ROLE {1} SET session_replication_role = replica")
        async with self.session() as driver:
            await driver.execute(statement.format(Identifier(database), Identifier(login.name)))
        return login

    async def _new_login(self, rights: Composable, acts_as: str | None) -> Login:
        password = None if self.server.private else secrets.token_urlsafe()
        login = Login(self.new_name("login"), password, acts_as)
        async with self.session() as driver:
            secret = password and driver.pgconn.encrypt_password(password.encode(), login.name.encode()).decode()
            statement = SQL("CREATE ROLE {} LOGIN PASSWORD {} {}")
            await driver.execute(statement.format(Identifier(login.name), Literal(secret), rights))
        return login

    async def clone(self, template: str, name: str, reader: Login | None = None) -> None:
        """Copy a database, for `reader` alone or else for the owner."""
        grant, to = ("CONNECT", reader.name) if reader else ("ALL", self.owner)
        async with self.session() as driver:
            await driver.execute(SQL("CREATE DATABASE {} TEMPLATE {}").format(Identifier(name), Identifier(template)))
            statement = SQL("REVOKE ALL ON DATABASE {0} FROM PUBLIC; GRANT {1} ON DATABASE {0} TO {2}")
            await driver.execute(statement.format(Identifier(name), SQL(grant), Identifier(to)))
            settings = await settings_of(driver, template)
            await give_settings(driver, name, settings | {"temp_file_limit": f"{self._limits.disk_megabytes}MB"})
            if settings:
                self._settings[name] = settings

    async def connect(self, database: str, login: Login) -> Connection:
        own = self._settings.get(database, {})
        settings = {
            "statement_timeout": max(1, round(self._limits.statement_timeout_seconds * 1000)),
            "idle_in_transaction_session_timeout": 0,
            "lock_timeout": 0,
            "TimeZone": session_zone(self.time_zone, own).replace(" ", "\\ "),
            "DateStyle": date_style(own),
            "IntervalStyle": "postgres",
            "standard_conforming_strings": "on",
            "client_min_messages": "notice",  # the default, which test cases count on
            **({"idle_session_timeout": 0} if self._major >= 14 else {}),
            **({"role": login.acts_as} if login.acts_as else {}),
        }
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        driver = await self._connect(dbname=database, options=options, user=login.name, password=login.password)
        return Connection(driver, self._limits, self._terminate)

    async def _terminate(self, pid: int) -> None:
        async with self.session() as driver:
            await driver.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = %s AND starts_with(usename, %s)",
                [pid, self._prefix],
            )

    async def drop(self, databases: list[str], roles: list[str]) -> None:
        async with self.session() as driver:
            for name in databases:
                self._settings.pop(name, None)
                await driver.execute(SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(Identifier(name)))
            if roles:  # they acted as the owner, and may have stored settings on it
                await driver.execute(
                    "DELETE FROM pg_db_role_setting WHERE ctid IN (SELECT ctid FROM pg_db_role_setting "
                    "WHERE setrole = to_regrole(%s) FOR UPDATE SKIP LOCKED)",
                    [self.owner],
                )
            for name in roles:
                # A role that a surviving copy refers to goes when everything does.
                with contextlib.suppress(psycopg.errors.DependentObjectsStillExist):
                    await driver.execute(SQL("DROP ROLE IF EXISTS {}").format(Identifier(name)))

    async def remove_dead(self, also_ours: bool = False) -> list[str]:
        """Drop the databases and roles of processes that are gone."""
        async with self.session() as driver:
            databases = await column_of(driver, "SELECT datname FROM pg_database")
            roles = await column_of(driver, "SELECT rolname FROM pg_roles")
            alive = await column_of(driver, _ALIVE)

        def doomed(name: str) -> bool:
            owner = _OURS.fullmatch(name)
            return owner is not None and (owner[1] == self._prefix if also_ours else owner[1] not in alive)

        databases, roles = list(filter(doomed, databases)), list(filter(doomed, roles))
        await self.drop(databases, roles)
        return databases + roles

    async def close(self) -> None:
        try:
            if self._presence:
                with contextlib.suppress(SandboxError):  # then it is left for `clean`, or the next start
                    async with self.session() as driver:  # a statement that we gave up on may still be making things
                        await driver.execute(
                            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                            "WHERE application_name = %s AND pid <> pg_backend_pid()",
                            [self._prefix],
                        )
                    await self.remove_dead(also_ours=True)
                await self._presence.close()
        finally:
            await self.server.stop()
