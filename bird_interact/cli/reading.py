"""`bird-interact report` and `bird-interact view`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bird_interact.cli import options


class Format(StrEnum):
    table = "table"
    json = "json"
    markdown = "markdown"
    csv = "csv"


def report(
    run: options.Run,
    other: Annotated[Path | None, Argument(metavar="[OTHER]", help="A second run, to compare with the first.")] = None,
    format: Annotated[Format, Option()] = Format.table,
    as_json: options.Json = False,
) -> None:
    """Scores with intervals and why episodes lost; or the paired difference of two runs."""
    from bird_interact.cli.terminal import note, print_json, print_table, say
    from bird_interact.reports import metrics, tables

    figures = metrics.compare(run, other) if other else metrics.report(run)
    for warning in figures.get("warnings", ()):
        note(f"warning: {warning}")
    if as_json or format == Format.json:
        print_json(figures)
        return
    laid_out = tables.comparison_tables(figures) if other else tables.report_tables(figures)
    if format != Format.table:
        print((tables.as_csv if format == Format.csv else tables.as_markdown)(laid_out), end="")
        return
    for table in laid_out:
        say(table.title, "bold")
        print_table(table.headers, [list(map(tables.cell_text, row)) for row in table.rows])
        say()


def view(
    run: options.Run,
    port: Annotated[int, Option(min=0, max=65_535, help="On loopback. [default: a free one]", show_default=False)] = 0,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write one HTML file instead of serving.")] = None,
    solutions: Annotated[
        bool, Option("--solutions", help="Keep solutions and the grader's diffs in the export.")
    ] = False,
) -> None:
    """Read a run in the browser, live or as one HTML file."""
    import asyncio

    from bird_interact.cli.terminal import note, say

    if export:
        from bird_interact.reports.exports import write_new
        from bird_interact.reports.viewer.page import exported_page

        write_new(export, exported_page(run, solutions))
        say(f"Wrote {export}, {'with' if solutions else 'without'} solutions")
        return
    from bird_interact.reports.viewer.server import viewing
    from bird_interact.serving.http import until_stopped

    asyncio.run(until_stopped(viewing(run, port), lambda url: note(f"Serving at {url} (Ctrl-C to stop)")))
