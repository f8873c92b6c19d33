"""A plan as SQL."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any, assert_never

from bird_interact.core.dialect import Dialect
from bird_interact.forge import plans as p
from bird_interact.sql.rows import literal


def number(value: Decimal | int) -> str:
    return f"{Decimal(value).normalize():f}"


def column_name(value: p.Value) -> str:
    """For an output that is no plain column."""
    if isinstance(value, p.Term):
        return _snake(value.name)
    match value := p.meant(value):
        case p.Field():
            return _snake(value.keys[-1] if value.keys else value.words)
        case p.Figure():
            return value.function + (f"_{column_name(value.value)}" if value.value else "_of_rows")
        case p.Rollup():
            return f"sum_{column_name(value.summed)}" if value.summed else f"{_snake(value.children.other.noun)}_count"
        case p.Period():
            return f"the_{value.unit}"
        case p.Across():
            return f"{value.way}_{column_name(value.figure)}"
    return {p.Share: "percentage", p.Tiers: "tier", p.Ratio: "ratio"}.get(type(value), "score")


def _snake(words: str) -> str:
    return re.sub("[^a-z0-9]+", "_", words.lower()).strip("_")[:24].strip("_") or "item"


class _Scope:
    """One FROM clause, which joins the parents that its expressions need. A write looks its parents up instead."""

    def __init__(self, subject: p.Subject, dialect: Dialect, aliases: set[str], may_join: bool = True) -> None:
        self._subject, self._dialect, self._aliases, self._may_join = subject, dialect, aliases, may_join
        self.alias = self._new_alias(subject) if may_join else subject.table
        self._joins: dict[tuple[p.JoinStep, ...], tuple[str, str]] = {}
        self.groups: list[str] = []

    def _new_alias(self, subject: p.Subject) -> str:
        letter = (re.findall("[a-z]", subject.table.rpartition(".")[2].lower()) or ["t"])[0]
        alias = next(name for at in range(1, 999) if (name := f"{letter}{at if at > 1 else ''}") not in self._aliases)
        self._aliases.add(alias)
        return alias

    def inner(self, subject: p.Subject) -> "_Scope":
        return _Scope(subject, self._dialect, self._aliases)

    @property
    def source(self) -> str:
        return " ".join([f"{self._subject.table} {self.alias}", *(join for _, join in self._joins.values())])

    def _alias_at(self, path: tuple[p.JoinStep, ...]) -> str:
        if not path:
            return self.alias
        if path not in self._joins:
            near, step = self._alias_at(path[:-1]), path[-1]
            alias = self._new_alias(step.other)
            self._joins[path] = (
                alias,
                f"JOIN {step.other.table} {alias} ON {alias}.{step.target} = {near}.{step.column}",
            )
        return self._joins[path][0]

    def _related(self, step: p.JoinStep, inner: "_Scope", selected: str, condition: str = "") -> str:
        tests = " AND ".join(filter(None, [f"{inner.alias}.{step.target} = {self.alias}.{step.column}", condition]))
        return f"(SELECT {selected} FROM {inner.source} WHERE {tests})"

    def _field(self, field: p.Field) -> str:
        if field.path and not self._may_join:
            inner = self.inner(field.path[0].other)
            return self._related(field.path[0], inner, inner.value(replace(field, path=field.path[1:])))
        column = f"{self._alias_at(field.path)}.{field.column}"
        return self._dialect.json_value(column, field.keys, field.is_number) if field.keys else column

    def value(self, value: p.Value) -> str:
        match value:
            case p.Vague() | p.Term():
                return self.value(p.meant(value))
            case p.Field():
                return self._field(value)
            case p.Rollup():
                inner = self.inner(value.children.other)
                selected = f"SUM({inner.value(value.summed)})" if value.summed else "COUNT(*)"
                return self._related(value.children, inner, selected)
            case p.Ratio():
                return f"(1.0 * {self.value(value.above)} / {self.value(value.below)})"
            case p.Weighted():
                terms = [
                    self.value(part) if weight == 1 else f"{number(weight)} * {self.value(part)}"
                    for weight, part in value.parts
                ]
                return f"({' + '.join(terms)})"
            case p.Period():
                return (self._dialect.year if value.unit == "year" else self._dialect.month).format(
                    self._field(value.date)
                )
            case p.Tiers():
                tiers = list(zip(value.cuts, value.labels[1:], strict=True))[::-1]
                branches = " ".join(
                    f"WHEN {self.value(value.value)} >= {number(cut)} THEN {literal(label)}" for cut, label in tiers
                )
                return f"CASE {branches} ELSE {literal(value.labels[0])} END"
            case p.Figure():
                inside = self.value(value.value) if value.value else "*"
                return (
                    f"COUNT(DISTINCT {inside})"
                    if value.function == "distinct"
                    else f"{value.function.upper()}({inside})"
                )
            case p.Share():
                return f"100.0 * COUNT(*) FILTER (WHERE {self.condition(value.condition)}) / COUNT(*)"
            case p.Across():
                figure, in_turn = self.value(value.figure), f"OVER (ORDER BY {', '.join(self.groups)})"
                if value.way == "share":
                    return f"100.0 * {figure} / SUM({figure}) OVER ()"
                return f"SUM({figure}) {in_turn}" if value.way == "running" else f"{figure} - LAG({figure}) {in_turn}"
        assert_never(value)

    def condition(self, condition: p.Condition) -> str:
        match condition:
            case p.Vague() | p.Term():
                return self.condition(p.meant(condition))
            case p.Compare():
                return f"{self.value(condition.value)} {condition.operator} {number(condition.number)}"
            case p.Dated():
                return f"{self._field(condition.date)} {condition.operator} {literal(condition.day)}"
            case p.OneOf():
                texts = ", ".join(map(literal, condition.texts))
                test = f"= {texts}" if len(condition.texts) == 1 else f"IN ({texts})"
                return f"{self._field(condition.value)} {test}"
            case p.Absent():
                return f"{self._field(condition.value)} IS NULL"
            case p.Has():
                inner = self.inner(condition.children.other)
                test = inner.condition(condition.condition) if condition.condition else ""
                found = self._related(condition.children, inner, "*", test)
                return f"NOT EXISTS {found}" if condition.is_negated else f"EXISTS {found}"
            case p.AboveAverage():
                inner, among = self.inner(self._subject), condition.among
                average = f"AVG({inner.value(condition.value)})"
                peers = f" WHERE {inner.value(among)} = {self.value(among)}" if among else ""
                return f"{self.value(condition.value)} > (SELECT {average} FROM {inner.source}{peers})"
            case p.Joined():
                return (
                    f"({self.condition(condition.first)} {condition.word.upper()} {self.condition(condition.second)})"
                )
        assert_never(condition)

    def where(self, filters: tuple[p.Condition, ...]) -> str:
        return f"\nWHERE {' AND '.join(map(self.condition, filters))}" if filters else ""

    def outputs(self, values: tuple[p.Value, ...], are_all_named: bool) -> str:
        names: list[str] = []
        for value in values:
            name = column_name(value) if are_all_named or not _is_column(value) else ""
            names.append(
                name and self._dialect.plain(self._dialect.quote(f"{name}_{len(names)}" if name in names else name))
            )
        return ", ".join(
            f"{self.value(value)} AS {name}" if name else self.value(value)
            for value, name in zip(values, names, strict=True)
        )


def _is_column(value: p.Value) -> bool:
    return isinstance(found := p.meant(value), p.Field) and not found.keys


def _position(value: p.Value, outputs: tuple[p.Value, ...]) -> int | None:
    return next((at for at, output in enumerate(outputs, 1) if p.meant(output) == p.meant(value)), None)


def _ending(scope: _Scope, plan: p.Listing | p.Summary, outputs: tuple[p.Value, ...]) -> str:
    if not plan.order:
        return ""
    order: p.Order = p.meant(plan.order)

    def key(value: p.Value) -> str:
        return str(_position(value, outputs) or scope.value(value)) if not _is_column(value) else scope.value(value)

    keys = [f"{key(order.key)}{' DESC' if order.is_descending else ''}", *map(key, filter(None, [order.ties_by]))]
    return f"\nORDER BY {', '.join(keys)}" + (f"\nLIMIT {p.meant(plan.top)}" if plan.top else "")


def _query(plan: p.Query, dialect: Dialect, are_all_named: bool = False) -> str:
    aliases: set[str] = set()
    scope = _Scope(plan.subject, dialect, aliases)
    match plan:
        case p.Listing():
            outputs, where = scope.outputs(plan.outputs, are_all_named), scope.where(plan.filters)
            ending = _ending(scope, plan, plan.outputs)
            return f"SELECT {outputs}\nFROM {scope.source}{where}{ending}"
        case p.Summary():
            scope.groups = [scope.value(group) for group in plan.groups]
            outputs, where = scope.outputs(plan.groups + plan.figures, are_all_named), scope.where(plan.filters)
            keys = [
                sql if _is_column(group) else str(at)
                for at, (sql, group) in enumerate(zip(scope.groups, plan.groups, strict=True), 1)
            ]
            grouping = f"\nGROUP BY {', '.join(keys)}" if keys else ""
            grouping += f"\nHAVING {scope.condition(plan.having)}" if plan.having else ""
            ending = _ending(scope, plan, plan.groups + plan.figures)
            return f"SELECT {outputs}\nFROM {scope.source}{where}{grouping}{ending}"
        case p.Leaders():
            group, label, value = map(scope.value, (plan.group, plan.label, plan.value))
            rank, where = f"RANK() OVER (PARTITION BY {group} ORDER BY {value} DESC)", scope.where(plan.filters)
            inner = f"SELECT {group} AS part, {label} AS item, {value} AS figure, {rank} AS place"
            ranked = f"({inner}\nFROM {scope.source}{where}) ranked"
            return f"SELECT part, item, figure\nFROM {ranked}\nWHERE place <= {p.meant(plan.top)}"
        case p.Overlap():
            sides = [p.Listing(plan.subject, (condition,), (plan.value,)) for condition in (plan.first, plan.second)]
            return f"\n{plan.operator}\n".join(_query(side, dialect) for side in sides)
    assert_never(plan)


def statements(plan: p.Plan, dialect: Dialect) -> list[str]:
    if isinstance(plan, p.View):
        return [f"CREATE VIEW {plan.name} AS\n{_query(plan.query, dialect, are_all_named=True)}"]
    if isinstance(plan, p.Query):
        return [_query(plan, dialect)]
    table, scope = plan.subject.table, _Scope(plan.subject, dialect, set(), may_join=False)
    if isinstance(plan, p.Delete):
        return [f"DELETE FROM {table}{scope.where(plan.filters)}"]
    if isinstance(plan, p.NewColumn):
        kind = "TEXT" if isinstance(p.meant(plan.value), p.Tiers) else "DOUBLE PRECISION"
        return [
            f"ALTER TABLE {table} ADD COLUMN {plan.name} {kind}",
            f"UPDATE {table} SET {plan.name} = {scope.value(plan.value)}",
        ]
    column, change = plan.target.column, p.meant(plan.change)
    value = literal(change) if isinstance(change, str) else f"{column} + {change}"
    return [f"UPDATE {table} SET {column} = {value}{scope.where(plan.filters)}"]


def snippet(point: p.Vague[Any], subject: p.Subject, dialect: Dialect) -> str:
    """The part of the SQL that a vague point stands for."""
    scope, reading = _Scope(subject, dialect, set()), p.meant(point)
    if isinstance(reading, int):
        return str(reading)
    if isinstance(reading, p.Order):
        return f"ORDER BY {scope.value(reading.key)}{' DESC' if reading.is_descending else ''}"
    is_condition = isinstance(reading, p.PlainCondition)
    return scope.condition(reading) if is_condition else scope.value(reading)
