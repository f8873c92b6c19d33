"""Reward against cost, and reward by coins spent, as one picture."""

import io
import warnings
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from bird_interact.core.errors import InputError
from bird_interact.core.text import shorten
from bird_interact.extras import require
from bird_interact.reports.exports import write_file
from bird_interact.reports.metrics import Json, Run
from bird_interact.runs.episode_summary import EpisodeSummary

require("matplotlib", "3.8", "plot")

import matplotlib  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

_FORMATS = ("png", "svg", "pdf")
_COSTS = {
    "dollars_per_task": "dollars per task",
    "mean_agent_tokens": "tokens per task",
    "mean_coins": "coins per task",
}
_MARKERS = "osD^vPX"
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


def _figure(runs: Sequence[Run], rows: list[Json]) -> Figure:
    figure = Figure(figsize=(11, 4.4 + 0.1 * len(rows)), dpi=150, layout="constrained")
    by_cost, by_coins = figure.subplots(1, 2, sharey=True)
    cost, handles, labels = _cost_field(rows), [], []
    most_coins = max((summary.coins for run in runs for summary in run.summaries), default=0) + 1
    for number, (run, row) in enumerate(zip(runs, rows, strict=True)):
        colour, reward = f"C{number}", row["mean_reward"]
        label = shorten(f"{row['name']} ({row['model']})", 60)
        [dot] = by_cost.plot([], [], _MARKERS[number % len(_MARKERS)], c=colour, clip_on=False)
        if reward is None:
            label += ": no reward"
        else:
            dot.set_data([row[cost] or 0], [reward])
            low, high = row["reward_interval"] or (reward, reward)
            by_cost.vlines(row[cost] or 0, low, high, colour, clip_on=False)
            if cost != "mean_coins" and not row["mean_agent_tokens"]:
                label += ": no tokens reported"
            if not row["mean_coins"]:
                label += ": no coins"
        handles.append(dot)
        labels.append("".join(letter if letter.isprintable() else " " for letter in label))
        if row["mean_coins"]:
            coins, earned = reward_by_coins(run.summaries)
            by_coins.step([*coins, most_coins], [*earned, earned[-1]], where="post", c=colour)
    if not by_coins.lines:
        by_coins.text(0.5, 0.5, "No run spent coins", ha="center", transform=by_coins.transAxes)
    by_cost.set(title="Reward against cost", xlabel=_COSTS[cost], ylabel="mean reward, with its 95% interval")
    by_coins.set(title="Reward by coins spent", xlabel="coins; an episode that spent more counts as 0")
    by_cost.set_xlim(0, 1.1 * max(row[cost] or 0 for row in rows) or 1)
    by_cost.ticklabel_format(axis="x", style="plain")
    by_coins.set(xlim=(0, most_coins), ylim=(-0.02, 1.02))
    for axes in (by_cost, by_coins):
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    # Set afterwards, as a legend passes over a label that begins with an underscore.
    legend = figure.legend(handles, ["run"] * len(labels), loc="outside lower center", ncols=2, frameon=False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return figure


def write_plot(path: Path, runs: Sequence[Run], rows: list[Json]) -> None:
    if (suffix := path.suffix.lower().removeprefix(".")) not in _FORMATS:
        raise InputError(f"cannot draw {path}; end its name with .png, .svg or .pdf")
    picture = io.BytesIO()
    with matplotlib.rc_context(_TEXT_STAYS_TEXT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        _figure(runs, rows).savefig(picture, format=suffix)
    write_file(path, [picture.getvalue()])
