"""`bird-interact validate`, `bird-interact validate-task` and `bird-interact score-user`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bird_interact.cli import options

_Runtime = Annotated[bool, Option("--runtime", help="Run the oracle and an empty trial in Docker.")]
_Network = Annotated[bool, Option("--network", help="Let a package's build and trials use the network.")]


def validate(
    context: typer.Context,
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="A task file, or packages: BenchFlow, Harbor or OpenEnv.")
    ] = None,
    runtime: _Runtime = False,
    network: _Network = False,
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    dumps: options.Dumps = None,
    only: options.Only = None,
    split: options.Split = None,
    engine: options.Engine = None,
    provider: options.Provider = None,
    image: options.Image = None,
    dsn: options.Dsn = None,
    grader: options.Grader = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the sound tasks' ids, for run --task-list.")] = None,
    strict: Annotated[
        bool, Option("--strict", help="A warning, such as a surviving mutant, makes a task unsound.")
    ] = False,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Audit tasks or packages: whether their rewards can be trusted."""
    from dataclasses import asdict

    from bird_interact.audits.tasks import audit_tasks
    from bird_interact.cli.terminal import ProgressBar, print_json, print_table, run_until_signal, say
    from bird_interact.core.errors import InputError
    from bird_interact.core.text import shorten
    from bird_interact.reports.exports import write_new
    from bird_interact.runs.plan import RunSettings

    if path:
        from bird_interact.cli.packages import find_packages, validate_packages

        if not isinstance(found := find_packages(path), Path):
            return validate_packages(found, runtime, image, network, as_json)
        tasks = found
    provider = "docker" if runtime else provider
    settings = options.settings_from(RunSettings, context, tasks=tasks, only=only or None, provider=provider)
    if out and out.exists():
        raise InputError(f"{out} exists; give --out a new file")
    with ProgressBar() as progress:
        audits = run_until_signal(audit_tasks(settings, progress))
    sound = [audit.task_id for audit in audits if audit.sound(strict)]
    unsound = [audit.task_id for audit in audits if not audit.sound(strict)]
    graders = " and ".join(sorted({audit.grader for audit in audits}))
    if out:
        write_new(out, sound)
    if as_json:
        print_json({"grader": graders, "sound": sound, "unsound": unsound, "tasks": list(map(asdict, audits))})
    else:
        rows = [
            (
                audit.task_id,
                finding.phase,
                finding.severity,
                finding.check,
                shorten(" ".join(finding.message.split()), 140),
            )
            for audit in audits
            for finding in audit.findings
        ]
        if rows:
            print_table(["task", "phase", "severity", "check", "finding"], rows)
        tried, survived = sum(audit.mutants for audit in audits), sum(row[3] == "mutant" for row in rows)
        say(f"{len(sound)} of {len(audits)} tasks are sound under the {graders} grader.")
        say(f"{survived} of {tried} mutants survive.")
        if unsound:
            say(f"Unsound: {', '.join(unsound)}")
    raise typer.Exit(1 if unsound else 0)


def validate_task(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="DIR", help="A task package, or a folder of them.")],
    spec: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="benchflow, harbor, openenv, verifiers, bird-interact, or an installed one. [default: by its files]",
        ),
    ] = None,
    runtime: _Runtime = False,
    network: _Network = False,
    image: options.Image = None,
    as_json: options.Json = False,
) -> None:
    """Check a task package against its spec."""
    from bird_interact.cli.packages import find_packages, validate_packages

    if isinstance(found := find_packages(path, spec), Path):
        validate(context, tasks=found, runtime=runtime, as_json=as_json)
    else:
        validate_packages(found, runtime, image, network, as_json)


def score_user(
    context: typer.Context,
    user_model: options.UserModel = None,
    base_url: options.BaseUrl = None,
    user_prompts: options.UserPrompts = None,
    questions: Annotated[
        Path | None, Option(metavar="FILE", help="Labelled questions. [default: the example set's]")
    ] = None,
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Score the simulated user on labelled questions."""
    from bird_interact.audits import users as user_score
    from bird_interact.cli.terminal import print_json, print_table, run_until_signal
    from bird_interact.datasets.example import example_folder
    from bird_interact.runs.plan import RunSettings

    if not questions:
        databases = example_folder()
        questions, tasks = databases / "questions.jsonl", databases / "tasks.jsonl"
    model = {"name": user_model, "base_url": base_url}
    settings = options.settings_from(RunSettings, context, tasks=tasks, databases=databases, user_model=model)
    result = run_until_signal(user_score.score_user(settings, questions))
    if as_json:
        print_json(result)
    else:
        print_table(["", ""], [(name.replace("_", " "), value) for name, value in result.items() if name != "misses"])
