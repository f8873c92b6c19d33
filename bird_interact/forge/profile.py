"""What there is to ask about in a database: for each table, what measures, names, sorts and dates its rows."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from bird_interact.core.database import Database
from bird_interact.forge.expressions import Column, Figure, JoinStep, Rollup, Subject
from bird_interact.forge.naming import Namer, plural
from bird_interact.profiling.domains import Domain, document_of
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.table_sample import ENOUGH_ROWS, Link, Sample, TableSample

FEWEST_ROWS = 5
_MOST_CATEGORIES, _MOST_NAMED_PARENTS = 40, 120
_LONGEST_TEXT = 60
_MOST_JSON_FIELDS, _MOST_INHERITED = 24, 5
_FEWEST_CHILDREN = 1.5  # on average, for their total to be more than one child's value
_MOST_TEXTS = 20_000  # that are read to be sure that each is a number
_MOST_CODES = 12  # whole numbers of so few values stand for classes, unless the name says otherwise
_NO_MEASURE = re.compile(
    r"\b(ID|ids?|code|zip|postal|postcode|phone|fax|ssn|key|ref|no|num|nr|year|yr|month|day|version|rank|position|"
    r"seq|lat|lon|lng|long|latitude|longitude|flag|identifier|by|to|advisor|major|port|via|"
    r"direction|angle|declination|ascension|"
    r"sku|plz|fips|isbn|ean|upc|ymd|at|epoch|timestamp|date)\b(?! (of|per))"
    r"|(number|id|code|ref|no|key|year)$"
    r"|\b(status|state|type|kind|class|category|group|bin|bucket|band|tier|grade|mode|zone|floor|aisle|shelf|room)$"
)
_ADDS_UP = re.compile(
    r"total|amount|\bcount\b|quantity|qty|cost|sales|revenue|bytes|seconds|minutes|hours|duration|length|population|"
    r"\bkm\b|distance|volume|weight|fee|spent|points|capacity|number of|freight|units in|units on"
)
_IS_RELATIVE = re.compile(r"rate|ratio|percent|pct|avg|average|mean|score|rating|index|level|\bper\b|max|min\b|unit\b")
_OF_A_PERSON = re.compile("(first|last|sur) ?name")
_PRIVATE = re.compile("password|secret|token|hash|photo|picture")
_AMOUNT = re.compile(r"([^\w\s.,-]{0,2}|[A-Z]{2,3}\$? ?)-?\d{1,3}(?:,?\d{3})*(?:\.\d+)?( ?[^\d\s.,-][^\d]{0,7}|)")


@dataclass
class Entity:
    subject: Subject
    count: int
    is_readable: bool  # its name is made of words
    key: Column | None = None
    identity: Column | None = None  # tells its rows apart: a name, or else the key
    measures: list[Column | Rollup] = field(default_factory=list)  # numbers that every row has
    sparse: list[Column] = field(default_factory=list)  # numbers that some rows lack
    unmatched: list[Rollup] = field(default_factory=list)  # figures of children that some rows lack
    categories: dict[Column, list[str]] = field(default_factory=dict)  # every row has one
    partial_categories: list[Column] = field(default_factory=list)
    details: list[Column] = field(default_factory=list)  # worth showing
    dates: list[Column] = field(default_factory=list)
    changeable: list[Column] = field(default_factory=list)
    is_referred_to: bool = False
    extends_another: bool = False  # it only holds further columns of another table's rows
    column_names: frozenset[str] = frozenset()

    @property
    def richness(self) -> float:
        own = sum(not (isinstance(item, Column) and item.path) for item in self.measures)
        material = (
            2 * min(own, 6)
            + min(len(self.measures) - own, 6) / 2
            + min(len(self.categories), 4)
            + min(len(self.dates), 1)
        )
        is_fit = self.is_readable and not self.extends_another and self.count >= ENOUGH_ROWS
        material /= 2 if self.subject.noun.endswith(" record") else 1  # what has no name of its own makes dull requests
        return material * (1 if is_fit else 0.01) if self.measures or self.dates else 0


def _is_plain(texts: list[Any]) -> bool:
    """They can be quoted in a sentence, and typed back without a doubt."""
    are_tidy = all(
        isinstance(t, str) and 0 < len(t) <= _LONGEST_TEXT and t == t.strip() and t.isprintable() for t in texts
    )
    return are_tidy and len({text.lower() for text in texts}) == len(texts)


def _told_apart(names: list[str], others: list[str]) -> list[str]:
    """Two things with one name each get their other one."""
    uses = Counter(name.lower() for name in names)
    return [name if uses[name.lower()] == 1 else other for name, other in zip(names, others, strict=True)]


def _json_leaves(document: Any, keys: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    if not isinstance(document, dict):
        return {keys: document}
    inner = (_json_leaves(item, (*keys, key)) for key, item in document.items() if re.fullmatch(r"[A-Za-z_]\w*", key))
    return {path: leaf for found in inner for path, leaf in found.items()}


def _marks_around(texts: list[Any]) -> tuple[str, ...]:
    """What must be taken out of texts such as "$1,200" or "45 kg", if each is a number written in one way."""
    found = [_AMOUNT.fullmatch(text) if isinstance(text, str) else None for text in texts]
    ways = {match.groups() if match else None for match in found}
    if len(ways) != 1 or not (way := ways.pop()) or not any(way) or len(texts) <= _MOST_CODES:
        return ()
    return tuple(filter(None, (*way, "," if any("," in text for text in texts) else "")))


class _Profiler:
    def __init__(self, database: Database, sampler: Sampler, sample: Sample) -> None:
        tables = database.facts.catalog.tables
        names = [table.name for table in tables] + [column.name for table in tables for column in table.columns]
        self._sampler, self._sample, self._namer = sampler, sample, Namer(database.docs, names)
        samples = list(sample.tables.values())
        nouns = [self._namer.noun(sampled.table.name) for sampled in samples]
        exact = ['"' + sampled.name.replace('"', "") + '" row' for sampled in samples]
        self._nouns = dict(zip(samples, _told_apart(nouns, exact), strict=True))

    def _name(self, sql_name: str) -> str:
        return self._sampler.dialect.plain(sql_name)

    async def own(self, sampled: TableSample) -> Entity:
        noun, links = self._nouns[sampled], self._sample.links
        subject = Subject(self._name(sampled.name), noun, plural(noun))
        entity = Entity(subject, sampled.count, self._namer.is_readable(noun.removesuffix(" record")))
        entity.column_names = frozenset(column.name.lower() for column in sampled.table.columns)
        entity.is_referred_to = any(link.parent is sampled for link in links)
        counts = ", ".join(f"count({column.sql_name})" for column in sampled.columns)
        [filled] = await self._sampler.rows(f"SELECT {counts} FROM {sampled.name}") or [(0,) * len(sampled.columns)]
        referring = {at for link in links if link.child is sampled for at in link.columns}
        keys = {at for key in sampled.declared_keys for at in key}
        keys |= {at for link in links if link.parent is sampled for at in link.targets}
        names = [self._namer.column(sampled.table.name, column.name) for column in sampled.columns]
        names = _told_apart(names, [self._namer.words(column.name) for column in sampled.columns])
        names = _told_apart(names, [f'"{column.name}"' for column in sampled.columns])
        for at, domain in enumerate(sampled.domains):
            own, is_filled = Column(self._name(domain.column.sql_name), names[at], "text"), filled[at] == sampled.count
            if not filled[at] or _PRIVATE.search(own.words):
                continue
            if is_filled and (at,) in sampled.declared_keys and entity.key is None:
                is_named = self._namer.is_readable(own.words) and re.search("name|title|code|number", own.words)
                entity.key = own if is_named else replace(own, words=f"{noun} ID")
                entity.identity = entity.identity or entity.key
            if at not in referring and (domain.shape == "json" or self._namer.is_readable(own.words)):
                await self._sort(entity, sampled, own, domain, is_filled, at in keys)
        return entity

    async def _sort(
        self, entity: Entity, sampled: TableSample, own: Column, domain: Domain, is_filled: bool, is_key: bool
    ) -> None:
        dialect = self._sampler.dialect
        kind, is_typed = domain.column.kind, dialect.rows.are_text
        are_numbers = all(isinstance(cell, int | float) for cell in domain.seen)
        is_free = not (is_key or sampled.table.checks or domain.is_unique)
        if domain.shape == "number" and (kind in ("integer", "real", "decimal") if is_typed else are_numbers):
            is_odd = await self._has_odd_values(sampled, own, dialect.writing.is_odd_number)
            if not (is_key or is_odd or self._is_a_code(sampled, own, domain)):
                own = replace(own, is_fractional=kind == "real" or (is_typed and kind == "decimal"))
                measure = self._measure(entity, own, is_filled, len(domain.seen))
                entity.changeable += [measure] if is_free and is_filled and len(domain.seen) > 2 else []
        elif domain.shape == "day" and (kind in ("date", "timestamp") or not is_typed):
            is_varied = is_filled and len({str(cell)[:7] for cell in domain.seen}) > 2
            if is_varied and not await self._has_odd_values(sampled, own, dialect.writing.is_odd_day):
                entity.dates.append(replace(own, type="day", words=self._namer.day(own.words)))
        elif domain.shape == "json" and (kind == "json" or not is_typed):
            self._sort_json(entity, sampled, own, domain, is_filled)
        elif not is_key and _marks_around(domain.seen):
            every = f"SELECT DISTINCT {own.name} FROM {sampled.name} WHERE {own.name} IS NOT NULL LIMIT {_MOST_TEXTS}"
            texts = [text for (text,) in await self._sampler.rows(every) or ()]
            if len(texts) < _MOST_TEXTS and (marks := _marks_around(texts)) and not _NO_MEASURE.search(own.words):
                self._measure(entity, replace(own, marks=marks, is_fractional=True), is_filled, len(texts))
        elif (domain.shape == "text" and kind != "other") or kind == "enum":
            await self._sort_text(entity, sampled, own, domain, is_filled, is_free)

    async def _sort_text(
        self, entity: Entity, sampled: TableSample, own: Column, domain: Domain, is_filled: bool, is_free: bool
    ) -> None:
        is_a_name = re.search("name|title", own.words)
        if (_is_plain(domain.seen[:50]) or is_a_name) and not (entity.key and entity.key.name == own.name):
            entity.details.append(own)
        if self._category(entity, own, domain.seen, len(sampled.rows), is_filled) and is_free:
            entity.changeable.append(own)
        if is_filled and domain.is_unique and is_a_name and not (entity.identity and entity.identity != entity.key):
            [(distinct,)] = await self._sampler.rows(f"SELECT count(DISTINCT {own.name}) FROM {sampled.name}") or [(0,)]
            entity.identity = own if distinct == sampled.count else entity.identity

    def _is_a_code(self, sampled: TableSample, own: Column, domain: Domain) -> bool:
        low, high = domain.numbers[0], domain.numbers[-1]
        is_serial = domain.is_unique and high - low < 2 * sampled.count
        is_long = low.adjusted() == high.adjusted() >= 7  # as a date or a bar code is, and all of one length
        is_a_quantity = _ADDS_UP.search(own.words) or _IS_RELATIVE.search(own.words)
        is_a_class = len(domain.seen) <= (2 if is_a_quantity else min(_MOST_CODES, len(sampled.rows) // 3))
        is_named_so = _NO_MEASURE.search(own.words) or _NO_MEASURE.search(self._namer.words(domain.column.name))
        return bool(is_named_so or (domain.step == 1 and (is_serial or is_long or is_a_class)))

    async def _has_odd_values(self, sampled: TableSample, own: Column, test: str) -> bool:
        """In the whole table: one stray value would make a solution disagree with its words."""
        return await self._sampler.rows(f"SELECT 1 FROM {sampled.name} WHERE {test.format(own.name)} LIMIT 1") != []

    def _measure(self, entity: Entity, own: Column, is_filled: bool, distinct: int) -> Column:
        adds_up = bool(_ADDS_UP.search(own.words)) and not _IS_RELATIVE.search(own.words)
        words = self._namer.measure(own.words, entity.subject.noun)
        measure = replace(own, words=words, type="number", adds_up=adds_up)
        if distinct > 2 and is_filled:
            entity.measures.append(measure)
        elif distinct > 2:
            entity.sparse.append(measure)
        return measure

    def _category(self, entity: Entity, own: Column, seen: list[Any], rows: int, is_filled: bool) -> bool:
        is_category = 1 < len(seen) <= min(_MOST_CATEGORIES, rows // 2) and _is_plain(seen)
        if is_category and is_filled:
            entity.categories[own] = sorted(seen)
        elif is_category:
            entity.partial_categories.append(own)
        return is_category and is_filled

    def _sort_json(self, entity: Entity, sampled: TableSample, own: Column, domain: Domain, is_filled: bool) -> None:
        documents = [_json_leaves(document_of(cell)) for cell in domain.seen]
        last_keys = Counter(path[-1] for path in documents[0] if path)
        for path in [path for path in documents[0] if path and last_keys[path[-1]] == 1][:_MOST_JSON_FIELDS]:
            leaves = [document.get(path) for document in documents]
            present = [leaf for leaf in leaves if leaf is not None]
            words = self._namer.field(sampled.table.name, domain.column.name, path)
            inner, is_whole = Column(own.name, words, "text", keys=path), is_filled and sampled.is_whole
            is_whole &= len(present) == len(leaves)
            if not present or not self._namer.is_readable(words):
                continue
            is_measure = not _NO_MEASURE.search(words)
            if all(type(leaf) in (int, float) for leaf in present):
                if is_measure and len(set(present)) > 2:
                    self._measure(entity, inner, is_whole, len(set(present)))
            elif all(isinstance(leaf, str) for leaf in present):
                texts = list(dict.fromkeys(present))
                if is_measure and sampled.is_whole and (marks := _marks_around(texts)):
                    self._measure(entity, replace(inner, marks=marks, is_fractional=True), is_whole, len(texts))
                else:
                    self._category(entity, inner, texts, len(leaves), is_whole)

    async def join(self, link: Link, child: Entity, parent: Entity) -> "_Join | None":
        column, target = link.child.columns[link.columns[0]], link.parent.columns[link.targets[0]]
        joined = f"{link.child.name} c JOIN {link.parent.name} p ON c.{column.sql_name} = p.{target.sql_name}"
        counting = f"SELECT count(*), count(DISTINCT p.{target.sql_name}) FROM {joined}"
        if len(link.columns) > 1 or not (found := await self._sampler.rows(counting)):
            return None
        role = re.sub(r" (ID|ref|code|key|no)$", "", self._namer.words(column.name))
        siblings = sum(other.child is link.child and other.parent is link.parent for other in self._sample.links)
        has_own_role = siblings > 1 or (role.endswith(("rep", "manager", "owner")) and " " in column.name + role)
        other = replace(parent.subject, noun=role) if has_own_role else parent.subject
        up = JoinStep(self._name(column.sql_name), other, self._name(target.sql_name))
        pairs, parents = (int(str(cell)) for cell in found[0])
        return _Join(
            child,
            up,
            parent,
            pairs == child.count,
            parents == parent.count,
            pairs == parents,
            pairs >= _FEWEST_CHILDREN * parents,
        )


@dataclass(frozen=True)
class _Join:
    child: Entity
    up: JoinStep
    parent: Entity
    all_have_a_parent: bool
    all_have_children: bool
    is_one_to_one: bool
    has_many_children: bool

    @property
    def down(self) -> JoinStep:
        return JoinStep(self.up.target, self.child.subject, self.up.column)


def _inherit(near: Entity, step: JoinStep, far: Entity, steps: int, is_same_thing: bool) -> None:
    """What a row has through another's. Only what is so many `steps` from that one, so that paths stay short."""
    there = {(item.path, item.name, item.keys) for item in (*near.details, *near.categories)}
    taken = {
        item.words
        for item in (*near.details, *near.categories, *near.dates, *near.measures)
        if isinstance(item, Column)
    }

    def through(columns: list[Any], most: int) -> dict[Column, Column]:
        found = {}
        for column in columns:
            if (
                isinstance(column, Column)
                and len(column.path) == steps
                and all(s.other != near.subject for s in column.path)
            ):
                noun = step.other.noun
                is_clear = column.path or column.words.startswith(noun) or (is_same_thing and " " in column.words)
                words = column.words if is_clear else f"{noun} {column.words}"
                if (
                    words not in taken
                    and ((step, *column.path), column.name, column.keys) not in there
                    and (is_clear or far.is_readable)
                ):
                    adds_up = column.adds_up and is_same_thing
                    found[column] = replace(column, path=(step, *column.path), words=words, adds_up=adds_up)
        return dict(list(found.items())[:most])

    near.details += through(
        [item for item in far.details if is_same_thing or re.search("name|title", item.words)], 2
    ).values()
    for column, inherited in through(list(far.categories), _MOST_INHERITED).items():
        near.categories[inherited] = far.categories[column]
    if steps == 0 and not near.dates:
        near.dates += through([day for day in far.dates if not re.search("birth|hire", day.words)], 1).values()
    if steps == 0:
        near.measures += through(far.measures, _MOST_INHERITED if is_same_thing else 2).values()


def _add_children(join: _Join) -> None:
    """Twins give every parent children only where enough real ones show that rule."""
    parent, own = join.parent, [item for item in join.child.measures if isinstance(item, Column) and not item.path]
    figures = [Figure("count"), *(Figure("sum", item) for item in own if item.adds_up)][:3]
    figures = figures if join.has_many_children else figures[:1]
    if not join.all_have_children:
        parent.unmatched += [Rollup(join.down, figure, is_outer=True) for figure in figures]
    elif parent.count >= ENOUGH_ROWS and join.has_many_children:
        parent.measures += [Rollup(join.down, figure) for figure in figures]


async def profile(database: Database, sampler: Sampler, sample: Sample) -> list[Entity]:
    profiler = _Profiler(database, sampler, sample)
    entities = {sampled: await profiler.own(sampled) for sampled in sample.tables.values() if sampled.rows}
    paths: list[tuple[Entity, JoinStep, Entity, bool]] = []
    for link in sample.links:
        child, parent = entities.get(link.child), entities.get(link.parent)
        if not (child and parent) or child is parent or not (join := await profiler.join(link, child, parent)):
            continue
        is_only_link = join.up.other == parent.subject
        paths += [(child, join.up, parent, join.is_one_to_one)] if join.all_have_a_parent else []
        if link.is_pairing and is_only_link and join.all_have_children:
            child.extends_another |= parent.is_readable
            paths.append((parent, join.down, child, True))
        elif is_only_link and not join.is_one_to_one and child.is_readable:
            _add_children(join)
        named = parent.identity
        is_few = parent.count <= min(_MOST_NAMED_PARENTS, child.count // 2) and not (
            named and _OF_A_PERSON.search(named.words)
        )
        if join.all_have_a_parent and named and named in parent.details and is_few:
            stored = [column.sql_name.strip('"') for column in link.parent.columns]
            names = link.parent.domains[stored.index(named.name.strip('"'))].seen
            parent.categories.pop(named, None)
            noun = join.up.other.noun
            words = (
                noun if named.words in ("name", f"{noun} name") else f"{noun} {named.words.removeprefix(f'{noun} ')}"
            )
            child.categories[replace(named, path=(join.up,), words=words)] = sorted(
                str(n) for n in names if _is_plain([n])
            )
    for steps in (0, 1):
        for near, step, far, is_same_thing in paths:
            _inherit(near, step, far, steps, is_same_thing)
    return [entity for entity in entities.values() if entity.count >= FEWEST_ROWS]
