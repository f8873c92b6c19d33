"""Reading a `psql` script into steps. What would change the database and cannot be followed is refused by line."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bird_interact.core.dump import Follow, Includes, Reference, Step, as_text, line_end, refusal
from bird_interact.engines.postgres.dialect import POSTGRES
from bird_interact.sql.lexer import first_word, spans, statements
from bird_interact.sql.rows import literal

_ANY = re.IGNORECASE | re.DOTALL
_NAME = r"""(?:"(?:[^"]|"")+"|[^\s;"]+)"""
# Owners, grants and databases belong to the server that the dump came from.
_NOT_FOR_US = re.compile(
    r"alter\s[^;]{0,500}(?<!\scolumn)(?<!\srename)\sowner\s+to\s"
    r"|grant\s|revoke\s|alter\s+default\s+privileges"
    r"|set\s+(session\s+authorization|role)\b|(create|drop|alter|comment\s+on)\s+(database|role|user|system)\b"
    r"|select\s+pg_terminate_backend\b",
    _ANY,
)
_BEGIN = re.compile(r"begin\b|start\s+transaction", _ANY)
_COMMIT = re.compile(r"(commit|end)(\s+(transaction|work))?\s*$", _ANY)
_DEFERRED = re.compile(r"\bdeferred\b", _ANY)
_NEW_DATABASE = re.compile(rf"create\s+database\s+({_NAME})", _ANY)
_NEW_DATABASE_IF_ABSENT = re.compile(r"select\s+'create\s+(database|role|user)\s", _ANY)
_DATABASE_SETTING = re.compile(rf"alter\s+database\s+({_NAME})\s+((?:set\s+(?!tablespace\b)|reset\s).*)", _ANY)
_NEW_TABLE = re.compile(r"create\s+(unlogged\s+)?table\s", _ANY)
_SCHEMA_OWNER = re.compile(rf"^(create\s+schema\s+(?:if\s+not\s+exists\s+)?{_NAME})\s+authorization\s+{_NAME}", _ANY)
_ENCODING = re.compile(
    r"""(?:set\s+(?:session\s+)?(?:client_encoding\s*(?:=|to\b)|names\b)"""
    r"""|select\s+(?:pg_catalog\.)?set_config\s*\(\s*'client_encoding'\s*,)\s*['"]?([\w-]+)|reset\s+client_encoding""",
    _ANY,
)
_CONFORMING = re.compile(r"set\s+(?:session\s+)?standard_conforming_strings\s*(?:=|to\b)\s*'?(\w+)", _ANY)
_COPY_IN = re.compile(
    r"""(copy\s+(?:"[^"]*"|[^"(])+?(?:\((?:"[^"]*"|[^")])*\))?\s*\bfrom)\b\s*('(?:[^']|'')*'|[^\s(;]+)(.*)""", _ANY
)
_COPY_ENCODING = re.compile(r"\bencoding\s+'[^']*'", _ANY)
# As `pg_dump --inserts` writes them. They are nearly all of such a dump, and need no lexer.
_CONSTANT = r"(?:(?:'[^']*+')++|-?\d++(?:\.\d++)?(?:e[-+]?\d++)?|NULL|true|false)"
_PLAIN_INSERT = re.compile(
    rf"""\s*+(INSERT INTO (?:[\w.]++|"[^"]*+")++ (?:\((?:[\w, ]++|"[^"]*+")++\) )?VALUES """
    rf"(\({_CONSTANT}(?:, {_CONSTANT})*+\)));"
)
_END_OF_DATA = re.compile(r"^\\\.$", re.MULTILINE)
_COMMAND = re.compile(r"\\([a-zA-Z_]+\+?|.?)(.*)", re.DOTALL)
_ARGUMENT = re.compile(r"""(?:'(?:[^']|'')*'|"[^"]*"|\S)+""")
_VARIABLE = re.compile(r"""(?<!:):(['"]?)(\w+)\1""")
_ONLY_PRINTS = re.compile(
    r"(un)?restrict|q?echo|warn|timing|pset|o|out|[atxfCHTpz]|d[a-zA-Z]{0,3}\+?|l(ist)?\+?|conninfo|s[fv]\+?"
)
_CURE = "load the script with psql, and give a pg_dump of the result"


@dataclass
class _Text:
    """A file, and how far it has been read."""

    path: Path
    text: str
    is_marked: bool  # as UTF-8, by the editor that saved it last, which outranks what the text declares
    depth: int
    position: int = 0
    line: int = 1

    def move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position


def _unquoted(word: str) -> str:
    return word[1:-1].replace(word[0] * 2, word[0]) if len(word) > 1 and word[0] == word[-1] in "'\"" else word


def _with_unix_lines(text: str) -> str:
    """The first line shows how the file was saved. In a file with plain newlines, a carriage return is data."""
    first, newline, _ = text.partition("\n")
    if not newline:
        return text.replace("\r", "\n")
    return text.replace("\r\n", "\n") if first.endswith("\r") else text


def _is_cut_short(raw: bytes) -> bool:
    is_pg_dumps_own = b"-- Dumped by pg_dump" in raw[:1000] and b"; Type: TABLE" in raw
    return is_pg_dumps_own and b"database dump complete" not in raw


def _with_transactions(steps: list[Step]) -> Iterator[Step]:
    """Each statement commits alone, so that it can wait for another file's tables, unless it needs its transaction."""
    has_deferred = any(_DEFERRED.search(step.sql) for step in steps if first_word(step.sql) != "insert")
    block: list[Step] | None = None
    for step in steps:
        if _BEGIN.match(step.sql):
            yield from block or ()
            block = []
        elif _COMMIT.match(step.sql):
            block = block or []
            is_needed = has_deferred or any("lo_open(" in inner.sql[:40] for inner in block)
            if block and is_needed and all(inner.kind == "sql" and inner.data is None for inner in block):
                block = [Step("\n;".join(inner.sql for inner in block), block[0].path, block[0].line)]
            yield from block
            block = None
        elif block is None:
            yield step
        else:
            block.append(step)


class _Reader:
    def __init__(self, follow: Follow) -> None:
        self._includes = Includes(follow)
        self._declared = self._in_effect = "UTF8"
        self._backslashes = False
        self._variables: dict[str, str] = {}
        self._begun: Step | None = None
        self._created: set[str] = set()
        self._connected = ""
        self._home: str | None = None  # the database that holds the tables; "" for the one that psql starts in
        self._set_for: dict[Step, str] = {}

    def read(self, path: Path, raw: bytes) -> list[Step]:
        steps = list(self._file(path, raw, 0))
        if self._begun:
            raise refusal(self._begun.path, self._begun.line, "no COMMIT follows this BEGIN; the file may be cut short")
        if _is_cut_short(raw):
            raise refusal(path, raw.count(b"\n") + 1, "pg_dump's last line is missing, so the file is cut short")
        return [step for step in _with_transactions(steps) if not self._is_for_another_database(step)]

    def _is_for_another_database(self, step: Step) -> bool:
        return step.kind == "database_setting" and self._home not in (None, "", self._set_for[step])

    def _file(self, path: Path, raw: bytes, depth: int) -> Iterator[Step]:
        line = 1
        try:
            file = _Text(path, _with_unix_lines(as_text(raw)), raw.startswith(codecs.BOM_UTF8), depth)
            yield from self._switch(file, file.is_marked, line)
            while True:
                while not self._backslashes and (plain := _PLAIN_INSERT.match(file.text, file.position)):
                    file.move_to(plain.start(1))
                    line, sql = file.line, plain[1]
                    file.move_to(plain.end())
                    yield Step(sql, path, line, row_at=plain.start(2) - plain.start(1))
                if not (found := next(statements(file.text, POSTGRES, file.position, self._backslashes), None)):
                    return
                file.move_to(found.start)
                line, sql = file.line, found.text
                if (backslash := self._first_backslash(sql)) is None:
                    file.move_to(found.end)
                    yield from self._statement(file, self._substituted(sql), line)
                else:
                    sql, start = sql[:backslash], found.start + backslash
                    file.move_to(start)
                    first_line, line = line, file.line
                    file.move_to(line_end(file.text, start))
                    command = file.text[start : file.position].strip()
                    if not sql:
                        if command in ("\\q", "\\quit"):
                            return
                        yield from self._command(file, command, line)
                    elif not sql[-1].isascii() and self._in_effect.upper() != "UTF8":
                        raise ValueError(f"a character of {self._in_effect} ends in a backslash; save it as UTF-8")
                    elif command == "\\g":
                        yield from self._statement(file, self._substituted(sql), first_line)
                    elif not (command.startswith("\\gexec") and _NEW_DATABASE_IF_ABSENT.match(sql)):
                        raise ValueError(f"{command.split()[0]} within a statement cannot be followed; {_CURE}")
        except (ValueError, OSError) as error:
            raise refusal(path, line, error) from None

    def _unquoted_parts(self, sql: str) -> Iterator[tuple[int, int]]:
        position = 0
        for span in spans(sql, POSTGRES, 0, self._backslashes):
            yield position, span.start
            position = span.end
        yield position, len(sql)

    def _first_backslash(self, sql: str) -> int | None:
        for start, end in self._unquoted_parts(sql) if "\\" in sql else ():
            if (found := sql.find("\\", start, end)) >= 0:
                return found
        return None

    def _substituted(self, sql: str) -> str:
        if not self._variables or ":" not in sql:
            return sql
        parts = list(self._unquoted_parts(sql))

        def value(found: re.Match[str]) -> str:
            quote, name = found.groups()
            if name not in self._variables or not any(start <= found.start() < end for start, end in parts):
                return found.group()
            return quote + self._variables[name].replace(quote, quote + quote) + quote

        return _VARIABLE.sub(value, sql)

    def _statement(self, file: _Text, sql: str, line: int) -> Iterator[Step]:
        word = first_word(sql)
        if word == "insert":
            yield Step(sql, file.path, line)
        elif word == "copy":
            yield from self._copy(file, sql, line)
        elif found := _ENCODING.match(sql):
            yield from self._declare(file, found[1] or "default", line)
        elif found := _DATABASE_SETTING.match(sql):
            step = Step(found[2], file.path, line, kind="database_setting")
            self._set_for[step] = _unquoted(found[1]).lower()
            yield step
        elif found := _NEW_DATABASE.match(sql):
            self._created.add(_unquoted(found[1]).lower())
        elif _BEGIN.match(sql) or _COMMIT.match(sql):
            step = Step(sql, file.path, line)
            self._begun = step if _BEGIN.match(sql) else None
            yield step
        elif word in ("rollback", "abort"):
            raise ValueError(f"{word.upper()} cannot be followed; remove the statements that it undoes")
        elif not _NOT_FOR_US.match(sql):
            if found := _CONFORMING.match(sql):
                self._backslashes = found[1].lower() in ("off", "false", "no", "0")
            if _NEW_TABLE.match(sql):
                self._settle()
            yield Step(re.sub(r"(?i)^set\s+local\s", "SET ", _SCHEMA_OWNER.sub(r"\1", sql)), file.path, line)

    def _declare(self, file: _Text, name: str, line: int) -> Iterator[Step]:
        """SQL_ASCII asks for no conversion, which in our database is to say UTF-8."""
        self._declared = "UTF8" if name.lower() in ("default", "sql_ascii") else name
        yield from self._switch(file, file.is_marked, line)

    def _switch(self, file: _Text, is_marked: bool, line: int) -> Iterator[Step]:
        """Tell the server the encoding of the bytes that follow."""
        if (wanted := "UTF8" if is_marked else self._declared) != self._in_effect:
            self._in_effect = wanted
            yield Step(f"SET client_encoding = {literal(wanted)}", file.path, line)

    def _settle(self) -> None:
        may_be_the_same = self._home == "" and self._connected not in self._created
        if self._home not in (None, self._connected) and not may_be_the_same:
            raise ValueError(f"this table is in a second database, {self._connected}; dump each database on its own")
        self._home = self._connected

    def _copy(self, file: _Text, sql: str, line: int) -> Iterator[Step]:
        found = _COPY_IN.match(sql)
        if not found or found[2].lower() in ("program", "pstdin"):
            raise ValueError(f"COPY is followed only FROM stdin, or from a file in the dump's folder; {_CURE}")
        head, origin, options = found.groups()
        sql = f"{head} stdin{options}"
        if origin.lower() != "stdin":
            _, raw = self._includes.open(Reference(file.path, _unquoted(origin)))
            if is_marked := raw.startswith(codecs.BOM_UTF8):
                sql = _COPY_ENCODING.sub("ENCODING 'UTF8'", sql)
            yield from self._switch(file, is_marked, line)
            yield Step(sql, file.path, line, raw if raw.startswith(b"PGCOPY\n") else as_text(raw))
            yield from self._switch(file, file.is_marked, line)
            return
        if file.text[file.position - 1] != "\n":
            rest = file.text[file.position : line_end(file.text, file.position)]
            if next(statements(rest, POSTGRES), None):
                raise ValueError("a statement follows COPY on its line; move it after the rows")
            file.move_to(file.position + len(rest))
        if not (end := _END_OF_DATA.search(file.text, file.position)):
            raise ValueError("these rows have no end, so the file is cut short")
        rows = file.text[file.position : end.start()]
        file.move_to(end.end())
        yield Step(_COPY_ENCODING.sub("ENCODING 'UTF8'", sql) if file.is_marked else sql, file.path, line, rows)

    def _command(self, file: _Text, command: str, line: int) -> Iterator[Step]:
        parts = _COMMAND.match(command)
        assert parts
        name, rest = parts.groups()
        if name.lower() == "copy":
            yield from self._statement(file, "COPY" + rest.rstrip("; \t"), line)
            return
        if re.search(r"[\\`]|^\s*\|", re.sub(r"'[^']*'", "", rest)):
            raise ValueError(f"a program or a second command after \\{name} cannot be followed; {_CURE}")
        arguments = [_unquoted(word) for word in _ARGUMENT.findall(self._substituted(rest).rstrip("; \t"))]
        if name in ("i", "include", "ir", "include_relative") and arguments:
            reference = Reference(file.path, arguments[0], beside=name in ("ir", "include_relative"))
            yield from self._file(*self._includes.open(reference, file.depth), file.depth + 1)
            yield from self._switch(file, file.is_marked, line)
        elif name in ("c", "connect"):
            named = [word for word in arguments if not word.startswith("-")]
            if named:
                self._connected = _unquoted(named[0].removeprefix("dbname=")).lower()
            self._backslashes = False
            yield Step("", file.path, line, kind="connect")
            self._in_effect = "UTF8"
            yield from self._switch(file, file.is_marked, line)
        elif name == "encoding":
            if arguments:
                yield from self._declare(file, arguments[0], line)
        elif name == "set":
            self._variables.update({variable: "".join(arguments[1:]) for variable in arguments[:1]})
        elif name == "unset" and arguments:
            self._variables.pop(arguments[0], None)
        elif not _ONLY_PRINTS.fullmatch(name):
            raise ValueError(f"\\{name} cannot be followed; {_CURE}")


def read_psql(path: Path, raw: bytes, follow: Follow) -> list[Step]:
    return _Reader(follow).read(path, raw)
