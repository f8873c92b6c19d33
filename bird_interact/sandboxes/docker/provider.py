"""A pool of long-lived containers, each holding a whole engine. One that dies is replaced."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bird_interact.core.database import DataSource, LiveFacts, State
from bird_interact.core.errors import SandboxError, SetupError
from bird_interact.core.ports import CaseHelper, CaseJob, CaseOutcome, Provider, Sandbox, Session
from bird_interact.core.results import Result
from bird_interact.core.schema import Inspection
from bird_interact.core.settings import Settings
from bird_interact.core.twin import Twin
from bird_interact.engines.engine import Engine
from bird_interact.sandboxes.docker import daemon
from bird_interact.sandboxes.docker.container import Container

T = TypeVar("T")

_DYING_SECONDS = 0.3  # Docker learns of a death a moment after its streams break


class _Member:
    """One container and the engine in it."""

    def __init__(self, container: Container, engine: Engine, settings: Settings) -> None:
        self._container = container
        self._inner: Provider | None = None
        self._starting = asyncio.create_task(self._start(engine, settings))

    async def _start(self, engine: Engine, settings: Settings) -> Provider:
        await self._container.start()
        self._inner = engine.provider(self._container, settings)
        await self._inner.start()
        return self._inner

    async def provider(self) -> Provider:
        return await asyncio.shield(self._starting)

    async def healthy(self) -> bool:
        try:
            if self._starting.done():
                await self._container.check()
                await self._starting.result().check()
        except Exception:
            return False
        return True

    async def close(self) -> None:
        await asyncio.gather(self._starting, return_exceptions=True)
        await self._container.remove()
        if self._inner:
            await self._inner.close()


class DockerProvider:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self._api = daemon.connect()
        self._members = [self._new_member() for _ in range(settings.docker.containers)]
        self._turns = itertools.cycle(range(len(self._members)))
        self._inspection: asyncio.Task[None] | None = None
        self._retired: list[asyncio.Task[None]] = []

    def _new_member(self) -> _Member:
        return _Member(Container(self._api, self._settings.docker), self._engine, self._settings)

    async def start(self) -> None:
        await self._on_each(lambda inner: inner.start())

    async def check(self) -> None:
        """A container that has stopped is replaced."""

    async def find(self, name: str) -> None:
        """Containers reach no server."""

    async def prepare(self, source: DataSource) -> LiveFacts:
        try:
            return await self._on_each(lambda inner: inner.prepare(source))
        except SandboxError:  # a container that died while idle has now been replaced
            return await self._on_each(lambda inner: inner.prepare(source))

    async def _on_each(self, work: Callable[[Provider], Awaitable[T]]) -> T:
        results = [await self.guarded(member, work) for member in list(self._members)]
        return results[0]

    def open(self, source: DataSource, state: State) -> Sandbox:
        return _Sandbox(self, self._members[next(self._turns)], source, state)

    def current(self, member: _Member) -> _Member:
        return member if member in self._members else self._members[next(self._turns)]

    async def guarded(self, member: _Member, work: Callable[[Provider], Awaitable[T]]) -> T:
        try:
            return await work(await member.provider())
        except (SandboxError, SetupError):  # a missing image may yet be built
            if not self._inspection or self._inspection.done():
                self._inspection = asyncio.create_task(self._replace_the_dead())
            await asyncio.shield(self._inspection)
            raise

    async def _replace_the_dead(self) -> None:
        """All are checked, so that a retry cannot land on a second dead container."""
        await asyncio.sleep(_DYING_SECONDS)
        for index, member in enumerate(self._members):
            if not await member.healthy():
                self._members[index] = self._new_member()
                self._retired = [task for task in self._retired if not task.done()]
                self._retired.append(asyncio.create_task(member.close()))

    async def close(self) -> None:
        if self._inspection:
            await self._inspection
        await asyncio.gather(*self._retired, *(member.close() for member in self._members))
        self._api.close()


class _Sandbox:
    def __init__(self, pool: DockerProvider, member: _Member, source: DataSource, state: State) -> None:
        self._pool, self._member, self._source, self._state = pool, member, source, state
        self._inner: Sandbox | None = None

    async def _use(self, work: Callable[[Sandbox], Awaitable[T]]) -> T:
        if (member := self._pool.current(self._member)) is not self._member:  # replaced while the episode waited
            self._member, self._inner = member, None

        async def inside(provider: Provider) -> T:
            self._inner = self._inner or provider.open(self._source, self._state)
            return await work(self._inner)

        return await self._pool.guarded(self._member, inside)

    async def read(self, sql: str) -> Result:
        return await self._use(lambda sandbox: sandbox.read(sql))

    async def trial(self, work: Callable[[Session], Awaitable[T]]) -> T:
        return await self._use(lambda sandbox: sandbox.trial(lambda session: work(_Session(self, session))))

    async def read_twins(self, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        return await self._use(lambda sandbox: sandbox.read_twins(jobs))

    async def trial_on_twin(self, twin: Twin, work: Callable[[Session], Awaitable[T]]) -> T:
        return await self._use(lambda sandbox: sandbox.trial_on_twin(twin, work))

    def after(self, sql: str, inner: Sandbox) -> "_Sandbox":
        kept = _Sandbox(self._pool, self._member, self._source, self._state.after(sql, by_agent=True))
        kept._inner = inner
        return kept

    async def run_case(self, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        assert self._inner, "test cases run inside a trial"
        return await self._inner.run_case(job, helper)

    async def close(self) -> None:
        if self._inner and self._pool.current(self._member) is self._member:
            with contextlib.suppress(SandboxError):
                await self._inner.close()


@dataclass
class _Session:
    """A state that is kept lies in the same container, and must be guarded like it."""

    sandbox: _Sandbox
    inner: Session

    @property
    def may_have_written(self) -> bool:
        return self.inner.may_have_written

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        return await self.inner.run(sql, keep_rows, commit)

    async def try_each(self, statements: Sequence[str]) -> list[Result]:
        return await self.inner.try_each(statements)

    async def try_apart(self, runs: Sequence[Sequence[str]]) -> Result:
        return await self.inner.try_apart(runs)

    async def keep(self, sql: str) -> Sandbox | None:
        kept = await self.inner.keep(sql)
        return kept and self.sandbox.after(sql, kept)

    async def start_afresh(self) -> None:
        await self.inner.start_afresh()

    async def rewind(self) -> bool:
        return await self.inner.rewind()

    async def inspect(self, with_catalog: bool) -> Inspection:
        return await self.inner.inspect(with_catalog)
