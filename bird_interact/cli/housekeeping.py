"""`bird-interact doctor` and `bird-interact clean`"""

from typing import Annotated

import typer

from bird_interact.cli import options


def doctor(
    context: typer.Context,
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    dumps: options.Dumps = None,
    split: options.Split = None,
    mode: options.Mode = None,
    engine: options.Engine = None,
    provider: options.Provider = None,
    image: options.Image = None,
    dsn: options.Dsn = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api: options.Api = None,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    user_model: options.UserModel = None,
    user_base_url: options.UserBaseUrl = None,
    user_prompts: options.UserPrompts = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Try both engines, and any data and models that you name."""
    from bird_interact.audits.doctor import examine
    from bird_interact.cli.terminal import print_json, print_table, run_until_signal
    from bird_interact.runs.plan import RunSettings

    tasks = options.tasks_or_example(tasks, config)
    settings = options.settings_from(RunSettings, context, tasks=tasks, **options.model_flags(context))
    checks = run_until_signal(examine(settings))
    healthy = all(check.ok for check in checks if check.required)
    if as_json:
        print_json({"ok": healthy, "checks": [vars(check) for check in checks]})
    else:
        states = ["ok" if check.ok else "FAILED" if check.required else "unavailable" for check in checks]
        print_table(
            ["", "", ""], [(check.name, state, check.detail) for check, state in zip(checks, states, strict=True)]
        )
    raise typer.Exit(0 if healthy else 1)


def clean(
    dsn: options.Dsn = None,
    cache: Annotated[bool, typer.Option("--cache", help="Also remove cached templates that are not in use.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove what killed runs left behind. Live runs are not touched."""
    from bird_interact.cli.terminal import print_json, run_until_signal, say
    from bird_interact.sandboxes.leftovers import remove_leftovers

    removed = run_until_signal(remove_leftovers(dsn, cache))
    if as_json:
        print_json({"removed": removed})
    else:
        say("\n".join(f"removed {name}" for name in removed) or "Nothing to remove.")
