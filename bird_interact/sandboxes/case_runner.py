"""The parent's side of running a test case."""

import asyncio
import time

from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome
from bird_interact.core.settings import Limits
from bird_interact.core.text import valid_unicode
from bird_interact.sandboxes.hosts import Host
from bird_interact.sandboxes.worker_pool import Worker, WorkerDiedError, WorkerPool

_PATIENCE_WHEN_ABANDONING = 20
_MODULES = ["dbapi", "sqlite_driver", "pg_errors", "pg_sql", "pg_driver", "pg_extras", "pg_package", "case_worker"]


def _error_names() -> dict[str, str]:
    """The class name for each SQLSTATE. psycopg names them as psycopg2 does, and the worker has neither."""
    from psycopg import errors

    kinds = [kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, errors.Error)]
    return {kind.sqlstate: kind.__name__ for kind in kinds if kind.sqlstate}


class CaseRunner:
    def __init__(self, host: Host, limits: Limits) -> None:
        self._host = host
        self._seconds = limits.test_timeout_seconds
        self._pool = WorkerPool(host, _MODULES, limits.memory_megabytes)

    async def run(self, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        try:
            async with self._pool.lease() as worker:
                return await self._serve(worker, job, helper)
        except TimeoutError:
            await self._host.check()  # a frozen host is an outage, not a slow test
            return CaseOutcome("failed", f"stopped after {self._seconds:g} seconds", timed_out=True)
        except WorkerDiedError as error:
            await self._host.check()
            if error.was_killed_from_outside:
                raise
            return CaseOutcome("broken", f"it ended its own process (status {error.status})")

    async def _serve(self, worker: Worker, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        deadline = time.monotonic() + self._seconds
        reply: object = (vars(job), self._seconds + 5)
        while True:
            async with asyncio.timeout(max(0, deadline - time.monotonic())):
                kind, subject, detail = await worker.exchange(reply)
            if kind == "done":
                return CaseOutcome(subject, valid_unicode(detail))
            try:
                reply = (True, _error_names() if subject == "error_names" else await helper(subject, detail))
            except Exception:
                await _abandon(worker)
                raise
            except BaseException:
                await worker.end()
                raise

    async def close(self) -> None:
        await self._pool.close()


async def _abandon(worker: Worker) -> None:
    """Unwind the test case, keeping its process if it gives way."""
    try:
        async with asyncio.timeout(1):
            for _ in range(_PATIENCE_WHEN_ABANDONING):
                if (await worker.exchange((False, None)))[0] == "done":
                    return
    except (TimeoutError, WorkerDiedError):
        pass
    await worker.end()
