"""The page as one file, live or with a whole run inside it."""

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from bird_interact.agents.registry import KNOW_SOLUTIONS
from bird_interact.core.settings import is_import_path
from bird_interact.reports.viewer import data
from bird_interact.runs.store import Manifest, read_manifest, read_records

_WORTH_SHARING = 200  # characters; the same schema stands in every episode


def about(folder: Path, manifest: Manifest) -> data.Json:
    settings = manifest.settings
    name = str(settings.get("agent"))
    kind = name.rpartition(":")[2] if is_import_path(name) else name.partition(":")[0]
    agent = (settings.get("agent_model") or {}).get("name") or kind
    facts = {"agent": agent, "mode": settings.get("mode"), "grader": settings.get("grader"), "user": manifest.user}
    return {"name": folder.resolve().name, "planned": manifest.episodes, "facts": facts}


def _embedded(name: str, value: Any) -> str:
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")  # so that no text can close the element
    return f'<script type="application/json" id="{name}">{text}</script>'


def _frame() -> tuple[str, str]:
    assets = {name: (files(__package__) / f"page.{name}").read_text("utf-8") for name in ("html", "css", "js")}
    hashes = {
        f"{name}_hash": base64.b64encode(hashlib.sha256(assets[name].encode()).digest()).decode()
        for name in ("css", "js")
    }
    before, _, after = Template(assets["html"]).substitute(assets | hashes).partition("<!-- data -->")
    return before, after


def live_page() -> str:
    return "".join(_frame())


def exported_page(folder: Path, solutions: bool) -> Iterator[str]:
    manifest = read_manifest(folder)
    tasks, rows = data.recorded_tasks(manifest), []
    texts: dict[str, int] = {}

    def shared(value: Any) -> Any:
        if isinstance(value, str) and len(value) > _WORTH_SHARING:
            return {"$text": texts.setdefault(value, len(texts))}
        if isinstance(value, dict):  # an agent's arguments must not pass for a reference
            return {"$text " if key == "$text" else key: shared(item) for key, item in value.items()}
        return list(map(shared, value)) if isinstance(value, list) else value

    before, after = _frame()
    yield before
    for number, record in enumerate(read_records(folder)):
        task = tasks.get(record.task_id)
        if not solutions:
            record, task = data.without_solutions(record, task, manifest.settings.get("agent") in KNOW_SOLUTIONS), None
        rows.append(shared(data.row(record)))
        yield _embedded(f"episode-{number}", shared(data.detail(record, task)))
    yield _embedded("texts", list(texts))
    yield _embedded("index", {"about": about(folder, manifest), "rows": rows})
    yield after
