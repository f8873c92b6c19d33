"""Importing an AgentEnv bundle as an OpenEnv package. None of the bundle's code is run."""

import keyword
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bird_interact.core.errors import InputError
from bird_interact.datasets.config import read_config
from bird_interact.datasets.files import read_objects, read_text
from bird_interact.datasets.new_folders import new_folder
from bird_interact.harnesses import folders
from bird_interact.harnesses.openenv.export import write_skeleton

_FRAMEWORK, _OLDEST = "agentenv-framework", "0.9.1366"
DOCKER_NOTICE = (
    "The server needs Docker on its host, where AgentEnv deploys each task, so its image cannot serve by itself.\n"
    f"AgentEnv's adapter: https://github.com/scaleapi/agentenv-framework/blob/v{_OLDEST}/src/agent_env/openenv/app.py\n"
    f"Its turns and rewards: https://github.com/scaleapi/agentenv-framework/blob/v{_OLDEST}/src/agent_env/openenv/environment.py"
)
_ITSELF = re.compile(r"(-e\s*|--editable[\s=]+)?\./?(\[[\w, -]*\])?")  # the bundle, whose pyproject.toml is read anyway
_BUILT_OR_CACHED = re.compile(
    r"\.(git|hg|svn|tox|nox|venv|eggs|\w+_cache)|venv|node_modules|site-packages|__pycache__|.*\.egg-info"
)
_PROJECT_FILES = ("pyproject.toml", "setup.py", "package.json")
_SECRET_NAME = re.compile(
    r"\.(env(\..*)?|envrc|netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|ssh|aws|azure|gnupg|kube|docker|config)"
    r"|.*\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate)|id_(rsa|dsa|ecdsa|ed25519).*|_netrc|kubeconfig"
    r"|\.?(secrets?|credentials)|(.*[_.-])?(secrets?|credentials)\.(json|toml|ya?ml|ini|cfg|conf|txt|csv)"
    r"|.*_secrets?\..*|client_secret.*\.json|service[_-]?account.*\.json"
    r"|\.(dev\.vars.*|my(login)?\.cnf|pg_service\.conf|s3cfg|boto)"
    r"|\.?(.*[_.-])?(token|api[_-]?keys?|passwords?)(\.(json|toml|ya?ml|txt))?|.+[_-]key\.(json|txt)",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----")
_LOOKED_AT_BYTES = 2**16
_TAKEN_NAMES = frozenset({"agent_env", "agentenv_framework", "openenv", "server", "uvicorn", "fastapi", "mcp"})


def _is_built(folder: Path, root: Path) -> bool:
    """Further down, a folder named `build` may be a task's data."""
    if folder.name in ("build", "dist"):
        return folder.parent == root or any((folder.parent / name).exists() for name in _PROJECT_FILES)
    return _BUILT_OR_CACHED.fullmatch(folder.name) is not None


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
        children[:] = [child for child in children if not _is_built(folder / child, root)]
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
        project = read_config(file)
        try:
            if "project" not in project and project.get("tool", {}).get("poetry", {}).get("dependencies"):
                raise InputError(f"{file}: Poetry's own table of dependencies is not read; list them under [project]")
            yield from ((file, str(line)) for line in project.get("project", {}).get("dependencies", ()))
        except (AttributeError, TypeError) as error:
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


def _is_left_out(entry: Path, bundle: Path) -> bool:
    """A link is judged by what it leads to, as well as by its own name."""
    if not folders.is_inside(entry, bundle):
        return True
    target = Path(os.path.realpath(entry)).relative_to(bundle.resolve())
    if entry.parent == bundle / "tasks" and not entry.is_symlink() and entry.is_file() and _is_task(entry):
        return False  # a task may be about secrets, and be named so
    if any(_SECRET_NAME.fullmatch(name) for name in (entry.name, *target.parts)):
        return True
    if not entry.is_file():
        return _is_built(entry, bundle)
    with entry.open("rb") as file:
        return entry.name == ".git" or _PRIVATE_KEY.search(file.read(_LOOKED_AT_BYTES)) is not None


def _copy(source: Path, target: Path, bundle: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Copy, following only links that stay inside the bundle. Yields what it leaves out."""
    target.mkdir(parents=True)
    ancestors = (*ancestors, source.resolve())
    for entry in sorted(source.iterdir()):
        if _is_left_out(entry, bundle):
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


def checked_package_name(name: str) -> str:
    package = name.replace("-", "_")
    if not re.fullmatch("[a-z][a-z0-9_]*(?<!_)", package) or keyword.iskeyword(package):
        raise InputError(f"--name {name}: Python cannot import that; use small letters, digits and _, as in quiz_env")
    if package in _TAKEN_NAMES or package in sys.stdlib_module_names:
        raise InputError(f"--name {name}: the server needs another module of that name; try {package}_tasks")
    return package


def import_bundle(bundle: Path, out: Path, package: str | None = None) -> list[Path]:
    """Returns what was left out: links that lead out of the bundle, keys, credentials, builds and caches."""
    if folders.is_inside(out, bundle):
        raise InputError(f"{out} is inside the bundle; give --out a folder elsewhere")
    requirements = merged_requirements(bundle)
    name = bundle.resolve().name
    with new_folder(out) as folder:
        left_out = list(_copy(bundle, folder / "bundle" / name, bundle))
        app = folders.template("openenv_bundle_app", name=repr(name))
        write_skeleton(folder, package or _package_name(name), app, requirements, notice=DOCKER_NOTICE)
    return left_out
