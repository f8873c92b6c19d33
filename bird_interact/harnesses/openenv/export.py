"""OpenEnv packages: the files that any has, and our tasks as one."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

from bird_interact.core.database import DataSource
from bird_interact.core.task import Task
from bird_interact.datasets.new_folders import new_folder
from bird_interact.datasets.privacy import close_package
from bird_interact.harnesses import folders


def write_skeleton(
    folder: Path, name: str, app: str, requirements: Sequence[str], system_packages: str = "", notice: str = ""
) -> None:
    """Make a package of what `folder` holds. `app` is the body of a function that returns the app, given ROOT."""
    client = name.title().replace("_", "")
    installed = sorted(["__init__.py", "client.py", "server", *(entry.name for entry in folder.iterdir())])
    contents = {
        "openenv.yaml": folders.template("openenv_yaml", name=name),
        "pyproject.toml": folders.template(
            "openenv_pyproject", name=name, requirements=json.dumps(list(requirements), indent=4), installed=installed
        ),
        "__init__.py": folders.template("openenv_init", client=client),
        "client.py": folders.template("openenv_client", name=name, client=client),
        "server/__init__.py": "",
        "server/app.py": folders.template("openenv_app", name=name, app=app),
        "server/Dockerfile": folders.template("openenv_dockerfile", system_packages=system_packages),
        "README.md": folders.template("openenv_readme", name=name, client=client, notice=notice),
    }
    for path, text in contents.items():
        folders.write(folder / path, text)


def export_openenv(
    tasks: list[Task], root: Path, sources: Collection[DataSource], settings: dict[str, str | None], out: Path
) -> None:
    requirements = [str(requirement) for requirement in folders.requirements_of("bird-interact", ["openenv"])]
    with new_folder(out) as folder:
        folders.copy_this_project(folder)
        folders.write(folder / "settings.json", json.dumps(settings, indent=2))
        folders.write(folder / "data" / "tasks.jsonl", "".join(task.model_dump_json() + "\n" for task in tasks))
        for source in sources:
            folders.copy_database(source, root, folder / "data")
        app = folders.template("openenv_bird_app")
        write_skeleton(folder, "bird_interact_env", app, requirements, folders.system_packages(sources))
        close_package(folder, sources)
