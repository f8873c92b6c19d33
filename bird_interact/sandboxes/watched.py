"""What a workspace hands a command in place of a sandbox, to learn what became of it."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome, Sandbox, Session
from bird_interact.core.results import Result
from bird_interact.core.schema import Inspection
from bird_interact.core.twin import Twin
from bird_interact.sandboxes.allowance import Allowance

T = TypeVar("T")
_A_STATEMENT, _A_TEST_CASE = range(2)


@dataclass
class Watched:
    """Notes whether a trial ran out of time, and keeps the state that the first run of `answer` leaves."""

    sandbox: Sandbox
    answer: str | None
    allowance: Allowance | None = None  # of the answer that the command tries
    timed_out: set[int] = field(default_factory=set)  # what did
    kept: Sandbox | None = None

    def refusal(self) -> Result | None:
        """After one timeout, an answer's other statements are not waited for."""
        if self.allowance and (self.allowance.is_spent or _A_STATEMENT in self.timed_out):
            return self.allowance.refusal()
        return None

    def note(self, seconds: float, timed_out: bool, statements: int = 1) -> None:
        if self.allowance:
            self.allowance.charge(seconds, statements)
        if timed_out:
            self.timed_out.add(_A_STATEMENT)

    async def read(self, sql: str) -> Result:
        return await self.sandbox.read(sql)

    async def trial(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async def watched(session: Session) -> T:
            await self.close()  # the work may have been started afresh
            return await work(_WatchedSession(self, session, self.answer))

        return await self.sandbox.trial(watched)

    async def read_twins(self, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        refusal = self.refusal()
        results = [refusal] * len(jobs) if refusal else await self.sandbox.read_twins(jobs)
        self.note(sum(result.seconds for result in results), any(result.timed_out for result in results))
        return results

    async def trial_on_twin(self, twin: Twin, work: Callable[[Session], Awaitable[T]]) -> T:
        return await self.sandbox.trial_on_twin(twin, lambda session: work(_WatchedSession(self, session, None)))

    async def run_case(self, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        outcome = await self.sandbox.run_case(job, helper)
        if outcome.timed_out:
            self.timed_out.add(_A_TEST_CASE)
        return outcome

    async def close(self) -> None:
        kept, self.kept = self.kept, None
        if kept:
            await kept.close()


@dataclass
class _WatchedSession:
    watch: Watched
    session: Session
    answer: str | None

    @property
    def may_have_written(self) -> bool:
        return self.session.may_have_written

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        started, result = time.monotonic(), Result()
        try:
            result = self.watch.refusal() or await self.session.run(sql, keep_rows, commit)
        finally:  # also when the engine starts the trial again elsewhere
            self.watch.note(time.monotonic() - started, result.timed_out)
        if sql == self.answer:
            self.answer = None
            if result.error is None and self.may_have_written:
                self.watch.kept = await self.keep(sql)
        return result

    async def try_each(self, statements: Sequence[str]) -> list[Result]:
        started, refusal, results = time.monotonic(), self.watch.refusal(), []
        try:
            results = [refusal] * len(statements) if refusal else await self.session.try_each(statements)
        finally:
            self.watch.note(time.monotonic() - started, any(result.timed_out for result in results), len(statements))
        return results

    async def try_apart(self, runs: Sequence[Sequence[str]]) -> Result:
        started, result = time.monotonic(), Result()
        try:
            result = self.watch.refusal() or await self.session.try_apart(runs)
        finally:
            self.watch.note(time.monotonic() - started, result.timed_out)
        return result

    async def keep(self, sql: str) -> Sandbox | None:
        return await self.session.keep(sql)

    async def start_afresh(self) -> None:
        started = time.monotonic()
        await self.session.start_afresh()
        self.watch.note(time.monotonic() - started, False)

    async def rewind(self) -> bool:
        return not self.watch.timed_out and await self.session.rewind()

    async def inspect(self, with_catalog: bool) -> Inspection:
        started, refusal = time.monotonic(), self.watch.refusal()
        found = Inspection(error=refusal.error) if refusal else await self.session.inspect(with_catalog)
        self.watch.note(time.monotonic() - started, bool(refusal))
        return found
