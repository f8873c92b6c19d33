"""Puts our stand-ins together as the `psycopg2` that test cases import."""

import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NoReturn

from bird_interact.testcases.pg_driver import Column, PostgresConnection, PostgresCursor
from bird_interact.testcases.pg_errors import BASES, BY_SQLSTATE, define
from bird_interact.testcases.pg_extras import (
    DictCursor,
    DictRow,
    NamedTupleCursor,
    RealDictCursor,
    RealDictRow,
    execute_batch,
    execute_values,
)
from bird_interact.testcases.pg_sql import (
    SQL,
    AsIs,
    Composable,
    Composed,
    Identifier,
    Json,
    Literal,
    Placeholder,
)

_CONSTANTS = {
    "ISOLATION_LEVEL_AUTOCOMMIT": 0,
    "ISOLATION_LEVEL_READ_COMMITTED": 1,
    "ISOLATION_LEVEL_REPEATABLE_READ": 2,
    "ISOLATION_LEVEL_SERIALIZABLE": 3,
    "ISOLATION_LEVEL_READ_UNCOMMITTED": 4,
    "ISOLATION_LEVEL_DEFAULT": None,
    "STATUS_READY": 1,
    "STATUS_BEGIN": 2,
    "STATUS_IN_TRANSACTION": 2,
    "TRANSACTION_STATUS_IDLE": 0,
    "TRANSACTION_STATUS_ACTIVE": 1,
    "TRANSACTION_STATUS_INTRANS": 2,
    "TRANSACTION_STATUS_INERROR": 3,
    "TRANSACTION_STATUS_UNKNOWN": 4,
}


class NotOfferedError(AttributeError):
    """The test case wants a part of psycopg2 that is not here, so no answer could pass it."""


class _Module(ModuleType):
    def __getattr__(self, name: str) -> NoReturn:
        raise NotOfferedError(f"{self.__name__}.{name} is not available to test cases")


def _module(name: str, *named: Any, **members: Any) -> ModuleType:
    module = sys.modules[name] = _Module(name)
    vars(module).update({member.__name__: member for member in named}, **members)
    return module


def install(error_names: Mapping[str, str]) -> None:
    define(error_names)
    codes = {code: re.sub(r"\B(?=[A-Z])", "_", name).upper().rstrip("_") for code, name in error_names.items()}
    cursors = DictCursor, DictRow, NamedTupleCursor, RealDictCursor, RealDictRow
    _module(
        "psycopg2",
        **BASES,
        __path__=[],
        Binary=bytes,
        paramstyle="pyformat",
        errors=_module("psycopg2.errors", *BY_SQLSTATE.values(), **BASES, lookup=BY_SQLSTATE.__getitem__),
        errorcodes=_module(
            "psycopg2.errorcodes", **{name: code for code, name in codes.items()}, lookup=codes.__getitem__
        ),
        sql=_module(
            "psycopg2.sql", SQL, Composable, Composed, Identifier, Literal, Placeholder,
            NULL=SQL("NULL"), DEFAULT=SQL("DEFAULT"),
        ),
        extras=_module("psycopg2.extras", *cursors, Json, execute_batch, execute_values),
        extensions=_module(
            "psycopg2.extensions", AsIs, Column, **BASES, **_CONSTANTS,
            connection=PostgresConnection, cursor=PostgresCursor,
        ),
    )  # fmt: skip
