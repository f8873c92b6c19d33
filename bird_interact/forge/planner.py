"""The kinds of task: each draws a plan for phase 1."""

import contextlib
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace

from bird_interact.forge import expressions as e
from bird_interact.forge import plans as p
from bird_interact.forge.choices import FEWEST_READINGS, Chooser, readings
from bird_interact.forge.endings import ended
from bird_interact.forge.idioms import Material
from bird_interact.forge.levels import Kind, difficulty
from bird_interact.forge.operands import Operand
from bird_interact.forge.phrases import banks
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.query_sql import snake
from bird_interact.forge.stock import LONGEST_RESULT, cuts, numbers_in, rounded

_ANY: tuple[e.Type, ...] = ("number", "number", "number", "text", "truth")
_RANKS: tuple[e.WindowWay, ...] = ("rank", "dense_rank", "rank_from_below")
_MOST_PARAMETERS = 4
_MOST_PERIODS = 60


async def _terms(choose: Chooser, types: tuple[e.Type, ...]) -> list[e.Expression]:
    """The main term and further ones. Rules become filters, and the others are returned."""
    level, found = choose.level, []
    for number in range(
        1 + choose.chance.randint(level.terms // 2, level.terms) if choose.roll(level.knowledge) else 0
    ):
        before = list(choose.doubts)
        try:
            term = await choose.term(choose.chance.choice(types), is_main=number == 0)
            if e.type_of(term) == "truth":
                await choose.narrow(term)
            else:
                found.append(term)
        except NoPlanError:
            choose.doubts = before
            if number == 0:
                raise
    return found


def _some(choose: Chooser, count: int, draw: Callable[[], e.Expression]) -> list[e.Expression]:
    found = []
    for _ in range(count):
        with contextlib.suppress(NoPlanError):
            found.append(draw())
    return found


def _query(choose: Chooser, outputs: list[e.Expression], groups: int = 0) -> p.Query:
    is_staged = choose.roll(choose.level.staged)
    return p.Query(choose.subject, tuple(outputs), tuple(choose.filters), groups, is_staged=is_staged)


def _with_window(query: p.Query, window: e.Window) -> p.Query:
    return p.Query(query, (*map(e.Earlier, query.outputs), window))


def _way(choose: Chooser, ways: tuple[e.WindowWay, ...]) -> e.WindowWay:
    """The first is the plainest."""
    return choose.chance.choice(ways) if choose.roll(choose.level.idioms) else ways[0]


def named_numbers(query: p.Query) -> list[e.Expression]:
    """Those with names short enough to be said again."""
    numbers = [value for value in query.outputs[query.groups :] if e.type_of(value) == "number"]
    if not (named := [value for value in numbers if not e.is_wordy(value)]):
        raise NoPlanError
    return named


async def rows_of(choose: Chooser, terms: list[e.Expression], most_rows: float = math.inf) -> p.Query:
    entity, level = choose.entity, choose.level
    if not entity.identity:
        raise NoPlanError
    choose.used.append(entity.identity)
    shown = [*entity.details, *entity.categories]
    details = _some(choose, (level.outputs + 1) // 2, lambda: choose.column(shown, "open_detail"))
    has_a_number = any(e.type_of(term) == "number" for term in terms)
    measures = _some(choose, max(level.outputs // 2, not has_a_number), lambda: choose.column(entity.measures))
    sparse = _some(choose, choose.roll(level.extras), lambda: choose.filled(choose.pick(entity.sparse)))
    await choose.add_filters(0 if terms else 1, most_rows)
    measures = [*measures[:-1], *[await choose.reworked(value) for value in measures[-1:]], *sparse]
    return _query(choose, [entity.identity, *details, *measures, *terms])


async def _figures(choose: Chooser, terms: list[e.Expression]) -> list[e.Expression]:
    level, figures = choose.level, list[e.Expression]([choose.figure_of(term) for term in terms])
    if choose.roll(level.ordered):
        figures.insert(0, e.Figure("count"))
    figures += _some(choose, max(level.outputs - len(figures), not terms), choose.figure)
    if figures:
        figures[-1] = await choose.reworked(figures[-1])
    if choose.roll(level.extras):
        figures += _some(choose, 1, lambda: e.Figure("avg", choose.filled(choose.pick(choose.entity.sparse))))
    if choose.roll(level.staged):
        with contextlib.suppress(NoPlanError):
            figures.append(await conditional_figure(choose))
    if not figures:
        raise NoPlanError
    return figures


async def conditional_figure(choose: Chooser) -> e.Figure:
    is_a_rule = choose.roll(choose.level.loose)
    condition = await (
        choose.term("truth", is_main=False) if is_a_rule else choose.condition(choose.may_doubt(), is_short=True)
    )
    some, every = [await choose.stock.count(choose.subject, [*choose.filters, *more]) for more in ([condition], [])]
    if not 0 < some < every:
        raise NoPlanError
    return e.Figure(choose.chance.choice(("count", "share")), condition=condition)


async def groups_of(choose: Chooser, terms: list[e.Expression], group: e.Expression | None = None) -> p.Query:
    entity, level = choose.entity, choose.level
    groups = [group] if group else [term for term in terms if e.type_of(term) == "text"][:2]
    if not groups and entity.partial_categories and choose.roll(level.extras / 2):
        groups.append(choose.filled(choose.pick(entity.partial_categories)))
    if not groups:
        groups.append(choose.column(list(entity.categories), "open_group"))
    await choose.add_filters(at_least=0)
    figures = await _figures(choose, [term for term in terms if e.type_of(term) == "number"])
    query = _query(choose, [*groups, *figures], len(groups))
    if len(await choose.stock.rows(query)) < 2:
        raise NoPlanError
    return query


async def _with_having(choose: Chooser, query: p.Query) -> p.Query:
    sizes = numbers_in(await choose.stock.rows(replace(query, outputs=(*query.outputs, e.Figure("count")))), -1)
    options = [e.Comparison(e.Figure("count"), ">=", e.Constant(cut)) for cut in cuts(sizes, 0.15, 0.5) if cut > 1]
    if len(sizes) < 5 or not options:
        return query
    having: e.Expression = choose.chance.choice(options)
    if len(options) > 1 and choose.may_doubt():
        clause, term = choose.phrases.with_term("open_having", plural=choose.subject.plural)
        having = choose.doubt("semantic", term, having, options, clause=clause)
    return replace(query, having=having)


async def _listing(choose: Chooser) -> p.Query:
    query = await rows_of(
        choose, await _terms(choose, _ANY), math.inf if choose.roll(choose.level.ordered) else LONGEST_RESULT
    )
    if choose.roll(choose.level.extras):
        return _with_window(query, e.Window(_way(choose, _RANKS), e.Earlier(named_numbers(query)[-1])))
    return query


async def _summary(choose: Chooser) -> p.Query:
    query = await groups_of(choose, await _terms(choose, _ANY))
    if choose.roll(choose.level.extras):
        query = await _with_having(choose, query)
    if choose.roll(choose.level.extras / 2):
        figure = choose.chance.choice(named_numbers(query))
        adds_up = isinstance(figure, e.Figure) and figure.function in ("count", "sum") and not figure.condition
        way = _way(choose, ("share" if adds_up else "rank", "dense_rank", "behind", "off_mean"))
        return _with_window(query, e.Window(way, e.Earlier(figure)))
    return query


async def listing(choose: Chooser) -> p.Plan:
    return await ended(choose, await _listing(choose))


async def summary(choose: Chooser) -> p.Plan:
    return await ended(choose, await _summary(choose))


async def total(choose: Chooser) -> p.Plan:
    terms = await _terms(choose, ("number", "truth"))
    await choose.add_filters(at_least=1)
    return await ended(choose, _query(choose, await _figures(choose, terms)))


async def unmatched(choose: Chooser) -> p.Plan:
    """With a figure of children that some of its rows lack."""
    rollup = choose.pick(choose.entity.unmatched)
    value = choose.unstated("join", f"{choose.subject.plural} without {rollup.children.other.plural}", rollup)
    terms = await _terms(choose, _ANY)
    if choose.roll(difficulty().chances.either) and choose.entity.categories:
        query = await groups_of(choose, terms)
        query = replace(query, outputs=(*query.outputs, e.Figure("avg", value)))
    else:
        query = await rows_of(choose, terms, LONGEST_RESULT)
        query = replace(query, outputs=(*query.outputs, value))
    if (await choose.stock.values(choose.subject, rollup, choose.filters))[0] != 0:
        raise NoPlanError
    return await ended(choose, query, may_cut=False)


async def leaders(choose: Chooser) -> p.Plan:
    """The best few of each group."""
    group = choose.column(
        [column for column, texts in choose.entity.categories.items() if len(texts) <= 25], "open_group"
    )
    query = await rows_of(choose, await _terms(choose, ("number",)))
    query = replace(query, outputs=(group, *query.outputs))
    rank = e.Window("rank", e.Earlier(named_numbers(query)[-1]), e.Earlier(group))
    ranked = _with_window(query, rank)
    is_best = e.Comparison(e.Earlier(rank), "<=", e.number(choose.chance.randint(2, 4)))
    best = p.Query(ranked, tuple(map(e.Earlier, ranked.outputs[:-1])), (is_best,))
    if len(await choose.stock.rows(best)) == len(await choose.stock.rows(query)):
        raise NoPlanError
    return await ended(choose, best, may_sort=False)


async def trend(choose: Chooser) -> p.Plan:
    day = choose.pick(choose.entity.dates)
    months = await choose.stock.rows(p.Query(choose.subject, (e.Period(day, "month"),), groups=1))
    period = e.Period(day, "month" if len(months) <= _MOST_PERIODS else "year")
    query = await groups_of(choose, await _terms(choose, ("number", "truth")), period)
    figure = choose.chance.choice(named_numbers(query))
    adds_up = isinstance(figure, e.Figure) and figure.function in ("count", "sum")
    way = _way(choose, ("running" if adds_up else "change", "previous", "moving", "best_so_far", "since_first"))
    series = _with_window(query, e.Window(way, e.Earlier(figure), e.Earlier(period)))
    return await ended(choose, replace(series, order=p.Order(e.Earlier(period), False)), may_sort=False)


async def change_of(choose: Chooser, target: e.Column) -> e.Expression:
    """The column's new value."""
    if target.type == "text":
        return e.Constant(choose.chance.choice(choose.entity.categories[target]))
    operand = Operand(target, await choose.stock.values(choose.subject, target))
    step = max(1, int(rounded(operand.typical / 50)))
    options = [e.number(step * times) for times in range(2, 10)]
    amount: e.Expression = choose.chance.choice(options)
    if is_open := choose.may_doubt():
        amount = choose.doubt("intent", choose.phrases.with_term("open_amount")[1], amount, options)
    material = Material({"x": operand}, {"amount": amount}, required=["amount"] if is_open else [])
    return material.draw("change", choose.chance, is_plain=not choose.roll(choose.level.idioms))


async def update(choose: Chooser) -> p.Plan:
    target = choose.pick(choose.entity.changeable)
    await _terms(choose, ("truth",))
    change = await change_of(choose, target)
    await choose.add_filters(at_least=1)
    return p.Update(choose.subject, choose.entity.key, tuple(choose.filters), target, change)


async def delete(choose: Chooser) -> p.Plan:
    if choose.entity.is_referred_to:
        raise NoPlanError
    choose.may_praise = False
    await _terms(choose, ("truth",))
    await choose.add_filters(at_least=1)
    return p.Delete(choose.subject, choose.entity.key, tuple(choose.filters))


def free_name(choose: Chooser, kind: str, words: str = "") -> str:
    """For a `kind` of object, after its table or after these words."""
    name = snake(choose.chance.choice(banks().names.objects[kind]).format(words or choose.subject.short))
    name = "_".join(dict.fromkeys(name.split("_")))  # not entry_entry_rule
    if name in choose.entity.column_names | choose.stock.table_names or "_" not in name:
        raise NoPlanError
    return name


async def _computed(choose: Chooser) -> tuple[e.Expression, str]:
    """A term that cannot be guessed, and a name for it that tells no more than the request does."""
    value = await choose.term(choose.chance.choice(("number", "text")), is_main=True)
    if readings(choose.doubts) < FEWEST_READINGS:
        raise NoPlanError
    is_loose = isinstance(value, e.Doubt) and value.kind == "knowledge_linking"
    return value, value.term if isinstance(value, e.Doubt) and is_loose else " ".join(e.meant(value).name.split()[-2:])


async def new_column(choose: Chooser) -> p.Plan:
    value, words = await _computed(choose)
    return p.NewColumn(choose.subject, choose.entity.key, free_name(choose, "column", words), value)


async def function(choose: Chooser) -> p.Plan:
    if not choose.stock.dialect.writing.function:
        raise NoPlanError
    choose.is_local = True
    value, words = await _computed(choose)
    parameters = e.found_in(value, e.Column)
    are_numbers = all(column.type == "number" and not column.marks for column in parameters)
    if not are_numbers or not 1 < len(parameters) <= _MOST_PARAMETERS or e.found_in(value, e.OwnSql):
        raise NoPlanError
    choose.chance.shuffle(parameters)
    return p.NewFunction(choose.subject, free_name(choose, "function", words), tuple(parameters), value)


async def trigger(choose: Chooser) -> p.Plan:
    choose.is_local, choose.may_praise = True, False
    await _terms(choose, ("truth",))
    await choose.add_filters(at_least=1)
    if e.found_in(tuple(choose.filters), e.OwnSql):  # it may hold a subquery
        raise NoPlanError
    return p.Guard(choose.subject, free_name(choose, "insert_trigger"), "INSERT", tuple(choose.filters))


async def view(choose: Chooser) -> p.Plan:
    query = await choose.chance.choice((_listing, _summary))(choose)
    return p.Stored(free_name(choose, "summary" if query.first_stage.groups else "list"), "view", query)


async def summary_table(choose: Chooser) -> p.Plan:
    return p.Stored(free_name(choose, "summary"), "table", await _summary(choose))


KINDS: dict[Kind, Callable[[Chooser], Awaitable[p.Plan]]] = {
    "listing": listing, "total": total, "summary": summary, "unmatched": unmatched, "leaders": leaders, "trend": trend,
    "update": update, "delete": delete, "new_column": new_column, "view": view, "summary_table": summary_table,
    "function": function, "trigger": trigger,
}  # fmt: skip
WRITING_KINDS = frozenset({"update", "delete", "new_column", "view", "summary_table", "function", "trigger"})
