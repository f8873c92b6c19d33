"""Agents by name: the built-in ones, and a user's own."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bird_interact import plugins
from bird_interact.agents.functions import FunctionAgent
from bird_interact.agents.scripted import ScriptedAgent, oracle
from bird_interact.agents.teacher import Teacher
from bird_interact.core.errors import InputError
from bird_interact.core.ports import Agent
from bird_interact.core.protocol import Transport
from bird_interact.core.settings import PATH_SETTINGS, ModelSettings, Settings, checked_url, is_import_path
from bird_interact.core.task import Task
from bird_interact.datasets.scripts import read_script
from bird_interact.prompts import Prompts

KNOW_SOLUTIONS = ("oracle", "teacher")


def script_path(name: str) -> Path | None:
    return Path(name.removeprefix("script:")).expanduser() if name.startswith("script:") else None


def anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Settings with their paths made absolute, so that a run's record means the same from any folder."""
    values = dict(values)
    for name in PATH_SETTINGS:
        if isinstance(values.get(name), str | Path):
            values[name] = (folder / Path(values[name]).expanduser()).absolute()
    for name in ("agent", "grader", "user"):
        if isinstance(values.get(name), str):
            values[name] = plugins.anchored(values[name], folder)
    if isinstance(values.get("agent"), str) and (script := script_path(values["agent"])):
        values["agent"] = f"script:{(folder / script).absolute()}"
    return values


def _model(name: str, settings: Settings) -> ModelSettings:
    if settings.agent_model is None:
        raise InputError(f"the {name} agent needs a model: give --model (and --base-url), or try --agent oracle")
    return settings.agent_model


def load_agent(name: str, tasks: Iterable[Task] = (), settings: Settings | None = None) -> Agent:
    """An agent by its name on the command line. Only `oracle` and `teacher` look at `tasks`."""
    settings = settings or Settings()
    if name == "oracle":
        return oracle(tasks)
    if name == "teacher":
        return Teacher(tasks, settings)
    if name == "nop":
        return ScriptedAgent({})
    if path := script_path(name):
        return ScriptedAgent(read_script(path))
    if name == "simple":
        from bird_interact.agents.simple import SimpleAgent
        from bird_interact.llm.client import OpenAIModel

        return SimpleAgent(OpenAIModel(_model(name, settings)), Prompts(settings.prompts))
    if name == "codex":
        from bird_interact.agents.codex import CodexAgent

        return CodexAgent(_model(name, settings))
    if name.startswith("gym:"):
        from bird_interact.agents.gym import GymAgent

        try:
            return GymAgent(checked_url(name.removeprefix("gym:")), settings)
        except ValueError as error:
            raise InputError(f"the address after gym: {error}") from None
    if is_import_path(name):
        return as_agent(plugins.load(name, settings), settings)
    if name.startswith("<"):
        raise InputError(f"the agent {name} was an object in a program; name it as --agent file.py:Name")
    raise InputError(
        f"there is no agent {name!r}; choose oracle, teacher, nop, script:FILE, simple, codex, gym:URL, "
        "or your own as package.module:Name or file.py:Name"
    )


def as_agent(found: Any, settings: Settings) -> Agent:
    """An agent from a user's own object, class or function."""
    found = plugins.instance(found, settings)
    if hasattr(found, "session"):
        if not hasattr(found, "close"):
            raise InputError(f"the agent {type(found).__name__} needs a method `async def close(self)`")
        agent: Agent = found
        return agent
    if not callable(found):
        raise InputError(f"a {type(found).__name__} is no agent; give a function, or a class with a method `session`")
    return FunctionAgent(found)


def transport_for(name: str) -> Transport | None:
    """The usual transport of an agent that runs outside this process; None for one that runs inside."""
    return "direct_http" if name.startswith("gym:") else "mcp" if name == "codex" else None


def routed(name: str, agent: Agent) -> Agent:
    """The agent, using the tool routes that its seat grants."""
    from bird_interact.agents.routes import ThroughRoutes

    return agent if transport_for(name) else ThroughRoutes(agent)
