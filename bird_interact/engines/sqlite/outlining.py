"""The outline of a SQLite database, from what its worker lists."""

from typing import Any

from bird_interact.core.outline import Fitting, Outline, Relation
from bird_interact.core.schema import Column
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.sql.lexer import essence

_HIDDEN = 1  # in table_xinfo; above it, a column is generated


def _columns(rows: list[Any]) -> tuple[Column, ...]:
    is_key_single = sum(bool(in_key) for *_, in_key, _ in rows) == 1
    return tuple(
        Column(
            name, SQLITE.quote(name), declared, SQLITE.kind_of(declared), bool(not_null), default, hidden > _HIDDEN,
            "by default" if in_key and is_key_single and declared.lower() == "integer" else None,
        )
        for _, name, declared, not_null, default, in_key, hidden in rows
        if hidden != _HIDDEN
    )  # fmt: skip


def _index(table: str, sql: str) -> str:
    """What it covers, whatever the spelling."""
    parts = [part.strip('"`[]').lower() for part in essence(sql, SQLITE)]
    covered = "".join(part for part in parts[parts.index("(") :] if part not in ("asc", ";", "(", ")"))
    covered = covered.replace("asc,", ",").replace("isnotnull", "notnull")
    return f"{table.lower()}{' unique' if 'unique' in parts[:2] else ''} {covered}"


def read_outline(objects: list[Any], written: list[str]) -> Outline:
    """Each object is its kind, name, table, SQL and columns."""
    relations, fittings = [], []
    for kind, name, table, sql, columns in objects:
        if kind == "index":
            fittings.append(Fitting("index", name, _index(table, sql)))
        elif kind == "trigger":
            fittings.append(Fitting("trigger", name, table.lower()))
        else:
            rules = [
                text
                for other, _, owner, text, _ in objects
                if owner.lower() == name.lower() and (other != "index" or text.upper().startswith("CREATE UNIQUE"))
            ]
            relations.append(Relation(name, f"main.{SQLITE.quote(name)}", kind, _columns(columns), " ".join(rules)))
    return Outline(tuple(relations), (), tuple(fittings), frozenset(written))
