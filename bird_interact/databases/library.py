"""The databases of one environment: each is found and loaded once, by a provider that starts when first needed."""

import asyncio
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

from bird_interact.core.database import Database, DataSource, Documentation
from bird_interact.core.errors import InputError
from bird_interact.core.ports import Provider
from bird_interact.core.settings import DataPaths, Settings
from bird_interact.databases.archives import dump_search
from bird_interact.databases.finding import engine_named, find_source, only_engine
from bird_interact.datasets.documentation import read_documentation
from bird_interact.engines.registry import BENCHMARK_ENGINE, BUILT_IN_ENGINE, ENGINES
from bird_interact.processes.hosts import LocalHost
from bird_interact.processes.memo import Memo


class Library:
    def __init__(self, root: Path, settings: Settings, cleanup: AsyncExitStack) -> None:
        """All that it starts is stopped when `cleanup` closes."""
        self._root, self._settings, self._cleanup = root, settings, cleanup
        self._engine = engine_named(settings.engine)
        if settings.dsn:
            if self._engine not in (None, BENCHMARK_ENGINE):
                raise InputError(
                    f"--dsn names a {BENCHMARK_ENGINE.dialect.title} server, so it cannot go with "
                    f"--engine {settings.engine}; drop one"
                )
            if settings.provider == "docker":
                raise InputError("containers have no network, so --provider docker cannot go with --dsn; drop one")
            self._engine = BENCHMARK_ENGINE
        task_file = settings.tasks if isinstance(settings, DataPaths) else None
        self._dumps = dump_search(settings.dumps, task_file, cleanup.enter_context(ExitStack()))
        self._providers: dict[str, Provider] = {}
        self._located: Memo[tuple[DataSource, Documentation]] = Memo(capacity=10_000)
        self._databases: Memo[Database] = Memo(capacity=10_000)

    async def start(self) -> None:
        engine = self._engine or only_engine(self._root)
        if engine is None and self._settings.provider == "docker":
            engine = BUILT_IN_ENGINE  # any container will show a missing Docker or image
        if engine:
            await self.provider(engine.dialect.name).start()

    def provider(self, engine: str) -> Provider:
        if engine not in self._providers:
            if self._settings.provider == "docker":
                from bird_interact.sandboxes.docker.provider import DockerProvider

                self._providers[engine] = DockerProvider(ENGINES[engine], self._settings)
            else:
                host = LocalHost()
                self._cleanup.callback(host.close)
                self._providers[engine] = ENGINES[engine].provider(host, self._settings)
            self._cleanup.push_async_callback(self._providers[engine].close)
        return self._providers[engine]

    async def locate(self, name: str) -> tuple[DataSource, Documentation]:
        """What can be known of a database without loading it."""

        async def find() -> tuple[DataSource, Documentation]:
            docs = await asyncio.to_thread(read_documentation, self._root, name)
            return await self._source(name), docs

        return await self._located.get(name, find)

    async def load(self, name: str) -> Database:
        async def load() -> Database:
            was_located = name in self._located
            source, docs = await self.locate(name)
            try:
                # Its template is kept under this digest, so other content would stand in for it in later runs too.
                if was_located and (await self._source(name)).digest != source.digest:
                    raise InputError(f"database {name} has changed since the run began; undo that")
                return Database(source, docs, await self.provider(source.engine).prepare(source))
            except BaseException:
                self._located.forget(name)  # its files may be mended
                raise

        return await self._databases.get(name, load)

    async def _source(self, name: str) -> DataSource:
        if self._settings.dsn and (on_server := await self.provider(BENCHMARK_ENGINE.dialect.name).find(name)):
            return on_server
        try:
            return await asyncio.to_thread(find_source, self._root, name, self._engine, self._dumps)
        except InputError as error:
            if self._settings.dsn:
                raise InputError(f"the server has no database {name}_template, and: {error}") from None
            raise
