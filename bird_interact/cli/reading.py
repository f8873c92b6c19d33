"""`bird-interact report` and `bird-interact view`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from bird_interact.cli import options

if TYPE_CHECKING:
    from bird_interact.reports.viewer.following import FollowedRun


Runs = Annotated[
    list[Path], Argument(metavar="RUN...", help="Run folders or trainers' records. Each is compared with the first.")
]


def report(
    folders: Runs,
    format: Annotated[Literal["table", "json", "markdown", "csv"], Option()] = "table",
    as_json: options.Json = False,
    price: Annotated[
        list[str] | None,
        Option(metavar="MODEL=IN,OUT[,CACHED]", help="Dollars for a million tokens. May be repeated."),
    ] = None,
    prices: Annotated[Path | None, Option(metavar="FILE", help="The same in YAML, JSON or TOML.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw reward against cost: .png, .svg or .pdf.")] = None,
    fail_under: Annotated[
        float | None, Option(metavar="REWARD", help="Exit with 1 below it, or if an episode has no reward.")
    ] = None,
    fail_on_regression: Annotated[
        bool, Option("--fail-on-regression", help="Exit with 1 if a run is worse than the first beyond doubt.")
    ] = False,
) -> None:
    """Scores with intervals and why episodes lost; or several runs, with their costs and paired differences."""
    from bird_interact.cli.terminal import note, print_json, print_table, say
    from bird_interact.core.errors import InputError
    from bird_interact.reports import comparison, gates, metrics, tables
    from bird_interact.reports.prices import read_prices

    if fail_under is not None and not 0 <= fail_under <= 1:
        raise InputError("--fail-under takes a reward from 0 to 1, as in 0.8")
    if fail_on_regression and len(folders) < 2:
        raise InputError("--fail-on-regression needs a baseline: bird-interact report BASELINE RUN")
    price_list = read_prices(prices, price or ())
    runs = list(map(metrics.Run.read, folders))
    standings = comparison.standings(runs, price_list) if price_list or plot or len(runs) > 2 else {}
    if len(runs) == 1:
        figures = runs[0].summary()
        laid_out = tables.report_tables(figures)
    elif len(runs) == 2:
        figures = comparison.compare(*runs)
        laid_out = tables.comparison_tables(figures)
    else:
        figures, laid_out = standings, []
    warnings = list(figures["warnings"])
    if len(runs) == 2:
        warnings += [f"{run.folder}: {doubt}" for run in runs for doubt in comparison.doubts_about(run)]
    if price_list or len(runs) > 2:
        figures, warnings = figures | {"runs": standings["runs"]}, standings["warnings"]
        laid_out.append(tables.standings_table(standings["runs"]))
    for warning in warnings:
        note(f"warning: {warning}")
    if plot:
        from bird_interact.reports.plots import write_plot

        write_plot(plot, runs, standings["runs"])
        note(f"Wrote {plot}")
    if as_json or format == "json":
        print_json(figures)
    elif format != "table":
        print((tables.as_csv if format == "csv" else tables.as_markdown)(laid_out), end="")
    else:
        for table in laid_out:
            say(table.title, "bold")
            print_table(table.headers, [list(map(tables.cell_text, row)) for row in table.rows])
            say()
    failures = list(gates.failures(runs, fail_under, fail_on_regression))
    for failure in failures:
        note(f"failed: {failure}")
    if failures:
        raise Exit(1)


def view(
    folders: Runs,
    port: Annotated[int, Option(min=0, max=65_535, help="On loopback. [default: a free one]", show_default=False)] = 0,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write one HTML file instead of serving.")] = None,
    solutions: Annotated[
        bool, Option("--solutions", help="Keep all in the export: SQL, replies, solutions and diffs.")
    ] = False,
    tasks: Annotated[Path | None, Option(metavar="FILE", help="The run's task file, if it has moved.")] = None,
    gold: Annotated[Path | None, Option(metavar="FILE", help="The run's solution file, if it has moved.")] = None,
) -> None:
    """Read a run in the browser, or several side by side, live or as one HTML file."""
    import asyncio

    from bird_interact.cli.terminal import note
    from bird_interact.reports.names import run_names
    from bird_interact.reports.viewer.following import FollowedRun
    from bird_interact.reports.viewer.run_tasks import TaskFiles

    def open_runs() -> list[FollowedRun]:
        named = zip(folders, run_names(folders), strict=True)
        return [FollowedRun(folder, name, TaskFiles(tasks, gold)) for folder, name in named]

    if export:
        _export(open_runs(), export, solutions)
        return
    from bird_interact.reports.viewer.server import viewing
    from bird_interact.serving.http import until_stopped

    service = viewing(open_runs, port, lambda warning: note(f"warning: {warning}"))
    asyncio.run(until_stopped(service, lambda url: note(f"Serving at {url} (Ctrl-C to stop)")))


def _export(runs: list["FollowedRun"], path: Path, with_solutions: bool) -> None:
    from bird_interact.cli.terminal import note, say
    from bird_interact.reports.exports import write_new
    from bird_interact.reports.viewer.page import exported_page

    write_new(path, exported_page(runs, with_solutions), [run.path for run in runs if with_solutions])
    for run in runs:
        for warning in run.warnings():
            note(f"warning: {run.name}: {warning}")
    missing = len({task_id for run in runs for task_id in run.tasks.missing})
    tasks = len({row["task"] for run in runs for row in run.rows})
    if not missing:
        held = "with solutions" if with_solutions else "without solutions, SQL or the user's replies (see --solutions)"
        say(f"Wrote {path}, {held}")
    else:
        say(f"Wrote {path}, with the grader's diffs, but the solutions of only {tasks - missing} of {tasks} tasks")
