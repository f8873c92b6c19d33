"""The page as one file, empty for the server to fill, or with whole runs inside it."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from bird_interact.reports.comparison import differences
from bird_interact.reports.metrics import Json
from bird_interact.reports.viewer.following import FollowedRun
from bird_interact.reports.viewer.redaction import redacted
from bird_interact.reports.viewer.transcript import Card, shown_texts, transcript

_SCRIPTS = ("dom", "source", "address", "entries", "list", "charts", "curves", "episode", "panes", "main")


def differences_from_the_first(runs: Sequence[FollowedRun]) -> list[str]:
    first, *others = runs
    found = [(run.name, differences(first.manifest, run.manifest)) for run in others]
    return [f"{name} differs from {first.name}: {'; '.join(changes)}" for name, changes in found if changes]


def as_json(steps: list[Card], stored: Callable[[str], object] = str) -> list[Json]:
    """`stored` gives what stands in for a text."""
    return [
        {
            "kind": step.kind,
            "title": step.title,
            "coins": step.coins,
            "blocks": [[block.kind, stored(block.text), block.tone, block.fold] for block in step.blocks],
        }
        for step in steps
    ]


def _embedded(name: str, value: Any) -> str:
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")  # so that no text can close the element
    return f'<script type="application/json" id="{name}">{text}</script>'


def _frame() -> tuple[str, str]:
    def asset(name: str) -> str:
        return (files(__package__) / "assets" / name).read_text("utf-8")

    parts = {"css": asset("page.css"), "js": '"use strict";\n' + "\n".join(asset(f"{name}.js") for name in _SCRIPTS)}
    hashes = {
        f"{name}_hash": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for name, text in parts.items()
    }
    before, _, after = Template(asset("page.html")).substitute(parts | hashes).partition("<!-- data -->")
    return before, after


def live_page() -> str:
    return "".join(_frame())


def exported_page(runs: Sequence[FollowedRun], with_solutions: bool) -> Iterator[str]:
    texts: dict[str, int] = {}  # the same schema stands in every episode

    def stored(text: str) -> int:
        return texts.setdefault(text, len(texts))

    before, after = _frame()
    yield before
    for index, run in enumerate(runs):
        for record in run.read_on():
            steps = transcript(record, run.tasks.solutions(record) if with_solutions else ())
            if not with_solutions:
                steps = redacted(steps, run.is_clarified(record), bool(record.training))
            run.rows[-1]["texts"] = list(map(stored, sorted(shown_texts(record, steps))))
            yield _embedded(f"episode-{index}-{len(run.rows) - 1}", as_json(steps, stored))
    yield _embedded("texts", list(texts))
    news = [{"about": run.about(with_paths=False), "rows": run.rows} for run in runs]
    yield _embedded("index", {"runs": news, "warnings": differences_from_the_first(runs)})
    yield after
