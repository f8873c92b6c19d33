"""Which tables an outer join allows to have no row.

FROM tracks JOIN plays USING (id) LEFT JOIN (SELECT * FROM sales) s USING (id)        sales, and not plays
"""

from collections.abc import Sequence

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Table
from bird_interact.sql.lexer import split, words
from bird_interact.sql.rewriting import Node, parse


def _names_under(source: Node, root: Node) -> set[str]:
    """Those of the tables that it reads, through CTEs too."""
    bodies = {cte.alias.lower(): cte.this for cte in root.find_all(exp.CTE)}
    names, sources = set[str](), [source]
    while sources:
        found = {table.name.lower() for table in sources.pop().find_all(exp.Table)} - names
        names |= found
        sources += [bodies[name] for name in found if name in bodies]
    return names


def optional_tables(sqls: Sequence[str], tables: Sequence[Table], dialect: Dialect) -> frozenset[str]:
    """By `sql_name`. Where it cannot be sure, all."""
    every, names = frozenset(table.sql_name for table in tables), set[str]()
    statements = [statement for sql in sqls for statement in split(sql, dialect)]
    for statement in statements:
        if words(statement).isdisjoint(("left", "right", "full")):
            continue
        if len(statements) > 1 or not isinstance(tree := parse(statement, dialect), exp.Query):
            return every
        for join in tree.find_all(exp.Join):
            if join.side in ("RIGHT", "FULL"):
                return every
            names |= _names_under(join.this, tree) if join.side else set()
    optional = [table for table in tables if table.name.lower() in names]
    return every if any(table.is_view for table in optional) else frozenset(table.sql_name for table in optional)
