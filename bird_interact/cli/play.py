"""`bird-interact play`"""

from typing import Annotated

import typer
from typer import Option

from bird_interact.cli import options


def play(
    context: typer.Context,
    tasks: options.Tasks = None,
    task: Annotated[str | None, Option(metavar="ID", help="[default: the first]")] = None,
    split: options.Split = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    dumps: options.Dumps = None,
    mode: options.Mode = None,
    engine: options.Engine = None,
    dsn: options.Dsn = None,
    grader: options.Grader = None,
    prompts: options.Prompts = None,
    user: options.User = None,
    user_model: options.UserModel = None,
    base_url: options.BaseUrl = None,
    mcp: Annotated[bool, Option("--mcp", help="Offer the episode to an MCP client on stdin and stdout.")] = False,
    config: options.Config = None,
) -> None:
    """Take the agent's seat for one episode, by default of the example tasks."""
    from bird_interact.cli.terminal import note, run_until_signal, say
    from bird_interact.core.record import Record
    from bird_interact.datasets.tasks import load_tasks
    from bird_interact.environment import Environment
    from bird_interact.runs.plan import RunSettings

    tasks, model = options.tasks_or_example(tasks, config), {"name": user_model, "base_url": base_url}
    settings = options.settings_from(RunSettings, context, tasks=tasks, user_model=model)
    chosen = load_tasks(settings.tasks, settings.gold, [task] if task else settings.selected(), settings.split)[0]

    async def one_episode() -> Record:
        async with (
            Environment(settings.database_folder, settings) as environment,
            await environment.open(chosen) as episode,
        ):
            if mcp:
                from bird_interact.serving.stdio import serve_stdio

                await serve_stdio(episode)
            else:
                from bird_interact.cli.seat import Terminal

                database = await environment.database(chosen.selected_database)
                await Terminal(settings.mode, database.dialect).play(episode)
            return await episode.finish()

    record = run_until_signal(one_episode())
    ending = (
        f"No reward: {record.failure.message}" if record.failure else f"Reward {record.reward} ({record.stop_reason})"
    )
    (note if mcp else say)(ending)
    raise typer.Exit(1 if record.failure else 0)
