"""Importing an AgentEnv bundle as an OpenEnv package. None of the bundle's code is run."""

import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bird_interact.core.errors import InputError
from bird_interact.datasets.drafts import new_folder
from bird_interact.datasets.files import read_objects, read_text
from bird_interact.harnesses import folders
from bird_interact.harnesses.openenv.export import write_skeleton

_FRAMEWORK, _OLDEST = "agentenv-framework", "0.9.1366"
DOCKER_NOTICE = (
    "The server needs Docker on its host, where AgentEnv deploys each task, so its image cannot serve by itself.\n"
    "AgentEnv's adapter: https://github.com/scaleapi/agentenv-framework#openenv"
)
_ITSELF = re.compile(r"(-e\s*|--editable[\s=]+)?\./?(\[[\w, -]*\])?")  # the bundle, whose pyproject.toml is read anyway
_NEVER_COPIED = re.compile(r"\.git|\.venv|venv|node_modules|__pycache__|\.env(\..*)?")  # .env holds secrets


def _is_task(file: Path) -> bool:
    try:
        steps = [step for _, step in read_objects(file)] if read_text(file).lstrip().startswith("[") else []
    except InputError:
        return False
    return bool(steps) and all(isinstance(step.get("id"), str) and isinstance(step.get("type"), str) for step in steps)


def find_bundles(root: Path) -> list[Path]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give the folder that holds the bundle")
    found = []
    for name, children, _ in os.walk(root):
        folder = Path(name)
        children[:] = [child for child in children if not _NEVER_COPIED.fullmatch(child)]
        if any(
            folders.is_inside(file, folder) and file.is_file() and _is_task(file)
            for file in folder.glob("tasks/*.json")
        ):
            found.append(folder)
    if not found:
        raise InputError(
            f"{root} holds no AgentEnv bundle: a folder with tasks/*.json, each a list of steps with id and type"
        )
    return sorted(found)


def _declared(folder: Path) -> Iterator[tuple[Path, str]]:
    if (file := folder / "requirements.txt").is_file() and folders.is_inside(file, folder):
        for line in read_text(file).replace("\\\n", " ").splitlines():
            line = re.sub(r"(^|\s)(#|--hash).*", "", line).strip()
            if line and not _ITSELF.fullmatch(line):
                yield file, line
    if (file := folder / "pyproject.toml").is_file() and folders.is_inside(file, folder):
        try:
            project = tomllib.loads(read_text(file))
            if "project" not in project and project.get("tool", {}).get("poetry", {}).get("dependencies"):
                raise InputError(f"{file}: Poetry's own table of dependencies is not read; list them under [project]")
            yield from ((file, str(line)) for line in project.get("project", {}).get("dependencies", ()))
        except (ValueError, AttributeError, TypeError) as error:
            raise InputError(f"{file}: cannot be parsed ({error})") from None


def merged_requirements(bundle: Path) -> list[str]:
    framework, others = Requirement(f"{_FRAMEWORK}[openenv]>={_OLDEST}"), []
    for file, line in _declared(bundle):
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            raise InputError(
                f"{file}: the line {line.partition('//')[0][:60]!r} is an option, a path or a bare URL; "
                "write each as `name>=version`"
            ) from None
        if canonicalize_name(requirement.name) != _FRAMEWORK:
            others.append(str(requirement))
            continue
        if requirement.url:
            raise InputError(
                f"{file}: {_FRAMEWORK} is required by URL, which cannot be held to >={_OLDEST}; give a version"
            )
        framework.extras |= requirement.extras
        framework.specifier &= requirement.specifier
        bounds = [specifier.version.removesuffix(".*") for specifier in framework.specifier]
        if not any(framework.specifier.contains(version) for bound in bounds for version in (bound, f"{bound}.1")):
            raise InputError(f"{file}: {requirement} rules out {_OLDEST} and later, which serving needs; loosen it")
    return list(dict.fromkeys([str(framework), "openenv>=0.9", *others]))


def _copy(source: Path, target: Path, bundle: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Copy, following only links that stay inside the bundle. Yields what it leaves out."""
    target.mkdir(parents=True)
    ancestors = (*ancestors, source.resolve())
    for entry in sorted(source.iterdir()):
        if not folders.is_inside(entry, bundle) or _NEVER_COPIED.fullmatch(entry.name):
            yield entry
        elif entry.is_dir() and entry.resolve() not in ancestors:
            yield from _copy(entry, target / entry.name, bundle, ancestors)
        elif entry.is_file():
            shutil.copy(entry, target / entry.name)
        else:
            yield entry


def _package_name(bundle_name: str) -> str:
    """One that Python can import, and that is not the framework's own `agent_env`."""
    stem = re.sub("[^a-z0-9]+", "_", bundle_name.lower()).strip("_") or "bundle"
    return f"bundle_{stem}_env" if stem[0].isdigit() or stem == "agent" else f"{stem}_env"


def import_bundle(bundle: Path, out: Path) -> list[Path]:
    """Returns what was left out: links that lead out of the bundle, secrets and caches."""
    if folders.is_inside(out, bundle):
        raise InputError(f"{out} is inside the bundle; give --out a folder elsewhere")
    requirements = merged_requirements(bundle)
    name = bundle.resolve().name
    with new_folder(out) as folder:
        left_out = list(_copy(bundle, folder / "bundle" / name, bundle))
        app = folders.template("openenv_bundle_app", name=repr(name))
        write_skeleton(folder, _package_name(name), app, requirements, notice=DOCKER_NOTICE)
    return left_out
