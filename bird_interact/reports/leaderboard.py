"""A run as a submission to the benchmark's leaderboard. It holds only what the agent saw and said."""

import json
import math
import shlex
from collections.abc import Iterator
from pathlib import Path

from bird_interact.agents.registry import KNOW_SOLUTIONS
from bird_interact.core.actions import TOOLS
from bird_interact.core.errors import InputError
from bird_interact.core.record import Record, ToolCallRecord
from bird_interact.reports.metrics import Json
from bird_interact.reports.viewer.thoughts import thoughts_by_place
from bird_interact.runs.store import Manifest, read_folder, read_manifest

_CHARACTERS_A_TOKEN = 4
_AGAIN = "run again with --config configs/published.yaml"
# Those settings of configs/published.yaml that can move a score of mode a.
_PUBLISHED = {
    "patience": 3, "max_turns": 60, "time_zone": "Asia/Hong_Kong", "preprocess": False,
    "interaction_timeout_seconds": 1800, "max_tokens": 4096,
}  # fmt: skip


def submission(folder: Path, repeat: int = 0) -> tuple[Iterator[Json], list[str]]:
    """The rows, and warnings of what an entrant should disclose. Refuses a run that cannot be compared."""
    manifest = read_manifest(folder)
    records = [record for record in read_folder(folder) if record.repeat == repeat]
    if refusals := [*_setting_refusals(manifest)] or [*_episode_refusals(records, folder, manifest, repeat)]:
        raise InputError(f"{folder} cannot go on the leaderboard: " + ". Also, ".join(refusals))
    order = {task_id: place for place, task_id in enumerate(manifest.task_ids)}
    records.sort(key=lambda record: order.get(record.task_id, 0))
    return (_row(record, manifest) for record in records), list(_warnings(manifest, repeat))


def _setting_refusals(manifest: Manifest) -> Iterator[str]:
    settings = manifest.settings
    if settings["mode"] != "a":
        yield f"it is of mode {settings['mode']}, and the file's format is that of mode a; run again with --mode a"
    if manifest.grader != "official":
        yield f"its grader was {manifest.grader}, whose verdicts the agent acted on; {_AGAIN}, or --grader official"
    if not settings.get("user_model"):
        yield f"its user was {manifest.user}, and no model; run again with --user-model and --user-prompts"
    if settings.get("clarified"):
        yield "its agent was told what is hidden; run again without --clarified"


def _episode_refusals(records: list[Record], folder: Path, manifest: Manifest, repeat: int) -> Iterator[str]:
    scored = {record.task_id for record in records if record.reward is not None}
    broken = {record.task_id for record in records if record.failure and record.failure.is_final}
    diverged = {record.task_id for record in records if record.note}
    missing = [task_id for task_id in manifest.task_ids if task_id not in scored | broken]
    if repeat and len(missing) == len(manifest.task_ids):
        yield f"it has no episode of repeat {repeat}; repeats count from 0"
    elif missing:
        yield f"{_some(missing)} no reward; play them with: bird-interact resume {shlex.quote(str(folder))}"
    if broken:
        yield f"{_some(sorted(broken))} no reward, being masked as broken; run again without --mask-broken-tasks"
    if diverged:
        yield f"{_some(sorted(diverged))} verdicts that the agent never saw, as it was regraded; {_AGAIN}"


def _some(task_ids: list[str]) -> str:
    return f"task {task_ids[0]} has" if len(task_ids) == 1 else f"{task_ids[0]} and {len(task_ids) - 1} more tasks have"


def _warnings(manifest: Manifest, repeat: int) -> Iterator[str]:
    settings = manifest.settings
    if not settings.get("user_prompts"):
        yield "the user had our prompts; published scores compare only with a run that has --user-prompts"
    used = _PUBLISHED | settings | (settings.get("agent_model") or {})
    if differing := [name for name, value in _PUBLISHED.items() if used[name] != value]:
        yield f"the run differs from configs/published.yaml in {', '.join(differing)}"
    if any(settings.get(name) for name in ("only", "task_list", "limit", "split")):
        yield "the run played a selection of its task file, and a submission needs every task"
    if manifest.agent in KNOW_SOLUTIONS:
        yield f"the {manifest.agent} submits the solutions themselves; keep this file private"
    if manifest.episodes > len(manifest.task_ids):
        yield f"a submission has one episode for each task, so this is repeat {repeat}; --repeat chooses another"


def _row(record: Record, manifest: Manifest) -> Json:
    last = [[submission.sql for submission in phase.submissions[-1:]] for phase in record.phases]
    return {
        "instance_id": record.task_id,
        "subtask_1_predicted_sql": last[0] if last else [],
        "subtask_2_predicted_sql": last[1] if len(last) > 1 else [],
        "prompt_flow": list(_steps(record, manifest)),
    }


def _steps(record: Record, manifest: Manifest) -> Iterator[Json]:
    """A step's prompt is what the agent was shown since the step before."""
    names = {"model": manifest.model or manifest.agent, "user_simulator": manifest.settings["user_model"]["name"]}
    prompt, left, thoughts = record.turns[0].content, record.budget or 0, thoughts_by_place(record)
    for number, call in enumerate(record.tool_calls):
        arguments, left = _arguments(call), left - call.coins
        action = f"{call.name}({arguments})"
        yield names | {
            "prompt": prompt,
            "response": "\n\n".join([*(thought.text for thought in thoughts.get(("call", number), ())), action]),
            "action": action,
            "remaining_budget": max(0.0, left),
            "action_input_tokens": _estimated_tokens(arguments),
            "action_output_tokens": _estimated_tokens(call.output),
            "action_cost": call.coins,
        }
        prompt = call.output


def _arguments(call: ToolCallRecord) -> str:
    """In the tool's order, each as a JSON string. A call that was refused shows what it held."""
    fields = list(TOOLS[call.name].arguments.model_fields) if call.name in TOOLS else []
    if isinstance(call.arguments, dict) and call.arguments.keys() >= set(fields) and call.name in TOOLS:
        return ", ".join(json.dumps(call.arguments[name], ensure_ascii=False) for name in fields)
    return json.dumps(call.arguments, ensure_ascii=False) if call.arguments else ""


def _estimated_tokens(text: str) -> int:
    return math.ceil(len(text) / _CHARACTERS_A_TOKEN)
