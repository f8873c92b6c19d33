"""Reading the `Predicates` of SQL."""

import itertools
import re
from typing import Literal

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Table
from bird_interact.sql.bodies import conditions_in, is_code, pieces_of, queries_in, with_open_bodies
from bird_interact.sql.constants import constants_in, constants_of, whole_numbers_of
from bird_interact.sql.group_tests import (
    ORDERINGS,
    correlated_by,
    count_tests,
    gap_tests,
    held_against,
    is_a_count,
    ranked_columns,
    sizes_with_a_tail,
    tie_tests,
    window_sizes,
)
from bird_interact.sql.hidden_measures import hidden_measure
from bird_interact.sql.lexer import mentions, split, words
from bird_interact.sql.lineage import STAND_IN, ColumnRef, Lineage
from bird_interact.sql.predicates import MOST_TESTS, Formula, Predicates, Test
from bird_interact.sql.rewriting import Node, is_an_assignment, parse, write
from bird_interact.sql.steps import step_tests

_PATTERNS = (exp.Like, exp.ILike)
_OF_ONE_ROW = (exp.Sum, exp.Avg, exp.Min, exp.Max)  # of a group of one row, each is that row's value
_EXTREMES = (exp.Min, exp.Max, exp.LogicalOr, exp.LogicalAnd)
_TRUTHS = (exp.Predicate, exp.Connector, exp.Not)
_HOLDING_CONDITIONS = (exp.Where, exp.Having, exp.Join, exp.Connector, exp.Not, exp.CheckColumnConstraint)
_OF_A_FORMULA = (exp.ComputedColumnConstraint, exp.GeneratedAsIdentityColumnConstraint)
_PICKING = (exp.Coalesce, exp.Nullif, exp.Abs, exp.Greatest, exp.Least, exp.Case, exp.If, exp.Predicate, exp.Connector)
_LONGEST_LIST = 12


def _without_correlation(node: Node) -> Node:
    """`(SELECT sum(x) FROM children WHERE ...)` tests the children's rows as `sum(x)` does; likewise a parent's `x`."""
    inner = node.this if isinstance(node, exp.Subquery) else None
    if isinstance(inner, exp.Select) and inner.expressions and inner.args.get("where") and node.arg_key != "query":
        return exp.Paren(this=inner.expressions[0].unalias())
    return node


def _asks_whether(output: Node) -> bool:
    return any(isinstance(test, exp.Exists) or test.find(exp.Count) for test in output.find_all(exp.Predicate))


def _is_a_yes_or_no_value(node: Node) -> bool:
    """A whole condition that stands anywhere but in a filter or a CASE, which are read by themselves."""
    if not isinstance(node, _TRUTHS) or is_an_assignment(node):
        return False
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    is_read = isinstance(node.parent, _HOLDING_CONDITIONS)
    return not (is_read or (isinstance(node.parent, exp.If) and node.arg_key == "this"))


def _is_within_not(node: Node) -> bool:
    """An odd number of times."""
    negation = node.find_ancestor(exp.Not)
    return negation is not None and not _is_within_not(negation)


def _wanted_tests(formula: Formula, truth: bool = True) -> list[int]:
    """Those that help a row to pass it."""
    if formula.test is not None:
        return [formula.test] if truth else []
    return [test for part in formula.parts for test in _wanted_tests(part, truth != (formula.joint == "not"))]


class _Reader:
    def __init__(self, tables: tuple[Table, ...], dialect: Dialect, text: str, in_pieces: bool) -> None:
        self._dialect, self._tables, self._text, self._in_pieces = dialect, tables, text, in_pieces
        self._lineage = Lineage(tables, dialect.quotes_may_be_text)
        self.predicates = Predicates(places=self._lineage.places)
        self._made: dict[str, list[exp.ColumnDef]] = {}  # the columns of the tables that it makes
        self.filtered: list[tuple[Node, Formula]] = []  # each WHERE, HAVING and ON, with what it asks

    def _add_filter(self, clause: Node, condition: Node) -> None:
        self.filtered.append((clause, self._formula(self._lineage.traced(condition))))

    def sort_filters(self, earlier: int) -> None:
        """The first so many are of what ran before. A row that those deleted or changed would show nothing now."""
        own, assigned = self.predicates.filters, set[ColumnRef]()
        for clause, formula in self.filtered[earlier:]:
            # A row that had the new value all along would show nothing of the update that gives it.
            is_met_by_a_write = any(not assigned.isdisjoint(self.predicates.tests[at].places) for at in formula.tests)
            (self.predicates.branches if is_met_by_a_write else own).append(formula)
            if isinstance(clause.parent, exp.Update):
                assigned.update(place for place, _ in self._changes(clause.parent))
        for clause, formula in self.filtered[:earlier]:
            write = clause.root()
            is_spoilt = isinstance(write, exp.Delete) or (isinstance(write, exp.Update) and self._spoils(write, own))
            is_avoided = is_spoilt and not _is_within_not(clause)
            self.predicates.earlier_filters.append(Formula("not", (formula,)) if is_avoided else formula)

    def _changes(self, update: exp.Update) -> list[tuple[ColumnRef, tuple[str, ...]]]:
        """The columns that it sets, each with the constants in its new value."""
        table = self._lineage.table(update.this)
        return [
            ((table.sql_name, column.name), constants_of(change))
            for change in update.expressions
            for column in (table.columns if table else ())
            if table and column.name.lower() == change.this.name.lower()
        ]

    def _spoils(self, update: exp.Update, filters: list[Formula]) -> bool:
        """Whether it sets a column that counts later, unless to a value that the filters look for."""
        predicates, changes = self.predicates, self._changes(update)
        wanted = [predicates.tests[at] for formula in filters for at in _wanted_tests(formula)]
        sought = {(test.places, test.constants) for test in wanted if test.kind == "equal"}
        counting = predicates.tested.union(predicates.grouped)
        is_sought = any(((place,), constants) in sought for place, constants in changes)
        return not is_sought and any(place in counting for place, _ in changes)

    def read(self, *sqls: str) -> None:
        for sql in sqls:
            for statement in split(with_open_bodies(sql, self._dialect), self._dialect):
                self._read_statement(statement)

    def _read_statement(self, statement: str) -> None:
        if self._in_pieces:
            self._read_loose(conditions_in(statement) + pieces_of(statement, MOST_TESTS))
            return
        tree = parse(statement, self._dialect)
        if tree and not is_code(statement) and not isinstance(tree, exp.Command):
            self._read_tree(tree)
            return
        for query in queries_in(statement):
            if inner := parse(query, self._dialect):
                self._read_tree(inner)
        self._read_loose(conditions_in(statement) if tree or is_code(statement) else pieces_of(statement, MOST_TESTS))

    def _read_loose(self, conditions: list[str]) -> None:
        """Conditions on the NEW row of a trigger, or of a CHECK: of any table that has their columns."""
        for condition in conditions:
            bare = re.sub(r"\b(NEW|OLD)\.", "", condition, flags=re.I)
            for table in self._tables:
                has_one = any(mentions(bare, column.name) for column in table.columns)
                if has_one and mentions(self._text, table.name):
                    sql = f"SELECT CASE WHEN {bare} THEN 1 END FROM {table.sql_name}"
                    if tree := parse(sql, self._dialect):
                        self._read_tree(tree)

    def _read_tree(self, tree: Node) -> None:
        lineage, predicates = self._lineage, self.predicates
        predicates.is_yes_or_no = isinstance(tree, exp.Select) and any(map(_asks_whether, tree.expressions))
        predicates.hides_a_measure |= hidden_measure(tree) is not None
        lineage.queries |= {cte.alias.lower(): cte for cte in tree.find_all(exp.CTE)}
        for node in tree.walk():
            predicates.ranked.update(ranked_columns(node, lineage))
            if (table := lineage.table(node)) and table.sql_name not in predicates.tables:
                predicates.tables.append(table.sql_name)
            elif isinstance(node, exp.Column):
                lineage.follow(node)
            elif isinstance(node, exp.Where) and isinstance(node.parent, exp.Filter):
                predicates.branches.append(self._formula(lineage.traced(node.this)))
            elif isinstance(node, exp.Where) and (index := node.find_ancestor(exp.Index)):
                self._read_tree(exp.select("1").from_(index.args["table"].copy()).where(node.this.copy()))
            elif isinstance(node, exp.Where | exp.Having):
                self._add_filter(node, node.this)
            elif isinstance(node, exp.Join):
                self._read_join(node)
            elif isinstance(node, exp.Case):
                self._read_case(node)
            elif (
                isinstance(node, exp.Least | exp.Greatest | exp.Min | exp.Max) and node.expressions
            ):  # a cap, or a floor
                one, other = lineage.traced(node.this), lineage.traced(node.expressions[0])
                predicates.branches.append(self._formula(exp.GT(this=one, expression=other)))
            elif isinstance(node, exp.If) and not isinstance(node.parent, exp.Case):
                predicates.branches.append(self._formula(lineage.traced(node.this)))
            elif steps := step_tests(node, lineage):
                predicates.branches += map(self._formula, steps)
            elif _is_a_yes_or_no_value(node):
                predicates.branches.append(self._formula(lineage.traced(node)))
            elif isinstance(node, exp.Distinct) and isinstance(node.parent, exp.AggFunc):
                predicates.taken_once.update(lineage.places_in(lineage.traced(node)))
            elif isinstance(node, exp.Sum | exp.Avg) and not node.find(exp.Predicate, exp.Distinct):
                predicates.summed.update(lineage.places_in(lineage.traced(node)))
            elif isinstance(node, _EXTREMES) and not node.find_ancestor(exp.Where, exp.Having, exp.Join):
                predicates.shown_extremes |= {(node.key, place) for place in lineage.places_in(lineage.traced(node))}
            elif isinstance(node, exp.Group | exp.Window):
                self._read_grouping(node)
            elif isinstance(node, exp.WindowSpec | exp.Lag | exp.Lead | exp.NthValue):
                predicates.group_tests += window_sizes(node)
            elif isinstance(node, exp.PercentileDisc | exp.PercentileCont):
                predicates.group_tests += sizes_with_a_tail(node)
            elif isinstance(node, exp.Order):
                predicates.group_tests += tie_tests(node, lineage)
            elif isinstance(node, exp.Limit | exp.Offset | exp.Fetch):
                predicates.cut += max([0, *whole_numbers_of(node)])
                predicates.is_cut_computed |= not isinstance(node.expression or node.args.get("count"), exp.Literal)
            elif isinstance(node, exp.Insert):
                self._read_insert(node)
                self._read_conflict(node)
            elif isinstance(node, exp.ForeignKey):
                self._read_reference(node)
            elif isinstance(node, exp.CheckColumnConstraint):
                self._read_loose([node.this.sql(self._dialect.name)])
        for change in tree.expressions if isinstance(tree, exp.Update) else ():
            lineage.define(tree.this, change.this.name, change.expression)
        for formula in tree.find_all(*_OF_A_FORMULA) if isinstance(tree, exp.Alter) else ():
            value = formula.expression or formula.this
            if (column := formula.find_ancestor(exp.ColumnDef)) and isinstance(value, Node):
                lineage.define(tree.this, column.name, value)
        if isinstance(tree, exp.Create) and tree.expression and (made := tree.find(exp.Table)):
            lineage.queries[made.name.lower()] = tree.expression
        elif isinstance(tree, exp.Create) and (made := tree.find(exp.Table)):
            self._made[made.name.lower()] = list(tree.find_all(exp.ColumnDef))

    def _read_insert(self, insert: exp.Insert) -> None:
        target = insert.this.find(exp.Table)
        if not (table := self._lineage.table(target)):
            self._read_parents(insert)
            return
        given = self.predicates.inserted.setdefault(table.sql_name, [])
        names = [name.name for name in insert.this.expressions] or [column.name for column in table.columns]
        for row in insert.expression.expressions[:_LONGEST_LIST] if isinstance(insert.expression, exp.Values) else ():
            for name, value in zip(names, row.expressions, strict=False):
                if isinstance(value, exp.Literal) and (column := self._lineage.output(target, name.lower())):
                    sql = exp.EQ(this=column, expression=value.copy()).sql(self._dialect.name)
                    given.append(Test(sql, self._lineage.places_in(column), "equal", (value.name,)))

    def _read_parents(self, insert: exp.Insert) -> None:
        """Of the given rows of a table that the task makes. Twins must have them."""
        made = self._made.get(insert.this.find(exp.Table).name.lower(), [])
        names = [name.name.lower() for name in insert.this.expressions] or [column.name.lower() for column in made]
        parents = {column.name.lower(): column.find(exp.Reference) for column in made}
        for row in insert.expression.expressions[:_LONGEST_LIST] if isinstance(insert.expression, exp.Values) else ():
            for name, value in zip(names, row.expressions, strict=False):
                parent = (reference := parents.get(name)) and reference.find(exp.Table)
                if parent and (table := self._lineage.table(parent)) and isinstance(value, exp.Literal):
                    key = self._lineage.output(parent, "".join(table.primary_key[:1]).lower())
                    self.predicates.branches += [self._test(exp.EQ(this=key, expression=value.copy()))] if key else []

    def _read_conflict(self, insert: exp.Insert) -> None:
        conflict, table = insert.args.get("conflict"), self._lineage.table(insert.this.find(exp.Table))
        if conflict and conflict.expressions and table:  # else it does nothing, which a solution may add in passing
            names = {name.name.lower() for key in conflict.args.get("conflict_keys") or () for name in key.walk()}
            names = names or {name.lower() for name in table.primary_key}
            given = [test for test in self.predicates.inserted[table.sql_name] if test.places[0][1].lower() in names]
            self.predicates.conflicts = list({test.places: test for test in reversed(given)}.values())

    def _read_reference(self, key: exp.ForeignKey) -> None:
        child, reference = key.root().find(exp.Table), key.args.get("reference")
        if child and reference and (parent := reference.find(exp.Table)):
            for mine, theirs in zip(key.expressions, reference.this.expressions, strict=False):
                ends = [
                    self._lineage.output(table, name.name.lower()) for table, name in ((child, mine), (parent, theirs))
                ]
                if (first := self._lineage.place_of(ends[0])) and (last := self._lineage.place_of(ends[1])):
                    self.predicates.joins.append((first, last))

    def _read_join(self, join: exp.Join) -> None:
        if condition := join.args.get("on"):
            self._add_filter(join, condition)
        for name in join.args.get("using") or ():
            shared = self._lineage.shared_by(join, name.name)
            self.predicates.joins += itertools.pairwise(shared)

    def _read_case(self, case: exp.Case) -> None:
        earlier: list[Formula] = []
        for branch in case.args["ifs"]:
            condition = self._lineage.traced(branch.this)
            if case.this:
                condition = exp.EQ(this=self._lineage.traced(case.this), expression=condition)
            formula = self._formula(condition)
            self.predicates.branches.append(Formula("and", (formula, *earlier)))
            earlier.append(Formula("not", (formula,)))

    def _read_grouping(self, node: Node) -> None:
        for key in node.expressions or node.args.get("partition_by") or ():
            [position] = whole_numbers_of(key) if isinstance(key, exp.Literal) and whole_numbers_of(key) else [0]
            if (select := node.parent_select) and 0 < position <= len(select.expressions):
                key = select.expressions[position - 1]
            self.predicates.grouped += self._lineage.places_in(self._lineage.traced(key))

    def _formula(self, node: Node) -> Formula:
        node = node.unnest()
        if isinstance(node, exp.And | exp.Or):
            parts = tuple(map(self._formula, node.flatten()))
            return Formula("and" if isinstance(node, exp.And) else "or", parts)
        if isinstance(node, exp.Not):
            return Formula("not", (self._formula(node.this),))
        if isinstance(node, exp.Is) and node.expression == exp.true() and node.this.find(exp.Predicate):
            return self._formula(node.this)
        if isinstance(node, exp.NEQ):
            return Formula("not", (self._formula(exp.EQ(this=node.this, expression=node.expression)),))
        if isinstance(node, exp.Between):
            ends = (exp.GTE, node.args["low"]), (exp.LTE, node.args["high"])
            return Formula("and", tuple(self._test(kind(this=node.this.copy(), expression=end)) for kind, end in ends))
        if isinstance(node, exp.In) and node.expressions:
            tests = [exp.EQ(this=node.this.copy(), expression=item) for item in node.expressions[:_LONGEST_LIST]]
            return Formula("or", tuple(map(self._test, tests)))
        return self._test(node)

    def _read_counts(self, counts: list[Node]) -> bool:
        """Returns whether one counts only some rows."""
        before = len(self.predicates.counted)
        for count in counts:
            counted = count.parent.expression if isinstance(count.parent, exp.Filter) else count.this
            if isinstance(counted, exp.Distinct):
                self.predicates.counted_once += self._lineage.places_in(counted)
            if counted and (condition := counted.find(exp.Connector, exp.Predicate)):
                self.predicates.counted.append(self._formula(condition))
        return len(self.predicates.counted) > before

    def _test(self, node: Node) -> Formula:
        lineage, predicates, unknown = self._lineage, self.predicates, Formula("test")
        query = node.args.get("query") if isinstance(node, exp.In) else node.args.get("expression")
        inner = query.unnest() if isinstance(query, Node) else None
        other = inner.expressions[0].unalias() if isinstance(inner, exp.Select) and inner.expressions else inner
        left, right = lineage.place_of(node.this) if isinstance(node.this, Node) else None, lineage.place_of(other)
        is_within_a_row = isinstance(node, exp.EQ) and lineage.are_of_one_row(node.this, node.expression)
        if isinstance(node, exp.EQ | exp.In) and left and right and not is_within_a_row:
            predicates.joins.append((left, right))
            return unknown
        predicates.group_tests += gap_tests(node, lineage)
        predicates.grouped += correlated_by(node, lineage)
        predicates.counts_children |= any(inner.find(exp.Count, exp.Sum) for inner in node.find_all(exp.Subquery))
        if (counts := [part for part in node.walk() if is_a_count(part)]) or node.find(exp.Window):
            predicates.group_tests += count_tests(node, counts, self._read_counts(counts), lineage)
            predicates.cut = max([predicates.cut, *held_against(node)]) if node.find(exp.Window) else predicates.cut
            predicates.has_untraced_test = True
            return unknown
        node = node.transform(_without_correlation)
        aggregate = node.find(exp.Sum) or node.find(*_OF_ONE_ROW)
        node = node.transform(lambda part: exp.Paren(this=part.this) if isinstance(part, _OF_ONE_ROW) else part)
        columns = list(node.find_all(exp.Column))
        is_followed = columns and all(map(lineage.place_of, columns)) and not node.find(exp.Select, exp.AggFunc)
        if not (is_followed and (sql := write(node, self._dialect))):
            predicates.has_untraced_test |= bool(columns)
            return unknown
        kinds: dict[Literal["equal", "order", "pattern"], tuple[type, ...]] = {
            "equal": (exp.EQ,),
            "order": ORDERINGS,
            "pattern": _PATTERNS,
        }
        sides = (
            (node.this.sql(self._dialect.name), node.expression.sql(self._dialect.name))
            if isinstance(node, ORDERINGS)
            else None
        )
        kind = next((kind for kind, types in kinds.items() if isinstance(node, types)), None)
        test = Test(
            sql,
            lineage.places_in(node),
            "equal" if kind == "pattern" and "%" not in sql else kind or "other",
            constants_of(node),
            sides,
            len(columns) == 1 and any(map(lineage.place_of, node.iter_expressions())),
            aggregate.key if aggregate else "",
            not all(isinstance(part, _PICKING) for part in node.find_all(exp.Func, exp.Binary)),
        )
        if test not in predicates.tests:
            if len(predicates.tests) == MOST_TESTS:
                predicates.has_too_many_tests = True
                return unknown
            predicates.tests.append(test)
        return Formula("test", test=predicates.tests.index(test))


def find_predicates(
    sqls: tuple[str, ...],
    tables: tuple[Table, ...],
    dialect: Dialect,
    history: tuple[str, ...] = (),
    in_pieces: bool = False,
) -> Predicates:
    """`sqls` run in turn after `history`, so a later one may read what an earlier one defines.

    With `in_pieces`, each condition is read by itself. That finds less, but serves for SQL that is too much to follow.
    """
    renamed = [re.sub(f"(?i){STAND_IN}", f"own_{STAND_IN}", sql) for sql in history + sqls]  # so none passes for ours
    text = "\n".join(renamed)
    reader = _Reader(tables, dialect, text, in_pieces)
    found = reader.predicates
    found.words = set(words(text))
    views = [table for table in tables if table.is_view and mentions(text, table.name)]
    for view in views:  # which grows
        defined = view.definition + view.query
        views += [table for table in tables if table.is_view and table not in views and mentions(defined, table.name)]
    reader.read(*(view.definition or f"CREATE VIEW {view.sql_name} AS {view.query}" for view in views[::-1]))
    reader.read(*renamed[: len(history)])
    earlier, counted = len(reader.filtered) if history else 0, len(found.group_tests)
    reader.read(*renamed[len(history) :])
    reader.sort_filters(earlier)
    found.group_tests = found.group_tests[counted:] + found.group_tests[:counted]  # its own come first
    has_code = not found.tables or re.search(r"\b(trigger|function|procedure)\b", text, re.I)
    stored = [table for table in tables if not table.is_view]
    named = [table.sql_name for table in stored if has_code and mentions(text, table.name)]
    found.tables = list(dict.fromkeys(found.tables + named)) or [table.sql_name for table in stored]
    found.numbers, found.texts = constants_in(text)
    return found
