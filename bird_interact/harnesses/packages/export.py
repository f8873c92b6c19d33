"""Our tasks as Harbor or BenchFlow packages.

Those formats grade once, after the agent has finished, so there is no user to ask: the agent gets the clear request.
The solutions lie only in the verifier's and the oracle's folders, which are never in the agent's container with it.
"""

import hashlib
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

from packaging.requirements import Requirement

from bird_interact.core.database import DataSource
from bird_interact.core.dialect import Dialect
from bird_interact.core.errors import InputError
from bird_interact.core.task import Task
from bird_interact.datasets.documentation import documentation_files
from bird_interact.datasets.new_folders import new_folder
from bird_interact.datasets.privacy import close_package
from bird_interact.engines.registry import ENGINES
from bird_interact.harnesses import folders
from bird_interact.harnesses.packages.verifier import ANSWER_FILES

_FOLDERS = {"harbor": ("tests", "solution"), "benchflow": ("verifier", "oracle")}
_VERIFIER_NEEDS = frozenset({"jinja2", "platformdirs", "psutil", "psycopg", "pydantic", "sqlglot"})
_TIMEOUT_SECONDS = 1800.0


def _folder_name(task_id: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "-", task_id)[:100]
    return plain if plain == task_id else f"{plain}-{hashlib.sha256(task_id.encode()).hexdigest()[:8]}"


def _instruction(task: Task, dialect: Dialect) -> str:
    requests = [task.query or task.amb_user_query, *(phase.query for phase in task.phases[1:])]
    # Quoted, so that no line of a request can pass for one of the package's headings.
    quoted = ["\n".join(f"> {line}" for line in request.splitlines()) for request in requests]
    parts = [
        f"Write SQL for this request to `/app/{file}`:\n\n{text}"
        for file, text in zip(ANSWER_FILES, quoted, strict=False)
    ]
    return folders.template("package_instruction", dialect=dialect.title, requests="\n\n".join(parts))


def _agents_database(task: Task, source: DataSource, data: Path, app: Path) -> None:
    app.mkdir(parents=True)
    for file in filter(Path.exists, documentation_files(data, source.name)):
        shutil.copyfile(file, app / file.name.removeprefix(f"{source.name}_"))
    folders.write(app / "sql", folders.template(f"package_sql_{source.engine}"))
    ENGINES[source.engine].write_for_agent(source, task.preprocess_sql, app)


def _write_manifest(folder: Path, format: str, instruction: str) -> None:
    if format == "harbor":
        limits = "".join(f"\n[{part}]\ntimeout_sec = {_TIMEOUT_SECONDS}\n" for part in ("agent", "verifier"))
        folders.write(folder / "task.toml", f'schema_version = "1.4"\n\n[metadata]\ncategory = "text-to-sql"\n{limits}')
        folders.write(folder / "instruction.md", instruction)
    else:
        limits = "".join(f"{part}:\n  timeout_sec: {_TIMEOUT_SECONDS}\n" for part in ("agent", "verifier"))
        folders.write(
            folder / "task.md",
            f"---\nschema_version: '1.0'\nmetadata:\n  category: text-to-sql\n{limits}---\n"
            f"\n## prompt\n\n{instruction}",
        )


def export_packages(
    format: str,
    tasks: list[Task],
    root: Path,
    sources: dict[str, DataSource],
    grader: str | None,
    image: str | None,
    out: Path,
) -> None:
    """With `image`, nothing is downloaded at build time: the verifier's libraries are copied from this installation."""
    if image and (sys.platform != "linux" or not re.fullmatch(r"[\w./:@-]+", image)):
        raise InputError("--image needs an image's name, and a Linux machine whose libraries can be copied into it")
    declared = {requirement.name: requirement for requirement in folders.requirements_of("bird-interact")}
    # An editable install's metadata can be older than its code.
    needs = [declared.get(name) or Requirement(name) for name in sorted(_VERIFIER_NEEDS)]
    verifier, oracle = _FOLDERS[format]
    with new_folder(out) as draft:
        shared = draft / ".shared"
        apps: dict[tuple[str, tuple[str, ...]], Path] = {}
        folders.copy_this_project(shared / "runtime")
        folders.copy_installed(needs if image else (), shared / "runtime")
        for source in sources.values():
            folders.copy_database(source, root, shared / "data")
        for task in tasks:
            folder, source = draft / _folder_name(task.instance_id), sources[task.selected_database]
            _write_manifest(folder, format, _instruction(task, source.dialect))
            dockerfile = folders.template(
                "package_dockerfile",
                image=image,
                requirements=shlex.join(map(str, needs)),
                system_packages=folders.system_packages([source]),
            )
            folders.write(folder / "environment" / "Dockerfile", dockerfile)
            start = source.name, task.preprocess_sql  # hundreds of packages share a few
            if start not in apps:
                apps[start] = shared / "apps" / str(len(apps))
                _agents_database(task, source, root, apps[start])
            folders.link_tree(apps[start], folder / "environment" / "app")
            folders.write(folder / oracle / "solve.sh", '#!/bin/bash\nset -e\ncp "$(dirname "$0")"/*.sql /app/\n')
            for file, phase in zip(ANSWER_FILES, task.phases, strict=False):
                folders.write(folder / oracle / file, phase.solution)
            folders.write(folder / verifier / "test.sh", folders.template("package_test"))
            folders.write(folder / verifier / "tasks.jsonl", task.model_dump_json() + "\n")
            # The verifier runs in the package's container, which may allow no further confinement.
            settings = {"engine": source.engine, "grader": grader, "trust_test_cases": True}
            folders.write(folder / verifier / "settings.json", json.dumps(settings))
            folders.link_tree(shared / "runtime", folder / verifier / "runtime")
            folders.link_tree(shared / "data" / source.name, folder / verifier / source.name)
        shutil.rmtree(shared)
        close_package(draft, sources.values())
