"""A solution cut into the parts that a simulated user may be asked about."""

from sqlglot import exp

from bird_interact.core.database import EngineName
from bird_interact.sql.lexer import split
from bird_interact.sql.rewriting import parse


def clauses(solution: str, engine: EngineName) -> tuple[str, ...]:
    """The solution cut into clauses. A statement that holds no query, or does not parse, is one clause."""
    found: list[str] = []
    for statement in split(solution, engine):
        tree = parse(statement, engine)
        if not isinstance(tree, exp.Query):
            found.append(statement.strip())
            continue
        for select in tree.find_all(exp.Select):
            found.append("SELECT " + ", ".join(column.sql(engine, comments=False) for column in select.expressions))
            kinds = (exp.From, exp.Join, exp.Where, exp.Group, exp.Having, exp.Order, exp.Limit)
            parts = [child for child in select.iter_expressions() if isinstance(child, kinds)]
            found += [part.sql(engine, comments=False).strip() for part in parts]
    return tuple(found)
