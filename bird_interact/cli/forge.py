"""`bird-interact forge`"""

from enum import StrEnum
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bird_interact.cli import options

_TierName = StrEnum("_TierName", ["easy", "medium", "hard"])
_MOST_TASKS = 1_000_000


def forge(
    databases: Annotated[
        list[str],
        Argument(metavar="DATABASE...", help="SQLite files, dumps, database folders or postgresql:// addresses."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, for tasks.jsonl and the databases.")],
    count: Annotated[int, Option(min=1, max=_MOST_TASKS, help="Tasks in all.")] = 100,
    seed: Annotated[int, Option(help="The same seed gives the same files.")] = 0,
    level: Annotated[
        str | None, Option(metavar="N[-M]", help="A level from 1 to 10, or a range. [default: a mix]")
    ] = None,
    tier: Annotated[list[_TierName] | None, Option(help="Only this tier's levels. May be repeated.")] = None,
    read_only: Annotated[bool, Option("--read-only", help="No task or follow-up writes.")] = False,
    queries: Annotated[Path | None, Option(metavar="FILE|DIR", help="Saved queries, each with its question.")] = None,
    include: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Copy only this schema, table or table.column. May be repeated."),
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="PATTERN", help="Leave this one out. May be repeated.")] = None,
    engine: options.Engine = None,
    name: Annotated[
        list[str] | None,
        Option("--name", metavar="NAME", help="What to call the database; once for each. [default: after its file]"),
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="A model to reword requests and enrich tasks.")] = None,
    base_url: options.BaseUrl = None,
    as_json: options.Json = False,
) -> None:
    """Make proven training tasks from any database, without a model."""
    from bird_interact.cli.terminal import ProgressBar, print_json, print_table, run_until_signal, say
    from bird_interact.core.errors import InputError
    from bird_interact.core.settings import ModelSettings
    from bird_interact.datasets.files import validated
    from bird_interact.forge import forging
    from bird_interact.forge.generator import ForgeSettings
    from bird_interact.forge.levels import chosen_levels
    from bird_interact.forge.narrowing import Selection
    from bird_interact.forge.saved_queries import read_saved_queries

    if base_url and not model:
        raise InputError("--base-url needs --model; without a model, drop both")
    if name and len(name) != len(databases):
        raise InputError(f"give --name once for each of the {len(databases)} databases, in their order")
    named = list(zip_longest(databases, name or ()))
    editor = validated(ModelSettings, {"name": model, "base_url": base_url}, "the options") if model else None
    settings = ForgeSettings(out, seed, chosen_levels(level, tier or ()), read_only, editor)
    selection = Selection(tuple(include or ()), tuple(exclude or ()))
    sources = forging.Sources(named, engine and engine.value, selection, read_saved_queries(queries) if queries else ())
    with ProgressBar() as progress:
        summary = run_until_signal(forging.forge(sources, settings, count, progress))
    if as_json:
        return print_json(summary)
    shortfall = f" of the {count} asked for" if summary["tasks"] < count else ""
    say(f"Wrote {summary['tasks']} tasks{shortfall} to {out / 'tasks.jsonl'}")
    listed = [(name, summary[name]) for name in ("databases", "splits", "levels", "kinds", "model") if summary[name]]
    print_table(["", ""], [(name, ", ".join(f"{key} {n}" for key, n in counts.items())) for name, counts in listed])
    if summary["discarded"]:
        print_table(["discarded", "because"], [(number, why) for why, number in summary["discarded"].items()])
    return None
