"""The figures of a run. Masked and failed episodes are counted, and are in no mean."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from bird_interact.core.record import FORMAT_VERSION, Usage, phase_success
from bird_interact.reports.statistics import clustered_mean, pass_rates
from bird_interact.reports.training import training_figures
from bird_interact.runs.episode_summary import EpisodeSummary
from bird_interact.runs.model_warnings import model_warnings
from bird_interact.runs.records_file import manifest_of, read_records
from bird_interact.runs.store import Manifest

Json = dict[str, Any]

GROUPINGS = ("database", "category", "difficulty")


def _grouped(summaries: Iterable[EpisodeSummary], field: str) -> dict[str, list[EpisodeSummary]]:
    groups = defaultdict(list)
    for summary in summaries:
        groups[getattr(summary, field)].append(summary)
    return dict(sorted(groups.items()))


def scored_by_task(summaries: Iterable[EpisodeSummary]) -> dict[str, list[EpisodeSummary]]:
    return _grouped((summary for summary in summaries if summary.outcome == "scored"), "task_id")


def rewards(summaries: Iterable[EpisodeSummary]) -> list[float]:
    return [summary.reward for summary in summaries if summary.reward is not None]


def figures(summaries: Sequence[EpisodeSummary]) -> Json:
    tasks = list(scored_by_task(summaries).values())
    scored = [summary for task in tasks for summary in task]

    def mean(value: Callable[[EpisodeSummary], float]) -> float | None:
        return round(fmean(map(value, scored)), 6) if scored else None

    def success(phase: int) -> float | None:
        if not any(len(summary.passed) > phase for summary in scored):
            return None
        return round(phase_success((summary.passed for summary in scored), phase), 6)

    reward, interval = clustered_mean(list(map(rewards, tasks)))
    solved = [[all(summary.passed) for summary in task] for task in tasks]
    most = max(map(len, tasks), default=0)
    sizes = sorted({k for k in (1, 2, 3, 4, 5, 8, 16, 32, 64, most) if 0 < k <= most})
    rates = {str(k): pass_rates([tries for tries in solved if len(tries) >= k], k) for k in sizes}
    outcomes = Counter(summary.outcome for summary in summaries)
    return {
        "episodes": len(summaries),
        **{outcome: outcomes[outcome] for outcome in ("scored", "masked", "failed")},
        "tasks": len(tasks),
        "mean_reward": reward,
        "reward_interval": interval,
        "phase_1_success": success(0),
        "phase_2_success": success(1),
        "pass_at_k": {k: some for k, (some, _) in rates.items()},
        "pass_all_k": {k: every for k, (_, every) in rates.items()},
        "mean_questions": mean(lambda summary: summary.questions),
        "mean_coins": mean(lambda summary: summary.coins),
        "mean_agent_tokens": mean(lambda summary: summary.agent_usage.input_tokens + summary.agent_usage.output_tokens),
        "mean_seconds": mean(lambda summary: summary.seconds),
    }


def _total(usages: list[Usage]) -> Json:
    return {name: sum(getattr(usage, name) for usage in usages) for name in Usage.model_fields}


def model_of(summaries: Iterable[EpisodeSummary], manifest: Manifest) -> str:
    """As the run names it, else as its server did, else the agent."""
    served = (summary.served_model for summary in summaries if summary.served_model)
    return manifest.model or next(served, manifest.agent)


def summarise(summaries: Sequence[EpisodeSummary], manifest: Manifest) -> Json:
    scored = [summary for summary in summaries if summary.outcome == "scored"]
    listed = sum(summary.ambiguities for summary in scored)
    failures = [summary.failure for summary in summaries if summary.failure]
    losses = Counter(summary.loss for summary in scored if summary.loss)
    return {
        "format_version": FORMAT_VERSION,
        "planned": manifest.episodes,
        "model": model_of(summaries, manifest),
        "user": manifest.user,
        "grader": manifest.grader,
        "mode": manifest.settings.get("mode"),
        **figures(summaries),
        "ambiguities_asked": round(sum(summary.ambiguities_asked for summary in scored) / listed, 6)
        if listed
        else None,
        "losses": dict(Counter(loss.cause for loss in losses.elements()).most_common()),
        "losses_by_phase": [
            {**loss._asdict(), "episodes": losses[loss]}
            for loss in sorted(losses, key=lambda loss: (loss.phase, -losses[loss], loss.cause))
        ],
        "stop_reasons": dict(Counter(summary.stop_reason for summary in summaries).most_common()),
        "failure_counts": dict(Counter(failure.kind for failure in failures)),
        "failures": {failure.kind: failure.message for failure in failures},
        "tasks_with_solution_errors": sorted({summary.task_id for summary in summaries if summary.broken}),
        "warnings": model_warnings(summaries),
        "agent_usage": _total([summary.agent_usage for summary in summaries]),
        "user_usage": _total([summary.user_usage for summary in summaries]),
        **{
            f"by_{field}": {name: figures(group) for name, group in _grouped(summaries, field).items()}
            for field in GROUPINGS
        },
    }


class Run(NamedTuple):
    folder: Path  # or a trainer's records file
    manifest: Manifest
    summaries: list[EpisodeSummary]

    @classmethod
    def read(cls, folder: Path) -> "Run":
        run = cls(folder, manifest_of(folder), [])
        for record in read_records(folder):
            run.summaries.append(EpisodeSummary.of(record))
            if record.training and record.training.task_hash:
                run.manifest.hashes[f"task:{record.task_id}"] = record.training.task_hash
        return run

    @property
    def is_training(self) -> bool:
        return self.folder.is_file()

    def summary(self) -> Json:
        figures = summarise(self.summaries, self.manifest)
        if self.is_training:
            figures |= {"planned": None, "training": training_figures(self.summaries)}
            if figures["training"]["groups_are_guessed"]:
                figures["warnings"].append("some records name no group, so a task's adjacent lines are taken for one")
        return figures


def report(folder: Path) -> Json:
    return Run.read(folder).summary()
