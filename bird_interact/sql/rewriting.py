"""Reading SQL into sqlglot's trees and writing it back. Each function returns None where it cannot be sure."""

import logging
from functools import lru_cache

import sqlglot
from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import split

# sqlglot warns, quoting the SQL, about statements that it does not know. They may be solutions.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

Node = exp.Expr
_REMEMBERED_CHARACTERS = 5_000


def parse(statement: str, dialect: Dialect) -> Node | None:
    """The tree is the caller's to change."""
    if len(statement) > _REMEMBERED_CHARACTERS:
        return _parse.__wrapped__(statement, dialect)
    tree = _parse(statement, dialect)
    return tree.copy() if tree else None


@lru_cache(maxsize=8)  # several studies read one solution, and a copy costs a third of a parse
def _parse(statement: str, dialect: Dialect) -> Node | None:
    try:
        return sqlglot.parse_one(statement, read=dialect.name)
    except MemoryError:
        raise
    except Exception:  # the text is anyone's, and the parser raises more than its own errors
        return None


def write(tree: Node, dialect: Dialect, is_spent: bool = False) -> str | None:
    """Writing may change a tree, so one that is not spent is copied first."""
    try:
        return tree.sql(dialect.name, copy=not is_spent, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except Exception:
        return None


def last_query(sql: str, dialect: Dialect) -> exp.Query | None:
    """The last statement, if it is a query that writes nothing."""
    statements = split(sql, dialect)
    tree = parse(statements[-1], dialect) if statements else None
    while isinstance(tree, exp.Subquery) and not (tree.args.get("order") or tree.args.get("limit")):
        tree = tree.this
    if isinstance(tree, exp.Query) and not tree.find(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into):
        return tree
    return None


def inner_queries(select: exp.Select, alias: str = "") -> list[exp.Query]:
    """The subqueries and once-used CTEs that `select` reads: all of them, or the one that it calls `alias`.

    One whose columns are renamed, as in `t(a, b)`, is left out, since its columns cannot be followed by name.
    """
    found = []
    for clause in select.iter_expressions():
        if not isinstance(clause, exp.From | exp.Join):
            continue
        source = clause.this
        if source.alias_column_names or (alias and alias.lower() != source.alias_or_name.lower()):
            continue
        if isinstance(source, exp.Table):
            source = _once_used_cte(select.root(), source.name.lower())
        if isinstance(source, exp.CTE | exp.Subquery) and isinstance(source.this, exp.Query):
            found.append(source.this)
    return found


def _once_used_cte(root: Node, name: str) -> exp.CTE | None:
    """Changing a CTE that is used twice would change its other use too."""
    uses = [table for table in root.find_all(exp.Table) if table.name.lower() == name]
    named = [cte for cte in root.find_all(exp.CTE) if cte.alias.lower() == name]
    if len(uses) == 1 and len(named) == 1 and not named[0].alias_column_names:
        return named[0]
    return None


def is_an_assignment(node: Node) -> bool:
    """The parser takes the `a = 1` of a SET for a comparison."""
    return isinstance(node.parent, exp.Update | exp.OnConflict) and node.arg_key == "expressions"
