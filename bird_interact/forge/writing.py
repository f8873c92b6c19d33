"""A design as a task in the benchmark's format, with the knowledge that it hides."""

from dataclasses import dataclass
from typing import Any

from bird_interact.core.database import Knowledge
from bird_interact.core.dialect import Dialect
from bird_interact.forge import plans as p
from bird_interact.forge import wording
from bird_interact.forge.choices import Stock
from bird_interact.forge.planner import Design
from bird_interact.forge.sql_writing import snippet, statements

Json = dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    row: Json
    hidden: tuple[Knowledge, ...]


def glossary_entries(stock: Stock, first_id: int) -> list[Knowledge]:
    terms = [(subject, term) for subject, found in stock.terms.items() for term in found]
    return [_entry(first_id + at, term.name, term.meaning, subject) for at, (subject, term) in enumerate(terms)]


def _entry(number: int, name: str, meaning: object, subject: p.Subject, hidden: bool = False) -> Knowledge:
    definition = wording.definition(meaning, subject)
    description = (
        f"Our name for certain {subject.plural}." if definition.startswith("One") else f"How we rate {subject.plural}."
    )
    return Knowledge(id=str(number), knowledge=name, description=description, definition=definition, hidden=hidden)


def _subject_at(plan: p.Plan, point: p.Vague[Any]) -> p.Subject:
    holders = [part for part in p.parts(plan) if isinstance(part, p.Has) and point in p.vague_points(part)]
    return holders[0].children.other if holders else wording.subject_of(plan)


def _ambiguity(plan: p.Plan, point: p.Vague[Any], dialect: Dialect) -> Json:
    subject = _subject_at(plan, point)
    return {
        "term": point.term,
        "sql_snippet": snippet(point, subject, dialect),
        "is_mask": False,
        "type": f"{point.kind}_ambiguity",
        "answer": wording.answer(point, subject),
    }


def _phase(plan: p.Plan, points: list[p.Vague[Any]], dialect: Dialect, known: dict[str, int]) -> Json:
    outputs, voice = wording.outputs_of(plan), wording.Voice(wording.subject_of(plan), is_vague=True)
    columns = {"term": "columns", "sql_snippet": "", "is_mask": False, "type": "column_list"}
    return {
        "sol_sql": statements(plan, dialect),
        "external_knowledge": [known[name] for name in dict.fromkeys(p.term_names(plan)) if name in known],
        "test_cases": [],
        "category": "Query" if isinstance(plan, p.Query) else "Management",
        "conditions": {"decimal": -1, "distinct": False, "order": bool(getattr(plan, "order", None))},
        "user_query_ambiguity": {
            "critical_ambiguity": [_ambiguity(plan, point, dialect) for point in points if point.kind != "knowledge"],
            "non_critical_ambiguity": [
                columns | {"answer": f"I want {voice.columns(outputs)}{', in that order' if outputs[1:] else ''}."}
            ]
            if outputs
            else [],
        },
    }


def candidate(
    design: Design, database: str, dialect: Dialect, glossary: list[Knowledge], first_id: int, seed: int
) -> Candidate:
    """Hidden entries are numbered from `first_id`."""
    plan, points = design.plan, p.vague_points(design.plan)
    secrets = [point for point in points if point.kind == "knowledge"]
    hidden = [
        _entry(first_id + at, point.term, point.meant, _subject_at(plan, point), True)
        for at, point in enumerate(secrets)
    ]
    known = {entry.knowledge: int(entry.id) for entry in (*glossary, *hidden)}  # the benchmark's ids are numbers
    later = [point for point in p.vague_points(design.follow_up.plan) if point not in points]
    row = {
        "instance_id": f"{database}_{seed}",
        "selected_database": database,
        "amb_user_query": wording.request(plan, True, seed),
        "query": wording.request(plan, False, seed),
        "preprocess_sql": [],
        "clean_up_sqls": [],
        "difficulty_tier": design.tier,
        "kind": design.kind,
        **_phase(plan, points, dialect, known),
        "knowledge_ambiguity": [
            _ambiguity(plan, point, dialect) | {"deleted_knowledge": known[point.term]} for point in secrets
        ],
        "follow_up": {"query": design.follow_up.request, **_phase(design.follow_up.plan, later, dialect, known)},
    }
    return Candidate(row, tuple(hidden))
