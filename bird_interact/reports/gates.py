"""Why runs must not pass a team's CI. Of several runs the first is the baseline, and the others are judged."""

from collections.abc import Iterator, Sequence

from bird_interact.reports.comparison import compare
from bird_interact.reports.metrics import Run, figures


def _lacks_rewards(run: Run) -> str | None:
    scored = sum(summary.reward is not None for summary in run.summaries)
    planned = max(run.manifest.episodes, len(run.summaries))
    if scored < planned:
        return f"{run.folder}: {planned - scored} of {planned} episodes have no reward"
    return None if scored else f"{run.folder} has no episodes"


def _regression(baseline: Run, run: Run) -> str | None:
    paired = compare(baseline, run)
    if unplayed := {summary.task_id for summary in baseline.summaries} - {summary.task_id for summary in run.summaries}:
        return f"{run.folder} lacks {len(unplayed)} of the tasks of {baseline.folder}, such as {min(unplayed)}"
    if not paired["difference_interval"]:
        return f"{run.folder} and {baseline.folder} share too few scored tasks to tell; they need two at least"
    low, high = paired["difference_interval"]
    worse = f"by {-paired['difference']:.3f} (95% interval {-high:.3f} to {-low:.3f})"
    return f"{run.folder} is worse than {baseline.folder} {worse}" if high < 0 else None


def failures(runs: Sequence[Run], least_reward: float | None, on_regression: bool) -> Iterator[str]:
    if least_reward is None and not on_regression:
        return
    yield from filter(None, map(_lacks_rewards, runs))
    for run in runs[1:] or runs:
        reward = figures(run.summaries)["mean_reward"]
        if least_reward is not None and reward is not None and reward < least_reward:
            yield f"{run.folder}: the reward {reward:g} is under {least_reward:g}"
        if on_regression and (regression := _regression(runs[0], run)):
            yield regression
