"""`bird-interact regrade`"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bird_interact.cli import options
from bird_interact.cli.run import close_with_summary


def regrade(
    context: Context,
    run: options.Run,
    grader: Annotated[str, Option(metavar="NAME", help="The grader to apply, as for run.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder. [default: RUN-GRADER]")] = None,
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    dumps: options.Dumps = None,
    prompts: options.Prompts = None,
    provider: options.Provider = None,
    image: options.Image = None,
    dsn: options.Dsn = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Grade a run's submissions again into a new folder, without a model, and list the verdicts that change."""
    from dataclasses import asdict

    from bird_interact.cli.terminal import ProgressBar, print_table, run_until_signal, say
    from bird_interact.reports.metrics import report
    from bird_interact.runs import regrade as regrading

    settings = options.settings_of_run(run, context)
    out = out or run.resolve().with_name(f"{run.resolve().name}-{grader.rpartition(':')[2]}")
    with ProgressBar() as progress:
        metrics, changes = run_until_signal(regrading.regrade(run, settings, out, progress, report))
    if not as_json:
        rows = [
            (
                change.task_id, change.repeat, change.phase, change.attempt,
                "passes" if change.passed else f"fails: {change.reason}", f"{change.old_reward} -> {change.new_reward}",
                "the conversation would have gone otherwise" if change.conversation_would_differ else "",
            )
            for change in changes
        ]  # fmt: skip
        if rows:
            print_table(["task", "repeat", "phase", "attempt", "now", "reward", "note"], rows)
        say(f"Verdicts changed: {len(changes)}\n")
    close_with_summary(metrics | {"changes": list(map(asdict, changes))}, out, as_json)
