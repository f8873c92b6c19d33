"""Grading a run's recorded submissions again, without a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bird_interact import plugins
from bird_interact.core.actions import Action, Message, ToolCall
from bird_interact.core.errors import InputError
from bird_interact.core.ports import Question
from bird_interact.core.record import Exchange, Record
from bird_interact.core.settings import FaultSettings, is_import_path
from bird_interact.core.task import Task
from bird_interact.datasets.files import digest
from bird_interact.datasets.tasks import load_tasks
from bird_interact.environment import Environment
from bird_interact.episodes.modes import MODES
from bird_interact.runs.collect import for_each
from bird_interact.runs.manifest import changed_data, corrected_tasks, data_hashes, stamp
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.preflight import load_databases
from bird_interact.runs.runner import Progress, Reporter, write_metrics
from bird_interact.runs.store import RunWriter, read_folder, read_manifest, refuse_used_folder
from bird_interact.runs.upgrades import prompt_hashes, upgraded_hashes

_DIVERGED = (
    "Regraded. A changed verdict means that the conversation would have gone otherwise; "
    "the reward counts only the submissions that were recorded."
)


class _RecordedUser:
    def __init__(self, record: Record, refusal: str) -> None:
        self.name, self._exchanges, self._refusal = record.user, list(record.exchanges), refusal

    async def answer(self, question: Question) -> Exchange:
        for index, exchange in enumerate(self._exchanges):
            if (exchange.phase, exchange.question) == (question.phase + 1, question.text):
                return self._exchanges.pop(index)
        # It was past the allowance then, and an earlier pass has made room for it.
        return Exchange(
            phase=question.phase + 1, question=question.text, stage1="", action="unanswerable()", reply=self._refusal
        )


def _recorded_actions(record: Record) -> Iterator[tuple[int, Action]]:
    """Each action, with the index of the phase that it was meant for."""
    verdicts = [submission.passed for phase in record.phases for submission in phase.submissions]
    # A call that cost nothing was refused, and so has no verdict.
    steps: list[tuple[Action, bool]] = [
        (ToolCall(call.name, call.arguments), call.coins > 0) for call in record.tool_calls
    ]
    steps += [(Message(turn.content), True) for turn in record.turns if turn.role == "assistant"]
    phase = 0
    for action, was_taken in steps:
        yield phase, action
        if was_taken and MODES[record.mode].is_submission(action) and verdicts and verdicts.pop(0):
            phase += 1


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
    user = _RecordedUser(old, environment.prompts.render("user/refusal"))
    async with await environment.open(task, old.repeat, user=user) as episode:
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
    folder: Path, settings: RunSettings, out: Path, progress: Progress, report: Reporter
) -> tuple[dict[str, Any], list[Change]]:
    manifest = read_manifest(folder)
    refuse_used_folder(out)
    recorded = [record.task_id for record in read_folder(folder)]
    if not recorded:
        raise InputError(f"{folder} holds no episodes yet")
    loaded = load_tasks(settings.tasks, settings.gold, manifest.task_ids or recorded)
    tasks = {task.instance_id: task for task in loaded}
    offline = settings.without_user_model().model_copy(update={"user": None, "faults": FaultSettings()})
    changes: list[Change] = []
    async with Environment(settings.database_folder, offline) as environment:
        databases = await load_databases(environment, loaded, progress.warn)
        sources = [database.source for database in databases]
        hashes = manifest.hashes | data_hashes(settings, loaded, sources)
        prompts = prompt_hashes(environment.prompts)
        before = upgraded_hashes(manifest.settings, manifest.hashes, hashes)
        for difference in changed_data(before, before | prompts):
            progress.warn(f"{difference} since the run; an episode whose verdict changes is worded anew")
        for difference in changed_data(before, before | hashes):
            progress.warn(f"{difference} since the run, so verdicts may change for that reason too")
        with RunWriter(out) as writer:
            hashes.pop("code:grader", None)
            if settings.grader and is_import_path(settings.grader):
                hashes["code:grader"] = digest(plugins.source_files(settings.grader))
            update = stamp(settings) | {"hashes": hashes, "graders": {}, "regraded_from": str(folder.absolute())}
            update["corrected_tasks"] = corrected_tasks(manifest, hashes)
            writer.begin(manifest.model_copy(update=update), sources)
            progress.begin("Regrading", len(recorded))

            async def one(record: Record) -> None:
                if record.outcome == "scored":  # the others were cut short, and stay without a reward
                    before = {"reward_before_regrade": record.reward}
                    record, found = await _regrade(environment, tasks[record.task_id], record)
                    record = record.model_copy(update=before)
                    changes.extend(found)
                writer.append(record)
                progress.advance()

            try:
                await for_each(read_folder(folder), one, settings.concurrency)
            finally:
                metrics = write_metrics(writer, report)
    return metrics, sorted(changes, key=lambda change: (change.task_id, change.repeat, change.phase))
