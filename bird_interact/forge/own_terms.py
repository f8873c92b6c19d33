"""A team's own terms: the entries of its knowledge base that have `sql`.

{"id": 3, "knowledge": "Net Amount", "definition": "The amount less 20% tax.", "sql": "amount / 1.2"}
"""

import re
from collections.abc import Callable
from pathlib import Path

from sqlglot import exp

from bird_interact.audits.constants import unlearnable
from bird_interact.core.database import Knowledge
from bird_interact.core.dialect import Dialect
from bird_interact.core.errors import InputError
from bird_interact.datasets.files import read_objects, validated
from bird_interact.forge import expressions as e
from bird_interact.forge.definitions import Json
from bird_interact.forge.plans import NoPlanError, Query
from bird_interact.forge.profile import Entity
from bird_interact.forge.stock import Stock
from bird_interact.sql.lexer import is_volatile
from bird_interact.sql.rewriting import Node, parse
from bird_interact.users.plain_math import without_latex

_SELECT = "SELECT "
_MOST_CLASSES = 40
_FORMATTING = (exp.TimeToStr, exp.JSONExtract, exp.JSONExtractScalar, exp.Interval, exp.TimestampTrunc, exp.Replace)


class _Entry(Knowledge):
    sql: str = ""
    table: str = ""


class UnusableError(Exception):
    """Why something of a team's own cannot be used, and the cure."""


def read_entries(file: Path | None) -> dict[str, Json]:
    """By id. Those that an earlier forge hid belong to its tasks."""
    entries: dict[str, Json] = {}
    for place, row in read_objects(file) if file and file.exists() else ():
        if (entry := validated(_Entry, row, place)).id in entries:
            raise InputError(f'two knowledge entries have the id {entry.id}; give "{entry.knowledge}" another')
        if entry.sql or not row.get("hidden"):
            entries[entry.id] = {name: value for name, value in row.items() if name != "hidden"}
    return entries


def refuse_unknown_columns(tree: Node, stock: Stock) -> None:
    """SQLite takes a name in double quotes for a text if no column has it."""
    known = stock.column_names | {name.name.lower() for name in tree.find_all(exp.Identifier) if _names_a_result(name)}
    for column in tree.find_all(exp.Column):
        if column.this.args.get("quoted") and column.name.lower() not in known:
            raise UnusableError(f'there is no column "{column.name}"; a text goes in single quotes')


def _names_a_result(name: Node) -> bool:
    return isinstance(name.parent, exp.Alias | exp.TableAlias)


def _pieces(sql: str, tree: Node, table: str) -> tuple[str, ...]:
    """Cut where the subject's alias must stand: before its columns, and in place of its name."""
    name, pieces, position = table.rpartition(".")[2].strip('"').lower(), [], 0
    for column in sorted(tree.find_all(exp.Column), key=lambda column: column.this.meta.get("start", 0)):
        select = column.parent_select
        sources = {source.alias_or_name.lower() for source in select.find_all(exp.Table)} if select else set()
        is_own = column.table.lower() == name and name not in sources if column.table else select is tree
        if is_own and "start" in column.this.meta:
            pieces.append(sql[position : column.parts[0].meta["start"] - len(_SELECT)])
            position = column.this.meta["start"] - len(_SELECT)
    return (*pieces, sql[position:])


async def _body(sql: str, tree: Node, entity: Entity, stock: Stock) -> e.OwnSql:
    """Raises NoPlanError unless it runs on this table."""
    value = tree.expressions[0].unnest()
    is_figure = any(
        call.parent_select is tree and not call.find_ancestor(exp.Window) for call in tree.find_all(exp.AggFunc)
    )
    body = e.OwnSql(_pieces(sql, tree, entity.subject.table), "number", is_figure)
    cells = {cell for (cell,) in await stock.rows(Query(entity.subject, (body,)))}
    if isinstance(value, exp.Predicate | exp.Connector | exp.Not) or any(isinstance(cell, bool) for cell in cells):
        if is_figure:
            raise UnusableError("it is a condition on an aggregate; define the aggregate alone")
        return e.OwnSql(body.pieces, "truth")
    if any(isinstance(cell, str) for cell in cells):
        if len(cells) > _MOST_CLASSES:
            raise UnusableError(f"it gives over {_MOST_CLASSES} different texts; a class needs fewer")
        return e.OwnSql(body.pieces, "text")
    return body


def _parsed(entry: _Entry, dialect: Dialect) -> Node:
    tree = parse(_SELECT + entry.sql, dialect)
    if not isinstance(tree, exp.Select) or len(tree.expressions) != 1 or sum(map(bool, tree.args.values())) > 1:
        raise UnusableError("its sql must be one expression or condition, without SELECT, FROM or WHERE before it")
    if isinstance(tree.expressions[0], exp.Alias) or "--" in entry.sql or is_volatile(entry.sql):
        raise UnusableError("its sql may have no alias or comment, nor read the clock")
    if not entry.definition.strip():
        raise UnusableError("it needs a definition in words, for the agent")
    texts = [text for text in tree.find_all(exp.Literal) if text.is_string and not text.find_ancestor(*_FORMATTING)]
    untold = [text.sql() for text in texts if text.name.strip("%_").lower() not in entry.definition.lower()]
    if untold := unlearnable(_SELECT + entry.sql, dialect, (entry.definition,)) + untold:
        raise UnusableError(f"its sql has {', '.join(untold)}, which its definition must state too")
    return tree


async def _add(entry: _Entry, stock: Stock) -> None:
    tree, wanted, fits = _parsed(entry, stock.dialect), entry.table.replace('"', "").lower(), []
    refuse_unknown_columns(tree, stock)
    for entity in stock.entities:
        name = entity.subject.table.replace('"', "").lower()
        if wanted in ("", name, name.rpartition(".")[2]):
            try:
                fits.append((entity.subject, await _body(entry.sql, tree, entity, stock)))
            except NoPlanError:
                continue
    if not fits:
        raise UnusableError(
            f"its sql runs on {f'no table called {entry.table}' if wanted else 'no table'}; check its columns"
        )
    if fits[1:]:
        raise UnusableError(
            f'its sql fits {" and ".join(subject.table for subject, _ in fits[:3])}; name one under "table"'
        )
    [(subject, body)] = fits
    found = re.fullmatch(r"(.+) \((\w+)\)", entry.knowledge)
    name, short = found.groups() if found else (entry.knowledge, "")
    stock.terms.setdefault(subject, []).append(e.Term(name, body, short, id=entry.id))
    stock.own_definitions[entry.id] = without_latex(entry.definition)


async def add_own_terms(stock: Stock, entries: dict[str, Json], warn: Callable[[str], None]) -> None:
    for row in entries.values():
        entry = _Entry.model_validate(row)
        try:
            if sql := entry.sql.strip().rstrip(";"):
                await _add(entry.model_copy(update={"sql": sql}), stock)
        except UnusableError as error:
            warn(f'the term "{entry.knowledge}" is not used: {error}')
