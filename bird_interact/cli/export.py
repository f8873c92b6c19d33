"""`bird-interact export`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from bird_interact.cli import options


def export(
    format: Annotated[
        Literal["gym", "messages", "leaderboard", "tasks", "prompts", "openenv", "harbor", "benchflow"],
        Option(
            help="messages: a run's episodes, for fine-tuning. leaderboard: a run as a submission. "
            "tasks: those of a run that have a given pass rate. prompts: our templates. The others take --tasks."
        ),
    ],
    out: Annotated[Path, Option(metavar="PATH", help="A new file or folder.")],
    run: Annotated[
        Path | None,
        Argument(metavar="[RUN]", help="messages, leaderboard, tasks: a run folder or a trainer's records."),
    ] = None,
    pass_rate: Annotated[
        str, Option(metavar="LOW-HIGH", help="tasks: the share of a task's scored episodes that solved it.")
    ] = "0.01-0.99",
    min_reward: Annotated[float, Option(min=0, max=1, help="messages: keep episodes with at least this.")] = 1.0,
    repeat: Annotated[int, Option(min=0, help="leaderboard: which of a task's episodes, from 0.")] = 0,
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    dumps: options.Dumps = None,
    only: options.Only = None,
    split: options.Split = None,
    engine: options.Engine = None,
    grader: options.Grader = None,
    image: Annotated[str | None, Option(help="harbor, benchflow: build on this image, downloading nothing.")] = None,
    prompts: Annotated[
        Path | None, Option(metavar="DIR", help="messages: the run's prompts, if they have moved.")
    ] = None,
    mode: options.Mode = None,
    taskset: Annotated[str | None, Option(help="gym: the rows' taskset. [default: bird_interact_MODE]")] = None,
    flat: Annotated[bool, Option("--flat", help="gym: rows for a dataset that `gym dataset collate` reads.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write tasks for another harness, or a run for fine-tuning or the leaderboard."""
    from bird_interact.cli.terminal import note, print_json, say
    from bird_interact.core.errors import InputError
    from bird_interact.core.task import GRADERS
    from bird_interact.datasets.tasks import load_tasks
    from bird_interact.prompts import Prompts
    from bird_interact.reports import exports
    from bird_interact.runs.records_file import episodes_file, manifest_of, read_records

    if format in ("messages", "leaderboard", "tasks"):
        if split and not (format == "messages" and run and run.is_file()):
            raise InputError("--split selects tasks, not a run's episodes; give it to `run`, and export that run")
        if not run:
            raise InputError(f"name the run folder: bird-interact export RUN --format {format} --out FILE")
    if run and format == "leaderboard":
        from bird_interact.reports.leaderboard import submission

        rows, warnings = submission(run, repeat)
        count = exports.write_rows(out, rows, [episodes_file(run)])
        for warning in warnings:
            note(f"warning: {warning}")
    elif run and format == "messages":
        folder = prompts or manifest_of(run).settings.get("prompts")  # they hold the tools' descriptions
        rows = exports.chat_rows(
            exports.of_split(read_records(run), split), min_reward, Prompts(Path(folder) if folder else None)
        )
        count = exports.write_rows(out, rows, [episodes_file(run)])
    elif run and format == "tasks":
        from bird_interact.reports.selection import write_selected_tasks

        count = write_selected_tasks(run, pass_rate, tasks, gold, out)
    elif format == "prompts":
        count = exports.write_prompts(out)
    elif not tasks:
        raise InputError("give the task file with --tasks")
    elif grader and grader not in GRADERS:
        raise InputError(f"--grader: a package carries only our own graders; choose {' or '.join(GRADERS)}")
    elif format != "gym":
        from bird_interact.databases.archives import dump_search
        from bird_interact.databases.finding import engine_named, find_source
        from bird_interact.harnesses.openenv.export import export_openenv
        from bird_interact.harnesses.packages.export import export_packages

        loaded, root = load_tasks(tasks, gold, only or (), split), databases or tasks.parent
        with ExitStack() as cleanup:
            search = dump_search(dumps, tasks, cleanup)
            names = dict.fromkeys(task.selected_database for task in loaded)
            sources = {name: find_source(root, name, engine_named(engine), search) for name in names}
            if format == "openenv":
                settings = {"mode": mode or "a", "grader": grader} | ({"engine": engine.value} if engine else {})
                export_openenv(loaded, root, sources.values(), settings, out)
            else:
                export_packages(format, loaded, root, sources, grader, image, out)
        count = len(loaded)
    else:
        name = None if flat else taskset or f"bird_interact_{mode or 'a'}"
        rows = exports.gym_rows(load_tasks(tasks, gold, only or (), split), name)
        count = exports.write_rows(out, rows, [tasks, gold or tasks])
    if as_json:
        print_json({"out": str(out), "count": count})
    else:
        things = {"messages": "episodes", "prompts": "prompts"}.get(format, "tasks")
        say(f"Wrote {count} {things} to {out}")
