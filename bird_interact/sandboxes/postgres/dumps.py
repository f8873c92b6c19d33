"""Loading `psql` scripts without psql, and one dump per table in no particular order."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from bird_interact.core.errors import InputError
from bird_interact.core.sql import first_word, statements, words
from bird_interact.core.text import decode_file, shorten
from bird_interact.sandboxes.postgres.admin import Driver

# Owners, grants and databases belong to the server that the dump came from.
_NOT_FOR_US = re.compile(
    r"(alter\s[^;]{0,500}\sowner\s+to\s|grant\s|revoke\s|alter\s+default\s+privileges|(begin|commit|end)\s*$"
    r"|start\s+transaction|begin\s+(transaction|work)|set\s+(session\s+authorization|role|client_encoding)"
    r"|(create|drop|alter|comment\s+on)\s+(database|role|user|system)\b)",
    re.IGNORECASE,
)
_COPY_IN = re.compile(r"copy\s.*\sfrom\s+stdin\b", re.IGNORECASE | re.DOTALL)
_END_OF_DATA = re.compile(r"^\\\.$", re.MULTILINE)
_SETTING = re.compile(r"set\s|select\s+pg_catalog\.set_config", re.IGNORECASE)
# What a database can do without. Any other statement that fails means missing tables or rows.
_DISPENSABLE = re.compile(
    r"(set|drop|comment|select)\s|alter\s+table\s[^;]{0,500}\sforeign\s+key"
    r"|create\s+(constraint\s+)?trigger|create\s+(unique\s+)?index|create\s+extension",
    re.IGNORECASE,
)
_ALREADY_THERE = frozenset({"42710", "42723", "42P06"})  # a type, function or schema that several dumps repeat
_ASSUMED = {
    "hstore": "CREATE EXTENSION IF NOT EXISTS hstore WITH SCHEMA public",
    "citext": "CREATE EXTENSION IF NOT EXISTS citext WITH SCHEMA public",
    "test_schema": "CREATE SCHEMA IF NOT EXISTS test_schema",
    "test_schema_2": "CREATE SCHEMA IF NOT EXISTS test_schema_2",
}


@dataclass(frozen=True)
class Step:
    sql: str
    line: int
    data: str | None = None


@dataclass
class Script:
    path: Path
    steps: deque[Step]
    settings: list[str] = field(default_factory=list)
    error: str = ""

    @property
    def trouble(self) -> str:
        return f"{self.path}, line {self.steps[0].line}: {self.error}"


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)


def steps(text: str) -> Iterator[Step]:
    position, line, counted = 0, 1, 0
    while statement := next(statements(text, "postgres", position), None):
        line, counted = line + text.count("\n", counted, statement.start), statement.start
        position = statement.end
        if statement.text.startswith("\\"):  # \connect, \restrict and the like speak to psql, not to the database
            position = _line_end(text, statement.start)
        elif first_word(statement.text) == "copy" and _COPY_IN.match(statement.text):
            start = _line_end(text, position)
            if not (end := _END_OF_DATA.search(text, start)):
                raise ValueError(f"the rows that start at line {line} have no end, so the file is cut short")
            yield Step(statement.text, line, text[start : end.start()])
            position = end.end()
        elif not _NOT_FOR_US.match(statement.text):
            yield Step(statement.text, line)


def read_script(path: Path) -> Script:
    try:
        return Script(path, deque(steps(decode_file(path.read_bytes()))))
    except (ValueError, OSError) as error:
        raise InputError(f"{path}: {error}") from None


async def load(driver: Driver, scripts: list[Script]) -> list[str]:
    """Run each script as far as it goes, round after round. Returns a warning for each statement left out."""
    named = {
        word
        for script in scripts
        for step in script.steps
        if first_word(step.sql) != "insert"
        for word in words(step.sql)
    }
    scripts = [
        Script(scripts[0].path, deque(Step(sql, 1) for name, sql in _ASSUMED.items() if name in named)),
        *scripts,
    ]
    warnings = []
    while scripts := [script for script in scripts if script.steps]:
        if any([await _advance(driver, script) for script in scripts]):
            continue
        stuck = next((script for script in scripts if _DISPENSABLE.match(script.steps[0].sql)), None)
        if not stuck:
            raise InputError(f"{scripts[0].trouble}. If the script is written for SQLite, use --engine sqlite")
        warnings.append(f"{stuck.trouble}; the statement was left out")
        stuck.steps.popleft()
    return warnings


async def _advance(driver: Driver, script: Script) -> bool:
    await driver.execute("; ".join(["RESET ALL", *script.settings]).encode())
    before = len(script.steps)
    while script.steps:
        step = script.steps[0]
        try:
            if step.data is None:
                await driver.execute(step.sql.encode())
            else:
                async with driver.cursor().copy(step.sql.encode()) as copy:
                    await copy.write(step.data.encode())
            if _SETTING.match(step.sql):
                script.settings.append(step.sql + "\n")
        except psycopg.Error as error:
            if driver.broken or error.sqlstate == "53100":
                raise
            from_newer_server = _SETTING.match(step.sql) and error.sqlstate == "42704"
            if error.sqlstate not in _ALREADY_THERE and not from_newer_server:
                script.error = shorten(error.diag.message_primary or str(error), 300)
                break
        script.steps.popleft()
    return len(script.steps) < before
