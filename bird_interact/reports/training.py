"""The figures of a training run: over time, and by level, kind and task."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from bird_interact.runs.episode_summary import EpisodeSummary, InTraining

Json = dict[str, Any]
PERIODS = 10
TRAINING_GROUPINGS = ("level", "kind", "task")


class _Group(NamedTuple):
    task: str
    place: InTraining  # of its first rollout
    rollouts: list[EpisodeSummary]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 6) if known else None


def _figures(groups: Sequence[_Group]) -> Json:
    """A group has no signal if its scored rollouts, two at least, were all paid the same."""
    rollouts = [summary for group in groups for summary in group.rollouts]
    scored = [summary for summary in rollouts if summary.reward is not None]
    own = [summary.training for summary in scored if summary.training]
    pays = [[s.training.paid for s in group.rollouts if s.training and s.reward is not None] for group in groups]
    return {
        "rollouts": len(rollouts),
        "no_reward": len(rollouts) - len(scored),
        "reward": _mean(summary.reward for summary in scored),
        "shaped_reward": _mean(training.paid for training in own),
        "groups": sum(len(pay) > 1 for pay in pays),
        "no_signal": _mean(len(set(pay)) == 1 for pay in pays if len(pay) > 1),
        "questions": _mean(summary.questions for summary in scored),
        "coins": _mean(summary.coins for summary in scored),
        "twin_refusals": _mean(training.twin_refusals for training in own),
        "level": _mean(training.level for training in own),
    }


def training_figures(summaries: Iterable[EpisodeSummary], periods: int = PERIODS) -> Json:
    """Time is cut into periods of equally many groups. Splits stay apart, so that no test score mixes into training."""
    named: dict[tuple[str, str], _Group] = {}
    for summary in summaries:
        if summary.training:
            key = summary.training.group, summary.task_id  # a trainer may use a name again
            group = named.setdefault(key, _Group(summary.task_id, summary.training, []))
            group.rollouts.append(summary)
    groups = list(named.values())
    start = min((group.place.ended for group in groups if group.place.ended), default=0)
    periods, played = min(periods, len(groups)), 0
    over_time: list[Json] = []
    for period in range(periods):
        within = groups[period * len(groups) // periods : (period + 1) * len(groups) // periods]
        played += sum(len(group.rollouts) for group in within)
        ended = within[-1].place.ended
        when = {"up_to_rollout": played, "minutes": ended and round((ended - start) / 60, 1)}
        for split in dict.fromkeys(group.place.split for group in within):
            over_time.append({"split": split, **when, **_figures([g for g in within if g.place.split == split])})
    by = {f"by_{field}": _by(groups, field) for field in TRAINING_GROUPINGS}
    guessed = any(group.place.ended is None for group in groups)
    return {**_figures(groups), "groups_are_guessed": guessed, "over_time": over_time, **by}


def _by(groups: Sequence[_Group], field: str) -> list[Json]:
    halves: defaultdict[tuple[str, Any], tuple[list[_Group], list[_Group]]] = defaultdict(lambda: ([], []))
    for at, group in enumerate(groups):
        if name := group.task if field == "task" else getattr(group.place, field):
            halves[group.place.split, name][at >= len(groups) / 2].append(group)
    return [
        {"split": split, "name": name, **_figures(first + second)}
        | {"first_half": _figures(first)["reward"], "second_half": _figures(second)["reward"]}
        for (split, name), (first, second) in sorted(halves.items(), key=lambda item: item[0])
    ]
