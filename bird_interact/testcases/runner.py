"""The parent's side of running a test case."""

import asyncio
import time
from functools import cache
from typing import Literal

from bird_interact.core.errors import SetupError
from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome
from bird_interact.core.settings import Settings
from bird_interact.core.text import valid_unicode
from bird_interact.datasets.example import example_folder
from bird_interact.datasets.tasks import load_tasks
from bird_interact.processes.hosts import Host
from bird_interact.processes.worker_pool import Worker, WorkerDiedError, WorkerPool

_PATIENCE_WHEN_ABANDONING = 20
_MODULES = [
    "system_calls", "confinement", "dbapi", "sqlite_driver", "pg_errors", "pg_sql", "pg_driver", "pg_extras",
    "pg_package", "worker",
]  # fmt: skip


def _error_names() -> dict[str, str]:
    """The class name for each SQLSTATE. psycopg names them as psycopg2 does, and the worker has neither."""
    from psycopg import errors

    kinds = [kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, errors.Error)]
    return {kind.sqlstate: kind.__name__ for kind in kinds if kind.sqlstate}


@cache
def _our_own_cases() -> frozenset[str]:
    tasks = load_tasks(example_folder() / "tasks.jsonl") if example_folder().is_dir() else ()
    return frozenset(case for task in tasks for phase in task.phases for case in phase.test_cases)


class CaseRunner:
    def __init__(self, host: Host, settings: Settings, driver: Literal["psycopg2", "sqlite3"]) -> None:
        """`driver` is the library whose connection a test case takes `conn` for."""
        self._host, self._driver = host, driver
        self._seconds = settings.limits.test_timeout_seconds
        self._is_confined, self._is_in_container = not settings.trust_test_cases, settings.provider == "docker"
        self._pool = WorkerPool(host, [f"testcases.{name}" for name in _MODULES], settings.limits.memory_megabytes)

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
        may_run_unconfined = self._is_in_container or job.source in _our_own_cases()
        terms = {"driver": self._driver, "is_confined": self._is_confined, "may_run_unconfined": may_run_unconfined}
        reply: object = (vars(job) | terms, self._seconds + 5)
        while True:
            async with asyncio.timeout(max(0, deadline - time.monotonic())):
                kind, subject, detail = await worker.exchange(reply)
            if kind == "done":
                return CaseOutcome(subject, valid_unicode(detail))
            if kind == "unconfined":
                raise SetupError(
                    f"test cases are Python, and this machine cannot confine them ({subject}). "
                    "Use --provider docker; or, if you trust the task file, set `trust_test_cases: true` in --config"
                )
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
