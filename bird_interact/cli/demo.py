"""`bird-interact demo`"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bird_interact.cli import options
from bird_interact.cli.run import close_with_summary
from bird_interact.engines.registry import BUILT_IN_ENGINE

_BUILT_IN = options.EngineName(BUILT_IN_ENGINE.dialect.name)


def demo(
    context: Context,
    mode: options.Mode = None,
    engine: Annotated[options.EngineName, Option()] = _BUILT_IN,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the run in this new folder.")] = None,
    as_json: options.Json = False,
) -> None:
    """Play the five example tasks with a scripted agent. Needs no model, key or set-up."""
    import tempfile

    from bird_interact.cli.terminal import ProgressBar, print_table, run_until_signal, say
    from bird_interact.cli.transcript import show_transcript
    from bird_interact.datasets.example import example_folder
    from bird_interact.reports.metrics import report
    from bird_interact.runs import runner
    from bird_interact.runs.plan import RunSettings
    from bird_interact.runs.records_file import read_records

    data = example_folder()
    script = f"script:{data / 'script.jsonl'}"
    settings = options.settings_from(RunSettings, context, tasks=data / "tasks.jsonl", agent=script)
    with tempfile.TemporaryDirectory() as temporary, ProgressBar() as progress:
        folder = out or Path(temporary)
        metrics = run_until_signal(runner.run(settings, folder, progress, report))
        records = sorted(read_records(folder), key=lambda record: record.task_id)
    if not as_json:
        say("The agent here is scripted, not a model. The database, the grading and the rewards are real.\n", "bold")
        show_transcript(records[0])
        say()
        print_table(
            ["task", "reward", "questions", "ended"],
            [(record.task_id, record.reward, record.questions_asked, record.stop_reason) for record in records],
        )
        say()
    close_with_summary(metrics | {"agent": "scripted"}, out, as_json)
