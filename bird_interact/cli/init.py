"""`bird-interact init`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bird_interact.cli import options


def init(
    database: Annotated[
        str, Argument(metavar="DATABASE", help="A SQLite file, a dump, a database folder or a postgresql:// address.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the database and its tasks.")],
    engine: options.Engine = None,
    called: Annotated[
        str | None, Option("--name", metavar="NAME", help="What to call the database. [default: after its file]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Start tasks of your own: a folder with your database, its documentation and a first task."""
    import json

    from bird_interact.audits.starter import starter_task
    from bird_interact.cli.terminal import ProgressBar, print_json, run_until_signal, say
    from bird_interact.datasets.new_folders import new_folder
    from bird_interact.engines.registry import ENGINES
    from bird_interact.forge.folders import make_folder, write_tasks

    async def write(progress: ProgressBar) -> tuple[str, str]:
        with new_folder(out) as draft:
            progress.begin("Reading the database")
            name, edition = await make_folder(database, draft, engine and engine.value, progress.warn, called)
            progress.begin("Checking a first task")
            task = json.dumps(await starter_task(draft, name), ensure_ascii=False)
            write_tasks(draft, [task + "\n"])
        return name, edition

    with ProgressBar() as progress:
        name, edition = run_until_signal(write(progress))
    tasks = out / "tasks.jsonl"
    if as_json:
        print_json({"out": str(out), "database": name, "engine": edition, "tasks": str(tasks)})
        return
    say(f"Wrote the {ENGINES[edition].dialect.title} database {out / name}, and a first task in {tasks}. Next:")
    say(f"  Play it:     bird-interact play --tasks {shlex.quote(str(tasks))}")
    say(f"  Add yours:   one JSON object each, in {tasks}; docs/own-tasks.md shows how")
    say(f"  Check them:  bird-interact validate {shlex.quote(str(tasks))}")
