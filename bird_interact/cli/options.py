"""Options that several commands share, and turning them into settings."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Argument, Context, Option

from bird_interact.engines.registry import ENGINES

if TYPE_CHECKING:
    from pydantic import BaseModel

    from bird_interact.runs.plan import RunSettings

SettingsType = TypeVar("SettingsType", bound="BaseModel")

_WHEN_MISSING: dict[tuple[int | str, ...], str] = {
    ("tasks",): "give the task file with --tasks",
    ("agent_model", "name"): "agent_model has no name; give --model",
    ("user_model", "name"): "user_model has no name; give --user-model",
}

EngineName = StrEnum("EngineName", list(ENGINES))  # type: ignore[misc]

Tasks = Annotated[Path | None, Option("--tasks", metavar="FILE", help="The task file, JSON Lines or a JSON array.")]
Gold = Annotated[Path | None, Option(metavar="FILE", help="Solutions and test cases, merged in by instance_id.")]
Databases = Annotated[
    Path | None, Option(metavar="DIR", help="Holds a folder per database. [default: beside the tasks]")
]
Dumps = Annotated[
    Path | None, Option(metavar="FOLDER|ZIP", help="The PostgreSQL dumps. [default: found beside the databases]")
]
Only = Annotated[list[str] | None, Option("--task", metavar="ID", help="Only this task. May be repeated.")]
Split = Annotated[str | None, Option(metavar="NAME", help="Only the tasks of this split, such as train or test.")]
Mode = Annotated[Literal["a", "c"] | None, Option(help="a: tools on a budget. c: a conversation. [default: a]")]
Engine = Annotated[EngineName | None, Option(help=f"[default: the edition present; of several, {next(iter(ENGINES))}]")]
Provider = Annotated[
    Literal["local", "docker"] | None, Option(help="Where databases and test cases run. [default: local]")
]
_OWN = "your own as package.module:Name or file.py:Name"
Grader = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"official, semantic, strict, or {_OWN}. [default: official for the benchmark's tasks, else strict]",
    ),
]
User = Annotated[str | None, Option(metavar="NAME", help=f"A simulated user of {_OWN}.")]
Prompts = Annotated[Path | None, Option(metavar="DIR", help="Templates to use in place of ours.")]
Transport = Annotated[
    Literal["in_process", "direct_http", "mcp"] | None, Option(help="How tool calls travel. [default: in_process]")
]
Executor = Annotated[
    Literal["local", "ray"] | None, Option(help="ray: on RAY_ADDRESS, else on a local cluster. [default: local]")
]
TaskList = Annotated[Path | None, Option(metavar="FILE", help="Only these ids, one to a line, as validate writes.")]
Dsn = Annotated[str | None, Option(envvar="BIRD_INTERACT_DSN", help="Your own PostgreSQL server, as a superuser.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings in YAML, JSON or TOML. Flags win over it.")]
Agent = Annotated[
    str | None, Option(help=f"oracle, teacher, nop, script:FILE, simple, codex, gym:URL, or {_OWN}. [default: simple]")
]
Image = Annotated[str | None, Option(envvar="BIRD_INTERACT_IMAGE", help="The image for --provider docker.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Concurrency = Annotated[int | None, Option(min=1, help="Episodes at once. [default: 8]")]
Workers = Annotated[int | None, Option(min=1, help="Processes that play episodes. [default: as many as help]")]
TokenCap = Annotated[int | None, Option(min=1, help="Start no episode once the run has spent this many tokens.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Model = Annotated[str | None, Option(metavar="NAME", help="The agent's model.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible endpoint; its key is OPENAI_API_KEY.")]
Api = Annotated[Literal["chat", "responses"] | None, Option(help="The API of the agent's endpoint. [default: chat]")]
Temperature = Annotated[float | None, Option(min=0, help="The agent's model's. [default: 0]")]
MaxTokens = Annotated[int | None, Option(min=1, help="For each reply of the agent's model. [default: the server's]")]
Seed = Annotated[int | None, Option(help="Sent to the agent's model, plus the number of the repeat.")]
Patience = Annotated[int | None, Option(min=0, help="Each unit adds 2 coins, or one question. [default: 3]")]
UserModel = Annotated[str | None, Option(metavar="NAME", help="The user's model. [default: an offline user]")]
UserPrompts = Annotated[
    Path | None,
    Option(metavar="FILE", help="Play the benchmark's own user, from user_simulator/prompts.py in its clone."),
]
UserBaseUrl = Annotated[str | None, Option(metavar="URL", help="The user model's endpoint. [default: --base-url]")]


def model_flags(context: Context) -> dict[str, Any]:
    flags = context.params
    agent_url = flags["base_url"] if flags["model"] or not flags["user_model"] else None
    user_url = flags["user_base_url"] or (flags["base_url"] if flags["user_model"] else None)
    requests = {name: flags[name] for name in ("api", "temperature", "max_tokens", "seed")}
    return {
        "agent_model": {"name": flags["model"], "base_url": agent_url, **requests},
        "user_model": {"name": flags["user_model"], "base_url": user_url},
    }


def settings_from(
    kind: type[SettingsType], context: Context, recorded: dict[str, Any] | None = None, **others: Any
) -> SettingsType:
    """From the command's --config, then its flags that have a setting's name. `others` take the place of flags."""
    from pydantic import ValidationError

    from bird_interact.agents.registry import anchored
    from bird_interact.core.errors import InputError, describe_invalid
    from bird_interact.datasets.config import overlaid, read_config

    flags = {name: value for name, value in context.params.items() if name in kind.model_fields}
    flags |= {"docker": {"image": context.params.get("image")}, **others}
    config = context.params.get("config")
    from_file = anchored(read_config(Path(config)), Path(config).parent) if config else {}
    values = overlaid(overlaid(recorded or {}, from_file, none_counts=True), anchored(flags, Path()))
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        missing = [item["loc"] for item in error.errors() if item["type"] == "missing"]
        cure = next((_WHEN_MISSING[field] for field in missing if field in _WHEN_MISSING), None)
        raise InputError(cure or f"{config or 'the options'}: {describe_invalid(error)}") from None


def tasks_or_example(tasks: Path | None, config: Path | None) -> Path | None:
    from bird_interact.datasets.config import read_config
    from bird_interact.datasets.example import example_folder

    return tasks if tasks or (config and "tasks" in read_config(config)) else example_folder() / "tasks.jsonl"


def settings_of_run(run: Path, context: Context, **others: Any) -> "RunSettings":
    """A run's recorded settings, with a file and flags over them. Secrets are not recorded, so they come from those."""
    from bird_interact.runs.plan import RunSettings
    from bird_interact.runs.store import read_manifest

    recorded = read_manifest(run).settings | {"trust_test_cases": False}  # the folder may be someone else's
    return settings_from(RunSettings, context, recorded, **others)
