"""A design as a task in the benchmark's format, with the knowledge that it needs."""

import hashlib
from dataclasses import dataclass

from bird_interact.core.dialect import Dialect
from bird_interact.forge import expressions as e
from bird_interact.forge import plans as p
from bird_interact.forge.definitions import Json, as_stored, entry
from bird_interact.forge.designs import Design, PhaseDesign
from bird_interact.forge.sql_writing import snippet, statements

FORMAT_VERSION = 1
_PARTS: dict[str, type] = {
    "rollup": e.Rollup, "window": e.Window, "case": e.Cases, "maths": e.Function, "missing_values": e.Filled,
    "own_term": e.OwnSql,
}  # fmt: skip


@dataclass(frozen=True)
class Candidate:
    row: Json
    hidden: tuple[Json, ...]  # the entries that are this task's alone

    @property
    def solutions(self) -> list[bytes]:
        """A mark for each phase's."""
        return [
            _mark(f"{self.row['selected_database']} {phase['sol_sql']}") for phase in (self.row, self.row["follow_up"])
        ]

    @property
    def secrets(self) -> set[bytes]:
        """Marks of what no other task may have: its first solution, and its hidden definitions."""
        return {self.solutions[0], *(_mark(entry["definition"]) for entry in self.hidden)}


def _mark(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()


def _subject(plan: p.Plan) -> e.Subject:
    return e.Subject("", "", "") if isinstance(plan, p.Saved) else plan.subject


def _parts(design: Design) -> list[str]:
    plan = design.first.plan
    computed = plan, *(idiom.form.body for idiom in e.found_in(plan, e.Idiom))
    columns, figures = e.found_in(plan, e.Column), e.found_in(plan, e.Figure)
    has = {name: bool(e.found_in(computed, kind)) for name, kind in _PARTS.items()} | {
        "join": any(column.path for column in columns),
        "outer_join": any(rollup.is_outer for rollup in e.found_in(plan, e.Rollup)),
        "json": any(column.keys for column in columns),
        "number_in_text": any(column.marks for column in columns),
        "conditional_aggregate": any(figure.condition for figure in figures),
        "statistic": any(figure.function in ("deviation", "median") for figure in figures),
        f"terms_{e.depth(plan)}_deep": e.depth(plan) > 0,
    }
    return sorted(name for name, is_there in has.items() if is_there)


def _ambiguity(doubt: e.Doubt, phase: PhaseDesign, dialect: Dialect) -> Json:
    is_saved = isinstance(phase.plan, p.Saved)
    return {
        "term": doubt.term,
        "sql_snippet": doubt.clause if is_saved else snippet(doubt, _subject(phase.plan), dialect),
        "is_mask": False,
        "type": f"{doubt.kind}_ambiguity",
        "answer": phase.answers[doubt],
    }


def _phase(phase: PhaseDesign, dialect: Dialect, ids: dict[str, str]) -> Json:
    plan = phase.plan
    listed = {doubt: _ambiguity(doubt, phase, dialect) for doubt in phase.answers if doubt.kind != "knowledge"}
    columns = {"term": "columns", "sql_snippet": "", "is_mask": False, "type": "column_list", "answer": phase.columns}
    is_ordered = plan.is_ordered if isinstance(plan, p.Saved) else isinstance(plan, p.Query) and bool(plan.order)
    used = dict.fromkeys(term.id or ids[term.title] for term in e.found_in(plan, e.Term))
    return {
        "sol_sql": statements(plan, dialect),
        "external_knowledge": list(map(as_stored, used)),
        "test_cases": [],
        "category": "Query" if isinstance(plan, p.Query | p.Saved) else "Management",
        "conditions": {"decimal": -1, "distinct": False, "order": is_ordered},
        "kind": phase.kind,
        "user_query_ambiguity": {
            "critical_ambiguity": [item for doubt, item in listed.items() if doubt.is_critical],
            "non_critical_ambiguity": [item for doubt, item in listed.items() if not doubt.is_critical]
            + ([columns] if phase.columns else []),
        },
    }


def candidate(design: Design, name: str, database: str, split: str, dialect: Dialect, first_id: int) -> Candidate:
    """Entries that are the task's alone are numbered from `first_id`."""
    first = design.first
    secrets = [doubt for doubt in first.answers if doubt.kind == "knowledge"]
    ids = {doubt.term: doubt.meant.id or str(first_id + at) for at, doubt in enumerate(secrets)}
    own = [doubt.meant for doubt in secrets if not doubt.meant.id]
    row = {
        "instance_id": name,
        "selected_database": database,
        "amb_user_query": first.request,
        "query": design.clear_request,
        "preprocess_sql": [],
        "clean_up_sqls": [],
        "difficulty_tier": design.level.tier,
        "level": design.level.number,
        "parts": _parts(design),
        **_phase(first, dialect, ids),
        "knowledge_ambiguity": [
            _ambiguity(doubt, first, dialect) | {"deleted_knowledge": as_stored(ids[doubt.term])} for doubt in secrets
        ],
        "follow_up": {"query": design.follow_up.request, **_phase(design.follow_up, dialect, ids)},
        "split": split,
        "format_version": FORMAT_VERSION,
    }
    return Candidate(row, tuple(entry(term, _subject(first.plan), ids[term.title]) | {"hidden": True} for term in own))
