"""A plan as the statements of a solution."""

from typing import assert_never

from bird_interact.core.dialect import Dialect
from bird_interact.forge import expressions as e
from bird_interact.forge import plans as p
from bird_interact.forge.query_sql import Scope, Statement, digits, names_of
from bird_interact.sql.rows import literal


def is_local(node: object) -> bool:
    """Whether it reads nothing but the row itself."""
    return not any(isinstance(part, e.Rollup | e.Average) or getattr(part, "path", ()) for part in e.walk(node))


def _query(query: p.Query, dialect: Dialect, are_named: bool = False) -> str:
    return Statement(dialect).whole(query, are_named)


def _of_one_row(
    values: tuple[e.Expression, ...], subject: e.Subject, row: str, dialect: Dialect, known: dict[e.Expression, str]
) -> str:
    scope = Scope(Statement(dialect), subject, subject.table, row)
    scope.known = known
    node = scope.all_of(values)
    return node.sql(dialect.name) if node else ""


def _where(plan: p.Update | p.Delete, dialect: Dialect) -> str:
    subject = plan.subject
    if isinstance(plan, p.Delete) and isinstance(plan.source, p.Stored):
        outputs = plan.source.query.outputs
        known: dict[e.Expression, str] = dict(zip(map(e.Earlier, outputs), names_of(outputs, dialect), strict=True))
        return f"WHERE {_of_one_row(plan.filters, subject, '', dialect, known)}"
    if is_local(plan.filters) and (e.depth(plan.filters) < 3 or not plan.key):
        return f"WHERE {_of_one_row(plan.filters, subject, subject.table, dialect, {})}"
    if not plan.key:
        raise p.NoPlanError
    rows = p.Query(subject, (plan.key,), plan.filters, is_staged=e.depth(plan.filters) > 1)
    return f"WHERE {plan.key.name} IN ({_query(rows, dialect)})"


def _new_column(plan: p.NewColumn, dialect: Dialect) -> list[str]:
    table, kind = plan.subject.table, "TEXT" if e.type_of(plan.value) == "text" else "DOUBLE PRECISION"
    added = f"ALTER TABLE {table} ADD COLUMN {plan.name} {kind}"
    if is_local(plan.value) and (e.depth(plan.value) < 3 or not plan.key):
        return [
            added,
            f"UPDATE {table} SET {plan.name} = {_of_one_row((plan.value,), plan.subject, table, dialect, {})}",
        ]
    if not plan.key:
        raise p.NoPlanError
    rows = p.Query(plan.subject, (plan.key, plan.value), is_staged=True)
    key, value = names_of(rows.outputs, dialect)
    source = f"FROM ({_query(rows, dialect, are_named=True)}) AS worked_out"
    match = f"WHERE worked_out.{key} = {table}.{plan.key.name}"
    return [added, f"UPDATE {table} SET {plan.name} = worked_out.{value}\n{source}\n{match}"]


def _new_function(plan: p.NewFunction, dialect: Dialect) -> str:
    names = ["p_" + name.strip('"') for name in names_of(plan.parameters, dialect)]
    body = _of_one_row((plan.value,), plan.subject, "", dialect, dict(zip(plan.parameters, names, strict=True)))
    parameters = ", ".join(f"{name} {dialect.writing.fraction}" for name in names)
    result = "text" if e.type_of(plan.value) == "text" else dialect.writing.fraction
    return dialect.writing.function.format(name=plan.name, parameters=parameters, result=result, body=body)


def statements(plan: p.Plan, dialect: Dialect) -> list[str]:
    match plan := e.resolved(plan):
        case p.Query():
            return [_query(plan, dialect)]
        case p.Stored():
            made = f"CREATE {plan.kind.upper()} {plan.name} AS\n{_query(plan.query, dialect, are_named=True)}"
            return [f"DROP {plan.kind.upper()} {plan.name}", made] if plan.replaces else [made]
        case p.Update():
            table = plan.subject.table
            value = _of_one_row((plan.change,), plan.subject, table, dialect, {plan.target: plan.target.name})
            return [f"UPDATE {table} SET {plan.target.name} = {value}\n{_where(plan, dialect)}"]
        case p.Delete():
            table = plan.source.name if isinstance(plan.source, p.Stored) else plan.source.table
            return [f"DELETE FROM {table}\n{_where(plan, dialect)}"]
        case p.NewColumn():
            return _new_column(plan, dialect)
        case p.NewFunction():
            return [_new_function(plan, dialect)]
        case p.Guard():
            condition = _of_one_row(plan.filters, plan.subject, "NEW", dialect, {})
            names = {"name": plan.name, "event": plan.event, "table": plan.subject.table, "condition": condition}
            return [form.format(**names) for form in dialect.writing.guard]
        case p.Saved():
            return ["".join(piece if isinstance(piece, str) else _constant(piece) for piece in plan.pieces)]
    assert_never(plan)


def _constant(constant: object) -> str:
    assert isinstance(constant, e.Constant)
    return literal(constant.value) if isinstance(constant.value, str) else digits(constant.value)


def snippet(doubt: e.Doubt, subject: e.Subject, dialect: Dialect) -> str:
    """The part of the SQL that a doubt stands for."""

    def written(value: e.Expression) -> str:
        earlier = e.found_in(value, e.Earlier)
        known: dict[e.Expression, str] = dict(zip(earlier, names_of(earlier, dialect), strict=True))
        statement = Statement(dialect)
        scope = Scope(statement, subject, subject.table, statement.alias(subject.table))
        scope.known = known
        return scope.value(value).sql(dialect.name)

    match reading := e.resolved(doubt):
        case int():
            return f"ROUND(..., {reading})" if doubt.kind == "decimal" else f"LIMIT {reading}"
        case p.Order():
            return f"ORDER BY {names_of([reading.key], dialect)[0]}{' DESC' if reading.is_descending else ''}"
    return written(reading)
