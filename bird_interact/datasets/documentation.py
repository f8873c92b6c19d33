"""The three files that document a database: its schema, its columns' meanings and its knowledge base."""

from pathlib import Path

from bird_interact.core.database import Documentation, Knowledge
from bird_interact.core.errors import InputError
from bird_interact.datasets.files import read_objects, read_text, validated


def documentation_files(root: Path, name: str) -> list[Path]:
    return [root / name / f"{name}_{suffix}" for suffix in ("schema.txt", "column_meaning_base.json", "kb.jsonl")]


def read_documentation(root: Path, name: str) -> Documentation:
    schema, meanings, knowledge = documentation_files(root, name)
    by_key: dict[str, object] = {}
    for place, entries in read_objects(meanings) if meanings.exists() else ():
        if entries and not any("|" in key for key in entries):
            raise InputError(f"{place}: the keys must have the form database|table|column")
        by_key |= {key.strip().lower(): meaning for key, meaning in entries.items()}
    rows = read_objects(knowledge) if knowledge.exists() else ()
    return Documentation(
        read_text(schema) if schema.exists() else "",
        by_key,
        tuple(validated(Knowledge, row, place) for place, row in rows),
    )
