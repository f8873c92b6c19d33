"""Reports as tables, and tables as Markdown or CSV."""

import csv
import io
import math
import re
from dataclasses import dataclass
from typing import Any

from bird_interact.reports.metrics import GROUPINGS, Json
from bird_interact.reports.training import TRAINING_GROUPINGS

_COLUMNS = {
    "scored": "scored", "masked": "masked", "failed": "failed", "mean_reward": "reward", "low": "95% low",
    "high": "95% high", "phase_1_success": "phase 1", "phase_2_success": "phase 2", "mean_questions": "questions",
    "mean_coins": "coins", "mean_agent_tokens": "tokens", "mean_seconds": "seconds",
}  # fmt: skip
TRAINING_COLUMNS = {
    "rollouts": "rollouts", "no_reward": "no reward", "reward": "reward", "shaped_reward": "shaped", "groups": "groups",
    "no_signal": "no signal", "questions": "questions", "coins": "coins", "twin_refusals": "twin refusals",
}  # fmt: skip
_MOST_TASKS_SHOWN = 20


class Dollars(float):
    """Above zero. It is shown to three digits or more, as a task can cost a hundredth of a cent."""


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[Any]]


def _figure_cells(figures: Json) -> list[Any]:
    low, high = figures["reward_interval"] or (None, None)
    return [(figures | {"low": low, "high": high})[name] for name in _COLUMNS]


def _training_tables(training: Json) -> list[Table]:
    def table(title: str, columns: dict[str, str], rows: list[Json]) -> Table:
        return Table(title, list(columns.values()), [[row[name] for name in columns] for row in rows])

    when = {"split": "split", "up_to_rollout": "up to rollout", "minutes": "minutes"}
    over_time = sorted(training["over_time"], key=lambda row: row["split"])
    tables = [table("Over time", when | TRAINING_COLUMNS | {"level": "level"}, over_time)]
    for field in TRAINING_GROUPINGS:
        title, rows = f"By {field}", training[f"by_{field}"]
        if field == "task" and len(rows) > _MOST_TASKS_SHOWN:
            title += f": the {_MOST_TASKS_SHOWN} most played of {len(rows)}; --json has all"
            rows = sorted(rows, key=lambda row: -row["rollouts"])[:_MOST_TASKS_SHOWN]
        halves = {"first_half": "first half", "second_half": "second half"}
        tables.append(table(title, {"split": "split", "name": field} | TRAINING_COLUMNS | halves, rows))
    return tables


def report_tables(report: Json) -> list[Table]:
    groups = [("all", "", report)]
    groups += [(field, name, figures) for field in GROUPINGS for name, figures in report[f"by_{field}"].items()]
    count = "{episodes} rollouts" if "training" in report else "{episodes} of {planned} episodes"
    setting = "; mode {mode}, {grader} grader, user {user}" if report["mode"] else ""
    title = (count + " of {model}" + setting).format(**report)
    passes = [
        [field, name, int(k), figures["pass_at_k"][k], figures["pass_all_k"][k]]
        for field, name, figures in groups
        for k in figures["pass_at_k"]
        if field == "all" or k == list(figures["pass_at_k"])[-1] != "1"
    ]
    failures = [[kind, count, report["failures"][kind]] for kind, count in report["failure_counts"].items()]
    usage = [[who, *report[f"{who}_usage"].values()] for who in ("agent", "user") if report[f"{who}_usage"]["calls"]]
    tables = [
        Table(
            title,
            ["by", "name", *_COLUMNS.values()],
            [[field, name, *_figure_cells(item)] for field, name, item in groups],
        ),
        # Repeats by a policy that changes are no samples of one pass rate.
        *(
            _training_tables(report["training"])
            if "training" in report
            else [Table("Solved in full", ["by", "name", "k", "pass@k", "pass^k"], passes)]
        ),
        Table(
            "Why episodes lost",
            ["phase", "cause", "episodes"],
            [[loss["phase"], loss["cause"].replace("_", " "), loss["episodes"]] for loss in report["losses_by_phase"]],
        ),
        Table("Without a reward", ["kind", "episodes", "example"], failures),
        Table("Tokens in all", ["model", "calls", "input", "output", "cached"], usage),
    ]
    return [table for table in tables if table.rows]


def comparison_tables(comparison: Json) -> list[Table]:
    runs = [[name.upper(), comparison[name]["run"], *_figure_cells(comparison[name])] for name in "ab"]
    difference = [
        comparison["paired_tasks"],
        comparison["difference"],
        *(comparison["difference_interval"] or (None, None)),
    ]
    tables = [
        Table("Runs", ["run", "folder", *_COLUMNS.values()], runs),
        Table("B less A, paired by task", ["tasks", "difference", "95% low", "95% high"], [difference]),
        Table("Tasks that flipped", ["task", "A", "B"], [list(flip.values()) for flip in comparison["flipped"]]),
        Table("The runs differ in more than the agent", ["warning"], [[warning] for warning in comparison["warnings"]]),
    ]
    return [table for table in tables if table.rows]


def standings_table(runs: list[Json]) -> Table:
    columns = {
        "name": "run", "model": "model", "scored": "scored", "no_reward": "no reward", "mean_reward": "reward",
        "low": "95% low", "high": "95% high", "phase_1_success": "phase 1", "phase_2_success": "phase 2",
        "mean_questions": "questions", "mean_agent_tokens": "tokens", "dollars_per_task": "$/task",
    }  # fmt: skip
    if any(run["user_dollars_per_task"] is not None for run in runs):
        columns["user_dollars_per_task"] = "user $/task"
    if len(runs) > 1:
        columns |= {"difference": "difference", "least": "diff low", "most": "diff high", "paired_tasks": "paired"}
    rows = []
    for run in runs:
        cells = run | {"no_reward": run["masked"] + run["failed"]}
        cells["low"], cells["high"] = run["reward_interval"] or (None, None)
        cells["least"], cells["most"] = run["difference_interval"] or (None, None)
        cells |= {name: Dollars(run[name]) for name in run if name.endswith("dollars_per_task") and run[name]}
        rows.append([cells[name] for name in columns])
    title = f"Runs, each less {runs[0]['name']}, paired by task" if len(runs) > 1 else "Cost"
    return Table(title, list(columns.values()), rows)


def cell_text(value: Any) -> str:
    if isinstance(value, Dollars):
        return f"{value:.{max(2, 2 - math.floor(math.log10(value)))}f}"
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 10 else f"{value:,.1f}"
    return "-" if value is None else " ".join(str(value).split())


def _markdown_text(value: Any) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", cell_text(value))


def as_markdown(tables: list[Table]) -> str:
    def line(cells: list[Any]) -> str:
        return "| " + " | ".join(map(_markdown_text, cells)) + " |\n"

    return "\n".join(
        f"## {_markdown_text(table.title)}\n\n{line(table.headers)}{'|---' * len(table.headers)}|\n"
        + "".join(map(line, table.rows))
        for table in tables
    )


def _spreadsheet_text(value: Any) -> Any:
    is_formula = isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if is_formula else value


def as_csv(tables: list[Table]) -> str:
    """One rectangle: a `table` column, then every column that any table has."""
    out = io.StringIO()
    writer = csv.DictWriter(out, ["table", *dict.fromkeys(name for table in tables for name in table.headers)])
    writer.writeheader()
    for table in tables:
        for row in table.rows:
            cells = dict(zip(["table", *table.headers], [table.title, *row], strict=True))
            writer.writerow({name: _spreadsheet_text(value) for name, value in cells.items()})
    return out.getvalue()
