"""What a run was run on, and what has changed since."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bird_interact import plugins
from bird_interact.agents.registry import script_path
from bird_interact.core.database import DataSource
from bird_interact.core.errors import InputError
from bird_interact.core.settings import PATH_SETTINGS, is_import_path
from bird_interact.core.task import OUR_FIELDS, Task
from bird_interact.datasets.documentation import documentation_files
from bird_interact.datasets.files import digest, validated
from bird_interact.datasets.user_prompts import read_user_prompts
from bird_interact.prompts import Prompts
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.store import Manifest, played_databases, read_manifest
from bird_interact.runs.upgrades import DIALOGUE_HASH, UNORDERED_HASH, prompt_hashes, upgraded_hashes
from bird_interact.version import __version__

# These say where and how fast a run goes, and cannot change a reward. Files are compared by their content.
_FREE_SETTINGS = frozenset(PATH_SETTINGS) | frozenset(
    """concurrency workers executor ray_address ray_workers max_tokens_spent provider docker sandbox_retries base_url
    api_key_env timeout_seconds retries rate_limit_seconds parallel_statements trust_test_cases""".split()  # noqa: SIM905
)
_MAY_BE_CODE = ("agent", "grader", "user")
_NAMED = 5


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _task_hashes(task: Task) -> Iterator[tuple[str, str]]:
    # Apart, as earlier releases did not tell `order: false` from none, and so hashed neither.
    if unordered := [number for number, phase in enumerate(task.phases, 1) if phase.conditions.order is False]:
        yield f"{UNORDERED_HASH}{task.instance_id}", _hash(unordered)
    task = task.with_order(lambda order: order or None).model_copy(update={"high_level": None})
    # Without defaults, so that a field added in a later release leaves the hash as it was.
    plain = task.model_dump(mode="json", exclude_defaults=True, exclude=OUR_FIELDS)
    yield f"task:{task.instance_id}", _hash(plain)
    # Apart, as a file may have held these while earlier releases ignored them. A split only selects.
    if (whole := task.model_dump(mode="json", exclude_defaults=True, exclude={"split"})) != plain:
        yield f"{DIALOGUE_HASH}{task.instance_id}", _hash(whole)


def task_hash(task: Task) -> str:
    """Of its wording, solutions and test cases."""
    return dict(_task_hashes(task))[f"task:{task.instance_id}"]


def corrected_tasks(old: Manifest, hashes: dict[str, str]) -> list[str]:
    changed = [name for name in old.task_ids if hashes.get(f"task:{name}") != old.hashes[f"task:{name}"]]
    return sorted({*old.corrected_tasks, *changed})


def data_hashes(settings: RunSettings, tasks: list[Task], sources: list[DataSource]) -> dict[str, str]:
    hashes = dict(pair for task in tasks for pair in _task_hashes(task))
    for source in sources:
        hashes[f"database:{source.name}"] = source.digest
        hashes[f"documentation:{source.name}"] = digest(
            filter(Path.exists, documentation_files(settings.database_folder, source.name))
        )
    return hashes


def _binding(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if name in _FREE_SETTINGS:
            continue
        if isinstance(value, dict) and name != "extra_body":
            yield from _binding(value, f"{prefix}{name}.")
        elif name in _MAY_BE_CODE and isinstance(value, str) and is_import_path(value):
            yield name, value.rpartition(":")[2]  # its file is compared by content
        elif name == "agent":  # so is a script, and an agent's address may move
            yield name, value.partition(":")[0]
        else:
            yield prefix + name, value


def behaviour_hashes(settings: RunSettings) -> dict[str, str]:
    """The prompts, and the user's own code."""
    hashes = prompt_hashes(Prompts(settings.prompts))
    if settings.user_prompts:
        hashes["user_prompts"] = _hash(read_user_prompts(settings.user_prompts))
    for name in _MAY_BE_CODE:
        path = getattr(settings, name) or ""
        if is_import_path(path) and (files := plugins.source_files(path)):
            hashes["agent" if name == "agent" else f"code:{name}"] = digest(files)
    return hashes


def stamp(settings: RunSettings) -> dict[str, Any]:
    """The fields of a manifest that say who wrote it, when, and under which settings."""
    recorded = settings.model_dump(mode="json")
    return {
        "package_version": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": recorded,
        "setting_hashes": setting_hashes(recorded),
        "files": {name: digest([path]) for name in ("tasks", "gold") if (path := getattr(settings, name))},
    }


def setting_hashes(settings: dict[str, Any]) -> dict[str, str]:
    """These show an edit of run.json, which would otherwise mix two kinds of episode in one run."""
    return {name: _hash(value)[:8] for name, value in _binding(settings)}


def make_manifest(
    settings: RunSettings, tasks: list[Task], sources: list[DataSource], episodes: int, user: str
) -> Manifest:
    hashes = data_hashes(settings, tasks, sources) | behaviour_hashes(settings)
    if script := script_path(settings.agent):
        hashes["script"] = digest([script])
    graders = {} if settings.grader else {task.instance_id: settings.grader_of(task) for task in tasks}
    return Manifest(**stamp(settings), episodes=episodes, user=user, hashes=hashes, engines={}, graders=graders)


def changed_data(old: dict[str, str], new: dict[str, str]) -> list[str]:
    def verb(name: str) -> str:
        return "is new" if name not in old else "is gone" if name not in new else "has changed"

    changes = [f"{name.replace(':', ' ', 1)} {verb(name)}" for name in old | new if old.get(name) != new.get(name)]
    if len(changes) > _NAMED:
        return [*changes[:_NAMED], f"{len(changes) - _NAMED} more have changed"]
    return changes


def changed_settings(old: dict[str, Any], new: dict[str, Any], ignoring: Sequence[str] = ()) -> list[str]:
    before, after = dict(_binding(old)), dict(_binding(new))
    # A section that is set on one side only is one change, and a setting that an older release lacked is none.
    for section in ("agent_model", "user_model"):
        if (section in before) != (section in after):
            before[section], after[section] = ((side.get(section) or {}).get("name") for side in (old, new))
    return [
        f"{name} is {json.dumps(after[name])}, not {json.dumps(value)}"
        for name, value in before.items()
        if after.get(name, value) != value and name.partition(".")[0] not in ignoring
    ]


def _refusals_to_resume(old: Manifest, new: Manifest) -> list[str]:
    as_stored = setting_hashes(old.settings)
    edited = [
        f"{name} was edited in run.json" for name, was in old.setting_hashes.items() if as_stored.get(name) != was
    ]
    # A setting that the run's release lacked had its default.
    completed = validated(RunSettings, old.settings, "run.json").model_dump(mode="json")
    graders = dict.fromkeys(old.graders, new.grader) | new.graders
    regraded = [f"task {name} had the {was} grader" for name, was in old.graders.items() if graders[name] != was]
    hashes = upgraded_hashes(old.settings, old.hashes, new.hashes)
    changes = changed_settings(completed, new.settings) + changed_data(hashes, new.hashes)
    return edited + changes + regraded[:1]


def resumed_manifest(folder: Path, new: Manifest) -> Manifest:
    """A database on which nothing has been played may be mended, as its fault may be what stopped the run."""
    old = read_manifest(folder)
    databases = [name for name in new.hashes if name.startswith("database:")]
    if changed := [name for name in databases if old.hashes.get(name) != new.hashes[name]]:
        played = played_databases(folder)
        old.hashes |= {name: new.hashes[name] for name in changed if name.removeprefix("database:") not in played}
    if refusals := _refusals_to_resume(old, new):
        raise InputError(
            f"cannot resume {folder}: {'; '.join(refusals)}. Undo that, or start a new run. (A database also "
            "counts as changed if this release loads files that the run's release passed over.)"
        )
    return old
