"""Fields of a task file that look like ours misspelt. Unknown fields are ignored, so the slip is silent."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from bird_interact.core.task import Ambiguity, Conditions, Phase, QueryAmbiguities, Task

_INNER: dict[str, type[BaseModel]] = {
    "follow_up": Phase,
    "conditions": Conditions,
    "user_query_ambiguity": QueryAmbiguities,
    "critical_ambiguity": Ambiguity,
    "non_critical_ambiguity": Ambiguity,
    "knowledge_ambiguity": Ambiguity,
}
_LIKENESS = 0.8


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def misspelt_fields(row: Any, model: type[BaseModel] = Task, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each ignored field that is close to one which the row leaves empty, and that one."""
    if isinstance(row, list):
        for item in row:
            yield from misspelt_fields(item, model, prefix)
    elif isinstance(row, dict):
        unused = {_letters(name): name for name in model.model_fields if row.get(name) in (None, "", [], {})}
        for name, value in row.items():
            if name not in model.model_fields:
                for close in difflib.get_close_matches(_letters(name), unused, n=1, cutoff=_LIKENESS):
                    yield prefix + name, prefix + unused[close]
            elif name in _INNER:
                yield from misspelt_fields(value, _INNER[name], f"{prefix}{name}.")
