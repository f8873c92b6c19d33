"""Grading a run's recorded submissions again, without a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bird_interact.core.actions import Action, Message, ToolCall
from bird_interact.core.errors import InputError
from bird_interact.core.ports import Question
from bird_interact.core.record import Exchange, Record
from bird_interact.core.replies import sql_block
from bird_interact.core.settings import FaultSettings
from bird_interact.core.task import Task
from bird_interact.datasets.tasks import load_tasks
from bird_interact.environment import Environment
from bird_interact.prompts.texts import REFUSAL
from bird_interact.runs.collect import for_each
from bird_interact.runs.manifest import changed_data, data_hashes, setting_hashes
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.preflight import load_databases
from bird_interact.runs.runner import Progress, write_metrics
from bird_interact.runs.store import RunWriter, read_manifest, read_records, refuse_used_folder
from bird_interact.version import __version__

_DIVERGED = (
    "Regraded. A changed verdict means that the conversation would have gone otherwise; "
    "the reward counts only the submissions that were recorded."
)


class _RecordedUser:
    def __init__(self, record: Record) -> None:
        self.name, self._exchanges = record.user, list(record.exchanges)

    async def answer(self, question: Question) -> Exchange:
        for index, exchange in enumerate(self._exchanges):
            if (exchange.phase, exchange.question) == (question.phase + 1, question.text):
                return self._exchanges.pop(index)
        # It was past the allowance then, and an earlier pass has made room for it.
        return Exchange(
            phase=question.phase + 1, question=question.text, stage1="", action="unanswerable()", reply=REFUSAL
        )


def _recorded_actions(record: Record) -> Iterator[tuple[int, Action]]:
    """Each action, with the index of the phase that it was meant for."""
    verdicts = [submission.passed for phase in record.phases for submission in phase.submissions]
    phase = 0
    steps: list[tuple[Action, bool]] = [
        (ToolCall(call.name, call.arguments), call.name == "submit" and call.coins > 0) for call in record.tool_calls
    ]
    said = [turn.content for turn in record.turns if turn.role == "assistant"]
    steps += [(Message(text), record.mode == "c" and sql_block(text) is not None) for text in said]
    for action, is_submission in steps:
        yield phase, action
        phase += bool(is_submission and verdicts and verdicts.pop(0))


@dataclass(frozen=True)
class Change:
    task_id: str
    repeat: int
    phase: int
    attempt: int
    passed: bool
    reason: str
    old_reward: float | None
    new_reward: float | None
    conversation_would_differ: bool


async def _regrade(environment: Environment, task: Task, old: Record) -> tuple[Record, list[Change]]:
    async with await environment.open(task, old.repeat, user=_RecordedUser(old)) as episode:
        for phase, action in _recorded_actions(old):
            if episode.done or phase > episode.phase:  # the rest answers a follow-up that would not have been asked
                break
            if phase == episode.phase:
                await episode.step(action)
        ended_by_the_rules = episode.done
        new = await episode.finish(old.agent)
    flips = [
        (number, attempt, now)
        for number, (before, after) in enumerate(zip(old.phases, new.phases, strict=False), 1)
        for attempt, (then, now) in enumerate(zip(before.submissions, after.submissions, strict=False), 1)
        if then.passed != now.passed
    ]
    if not flips and new.reward == old.reward:
        return old.model_copy(
            update=new.model_dump(include={"grader"}) | {"phases": new.phases, "solution_errors": new.solution_errors}
        ), []
    differs = not ended_by_the_rules or any(number < len(task.phases) for number, _, _ in flips)
    changes = [
        Change(old.task_id, old.repeat, number, attempt, now.passed, now.reason, old.reward, new.reward, differs)
        for number, attempt, now in flips
    ]
    return new.model_copy(update={"note": _DIVERGED if differs else None}), changes


async def regrade(
    folder: Path, settings: RunSettings, out: Path, progress: Progress
) -> tuple[dict[str, Any], list[Change]]:
    manifest = read_manifest(folder)
    refuse_used_folder(out)
    recorded = [record.task_id for record in read_records(folder)]
    if not recorded:
        raise InputError(f"{folder} holds no episodes yet")
    loaded = load_tasks(settings.tasks, settings.gold, manifest.task_ids or recorded)
    tasks = {task.instance_id: task for task in loaded}
    offline = settings.model_copy(update={"user_model": None, "faults": FaultSettings()})
    changes: list[Change] = []
    async with Environment(settings.database_folder, offline) as environment:
        databases = await load_databases(environment, loaded, progress.warn)
        hashes = manifest.hashes | data_hashes(settings, loaded, databases)
        for difference in changed_data(manifest.hashes, hashes):
            progress.warn(f"{difference} since the run, so verdicts may change for that reason too")
        with RunWriter(out) as writer:
            stored_settings = settings.model_dump(mode="json")
            update = {
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "package_version": __version__,
                "settings": stored_settings,
                "setting_hashes": setting_hashes(stored_settings),
                "hashes": hashes,
                "regraded_from": str(folder.absolute()),
            }
            writer.begin(manifest.model_copy(update=update))
            progress.begin("Regrading", len(recorded))

            async def one(record: Record) -> None:
                if record.outcome == "scored":  # the others were cut short, and stay without a reward
                    record, found = await _regrade(environment, tasks[record.task_id], record)
                    changes.extend(found)
                writer.append(record)
                progress.advance()

            try:
                await for_each(read_records(folder), one, settings.concurrency)
            finally:
                metrics = write_metrics(writer)
    return metrics, sorted(changes, key=lambda change: (change.task_id, change.repeat, change.phase))
