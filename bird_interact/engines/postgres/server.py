"""What the engine needs from a PostgreSQL server, and the server that a user brings."""

from typing import Any, Protocol

import psycopg
from psycopg.conninfo import conninfo_to_dict

from bird_interact.core.errors import SetupError

ADMIN_USER = "bird_interact"
INITDB_OPTIONS = ["--username", ADMIN_USER, "--encoding=UTF8", "--no-sync", "--auth=trust"]
# The benchmark sorts text as American English. Take the first way to do so that this build has.
LOCALE_CHOICES = [
    ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US"],
    ["--locale=en_US.UTF-8"],
    ["--locale=C"],
]
# For servers of our own. Their data is throwaway, so it need not survive a power cut.
SERVER_OPTIONS = [
    f"--{setting}"
    for setting in (
        "listen_addresses=", "port=5432", "fsync=off", "full_page_writes=off", "wal_level=minimal", "max_wal_senders=0",
        "wal_init_zero=off", "max_wal_size=512MB", "autovacuum=off", "max_connections=300",
        "max_locks_per_transaction=192",
        "dynamic_shared_memory_type=mmap", "lc_messages=C", "log_min_messages=fatal", "log_min_error_statement=panic",
    )
]  # fmt: skip


class Server(Protocol):
    private: bool  # ours alone: templates may stay on it, and logins need no password

    async def start(self) -> dict[str, Any]:
        """Have the server running, starting it again if it has died. Returns how a superuser connects."""

    async def stop(self) -> None: ...


class UserServer:
    private = False

    def __init__(self, dsn: str) -> None:
        try:
            self._parameters = conninfo_to_dict(dsn)
        except psycopg.Error:  # its message quotes the DSN, password and all
            raise SetupError("--dsn is not valid; write it as postgresql://user:password@host:port/database") from None

    async def start(self) -> dict[str, Any]:
        return {"dbname": "postgres", **self._parameters}

    async def stop(self) -> None:
        """It is the user's to stop."""
