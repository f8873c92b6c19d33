"""A query as a sqlglot tree. Its stages, its terms and the figures of children become CTEs.

WITH orders_per_customer AS (SELECT customer_id, COUNT(*) AS order_count FROM orders GROUP BY customer_id),
scored AS (SELECT c.name, 3 * o.order_count + c.credit AS cmi FROM customers c JOIN orders_per_customer o ON ...)
SELECT name, cmi FROM scored WHERE cmi > 40
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import assert_never

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.forge import expressions as e
from bird_interact.forge.plans import Order, Query, Stored
from bird_interact.sql.rewriting import Node
from bird_interact.sql.rows import literal

_BINARY: dict[str, type[exp.Binary]] = {
    "+": exp.Add, "-": exp.Sub, "*": exp.Mul, ">=": exp.GTE, ">": exp.GT, "<=": exp.LTE, "<": exp.LT, "=": exp.EQ,
    "and": exp.And, "or": exp.Or,
}  # fmt: skip
_STAGES = ("scored", "derived", "rated", "combined", "graded")
_WINDOWS: dict[e.WindowWay, tuple[str, str]] = {  # a name for each, and its SQL
    "rank": ("place", "RANK() OVER ({within}ORDER BY {value} DESC)"),
    "dense_rank": ("place", "DENSE_RANK() OVER (ORDER BY {value} DESC)"),
    "rank_from_below": ("place", "RANK() OVER (ORDER BY {value})"),
    "share": ("share", "100.0 * {value} / SUM({value}) OVER ()"),
    "behind": ("behind", "MAX({value}) OVER () - {value}"),
    "off_mean": ("off_mean", "{value} - AVG({value}) OVER ()"),
    "running": ("so_far", "SUM({value}) OVER (ORDER BY {by})"),
    "change": ("step", "{value} - LAG({value}) OVER (ORDER BY {by})"),
    "previous": ("previous", "LAG({value}) OVER (ORDER BY {by})"),
    "moving": ("smoothed", "AVG({value}) OVER (ORDER BY {by} ROWS BETWEEN 2 PRECEDING AND CURRENT ROW)"),
    "best_so_far": ("best", "MAX({value}) OVER (ORDER BY {by})"),
    "since_first": ("growth", "{value} - FIRST_VALUE({value}) OVER (ORDER BY {by})"),
}
_LONGEST_NAME = 50


def verbatim(text: str) -> Node:
    """sqlglot would write some of the engine's functions as others, which do not mean quite the same."""
    return exp.Var(this=text)


def _call(name: str, *arguments: Node) -> Node:
    return exp.Anonymous(this=name, expressions=list(arguments))


def snake(words: str) -> str:
    name = re.sub("[^a-z0-9]+", "_", words.lower()).strip("_")[:_LONGEST_NAME].strip("_")
    return name if name[:1].isalpha() else f"item_{name}".rstrip("_")


def _name_of(value: e.Expression) -> str:
    match value := e.meant(value):
        case e.Term():
            return snake(value.short or value.name)
        case e.Column():
            return snake(value.keys[-1] if value.keys else value.words)
        case e.Filled():
            return _name_of(value.column)
        case e.Earlier():
            return _name_of(value.value)
        case e.Figure():
            inside = value.value or (value.condition if isinstance(value.condition, e.Term) else None)
            return f"{value.function}_{_name_of(inside) if inside else 'matching' if value.condition else 'rows'}"
        case e.Rollup():
            return _name_of(value.figure) if value.figure.value else f"{snake(value.children.other.noun)}_count"
        case e.Average():
            return f"overall_{_name_of(value.column)}"
        case e.Period():
            return f"the_{value.unit}"
        case e.Window():
            return _WINDOWS[value.way][0]
        case e.Idiom():
            return value.form.name
    return "amount"


def names_of(values: Sequence[e.Expression], dialect: Dialect) -> list[str]:
    names: list[str] = []
    for name in map(_name_of, values):
        names.append(f"{name}_{len(names)}" if name in names else name)
    return [dialect.plain(dialect.quote(name)) for name in names]


def _table(name: str, alias: str = "") -> exp.Table:
    return exp.Table(this=verbatim(name), alias=exp.TableAlias(this=verbatim(alias)) if alias else None)


def _aliased(node: Node, name: str) -> Node:
    is_named = isinstance(node, exp.Var) and node.name.rpartition(".")[2].lower() == name.lower()
    return node if is_named else exp.Alias(this=node, alias=verbatim(name))


def _inputs(value: object, known: Sequence[e.Expression]) -> Iterator[e.Expression]:
    """What it reads of the tables, other than through the `known` terms."""
    if isinstance(value, e.Column | e.Rollup | e.Average | e.OwnSql):
        yield value
    elif not (isinstance(value, e.Term) and value in known):
        for child in e.children(value):
            yield from _inputs(child, known)


class Statement:
    """The CTEs and aliases of one statement. Plans come to it resolved."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self._aliases = dialect, set[str]()
        self._ctes: dict[str, exp.Select] = {}

    def alias(self, table: str) -> str:
        letter = (re.findall("[a-z]", table.rpartition(".")[2].lower()) or ["t"])[0]
        alias = next(name for at in range(1, 999) if (name := f"{letter}{at if at > 1 else ''}") not in self._aliases)
        self._aliases.add(alias)
        return alias

    def add(self, name: str, select: exp.Select) -> str:
        name = f"{name}_{len(self._ctes)}" if name in self._ctes else name
        self._ctes[name] = select
        return name

    def whole(self, query: Query, are_named: bool = False) -> str:
        """With a line for each stage."""
        last = self._select(query, are_named).sql(self.dialect.name, copy=False)
        ctes = ",\n".join(f"{name} AS ({body.sql(self.dialect.name, copy=False)})" for name, body in self._ctes.items())
        return f"WITH {ctes}\n{last}" if ctes else last

    def scope(self, query: Query) -> "Scope":
        source = query.source
        if isinstance(source, e.Subject):
            scope = Scope(self, source, source.table, self.alias(source.table))
            return self._staged(scope, query) if query.is_staged else scope
        before = source.query if isinstance(source, Stored) else source
        if isinstance(source, Stored):
            name = source.name
        else:
            stage = "ranked" if e.found_in(before.outputs, e.Window) else "grouped" if before.groups else "picked"
            name = self.add(stage, self._select(before, are_named=True))
        scope = Scope(self, query.subject, name, "")
        scope.known = dict(zip(map(e.Earlier, before.outputs), names_of(before.outputs, self.dialect), strict=True))
        return scope

    def _staged(self, scope: "Scope", query: Query) -> "Scope":
        used = query.outputs, query.filters, query.having
        if any(part.is_figure for part in e.found_in(used, e.OwnSql)):  # which reads the table itself
            return scope
        terms = [term for term in e.found_in(used, e.Term) if e.type_of(term) != "truth"]
        layers = [[term for term in terms if e.depth(term) == level] for level in sorted(set(map(e.depth, terms)))]
        carried = list(dict.fromkeys(_inputs(used, layers[0]))) if layers else []
        names = dict(zip([*carried, *terms], names_of([*carried, *terms], self.dialect), strict=True))
        for stage, layer in zip(_STAGES, layers, strict=False):
            is_first = layer is layers[0]
            added = [*carried, *layer] if is_first else layer
            items = [_aliased(scope.value(value), names[value]) for value in added]
            known = scope.known | {value: names[value] for value in added}
            name = self.add(stage, scope.select(items if is_first else [exp.Star(), *items]))
            scope = Scope(self, query.subject, name, "")
            scope.known = known
        return scope

    def _select(self, query: Query, are_named: bool) -> exp.Select:
        scope, names, items = self.scope(query), names_of(query.outputs, self.dialect), []
        keys: dict[e.Expression, Node] = {}
        for position, (value, name) in enumerate(zip(query.outputs, names, strict=True), 1):
            node = scope.value(value)
            if isinstance(query.places, int) and e.is_rounded(value):
                exact = scope.fraction(node) if self.dialect.writing.rounds_only_decimals else node
                node = _call("ROUND", exact, verbatim(str(query.places)))
            is_plain = isinstance(node, exp.Var) and re.fullmatch(r'[\w."]+', node.name)
            items.append(node if is_plain and not are_named else _aliased(node, name))
            keys[value] = node.copy() if is_plain else verbatim(str(position))
        where = scope.all_of(query.filters)
        having = scope.value(query.having) if query.having else None
        select = scope.select(items)
        select.set("where", where and exp.Where(this=where))
        if query.groups:
            select.set("group", exp.Group(expressions=[keys[value].copy() for value in query.outputs[: query.groups]]))
        select.set("having", having and exp.Having(this=having))
        if isinstance(order := query.order, Order):
            sorts = [scope.sorted_by(keys[order.key], order.is_descending), *(keys[key] for key in order.ties_by)]
            select.set("order", exp.Order(expressions=sorts))
        select.set("limit", exp.Limit(expression=verbatim(str(query.limit))) if query.limit else None)
        return select


class Scope:
    """One FROM clause. It joins what its expressions turn out to need."""

    def __init__(self, statement: Statement, subject: e.Subject, table: str, alias: str) -> None:
        self._statement, self._dialect = statement, statement.dialect
        self._subject, self._table, self._alias = subject, table, alias
        self.known: dict[e.Expression, str] = {}
        self._parents: dict[tuple[e.JoinStep, ...], str] = {}
        self._rollups: dict[tuple[e.JoinStep, bool], tuple[str, list[e.Rollup]]] = {}

    def select(self, items: list[Node]) -> exp.Select:
        """To be called when all its expressions are made."""
        joins = []
        for path, alias in self._parents.items():
            step, near = path[-1], self._parents.get(path[:-1], self._alias)
            on = verbatim(f"{alias}.{step.target} = {near}.{step.column}")
            joins.append(exp.Join(this=_table(step.other.table, alias), on=on))
        for (step, is_outer), (alias, rollups) in self._rollups.items():
            figures = Query(step.other, (e.Column(step.target, "parent key", "text"), *(r.figure for r in rollups)))
            inner = self._statement.scope(figures)
            key = inner.value(figures.outputs[0])
            named = zip(rollups, names_of(rollups, self._dialect), strict=True)
            body = inner.select([key, *(_aliased(inner.value(rollup.figure), name) for rollup, name in named)])
            body.set("group", exp.Group(expressions=[key.copy()]))
            name = self._statement.add(snake(f"{step.other.plural} per {self._subject.noun}"), body)
            on = verbatim(f"{alias}.{step.target} = {self._alias}.{step.column}")
            joins.append(exp.Join(this=_table(name, alias), on=on, side="LEFT" if is_outer else None))
        return exp.Select(expressions=items, from_=exp.From(this=_table(self._table, self._alias)), joins=joins or None)

    def all_of(self, conditions: Sequence[e.Expression]) -> Node | None:
        nodes = [self.value(condition) for condition in conditions]
        return exp.and_(*nodes, copy=False) if nodes else None

    def fraction(self, node: Node) -> Node:
        return _call("CAST", exp.Alias(this=node.unnest(), alias=verbatim(self._dialect.writing.fraction)))

    def sorted_by(self, node: Node, is_descending: bool) -> Node:
        return verbatim(f"{self._text(node)} DESC") if is_descending else node

    def _text(self, node: Node) -> str:
        return node.name if isinstance(node, exp.Var) else node.sql(self._dialect.name, copy=False)

    def _alias_at(self, path: tuple[e.JoinStep, ...]) -> str:
        if path and path not in self._parents:
            self._alias_at(path[:-1])
            self._parents[path] = self._statement.alias(path[-1].other.table)
        return self._parents[path] if path else self._alias

    def value(self, value: e.Expression) -> Node:
        if value in self.known:
            return verbatim(self.known[value])
        match value:
            case e.Column():
                return self._column(value)
            case e.Constant():
                return verbatim(literal(value.value) if isinstance(value.value, str) else digits(value.value))
            case e.Term() | e.Idiom():
                return self.value(value.body)
            case e.Arithmetic():
                return self._arithmetic(value)
            case e.Function():
                return self._function(value)
            case e.Filled():
                return _call("COALESCE", self.value(value.column), self.value(value.default))
            case e.Period():
                form = self._dialect.writing.functions["year" if value.unit == "year" else "year_and_month"]
                return verbatim(form.format(self._text(self.value(value.day))))
            case e.Comparison():
                return _BINARY[value.operator](this=self.value(value.value), expression=self.value(value.bound))
            case e.OneOf():
                this, texts = self.value(value.value), [verbatim(literal(text)) for text in value.texts]
                if not texts[1:]:
                    return (exp.NEQ if value.is_negated else exp.EQ)(this=this, expression=texts[0])
                among = exp.In(this=this, expressions=texts)
                return exp.Not(this=among) if value.is_negated else among
            case e.Joined():
                sides = self.value(value.left), self.value(value.right)
                return exp.and_(*sides, copy=False) if value.word == "and" else exp.or_(*sides, copy=False)
            case e.Cases():
                ifs = [exp.If(this=self.value(test), true=self.value(then)) for test, then in value.branches]
                return exp.Case(ifs=ifs, default=self.value(value.otherwise))
            case e.Figure():
                return self._figure(value)
            case e.Rollup():
                return self._rollup(value)
            case e.Average():
                query = Query(self._subject, (e.Figure("avg", value.column),))
                inner = self._statement.scope(query)
                return exp.Subquery(this=inner.select([inner.value(query.outputs[0])]))
            case e.Window():
                return self._window(value)
            case e.OwnSql():
                return verbatim(f"({f'{self._alias}.'.join(value.pieces)})")
            case e.Doubt() | e.Earlier() | e.Slot():
                raise AssertionError(f"{value} is not resolved, or no output of the stage before")
        assert_never(value)

    def _column(self, column: e.Column) -> Node:
        text = f"{self._alias_at(column.path)}.{column.name}"
        if column.keys:
            text = self._dialect.writing.json_value(text, column.keys, column.type == "number" and not column.marks)
        node = verbatim(text)
        for mark in column.marks:
            node = _call("REPLACE", node, verbatim(literal(mark)), verbatim("''"))
        return self.fraction(node) if column.marks else node

    def _function(self, function: e.Function) -> Node:
        first, *others = (self.value(each) for each in (function.argument, function.other) if each)
        match function.name:
            case "square":
                return _call("POWER", first, verbatim("2"))
            case "fraction":
                return first if e.is_fractional(function.argument) else self.fraction(first)
            case "not":
                return exp.Not(this=exp.Paren(this=first))
            case "is_missing":
                return exp.Is(this=first, expression=exp.Null())
        if form := self._dialect.writing.functions.get(function.name):
            return verbatim(form.format(*map(self._text, (first, *others))))
        return _call(function.name.upper(), first)

    def _arithmetic(self, value: e.Arithmetic) -> Node:
        left, right = self.value(value.left), self.value(value.right)
        is_whole = not (e.is_fractional(value.left) or e.is_fractional(value.right))
        if value.operator == "/" and is_whole:
            left = self.fraction(left)
        loose = (exp.Add, exp.Sub)
        if value.operator in "*/" and isinstance(left, loose):
            left = exp.Paren(this=left)
        if value.operator != "+" and isinstance(right, loose if value.operator == "-" else exp.Binary):
            right = exp.Paren(this=right)
        if value.operator == "/":
            return exp.Div(this=left, expression=right, typed=True)
        return _BINARY[value.operator](this=left, expression=right)

    def _figure(self, figure: e.Figure) -> Node:
        if figure.condition:
            counted = exp.If(this=self.value(figure.condition), true=verbatim("1"))
            total = _call("SUM", exp.Case(ifs=[counted], default=verbatim("0")))
            if figure.function != "share":
                return total
            hundredfold = exp.Mul(this=verbatim("100.0"), expression=total)
            return exp.Div(this=hundredfold, expression=verbatim("COUNT(*)"), typed=True)
        if figure.value is None:
            return _call("COUNT", exp.Star())
        node = self.value(figure.value)
        if figure.function == "distinct":
            return _call("COUNT", exp.Distinct(expressions=[node]))
        if figure.function in ("deviation", "median"):
            return verbatim(self._dialect.writing.statistics[figure.function].format(self._text(node)))
        return _call(figure.function.upper(), node)

    def _rollup(self, rollup: e.Rollup) -> Node:
        join = rollup.children, rollup.is_outer
        if join not in self._rollups:
            self._rollups[join] = self._statement.alias(rollup.children.other.table), []
        alias, rollups = self._rollups[join]
        rollups += [] if rollup in rollups else [rollup]
        node = verbatim(f"{alias}.{names_of(rollups, self._dialect)[rollups.index(rollup)]}")
        return _call("COALESCE", node, verbatim("0")) if rollup.is_outer else node

    def _window(self, window: e.Window) -> Node:
        value, by = (self._text(self.value(each)) if each else "" for each in (window.value, window.by))
        return verbatim(_WINDOWS[window.way][1].format(value=value, by=by, within=by and f"PARTITION BY {by} "))


def digits(value: Decimal) -> str:
    return f"{value.normalize():f}"
