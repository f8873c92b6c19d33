"""Where a database's twins are read and written."""

from collections.abc import Sequence

from bird_interact.core.errors import SandboxError, ShortageError
from bird_interact.core.results import Result
from bird_interact.core.twin import Twin
from bird_interact.engines.postgres.admin import Admin
from bird_interact.engines.postgres.blank import make_blank
from bird_interact.engines.postgres.copies import Copies
from bird_interact.engines.postgres.sessions import GuardedSession
from bird_interact.engines.postgres.template import Template
from bird_interact.engines.postgres.twin_database import TwinDatabase
from bird_interact.processes.memo import Memo


def is_out_of_time(results: Sequence[Result | None], seconds: float) -> bool:
    """The queries of one command share the time of one statement."""
    done = [result for result in results if result]
    return any(result.timed_out for result in done) or sum(result.seconds for result in done) > seconds


class TwinPlaces:
    def __init__(self, admin: Admin, copies: Copies, seconds: float) -> None:
        self._admin, self._copies, self._seconds = admin, copies, seconds
        self._blanks: Memo[Template] = Memo(capacity=10_000)
        self._twin_databases: Memo[TwinDatabase] = Memo(capacity=10_000)
        self._readers: dict[TwinDatabase, int] = {}
        self._given_up: set[TwinDatabase] = set()

    async def blank(self, template: Template) -> Template:
        return await self._blanks.get(template.name, lambda: make_blank(self._admin, template))

    def forget(self, template: Template) -> None:
        self._blanks.forget(template.name)

    async def read(self, template: Template, jobs: Sequence[tuple[Twin, str]]) -> list[Result | None]:
        """None for a job that needs a copy of its own."""
        blank = await self.blank(template)
        if blank.stored_views:  # they take no row policy
            return [None] * len(jobs)
        twin_database = await self._twin_databases.get(
            template.name, lambda: TwinDatabase.make(self._admin, self._copies, blank)
        )
        self._readers[twin_database] = self._readers.get(twin_database, 0) + 1
        is_spent = twin_database.is_full
        try:
            return await self._read_stored(twin_database, jobs)
        except SandboxError as error:
            is_spent |= not isinstance(error, ShortageError)
            raise
        finally:
            self._readers[twin_database] -= 1
            if is_spent and twin_database not in self._given_up:
                self._given_up.add(twin_database)
                self._twin_databases.forget(template.name)
            if twin_database in self._given_up and not self._readers[twin_database]:
                self._given_up.remove(twin_database)
                del self._readers[twin_database]
                twin_database.close()
                self._copies.unshare(twin_database.template.name)

    async def _read_stored(self, twin_database: TwinDatabase, jobs: Sequence[tuple[Twin, str]]) -> list[Result | None]:
        template = twin_database.template
        showings = [await twin_database.showing(twin) for twin, _ in jobs]
        async with self._copies.borrow(template, writable=False) as connection:
            trust_guard = not template.code.hides_write_errors
            session = GuardedSession(connection, self._seconds, False, trust_guard, template.code)
            results: list[Result | None] = []
            for showing, (_, sql) in zip(showings, jobs, strict=True):
                if is_out_of_time(results, self._seconds):
                    results.append(Result.timeout(self._seconds))
                else:
                    results.append(showing if isinstance(showing, Result) else await session.read_after(showing, sql))
        twin_database.check()
        return results

    def close(self) -> None:
        for twin_database in self._readers:
            twin_database.close()
