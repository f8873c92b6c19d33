"""`bird-interact export`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from bird_interact.cli import options


class Format(StrEnum):
    gym = "gym"


def export(
    format: Annotated[Format, Option(help="gym: tasks as NeMo Gym rows.")],
    out: Annotated[Path, Option(metavar="PATH", help="A new file.")],
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    only: options.Only = None,
    mode: options.Mode = None,
    taskset: Annotated[str | None, Option(help="gym: the rows' taskset. [default: bird_interact_MODE]")] = None,
    flat: Annotated[bool, Option("--flat", help="gym: rows for a dataset that `gym dataset collate` reads.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write tasks in another harness's format."""
    from bird_interact.cli.terminal import print_json, say
    from bird_interact.core.errors import InputError
    from bird_interact.datasets.tasks import load_tasks
    from bird_interact.runs import exports

    if not tasks:
        raise InputError("give the task file with --tasks")
    name = None if flat else taskset or f"bird_interact_{mode or 'a'}"
    count = exports.write_rows(out, exports.gym_rows(load_tasks(tasks, gold, only or ()), name))
    if as_json:
        print_json({"out": str(out), "count": count})
    else:
        say(f"Wrote {count} to {out}")
