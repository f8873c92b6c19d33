"""The figures of a run, and of two runs compared. Masked and failed episodes are counted, and are in no mean."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from bird_interact.core.record import FORMAT_VERSION, Usage, phase_success
from bird_interact.reports.statistics import clustered_mean, pass_rates
from bird_interact.runs.brief import Brief
from bird_interact.runs.manifest import changed_data, changed_settings, with_default_prompts
from bird_interact.runs.model_warnings import model_warnings
from bird_interact.runs.store import Manifest, read_manifest, read_records

Json = dict[str, Any]

GROUPINGS = ("database", "category", "difficulty")


def _grouped(briefs: Iterable[Brief], field: str) -> dict[str, list[Brief]]:
    groups = defaultdict(list)
    for brief in briefs:
        groups[getattr(brief, field)].append(brief)
    return dict(sorted(groups.items()))


def _scored_by_task(briefs: Iterable[Brief]) -> dict[str, list[Brief]]:
    return _grouped((brief for brief in briefs if brief.outcome == "scored"), "task_id")


def _rewards(briefs: Iterable[Brief]) -> list[float]:
    return [brief.reward for brief in briefs if brief.reward is not None]


def _figures(briefs: Sequence[Brief]) -> Json:
    tasks = list(_scored_by_task(briefs).values())
    scored = [brief for task in tasks for brief in task]

    def mean(value: Callable[[Brief], float]) -> float | None:
        return round(fmean(map(value, scored)), 6) if scored else None

    def success(phase: int) -> float | None:
        return round(phase_success((brief.passed for brief in scored), phase), 6) if scored else None

    reward, interval = clustered_mean(list(map(_rewards, tasks)))
    solved = [[all(brief.passed) for brief in task] for task in tasks]
    most = max(map(len, tasks), default=0)
    sizes = sorted({k for k in (1, 2, 3, 4, 5, 8, 16, 32, 64, most) if 0 < k <= most})
    rates = {str(k): pass_rates([tries for tries in solved if len(tries) >= k], k) for k in sizes}
    outcomes = Counter(brief.outcome for brief in briefs)
    return {
        "episodes": len(briefs),
        **{outcome: outcomes[outcome] for outcome in ("scored", "masked", "failed")},
        "tasks": len(tasks),
        "mean_reward": reward,
        "reward_interval": interval,
        "phase_1_success": success(0),
        "phase_2_success": success(1),
        "pass_at_k": {k: some for k, (some, _) in rates.items()},
        "pass_all_k": {k: every for k, (_, every) in rates.items()},
        "mean_questions": mean(lambda brief: brief.questions),
        "mean_coins": mean(lambda brief: brief.coins),
        "mean_agent_tokens": mean(lambda brief: brief.agent_usage.input_tokens + brief.agent_usage.output_tokens),
        "mean_seconds": mean(lambda brief: brief.seconds),
    }


def _total(usages: list[Usage]) -> Json:
    return {name: sum(getattr(usage, name) for usage in usages) for name in Usage.model_fields}


def summarise(briefs: Sequence[Brief], manifest: Manifest) -> Json:
    scored = [brief for brief in briefs if brief.outcome == "scored"]
    listed = sum(brief.ambiguities for brief in scored)
    failures = [brief.failure for brief in briefs if brief.failure]
    return {
        "format_version": FORMAT_VERSION,
        "planned": manifest.episodes,
        "user": manifest.user,
        "grader": manifest.settings.get("grader"),
        "mode": manifest.settings.get("mode"),
        **_figures(briefs),
        "ambiguities_asked": round(sum(brief.ambiguities_asked for brief in scored) / listed, 6) if listed else None,
        "losses": dict(Counter(brief.loss for brief in scored if brief.loss).most_common()),
        "stop_reasons": dict(Counter(brief.stop_reason for brief in briefs).most_common()),
        "failure_counts": dict(Counter(failure.kind for failure in failures)),
        "failures": {failure.kind: failure.message for failure in failures},
        "tasks_with_solution_errors": sorted({brief.task_id for brief in briefs if brief.broken}),
        "warnings": model_warnings(briefs),
        "agent_usage": _total([brief.agent_usage for brief in briefs]),
        "user_usage": _total([brief.user_usage for brief in briefs]),
        **{
            f"by_{field}": {name: _figures(group) for name, group in _grouped(briefs, field).items()}
            for field in GROUPINGS
        },
    }


def _read(folder: Path) -> tuple[list[Brief], Manifest]:
    return list(map(Brief.of, read_records(folder))), read_manifest(folder)


def report(folder: Path) -> Json:
    return summarise(*_read(folder))


def compare(first: Path, second: Path) -> Json:
    """`second` less `first`, paired by task over the tasks that both scored."""
    (briefs_a, a), (briefs_b, b) = _read(first), _read(second)
    means_a, means_b = (
        {task: round(fmean(_rewards(group)), 6) for task, group in _scored_by_task(briefs).items()}
        for briefs in (briefs_a, briefs_b)
    )
    paired = [task for task in means_a if task in means_b]
    difference, interval = clustered_mean([[means_b[task] - means_a[task]] for task in paired], lowest=-1.0)
    # The agent is what is being compared. Anything else that differs also moves the score.
    warnings = changed_settings(
        a.settings, b.settings, ignoring=("agent", "agent_model", "repeats", "only", "limit", "transport")
    )
    hashes_a, hashes_b = with_default_prompts(a.hashes), with_default_prompts(b.hashes)
    shared = {name: value for name, value in hashes_a.items() if name in hashes_b and ":" in name}
    warnings += changed_data(shared, {name: hashes_b[name] for name in shared})
    if unpaired := len(means_a.keys() ^ means_b.keys()):
        warnings.append(f"{unpaired} tasks are scored in only one of the runs, and are left out")
    return {
        "a": {"run": str(first), **_figures(briefs_a)},
        "b": {"run": str(second), **_figures(briefs_b)},
        "paired_tasks": len(paired),
        "difference": difference,
        "difference_interval": interval,
        "flipped": [
            {"task_id": task, "a": means_a[task], "b": means_b[task]}
            for task in sorted(paired, key=lambda task: means_b[task] - means_a[task])
            if means_a[task] != means_b[task]
        ],
        "warnings": warnings,
    }
