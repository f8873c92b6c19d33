"""`bird-interact tasks`"""

from bird_interact.cli import options


def tasks(
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    only: options.Only = None,
    split: options.Split = None,
    as_json: options.Json = False,
) -> None:
    """List the tasks of a file, or the example tasks. Shows nothing that is hidden from agents."""
    from bird_interact.cli.terminal import print_json, print_table
    from bird_interact.core.settings import Settings
    from bird_interact.core.text import shorten
    from bird_interact.datasets.example import example_folder
    from bird_interact.datasets.tasks import list_tasks
    from bird_interact.episodes.state import EpisodeState

    defaults = Settings()
    rows = [
        task.public_view() | {"budget": EpisodeState.open(task, "a", defaults.patience, defaults.max_turns).budget}
        for task in list_tasks(tasks or example_folder() / "tasks.jsonl", gold, only or (), split)
    ]
    if as_json:
        print_json(rows)
        return
    columns = ["task_id", "database", "category", "difficulty", "phases", "budget", "request"]
    print_table(columns, [[shorten(" ".join(str(row[name]).split()), 70) for name in columns] for row in rows])
