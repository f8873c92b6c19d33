"""What is known about a database: where its data lies, and its documentation."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bird_interact.core.dialect import Dialect
from bird_interact.core.dump import Reference
from bird_interact.core.schema import Catalog
from bird_interact.core.task import Id, Lenient, Task


@dataclass(frozen=True)
class DataSource:
    """One edition of a database. Without files, it is `<name>_template` on the user's server."""

    name: str
    dialect: Dialect
    files: tuple[Path, ...]
    digest: str
    included: tuple[tuple[Reference, Path], ...] = ()  # the files that its scripts name

    @property
    def engine(self) -> str:
        return self.dialect.name


@dataclass(frozen=True)
class State:
    """A database state, as the SQL that leads to it from the template."""

    history: tuple[str, ...]
    shaped_by_agent: bool = False  # then the last step is the answer that was accepted

    def after(self, *sql: str, by_agent: bool) -> "State":
        return State(self.history + sql, self.shaped_by_agent or by_agent)


@dataclass(frozen=True)
class LiveFacts:
    """What the engine found once the data was loaded."""

    schema: str
    version: str
    volatile_names: frozenset[str]  # views and functions whose value depends on the clock or on chance
    warnings: tuple[str, ...] = ()
    catalog: Catalog = field(default_factory=Catalog)  # `schema` is its text


class Knowledge(Lenient):
    id: Id
    knowledge: str
    description: str = ""
    definition: str = ""
    hidden: bool = False  # from every task, so that one task's secret cannot be read in another

    def shown(self) -> dict[str, Any]:
        return self.model_dump(exclude={"hidden"}) | {"id": int(self.id) if self.id.isdecimal() else self.id}


@dataclass(frozen=True)
class Documentation:
    schema: str = ""
    meanings: dict[str, Any] = field(default_factory=dict)  # keyed `db|table|column`, in lower case
    knowledge: tuple[Knowledge, ...] = ()

    @cached_property
    def meanings_text(self) -> str:
        return json.dumps(self.meanings, indent=2, ensure_ascii=False)

    @cached_property
    def _by_column(self) -> dict[tuple[str, ...], Any]:
        # The first part of a key is not always the database's name, so it is not matched.
        return {tuple(part.strip() for part in key.split("|")[-2:]): text for key, text in self.meanings.items()}

    def meaning(self, table: str, column: str) -> str | None:
        found = self._by_column.get(tuple(name.strip().strip('"').lower() for name in (table, column)))
        return found if found is None or isinstance(found, str) else json.dumps(found, ensure_ascii=False)

    def hidden_knowledge(self, task: Task) -> tuple[Knowledge, ...]:
        ids = {entry_id for ambiguity in task.knowledge_ambiguity for entry_id in ambiguity.deleted_knowledge}
        return tuple(entry for entry in self.knowledge if entry.id in ids)

    def visible_knowledge(self, task: Task) -> tuple[Knowledge, ...]:
        # Matched by content, so that a hidden entry repeated under another id stays hidden.
        hidden = {(entry.knowledge, entry.definition) for entry in self.hidden_knowledge(task)}
        shown = (entry for entry in self.knowledge if not entry.hidden)
        return tuple(entry for entry in shown if (entry.knowledge, entry.definition) not in hidden)


@dataclass(frozen=True)
class Database:
    source: DataSource
    docs: Documentation
    facts: LiveFacts

    @property
    def schema(self) -> str:
        return self.docs.schema or self.facts.schema

    @property
    def dialect(self) -> Dialect:
        return self.source.dialect
