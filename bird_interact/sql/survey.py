"""What a script's text shows without running it: which engine it is written for, and which tables it touches."""

import re

from bird_interact.core.dialect import Dialect

_NOT_CODE = re.compile(
    r"(?<=stdin;\n).*?^\\\.|--[^\n]*|/\*.*?\*/|'[^']*+'|(?<=\bAS\s)(\$\w*\$).*?\1", re.DOTALL | re.MULTILINE | re.I
)
_QUOTED_NAME = re.compile(r'"[^"\n]*"')
_UPDATE = re.compile(r"\bUPDATE\s+(\S+\s+)?SET\s", re.IGNORECASE)
_TABLE = r"""(?:["`\[]?\w+["`\]]?\.)?["`\[]?(\w+)"""
_MAKES = re.compile(rf"\bCREATE\s+(?:UNLOGGED\s+)?TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?{_TABLE}", re.IGNORECASE)
_FILLS = re.compile(rf"(?:^|;)\s*(?:INSERT\s+(?:OR\s+\w+\s+)?INTO|\\?COPY)\s+{_TABLE}", re.IGNORECASE | re.MULTILINE)
_EMPTIES = re.compile(r"^\s*(DROP\s+TABLE|DELETE|TRUNCATE)\s", re.IGNORECASE | re.MULTILINE)


def _code(script: str) -> str:
    """Without comments, strings and rows, which may hold any word."""
    return _NOT_CODE.sub(lambda found: "''" if found.group()[0] == "'" else " ", script)


def has_own_syntax(script: str, dialect: Dialect) -> bool:
    """Whether no other engine would run it."""
    code = _UPDATE.sub("UPDATE ", _QUOTED_NAME.sub("name", _code(script)))
    return re.search(dialect.own_syntax, code, re.IGNORECASE | re.MULTILINE) is not None


class ScriptSurvey:
    def __init__(self, script: str) -> None:
        code = _code(script)
        self.makes = {name.lower() for name in _MAKES.findall(code)}
        self.fills = {name.lower() for name in _FILLS.findall(code)}
        self.only_empties = not (self.makes or self.fills) and _EMPTIES.search(code) is not None
