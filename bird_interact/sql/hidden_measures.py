"""A query that ranks groups by a figure that it does not show, and the same query by other figures.

    SELECT status FROM orders GROUP BY status ORDER BY count(*) DESC LIMIT 1

On most data, `sum(total)` has the same winner, and so has any figure that grows with the size of a group.
"""

from collections.abc import Callable, Iterator

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import NUMERIC, Table
from bird_interact.sql.lexer import split
from bird_interact.sql.rewriting import Node, parse, write

_AGGREGATES = (exp.Count, exp.Sum, exp.Avg, exp.Max, exp.Min)
_MOST_OF_A_KIND = 6

Measure = Callable[[Node], Node | None]  # given an aggregate, the one to take its place


def _uses(aggregate: Node) -> list[Node]:
    """Wherever it stands, by its text or by its alias."""
    root = aggregate.root()
    same = [node for node in root.find_all(type(aggregate)) if node == aggregate]
    named = [node.find_ancestor(exp.Alias, exp.Window, exp.Select) for node in same]
    aliases = {node.alias.lower() for node in named if isinstance(node, exp.Alias)}
    return [*same, *(column for column in root.find_all(exp.Column) if column.name.lower() in aliases)]


def _ranks(use: Node) -> bool:
    """Whether rows are sorted by it here, or the best of its values is taken."""
    select = use.parent_select
    if use.find_ancestor(exp.Ordered, exp.Max, exp.Min, exp.All):
        return True
    order = select and select.args.get("order")
    positions = [each.this.name for each in order.expressions if each.this.is_int] if order else []
    return use.arg_key == "expressions" and str((use.index or 0) + 1) in positions


def _is_shown(use: Node, result: exp.Select) -> bool:
    while use.parent and not isinstance(use.parent, exp.Select | exp.Ordered):
        use = use.parent
    return use.parent is result and use.arg_key == "expressions"


def hidden_measure(tree: Node) -> Node | None:
    result = None if isinstance(tree, exp.Update | exp.Delete) else tree.find(exp.Select)
    for aggregate in tree.find_all(*_AGGREGATES):
        select = aggregate.parent_select
        is_of_a_group = select and (select.args.get("group") or isinstance(select.parent, exp.Subquery))
        uses = _uses(aggregate) if is_of_a_group and not isinstance(aggregate.parent, exp.Window) else []
        is_shown = result and any(_is_shown(use, result) or (result.is_star and use.alias) for use in uses)
        if not is_shown and any(_ranks(use.parent if isinstance(use.parent, exp.Alias) else use) for use in uses):
            return aggregate
    return None


def _sources(aggregate: Node) -> dict[str, str]:
    """The tables that its query reads, each with what it is called there."""
    select = aggregate.parent_select
    clauses = [each for each in select.iter_expressions() if isinstance(each, exp.From | exp.Join)] if select else []
    tables = [clause.this for clause in clauses if isinstance(clause.this, exp.Table)]
    return {table.name.lower(): (table.args.get("alias") or table).this.sql() for table in tables}


def _of_same_value(kind: type[exp.Sum | exp.Max | exp.Avg]) -> Measure:
    return lambda old: kind(this=old.this.copy())


def _of_column(template: str, table: Table, column: str, dialect: Dialect) -> Measure:
    def measure(old: Node) -> Node | None:
        source = _sources(old).get(table.name.lower())
        return parse(template.format(f"{source}.{column}"), dialect) if source else None

    return measure


def _keys(table: Table) -> set[str]:
    return {*table.primary_key, *(name for key in table.foreign_keys for name in key.columns)}


def _measures(aggregate: Node, tables: tuple[Table, ...], dialect: Dialect) -> Iterator[Measure]:
    yield lambda _: exp.Count(this=exp.Star())
    if not isinstance(aggregate, exp.Count):
        for kind in (exp.Sum, exp.Max, exp.Avg):
            yield _of_same_value(kind)
    columns = [
        (table, column) for table in tables if table.name.lower() in _sources(aggregate) for column in table.columns
    ]
    kinds = {
        "sum({})": [pair for pair in columns if pair[1].kind in NUMERIC and pair[1].name not in _keys(pair[0])],
        "count({})": [pair for pair in columns if not pair[1].not_null and pair[1].name not in pair[0].primary_key],
        "count(DISTINCT {})": [pair for pair in columns if pair[1].kind in ("integer", "text", "date")],
    }
    for template, fitting in kinds.items():
        for table, column in fitting[:: 1 + len(fitting) // (_MOST_OF_A_KIND + 1)]:
            yield _of_column(template, table, column.sql_name, dialect)


def by_other_measures(solution: str, dialect: Dialect, tables: tuple[Table, ...]) -> list[str]:
    """Nothing, unless the solution hides a measure."""
    statements = split(solution, dialect)
    for at, statement in enumerate(statements):
        if not (tree := parse(statement, dialect)) or not (aggregate := hidden_measure(tree)):
            continue
        found = []
        for measure in _measures(aggregate, tables, dialect):
            changed = tree.copy()
            for old in [node for node in changed.find_all(type(aggregate)) if node == aggregate]:
                old.replace(measure(old) or old.copy())
            if changed != tree and (text := write(changed, dialect, is_spent=True)):
                found.append("\n;\n".join([*statements[:at], text, *statements[at + 1 :]]))
        return list(dict.fromkeys(found))
    return []
