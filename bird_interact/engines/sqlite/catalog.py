"""Reading a SQLite database's schema as data."""

import re
import string
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from typing import Any

from bird_interact.core.schema import Catalog, Column, Definition, ForeignKey, Table, Trigger
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.engines.sqlite.objects import word_list_name
from bird_interact.sql.lexer import essence, words
from bird_interact.sql.table_text import TableText, read_table_text

_SCHEMA = "main"
_SMALL_LETTERS = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_HIDDEN, _GENERATED = 1, (2, 3)  # in table_xinfo
# All that a CREATE TABLE can say and no pragma repeats, but for its checks.
_OPTION = re.compile(  # strings are matched only to pass over them
    r"'[^']*'|\b(collate '?\w+'?|on conflict \w+|autoincrement|without rowid|strict$"
    r"|(?<!not deferrable )initially deferred)"
)
_BUILT_IN_TABLE = re.compile(r"jsonb?_(each|tree)|pragma_\w+|generate_series|dbstat", re.IGNORECASE)


def _primary_key(columns: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(row[1] for row in sorted(columns, key=lambda row: row[5]) if row[5])


def _column(row: Any, text: TableText, key_has_index: bool, referring: set[str]) -> Column:
    place, name, declared, not_null, default, in_key, hidden = row
    is_row_number = bool(in_key) and not key_has_index
    return Column(
        name=name,
        sql_name=SQLITE.quote(name),
        type=declared,
        kind=SQLITE.kind_of(declared),
        not_null=bool(not_null) or is_row_number,
        default=default,
        generated=hidden in _GENERATED,
        identity="by default" if is_row_number and name not in referring else None,  # else its parent gives it
        comment=" ".join(text.entry_comments.get(place, [])),
        formula=_plain(text.formulas.get(place, "")),
        collation=text.collations.get(place, ""),
    )


def _foreign_keys(rows: tuple[Any, ...], tables: dict[str, Any]) -> list[tuple[ForeignKey, str]]:
    """Each with its actions. A key may spell a name in any case."""
    keys = []
    for _, group in groupby(sorted(rows, key=lambda row: (-row[0], row[1])), key=lambda row: row[0]):
        _, _, targets, columns, named, on_update, on_delete, _ = zip(*group, strict=True)
        target, its_columns = tables.get(targets[0].lower(), (targets[0], ()))
        stored = {row[1].lower(): row[1] for row in its_columns}
        names = _primary_key(its_columns) if None in named else tuple(stored.get(n.lower(), n) for n in named)
        keys.append((ForeignKey(columns, _SCHEMA, target, names), f"on update {on_update[0]} on delete {on_delete[0]}"))
    return keys


@lru_cache(maxsize=1024)
def _plain(sql: str) -> str:
    """Whatever its spelling and layout."""
    parts = []
    for part in essence(sql, SQLITE):
        if part.startswith(('"', "`", "[")):  # a name, in which no mark may pass for code
            part = re.sub(r"['(),]", "_", part.strip('"`[]'))
        parts.append(part if part.startswith("'") else part.lower())
    return " ".join(re.findall(r"'[^']*'|\d+\.\d+|\w+|\S", " ".join(parts)))


def _index(name: str, table: str, sql: str) -> Definition:
    head, _, covered = _plain(sql).partition("(")
    covered = re.sub(rf"[();]|\basc\b|\b{re.escape(table.lower())} \. ", "", covered)
    covered = covered.replace("is not null", "notnull").replace("is null", "isnull")
    return Definition(
        "unique index" if head.startswith("create unique") else "index", table, name, " ".join(covered.split())
    )


def _rules(table: Table, indexes: tuple[Any, ...], keys: list[tuple[ForeignKey, str]]) -> list[Definition]:
    texts = [f"primary key ({', '.join(table.primary_key)})"] if table.primary_key else []
    texts += [f"unique ({', '.join(columns)})" for _, origin, columns in indexes if origin == "u"]
    texts += [f"check ({check}\n)" for check in table.checks]
    for key, actions in keys:
        target = f"{key.target_table} ({', '.join(key.target_columns)})"
        texts.append(f"foreign key ({', '.join(key.columns)}) references {target} {actions}")
    rules = [Definition("constraint", table.name, "", _plain(text)) for text in texts]
    if table.kind == "virtual table":
        return [Definition("option", table.name, "", _plain(table.definition).partition(" using ")[2])]
    options = _OPTION.findall(_plain(table.definition.replace("\ufeff", " "))) if table.kind == "table" else []
    for option, count in Counter(filter(None, options)).items():
        rules += [Definition("option", table.name, "", f"{option} #{number + 1}") for number in range(count)]
    return rules


def in_one_spelling(objects: list[tuple[Any, ...]], spell: Callable[[str, str], str]) -> list[tuple[Any, ...]]:
    """`spell` takes a table's name, and that of a column or nothing."""
    return [
        (
            kind, spell(name, "") if kind in ("table", "view") else name, owner, sql,
            tuple((row[0], spell(name, row[1]) if row[1] else "", *row[2:]) for row in columns), *rest,
        )
        for kind, name, owner, sql, columns, *rest in objects
    ]  # fmt: skip


def speller(loaded: Catalog) -> Callable[[str, str], str]:
    """SQLite ignores the case of ASCII letters. A name is spelt as it was loaded, or else in small letters."""

    def folded(name: str) -> str:
        return name.translate(_SMALL_LETTERS)

    known = {(folded(table.name), ""): table.name for table in loaded.tables}
    known |= {(folded(table.name), folded(each.name)): each.name for table in loaded.tables for each in table.columns}
    return lambda table, column: known.get((folded(table), folded(column)), folded(column or table))


def word_list(table: Table) -> Table:
    """What a full-text index holds. Its own tables differ with the number of statements that filled it."""
    if "fts5" in words(table.definition):
        names = ["term", "doc", "col", "offset"]
    else:
        names = ["term", "col", "documents", "occurrences"]
    columns = tuple(Column(name, SQLITE.quote(name), "", "text") for name in names)
    return Table(_SCHEMA, table.name, word_list_name(table.name), "virtual table", columns, is_index=True)


_table_text = lru_cache(maxsize=1024)(read_table_text)


def read_catalog(objects: list[tuple[Any, ...]]) -> Catalog:
    """From what `list_objects` gives."""
    known = {name.lower(): (name, columns) for kind, name, _, _, columns, *_ in objects if kind in ("table", "view")}
    tables, triggers, definitions = [], [], []
    for kind, name, owner, written, columns, indexes, key_rows in objects:
        owner, sql = (
            known.get(owner.lower(), (owner,))[0],
            written.replace("\ufeff", " "),
        )  # SQLite takes it for a space
        if _BUILT_IN_TABLE.fullmatch(name):
            definitions.append(Definition("overload", "", name, f"{name}, which is built in"))
        if kind == "index":
            definitions.append(_index(name, owner, sql))
        elif kind == "trigger":
            triggers.append(Trigger(_SCHEMA, owner, name, sql))
            definitions.append(Definition("trigger", owner, name, _plain(sql)))
        else:
            is_virtual = sql.startswith("CREATE VIRTUAL")
            text = _table_text(sql, SQLITE) if kind == "table" and not is_virtual else TableText()
            keys = _foreign_keys(key_rows, known)
            key_has_index = any(origin == "pk" for _, origin, _ in indexes)  # one that needs none is the row's number
            referring = {column for key, _ in keys for column in key.columns}
            table = Table(
                schema=_SCHEMA,
                name=name,
                sql_name=SQLITE.quote(name),
                kind="virtual table" if is_virtual else kind,
                columns=tuple(_column(row, text, key_has_index, referring) for row in columns if row[6] != _HIDDEN),
                comment=" ".join(text.table_comments),
                primary_key=_primary_key(columns),
                # An expression has no name.
                unique_keys=tuple(key for _, origin, key in sorted(indexes) if origin != "pk" and None not in key),
                foreign_keys=tuple(key for key, _ in keys),
                checks=tuple(text.checks),
                definition=written,
            )
            tables.append(table)
            definitions += _rules(table, indexes, keys)
    return Catalog(tuple(tables), tuple(triggers), (), tuple(definitions))
