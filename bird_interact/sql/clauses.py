"""A solution cut into the parts that a simulated user may be asked about."""

from sqlglot import TokenType, exp, tokenize
from sqlglot.errors import TokenError

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import split
from bird_interact.sql.rewriting import parse

_STARTS_A_SEGMENT = ("SELECT", "FROM", "JOIN", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT", "OFFSET")


def keyword_segments(statement: str, dialect: Dialect) -> list[tuple[str, str]]:
    """As the benchmark cuts it: the text from each keyword to the next, at any depth, after that keyword's name."""
    keywords = {TokenType[name.replace(" ", "_")]: name for name in _STARTS_A_SEGMENT}
    try:
        tokens = [token for token in tokenize(statement, read=dialect.name) if token.token_type in keywords]
    except TokenError:
        return [("STATEMENT", f"{part.strip()};") for part in statement.split(";") if part.strip()]
    ends = [*(token.start for token in tokens[1:]), len(statement)]
    segments = [
        (keywords[t.token_type], statement[t.start : end].strip()) for t, end in zip(tokens, ends, strict=False)
    ]
    return segments or [("STATEMENT", statement.strip())]


def clauses(solution: str, dialect: Dialect) -> tuple[str, ...]:
    """The solution cut into clauses. A statement that holds no query, or does not parse, is one clause."""
    found: list[str] = []
    for statement in split(solution, dialect):
        tree = parse(statement, dialect)
        if not isinstance(tree, exp.Query):
            found.append(statement.strip())
            continue
        for select in tree.find_all(exp.Select):
            found.append(
                "SELECT " + ", ".join(column.sql(dialect.name, comments=False) for column in select.expressions)
            )
            kinds = (exp.From, exp.Join, exp.Where, exp.Group, exp.Having, exp.Order, exp.Limit)
            parts = [child for child in select.iter_expressions() if isinstance(child, kinds)]
            found += [part.sql(dialect.name, comments=False).strip() for part in parts]
    return tuple(found)
