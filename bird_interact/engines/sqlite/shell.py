"""Reading a script for the `sqlite3` shell into steps. A dot-command that cannot be followed is refused by line."""

import csv
import io
import shlex
from collections.abc import Iterator
from pathlib import Path

from bird_interact.core.dump import Follow, Includes, Reference, Step, line_end, refusal
from bird_interact.core.text import decode_file
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.lexer import statements

_ONLY_PRINT = frozenset(
    """bail changes databases echo eqp header headers indexes indices nullvalue print schema show stats tables timeout
    timer width""".split()  # noqa: SIM905
)
_SEPARATORS = {"csv": ",", "tabs": "\t", "list": "|"}
_CURE = "run the script with sqlite3, and give the database file that it makes"


class _Reader:
    def __init__(self, follow: Follow) -> None:
        self._includes = Includes(follow)
        self._separator: str | None = "|"

    def file(self, path: Path, raw: bytes, depth: int) -> Iterator[Step]:
        position, line, counted = 0, 1, 0
        try:
            text = decode_file(raw)
            while found := next(statements(text, SQLITE, position), None):
                line, counted = line + text.count("\n", counted, found.start), found.start
                if not found.text.startswith("."):
                    position = found.end
                    yield Step(found.text, path, line)
                    continue
                position = line_end(text, found.start)
                command = text[found.start + 1 : position]
                name = "".join(command.split()[:1])
                if name in ("quit", "exit"):
                    return
                if name not in _ONLY_PRINT:
                    yield from self._command(name, shlex.split(command)[1:], path, line, depth)
        except (ValueError, OSError, csv.Error) as error:
            raise refusal(path, line, error) from None

    def _command(self, name: str, arguments: list[str], path: Path, line: int, depth: int) -> Iterator[Step]:
        if name == "read" and len(arguments) == 1:
            yield from self.file(*self._includes.open(Reference(path, arguments[0]), depth), depth + 1)
        elif name == "mode" and arguments:
            self._separator = _SEPARATORS.get(arguments[0])
        elif name == "separator" and len(arguments) == 1:
            self._separator = arguments[0].replace("\\t", "\t")
        elif name == "import":
            yield self._import(arguments, path, line)
        else:
            raise ValueError(f".{name} cannot be followed; {_CURE}")

    def _import(self, arguments: list[str], path: Path, line: int) -> Step:
        separator, skip, names = self._separator, 0, []
        words = iter(arguments)
        for word in words:
            if word in ("--csv", "-csv"):
                separator = ","
            elif word in ("--skip", "-skip"):
                skip = int(next(words, "0"))
            else:
                names.append(word)
        if len(names) != 2 or not separator or len(separator) != 1:
            raise ValueError(f"only `.import [--csv] [--skip N] FILE TABLE` of separated values is followed; {_CURE}")
        text = decode_file(self._includes.open(Reference(path, names[0]))[1])
        rows = [row for row in csv.reader(io.StringIO(text), delimiter=separator, strict=True) if row]
        return Step(names[1], path, line, kind="import", rows=tuple(rows[skip:]))


def read_sqlite_script(path: Path, raw: bytes, follow: Follow) -> list[Step]:
    return list(_Reader(follow).file(path, raw, 0))
