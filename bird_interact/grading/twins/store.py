"""Twins in the cache folder, by the content that they were made from. A file that cannot be read is made anew."""

import base64
import contextlib
import hashlib
import json
import os
import uuid
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bird_interact.core.errors import SetupError
from bird_interact.grading.twins.choosing import Chosen
from bird_interact.grading.twins.drafts import Draft, Row
from bird_interact.grading.twins.faults import Fault
from bird_interact.processes.paths import twins_folder

_PARSER = version("sqlglot")  # it shapes the mutants
_FORMAT_VERSION = 15  # raise it when twins are drafted or chosen differently, so that cached ones are not reused


def _file(key: object) -> Path:
    name = hashlib.sha256(ascii((_FORMAT_VERSION, _PARSER, key)).encode()).hexdigest()
    return twins_folder() / f"{name}.json"


def _as_json(draft: Draft) -> dict[str, Any]:
    numbers = {row: number for number, row in enumerate(draft.rows)}
    rows = [
        (row.table, row.cells, row.is_kept, row.is_pinned, [numbers[other] for other in row.needs])
        for row in draft.rows
    ]
    return {
        "rows": rows,
        "columns": {name: draft.columns[name] for name in draft.by_table()},
        "marks": (draft.is_extreme, draft.is_idle, draft.spares),
    }


def _from_json(stored: dict[str, Any]) -> Draft:
    rows = [
        Row(table, tuple(base64.b64decode(c[0]) if isinstance(c, list) else c for c in cells), is_kept, [], is_pinned)
        for table, cells, is_kept, is_pinned, _ in stored["rows"]
    ]
    for row, (*_, needs) in zip(rows, stored["rows"], strict=True):
        row.needs = [rows[number] for number in needs]
    is_extreme, is_idle, spares = stored["marks"]
    return Draft(
        tuple(rows),
        {name: tuple(names) for name, names in stored["columns"].items()},
        is_extreme,
        is_idle,
        tuple(spares),
    )


def load(key: object, today: str | None) -> Chosen | None:
    try:
        stored = json.loads(_file(key).read_bytes())
        chosen = Chosen(list(map(_from_json, stored["twins"])), *stored["marks"])
        return replace(chosen, faults=[Fault(*each) for each in stored["faults"]]) if stored["day"] == today else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SetupError):
        return None


def save(key: object, today: str | None, chosen: Chosen) -> None:
    """Twins of a solution that reads the clock are for `today`, and replace those of an earlier day."""
    twins, marks = (
        list(map(_as_json, chosen.drafts)),
        (chosen.is_varied, chosen.keeps_children, chosen.shows_added_rows, chosen.is_filled, chosen.unmet_rule),
    )
    stored = {"format_version": _FORMAT_VERSION, "day": today, "marks": marks, "faults": chosen.faults, "twins": twins}
    with contextlib.suppress(OSError, SetupError):  # it only saves time
        file = _file(key)
        file.parent.mkdir(exist_ok=True, mode=0o700)
        unfinished = file.with_suffix(f".{uuid.uuid4().hex}.draft")
        unfinished.write_text(json.dumps(stored, default=lambda raw: [base64.b64encode(raw).decode()]))
        os.replace(unfinished, file)
