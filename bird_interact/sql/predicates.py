"""What SQL asks of the data: the tables that it reads, how it joins them, and the tests that it puts to their rows.

    WHERE pages BETWEEN 2 AND 9 OR title <> 'a'

has three `Test`s, and one `Formula` that joins them:

    (pages >= 2 AND pages <= 9) OR NOT title = 'a'
"""

import itertools
import re
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Literal

from sqlglot import exp

from bird_interact.core.dialect import Dialect
from bird_interact.core.schema import Table
from bird_interact.sql.hidden_measures import hidden_measure
from bird_interact.sql.lexer import mentions, split, words
from bird_interact.sql.lineage import STAND_IN, ColumnRef, Lineage
from bird_interact.sql.rewriting import Node, parse, write

_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_PATTERNS = (exp.Like, exp.ILike)
_OF_ONE_ROW = (exp.Sum, exp.Avg, exp.Min, exp.Max)  # of a group of one row, each is that row's value
_TAKING_TRUTHS = (exp.Select, exp.Alias, exp.AggFunc)
_STAND_IN = re.compile(rf"'[^']*'|\b{STAND_IN}(\d+)\b")
MOST_TESTS = 200
_LONGEST_LIST = 12
_WIDEST_TAIL = Decimal("0.2")
_IN_A_BODY = re.compile(r"\b(?:IF|ELSIF|WHEN)\s+(?!(?:NOT\s+)?EXISTS)([^;]{3,600}?)\s+(?:THEN|BEGIN|EXECUTE)\b", re.I)
_QUERY_IN_A_BODY = re.compile(r"\b(?:SELECT|UPDATE|DELETE\s+FROM)\b[^;$]{3,4000}", re.I)
_BETWEEN_CONDITIONS = re.compile(r"\b(?:WHERE|HAVING|ON|OR|AND(?!\s+['\d])|GROUP|ORDER|LIMIT|JOIN|UNION)\b", re.I)
_QUALIFIER = re.compile(r"\b[a-z_]\w{0,62}\.(?=[a-z_\"])", re.I)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])")
_STRING = re.compile(r"'([^'\n]{1,60})'")


@dataclass(frozen=True)
class Test:
    """A condition with no AND, OR or NOT in it. In its SQL, columns are stand-ins."""

    sql: str
    places: tuple[ColumnRef, ...]
    kind: Literal["equal", "order", "pattern", "other"]
    constants: tuple[str, ...]
    sides: tuple[str, str] | None = None  # of an ordering
    is_plain: bool = False  # it sets a bare column against a constant
    aggregate: str = ""  # such as "sum". The test is then written as for a group of one row


@dataclass(frozen=True)
class Formula:
    """A test's index, or formulas joined. With neither, it is a condition that cannot be followed."""

    joint: Literal["test", "and", "or", "not"]
    parts: tuple["Formula", ...] = ()
    test: int | None = None


@dataclass
class Predicates:
    tables: list[str] = field(default_factory=list)
    places: list[ColumnRef] = field(default_factory=list)  # every column that it names, in the order of the stand-ins
    joins: list[tuple[ColumnRef, ColumnRef]] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)
    filters: list[Formula] = field(default_factory=list)  # a row that fails one is not seen
    earlier_filters: list[Formula] = field(default_factory=list)  # one that passes comes through what ran before
    branches: list[Formula] = field(default_factory=list)  # they decide what becomes of a row
    grouped: list[ColumnRef] = field(default_factory=list)
    inserted: dict[str, list[Test]] = field(default_factory=dict)  # by table, the values that INSERTs give outright
    conflicts: list[Test] = field(default_factory=list)  # of those, the key of the first row of an upsert
    count_bounds: list[tuple[str, int]] = field(default_factory=list)  # how groups are held against sizes: ('gte', 8)
    counted: list[Formula] = field(default_factory=list)  # what a row must pass to count in those, where not all do
    shares: set[tuple[str, Decimal]] = field(default_factory=set)  # how much of a group must pass that: ('gt', 0.1)
    shares_of_all: set[tuple[str, Decimal]] = field(default_factory=set)  # how much of all rows a group must have
    gaps: set[tuple[str, ColumnRef, Decimal]] = field(default_factory=set)  # between two rows' values of one column
    tie_breaks: dict[str, ColumnRef] = field(default_factory=dict)  # each order by several keys, with its first
    counted_once: list[ColumnRef] = field(default_factory=list)  # those of which they count the distinct values
    taken_once: set[ColumnRef] = field(default_factory=set)  # an aggregate takes only their distinct values
    counts_children: bool = False  # a subquery does, for each parent
    cut: int = 0  # the largest LIMIT, OFFSET or rank
    is_cut_computed: bool = False  # by more than a literal, so `cut` may be wrong
    has_untraced_test: bool = False  # such as one of a count, or with a subquery
    has_too_many_tests: bool = False
    is_yes_or_no: bool = False  # it shows only whether there are any rows, or so many
    hides_a_measure: bool = False  # it ranks groups by a figure, and shows only who wins
    numbers: list[str] = field(default_factory=list)  # wherever they stand, in bodies of functions too
    texts: list[str] = field(default_factory=list)
    words: set[str] = field(default_factory=set)

    def with_columns(self, sql: str, names: dict[ColumnRef, str]) -> str:
        """A test's SQL with these in place of the stand-ins."""
        return _STAND_IN.sub(lambda found: names[self.places[int(found[1])]] if found[1] else found[0], sql)

    def spelled(self, test: Test) -> str:
        """The same for the same test in any query."""
        return test.aggregate + self.with_columns(test.sql, {place: ".".join(place) for place in test.places})

    @property
    def counts(self) -> list[int]:
        return [size for _, size in self.count_bounds]

    @property
    def tested(self) -> set[ColumnRef]:
        return {place for test in self.tests for place in test.places}

    @property
    def tests_groups(self) -> bool:
        """Whether a row may be picked for what other rows hold."""
        return self.has_untraced_test or any(test.aggregate for test in self.tests)

    def filters_of(self, table: Table, but_for: ColumnRef | None = None) -> list[str]:
        """The parts of the filters that are on this table alone, as SQL."""
        names = {(table.sql_name, column.name): column.sql_name for column in table.columns}
        names = {place: name for place, name in names.items() if place != but_for}

        def written(formula: Formula) -> str | None:
            if formula.joint == "test":
                test = None if formula.test is None else self.tests[formula.test]
                return self.with_columns(test.sql, names) if test and names.keys() >= set(test.places) else None
            parts = list(map(written, formula.parts))
            if None in parts:
                return None
            return f"NOT ({parts[0]})" if formula.joint == "not" else f"({f' {formula.joint} '.join(map(str, parts))})"

        filters = self.earlier_filters + self.filters
        parts = [part for each in filters for part in (each.parts if each.joint == "and" else [each])]
        return list(filter(None, map(written, parts)))


def as_number(text: object) -> Decimal | None:
    try:
        number = Decimal(str(text))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 30 else None


def constants_in(sql: str) -> tuple[list[str], list[str]]:
    """Its numbers and its strings, wherever they stand."""
    return list(dict.fromkeys(_NUMBER.findall(sql))), list(dict.fromkeys(_STRING.findall(sql)))


def _constants(node: Node) -> tuple[str, ...]:
    found = [
        f"-{item.name}" if isinstance(item.parent, exp.Neg) else item.name
        for item in node.find_all(exp.Literal)
        if not item.find_ancestor(exp.DataType)
    ]
    return tuple(dict.fromkeys(found))


def _counts(node: Node) -> list[int]:
    return [int(number) for text in _constants(node) if text.isdecimal() and (number := as_number(text)) is not None]


def _sizes_with_a_tail(percentile: Node) -> list[tuple[str, int]]:
    """In a smaller group, a high percentile is the largest value."""
    tails = [min(share, 1 - share) for share in map(as_number, _constants(percentile)) if share and 0 < share < 1]
    return [("percentile", int(2 / tail)) for tail in tails if tail < _WIDEST_TAIL]


def _is_a_count(node: Node) -> bool:
    """As `sum(CASE WHEN late THEN 1 ELSE 0 END)` is too, and such a mean."""
    if not isinstance(node, exp.Sum | exp.Avg):
        return isinstance(node, exp.Count)
    value = node.this.unnest()
    value = value.this.unnest() if isinstance(value, exp.Cast) else value
    ones = [as_number(branch.args["true"].sql()) in (1, 100) for branch in value.find_all(exp.If)]
    return isinstance(value, exp.Predicate | exp.Connector) or (isinstance(value, exp.Case | exp.If) and all(ones))


def _share(test: Node) -> Decimal | None:
    """The bound of a test such as `100.0 * late / count(*) > 10`, or `late > 0.1 * count(*)`."""
    numbers = [
        as_number(item.name) for item in test.find_all(exp.Literal) if not item.find_ancestor(exp.If, exp.Filter)
    ]
    if not (test.find(exp.Avg, exp.Div) or any(number and number < 1 for number in numbers)):
        return None
    is_per_cent = any(as_number(text) == 100 for text in _constants(test.this))
    if is_per_cent and (bound := as_number(test.expression and test.expression.sql())) and bound <= 100:
        return bound / 100
    return next((number for number in numbers if number and number < 1), None)


def _without_correlation(node: Node) -> Node:
    """`(SELECT sum(x) FROM children WHERE ...)` tests the children's rows as `sum(x)` does; likewise a parent's `x`."""
    inner = node.this if isinstance(node, exp.Subquery) else None
    if isinstance(inner, exp.Select) and inner.args.get("where") and node.arg_key != "query":
        return exp.Paren(this=inner.expressions[0].unalias())
    return node


def _pieces(statement: str) -> list[str]:
    """The conditions of a statement that cannot be parsed whole, so that one odd part does not hide the others."""
    found = []
    for piece in _BETWEEN_CONDITIONS.split(statement)[1 : MOST_TESTS + 1]:
        bare = _QUALIFIER.sub("", piece).lstrip("( \t\r\n").rstrip(") \t\r\n")
        surplus = bare.count("(") - bare.count(")")
        found.append("(" * -surplus + bare + ")" * surplus)
    return found


def _asks_whether(output: Node) -> bool:
    return any(isinstance(test, exp.Exists) or test.find(exp.Count) for test in output.find_all(exp.Predicate))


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
    def __init__(self, tables: tuple[Table, ...], dialect: Dialect, text: str) -> None:
        self._dialect, self._tables, self._text = dialect, tables, text
        self._lineage = Lineage(tables, dialect.quotes_may_be_text)
        self.predicates = Predicates(places=self._lineage.places)
        self.filtered: list[tuple[Node, Formula]] = []  # each WHERE, HAVING and ON, with what it asks

    def _add_filter(self, clause: Node, condition: Node) -> None:
        self.filtered.append((clause, self._formula(self._lineage.traced(condition))))

    def sort_filters(self, earlier: int) -> None:
        """The first so many are of what ran before. A row that those deleted or changed would show nothing now."""
        own = self.predicates.filters = [formula for _, formula in self.filtered[earlier:]]
        for clause, formula in self.filtered[:earlier]:
            write = clause.root()
            is_spoilt = isinstance(write, exp.Delete) or (isinstance(write, exp.Update) and self._spoils(write, own))
            is_avoided = is_spoilt and not _is_within_not(clause)
            self.predicates.earlier_filters.append(Formula("not", (formula,)) if is_avoided else formula)

    def _spoils(self, update: exp.Update, filters: list[Formula]) -> bool:
        """Whether it sets a column that counts later, unless to a value that the filters look for."""
        predicates, table = self.predicates, self._lineage.table(update.this)
        wanted = [predicates.tests[at] for formula in filters for at in _wanted_tests(formula)]
        sought = {(test.places, test.constants) for test in wanted if test.kind == "equal"}
        changes = [
            ((table.sql_name, column.name), _constants(change))
            for change in update.expressions
            for column in (table.columns if table else ())
            if table and column.name.lower() == change.this.name.lower()
        ]
        counting = predicates.tested.union(predicates.grouped)
        is_sought = any(((place,), constants) in sought for place, constants in changes)
        return not is_sought and any(place in counting for place, _ in changes)

    def read(self, *sqls: str) -> None:
        for sql in sqls:
            for statement in split(sql, self._dialect):
                self._read_statement(statement)

    def _read_statement(self, statement: str) -> None:
        tree = parse(statement, self._dialect)
        is_code = re.match(r"do\b|create\b[\w\s]{0,30}\b(function|procedure|trigger)\b", statement, re.I)
        if tree and not is_code and not isinstance(tree, exp.Command):
            self._read_tree(tree)
            return
        for query in _QUERY_IN_A_BODY.findall(statement):
            if inner := parse(re.sub(r"\bINTO\s+\w+(\s*,\s*\w+)*", "", query, flags=re.I), self._dialect):
                self._read_tree(inner)
        self._read_loose(_IN_A_BODY.findall(statement) if tree or is_code else _pieces(statement))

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
            if (table := lineage.table(node)) and table.sql_name not in predicates.tables:
                predicates.tables.append(table.sql_name)
            elif isinstance(node, exp.Column):
                lineage.follow(node)
            elif isinstance(node, exp.Where) and isinstance(node.parent, exp.Filter):
                predicates.branches.append(self._formula(lineage.traced(node.this)))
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
            elif isinstance(node, exp.Predicate | exp.Connector) and isinstance(node.parent, _TAKING_TRUTHS):
                predicates.branches.append(self._formula(lineage.traced(node)))
            elif isinstance(node, exp.Distinct) and isinstance(node.parent, exp.AggFunc):
                predicates.taken_once.update(lineage.places_in(lineage.traced(node)))
            elif isinstance(node, exp.Group | exp.Window):
                self._read_grouping(node)
            elif isinstance(node, exp.WindowSpec | exp.Lag | exp.Lead | exp.NthValue):
                reaches = [int(part.name) for part in node.iter_expressions() if part.is_int and part.name.isdecimal()]
                predicates.count_bounds += [(node.key, reach + 1) for reach in reaches if reach > 1]
            elif isinstance(node, exp.PercentileDisc | exp.PercentileCont):
                predicates.count_bounds += _sizes_with_a_tail(node)
            elif isinstance(node, exp.Order):
                self._read_order(node)
            elif isinstance(node, exp.Limit | exp.Offset | exp.Fetch):
                predicates.cut += max([0, *_counts(node)])
                predicates.is_cut_computed |= not isinstance(node.expression or node.args.get("count"), exp.Literal)
            elif isinstance(node, exp.Insert):
                self._read_insert(node)
                self._read_conflict(node)
            elif isinstance(node, exp.ForeignKey):
                self._read_reference(node)
            elif isinstance(node, exp.CheckColumnConstraint):
                self._read_loose([node.this.sql(self._dialect.name)])
        if isinstance(tree, exp.Create) and tree.expression and (made := tree.find(exp.Table)):
            lineage.queries[made.name.lower()] = tree.expression

    def _read_insert(self, insert: exp.Insert) -> None:
        target = insert.this.find(exp.Table)
        if not (table := self._lineage.table(target)):
            return
        given = self.predicates.inserted.setdefault(table.sql_name, [])
        names = [name.name for name in insert.this.expressions] or [column.name for column in table.columns]
        for row in insert.expression.expressions[:_LONGEST_LIST] if isinstance(insert.expression, exp.Values) else ():
            for name, value in zip(names, row.expressions, strict=False):
                if isinstance(value, exp.Literal) and (column := self._lineage.output(target, name.lower())):
                    sql = exp.EQ(this=column, expression=value.copy()).sql(self._dialect.name)
                    given.append(Test(sql, self._lineage.places_in(column), "equal", (value.name,)))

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
            [position] = _counts(key) if isinstance(key, exp.Literal) and _counts(key) else [0]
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

    def _read_order(self, order: exp.Order) -> None:
        places = [self._lineage.place_of(self._lineage.traced(key.this)) for key in order.expressions if key.this]
        if len(places) > 1 and places[0]:
            directions = [bool(key.args.get("desc")) for key in order.expressions]
            self.predicates.tie_breaks[str((places, directions))] = places[0]

    def _read_gap(self, test: Node) -> None:
        """As in `later.day - earlier.day <= 90`, where both are one stand-in."""
        if not isinstance(test, _ORDERINGS):
            return
        columns = [column for column in test.find_all(exp.Column) if not column.find_ancestor(exp.Order, exp.Where)]
        places = [place for column in columns if (place := self._lineage.place_of(column))]
        numbers = [text for constant in _constants(test) for text in _NUMBER.findall(constant)]
        for place in (place for place in places if places.count(place) == 2):
            self.predicates.gaps |= {(test.key, place, gap) for gap in map(as_number, numbers[:2]) if gap}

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
        if isinstance(node, exp.EQ | exp.In) and left and right:
            predicates.joins.append((left, right))
            return unknown
        self._read_gap(node)
        predicates.counts_children |= any(inner.find(exp.Count, exp.Sum) for inner in node.find_all(exp.Subquery))
        if (counts := [part for part in node.walk() if _is_a_count(part)]) or node.find(exp.Window):
            has_a_condition = self._read_counts(counts)
            # It is held against its bound, whatever numbers stand in what it counts or ranks by.
            sizes = _counts(node.expression if isinstance(node.expression, exp.Literal) else node)
            if (share := _share(node)) and has_a_condition:
                predicates.shares.add((node.key, share))
            elif share and len(counts) > 1 and node.find(exp.Subquery, exp.Window):
                predicates.shares_of_all.add((node.key, share))
            else:
                predicates.count_bounds += [(node.key, size) for size in sizes[-1:]]
            predicates.cut = max([predicates.cut, *sizes[-1:]]) if node.find(exp.Window) else predicates.cut
            predicates.count_bounds += _sizes_with_a_tail(node) if node.find(exp.CumeDist, exp.PercentRank) else []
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
            "order": _ORDERINGS,
            "pattern": _PATTERNS,
        }
        sides = (
            (node.this.sql(self._dialect.name), node.expression.sql(self._dialect.name))
            if isinstance(node, _ORDERINGS)
            else None
        )
        kind = next((kind for kind, types in kinds.items() if isinstance(node, types)), None)
        test = Test(
            sql,
            lineage.places_in(node),
            "equal" if kind == "pattern" and "%" not in sql else kind or "other",
            _constants(node),
            sides,
            len(columns) == 1 and any(map(lineage.place_of, node.iter_expressions())),
            aggregate.key if aggregate else "",
        )
        if test not in predicates.tests:
            if len(predicates.tests) == MOST_TESTS:
                predicates.has_too_many_tests = True
                return unknown
            predicates.tests.append(test)
        return Formula("test", test=predicates.tests.index(test))


def find_predicates(
    sqls: tuple[str, ...], tables: tuple[Table, ...], dialect: Dialect, history: tuple[str, ...] = ()
) -> Predicates:
    """`sqls` run in turn after `history`, so a later one may read what an earlier one defines."""
    renamed = [re.sub(f"(?i){STAND_IN}", f"own_{STAND_IN}", sql) for sql in history + sqls]  # so none passes for ours
    text = "\n".join(renamed)
    reader = _Reader(tables, dialect, text)
    found = reader.predicates
    found.words = set(words(text))
    views = [table for table in tables if table.is_view and mentions(text, table.name)]
    for view in views:  # which grows
        defined = view.definition + view.query
        views += [table for table in tables if table.is_view and table not in views and mentions(defined, table.name)]
    reader.read(*(view.definition or f"CREATE VIEW {view.sql_name} AS {view.query}" for view in views[::-1]))
    reader.read(*renamed[: len(history)])
    earlier, counted = len(reader.filtered) if history else 0, len(found.count_bounds)
    reader.read(*renamed[len(history) :])
    reader.sort_filters(earlier)
    found.count_bounds = found.count_bounds[counted:] + found.count_bounds[:counted]  # its own come first
    is_code = not found.tables or re.search(r"\b(trigger|function|procedure)\b", text, re.I)
    stored = [table for table in tables if not table.is_view]
    named = [table.sql_name for table in stored if is_code and mentions(text, table.name)]
    found.tables = list(dict.fromkeys(found.tables + named)) or [table.sql_name for table in stored]
    found.numbers, found.texts = constants_in(text)
    return found
