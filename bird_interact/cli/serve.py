"""`bird-interact serve`"""

from typing import Annotated, Literal

from typer import Context, Option

from bird_interact.cli import options


def serve(
    context: Context,
    config: options.Config = None,
    protocol: Annotated[
        Literal["gym", "agent", "openenv"],
        Option(help="gym: the environment server. agent: a built-in agent. openenv: for OpenEnv clients."),
    ] = "gym",
    host: Annotated[str | None, Option(help="Off loopback, an API key is required. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="0 takes a free one. [default: 8080]")] = None,
    workers: Annotated[int | None, Option(min=1, help="Processes behind the port. [default: 1]")] = None,
    mode: options.Mode = None,
    agent: options.Agent = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api: options.Api = None,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    user: options.User = None,
    user_model: options.UserModel = None,
    user_base_url: options.UserBaseUrl = None,
    user_prompts: options.UserPrompts = None,
    grader: options.Grader = None,
    engine: options.Engine = None,
    provider: options.Provider = None,
    image: options.Image = None,
    dsn: options.Dsn = None,
    patience: options.Patience = None,
    prompts: options.Prompts = None,
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    dumps: options.Dumps = None,
    split: options.Split = None,
) -> None:
    """Serve episodes over HTTP, or serve an agent that plays them."""
    import asyncio
    import os

    from bird_interact.cli.terminal import note
    from bird_interact.serving.http import until_stopped

    # Passed by name, so that a server without such a setting refuses the flag and does not ignore it.
    flags = {"workers": workers, "agent": agent, **options.model_flags(context)}
    flags |= {name: os.environ.get(f"BIRD_INTERACT_{name.upper()}") or None for name in ("api_key", "token_secret")}
    if protocol == "agent":
        from bird_interact.serving.agent_server import AgentServer, AgentServerSettings

        service = AgentServer(options.settings_from(AgentServerSettings, context, **flags)).running()
    elif protocol == "openenv":
        from bird_interact.harnesses.openenv.server import OpenEnvSettings, serving

        service = serving(options.settings_from(OpenEnvSettings, context, **flags))
    else:
        from bird_interact.serving.bird import BirdInteractEnvironmentServer, ServeSettings

        service = BirdInteractEnvironmentServer(options.settings_from(ServeSettings, context, **flags)).running()
    asyncio.run(until_stopped(service, lambda url: note(f"Serving at {url}")))
