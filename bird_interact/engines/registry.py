"""The engines, by name. Nothing outside this folder names one."""

from bird_interact.engines.engine import Engine
from bird_interact.engines.postgres.engine import Postgres
from bird_interact.engines.sqlite.engine import Sqlite
from bird_interact.sql.survey import has_own_syntax

BENCHMARK_ENGINE = Postgres()  # of the benchmark's solutions and dumps, and so of --dumps and --dsn
BUILT_IN_ENGINE: Engine = Sqlite()  # it comes with Python, and takes a script that any engine could run

# Where a folder has several editions, the first here is used.
ENGINES: dict[str, Engine] = {engine.dialect.name: engine for engine in (BENCHMARK_ENGINE, BUILT_IN_ENGINE)}


def written_for(script: str) -> Engine | None:
    """None when it would do for any."""
    for engine in ENGINES.values():
        if engine.dump_title and engine.dump_title in script[:500]:
            return engine
    # The plainest first: its few marks are sure, while it takes any word as the name of a type.
    return next((engine for engine in reversed(ENGINES.values()) if has_own_syntax(script, engine.dialect)), None)


def engine_of_binary(head: bytes) -> Engine | None:
    """The engine of a file that is no script, by its first bytes."""
    return next((engine for engine in ENGINES.values() if head.startswith(engine.binary_headers)), None)
