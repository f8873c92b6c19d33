"""What there is to ask about in a database: for each table, what measures, names, sorts and dates its rows."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from bird_interact.core.database import Database
from bird_interact.forge.naming import Namer, plural, singular
from bird_interact.forge.plans import Field, JoinStep, Rollup, Subject, Value
from bird_interact.profiling.domains import Domain, document_of
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.table_sample import Link, Sample, TableSample

FEWEST_ROWS = 5
_MOST_CATEGORIES, _MOST_NAMED_PARENTS = 40, 120
_LONGEST_TEXT = 60
_MOST_PAIRS_IN_A_ROLLUP = 2_500_000  # without an index, each parent reads all the children
_MOST_JSON_FIELDS = 12
_NO_MEASURE = re.compile(
    r"\b(ID|ids?|code|zip|postal|postcode|phone|fax|ssn|key|ref|no|num|nr|year|yr|month|day|version|rank|position|"
    r"seq|lat|lon|lng|long|latitude|longitude|flag|identifier|by|to|advisor|major|port|"
    r"sku|plz|fips|isbn|ean|upc|ymd|at|epoch|timestamp|date)\b(?! (of|per))"
    r"|(number|id|code|ref|no|key|year)$"
)
_UNITS = dict.fromkeys(("milliseconds", "seconds", "minutes", "hours"), "length") | {"bytes": "size", "km": "distance"}
_ADDS_UP = re.compile(
    r"total|amount|count|quantity|qty|price|cost|sales|revenue|bytes|seconds|minutes|hours|duration|length|population|"
    r"\bkm\b|distance|volume|weight|fee|spent|points|capacity|number of"
)
_IS_RELATIVE = re.compile(r"rate|ratio|percent|pct|avg|average|mean|score|index|level|\bper\b|max|min\b")
_PRIVATE = re.compile("password|secret|token|hash")


@dataclass
class Entity:
    subject: Subject
    count: int
    identity: Field | None = None  # tells its rows apart
    measures: list[Value] = field(default_factory=list)  # numbers that every row has
    positive: list[Value] = field(default_factory=list)  # those of them that are safe to divide by
    sparse: list[Value] = field(default_factory=list)  # numbers that some rows lack, and sums of children
    categories: dict[Field, list[str]] = field(default_factory=dict)  # every row has one
    partial_categories: dict[Field, list[str]] = field(default_factory=dict)
    details: list[Field] = field(default_factory=list)  # worth showing
    dates: list[Field] = field(default_factory=list)
    optional: list[Field] = field(default_factory=list)  # filled for some rows only
    children: list[JoinStep] = field(default_factory=list)
    changeable: list[Field] = field(default_factory=list)
    is_referred_to: bool = False
    column_names: frozenset[str] = frozenset()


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


class _Profiler:
    def __init__(self, database: Database, sampler: Sampler, sample: Sample) -> None:
        tables = database.facts.catalog.tables
        names = [table.name for table in tables] + [column.name for table in tables for column in table.columns]
        self._sampler, self._sample, self._namer = sampler, sample, Namer(database.docs, names)
        samples = list(sample.tables.values())
        nouns = [singular(self._namer.words(sampled.table.name)) for sampled in samples]
        exact = ['"' + sampled.name.replace('"', "") + '" row' for sampled in samples]
        self._nouns = dict(zip(samples, _told_apart(nouns, exact), strict=True))

    def _name(self, sql_name: str) -> str:
        return self._sampler.dialect.plain(sql_name)

    async def own(self, sampled: TableSample) -> Entity:
        noun = self._nouns[sampled]
        entity = Entity(Subject(self._name(sampled.name), noun, plural(noun)), sampled.count)
        entity.column_names = frozenset(column.name.lower() for column in sampled.table.columns)
        entity.is_referred_to = any(link.parent is sampled for link in self._sample.links)
        counts = ", ".join(f"count({column.sql_name})" for column in sampled.columns)
        [filled] = await self._sampler.rows(f"SELECT {counts} FROM {sampled.name}") or [(0,) * len(sampled.columns)]
        referring = {at for link in self._sample.links if link.child is sampled for at in link.columns}
        keys = {at for key in sampled.declared_keys for at in key}
        keys |= {at for link in self._sample.links if link.parent is sampled for at in link.targets}
        names = [self._namer.column(sampled.table.name, column.name) for column in sampled.columns]
        names = _told_apart(names, [self._namer.words(column.name) for column in sampled.columns])
        names = _told_apart(names, [f'"{column.name}"' for column in sampled.columns])
        for at, domain in enumerate(sampled.domains):
            words = names[at]
            own, is_filled = Field(self._name(domain.column.sql_name), words), filled[at] == sampled.count
            if not filled[at] or _PRIVATE.search(words):
                continue
            if is_filled and (at,) in sampled.declared_keys and entity.identity is None:
                entity.identity = own
            if at in referring:
                continue
            if not is_filled:
                entity.optional.append(own)
            await self._sort(entity, sampled, own, domain, is_filled, at in keys)
        return entity

    async def _sort(
        self, entity: Entity, sampled: TableSample, own: Field, domain: Domain, is_filled: bool, is_key: bool
    ) -> None:
        kind, is_typed = domain.column.kind, self._sampler.dialect.rows.are_text
        is_numeric = (
            kind in ("integer", "real", "decimal")
            if is_typed
            else all(isinstance(cell, int | float) for cell in domain.seen)
        )
        is_free = not (is_key or sampled.table.checks or domain.is_unique)
        if domain.shape == "number" and is_numeric:
            is_serial = (
                domain.is_unique and domain.step == 1 and domain.numbers[-1] - domain.numbers[0] < 2 * sampled.count
            )
            # As long as a date or a bar code, and all of one length.
            is_serial |= domain.step == 1 and domain.numbers[0].adjusted() == domain.numbers[-1].adjusted() >= 7
            if await self._has_odd_values(sampled, own, self._sampler.dialect.is_odd_number):
                return
            own = replace(own, is_inexact=is_typed and domain.column.type == "real")
            if not (
                is_key
                or is_serial
                or _NO_MEASURE.search(own.words)
                or _NO_MEASURE.search(self._namer.words(domain.column.name))
            ):
                measure = self._measure(entity, own, is_filled, len(domain.seen), domain.numbers[0] > 0)
                entity.changeable += [measure] if is_free and is_filled and len(domain.seen) > 2 else []
        elif domain.shape == "day" and (kind in ("date", "timestamp") or not is_typed):
            is_varied = is_filled and len({str(cell)[:7] for cell in domain.seen}) > 2
            if is_varied and not await self._has_odd_values(sampled, own, self._sampler.dialect.is_odd_day):
                entity.dates.append(own)
        elif domain.shape == "json" and (kind == "json" or not is_typed):
            self._sort_json(
                entity, sampled, replace(own, words=self._namer.words(domain.column.name)), domain, is_filled
            )
        elif (domain.shape == "text" and kind != "other") or kind == "enum":
            if _is_plain(domain.seen[:50]) or "name" in own.words or "title" in own.words:
                entity.details.append(own)
            if self._category(entity, own, domain.seen, len(sampled.rows), is_filled) and is_free:
                entity.changeable.append(own)
            if is_filled and domain.is_unique and re.search("name|title", own.words):
                [(distinct,)] = await self._sampler.rows(
                    f"SELECT count(DISTINCT {own.column}) FROM {sampled.name}"
                ) or [(0,)]
                entity.identity = own if distinct == sampled.count else entity.identity

    async def _has_odd_values(self, sampled: TableSample, own: Field, test: str) -> bool:
        """In the whole table: one stray value would make a solution disagree with its words."""
        return await self._sampler.rows(f"SELECT 1 FROM {sampled.name} WHERE {test.format(own.column)} LIMIT 1") != []

    def _measure(self, entity: Entity, own: Field, is_filled: bool, distinct: int, is_positive: bool) -> Field:
        adds_up = bool(_ADDS_UP.search(own.words)) and not _IS_RELATIVE.search(own.words)
        words = f"{_UNITS[own.words]} in {own.words}" if own.words in _UNITS else own.words
        words = f"{entity.subject.noun} total" if words == "total" else words
        measure = replace(own, words=words, is_number=True, adds_up=adds_up)
        if distinct > 1 and is_filled:
            entity.measures.append(measure)
            entity.positive += [measure] if is_positive else []
        elif distinct > 1:
            entity.sparse.append(measure)
        return measure

    def _category(self, entity: Entity, own: Field, seen: list[Any], rows: int, is_filled: bool) -> bool:
        is_category = 1 < len(seen) <= min(_MOST_CATEGORIES, rows * 2 // 3) and _is_plain(seen)
        if is_category:
            (entity.categories if is_filled else entity.partial_categories)[own] = sorted(seen)
        return is_category and is_filled

    def _sort_json(self, entity: Entity, sampled: TableSample, own: Field, domain: Domain, is_filled: bool) -> None:
        documents = [_json_leaves(document_of(cell)) for cell in domain.seen]
        last_keys = Counter(path[-1] for path in documents[0] if path)
        for path in [path for path in documents[0] if path and last_keys[path[-1]] == 1][:_MOST_JSON_FIELDS]:
            leaves = [document.get(path) for document in documents]
            present = [leaf for leaf in leaves if leaf is not None]
            inner = Field(own.column, f"{self._namer.words(path[-1])} in the {own.words}", keys=path)
            is_whole = is_filled and sampled.is_whole and len(present) == len(leaves)
            if present and all(type(leaf) in (int, float) for leaf in present):
                if not _NO_MEASURE.search(self._namer.words(path[-1])):
                    self._measure(entity, inner, is_whole, len(set(present)), False)
            elif all(isinstance(leaf, str) for leaf in present):
                self._category(entity, inner, list(dict.fromkeys(present)), len(leaves), is_whole)

    async def step(self, link: Link, child: Entity, parent: Entity) -> tuple[JoinStep, bool] | None:
        """Up a reference, and whether every row has a parent there."""
        column, target = link.child.columns[link.columns[0]], link.parent.columns[link.targets[0]]
        joined = f"{link.child.name} c JOIN {link.parent.name} p ON c.{column.sql_name} = p.{target.sql_name}"
        if len(link.columns) > 1 or not (found := await self._sampler.rows(f"SELECT count(*) FROM {joined}")):
            return None
        role = re.sub(r" (ID|ref|code|key|no)$", "", self._namer.words(column.name))
        siblings = sum(other.child is link.child and other.parent is link.parent for other in self._sample.links)
        has_own_role = siblings > 1 or (role.endswith(("rep", "manager", "owner")) and " " in column.name + role)
        other = replace(parent.subject, noun=role) if has_own_role else parent.subject
        return JoinStep(self._name(column.sql_name), other, self._name(target.sql_name)), found[0][0] == child.count


def _through(step: JoinStep, far: Field) -> Field:
    noun = step.other.noun
    words = far.words if far.path or far.words.startswith(noun) else f"{noun} {far.words}"
    return replace(far, path=(step, *far.path), words=words, adds_up=False)


def _inherit(child: Entity, step: JoinStep, parent: Entity, depth: int, is_same_thing: bool) -> None:
    """What a row has through its parent. Only what is `depth` steps from the parent, so that paths stay short."""
    taken = {
        item.words
        for item in (*child.details, *child.categories, *child.dates, *child.measures)
        if isinstance(item, Field)
    }

    def near(found: list[Any]) -> list[Field]:
        fields = [item for item in found if isinstance(item, Field) and len(item.path) == depth]
        return [item for item in fields if _through(step, item).words not in taken]

    child.details += [_through(step, item) for item in near(parent.details)[:4]]
    child.categories |= {_through(step, item): parent.categories[item] for item in near(list(parent.categories))[:5]}
    if depth == 0 and child.measures and not child.dates:
        child.dates += [
            _through(step, item) for item in near(parent.dates)[:1] if not re.search("birth|hire", item.words)
        ]
    if depth == 0 and is_same_thing:  # a table of further details
        child.measures += [_through(step, item) for item in near(parent.measures)[:3]]


async def profile(database: Database, sampler: Sampler, sample: Sample) -> list[Entity]:
    profiler = _Profiler(database, sampler, sample)
    entities = {sampled: await profiler.own(sampled) for sampled in sample.tables.values() if sampled.rows}
    upward = []
    for link in sample.links:
        child, parent = entities.get(link.child), entities.get(link.parent)
        if not (child and parent) or child is parent or not (found := await profiler.step(link, child, parent)):
            continue
        step, is_total = found
        upward += [(child, step, parent, link.child.is_unique(link.columns))] if is_total else []
        named = parent.identity
        if (
            is_total
            and named in parent.details
            and named
            and parent.count <= min(_MOST_NAMED_PARENTS, child.count // 2)
        ):
            stored = [column.sql_name.strip('"') for column in link.parent.columns]
            names = link.parent.domains[stored.index(named.column.strip('"'))].seen
            child.categories[_through(step, named)] = sorted(str(name) for name in names if _is_plain([name]))
        is_only_link = step.other == parent.subject
        if (
            is_only_link
            and not link.child.is_unique(link.columns)
            and parent.count * child.count <= _MOST_PAIRS_IN_A_ROLLUP
        ):
            down = JoinStep(step.target, child.subject, step.column)
            parent.children.append(down)
            summed = [item for item in child.measures if isinstance(item, Field) and item.adds_up and not item.keys]
            parent.measures.append(Rollup(down))
            parent.sparse += [Rollup(down, item) for item in summed[:2]]
    for depth in (0, 1):
        for child, step, parent, is_same_thing in upward:
            _inherit(child, step, parent, depth, is_same_thing)
    return [entity for entity in entities.values() if entity.count >= FEWEST_ROWS]
