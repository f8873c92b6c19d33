"""Runs as one picture: reward against cost and by coins spent, or a training run over time."""

import io
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from bird_interact.core.errors import InputError
from bird_interact.core.text import shorten
from bird_interact.extras import require
from bird_interact.reports.exports import write_file
from bird_interact.reports.metrics import Json, Run
from bird_interact.reports.training import training_figures
from bird_interact.runs.episode_summary import EpisodeSummary

require("matplotlib", "3.8", "plot")

import matplotlib  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.transforms import offset_copy  # noqa: E402

_FORMATS = ("png", "svg", "pdf")
_COSTS = {
    "dollars_per_task": "dollars per task",
    "mean_agent_tokens": "tokens per task",
    "mean_coins": "coins per task",
}
_MARKERS = "osD^vPX"
_COLOURS = [matplotlib.colormaps["tab20"](at) for at in (*range(0, 20, 2), *range(1, 20, 2))]  # the strong ones first
_SHIFT_POINTS = 9  # between dots that would hide each other
_ALIKE = 0.015  # of an axis
_CURVES = {
    "reward": "Reward", "shaped_reward": "Shaped reward", "no_signal": "Groups with no signal",
    "questions": "Questions", "coins": "Coins", "twin_refusals": "Refusals on twins",
}  # fmt: skip
_PERIODS, _ROLLOUTS_IN_A_PERIOD = 40, 32
_TEXT_STAYS_TEXT: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}


def reward_by_coins(summaries: Sequence[EpisodeSummary]) -> tuple[list[float], list[float]]:
    """For each sum of coins, the mean reward if the episodes that spent more count as 0."""
    scored = sorted((summary.coins, summary.reward) for summary in summaries if summary.reward is not None)
    earned = accumulate(reward / len(scored) for _, reward in scored)
    curve = {0.0: 0.0} | dict(zip((coins for coins, _ in scored), earned, strict=True))
    return list(curve), list(curve.values())


def _cost_field(rows: list[Json]) -> str:
    """Dollars, unless a run that used tokens has no price."""
    paying = [row for row in rows if row["mean_agent_tokens"]]
    if not paying:
        return "mean_coins"
    return "dollars_per_task" if all(row["dollars_per_task"] is not None for row in paying) else "mean_agent_tokens"


def _look(number: int) -> dict[str, Any]:
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)], "clip_on": False}


def _add_legend(figure: Figure, handles: list[Any], labels: list[str]) -> None:
    # Set afterwards, as a legend passes over a label that begins with an underscore.
    legend = figure.legend(handles, ["run"] * len(labels), loc="outside lower center", ncols=2, frameon=False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text("".join(letter if letter.isprintable() else " " for letter in label))
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)


def cost_figure(runs: Sequence[Run], rows: list[Json]) -> Figure:
    """Dots that would coincide stand side by side. Each curve has its marks in places of its own."""
    figure = Figure(figsize=(11, 4.4 + 0.1 * len(rows)), dpi=150, layout="constrained")
    by_cost, by_coins = figure.subplots(1, 2, sharey=True)
    cost, handles, labels, dots = _cost_field(rows), [], [], list[tuple[float, float]]()
    most_cost = max(row[cost] or 0 for row in rows) or 1
    most_coins = max((summary.coins for run in runs for summary in run.summaries), default=0) + 1
    for number, (run, row) in enumerate(zip(runs, rows, strict=True)):
        look, spent, reward = _look(number), row[cost] or 0, row["mean_reward"]
        label = shorten(f"{row['name']} ({row['model']})", 60)
        [dot] = by_cost.plot([], [], linestyle="", **look)
        if reward is None:
            label += ": no reward"
        else:
            hiding = sum(abs(x - spent) < _ALIKE * most_cost and abs(y - reward) < _ALIKE for x, y in dots)
            shift = _SHIFT_POINTS * hiding * (-1 if spent > most_cost / 2 else 1)
            place = offset_copy(by_cost.transData, figure, x=shift, units="points")
            dots.append((spent, reward))
            dot.set(data=([spent], [reward]), transform=place)
            by_cost.plot([spent] * 2, row["reward_interval"] or [reward] * 2, transform=place, **look | {"marker": ""})
            label += ": shifted, as it would hide another" if hiding else ""
            if cost != "mean_coins" and not row["mean_agent_tokens"]:
                label += ": no tokens reported"
            if not row["mean_coins"]:
                label += ": no coins"
        handles.append(dot)
        labels.append(label)
        if row["mean_coins"]:
            coins, earned = reward_by_coins(run.summaries)
            by_coins.step([*coins, most_coins], [*earned, earned[-1]], where="post", **look | {"marker": ""})
            marks = [most_coins * (half + (number + 0.5) / len(runs)) / 2 for half in (0, 1)]
            heights = [earned[bisect_right(coins, mark) - 1] for mark in marks]
            by_coins.plot(marks, heights, linestyle="", zorder=3, **look)
    if not by_coins.lines:
        by_coins.text(0.5, 0.5, "No run spent coins", ha="center", transform=by_coins.transAxes)
    by_cost.set(title="Reward against cost", xlabel=_COSTS[cost], ylabel="mean reward, with its 95% interval")
    by_coins.set(title="Reward by coins spent", xlabel="coins; an episode that spent more counts as 0")
    by_cost.set_xlim(0, 1.1 * most_cost)
    by_cost.ticklabel_format(axis="x", style="plain")
    by_coins.set(xlim=(0, most_coins), ylim=(-0.02, 1.02))
    _add_legend(figure, handles, labels)
    return figure


def training_figure(runs: Sequence[Run], rows: list[Json]) -> Figure:
    figure = Figure(figsize=(11, 6), dpi=150, layout="constrained")
    panels, handles, labels = figure.subplots(2, 3, sharex=True).flatten(), list[Any](), []
    for run, row in zip(runs, rows, strict=True):
        periods = min(_PERIODS, 1 + len(run.summaries) // _ROLLOUTS_IN_A_PERIOD)
        over_time = training_figures(run.summaries, periods)["over_time"]
        for split in sorted({period["split"] for period in over_time}):
            for axes, name in zip(panels, _CURVES, strict=True):
                known = [period for period in over_time if period["split"] == split and period[name] is not None]
                points = [period["up_to_rollout"] for period in known], [period[name] for period in known]
                [line] = axes.plot(*points, markersize=4, in_layout=False, **_look(len(handles)))
            handles.append(line)
            labels.append(shorten(f"{row['name']} {split}", 60))
    for axes, title in zip(panels, _CURVES.values(), strict=True):
        axes.set(title=title, ylim=(min(0, axes.dataLim.y0), max(1, axes.dataLim.y1)))
    panels[-2].set_xlabel("rollouts")
    _add_legend(figure, handles, labels)
    return figure


def write_plot(path: Path, runs: Sequence[Run], rows: list[Json]) -> None:
    if (suffix := path.suffix.lower().removeprefix(".")) not in _FORMATS:
        raise InputError(f"cannot draw {path}; end its name with .png, .svg or .pdf")
    picture = io.BytesIO()
    with matplotlib.rc_context(_TEXT_STAYS_TEXT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        draw = training_figure if all(run.is_training for run in runs) else cost_figure
        draw(runs, rows).savefig(picture, format=suffix)
    write_file(path, [picture.getvalue()])
